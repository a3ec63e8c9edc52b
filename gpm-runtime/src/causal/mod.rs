//! Causal effects from observed data, and counterfactuals.

mod effect;
mod estimand;
mod graph;
mod methods;
mod worlds;

/// What the crate root exports.
pub mod exports {
    pub use gpm_core::Obstacle;

    pub use crate::causal::effect::{Effect, EffectEstimate, EffectQuery, EffectRow, EffectValues};
    pub use crate::causal::estimand::{Estimand, Hedge, Identification};
    pub use crate::causal::graph::CausalGraph;
    pub use crate::causal::worlds::Worlds;
}
