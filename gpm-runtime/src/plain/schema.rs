//! A model's IR with the indexes that evidence and answers need.

use core::fmt;
use core::ops::{Deref, Range};

use gpm_core::ir::{Factor, Family, Model, Role, Slot, SlotId, States, Variable, VariableId};
use gpm_core::{List, Text};

/// Static in a declared model.
#[derive(Debug)]
pub struct Schema {
    /// The structure.
    pub model: Model,
    /// Where each variable starts in a list with an entry per state; last, that list's length. Only a discrete variable
    /// outside plates has entries, and only once its number of states is known.
    pub offsets: List<usize>,
    /// The variables, sorted by name.
    pub alphabetical: List<VariableId>,
}

/// The running sums of `cards`, from 0. `M` is one more than their number.
pub const fn state_offsets<const M: usize>(cards: &[usize]) -> [usize; M] {
    let (mut offsets, mut variable) = ([0; M], 0);
    while variable < cards.len() {
        offsets[variable + 1] = offsets[variable] + cards[variable];
        variable += 1;
    }
    offsets
}

/// A declared variable.
pub const fn variable(name: &'static str, states: States, given: bool, is_reordered: bool) -> Variable {
    let mut variable = Variable::discrete(Text::Static(name), states, given);
    variable.is_reordered = is_reordered;
    variable
}

/// A declared decision.
pub const fn decision(name: &'static str, states: States, is_reordered: bool) -> Variable {
    let mut decision = variable(name, states, true, is_reordered);
    decision.is_decision = true;
    decision
}

/// A declared factor.
pub const fn factor(role: Role, scope: &'static [VariableId], selectors: usize, slot: SlotId) -> Factor {
    Factor::single(role, List::Static(scope), selectors, slot)
}

/// A declared slot.
pub const fn slot(name: &'static str, family: Family) -> Slot {
    Slot::tied(Text::Static(name), family)
}

/// Prints a typed state as a struct, so that its fields' types need no `Debug`.
pub fn debug_state(f: &mut fmt::Formatter<'_>, name: &str, schema: &Schema, states: &[usize]) -> fmt::Result {
    let mut fields = f.debug_struct(name);
    for (variable, &state) in schema.model.variables.iter().zip(states).filter(|&(_, &state)| state != usize::MAX) {
        fields.field(&variable.name, &variable.states().name(state));
    }
    fields.finish()
}

impl Schema {
    /// A variable's entries in a list with one per state.
    #[inline]
    pub fn states_of(&self, variable: VariableId) -> Range<usize> {
        self.offsets[variable]..self.offsets[variable + 1]
    }

    /// The number of variables.
    #[inline]
    pub fn variables(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of states of all variables.
    #[inline]
    pub fn total_states(&self) -> usize {
        self.offsets[self.variables()]
    }
}

#[cfg(feature = "std")]
impl Schema {
    pub(crate) fn of(model: Model) -> Self {
        let alphabetical = model.alphabetical();
        Self::with_order(model, alphabetical)
    }

    /// The same, where the variables have been sorted by name already.
    pub(crate) fn with_order(model: Model, alphabetical: Vec<VariableId>) -> Self {
        let mut offsets = vec![0];
        for variable in &model.variables {
            let states = if variable.is_cell() { variable.states().count() } else { 0 };
            offsets.push(offsets[offsets.len() - 1] + states);
        }
        Self { alphabetical: alphabetical.into(), offsets: offsets.into(), model }
    }

    /// Whether some variable is in a plate or is not discrete.
    pub(crate) fn has_columns(&self) -> bool {
        !self.model.axes.is_empty() || !self.model.variables.iter().all(Variable::is_cell)
    }

    /// The variable of this name, if there is one.
    pub(crate) fn get(&self, name: &str) -> Option<VariableId> {
        let position = self.alphabetical.binary_search_by_key(&name, |&variable| self.model.name_of(variable));
        position.ok().map(|position| self.alphabetical[position])
    }

    /// The variable of this name.
    pub(crate) fn find(&self, name: &str) -> Result<VariableId, crate::Error> {
        let names = self.model.variables.iter().map(|variable| variable.name.clone());
        self.get(name).ok_or_else(|| crate::Error::unknown_variable(name, names))
    }

    /// The variable of this name, or the element that text such as `y[3, 4]` names.
    pub(crate) fn find_element(&self, text: &str) -> Result<(VariableId, Vec<usize>), crate::Error> {
        let indexed =
            text.strip_suffix(']').and_then(|text| text.rsplit_once('[')).filter(|_| self.get(text).is_none());
        let indexed = indexed.and_then(|(name, indices)| {
            Some((name, indices.split(',').map(|index| index.trim().parse().ok()).collect::<Option<_>>()?))
        });
        let (name, indices) = indexed.unwrap_or((text, Vec::new()));
        Ok((self.find(name)?, indices))
    }

    /// The state of this name.
    pub(crate) fn find_state(&self, variable: VariableId, name: &str) -> Result<usize, crate::Error> {
        let variable = &self.model.variables[variable];
        if !variable.axes.is_empty() {
            let why = format!("`{}` is in a plate, so one state is not all of it", variable.name);
            return Err(crate::Error::wrong_variable(why));
        }
        let state = match variable.states().extent() {
            // A query will know how many there are.
            gpm_core::ir::Extent::Size(_) => name.parse().ok(),
            gpm_core::ir::Extent::Fixed(_) => variable.states().find(name),
        };
        state.ok_or_else(|| crate::Error::unknown_state(variable, name))
    }

    /// Refuses `what`, such as "evidence", if it was made for other variables.
    #[inline]
    pub(crate) fn check_owns(&self, other: &Self, what: &str) -> Result<(), crate::Error> {
        if core::ptr::eq(self, other) { Ok(()) } else { self.check_matches(other, what) }
    }

    fn check_matches(&self, other: &Self, what: &str) -> Result<(), crate::Error> {
        // A declaration leaves its sizes open. A query checks the evidence against them.
        let is_alike = |(this, that): (&Variable, &Variable)| {
            let are_numbered = [this, that].iter().all(|variable| matches!(variable.states(), States::Numbered(_)));
            this.name == that.name
                && (this.given == that.given || that.is_decision)
                && core::mem::discriminant(&this.kind) == core::mem::discriminant(&that.kind)
                && (are_numbered || this.states() == that.states())
        };
        let is_same_declaration = || {
            let is_open = !self.model.sizes.is_empty()
                && self.model.sizes == other.model.sizes
                && self.model.name == other.model.name;
            is_open
                && self.variables() == other.variables()
                && self.model.variables.iter().zip(other.model.variables.iter()).all(is_alike)
        };
        // Under a strategy, a decision is a random variable.
        let is_followed = |(this, that): (&Variable, &Variable)| {
            this == that || (that.is_decision && *this == Variable { given: false, ..that.clone() })
        };
        let pairs = self.model.variables.iter().zip(other.model.variables.iter());
        if is_same_declaration() || (self.variables() == other.variables() && pairs.into_iter().all(is_followed)) {
            return Ok(());
        }
        let refuse = |why| match other.model.name == self.model.name {
            true => format!("this {what} is for another model called `{}`: {why}", other.model.name),
            false => format!("this {what} is for `{}`, not for `{}`: {why}", other.model.name, self.model.name),
        };
        super::difference::check_same_variables(&other.model, &self.model)
            .map_err(|why| crate::Error::other_model(refuse(why)))
    }
}

#[cfg(feature = "std")]
impl SchemaRef {
    /// Variables without factors.
    pub(crate) fn of_variables(name: &'static str, variables: Vec<gpm_core::ir::Variable>) -> Self {
        Self::of(Model::flat(name.into(), variables.into(), Vec::new().into(), Vec::new().into()))
    }

    pub(crate) fn of(model: Model) -> Self {
        Self::Shared(std::sync::Arc::new(Schema::of(model)))
    }
}

/// A cheap handle to a schema.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum SchemaRef {
    /// Of a declared model.
    Static(&'static Schema),
    /// Of a model made at run time.
    #[cfg(feature = "std")]
    Shared(std::sync::Arc<Schema>),
}

impl Deref for SchemaRef {
    type Target = Schema;

    #[inline]
    fn deref(&self) -> &Schema {
        match self {
            Self::Static(schema) => schema,
            #[cfg(feature = "std")]
            Self::Shared(schema) => schema,
        }
    }
}

impl PartialEq for SchemaRef {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::eq(&**self, &**other) || self.model.variables == other.model.variables
    }
}
