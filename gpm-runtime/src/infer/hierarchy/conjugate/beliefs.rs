//! From the factors of the blocks to marginals, and to a draw.

use foldhash::HashMap;
use gpm_core::ir::Family;
use rand::Rng;

use super::states::Tables;
use super::{Approximation, ConjugateModel};
use crate::Error;
use crate::answers::Posterior;
use crate::family::conjugate::{draw, moments};
use crate::infer::hierarchy::point::Point;
use crate::infer::hierarchy::predict::{self, times};
use crate::infer::query::Element;

impl ConjugateModel<'_> {
    /// The marginals of the live states under an approximation, whose last update was of those.
    pub fn marginals_of_states(&self, approximation: &Approximation, tables: &mut Tables) -> Vec<Vec<f64>> {
        let mut marginals = self.states.uniform_marginals(self.query());
        let remembered = || self.states.variables.iter().copied().filter(|&variable| self.states.remembers(variable));
        let recall = |marginals: &mut [Vec<f64>]| {
            remembered().for_each(|variable| marginals[variable].clone_from(&approximation.marginals[variable]));
        };
        recall(&mut marginals);
        self.fill_tables(&approximation.expectations, tables);
        self.states.expect(tables, &mut marginals);
        recall(&mut marginals);
        marginals
    }

    /// What J⁻¹ is multiplied by at a node, where that is tied to a scaler s: E s · E[1 / s].
    fn widening(&self, approximation: &Approximation, node: u32) -> f64 {
        let Some((variable, element)) = self.ties.scaler_of(node) else { return 1.0 };
        let number = self.priors.iter().position(|block| block.variable == variable).expect("a scaler has a block");
        let block = &self.priors[number];
        let count = approximation.naturals[number][element * block.set_len];
        let lost = if block.family == Family::Gamma { 1.0 } else { self.query().width(variable).isqrt() as f64 + 1.0 };
        if count > lost { count / (count - lost) } else { f64::INFINITY }
    }

    /// The marginal of every element.
    pub fn posterior(&self, approximation: &Approximation, tables: &mut Tables) -> Result<Posterior, Error> {
        let query = self.query();
        let mut beliefs = predict::blank_beliefs(self.hierarchy)?;
        let mut marginals = self.marginals_of_states(approximation, tables);
        for &variable in &self.states.variables {
            beliefs[variable].probabilities = std::mem::take(&mut marginals[variable]);
        }
        for (block, naturals) in self.priors.iter().zip(&approximation.naturals) {
            let (belief, width) = (&mut beliefs[block.variable], query.width(block.variable));
            for element in block.live() {
                let fields = block.fields(query, naturals, element)?;
                let own = element * width..(element + 1) * width;
                moments(block.family, &fields, &mut belief.means[own.clone()], &mut belief.covs[own]);
                belief.laws[element * fields.len()..][..fields.len()].copy_from_slice(&fields);
            }
        }

        let widened = |mut cov: Vec<f64>, node: u32| {
            let widening = self.widening(approximation, node);
            cov.iter_mut().for_each(|entry| *entry = times(*entry, widening));
            cov
        };
        let near = |nodes| self.normals.near_covariance(query, &approximation.normal, nodes);
        for (node, &at @ (variable, element)) in (0..).zip(&self.normals.elements) {
            let mean = approximation.expectations.mean(query, at);
            let cov = widened(near([node, node]).expect("each node has its own block"), node);
            beliefs[variable].means[element * mean.len()..][..mean.len()].copy_from_slice(mean);
            beliefs[variable].covs[element * cov.len()..][..cov.len()].copy_from_slice(&cov);
        }

        let mut columns = HashMap::default();
        let mut covariance = |first: Element, second: Element| {
            let nodes = [first, second].map(|element| self.normals.node(element).expect("it is a live normal"));
            let far = || self.normals.far_covariance(query, &approximation.normal, nodes, &mut columns);
            widened(near(nodes).unwrap_or_else(far), nodes[0])
        };
        predict::complete(self.hierarchy, beliefs, &mut covariance)
    }

    /// Writes a value for each live real: a draw, or without a generator its mean. No factor may join it to a hidden state.
    pub fn choose_reals(
        &self,
        approximation: &Approximation,
        point: &mut Point,
        random: Option<&mut (dyn Rng + '_)>,
    ) -> Result<(), Error> {
        let query = self.query();
        let mut expectations = approximation.expectations.clone();
        if let Some(mut random) = random {
            for (block, naturals) in self.priors.iter().zip(&approximation.naturals) {
                let mut value = vec![0.0; query.width(block.variable)];
                for element in block.live() {
                    draw(block.family, &block.fields(query, naturals, element)?, &mut value, &mut random);
                    expectations.fix((block.variable, element), &value);
                }
            }
            let mut normal = approximation.normal.clone();
            if !self.ties.unknowns.is_empty() {
                self.normals.solve(query, &self.pieces, &mut expectations, &mut normal)?;
            }
            self.normals.draw(query, &normal, &mut expectations, random);
        }
        for &at @ (variable, element) in self.hierarchy.live.iter().filter(|element| !query.is_discrete(element.0)) {
            let value = expectations.mean(query, at);
            point.column_mut(variable).reals[element * value.len()..][..value.len()].copy_from_slice(value);
        }
        Ok(())
    }
}
