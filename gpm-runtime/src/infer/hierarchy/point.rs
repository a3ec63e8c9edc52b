//! A value for every element, and any factor at those values.

use std::sync::Arc;

use gpm_core::family::Local;
use gpm_core::ir::{FactorId, Family, VariableId};
use rand::{Rng, RngExt};

use super::cohort::Cohort;
use super::edges::Edges;
use super::evaluation::Evaluator;
use super::listing::Hierarchy;
use crate::Error;
use crate::evidence::{Case, Column};
use crate::family::ln_student_peak;
use crate::infer::exact::ancestral::out_of_range;
use crate::infer::query::{Choice, Element, FactorView, Place, Query, Run, Scratch};
use crate::kernels::log_tree::choose;
use crate::math::special::{ln_factorial, ln_logistic, ln_normal_cdf};
use crate::math::{LN_TWO_PI, add_scaled, inner, pick};
use crate::model::Prepared;

/// The evidence, with room for a value in each gap.
#[derive(Debug, Clone)]
pub struct Point {
    /// The summaries of its columns are not kept up to date.
    pub case: Case,
    pub edges: Edges,
}

impl Point {
    pub fn of(case: Case) -> Self {
        Self { case, edges: Edges::default() }
    }

    /// With the gaps still open.
    pub fn new(query: &Query<'_>) -> Self {
        Self::of(Choice::new(query, None, Vec::new(), true).into_case(query))
    }

    #[inline]
    pub fn column(&self, variable: VariableId) -> &Column {
        self.case.columns[variable].as_deref().expect("a point has every column")
    }

    #[inline]
    pub fn column_mut(&mut self, variable: VariableId) -> &mut Column {
        Arc::make_mut(self.case.columns[variable].as_mut().expect("a point has every column"))
    }

    #[inline]
    pub fn state(&self, (variable, element): Element) -> usize {
        self.column(variable).states[element] as usize
    }

    #[inline]
    pub fn reals(&self, query: &Query<'_>, (variable, element): Element) -> &[f64] {
        let width = query.width(variable);
        &self.column(variable).reals[element * width..][..width]
    }

    /// Once every gap has a value.
    pub fn into_case(mut self, query: &Query<'_>) -> Case {
        for variable in query.variables_with_gaps() {
            let column = self.case.columns[variable].take();
            self.case.columns[variable] = column.map(|column| Arc::unwrap_or_clone(column).sealed());
        }
        self.case
    }
}

/// The probability of a state, under a row that is a variable. For two states, one number is the probability of `true`.
#[inline]
pub fn probability_in(row: &[f64], state: usize, card: usize) -> f64 {
    let probability = match *row {
        [of_true] if state == 0 && card == 2 => 1.0 - of_true,
        [of_true] => of_true,
        _ => row[state],
    };
    // A value that is no probability has a density of 0 under its own prior.
    if (0.0..=1.0).contains(&probability) { probability } else { 0.0 }
}

/// One factor, at one instance after another.
pub struct Pointwise<'a> {
    query: &'a Query<'a>,
    factor: FactorId,
    evaluator: Evaluator<'a>,
    /// Of a clique whose table differs with the instance.
    view: Option<FactorView>,
    scratch: Scratch,
    pub place: Place,
    row: Vec<f64>,
    /// The last `dof` of a `StudentT`, and the ln density at its mean under a `cov` of 1.
    last_peak: (f64, f64),
}

impl<'a> Pointwise<'a> {
    pub fn new(query: &'a Query<'a>, factor: FactorId) -> Self {
        let slot = query.model.slot_of(factor);
        let is_table = slot.sets.is_none();
        Self {
            query,
            factor,
            evaluator: if is_table { Evaluator::linking(query, factor) } else { Evaluator::new(query, factor) },
            view: (is_table && slot.is_clique() && slot.varies()).then(|| FactorView::whole(query, factor)),
            scratch: Scratch::default(),
            place: Place::default(),
            row: Vec::new(),
            last_peak: (f64::NAN, 0.0),
        }
    }

    /// One for each factor.
    pub fn all(query: &'a Query<'a>) -> Vec<Self> {
        (0..query.model.factors.len()).map(|factor| Self::new(query, factor)).collect()
    }

    fn element(&self, position: usize) -> Element {
        (self.query.scope(self.factor)[position], self.place.elements[position])
    }

    fn go_to(&mut self, cohort: &Cohort, instance: usize, point: &Point) -> Result<(), Error> {
        let state = |position: usize, element| point.state((cohort.operands[position].variable, element));
        cohort.place(self.query, instance, &mut self.place, state);
        self.evaluator.forget();
        if self.view.is_none() {
            self.evaluator.go_to(&point.case, &self.place)?;
        }
        Ok(())
    }

    /// The entry or the set that the states choose, where the variable at `skipped` counts as being in its first state.
    fn chosen(&self, point: &Point, skipped: Option<usize>) -> usize {
        let choosers = self.query.model.factors[self.factor].choosers.iter();
        let counted = choosers.filter(|&&(position, _)| Some(position) != skipped);
        counted.map(|&(position, stride)| stride * point.state(self.element(position))).sum()
    }

    /// The variable that is the row which starts at this entry, if one is.
    fn linked_row<'p>(&self, point: &'p Point, start: usize) -> Option<&'p [f64]> {
        let is_table = self.query.model.slot_of(self.factor).layout.family == Family::Table;
        let position = self.evaluator.scaler_of(start..start + 1).filter(|_| is_table)?;
        Some(point.reals(self.query, self.element(position)))
    }

    /// Of a noisy factor that is never written out, with its child in this state.
    fn ln_wide(&self, point: &Point, child_state: usize) -> f64 {
        let layout = &self.query.model.slot_of(self.factor).layout;
        let parents = self.place.elements.len() - layout.shape().cards.len()..self.place.elements.len() - 1;
        let states: Vec<_> = parents.map(|position| point.state(self.element(position))).chain([child_state]).collect();
        let scope: Vec<_> = (0..states.len()).collect();
        let local = Local { scope: &scope, states: &states };
        layout.family.with(|family| family.ln_weight(layout.shape(), self.evaluator.values(), local))
    }

    fn read_row(&mut self, point: &Point) {
        self.row.clear();
        for &position in &self.query.model.factors[self.factor].row {
            let element = self.element(position);
            match self.query.is_discrete(element.0) {
                true => self.row.push(point.state(element) as f64),
                false => self.row.extend_from_slice(point.reals(self.query, element)),
            }
        }
    }

    /// ln of an instance. All its elements must have values.
    pub fn ln_factor(&mut self, cohort: &Cohort, instance: usize, point: &Point) -> Result<f64, Error> {
        self.go_to(cohort, instance, point)?;
        let slot = self.query.model.slot_of(self.factor);
        let last = self.place.elements.len() - 1;
        if slot.is_wide() {
            return Ok(self.ln_wide(point, point.state(self.element(last))));
        }
        let chosen = self.chosen(point, None);
        if let Some(view) = &self.view {
            self.row.resize(view.entries, 0.0);
            let run = Run { at: &self.place.at, elements: &self.place.elements, skip: 0, count: 1 };
            view.ln_tables(self.query, run, &mut self.row, &mut self.scratch)?;
            return Ok(self.row[chosen]);
        }
        if slot.sets.is_some() {
            self.read_row(point);
            if let Some(ln) = self.ln_of_scalar(chosen) {
                return Ok(ln);
            }
        } else {
            let state = point.state(self.element(last));
            if let Some(row) = self.linked_row(point, chosen - state) {
                return Ok(probability_in(row, state, self.query.card(self.element(last).0)).ln());
            }
        }
        let ln = match self.evaluator.prepared(&self.place)? {
            (Prepared::Tables { ln, .. }, first) => ln[first + chosen],
            (Prepared::Densities(densities), first) => densities[first + chosen].ln_density(&self.row),
        };
        let child = self.element(last);
        if !point.has_been_at_edge(child.0) {
            return Ok(ln);
        }
        let set = &self.evaluator.values()[chosen * slot.layout.block_len..];
        Ok(ln + point.ln_lost_to_rounding(self.query, child, slot.layout.family, set))
    }

    /// The ln density at the row, straight from a set of computed values, if it is of a simple kind and plainly valid.
    fn ln_of_scalar(&mut self, chosen: usize) -> Option<f64> {
        let slot = self.query.model.slot_of(self.factor);
        if slot.entries > 1 || !slot.has_computed() {
            return None;
        }
        let set = &self.evaluator.values()[chosen * slot.layout.block_len..][..slot.layout.block_len];
        let (&child, inputs) = self.row.split_last()?;
        let is_scalar = self.query.width(self.element(self.place.elements.len() - 1).0) == 1;
        let score = || set[0] + inner(&set[1..=inputs.len()], inputs);
        let ln = match slot.layout.family {
            Family::Normal | Family::DiagonalNormal if is_scalar => {
                let variance = set[set.len() - 1];
                -0.5 * ((child - score()).powi(2) / variance + variance.ln() + LN_TWO_PI)
            }
            Family::Logistic => ln_logistic((2.0 * child - 1.0) * score()),
            Family::Probit => ln_normal_cdf((2.0 * child - 1.0) * score()),
            Family::Poisson if inputs.is_empty() && set[0] > 0.0 && set[0] <= u32::MAX.into() => {
                child * set[0].ln() - set[0] - ln_factorial(child)
            }
            Family::StudentT if is_scalar && set[set.len() - 1] > 0.0 => {
                let (cov, dof) = (set[set.len() - 2], set[set.len() - 1]);
                if self.last_peak.0 != dof {
                    self.last_peak = (dof, ln_student_peak(1.0, dof));
                }
                let squares = (child - score()).powi(2) / cov;
                self.last_peak.1 - 0.5 * (cov.ln() + (dof + 1.0) * (squares / dof).ln_1p())
            }
            _ => return None,
        };
        ln.is_finite().then_some(ln)
    }

    /// Whether the last instance failed only because a float cannot hold its values.
    pub fn has_overflowed(&self, point: &Point) -> bool {
        self.evaluator.has_overflowed(&point.case, &self.place)
    }

    /// The checked set of an instance of a density.
    pub fn fields(&mut self, cohort: &Cohort, instance: usize, point: &Point) -> Result<&[f64], Error> {
        self.go_to(cohort, instance, point)?;
        self.evaluator.prepared(&self.place)?;
        let length = self.query.model.slot_of(self.factor).layout.block_len;
        Ok(&self.evaluator.values()[self.chosen(point, None) * length..][..length])
    }

    /// The first instance of a cohort that has a set whose density lies on a subspace.
    pub fn first_singular(&mut self, cohort: &Cohort, point: &Point) -> Option<usize> {
        let slot = self.query.model.slot_of(self.factor);
        let may_be = matches!(slot.layout.family, Family::Normal | Family::DiagonalNormal | Family::StudentT);
        (0..if may_be { cohort.count } else { 0 }).find(|&instance| {
            self.go_to(cohort, instance, point).is_ok()
                && matches!(self.evaluator.prepared(&self.place), Ok((Prepared::Densities(densities), first))
                    if densities[first..][..slot.entries].iter().any(|density| density.is_singular()))
        })
    }

    /// Fills the gaps of a real child with their means, and says whether those are finite.
    pub fn expect_child(&mut self, cohort: &Cohort, instance: usize, point: &mut Point) -> Result<bool, Error> {
        self.go_to(cohort, instance, point)?;
        let (variable, element) = self.element(self.place.elements.len() - 1);
        let form = &self.query.model.variables[variable];
        let chosen = self.chosen(point, None);
        self.read_row(point);
        let inputs = self.row.len() - form.width;
        self.row[inputs..].copy_from_slice(self.query.reals(variable, element));
        let (Prepared::Densities(densities), first) = self.evaluator.prepared(&self.place)? else {
            unreachable!("a real has a density");
        };
        densities[first + chosen].expect(&mut self.row, &mut vec![0.0; form.spread]);
        let mean = &self.row[inputs..];
        let is_finite = mean.iter().all(|real| real.is_finite());
        if is_finite {
            point.column_mut(variable).reals[element * form.width..][..form.width].copy_from_slice(mean);
        }
        Ok(is_finite)
    }

    /// Adds a share of the probability of each state of a table's child. With no `sums`, it only checks the values.
    pub fn add_row(
        &mut self,
        cohort: &Cohort,
        instance: usize,
        point: &Point,
        share: f64,
        sums: &mut [f64],
    ) -> Result<(), Error> {
        self.go_to(cohort, instance, point)?;
        let start = self.chosen(point, Some(self.place.elements.len() - 1));
        let card = sums.len();
        let states = sums.iter_mut().enumerate();
        if self.query.model.slot_of(self.factor).is_wide() {
            states.for_each(|(state, sum)| *sum += share * self.ln_wide(point, state).exp());
        } else if let Some(row) = self.linked_row(point, start) {
            match row.len() {
                1 => states.for_each(|(state, sum)| *sum += share * probability_in(row, state, card)),
                _ => add_scaled(sums, share, row),
            }
        } else if let (Prepared::Tables { ln, .. }, first) = self.evaluator.prepared(&self.place)? {
            states.for_each(|(state, sum)| *sum += share * ln[first + start + state].exp());
        }
        Ok(())
    }

    /// Fills the gaps of an instance's child with a draw, given its parents' values.
    pub fn draw_child(
        &mut self,
        cohort: &Cohort,
        instance: usize,
        point: &mut Point,
        random: &mut dyn Rng,
    ) -> Result<(), Error> {
        self.go_to(cohort, instance, point)?;
        let query = self.query;
        let last = self.place.elements.len() - 1;
        let child @ (variable, element) = self.element(last);
        if query.model.slot_of(self.factor).sets.is_none() {
            let state = self.draw_state(point, random)?;
            point.column_mut(variable).states[element] = state as u32;
            return Ok(());
        }

        let chosen = self.chosen(point, None);
        self.read_row(point);
        let width = query.width(variable);
        let inputs = self.row.len() - width;
        self.row[inputs..].copy_from_slice(query.reals(variable, element));
        let (Prepared::Densities(densities), first) = self.evaluator.prepared(&self.place)? else {
            unreachable!("a slot with sets has densities");
        };
        densities[first + chosen].draw(&mut self.row, random);
        let value = &self.row[inputs..];
        if value.iter().any(|real| !real.is_finite()) {
            return Err(out_of_range(query, child));
        }
        match query.is_discrete(variable) {
            true => point.column_mut(variable).states[element] = value[0] as u32,
            false => point.column_mut(variable).reals[element * width..][..width].copy_from_slice(value),
        }
        Ok(())
    }

    fn draw_state(&mut self, point: &Point, random: &mut dyn Rng) -> Result<usize, Error> {
        let last = self.place.elements.len() - 1;
        let card = self.query.card(self.element(last).0);
        if self.query.model.slot_of(self.factor).is_wide() {
            return Ok(choose((0..card).map(|state| self.ln_wide(point, state)), Some(random)));
        }
        let start = self.chosen(point, Some(last));
        if let Some(row) = self.linked_row(point, start) {
            return Ok(pick((0..card).map(|state| probability_in(row, state, card)), random.random()));
        }
        let (Prepared::Tables { ln, .. }, first) = self.evaluator.prepared(&self.place)? else {
            unreachable!("a slot without sets has tables");
        };
        Ok(choose(ln[first + start..][..card].iter().copied(), Some(random)))
    }
}

impl Hierarchy<'_> {
    /// Draws each of some elements from its conditional. They must come parents first.
    pub fn draw_forwards(
        &self,
        elements: &[Element],
        factors: &mut [Pointwise<'_>],
        point: &mut Point,
        random: &mut dyn Rng,
    ) -> Result<(), Error> {
        for &element in elements {
            let member = self.conditionals.get(element).expect("only a child is drawn forwards");
            let cohort = &self.cohorts[member.cohort as usize];
            factors[cohort.factor].draw_child(cohort, member.instance as usize, point, random)?;
        }
        Ok(())
    }

    /// ln of the product of all factors, and of the evidence's likelihoods.
    pub fn ln_score(&self, factors: &mut [Pointwise<'_>], point: &Point) -> Result<f64, Error> {
        let mut ln_score = 0.0;
        for cohort in &self.cohorts {
            for instance in 0..cohort.count {
                ln_score += factors[cohort.factor].ln_factor(cohort, instance, point)?;
                if ln_score == f64::NEG_INFINITY {
                    return Ok(ln_score);
                }
            }
        }
        let weighed = self.live.iter().filter(|element| self.query.is_discrete(element.0));
        let weights = weighed.filter_map(|&element| Some(self.query.weights(element)?[point.state(element)]));
        Ok(ln_score + weights.map(f64::ln).sum::<f64>())
    }
}
