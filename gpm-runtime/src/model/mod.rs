//! A model with its sizes filled in, and its parameters.

pub mod links;
pub mod neutral;
pub mod parameters;
pub mod parts;
pub mod shared;
pub mod slots;
pub mod tables;
pub mod tabulation;
pub mod writer;

use std::sync::{Arc, OnceLock};

use gpm_core::family::{entries, strides};
use gpm_core::graph::Graph;
use gpm_core::ir::{self, Axis, Extent, FactorId, Family, Guard, Index, Kind, Model, Repeat, Role, SlotId, VariableId};
use gpm_core::layout::{first_users, statement};
use gpm_core::{List, limits};
use links::Reads;
use parts::{Origin, Part, TablePart};
use shared::{DeclaredParams, DerivedPlaces, ParamForm};
use slots::SlotForm;
use tabulation::Tabulation;

use crate::family::Rule;
use crate::kernels::log_tree::Programs;
use crate::plain::SchemaRef;
use crate::{Error, Text};

pub use neutral::fill_neutral;
pub use parameters::{Levelling, Omissions, ParameterSet, Prepared};
pub use writer::{Instance, Writer};

/// The most coordinates of a vector, or of all a factor's real variables.
pub const MOST_COORDINATES: usize = limits::COORDINATES;

/// The code that a declaration brings along.
#[derive(Clone)]
pub struct Source {
    /// Writes the values of a factor that mention givens or indices.
    pub compute: fn(FactorId, &Instance<'_>, &mut Writer<'_>),
    /// Those factors, and which of their fields they are; none stands for all.
    pub computed: &'static [(FactorId, &'static [&'static str])],
    /// What each of those reads as plain Rust.
    pub reads: &'static [(FactorId, Reads)],
    /// The slots of users' own families.
    pub custom: List<(SlotId, &'static dyn Rule)>,
    /// Its `param`s, and the values that follow from them.
    pub params: DeclaredParams,
    /// The number of what each method needs that does not compile for it.
    pub refused: &'static [usize],
}

impl Source {
    /// Of a model that has none.
    pub const NONE: Self = Self {
        compute: |_, _, _| {},
        computed: &[],
        reads: &[],
        custom: List::EMPTY,
        params: DeclaredParams::NONE,
        refused: &[],
    };
}

pub struct FactorForm {
    /// The positions in the scope that choose an entry or a set, and their strides.
    pub choosers: Vec<(usize, usize)>,
    /// The positions that make up a row.
    pub row: Vec<usize>,
}

pub struct VariableForm {
    /// 0 unless it is discrete.
    pub card: usize,
    /// The numbers in one element: 1 unless it is a vector or a matrix.
    pub width: usize,
    /// The numbers that a marginal has for the spread of one element: a covariance, but only each entry's variance for a
    /// matrix or a Dirichlet's vector.
    pub spread: usize,
    /// The family of all its conditionals, if that is one whose posterior can be of the same family.
    pub prior: Option<Family>,
    /// 0 unless it is sparse.
    pub indices: usize,
    pub conditionals: Vec<FactorId>,
    /// Whether it is only ever a child, of a table or a density, so that a gap in it is summed out on the spot.
    pub is_leaf: bool,
}

/// All that follows from a model's structure and sizes, whatever its values.
pub struct SizedModel {
    /// With a number for every size.
    pub schema: SchemaRef,
    pub sizes: Vec<usize>,
    pub source: Source,
    pub variables: Vec<VariableForm>,
    pub factors: Vec<FactorForm>,
    pub slots: Vec<SlotForm>,
    /// Their values come after those of all the slots.
    pub params: Vec<ParamForm>,
    /// For each value, whether [`derive`](Self::derive) writes it. That goes for all of a field or a table that mentions a
    /// param, but for its `_`s.
    pub is_derived: Vec<bool>,
    pub derived: DerivedPlaces,
    pub graph: Graph,
    /// The variables, parents first.
    pub topological: Vec<VariableId>,
    pub givens: Vec<VariableId>,
    /// The random variables that are indices, or that a value reads. Only `infer/hierarchy` takes a query that hides one.
    pub mentioned: Vec<VariableId>,
    pub has_cliques: bool,
    /// Whether its last axis numbers independent cases, as in the [stacked](Self::stacked) form of another or a part of that.
    pub is_stacked: bool,
    /// Whether every variable is a cell and every factor has its values written out, so that the compiled engine takes it whole.
    pub is_product_of_tables: bool,
    /// The trees of products that queries have planned.
    pub programs: Programs,
    tabulation: OnceLock<Tabulation>,
    /// If it is a part of a declared model, the numbers that the declaration's code knows its factors and axes by.
    pub origin: Option<Origin>,
    stacked: OnceLock<Arc<SizedModel>>,
    parts: OnceLock<Vec<Part>>,
    tables: OnceLock<Option<TablePart>>,
}

fn fixed(extent: Extent) -> usize {
    let Extent::Fixed(count) = extent else { unreachable!("the sizes have been filled in") };
    count
}

fn width_of(variable: &ir::Variable) -> usize {
    match variable.kind {
        Kind::Vector(length) => fixed(length),
        Kind::Matrix(side) => fixed(side).saturating_mul(fixed(side)),
        _ => 1,
    }
}

impl SizedModel {
    /// Of a model that is valid but for its sizes.
    pub fn new(declared: SchemaRef, sizes: &[usize], source: Source) -> Result<Self, Error> {
        let most = limits::PARAMETERS;
        if let Some((name, size)) = declared.model.sizes.iter().zip(sizes).find(|(_, size)| !(1..=most).contains(size))
        {
            return Err(Error::bad_size(format!("the size `{name}` must be from 1 to {most}, not {size}")));
        }
        let schema = if sizes.is_empty() { declared } else { SchemaRef::of(declared.model.with_sizes(sizes)) };
        let ir = &schema.model;
        if let Some(variable) = ir.variables.iter().find(|variable| variable.states().count() > limits::STATES) {
            return Err(Error::bad_size(format!("`{}` has more than {} states", variable.name, limits::STATES)));
        }
        for (variable, form) in ir.variables.iter().zip(VariableForm::of_all(ir)) {
            let most = if form.prior == Some(Family::Dirichlet) { limits::STATES } else { MOST_COORDINATES };
            if !(1..=most).contains(&form.width) {
                return Err(Error::bad_size(format!("`{}` must have from 1 to {most} coordinates", variable.name)));
            }
        }
        let mut model = Self::without_slots(schema, sizes.to_vec(), source);
        for (slot, factor) in first_users(model.ir()).into_iter().enumerate() {
            let slot = model.slot_form(slot, factor)?;
            model.slots.push(slot);
        }
        (0..model.factors.len()).try_for_each(|factor| model.check_tie(factor))?;
        model.lay_out_params()?;
        Ok(model)
    }

    /// All but the slots and the params, which the caller lays out.
    fn without_slots(schema: SchemaRef, sizes: Vec<usize>, source: Source) -> Self {
        let ir = &schema.model;
        let graph = Graph::of(ir);
        let mut model = Self {
            variables: VariableForm::of_all(ir),
            sizes,
            factors: Vec::new(),
            slots: Vec::new(),
            params: Vec::new(),
            is_derived: Vec::new(),
            derived: DerivedPlaces::default(),
            topological: graph.topological_order(),
            givens: (0..ir.variables.len()).filter(|&variable| ir.variables[variable].given).collect(),
            mentioned: ir.factors.iter().flat_map(|factor| ir.random_mentions(factor)).collect(),
            has_cliques: ir.factors.iter().any(|factor| factor.role == Role::Potential),
            is_stacked: false,
            is_product_of_tables: ir.is_product_of_tables()
                && source.computed.is_empty()
                && ir.slots.iter().all(|slot| slot.family.is_tabular() && slot.untied.is_empty()),
            programs: Programs::default(),
            tabulation: OnceLock::new(),
            origin: None,
            stacked: OnceLock::new(),
            parts: OnceLock::new(),
            tables: OnceLock::new(),
            graph,
            schema,
            source,
        };

        model.factors = model.ir().factors.iter().map(|factor| model.factor_form(factor)).collect();
        model
    }

    /// A model of other variables and factors over the same slots, which therefore reads the same values.
    pub fn with_structure(&self, ir: Model) -> Self {
        let mut model = Self::without_slots(SchemaRef::of(ir), self.sizes.clone(), self.source.clone());
        model.is_stacked = self.is_stacked;
        model.slots.clone_from(&self.slots);
        model.params.clone_from(&self.params);
        model.is_derived.clone_from(&self.is_derived);
        model.derived.clone_from(&self.derived);
        for (slot, factor) in first_users(model.ir()).into_iter().enumerate() {
            model.slots[slot].layout.factor = factor;
        }
        model
    }

    fn factor_form(&self, factor: &ir::Factor) -> FactorForm {
        let has_outcomes = self.ir().family_of(factor).has_outcomes();
        let card = |position: usize| self.variables[factor.scope[position]].card;
        let chooses = |&position: &usize| card(position) > 0 && !(has_outcomes && position + 1 == factor.scope.len());
        let (choosers, row): (Vec<_>, _) = (factor.selectors..factor.scope.len()).partition(chooses);
        let cards: Vec<_> = choosers.iter().map(|&position| card(position)).collect();
        let strides = if entries(&cards) <= limits::PARAMETERS { strides(&cards) } else { vec![0; cards.len()] };
        FactorForm { choosers: choosers.into_iter().zip(strides).collect(), row }
    }

    /// With no variables, to stand for a model that could not be laid out.
    pub fn empty(name: Text) -> Self {
        let nothing = Model::flat(name, List::EMPTY, List::EMPTY, List::EMPTY);
        Self::new(SchemaRef::of(nothing), &[], Source::NONE).expect("there is nothing to refuse")
    }

    #[inline]
    pub fn ir(&self) -> &Model {
        &self.schema.model
    }

    /// The length of the flat list of values: those of the slots, and then those of the params.
    pub fn parameter_count(&self) -> usize {
        match self.params.last() {
            Some(param) => param.range.end,
            None => self.slots.last().map_or(0, |slot| slot.layout.range.end),
        }
    }

    /// Refuses a noisy factor that is too wide to be written out as one table, as every schedule but the compiled one does.
    pub fn check_tables_fit(&self) -> Result<(), Error> {
        self.check_tables_fit_among(|_| true)
    }

    pub fn check_tables_fit_among(&self, is_read: impl Fn(FactorId) -> bool) -> Result<(), Error> {
        let is_too_wide = |&factor: &FactorId| self.slot_of(factor).is_too_wide() && is_read(factor);
        let Some(factor) = (0..self.factors.len()).find(is_too_wide) else { return Ok(()) };
        let statement = self.statement(factor);
        Err(Error::too_large(format!("this needs `{statement}` as one table, of over {} entries", limits::PARAMETERS)))
    }

    pub fn has_wide_factor(&self) -> bool {
        (0..self.factors.len()).any(|factor| self.slot_of(factor).is_wide())
    }

    pub fn slot_of(&self, factor: FactorId) -> &SlotForm {
        &self.slots[self.ir().factors[factor].slot]
    }

    pub fn statement(&self, factor: FactorId) -> String {
        statement(self.ir(), &self.ir().factors[factor])
    }

    /// The same with one more axis, the last of every variable, along which lie independent cases of the same lengths.
    /// The model must have no edge sets and no series whose first values are given.
    pub fn stacked(&self) -> &SizedModel {
        self.stacked.get_or_init(|| {
            let ir = self.ir();
            let row = ir.axes.len();
            let with_axis = |axes: &[usize]| axes.iter().copied().chain([row]).collect();
            let with_index = |access: &[Index]| access.iter().copied().chain([Index::Offset(row, 0)]).collect();
            let variable =
                |variable: &ir::Variable| ir::Variable { axes: with_axis(&variable.axes), ..variable.clone() };
            let guard = |guard: &Guard| match guard {
                Guard::Exists(parent, access) => Guard::Exists(*parent, with_index(access)),
                Guard::Written(constants) => Guard::Written(with_index(constants)),
                Guard::Reached(..) => guard.clone(),
            };
            let factor = |factor: &ir::Factor| {
                let repeat = Repeat {
                    axes: with_axis(&factor.repeat.axes),
                    accesses: (0..factor.scope.len()).map(|at| with_index(factor.repeat.access(at))).collect(),
                    unless: factor.repeat.unless.iter().map(guard).collect(),
                    ties: factor.repeat.ties.clone(),
                };
                ir::Factor { repeat, ..factor.clone() }
            };
            let mut stacked = self.with_structure(Model {
                variables: ir.variables.iter().map(variable).collect(),
                factors: ir.factors.iter().map(factor).collect(),
                axes: ir.axes.iter().cloned().chain([Axis::open("row".into())]).collect(),
                ..ir.clone()
            });
            stacked.is_stacked = true;
            stacked.origin = self.origin.clone();
            // The declaration has no number for the new axis.
            stacked.origin.iter_mut().for_each(|origin| origin.axes.push(usize::MAX));
            Arc::new(stacked)
        })
    }

    /// The length that an axis must have.
    pub fn bound(&self, axis: usize) -> Option<usize> {
        self.ir().axes[axis].bound.map(fixed)
    }
}

impl VariableForm {
    fn of_all(ir: &Model) -> Vec<Self> {
        let describe = |variable: &ir::Variable| Self {
            card: variable.states().count(),
            width: width_of(variable),
            spread: 0,
            prior: None,
            indices: if let Kind::Sparse(length) = variable.kind { fixed(length) } else { 0 },
            conditionals: Vec::new(),
            is_leaf: !variable.given,
        };
        let mut variables: Vec<_> = ir.variables.iter().map(describe).collect();
        for (id, factor) in ir.factors.iter().enumerate() {
            let has_outcomes = ir.family_of(factor).has_outcomes();
            let inner = factor.scope.len()
                - usize::from(factor.child().is_some() && !has_outcomes && ir.family_of(factor) != ir::Family::Flat);
            factor.scope[..inner].iter().for_each(|&variable| variables[variable].is_leaf = false);
            if let Some(child) = factor.child() {
                variables[child].conditionals.push(id);
            }
        }
        for (form, variable) in variables.iter_mut().zip(ir.variables.iter()) {
            let mut families = form.conditionals.iter().map(|&factor| ir.family_of(&ir.factors[factor]));
            form.prior = families.next().filter(|&first| first.is_prior() && families.all(|other| other == first));
            let has_only_variances = form.prior == Some(Family::Dirichlet) || matches!(variable.kind, Kind::Matrix(_));
            form.spread = if has_only_variances { form.width } else { form.width.saturating_mul(form.width) };
        }
        variables
    }
}

impl std::fmt::Debug for SizedModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SizedModel").field("name", &self.ir().name).field("sizes", &self.sizes).finish_non_exhaustive()
    }
}
