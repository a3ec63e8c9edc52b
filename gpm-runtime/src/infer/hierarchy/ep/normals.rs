//! Normal factors, as equations r ~ N(0, variance) with independent noise.
//!
//! They need no matching of moments, so this is Gaussian belief propagation. The precision of a message does not depend on any
//! mean. It is what the factor's equations say of one node, once the others have been eliminated against their cavities. Givens
//! rotations do that, so a variance may be 0 and a cavity may be flat.

use std::ops::Range;

use super::nodes::Nodes;
use super::rows::AffineRows;
use crate::infer::hierarchy::cohort::Cohort;
use crate::math::{LN_TWO_PI, Triangle, add_outer_product, add_scaled, cholesky, inner};

/// Those of one cohort. Instances that are alike are one *group*, with a row for each equation.
pub struct NormalFactors<'a> {
    pub cohort: &'a Cohort,
    pub rows: AffineRows,
    /// For each row. It is infinite for one that has been used up in fixing an unknown.
    pub variances: Vec<f64>,
    /// The rows of one group.
    pub height: usize,
    /// For each group, its first instance.
    pub instances: Vec<u32>,
    /// For each group, the precision of its message to each leg. It is empty if there is only one leg.
    pub messages: Vec<f64>,
}

/// Why a group has no message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoMessage {
    ImproperCavity,
    /// It would make this node exactly known in some direction.
    Infinite(usize),
}

/// Room to work in.
#[derive(Default)]
pub struct Elimination {
    triangle: Triangle,
    row: Vec<f64>,
    cavity: Vec<f64>,
    message: Vec<f64>,
    /// The legs of the group that have coefficients.
    legs: Vec<LiveLeg>,
}

#[derive(Debug, Clone)]
struct LiveLeg {
    node: usize,
    terms: Range<usize>,
    /// Among the messages.
    message: Range<usize>,
}

impl NormalFactors<'_> {
    pub fn has_messages(&self) -> bool {
        self.rows.legs.len() > 1
    }

    /// The numbers in the messages of one group.
    pub fn message_len(&self) -> usize {
        self.rows.legs.iter().map(|leg| leg.len() * leg.len()).sum()
    }

    /// Those that still say something.
    fn rows_of(&self, group: usize) -> impl Iterator<Item = usize> + Clone {
        (group * self.height..(group + 1) * self.height).filter(|&row| self.variances[row].is_finite())
    }

    pub fn count_of(&self, group: usize) -> f64 {
        self.rows.counts[group * self.height]
    }

    fn find_legs(&self, group: usize, nodes: &Nodes, legs: &mut Vec<LiveLeg>) {
        legs.clear();
        let mut start = group * self.message_len();
        for leg in &self.rows.legs {
            let message = start..start + leg.len() * leg.len();
            start = message.end;
            if self.rows_of(group).any(|row| self.rows.leg(row, leg).1.iter().any(|&entry| entry != 0.0)) {
                let node = nodes.owner(self.rows.leg(group * self.height, leg).0);
                legs.push(LiveLeg { node, terms: leg.clone(), message });
            }
        }
    }

    /// Starts each message as if the other nodes were known, so that no cavity is flat merely for want of a first message.
    pub fn guess(&mut self, nodes: &Nodes) {
        let mut messages = std::mem::take(&mut self.messages);
        let mut legs = Vec::new();
        for group in (0..self.instances.len()).filter(|_| self.has_messages()) {
            self.find_legs(group, nodes, &mut legs);
            for row in self.rows_of(group).filter(|&row| self.variances[row] > 0.0) {
                for leg in &legs {
                    let coefficients = self.rows.leg(row, &leg.terms).1;
                    add_outer_product(&mut messages[leg.message.clone()], self.variances[row].recip(), coefficients);
                }
            }
        }
        self.messages = messages;
    }

    pub fn add_messages(&self, nodes: &Nodes, precisions: &mut [f64]) {
        for (group, mut messages) in self.messages.chunks_exact(self.message_len()).enumerate() {
            for leg in &self.rows.legs {
                let message = messages.split_off(..leg.len() * leg.len()).expect("each leg has a message");
                let corner = nodes.corner(self.rows.leg(group * self.height, leg).0);
                add_scaled(&mut precisions[corner..][..message.len()], self.count_of(group), message);
            }
        }
    }

    /// Takes in the cavities of the first `count` legs, whose unknowns are to be eliminated. Gives the ln of the constant by
    /// which the cavities, exp(-dᵀ · precision · d / 2), exceed the densities of their equations.
    fn absorb_cavities(
        &self,
        count: usize,
        nodes: &Nodes,
        precisions: &[f64],
        room: &mut Elimination,
    ) -> Result<f64, NoMessage> {
        /// Less than this share of a precision is taken for rounding, and less than minus the second is improper.
        const FLAT: f64 = 1e-14;
        const IMPROPER: f64 = 1e-9;
        let Elimination { triangle, row, cavity, legs, .. } = room;
        let width_of = |legs: &[LiveLeg]| legs.iter().map(|leg| leg.terms.len()).sum::<usize>();
        triangle.reset(width_of(&legs[..count]), width_of(legs));
        let mut ln_constant = 0.0;
        for (number, leg) in legs[..count].iter().enumerate() {
            let (side, start) = (leg.terms.len(), width_of(&legs[..number]));
            let whole = &precisions[nodes.block(leg.node)];
            cavity.clear();
            cavity.extend(whole.iter().zip(&self.messages[leg.message.clone()]).map(|(whole, own)| whole - own));
            // Each step of LDLᵀ takes out one equation.
            for i in 0..side {
                let (pivot, size) = (cavity[i * side + i], whole[i * side + i].abs());
                if pivot < -IMPROPER * size {
                    return Err(NoMessage::ImproperCavity);
                } else if pivot <= FLAT * size {
                    continue;
                }
                row.clear();
                row.resize(triangle.width, 0.0);
                (i..side).for_each(|j| row[start + j] = cavity[i * side + j] / pivot);
                add_outer_product(cavity, -pivot, &row[start..start + side]);
                triangle.absorb(row, pivot.recip());
                if count == legs.len() {
                    ln_constant += 0.5 * (LN_TWO_PI - pivot.ln());
                }
            }
        }
        Ok(ln_constant)
    }

    /// Takes in one of the factor's equations. Gives the variance of what is left of it in `room.row`, if anything is.
    fn absorb_row(&self, row: usize, room: &mut Elimination) -> Option<f64> {
        room.row.clear();
        room.legs.iter().for_each(|leg| room.row.extend_from_slice(self.rows.leg(row, &leg.terms).1));
        room.triangle.absorb(&mut room.row, self.variances[row])
    }

    /// Renews the messages of one group, and with them the nodes' precisions.
    pub fn update(
        &mut self,
        group: usize,
        nodes: &Nodes,
        precisions: &mut [f64],
        room: &mut Elimination,
    ) -> Result<(), NoMessage> {
        self.find_legs(group, nodes, &mut room.legs);
        let mut outcome = Ok(());
        for _ in 0..room.legs.len() {
            // Each leg has its turn as the last, which is the one that is not eliminated.
            room.legs.rotate_left(1);
            let target = room.legs[room.legs.len() - 1].clone();
            if let Err(fault) = self.absorb_cavities(room.legs.len() - 1, nodes, precisions, room) {
                outcome = Err(fault);
                continue;
            }
            room.message.clear();
            room.message.resize(target.message.len(), 0.0);
            for row in self.rows_of(group) {
                let Some(variance) = self.absorb_row(row, room) else { continue };
                let left = &room.row[room.triangle.unknowns..];
                if variance > 0.0 {
                    add_outer_product(&mut room.message, variance.recip(), left);
                } else if left.iter().any(|&entry| entry != 0.0) {
                    return Err(NoMessage::Infinite(target.node));
                }
            }
            let count = self.count_of(group);
            let messages = self.messages[target.message].iter_mut().zip(&room.message);
            for (precision, (old, &new)) in precisions[nodes.block(target.node)].iter_mut().zip(messages) {
                *precision = (*precision - count * *old) + count * new;
                *old = new;
            }
        }
        outcome
    }

    /// Writes the quadratic of each row. One without noise is enforced by the method of multipliers: its slope is the multiplier,
    /// and its precision a penalty. Gives the most by which such a row is missed, in standard deviations.
    pub fn renew_quadratics(&mut self, nodes: &Nodes, covariances: &[f64]) -> f64 {
        /// Each step shrinks the miss by about this.
        const PENALTY: f64 = 1e6;
        let mut worst_miss = 0.0_f64;
        for (row, &variance) in self.variances.iter().enumerate() {
            let value = self.rows.values[row];
            if variance > 0.0 {
                self.rows.precisions[row] = variance.recip();
                self.rows.slopes[row] = -value / variance;
                continue;
            }
            let spread_of = |leg| {
                let (first, coefficients) = self.rows.leg(row, leg);
                let lines = covariances[nodes.corner(first)..].chunks_exact(coefficients.len());
                coefficients.iter().zip(lines).map(|(entry, line)| entry * inner(line, coefficients)).sum::<f64>()
            };
            let spread: f64 = self.rows.legs.iter().map(spread_of).sum();
            self.rows.precisions[row] = PENALTY / spread;
            self.rows.slopes[row] -= PENALTY / spread * value;
            worst_miss = worst_miss.max(value.abs() / spread.sqrt());
        }
        worst_miss
    }

    /// Their share of the ln evidence: for each, the ln of the integral of the factor times its cavities, less the ln integrals of
    /// its nodes. It is NaN if a cavity is improper.
    pub fn ln_evidence(&self, nodes: &Nodes, precisions: &[f64], ln_integrals: &[f64]) -> f64 {
        let ln_peak = |variance: f64| if variance > 0.0 { -0.5 * (LN_TWO_PI + variance.ln()) } else { 0.0 };
        let misfit = |row: usize| match self.variances[row] {
            0.0 => 0.0,
            variance => 0.5 * self.rows.values[row] * self.rows.values[row] / variance,
        };
        let mut room = Elimination::default();
        let mut of_group = |group: usize| {
            if !self.has_messages() {
                return self.rows_of(group).map(|row| ln_peak(self.variances[row])).sum();
            }
            self.find_legs(group, nodes, &mut room.legs);
            let ln_cavities = self.absorb_cavities(room.legs.len(), nodes, precisions, &mut room).unwrap_or(f64::NAN);
            let ln_peaks: f64 =
                self.rows_of(group).filter_map(|row| self.absorb_row(row, &mut room)).map(ln_peak).sum();
            let of_nodes: f64 = room.legs.iter().map(|leg| ln_integrals[leg.node]).sum();
            ln_cavities + ln_peaks + room.triangle.ln_scale - of_nodes
        };
        let groups = 0..self.instances.len();
        groups
            .map(|group| self.count_of(group) * (of_group(group) - self.rows_of(group).map(misfit).sum::<f64>()))
            .sum()
    }
}

/// For each node, ln ∫ exp(-dᵀ · precision · d / 2).
pub fn ln_integrals(nodes: &Nodes, precisions: &[f64]) -> Vec<f64> {
    let mut factors = precisions.to_vec();
    let of_node = |node| {
        let side = nodes.unknowns(node).len();
        0.5 * (side as f64 * LN_TWO_PI - cholesky::factor(&mut factors[nodes.block(node)], side).unwrap_or(f64::NAN))
    };
    (0..nodes.len()).map(of_node).collect()
}
