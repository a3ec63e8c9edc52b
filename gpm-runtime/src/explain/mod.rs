//! Why a posterior is what it is: the runners-up, the sensitivity to each table entry, and what each variable tells.

mod best;
mod cases;
mod impact;
mod information;
mod inquiry;
mod methods;
mod sensitivity;

pub use best::{BestStates, RankedState, Ranking};
pub use impact::{FindingImpact, Impact};
pub use information::{Informant, Information};
pub use inquiry::TargetState;
pub use sensitivity::{EntryChange, EntryChanges, Sensitivity, TableEntry, Tornado, TornadoBar};
