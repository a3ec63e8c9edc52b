//! Fits that reach the maximum, whatever the units and the structure of the parameters.

mod cliques;
mod data;
mod declarations;
mod expressions;
mod first_steps;
mod forecasts;
mod gradients;
mod margins;
mod maxima;
mod noise;
mod outliers;
mod overlaps;
mod params;
mod priors;
mod regressions;
mod sampled;
mod stacks;
mod starts;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
