//! The four priors, by their names in the IR, on plain slices. A `set` is the fields of one law, in the order in which they are
//! stored. A value has one coordinate for a `Beta` or a `Gamma`, and side² for a `Wishart`.
//!
//! Each takes a set that is valid.

use gpm_core::ir::Family;
use rand::Rng;

use super::{beta, dirichlet, gamma, wishart};

/// The ln of the integral of the density as it is written without its constant.
pub fn ln_normaliser(family: Family, set: &[f64]) -> f64 {
    match family {
        Family::Beta | Family::Dirichlet => dirichlet::ln_normaliser(set),
        Family::Gamma => gamma::ln_normaliser(set),
        Family::Wishart => wishart::ln_normaliser(set),
        _ => unreachable!("{family:?} is no prior"),
    }
}

/// Writes the mean and the variance of each coordinate.
pub fn moments(family: Family, set: &[f64], means: &mut [f64], variances: &mut [f64]) {
    match family {
        Family::Beta => (means[0], variances[0]) = beta::moments(set),
        Family::Dirichlet => dirichlet::moments(set, means, variances),
        Family::Gamma => (means[0], variances[0]) = gamma::moments(set),
        Family::Wishart => wishart::moments(set, means, variances),
        _ => unreachable!("{family:?} is no prior"),
    }
}

/// Above this, 1 - x has lost half its digits.
pub const NEAR_ONE: f64 = 1.0 - 1e-8;

/// A coordinate of a draw that has been raised to the least positive float, or a Beta's that is above [`NEAR_ONE`].
#[derive(Debug, Clone, Copy)]
pub struct NearEdge {
    pub coordinate: usize,
    /// The ln of how far it truly is from 0, or from 1.
    pub ln_distance: f64,
}

/// Writes a draw, which is never on the edge of the support.
pub fn draw(family: Family, set: &[f64], value: &mut [f64], random: &mut (impl Rng + ?Sized)) -> Vec<NearEdge> {
    match family {
        Family::Beta => beta::draw(set, &mut value[0], random).into_iter().collect(),
        Family::Dirichlet => dirichlet::draw(set, value, random),
        Family::Gamma => gamma::draw(set, &mut value[0], random).into_iter().collect(),
        Family::Wishart => {
            wishart::draw(set, value, random);
            Vec::new()
        }
        _ => unreachable!("{family:?} is no prior"),
    }
}
