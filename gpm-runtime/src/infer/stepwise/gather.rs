//! Copies one step's evidence into a frame.

use gpm_core::ir::VariableId;
use gpm_core::step::{Net, Variable};

use super::is_declared;
use crate::evidence::listed::{Content, Outline};
use crate::evidence::{Cell, Column, Findings, GAP};
use crate::step::frame::{Mark, put};
use crate::step::{Compiled, First, Interpreted, Loop, Planned, Stop, each, is_unrolled};

/// How many elements an array of evidence is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Elements {
    /// There is no array.
    Unsaid,
    /// It has no axis over elements.
    One,
    Along(usize),
}

/// `None` unless the array has the variable's own axis last, if that has one, and at most one other.
#[inline(always)]
fn elements_of_shape(variable: &Variable, shape: &[usize], is_likelihood: bool) -> Option<Elements> {
    let own = if is_likelihood { Some(variable.card) } else { variable.is_vector.then_some(variable.width) };
    match (shape, own) {
        ([], None) => Some(Elements::One),
        (&[length], None) => Some(Elements::Along(length)),
        (&[last], Some(own)) if last == own => Some(Elements::One),
        (&[length, last], Some(own)) if last == own => Some(Elements::Along(length)),
        _ => None,
    }
}

#[inline(always)]
fn column_of<'a>(seen: Findings<'a>, id: VariableId) -> Option<&'a Column> {
    seen.case?.columns[id].as_deref()
}

#[inline(always)]
fn elements(variable: &Variable, id: VariableId, seen: Findings<'_>) -> Option<Elements> {
    match seen.cells[id] {
        Cell::Listed { lengths: [first, second], content, .. } => {
            let shape = [first.into(), second.into()];
            elements_of_shape(
                variable,
                &shape[..usize::from(first > 0) + usize::from(second > 0)],
                content == Content::Weights,
            )
        }
        Cell::Unseen => {
            column_of(seen, id).map_or(Some(Elements::Unsaid), |column| elements_of_column(variable, column))
        }
        _ => Some(Elements::One),
    }
}

fn elements_of_column(variable: &Variable, column: &Column) -> Option<Elements> {
    let is_mixed = !column.weights.is_empty() && !column.states.is_empty();
    if column.is_ragged || column.summary.has_ignored || is_mixed {
        return None;
    }
    elements_of_shape(variable, &column.shape, !column.weights.is_empty())
}

/// Calls `visit` for each variable, unrolled if the model's plan is.
#[inline(always)]
fn each_variable<M: Compiled>(net: &Net, mut visit: impl FnMut(VariableId, &Variable) -> Option<()>) -> Option<()> {
    #[inline(always)]
    fn over<'a, P: Planned<'a>>(planned: P, visit: &mut impl FnMut(VariableId, &Variable) -> Option<()>) -> Option<()> {
        each::<P, { Loop::VARIABLES }>(
            planned,
            #[inline(always)]
            |id| visit(id, &planned.net().variables[id]).ok_or(Stop::Evidence(id)),
        )
        .ok()
    }
    match const { is_unrolled(M::NET) } {
        true => over(First::<M>::NEW, &mut visit),
        false => over(Interpreted::new(net, 0, crate::step::Arithmetic::Plain), &mut visit),
    }
}

/// The length that all arrays have along the plate, if there is one.
#[inline(always)]
pub fn length<M: Compiled>(net: &Net, seen: Findings<'_>) -> Option<usize> {
    let mut length = match seen.case.and_then(|case| case.shape.as_deref()) {
        None => None,
        Some(&[length]) => Some(length),
        Some(_) => return None,
    };
    each_variable::<M>(
        net,
        #[inline(always)]
        |id, variable| match elements(variable, id, seen)? {
            Elements::Unsaid => Some(()),
            Elements::Along(found) if *length.get_or_insert(found) == found => Some(()),
            _ => None,
        },
    )?;
    length
}

/// Lends the frame of a row or a filter's step whose findings are as a typed setter lists them. Any other is marked as not
/// valid, and so is a `Do`. The frame is on the stack, so that where the setters are in sight, and nothing has been stored or
/// locked since, the compiler settles every test here.
#[inline(always)]
pub fn with_listed_element<M: Compiled, T>(seen: Findings<'_>, run: impl FnOnce(&[f64]) -> Option<T>) -> Option<T> {
    if seen.case.is_some() || !is_declared::<M>(seen) {
        return None;
    }
    M::with_frame(
        #[inline(always)]
        |frame| {
            each_variable::<M>(
                M::NET,
                #[inline(always)]
                |id, variable| {
                    put(
                        frame,
                        variable,
                        #[inline(always)]
                        |numbers| read_listed(variable, id, seen, numbers),
                    );
                    Some(())
                },
            )?;
            run(frame)
        },
    )
}

#[inline(always)]
fn read_listed(variable: &Variable, id: VariableId, seen: Findings<'_>, numbers: &mut [f64]) -> Mark {
    let own = if variable.is_vector { variable.width } else { 0 };
    match (seen.cells[id], seen.listed(id)) {
        (Cell::Unseen, _) => unseen(variable, numbers),
        (Cell::Seen(state), _) if variable.card > 0 => Mark::put_state(state as usize, false, numbers),
        (Cell::Weighed, _) if variable.card > 0 => weighed(&seen.numbers[variable.answer..], 0, numbers),
        (_, Some((Outline { lengths: [length, 0], content }, listed))) => match (content, usize::from(length)) {
            (Content::Values, length) if length == own && variable.card == 0 => observed(listed, 0, false, numbers),
            (Content::Values, 0) if variable.card > 0 => listed_state(listed[0], false, numbers),
            (Content::Weights, length) if length == variable.card && length > 0 => weighed(listed, 0, numbers),
            _ => Mark::INVALID,
        },
        _ => Mark::INVALID,
    }
}

/// Writes the frame of a row or a filter's step in any form, unless some array is for several elements.
pub fn only_element(net: &Net, seen: Findings<'_>, frame: &mut [f64]) -> Option<()> {
    if !net.has_plate && seen.case.is_some_and(|case| case.shape.is_some()) {
        return None;
    }
    for (id, variable) in net.variables.iter().enumerate() {
        match elements(variable, id, seen)? {
            Elements::Along(length)
                if length != 1 || !(net.has_plate || (variable.width == 1 && !variable.is_vector)) =>
            {
                return None;
            }
            _ => read(variable, id, seen, 0, frame),
        }
    }
    Some(())
}

/// Writes the frame of one step of a sequence, whose [`length`] has been found.
#[inline(always)]
pub fn element<M: Compiled>(net: &Net, seen: Findings<'_>, step: usize, frame: &mut [f64]) {
    each_variable::<M>(
        net,
        #[inline(always)]
        |id, variable| {
            read(variable, id, seen, step, frame);
            Some(())
        },
    );
}

#[inline(always)]
fn unseen(variable: &Variable, numbers: &mut [f64]) -> Mark {
    numbers[..variable.width].fill(f64::NAN);
    Mark::UNSEEN
}

#[inline(always)]
fn listed_state(state: f64, is_set: bool, numbers: &mut [f64]) -> Mark {
    if state.is_nan() { Mark::UNSEEN } else { Mark::put_state(state as u32 as usize, is_set, numbers) }
}

#[inline(always)]
fn weighed(weights: &[f64], element: usize, numbers: &mut [f64]) -> Mark {
    numbers.copy_from_slice(&weights[element * numbers.len()..][..numbers.len()]);
    Mark::of_weights(numbers)
}

#[inline(always)]
fn observed(reals: &[f64], element: usize, is_set: bool, numbers: &mut [f64]) -> Mark {
    numbers.copy_from_slice(&reals[element * numbers.len()..][..numbers.len()]);
    Mark::of_reals(numbers, is_set)
}

#[inline(always)]
fn read(variable: &Variable, id: VariableId, seen: Findings<'_>, element: usize, frame: &mut [f64]) {
    put(
        frame,
        variable,
        #[inline(always)]
        |numbers| match (seen.listed(id), seen.cells[id]) {
            (Some((outline, listed)), _) => match (outline.content, outline.content == Content::Interventions) {
                (_, is_set) if variable.card == 0 => observed(listed, element, is_set, numbers),
                (Content::Weights, _) => weighed(listed, element, numbers),
                (_, is_set) => listed_state(listed[element], is_set, numbers),
            },
            (_, Cell::Unseen) => match column_of(seen, id) {
                None => unseen(variable, numbers),
                Some(column) if variable.card == 0 => observed(&column.reals, element, column.sets(element), numbers),
                Some(column) if !column.weights.is_empty() => weighed(&column.weights, element, numbers),
                Some(column) if column.states[element] == GAP => Mark::UNSEEN,
                Some(column) => Mark::put_state(column.states[element] as usize, column.sets(element), numbers),
            },
            _ if variable.card == 0 => Mark::INVALID,
            (_, Cell::Seen(state)) => Mark::put_state(state as usize, false, numbers),
            (_, Cell::Set(state)) => Mark::put_state(state as usize, true, numbers),
            (_, Cell::Weighed) => match seen.likelihood(id) {
                Some(weights) if weights.len() == numbers.len() => weighed(weights, 0, numbers),
                _ => Mark::INVALID,
            },
            _ => Mark::INVALID,
        },
    );
}
