//! Why a posterior is what it is: runners-up, sensitivity and information.

mod methods;

/// What the crate root exports.
pub mod exports {}
