//! Plated models, checked against their unrollings.

mod assertions;
mod identifiability;
mod indices;
mod mistakes;
mod pictures;
mod products;
mod support;
