//! What a graph says about interventions when some of its variables are hidden.
//!
//! | File | Holds |
//! |---|---|
//! | `diagram` | The graph as causes, and the walks that the rest is made of |
//! | `adjustment`, `front_door` | The minimal sets for the two familiar formulas |
//! | `hedge` | Whether an effect is identifiable, and the witness if it is not |
//! | `identification` | The formula of one that is |
//! | `formula`, `notation` | Sums, products and ratios of probabilities, and how they are written |

mod adjustment;
mod diagram;
mod formula;
mod front_door;
mod hedge;
mod identification;
mod notation;

pub use diagram::CausalDiagram;
pub use formula::{Formula, Multiplicand};
pub use hedge::{Verdict, Witness};
pub use identification::{Derivation, Identified};

use crate::decisions::with_arrows;
use crate::definition::UniqueNames;
use crate::ir::{Factor, Model, VariableId};
use crate::plates::add_starts;

/// An influence diagram as it shows in data: each decision is a random variable that depends on what it sees.
pub fn as_observed(model: &Model, arrows: &[Factor]) -> Model {
    let informed = with_arrows(model, arrows);
    // The model's own arrows have their starts already.
    let mut decisions = Model { factors: informed.factors[model.factors.len()..].to_vec().into(), ..informed };
    add_starts(&mut decisions, &mut UniqueNames::avoiding(model.slots.iter().map(|slot| &*slot.name)));
    Model { factors: [&model.factors[..], &decisions.factors].concat().into(), ..decisions }
}

/// Pr(outcomes | do(causes), conditions). The three sets are observed and do not overlap.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CausalQuestion {
    /// What is set.
    pub causes: Vec<VariableId>,
    /// What is asked about.
    pub outcomes: Vec<VariableId>,
    /// What is seen after the causes have been set.
    pub conditions: Vec<VariableId>,
}

impl CausalQuestion {
    /// The variables of all three sets.
    pub fn variables(&self) -> Vec<VariableId> {
        [&self.causes[..], &self.outcomes, &self.conditions].concat()
    }
}

/// When a search for sets stops.
#[derive(Debug, Clone, Copy)]
pub struct SearchLimit {
    /// How many it may find.
    pub sets: usize,
    /// How many variables and arrows it may visit.
    pub steps: usize,
}

impl SearchLimit {
    /// For adjustment sets, of which the first takes no search.
    pub const FIRST_SET: Self = Self { sets: 1, steps: 0 };
}

/// The sets that a search found, each sorted.
#[derive(Debug, Clone, Default)]
pub struct FoundSets {
    /// In the order in which they were found.
    pub sets: Vec<Vec<VariableId>>,
    /// Whether the search stopped at its limit, so that there may be more.
    pub is_cut_short: bool,
}
