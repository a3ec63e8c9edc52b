//! How the statements of a model with plates repeat, and the starts that their arrows imply.

use gpm_core::definition::UniqueNames;
use gpm_core::ir::{self, Guard, Index, Repeat, SlotId};
use gpm_core::{List, plates};

use super::locals::Mention;
use super::model::Contents;
use super::names::raw_if_keyword;
use super::part::Part;
use super::slot::Slot;
use super::statement::Statement;
use crate::mistakes::mistake;

/// A statement's factor. Its guards come later.
pub fn factor(statement: &Statement, slot: SlotId, contents: &Contents) -> ir::Factor {
    let selectors = statement.selectors(contents);
    let accesses = selectors.iter().map(|selector| &selector.indices).chain(&statement.accesses);
    let repeat = Repeat {
        axes: statement.running_axes(contents).into(),
        accesses: accesses.map(|access| access.clone().into()).collect(),
        unless: List::EMPTY,
        ties: statement.ties.iter().map(|&(_, index)| index).collect(),
    };
    let repeat = if contents.ir.axes.is_empty() { Repeat::ONCE } else { repeat };
    let scope = selectors.iter().map(|selector| selector.variable).chain(statement.variables.iter().copied()).collect();
    ir::Factor { role: statement.role, scope, selectors: selectors.len(), slot, repeat }
}

/// Adds a factor, with values to learn, for each place where an arrow lacks some of its parents.
/// Gives a mistake for each that lacks a variable that its arrow mentions, since no weights say what that would become.
pub fn add_starts(statements: &[Statement], names: &mut UniqueNames, contents: &mut Contents) -> Vec<syn::Error> {
    let written = contents.ir.factors.len();
    let mut unwritten = Vec::new();
    let mut blamed = None;
    for (start, arrow) in (written..).zip(plates::add_starts(&mut contents.ir, names)) {
        let (factors, slots) = (&contents.ir.factors, &contents.ir.slots);
        if blamed != Some(arrow)
            && let Err(error) = check_start(&factors[start], &statements[arrow], &contents.ir)
        {
            unwritten.push(error);
            blamed = Some(arrow);
        }
        let custom = contents.slots[factors[arrow].slot].custom.as_ref().map(|(path, _)| (path.clone(), Vec::new()));
        let name = raw_if_keyword(&slots[factors[start].slot].name);
        contents.slots.push(Slot { custom, ..Slot::plain(name, start, vec![Part::Unknown(Vec::new())]) });
    }
    unwritten
}

fn check_start(start: &ir::Factor, arrow: &Statement, model: &ir::Model) -> syn::Result<()> {
    let Some((child, own)) = arrow.child() else { return Ok(()) };
    let is_root = own.iter().any(|index| matches!(index, Index::End(..)));
    let needs_pair = |index: &Index| match *index {
        Index::End(..) => !own.contains(index),
        Index::Offset(axis, _) => model.numbers_pairs(axis),
        Index::At(_) | Index::Lookup(_) => false,
    };
    let is_lacked = |mention: &&Mention| {
        let absence = Guard::Exists(mention.variable, mention.access.clone().into());
        let needs_its_pair = model.nested_indices(&mention.access).iter().any(needs_pair);
        start.repeat.unless.contains(&absence) || (is_root && needs_its_pair)
    };
    let selectors = arrow.mentions.variables().filter(|mention| !model.variables[mention.variable].given);
    let Some(lacked) = arrow.parents.leading().chain(selectors).find(is_lacked) else { return Ok(()) };

    let name = model.name_of(child);
    let element = plates::access_text(model, lacked.variable, &lacked.access);
    let (place, example) = if is_root {
        ("the roots", plates::access_text(model, child, &plates::plain_access(&model.variables[child])))
    } else {
        let moves_back = |index: &Index| {
            let Index::Offset(axis, _) = *index else { return false };
            lacked
                .access
                .iter()
                .any(|other| matches!(*other, Index::Offset(same, offset) if same == axis && offset < 0))
        };
        let first: Vec<_> = own.iter().map(|index| if moves_back(index) { Index::At(0) } else { *index }).collect();
        (if first == own { "the end" } else { "the start" }, plates::access_text(model, child, &first))
    };
    let message = format!("there is no `{element}` for {place} of `{name}`");
    let help = match place {
        "the end" => "give each element there a statement of its own, with a number as its index".to_owned(),
        _ => format!("give each element there a statement of its own, such as `{example} = ..;`"),
    };
    Err(mistake(lacked.name.span(), message, help))
}
