//! Behaviour through the public API.

mod builder;
mod enumeration;
mod evidence;
mod files;
mod imports;
mod language;
mod noisy;
mod random_models;
mod range;
mod reach;
mod support;
