//! Causal effects from observed data, and counterfactuals.

mod effect;
mod estimand;
mod graph;
mod methods;
mod worlds;

pub use effect::{Effect, EffectEstimate, EffectQuery, EffectRow, EffectValues};
pub use estimand::{Estimand, Hedge, Identification};
pub use graph::CausalGraph;
pub use worlds::Worlds;
