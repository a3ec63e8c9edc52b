//! Small arrays that evidence keeps among its own numbers, so that a row, a step or a short sequence needs no [`Column`].

use std::mem::ManuallyDrop;
use std::sync::Arc;

use gpm_core::ir::{Extent, Kind, VariableId};
use gpm_core::step::{NOTHING, Span};

use super::cells::Cells;
use super::{Case, Cell, Column, Evidence, Findings, GAP};
use crate::plain::Schema;
use crate::support::storage::Storage;

/// The most numbers in one listed array. A longer one is worth a column, which queries share and do not copy.
const MOST_LISTED: usize = 1024;
/// The most in all arrays of one evidence.
const MOST_IN_ALL: usize = 8 * MOST_LISTED;

/// What the numbers of an array are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Content {
    /// States or reals. NaN is a gap.
    Values,
    /// The same, in a `Do`.
    Interventions,
    /// A likelihood.
    Weights,
}

/// A rectangular array of up to two axes, none of them empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outline {
    /// An axis that it lacks is last, and has the length 0.
    pub lengths: [u16; 2],
    pub content: Content,
}

impl Outline {
    /// Of one number.
    pub const NUMBER: Self = Self { lengths: [0, 0], content: Content::Values };

    #[inline(always)]
    pub fn count(self) -> usize {
        usize::from(self.lengths[0].max(1)) * usize::from(self.lengths[1].max(1))
    }

    /// Of a list of such arrays, if that is small enough.
    #[inline(always)]
    pub fn times(self, length: usize) -> Option<Self> {
        let fits = self.lengths[1] == 0 && (1..=MOST_LISTED / self.count()).contains(&length);
        fits.then_some(Self { lengths: [length as u16, self.lengths[0]], ..self })
    }
}

/// Where the inline evidence of a row or a step has room for a variable. For one past the last, it is where that ends.
pub const fn inline_room(schema: &Schema, variable: VariableId) -> Span {
    /// A likelihood over more states than this has no room, which evidence would seldom use.
    const MOST_WEIGHTS: usize = 32;
    let variables = schema.model.variables.as_slice();
    let mut room = Span { start: schema.offsets.as_slice()[variables.len()], len: 0 };
    let mut id = 0;
    while id <= variable {
        room.start = room.start.saturating_add(room.len);
        room.len = match variables.split_at(id).1 {
            [] => 0,
            [next, ..] => match &next.kind {
                Kind::Discrete(_) if next.axes.as_slice().is_empty() => 0,
                Kind::Discrete(states) if !next.given && states.count() <= MOST_WEIGHTS => states.count(),
                Kind::Vector(Extent::Fixed(width)) => *width,
                _ => 1,
            },
        };
        id += 1;
    }
    room
}

fn with_column(case: Option<Arc<Case>>, schema: &Schema, variable: VariableId, column: Arc<Column>) -> Arc<Case> {
    let mut case = case.unwrap_or_else(|| Arc::new(Case::of(&schema.model)));
    Arc::make_mut(&mut case).columns[variable] = Some(column);
    case
}

impl<C: Storage<Cell>, W: Storage<f64>> Evidence<C, W> {
    /// As `put_cells`, for a variable that is no cell, and whose [inline room](inline_room) is `room`. Nothing takes
    /// the evidence's address, not even to drop it after a panic, so
    /// the compiler can work a row's setters out in full.
    #[doc(hidden)]
    #[inline(always)]
    pub fn with_listed<D>(self, variable: VariableId, room: Span, cells: &(impl Cells<D> + ?Sized)) -> Self {
        let mut this = ManuallyDrop::new(self);
        if let Some(outline) = cells.outline()
            && let Some(numbers) = this.list(variable, room, outline)
        {
            cells.list(numbers);
        } else {
            this.cells.edit()[variable] = Cell::Unseen;
            this.case = Some(with_column(this.case.take(), &this.schema, variable, Column::of(cells)));
        }
        ManuallyDrop::into_inner(this)
    }

    /// Lists a column of a declared model, if it is small and plain. Says whether it did.
    pub(super) fn list_column(&mut self, variable: VariableId, column: &Column) -> bool {
        let is_irregular =
            column.is_ragged || !column.rows.is_empty() || column.summary.has_ignored || !column.sparse.is_empty();
        if W::IS_SHARED || is_irregular || self.schema.model.variables[variable].is_cell() {
            return false;
        }
        let content = match (&column.is_set[..], column.weights.is_empty()) {
            ([], true) => Content::Values,
            ([true], true) => Content::Interventions,
            ([], false) => Content::Weights,
            _ => return false,
        };
        let length = column.states.len() + column.reals.len() + column.weights.len();
        let outline = column
            .shape
            .iter()
            .rev()
            .try_fold(Outline { content, ..Outline::NUMBER }, |inner, &length| inner.times(length));
        let outline = outline.filter(|outline| outline.count() == length);
        let room = if W::GROWS { NOTHING } else { inline_room(&self.schema, variable) };
        let Some(numbers) = outline.and_then(|outline| self.list(variable, room, outline)) else { return false };
        let states = column.states.iter().map(|&state| if state == GAP { f64::NAN } else { f64::from(state) });
        let values = states.chain(column.reals.iter().chain(&column.weights).copied());
        numbers.iter_mut().zip(values).for_each(|(number, value)| *number = value);
        true
    }

    /// Gives a variable an array of this outline, to be written, if there is room.
    #[inline(always)]
    fn list(&mut self, variable: VariableId, room: Span, outline: Outline) -> Option<&mut [f64]> {
        let start = if W::GROWS { self.find_room(variable, outline)? } else { room.start };
        let end = start + outline.count();
        if end > MOST_IN_ALL || !(W::GROWS || outline.count() <= room.len) {
            return None;
        }
        let numbers = self.numbers.get_or_insert_with(|| W::filled(1.0, end));
        if !numbers.grow(1.0, end) {
            return None;
        }
        let Outline { lengths, content } = outline;
        self.put(variable, Cell::Listed { start: start as u16, lengths, content });
        Some(&mut self.numbers.as_mut()?.edit()[start..][..outline.count()])
    }

    /// Where a variable's array can go among numbers that grow: in the place of its last one, or after all the others.
    #[inline(always)]
    fn find_room(&mut self, variable: VariableId, outline: Outline) -> Option<usize> {
        if let Cell::Listed { start, lengths, content } = self.cells.as_ref()[variable]
            && (Outline { lengths, content }).count() >= outline.count()
        {
            return Some(start.into());
        }
        let start = self.schema.total_states() + usize::from(self.listed);
        let end = start + outline.count();
        (end <= MOST_IN_ALL).then(|| self.listed += outline.count() as u16).map(|()| start)
    }
}

impl Evidence {
    /// Whether a row of these variables, which are cells and single numbers, suits [`put_row`](Self::put_row).
    pub(crate) fn can_list_row(schema: &Schema) -> bool {
        !schema.has_columns() || schema.total_states() + schema.variables() <= MOST_IN_ALL
    }

    /// Overwrites evidence that is empty, or that this has filled before, and then allocates nothing. `values` has the
    /// state or the number of each variable, and NaN for a gap.
    pub(crate) fn put_row(&mut self, values: &[f64], row_weight: f64) {
        let first = self.schema.total_states();
        self.row_weight = row_weight;
        self.is_plain = !self.schema.has_columns();
        if !self.is_plain {
            let numbers = self.numbers.get_or_insert_with(|| Storage::filled(1.0, first + values.len()));
            numbers.edit()[first..].copy_from_slice(values);
        }
        let Outline { lengths, content } = Outline::NUMBER;
        for (id, (cell, &value)) in self.cells.edit().iter_mut().zip(values).enumerate() {
            *cell = if value.is_nan() {
                Cell::Unseen
            } else if self.schema.model.variables[id].is_discrete() {
                Cell::Seen(value as u32)
            } else {
                Cell::Listed { start: (first + id) as u16, lengths, content }
            };
        }
    }
}

impl<'a> Findings<'a> {
    /// A variable's listed array, if it has one.
    #[inline(always)]
    pub(crate) fn listed(self, variable: VariableId) -> Option<(Outline, &'a [f64])> {
        let Cell::Listed { start, lengths, content } = self.cells[variable] else { return None };
        let outline = Outline { lengths, content };
        Some((outline, &self.numbers[start.into()..][..outline.count()]))
    }

    /// Whether it has anything but cells.
    pub(crate) fn has_arrays(self) -> bool {
        self.case.is_some() || (!self.is_plain && self.cells.iter().any(|cell| matches!(cell, Cell::Listed { .. })))
    }
}

impl Column {
    /// What the array would have been, had it not been listed.
    pub(crate) fn of_listed(Outline { lengths, content }: Outline, numbers: &[f64], is_discrete: bool) -> Arc<Self> {
        let shape = lengths.into_iter().map(usize::from).filter(|&length| length > 0).collect();
        let mut column =
            Self { shape, is_set: vec![true; usize::from(content == Content::Interventions)], ..Self::default() };
        let state = |&number: &f64| if number.is_nan() { GAP } else { number as u32 };
        match content {
            Content::Weights => column.weights = numbers.to_vec(),
            _ if is_discrete => column.states = numbers.iter().map(state).collect(),
            _ => column.reals = numbers.to_vec(),
        }
        column.sealed()
    }
}
