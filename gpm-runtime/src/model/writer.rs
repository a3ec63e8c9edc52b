//! What a declaration's code writes its values with, and reads its givens from.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use gpm_core::family::entries;
use gpm_core::ir::{FactorId, SlotId};
use gpm_core::row::Fault;

use super::SizedModel;
use super::links::Link;
use super::shared::ParamValues;
use crate::Error;
use crate::evidence::cells::{Cells, Tensor};
use crate::evidence::listed::Content;
use crate::evidence::{Case, Column, Sparse};
use crate::family::{Fields, Parameters, Sets, ranges};
use crate::plain::Discrete;
use crate::plain::cursor::{Cursor, is_blank};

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

/// What an arm or a closure gives for one set of parameters.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a family",
    note = "write one such as `Normal {{ mean: 0, cov: 1 }}` or `Poisson {{ rate: 2 }}`"
)]
pub trait IntoFields {
    #[doc(hidden)]
    fn into_fields(self) -> Fields;
}

impl IntoFields for Fields {
    fn into_fields(self) -> Fields {
        self
    }
}

impl<P: Parameters> IntoFields for P {
    fn into_fields(self) -> Fields {
        self.to_fields()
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
        self.cursor.next = self.model.slots[slot].layout.range.start.saturating_sub(self.origin) + self.copy_start;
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

    fn sets(&self) -> &'a Sets {
        self.model.slots[self.slot].sets.as_ref().expect("only a density has fields")
    }

    fn put(&mut self, name: &str, shape: &[usize], numbers: &[f64]) -> Result<(), String> {
        let Sets { fields, rule, .. } = self.sets();
        let found = fields.iter().zip(ranges(fields)).find(|(field, _)| field.name == name);
        let (field, range) = found.ok_or_else(|| format!("a `{}` has no field `{name}`", rule.name()))?;
        let is_refused = |number: f64| !number.is_finite() && !is_blank(number) && !self.accepts_any_number;
        if let Some(&number) = numbers.iter().find(|&&number| is_refused(number)) {
            return Err(format!("in `{name}`, {}", Fault::NotFinite(number)));
        }
        let place = &mut self.cursor.values[self.cursor.next..][range];
        // A lone `_` is the whole field, where a lone number might be only its diagonal.
        if let ([], &[number]) = (shape, numbers)
            && is_blank(number)
        {
            place.fill(number);
            return Ok(());
        }
        if field.fit(shape, numbers, place) { Ok(()) } else { Err(field.misfit(shape)) }
    }

    fn put_tensor(&mut self, name: &str, tensor: &Tensor) -> Result<(), String> {
        match tensor.is_ragged {
            true => Err(format!("the rows of `{name}` have different lengths")),
            false => self.put(name, &tensor.shape, &tensor.numbers),
        }
    }

    fn next_set(&mut self, written: Result<(), String>) {
        written.unwrap_or_else(|why| self.refuse(why));
        self.cursor.next += self.model.slots[self.slot].layout.block_len;
    }

    /// Leaves the next set as it is.
    pub fn skip_set(&mut self) {
        self.next_set(Ok(()));
    }

    /// Writes one field of the next set if it fits, and stays at that set.
    pub(crate) fn offer(&mut self, name: &str, tensor: &Tensor) {
        _ = self.put_tensor(name, tensor);
    }

    /// One field of the next set.
    pub fn field(&mut self, name: &str, numbers: &(impl Cells<f64> + ?Sized)) {
        let written = with_listed(numbers, |shape, listed| self.put(name, shape, listed));
        let written = written.unwrap_or_else(|| self.put_tensor(name, &Tensor::of(numbers)));
        self.next_set(written);
    }

    /// Some fields of the next set.
    pub(crate) fn fields(&mut self, Fields(given): &Fields) {
        let written = given.iter().try_for_each(|(name, tensor)| self.put_tensor(name, tensor));
        self.next_set(written);
    }

    /// Every field of the next set.
    pub fn set(&mut self, set: impl IntoFields) {
        let given = set.into_fields();
        let Sets { fields, rule, .. } = self.sets();
        match fields.iter().find(|field| field.len() > 0 && given.0.iter().all(|(name, _)| *name != field.name)) {
            Some(field) => {
                self.next_set(Err(format!("this is not a whole `{}`: it lacks `{}`", rule.name(), field.name)))
            }
            None => self.fields(&given),
        }
    }

    /// One field of all sets: the same for each or, if that does not fit, with leading axes over the discrete parents.
    pub fn every(&mut self, name: &str, numbers: &(impl Cells<f64> + ?Sized)) {
        if with_listed(numbers, |shape, listed| self.put_every(name, shape, listed)).is_none() {
            self.put_every_tensor(name, &Tensor::of(numbers));
        }
    }

    fn put_every_tensor(&mut self, name: &str, tensor: &Tensor) {
        if !tensor.is_ragged {
            return self.put_every(name, &tensor.shape, &tensor.numbers);
        }
        for _ in 0..self.model.slots[self.slot].entries {
            let refused = self.put_tensor(name, tensor);
            self.next_set(refused);
        }
    }

    fn put_every(&mut self, name: &str, shape: &[usize], numbers: &[f64]) {
        let slot = &self.model.slots[self.slot];
        let cards = &slot.layout.cards[self.model.ir().slots[self.slot].untied.len()..];
        let inner = shape.strip_prefix(cards).filter(|_| !cards.is_empty() && !self.fits_one_set(name, shape, numbers));
        for set in 0..slot.entries {
            let written = match inner {
                Some(inner) => self.put(name, inner, &numbers[set * entries(inner)..][..entries(inner)]),
                None => self.put(name, shape, numbers),
            };
            self.next_set(written);
        }
    }

    fn fits_one_set(&mut self, name: &str, shape: &[usize], numbers: &[f64]) -> bool {
        let fields = &self.sets().fields;
        let found = fields.iter().zip(ranges(fields)).find(|(field, _)| field.name == name);
        found
            .is_some_and(|(field, range)| field.fit(shape, numbers, &mut self.cursor.values[self.cursor.next..][range]))
    }
}

/// Lends the shape and the numbers of an array on the stack, if it is small.
#[inline]
fn with_listed<T>(cells: &(impl Cells<f64> + ?Sized), run: impl FnOnce(&[usize], &[f64]) -> T) -> Option<T> {
    const MOST: usize = 64;
    let outline = cells.outline().filter(|outline| outline.content == Content::Values && outline.count() <= MOST)?;
    let numbers = &mut [0.0; MOST][..outline.count()];
    cells.list(numbers);
    let shape = outline.lengths.map(usize::from);
    let axes = shape.iter().filter(|&&length| length > 0).count();
    Some(run(&shape[..axes], numbers))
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

/// One instance of a factor: its indices, and the givens at the first positions of its scope.
pub struct Instance<'a> {
    pub(crate) model: &'a SizedModel,
    /// All those of the model, among which are its params.
    pub(crate) values: &'a [f64],
    pub(crate) case: &'a Case,
    /// The index that a filter's first step here has in its whole stream.
    pub(crate) origin: usize,
    pub(crate) factor: FactorId,
    pub(crate) at: &'a [usize],
    pub(crate) elements: &'a [usize],
    /// Set once an index has been read. A declaration's code reads all that it mentions before it computes anything.
    pub(crate) has_read_index: Cell<bool>,
}

impl<'a> Instance<'a> {
    /// All values of the given at a position, and which element this instance reads.
    #[inline(always)]
    fn given(&self, position: usize) -> (&'a Column, usize) {
        let variable = self.model.ir().factors[self.factor].scope[position];
        (self.case.columns[variable].as_ref().expect("givens have no gaps"), self.elements[position])
    }

    /// The params of the model that is being queried.
    #[inline]
    pub fn params(&self) -> ParamValues<'a> {
        ParamValues::new(self.model, self.values)
    }

    /// The running index of an axis.
    #[inline]
    pub fn index(&self, axis: usize) -> usize {
        self.has_read_index.set(true);
        self.origin + self.at[self.model.declared_axis(axis)]
    }

    /// One end of the running pair of an edge set.
    pub fn end(&self, set: usize, end: usize) -> usize {
        self.has_read_index.set(true);
        let set = self.model.declared_edge_set(set);
        self.case.edges[set][self.at[self.model.ir().edge_sets[set].pairs]][end]
    }

    /// A discrete given.
    #[inline]
    pub fn state<D: Discrete>(&self, position: usize) -> D {
        let (column, element) = self.given(position);
        D::from_state(column.states[element] as usize)
    }

    /// A sparse given.
    pub fn sparse(&self, position: usize) -> &'a Sparse {
        let (column, element) = self.given(position);
        &column.sparse[element]
    }

    /// The coordinates of any other given.
    #[inline]
    pub fn reals(&self, position: usize) -> &'a [f64] {
        let (column, element) = self.given(position);
        let width = self.model.variables[self.model.ir().factors[self.factor].scope[position]].width;
        &column.reals[element * width..][..width]
    }
}
