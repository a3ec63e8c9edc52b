//! The types that need no allocator, which the `embedded` engine shares with the rest.

pub mod answers;
pub mod cursor;
#[cfg(feature = "std")]
pub mod difference;
pub mod domain;
pub mod float;
pub mod likelihood;
pub mod schema;

#[cfg(feature = "std")]
pub use answers::argmax;
pub use answers::{Best, Do, Marginal, Moments};
pub use domain::Discrete;
pub use likelihood::{Likelihood, Weight, place_weights};
#[cfg(feature = "std")]
pub use schema::{Schema, SchemaRef};

/// Keeps a trait to gpm's own types, and to those that `model!` declares. `Of` tells apart traits whose types overlap.
pub trait Sealed<Of = ()> {}
