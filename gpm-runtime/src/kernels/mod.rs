//! The inner loops of inference. They work on slices, and know no model.
//!
//! | Module | Algorithms |
//! |---|---|
//! | `bit_planes` | Counting the rows of a table by population counts |
//! | `chain` | Forward-backward and Viterbi |
//! | `cholesky` | The sparse Cholesky factorisation, with draws and entries of the inverse |
//! | `contraction` | The table products of a compiled junction tree |
//! | `forest` | Sum-product and max-product on trees |
//! | `log_tree` | Variable elimination and the junction tree's two passes, in logarithms |
//! | `matrices` | The products of vectors with the matrices of chains and trees |
//! | `pairwise` | Graph cuts, TRW-S, belief propagation and Gibbs sampling on pairwise Markov random fields |
//! | `propagation` | The settings and the outer loop of loopy belief propagation |

pub mod bit_planes;
pub mod chain;
pub mod cholesky;
pub mod contraction;
pub mod forest;
pub mod log_tree;
pub mod matrices;
pub mod pairwise;
pub mod propagation;
