//! Penalties, offsets, margins and sampled gradients of cliques.
