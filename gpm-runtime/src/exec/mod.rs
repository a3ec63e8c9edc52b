//! Running a plan on a model's tables.

pub(crate) mod arithmetic;
pub mod kernel;

#[cfg(feature = "std")]
pub(crate) mod lanes;
#[cfg(feature = "std")]
pub(crate) mod tables;
#[cfg(feature = "std")]
pub(crate) mod trace;
#[cfg(feature = "std")]
pub(crate) mod workspace;
