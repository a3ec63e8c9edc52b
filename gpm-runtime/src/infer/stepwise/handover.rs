//! A filter's belief, between the form of a [`Stream`] and the [general one](Past).
//!
//! The general form has only what is hidden, and its Gaussian is equations. If x = mean + U e, those are U⁻¹ (x - mean) = e.

use std::sync::Arc;

use gpm_core::ir::VariableId;
use gpm_core::step::{Component, Net};

use super::{Stream, gather};
use crate::Error;
use crate::evidence::{Case, Column, Findings};
use crate::infer::Distribution;
use crate::infer::exact::unrolled::{Branch, Carried};
use crate::infer::filter::Past;
use crate::infer::gaussian::kept::KeptReals;
use crate::math::{Stiffness, Triangle, Wide};
use crate::step::frame::{Mark, Seen};
use crate::step::{Belief, Soundness, root_of};

/// Equations whose variances are further apart than this are marked as stiff.
const STIFF: f64 = 1e8;
/// A covariance has a root that is right to its last few digits if this share of each variance is its own.
const LEAST_SHARE: f64 = 1e-4;
/// The variances that a stream starts from.
const MODERATE: std::ops::RangeInclusive<f64> = 1e-120..=1e120;

/// A stream's past, after some steps.
#[derive(Clone, Copy)]
struct Window<'a> {
    net: &'a Net,
    frames: &'a [f64],
    steps: usize,
}

impl<'a> Window<'a> {
    /// What is known of a node, whose lag counts from the last step.
    fn seen(self, node: usize) -> Seen<'a> {
        let (variable, lag) = self.net.split(node);
        Seen::of(&self.frames[lag * self.net.lengths.frame..], variable)
    }

    /// The entries of the belief that agree with the evidence, in the order of the general form.
    fn open_entries(self) -> Vec<usize> {
        let nodes = self.net.tables[self.net.plan_of(self.steps - 1).root].nodes;
        let mut entries = vec![0];
        for (&node, &card) in nodes.of(&self.net.nodes).iter().zip(nodes.of(&self.net.cards)) {
            let states = self.seen(node).state().map_or(0..card, |state| state..state + 1);
            entries = entries.iter().flat_map(|entry| states.clone().map(move |state| entry * card + state)).collect();
        }
        entries
    }

    fn belief_len(self) -> usize {
        self.net.tables[self.net.plan_of(self.steps - 1).root].place.len
    }

    fn components(self) -> &'a [Component] {
        self.net.plan_of(self.steps - 1).components.of(&self.net.components)
    }

    /// Each coordinate of a component's state that later steps read: its position there, and its node and coordinate.
    fn remembered(self, component: &Component) -> Vec<(usize, usize, usize)> {
        let nodes = component.state.of(&self.net.nodes)[component.forgotten..].iter();
        let coordinates = nodes.flat_map(|&node| (0..self.net.split(node).0.width).map(move |at| (node, at)));
        let placed = (component.kalman.forgotten..).zip(coordinates).map(|(position, (node, at))| (position, node, at));
        placed.filter(|&(_, node, _)| self.net.split(node).1 < self.steps).collect()
    }

    /// The position of a coordinate among those that the general form carries, if it is hidden.
    fn carried_position(self, carried: &Carried, node: usize, coordinate: usize) -> Option<usize> {
        let lag = self.net.split(node).1;
        let element = (node - lag * self.net.variables.len(), self.steps - 1 - lag);
        carried.coordinates.iter().position(|&hidden| hidden == (element, coordinate))
    }

    fn case(self, lag: usize) -> Case {
        let column = |(id, variable): (VariableId, &gpm_core::step::Variable)| -> Option<Arc<Column>> {
            let seen = self.seen(lag * self.net.variables.len() + id);
            let mut column = Column { is_set: vec![true; usize::from(seen.mark() == Mark::SET)], ..Column::default() };
            match (seen.mark(), variable.card) {
                (Mark::UNSEEN, _) => return None,
                (_, 0) => column.reals = seen.numbers.to_vec(),
                (Mark::PARTLY, _) => column.weights = seen.numbers.to_vec(),
                _ => column.states = vec![seen.state()? as u32],
            }
            if variable.is_vector || !column.weights.is_empty() {
                column.shape.push(seen.numbers.len());
            }
            Some(column.sealed())
        };
        Case { columns: self.net.variables.iter().enumerate().map(column).collect(), ..Case::default() }
    }

    fn equations(self, carried: &Carried, gaussians: &[f64]) -> Triangle {
        let size = carried.coordinates.len();
        let mut triangle = Triangle::default();
        triangle.reset(size, size + 1);
        for component in self.components() {
            let n = component.kalman.states;
            let (mean, root) = gaussians[component.past..][..n * (1 + n)].split_at(n);
            let place = |(at, node, coordinate)| Some((at, self.carried_position(carried, node, coordinate)?));
            let hidden: Vec<(usize, usize)> = self.remembered(component).into_iter().filter_map(place).collect();
            for (first, &(i, row)) in hidden.iter().enumerate() {
                // This row of U⁻¹ times U is the same row of the identity.
                let mut inverse = vec![1.0];
                for &(k, _) in &hidden[first + 1..] {
                    let product = hidden[first..].iter().zip(&inverse).map(|(&(j, _), entry)| entry * root[k * n + j]);
                    inverse.push(0.0 - product.sum::<f64>());
                }
                let row_of_triangle = &mut triangle.rows[row * (size + 1)..][..=size];
                for (&(k, column), &coefficient) in hidden[first..].iter().zip(&inverse) {
                    row_of_triangle[column] = coefficient;
                    row_of_triangle[size] -= coefficient * mean[k];
                }
                row_of_triangle[row] = root[i * n + i];
            }
        }
        let variances = (0..size).map(|i| triangle.variance(i)).filter(|&variance| variance > 0.0);
        if variances.clone().fold(0.0, f64::max) > STIFF * variances.fold(f64::INFINITY, f64::min) {
            triangle.stiffness = Stiffness::Mixed;
        }
        triangle
    }

    /// Writes a component's mean and root, unless its covariance has too few digits for that.
    fn adopt_gaussian(
        self,
        component: &Component,
        carried: &Carried,
        [means, cov]: [&[f64]; 2],
        gaussian: &mut [f64],
    ) -> Option<()> {
        let n = component.kalman.states;
        let (mean, root) = gaussian[..n * (1 + n)].split_at_mut(n);
        let mut hidden = Vec::new();
        for (at, node, coordinate) in self.remembered(component) {
            let position = self.carried_position(carried, node, coordinate);
            mean[at] = position.map_or(self.seen(node).numbers[coordinate], |position| means[position]);
            hidden.extend(position.map(|position| (at, position)));
        }
        let mut own = vec![0.0; n * n];
        for (&(i, row), &(j, column)) in hidden.iter().flat_map(|a| hidden.iter().map(move |b| (a, b))) {
            own[i * n + j] = cov[row * means.len() + column];
        }
        let is_sound =
            own.iter().chain(&*mean).all(|number| number.is_finite()) && root_of(&own, n, root) == Soundness::Sound;
        let has_digits = |i: usize| root[i * n + i] >= LEAST_SHARE * own[i * n + i];
        (is_sound && (0..n).all(has_digits)).then_some(())
    }
}

/// Whether plain floats hold every variance with room to spare.
fn is_moderate(reals: &KeptReals) -> bool {
    let is_moderate = |variance: Wide| variance.is_zero() || MODERATE.contains(&variance.to_f64());
    match reals {
        KeptReals::Plain(triangle) => (0..triangle.unknowns).all(|i| is_moderate(triangle.variance(i).into())),
        KeptReals::Pivoted(pivoted) => pivoted.pivots.iter().all(|pivot| is_moderate(pivot.equation.noise())),
        KeptReals::Moments { .. } => false,
    }
}

impl Stream {
    /// Its belief after some `steps`, which had this score, in the general form.
    pub fn to_general(&self, distribution: &Distribution, steps: usize, ln_score: f64) -> Result<Past, Error> {
        let mut past = Past { steps, ln_score, ..Past::default() };
        if steps == 0 {
            return Ok(past);
        }
        let net = &*self.stepwise.net;
        let (frames, numbers) = self.past(steps).split_at(net.lengths.belief());
        let window = Window { net, frames, steps };
        past.window = (0..steps.min(net.plans.len() - 1)).rev().map(|lag| window.case(lag)).collect();
        past.globals = Some(Case::of(distribution.model.ir()));
        past.carried = past.implied_carried(distribution)?;
        let ln = window.open_entries().into_iter().map(|entry| Belief::ln_weight(numbers, entry)).collect();
        let equations = match past.carried.coordinates.len() {
            0 => KeptReals::default(),
            _ => KeptReals::Plain(window.equations(&past.carried, numbers)),
        };
        past.branches = vec![Branch { ln, equations }];
        Ok(past)
    }

    /// Writes the frames of a general belief, and zeros after them.
    fn adopt_frames(&mut self, distribution: &Distribution, past: &Past) -> Option<()> {
        let stepwise = self.stepwise.clone();
        let net = &*stepwise.net;
        let numbers = self.past_mut(past.steps);
        numbers.fill(0.0);
        let cells = vec![crate::evidence::Cell::Unseen; net.variables.len()];
        for (case, frame) in past.window.iter().rev().zip(numbers.chunks_exact_mut(net.lengths.frame)) {
            let mut seen = Findings::of_cells(distribution.schema(), &cells);
            seen.case = Some(case);
            gather::only_element(net, seen, frame)?;
            if net.variables.iter().any(|variable| Seen::of(frame, variable).mark() == Mark::INVALID) {
                return None;
            }
        }
        Some(())
    }

    /// Takes over a general belief, if that is one table and one Gaussian that a root can hold.
    pub fn adopt(&mut self, distribution: &Distribution, past: &Past) -> Option<()> {
        let [Branch { ln, equations }] = &past.branches[..] else { return None };
        self.adopt_frames(distribution, past).filter(|()| is_moderate(equations))?;
        if past.steps == 0 {
            return Some(());
        }
        let stepwise = self.stepwise.clone();
        let net = &*stepwise.net;
        let (frames, numbers) = self.past_mut(past.steps).split_at_mut(net.lengths.belief());
        let window = Window { net, frames, steps: past.steps };
        let mut ln_weights = vec![f64::NEG_INFINITY; window.belief_len()];
        window.open_entries().into_iter().zip(ln).for_each(|(entry, &ln)| ln_weights[entry] = ln);
        Belief::write(&ln_weights, numbers).ok()?;
        let has_reals = !past.carried.coordinates.is_empty();
        let (means, cov) = if has_reals { (equations.means(), equations.cov()) } else { Default::default() };
        let adopt = |component: &Component| {
            window.adopt_gaussian(component, &past.carried, [&means, &cov], &mut numbers[component.past..])
        };
        window.components().iter().try_for_each(adopt)
    }

    /// All that it holds after some steps, but for their evidence.
    #[cfg(feature = "serde")]
    pub fn numbers(&self, steps: usize) -> &[f64] {
        &self.past(steps)[self.stepwise.net.lengths.belief()..]
    }

    /// Takes such numbers back, if the general belief is just what they give.
    #[cfg(feature = "serde")]
    pub fn restore(&mut self, distribution: &Distribution, past: &Past, saved: &[f64]) -> Option<()> {
        self.adopt_frames(distribution, past).filter(|()| past.steps > 0)?;
        let stepwise = self.stepwise.clone();
        let net = &*stepwise.net;
        let (frames, numbers) = self.past_mut(past.steps).split_at_mut(net.lengths.belief());
        let window = Window { net, frames, steps: past.steps };
        let is_gaussian = |component: &Component| {
            let n = component.kalman.states;
            let gaussian = &saved[component.past..][..n * (1 + n)];
            gaussian.iter().all(|number| number.is_finite()) && (0..n).all(|i| gaussian[n + i * n + i] >= 0.0)
        };
        let is_valid = saved.len() == numbers.len()
            && (0..window.belief_len()).all(|entry| Belief::ln_weight(saved, entry) <= 1e-9)
            && window.components().iter().all(is_gaussian);
        if !is_valid {
            return None;
        }
        numbers.copy_from_slice(saved);
        let given = self.to_general(distribution, past.steps, past.ln_score).ok()?;
        let [own, other] = [&given, past].map(|past| &past.branches[..]);
        let has_no_reals = past.carried.coordinates.is_empty();
        matches!((own, other), ([a], [b]) if a.ln == b.ln && (has_no_reals || a.equations == b.equations)).then_some(())
    }
}
