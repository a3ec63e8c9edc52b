//! What generated code calls.

mod blanks;
pub mod blueprint;
pub mod finding;
pub mod params;
pub mod plan;
pub mod slots;
pub mod state;
pub mod vectors;

/// Turns the first `N` weights into a marginal.
#[inline]
pub fn settle<const N: usize>(weights: &mut [f64], derivatives: &[f64]) {
    let products: [f64; N] = std::array::from_fn(|state| weights[state] * derivatives[state]);
    let total: f64 = products.iter().sum();
    weights[..N].copy_from_slice(&products.map(|weight| weight / total));
}
