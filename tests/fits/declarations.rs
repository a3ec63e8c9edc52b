//! `param`, `_` and the laws of first steps, as they are declared.
