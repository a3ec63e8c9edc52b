//! Causal effects from observed data, and counterfactuals.

mod methods;

/// What the crate root exports.
pub mod exports {}
