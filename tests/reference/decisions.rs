//! `decisions.json`.
