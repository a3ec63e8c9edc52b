//! A query as nothing but ln tables over its hidden discrete elements, for passes that read those many times.
//!
//! Hidden reals are integrated out for each joint state of their switches. Instances with the same numbers share one table.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use gpm_core::ir::{FactorId, SlotId};

use super::{Branch, Carried, FactorInstance, Listing, TableSource, Unrolled, intractable, refuse_wide_grid};
use crate::Error;
use crate::infer::query::{Choice, Element, FactorView, Query, Scratch, Task};
use crate::kernels::log_tree::{Leaves, MAX, Outline, Program, SUM};
use crate::math::subtract_largest;

/// What one entry of a table takes, with its derivatives.
const BYTES_PER_ENTRY: f64 = 64.0;

/// Where the numbers of a table come from.
#[derive(Debug, Clone, Copy)]
pub enum Origin<'a> {
    /// The first instance that has them, as a view sees it.
    Factor {
        instance: FactorInstance<'a>,
        view: usize,
    },
    /// Consecutive rows of a noisy factor, from one of its slot's coordinates on. The first `skipped` entries are constants.
    Draws {
        slot: SlotId,
        coordinate: usize,
        skipped: usize,
    },
    /// Soft evidence on an element.
    Likelihood(Element),
    Other,
}

/// One table, which may be several leaves.
#[derive(Debug, Clone)]
pub struct Stored<'a> {
    pub origin: Origin<'a>,
    /// Among [`Leaves::ln`].
    pub place: Range<usize>,
    /// The ln of what it has been divided by.
    pub ln_scale: f64,
}

pub struct Flat<'a> {
    pub query: &'a Query<'a>,
    /// The elements that the first variables of the outline stand for. Any others are the helpers of noisy factors.
    pub elements: Vec<Element>,
    pub(super) outline: Outline,
    pub leaves: Leaves,
    pub tables: Vec<Stored<'a>>,
    /// The table of each leaf.
    pub table_of: Vec<usize>,
    /// The instance of each leaf that is all of one.
    pub instances: Vec<Option<FactorInstance<'a>>>,
    pub views: Vec<FactorView>,
    /// For each variable of the model, the number of each of its hidden elements in the outline.
    numbers: Vec<Vec<usize>>,
}

/// Whether a factor becomes a chain of small tables, whose entries are then its own parameters.
pub(super) fn is_split(query: &Query<'_>, factor: FactorId) -> bool {
    let slot = query.model.slot_of(factor);
    slot.layout.family.is_noisy() && !slot.has_computed()
}

/// The instances that a [`Flat`] is made of.
pub struct FlatListing {
    whole: Listing,
    noisy: Listing,
}

impl FlatListing {
    /// What is observed, `needed` or in a clique, and its ancestors.
    pub fn new(query: &Query<'_>, needed: &dyn Fn(Element) -> bool) -> Result<Self, Error> {
        refuse_wide_grid(query)?;
        query.model.check_tables_fit_among(|factor| !is_split(query, factor) && query.most_instances(factor) > 0.0)?;
        let mut whole = Listing::of_any_width(query, needed, |_| true)?;
        let noisy = whole.split_off(|factor| is_split(query, factor));
        Ok(Self { whole, noisy })
    }

    /// Parents first, and then the cliques. Those of noisy factors come last.
    pub fn instances(&self, query: &Query<'_>) -> impl Iterator<Item = FactorInstance<'_>> {
        self.whole.instances(query).chain(self.noisy.instances(query))
    }
}

impl<'a> Flat<'a> {
    /// With `maximises`, each hidden count is at its mode, as in `map`. Otherwise it is summed out.
    pub fn new(query: &'a Query<'a>, listing: &'a FlatListing, maximises: bool) -> Result<Self, Error> {
        let mut unrolled = Unrolled::new(query, &listing.whole, &Carried::default(), &[])?;
        if maximises {
            unrolled.maximise_counts(&Task::Choose(&mut Choice::pending(None, query.maximised(None), false)))?;
        }
        let mut numbers = vec![Vec::new(); query.columns.len()];
        for (number, &(variable, element)) in unrolled.variables.iter().enumerate() {
            numbers[variable].resize(query.elements(variable), super::NONE);
            numbers[variable][element] = number;
        }
        let mut flat = Self {
            query,
            elements: unrolled.variables.clone(),
            outline: Outline::default(),
            leaves: Leaves::default(),
            tables: Vec::new(),
            table_of: Vec::new(),
            instances: Vec::new(),
            views: Vec::new(),
            numbers,
        };
        flat.write_tables(&unrolled)?;
        flat.outline = unrolled.outline;
        flat.views = unrolled.views;
        flat.add_noisy(&listing.noisy)?;
        Ok(flat)
    }

    fn write_tables(&mut self, unrolled: &Unrolled<'a>) -> Result<(), Error> {
        let query = self.query;
        let branch = Branch::default();
        let mut scratch = Scratch::default();
        let mut shared = HashMap::new();
        for (source, scope) in unrolled.sources.iter().zip(&unrolled.outline.scopes) {
            let (origin, instance) = match *source {
                TableSource::Factor { instance, view } => (Origin::Factor { instance, view }, Some(instance)),
                TableSource::Likelihood(_) => (Origin::Likelihood(self.elements[scope[0]]), None),
                _ => (Origin::Other, None),
            };
            self.instances.push(instance);
            if let Origin::Factor { instance, view } = origin
                && let Some(first) = first_entry(query, instance, &unrolled.views[view])?
            {
                let table = *shared.entry((view, first)).or_insert(self.tables.len());
                if table < self.tables.len() {
                    self.push_leaf(table, self.tables[table].place.clone());
                    continue;
                }
            }
            let elements: Vec<_> = scope.iter().map(|&variable| self.elements[variable]).collect();
            let start = self.make_room(query.joint_states(&elements), &elements)?;
            unrolled.write_table(source, &branch, &mut self.leaves.ln[start..], &mut scratch)?;
            let table = self.store(origin, start);
            self.push_leaf(table, start..self.leaves.ln.len());
        }
        Ok(())
    }

    /// Adds so many entries for a table over some elements, and says where they start.
    pub(super) fn make_room(&mut self, entries: f64, elements: &[Element]) -> Result<usize, Error> {
        let start = self.leaves.ln.len();
        let bytes = BYTES_PER_ENTRY * (start as f64 + entries);
        if bytes > self.query.distribution.budget as f64 {
            return Err(intractable(self.query, elements.iter().copied(), entries, bytes));
        }
        self.leaves.ln.resize(start + entries as usize, 0.0);
        Ok(start)
    }

    /// Makes a table of the entries from `start` on. Its largest becomes 1, so that a huge one swallows no small differences.
    pub(super) fn store(&mut self, origin: Origin<'a>, start: usize) -> usize {
        let ln_scale = subtract_largest(&mut self.leaves.ln[start..]);
        self.tables.push(Stored { origin, place: start..self.leaves.ln.len(), ln_scale });
        self.tables.len() - 1
    }

    fn push_leaf(&mut self, table: usize, place: Range<usize>) {
        self.table_of.push(table);
        self.leaves.places.push(place);
    }

    /// Adds a leaf that is all or part of a table.
    pub(super) fn add_leaf(&mut self, scope: Vec<usize>, table: usize, place: Range<usize>) {
        self.outline.scopes.push(scope);
        self.instances.push(None);
        self.push_leaf(table, place);
    }

    /// Adds a weight of 1 for each state of an element, and says where those are. Of one that is known, only the weight of its
    /// own state counts.
    pub fn add_weights(&mut self, element: Element) -> Result<Range<usize>, Error> {
        let start = self.make_room(self.query.card(element.0) as f64, &[element])?;
        let table = self.store(Origin::Other, start);
        self.add_leaf_on(element, Vec::new(), table, self.tables[table].place.clone());
        Ok(self.tables[table].place.clone())
    }

    /// Adds a leaf whose first axis is an element. If that is known, only the part for its state is read.
    pub(super) fn add_leaf_on(
        &mut self,
        element: Element,
        mut scope: Vec<usize>,
        table: usize,
        mut place: Range<usize>,
    ) {
        match self.query.state(element.0, element.1) {
            Some(state) => {
                let length = place.len() / self.query.card(element.0);
                place = place.start + state * length..place.start + (state + 1) * length;
            }
            None => scope.insert(0, self.numbers[element.0][element.1]),
        }
        self.add_leaf(scope, table, place);
    }

    /// Gives a leaf entries of its own, so that it has derivatives of its own.
    pub fn unshare(&mut self, leaf: usize) -> Result<Range<usize>, Error> {
        let place = self.leaves.places[leaf].clone();
        let start = self.make_room(place.len() as f64, &[])?;
        self.leaves.ln.copy_within(place, start);
        self.leaves.places[leaf] = start..self.leaves.ln.len();
        Ok(self.leaves.places[leaf].clone())
    }

    /// The number of variables in the outline.
    pub fn variables(&self) -> usize {
        self.outline.cards.len()
    }

    /// Plans the elimination. Helpers are summed out, and elements too unless it `maximises`.
    pub fn program(&self, maximises: bool) -> Result<Arc<Program>, Error> {
        let mut outline = self.outline.clone();
        outline.phases = vec![if maximises { MAX } else { SUM }; self.elements.len()];
        outline.phases.resize(outline.cards.len(), SUM);
        if outline.cards.len() > self.elements.len() {
            outline.sweep.clear();
        }
        let of_tables = BYTES_PER_ENTRY * self.leaves.ln.len() as f64;
        let budget_left = self.query.distribution.budget.saturating_sub(of_tables as u64);
        self.query.model.programs.get(outline, budget_left).map_err(|worst| {
            let elements = worst.variables.iter().filter_map(|&variable| self.elements.get(variable).copied());
            intractable(self.query, elements, worst.entries, worst.bytes + of_tables)
        })
    }
}

/// Where the entries of an instance start among its slot's, if those are all that they depend on.
pub fn first_entry(query: &Query<'_>, instance: FactorInstance<'_>, view: &FactorView) -> Result<Option<usize>, Error> {
    let slot = query.model.slot_of(instance.factor);
    if slot.sets.is_some() || slot.varies() {
        return Ok(None);
    }
    let (base, _) = view.locate(query, instance.elements);
    Ok(Some(query.copy(instance.factor, instance.at, instance.elements)? * slot.entries + base))
}
