//! Instances that depend on the hidden reals only through one affine *score* s. Along a line that is start + t · slope, so a
//! slice needs none of the declaration's code.
//!
//! | Family | s | ln factor, up to a constant |
//! |---|---|---|
//! | `Logistic`, `Probit` | The score, negated if the child is false | ln F(s) |
//! | `Poisson` | weights · inputs | count · s - rate · exp(s) |
//! | A `Normal` of one number | mean - child | -precision · s² / 2 |

use std::sync::LazyLock;

use gpm_core::ir::Family;

use super::charts::Chart;
use crate::family::Sigmoid;
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::evaluation::{Evaluator, reads};
use crate::infer::hierarchy::point::Point;
use crate::infer::hierarchy::switches::{Setting, Switches};
use crate::infer::query::{Element, Query};
use crate::math::{add_scaled, exp_all, inner};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Response {
    Binary(Sigmoid),
    Poisson,
    Normal,
}

/// A multiple of one hidden number.
#[derive(Debug, Clone, Copy)]
struct Summand {
    variable: u32,
    /// Among all the numbers of its variable.
    index: u32,
    coefficient: f64,
}

struct Score {
    constant: f64,
    summands: std::ops::Range<usize>,
    /// The rate or the precision, before it is multiplied by the `scaler`.
    weight: f64,
    scaler: Option<Element>,
    count: f64,
}

/// Those of each instance of a cohort.
pub struct Scores {
    response: Response,
    scores: Vec<Score>,
    summands: Vec<Summand>,
}

impl Scores {
    /// `None` unless the cohort is of that form, with valid fields.
    pub fn of(query: &Query<'_>, cohort: &Cohort) -> Option<Self> {
        let child = cohort.last().variable;
        let response = match query.model.slot_of(cohort.factor).layout.family {
            Family::Logistic => Response::Binary(Sigmoid::Logistic),
            Family::Probit => Response::Binary(Sigmoid::Probit),
            Family::Poisson if !cohort.hidden_reals(query).contains(&(cohort.operands.len() - 1)) => Response::Poisson,
            Family::Normal | Family::DiagonalNormal if query.width(child) == 1 => Response::Normal,
            _ => return None,
        };
        let is_read = |position: &usize| reads(query, cohort.factor).positions.contains(position);
        if !cohort.switches(query).is_empty() || cohort.hidden_reals(query).iter().any(is_read) {
            return None;
        }
        let mut all = Self { response, scores: Vec::with_capacity(cohort.count), summands: Vec::new() };
        let mut evaluator = Evaluator::linking(query, cohort.factor);
        let mut setting = Setting::default();
        let no_switches = Switches::at(query, cohort, Vec::new(), 0.0).ok()?;
        for instance in 0..cohort.count {
            let add = |setting: &Setting| {
                evaluator.go_to(query.case, &setting.place)?;
                evaluator.check(&setting.place)?;
                all.add(query, &evaluator, setting);
                Ok(())
            };
            no_switches.for_each_entry(query, cohort, instance, &mut setting, add).ok()?;
        }
        (all.scores.len() == cohort.count).then_some(all)
    }

    /// Adds an instance, if it has a score.
    fn add(&mut self, query: &Query<'_>, evaluator: &Evaluator<'_>, setting: &Setting) {
        let range = setting.set(query);
        let set = &evaluator.values()[range.clone()];
        let (&child, parents) = query.model.factors[setting.factor].row.split_last().expect("a row has its child");
        let scaler = evaluator.scaler_of(range.clone()).map(|position| setting.element(query, position));
        let first = self.summands.len();
        let mut score = Score { constant: set[0], summands: first..first, weight: 1.0, scaler, count: 0.0 };
        let mut sign = 1.0;
        let mut weights = set[1..].to_vec();
        let mut inputs = parents.to_vec();
        let scaled_field = match self.response {
            Response::Binary(_) => {
                sign = if setting.states[child] == 1 { 1.0 } else { -1.0 };
                None
            }
            Response::Poisson => {
                let (variable, element) = setting.element(query, child);
                score = Score { constant: 0.0, weight: set[0], count: query.reals(variable, element)[0], ..score };
                Some(range.start)
            }
            Response::Normal => {
                score.weight = weights.pop().expect("a normal has a variance").recip();
                weights.push(-1.0);
                inputs.push(child);
                Some(range.end - 1)
            }
        };
        let has_other_links =
            evaluator.links_in(range).any(|link| Some(link.start) != scaled_field || scaler.is_none());
        if has_other_links || !score.weight.is_finite() {
            return;
        }

        let mut weights = weights.into_iter();
        for (variable, element) in inputs.into_iter().map(|position| setting.element(query, position)) {
            let seen = query.reals(variable, element);
            for ((coordinate, value), weight) in seen.iter().enumerate().zip(&mut weights) {
                if !value.is_nan() {
                    score.constant += weight * value;
                } else if weight != 0.0 {
                    let index = (element * seen.len() + coordinate) as u32;
                    self.summands.push(Summand { variable: variable as u32, index, coefficient: sign * weight });
                }
            }
        }
        self.scores.push(Score { constant: sign * score.constant, summands: first..self.summands.len(), ..score });
    }
}

/// Some instances of one cohort, as functions of a group's coordinates.
pub struct Rows {
    pub cohort: usize,
    instances: Vec<u32>,
    /// For each coordinate: each row that it is in, with its coefficient there.
    columns: Vec<Vec<(u32, f64)>>,
}

impl Rows {
    /// The charts that the instances have summands of must be linear.
    pub fn new(query: &Query<'_>, scores: &Scores, cohort: usize, instances: Vec<u32>, charts: &[Chart]) -> Self {
        let mut coordinates = foldhash::HashMap::default();
        let mut size = 0;
        for chart in charts {
            let (variable, element) = chart.element;
            for (coordinate, gap) in (size..).zip(&chart.gaps).filter(|_| chart.is_linear()) {
                coordinates.insert((variable as u32, (element * query.width(variable) + gap) as u32), coordinate);
            }
            size += chart.len();
        }
        let mut columns = vec![Vec::new(); size];
        for (row, &instance) in (0..).zip(&instances) {
            for summand in &scores.summands[scores.scores[instance as usize].summands.clone()] {
                if let Some(&coordinate) = coordinates.get(&(summand.variable, summand.index)) {
                    columns[coordinate].push((row, summand.coefficient));
                }
            }
        }
        Self { cohort, instances, columns }
    }

    pub fn len(&self) -> usize {
        self.instances.len()
    }
}

/// Those rows along a line. Each list has an entry for each.
#[derive(Default)]
pub struct RowsOnLine {
    response: Option<Response>,
    starts: Vec<f64>,
    slopes: Vec<f64>,
    weights: Vec<f64>,
    counts: Vec<f64>,
    /// The terms of their ln product that are linear and quadratic in t.
    polynomial: [f64; 2],
    room: Vec<f64>,
}

impl RowsOnLine {
    /// Starts at a point.
    pub fn load(&mut self, scores: &Scores, rows: &Rows, point: &Point) {
        self.response = Some(scores.response);
        self.starts.clear();
        self.weights.clear();
        self.counts.clear();
        for score in rows.instances.iter().map(|&instance| &scores.scores[instance as usize]) {
            let term =
                |each: &Summand| each.coefficient * point.column(each.variable as usize).reals[each.index as usize];
            self.starts.push(score.constant + scores.summands[score.summands.clone()].iter().map(term).sum::<f64>());
            let scale = score.scaler.map_or(1.0, |(variable, element)| point.column(variable).reals[element]);
            self.weights.push(score.weight * scale);
            self.counts.push(score.count);
        }
    }

    pub fn aim(&mut self, rows: &Rows, direction: &[f64]) {
        self.slopes.clear();
        self.slopes.resize(self.starts.len(), 0.0);
        for (column, &share) in rows.columns.iter().zip(direction).filter(|&(_, &share)| share != 0.0) {
            column.iter().for_each(|&(row, coefficient)| self.slopes[row as usize] += share * coefficient);
        }
        self.polynomial = match self.response {
            Some(Response::Normal) => {
                self.room.clear();
                self.room.extend(self.weights.iter().zip(&self.slopes).map(|(weight, slope)| weight * slope));
                [-inner(&self.room, &self.starts), -0.5 * inner(&self.room, &self.slopes)]
            }
            Some(Response::Poisson) => [inner(&self.counts, &self.slopes), 0.0],
            _ => [0.0; 2],
        };
    }

    /// ln of their product, up to a constant of the line.
    pub fn ln_product(&mut self, t: f64) -> f64 {
        /// The exponential of this is far beyond any rate.
        const LARGEST_SCORE: f64 = 700.0;
        let scores = self.starts.iter().zip(&self.slopes).map(|(start, slope)| start + t * slope);
        let rest = match self.response {
            Some(Response::Binary(sigmoid)) => {
                let spline = Spline::of(sigmoid);
                scores.map(|score| spline.at(score)).sum()
            }
            Some(Response::Poisson) => {
                self.room.clear();
                self.room.extend(scores.map(|score| score.min(LARGEST_SCORE)));
                exp_all(&mut self.room);
                -inner(&self.weights, &self.room)
            }
            _ => 0.0,
        };
        t * (self.polynomial[0] + t * self.polynomial[1]) + rest
    }

    /// Moves the start along the line.
    pub fn advance(&mut self, t: f64) {
        add_scaled(&mut self.starts, t, &self.slopes);
    }
}

/// ln F by cubic Hermite interpolation, to within 1e-9.
struct Spline {
    sigmoid: Sigmoid,
    /// The coefficients in each interval, from the lowest power.
    cubics: Vec<[f64; 4]>,
}

impl Spline {
    const REACH: f64 = 16.0;
    const PER_UNIT: f64 = 32.0;

    fn of(sigmoid: Sigmoid) -> &'static Self {
        static LOGISTIC: LazyLock<Spline> = LazyLock::new(|| Spline::new(Sigmoid::Logistic));
        static PROBIT: LazyLock<Spline> = LazyLock::new(|| Spline::new(Sigmoid::Probit));
        if sigmoid == Sigmoid::Logistic { &LOGISTIC } else { &PROBIT }
    }

    fn new(sigmoid: Sigmoid) -> Self {
        let cubic = |interval: u32| {
            let ends = [interval, interval + 1].map(|knot| f64::from(knot) / Self::PER_UNIT - Self::REACH);
            let [low, high] = ends.map(|score| sigmoid.ln_probability(score));
            let [first, last] = ends.map(|score| sigmoid.slope(score) / Self::PER_UNIT);
            [low, first, 3.0 * (high - low) - 2.0 * first - last, 2.0 * (low - high) + first + last]
        };
        Self { sigmoid, cubics: (0..(2.0 * Self::REACH * Self::PER_UNIT) as u32).map(cubic).collect() }
    }

    #[inline]
    fn at(&self, score: f64) -> f64 {
        let place = (score + Self::REACH) * Self::PER_UNIT;
        let interval = place as i32;
        match self.cubics.get(interval as usize) {
            Some(&[a, b, c, d]) if place >= 0.0 => {
                let x = place - f64::from(interval);
                a + x * (b + x * (c + x * d))
            }
            _ => self.sigmoid.ln_probability(score),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spline_is_within_a_billionth_of_the_function() {
        for sigmoid in [Sigmoid::Logistic, Sigmoid::Probit] {
            for score in (-20_000..20_000).map(|step| f64::from(step) / 997.0) {
                assert!((Spline::of(sigmoid).at(score) - sigmoid.ln_probability(score)).abs() < 1e-9, "{score}");
            }
        }
    }
}
