//! Behaviour through the public API.

mod builder;
mod enumeration;
mod evidence;
mod factors;
mod files;
mod i_maps;
mod imports;
mod language;
mod log_linear;
mod noisy;
mod pictures;
mod random_models;
mod range;
mod reach;
mod structure;
mod support;
