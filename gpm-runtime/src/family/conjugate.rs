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

/// Writes a draw, which is never on the edge of the support.
pub fn draw(family: Family, set: &[f64], value: &mut [f64], random: &mut (impl Rng + ?Sized)) {
    match family {
        Family::Beta => value[0] = beta::draw(set, random),
        Family::Dirichlet => dirichlet::draw(set, value, random),
        Family::Gamma => value[0] = gamma::draw(set, random),
        Family::Wishart => wishart::draw(set, value, random),
        _ => unreachable!("{family:?} is no prior"),
    }
}
