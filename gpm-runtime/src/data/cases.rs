//! The cases that a fit keeps. Many small ones of the same lengths are kept as *stacks*, with an array for each variable and
//! no object for any case.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Dataset;
use crate::evidence::{Case, Column, GAP, value_shape};
use crate::infer::query::stack::take_rows;
use crate::infer::query::{open_axes, plate_lengths};
use crate::model::SizedModel;

/// About how many elements a stack has, and one thread takes at a time.
pub const STACK_ELEMENTS: usize = 8192;
/// A longer case is not stacked, since its own query costs little beside its steps.
const LONGEST: usize = 256;
/// Fewer cases are not worth a stack, and nor are fewer than half their length.
const FEWEST: usize = 32;

/// Cases of the same lengths, side by side.
#[derive(Debug)]
pub struct Stack {
    /// Of the [stacked](SizedModel::stacked) model.
    pub case: Case,
    pub rows: usize,
    /// Of each axis of one case.
    lengths: Vec<usize>,
    /// Of each case among all, or of only the first if they follow each other.
    numbers: Vec<usize>,
    /// Of each case, or only one if they are equal.
    pub weights: Vec<f64>,
}

/// Cases and their weights, numbered in the order in which they came.
#[derive(Debug, Clone, Default)]
pub struct Cases {
    pub loose: Vec<(Case, f64)>,
    /// The number of each of those.
    pub numbers: Vec<usize>,
    pub stacks: Vec<Arc<Stack>>,
}

impl Stack {
    pub fn number(&self, row: usize) -> usize {
        self.numbers.get(row).copied().unwrap_or(self.numbers[0] + row)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(self.weights[0])
    }

    /// One row, as a case of the model itself.
    pub fn case_at(&self, model: &SizedModel, row: usize) -> Case {
        let unstacked = |(variable, column): (usize, &Option<Arc<Column>>)| {
            let declared = &model.ir().variables[variable];
            let form = &model.variables[variable];
            let mut column = take_rows(column.as_deref()?, form, self.rows, &[row]);
            column.shape = declared.axes.iter().map(|&axis| self.lengths[axis]).collect();
            column.shape.extend(value_shape(&declared.kind, form.width));
            if column.is_set.iter().all(|&is_set| is_set == column.is_set[0]) {
                column.is_set.truncate(usize::from(column.sets(0)));
            }
            if column.weights.iter().all(|&weight| weight == 1.0) {
                column.weights.clear();
            } else if column.states.iter().all(|&state| state == GAP) {
                column.states.clear();
                column.shape.push(form.card);
            }
            Some(column.sealed()).filter(|column| column.has_values() || !column.weights.is_empty())
        };
        let shape = open_axes(model).map(|axis| self.lengths[axis]).collect();
        Case {
            columns: self.case.columns.iter().enumerate().map(unstacked).collect(),
            edges: Vec::new(),
            shape: (!self.lengths.is_empty()).then_some(shape),
            ..Case::default()
        }
    }
}

impl Cases {
    /// With none stacked.
    pub fn loose(loose: Vec<(Case, f64)>) -> Self {
        Self { numbers: (0..loose.len()).collect(), loose, stacks: Vec::new() }
    }

    pub fn total_weight(&self) -> f64 {
        let stacked = self.stacks.iter().flat_map(|stack| (0..stack.rows).map(|row| stack.weight(row)));
        self.loose.iter().map(|&(_, weight)| weight).chain(stacked).fold(0.0, |total, weight| total + weight)
    }

    /// Each case that is loose and each stack, unless its weight is 0.
    pub fn counted(&self) -> impl Iterator<Item = &Case> {
        let loose = self.loose.iter().filter(|&&(_, weight)| weight > 0.0).map(|(case, _)| case);
        loose.chain(self.stacks.iter().filter(|stack| stack.weights[0] > 0.0).map(|stack| &stack.case))
    }

    /// Every case in order, with its number and its weight.
    pub fn iter<'s>(&'s self, model: &'s SizedModel) -> impl Iterator<Item = (usize, Cow<'s, Case>, f64)> {
        // Each case's stack, or else the number of stacks, and its place there.
        let loose = self.stacks.len() as u32;
        let mut places: Vec<_> = (0..self.loose.len()).map(|row| (loose, row as u32)).collect();
        for (position, stack) in self.stacks.iter().enumerate() {
            places.extend((0..stack.rows).map(|row| (position as u32, row as u32)));
        }
        let number = |&(stack, row): &(u32, u32)| match self.stacks.get(stack as usize) {
            Some(stack) => stack.number(row as usize),
            None => self.numbers[row as usize],
        };
        places.sort_unstable_by_key(number);
        places.into_iter().map(move |place @ (stack, row)| match (self.stacks.get(stack as usize), row as usize) {
            (Some(stack), row) => (number(&place), Cow::Owned(stack.case_at(model, row)), stack.weight(row)),
            (None, row) => (number(&place), Cow::Borrowed(&self.loose[row].0), self.loose[row].1),
        })
    }

    /// The same cases, with those of the stacks that do not `suit` made loose. `None` if all suit.
    pub fn unstacking(&self, model: &SizedModel, suits: impl FnMut(&Arc<Stack>) -> bool) -> Option<Self> {
        let (stacks, unsuited): (Vec<_>, Vec<_>) = self.stacks.iter().cloned().partition(suits);
        if unsuited.is_empty() {
            return None;
        }
        let rest = Self { loose: self.loose.clone(), numbers: self.numbers.clone(), stacks: unsuited };
        let (numbers, loose) =
            rest.iter(model).map(|(number, case, weight)| (number, (case.into_owned(), weight))).unzip();
        Some(Self { loose, numbers, stacks })
    }
}

/// A stack that is still growing. Its columns hold one case after another.
#[derive(Debug, Default)]
struct Pile {
    lengths: Vec<usize>,
    /// For each variable, the elements of one case.
    elements: Vec<usize>,
    /// The cases themselves, until there are enough for a stack.
    waiting: Vec<Case>,
    columns: Vec<Column>,
    numbers: Vec<usize>,
    weights: Vec<f64>,
}

/// Sorts cases into stacks as they come.
#[derive(Debug)]
pub struct Stacker {
    model: Arc<SizedModel>,
    /// Whether the model's cases can be stacked at all.
    may_stack: bool,
    count: usize,
    /// Each with its number.
    loose: Vec<(usize, (Case, f64))>,
    stacks: Vec<Arc<Stack>>,
    piles: Vec<Pile>,
    /// The position of the pile for each [form](Self::find_pile) of case.
    positions: BTreeMap<Vec<usize>, usize>,
    form: Vec<usize>,
}

impl Stacker {
    pub fn new(model: &Arc<SizedModel>) -> Self {
        let ir = model.ir();
        // The methods for cliques go through single cases, and so does the compiled engine, which takes wide factors.
        let needs_single_cases = model.has_cliques || model.has_wide_factor();
        let is_rectangular = ir.edge_sets.is_empty() && !ir.has_irregular_plates();
        let has_stacked_form = is_rectangular && ir.variables.iter().all(|variable| variable.given_first == 0);
        Self {
            model: model.clone(),
            may_stack: has_stacked_form && !needs_single_cases,
            count: 0,
            loose: Vec::new(),
            stacks: Vec::new(),
            piles: Vec::new(),
            positions: BTreeMap::new(),
            form: Vec::new(),
        }
    }

    /// The case need not be valid.
    pub fn push(&mut self, case: Cow<'_, Case>, weight: f64) {
        let number = self.count;
        self.count += 1;
        let Some(position) = self.find_pile(&case, weight) else {
            return self.loose.push((number, (case.into_owned(), weight)));
        };
        let pile = &mut self.piles[position];
        let row = pile.numbers.len();
        pile.numbers.push(number);
        pile.weights.push(weight);
        let longest = pile.elements.iter().copied().max().unwrap_or(1);
        if row + 1 < FEWEST.max(longest / 2) {
            return pile.waiting.push(case.into_owned());
        }
        for (row, earlier) in std::mem::take(&mut pile.waiting).iter().enumerate() {
            pile.put(&self.model, row, earlier);
        }
        pile.put(&self.model, row, &case);
        if row + 1 >= (STACK_ELEMENTS / longest).max(longest) {
            self.stacks.push(Arc::new(pile.take_stack(&self.model)));
        }
    }

    /// The table must be over these variables. Once a pile has room for a row without arrays, no case is made of that row.
    pub fn push_table(&mut self, table: &Dataset) {
        for row in 0..table.len() {
            let weight = table.cells.weight(row);
            let position = self.positions.get(&[usize::from(weight > 0.0)][..]).filter(|_| !table.has_cases);
            let pile = position.map(|&position| &mut self.piles[position]);
            let Some(pile) = pile.filter(|pile| pile.waiting.len() < pile.numbers.len()) else {
                self.push(Cow::Owned(table.case_at(row)), weight);
                continue;
            };
            pile.put_row(table, row);
            pile.numbers.push(self.count);
            pile.weights.push(weight);
            self.count += 1;
            if pile.numbers.len() >= STACK_ELEMENTS {
                self.stacks.push(Arc::new(pile.take_stack(&self.model)));
            }
        }
    }

    /// Cases go together if they have the same lengths and, in plates, the same variables known wholly, partly and not at all.
    /// So a stack hides no more than its cases do. `None` if this one is to stay loose.
    fn find_pile(&mut self, case: &Case, weight: f64) -> Option<usize> {
        if !self.may_stack {
            return None;
        }
        let lengths = plate_lengths(&self.model, case).ok()?;
        if !(1..=LONGEST).contains(&lengths.iter().fold(1_usize, |product, &length| product.saturating_mul(length))) {
            return None;
        }
        let knowledge = |column: &Option<Arc<Column>>| match column.as_deref() {
            Some(column) if column.has_values() => 2 + usize::from(column.summary.gaps == 0),
            column => usize::from(column.is_some_and(|column| !column.weights.is_empty())),
        };
        self.form.clear();
        self.form.push(usize::from(weight > 0.0));
        if !lengths.is_empty() {
            self.form.extend(&lengths);
            self.form.extend(case.columns.iter().map(knowledge));
        }
        if let Some(&position) = self.positions.get(&self.form) {
            return Some(position);
        }
        let variables = self.model.ir().variables.iter();
        let elements = variables.map(|variable| variable.axes.iter().map(|&axis| lengths[axis]).product()).collect();
        self.positions.insert(self.form.clone(), self.piles.len());
        self.piles.push(Pile { lengths, elements, ..Pile::default() });
        Some(self.piles.len() - 1)
    }

    /// Takes all the cases so far.
    pub fn finish(&mut self) -> Cases {
        let Self { model, mut loose, mut stacks, piles, .. } = std::mem::replace(self, Self::new(&self.model));
        for mut pile in piles {
            if pile.waiting.len() < pile.numbers.len() {
                stacks.push(Arc::new(pile.take_stack(&model)));
            }
            loose.extend(pile.numbers.into_iter().zip(pile.waiting.into_iter().zip(pile.weights)));
        }
        loose.sort_by_key(|&(number, _)| number);
        let (numbers, loose) = loose.into_iter().unzip();
        Cases { loose, numbers, stacks }
    }
}

/// Appends one case's items, if it has any, after a `gap` for each item that earlier cases left out.
fn append<T: Clone>(list: &mut Vec<T>, row: usize, items: &[T], gap: T) {
    if !items.is_empty() {
        list.resize(row * items.len(), gap);
        list.extend_from_slice(items);
    }
}

/// From a case after a case to an element after an element, each of which has `width` items in each of the `rows`.
fn interleaved<T: Clone>(mut list: Vec<T>, [rows, elements, width]: [usize; 3], gap: T) -> Vec<T> {
    if list.is_empty() {
        return list;
    }
    list.resize(rows * elements * width, gap);
    let mut interleaved = Vec::with_capacity(list.len());
    for element in 0..elements {
        for case in list.chunks_exact(elements * width) {
            interleaved.extend(case[element * width..][..width].iter().cloned());
        }
    }
    interleaved
}

impl Pile {
    fn put(&mut self, model: &SizedModel, row: usize, case: &Case) {
        self.columns.resize_with(model.variables.len(), Column::default);
        for ((all, column), &elements) in self.columns.iter_mut().zip(&case.columns).zip(&self.elements) {
            let Some(column) = column else { continue };
            append(&mut all.states, row, &column.states, GAP);
            append(&mut all.reals, row, &column.reals, f64::NAN);
            append(&mut all.weights, row, &column.weights, 1.0);
            if !column.sparse.is_empty() {
                append(&mut all.sparse, row, &column.sparse, Default::default());
            }
            if !column.is_set.is_empty() {
                let is_set: Vec<_> = (0..elements).map(|element| column.sets(element)).collect();
                append(&mut all.is_set, row, &is_set, false);
            }
        }
    }

    /// The next case, from a row of a table without arrays.
    fn put_row(&mut self, table: &Dataset, row: usize) {
        let place = self.numbers.len();
        for (variable, all) in self.columns.iter_mut().enumerate() {
            if let Some(state) = table.cells.columns[variable].get(row) {
                append(&mut all.states, place, &[state as u32], GAP);
            } else if let Some(number) = table.number(variable, row) {
                append(&mut all.reals, place, &[number], f64::NAN);
            }
        }
    }

    /// Leaves it empty.
    fn take_stack(&mut self, model: &SizedModel) -> Stack {
        let rows = self.numbers.len();
        let stacked = |(variable, mut column): (usize, Column)| {
            let form = &model.variables[variable];
            let elements = self.elements[variable];
            if column.states.is_empty() && column.reals.is_empty() {
                // A likelihood goes with states, which are all gaps.
                column.states.extend(column.weights.first().map(|_| GAP));
            }
            let lengths = model.ir().variables[variable].axes.iter().map(|&axis| self.lengths[axis]);
            let column = Column {
                shape: lengths.chain([rows, form.width]).collect(),
                states: interleaved(column.states, [rows, elements, 1], GAP),
                reals: interleaved(column.reals, [rows, elements, form.width], f64::NAN),
                sparse: interleaved(column.sparse, [rows, elements, 1], Default::default()),
                weights: interleaved(column.weights, [rows, elements, form.card], 1.0),
                is_set: interleaved(column.is_set, [rows, elements, 1], false),
                ..Column::default()
            };
            (column.states.len() + column.reals.len() > 0).then(|| column.sealed())
        };
        let columns = std::mem::take(&mut self.columns).into_iter().enumerate().map(stacked).collect();
        let shape = open_axes(model).map(|axis| self.lengths[axis]).chain([rows]).collect();

        let (numbers, weights) = (std::mem::take(&mut self.numbers), std::mem::take(&mut self.weights));
        let are_consecutive = numbers[rows - 1] - numbers[0] == rows - 1;
        let are_equal = weights.iter().all(|&weight| weight == weights[0]);
        Stack {
            case: Case { columns, shape: Some(shape), ..Case::default() },
            rows,
            lengths: self.lengths.clone(),
            numbers: if are_consecutive { vec![numbers[0]] } else { numbers },
            weights: if are_equal { vec![weights[0]] } else { weights },
        }
    }
}
