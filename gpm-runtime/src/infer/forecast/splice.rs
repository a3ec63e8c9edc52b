//! Cutting and joining the evidence of a model with one plate.

use std::ops::Range;
use std::sync::Arc;

use gpm_core::ir::VariableId;

use crate::Error;
use crate::evidence::{Case, Column, GAP};
use crate::infer::filter::is_global;
use crate::model::SizedModel;

/// Some consecutive steps of a case that has been checked.
pub struct Excerpt<'a> {
    pub case: &'a Case,
    pub steps: Range<usize>,
}

/// The number of steps that `shape` and the columns agree on, if any of them says.
pub fn steps_of(model: &SizedModel, case: &Case) -> Result<Option<usize>, Error> {
    let plate = &model.ir().axes[0].name;
    let mut known = match case.shape.as_deref() {
        None => None,
        Some(&[steps]) => Some((steps, "shape")),
        Some(shape) => return Err(Error::shape(format!("`shape` needs one length, for `{plate}`, not {shape:?}"))),
    };
    for (variable, column) in case.known(model.ir()).filter(|(variable, _)| !variable.axes.is_empty()) {
        let name = &*variable.name;
        let not_a_list = || Error::shape(format!("`{name}` needs a value for each step of `{plate}`"));
        let &length = column.shape.first().ok_or_else(not_a_list)?;
        let (steps, source) = *known.get_or_insert((length, name));
        if steps != length {
            return Err(Error::shape(format!(
                "`{name}` has length {length} along `{plate}`, but `{source}` has {steps}"
            )));
        }
    }
    Ok(known.map(|(steps, _)| steps))
}

/// The excerpts one after another, with the evidence that `globals` has on the variables outside the plate.
pub fn spliced(model: &SizedModel, globals: &Case, excerpts: &[Excerpt<'_>]) -> Case {
    let column = |variable| match is_global(model, variable) {
        true => globals.columns[variable].clone(),
        false => spliced_column(model, variable, excerpts),
    };
    let steps = excerpts.iter().map(|excerpt| excerpt.steps.len()).sum();
    Case { columns: (0..model.variables.len()).map(column).collect(), shape: Some(vec![steps]), ..Case::default() }
}

/// One step of a case, as a filter takes it: with either a state or a likelihood for each discrete variable.
pub fn one_step(model: &SizedModel, case: &Case, step: usize) -> Case {
    let mut one = spliced(model, case, &[Excerpt { case, steps: step..step + 1 }]);
    let in_plate = one.columns.iter_mut().enumerate().filter(|&(variable, _)| !is_global(model, variable));
    for column in in_plate.filter_map(|(_, column)| column.as_mut()).filter(|column| !column.weights.is_empty()) {
        *column = match column.has_values() {
            true => Column { weights: Vec::new(), ..Column::clone(column) }.sealed(),
            false => Column { shape: vec![column.weights.len()], weights: column.weights.clone(), ..Column::default() }
                .sealed(),
        };
    }
    one
}

/// Appends the entries that some steps have in a list, or `blank` for each if the list is empty.
fn append<T: Clone>(all: &mut Vec<T>, list: &[T], steps: &Range<usize>, per_step: usize, blank: T) {
    match list {
        [] => all.resize(all.len() + steps.len() * per_step, blank),
        _ => all.extend_from_slice(&list[steps.start * per_step..steps.end * per_step]),
    }
}

fn spliced_column(model: &SizedModel, variable: VariableId, excerpts: &[Excerpt<'_>]) -> Option<Arc<Column>> {
    let form = &model.variables[variable];
    let known = || excerpts.iter().filter_map(|excerpt| excerpt.case.columns[variable].as_deref());
    known().next()?;
    let has_weights = known().any(|column| !column.weights.is_empty());
    let has_set = known().any(|column| !column.is_set.is_empty());
    let nothing = Column::default();
    let mut all = Column { shape: vec![0, form.width], ..Column::default() };
    for Excerpt { case, steps } in excerpts {
        let column = case.columns[variable].as_deref().unwrap_or(&nothing);
        all.shape[0] += steps.len();
        if form.card > 0 {
            append(&mut all.states, &column.states, steps, 1, GAP);
        } else {
            append(&mut all.reals, &column.reals, steps, form.width, f64::NAN);
        }
        if form.indices > 0 {
            append(&mut all.sparse, &column.sparse, steps, 1, Default::default());
        }
        if has_weights {
            append(&mut all.weights, &column.weights, steps, form.card, 1.0);
        }
        if has_set {
            all.is_set.extend(steps.clone().map(|step| column.sets(step)));
        }
    }
    Some(all.sealed())
}
