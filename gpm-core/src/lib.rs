//! What gpm needs both at compile time and at run time. Depend on `gpm-runtime` instead: this crate's interface
//! changes without notice.
//!
//! Without the `std` feature only plain data remains: the IR, the families' weights and errors.

#![cfg_attr(not(feature = "std"), no_std)]

mod error;
pub mod family;
#[cfg(feature = "std")]
mod interactions;
pub mod ir;
pub mod limits;
pub mod row;
pub mod step;
mod storage;
pub mod wording;

#[cfg(feature = "std")]
pub mod causal;
#[cfg(feature = "std")]
pub mod decisions;
#[cfg(feature = "std")]
pub mod definition;
#[cfg(feature = "std")]
pub mod factorization;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "formats")]
pub mod formats;
#[cfg(feature = "std")]
pub mod graph;
#[cfg(feature = "std")]
pub mod ground;
#[cfg(feature = "std")]
pub mod identifiers;
#[cfg(feature = "std")]
pub mod layout;
#[cfg(feature = "std")]
pub mod picture;
#[cfg(feature = "std")]
pub mod plan;
#[cfg(feature = "std")]
pub mod plates;
#[cfg(feature = "std")]
pub mod program;
#[cfg(feature = "std")]
pub mod reorder;
#[cfg(feature = "std")]
pub mod size;
#[cfg(feature = "std")]
pub mod validate;

#[cfg(feature = "std")]
pub use error::IoError;
pub use error::{Error, InputKind, ModelKind, Obstacle};
pub use storage::{List, Text};
