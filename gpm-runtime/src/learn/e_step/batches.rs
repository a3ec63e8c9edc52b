//! The cases of a fit as *batches*, each of which is one query: a single case, or a stack of many small ones.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::Error;
use crate::data::cases::{Cases, STACK_ELEMENTS, Stack};
use crate::evidence::Case;
use crate::infer::Distribution;
use crate::infer::query::Query;
use crate::infer::query::stack::stack;
use crate::math::weighted::Thinning;
use crate::model::SizedModel;

/// How many elements a batch costs beside its own.
const OVERHEAD: usize = 16;

/// Which cases may share a query, beyond the rows of equal weight of a model without plates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stacking {
    /// Rows of any weights and short sequences, where an exact schedule takes them side by side.
    Freely,
    EqualRowsOnly,
}

#[derive(Clone)]
pub struct CaseBatch {
    /// Of the model's stacked form if it `is_stack`.
    pub case: Case,
    is_stack: bool,
    /// The mean weight of its cases.
    pub weight: f64,
    /// Unless they are equal, the weight of each over that mean.
    pub row_weights: Arc<[f64]>,
    /// The weight of all batches with the same Z if it is the first of them, and else 0.
    pub shared_weight: f64,
    /// Where its cases came from: some that are loose, or else a stack.
    pub rows: Range<usize>,
    source: Option<Arc<Stack>>,
}

#[derive(Clone)]
pub struct Batches<'a> {
    /// The whole model, or a part of it.
    pub model: Arc<SizedModel>,
    /// Those that came loose, each with its weight. In a model with cliques, all do.
    pub cases: Arc<Cow<'a, [(Case, f64)]>>,
    /// The number of each of those in the data.
    numbers: Arc<[usize]>,
    /// For each of those, the first that is known to have the same Z.
    pub contexts: Vec<usize>,
    pub batches: Vec<CaseBatch>,
    /// The batches that one thread takes at a time.
    pub jobs: Vec<Range<usize>>,
    /// The total weight of the elements of the longest variable.
    pub elements: f64,
}

impl CaseBatch {
    /// Of a stack whose rows have these weights, which are positive. One stands for all.
    fn of_stack(case: Case, weights: &[f64]) -> Self {
        let are_equal = weights.iter().all(|&weight| weight == weights[0]);
        let weight = if are_equal { weights[0] } else { weights.iter().sum::<f64>() / weights.len() as f64 };
        let unequal = if are_equal { &[] } else { weights };
        let row_weights = unequal.iter().map(|of_row| (of_row / weight).max(f64::MIN_POSITIVE)).collect();
        Self { case, is_stack: true, weight, row_weights, shared_weight: weight, rows: 0..0, source: None }
    }

    fn of_case(case: Case, weight: f64) -> Self {
        Self { is_stack: false, shared_weight: 0.0, ..Self::of_stack(case, &[weight]) }
    }

    fn query<'s>(&'s self, at: &'s Distribution, model: &'s SizedModel) -> Result<Query<'s>, Error> {
        let model = if self.is_stack { model.stacked() } else { model };
        Ok(Query { row_weights: &self.row_weights, ..Query::of_model(at, model, &self.case)? })
    }

    /// The weight of the case that an element belongs to.
    pub fn weight_of(&self, element: usize) -> f64 {
        element.checked_rem(self.row_weights.len()).map_or(self.weight, |row| self.weight * self.row_weights[row])
    }

    /// Whether it is valid, and as good as a query for each of its cases.
    fn suits(&self, at: &Distribution, model: &SizedModel, stacking: Stacking) -> bool {
        let Ok(query) = self.query(at, model) else { return false };
        let has_equal_rows = model.ir().axes.is_empty() && self.row_weights.is_empty();
        has_equal_rows || (stacking == Stacking::Freely && query.runs_side_by_side())
    }
}

/// The elements of the longest variable.
fn longest_variable(query: &Query<'_>) -> usize {
    (0..query.columns.len()).map(|variable| query.elements(variable)).max().unwrap_or(0)
}

impl<'a> Batches<'a> {
    /// Checks each case against a model with any valid values.
    pub fn new(
        at: &Distribution,
        model: Arc<SizedModel>,
        cases: Cow<'a, Cases>,
        stacking: Stacking,
    ) -> Result<Self, Error> {
        let batch_of = |stack: &Arc<Stack>| CaseBatch {
            source: Some(stack.clone()),
            ..CaseBatch::of_stack(stack.case.clone(), &stack.weights)
        };
        let mut of_stacks = Vec::new();
        let unstacked = cases.unstacking(&model, |stack| {
            let batch = batch_of(stack);
            let suits = batch.suits(at, &model, stacking);
            of_stacks.extend((suits && batch.weight > 0.0).then_some(batch));
            suits
        });
        let (numbers, loose) = match unstacked.map_or(cases, Cow::Owned) {
            Cow::Borrowed(cases) => (cases.numbers[..].into(), Cow::Borrowed(&cases.loose[..])),
            Cow::Owned(cases) => (cases.numbers.into(), Cow::Owned(cases.loose)),
        };
        let mut all = Self {
            model,
            cases: Arc::new(loose),
            numbers,
            contexts: Vec::new(),
            batches: Vec::new(),
            jobs: Vec::new(),
            elements: 0.0,
        };
        all.find_contexts(at)?;
        all.batch_loose_cases(at, stacking);
        all.batches.extend(of_stacks);
        all.make_jobs(at)?;
        Ok(all)
    }

    /// This also checks each loose case.
    fn find_contexts(&mut self, at: &Distribution) -> Result<(), Error> {
        // A given with one state says nothing.
        let mut variables = self.model.ir().variables.iter();
        let has_givens =
            variables.any(|variable| (variable.given && variable.states().count() != 1) || variable.given_first > 0);
        let mut first_of_shape = HashMap::new();
        for (row, (case, _)) in self.cases.iter().enumerate() {
            let query = Query::of_model(at, &self.model, case).map_err(|error| error.in_row(self.numbers[row]))?;
            let has_own_z = has_givens || query.columns.iter().any(|column| !column.is_set.is_empty());
            self.contexts.push(match has_own_z {
                true => row,
                false => {
                    let rows = query.plates.all_offsets().to_vec();
                    *first_of_shape.entry((query.plates.lengths, rows, &case.edges)).or_insert(row)
                }
            });
        }
        Ok(())
    }

    fn batch_loose_cases(&mut self, at: &Distribution, stacking: Stacking) {
        // A wide factor is better served by the compiled engine, which takes a case at a time.
        if !self.model.ir().axes.is_empty() || self.model.has_wide_factor() {
            let mut leaders = HashMap::new();
            for (row, (case, weight)) in self.cases.iter().enumerate().filter(|(_, (_, weight))| *weight > 0.0) {
                let leader = *leaders.entry(self.contexts[row]).or_insert(self.batches.len());
                self.batches.push(CaseBatch { rows: row..row + 1, ..CaseBatch::of_case(case.clone(), *weight) });
                self.batches[leader].shared_weight += weight;
            }
            return;
        }
        let batch_of = |first: usize, rows: &[(Case, f64)]| {
            let (cases, weights): (Vec<_>, Vec<_>) = rows.iter().map(|(case, weight)| (case, *weight)).unzip();
            CaseBatch { rows: first..first + rows.len(), ..CaseBatch::of_stack(stack(&self.model, &cases), &weights) }
        };
        let mut first = 0;
        for rows in self.cases.chunk_by(|a, b| (a.1 > 0.0) == (b.1 > 0.0)).flat_map(|rows| rows.chunks(STACK_ELEMENTS))
        {
            let whole = (rows[0].1 > 0.0).then(|| batch_of(first, rows));
            match whole {
                Some(whole) if !whole.row_weights.is_empty() && !whole.suits(at, &self.model, stacking) => {
                    let mut next = first;
                    for equal in rows.chunk_by(|a, b| a.1 == b.1) {
                        self.batches.push(batch_of(next, equal));
                        next += equal.len();
                    }
                }
                whole => self.batches.extend(whole),
            }
            first += rows.len();
        }
    }

    fn make_jobs(&mut self, at: &Distribution) -> Result<(), Error> {
        let mut load = STACK_ELEMENTS;
        for (number, batch) in self.batches.iter().enumerate() {
            if load >= STACK_ELEMENTS {
                load = 0;
                self.jobs.push(number..number);
            }
            let size = longest_variable(&batch.query(at, &self.model)?);
            load += size + OVERHEAD;
            self.elements += batch.weight * size as f64;
            self.jobs.last_mut().expect("one was pushed").end += 1;
        }
        Ok(())
    }

    pub fn query<'s>(&'s self, at: &'s Distribution, batch: &'s CaseBatch) -> Result<Query<'s>, Error> {
        batch.query(at, &self.model)
    }

    /// Of a loose case.
    pub fn query_of_row<'s>(&'s self, at: &'s Distribution, row: usize) -> Result<Query<'s>, Error> {
        Query::of_model(at, &self.model, &self.cases[row].0)
    }

    /// Each case that a batch came from, with its number in the data and its weight.
    pub fn cases_of<'s>(&'s self, batch: &'s CaseBatch) -> impl Iterator<Item = (usize, Cow<'s, Case>, f64)> {
        let loose = |row: usize| (self.numbers[row], Cow::Borrowed(&self.cases[row].0), self.cases[row].1);
        let stacked = batch.source.iter().flat_map(|stack| {
            (0..stack.rows)
                .map(|row| (stack.number(row), Cow::Owned(stack.case_at(&self.model, row)), stack.weight(row)))
        });
        batch.rows.clone().map(loose).chain(stacked)
    }

    pub fn has_row_weights(&self) -> bool {
        self.batches.iter().any(|batch| !batch.row_weights.is_empty())
    }

    /// If its stacks have far more elements than `most`: the same with only about so many of those, which stand for the rest.
    pub fn thinned(&self, at: &Distribution, most: usize) -> Result<Option<Self>, Error> {
        let mut elements = 0;
        let mut rows = 0;
        let mut total = 0.0;
        for batch in self.batches.iter().filter(|batch| batch.is_stack) {
            let query = self.query(at, batch)?;
            elements += longest_variable(&query);
            rows += query.rows_in_stack();
            total += batch.weight * query.rows_in_stack() as f64;
        }
        if elements <= 2 * most {
            return Ok(None);
        }
        let thinning = Thinning::new(rows, total, most / (elements / rows));
        let mut thinned = Self { batches: Vec::new(), jobs: Vec::new(), elements: 0.0, ..self.clone() };
        let mut first = 0;
        for batch in &self.batches {
            if !batch.is_stack {
                thinned.batches.push(batch.clone());
                continue;
            }
            let query = self.query(at, batch)?;
            let keep = |row: usize| Some((row, thinning.keep(first + row, batch.weight_of(row))?));
            let (kept, weights): (Vec<_>, Vec<_>) = (0..query.rows_in_stack()).filter_map(keep).unzip();
            first += query.rows_in_stack();
            if !kept.is_empty() {
                let few = CaseBatch::of_stack(query.rows_of_stack(&kept), &weights);
                thinned.batches.push(CaseBatch { rows: batch.rows.clone(), source: batch.source.clone(), ..few });
            }
        }
        thinned.make_jobs(at)?;
        Ok(Some(thinned))
    }
}
