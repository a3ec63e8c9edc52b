//! Gibbs sampling of any field with two labels, one site at a time:
//!
//! ```text
//! ln odds(xₐ = 1 | the rest) = biasₐ - Σᵦ couplingₐᵦ · xᵦ
//! ```
//!
//! A site becomes 1 if that is above a draw from the logistic distribution. The draw does not depend on the neighbours, so no
//! site waits for the logarithm of the one before.

use rand::RngExt;
use rand::distr::Open01;

use super::Field;
use super::adjacency::Adjacency;
use crate::support::parallel::Random;

#[derive(Debug)]
pub struct Spins {
    graph: Adjacency,
    biases: Vec<f64>,
    /// One for each arc.
    couplings: Vec<f64>,
}

impl Spins {
    /// The field must have no large pairs, which would round the biases away.
    pub fn new(field: &Field, graph: Adjacency) -> Self {
        let mut biases: Vec<_> = field.unary.as_chunks().0.iter().map(|[zero, one]| zero - one).collect();
        let mut couplings = Vec::with_capacity(graph.arcs.len());
        for (site, bias) in biases.iter_mut().enumerate() {
            for arc in graph.arcs_of(site) {
                let [_, first, second, both] = field.bonds[arc.bond()].polynomial(arc.edge as usize);
                *bias -= [first, second][arc.end()];
                couplings.push(both);
            }
        }
        Self { graph, biases, couplings }
    }

    pub fn sweep(&self, labels: &mut [u32], sweeps: usize, random: &mut Random) {
        const DRAWN_AHEAD: usize = 256;
        let mut noise = [0.0; DRAWN_AHEAD];
        for (first, biases) in (0..sweeps).flat_map(|_| (0..).step_by(DRAWN_AHEAD).zip(self.biases.chunks(DRAWN_AHEAD)))
        {
            for noise in &mut noise[..biases.len()] {
                let uniform: f64 = random.sample(Open01);
                *noise = (uniform / (1.0 - uniform)).ln();
            }
            for (site, (bias, noise)) in (first..).zip(biases.iter().zip(&noise)) {
                let neighbours = self.graph.arcs_of(site).iter().zip(&self.couplings[self.graph.of(site)]);
                let energy: f64 =
                    neighbours.map(|(arc, coupling)| coupling * f64::from(labels[arc.head as usize])).sum();
                labels[site] = u32::from(bias - noise > energy);
            }
        }
    }
}
