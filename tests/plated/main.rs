//! Plates and real variables, through the public API.

mod bad_input;
mod blame;
mod chains;
mod company;
mod corners;
mod count_modes;
mod dense;
mod extreme_draws;
mod families;
mod files;
mod learning;
mod long;
mod outliers;
mod pearl;
mod run_time;
mod schedules;
mod stability;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
mod trees;
mod unrolled;
mod wide_noisy;
