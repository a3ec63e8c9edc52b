//! What is set and seen in each world, bound to the model's elements.

use gpm_core::graph::Graph;
use gpm_core::ir::{Model, Variable};

use crate::Error;
use crate::evidence::{Case, Column, GAP};
use crate::infer::Distribution;
use crate::infer::exact::questions::Asked;
use crate::infer::query::{Element, FactorInstance, Held, Query, open_axes, plate_lengths, plate_rows};

/// The most elements in all the worlds together.
const MOST_ELEMENTS: usize = 1 << 20;

/// One world, as the user described it.
#[derive(Clone)]
pub struct Scenario {
    pub name: String,
    pub case: Case,
    /// Variables or elements, each with the earlier world whose value it takes.
    pub borrowed: Vec<(Asked, usize)>,
}

/// The elements of a model at some lengths, numbered variable by variable.
pub struct WorldLayout {
    /// The number of each variable's first element.
    firsts: Vec<usize>,
    pub elements: Vec<Element>,
    /// The conditional of each element that has one.
    pub conditionals: Vec<Option<FactorInstance>>,
    pub cliques: Vec<FactorInstance>,
    /// Parents before children.
    pub order: Vec<usize>,
}

/// A column with the first elements, which are given, filled in from that of the actual world.
fn with_given_first(variable: &Variable, width: usize, own: Option<&Column>, actual: &Column) -> Column {
    let mut column = own.cloned().unwrap_or_else(|| Column {
        shape: actual.shape.clone(),
        states: vec![GAP; actual.states.len()],
        reals: vec![f64::NAN; actual.reals.len()],
        ..Column::default()
    });
    let states = column.states.iter_mut().zip(&actual.states).take(variable.given_first);
    states.filter(|(state, _)| **state == GAP).for_each(|(state, given)| *state = *given);
    let reals = column.reals.iter_mut().zip(&actual.reals).take(variable.given_first * width);
    reals.filter(|(real, _)| real.is_nan()).for_each(|(real, given)| *real = *given);
    column
}

/// Gives each case the givens and the edges that it lacks from the first, and gives them all the same lengths.
pub fn complete_cases(distribution: &Distribution, cases: &mut [Case]) -> Result<(), Error> {
    let model = &distribution.model;
    if let Some(&variable) = model.mentioned.first() {
        return Err(Error::unsupported(format!(
            "a value or an index mentions `{}`, which could differ between worlds; declare it `given`",
            model.ir().name_of(variable)
        )));
    }
    let actual = cases[0].clone();
    for case in &mut cases[1..] {
        for (id, variable) in model.ir().variables.iter().enumerate() {
            let Some(column) = &actual.columns[id] else { continue };
            if variable.given {
                case.columns[id].get_or_insert_with(|| column.clone());
            } else if variable.given_first > 0 {
                let own = case.columns[id].as_deref();
                case.columns[id] = Some(with_given_first(variable, model.variables[id].width, own, column).sealed());
            }
        }
        if case.edges.iter().zip(&actual.edges).any(|(own, actual)| !own.is_empty() && own != actual) {
            return Err(Error::shape("every world must have the same edges as the actual one"));
        }
        case.edges.clone_from(&actual.edges);
        let states = |case: &Case, variable: usize| case.columns[variable].as_ref().map(|column| column.states.clone());
        let mut indices = model.ir().lookups.iter().map(|lookup| lookup.variable);
        if let Some(variable) = indices.find(|&variable| states(case, variable) != states(&actual, variable)) {
            let name = model.ir().name_of(variable);
            return Err(Error::unsupported(format!("`{name}` is an index, so it must be the same in every world")));
        }
    }
    share_rows(model.ir(), cases)?;
    let all_lengths: Vec<_> = cases.iter().filter_map(|case| plate_lengths(model, case).ok()).collect();
    let Some(lengths) = all_lengths.first() else { return Ok(()) };
    if let Some(other) = all_lengths.iter().find(|other| *other != lengths) {
        return Err(Error::shape(format!(
            "every world must have the same lengths, and these have {lengths:?} and {other:?}"
        )));
    }
    for case in cases {
        case.shape.get_or_insert_with(|| open_axes(model).map(|axis| lengths[axis]).collect());
    }
    Ok(())
}

/// Gives every case the rows of the ragged plates, which some of them may lack.
fn share_rows(model: &Model, cases: &mut [Case]) -> Result<(), Error> {
    let mut all_rows = cases.iter().filter_map(|case| plate_rows(model, case).ok());
    let Some(rows) = all_rows.next() else { return Ok(()) };
    if all_rows.any(|other| other != rows) {
        return Err(Error::shape("every world must have the same rows in its ragged plates"));
    }
    cases.iter_mut().for_each(|case| case.rows.clone_from(&rows));
    Ok(())
}

impl WorldLayout {
    pub fn new(query: &Query<'_>, worlds: usize) -> Result<Self, Error> {
        let model = query.model.ir();
        let mut firsts = vec![0_usize];
        for variable in 0..model.variables.len() {
            firsts.push(firsts[variable].saturating_add(query.elements(variable)));
        }
        let count = firsts[model.variables.len()];
        if count.saturating_mul(worlds) > MOST_ELEMENTS {
            let why = format!(
                "{worlds} worlds of {count} variables and elements are over the limit of {MOST_ELEMENTS} in all"
            );
            return Err(Error::too_large(why));
        }
        let elements = query.all_elements().collect();
        let mut this =
            Self { firsts, elements, conditionals: vec![None; count], cliques: Vec::new(), order: Vec::new() };
        let mut graph = Graph::new(vec![false; count]);
        let mut is_sound = true;
        for (id, factor) in model.factors.iter().enumerate() {
            query.plates.for_each_instance(factor, |at, elements| {
                let instance = FactorInstance { factor: id, at: at.to_vec(), elements: elements.to_vec() };
                let mut scope = this.scope(query, &instance);
                let Some(child) = factor.child().and_then(|_| scope.pop()) else { return this.cliques.push(instance) };
                scope.into_iter().for_each(|parent| graph.add_arrow(parent, child));
                is_sound &= this.conditionals[child].replace(instance).is_none();
            });
        }
        this.order = graph.topological_order();
        let is_bare = |(&element, conditional): (&Element, &Option<_>)| {
            conditional.is_none()
                && !is_given(query, element)
                && !query.model.variables[element.0].conditionals.is_empty()
        };
        if !is_sound || this.order.len() < count || this.elements.iter().zip(&this.conditionals).any(is_bare) {
            return Err(Error::unrolling(
                "these lengths, edges or indices make a cycle, or leave an element without exactly one distribution",
            ));
        }
        Ok(this)
    }

    pub fn number(&self, (variable, element): Element) -> usize {
        self.firsts[variable] + element
    }

    /// The elements of an instance.
    pub fn scope(&self, query: &Query<'_>, instance: &FactorInstance) -> Vec<usize> {
        let scope = query.scope(instance.factor).iter().zip(&instance.elements);
        scope.map(|(&variable, &element)| self.number((variable, element))).collect()
    }
}

pub fn is_given(query: &Query<'_>, (variable, element): Element) -> bool {
    let variable = &query.model.ir().variables[variable];
    variable.given || element < variable.given_first
}

/// What the evidence says of one element, as the column of a variable outside plates.
pub fn finding_of(query: &Query<'_>, at @ (variable, element): Element) -> Option<Column> {
    let mut column = Column::default();
    if let Some(sparse) = query.columns[variable].sparse.get(element) {
        column.sparse.push(sparse.clone());
        column.reals = query.reals(variable, element).to_vec();
    } else if query.is_blank(at) {
        return None;
    } else if let Some(state) = query.state(variable, element) {
        column.states.push(state as u32);
    } else if query.is_discrete(variable) {
        column.weights = query.weights(at)?.to_vec();
        column.shape.push(column.weights.len());
    } else {
        column.reals = query.reals(variable, element).to_vec();
        column.shape = query.column_shape(variable).split_off(query.plates.shape(variable).count());
    }
    Some(column)
}

/// The values of an instance's factor, with any that it computes from givens.
pub fn values_of(query: &Query<'_>, instance: &FactorInstance) -> Result<Vec<f64>, Error> {
    if query.model.slot_of(instance.factor).has_computed()
        && let (Held::Computed(_, values), ..) = query.held(instance.factor, &instance.at, &instance.elements)?
    {
        return Ok(values);
    }
    Ok(query.distribution.values()[query.range_of_copy(instance)?].to_vec())
}
