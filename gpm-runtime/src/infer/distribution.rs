//! A model with its values: what every query is asked of.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gpm_core::definition::Definition;
use gpm_core::ir::Family;
use gpm_core::limits::DEFAULT_MEMORY_BUDGET;

use super::exact::compiled::Pool;
use super::stepwise::Plans;
use crate::Error;
use crate::answers::StateView;
use crate::evidence::{Case, Evidence, Findings};
use crate::model::tables::Tables;
use crate::model::{Levelling, Omissions, ParameterSet, SizedModel, Source};
use crate::plain::SchemaRef;

/// What is wrong with evidence that does not say what a decision is.
pub const OPEN_DECISION: &str =
    "is a decision that is still open; set it in the evidence, or call `decide` and ask the strategy";

/// Clones are cheap, and share everything.
#[derive(Clone)]
pub struct Distribution {
    pub model: Arc<SizedModel>,
    pub parameters: Arc<ParameterSet>,
    /// The memory that an exact query may take.
    pub budget: u64,
    /// Idle engines. Their plans suit one model and one budget, and any values.
    pub pool: Arc<Pool>,
    tables: Arc<Derived>,
    /// The same values on each part of the model that the compiled engine has taken.
    parts: Arc<Mutex<Vec<Self>>>,
}

/// The values in the forms that engines read, each made on first use.
#[derive(Default)]
struct Derived {
    compiled: OnceLock<Tables>,
    steps: Plans,
}

impl Distribution {
    pub fn new(model: Arc<SizedModel>, parameters: ParameterSet) -> Self {
        Self {
            model,
            parameters: Arc::new(parameters),
            budget: DEFAULT_MEMORY_BUDGET,
            pool: Arc::default(),
            tables: Arc::default(),
            parts: Arc::default(),
        }
    }

    /// Of values that have been checked.
    pub fn define(Definition { model, values, .. }: Definition) -> Result<Self, Error> {
        let model = Arc::new(SizedModel::new(SchemaRef::of(model), &[], Source::NONE)?);
        let parameters = ParameterSet::trusted(&model, values);
        Ok(Self::new(model, parameters))
    }

    fn with_parameters(&self, parameters: ParameterSet) -> Self {
        Self { parameters: Arc::new(parameters), tables: Arc::default(), parts: Arc::default(), ..self.clone() }
    }

    /// With the values of another distribution, whose model this one is or is a part of.
    pub fn with_values_of(&self, other: &Self) -> Self {
        if Arc::ptr_eq(&self.model, &other.model) {
            return other.clone();
        }
        Self { parameters: other.parameters.clone(), tables: Arc::default(), parts: Arc::default(), ..self.clone() }
    }

    /// With values from outside: their params are checked, and what is derived from those is written anew.
    pub fn with_derived_values(&self, mut values: Vec<f64>) -> Result<Self, Error> {
        self.model.check_params(&values)?;
        self.model.derive(&mut values)?;
        self.with_checked_values(values)
    }

    pub fn with_checked_values(&self, values: Vec<f64>) -> Result<Self, Error> {
        self.omitting(values, self.parameters.omissions)
    }

    /// The same, with some constants left out of the factors.
    pub fn omitting(&self, values: Vec<f64>, omissions: Omissions) -> Result<Self, Error> {
        ParameterSet::checked(&self.model, values, omissions).map(|parameters| self.with_parameters(parameters))
    }

    pub fn with_budget(&self, budget: u64) -> Self {
        Self { budget, pool: Arc::default(), parts: Arc::default(), ..self.clone() }
    }

    /// The same values and budget, on a part of the model.
    pub fn on_part(&self, model: &Arc<SizedModel>) -> Self {
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(part) = parts.iter().find(|part| Arc::ptr_eq(&part.model, model)) {
            return part.clone();
        }
        parts.push_mut(self.on_model(model.clone())).clone()
    }

    /// The same on any model with these slots. Nothing is kept of it.
    pub fn on_model(&self, model: Arc<SizedModel>) -> Self {
        Self { model, pool: Arc::default(), tables: Arc::default(), parts: Arc::default(), ..self.clone() }
    }

    /// For the compiled engine: a state of a clique that costs more than a huge `ceiling` is forbidden.
    pub fn with_ceiling(&self, ceiling: f64) -> Self {
        let tables = Tables::with_ceiling(&self.model, self.values(), ceiling);
        Self {
            tables: Arc::new(Derived { compiled: tables.into(), steps: Plans::default() }),
            pool: Arc::default(),
            ..self.clone()
        }
    }

    /// The same posterior, from levelled tables.
    pub fn levelled(&self, levelling: Levelling) -> Result<Self, Error> {
        self.omitting(self.values().to_vec(), Omissions { levelling: Some(levelling), ..self.parameters.omissions })
    }

    /// Runs a query whose answer is divided by Z.
    pub fn normalising<T>(&self, ask: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        self.check_values()?;
        if self.model.ir().slots.iter().all(|slot| slot.family != Family::Quadratic) {
            return ask(self);
        }
        ask(&self
            .omitting(self.values().to_vec(), Omissions { gaussian_constants: true, ..self.parameters.omissions })?)
    }

    #[inline]
    pub fn schema(&self) -> &SchemaRef {
        &self.model.schema
    }

    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.parameters.values
    }

    #[inline]
    pub fn tables(&self) -> &Tables {
        self.tables.compiled.get_or_init(|| Tables::new(&self.model, self.values()))
    }

    #[inline(always)]
    pub fn step_plans(&self) -> &Plans {
        &self.tables.steps
    }

    pub fn logarithms(&self) -> &[f64] {
        self.tables().logarithms(&self.model, self.values())
    }

    /// A declaration leaves its sizes open, so its evidence may need to be laid out again, in `room`, for those of this model.
    #[inline(always)]
    pub fn adopt<'a>(&self, seen: Findings<'a>, room: &'a mut Option<Evidence>) -> Result<Findings<'a>, Error> {
        if self.model.sizes.is_empty()
            || !self.model.is_product_of_tables
            || std::ptr::eq(seen.schema, &**self.schema())
        {
            return Ok(seen);
        }
        self.lay_out(seen, room)
    }

    fn lay_out<'a>(&self, seen: Findings<'a>, room: &'a mut Option<Evidence>) -> Result<Findings<'a>, Error> {
        self.schema().check_owns(seen.schema, "evidence")?;
        Ok(room.insert(Evidence::of_case(self.schema().clone(), &*seen.to_case()?)).findings())
    }

    /// The state with every variable as a column.
    pub fn case_of_state(&self, state: StateView<'_>) -> Result<Case, Error> {
        self.check_values()?;
        self.schema().check_owns(state.schema, "state").map(|()| state.to_case())
    }

    /// The evidence with every variable as a column, unless the model is a product of tables.
    #[inline]
    pub fn case_of<'a>(&self, seen: Findings<'a>) -> Result<Option<Cow<'a, Case>>, Error> {
        self.check_values()?;
        if self.model.is_product_of_tables {
            return Ok(None);
        }
        self.schema().check_owns(seen.schema, "evidence")?;
        seen.to_case().map(Some)
    }

    /// Reports what a declaration's closures got wrong, or which values are still to be learned.
    #[inline]
    pub fn check_values(&self) -> Result<(), Error> {
        self.parameters.check()
    }

    /// Accepts evidence that is for this model, has no mistakes and fixes every given.
    #[inline]
    pub fn check_evidence(&self, seen: Findings<'_>) -> Result<(), Error> {
        self.check_values()?;
        self.schema().check_owns(seen.schema, "evidence")?;
        if !seen.is_plain {
            seen.check_cells()?;
            seen.check_no_columns()?;
        }
        self.check_givens(seen)
    }

    #[inline]
    pub fn check_givens(&self, seen: Findings<'_>) -> Result<(), Error> {
        match self.model.givens.iter().find(|&&given| seen.cells[given].state().is_none()) {
            Some(&given) => {
                let name = self.schema().model.name_of(given);
                if self.schema().model.variables[given].is_decision {
                    return Err(Error::missing(format!("`{name}` {OPEN_DECISION}")));
                }
                Err(Error::missing(format!("`{name}` is given, so the evidence must say which state it is in")))
            }
            None => Ok(()),
        }
    }

    /// ln of the product of all factors or, if `scaled`, of each divided by its table's scale.
    pub fn score(&self, state: StateView<'_>, scaled: bool) -> Result<f64, Error> {
        self.check_values()?;
        self.schema().check_owns(state.schema, "state")?;
        state.check_cells(self.schema())?;
        let term = |(factor, pieces): (_, &std::ops::Range<usize>)| {
            self.model.layout().ln_weight(factor, self.values(), state.indices)
                - if scaled { self.tables().ln_scales[pieces.start] } else { 0.0 }
        };
        let factors = self.schema().model.factors.iter().zip(&self.model.ground().pieces_of);
        Ok(factors.map(term).fold(0.0, |sum, term| sum + term))
    }
}

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.model.fmt(f)
    }
}
