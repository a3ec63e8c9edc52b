//! Evidence that is a little changed, and the exact queries on it.

use std::sync::Arc;

use gpm_core::ir::VariableId;

use crate::Error;
use crate::answers::{Marginals, State};
use crate::evidence::{Case, Column, Evidence, GAP};
use crate::infer::Distribution;
use crate::infer::exact::compiled::Lease;
use crate::infer::query::{Element, Query};
use crate::plain::Best;

pub fn marginals(distribution: &Distribution, engine: &mut Lease, case: &Case) -> Result<Marginals, Error> {
    let schema = distribution.schema();
    if !distribution.model.is_product_of_tables {
        let (posterior, ln_score) = Query::new(distribution, case)?.marginals()?;
        return Ok(Marginals::of_posterior(schema, posterior, ln_score));
    }
    let seen: Evidence = Evidence::of_case(schema.clone(), case);
    let mut marginals = Marginals::blank(schema);
    distribution.marginals(engine, seen.findings(), &mut marginals).map(|()| marginals)
}

pub fn map(distribution: &Distribution, engine: &mut Lease, case: &Case) -> Result<Best<State>, Error> {
    let schema = distribution.schema();
    if !distribution.model.is_product_of_tables {
        let Best { state, ln_score } = distribution.map_of_case(case, None)?;
        return Ok(Best { state: State::of_case(schema, state), ln_score });
    }
    let seen: Evidence = Evidence::of_case(schema.clone(), case);
    let mut state = State::unset(schema);
    let ln_score = distribution.map(engine, seen.findings(), None, &mut state)?;
    Ok(Best { state, ln_score })
}

/// The states that some discrete elements have in a joint state.
pub fn states_in(state: &State, elements: &[Element]) -> impl Iterator<Item = u32> {
    let whole = state.view().to_case();
    elements.iter().map(move |&(variable, element)| {
        whole.columns[variable].as_ref().expect("a state has every variable").states[element]
    })
}

/// A variable's column, to be filled further. What fills a gap in it will be an observation, and no intervention.
fn to_fill(query: &Query<'_>, variable: VariableId) -> Column {
    let known = query.columns[variable];
    let mut column =
        Column { shape: query.column_shape(variable), rows: query.plates.offsets_of(variable), ..known.clone() };
    if !known.is_set.is_empty() {
        column.is_set = (0..query.elements(variable)).map(|element| query.is_set((variable, element))).collect();
    }
    column
}

/// A discrete variable's column with these states, which include those that were known.
pub fn with_states(query: &Query<'_>, variable: VariableId, states: Vec<u32>) -> Arc<Column> {
    let mut column = to_fill(query, variable);
    if !states.contains(&GAP) {
        column.weights.clear();
    }
    Column { states, ..column }.sealed()
}

/// The evidence with one more element observed: its state, or its numbers. Of those, a NaN stays a gap.
pub fn observing(query: &Query<'_>, (variable, element): Element, value: &[f64]) -> Case {
    let mut case = query.case.clone();
    case.columns[variable] = Some(if query.is_discrete(variable) {
        let mut states = query.columns[variable].states.clone();
        states.resize(query.elements(variable), GAP);
        states[element] = value[0] as u32;
        with_states(query, variable, states)
    } else {
        let mut column = to_fill(query, variable);
        column.reals.resize(query.elements(variable) * value.len(), f64::NAN);
        column.reals[element * value.len()..][..value.len()].copy_from_slice(value);
        column.sealed()
    });
    case
}

/// A discrete variable's column with a likelihood for every element, which is 1 where it had none.
pub fn weighed(query: &Query<'_>, variable: VariableId) -> Column {
    let mut column = to_fill(query, variable);
    column.weights.resize(query.elements(variable) * query.card(variable), 1.0);
    if !column.has_values() {
        column.states.clear();
        column.is_set.clear();
        column.shape.push(query.card(variable));
    }
    column
}

/// A variable's column with only some of its findings, and what is given.
pub fn keeping(query: &Query<'_>, variable: VariableId, is_kept: &dyn Fn(usize) -> bool) -> Option<Arc<Column>> {
    let column = query.case.columns[variable].as_ref()?;
    let declared = &query.model.ir().variables[variable];
    if declared.given {
        return Some(column.clone());
    }
    let stays = |element: usize| element < declared.given_first || is_kept(element);
    (0..query.elements(variable)).any(stays).then(|| column.masked(query, variable, stays).sealed())
}

/// The evidence with only some of its findings. The givens, the edges and the lengths of the plates stay.
pub fn only(query: &Query<'_>, is_kept: &dyn Fn(Element) -> bool) -> Case {
    let column = |variable: VariableId| keeping(query, variable, &|element| is_kept((variable, element)));
    Case { columns: (0..query.columns.len()).map(column).collect(), ..query.blank() }
}
