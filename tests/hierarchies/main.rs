//! Models whose parameters are random variables, whose indices are variables, or whose plates are ragged.

mod all_states;
mod closed_forms;
mod conjugate;
mod declarations;
mod ep;
mod extremes;
mod families;
mod files;
mod gibbs;
mod indices;
mod irregular_fits;
mod irregular_structure;
mod laws;
mod long_tables;
mod mentions;
mod observed_indices;
mod own_families;
mod ragged_arrays;
mod ragged_plates;
mod serving;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
mod variational;
