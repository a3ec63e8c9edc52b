//! Binning, and the validation of models on tables.

mod binning;
mod bootstrap;
mod cross_validation;
mod metrics;
mod predictions;
mod raw_numbers;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
mod tables;
