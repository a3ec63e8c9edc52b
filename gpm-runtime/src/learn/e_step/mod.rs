//! The E step: one pass over the data that gathers each slot's expected statistics.
//!
//! A part of the model that is a product of tables has its complete rows counted, and the others go to the compiled engine.
//! The rest is asked case by case. The trainer sees only the sum.

mod batches;
pub mod cases;
mod condensed;
mod fields;
pub mod filters;
pub mod pseudo_likelihood;
pub mod tables;

use std::borrow::Cow;
use std::ops::Add;
use std::sync::OnceLock;

use batches::{Batches, Stacking};
use filters::Filters;
use gpm_core::ir::SlotId;
use tables::TableRows;

use super::Estimator;
use crate::Error;
use crate::data::cases::{Cases, Stacker};
use crate::data::experience::Experience;
use crate::evidence::Case;
use crate::infer::Distribution;
use crate::infer::query::Statistics;
use crate::kernels::propagation::LoopyBp;

/// Where to start is guessed from about this many elements.
const ELEMENTS_FOR_GUESSES: usize = 100_000;

/// What a pass looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The posterior given each case.
    Data,
    /// The cliques alone, given what Z depends on.
    Model,
}

/// What one pass is to find.
#[derive(Debug, Clone, Copy)]
pub struct Pass<'a> {
    pub side: Side,
    /// `Cd`, `Pcd` and `MaxMargin` find their own statistics, so here they stand for the exact ones.
    pub estimator: Estimator,
    /// For each slot, whether its statistics are.
    pub wanted: &'a [bool],
    /// What a featured slot's features go through first.
    pub of: Option<fn(f64) -> f64>,
}

/// What one pass has found.
pub struct Expectation {
    /// Σ weight · ln total, but for constants that cancel between the two sides.
    pub ln_total: f64,
    pub statistics: Statistics,
    /// Whether a variable with nothing known at or below it was counted, as the model expects it.
    pub counts_blanks: bool,
    /// Why the total is zero, if complete rows make it so. Their counts still stand.
    conflict: Option<Error>,
}

/// The ln total of one side, or the ln likelihood, which is their difference.
#[derive(Debug, Clone, Copy)]
pub struct LnTotal {
    pub ln: f64,
    /// False for a Bethe estimate.
    pub is_exact: bool,
}

/// The data, ready for many passes.
pub struct EStep<'a> {
    pub tables: Option<TableRows<'a>>,
    pub cases: Option<Batches<'a>>,
    /// Fewer cases with the same likelihood and statistics, where hidden reals call for many passes.
    condensed: Option<Batches<'a>>,
    /// A sample of very many cases, from which to guess where to start.
    thinned: Option<Batches<'a>>,
    pub estimator: Estimator,
    /// The total weight of the cases.
    pub rows: f64,
    /// The same, with each times the elements of its longest variable.
    pub elements: f64,
    /// For each slot, whether it has a real variable that must be integrated out.
    hidden_reals: Vec<bool>,
    filters: OnceLock<Option<Filters>>,
}

/// The settings of belief propagation where only a score is wanted of it.
fn rough_propagation() -> LoopyBp {
    LoopyBp::default().tolerance(1e-5).max_iterations(100)
}

impl<'a> Pass<'a> {
    pub fn new(side: Side, estimator: Estimator, wanted: &'a [bool]) -> Self {
        Self { side, estimator, wanted, of: None }
    }
}

impl Expectation {
    fn none(at: &Distribution) -> Self {
        Self { ln_total: 0.0, statistics: Statistics::none(&at.model), counts_blanks: false, conflict: None }
    }

    /// Refuses data that is impossible.
    pub fn possible(&self) -> Result<LnTotal, Error> {
        self.conflict.clone().map_or(Ok(LnTotal { ln: self.ln_total, is_exact: true }), Err)
    }

    fn merge(&mut self, other: Self) {
        self.ln_total += other.ln_total;
        self.statistics.merge(other.statistics);
    }
}

impl Add for LnTotal {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { ln: self.ln + other.ln, is_exact: self.is_exact && other.is_exact }
    }
}

impl<'a> EStep<'a> {
    /// Checks the data against a model with any valid values. With `keeps_rows`, even complete rows stay at hand.
    pub fn new(
        at: &Distribution,
        experience: &'a Experience,
        estimator: Estimator,
        keeps_rows: bool,
    ) -> Result<Self, Error> {
        let rows = experience.rows();
        // The learner's belief propagation runs on fields, which are made from cases. A margin is a case's too.
        let may_count = !matches!(estimator, Estimator::Loopy(_) | Estimator::MaxMargin);
        if may_count && at.model.is_product_of_tables {
            let tables = Some(TableRows::new(at.clone(), Cow::Borrowed(experience)));
            let hidden_reals = vec![false; at.model.slots.len()];
            return Ok(Self {
                tables,
                cases: None,
                condensed: None,
                thinned: None,
                estimator,
                rows,
                elements: rows,
                hidden_reals,
                filters: OnceLock::new(),
            });
        }
        let whole = experience.kept_cases()?;
        let (tables, model, rest) = match at.model.split_off_tables().filter(|_| may_count) {
            None => (None, at.model.clone(), whole),
            Some((tables, rest)) => {
                let base = at.on_part(&tables.model);
                let mut stacker = Stacker::new(&rest.model);
                let rows = whole.iter(&at.model).map(|(_, case, weight)| {
                    stacker.push(Cow::Owned(Case { shape: case.shape.clone(), ..rest.case_of(&case) }), weight);
                    (tables.case_of(&case), weight)
                });
                let rows = Cow::Owned(Experience::of_cases(&base, rows, keeps_rows)?);
                (Some(TableRows::new(base, rows)), rest.model, Cow::Owned(stacker.finish()))
            }
        };
        let is_exact = estimator == Estimator::Exact || (may_count && !model.has_cliques);
        let stacking = if is_exact { Stacking::Freely } else { Stacking::EqualRowsOnly };
        let mut cases = Batches::new(at, model.clone(), rest.clone(), stacking)?;
        let hidden_reals = cases.slots_with_hidden_reals();
        let condensed = hidden_reals.contains(&true).then(|| condensed::condensed(&cases, at)).flatten();
        let condensed = condensed.and_then(|few| {
            Batches::new(at, model.clone(), Cow::Owned(Cases::loose(few)), Stacking::EqualRowsOnly).ok()
        });
        // Where only reals are hidden, filters find the gradient. They give all the rows of a batch one weight.
        if hidden_reals.contains(&true) && condensed.is_none() && cases.has_row_weights() && !cases.has_hidden_states()
        {
            cases = Batches::new(at, model, rest, Stacking::EqualRowsOnly)?;
        }
        let elements = cases.elements;
        let thinned = cases.thinned(at, ELEMENTS_FOR_GUESSES)?;
        Ok(Self {
            tables,
            cases: Some(cases),
            condensed,
            thinned,
            estimator,
            rows,
            elements,
            hidden_reals,
            filters: OnceLock::new(),
        })
    }

    /// Those from which to guess where to start.
    pub fn cases_for_guesses(&self) -> Option<&Batches<'a>> {
        self.thinned.as_ref().or(self.cases.as_ref())
    }

    /// Those that each pass goes over.
    fn working_cases(&self) -> Option<&Batches<'a>> {
        self.condensed.as_ref().or(self.cases.as_ref())
    }

    pub fn touches_hidden_reals(&self, slot: SlotId) -> bool {
        self.hidden_reals[slot]
    }

    pub fn has_hidden_reals(&self) -> bool {
        self.hidden_reals.contains(&true)
    }

    /// They are made at the first call, if the cases are networks of normals.
    pub fn filters(&self, at: &Distribution) -> Option<&Filters> {
        self.filters.get_or_init(|| Filters::of(self, at)).as_ref()
    }

    /// By the learner's method.
    pub fn expect(&self, at: &Distribution, side: Side, wanted: &[bool]) -> Result<Expectation, Error> {
        self.run(at, Pass::new(side, self.estimator, wanted))
    }

    pub fn run(&self, at: &Distribution, pass: Pass<'_>) -> Result<Expectation, Error> {
        let mut total =
            self.tables.as_ref().map_or_else(|| Ok(Expectation::none(at)), |tables| tables.expect(at, pass))?;
        if let Some(cases) = self.working_cases() {
            total.merge(cases.expect(at, pass)?);
        }
        Ok(total)
    }

    /// The statistics of only what the data says something about. `None` if they are out of reach.
    pub fn informed(&self, at: &Distribution, wanted: &[bool]) -> Result<Option<Statistics>, Error> {
        let gather = || {
            let mut total =
                self.tables.as_ref().map_or_else(|| Ok(Expectation::none(at)), |tables| tables.informed(at, wanted))?;
            if let Some(cases) = &self.cases {
                total.merge(cases.expect(at, Pass::new(Side::Data, self.estimator, wanted))?);
            }
            Ok(total.statistics)
        };
        match gather() {
            Err(Error::Intractable { .. } | Error::TooLarge { .. }) => Ok(None),
            statistics => statistics.map(Some),
        }
    }

    /// One side's ln total: exact if that is in reach, and else the Bethe estimate.
    pub fn ln_total(&self, at: &Distribution, side: Side) -> Result<LnTotal, Error> {
        let of_tables = self.tables.iter().map(|tables| tables.ln_total(at, side));
        let mut parts = of_tables.chain(self.cases.iter().map(|cases| cases.ln_total(at, side)));
        parts.try_fold(LnTotal { ln: 0.0, is_exact: true }, |total, part| Ok(total + part?))
    }

    pub fn likelihood(&self, at: &Distribution) -> Result<LnTotal, Error> {
        let partition = self.ln_total(at, Side::Model)?;
        Ok(self.ln_total(at, Side::Data)? + LnTotal { ln: -partition.ln, ..partition })
    }
}
