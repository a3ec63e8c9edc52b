//! Numerical building blocks that know nothing of models. Matrices are row-major slices.
//!
//! | Purpose | Modules |
//! |---|---|
//! | Optimisation | `lbfgs` (L-BFGS), `adam` (Adam), `elastic_net` (lasso) |
//! | Linear algebra | `cholesky`, `givens` and `pivoted` (Givens rotations), `root` (QR), `ldl` (LDLᵀ, Jacobi eigenvalues), `probe` (rounding) |
//! | Statistics | `special` (ln Γ, ψ, Φ), `gamma` (the χ² tail), `kmeans` (k-means), `moments` and `square_root` (means and scatter), `weighted` (quantiles), `weights` (normalising and drawing) |
//! | Integration | `quadrature` (Gauss-Kronrod), `tilted` (a normal times a function) |
//! | Arithmetic | `semiring`, `simd`, `number`, `wide_float`, `long_float`, `wide_integer` |

pub mod adam;
pub mod cholesky;
pub mod elastic_net;
pub mod gamma;
pub mod givens;
pub mod kmeans;
pub mod lbfgs;
pub mod ldl;
pub mod long_float;
pub mod moments;
pub mod number;
pub mod pivoted;
pub mod probe;
pub mod quadrature;
pub mod root;
pub mod semiring;
pub mod simd;
pub mod special;
pub mod square_root;
pub mod tilted;
pub mod weighted;
pub mod weights;
pub mod whitening;
pub mod wide_float;
pub mod wide_integer;

pub(crate) use givens::{
    CANCELLED, COARSE, Equations, MISFIT, Residuals, Stiffness, Triangle, less_product, propagate, substitute,
};
pub(crate) use ldl::{Ldl, clamp};
pub(crate) use moments::Moments;
pub(crate) use pivoted::{Operand, Pivoted, System, Unbounded};
pub(crate) use probe::{Probe, Probed, Quantity};
pub(crate) use semiring::{LogMax, LogSum, Max, Semiring, Sum, dot, larger, ln_add_exp, smaller};
pub(crate) use simd::{
    AlignedLanes, BATCH, Batch, Lane, add_outer_product, add_scaled, by_width, detect, exp, exp_all, inner, inners,
    largest, ln_all, ln_shares, ln_sum_exp, smallest, sum, vectorised,
};
pub use weights::Scale;
pub(crate) use weights::{
    add_rows, draw, exponentiate_rows, first_largest, level, normalise, normalise_rows, pick, subtract_largest,
    to_probabilities,
};
pub(crate) use wide_float::Wide;

pub use crate::plain::float::LN_TWO_PI;

/// From here on, a float cannot tell one whole number from the next.
pub const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
