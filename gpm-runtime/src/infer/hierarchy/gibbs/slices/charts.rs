//! Coordinates for the gaps of a real element, in which every point is inside the support.

use gpm_core::ir::Family;

use crate::Error;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::{Element, Query};
use crate::math::special::ln_logistic;
use crate::math::{cholesky, inner, ln_sum_exp};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Support {
    /// The values themselves.
    Reals,
    /// A real whose whole part is the count.
    Counts,
    /// ln x
    Positive,
    /// ln (x / (1 - x))
    Probability,
    /// ln (xᵢ / the last x), for each gap but the last.
    Simplex,
    /// The lower triangle of the Cholesky factor, with the ln of its diagonal.
    Precision { side: usize },
}

#[derive(Debug, Clone)]
pub struct Chart {
    pub element: Element,
    support: Support,
    /// The coordinates of the element that are not known.
    pub gaps: Vec<usize>,
}

impl Chart {
    pub fn of(hierarchy: &Hierarchy<'_>, element: Element) -> Result<Self, Error> {
        let query = hierarchy.query;
        let seen = query.reals(element.0, element.1);
        let gaps: Vec<_> = (0..seen.len()).filter(|&coordinate| seen[coordinate].is_nan()).collect();
        let factor = hierarchy.conditionals.get(element).map(|member| hierarchy.cohorts[member.cohort as usize].factor);
        let support = match factor.map(|factor| query.model.slot_of(factor).layout.family) {
            _ if query.is_count(element.0) => Support::Counts,
            Some(Family::Gamma) => Support::Positive,
            Some(Family::Beta) => Support::Probability,
            Some(Family::Dirichlet) => Support::Simplex,
            Some(Family::Wishart) if gaps.len() < seen.len() => {
                let name = query.name(element);
                return Err(Error::value(format!("`{name}` is a matrix, which must be known or missing as a whole")));
            }
            Some(Family::Wishart) => Support::Precision { side: seen.len().isqrt() },
            _ => Support::Reals,
        };
        Ok(Self { element, support, gaps })
    }

    /// The number of its coordinates.
    pub fn len(&self) -> usize {
        match self.support {
            Support::Simplex => self.gaps.len() - 1,
            Support::Precision { side } => side * (side + 1) / 2,
            _ => self.gaps.len(),
        }
    }

    /// Whether its coordinates are the gaps' values.
    pub fn is_linear(&self) -> bool {
        self.support == Support::Reals
    }

    pub fn read(&self, query: &Query<'_>, point: &Point, coordinates: &mut [f64]) {
        let value = point.reals(query, self.element);
        let ln_of = |gap: usize| point.ln_of(self.element.0, self.element.1 * value.len() + gap);
        let pairs = coordinates.iter_mut().zip(self.gaps.iter().copied());
        match self.support {
            Support::Reals | Support::Counts => pairs.for_each(|(coordinate, gap)| *coordinate = value[gap]),
            Support::Positive => coordinates[0] = ln_of(0),
            Support::Probability => coordinates[0] = ln_of(0) - point.ln_of_rest(self.element),
            Support::Simplex => {
                let ln_last = ln_of(self.gaps[self.gaps.len() - 1]);
                pairs.for_each(|(coordinate, gap)| *coordinate = ln_of(gap) - ln_last);
            }
            Support::Precision { side } => {
                let mut factor = value.to_vec();
                if cholesky::factor(&mut factor, side).is_none() {
                    return coordinates.fill(f64::NAN);
                }
                for (coordinate, (i, j)) in coordinates.iter_mut().zip(lower_triangle(side)) {
                    *coordinate = if i == j { factor[i * side + j].ln() } else { factor[i * side + j] };
                }
            }
        }
    }

    /// Gives the ln of the Jacobian, or -∞ if rounding has left the support.
    pub fn write(&self, query: &Query<'_>, coordinates: &[f64], point: &mut Point) -> f64 {
        let (variable, element) = self.element;
        let width = query.width(variable);
        let value = &mut point.column_mut(variable).reals[element * width..][..width];
        let (ln_jacobian, is_inside) = match self.support {
            Support::Reals => {
                self.gaps.iter().zip(coordinates).for_each(|(&gap, &coordinate)| value[gap] = coordinate);
                (0.0, coordinates.iter().all(|coordinate| coordinate.is_finite()))
            }
            Support::Counts => {
                value[0] = coordinates[0].floor();
                (0.0, (0.0..=f64::from(u32::MAX)).contains(&value[0]))
            }
            Support::Positive => {
                point.set_ln(variable, element, coordinates[0]);
                (coordinates[0], coordinates[0] < f64::MAX.ln())
            }
            Support::Probability => {
                let (ln, ln_rest) = (ln_logistic(coordinates[0]), ln_logistic(-coordinates[0]));
                point.set_probability(self.element, ln, ln_rest);
                (ln + ln_rest, true)
            }
            Support::Simplex => {
                let known: f64 = query.reals(variable, element).iter().filter(|x| !x.is_nan()).sum();
                let lns = coordinates.iter().copied().chain([0.0]);
                let ln_total = ln_sum_exp(lns.clone());
                let shares = lns.map(|ln| ln - ln_total);
                for (gap, ln) in self.gaps.iter().zip(shares.clone()) {
                    point.set_ln(variable, element * width + gap, ln + (-known).ln_1p());
                }
                (shares.sum(), known < 1.0)
            }
            Support::Precision { side } => write_precision(coordinates, side, value),
        };
        if is_inside && !ln_jacobian.is_nan() { ln_jacobian } else { f64::NEG_INFINITY }
    }
}

fn lower_triangle(side: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..side).flat_map(|i| (0..=i).map(move |j| (i, j)))
}

/// Writes L Lᵀ, whose Jacobian is in proportion to Π Lᵢᵢ^(side - i + 1) for i from 0. Also says whether it is positive definite.
fn write_precision(coordinates: &[f64], side: usize, matrix: &mut [f64]) -> (f64, bool) {
    let mut factor = vec![0.0; side * side];
    let mut ln_jacobian = 0.0;
    for (&coordinate, (i, j)) in coordinates.iter().zip(lower_triangle(side)) {
        factor[i * side + j] = if i == j { coordinate.exp() } else { coordinate };
        ln_jacobian += if i == j { (side - i + 1) as f64 * coordinate } else { 0.0 };
    }
    for (at, entry) in matrix.iter_mut().enumerate() {
        *entry = inner(&factor[at / side * side..][..side], &factor[at % side * side..][..side]);
    }
    factor.copy_from_slice(matrix);
    (ln_jacobian, cholesky::factor(&mut factor, side).is_some())
}
