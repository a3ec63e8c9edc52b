//! Inference: exact schedules, approximations and samplers.

pub mod approx;
pub mod conditioned;
mod distribution;
pub mod exact;
pub mod filter;
pub mod forecast;
pub mod gaussian;
pub mod hierarchy;
pub mod query;
pub mod sample;
pub mod sites;
pub mod stepwise;

pub use distribution::Distribution;
