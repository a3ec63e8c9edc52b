//! Where the fit of a mixture starts.
