//! Expected counts: how often, under the posterior, each entry of each table is used.

use gpm_core::plan::{Goal, Treatment};

use super::Engine;
use super::few_gaps::FewGaps;
use super::lanes::{LANES, Lanes};
use super::plans::Request;
use super::workspace::Passes;
use crate::Error;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::query::Statistics;
use crate::math::add_scaled;

/// Divided by a total as small as lanes allow, a larger weight could overflow.
const MOST_LANE_WEIGHT: f64 = 1e30;

/// Which tables a case counts in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counted {
    /// All. A variable with nothing known at or below it counts as the model expects.
    Everything,
    /// Those that the case says something about.
    Informed,
    /// The same, by a plan of its own. With only givens known, that is the cliques under the model.
    Cliques,
}

impl Statistics {
    /// Adds a count for each entry of each table to the slots that are wanted. Tied factors add up.
    pub fn add_entry_counts(&mut self, at: &Distribution, counts: &[f64]) {
        let ground = at.model.ground();
        for (factor, pieces) in at.model.ir().factors.iter().zip(&ground.pieces_of) {
            let seen = &mut self.0[factor.slot];
            match &ground.pieces[pieces.clone()] {
                _ if !seen.is_wanted => {}
                [whole] => {
                    seen.counts.resize(whole.range.len(), 0.0);
                    add_scaled(&mut seen.counts, 1.0, &counts[whole.range.clone()]);
                }
                // A wide noisy factor, whose whole table would be too large.
                chain => {
                    let table = at.model.slots[factor.slot].as_table();
                    seen.sums.resize(table.coordinate_count(), 0.0);
                    let blocks = at.values()[table.layout.range.clone()].chunks_exact(table.layout.block_len);
                    for (number, (block, sums)) in
                        blocks.zip(seen.sums.chunks_exact_mut(table.block_coordinates())).enumerate()
                    {
                        let of_block =
                            chain.iter().flat_map(|piece| &counts[piece.block(number, table.layout.blocks())]);
                        let of_block: Vec<_> = of_block.copied().collect();
                        table.with(|family, shape| family.add_statistics(shape, block, &of_block, |x| x, sums));
                    }
                }
            }
        }
    }
}

impl Engine {
    /// Adds each case's expected counts, times its weight, and returns the weighted sum of the ln scores.
    pub fn add_counts(
        &mut self,
        distribution: &Distribution,
        cases: &[(Findings<'_>, f64)],
        counted: Counted,
        counts: &mut [f64],
    ) -> Result<f64, Error> {
        let circuit = || distribution.circuit::<LANES>(Goal::Counts);
        let mut lanes = (counted != Counted::Cliques && cases.len() > 1)
            .then(|| self.counting_lanes.take().or_else(|| circuit().cloned().map(Lanes::new)))
            .flatten();
        let (mut ln_score, mut treatments) = (0.0, [const { Vec::new() }; LANES]);
        for group in cases.chunks(LANES) {
            for ((seen, _), treatments) in group.iter().zip(&mut treatments).filter(|_| counted == Counted::Informed) {
                Request::summing(Goal::Counts).treat(&distribution.model, *seen, treatments);
            }
            let counts_in = |lane: usize, piece: usize| {
                let child = distribution.model.ground().pieces[piece].child;
                child.and_then(|child| treatments[lane].get(child)) != Some(&Treatment::Pruned)
            };
            let side_by_side = lanes.as_mut().map_or([None; LANES], |lanes| {
                let case = |lane: usize| {
                    group.get(lane).filter(|(seen, weight)| !seen.has_interventions() && *weight < MOST_LANE_WEIGHT)
                };
                let ln_scores = lanes.run(distribution, std::array::from_fn(|lane| Some(case(lane)?.0)), true);
                let weights = std::array::from_fn(|lane| ln_scores[lane].map_or(0.0, |_| group[lane].1));
                lanes.accumulate(distribution, weights, (counted == Counted::Informed).then_some(&counts_in));
                ln_scores
            });
            for (lane, (&(seen, weight), answered)) in group.iter().zip(side_by_side).enumerate() {
                let weight_of = |piece| if counts_in(lane, piece) { weight } else { 0.0 };
                let ln_case = match answered {
                    Some(ln_score) => ln_score,
                    None => self.count_one(distribution, seen, counted, &weight_of, counts)?,
                };
                ln_score += weight * ln_case;
            }
        }
        if let Some(mut lanes) = lanes {
            lanes.drain_counts(distribution, counts);
            self.counting_lanes = Some(lanes);
        }
        Ok(ln_score)
    }

    fn count_one(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        counted: Counted,
        weight: &dyn Fn(usize) -> f64,
        counts: &mut [f64],
    ) -> Result<f64, Error> {
        if counted != Counted::Cliques
            && let Some(row) = FewGaps::of(distribution, seen)
        {
            let ln_total = row.ln_total;
            row.add_counts(weight, counts);
            return Ok(ln_total);
        }
        let universal = (counted != Counted::Cliques && !seen.has_interventions())
            .then(|| distribution.universal_plan(Goal::Counts));
        let workspace = match (universal.flatten(), counted) {
            (Some(plan), _) => self.plans.running(distribution, plan),
            (None, Counted::Everything) => {
                self.plans.choose(distribution, seen, Request::about(None, Treatment::Sum, Goal::Counts))
            }
            (None, _) => self.plans.choose(distribution, seen, Request::summing(Goal::Counts)),
        };
        let workspace = workspace.map_err(|refusal| refusal.into_error(distribution))?;
        let ln_score = workspace.run(distribution, seen, Passes::Both);
        if ln_score > f64::NEG_INFINITY {
            workspace.add_counts(distribution, seen, weight, counts);
        }
        self.possible(distribution, seen, ln_score)
    }
}
