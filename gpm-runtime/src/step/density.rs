//! A component that is one density, whose real parents are known and whose child is known or is a whole gap.

use gpm_core::ir::Family;
use gpm_core::step::{Component, Net, Slot, Span, Term};

use super::answer::mix;
use super::frame::{Mark, Window, as_float};
use super::{Answer, Planned, Step, Stop, cut};

/// The set of a term's parameters that one entry of its component's table chooses, along with the givens.
#[inline(always)]
pub(super) fn set_of(net: &Net, window: Window<'_>, component: &Component, term: &Term, entry: usize) -> usize {
    if term.is_aligned { entry } else { unaligned_set(net, window, component, term, entry) }
}

fn unaligned_set(net: &Net, window: Window<'_>, component: &Component, term: &Term, entry: usize) -> usize {
    let state_of = |node: usize| {
        let mut switches = states_at(net, component, entry);
        switches.find(|&(switch, _)| switch == node).map_or_else(|| window.of(node).state(), |(_, state)| Some(state))
    };
    let nodes = term.nodes.of(&net.nodes).iter().zip(term.nodes.of(&net.cards));
    nodes.fold(0, |set, (&node, card)| set * card + state_of(node).unwrap_or(0))
}

/// Each of a component's switches, and its state at an entry of the table.
pub(super) fn states_at(net: &Net, component: &Component, mut entry: usize) -> impl Iterator<Item = (usize, usize)> {
    let switches = net.tables[component.table].nodes;
    switches.of(&net.nodes).iter().zip(switches.of(&net.cards)).rev().map(move |(&node, &card)| {
        let state = entry % card;
        entry /= card;
        (node, state)
    })
}

/// One set of a `Normal` or a `DiagonalNormal`.
pub(super) struct NormalSet<'a> {
    pub mean: &'a [f64],
    /// A row for each coordinate of the child.
    pub weights: &'a [f64],
    /// As it is written: a matrix, or its diagonal.
    cov: &'a [f64],
    ln_peak: f64,
    pub is_diagonal: bool,
    /// With cov = U D Uᵀ: D, its inverse, and the columns of U.
    pub variances: &'a [f64],
    precisions: &'a [f64],
    pub root: &'a [f64],
}

impl<'a> NormalSet<'a> {
    #[inline(always)]
    pub fn of(slot: &Slot, values: &'a [f64], set: usize) -> Self {
        let width = slot.outputs;
        let written = &slot.written.of(values)[set * slot.block_len..][..slot.block_len];
        let derived = &slot.derived.of(values)[set * slot.derived_len..][..slot.derived_len];
        let (mean, rest) = written.split_at(width);
        let (weights, cov) = rest.split_at(width * slot.inputs);
        let (header, rest) = derived.split_at(Slot::NORMAL_HEADER);
        let (variances, rest) = rest.split_at(width);
        let (precisions, root) = rest.split_at(width);
        let is_diagonal = root.len() <= 1 || header[1] == 1.0;
        Self { mean, weights, cov, ln_peak: header[0], is_diagonal, variances, precisions, root }
    }

    #[inline(always)]
    pub fn covariance(&self, i: usize, j: usize) -> f64 {
        match self.is_diagonal {
            true if i == j => self.variances[i],
            true => 0.0,
            // What is written may be symmetric only up to rounding.
            false => self.cov[i.min(j) * self.mean.len() + i.max(j)],
        }
    }

    /// Writes mean + weights · inputs.
    #[inline(always)]
    fn centre(&self, inputs: &[f64], centre: &mut [f64]) {
        for (i, centre) in centre.iter_mut().enumerate() {
            let weights = &self.weights[i * inputs.len()..][..inputs.len()];
            *centre = self.mean[i] + weights.iter().zip(inputs).fold(-0.0, |sum, (weight, input)| sum + weight * input);
        }
    }

    /// U⁻¹ · (child - centre) has independent coordinates.
    #[inline(always)]
    fn ln_density(&self, inputs: &[f64], child: &[f64], residual: &mut [f64]) -> f64 {
        let width = child.len();
        self.centre(inputs, residual);
        residual.iter_mut().zip(child).for_each(|(residual, value)| *residual = value - *residual);
        if !self.is_diagonal {
            for k in (1..width).rev() {
                let (earlier, noise) = residual.split_at_mut(k);
                earlier.iter_mut().zip(&self.root[k * width..]).for_each(|(entry, share)| *entry -= share * noise[0]);
            }
        }
        let squares = residual.iter().zip(self.precisions).fold(-0.0, |sum, (e, precision)| sum + e * precision * e);
        self.ln_peak - 0.5 * squares
    }
}

/// ln count!
#[inline]
fn ln_factorial(count: f64) -> f64 {
    /// Every factorial up to this one is a float exactly.
    const EXACT: usize = 22;
    const FACTORIALS: [f64; EXACT + 1] = {
        let (mut factorials, mut n) = ([1.0; EXACT + 1], 2);
        while n <= EXACT {
            factorials[n] = factorials[n - 1] * n as f64;
            n += 1;
        }
        factorials
    };
    FACTORIALS.get(count as usize).map_or_else(|| libm::lgamma(count + 1.0), |&exact| crate::plain::float::ln(exact))
}

impl<'a, P: Planned<'a>> Step<'a, P> {
    /// Copies a term's real parents to the start of its component's row. Says whether they are all known.
    #[inline(always)]
    fn read_parents(&mut self, component: &Component, term: &Term) -> bool {
        let mut end = component.work + Component::NOTES;
        let mut are_known = true;
        for &parent in term.parents.of(&self.planned.net().nodes) {
            let seen = self.window.of(parent);
            are_known &= seen.is_known();
            self.work[end..][..seen.numbers.len()].copy_from_slice(seen.numbers);
            end += seen.numbers.len();
        }
        are_known
    }

    /// Moves the state of an autoregression on by the child's value. Says whether all of it is known.
    #[inline(always)]
    fn shift_state(&mut self, component: &Component, child: &[f64]) -> bool {
        let n = component.kalman.states;
        let (last_mean, last_root) = self.last[component.past..][..n * (1 + n)].split_at(n);
        let (mean, root) = self.next[component.past..][..n * (1 + n)].split_at_mut(n);
        let (older, newest) = mean.split_at_mut(n - child.len());
        older.copy_from_slice(&last_mean[child.len()..]);
        newest.copy_from_slice(child);
        root.fill(0.0);
        (0..n).all(|i| last_root[i * (n + 1)] == 0.0)
    }

    /// Writes the ln density under each state of the switches. Says whether that is all that there is to integrate.
    #[inline(always)]
    pub(super) fn integrate_density(&mut self, component: &Component) -> bool {
        let net = self.planned.net();
        let term = &net.terms[component.terms.start];
        let slot = &net.slots[term.slot];
        let child = self.window.of(term.child);
        if !self.read_parents(component, term) {
            return false;
        }
        if component.has_memory() && !(child.is_known() && self.shift_state(component, child.numbers)) {
            return false;
        }
        if self.is_set(term.child) || (child.mark() == Mark::UNSEEN && !slot.is_opaque) {
            self.ln_table(component.table).fill(0.0);
            return true;
        }
        let is_softmax = matches!(slot.family, Family::Softmax);
        if !child.is_known() && !is_softmax {
            return false;
        }

        let (window, values) = (self.window, self.values);
        let entries = net.tables[component.table].place.len;
        let mut is_regular = true;
        if term.is_aligned && matches!((slot.family, slot.inputs, slot.outputs), (Family::Normal, 0, 1)) {
            // The usual reading needs no loop for its coordinates.
            let table = self.ln_table(component.table);
            let (sets, derived) =
                (slot.written.of(values).as_chunks::<2>().0, slot.derived.of(values).as_chunks::<5>().0);
            for ((ln_density, [mean, _]), [ln_peak, _, _, precision, _]) in table.iter_mut().zip(sets).zip(derived) {
                let residual = child.numbers[0] - mean;
                *ln_density = ln_peak - 0.5 * (residual * precision * residual);
                is_regular &= *ln_density < f64::INFINITY;
            }
            return is_regular;
        }
        let ln_constant = match slot.family {
            Family::Poisson if !slot.is_opaque => ln_factorial(child.numbers[0]),
            _ => 0.0,
        };
        for entry in 0..entries {
            let set = set_of(net, window, component, term, entry);
            let row = &mut self.work[component.work + Component::NOTES..][..slot.inputs + slot.outputs.max(1)];
            let ln_density = match slot.family {
                // The child is the last of its discrete nodes.
                Family::Softmax => {
                    row[slot.inputs] = (set % child.numbers.len()) as f64;
                    self.opaque.ln_density(term.slot, set / child.numbers.len(), row)
                }
                _ if slot.is_opaque => {
                    row[slot.inputs..].copy_from_slice(child.numbers);
                    self.opaque.ln_density(term.slot, set, row)
                }
                Family::Poisson => {
                    let (rate, ln_rate) = (slot.written.of(values)[set], slot.derived.of(values)[set]);
                    let count = child.numbers[0];
                    if count == 0.0 { -rate } else { count * ln_rate - rate - ln_constant }
                }
                _ => {
                    let (inputs, residual) = row.split_at_mut(slot.inputs);
                    NormalSet::of(slot, values, set).ln_density(inputs, child.numbers, residual)
                }
            };
            // A singular covariance gives infinity or NaN.
            is_regular &= ln_density < f64::INFINITY;
            self.ln_table(component.table)[entry] = ln_density;
        }
        is_regular
    }

    /// The moments of a gap, which is a mixture over the switches.
    #[inline(always)]
    pub(super) fn answer_density(&mut self, component: &Component, answer: &mut Answer<'_>) -> Result<(), Stop> {
        let net = self.planned.net();
        let term = &net.terms[component.terms.start];
        let (slot, variable) = (&net.slots[term.slot], &net.variables[term.child]);
        if slot.is_opaque || self.window.of(term.child).is_known() {
            return Ok(());
        }
        let weights = self.weigh_switches(component.table, component.derivative)?;
        let row = Span { start: component.work + Component::NOTES, len: slot.inputs + slot.outputs };
        let places = [weights.start..weights.start + weights.len, row.start..row.start + row.len];
        let Ok([weights, row]) = self.work.get_disjoint_mut(places) else {
            unreachable!("the layout keeps them apart")
        };
        let parts = if matches!(slot.family, Family::Poisson) { weights.len() * Component::MIXTURE_PART } else { 0 };
        let (mean, cov, parts) = answer.moments_and_parts(&net.lengths, variable, component, parts);
        let gap = Gap { net, component, window: self.window, values: self.values };
        let lengths = [weights.len(), row.len(), mean.len(), cov.len(), parts.len()];
        if P::IS_UNROLLED && lengths[0] + lengths[1] + lengths[2] + lengths[3] + lengths[4] <= MOST_COPIED {
            // The loop works on copies, so that its running index does not keep the whole step out of the registers.
            let mut copies = [0.0; MOST_COPIED];
            let [own_weights, own_row, own_mean, own_cov, own_parts] = cut(&mut copies, lengths);
            own_weights.copy_from_slice(weights);
            own_row.copy_from_slice(row);
            gap.mix_sets(own_weights, own_row, (own_mean, own_cov), own_parts);
            mean.copy_from_slice(own_mean);
            cov.copy_from_slice(own_cov);
            parts.copy_from_slice(own_parts);
        } else {
            gap.mix_sets(weights, row, (mean, cov), parts);
        }
        answer.check_is_finite(variable)
    }
}

/// The most numbers that unrolled code copies for a gap.
const MOST_COPIED: usize = 64;

/// A component that is one density, whose child is not observed.
#[derive(Clone, Copy)]
struct Gap<'a> {
    net: &'a Net,
    component: &'a Component,
    window: Window<'a>,
    values: &'a [f64],
}

impl Gap<'_> {
    /// Writes the moments under these weights of the switches, and a count's `parts`. The `row` starts with the real parents.
    #[inline(always)]
    fn mix_sets(self, weights: &[f64], row: &mut [f64], (mean, cov): (&mut [f64], &mut [f64]), parts: &mut [f64]) {
        let Self { net, component, window, values } = self;
        let term = &net.terms[component.terms.start];
        let slot = &net.slots[term.slot];
        let mut total = 0.0;
        for (entry, &weight) in weights.iter().enumerate() {
            if weight == 0.0 {
                continue;
            }
            let set = set_of(net, window, component, term, entry);
            if matches!(slot.family, Family::Poisson) {
                let rate = slot.written.of(values)[set];
                mix((mean, cov), &mut total, weight, &[rate], |_, _| rate);
                parts.as_chunks_mut().0[entry] = [as_float(term.child), weight, rate];
            } else {
                let normal = NormalSet::of(slot, values, set);
                let (inputs, centre) = row.split_at_mut(slot.inputs);
                normal.centre(inputs, centre);
                mix((mean, cov), &mut total, weight, centre, |i, j| normal.covariance(i, j));
            }
        }
    }
}
