//! The universal plan on several cases at once, one in each lane of a vector.

use std::sync::Arc;

use fearless_simd::Level;
use gpm_core::plan::Plan;
use gpm_core::program::{ONE, WEIGHTS};

pub use super::arithmetic::LANES;
use super::arithmetic::{LaneSum, Lanes, Semiring};
use super::kernel;
use super::workspace::load_tables;
use crate::Network;
use crate::evidence::Findings;

const ONES: Lanes = Lanes([1.0; LANES]);

#[derive(Debug)]
pub struct LaneWorkspace {
    plan: Arc<Plan>,
    memory: Vec<Lanes>,
    level: Level,
}

impl LaneWorkspace {
    /// A larger plan fills the vectors with one case, and several would overflow the cache.
    pub fn suits(plan: &Plan, budget: u64) -> bool {
        plan.work <= 30_000.0 && plan.smallest_safe_total.is_finite() && plan.bytes() * (LANES as u64 + 1) <= budget
    }

    pub fn new(plan: Arc<Plan>, network: &Network) -> Self {
        let mut memory = vec![LaneSum::ZERO; plan.program.memory];
        memory[ONE] = ONES;
        let nothing = Findings::of_cells(network.schema(), &[]);
        load_tables(&plan, &network.tables().linear, network, nothing, &mut memory, |entry| Lanes([entry; LANES]));
        Self { plan, memory, level: kernel::detect() }
    }

    /// The forward pass. Gives each case's ln score, or `None` if it was left out or may have underflowed.
    pub fn forward(&mut self, network: &Network, cases: [Option<Findings<'_>>; LANES]) -> [Option<f64>; LANES] {
        let weights = &mut self.memory[WEIGHTS..WEIGHTS + network.schema().total_states()];
        weights.fill(ONES);
        let ln_scales: [_; LANES] = std::array::from_fn(|lane| {
            Some(cases[lane]?.for_each_weight(|state, weight, largest| weights[state].0[lane] = weight / largest))
        });
        let program = &self.plan.program;
        kernel::run_lanes(self.level, program, program.forward_ops(), &mut self.memory);
        let totals = self.memory[program.root.start as usize].0;
        std::array::from_fn(|lane| {
            let ln_scale = ln_scales[lane].filter(|_| totals[lane] >= self.plan.smallest_safe_total)?;
            Some(totals[lane].ln() + (network.tables().ln_scale + ln_scale))
        })
    }

    /// The backward pass, which leaves the marginals for [`Self::read_marginals`].
    pub fn backward(&mut self, offsets: &[usize]) {
        let program = &self.plan.program;
        kernel::run_lanes(self.level, program, program.backward_ops(), &mut self.memory);
        let (weights, derivatives) = self.memory[WEIGHTS..].split_at_mut(offsets[offsets.len() - 1]);
        weights
            .iter_mut()
            .zip(derivatives)
            .for_each(|(weight, derivative)| *weight = LaneSum::mul(*weight, *derivative));
        for ends in offsets.windows(2) {
            let marginal = &mut weights[ends[0]..ends[1]];
            let total = marginal.iter().copied().fold(LaneSum::ZERO, LaneSum::add);
            marginal.iter_mut().for_each(|p| *p = p.zip(total, |p, total| p / total));
        }
    }

    pub fn read_marginals(&self, lane: usize, marginals: &mut [f64]) {
        marginals.iter_mut().zip(&self.memory[WEIGHTS..]).for_each(|(p, lanes)| *p = lanes.0[lane]);
    }
}
