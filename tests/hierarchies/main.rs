//! Models whose parameters are random variables, whose indices are variables, or whose plates are ragged.

mod families;
mod indices;
mod laws;
mod ragged_arrays;
