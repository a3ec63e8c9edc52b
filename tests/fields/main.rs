//! Random fields, through the public API.

mod advice;
mod cliques;
mod enumeration;
mod kernels;
mod labelling;
mod large_costs;
mod learning;
mod paid_costs;
mod private;
mod sampling;
mod sparse;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
