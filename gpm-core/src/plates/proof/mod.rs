//! Assertions that hold for every length.
//!
//! All the proofs rest on one fact. A start only drops parents and a border only drops cliques, so unless a plate wraps,
//! a longer one has all the links of a shorter one. So too, a rectangle has all the links of a ragged plate, and an index
//! that picks every element has all those of any of its states.

mod blanket;
mod cases;
mod certainty;
mod identifiability;
mod independence;
mod merging;
mod setting;
mod width;

use super::{access_text, plain_access};
use crate::ir::{Extent, Index, Model, VariableId};
use setting::Setting;
pub use width::treewidth;

/// What an assertion names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Elements {
    /// The variable.
    pub variable: VariableId,
    /// The indices of one element, which are none outside plates; `None` is the whole array.
    pub access: Option<Vec<Index>>,
}

/// An assertion. It speaks of every length from 1 up, and of every value of its running indices. The two ends of a pair
/// are taken to differ. It holds for any states of the indices that are variables, and ragged rows may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claim {
    /// Wherever the elements exist and are distinct, `given` separates `a` from `b`; or nowhere, if not `holds`.
    Independent {
        /// False for `!independent`.
        holds: bool,
        /// One side.
        a: Vec<Elements>,
        /// The other.
        b: Vec<Elements>,
        /// What is conditioned on.
        given: Vec<Elements>,
    },
    /// The blanket never has other elements than these, and has them all away from the ends of the plates.
    Blanket {
        /// One element.
        of: Elements,
        /// Its blanket. A neighbouring given may be listed or left out.
        is: Vec<Elements>,
    },
    /// Wherever the elements exist and are distinct, the effect is identifiable; or nowhere, if not `holds`.
    Identifiable {
        /// False for `!identifiable`.
        holds: bool,
        /// What is set.
        causes: Vec<Elements>,
        /// What is asked about.
        outcomes: Vec<Elements>,
        /// What is conditioned on.
        conditions: Vec<Elements>,
        /// What is never observed.
        hidden: Vec<Elements>,
    },
    /// No length makes the treewidth greater.
    Treewidth {
        /// The bound.
        at_most: usize,
    },
}

/// Why a claim is false, or cannot be decided.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refutation {
    /// What is wrong.
    pub message: String,
    /// A way out.
    pub help: String,
}

impl Refutation {
    fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into() }
    }

    /// Of a question about the effect of a variable in a clique.
    pub fn cause_in_clique(name: &str) -> Self {
        let message = format!("`{name}` is in a clique, which does not say what it causes");
        Self::new(message, "write arrows in place of the clique, or a hidden common cause")
    }

    /// Of a question whose answer depends on a hidden variable in a clique.
    pub fn hidden_in_clique(name: &str) -> Self {
        let message =
            format!("this cannot be decided: no adjustment works, and the hidden `{name}` is a given or in a clique");
        Self::new(message, "write arrows in place of the clique, or a hidden common cause")
    }

    fn undecided(why: impl std::fmt::Display) -> Self {
        let help = "remove the assertion, and ask `structure().unroll(..)` about the lengths that you use";
        Self::new(format!("this cannot be decided for every length: {why}"), help)
    }

    fn too_large() -> Self {
        Self::undecided("the offsets, indices or plates are too large to go through")
    }
}

/// Proves a claim about a valid model whose arrows have their starts.
pub fn prove(model: &Model, claim: &Claim) -> Result<(), Refutation> {
    match claim {
        Claim::Independent { holds, a, b, given } => {
            if a.is_empty() || b.is_empty() {
                return Err(Refutation::new("a set of this assertion is empty", "name at least one variable in each"));
            }
            a.iter().chain(b).try_for_each(|elements| elements.check_random(model))?;
            let everyone = [&a[..], b, given].concat();
            check_disjoint(model, &everyone)?;
            check_in_bounds(model, &everyone)?;
            at_any_bounds(model, &[a, b, given], |setting| independence::prove(setting, *holds))
        }
        Claim::Identifiable { holds, causes, outcomes, conditions, hidden } => {
            if causes.is_empty() || outcomes.is_empty() {
                return Err(Refutation::new("a set of this assertion is empty", "name at least one cause and outcome"));
            }
            outcomes.iter().chain(hidden).try_for_each(|elements| elements.check_never_given(model))?;
            let everyone = [&causes[..], outcomes, conditions, hidden].concat();
            check_disjoint(model, &everyone)?;
            check_in_bounds(model, &everyone)?;
            let sets = [causes, outcomes, conditions, hidden].map(Vec::as_slice);
            at_any_bounds(model, &sets, |setting| identifiability::prove(setting, *holds))
        }
        Claim::Blanket { of, is } => {
            of.check_random(model)?;
            if of.is_whole(model) {
                let message = format!("`{}` is an array, and a blanket belongs to one element", of.text(model));
                let running = plain_access(&model.variables[of.variable]);
                return Err(Refutation::new(message, format!("write `{}`", access_text(model, of.variable, &running))));
            }
            let of = std::slice::from_ref(of);
            is.chunks(1).chain([of]).try_for_each(|one| check_in_bounds(model, one))?;
            at_any_bounds(model, &[of, is], blanket::prove)
        }
        Claim::Treewidth { at_most } => width::prove(model, *at_most),
    }
}

/// What holds for every length holds for a fixed one, and is found without going through a long plate.
fn at_any_bounds(
    model: &Model,
    sets: &[&[Elements]],
    prove: impl Fn(&Setting<'_>) -> Result<(), Refutation>,
) -> Result<(), Refutation> {
    let has_bounds = model.axes.iter().any(|axis| matches!(axis.bound, Some(Extent::Fixed(_))));
    match prove(&Setting::new(model, sets, false)?) {
        Err(_) if has_bounds => prove(&Setting::new(model, sets, true)?),
        verdict => verdict,
    }
}

impl Elements {
    fn indices(&self) -> &[Index] {
        self.access.as_deref().unwrap_or_default()
    }

    fn is_whole(&self, model: &Model) -> bool {
        self.access.is_none() && !model.variables[self.variable].axes.is_empty()
    }

    fn text(&self, model: &Model) -> String {
        access_text(model, self.variable, self.indices())
    }

    /// Refuses what may be a given at some value of its index.
    fn check_never_given(&self, model: &Model) -> Result<(), Refutation> {
        self.check_random(model)?;
        if model.variables[self.variable].given_first > 0 && !matches!(self.indices(), [Index::At(_)]) {
            return Err(Refutation::undecided(format!("the first elements of `{}` are given", self.text(model))));
        }
        Ok(())
    }

    fn check_random(&self, model: &Model) -> Result<(), Refutation> {
        let variable = &model.variables[self.variable];
        if variable.given || matches!(*self.indices(), [Index::At(at)] if at < variable.given_first) {
            let message = format!("`{}` is {}, so it is always conditioned on", self.text(model), variable.standing());
            return Err(Refutation::new(message, "assert something of a random variable"));
        }
        Ok(())
    }
}

fn list(model: &Model, set: &[Elements]) -> String {
    set.iter().map(|elements| elements.text(model)).collect::<Vec<_>>().join(", ")
}

fn check_disjoint(model: &Model, everyone: &[Elements]) -> Result<(), Refutation> {
    let mut pairs = everyone.iter().enumerate().flat_map(|(at, b)| everyone[..at].iter().map(move |a| (a, b)));
    let overlap = |(a, b): &(&Elements, &Elements)| {
        a.variable == b.variable && (a.access.is_none() || b.access.is_none() || a.access == b.access)
    };
    pairs.find(overlap).map_or(Ok(()), |(a, b)| {
        let shared = if a.access.is_some() { a } else { b }.text(model);
        Err(Refutation::new(format!("`{shared}` appears twice in this assertion"), "the sets must not overlap"))
    })
}

/// Refuses elements that never exist together, of which anything would hold.
fn check_in_bounds(model: &Model, set: &[Elements]) -> Result<(), Refutation> {
    for (id, axis) in model.axes.iter().enumerate() {
        let Some(Extent::Fixed(length)) = axis.bound else { continue };
        let (mut behind, mut ahead) = (0, 0);
        for elements in set {
            let indices = model.variables[elements.variable].axes.iter().zip(elements.indices());
            for (_, &index) in indices.filter(|(other, _)| **other == id) {
                if let (Index::Offset(_, offset), false) = (index, axis.wraps) {
                    (behind, ahead) = (behind.min(offset), ahead.max(offset));
                }
                if ahead.abs_diff(behind) >= length || matches!(index, Index::At(at) if at >= length) {
                    let element = elements.text(model);
                    let message = format!("`{element}` is out of range, since `{}` has length {length}", axis.name);
                    return Err(Refutation::new(message, "name elements that exist together"));
                }
            }
        }
    }
    Ok(())
}
