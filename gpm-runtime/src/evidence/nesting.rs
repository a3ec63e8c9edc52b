//! How a flat array is read as nested lists, some of which may differ in length.
//!
//! A ragged plate and the one that it is `per` share one axis of the flat array. The values are in the order in which the
//! nested lists have them, so only lengths are ever converted.

use gpm_core::ir::{Model, VariableId};
use gpm_core::plates::{Offsets, indexed_text};
use gpm_core::wording::Count;

use super::element_number;
use crate::Error;

/// The rows into which one axis of a flat array is cut.
#[derive(Debug, Clone, PartialEq)]
pub struct Cut {
    pub axis: usize,
    pub offsets: Offsets,
}

impl Cut {
    /// For each ragged plate of a variable, given their `rows`.
    pub fn all_of(model: &Model, variable: VariableId, rows: &[Offsets]) -> Vec<Self> {
        let ragged = ragged_depths(model, variable).enumerate().filter(|&(_, is_ragged)| is_ragged);
        let cut = |(earlier, ((depth, _), offsets)): (usize, ((usize, bool), &Offsets))| Self {
            axis: depth - 1 - earlier,
            offsets: offsets.clone(),
        };
        ragged.zip(rows).enumerate().map(cut).collect()
    }
}

/// For each plate of a variable, whether it is ragged.
fn ragged_depths(model: &Model, variable: VariableId) -> impl Iterator<Item = bool> {
    model.variables[variable].axes.iter().map(|&axis| model.axes[axis].per.is_some())
}

pub fn is_ragged(model: &Model, variable: VariableId) -> bool {
    ragged_depths(model, variable).any(|is_ragged| is_ragged)
}

/// Where rows of these lengths start, and then where the last one ends.
pub fn offsets_of(lengths: impl IntoIterator<Item = usize>) -> Offsets {
    let ends = lengths.into_iter().scan(0_usize, |end, length| {
        *end = end.saturating_add(length);
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

/// The inverse of [`offsets_of`].
pub fn lengths_of(offsets: &[usize]) -> impl ExactSizeIterator<Item = usize> + Clone {
    offsets.windows(2).map(|row| row[1] - row[0])
}

/// For each depth of some nested lists, the length of each list there, in order.
#[derive(Debug, Clone, Default)]
pub struct ListLengths(Vec<Vec<usize>>);

impl ListLengths {
    pub fn note(&mut self, depth: usize, lengths: impl IntoIterator<Item = usize>) {
        if self.0.len() <= depth {
            self.0.resize(depth + 1, Vec::new());
        }
        self.0[depth].extend(lengths);
    }

    fn at(&self, depth: usize) -> &[usize] {
        self.0.get(depth).map_or(&[], Vec::as_slice)
    }
}

/// The lists at one depth.
#[derive(Debug, Clone, PartialEq)]
enum Level {
    /// They have this length.
    Even(usize),
    /// They cut the same flat axis as those of the level before.
    Rows(Offsets),
}

impl Level {
    /// The length of its flat axis, leaving out the levels after it.
    fn total(&self) -> usize {
        match self {
            Self::Even(length) => *length,
            Self::Rows(offsets) => offsets[offsets.len() - 1],
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Nesting {
    levels: Vec<Level>,
}

impl Nesting {
    /// Of a flat array. Cuts of the same axis go from the coarsest to the finest.
    pub fn new(shape: &[usize], cuts: &[Cut]) -> Self {
        let mut levels = Vec::new();
        for (axis, &length) in shape.iter().enumerate() {
            let mut cuts = cuts.iter().filter(|cut| cut.axis == axis).peekable();
            levels.push(Level::Even(cuts.peek().map_or(length, |coarsest| coarsest.offsets.len() - 1)));
            levels.extend(cuts.map(|cut| Level::Rows(cut.offsets.clone())));
        }
        Self { levels }
    }

    /// Of a variable's flat array, given the `rows` of its ragged plates.
    pub fn of(model: &Model, variable: VariableId, shape: &[usize], rows: &[Offsets]) -> Self {
        Self::new(shape, &Cut::all_of(model, variable, rows))
    }

    /// Of the lists that a user gave for a variable, if they fit its plates. `first_lengths` has the first length that was seen
    /// at each depth, which an empty `ndarray` has although it has no lists there.
    pub fn of_lists(model: &Model, variable: VariableId, lists: &ListLengths, first_lengths: &[usize]) -> Option<Self> {
        let is_ragged: Vec<_> = ragged_depths(model, variable).collect();
        let mut levels: Vec<Level> = Vec::new();
        let mut expected = 1;
        for depth in 0..is_ragged.len().max(first_lengths.len()) {
            let lengths = lists.at(depth);
            if lengths.len() != expected {
                return None;
            }
            let level = match levels.last().filter(|_| is_ragged.get(depth) == Some(&true)) {
                Some(outer) => {
                    // Under a further plate, the same rows come again and again.
                    let rows = lengths.get(..outer.total())?;
                    if lengths.chunks(rows.len().max(1)).any(|again| again != rows) {
                        return None;
                    }
                    Level::Rows(offsets_of(rows.iter().copied()))
                }
                None => {
                    let Some(&length) = first_lengths.get(depth) else { break };
                    if lengths.iter().any(|&other| other != length) {
                        return None;
                    }
                    Level::Even(length)
                }
            };
            levels.push(level);
            expected = lengths.iter().sum();
        }
        Some(Self { levels })
    }

    /// Whether the level at this depth is the last of those that share its flat axis.
    fn ends_axis(&self, depth: usize) -> bool {
        !matches!(self.levels.get(depth + 1), Some(Level::Rows(_)))
    }

    /// Of the flat array.
    pub fn shape(&self) -> Vec<usize> {
        (0..self.levels.len()).filter(|&depth| self.ends_axis(depth)).map(|depth| self.levels[depth].total()).collect()
    }

    /// The offsets of each ragged level.
    pub fn rows(&self) -> Vec<Offsets> {
        let offsets = |level: &Level| if let Level::Rows(offsets) = level { Some(offsets.clone()) } else { None };
        self.levels.iter().filter_map(offsets).collect()
    }

    /// The lengths of the lists at each depth.
    pub fn list_lengths(&self) -> Vec<Vec<usize>> {
        let mut all = Vec::new();
        let mut lists = 1;
        for level in &self.levels {
            let lengths: Vec<_> = match level {
                Level::Even(length) => vec![*length; lists],
                Level::Rows(offsets) => lengths_of(offsets).cycle().take(lists).collect(),
            };
            lists = lengths.iter().sum();
            all.push(lengths);
        }
        all
    }

    /// Groups the flat array's `items` into lists, and those into lists, until one is left.
    pub fn nest<T>(&self, mut items: Vec<T>, list: impl Fn(Vec<T>) -> T) -> T {
        for lengths in self.list_lengths().into_iter().rev() {
            let mut inner = items.into_iter();
            items = lengths.into_iter().map(|length| list(inner.by_ref().take(length).collect())).collect();
        }
        items.pop().unwrap_or_else(|| list(Vec::new()))
    }

    /// `[[1, 2], [], [3]]`
    pub fn text(&self, values: Vec<String>) -> String {
        self.nest(values, |items| format!("[{}]", items.join(", ")))
    }

    /// The place in the flat array of the element at these indices, of the variable called `name`.
    pub fn element(&self, name: &str, indices: &[usize]) -> Result<usize, Error> {
        if self.rows().is_empty() {
            return element_number(name, &self.shape(), indices);
        }
        if indices.len() != self.levels.len() {
            let example = indexed_text(name, &vec![0; self.levels.len()]);
            let plates = self.levels.len();
            return Err(Error::shape(format!("`{name}` is in {plates} plates; name one element, such as `{example}`")));
        }
        let mut element = 0;
        let mut along_axis = 0;
        for (depth, (level, &index)) in self.levels.iter().zip(indices).enumerate() {
            let places = match level {
                Level::Even(length) => 0..*length,
                Level::Rows(offsets) => offsets[along_axis]..offsets[along_axis + 1],
            };
            if index >= places.len() {
                let list = indexed_text(name, &indices[..depth]);
                let wanted = indexed_text(name, indices);
                return Err(Error::shape(format!("`{list}` has length {}, so there is no `{wanted}`", places.len())));
            }
            along_axis = places.start + index;
            if self.ends_axis(depth) {
                element = element * level.total() + along_axis;
            }
        }
        Ok(element)
    }

    /// The inverse of [`element`](Self::element).
    pub fn indices(&self, element: usize) -> Vec<usize> {
        let mut indices = vec![0; self.levels.len()];
        let mut rest = element;
        let mut along_axis = 0;
        for (depth, level) in self.levels.iter().enumerate().rev() {
            if self.ends_axis(depth) {
                along_axis = rest % level.total();
                rest /= level.total();
            }
            indices[depth] = along_axis;
            if let Level::Rows(offsets) = level {
                let row = offsets.partition_point(|&start| start <= along_axis) - 1;
                indices[depth] -= offsets[row];
                along_axis = row;
            }
        }
        indices
    }

    /// `of shape [3, 4]`, or `of 12 values in 3 rows`
    pub fn describe(&self) -> String {
        match self.rows().first() {
            Some(offsets) => {
                let values = gpm_core::family::entries(&self.shape());
                format!("of {} in {}", Count(values, "value"), Count(offsets.len() - 1, "row"))
            }
            None => format!("of shape {:?}", self.shape()),
        }
    }
}
