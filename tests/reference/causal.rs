//! `causal.json`.
