//! The posterior of each variable on its own.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use gpm_core::ir::{StateName, Variable, VariableId};
use gpm_core::plates::Offsets;
use gpm_core::step::{Net, Span};
use gpm_core::wording::{Probability, bar, with_precision};
use ndarray::{ArrayView, ArrayView1, ArrayView2, Dimension};

use super::flat::{BeliefView, Flat};
use super::{Posterior, State};
use crate::Error;
use crate::evidence::nesting::Nesting;
use crate::plain::{Marginal, Moments, SchemaRef, argmax};
use crate::step::Outcome;
use crate::support::storage::{Shared, Storage};

/// The posterior marginal of every variable. `Display` draws a table with bars.
///
/// The type parameter only says where the numbers are stored.
#[derive(Clone)]
pub struct Marginals<N = Shared<f64>> {
    pub(crate) schema: SchemaRef,
    pub(crate) numbers: N,
    /// The ln score is this plus ln `total`, which is taken only if it is asked for.
    pub(crate) ln_score: f64,
    pub(crate) total: f64,
    /// Of the variables that are no cells. Without it, any such are [among the numbers](Flat).
    pub(super) posterior: Option<Arc<Posterior>>,
    /// The length of the plate of those, or 0.
    steps: usize,
}

impl<N: Storage<f64>> Marginals<N> {
    #[inline]
    pub(crate) fn blank(schema: &SchemaRef) -> Self {
        Self {
            numbers: N::filled(0.0, schema.total_states()),
            schema: schema.clone(),
            ln_score: 0.0,
            total: 1.0,
            posterior: None,
            steps: 0,
        }
    }

    /// From the numbers that a step wrote. `steps` is 0 for a row or a filter's step.
    #[inline(always)]
    pub(crate) fn of_flat(schema: SchemaRef, numbers: N, steps: usize, outcome: Outcome) -> Self {
        Self { schema, numbers, ln_score: outcome.ln_scale, total: outcome.total, posterior: None, steps }
    }

    /// Of a model without columns.
    pub(crate) fn of_numbers(schema: &SchemaRef, probabilities: &[f64], ln_score: f64) -> Self {
        let mut marginals = Self { ln_score, ..Self::blank(schema) };
        marginals.numbers.edit()[..probabilities.len()].copy_from_slice(probabilities);
        marginals
    }

    /// The same, stored as another type keeps them.
    pub(crate) fn into_storage<Other: Storage<f64>>(self) -> Marginals<Other> {
        let copy = Marginals::of_numbers(&self.schema, self.numbers.as_ref(), self.ln_score());
        Marginals { posterior: self.posterior, ..copy }
    }

    pub(crate) fn of_posterior(schema: &SchemaRef, posterior: Posterior, ln_score: f64) -> Self {
        let mut marginals = Self { ln_score, ..Self::blank(schema) };
        for variable in (0..schema.variables()).filter(|&variable| !schema.states_of(variable).is_empty()) {
            marginals.numbers.edit()[schema.states_of(variable)]
                .copy_from_slice(&posterior.belief(variable).probabilities);
        }
        marginals.posterior = schema.has_columns().then(|| Arc::new(posterior));
        marginals
    }

    #[inline(always)]
    fn flat(&self) -> Flat<'_> {
        Flat { model: &self.schema.model, numbers: self.numbers.as_ref(), steps: self.steps.max(1) }
    }

    /// The marginals of every variable in the general form, if some variable is no cell.
    pub(crate) fn posterior(&self) -> Option<Cow<'_, Posterior>> {
        match &self.posterior {
            Some(posterior) => Some(Cow::Borrowed(posterior)),
            None => self.schema.has_columns().then(|| Cow::Owned(self.flat().to_posterior(self.shape(0)))),
        }
    }

    /// Of a variable that is no cell. `net` is the model's plan, or none.
    #[inline(always)]
    pub(crate) fn belief(&self, net: &Net, variable: VariableId) -> BeliefView<'_> {
        match &self.posterior {
            Some(posterior) => posterior.view(variable),
            None => self.flat().belief(net, variable),
        }
    }

    /// Some of a variable's numbers, with its plates first. Each further axis has this `length`.
    #[inline(always)]
    fn array<'a, D: Dimension>(
        &self,
        variable: VariableId,
        numbers: &'a [f64],
        length: usize,
    ) -> ArrayView<'a, f64, D> {
        let plates = self.shape(variable);
        let mut shape = D::zeros(D::NDIM.unwrap_or(0));
        for axis in 0..shape.ndim() {
            shape[axis] = plates.get(axis).copied().unwrap_or(length);
        }
        ArrayView1::from(numbers).into_shape_with_order(shape).expect("the macro and the runtime count alike")
    }

    /// With the states as the last axis.
    #[doc(hidden)]
    #[inline(always)]
    pub fn typed_probabilities<D: Dimension>(&self, net: &Net, variable: VariableId) -> ArrayView<'_, f64, D> {
        let BeliefView { probabilities, card, .. } = self.belief(net, variable);
        self.array(variable, probabilities, card)
    }

    /// Of a discrete variable at one step.
    #[doc(hidden)]
    #[inline(always)]
    pub fn typed_step<D>(&self, net: &Net, variable: VariableId) -> Marginal<'_, D> {
        Marginal::of(self.belief(net, variable).probabilities)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn typed_moments<M: Dimension, C: Dimension>(
        &self,
        net: &Net,
        variable: VariableId,
    ) -> Moments<ArrayView<'_, f64, M>, ArrayView<'_, f64, C>> {
        let BeliefView { means, covs, width, .. } = self.belief(net, variable);
        Moments { mean: self.array(variable, means, width), cov: self.array(variable, covs, width) }
    }

    /// Of an `f64` or a count outside any plate.
    #[doc(hidden)]
    #[inline(always)]
    pub fn typed_scalar(&self, net: &Net, variable: VariableId) -> Moments<f64, f64> {
        let BeliefView { means, covs, .. } = self.belief(net, variable);
        Moments { mean: means[0], cov: covs[0] }
    }

    /// The mean and covariance of a real variable or a count, or of an element such as `x[3]`. An `f64` has one coordinate.
    ///
    /// # Errors
    /// If there is no such variable or element, or it is discrete. A matrix and a Dirichlet's vector have only
    /// [`entry_moments`](Self::entry_moments).
    pub fn moments(&self, variable: &str) -> Result<Moments<ArrayView1<'_, f64>, ArrayView2<'_, f64>>, Error> {
        let (id, element) = self.find_real_element(variable)?;
        let belief @ BeliefView { width, .. } = self.belief(Net::NONE, id);
        if belief.spread != width * width {
            return Err(Error::wrong_variable(format!(
                "`{variable}` has the variance of each entry, and no covariance; ask for its `entry_moments`"
            )));
        }
        let mean = &belief.means[element * width..][..width];
        let cov = &belief.covs[element * width * width..][..width * width];
        let cov = ArrayView2::from_shape([width; 2], cov).expect("it is square");
        Ok(Moments { mean: ArrayView1::from(mean), cov })
    }

    /// The lengths of a variable's plates.
    #[inline(always)]
    pub(crate) fn shape(&self, variable: VariableId) -> &[usize] {
        match &self.posterior {
            Some(posterior) => &posterior.entries[variable].shape,
            None if self.steps > 0 => std::slice::from_ref(&self.steps),
            None => &[],
        }
    }

    /// The offsets of a variable's ragged plates.
    pub(crate) fn rows(&self, variable: VariableId) -> &[Offsets] {
        self.posterior.as_ref().map_or(&[], |posterior| &posterior.entries[variable].rows)
    }

    pub(super) fn find_element(&self, text: &str) -> Result<(VariableId, usize), Error> {
        let (variable, indices) = self.schema.find_element(text)?;
        let model = &self.schema.model;
        let nesting = Nesting::of(model, variable, self.shape(variable), self.rows(variable));
        Ok((variable, nesting.element(model.name_of(variable), &indices)?))
    }

    pub(super) fn find_real_element(&self, text: &str) -> Result<(VariableId, usize), Error> {
        let (variable, element) = self.find_element(text)?;
        if self.schema.model.variables[variable].is_discrete() {
            return Err(Error::wrong_variable(format!("`{text}` is discrete, so it has probabilities; `get` them")));
        }
        Ok((variable, element))
    }

    /// ln P(evidence) + ln Z. Without cliques, Z is 1.
    #[inline]
    pub fn ln_score(&self) -> f64 {
        if self.total == 1.0 { self.ln_score } else { self.total.ln() + self.ln_score }
    }

    #[inline]
    pub(crate) fn at(&self, variable: VariableId) -> &[f64] {
        let states = self.schema.states_of(variable);
        if states.is_empty() { self.belief(Net::NONE, variable).probabilities } else { &self.numbers.as_ref()[states] }
    }

    #[doc(hidden)]
    #[inline]
    pub fn typed<D>(&self, variable: VariableId) -> Marginal<'_, D> {
        Marginal::of(self.at(variable))
    }

    /// Of a cell whose `states` the macro could place.
    #[doc(hidden)]
    #[inline(always)]
    pub fn typed_at<D>(&self, states: Span) -> Marginal<'_, D> {
        Marginal::of(states.of(self.numbers.as_ref()))
    }

    /// The probability of each state of a variable, or of an element such as `w[3]`.
    ///
    /// # Errors
    /// If there is no such variable or element, or it is not discrete.
    pub fn get(&self, variable: &str) -> Result<&[f64], Error> {
        Ok(self.named(variable)?.probabilities)
    }

    pub(crate) fn named(&self, variable: &str) -> Result<NamedMarginal<'_>, Error> {
        let (id, element) = self.find_element(variable)?;
        if !self.schema.model.variables[id].is_discrete() {
            return Err(Error::wrong_variable(format!("`{variable}` is not discrete; ask for its `moments`")));
        }
        let variable = &self.schema.model.variables[id];
        let card = variable.states().count();
        Ok(NamedMarginal { variable, probabilities: &self.at(id)[element * card..][..card] })
    }

    /// The probability of one state.
    ///
    /// # Errors
    /// As [`get`](Self::get), or if there is no such state.
    pub fn probability(&self, variable: &str, state: &str) -> Result<f64, Error> {
        let NamedMarginal { variable, probabilities } = self.named(variable)?;
        Ok(probabilities[variable.states().find(state).ok_or_else(|| Error::unknown_state(variable, state))?])
    }

    /// The marginal of every discrete variable that is in no plate, in the order of declaration.
    pub fn iter(&self) -> impl Iterator<Item = NamedMarginal<'_>> {
        let variables = self.schema.model.variables.iter().enumerate();
        let variables = variables.filter(|&(id, variable)| variable.is_discrete() && self.shape(id).is_empty());
        variables.map(|(id, variable)| NamedMarginal { variable, probabilities: self.at(id) })
    }

    /// Those that are among the numbers.
    fn cells(&self) -> impl Iterator<Item = NamedMarginal<'_>> {
        self.iter().filter(|marginal| marginal.variable.is_cell())
    }

    /// Each variable's most probable state or count, or its mean. Together they may be improbable; `map` finds the best joint state.
    pub fn modes(&self) -> State {
        if let Some(posterior) = self.posterior() {
            return State::of_case(&self.schema, posterior.modes());
        }
        let indices = (0..self.schema.variables()).map(|variable| argmax(self.at(variable))).collect();
        State::of_indices(&self.schema, indices)
    }
}

impl<N: Storage<f64>> PartialEq for Marginals<N> {
    fn eq(&self, other: &Self) -> bool {
        let cells = ..self.schema.total_states();
        self.schema == other.schema
            && self.ln_score() == other.ln_score()
            && self.numbers.as_ref().get(cells) == other.numbers.as_ref().get(cells)
            && self.posterior() == other.posterior()
    }
}

impl<N: Storage<f64>> fmt::Display for Marginals<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.cells().map(|each| each.name().chars().count()).max().unwrap_or(0);
        let all_states = self.cells().flat_map(NamedMarginal::iter);
        let states = all_states.map(|(state, _)| state.to_string().chars().count()).max().unwrap_or(0);
        // A format width is at most 65,535, and one long name should not push every row aside.
        let (names, states) = (names.min(40), states.min(40));
        let precision = f.precision();
        let figure = |p: f64| with_precision(Probability(p), precision);
        let figures =
            self.cells().flat_map(NamedMarginal::iter).map(|(_, p)| figure(p).len()).max().unwrap_or(0).min(40);
        let mut separator = "";
        for marginal in self.cells() {
            for (position, (state, p)) in marginal.iter().enumerate() {
                let name = if position == 0 { marginal.name() } else { "" };
                let line =
                    format!("{name:names$}  {:states$}  {:figures$}  {}", state.to_string(), figure(p), bar(p, 20));
                write!(f, "{}{}", std::mem::replace(&mut separator, "\n"), line.trim_end())?;
            }
        }
        let Some(posterior) = self.posterior() else { return Ok(()) };
        f.write_str(separator)?;
        posterior.describe(&self.schema.model, f)
    }
}

impl<N: Storage<f64>> fmt::Debug for Marginals<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.schema.has_columns() {
            return fmt::Display::fmt(self, f);
        }
        f.debug_map().entries(self.iter().map(|each| (each.name(), each.probabilities))).finish()
    }
}

/// One variable's marginal, with names.
#[derive(Debug, Clone, Copy)]
pub struct NamedMarginal<'a> {
    variable: &'a Variable,
    probabilities: &'a [f64],
}

impl<'a> NamedMarginal<'a> {
    /// The variable's name.
    pub fn name(self) -> &'a str {
        &self.variable.name
    }

    /// The probability of each state.
    pub fn as_slice(self) -> &'a [f64] {
        self.probabilities
    }

    /// Each state and its probability.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (StateName<'a>, f64)> {
        self.variable.states().iter().zip(self.probabilities.iter().copied())
    }
}
