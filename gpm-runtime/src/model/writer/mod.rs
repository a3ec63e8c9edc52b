//! What a declaration's code writes its values with, and reads its givens from.

mod affine;
mod dot;
mod fields;
mod instance;
mod mentions;
mod precision;

use std::ops::{Deref, DerefMut};

pub use affine::{Affine, entrywise};
pub use dot::dot;
use gpm_core::ir::SlotId;
use gpm_core::row::Fault;
pub use instance::Instance;
use mentions::MentionedParents;
pub use mentions::Reach;

use super::SizedModel;
use super::links::Link;
use crate::Error;
use crate::evidence::cells::{Cells, Tensor};
use crate::plain::cursor::Cursor;

/// Writes the values of all slots, or of one copy of one.
#[derive(Debug)]
pub struct Writer<'a> {
    model: &'a SizedModel,
    cursor: Cursor<Vec<f64>>,
    slot: SlotId,
    /// Where the values in the cursor start among all of the model's.
    origin: usize,
    /// In a cursor that holds one copy after another, where the present one starts.
    pub(crate) copy_start: usize,
    mistake: Option<Error>,
    /// Whether NaN and infinities pass, so that only a wrong shape is a mistake.
    accepts_any_number: bool,
    /// `None` unless it is linking.
    links: Option<Vec<Link>>,
    /// Those of the present slot.
    mentioned: MentionedParents,
}

impl Deref for Writer<'_> {
    type Target = Cursor<Vec<f64>>;

    #[inline]
    fn deref(&self) -> &Cursor<Vec<f64>> {
        &self.cursor
    }
}

impl DerefMut for Writer<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Cursor<Vec<f64>> {
        &mut self.cursor
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(model: &'a SizedModel, values: Vec<f64>, origin: usize) -> Self {
        Self {
            model,
            cursor: Cursor::over(values),
            slot: 0,
            origin,
            copy_start: 0,
            mistake: None,
            accepts_any_number: false,
            links: None,
            mentioned: MentionedParents::default(),
        }
    }

    pub(crate) fn accepting_any_number(self) -> Self {
        Self { accepts_any_number: true, ..self }
    }

    /// One that notes how values depend on random variables, and does not read those.
    pub(crate) fn linking(self) -> Self {
        Self { links: Some(Vec::new()), ..self }
    }

    /// Those since the last [`reset`](Self::reset).
    pub(crate) fn links(&self) -> &[Link] {
        self.links.as_deref().unwrap_or_default()
    }

    pub(crate) fn finish(self) -> Result<Vec<f64>, Error> {
        let fault = self.cursor.fault.filter(|_| !self.accepts_any_number).map(|(position, fault)| {
            let slot = self.model.slots.partition_point(|slot| slot.layout.range.end <= self.origin + position);
            self.model.fault(slot, self.origin + position - self.model.slots[slot].layout.range.start, fault)
        });
        self.mistake.or(fault).map_or(Ok(self.cursor.values), Err)
    }

    pub(crate) fn model(&self) -> &'a SizedModel {
        self.model
    }

    /// The number that a `size` has.
    #[inline]
    pub fn size(&self, size: usize) -> usize {
        self.model.sizes[size]
    }

    /// Goes to the start of a slot.
    #[inline]
    pub fn slot(&mut self, slot: SlotId) {
        self.slot = slot;
        self.mentioned = MentionedParents::default();
        self.cursor.next = self.slot_start();
    }

    /// Where the present slot, or the present copy of it, starts in the cursor.
    #[inline]
    fn slot_start(&self) -> usize {
        self.model.slots[self.slot].layout.range.start.saturating_sub(self.origin) + self.copy_start
    }

    /// Gives each untied copy of the slot the values of the first.
    pub fn untie(&mut self) {
        let slot = &self.model.slots[self.slot];
        let (first, rest) =
            self.cursor.values[slot.layout.range.clone()].split_at_mut(slot.layout.range.len() / slot.copies);
        rest.chunks_exact_mut(first.len().max(1)).for_each(|copy| copy.copy_from_slice(first));
    }

    pub(crate) fn fail(&mut self, mistake: Error) {
        self.mistake.get_or_insert(mistake);
    }

    fn refuse(&mut self, why: impl std::fmt::Display) {
        let offset = self.origin + self.cursor.next - self.copy_start - self.model.slots[self.slot].layout.range.start;
        self.fail(self.model.fault(self.slot, offset, why));
    }

    /// A distribution over `card` states, where that is a size: a probability for each, or one state.
    pub fn sized_row(&mut self, row: impl SizedRow, card: usize) {
        match row.probabilities(card) {
            Ok(row) => {
                row.into_iter().for_each(|probability| self.number(probability));
                self.end_row(card);
            }
            Err(fault) => {
                self.refuse(fault);
                self.skip(card);
            }
        }
    }

    /// The weights of given inputs: one number for all, or a row for each joint state.
    pub fn weights(&mut self, weights: &(impl Cells<f64> + ?Sized)) {
        let Tensor { shape, numbers, is_ragged } = Tensor::of(weights);
        let slot = &self.model.slots[self.slot];
        let cards = slot.layout.shape().cards;
        let inputs = slot.layout.block_len / slot.entries;
        let fits = shape.strip_prefix(cards).is_some_and(|rest| *rest == [inputs] || (rest.is_empty() && inputs == 1));
        if is_ragged || !(fits || shape.is_empty()) {
            let needed = [cards, &[inputs]].concat();
            return self.refuse(format!("`weights` should have the shape {needed:?}, not {shape:?}"));
        }
        for at in 0..slot.layout.block_len {
            self.number(numbers[(at % slot.entries * inputs + at / slot.entries) % numbers.len()]);
        }
    }

    /// Starts again, on these values.
    pub(crate) fn reset(&mut self, values: &[f64], origin: usize) {
        values.clone_into(&mut self.cursor.values);
        self.origin = origin;
        self.links.iter_mut().for_each(Vec::clear);
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.cursor.fault.is_some() || self.mistake.is_some()
    }
}

/// A distribution over a number of states that is a size.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a distribution over numbered states",
    note = "give a probability for each state, in an array or a `Vec`, or one state as a `usize`"
)]
pub trait SizedRow {
    #[doc(hidden)]
    fn probabilities(self, card: usize) -> Result<Vec<f64>, Fault>;
}

impl SizedRow for usize {
    fn probabilities(self, card: usize) -> Result<Vec<f64>, Fault> {
        if self >= card {
            return Err(Fault::NoSuchState(self));
        }
        Ok((0..card).map(|state| f64::from(state == self)).collect())
    }
}

impl SizedRow for Vec<f64> {
    fn probabilities(self, states: usize) -> Result<Vec<f64>, Fault> {
        if self.len() == states { Ok(self) } else { Err(Fault::Length { found: self.len(), states }) }
    }
}

impl SizedRow for &[f64] {
    fn probabilities(self, card: usize) -> Result<Vec<f64>, Fault> {
        self.to_vec().probabilities(card)
    }
}

impl<const N: usize> SizedRow for [f64; N] {
    fn probabilities(self, card: usize) -> Result<Vec<f64>, Fault> {
        self.to_vec().probabilities(card)
    }
}
