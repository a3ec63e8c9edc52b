//! One element's conditional, and what it makes of each regime of a mixture.

use std::sync::Arc;

use gpm_core::ir::{FactorId, Family};

use super::mixture::{Digit, Mixture};
use crate::Error;
use crate::family::counts::CountDistribution;
use crate::family::{Density, cov_entry, ranges};
use crate::infer::query::{Element, Held, Place, Query};
use crate::math::square_root::RootMoments;
use crate::math::{add_scaled, inner};
use crate::model::MOST_COORDINATES;
use crate::model::Prepared;

/// One real coordinate of a parent.
#[derive(Clone, Copy)]
enum ParentCoordinate {
    Known(f64),
    /// Of this element, at this position among the mixture's coordinates.
    Carried(Element, usize),
}

/// An instance of a conditional, with its parents found in the evidence or in a mixture.
pub struct BoundConditional<'a> {
    query: &'a Query<'a>,
    factor: FactorId,
    child: Element,
    held: Held<'a>,
    /// The entry or set with every carried state 0.
    base: usize,
    /// Each carried discrete parent, and how far its state moves the entry or set.
    switches: Vec<(Digit, usize)>,
    inputs: Vec<ParentCoordinate>,
}

/// A real child in one regime, where the carried coordinates are mean + L z: `mean` + `loadings` · z + noise.
#[derive(Default)]
pub struct Prediction {
    pub mean: Vec<f64>,
    /// A row for each coordinate, as long as z.
    loadings: Vec<f64>,
    /// The covariance of the noise.
    pub noise: Vec<f64>,
    /// Whether some parent has variance.
    pub is_loaded: bool,
    /// If the child is a count.
    pub counts: Option<Arc<CountDistribution>>,
}

impl Prediction {
    pub fn loadings(&self, coordinate: usize) -> &[f64] {
        let sources = self.loadings.len() / self.mean.len();
        &self.loadings[coordinate * sources..][..sources]
    }

    pub fn cov(&self, i: usize, j: usize) -> f64 {
        inner(self.loadings(i), self.loadings(j)) + cov_entry(&self.noise, self.mean.len(), i, j)
    }
}

impl<'a> BoundConditional<'a> {
    pub fn new(query: &'a Query<'a>, factor: FactorId, place: &Place, mixture: &Mixture) -> Result<Self, Error> {
        let form = &query.model.factors[factor];
        let element_at = |position: usize| (query.scope(factor)[position], place.elements[position]);
        let last = place.elements.len() - 1;
        let (held, mut base, _) = query.held(factor, &place.at, &place.elements)?;
        let mut switches = Vec::new();
        for &(position, stride) in form.choosers.iter().filter(|&&(position, _)| position != last) {
            let parent = element_at(position);
            match query.state(parent.0, parent.1) {
                Some(state) => base += state * stride,
                None => switches.push((mixture.digit(parent).expect("a hidden parent is carried"), stride)),
            }
        }
        let mut inputs = Vec::new();
        for parent in form.row.iter().filter(|&&position| position != last).map(|&position| element_at(position)) {
            for (coordinate, &value) in query.reals(parent.0, parent.1).iter().enumerate() {
                let position = || mixture.position((parent, coordinate)).expect("a hidden parent is carried");
                inputs.push(match value.is_nan() {
                    true => ParentCoordinate::Carried(parent, position()),
                    false => ParentCoordinate::Known(value),
                });
            }
        }
        Ok(Self { query, factor, child: element_at(last), held, base, switches, inputs })
    }

    /// The first entry, or the set, that a regime chooses.
    fn chosen(&self, entry: usize) -> usize {
        self.switches.iter().fold(self.base, |chosen, (digit, stride)| chosen + digit.of(entry) * stride)
    }

    fn density(&self, entry: usize) -> &dyn Density {
        let Prepared::Densities(densities) = &*self.held else { unreachable!("a table has no real variables") };
        &*densities[self.chosen(entry)]
    }

    /// The means of the real parents, and then gaps for the child.
    fn expected_row(&self, reals: &RootMoments) -> Vec<f64> {
        let mean = |input: &ParentCoordinate| match *input {
            ParentCoordinate::Known(value) => value,
            ParentCoordinate::Carried(_, position) => reals.means[position],
        };
        self.inputs.iter().map(mean).chain(std::iter::repeat_n(f64::NAN, self.query.width(self.child.0))).collect()
    }

    /// The first real parent that has variance in a regime.
    fn uncertain_parent(&self, reals: &RootMoments) -> Option<Element> {
        self.inputs.iter().find_map(|input| match *input {
            ParentCoordinate::Carried(parent, position) if reals.row(position).iter().any(|&entry| entry != 0.0) => {
                Some(parent)
            }
            _ => None,
        })
    }

    fn not_linear(&self, parent: Element) -> Error {
        let query = self.query;
        let family = query.model.slot_of(self.factor).sets.as_ref().map_or("Table", |sets| sets.rule.name());
        Error::unsupported(format!(
            "`{}` has no exact forecast, since `{}` is a `{family}` and its real parent `{}` is uncertain; forecast fewer \
             steps, or draw `samples` for evidence that ends in gaps",
            query.name(self.child),
            query.model.statement(self.factor),
            query.name(parent),
        ))
    }

    /// Writes the probability of each state of a discrete child.
    pub fn probabilities(&self, entry: usize, reals: &RootMoments, probabilities: &mut [f64]) -> Result<(), Error> {
        if let Prepared::Tables { linear, ln_scale, .. } = &*self.held {
            let scale = ln_scale.exp();
            let row = &linear[self.chosen(entry)..];
            probabilities.iter_mut().zip(row).for_each(|(probability, scaled)| *probability = scaled * scale);
            return Ok(());
        }
        if let Some(parent) = self.uncertain_parent(reals) {
            return Err(self.not_linear(parent));
        }
        let mut row = self.expected_row(reals);
        for (state, probability) in probabilities.iter_mut().enumerate() {
            row[self.inputs.len()] = state as f64;
            *probability = self.density(entry).ln_density(&row).exp();
        }
        if probabilities.iter().any(|probability| probability.is_nan()) {
            let name = self.query.name(self.child);
            return Err(Error::precision(format!("the scores of `{name}` are beyond the range of a float")));
        }
        Ok(())
    }

    /// The `weights` of a regime's set, if the child is linear in its real parents.
    fn weights(&self, entry: usize) -> Option<&[f64]> {
        let slot = self.query.model.slot_of(self.factor);
        if !matches!(slot.layout.family, Family::Normal | Family::DiagonalNormal | Family::StudentT) {
            return None;
        }
        let values = match &self.held {
            Held::Computed(_, values) => values,
            Held::Shared(_) => &self.query.distribution.values()[slot.layout.range.clone()],
        };
        let fields = &slot.sets.as_ref()?.fields;
        let (_, range) = fields.iter().zip(ranges(fields)).find(|(field, _)| field.name == "weights")?;
        Some(&values[self.chosen(entry) * slot.layout.block_len..][range])
    }

    /// Of a real child or a count.
    pub fn predict(&self, entry: usize, reals: &RootMoments, prediction: &mut Prediction) -> Result<(), Error> {
        let width = self.query.width(self.child.0);
        let mut row = self.expected_row(reals);
        prediction.counts = self.density(entry).count_distribution(&row);
        // The children of a Dirichlet vector need all of its covariance.
        let form = &self.query.model.variables[self.child.0];
        let is_parent = !form.is_leaf && form.prior == Some(Family::Dirichlet) && width <= MOST_COORDINATES;
        prediction.noise.resize(if is_parent { width * width } else { form.spread }, 0.0);
        self.density(entry).expect(&mut row, &mut prediction.noise);
        row[self.inputs.len()..].clone_into(&mut prediction.mean);

        prediction.loadings.clear();
        prediction.loadings.resize(width * reals.len(), 0.0);
        prediction.is_loaded = false;
        let Some(parent) = self.uncertain_parent(reals) else { return Ok(()) };
        let weights = self.weights(entry).ok_or_else(|| self.not_linear(parent))?;
        prediction.is_loaded = true;
        let rows = prediction.loadings.chunks_exact_mut(reals.len()).zip(weights.chunks_exact(self.inputs.len()));
        for (loadings, weights) in rows {
            for (input, &weight) in self.inputs.iter().zip(weights) {
                if let ParentCoordinate::Carried(_, position) = *input {
                    add_scaled(loadings, weight, reals.row(position));
                }
            }
        }
        Ok(())
    }
}
