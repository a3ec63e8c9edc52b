//! All that one block needs to know of the others.

use std::sync::Arc;

use gpm_core::ir::{Family, VariableId};

use crate::Error;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::{Element, Query};
use crate::math::cholesky;

/// Where each hidden prior's mean logarithms lie in one list.
#[derive(Debug)]
pub struct Layout {
    /// For each variable; last, the length of the list.
    starts: Vec<usize>,
    /// For each variable, how many one element has.
    counts: Vec<usize>,
    priors: Vec<Option<Family>>,
}

impl Layout {
    /// The address of an entry that is always 0.
    pub const ZERO: usize = 0;

    pub fn of(query: &Query<'_>) -> Result<Self, Error> {
        let mut layout = Self { starts: vec![1], counts: Vec::new(), priors: Vec::new() };
        for (variable, form) in query.model.variables.iter().enumerate() {
            let prior = form.prior.filter(|_| query.has_gaps(variable));
            let count = match prior {
                None => 0,
                Some(Family::Beta) => 2,
                Some(Family::Dirichlet) => form.width,
                Some(_) => 1,
            };
            layout.starts.push(layout.starts[variable] + count * query.elements(variable));
            layout.counts.push(count);
            layout.priors.push(prior);
        }
        // Each is also held as a parameter, an update of that, a mean and a variance.
        let bytes = 5.0 * 8.0 * layout.len() as f64;
        if bytes > query.distribution.budget as f64 { Err(query.over_budget(bytes)) } else { Ok(layout) }
    }

    pub fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn of_variable(&self, variable: VariableId) -> std::ops::Range<usize> {
        self.starts[variable]..self.starts[variable + 1]
    }

    #[inline]
    pub fn of_element(&self, (variable, element): Element) -> std::ops::Range<usize> {
        let start = self.starts[variable] + element * self.counts[variable];
        start..start + self.counts[variable]
    }

    /// That of the probability of a state. A Beta's `a` counts `true`, so that comes first.
    #[inline]
    pub fn address_in_row(&self, row: Element, state: usize) -> usize {
        let is_beta = self.priors[row.0] == Some(Family::Beta);
        self.of_element(row).start + if is_beta { 1 - state } else { state }
    }
}

/// What the hidden states say about one piece. Each list has an entry, a vector or a matrix for each component.
#[derive(Debug, Clone, Default)]
pub struct Counts {
    /// The expected number of its instances.
    pub weights: Vec<f64>,
    /// For a normal whose child is known: the weighted mean of that.
    pub means: Vec<f64>,
    /// Likewise, Σ weight · (child - mean)(child - mean)ᵀ.
    pub scatters: Vec<f64>,
}

/// Moments under the present factors. For a sampler each real is a point, whose variance is 0.
#[derive(Debug, Clone)]
pub struct Expectations {
    pub layout: Arc<Layout>,
    /// For each real variable with gaps, the mean or the known value of each coordinate.
    pub means: Vec<Vec<f64>>,
    /// E ln xᵢ of a row, E ln x of a Gamma variable, and E ln |x| of a Wishart one.
    pub mean_lns: Vec<f64>,
    /// For each piece.
    pub counts: Vec<Counts>,
    /// For each normal piece and component, the covariance of child - mean. It is empty where that is 0.
    pub spreads: Vec<Vec<f64>>,
}

impl Expectations {
    /// With each hidden normal at 0, and each scaler at 1.
    pub fn new(query: &Query<'_>, layout: Arc<Layout>, counts: Vec<Counts>) -> Self {
        let means_of = |variable: VariableId| {
            if query.is_discrete(variable) || !query.has_gaps(variable) {
                return Vec::new();
            }
            let start = if layout.priors[variable].is_some() { 1.0 } else { 0.0 };
            let values = (0..query.elements(variable)).flat_map(|element| query.reals(variable, element));
            values.map(|&value| if value.is_nan() { start } else { value }).collect()
        };
        Self {
            means: (0..query.columns.len()).map(means_of).collect(),
            mean_lns: vec![0.0; layout.len()],
            spreads: vec![Vec::new(); counts.len()],
            counts,
            layout,
        }
    }

    /// Of any real element.
    #[inline]
    pub fn mean<'s>(&'s self, query: &Query<'s>, (variable, element): Element) -> &'s [f64] {
        let width = query.width(variable);
        let means = self.means[variable].get(element * width..(element + 1) * width);
        means.unwrap_or_else(|| query.reals(variable, element))
    }

    #[inline]
    pub fn mean_lns_of(&self, element: Element) -> &[f64] {
        &self.mean_lns[self.layout.of_element(element)]
    }

    /// E s and E ln s of a hidden Gamma variable, or of 1.
    #[inline]
    pub fn scale(&self, scaler: Option<Element>) -> (f64, f64) {
        scaler.map_or((1.0, 0.0), |at @ (variable, element)| (self.means[variable][element], self.mean_lns_of(at)[0]))
    }

    /// Makes a hidden real element as it is at a point.
    pub fn fix_as_at(&mut self, query: &Query<'_>, at @ (variable, element): Element, point: &Point) {
        let value = point.reals(query, at);
        self.fix(at, value);
        if !point.has_been_at_edge(variable) {
            return;
        }
        let mean_lns = &mut self.mean_lns[self.layout.of_element(at)];
        for (coordinate, ln) in mean_lns.iter_mut().enumerate() {
            // A Beta has one more logarithm than coordinates.
            *ln = match coordinate < value.len() {
                true => point.ln_of(variable, element * value.len() + coordinate),
                false => point.ln_of_rest(at),
            };
        }
    }

    /// Makes a hidden real element certain. Says whether the value is inside its prior's support.
    pub fn fix(&mut self, at @ (variable, element): Element, value: &[f64]) -> bool {
        self.means[variable][element * value.len()..][..value.len()].copy_from_slice(value);
        let mean_lns = &mut self.mean_lns[self.layout.of_element(at)];
        match self.layout.priors[variable] {
            None => {}
            Some(Family::Beta) => mean_lns.copy_from_slice(&[value[0].ln(), (-value[0]).ln_1p()]),
            Some(Family::Wishart) => mean_lns[0] = cholesky::ln_det(value).unwrap_or(f64::NAN),
            Some(_) => mean_lns.iter_mut().zip(value).for_each(|(ln, value)| *ln = value.ln()),
        }
        mean_lns.iter().chain(value).all(|number| number.is_finite())
    }
}
