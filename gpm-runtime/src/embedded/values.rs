//! A declaration's values, in a slice.

use core::ops::{Deref, DerefMut};

use gpm_core::family::entries;
use gpm_core::ir::{Family, SlotId};
use gpm_core::row::{Fault, LITERAL_TOLERANCE};
use gpm_core::step::{Net, Slot};

use super::Declared;
use crate::Error;
use crate::plain::Discrete;
use crate::plain::cursor::Cursor;
use crate::step::frame::Window;
use crate::step::{Soundness, derive};

/// A model's values, and what is derived from them.
#[derive(Debug, Clone, PartialEq)]
pub struct Parameters<const N: usize> {
    values: [f64; N],
    /// The first slot that is not valid.
    fault: Option<SlotId>,
}

impl<const N: usize> Parameters<N> {
    /// The declared values.
    pub fn new<M: Declared>() -> Self {
        let net = M::NET;
        let mut values = [0.0; N];
        let unwritten = Values::write(net, &mut values, M::DECLARE);
        let mut shared = (0..net.slots.len()).filter(|&slot| !net.slots[slot].is_computed);
        let fault = unwritten.or_else(|| shared.find(|&slot| !prepare(net, slot, &mut values)));
        Self { values, fault }
    }

    #[inline]
    pub(super) fn checked<M: Declared>(&self) -> Result<&[f64; N], Error> {
        self.fault.map_or(Ok(&self.values), |slot| Err(Error::bad_values(M::INVALID_VALUES[slot])))
    }
}

/// Checks a slot's values as they are written, and works out what is derived from them. Says whether they are valid.
pub(super) fn prepare(net: &Net, slot: SlotId, values: &mut [f64]) -> bool {
    let slot = &net.slots[slot];
    let settles =
        |block: &mut [f64]| slot.family.with(|family| family.settle(slot.shape(net), block, LITERAL_TOLERANCE)).is_ok();
    let is_settled =
        !slot.family.is_tabular() || slot.written.of_mut(values).chunks_exact_mut(slot.block_len).all(settles);
    is_settled && derive(net, slot, values) != Soundness::Invalid
}

/// A number, or nested arrays of them.
#[diagnostic::on_unimplemented(
    message = "without the feature `std`, a field is a number or nested arrays, not `{Self}`"
)]
pub trait Numbers: Copy {
    const COUNT: usize;
    fn length(axis: usize) -> Option<usize>;
    fn at(&self, index: usize) -> f64;
}

impl Numbers for f64 {
    const COUNT: usize = 1;

    fn length(_: usize) -> Option<usize> {
        None
    }

    fn at(&self, _: usize) -> f64 {
        *self
    }
}

impl<T: Numbers, const N: usize> Numbers for [T; N] {
    const COUNT: usize = N * T::COUNT;

    fn length(axis: usize) -> Option<usize> {
        axis.checked_sub(1).map_or(Some(N), T::length)
    }

    fn at(&self, index: usize) -> f64 {
        self[index / T::COUNT].at(index % T::COUNT)
    }
}

/// A list of fields: none, or some and then a name and its numbers.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fields<L = ()>(L);

impl<L> Fields<L> {
    /// Adds one.
    pub fn with<T: Numbers>(self, name: &'static str, numbers: &T) -> Fields<(L, &'static str, T)> {
        Fields((self.0, name, *numbers))
    }
}

pub trait FieldList {
    fn put(&self, values: &mut Values<'_>) -> bool;
}

impl FieldList for () {
    fn put(&self, _: &mut Values<'_>) -> bool {
        true
    }
}

impl<L: FieldList, T: Numbers> FieldList for (L, &'static str, T) {
    fn put(&self, values: &mut Values<'_>) -> bool {
        self.0.put(values) && values.put(self.1, &self.2, 0, 0)
    }
}

/// Writes values, slot by slot.
#[derive(Debug)]
pub struct Values<'a> {
    net: &'static Net,
    slot: &'static Slot,
    cursor: Cursor<&'a mut [f64]>,
}

impl<'a> Deref for Values<'a> {
    type Target = Cursor<&'a mut [f64]>;

    fn deref(&self) -> &Self::Target {
        &self.cursor
    }
}

impl DerefMut for Values<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

impl<'a> Values<'a> {
    /// Gives the slot of the first fault.
    pub(super) fn write(
        net: &'static Net,
        values: &'a mut [f64],
        write: impl FnOnce(&mut Values<'_>),
    ) -> Option<usize> {
        let mut this = Self { net, slot: &Slot::BLANK, cursor: Cursor::over(values) };
        write(&mut this);
        this.fault
            .map(|(position, _)| net.slots.partition_point(|slot| slot.written.start + slot.written.len <= position))
    }

    /// Goes to the start of a slot.
    pub fn slot(&mut self, slot: usize) {
        self.slot = &self.net.slots[slot];
        self.cursor.next = self.slot.written.start;
    }

    /// Writes one field of the next set, from the numbers after `first` and the axes after `skipped`. Says whether they fit.
    fn put<T: Numbers>(&mut self, name: &str, numbers: &T, skipped: usize, first: usize) -> bool {
        let Slot { outputs, inputs, family, .. } = *self.slot;
        let shape = (skipped..).map_while(T::length);
        let is_diagonal = name == "cov" && family == Family::DiagonalNormal;
        if is_diagonal && shape.clone().eq([outputs; 2]) {
            let place = &mut self.cursor.values[self.cursor.next + outputs * (1 + inputs)..][..outputs];
            place.iter_mut().enumerate().for_each(|(i, variance)| *variance = numbers.at(first + i * (outputs + 1)));
            return (0..outputs * outputs).all(|at| at % (outputs + 1) == 0 || numbers.at(first + at) == 0.0);
        }
        let (start, columns) = match name {
            "weights" => (outputs, inputs),
            "cov" => (outputs * (1 + inputs), if is_diagonal { 1 } else { outputs }),
            _ => (0, 1),
        };
        let place = &mut self.cursor.values[self.cursor.next + start..][..outputs * columns];
        let is_lone = T::length(skipped).is_none();
        let is_long = |length: &usize| *length != 1;
        if shape.clone().filter(is_long).eq([outputs, columns].into_iter().filter(is_long)) {
            place.iter_mut().zip(first..).for_each(|(entry, at)| *entry = numbers.at(at));
        } else if outputs == columns && (is_lone || shape.eq([outputs])) {
            place.fill(0.0);
            (0..outputs).for_each(|i| place[i * (outputs + 1)] = numbers.at(first + if is_lone { 0 } else { i }));
        } else if is_lone && (outputs.min(columns) == 1 || numbers.at(first) == 0.0) {
            place.fill(numbers.at(first));
        } else {
            return false;
        }
        place.iter().all(|entry| entry.is_finite())
    }

    fn next_set(&mut self, fits: bool) {
        if !fits {
            self.cursor.report(Fault::NotFinite(f64::NAN));
        }
        self.cursor.next += self.slot.block_len;
    }

    /// One field of the next set.
    pub fn field(&mut self, name: &str, numbers: &impl Numbers) {
        let fits = self.put(name, numbers, 0, 0);
        self.next_set(fits);
    }

    /// Every field of the next set.
    pub fn set(&mut self, Fields(fields): Fields<impl FieldList>) {
        let fits = fields.put(self);
        self.next_set(fits);
    }

    /// One field of all sets: the same for each or, if that does not fit, with leading axes over the discrete parents.
    pub fn every<T: Numbers>(&mut self, name: &str, numbers: &T) {
        let cards = self.slot.nodes.of(&self.net.cards);
        let is_each = cards.iter().enumerate().all(|(axis, &card)| T::length(axis) == Some(card));
        for set in 0..entries(cards) {
            let fits = self.put(name, numbers, 0, 0)
                || (is_each && self.put(name, numbers, cards.len(), set * T::COUNT / entries(cards)));
            self.next_set(fits);
        }
    }
}

/// What the values of one instance of a factor read.
#[derive(Debug)]
pub struct Instance<'a> {
    pub(super) window: Window<'a>,
    pub(super) scope: &'a [usize],
    pub(super) index: usize,
}

impl<'a> Instance<'a> {
    /// The running index.
    pub fn index(&self, _axis: usize) -> usize {
        self.index
    }

    /// The coordinates of a given.
    pub fn reals(&self, position: usize) -> &'a [f64] {
        self.window.of(self.scope[position]).numbers
    }

    /// A discrete given.
    pub fn state<D: Discrete>(&self, position: usize) -> D {
        D::from_state(self.window.of(self.scope[position]).state().unwrap_or(0))
    }
}
