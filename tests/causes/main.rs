//! Adjustment, identification, effects from tables, and counterfactuals.

mod assertions;
mod awkward_columns;
mod counterfactuals;
mod coverage;
mod estimates;
mod formulas;
mod random_graphs;
mod random_worlds;
mod refusals;
mod structural_models;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
mod tables;
