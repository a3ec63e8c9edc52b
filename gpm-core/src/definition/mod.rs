//! A model and its values, put together at run time by a reader or a builder.

mod decisions;
mod lookups;
mod plates;

use decisions::DraftUtility;
pub use decisions::{Blame, child_of_utility};
use foldhash::{HashMap, HashSet};
pub use plates::Scope;

use crate::decisions::DecisionDefinition;
use crate::ground::Ground;
use crate::ir::{Axis, EdgeSet, Factor, Family, Kind, Lookup, Model, Role, Slot, SlotId, States, Variable, VariableId};
use crate::layout::{Layout, statement};
use crate::plates::{add_guards, constants};
use crate::validate::{Culprit, Purpose, mistakes_for};
use crate::wording::Count;
use crate::{Error, limits};

/// A valid model without plates, and all its values.
#[derive(Debug, Clone)]
pub struct Definition {
    /// The structure.
    pub model: Model,
    /// The parameters, as [`Layout`] arranges them. NaN marks one that is still to be learned.
    pub values: Vec<f64>,
    /// If it is an influence diagram.
    pub decisions: Option<Box<DecisionDefinition>>,
}

/// Hands out names that are unlike all earlier ones, by numbering.
#[derive(Debug, Clone, Default)]
pub struct UniqueNames {
    /// Each name in use, and the last number tried after it.
    taken: HashMap<String, usize>,
}

impl UniqueNames {
    /// With these names taken already.
    pub fn avoiding(reserved: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { taken: reserved.into_iter().map(|name| (name.as_ref().to_owned(), 1)).collect() }
    }

    /// `name` if it is free, or else the first free one of `name_2`, `name_3`, ...
    pub fn claim(&mut self, name: &str) -> String {
        let mut unique = name.to_owned();
        while self.taken.contains_key(&unique) {
            let number = self.taken.entry(name.to_owned()).or_default();
            *number += 1;
            unique = format!("{}_{number}", name.trim_end_matches('_'));
        }
        self.taken.insert(unique.clone(), 1);
        unique
    }
}

/// The name of a factor that was given none: its child's, `clique_a_b` or `utility_a_b`.
pub fn default_name<'a>(role: Role, mut scope: impl DoubleEndedIterator<Item = &'a str>) -> String {
    match role {
        Role::Conditional => scope.next_back().unwrap_or_default().to_owned(),
        Role::Potential => std::iter::once("clique").chain(scope).collect::<Vec<_>>().join("_"),
        Role::Utility => std::iter::once("utility").chain(scope).collect::<Vec<_>>().join("_"),
    }
}

/// A model under construction.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    variables: Vec<Variable>,
    ids: HashMap<String, VariableId>,
    axes: Vec<Axis>,
    edge_sets: Vec<EdgeSet>,
    lookups: Vec<Lookup>,
    factors: Vec<Factor>,
    slots: Vec<Slot>,
    slot_names: UniqueNames,
    /// Each slot's values, unless they are all unknown.
    values: Vec<Option<Vec<f64>>>,
    /// Slots whose adjustable values are placeholders, in order.
    unknown: Vec<SlotId>,
    /// Into decisions.
    arrows: Vec<Factor>,
    utilities: Vec<DraftUtility>,
    utility_names: HashSet<String>,
}

impl Draft {
    /// The variables so far.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Adds a variable, unless its name or one of its states' is a duplicate.
    pub fn add_variable(&mut self, name: &str, states: States, given: bool) -> Result<VariableId, Error> {
        self.add_kind(name, Kind::Discrete(states), given)
    }

    /// The same for a variable of any kind.
    pub fn add_kind(&mut self, name: &str, kind: Kind, given: bool) -> Result<VariableId, Error> {
        let (name, axes) = self.declared(name)?;
        if let Kind::Discrete(States::Named(names)) = &kind {
            let mut seen = HashSet::with_capacity_and_hasher(names.len(), Default::default());
            if let Some(twice) = names.iter().find(|name| !seen.insert(*name)) {
                return Err(Error::bad_name(format!("`{name}` has the state `{twice}` twice")));
            }
        }
        if self.ids.contains_key(name) {
            return Err(Error::bad_name(format!("the variable `{name}` is declared twice")));
        }
        self.check_is_free(name)?;
        self.ids.insert(name.to_owned(), self.variables.len());
        self.variables.push(Variable { axes: axes.into(), ..Variable::single(name.to_owned().into(), kind, given) });
        Ok(self.variables.len() - 1)
    }

    /// The variable of this name, if there is one.
    pub fn get(&self, name: &str) -> Option<VariableId> {
        self.ids.get(name).copied()
    }

    /// The error for a name that no variable has.
    pub fn unknown(&self, name: &str) -> Error {
        if self.utility_names.contains(name) {
            return child_of_utility(name);
        }
        Error::unknown_variable(name, self.variables.iter().map(|variable| variable.name.clone()))
    }

    /// The variable of this name.
    pub fn find(&self, name: &str) -> Result<VariableId, Error> {
        self.get(name).ok_or_else(|| self.unknown(name))
    }

    /// Adds a factor with parameters of its own.
    pub fn add_factor(&mut self, role: Role, scope: Vec<VariableId>, family: Family, values: &[f64]) -> SlotId {
        self.add_statement(Scope::single(role, scope), family, values)
    }

    /// The same, perhaps in plates. A conditional's name ends in its child's constant indices, as `w_0` does.
    pub fn add_statement(&mut self, scope: Scope, family: Family, values: &[f64]) -> SlotId {
        let mut name =
            default_name(scope.role, scope.variables.iter().map(|&variable| &*self.variables[variable].name));
        if let (Role::Conditional, Some(child)) = (scope.role, scope.repeat.accesses.last()) {
            name.extend(constants(child).map(|position| format!("_{position}")));
        }
        self.slots.push(Slot::tied(self.slot_names.claim(&name).into(), family));
        self.values.push(Some(values.to_vec()));
        self.add_tied_statement(scope, self.slots.len() - 1);
        self.slots.len() - 1
    }

    /// Leaves the values added last to be learned. Any that are not adjustable stay.
    pub fn forget_last(&mut self) {
        let slot = self.slots.len() - 1;
        self.values[slot].take_if(|values| values.is_empty());
        self.unknown.push(slot);
    }

    /// Adds a factor that shares the parameters of an earlier one.
    pub fn add_tied_statement(&mut self, scope: Scope, slot: SlotId) {
        self.factors.push(scope.into_factor(slot));
    }

    /// Renames the parameters added last, and says which they are.
    pub fn name_last_slot(&mut self, name: &str) -> Result<SlotId, Error> {
        let last = self.slots.len().checked_sub(1).ok_or_else(|| Error::bad_name("there is no factor to name yet"))?;
        if *self.slots[last].name != *name {
            if self.slot_names.claim(name) != name {
                return Err(Error::bad_name(format!("another factor is called `{name}`")));
            }
            self.slots[last].name = name.to_owned().into();
        }
        Ok(last)
    }

    /// The structure as it was written, unchecked.
    pub fn model(&self, name: &str) -> Model {
        self.model_with(name, self.factors.clone(), self.slots.clone())
    }

    /// The same with other factors and slots.
    pub fn model_with(&self, name: &str, mut factors: Vec<Factor>, slots: Vec<Slot>) -> Model {
        add_guards(&mut factors);
        let flat = Model::flat(name.to_owned().into(), self.variables.clone().into(), factors.into(), slots.into());
        Model {
            axes: self.axes.clone().into(),
            edge_sets: self.edge_sets.clone().into(),
            lookups: self.lookups.clone().into(),
            ..flat
        }
    }

    /// Each slot's values unless they are all unknown, and whether its adjustable ones are placeholders.
    pub fn values(&self) -> impl Iterator<Item = (Option<&[f64]>, bool)> {
        let is_unknown = |slot| self.unknown.binary_search(&slot).is_ok();
        self.values.iter().enumerate().map(move |(slot, values)| (values.as_deref(), is_unknown(slot)))
    }

    /// Checks the structure and the values. Rows within `tolerance` of 1 are renormalised.
    /// The values move into the result.
    pub fn finish(&mut self, name: &str, tolerance: f64) -> Result<Definition, (Culprit, String)> {
        let mut definition = Definition::check(self.model(name), std::mem::take(&mut self.values), tolerance)?;
        if !self.unknown.is_empty() {
            let layout = Layout::of(&definition.model);
            for at in self.unknown.iter().flat_map(|&slot| layout.slots[slot].adjustable()) {
                definition.values[at] = f64::NAN;
            }
        }
        Ok(definition)
    }
}

impl Definition {
    /// Checks a model whose every slot is used, and the values of each slot that has them.
    pub fn check(model: Model, by_slot: Vec<Option<Vec<f64>>>, tolerance: f64) -> Result<Self, (Culprit, String)> {
        Self::check_for(Purpose::Distribution, model, by_slot, tolerance)
    }

    fn check_for(
        purpose: Purpose,
        model: Model,
        mut by_slot: Vec<Option<Vec<f64>>>,
        tolerance: f64,
    ) -> Result<Self, (Culprit, String)> {
        let (layout, mut values) = (checked_layout(&model, purpose)?, Vec::new());
        by_slot.resize(layout.slots.len(), Some(Vec::new()));
        for (id, (slot, written)) in layout.slots.iter().zip(by_slot).enumerate() {
            let blame = |message| (Culprit::Factor(slot.factor), message);
            let Some(written) = written else {
                values.resize(slot.range.end, f64::NAN);
                continue;
            };
            if written.len() != slot.range.len() {
                let statement = statement(&model, &model.factors[slot.factor]);
                let needed = Count(slot.range.len(), "value");
                return Err(blame(format!("`{statement}` needs {needed}, but has {}", written.len())));
            }
            values.extend(written);
            layout.settle_slot(&model, id, &mut values, tolerance).map_err(blame)?;
        }
        Ok(Self { model, values, decisions: None })
    }
}

/// The layout of a model whose structure is valid and within the limits; otherwise its first mistake.
fn checked_layout(model: &Model, purpose: Purpose) -> Result<Layout, (Culprit, String)> {
    if let Some(mistake) = mistakes_for(model, purpose).into_iter().next() {
        return Err((mistake.culprit, format!("{}; {}", mistake.message, mistake.help)));
    }
    let layout = Layout::of(model);
    if let Some(piece) = Ground::of(model, &layout).pieces.iter().find(|piece| piece.range.end > limits::PARAMETERS) {
        let (statement, limit) = (statement(model, &model.factors[piece.factor]), limits::PARAMETERS);
        let message = format!("`{statement}` takes the model past the limit of {limit} table entries");
        return Err((Culprit::Factor(piece.factor), message));
    }
    Ok(layout)
}
