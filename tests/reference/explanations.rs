//! `explanations.json`.
