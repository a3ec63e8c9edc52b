//! Writing the fields of a density's sets.

use std::ops::Range;

use gpm_core::family::entries;
use gpm_core::ir::Family;
use gpm_core::row::Fault;

use super::{Writer, precision};
use crate::evidence::cells::{Cells, Tensor};
use crate::evidence::listed::Content;
use crate::family::{Field, Fields, Parameters, Sets, ranges};
use crate::plain::cursor::is_blank;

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

/// Where a field that is written lies in a set.
pub(super) struct FieldPlace<'a> {
    pub field: &'a Field,
    pub range: Range<usize>,
    /// Whether a `precision` is written, and its inverse is stored.
    is_inverted: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn sets(&self) -> &'a Sets {
        self.model.slots[self.slot].sets.as_ref().expect("only a density has fields")
    }

    pub(super) fn family(&self) -> Family {
        self.model.slots[self.slot].layout.family
    }

    /// The name of the field that holds what is written under this name.
    fn stored_name<'n>(&self, name: &'n str) -> &'n str {
        let is_normal = matches!(self.family(), Family::Normal | Family::DiagonalNormal);
        if is_normal && name == "precision" { "cov" } else { name }
    }

    #[inline]
    pub(super) fn place_of(&self, name: &str) -> Result<FieldPlace<'a>, String> {
        let Sets { fields, rule, .. } = self.sets();
        let stored = self.stored_name(name);
        let found = fields.iter().zip(ranges(fields)).find(|(field, _)| field.name == stored);
        let (field, range) = found.ok_or_else(|| format!("a `{}` has no field `{name}`", rule.name()))?;
        Ok(FieldPlace { field, range, is_inverted: stored.len() != name.len() })
    }

    #[inline]
    pub(super) fn check_finite(&self, name: &str, mut numbers: impl Iterator<Item = f64>) -> Result<(), String> {
        let is_refused = |&number: &f64| !number.is_finite() && !is_blank(number) && !self.accepts_any_number;
        numbers.find(is_refused).map_or(Ok(()), |number| Err(format!("in `{name}`, {}", Fault::NotFinite(number))))
    }

    pub(super) fn put(&mut self, name: &str, shape: &[usize], numbers: &[f64]) -> Result<(), String> {
        let FieldPlace { field, range, is_inverted } = self.place_of(name)?;
        self.check_finite(name, numbers.iter().copied())?;
        if let Some(written) = self.written_weights(field) {
            return self.put_written_weights(&written, range, shape, numbers);
        }
        let place = &mut self.cursor.values[self.cursor.next..][range];
        if !fill(field, shape, numbers, place) {
            let name = if is_inverted { "precision" } else { field.name };
            return Err(Field { name, ..field.clone() }.misfit(shape));
        }
        if is_inverted
            && let Err(why) = precision::invert(place, field.shape[0])
            && !self.accepts_any_number
        {
            return Err(format!("`precision` {why}"));
        }
        Ok(())
    }

    /// If a field is `weights` and starts with the columns of mentioned parents: the rest of it, which the user writes.
    #[inline]
    fn written_weights(&self, field: &Field) -> Option<Field> {
        if self.mentioned.columns == 0 || field.name != "weights" {
            return None;
        }
        let mut shape = field.shape.clone();
        *shape.last_mut()? -= self.mentioned.columns;
        let written = Field::new(field.name, &shape, field.start);
        // A lone number is a multiple of the identity only where rows and columns are both coordinates.
        Some(if self.family().has_outcomes() { Field { fill: field.fill, ..written } } else { written })
    }

    fn put_written_weights(
        &mut self,
        written: &Field,
        range: Range<usize>,
        shape: &[usize],
        numbers: &[f64],
    ) -> Result<(), String> {
        let mut weights = vec![0.0; written.len()];
        if !fill(written, shape, numbers, &mut weights) {
            return Err(written.misfit(shape));
        }
        let columns = self.sets().dimensions.inputs;
        let skipped = self.mentioned.columns;
        let rows = self.cursor.values[self.cursor.next..][range].chunks_exact_mut(columns);
        for (row, weights) in rows.zip(weights.chunks_exact((columns - skipped).max(1))) {
            row[skipped..].copy_from_slice(weights);
        }
        Ok(())
    }

    fn put_tensor(&mut self, name: &str, tensor: &Tensor) -> Result<(), String> {
        match tensor.is_ragged {
            true => Err(format!("the rows of `{name}` have different lengths")),
            false => self.put(name, &tensor.shape, &tensor.numbers),
        }
    }

    pub(super) fn next_set(&mut self, written: Result<(), String>) {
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
        let is_missing = |field: &&Field| given.0.iter().all(|(name, _)| self.stored_name(name) != field.name);
        match fields.iter().filter(|field| field.len() > 0).find(is_missing) {
            Some(field) => {
                self.next_set(Err(format!("this is not a whole `{}`: it lacks `{}`", rule.name(), field.name)))
            }
            None => self.fields(&given),
        }
    }

    /// One field of a set for each state of the discrete parents after `<-`: the same for each or, if that does not fit, with
    /// leading axes over those parents.
    pub fn every(&mut self, name: &str, numbers: &(impl Cells<f64> + ?Sized)) {
        if with_listed(numbers, |shape, listed| self.put_every(name, shape, listed)).is_none() {
            self.put_every_tensor(name, &Tensor::of(numbers));
        }
    }

    fn put_every_tensor(&mut self, name: &str, tensor: &Tensor) {
        if !tensor.is_ragged {
            return self.put_every(name, &tensor.shape, &tensor.numbers);
        }
        for _ in 0..entries(self.written_cards()) {
            let refused = self.put_tensor(name, tensor);
            self.next_set(refused);
        }
    }

    /// The numbers of states of the discrete parents that are written after `<-`.
    pub(super) fn written_cards(&self) -> &'a [usize] {
        let untied = self.model.ir().slots[self.slot].untied.len();
        &self.model.slots[self.slot].layout.cards[untied + self.mentioned.choosers..]
    }

    pub(super) fn put_every(&mut self, name: &str, shape: &[usize], numbers: &[f64]) {
        let cards = self.written_cards();
        if cards.is_empty() {
            let written = self.put(name, shape, numbers);
            return self.next_set(written);
        }
        let inner = shape.strip_prefix(cards).filter(|_| !self.fits_one_set(name, shape, numbers));
        for set in 0..entries(cards) {
            let written = match inner {
                Some(inner) => self.put(name, inner, &numbers[set * entries(inner)..][..entries(inner)]),
                None => self.put(name, shape, numbers),
            };
            self.next_set(written);
        }
    }

    fn fits_one_set(&mut self, name: &str, shape: &[usize], numbers: &[f64]) -> bool {
        let Ok(FieldPlace { field, range, .. }) = self.place_of(name) else { return false };
        match self.written_weights(field) {
            Some(written) => written.fit(shape, numbers, &mut vec![0.0; written.len()]),
            None => field.fit(shape, numbers, &mut self.cursor.values[self.cursor.next..][range]),
        }
    }
}

/// Lends the shape and the numbers of an array on the stack, if it is small.
#[inline]
pub(super) fn with_listed<T>(cells: &(impl Cells<f64> + ?Sized), run: impl FnOnce(&[usize], &[f64]) -> T) -> Option<T> {
    const MOST: usize = 64;
    let outline = cells.outline().filter(|outline| outline.content == Content::Values && outline.count() <= MOST)?;
    let numbers = &mut [0.0; MOST][..outline.count()];
    cells.list(numbers);
    let shape = outline.lengths.map(usize::from);
    let axes = shape.iter().filter(|&&length| length > 0).count();
    Some(run(&shape[..axes], numbers))
}

/// Writes numbers of some shape into a field's place, if that shape fits.
#[inline]
fn fill(field: &Field, shape: &[usize], numbers: &[f64], place: &mut [f64]) -> bool {
    // A lone `_` is the whole field, where a lone number might be only its diagonal.
    if let ([], &[number]) = (shape, numbers)
        && is_blank(number)
    {
        place.fill(number);
        return true;
    }
    field.fit(shape, numbers, place)
}
