//! What a fit reads of its data.
