//! The samplers, and what is estimated from their draws.
//!
//! Each sampler makes its draws in `batch`es, from `tables` or from the `elements` of any other query. One `tally` sums them
//! up, and `quality` decides whether the result can be trusted.

mod averages;
pub mod batch;
mod batch_means;
pub mod chain;
mod elements;
mod estimands;
pub mod exact;
pub mod gibbs;
pub mod quality;
pub mod sampler;
pub mod scouts;
mod source;
pub mod started;
pub mod tables;
mod tails;
pub mod tally;
pub mod transition;
pub mod weighting;
