//! Methods that look for a state of low energy, in a model whose factors join at most two hidden variables.

use gpm_core::ir::Model;
use gpm_core::layout::statement;

use super::{Method, impossible, ln_score_given, needs};
use crate::Error;
use crate::answers::State;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::conditioned::Conditioned;
use crate::infer::query::Query;
use crate::kernels::pairwise::graph_cut::{Descent, Violation};
use crate::kernels::pairwise::trws::{self, Bound};
use crate::kernels::pairwise::{Field, Footprint};
use crate::plain::{Best, Sealed};
use crate::support::settings::{at_least_one, check_tolerance};

/// Expansion moves: each label in turn may take over any sites, by a minimum cut, until none can gain. No move raises the
/// energy. Each pair's energies must be a metric, as those of `Potts` and `TruncatedLinear` are; if not, that is an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Expansion {
    max_cycles: usize,
}

/// Sequential tree-reweighted message passing. It takes any pairwise energies, and proves how far from the best it can be.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Trws {
    tolerance: f64,
    max_iterations: usize,
}

impl Default for Expansion {
    fn default() -> Self {
        Self { max_cycles: 100 }
    }
}

impl Default for Trws {
    fn default() -> Self {
        Self { tolerance: 1e-4, max_iterations: 500 }
    }
}

/// For the errors of a field: its model, and the name of each site.
pub(super) struct Names<'a>(&'a Model, &'a dyn Fn(usize) -> String);

type Labelled<Q> = Result<(Vec<u32>, Q), Error>;

impl Expansion {
    /// The most passes over the labels; 100 by default.
    pub fn max_cycles(self, max_cycles: usize) -> Self {
        Self { max_cycles }
    }

    fn label(self, field: &Field, Names(ir, name): Names<'_>) -> Labelled<Descent> {
        if let Some(Violation { bond, ends, labels: [a, b, c] }) = field.violation() {
            let (statement, [first, second]) = (statement(ir, &ir.factors[field.bonds[bond].factor]), ends.map(name));
            return Err(Error::unsupported(format!(
                "`{statement}` is not a metric, so `Expansion` cannot cut it: between `{first}` and `{second}`, the states \
                 ({a}, {b}) and ({c}, {c}) together cost more than ({a}, {c}) and ({c}, {b}); use `Trws` or `LoopyBp`"
            )));
        }
        field.expand(at_least_one(self.max_cycles, "max_cycles")?)
    }
}

impl Trws {
    /// It stops when the energy is above the bound by less than this share of what the pairs add; 1e-4 by default.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The most iterations; 500 by default.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }
}

impl Sealed for Expansion {}

impl Method for Expansion {
    type Quality = Descent;
    type Needs = needs::AnyModel;

    fn map(&self, given: &Conditioned<'_>) -> Result<(Best<State>, Descent), Error> {
        label_field("Expansion", given, |_| Footprint::CUT, |field, names| self.label(field, names))
    }
}

impl Sealed for Trws {}

impl Method for Trws {
    type Quality = Bound;
    type Needs = needs::AnyModel;

    fn map(&self, given: &Conditioned<'_>) -> Result<(Best<State>, Bound), Error> {
        label_field("Trws", given, Footprint::of_messages, |field, _| {
            check_tolerance(self.tolerance)?;
            trws::solve(field, self.tolerance, at_least_one(self.max_iterations, "max_iterations")?)
        })
    }
}

/// Refuses the score of a state that is impossible.
pub(super) fn found(method: &str, ln_score: f64) -> Result<f64, Error> {
    match ln_score > f64::NEG_INFINITY {
        true => Ok(ln_score),
        false => Err(Error::unreliable(format!("`{method}` found no possible state; the evidence may be impossible"))),
    }
}

fn label_field<Q>(
    method: &str,
    given: &Conditioned<'_>,
    footprint: fn(usize) -> Footprint,
    label: impl FnOnce(&Field, Names<'_>) -> Labelled<Q>,
) -> Result<(Best<State>, Q), Error> {
    match *given {
        Conditioned::Columns(query) => label_elements(method, query, footprint, label),
        Conditioned::Cells(distribution, seen) => {
            let (Best { state, ln_score }, quality) = label_tables(method, distribution, seen, label)?;
            Ok((Best { state: State::of_indices(distribution.schema(), state.into()), ln_score }, quality))
        }
    }
}

pub(super) fn label_elements<Q>(
    method: &str,
    query: &Query<'_>,
    footprint: fn(usize) -> Footprint,
    label: impl FnOnce(&Field, Names<'_>) -> Labelled<Q>,
) -> Result<(Best<State>, Q), Error> {
    let sites = query.maximised_sites().map_err(|unfit| query.instead_of_a_field(&unfit))?;
    sites.check_room(query, footprint(sites.labels_per_site()))?;
    let field = sites.possible_field(query)?;
    let (labels, quality) = label(&field, Names(query.model.ir(), &|site| query.name(sites.element(site))))?;
    let ln_score = found(method, field.ln_score(&labels))?;
    let state = State::of_case(query.distribution.schema(), sites.state(query, &labels, None)?);
    Ok((Best { state, ln_score }, quality))
}

fn label_tables<Q>(
    method: &str,
    distribution: &Distribution,
    seen: Findings<'_>,
    label: impl FnOnce(&Field, Names<'_>) -> Labelled<Q>,
) -> Result<(Best<Vec<usize>>, Q), Error> {
    let (field, ir) = (Field::of_tables(distribution, seen)?, &distribution.schema().model);
    if field.is_plainly_impossible() {
        return Err(impossible(distribution, seen));
    }
    let (labels, quality) = label(&field, Names(ir, &|site| ir.name_of(site).to_owned()))?;
    let state: Vec<_> =
        seen.cells.iter().zip(labels).map(|(cell, label)| cell.state().unwrap_or(label as usize)).collect();
    let ln_score = found(method, ln_score_given(distribution, seen, &state))?;
    Ok((Best { state, ln_score }, quality))
}

/// The exact best state of a model of tables, if a cut can find it.
pub(crate) fn minimum_cut(distribution: &Distribution, seen: Findings<'_>) -> Option<Best<Vec<usize>>> {
    let cut =
        |field: &Field, _: Names<'_>| Ok((field.minimum_cut()?.ok_or_else(|| Error::unsupported("no cut can"))?, ()));
    let mut cells = seen.cells.iter().zip(&distribution.model.ground().cards);
    let is_binary = cells.all(|(cell, &card)| card <= 2 || cell.state().is_some());
    is_binary.then(|| label_tables("map", distribution, seen, cut).ok()).flatten().map(|(best, ())| best)
}
