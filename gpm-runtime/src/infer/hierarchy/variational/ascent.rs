//! Coordinate ascent from one start.
//!
//! A sweep updates the normals, the priors and the states. The rows that states are drawn from can trap it: a document that
//! leans to one topic by chance keeps it. So those are first made flat, and settled anew against the rest, while that gains
//! (Blei, Ng and Jordan, 2003, "Latent Dirichlet allocation", 5.2).

use super::EvidenceBound;
use super::starts::{Start, are_alike};
use crate::Error;
use crate::infer::hierarchy::conjugate::pieces::{Law, Piece};
use crate::infer::hierarchy::conjugate::prior_block::{Hearing, PriorBlock};
use crate::infer::hierarchy::conjugate::states::Tables;
use crate::infer::hierarchy::conjugate::{Approximation, ConjugateModel};
use crate::infer::hierarchy::progress::Progress;

/// The updates that settle the inner rows.
const INNER_ROUNDS: usize = 10;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// In all, from the start.
    pub sweeps: usize,
    pub tolerance: f64,
}

pub struct Ascent<'a> {
    model: &'a ConjugateModel<'a>,
    pub approximation: Approximation,
    pub tables: Tables,
    trace: Vec<f64>,
    progress: Progress,
    converged: bool,
    /// The blocks that are settled afresh, for as long as that gains.
    inner_rows: Vec<usize>,
}

/// Whether a block has many rows, and a hidden state is drawn from one that is known for it.
pub fn is_inner(model: &ConjugateModel<'_>, block: &PriorBlock) -> bool {
    let draws_from_it = |piece: &Piece<'_>| {
        let is_child_the_only_switch = piece.components.switches.positions == [piece.cohort.operands.len() - 1];
        matches!(piece.law, Law::Table(_)) && is_child_the_only_switch && piece.mentions(block.variable)
    };
    block.is_row() && block.live().nth(1).is_some() && model.pieces.iter().any(draws_from_it)
}

impl<'a> Ascent<'a> {
    pub fn new(model: &'a ConjugateModel<'a>, start: Start<'_>, is_plain: bool) -> Result<Self, Error> {
        let mut tables = model.states.tables();
        let approximation = start.approximation(model, &mut tables)?;
        let inner_rows = (0..model.priors.len()).filter(|&block| !is_plain && is_inner(model, &model.priors[block]));
        let (trace, progress) = (Vec::new(), Progress::default());
        Ok(Self { model, approximation, tables, trace, progress, converged: false, inner_rows: inner_rows.collect() })
    }

    pub fn bound(&self) -> f64 {
        self.trace.last().copied().unwrap_or(f64::NEG_INFINITY)
    }

    /// Whether it has told no element of a hidden state from another, as if there were one cluster.
    pub fn has_found_nothing(&mut self) -> bool {
        are_alike(self.model, &self.approximation, &mut self.tables, 0.2)
    }

    pub fn report(self) -> EvidenceBound {
        EvidenceBound {
            bound: self.bound(),
            converged: self.converged,
            iterations: self.trace.len(),
            trace: self.trace,
        }
    }

    pub fn run(&mut self, limits: Limits) -> Result<(), Error> {
        loop {
            self.converged = self.progress.is_within(limits.tolerance);
            if self.converged || self.trace.len() >= limits.sweeps {
                return Ok(());
            }
            if !self.sweep_afresh()? {
                self.sweep()?;
            }
        }
    }

    fn sweep(&mut self) -> Result<(), Error> {
        let of_reals = self.model.update_reals(&mut self.approximation)?;
        let before = self.approximation.marginals.clone();
        let bound = self.finish_sweep()?;
        let pairs = before.iter().flatten().zip(self.approximation.marginals.iter().flatten());
        let distance = pairs.fold(of_reals, |farthest, (old, new)| farthest.max((new - old).abs()));
        self.progress.note(distance, self.trace.iter().rev().all(|&earlier| bound > earlier));
        self.trace.push(bound);
        Ok(())
    }

    /// Updates the states, and gives the bound.
    fn finish_sweep(&mut self) -> Result<f64, Error> {
        self.model.update_states(&mut self.approximation, &mut self.tables)?;
        let bound = self.model.bound(&self.approximation)?;
        if bound > f64::NEG_INFINITY { Ok(bound) } else { Err(self.model.impossible(&self.approximation.expectations)) }
    }

    /// Says whether it gained. If not, all is as it was, and it is not tried again.
    fn sweep_afresh(&mut self) -> Result<bool, Error> {
        /// A gain below this share of the bound is not worth the extra rounds.
        const WORTHWHILE: f64 = 1e-6;
        if self.inner_rows.is_empty() {
            return Ok(false);
        }
        let (model, before) = (self.model, self.approximation.clone());
        model.update_reals(&mut self.approximation)?;
        let expectations = &mut self.approximation.expectations;
        for &block in &self.inner_rows {
            expectations.mean_lns[expectations.layout.of_variable(model.priors[block].variable)].fill(0.0);
        }
        for _ in 0..INNER_ROUNDS {
            model.update_states(&mut self.approximation, &mut self.tables)?;
            for &block in &self.inner_rows {
                model.update_prior(block, Hearing::All, &mut self.approximation)?;
            }
        }
        let bound = self.finish_sweep()?;
        let has_gained = bound > self.bound() + WORTHWHILE * bound.abs();
        if has_gained {
            self.trace.push(bound);
        } else {
            self.approximation = before;
            self.inner_rows.clear();
        }
        Ok(has_gained)
    }
}
