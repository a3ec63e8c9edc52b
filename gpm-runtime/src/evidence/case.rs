//! Values by element: a column for each variable. The schedules that work on elements take all evidence in this form.

use std::fmt;
use std::sync::Arc;

use gpm_core::ir::{Extent, Kind, Model, Variable, VariableId};
use gpm_core::plates::{Pairs, element_text};

use super::Sparse;
use super::cells::Cells;
use super::nesting::{ListLengths, Nesting, is_ragged};
use crate::Error;
use crate::math::vectorised;

/// A state that is not known.
pub const GAP: u32 = u32::MAX;
/// A state that is not known, and whose factors are to be left out.
pub const IGNORED: u32 = u32::MAX - 1;
/// The square of a larger value would overflow.
pub const LARGEST: f64 = 1e150;

/// All that is known of one variable. A list that does not apply is empty.
#[derive(Debug, Clone, Default)]
pub struct Column {
    /// As the user gave it, with any axis of coordinates or of a likelihood's states. A ragged axis and the one that it
    /// differs with are one axis, of their total length.
    pub shape: Vec<usize>,
    /// For each ragged axis of its variable: where each row starts, and then where the last one ends.
    pub rows: Vec<Arc<[usize]>>,
    /// Whether lists differ in length along an axis that is not ragged, or are no rows along one that is.
    pub is_ragged: bool,
    pub states: Vec<u32>,
    /// Also counts. NaN is a gap.
    pub reals: Vec<f64>,
    pub sparse: Vec<Sparse>,
    /// A likelihood for each element, which applies where its state is a gap.
    pub weights: Vec<f64>,
    /// For each element, or once for all: whether a value is an intervention.
    pub is_set: Vec<bool>,
    pub summary: Summary,
}

/// What every query would otherwise scan a column for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Summary {
    pub gaps: usize,
    /// One more than the largest state.
    pub states: usize,
    /// One more than the largest index of a sparse value.
    pub indices: usize,
    /// In a column of reals, this makes every element with a gap ignored.
    pub has_ignored: bool,
    /// The position of the first real that is too large.
    pub overflow: Option<usize>,
}

impl Column {
    pub fn of<D>(cells: &(impl Cells<D> + ?Sized)) -> Arc<Self> {
        let mut column = Self::default();
        cells.pour(0, &mut column);
        column.sealed()
    }

    /// The same for a variable whose plates may be ragged.
    pub fn of_variable<D>(model: &Model, variable: VariableId, cells: &(impl Cells<D> + ?Sized)) -> Arc<Self> {
        let mut column = Self::default();
        cells.pour(0, &mut column);
        column.flatten_rows(model, variable, |lists| cells.measure(0, lists));
        column.sealed()
    }

    /// If its variable has ragged plates, turns the shape of the lists that were poured into a flat one and rows. Lists
    /// that do not fit are left for the query to report.
    pub fn flatten_rows(&mut self, model: &Model, variable: VariableId, measure: impl FnOnce(&mut ListLengths)) {
        if !is_ragged(model, variable) {
            return;
        }
        let mut lists = ListLengths::default();
        measure(&mut lists);
        let nesting = Nesting::of_lists(model, variable, &lists, &self.shape);
        self.is_ragged = nesting.is_none();
        if let Some(nesting) = nesting {
            self.shape = nesting.shape();
            self.rows = nesting.rows();
        }
    }

    /// How its values are nested.
    pub fn nesting(&self, model: &Model, variable: VariableId) -> Nesting {
        Nesting::of(model, variable, &self.shape, &self.rows)
    }

    /// The value of a real variable or a count. In one plate, the values of its elements follow each other.
    pub fn of_reals(model: &Model, variable: VariableId, reals: &[f64], is_set: bool) -> Result<Arc<Self>, Error> {
        let is_count = |&real: &f64| real.is_nan() || f64::from(real as u32) == real;
        let plates = model.variables[variable].axes.len();
        let shape = match (&model.variables[variable].kind, reals) {
            _ if reals.iter().any(|real| real.abs() > LARGEST) => None,
            (Kind::Real, _) if plates == 1 => Some(vec![reals.len()]),
            (Kind::Count, _) if plates == 1 && reals.iter().all(is_count) => Some(vec![reals.len()]),
            (&Kind::Vector(Extent::Fixed(length)), _) if plates == 1 && reals.len().is_multiple_of(length) => {
                Some(vec![reals.len() / length, length])
            }
            (&Kind::Matrix(Extent::Fixed(side)), _) if plates == 1 && reals.len().is_multiple_of(side * side) => {
                Some(vec![reals.len() / (side * side), side, side])
            }
            (Kind::Matrix(side), _) if plates == 0 => {
                let found = reals.len().isqrt();
                let fits = found * found == reals.len() && !matches!(*side, Extent::Fixed(side) if side != found);
                fits.then(|| vec![found; 2])
            }
            (Kind::Real, [_]) => Some(Vec::new()),
            (Kind::Count, [count]) if is_count(count) => Some(Vec::new()),
            (Kind::Vector(length), _) if !matches!(*length, Extent::Fixed(length) if length != reals.len()) => {
                Some(vec![reals.len()])
            }
            _ => None,
        };
        let name = model.name_of(variable);
        let kind = gpm_core::plates::type_text(model, variable);
        let shape = shape.ok_or_else(|| Error::value(format!("`{name}` is `{kind}`, so it cannot be {reals:?}")))?;
        Ok(Self { shape, reals: reals.to_vec(), is_set: vec![true; usize::from(is_set)], ..Self::default() }.sealed())
    }

    /// Records the length of one list at a depth of the nesting.
    #[inline]
    pub fn note_length(&mut self, depth: usize, length: usize) {
        match self.shape.get(depth) {
            Some(&known) => self.is_ragged |= known != length,
            None => self.shape.push(length),
        }
    }

    /// With its summary up to date.
    pub fn sealed(mut self) -> Arc<Self> {
        // These two passes have no exits or counts, so they are vector code. Most columns need no other.
        let any_bits = self.states.iter().fold(0, |bits, state| bits | state);
        let are_ordinary = self.reals.iter().fold(true, |are_ordinary, real| are_ordinary & (real.abs() <= LARGEST));

        let gaps = if any_bits < IGNORED { 0 } else { self.states.iter().filter(|&&state| state >= IGNORED).count() };
        let states = match self.states.len() {
            ..64 => state_count(&self.states),
            _ => vectorised!(state_count(&self.states)),
        };
        let unusual = if are_ordinary { &[] } else { &self.reals[..] };
        let indices = self.sparse.iter().flat_map(|pairs| pairs.iter()).map(|&(index, _)| index.saturating_add(1));
        self.summary = Summary {
            gaps: gaps + unusual.iter().filter(|real| real.is_nan()).count(),
            states: states as usize,
            indices: indices.max().unwrap_or(0),
            has_ignored: gaps > 0 && self.states.contains(&IGNORED),
            overflow: unusual.iter().position(|real| real.abs() > LARGEST),
        };
        Arc::new(self)
    }

    pub fn has_values(&self) -> bool {
        self.summary.gaps < self.states.len() + self.reals.len()
    }

    /// Whether an element's value, if it has one, is an intervention.
    pub fn sets(&self, element: usize) -> bool {
        self.is_set.get(element).or(self.is_set.first()).is_some_and(|&is_set| is_set)
    }
}

/// One more than the largest state that is known.
#[inline(always)]
fn state_count(states: &[u32]) -> u32 {
    let mut count = 0;
    for &state in states {
        count = count.max(if state < IGNORED { state + 1 } else { 0 });
    }
    count
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        (&self.shape, &self.rows, &self.states, &self.weights, &self.is_set, &self.sparse)
            == (&other.shape, &other.rows, &other.states, &other.weights, &other.is_set, &other.sparse)
            && self.reals.len() == other.reals.len()
            && self.reals.iter().zip(&other.reals).all(same)
    }
}

/// One independent case. Clones share the arrays.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Case {
    /// One for each variable.
    pub columns: Vec<Option<Arc<Column>>>,
    /// One for each edge set.
    pub edges: Vec<Arc<Pairs>>,
    /// The lengths of the axes that need one, if the user gave them.
    pub shape: Option<Vec<usize>>,
    /// For each axis, or empty: the offsets of a ragged one's rows, as in a `Column`, if the user gave their lengths.
    pub rows: Vec<Option<Arc<[usize]>>>,
    /// What was wrong with lengths that a typed setter was given.
    pub mistake: Option<Box<Error>>,
}

impl Case {
    /// With nothing known.
    pub fn of(model: &Model) -> Self {
        let edges = model.edge_sets.iter().map(|_| Arc::from([])).collect();
        Self { columns: vec![None; model.variables.len()], edges, ..Self::default() }
    }

    /// Replaces what is known of a variable.
    #[inline]
    pub fn put<D>(&mut self, variable: VariableId, cells: &(impl Cells<D> + ?Sized)) {
        self.columns[variable] = Some(Column::of(cells));
    }

    /// The same for a variable in a ragged plate.
    pub fn put_ragged<D>(&mut self, model: &Model, variable: VariableId, cells: &(impl Cells<D> + ?Sized)) {
        self.columns[variable] = Some(Column::of_variable(model, variable, cells));
    }

    /// Replaces the pairs of an edge set.
    pub fn put_edges(&mut self, set: usize, pairs: &[(usize, usize)]) {
        self.edges[set] = pairs.iter().map(|&pair| pair.into()).collect();
    }

    /// The pairs of an edge set.
    pub fn pairs(&self, set: usize) -> Vec<(usize, usize)> {
        self.edges[set].iter().map(|&pair| pair.into()).collect()
    }

    /// Each variable that has a column.
    pub(crate) fn known<'a>(&'a self, model: &'a Model) -> impl Iterator<Item = (&'a Variable, &'a Column)> {
        model.variables.iter().zip(&self.columns).filter_map(|(variable, column)| Some((variable, column.as_deref()?)))
    }

    /// Lists the single values, and gives the shapes of arrays.
    pub fn describe(&self, model: &Model, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = model.variables.iter().enumerate().filter_map(|(id, variable)| {
            let column = self.columns.get(id)?.as_deref()?;
            let name = &variable.name;
            let finding = match (&column.states[..], &column.reals[..]) {
                _ if !variable.axes.is_empty() && !column.shape.is_empty() => {
                    format!("{name}: an array {}", column.nesting(model, id).describe())
                }
                (&[state], _) if (state as usize) < variable.states().count() => {
                    format!("{name} = {}", variable.states().name(state as usize))
                }
                _ if let [sparse] = &column.sparse[..] => format!("{name} = {:?}", &**sparse),
                _ if !column.weights.is_empty() => format!("{name} = Likelihood({:?})", column.weights),
                _ if !column.has_values() => return None,
                (&[state], _) => format!("{name} = {state}"),
                (_, &[real]) if !matches!(variable.kind, Kind::Vector(_) | Kind::Matrix(_)) => {
                    format!("{name} = {real}")
                }
                (_, reals) => format!("{name} = {reals:?}"),
            };
            Some(if column.sets(0) { format!("do({finding})") } else { finding })
        });
        let known: Vec<_> = known.collect();
        if known.is_empty() { f.write_str("no evidence") } else { f.write_str(&known.join(", ")) }
    }
}

/// The axes of one value that has `width` numbers: one for a vector, two for a matrix, and otherwise none.
pub fn value_shape(kind: &Kind, width: usize) -> impl Iterator<Item = usize> + Clone + use<> {
    match kind {
        Kind::Vector(_) => std::iter::repeat_n(width, 1),
        Kind::Matrix(_) => std::iter::repeat_n(width.isqrt(), 2),
        _ => std::iter::repeat_n(width, 0),
    }
}

/// The number of the element at these indices, of a variable whose plates have this shape.
pub fn element_number(name: &str, shape: &[usize], indices: &[usize]) -> Result<usize, Error> {
    if indices.len() == shape.len() && indices.iter().zip(shape).all(|(index, length)| index < length) {
        return Ok(indices.iter().zip(shape).fold(0, |element, (index, length)| element * length + index));
    }
    let example = element_text(name, &vec![1; shape.len()], 0);
    Err(Error::shape(match (shape, indices) {
        ([], _) => format!("`{name}` is in no plate, so it takes no index"),
        (_, []) => format!("`{name}` is in a plate; name one element, such as `{example}`"),
        _ => format!("`{name}` has the shape {shape:?}, so it has no element {indices:?}"),
    }))
}
