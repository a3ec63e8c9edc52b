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
    /// Whose tables are in memory.
    tables_id: Option<u64>,
    /// For a plan for counts: the weighted derivatives so far, each where its entry is in memory.
    sums: Vec<Lanes>,
}

impl LaneWorkspace {
    /// A larger plan fills the vectors with one case, and several would overflow the cache.
    pub fn suits(plan: &Plan, budget: u64) -> bool {
        plan.work <= 30_000.0 && plan.smallest_safe_total.is_finite() && plan.bytes() * (LANES as u64 + 1) <= budget
    }

    pub fn new(plan: Arc<Plan>) -> Self {
        let mut memory = vec![LaneSum::ZERO; plan.program.memory];
        memory[ONE] = ONES;
        Self { plan, memory, level: kernel::detect(), tables_id: None, sums: Vec::new() }
    }

    /// The forward pass. Gives each case's ln score without the tables' scales, or `None` if it was left out or may have underflowed.
    pub fn forward(&mut self, network: &Network, cases: [Option<Findings<'_>>; LANES]) -> [Option<f64>; LANES] {
        if self.tables_id.replace(network.tables().id) != self.tables_id {
            let nothing = Findings::of_cells(network.schema(), &[]);
            load_tables(&self.plan, &network.tables().linear, network, nothing, &mut self.memory, |entry| {
                Lanes([entry; LANES])
            });
        }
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
            Some(totals[lane].ln() + ln_scale)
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

    /// The backward pass of a plan for counts. A lane adds to a piece, times its weight, if `counts_in(lane, piece)`.
    pub fn accumulate(&mut self, weights: [f64; LANES], counts_in: Option<&dyn Fn(usize, usize) -> bool>) {
        let program = &self.plan.program;
        let totals = self.memory[program.root.start as usize];
        let shares = Lanes(weights).zip(totals, |weight, total| if weight > 0.0 { weight / total } else { 0.0 });
        kernel::run_lanes(self.level, program, program.backward_ops(), &mut self.memory);
        self.sums.resize(self.plan.loads.last().map_or(0, |load| load.at.end), LaneSum::ZERO);
        for load in &self.plan.loads {
            let mask = counts_in
                .map_or(ONES, |counts_in| Lanes(std::array::from_fn(|lane| f64::from(counts_in(lane, load.piece)))));
            let (shares, derivatives) = (LaneSum::mul(shares, mask), &self.memory[load.derivative..]);
            self.sums[load.at.clone()]
                .iter_mut()
                .zip(derivatives)
                .for_each(|(sum, &derivative)| *sum = LaneSum::add(*sum, LaneSum::mul(shares, derivative)));
        }
    }

    /// Adds what has been accumulated to `counts`, and starts again.
    pub fn drain_counts(&mut self, network: &Network, counts: &mut [f64]) {
        for load in &self.plan.loads {
            let (tables, mut sums) = (&network.tables().linear, self.sums[load.at.clone()].iter());
            let start = network.shape().ground.pieces[load.piece].range.start;
            load.for_each_source(start, &mut |entry| {
                counts[entry] += tables[entry] * sums.next().map_or(0.0, |sum| sum.0.iter().sum())
            });
        }
        self.sums.clear();
    }

    pub fn read_marginals(&self, lane: usize, marginals: &mut [f64]) {
        marginals.iter_mut().zip(&self.memory[WEIGHTS..]).for_each(|(p, lanes)| *p = lanes.0[lane]);
    }
}
