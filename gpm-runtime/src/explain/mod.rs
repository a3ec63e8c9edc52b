//! Why a posterior is what it is: the runners-up, the sensitivity to each table entry, and what each variable tells.

mod best;
mod cases;
mod impact;
mod information;
mod inquiry;
mod methods;
mod sensitivity;

/// What the crate root exports.
pub mod exports {
    pub use crate::explain::best::{BestStates, RankedState, Ranking};
    pub use crate::explain::impact::{FindingImpact, Impact};
    pub use crate::explain::information::{Informant, Information};
    pub use crate::explain::inquiry::TargetState;
    pub use crate::explain::sensitivity::{EntryChange, EntryChanges, Sensitivity, TableEntry, Tornado, TornadoBar};
}
