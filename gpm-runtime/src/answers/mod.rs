//! What queries give back: states, marginals and factors.

pub mod factor;
pub mod flat;
mod hierarchical;
pub mod laws;
pub mod marginals;
pub mod posterior;
pub mod shaped;
pub mod state;

pub use factor::{Factor, Features, check_distinct, checked_entries, weight_of};
pub use marginals::Marginals;
pub use posterior::{Belief, Entry, MeanAndCov, Posterior, mark_known};
pub use state::{State, StateView, no_state};
