//! A model bound to one case: its lengths worked out, and its evidence checked.

pub mod accumulator;
mod batched;
mod bind;
mod computed;
mod expectations;
pub mod factor_view;
mod gather;
mod matrices;
mod parts;
mod posterior;
pub mod roles;
mod room;
mod rows;
pub mod runs;
pub mod stack;
pub mod task;
mod varying;

use std::ops::Deref;
use std::sync::LazyLock;

use gpm_core::ir::{AxisId, FactorId, Index, Kind, VariableId};
use gpm_core::plates::{Unrolling, indexed_text};

use super::Distribution;
use super::exact::Notes;
use crate::Error;
use crate::evidence::{Case, Column, IGNORED, Summary, element_number, value_shape};
use crate::model::{Instance, Levelling, MOST_COORDINATES, Prepared, SizedModel, Writer};

pub use accumulator::{Accumulator, Spread, Statistics, mix, mix_variances};
pub use bind::plate_lengths;
pub use computed::FactorInstance;
pub use factor_view::{FactorView, Place, Run, Scratch, TableAxes, chosen, degenerate, read_row};
pub use roles::Roles;
pub use rows::plate_rows;
pub use runs::{for_each_run, leaves_its_row, reach};
pub use task::{Choice, Task};

static NOTHING: Column = Column {
    shape: Vec::new(),
    rows: Vec::new(),
    is_ragged: false,
    states: Vec::new(),
    reals: Vec::new(),
    sparse: Vec::new(),
    weights: Vec::new(),
    is_set: Vec::new(),
    summary: Summary { gaps: 0, states: 0, indices: 0, has_ignored: false, overflow: None },
};
static UNKNOWN: [f64; MOST_COORDINATES] = [f64::NAN; MOST_COORDINATES];

/// The coordinates of an element of which nothing is known. Only a Dirichlet's vector can need the long list.
#[inline]
fn unknown(width: usize) -> &'static [f64] {
    static LONG: LazyLock<Vec<f64>> = LazyLock::new(|| vec![f64::NAN; gpm_core::limits::STATES]);
    UNKNOWN.get(..width).unwrap_or_else(|| &LONG[..width])
}

/// A variable, and the number of one of its elements.
pub type Element = (VariableId, usize);

pub struct Query<'a> {
    pub distribution: &'a Distribution,
    /// The distribution's own, a part of that, or its stacked form.
    pub model: &'a SizedModel,
    pub case: &'a Case,
    pub plates: Unrolling<'a>,
    pub columns: Vec<&'a Column>,
    /// The index that a filter's first step here has in its whole stream.
    pub origin: usize,
    /// In a [stack](stack) whose rows count for different amounts: the weight of each. Otherwise it is empty.
    pub row_weights: &'a [f64],
    pub notes: Notes,
}

/// The values of one instance of a factor.
pub enum Held<'a> {
    Shared(&'a Prepared),
    /// Also as plain numbers.
    Computed(Prepared, Vec<f64>),
}

impl Deref for Held<'_> {
    type Target = Prepared;

    fn deref(&self) -> &Prepared {
        match self {
            Self::Shared(prepared) => prepared,
            Self::Computed(prepared, _) => prepared,
        }
    }
}

/// The axes whose lengths `shape` gives: those with no bound, that number no pairs and are not ragged.
pub fn open_axes(model: &SizedModel) -> impl Iterator<Item = AxisId> + Clone {
    let ir = model.ir();
    let is_open =
        |&axis: &AxisId| model.bound(axis).is_none() && !ir.numbers_pairs(axis) && ir.axes[axis].per.is_none();
    (0..ir.axes.len()).filter(is_open)
}

impl<'a> Query<'a> {
    /// The number of a variable's states, which is 0 unless it is discrete.
    #[inline]
    pub fn card(&self, variable: VariableId) -> usize {
        self.model.variables[variable].card
    }

    pub fn cards(&self, elements: &[Element]) -> Vec<usize> {
        elements.iter().map(|&(variable, _)| self.card(variable)).collect()
    }

    /// The number of joint states of some elements, which may be too many for an integer.
    pub fn joint_states(&self, elements: &[Element]) -> f64 {
        elements.iter().map(|&(variable, _)| self.card(variable) as f64).product()
    }

    /// The number of coordinates in one element.
    #[inline]
    pub fn width(&self, variable: VariableId) -> usize {
        self.model.variables[variable].width
    }

    pub fn axes(&self, variable: VariableId) -> &'a [AxisId] {
        &self.model.ir().variables[variable].axes
    }

    #[inline]
    pub fn scope(&self, factor: FactorId) -> &'a [VariableId] {
        &self.model.ir().factors[factor].scope
    }

    /// `None` for a clique.
    pub fn child(&self, factor: FactorId) -> Option<VariableId> {
        self.model.ir().factors[factor].child()
    }

    /// The instances of a factor, counting those that would reach beyond a plate's ends.
    pub fn most_instances(&self, factor: FactorId) -> f64 {
        self.plates.places(&self.model.ir().factors[factor].repeat.axes)
    }

    /// [As for the model](SizedModel::check_tables_fit), for a method that reads a table only at an instance.
    pub fn check_tables_fit(&self) -> Result<(), Error> {
        self.model.check_tables_fit_among(|factor| self.most_instances(factor) > 0.0)
    }

    /// Set in a query that runs again on [levelled](crate::math::weights::level) tables.
    #[inline]
    pub fn levelling(&self) -> Option<Levelling> {
        self.distribution.parameters.omissions.levelling
    }

    pub fn levels_densities(&self) -> bool {
        self.levelling().is_some_and(|levelling| levelling.includes_densities)
    }

    pub fn elements(&self, variable: VariableId) -> usize {
        self.plates.elements(variable)
    }

    /// Every element of every variable, in order.
    pub fn all_elements(&self) -> impl Iterator<Item = Element> {
        (0..self.model.variables.len())
            .flat_map(|variable| (0..self.elements(variable)).map(move |element| (variable, element)))
    }

    /// `w[3]`
    pub fn name(&self, (variable, element): Element) -> String {
        let name = self.model.ir().name_of(variable);
        match self.axes(variable) {
            [_] => indexed_text(name, &[self.origin + element]),
            _ => indexed_text(name, &self.indices((variable, element))),
        }
    }

    #[inline]
    pub fn state(&self, variable: VariableId, element: usize) -> Option<usize> {
        self.columns[variable].states.get(element).filter(|&&state| state < IGNORED).map(|&state| state as usize)
    }

    /// An element's coordinates, NaN where they are not known.
    #[inline]
    pub fn reals(&self, variable: VariableId, element: usize) -> &'a [f64] {
        let reals = &self.columns[variable].reals;
        let width = self.width(variable);
        if reals.is_empty() { unknown(width) } else { &reals[element * width..][..width] }
    }

    /// The likelihood of an element whose state is not known.
    pub fn weights(&self, (variable, element): Element) -> Option<&'a [f64]> {
        let card = self.card(variable);
        let weights = self.columns[variable].weights.get(element * card..(element + 1) * card)?;
        self.has_gap((variable, element)).then_some(weights)
    }

    pub fn is_discrete(&self, variable: VariableId) -> bool {
        self.card(variable) > 0
    }

    pub fn is_count(&self, variable: VariableId) -> bool {
        self.model.ir().variables[variable].kind == Kind::Count
    }

    /// Whether any of a variable's values is not known.
    pub fn has_gaps(&self, variable: VariableId) -> bool {
        let column = self.columns[variable];
        column.summary.gaps > 0 || (column.states.is_empty() && column.reals.is_empty() && self.elements(variable) > 0)
    }

    pub fn variables_with_gaps(&self) -> impl Iterator<Item = VariableId> {
        (0..self.columns.len()).filter(|&variable| self.has_gaps(variable))
    }

    /// Whether some element of a variable has a value or a likelihood.
    pub fn is_informed(&self, variable: VariableId) -> bool {
        self.columns[variable].has_values() || !self.columns[variable].weights.is_empty()
    }

    #[inline]
    pub fn has_gap(&self, (variable, element): Element) -> bool {
        match self.is_discrete(variable) {
            true => self.state(variable, element).is_none(),
            false => self.reals(variable, element).iter().any(|real| real.is_nan()),
        }
    }

    /// Whether nothing is known of an element.
    #[inline]
    pub fn is_blank(&self, (variable, element): Element) -> bool {
        match self.is_discrete(variable) {
            true => self.state(variable, element).is_none() && self.columns[variable].weights.is_empty(),
            false => self.reals(variable, element).iter().all(|real| real.is_nan()),
        }
    }

    /// Whether an element has no value yet, and its factors are to be left out.
    pub fn is_ignored(&self, at @ (variable, element): Element) -> bool {
        let column = self.columns[variable];
        column.summary.has_ignored
            && column.states.get(element).map_or_else(|| self.has_gap(at), |&state| state == IGNORED)
    }

    /// Whether an intervention has cut an element off from its parents.
    pub fn is_set(&self, (variable, element): Element) -> bool {
        self.columns[variable].sets(element) && !self.has_gap((variable, element))
    }

    /// `w[3] = 1`, or `do(w[3] = 1)`
    pub fn finding(&self, at @ (variable, element): Element) -> String {
        let value = match (self.state(variable, element), self.weights(at), self.reals(variable, element)) {
            (Some(state), ..) => self.model.ir().variables[variable].states().name(state).to_string(),
            (_, Some(weights), _) if self.is_discrete(variable) => format!("Likelihood({weights:?})"),
            (_, _, [real]) => real.to_string(),
            (_, _, reals) => format!("{reals:?}"),
        };
        let finding = format!("{} = {value}", self.name(at));
        if self.is_set(at) { format!("do({finding})") } else { finding }
    }

    pub fn shared(&self, factor: FactorId) -> &'a Prepared {
        self.distribution.parameters.prepared(self.model, self.model.ir().factors[factor].slot)
    }

    /// Which copy of its slot an instance has.
    #[inline]
    pub fn copy(&self, factor: FactorId, at: &[usize], elements: &[usize]) -> Result<usize, Error> {
        let declared = &self.model.ir().factors[factor];
        let slot = self.model.slot_of(factor);
        let untied = self.model.ir().slots[declared.slot].untied.iter();
        let beyond = || Error::value(format!("`{}` has no parameters at this index", self.model.statement(factor)));
        let mut copy = 0;
        for ((&axis, &index), &length) in untied.zip(&declared.repeat.ties).zip(&slot.layout.cards) {
            let origin = if matches!(index, Index::At(_)) { 0 } else { self.origin };
            let position = self.plates.position(axis, index, at).map(|position| position + origin);
            copy = copy * length + position.filter(|&position| position < length).ok_or_else(beyond)?;
        }
        for (&given, &element) in declared.scope.iter().zip(elements).take(slot.selectors) {
            copy = copy * self.card(given) + self.state(given, element).expect("givens have no gaps");
        }
        Ok(copy)
    }

    /// Whether all instances of a factor have the same values.
    pub fn is_uniform(&self, factor: FactorId) -> bool {
        self.model.slot_of(factor).copies == 1 && !self.model.slot_of(factor).varies()
    }

    /// The values of an instance, where its entries or sets start in them, and where they do in the slot's.
    #[inline]
    pub fn held(&self, factor: FactorId, at: &[usize], elements: &[usize]) -> Result<(Held<'a>, usize, usize), Error> {
        if self.is_uniform(factor) {
            return Ok((Held::Shared(self.shared(factor)), 0, 0));
        }
        let slot = self.model.slot_of(factor);
        let copy = self.copy(factor, at, elements)?;
        let first = copy * slot.entries;
        if !slot.has_computed() {
            return Ok((Held::Shared(self.shared(factor)), first, first));
        }
        let id = self.model.ir().factors[factor].slot;
        let length = slot.layout.range.len() / slot.copies;
        let origin = slot.layout.range.start + copy * length;
        let mut writer = Writer::new(self.model, self.distribution.values()[origin..][..length].to_vec(), origin);
        self.compute(factor, at, elements, &mut writer);
        let blame = |error: Error| {
            let last = elements.len() - 1;
            Error::bad_values(format!("for `{}`, {error}", self.name((self.scope(factor)[last], elements[last]))))
        };
        let mut values = writer.finish().map_err(blame)?;
        let omissions = self.distribution.parameters.omissions;
        let prepared = Prepared::checked(self.model, id, &mut values, omissions).map_err(blame)?;
        Ok((Held::Computed(prepared, values), 0, first))
    }

    /// Runs the declaration's own code for the values of one instance.
    #[inline(always)]
    fn compute(&self, factor: FactorId, at: &[usize], elements: &[usize], writer: &mut Writer<'a>) {
        self.model.compute(&self.instance(self.distribution.values(), factor, at, elements), writer);
    }

    #[inline(always)]
    fn instance<'i>(
        &'i self,
        values: &'i [f64],
        factor: FactorId,
        at: &'i [usize],
        elements: &'i [usize],
    ) -> Instance<'i> {
        let &Self { model, case, origin, .. } = self;
        Instance { model, values, case, origin, factor, at, elements, has_read_index: false.into() }
    }

    /// The lengths that a column of a variable has.
    pub fn column_shape(&self, variable: VariableId) -> Vec<usize> {
        let kind = &self.model.ir().variables[variable].kind;
        self.plates.shape(variable).chain(value_shape(kind, self.width(variable))).collect()
    }

    /// A column of a variable's shape and rows, with no values yet.
    pub fn empty_column(&self, variable: VariableId) -> Column {
        Column { shape: self.column_shape(variable), rows: self.plates.offsets_of(variable), ..Column::default() }
    }

    /// The number of the element at these indices.
    pub fn element_at(&self, variable: VariableId, indices: &[usize]) -> Result<Element, Error> {
        let name = self.model.ir().name_of(variable);
        if self.plates.offsets_of(variable).is_empty() {
            let shape: Vec<_> = self.plates.shape(variable).collect();
            return Ok((variable, element_number(name, &shape, indices)?));
        }
        let example = indexed_text(name, &vec![0; self.axes(variable).len()]);
        let missing = || match indices {
            [] => Error::shape(format!("`{name}` is in a plate; name one element, such as `{example}`")),
            _ => Error::shape(format!("the rows of `{name}` have no element {indices:?}")),
        };
        Ok((variable, self.plates.element_at(variable, indices).ok_or_else(missing)?))
    }

    /// The indices of an element.
    pub fn indices(&self, (variable, element): Element) -> Vec<usize> {
        self.plates.indices(variable, element)
    }
}
