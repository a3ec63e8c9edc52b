//! The iteration. A sweep updates all sites, passes the normal factors' messages there and back, and solves for the means.

use super::graph::EpGraph;
use super::means::{Effort, MeanSolver};
use super::normals::{Elimination, NoMessage, ln_integrals};
use super::skips::Skips;
use super::{Ep, Propagation};
use crate::Error;
use crate::answers::Posterior;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::predict;
use crate::infer::hierarchy::progress::Progress;
use crate::infer::query::Element;
use crate::math::{LN_TWO_PI, add_scaled, inner};

/// After a step of this many deviations, its rounding may show.
const LONG: f64 = 1e3;
/// Under a flat prior, a deviation that has grown to this is taken to grow for ever.
const RUNAWAY: f64 = 1e100;
/// So is one that has grown this many times when the sweeps run out.
const DRIFTED: f64 = 1e20;

pub struct Sweeper<'a> {
    graph: EpGraph<'a>,
    solver: MeanSolver,
    /// Each normal factor of several nodes, as its cohort and its group. Those of parents come first.
    order: Vec<[u32; 2]>,
    /// Blocks: the precision from the normal factors of one node, that from all factors, and its inverse.
    own_precisions: Vec<f64>,
    precisions: Vec<f64>,
    covariances: Vec<f64>,
    means: Vec<f64>,
    skips: Skips<'a>,
}

/// What one sweep did.
struct SweepOutcome {
    /// How far each mean and deviation moved, in deviations, over the share of the update that was taken.
    moves: Vec<f64>,
    /// The longest of those, or the miss of an equation without noise.
    distance: f64,
    is_solved: bool,
}

impl<'a> Sweeper<'a> {
    /// At the posterior under the normal factors alone, or with rough sites if some prior is flat.
    pub fn new(mut graph: EpGraph<'a>) -> Result<Self, Error> {
        let nodes = &graph.nodes;
        let mut own_precisions = vec![0.0; nodes.block_len()];
        nodes.fixed_unknowns().for_each(|unknown| own_precisions[nodes.corner(unknown)] = 1.0);
        let mut order = Vec::new();
        for (number, factors) in (0..).zip(&graph.normals) {
            let leg = &factors.rows.legs[0];
            if factors.has_messages() {
                order.extend((0..factors.instances.len() as u32).map(|group| [number, group]));
            } else if let Some(row) = factors.variances.iter().position(|&variance| variance == 0.0) {
                return Err(graph.exactly_known(
                    [number as usize, row / factors.height],
                    nodes.owner(factors.rows.leg(row, leg).0),
                ));
            } else {
                let weights: Vec<_> = factors.variances.iter().map(|variance| variance.recip()).collect();
                factors.rows.add_to_blocks(leg, &weights, nodes, &mut own_precisions);
            }
        }
        order.sort_by_cached_key(|&[number, group]| {
            let factors = &graph.normals[number as usize];
            factors.rows.legs.iter().map(|leg| factors.rows.leg(group as usize * factors.height, leg).0).max()
        });
        if graph.has_flat {
            graph.normals.iter_mut().for_each(|factors| factors.guess(nodes));
            graph.fields.iter_mut().for_each(|factors| factors.guess());
        }

        let mut sweeper = Self {
            solver: MeanSolver::new(&graph),
            order,
            precisions: own_precisions.clone(),
            covariances: own_precisions.clone(),
            own_precisions,
            means: vec![0.0; nodes.unknown_count()],
            skips: Skips::default(),
            graph,
        };
        if let Some(node) = sweeper.renew_covariances()? {
            return Err(sweeper.graph.nodes.unbounded(sweeper.graph.query, node));
        }
        sweeper.move_means(Effort::Thorough { most_left: f64::INFINITY })?;
        Ok(sweeper)
    }

    fn sum_precisions(&mut self) {
        let EpGraph { nodes, normals, fields, .. } = &self.graph;
        self.precisions.fill(0.0);
        fields.iter().for_each(|factors| factors.add_precisions(nodes, &mut self.precisions));
        normals.iter().for_each(|factors| factors.add_messages(nodes, &mut self.precisions));
        add_scaled(&mut self.precisions, 1.0, &self.own_precisions);
    }

    /// Gives a node whose marginal is improper, if there is one.
    fn renew_covariances(&mut self) -> Result<Option<usize>, Error> {
        self.sum_precisions();
        if !self.order.is_empty() {
            let mut room = Elimination::default();
            for &[number, group] in self.order.iter().chain(self.order.iter().rev()) {
                let (number, group) = (number as usize, group as usize);
                let factors = &mut self.graph.normals[number];
                match factors.update(group, &self.graph.nodes, &mut self.precisions, &mut room) {
                    Ok(()) => {}
                    Err(NoMessage::ImproperCavity) => {
                        self.skips.note(factors.cohort, factors.instances[group], factors.count_of(group));
                    }
                    Err(NoMessage::Infinite(node)) => return Err(self.graph.exactly_known([number, group], node)),
                }
            }
            // Adding and taking away messages has left rounding in the sums.
            self.sum_precisions();
        }
        self.covariances.copy_from_slice(&self.precisions);
        Ok(self.graph.nodes.invert(&mut self.covariances).err())
    }

    /// Updates the sites and the covariances. Where that leaves a marginal improper, less of the update is taken. Gives the share
    /// that was.
    fn update_sites(&mut self, mut share: f64) -> Result<f64, Error> {
        const MOST_RETREATS: usize = 40;
        let EpGraph { nodes, normals, fields, .. } = &mut self.graph;
        let may_retreat = fields.iter().any(|factors| !factors.curves.is_log_concave());
        let saved_sites: Vec<_> = fields.iter().filter(|_| may_retreat).map(|factors| factors.save()).collect();
        let saved_messages: Vec<_> =
            normals.iter().filter(|_| may_retreat).map(|factors| factors.messages.clone()).collect();
        for factors in fields {
            factors.update(nodes, &self.covariances, share, &mut self.skips)?;
        }
        let mut retreats = 0;
        while let Some(node) = self.renew_covariances()? {
            if !may_retreat || retreats == MOST_RETREATS {
                return Err(self.graph.nodes.unbounded(self.graph.query, node));
            }
            self.graph.fields.iter_mut().zip(&saved_sites).for_each(|(factors, saved)| factors.retreat(saved));
            self.graph
                .normals
                .iter_mut()
                .zip(&saved_messages)
                .for_each(|(factors, saved)| factors.messages.clone_from(saved));
            retreats += 1;
            share *= 0.5;
        }
        Ok(share)
    }

    fn deviations(&self) -> Vec<f64> {
        (0..self.means.len()).map(|unknown| self.covariances[self.graph.nodes.corner(unknown)].sqrt()).collect()
    }

    /// The most that the sites have divided a variance by. In a direction that only the priors hold, the distance to the solution
    /// can be that many times the gradient.
    fn narrowing(&self, first_deviations: &[f64]) -> f64 {
        first_deviations.iter().zip(self.deviations()).map(|(first, now)| (first / now).powi(2)).fold(1.0, f64::max)
    }

    fn move_means(&mut self, effort: Effort) -> Result<SweepOutcome, Error> {
        let EpGraph { nodes, normals, .. } = &mut self.graph;
        let misses = normals.iter_mut().map(|factors| factors.renew_quadratics(nodes, &self.covariances));
        let worst_miss = misses.fold(0.0, f64::max);
        let mut solution = self.solver.solve(&self.graph, &self.covariances, effort);
        if !solution.as_ref().is_ok_and(|solution| solution.is_solved) && self.graph.drop_negative_precisions() {
            solution = self.solver.solve(&self.graph, &self.covariances, effort);
        }
        let solution = solution?;
        add_scaled(&mut self.means, 1.0, &solution.step);
        let moves: Vec<_> =
            solution.step.iter().zip(self.deviations()).map(|(step, deviation)| step / deviation).collect();
        if let Some(unknown) = moves.iter().position(|step| !step.is_finite()) {
            return Err(self.graph.nodes.unbounded(self.graph.query, self.graph.nodes.owner(unknown)));
        }
        // The rows follow the steps, so that a large offset in the means costs them no digits.
        let is_long = moves.iter().any(|step| step.abs() > LONG);
        for rows in self.graph.all_rows_mut() {
            rows.follow(&solution.step);
            if is_long {
                rows.evaluate(&self.means);
            }
        }
        Ok(SweepOutcome { moves, distance: worst_miss, is_solved: solution.is_solved })
    }

    fn sweep(&mut self, share: f64, effort: Effort) -> Result<SweepOutcome, Error> {
        let before = self.deviations();
        let taken = self.update_sites(share)?;
        let has_run_away = |deviation: &f64| self.graph.has_flat && *deviation > RUNAWAY;
        if let Some(unknown) = self.deviations().iter().position(has_run_away) {
            return Err(self.graph.nodes.unbounded(self.graph.query, self.graph.nodes.owner(unknown)));
        }
        let mut outcome = self.move_means(effort)?;
        outcome.moves.extend(before.iter().zip(self.deviations()).map(|(old, new)| (new - old) / new.max(*old)));
        outcome.moves.iter_mut().for_each(|step| *step /= taken);
        outcome.distance = outcome.moves.iter().fold(outcome.distance, |longest, step| longest.max(step.abs()));
        Ok(outcome)
    }

    /// Sweeps until little is left to move, and a thorough solution for the means confirms it.
    pub fn run(&mut self, settings: &Ep) -> Result<Propagation, Error> {
        /// A move of less than this many deviations is rounding.
        const NOTHING: f64 = 1e-13;
        let largest_share = 1.0 - settings.damping;
        let mut share = largest_share;
        let mut progress = Progress::default();
        let mut last_moves = Vec::new();
        let first_deviations = self.deviations();
        let mut report = Propagation::default();
        while report.iterations < settings.max_iterations {
            let is_confirming = progress.is_within(settings.tolerance);
            let earlier_skips = self.skips.count;
            let effort = match is_confirming {
                true => Effort::Thorough { most_left: settings.tolerance / self.narrowing(&first_deviations) },
                false => Effort::Rough,
            };
            let outcome = self.sweep(share, effort)?;
            report.iterations += 1;
            report.last_step = outcome.distance;
            if is_confirming && outcome.is_solved && outcome.distance <= settings.tolerance {
                // A site that is still being skipped is not at its fixed point.
                report.converged = self.skips.count == earlier_skips;
                break;
            }
            if is_confirming {
                progress = Progress::default();
            }
            // Only a step far below the tolerance may be taken for rounding.
            let distance = if outcome.distance < NOTHING { 0.0 } else { outcome.distance };
            progress.note(distance, distance > 0.1 * settings.tolerance);
            if !self.graph.fields.is_empty() && distance > 0.0 {
                share = relaxed(share, &last_moves, &outcome.moves).min(largest_share);
            }
            last_moves = outcome.moves;
        }
        if !report.converged && self.graph.has_flat {
            let has_drifted = |(first, now): (&f64, f64)| now > DRIFTED * first;
            if let Some(unknown) = first_deviations.iter().zip(self.deviations()).position(has_drifted) {
                return Err(self.graph.nodes.unbounded(self.graph.query, self.graph.nodes.owner(unknown)));
            }
        }
        report.skipped = self.skips.count;
        report.last_skipped = self.skips.describe_latest(self.graph.query);
        Ok(report)
    }

    /// EP's estimate: the ln integral of each node, and each factor's share. `None` if a cavity is improper.
    pub fn ln_evidence(&self) -> Option<f64> {
        let EpGraph { nodes, normals, fields, ln_constant, .. } = &self.graph;
        let ln_integrals = ln_integrals(nodes, &self.precisions);
        let of_nodes = ln_integrals.iter().sum::<f64>() - 0.5 * LN_TWO_PI * nodes.fixed_unknowns().count() as f64;
        let of_normals: f64 =
            normals.iter().map(|factors| factors.ln_evidence(nodes, &self.precisions, &ln_integrals)).sum();
        let of_fields: f64 = fields.iter().map(|factors| factors.ln_evidence(nodes, &self.covariances)).sum();
        Some(ln_constant + of_nodes + of_normals + of_fields).filter(|total| total.is_finite())
    }

    /// The marginal of every element. To a prediction, the nodes are independent.
    pub fn posterior(&self, hierarchy: &Hierarchy<'_>) -> Result<Posterior, Error> {
        let EpGraph { query, nodes, .. } = &self.graph;
        let mut means = self.means.clone();
        let mut covariances = self.covariances.clone();
        for unknown in 0..means.len() {
            if let Some(value) = nodes.fixed(unknown) {
                means[unknown] = value;
                covariances[nodes.corner(unknown)] = 0.0;
            }
        }
        let mut beliefs = predict::blank_beliefs(hierarchy)?;
        for (node, &(variable, element)) in nodes.elements.iter().enumerate() {
            let (mean, cov) = (&means[nodes.unknowns(node)], &covariances[nodes.block(node)]);
            beliefs[variable].means[element * mean.len()..][..mean.len()].copy_from_slice(mean);
            beliefs[variable].covs[element * cov.len()..][..cov.len()].copy_from_slice(cov);
        }
        let mut independent = |first: Element, second: Element| vec![0.0; query.width(first.0) * query.width(second.0)];
        predict::complete(hierarchy, beliefs, &mut independent)
    }
}

/// The share of its update that the next sweep takes. If each move is ρ times the last, share / (1 - ρ) would end them (Aitken). So
/// it falls while the sweeps swing to and fro, and rises again when they do not.
fn relaxed(share: f64, last_moves: &[f64], moves: &[f64]) -> f64 {
    const LEAST: f64 = 1.0 / 64.0;
    if last_moves.is_empty() {
        return share;
    }
    let ratio = inner(moves, last_moves) / inner(last_moves, last_moves);
    if ratio.is_nan() { share } else { (share / (1.0 - ratio.clamp(-1.0, 0.2))).max(LEAST) }
}
