//! Where two structures differ.

use std::fmt::Display;

use gpm_core::ir;
use gpm_core::layout::statement;

/// Describes the first place where two lists differ.
pub fn first_difference<T: PartialEq, D: Display>(
    what: &str,
    [found, expected]: [&[T]; 2],
    describe: impl Fn(usize, &T) -> D,
) -> Result<(), String> {
    let Some(position) =
        (0..found.len().max(expected.len())).find(|&position| found.get(position) != expected.get(position))
    else {
        return Ok(());
    };
    let [found, expected] = [(0, found), (1, expected)].map(|(side, list)| {
        list.get(position).map_or("nothing".to_owned(), |item| format!("`{}`", describe(side, item)))
    });
    Err(format!("as {what} {} it has {found}, where the model has {expected}", position + 1))
}

/// The first difference between the variables.
pub fn check_same_variables(found: &ir::Model, expected: &ir::Model) -> Result<(), String> {
    first_difference("variable", [&found.variables, &expected.variables], |_, variable: &ir::Variable| {
        if !variable.is_discrete() {
            return format!("{}: {:?}", variable.name, variable.kind);
        }
        let states: Vec<_> = variable.states().iter().take(40).map(|state| state.to_string()).collect();
        let more = if variable.states().count() > states.len() {
            format!(", … {} in all", variable.states().count())
        } else {
            String::new()
        };
        format!("{}{}: {{{}{more}}}", if variable.given { "given " } else { "" }, variable.name, states.join(", "))
    })
}

/// Each with the plate that it is `per`.
fn ragged_plates(model: &ir::Model) -> Vec<(ir::AxisId, ir::AxisId)> {
    model.axes.iter().enumerate().filter_map(|(id, axis)| Some((id, axis.per?))).collect()
}

/// The first difference between the structures, whatever the models are called.
pub fn check_same_structure(found: &ir::Model, expected: &ir::Model) -> Result<(), String> {
    check_same_variables(found, expected)?;
    first_difference("factor", [&found.factors, &expected.factors], |side, factor: &ir::Factor| {
        let model = [found, expected][side];
        let selectors =
            factor.scope[..factor.selectors].iter().map(|&given| format!(", for each {}", model.name_of(given)));
        let name = &*model.slots[factor.slot].name;
        let is_implied = factor.child().is_some_and(|child| model.name_of(child) == name);
        let named = if is_implied { String::new() } else { format!(" as {name}") };
        format!("{}{named}{}", statement(model, factor), selectors.collect::<String>())
    })?;
    let [found_rows, expected_rows] = [found, expected].map(ragged_plates);
    first_difference("ragged plate", [&found_rows, &expected_rows], |side, &(axis, outer)| {
        let axes = &[found, expected][side].axes;
        format!("{} per {}", axes[axis].name, axes[outer].name)
    })?;
    first_difference("set of parameters", [&found.slots, &expected.slots], |_, slot: &ir::Slot| {
        format!("{} ~ {:?}", slot.name, slot.family)
    })
}
