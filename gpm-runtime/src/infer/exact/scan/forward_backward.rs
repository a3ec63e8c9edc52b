//! The forward-backward algorithm: the total, marginals and draws of a [hidden chain](super::chain) (Rabiner, 1989).
//!
//! - forward: αₜ(j) = bₜ(j) Σᵢ αₜ₋₁(i) Aₜ(i, j)
//! - backward: βₜ(i) = Σⱼ Aₜ₊₁(i, j) bₜ₊₁(j) βₜ₊₁(j), and the marginal is proportional to αₜ βₜ.
//! - backward sampling: xₜ₋₁ = i is drawn in proportion to αₜ₋₁(i) Aₜ(i, xₜ).
//!
//! The expected count of a transition, Σₜ αₜ₋₁(i) Aₜ(i, j) bₜ(j) βₜ(j), is what the E step of Baum-Welch needs.

use rand::RngExt;

use super::chain::HiddenChain;
use crate::Error;
use crate::infer::exact::product::Scale;
use crate::infer::query::{Accumulator, Choice, Task};
use crate::kernels::chain::dense::{Transitions, is_small};
use crate::kernels::chain::sparse::Sources;
use crate::kernels::matrices::{Matrices, Reading};
use crate::math::{draw, exp_all, normalise, sum};
use crate::support::buffers::try_filled;

/// What the forward pass keeps for the pass back.
struct Filtered {
    /// A row of α for each step, unless only the total is wanted.
    alphas: Vec<f64>,
    /// A row of b for each step, where that saves working it out twice.
    likelihoods: Option<Vec<f64>>,
    matrices: Matrices,
    /// Set if the alphas are logarithms.
    sources: Option<Sources>,
}

impl HiddenChain<'_> {
    /// Does a task that maximises nothing, and gives the ln total.
    pub(super) fn forward_backward(&mut self, task: &mut Task<'_, '_>) -> Result<f64, Error> {
        let mut filtered =
            Filtered { alphas: Vec::new(), likelihoods: None, matrices: Matrices::new(self.k), sources: None };
        match task {
            Task::Total => {}
            Task::Choose(_) => filtered.alphas = try_filled(0.0, self.length * self.k)?,
            Task::Expect(accumulator) => {
                if self.likelihood.varies() && !is_small(self.k) {
                    filtered.likelihoods = Some(try_filled(0.0, self.length * self.k)?);
                }
                // The alphas turn into the marginals in place.
                filtered.alphas = match accumulator.beliefs.get_mut(self.variable) {
                    Some(belief) => std::mem::take(&mut belief.probabilities),
                    None => try_filled(0.0, self.length * self.k)?,
                };
            }
        }
        if !matches!(task, Task::Total) {
            self.link.keep(self.length);
        }
        let ln_total = match self.forward(&mut filtered)? {
            Some(ln_total) => ln_total,
            None => {
                let sources = filtered.sources.insert(Sources::new(self.k));
                self.forward_in_logarithms(sources, &mut filtered.alphas, false)?
            }
        };
        match task {
            _ if ln_total == f64::NEG_INFINITY => {}
            Task::Total => {}
            Task::Choose(choice) => self.sample_backward(filtered, choice)?,
            Task::Expect(accumulator) => self.smooth(filtered, accumulator)?,
        }
        Ok(ln_total)
    }

    /// The ln total, unless plain numbers will not do.
    fn forward(&mut self, filtered: &mut Filtered) -> Result<Option<f64>, Error> {
        let k = self.k;
        let matrices = &mut filtered.matrices;
        let mut first = vec![0.0; k];
        let mut ln_total = self.likelihood.write(&(0..1), Scale::Linear, &mut first)?;
        let mut block = Vec::new();
        let last = self.sweep(first, &mut filtered.alphas, &mut |chain, steps, alphas| {
            let likelihoods = match &mut filtered.likelihoods {
                Some(kept) => &mut kept[steps.start * k..steps.end * k],
                None => {
                    block.resize(steps.len() * k, 0.0);
                    &mut block[..]
                }
            };
            ln_total += chain.likelihood.write(&steps, Scale::Linear, likelihoods)?;
            ln_total += chain.link.load(&steps, Scale::Linear)?;
            chain.link.copy_to_matrices(matrices, Reading::AsWritten);
            let transitions = Transitions { matrices, choices: chain.link.choices() };
            let Some(ln_scale) = transitions.forward(likelihoods, alphas) else { return Ok(false) };
            ln_total += ln_scale;
            Ok(true)
        })?;
        Ok(last.map(|last| ln_total + sum(&last).ln()))
    }

    /// The backward pass. It hands over the marginals and the expected counts.
    fn smooth(&mut self, filtered: Filtered, accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        let Filtered { alphas: mut rows, likelihoods: kept, mut matrices, mut sources } = filtered;
        let k = self.k;
        let counts_transitions = self.link.product.yields(accumulator);
        let mut counts = Vec::new();
        let mut transposed = Matrices::new(k);
        let mut beta = vec![1.0; k];
        let mut block = Vec::new();
        let last = &mut rows[(self.length - 1) * k..];
        if sources.is_some() {
            exp_all(last);
        }
        normalise(last);
        for steps in self.blocks().rev() {
            self.link.load(&steps, if sources.is_some() { Scale::Logarithms } else { Scale::Linear })?;
            if counts_transitions {
                counts.resize(self.link.tables().len(), 0.0);
            }
            let rows = &mut rows[(steps.start - 1) * k..steps.end * k];
            if let Some(sources) = &mut sources {
                self.link.copy_to_sources(sources);
                sources.backward(self.link.choices(), rows, &mut counts);
            } else if is_small(k) {
                self.link.copy_to_matrices(&mut matrices, Reading::AsWritten);
                self.link.copy_to_matrices(&mut transposed, Reading::Transposed);
                Transitions { matrices: &matrices, choices: self.link.choices() }.smooth(
                    &transposed,
                    rows,
                    &mut counts,
                );
            } else {
                if kept.is_none() {
                    block.resize(steps.len() * k, 0.0);
                    self.likelihood.write(&steps, Scale::Linear, &mut block)?;
                }
                let likelihoods = kept.as_ref().map_or(&block[..], |kept| &kept[steps.start * k..steps.end * k]);
                self.link.copy_to_matrices(&mut transposed, Reading::Transposed);
                let transitions = Transitions { matrices: &transposed, choices: self.link.choices() };
                transitions.backward(likelihoods, rows, &mut beta, &mut counts);
            }
            self.link.absorb(&steps, &mut counts, accumulator)?;
            match steps.start {
                1 => self.likelihood.absorb(&(0..steps.end), rows, accumulator)?,
                _ => self.likelihood.absorb(&steps, &rows[k..], accumulator)?,
            }
        }
        self.likelihood.finish(accumulator)?;
        if let Some(belief) = accumulator.beliefs.get_mut(self.variable) {
            belief.probabilities = rows;
        }
        Ok(())
    }

    fn sample_backward(&mut self, filtered: Filtered, choice: &mut Choice<'_>) -> Result<(), Error> {
        let Filtered { alphas, sources, .. } = filtered;
        let random = choice.random.as_deref_mut().expect("a draw has a generator");
        let path = &mut choice.states[self.variable];
        match sources {
            Some(mut sources) => self.trace_back_in_logarithms(&mut sources, &alphas, path, Some(random)),
            None => {
                self.trace_back((&alphas, Scale::Linear), path, |a, b| a * b, |weights| draw(weights, random.random()))
            }
        }
    }
}
