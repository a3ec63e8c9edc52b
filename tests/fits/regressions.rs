//! Regressions of reals, counts and classes.
