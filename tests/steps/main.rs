//! Rows, filters and short sequences run on a plan of one step. Here they are held to the general schedules, which the other
//! tests hold to enumeration and dense algebra, and to closed forms.

mod edges;
mod extremes;
mod models;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
mod twins;
