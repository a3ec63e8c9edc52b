//! Forward-backward and Viterbi, for a chain of one discrete variable with a transition matrix for each step: a hidden
//! Markov model.
//!
//! With the step's matrix A, and the likelihood bₜ(j) of step t's observations in state j:
//!
//! ```text
//! forward pass:    αₜ(j) = bₜ(j) · Σᵢ αₜ₋₁(i) · A[i, j]
//! backward pass:   βₜ₋₁(i) = Σⱼ A[i, j] · bₜ(j) · βₜ(j),  and the posterior is γₜ ∝ αₜ · βₜ
//! or, without β:   γₜ₋₁(i) = αₜ₋₁(i) · Σⱼ A[i, j] · γₜ(j) / Σₖ αₜ₋₁(k) · A[k, j]
//! Viterbi's step:  δₜ(j) = ln bₜ(j) + maxᵢ (δₜ₋₁(i) + ln A[i, j])
//! ```
//!
//! | Module | For | Forward pass | Backward pass | Viterbi's step |
//! |---|---|---|---|---|
//! | `dense` | Any matrix | `Transitions::forward` | `Transitions::backward` | `Transitions::maximise` |
//! | `small` | 2, 3, 4 or 8 states | `forward` | `smooth` | `viterbi` |
//! | `sparse` | Logarithms | `Sources::forward` | `Sources::backward` | `Sources::forward` with `maximises` |
//!
//! The caller traces Viterbi's path back.
//!
//! Rabiner (1989), "A tutorial on hidden Markov models and selected applications in speech recognition".

pub mod dense;
mod outer_products;
mod small;
pub mod sparse;
