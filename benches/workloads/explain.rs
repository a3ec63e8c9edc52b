//! Workloads.

pub const ALL: [&str; 0] = [];

pub fn time(_workload: &str) -> Option<f64> {
    None
}
