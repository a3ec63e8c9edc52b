//! Gibbs sampling of a field, by the kernel that its shape allows. A sweep draws each site given its neighbours:
//!
//! ```text
//! P(xₐ = i | the rest) ∝ exp(-Eₐ(i) - Σᵦ Eₐᵦ(i, xᵦ))
//! ```
//!
//! Geman and Geman (1984), "Stochastic relaxation, Gibbs distributions, and the Bayesian restoration of images".

use rand::{Rng, RngExt};

use super::Field;
use super::adjacency::Adjacency;
use super::checkerboard::Checkerboard;
use super::layers::Layers;
use super::spins::Spins;
use crate::Error;
use crate::math::{exp, pick, smallest, sum};
use crate::support::parallel::Random;

#[derive(Debug)]
pub enum Sweeper {
    Checkerboard(Checkerboard),
    Layers(Layers),
    Spins(Spins),
    Sites(Adjacency),
}

/// A label in proportion to exp(-energy). The energies are overwritten.
#[inline(always)]
pub fn draw(energies: &mut [f64], random: &mut (impl Rng + ?Sized)) -> u32 {
    let least = smallest(energies);
    energies.iter_mut().for_each(|energy| *energy = exp(least - *energy));
    pick(energies.iter().copied(), random.random::<f64>() * sum(energies)) as u32
}

/// Draws each site as if it had no edges.
pub fn apart(field: &Field, random: &mut (impl Rng + ?Sized)) -> Vec<u32> {
    field.unary.clone().chunks_exact_mut(field.k).map(|energies| draw(energies, random)).collect()
}

impl Sweeper {
    pub fn new(field: &Field) -> Result<Self, Error> {
        field.check_room(32.0 * field.sites() as f64)?;
        if let Some(layers) = Layers::of(field) {
            Ok(Self::Layers(layers))
        } else if let Some(board) = Checkerboard::of(field) {
            Ok(Self::Checkerboard(board))
        } else if field.k == 2 && !field.has_large_pairs() {
            Ok(Self::Spins(Spins::new(field, Adjacency::new(field, 8)?)))
        } else {
            Adjacency::new(field, 0).map(Self::Sites)
        }
    }

    pub fn sweep(&self, field: &Field, labels: &mut [u32], sweeps: usize, random: &mut Random) {
        let graph = match self {
            Self::Checkerboard(board) => return board.sweep(labels, sweeps, random),
            Self::Layers(layers) => return layers.sweep(labels, sweeps, random),
            Self::Spins(spins) => return spins.sweep(labels, sweeps, random),
            Self::Sites(graph) => graph,
        };
        let mut energies = vec![0.0; field.k];
        for site in (0..sweeps).flat_map(|_| 0..field.sites()) {
            energies.copy_from_slice(field.unary(site));
            for arc in &graph.arcs[graph.of(site)] {
                arc.facing(field).add_given(labels[arc.head as usize], &mut energies);
            }
            labels[site] = draw(&mut energies, random);
        }
    }
}
