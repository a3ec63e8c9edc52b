//! TRW-S: sequential tree-reweighted message passing, over chains that follow the order of the sites.
//!
//! The energy is shared out among the chains, so the sum of their minima is a lower bound on it. No pass lowers that bound.
//! With nₐ chains through site a, whose belief is Bₐ:
//!
//! ```text
//! mₐ→ᵦ(j) = minᵢ (Bₐ(i) / nₐ - mᵦ→ₐ(i) + Eₐᵦ(i, j))
//! ```
//!
//! Kolmogorov (2006), "Convergent tree-reweighted message passing for energy minimization".

use std::fmt;
use std::sync::atomic::AtomicU64;

use super::Field;
use super::mailboxes::{Keeping, Mailboxes};
use super::turns::Sending;
use crate::Error;
use crate::math::smallest;

/// The messages, and what each site added to the bound in the last pass.
struct Chains<'a> {
    messages: Mailboxes<'a>,
    /// The bits of floats. They are added up in order afterwards, whichever threads wrote them.
    bounds: Vec<AtomicU64>,
}

impl<'a> Chains<'a> {
    fn new(field: &'a Field) -> Result<Self, Error> {
        let messages = Mailboxes::new(field, Keeping::Latest)?;
        Ok(Self { messages, bounds: (0..field.sites()).map(|_| AtomicU64::new(0)).collect() })
    }

    /// Sends each site's messages to those that come later, and gives the sum of the chains' minima.
    fn pass(&mut self, is_backwards: bool) -> f64 {
        let sending =
            Sending { summer: None, damping: 0.0, is_backwards, is_both_ways: false, bounds: Some(&self.bounds) };
        sending.pass(&mut self.messages);
        self.messages.field.constant + self.bounds.iter_mut().map(|bits| f64::from_bits(*bits.get_mut())).sum::<f64>()
    }
}

/// The labels after one round.
pub fn rough(field: &Field) -> Result<Vec<u32>, Error> {
    let mut chains = Chains::new(field)?;
    for is_backwards in [false, true] {
        chains.pass(is_backwards);
    }
    Ok(chains.messages.decode())
}

/// The sum of the least energy of each site and each edge.
struct Floor {
    energy: f64,
    /// What rounding may have added to that.
    error: f64,
}

impl Floor {
    fn of(field: &Field) -> Self {
        let mut energy = field.constant;
        let mut size = energy.abs();
        let mut add = |least: f64| {
            energy += least;
            size += least.abs();
        };
        field.unary.chunks_exact(field.k).map(smallest).for_each(&mut add);
        for bond in field.bonds.iter().filter(|bond| bond.cap.is_none()) {
            let edges = bond.distinct_edges(field.k);
            for edge in 0..edges {
                let energies = bond.table(edge, field.k).iter().map(|entry| bond.weight(edge) * entry);
                add(energies.fold(f64::MAX, f64::min) * (bond.edges() / edges) as f64);
            }
        }
        Self { energy, error: 8.0 * f64::EPSILON * size }
    }
}

/// Stops when the gap, or what the bound has gained lately, is a `tolerance` of the energy that the edges add.
pub fn solve(field: &Field, tolerance: f64, max_iterations: usize) -> Result<(Vec<u32>, Bound), Error> {
    let (mut labels, mut best) = iterate(field, tolerance, max_iterations)?;
    // Large costs blur the messages. Each labelling that is found lets more of them be lowered.
    let mut lowered = None;
    while let current = lowered.as_ref().unwrap_or(field)
        && current.has_large_pairs()
        && best.iterations < max_iterations
    {
        let floor = Floor::of(field);
        let gap = best.energy - floor.energy + floor.error;
        let Some(next) = current.under_ceiling(2.0 * gap.max(0.0))? else { break };
        let (found, bound) = iterate(&next, tolerance, max_iterations - best.iterations)?;
        let energy = field.energy(&found);
        if energy <= best.energy {
            labels = found;
            best.energy = energy;
        }
        best.lower_bound = best.lower_bound.max(bound.lower_bound).min(best.energy);
        best.iterations += bound.iterations;
        best.converged = bound.converged;
        lowered = Some(next);
    }
    Ok((labels, best))
}

fn iterate(field: &Field, tolerance: f64, max_iterations: usize) -> Result<(Vec<u32>, Bound), Error> {
    const DECODING_PERIOD: usize = 5;
    const LATELY: usize = 50;
    let mut chains = Chains::new(field)?;
    let Floor { energy: mut floor, error } = Floor::of(field);
    // With large costs, what rounding may add to a bound is no longer negligible, and is taken off it.
    let mut blur = 0.0;
    if field.has_large_pairs() {
        floor -= error;
        blur = error + 8.0 * f64::EPSILON * field.largest_on_edges() * field.edges() as f64;
    }
    let mut best = Bound { energy: f64::INFINITY, lower_bound: floor, iterations: 0, converged: false };
    let mut chosen = Vec::new();
    let mut bounds = Vec::new();
    while !best.converged && best.iterations < max_iterations {
        for is_backwards in [false, true] {
            let bound = chains.pass(is_backwards);
            best.lower_bound = best.lower_bound.max(bound - blur);
        }
        bounds.push(best.lower_bound);
        if best.iterations.is_multiple_of(DECODING_PERIOD) || best.iterations + 1 == max_iterations {
            let labels = chains.messages.decode();
            let energy = field.energy(&labels);
            if energy < best.energy {
                best.energy = energy;
                chosen = labels;
            }
            let gain =
                bounds.len().checked_sub(LATELY + 1).map_or(f64::INFINITY, |then| best.lower_bound - bounds[then]);
            let slack = tolerance * (best.lower_bound - floor) + 1e-12 * best.energy.abs();
            best.converged = best.energy - best.lower_bound <= slack || gain <= 0.01 * slack;
        }
        best.iterations += 1;
    }
    best.lower_bound = best.lower_bound.min(best.energy);
    Ok((chosen, best))
}

/// How tree-reweighted message passing ended. An energy is minus an ln score.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Bound {
    /// That of the state that was found.
    pub energy: f64,
    /// No state has less.
    pub lower_bound: f64,
    /// Whether the two have met, or the bound has stopped rising.
    pub converged: bool,
    /// Each is a pass forwards and one backwards.
    pub iterations: usize,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.converged { "converged" } else { "NOT converged" };
        let iterations = gpm_core::wording::Count(self.iterations, "iteration");
        let [energy, lower_bound] = [self.energy, self.lower_bound].map(gpm_core::wording::Rounded);
        write!(f, "energy {energy}, and none is below {lower_bound}; {verdict} after {iterations}")
    }
}
