//! Some slots' values as one *point* without constraints, which L-BFGS and Adam can move.

use std::borrow::Cow;
use std::ops::Range;

use gpm_core::ir::SlotId;

use super::logits::Logits;
use super::quadratic::QuadraticChart;
use super::weights::CliqueWeights;
use crate::Error;
use crate::family::SlotStatistics;
use crate::infer::Distribution;
use crate::infer::query::Statistics;
use crate::learn::e_step::Side;
use crate::learn::m_step::Report;
use crate::learn::problem::Problem;
use crate::math::whitening::Whitening;
use crate::support::buffers::{copied, zeros};

/// What the data and the model expect.
#[derive(Debug, Clone, Copy)]
pub struct Sides<T> {
    pub data: T,
    pub model: T,
}

/// How one slot's values map to its part of a point. `origin` is always that slot's values where the ascent began.
pub trait Chart: Sync {
    fn len(&self) -> usize;

    fn read(&self, origin: &[f64]) -> Vec<f64>;

    /// `values` start as the origin's.
    fn write(&self, point: &[f64], values: &mut [f64]);

    /// What the prior, the penalty or the floor adds to the objective.
    fn ln_prior(&self, point: &[f64], origin: &[f64]) -> f64;

    /// Of the whole objective.
    fn gradient(&self, point: &[f64], origin: &[f64], sides: Sides<&SlotStatistics>, gradient: &mut [f64]);

    /// A guess at minus each second derivative. The features of a featured slot have been squared.
    fn curvature(&self, point: &[f64], origin: &[f64], sides: Sides<&SlotStatistics>, curvature: &mut [f64]);

    /// For each coordinate, the change that moves an energy by about 1.
    fn units(&self, origin: &[f64]) -> Vec<f64>;

    /// For each coordinate, the strength of the penalty on its absolute value. `ln_prior` and `gradient` leave that out.
    fn l1(&self) -> f64 {
        0.0
    }

    /// Whether some coordinate is bounded or held, and so must not be mixed with others.
    fn has_constraints(&self) -> bool {
        true
    }

    /// The largest size of a coordinate that the values can hold. `write` clamps any larger.
    fn widest(&self) -> f64 {
        f64::INFINITY
    }

    /// For each block, in how many directions a floor holds it up.
    fn floored(&self) -> Vec<usize> {
        Vec::new()
    }
}

/// One slot's part of the point.
pub struct Span<'a> {
    pub slot: SlotId,
    pub range: Range<usize>,
    chart: Box<dyn Chart + 'a>,
}

impl Span<'_> {
    pub fn has_constraints(&self) -> bool {
        self.chart.has_constraints()
    }
}

pub struct Coordinates<'a> {
    problem: &'a Problem<'a>,
    pub origin: Distribution,
    /// For each slot.
    pub moving: Vec<bool>,
    pub spans: Vec<Span<'a>>,
}

impl<'a> Coordinates<'a> {
    /// A slot that moves must be a clique or a table.
    pub fn new(problem: &'a Problem<'a>, origin: &Distribution, moving: &[bool]) -> Result<Self, Error> {
        let model = problem.model;
        let slots = || model.slots.iter().enumerate().filter(|&(id, _)| moving[id]);
        // Sparse features that come together move a score together, so there the penalty is the better guide.
        let is_penalised = |id: SlotId| problem.unknowns.slots[id].l2 > 0.0 || problem.unknowns.slots[id].l1 > 0.0;
        let is_sparse = slots().any(|(id, _)| model.has_sparse_inputs(id) && is_penalised(id));
        let seen =
            (!problem.are_tables(moving)).then(|| problem.data.expect(origin, Side::Data, moving)).transpose()?;
        let mut spans = Vec::<Span<'a>>::new();
        for (id, slot) in slots() {
            let unknowns = &problem.unknowns.slots[id];
            let values = &origin.values()[slot.layout.range.clone()];
            let chart: Box<dyn Chart> = match &seen {
                Some(seen) if slot.sets.is_some() => {
                    let constraints = unknowns.constraints(&problem.summary.floors[id].variances);
                    Box::new(QuadraticChart::new(&seen.statistics.0[id], constraints))
                }
                _ if slot.is_clique() => Box::new(CliqueWeights::new(slot.as_table(), values, unknowns, is_sparse)),
                _ => Box::new(Logits::new(slot.as_table(), values, &unknowns.rows)),
            };
            let start = spans.last().map_or(0, |last| last.range.end);
            spans.push(Span { slot: id, range: start..start + chart.len(), chart });
        }
        Ok(Self { problem, origin: origin.clone(), moving: moving.to_vec(), spans })
    }

    pub fn len(&self) -> usize {
        self.spans.last().map_or(0, |last| last.range.end)
    }

    fn origin_of(&self, span: &Span<'_>) -> &[f64] {
        &self.origin.values()[self.problem.model.slots[span.slot].layout.range.clone()]
    }

    /// That of the origin.
    pub fn point(&self) -> Vec<f64> {
        let mut point = zeros(self.len());
        for span in &self.spans {
            point[span.range.clone()].copy_from_slice(&span.chart.read(self.origin_of(span)));
        }
        point
    }

    pub fn distribution(&self, point: &[f64]) -> Result<Distribution, Error> {
        let mut values = copied(self.origin.values());
        for Span { slot, range, chart } in &self.spans {
            chart.write(&point[range.clone()], &mut values[self.problem.model.slots[*slot].layout.range.clone()]);
        }
        self.origin.with_checked_values(values)
    }

    /// Where all are cliques of discrete variables: their weights in a distribution, and 0 for one that forbids a state.
    pub fn weights(&self, at: &Distribution) -> Vec<f64> {
        let mut weights = Vec::with_capacity(self.len());
        for span in &self.spans {
            let table = at.model.slots[span.slot].as_table();
            let of_slot = table.coordinates(&at.values()[table.layout.range.clone()]);
            weights.extend(of_slot.into_iter().map(|weight| if weight.is_finite() { weight } else { 0.0 }));
        }
        weights
    }

    /// Whether some potential has come to the end of a float's range, as one does that must offset inputs far from 0.
    pub fn is_out_of_range(&self, point: &[f64]) -> bool {
        let is_out = |span: &Span<'_>| {
            let nearly_widest = 0.99 * span.chart.widest();
            point[span.range.clone()].iter().any(|weight| weight.abs() > nearly_widest)
        };
        self.spans.iter().any(is_out)
    }

    pub fn ln_prior(&self, point: &[f64]) -> f64 {
        let term = |span: &Span<'_>| span.chart.ln_prior(&point[span.range.clone()], self.origin_of(span));
        self.spans.iter().map(term).sum()
    }

    /// Where all are cliques of discrete variables: the sum of their ln weights over data with these statistics.
    pub fn ln_weight(&self, point: &[f64], seen: &Statistics) -> f64 {
        let term = |span: &Span<'_>| {
            let table = self.problem.model.slots[span.slot].as_table();
            let sums = table.sums(&seen.0[span.slot], self.origin_of(span), |x| x);
            let mut weights = Cow::Borrowed(&point[span.range.clone()]);
            let widest = span.chart.widest();
            if widest.is_finite() {
                weights.to_mut().iter_mut().for_each(|weight| *weight = weight.clamp(-widest, widest));
            }
            table.slope() * crate::math::simd::inner(&weights, &sums)
        };
        self.spans.iter().map(term).sum()
    }

    pub fn gradient(&self, point: &[f64], sides: Sides<&Statistics>) -> Vec<f64> {
        self.by_chart(point, sides, |chart, point, origin, sides, numbers| {
            chart.gradient(point, origin, sides, numbers)
        })
    }

    pub fn curvature(&self, point: &[f64], sides: Sides<&Statistics>) -> Vec<f64> {
        self.by_chart(point, sides, |chart, point, origin, sides, numbers| {
            chart.curvature(point, origin, sides, numbers)
        })
    }

    fn by_chart(
        &self,
        point: &[f64],
        sides: Sides<&Statistics>,
        write: impl Fn(&dyn Chart, &[f64], &[f64], Sides<&SlotStatistics>, &mut [f64]),
    ) -> Vec<f64> {
        let mut numbers = zeros(self.len());
        for span @ Span { slot, range, chart } in &self.spans {
            let sides = Sides { data: &sides.data.0[*slot], model: &sides.model.0[*slot] };
            write(&**chart, &point[range.clone()], self.origin_of(span), sides, &mut numbers[range.clone()]);
        }
        numbers
    }

    pub fn units(&self) -> Result<Vec<f64>, Error> {
        let mut units = Vec::with_capacity(self.len());
        for span in &self.spans {
            units.extend(match &self.problem.data.cases {
                Some(cases) if self.problem.model.slots[span.slot].is_featured() => {
                    cases.feature_units(&self.origin, span.slot)?
                }
                _ => span.chart.units(self.origin_of(span)),
            });
        }
        Ok(units)
    }

    /// For each coordinate, the strength of the penalty on its absolute value. Empty if there is none.
    pub fn l1(&self) -> Vec<f64> {
        if self.spans.iter().all(|span| span.chart.l1() == 0.0) {
            return Vec::new();
        }
        self.spans.iter().flat_map(|span| std::iter::repeat_n(span.chart.l1(), span.range.len())).collect()
    }

    /// A basis in which the dense inputs of cliques are uncorrelated.
    pub fn whitening(&self) -> Result<Whitening, Error> {
        super::inputs::whitening(self.problem, self)
    }

    /// The coordinates that are never negative.
    pub fn bounded(&self) -> Vec<usize> {
        let is_bounded = |span: &&Span<'_>| self.problem.model.slots[span.slot].layout.family.is_smoothing();
        self.spans.iter().filter(is_bounded).flat_map(|span| span.range.clone()).collect()
    }

    /// Replaces what a report says of these slots' floors.
    pub fn note_floors(&self, report: &mut Report) {
        report.floored.retain(|floored| !self.moving[floored.slot]);
        for span in &self.spans {
            for (set, directions) in span.chart.floored().into_iter().enumerate() {
                report.note_floor(self.problem, span.slot, set, directions);
            }
        }
    }
}
