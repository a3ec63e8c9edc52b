//! Writing the values that mention random reals, wherever the macro took them apart.
//!
//! A variable in an affine `mean`, `score` or `bias` is a real parent, and its coefficients are the first columns of `weights`.
//! Any other is read from the instance, unless the writer is linking: that notes a [`Link`] instead.

use gpm_core::family::entries;
use gpm_core::ir::Kind;
use gpm_core::row::Fault;

use super::fields::FieldPlace;
use super::{Affine, Instance, Writer};
use crate::model::links::{Link, LinkForm, Term};

/// The parents of a statement that are not written after `<-`. They come before those that are.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct MentionedParents {
    /// How many are discrete.
    pub choosers: usize,
    /// The coordinates of the real ones.
    pub columns: usize,
}

/// A random real, vector or matrix that a value mentions.
#[derive(Debug, Clone, Copy)]
pub struct Mention<'a> {
    /// In its factor's scope. For a real parent, it is its first column of `weights`.
    pub(super) position: usize,
    pub(super) width: usize,
    pub(super) is_scalar: bool,
    /// `None` where the dependence on it is wanted.
    pub(super) value: Option<&'a [f64]>,
}

/// Which sets a field's value is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// As in [`Writer::field`].
    Next,
    /// As in [`Writer::every`].
    Every,
}

impl Writer<'_> {
    /// Says how many discrete parents of the present slot are only mentioned.
    #[inline]
    pub fn mentioned_choosers(&mut self, count: usize) {
        self.mentioned.choosers = count;
    }

    /// The real parent at this place among those of the present slot. It and those before it are only mentioned, and they
    /// must be asked for in order.
    pub fn mentioned_parent(&mut self, place: usize) -> Mention<'static> {
        let factor = self.model.slots[self.slot].layout.factor;
        let variable = self.model.ir().factors[factor].scope[self.model.factors[factor].row[place]];
        let parent = self.mention(variable, self.mentioned.columns, None);
        self.mentioned.columns += parent.width;
        parent
    }

    /// The variable at a position of an instance's scope, which only a writer that is not linking reads.
    #[inline]
    pub fn linked<'i>(&self, instance: &Instance<'i>, position: usize) -> Mention<'i> {
        let variable = self.model.ir().factors[instance.factor].scope[position];
        self.mention(variable, position, self.links.is_none().then(|| instance.reals(position)))
    }

    fn mention<'i>(&self, variable: usize, position: usize, value: Option<&'i [f64]>) -> Mention<'i> {
        let is_scalar = matches!(self.model.ir().variables[variable].kind, Kind::Real);
        Mention { position, width: self.model.variables[variable].width, is_scalar, value }
    }

    /// Notes a link for what starts at this place in the cursor.
    fn link(&mut self, place: usize, form: impl FnOnce() -> LinkForm) {
        let start = place - self.slot_start();
        if let Some(links) = &mut self.links {
            links.push(Link { start, form: form() });
        }
    }

    /// A row of `card` probabilities that is a vector, or for a `bool` the probability of `true`.
    pub fn linked_row(&mut self, variable: Mention<'_>, card: usize) {
        self.link(self.cursor.next, || LinkForm::Scaled(variable.position));
        match variable.value {
            _ if !variable.is_scalar && variable.width != card => {
                self.refuse(Fault::Length { found: variable.width, states: card });
                self.skip(card);
            }
            None => self.repeat((card as f64).recip(), card),
            Some(&[chance]) if variable.is_scalar => self.row::<bool, 2>(chance),
            Some(row) => row.iter().for_each(|&probability| self.number(probability)),
        }
    }

    /// A field that is a constant `factor` times a real or a matrix.
    pub fn scaled(&mut self, reach: Reach, name: &str, variable: Mention<'_>, factor: &Affine) {
        let first = self.cursor.next;
        match (factor.shape(), variable.value) {
            (Err(why), _) => self.refuse_field(reach, name, why),
            (Ok(shape), value) if variable.is_scalar => {
                let mut numbers = factor.constants();
                numbers.iter_mut().for_each(|number| *number *= value.map_or(1.0, |value| value[0]));
                self.put_numbers(reach, name, shape, &numbers);
            }
            (Ok([]), value) => {
                let side = variable.width.isqrt();
                let factor = factor.constants()[0];
                let entry = |at: usize| value.map_or(f64::from(at.is_multiple_of(side + 1)), |matrix| matrix[at]);
                let numbers: Vec<_> = (0..variable.width).map(|at| factor * entry(at)).collect();
                // A matrix is the same for every set, even if its side is a parent's number of states.
                for _ in 0..self.count_sets(reach) {
                    self.put_numbers(Reach::Next, name, &[side, side], &numbers);
                }
            }
            (Ok(_), _) => self.refuse_field(reach, name, "a random matrix can be multiplied only by one number"),
        }
        for place in self.places_since(first, name) {
            self.link(place, || LinkForm::Scaled(variable.position));
        }
    }

    /// What an affine field is where its variables are 0.
    pub fn affine_constant(&mut self, reach: Reach, name: &str, value: &Affine) {
        match value.shape() {
            Ok(shape) => self.put_numbers(reach, name, shape, &value.constants()),
            Err(why) => self.refuse_field(reach, name, why),
        }
    }

    /// An affine field of a family that has no `weights`. It is one number in each set.
    pub fn affine_number(&mut self, reach: Reach, name: &str, value: &Affine) {
        let first = self.cursor.next;
        self.affine_constant(reach, name, value);
        if let Err(why) = self.check_finite(name, value.terms().map(|(_, term)| term.coefficient)) {
            self.cursor.next = first;
            return self.refuse_sets(reach, &why);
        }
        let differs_by_set = value.shape().is_ok_and(|shape| entries(shape) > 1);
        for (set, place) in self.places_since(first, name).enumerate() {
            let terms = value.terms().filter(|&(entry, _)| !differs_by_set || entry == set);
            self.link(place, || LinkForm::Affine(terms.map(|(_, term)| term).collect()));
        }
    }

    /// The coefficients of an affine field, as the first columns of `weights`.
    pub fn affine_weights(&mut self, reach: Reach, name: &str, value: &Affine) {
        let layout = value.shape().map_err(|why| format!("in `{name}`, {why}")).and_then(|shape| {
            self.check_finite(name, value.terms().map(|(_, term)| term.coefficient))?;
            self.weights_layout(reach, name, shape)
        });
        let layout = match layout {
            Ok(layout) => layout,
            Err(why) => return self.refuse_sets(reach, &why),
        };

        let set_len = self.model.slots[self.slot].layout.block_len;
        let columns = self.sets().dimensions.inputs;
        let first = self.cursor.next + layout.start;
        let start_of = |set: usize, row: usize| first + set * set_len + row * columns;
        for set in 0..layout.sets {
            for row in 0..layout.rows {
                self.cursor.values[start_of(set, row)..][..self.mentioned.columns].fill(0.0);
            }
        }
        for (entry, Term { position, coordinate, coefficient }) in value.terms() {
            let (set, row) = if layout.has_rows { (entry / layout.rows, entry % layout.rows) } else { (entry, 0) };
            for set in if layout.has_sets { set..set + 1 } else { 0..layout.sets } {
                for row in if layout.has_rows { row..row + 1 } else { 0..layout.rows } {
                    self.cursor.values[start_of(set, row) + position + coordinate] += coefficient;
                }
            }
        }
        self.cursor.next += layout.sets * set_len;
    }

    /// How the entries of an affine field of this shape fall on sets and rows, by the rule of [`Writer::every`].
    fn weights_layout(&self, reach: Reach, name: &str, shape: &[usize]) -> Result<WeightsLayout, String> {
        let FieldPlace { field, .. } = self.place_of(name)?;
        let rows = field.len();
        let is_vector = |shape: &[usize]| shape.iter().filter(|&&length| length != 1).count() <= 1;
        let fits = |shape: &[usize]| shape.is_empty() || (is_vector(shape) && entries(shape) == rows);
        // Comparing empty slices is slow, so this waits until it is needed.
        let (inner, has_sets) = match (!fits(shape)).then(|| shape.strip_prefix(self.written_cards())) {
            None => (shape, false),
            Some(Some(inner)) if reach == Reach::Every && fits(inner) => (inner, true),
            _ => return Err(field.misfit(shape)),
        };
        let start = self.place_of("weights")?.range.start;
        Ok(WeightsLayout { start, sets: self.count_sets(reach), rows, has_sets, has_rows: !inner.is_empty() })
    }

    fn count_sets(&self, reach: Reach) -> usize {
        if reach == Reach::Every { entries(self.written_cards()) } else { 1 }
    }

    fn put_numbers(&mut self, reach: Reach, name: &str, shape: &[usize], numbers: &[f64]) {
        if reach == Reach::Every {
            return self.put_every(name, shape, numbers);
        }
        let written = self.put(name, shape, numbers);
        self.next_set(written);
    }

    fn refuse_field(&mut self, reach: Reach, name: &str, why: &str) {
        self.refuse_sets(reach, &format!("in `{name}`, {why}"));
    }

    fn refuse_sets(&mut self, reach: Reach, why: &str) {
        self.refuse(why);
        self.cursor.next += self.count_sets(reach) * self.model.slots[self.slot].layout.block_len;
    }

    /// If it is linking: where a field lies in the cursor, for each set from `first` up to the next.
    fn places_since(&self, first: usize, name: &str) -> impl Iterator<Item = usize> + use<> {
        let place = self.links.as_ref().and_then(|_| self.place_of(name).ok());
        let starts = place.map_or(0..0, |place| first + place.range.start..self.cursor.next);
        starts.step_by(self.model.slots[self.slot].layout.block_len)
    }
}

/// Where the coefficients of an affine field go.
struct WeightsLayout {
    /// Of `weights`, in a set.
    start: usize,
    sets: usize,
    rows: usize,
    /// Whether the field has entries for each set. Otherwise all sets have the same.
    has_sets: bool,
    /// Likewise for the rows of one set.
    has_rows: bool,
}
