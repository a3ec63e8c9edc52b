//! Influence diagrams.
