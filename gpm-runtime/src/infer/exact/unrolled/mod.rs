//! The schedule for any model: every instance that matters is listed, and the planner orders them into a junction tree.

mod components;
mod counts;
mod draws;
mod flat;
mod listing;
mod noisy_chain;
mod solved;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use gpm_core::ir::{Factor, Index, VariableId};

use super::plan::Kernel;
use super::solve::{Attempt, Mode, Price};
use crate::Error;
use crate::family::counts::CountDistribution;
use crate::infer::gaussian::kept::KeptReals;
use crate::infer::gaussian::multifrontal::{Component, Coordinate};
use crate::infer::query::{Element, FactorView, Query, TableAxes, Task};
use crate::kernels::log_tree::Outline;

pub use draws::{draws, is_cheap};
pub use flat::{Flat, FlatListing, Origin, first_entry};
pub use listing::{BYTES_PER_ELEMENT, FactorInstance, Listing};
pub use solved::{MixturePart, normalise_parts};

/// One Gaussian front for one joint state of its switches is priced as this much memory, which bounds the time too.
const BYTES_PER_FRONT: f64 = 512.0;
const NONE: usize = usize::MAX;

/// The error for a table over these elements.
pub fn intractable(query: &Query<'_>, elements: impl Iterator<Item = Element>, entries: f64, bytes: f64) -> Error {
    let elements: Vec<_> = elements.collect();
    let names = match elements.len() {
        ..=40 => elements.iter().map(|&element| query.name(element).into()).collect(),
        _ => {
            let variables: BTreeSet<_> = elements.iter().map(|&(variable, _)| variable).collect();
            variables.into_iter().map(|variable| query.model.ir().variables[variable].name.clone()).collect()
        }
    };
    Error::intractable(entries, bytes, query.distribution.budget, names)
}

/// What a filter knows from the steps before: a table over some states, and equations over some coordinates.
#[derive(Debug, Clone, Default)]
pub struct Carried {
    pub states: Vec<Element>,
    pub coordinates: Vec<Coordinate>,
}

/// Numbers for a [`Carried`].
#[derive(Debug, Clone)]
pub struct Branch {
    pub ln: Vec<f64>,
    pub equations: KeptReals,
}

impl Default for Branch {
    fn default() -> Self {
        Self { ln: vec![0.0], equations: KeptReals::default() }
    }
}

/// Where a table of the outline gets its numbers.
enum TableSource<'a> {
    /// `view` is a position among the views.
    Factor {
        instance: FactorInstance<'a>,
        view: usize,
    },
    Likelihood(&'a [f64]),
    /// The component at this position, integrated out for each joint state of its switches.
    Reals(usize),
    /// The conditional of a count that is a variable of the outline: one distribution for each row.
    Count {
        variable: usize,
        distributions: Vec<Arc<CountDistribution>>,
    },
    Carried,
}

pub struct Unrolled<'a> {
    query: &'a Query<'a>,
    /// The hidden discrete elements, by their numbers in the outline.
    variables: Vec<Element>,
    /// For each count among those, the values that its states stand for.
    candidates: BTreeMap<usize, Vec<u32>>,
    outline: Outline,
    /// One for each scope of the outline.
    sources: Vec<TableSource<'a>>,
    views: Vec<FactorView>,
    /// If some real element is kept, it is in the first.
    components: Vec<Component<'a>>,
    keeps_reals: bool,
    /// How many leading variables are kept. The first component's switches lead those.
    kept: usize,
}

/// On a grid, the elements in order along its longest axis. No greedy rule finds an order as narrow.
fn sweep(query: &Query<'_>, elements: &[Element]) -> Vec<usize> {
    let grids = elements.iter().map(|&(variable, _)| query.axes(variable)).filter(|axes| axes.len() > 1);
    let Some(&longest) = grids.flatten().max_by_key(|&&axis| query.plates.lengths[axis]) else {
        return Vec::new();
    };
    let mut order: Vec<_> = (0..elements.len()).collect();
    order.sort_by_cached_key(|&number| {
        let (variable, element) = elements[number];
        let position = query.axes(variable).iter().position(|&axis| axis == longest);
        let along = position.map_or(usize::MAX, |position| query.indices((variable, element))[position]);
        (along, element, Reverse(variable))
    });
    order
}

impl<'a> Unrolled<'a> {
    /// The `kept` elements must have gaps.
    pub fn new(query: &'a Query<'a>, listing: &'a Listing, carried: &Carried, kept: &[Element]) -> Result<Self, Error> {
        let (kept_states, kept_reals): (Vec<_>, Vec<_>) = kept.iter().partition(|element| query.is_discrete(element.0));
        let (components, plain) = components::group(query, listing, &carried.coordinates, &kept_reals)?;
        let keeps_reals = !kept_reals.is_empty();

        // Elements become variables of the outline in the order in which they are met.
        let mut variables = Vec::new();
        let mut numbers = vec![Vec::new(); query.columns.len()];
        let mut number = |&(variable, element): &Element| {
            numbers[variable].resize(query.elements(variable), NONE);
            let number = &mut numbers[variable][element];
            if *number == NONE {
                *number = variables.len();
                variables.push((variable, element));
            }
            *number
        };
        let switches = if keeps_reals { &components[0].switches[..] } else { &[] };
        let kept = switches.iter().chain(&kept_states).map(|element| number(element) + 1).max().unwrap_or(0);

        let mut scopes = vec![carried.states.iter().map(&mut number).collect()];
        let mut sources = vec![TableSource::Carried];
        let mut views = Vec::new();
        let mut view_of = HashMap::new();
        for instance in plain {
            let TableAxes { hidden, axes } = instance.table_axes(query);
            let view = *view_of.entry((instance.factor, axes)).or_insert_with_key(|(factor, axes)| {
                views.push(FactorView::new(query, *factor, axes, &query.cards(&hidden)));
                views.len() - 1
            });
            scopes.push(hidden.iter().map(&mut number).collect());
            sources.push(TableSource::Factor { instance, view });
        }
        for (id, component) in components.iter().enumerate() {
            let entries = query.joint_states(&component.switches);
            let bytes = entries * component.size() as f64 * BYTES_PER_FRONT;
            if entries > 1.0 && bytes > query.distribution.budget as f64 {
                return Err(intractable(query, component.switches.iter().copied(), entries, bytes));
            }
            scopes.push(component.switches.iter().map(&mut number).collect());
            sources.push(TableSource::Reals(id));
        }
        for element in listing.hidden.iter().filter(|element| query.is_discrete(element.0)) {
            let variable = number(element);
            if let Some(weights) = query.weights(*element) {
                scopes.push(vec![variable]);
                sources.push(TableSource::Likelihood(weights));
            }
        }
        let cards = query.cards(&variables);
        let outline = Outline { cards, scopes, sweep: sweep(query, &variables), phases: Vec::new() };
        let candidates = BTreeMap::new();
        Ok(Self { query, variables, candidates, outline, sources, views, components, keeps_reals, kept })
    }

    fn price(&self, task: &Task<'_, '_>) -> Result<Price, Error> {
        let program = self.program(false, |(variable, _)| task.maximises(variable))?;
        let mut price = Price { bytes: program.bytes(), ..Price::default() };
        if !self.variables.is_empty() {
            price.add(Kernel::LogTree, program.multiplications());
        }
        for component in &self.components {
            price.add(Kernel::Multifrontal, self.query.joint_states(&component.switches) * component.size() as f64);
            price.bytes += component.size() as f64 * BYTES_PER_FRONT;
        }
        Ok(price)
    }

    /// For a query that reads only the means and covariances of the kept reals.
    pub fn keeping_only_moments(mut self) -> Self {
        if self.keeps_reals {
            self.components[0].keeps_only_moments = true;
        }
        self
    }
}

/// It declines nothing, but may find the query out of reach.
pub fn attempt(query: &Query<'_>, task: &mut Task<'_, '_>, mode: Mode) -> Result<Attempt, Error> {
    refuse_wide_grid(query)?;
    let listing = Listing::new(query, |(variable, _)| task.needs(variable), |_| true)?;
    let mut unrolled = Unrolled::new(query, &listing, &Carried::default(), &[])?;
    unrolled.maximise_counts(task)?;
    if mode == Mode::Price {
        return unrolled.price(task).map(Attempt::Priced);
    }
    let branch = Branch::default();
    let mut solved = unrolled.solve(&branch, false, |(variable, _)| task.maximises(variable))?;
    let ln_total = solved.ln_total();
    task.make_room(query, 0.0)?;
    match task {
        _ if ln_total == f64::NEG_INFINITY => {}
        Task::Total => {}
        Task::Expect(accumulator) => solved.expect(accumulator)?,
        Task::Choose(choice) => solved.choose(choice)?,
    }
    Ok(Attempt::Done(ln_total))
}

/// Whether a factor has two elements of a variable that are one step apart along its axis at `along`, and level on the rest.
fn joins_neighbours(factor: &Factor, variable: VariableId, along: usize) -> bool {
    let is_in_place = |(axis, pair): (usize, (&Index, &Index))| match pair {
        (Index::Offset(_, a), Index::Offset(_, b)) => a.abs_diff(*b) == usize::from(axis == along),
        _ => false,
    };
    let positions = (0..factor.scope.len()).filter(|&at| factor.scope[at] == variable);
    let accesses = positions.map(|at| factor.repeat.access(at));
    accesses.clone().any(|a| accesses.clone().any(|b| a.iter().zip(b).enumerate().all(is_in_place)))
}

/// Refuses a wholly hidden grid at once if any elimination must go through a table over a whole side of it.
pub fn refuse_wide_grid(query: &Query<'_>) -> Result<(), Error> {
    let cliques = query.model.ir().factors.iter().filter(|factor| factor.child().is_none());
    for (variable, column) in query.columns.iter().enumerate() {
        if !query.is_discrete(variable) || column.has_values() || column.summary.has_ignored {
            continue;
        }
        let is_linked = |along: usize| cliques.clone().any(|clique| joins_neighbours(clique, variable, along));
        let linked = query.axes(variable).iter().enumerate().filter(|&(along, _)| is_linked(along));
        if !query.plates.offsets_of(variable).is_empty() {
            continue;
        }
        let mut lengths: Vec<_> = linked.map(|(_, &axis)| query.plates.lengths[axis]).collect();
        lengths.sort_unstable();
        // The rims may lack some cliques.
        if let [.., side, _] = lengths[..]
            && side >= 48
            && query.elements(variable) > 0
            && query.card(variable) > 1
        {
            let entries = (query.card(variable) as f64).powf(side as f64).min(1e300);
            return Err(intractable(query, (0..side).map(|element| (variable, element)), entries, 8.0 * entries));
        }
    }
    Ok(())
}
