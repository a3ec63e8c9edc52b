//! Visiting elements parents first, and filling in what elimination left out in that order.

use gpm_core::family::Local;
use gpm_core::ir::{Factor, FactorId, Index, VariableId};
use gpm_core::wording::Quoted;
use rand::Rng;

use crate::Error;
use crate::evidence::{Case, GAP};
use crate::infer::gaussian::unbounded;
use crate::infer::query::{Choice, Element, FactorView, Place, Query, for_each_run};
use crate::kernels::log_tree::choose;
use crate::model::Prepared;

const NONE: usize = usize::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mark {
    New,
    /// Its parents are being visited.
    Open,
    Done,
}

/// A depth-first walk up the arrows.
pub struct Lineage<'a> {
    query: &'a Query<'a>,
    /// For each edge set and end that is some arrow's child: the pair that leads to each position.
    pairs: Vec<[Vec<usize>; 2]>,
    marks: Vec<Vec<Mark>>,
    /// Each with whether its parents have been pushed.
    stack: Vec<(Element, bool)>,
    /// Of the conditional that [`Self::next`] gave last.
    pub place: Place,
}

impl<'a> Lineage<'a> {
    pub fn new(query: &'a Query<'a>) -> Result<Self, Error> {
        let ir = query.model.ir();
        let mut pairs = vec![[Vec::new(), Vec::new()]; ir.edge_sets.len()];
        for (id, factor) in ir.factors.iter().enumerate().filter(|(_, factor)| factor.child().is_some()) {
            for index in factor.repeat.access(factor.scope.len() - 1) {
                let Index::End(set, end) = *index else { continue };
                let pair_of = &mut pairs[set][end];
                *pair_of = vec![NONE; query.plates.lengths[ir.edge_sets[set].axis]];
                for (pair, ends) in query.case.edges[set].iter().enumerate() {
                    if std::mem::replace(&mut pair_of[ends[end]], pair) != NONE {
                        let (edges, statement) = (&ir.edge_sets[set], query.model.statement(id));
                        let (name, role, node) = (&edges.name, &edges.ends[end], ends[end]);
                        return Err(Error::unrolling(format!(
                            "`{name}` has {node} as `{role}` in two pairs, so `{statement}` would give it two distributions"
                        )));
                    }
                }
            }
        }
        let marks = vec![Vec::new(); ir.variables.len()];
        Ok(Self { query, pairs, marks, stack: Vec::new(), place: Place::default() })
    }

    /// Refuses arrows that make a cycle, or that do not give each element one distribution.
    pub fn check_all(query: &'a Query<'a>) -> Result<(), Error> {
        let mut lineage = Self::new(query)?;
        for element in query.all_elements() {
            lineage.push(element);
            while lineage.next(|_| true)?.is_some() {}
        }
        Ok(())
    }

    /// An element's conditional, whose place is then in `self.place`. Givens, interventions and cliques have none.
    pub fn conditional(&mut self, at @ (variable, element): Element) -> Result<Option<FactorId>, Error> {
        let (query, ir, Place { at: running, elements }) = (self.query, self.query.model.ir(), &mut self.place);
        let conditionals = &query.model.variables[variable].conditionals;
        if conditionals.is_empty() || element < ir.variables[variable].given_first || query.is_set(at) {
            return Ok(None);
        }
        running.resize(ir.axes.len(), 0);
        let axes = query.axes(variable);
        query.plates.for_each_index(axes, element, |position, index| running[axes[position]] = index);
        for (&id, factor) in conditionals.iter().map(|id| (id, &ir.factors[*id])) {
            let mut is_reached = true;
            for (&axis, index) in axes.iter().zip(factor.repeat.access(factor.scope.len() - 1)) {
                if let Index::End(set, end) = *index {
                    running[ir.edge_sets[set].pairs] = self.pairs[set][end][running[axis]];
                    is_reached &= running[ir.edge_sets[set].pairs] != NONE;
                }
            }
            if is_reached && query.plates.instance(factor, running, elements) && elements.last() == Some(&element) {
                return Ok(Some(id));
            }
        }
        let name = query.name(at);
        let why = format!("`{name}` has no distribution, since a parent of it is beyond the end of its plate");
        Err(Error::unrolling(why))
    }

    fn mark(&mut self, (variable, element): Element) -> &mut Mark {
        let marks = &mut self.marks[variable];
        if marks.is_empty() {
            marks.resize(self.query.elements(variable), Mark::New);
        }
        &mut marks[element]
    }

    /// Starts from one more element.
    pub fn push(&mut self, element: Element) {
        self.stack.push((element, false));
    }

    /// The next element that has not been visited, and its conditional, after those of its ancestors that are `wanted`.
    pub fn next(&mut self, wanted: impl Fn(Element) -> bool) -> Result<Option<(Element, Option<FactorId>)>, Error> {
        while let Some((element, is_open)) = self.stack.pop() {
            if *self.mark(element) == Mark::Done {
                continue;
            }
            let (factor, depth) = (self.conditional(element)?, self.stack.len());
            if let (Some(factor), false) = (factor, is_open) {
                *self.mark(element) = Mark::Open;
                self.stack.push((element, true));
                let scope = self.query.scope(factor);
                for (position, &variable) in scope[..scope.len() - 1].iter().enumerate() {
                    let parent = (variable, self.place.elements[position]);
                    match wanted(parent).then(|| *self.mark(parent)) {
                        Some(Mark::New) => self.push(parent),
                        Some(Mark::Open) => return Err(self.cycle(parent, factor)),
                        _ => {}
                    }
                }
                if self.stack.len() > depth + 1 {
                    continue;
                }
                self.stack.pop();
            }
            *self.mark(element) = Mark::Done;
            return Ok(Some((element, factor)));
        }
        Ok(None)
    }

    fn cycle(&self, closing: Element, factor: FactorId) -> Error {
        let open = self.stack.iter().filter(|(_, is_open)| *is_open).map(|&(element, _)| element);
        let mut cycle: Vec<_> = open.skip_while(|&element| element != closing).collect();
        cycle[1..].reverse();
        let names = Quoted(cycle.iter().map(|&element| self.query.name(element)));
        Error::unrolling(format!("`{}` closes a directed cycle through {names}", self.query.model.statement(factor)))
    }
}

impl Query<'_> {
    /// Whether the pairs of an edge set or the states of an index could close a cycle of arrows.
    pub fn may_have_cycle(&self) -> bool {
        !self.model.ir().edge_sets.is_empty() || self.may_have_cycle_of_indices()
    }

    fn may_have_cycle_of_indices(&self) -> bool {
        let lookups = &self.model.ir().lookups;
        let arrays_have_cycle = self.model.topological.len() < self.model.variables.len();
        arrays_have_cycle && !lookups.is_empty() && !lookups.iter().any(|lookup| self.has_gaps(lookup.variable))
    }

    /// Whether indices may close a cycle, or some arrow reads another row than its child's, which may be too short.
    pub fn needs_walk_of_arrows(&self) -> bool {
        let reads_other_row = |factor: &Factor| {
            let child = factor.scope.len() - 1;
            (0..child).any(|position| {
                let axes = self.axes(factor.scope[position]);
                let mut indices = factor.repeat.access(position).iter().enumerate();
                indices.any(|(at, index)| match *index {
                    Index::Offset(_, offset) => offset != 0 && self.plates.is_merged(axes, at),
                    _ => self.plates.is_merged(axes, at) || self.plates.offsets(axes[at]).is_some(),
                })
            })
        };
        let mut arrows = self.model.ir().factors.iter().filter(|factor| factor.child().is_some());
        self.may_have_cycle_of_indices() || arrows.any(reads_other_row)
    }
}

/// Gives each element that is still open a draw given its parents or, without a generator, its best state or count, or its mean.
/// One with a parent that is ignored stays open.
pub fn complete(query: &Query<'_>, choice: &mut Choice<'_>) -> Result<(), Error> {
    let mut lineage = Lineage::new(query)?;
    let mut row = Vec::new();
    for variable in query.variables_with_gaps() {
        let is_chosen = query.is_discrete(variable) && !choice.states[variable].contains(&GAP);
        if is_chosen || (!choice.fills_reals && !choice.maximised[variable]) {
            continue;
        }
        if fill_in_runs(query, choice, variable, &mut row)? {
            continue;
        }
        for element in 0..query.elements(variable) {
            if !choice.is_open(query, (variable, element)) {
                continue;
            }
            lineage.push((variable, element));
            while let Some((child, factor)) = lineage.next(|parent| choice.is_open(query, parent))? {
                let factor = factor.expect("elimination leaves only children open");
                fill_child(query, choice, child, factor, &lineage.place, &mut row)?;
            }
        }
    }
    Ok(())
}

/// Fills a variable without walking up the arrows, if one statement covers all of it and its parents have their values. Says
/// whether it did.
fn fill_in_runs(
    query: &Query<'_>,
    choice: &mut Choice<'_>,
    variable: VariableId,
    row: &mut Vec<f64>,
) -> Result<bool, Error> {
    const FEWEST_ELEMENTS: usize = 16;
    let [factor] = query.model.variables[variable].conditionals[..] else { return Ok(false) };
    let declared = &query.model.ir().factors[factor];
    let last = declared.scope.len() - 1;
    let is_closed = |&parent: &VariableId| {
        !choice.states[parent].contains(&GAP) && !choice.reals[parent].iter().any(|real| real.is_nan())
    };
    let is_plain = declared.repeat.accesses.iter().flatten().all(|index| matches!(index, Index::Offset(_, 0)));
    let covers_all = is_plain && declared.repeat.unless.is_empty() && *declared.repeat.axes == *query.axes(variable);
    if query.elements(variable) < FEWEST_ELEMENTS || !covers_all || !declared.scope[..last].iter().all(is_closed) {
        return Ok(false);
    }
    let view = FactorView::new(query, factor, &vec![None; last + 1], &[]);
    let mut place = Place::default();
    for_each_run(query, factor, 1, |run| {
        for index in view.with_gap_in_child(query, run) {
            view.place(run, index, &mut place);
            let child = (variable, place.elements[last]);
            if choice.is_open(query, child) {
                fill_child(query, choice, child, factor, &place, row)?;
            }
        }
        Ok(())
    })?;
    Ok(true)
}

/// Gives one element its value, from the instance of its conditional at `place`.
#[inline]
fn fill_child(
    query: &Query<'_>,
    choice: &mut Choice<'_>,
    child @ (variable, element): Element,
    factor: FactorId,
    Place { at, elements }: &Place,
    row: &mut Vec<f64>,
) -> Result<(), Error> {
    let form = &query.model.factors[factor];
    let element_at = |position: usize| (query.scope(factor)[position], elements[position]);
    let state = |other: Element| if other == child { Some(0) } else { choice.state(query, other) };
    let slot = query.model.slot_of(factor);
    if slot.is_wide() && !slot.has_computed() {
        let members = (slot.selectors..elements.len()).map(|position| state(element_at(position)));
        let Some(states) = members.collect() else { return Ok(()) };
        let ln_row = ln_row_of_wide(query, factor, query.copy(factor, at, elements)?, states);
        choice.states[variable][element] = choose(ln_row.iter().copied(), choice.random.as_deref_mut()) as u32;
        return Ok(());
    }
    let offset =
        form.choosers.iter().try_fold(0, |sum, &(position, stride)| Some(sum + stride * state(element_at(position))?));
    let Some(offset) = offset else { return Ok(()) };
    let (held, first, _) = query.held(factor, at, elements)?;
    let density = match &*held {
        Prepared::Densities(densities) => &densities[first + offset],
        Prepared::Tables { ln, .. } => {
            let ln_row = ln[first + offset..][..query.card(variable)].iter().copied();
            choice.states[variable][element] = choose(ln_row, choice.random.as_deref_mut()) as u32;
            return Ok(());
        }
    };

    row.clear();
    form.row.iter().for_each(|&position| row.extend_from_slice(choice.reals(query, element_at(position))));
    let width = query.width(variable);
    let inputs = row.len() - width;
    if row[..inputs].iter().any(|input| input.is_nan()) {
        return Ok(());
    }
    if let Some(random) = choice.random.as_deref_mut() {
        density.draw(row, random);
    } else if let Some(distribution) = density.count_distribution(row) {
        row[inputs] = distribution.mode()?.into();
    } else {
        // The covariance is not wanted, and goes after the row.
        row.resize(inputs + width + query.model.variables[variable].spread, 0.0);
        let (values, cov) = row.split_at_mut(inputs + width);
        density.expect(values, cov);
    }
    let value = &row[inputs..][..width];
    if value.iter().any(|real| !real.is_finite()) {
        return Err(if query.model.is_flat(factor) { unbounded(query, child) } else { out_of_range(query, child) });
    }
    match query.is_discrete(variable) {
        true => choice.states[variable][element] = value[0] as u32,
        false => choice.reals[variable][element * width..][..width].copy_from_slice(value),
    }
    Ok(())
}

/// The one row of a copy's table that these states of the parents choose. The child's comes last, and may be any.
fn ln_row_of_wide(query: &Query<'_>, factor: FactorId, copy: usize, mut states: Vec<usize>) -> Vec<f64> {
    let layout = &query.model.slot_of(factor).layout;
    let block = &query.distribution.values()[layout.range.start + copy * layout.block_len..][..layout.block_len];
    let scope: Vec<_> = (0..states.len()).collect();
    let ln_entry = |state: usize| {
        states[scope.len() - 1] = state;
        layout.family.with(|family| family.ln_weight(layout.shape(), block, Local { scope: &scope, states: &states }))
    };
    (0..layout.shape().row_len()).map(ln_entry).collect()
}

/// A whole state in which each hidden cell has the state given. All else is [completed](complete).
pub fn complete_cells(query: &Query<'_>, cells: &[usize], random: Option<&mut dyn Rng>) -> Result<Case, Error> {
    let mut choice = Choice::new(query, random.map(|random| random as _), vec![false; cells.len()], true);
    for (variable, declared) in query.model.ir().variables.iter().enumerate() {
        if declared.is_cell() && query.has_gaps(variable) {
            choice.states[variable][0] = cells[variable] as u32;
        }
    }
    complete(query, &mut choice)?;
    Ok(choice.into_case(query))
}

pub fn out_of_range(query: &Query<'_>, element: Element) -> Error {
    let name = query.name(element);
    Error::precision(if query.is_discrete(element.0) {
        format!("the scores of `{name}` are beyond the range of a float")
    } else if query.is_count(element.0) {
        format!("`{name}` has grown beyond the range of a `u32`")
    } else {
        format!("`{name}` has grown beyond the range of a float")
    })
}
