//! The derivatives of N and R by every parameter of any model, from its tables written out instance by instance.

use std::collections::BTreeMap;
use std::ops::Range;

use super::entries::EntryKind;
use crate::Error;
use crate::explain::inquiry::Inquiry;
use crate::infer::exact::conflict;
use crate::infer::exact::unrolled::{Flat, FlatListing, Origin, first_entry};
use crate::infer::query::{Accumulator, Query, Scratch, Statistics};
use crate::kernels::log_tree::Gradient;
use crate::math::Wide;

/// A query takes about as long as this many multiplications for each table, and for each value of the model.
const WORK_PER_TABLE: f64 = 100.0;
const WORK_PER_VALUE: f64 = 20.0;

/// For N and then R, each over N + R.
pub type Pair = [Wide; 2];

/// Of one slot. Its coordinates are its entries, but a noisy-OR has a row of two for each chance.
#[derive(Debug, Clone, Default)]
pub struct SlotPartials {
    /// The derivative by each coordinate. For an energy or a weight, it is by minus that. It is empty if no instance matters.
    pub by_coordinate: Vec<Pair>,
    /// Whether some instance could have each coordinate in its product.
    pub is_read: Vec<bool>,
    /// How many instances that matter have each copy of the slot.
    pub uses: Vec<usize>,
    /// Of a noisy family, by the first coordinate of each.
    pub causes: BTreeMap<usize, Cause>,
}

/// The leak or one parent of a noisy factor. Every joint state draws from one of its rows, or from none.
#[derive(Debug, Clone)]
pub struct Cause {
    pub coordinates: Range<usize>,
    /// What the states in which it draws nothing add to N and R.
    pub idle: Pair,
}

#[derive(Debug)]
pub struct Partials {
    /// N and R themselves.
    pub shares: Pair,
    pub slots: Vec<SlotPartials>,
    /// About how many multiplications a query with other values takes.
    pub work_of_query: f64,
}

impl Partials {
    /// The evidence must be possible.
    pub fn of(inquiry: &Inquiry, state: usize) -> Result<Self, Error> {
        let case = inquiry.case()?;
        let query = Query::new(inquiry.distribution(), &case)?;
        let listing = FlatListing::new(&query, &|element| element == inquiry.target)?;
        let mut flat = Flat::new(&query, &listing, false)?;
        let weights = flat.add_weights(inquiry.target)?;
        let program = flat.program(false)?;

        let mut entries: Vec<_> = flat.leaves.ln.iter().map(|&ln| Wide::exp(ln)).collect();
        let gradients = [true, false].map(|is_for_state| {
            for (other, weight) in entries[weights.clone()].iter_mut().enumerate() {
                *weight = if (other == state) == is_for_state { Wide::ONE } else { Wide::ZERO };
            }
            program.differentiate(&entries, &flat.leaves.places)
        });
        let total = gradients[0].total + gradients[1].total;
        if total.is_zero() {
            return Err(conflict::explain(&query));
        }

        let overhead =
            WORK_PER_TABLE * flat.table_of.len() as f64 + WORK_PER_VALUE * inquiry.network.values().len() as f64;
        let mut partials = Self {
            shares: gradients.each_ref().map(|gradient| gradient.total / total),
            slots: blank_slots(&query, &listing)?,
            work_of_query: program.multiplications() + overhead,
        };
        for (side, gradient) in gradients.iter().enumerate() {
            partials.add_entries(&flat, &entries, gradient, side, total)?;
            partials.add_weights(&flat, &entries, gradient, side)?;
        }
        Ok(partials)
    }

    /// Adds the derivatives by what is an entry of some table as it stands.
    fn add_entries(
        &mut self,
        flat: &Flat<'_>,
        entries: &[Wide],
        gradient: &Gradient,
        side: usize,
        total: Wide,
    ) -> Result<(), Error> {
        let model = flat.query.model;
        for table in &flat.tables {
            let unscaled = Wide::exp(-table.ln_scale) / total;
            let mut add = |slot: usize, coordinate: usize, at: usize| {
                let is_energy = EntryKind::of(&model.slots[slot]) == Some(EntryKind::Energy);
                let derivative = gradient.by_entry[at] * if is_energy { entries[at] / total } else { unscaled };
                let SlotPartials { by_coordinate, is_read, .. } = &mut self.slots[slot];
                by_coordinate[coordinate][side] = by_coordinate[coordinate][side] + derivative;
                is_read[coordinate] = true;
            };
            match table.origin {
                Origin::Draws { slot, coordinate, skipped } => {
                    (coordinate..)
                        .zip(table.place.clone().skip(skipped))
                        .for_each(|(coordinate, at)| add(slot, coordinate, at));
                    let coordinates = coordinate..coordinate + table.place.len() - skipped;
                    let cause = Cause { coordinates, idle: [Wide::ZERO; 2] };
                    let idle = table.place.clone().take(skipped).map(|at| gradient.by_entry[at] * entries[at] / total);
                    self.slots[slot].causes.entry(coordinate).or_insert(cause).idle[side] = idle.sum();
                }
                Origin::Factor { instance, view } => {
                    let slot = model.ir().factors[instance.factor].slot;
                    let view = &flat.views[view];
                    if EntryKind::of(&model.slots[slot]) != Some(EntryKind::Weight)
                        && let Some(first) = first_entry(flat.query, instance, view)?
                    {
                        view.offsets
                            .iter()
                            .zip(table.place.clone())
                            .for_each(|(offset, at)| add(slot, first + offset, at));
                    }
                }
                Origin::Likelihood(_) | Origin::Other => {}
            }
        }
        Ok(())
    }

    /// Adds the derivatives by the weights of features. Each is the total times the expected sum of its feature.
    fn add_weights(
        &mut self,
        flat: &Flat<'_>,
        entries: &[Wide],
        gradient: &Gradient,
        side: usize,
    ) -> Result<(), Error> {
        let query = flat.query;
        let model = query.model;
        let has_weights = |(slot, partials): (_, &SlotPartials)| {
            EntryKind::of(slot) == Some(EntryKind::Weight) && !partials.by_coordinate.is_empty()
        };
        let is_wanted: Vec<_> = model.slots.iter().zip(&self.slots).map(has_weights).collect();
        if gradient.total.is_zero() || !is_wanted.contains(&true) {
            return Ok(());
        }
        let mut statistics = Statistics::new(model, &is_wanted, false);
        let mut accumulator = Accumulator::of_statistics(&mut statistics, 1.0, false);
        let mut scratch = Scratch::default();
        for table in &flat.tables {
            let Origin::Factor { instance, view } = table.origin else { continue };
            if is_wanted[model.ir().factors[instance.factor].slot] {
                let count = |at: usize| (gradient.by_entry[at] * entries[at] / gradient.total).to_f64();
                let counts: Vec<_> = table.place.clone().map(count).collect();
                flat.views[view].absorb(query, instance.run(), &counts, &mut accumulator, &mut scratch)?;
            }
        }
        for (id, slot) in model.slots.iter().enumerate().filter(|&(id, _)| is_wanted[id]) {
            let values = &query.distribution.values()[slot.layout.range.clone()];
            let sums = slot.as_table().sums(&statistics.0[id], values, |feature| feature);
            let SlotPartials { by_coordinate, is_read, .. } = &mut self.slots[id];
            for ((pair, is_read), &sum) in by_coordinate.iter_mut().zip(is_read).zip(sums.iter()) {
                pair[side] = Wide::from(sum) * self.shares[side];
                // Most sparse inputs are in no instance.
                *is_read |= sum != 0.0 || !model.has_sparse_inputs(id);
            }
        }
        Ok(())
    }
}

/// With zeros for each slot that has entries and some instance.
fn blank_slots(query: &Query<'_>, listing: &FlatListing) -> Result<Vec<SlotPartials>, Error> {
    let mut slots = vec![SlotPartials::default(); query.model.slots.len()];
    let mut bytes = 0.0;
    for instance in listing.instances(query) {
        let form = query.model.slot_of(instance.factor);
        let slot = &mut slots[query.model.ir().factors[instance.factor].slot];
        if EntryKind::of(form).is_none() {
            continue;
        }
        if slot.uses.is_empty() {
            let coordinates = form.as_table().coordinate_count();
            bytes += (coordinates * size_of::<Pair>()) as f64;
            if bytes > query.distribution.budget as f64 {
                return Err(query.over_budget(bytes));
            }
            slot.by_coordinate = vec![[Wide::ZERO; 2]; coordinates];
            slot.is_read = vec![false; coordinates];
            slot.uses = vec![0; form.copies];
        }
        slot.uses[query.copy(instance.factor, instance.at, instance.elements)?] += 1;
    }
    Ok(slots)
}
