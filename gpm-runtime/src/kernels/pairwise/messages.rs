//! The messages of belief propagation and TRW-S along the arcs of a field, as energies whose least is 0.
//!
//! A site's *belief* is its energies plus all its messages. Its *cavity* towards a neighbour is the belief without that
//! neighbour's message. `AnySender` turns a cavity into a max-product message, or by a `Summer` into a sum-product one.

use fearless_simd::{Simd, SimdBase, f64x4};

use super::Field;
use super::adjacency::Facing;
use super::mailboxes::{LANES, Turn};
use super::turns::{Renewal, Sender, padded};
use crate::math::{add_scaled, exp, inner, ln_sum_exp, smaller, smallest, sum};

/// A sum above this has lost nothing that matters to underflow.
const SOUND: f64 = 1e-250;
/// A truncated-linear message looks at the labels this far to each side, if its cap is within that reach.
const WINDOW: usize = 8;

/// Sends along any edges. Its rows are padded to whole vectors, with labels of infinite energy.
pub struct AnySender<'a> {
    field: &'a Field,
    /// Max-product has none.
    summer: Option<&'a Summer>,
    belief: Vec<f64>,
    /// With [`WINDOW`] more such labels at each end.
    cavity: Vec<f64>,
    /// The new message, whose padding is 0.
    fresh: Vec<f64>,
    /// 1 for each label, and 0 for the padding.
    is_label: Vec<f64>,
    /// Room for the summer.
    weights: Vec<f64>,
}

#[inline(always)]
fn load<S: Simd>(simd: S, numbers: &[f64], start: usize) -> f64x4<S> {
    f64x4::from_slice(simd, &numbers[start..start + LANES])
}

/// Subtracts the least, and gives it.
#[inline(always)]
fn level(energies: &mut [f64]) -> f64 {
    let least = smallest(energies);
    energies.iter_mut().for_each(|energy| *energy -= least);
    least
}

impl<'a> AnySender<'a> {
    pub fn new(field: &'a Field, summer: Option<&'a Summer>) -> Self {
        let width = field.k.next_multiple_of(LANES);
        Self {
            field,
            summer,
            belief: vec![0.0; width],
            cavity: vec![f64::INFINITY; width + 2 * WINDOW],
            fresh: vec![0.0; width],
            is_label: (0..width).map(|label| f64::from(label < field.k)).collect(),
            weights: vec![0.0; field.k],
        }
    }

    /// Sets the cavity to `share` of the belief without one message, and gives its least energy.
    #[inline(always)]
    fn leave_out<S: Simd>(&mut self, simd: S, message: &[f64], share: f64) -> f64 {
        let mut least = f64x4::splat(simd, f64::INFINITY);
        let terms = self.belief.as_chunks::<LANES>().0.iter().zip(message.as_chunks::<LANES>().0);
        for (cavity, (belief, message)) in self.cavity[WINDOW..].as_chunks_mut::<LANES>().0.iter_mut().zip(terms) {
            let energies = f64x4::from_slice(simd, belief) * share - f64x4::from_slice(simd, message);
            energies.store_slice(cavity);
            least = least.min(energies);
        }
        least.reduce_min()
    }

    /// `fresh[j] = minᵢ (cavity[i] + weight · min(|i - j|, cap)) - least`
    #[inline(always)]
    fn minimise_by_distance<S: Simd>(&mut self, simd: S, weight: f64, cap: f64, least: f64) {
        let fits_window = cap <= (WINDOW + 1) as f64;
        let distances = if fits_window { 1..cap.ceil() as usize } else { 1..1 };
        let outputs = self.fresh.as_chunks_mut::<LANES>().0.iter_mut().zip(self.is_label.as_chunks::<LANES>().0);
        for (start, (message, is_label)) in (WINDOW..).step_by(LANES).zip(outputs) {
            let mut best = load(simd, &self.cavity, start) - least;
            for distance in distances.clone() {
                let nearer = load(simd, &self.cavity, start - distance).min(load(simd, &self.cavity, start + distance));
                best = best.min((nearer - least) + weight * distance as f64);
            }
            best.min(f64x4::from_slice(simd, is_label) * (weight * cap)).store_slice(message);
        }
        if !fits_window {
            distance_transform(&mut self.fresh[..self.field.k], weight);
        }
    }
}

impl<S: Simd> Sender<S> for AnySender<'_> {
    #[inline(always)]
    fn gather(&mut self, simd: S, turn: &Turn<'_>) {
        let energies = self.field.unary(turn.site);
        let belief = self.belief.as_chunks_mut::<LANES>().0;
        for (vector, belief) in belief.iter_mut().enumerate() {
            padded(simd, energies, vector).store_slice(belief);
        }
        for slot in 0..turn.arcs().len() {
            for (belief, message) in belief.iter_mut().zip(turn.incoming(slot).as_chunks::<LANES>().0) {
                (f64x4::from_slice(simd, belief) + f64x4::from_slice(simd, message)).store_slice(belief);
            }
        }
    }

    #[inline(always)]
    fn least(&self) -> f64 {
        smallest(&self.belief)
    }

    #[inline(always)]
    fn send(&mut self, simd: S, turn: &mut Turn<'_>, slot: usize, share: f64, renewal: &mut Renewal<S>) -> f64 {
        let field = self.field;
        let arc = turn.arcs()[slot];
        let bond = &field.bonds[arc.bond()];
        let least = self.leave_out(simd, turn.incoming(slot), share);
        let cavity = &self.cavity[WINDOW..][..field.k];
        let fresh = &mut self.fresh[..field.k];
        let taken_off = match (self.summer, bond.cap) {
            (Some(summer), _) => summer.sum(arc.bond(), arc.facing(field), cavity, &mut self.weights, fresh),
            (None, None) => minimise_by_table(arc.facing(field), cavity, fresh),
            (None, Some(cap)) => {
                self.minimise_by_distance(simd, bond.weight(arc.edge as usize), cap, least);
                least
            }
        };
        let kept = turn.outgoing(slot).as_chunks_mut::<LANES>().0;
        for (kept, fresh) in kept.iter_mut().zip(self.fresh.as_chunks::<LANES>().0) {
            renewal.renew(simd, kept, f64x4::from_slice(simd, fresh));
        }
        taken_off
    }
}

/// `energies[j] = minᵢ (energies[i] + weight · |i - j|)`, by a scan each way (Felzenszwalb and Huttenlocher, 2006).
#[inline(never)]
fn distance_transform(energies: &mut [f64], weight: f64) {
    let spread = |before: f64, entry: &mut f64| {
        *entry = smaller(*entry, before + weight);
        *entry
    };
    energies.iter_mut().fold(f64::INFINITY, spread);
    energies.iter_mut().rfold(f64::INFINITY, spread);
}

/// `message[j] = minᵢ (cavity[i] + energy(i, j))`, less what is returned.
#[inline(always)]
fn minimise_by_table(edge: Facing<'_>, cavity: &[f64], message: &mut [f64]) -> f64 {
    message.fill(f64::INFINITY);
    for (i, &cost) in cavity.iter().enumerate() {
        if edge.strides[1] == 1 {
            let row = message.iter_mut().zip(&edge.table[i * edge.strides[0]..]);
            row.for_each(|(entry, energy)| *entry = smaller(*entry, cost + edge.weight * energy));
        } else {
            let row = message.iter_mut().enumerate();
            row.for_each(|(j, entry)| *entry = smaller(*entry, cost + edge.energy(i, j)));
        }
    }
    level(message)
}

/// `sums[j] = Σᵢ weights[i] · exp(-weight · min(|i - j|, cap))`, by sliding a window each way.
#[inline(always)]
fn slide(weights: &[f64], weight: f64, cap: f64, sums: &mut [f64]) {
    let k = weights.len();
    let floor = exp(-weight * cap);
    let total = sum(weights);
    sums.iter_mut().zip(weights).for_each(|(sum, at_j)| *sum = floor * total + (1.0 - floor) * at_j);
    if cap <= 1.0 {
        return;
    }
    let width = cap.ceil() as usize;
    let decay = exp(-weight);
    let leaving = exp(-weight * width as f64);
    for is_reversed in [false, true] {
        let at = |step: usize| if is_reversed { k - 1 - step } else { step };
        // The sums over the window, with and without the decay.
        let (mut geometric, mut plain) = (0.0, 0.0);
        for step in 1..k {
            let new = weights[at(step - 1)];
            let old = step.checked_sub(width).map_or(0.0, |step| weights[at(step)]);
            geometric = decay * (geometric + new) - leaving * old;
            plain = plain + new - old;
            sums[at(step)] += geometric - floor * plain;
        }
    }
}

/// A bond's one table as plain numbers.
struct LinearTable {
    /// exp(`least` - energy)
    entries: Vec<f64>,
    least: f64,
}

/// Computes sum-product messages.
pub struct Summer {
    /// For each bond, if its edges share a table that has no cap.
    tables: Vec<Option<LinearTable>>,
}

impl Summer {
    pub fn new(field: &Field) -> Self {
        let tables = field.bonds.iter().map(|bond| {
            (bond.is_uniform(field.k) && bond.cap.is_none()).then(|| {
                let mut table: Vec<_> = bond.tables.iter().map(|energy| bond.weights[0] * energy).collect();
                let least = level(&mut table);
                LinearTable { entries: table.into_iter().map(|energy| exp(-energy)).collect(), least }
            })
        });
        Self { tables: tables.collect() }
    }

    /// `message[j] = -ln Σᵢ exp(-cavity[i] - energy(i, j))`, less what is returned. `weights` is room for a row.
    #[inline(always)]
    pub fn sum(&self, bond: usize, edge: Facing<'_>, cavity: &[f64], weights: &mut [f64], message: &mut [f64]) -> f64 {
        let k = cavity.len();
        let mut least = smallest(cavity);
        weights.iter_mut().zip(cavity).for_each(|(weight, cost)| *weight = exp(least - cost));
        message.fill(0.0);
        if let Some(cap) = edge.bond.cap {
            slide(weights, edge.weight, cap, message);
        } else if let Some(table) = &self.tables[bond] {
            least += table.least;
            for (index, row) in table.entries.chunks_exact(k).enumerate() {
                match edge.strides[1] {
                    1 => add_scaled(message, weights[index], row),
                    _ => message[index] = inner(weights, row),
                }
            }
        }
        for (j, entry) in message.iter_mut().enumerate() {
            // An entry that underflowed, or that neither fast way has filled in, is taken in logarithms.
            let terms = cavity.iter().enumerate().map(|(i, cost)| least - cost - edge.energy(i, j));
            *entry = if *entry > SOUND { -entry.ln() } else { -ln_sum_exp(terms) };
        }
        least + level(message)
    }
}
