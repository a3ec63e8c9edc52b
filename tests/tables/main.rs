//! Tables: their columns, subsets and files, and long ones.

mod columns;
mod common;
mod files;
mod long;
mod models;
mod subsets;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
mod times;
