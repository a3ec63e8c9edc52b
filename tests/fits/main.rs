//! Fits that reach the maximum, whatever the units and the structure of the parameters.

mod cliques;
mod data;
mod declarations;
mod forecasts;
mod margins;
mod regressions;
mod starts;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
