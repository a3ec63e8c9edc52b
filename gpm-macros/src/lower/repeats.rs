//! How the statements of a model with plates repeat, and the starts that their arrows imply.

use gpm_core::definition::UniqueNames;
use gpm_core::ir::{self, Repeat, SlotId};
use gpm_core::{List, plates};

use super::model::Contents;
use super::names::raw_if_keyword;
use super::part::Part;
use super::slot::Slot;
use super::statement::Statement;

/// A statement's factor. Its guards come later.
pub fn factor(statement: &Statement, slot: SlotId, contents: &Contents) -> ir::Factor {
    let written: Vec<_> = statement.variables.iter().copied().zip(statement.accesses.iter().cloned()).collect();
    let read = statement.mentions.givens.iter().map(|(variable, access, _)| (*variable, access.clone()));
    let looked_up = statement.lookups(contents).into_iter().map(|lookup| (lookup.variable, lookup.access.to_vec()));
    let mut selectors = Vec::new();
    for element in looked_up.chain(read) {
        if !written.contains(&element) && !selectors.contains(&element) {
            selectors.push(element);
        }
    }
    let repeat = Repeat {
        axes: statement.running_axes(contents).into(),
        accesses: selectors.iter().chain(&written).map(|(_, access)| access.clone().into()).collect(),
        unless: List::EMPTY,
        ties: statement.ties.iter().map(|&(_, index)| index).collect(),
    };
    let repeat = if contents.ir.axes.is_empty() { Repeat::ONCE } else { repeat };
    let scope = selectors.iter().chain(&written).map(|&(variable, _)| variable).collect();
    ir::Factor { role: statement.role, scope, selectors: selectors.len(), slot, repeat }
}

/// Adds a factor, with values to learn, for each place where an arrow lacks some of its parents.
pub fn add_starts(names: &mut UniqueNames, contents: &mut Contents) {
    let written = contents.ir.factors.len();
    for (start, arrow) in (written..).zip(plates::add_starts(&mut contents.ir, names)) {
        let (factors, slots) = (&contents.ir.factors, &contents.ir.slots);
        let custom = contents.slots[factors[arrow].slot].custom.as_ref().map(|(path, _)| (path.clone(), Vec::new()));
        let name = raw_if_keyword(&slots[factors[start].slot].name);
        contents.slots.push(Slot { custom, ..Slot::plain(name, start, vec![Part::Unknown(Vec::new())]) });
    }
}
