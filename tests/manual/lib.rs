//! Runs the Rust snippets of the README and the manual as doc tests.

#![cfg(doctest)]

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/language.md")]
mod language {}

#[doc = include_str!("../../docs/queries.md")]
mod queries {}

#[doc = include_str!("../../docs/structure.md")]
mod structure {}

#[doc = include_str!("../../docs/approximate.md")]
mod approximate {}

#[doc = include_str!("../../docs/learning.md")]
mod learning {}

#[doc = include_str!("../../docs/tables.md")]
mod tables {}

#[doc = include_str!("../../docs/binning.md")]
mod binning {}

#[doc = include_str!("../../docs/discovery.md")]
mod discovery {}

#[doc = include_str!("../../docs/tutorial.md")]
mod tutorial {}

#[doc = include_str!("../../docs/validation.md")]
mod validation {}

#[doc = include_str!("../../docs/plates.md")]
mod plates {}

#[doc = include_str!("../../docs/forecasting.md")]
mod forecasting {}

#[doc = include_str!("../../docs/reals.md")]
mod reals {}

#[doc = include_str!("../../docs/hierarchies.md")]
mod hierarchies {}

#[doc = include_str!("../../docs/fields.md")]
mod fields {}

#[doc = include_str!("../../docs/embedded.md")]
mod embedded {}

#[doc = include_str!("../../docs/from-python.md")]
mod from_python {}

#[doc = include_str!("../../docs/files.md")]
mod files {}

#[doc = include_str!("../../docs/explaining.md")]
mod explaining {}

#[doc = include_str!("../../docs/decisions.md")]
mod decisions {}

#[doc = include_str!("../../docs/causes.md")]
mod causes {}
