//! Making a network in code.

mod decisions;

use std::collections::{HashMap, HashSet};

use gpm_core::definition::{Draft, Scope};
use gpm_core::ir::{Extent, Family, Kind, Model, Role, SlotId, States, VariableId};
use gpm_core::row::{LITERAL_TOLERANCE, undo_rounding};
use gpm_core::wording::{Count, Quoted};

use super::Network;
use super::define::{Given, define};
use crate::Error;
use crate::answers::{Factor, Features};
use crate::family::{Fields, Parameters, Quadratic, Rule};

/// Builds a [`Network`]. Declare each variable before its factors. [`build`](Self::build) reports the first mistake.
///
/// Values are flat, the last variable changing fastest. A row of probabilities must sum to 1 within 1e-6, or within what
/// rounding to three or more decimals explains: `[0.333, 0.333, 0.333]` is renormalised, and `[0.999, 0.01]` is a mistake.
///
/// ```
/// let mut builder = gpm::Network::builder();
/// builder.boolean("a").boolean("b").boolean("c").boolean("alarm");
/// builder.clique(&["a", "b"], [2.0, 1.0, 1.0, 2.0]).named("agree");
/// builder.tied_clique(&["b", "c"], "agree");
/// builder.noisy_or("alarm", 0.01, [("a", 0.9), ("c", 0.5)]);
/// let network = builder.build()?;
/// assert!((network.ln_partition(&network.evidence([])?)? - 18_f64.ln()).abs() < 1e-12);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct NetworkBuilder {
    draft: Draft,
    named: HashMap<String, SlotId>,
    /// The sets of each slot that has fields, and the rules of users' own families.
    sets: HashMap<SlotId, Vec<Fields>>,
    custom: Vec<(SlotId, &'static dyn Rule)>,
    /// The variables whose states are in alphabetical order, and not in one that the user chose.
    pub(crate) alphabetical: HashSet<String>,
    mistake: Option<Error>,
}

fn named(states: impl IntoIterator<Item: AsRef<str>>) -> States {
    States::Named(states.into_iter().map(|state| state.as_ref().to_owned()).collect())
}

/// Rows over `states` states, with those that were rounded renormalised.
fn unrounded(rows: &[f64], states: usize) -> Vec<f64> {
    let mut rows = rows.to_vec();
    rows.chunks_mut(states.max(1)).for_each(undo_rounding);
    rows
}

impl NetworkBuilder {
    pub(crate) fn attempt<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T, Error>) -> &mut Self {
        if self.mistake.is_none() {
            self.mistake = change(self).err();
        }
        self
    }

    /// A plate, whose length comes from the evidence. Variables in it are then declared and named as `model!` names them.
    ///
    /// ```
    /// let mut builder = gpm::Network::builder();
    /// builder.plate("t").boolean("rain[t]").boolean("umbrella[t]");
    /// builder.table("rain[0]", &[], [0.5, 0.5]);
    /// builder.table("rain[t]", &["rain[t - 1]"], [0.7, 0.3, 0.3, 0.7]);
    /// builder.table("umbrella[t]", &["rain[t]"], [0.8, 0.2, 0.1, 0.9]);
    /// let network = builder.build()?;
    /// let belief = network.marginals(&network.evidence([])?.with("umbrella", ["true", "true"])?)?;
    /// assert!((belief.probability("rain[1]", "true")? - 0.883).abs() < 1e-3);
    /// # Ok::<(), gpm::Error>(())
    /// ```
    pub fn plate(&mut self, index: &str) -> &mut Self {
        self.attempt(|this| this.draft.add_plate(index, None))
    }

    /// A plate of this length. A variable with as many numbered states can be its index: `"level[county[i]]"`.
    pub fn bounded_plate(&mut self, index: &str, length: usize) -> &mut Self {
        self.attempt(|this| this.draft.add_plate(index, Some(length)))
    }

    /// A plate whose length differs with the index of an `outer` one, as in `plate n per d`.
    pub fn ragged_plate(&mut self, index: &str, outer: &str) -> &mut Self {
        self.attempt(|this| this.draft.add_ragged_plate(index, outer))
    }

    /// Lets the offsets of a plate wrap round its ends.
    pub fn wrap(&mut self, plate: &str) -> &mut Self {
        self.attempt(|this| this.draft.wrap(plate))
    }

    /// Pairs of positions in a plate, which the evidence supplies. Each of the `ends` is an index into that plate.
    pub fn edges(&mut self, name: &str, ends: [&str; 2], plate: &str) -> &mut Self {
        self.attempt(|this| this.draft.add_edges(name, ends, plate))
    }

    /// A variable with named states.
    pub fn variable(&mut self, name: &str, states: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.attempt(|this| this.draft.add_variable(name, named(states), false))
    }

    /// A variable with the states `false` and `true`.
    pub fn boolean(&mut self, name: &str) -> &mut Self {
        self.attempt(|this| this.draft.add_variable(name, States::BOOL, false))
    }

    /// A variable with the states `0`, `1`, ... up to but not including `count`.
    pub fn numbered(&mut self, name: &str, count: usize) -> &mut Self {
        self.attempt(|this| this.draft.add_variable(name, States::Numbered(Extent::Fixed(count)), false))
    }

    /// A variable that is always observed and has no distribution.
    pub fn given(&mut self, name: &str, states: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.attempt(|this| this.draft.add_variable(name, named(states), true))
    }

    /// The same with the states `0`, `1`, ... up to but not including `count`.
    pub fn given_numbered(&mut self, name: &str, count: usize) -> &mut Self {
        self.attempt(|this| this.draft.add_variable(name, States::Numbered(Extent::Fixed(count)), true))
    }

    /// An `f64`.
    pub fn real(&mut self, name: &str) -> &mut Self {
        self.attempt(|this| this.draft.add_kind(name, Kind::Real, false))
    }

    /// A vector of `length` reals.
    pub fn vector(&mut self, name: &str, length: usize) -> &mut Self {
        self.attempt(|this| this.draft.add_kind(name, Kind::Vector(Extent::Fixed(length)), false))
    }

    /// A square matrix of reals.
    pub fn matrix(&mut self, name: &str, side: usize) -> &mut Self {
        self.attempt(|this| this.draft.add_kind(name, Kind::Matrix(Extent::Fixed(side)), false))
    }

    /// A count.
    pub fn count(&mut self, name: &str) -> &mut Self {
        self.attempt(|this| this.draft.add_kind(name, Kind::Count, false))
    }

    /// `length` reals that are always observed and have no distribution. One is an `f64`.
    pub fn given_reals(&mut self, name: &str, length: usize) -> &mut Self {
        self.attempt(|this| {
            this.draft.add_kind(name, if length == 1 { Kind::Real } else { Kind::Vector(Extent::Fixed(length)) }, true)
        })
    }

    fn density<P: Parameters>(
        &mut self,
        variables: &[&str],
        child: Option<&str>,
        sets: Option<Vec<Fields>>,
    ) -> &mut Self {
        self.attempt(|this| {
            let scope = this.scope(variables, child)?;
            let slot = this.draft.add_statement(scope, P::FAMILY, &[]);
            this.draft.forget_last();
            this.custom.extend(P::RULE.map(|rule| (slot, rule)));
            this.sets.extend(sets.map(|sets| (slot, sets)));
            Ok(())
        })
    }

    /// Pr(child | parents) of a family with fields, such as [`Normal`](crate::Normal): a set for each joint state of the
    /// discrete parents.
    pub fn conditional<P: Parameters>(
        &mut self,
        child: &str,
        parents: &[&str],
        sets: impl IntoIterator<Item = P>,
    ) -> &mut Self {
        self.density::<P>(parents, Some(child), Some(sets.into_iter().map(|set| set.to_fields()).collect()))
    }

    /// The same with every field to be learned: `unknown_conditional::<Normal>("x", &["h"])`.
    pub fn unknown_conditional<P: Parameters>(&mut self, child: &str, parents: &[&str]) -> &mut Self {
        self.density::<P>(parents, Some(child), None)
    }

    /// A clique of real variables.
    pub fn quadratic(&mut self, variables: &[&str], quadratic: &Quadratic) -> &mut Self {
        self.density::<Quadratic>(variables, None, Some(vec![quadratic.to_fields()]))
    }

    /// The same, to be learned.
    pub fn unknown_quadratic(&mut self, variables: &[&str]) -> &mut Self {
        self.density::<Quadratic>(variables, None, None)
    }

    fn scope(&mut self, variables: &[&str], child: Option<&str>) -> Result<Scope, Error> {
        let role = if child.is_some() { Role::Conditional } else { Role::Potential };
        self.draft.scope(role, variables.iter().copied().chain(child), &[])
    }

    fn card(&self, variable: VariableId) -> usize {
        self.draft.variables()[variable].states().count()
    }

    fn factor(&mut self, variables: &[&str], child: Option<&str>, family: Family, values: &[f64]) -> &mut Self {
        self.attempt(|this| this.scope(variables, child).map(|scope| this.draft.add_statement(scope, family, values)))
    }

    /// Pr(child | parents): a row over the child's states for each joint state of the parents.
    pub fn table(&mut self, child: &str, parents: &[&str], rows: impl AsRef<[f64]>) -> &mut Self {
        self.attempt(|this| {
            let scope = this.scope(parents, Some(child))?;
            let states = this.card(scope.variables[parents.len()]);
            Ok(this.draft.add_statement(scope, Family::Table, &unrounded(rows.as_ref(), states)))
        })
    }

    /// A non-negative weight for each joint state.
    pub fn clique(&mut self, variables: &[&str], weights: impl AsRef<[f64]>) -> &mut Self {
        self.factor(variables, None, Family::Table, weights.as_ref())
    }

    /// A clique from costs, that is -ln weights. Infinity forbids a state.
    pub fn energy(&mut self, variables: &[&str], costs: impl AsRef<[f64]>) -> &mut Self {
        self.factor(variables, None, Family::Energy, costs.as_ref())
    }

    /// The clique exp(-weights · features).
    pub fn log_linear(&mut self, variables: &[&str], features: &Features, weights: impl AsRef<[f64]>) -> &mut Self {
        self.attempt(|this| {
            let scope = this.scope(variables, None)?;
            let cards: Vec<_> = scope.variables.iter().map(|&variable| this.card(variable)).collect();
            if cards != features.shape {
                let members = variables.join(", ");
                let why = format!("`clique({members})` has the shape {cards:?}, and its features {:?}", features.shape);
                return Err(Error::bad_values(why));
            }
            features.check_weights(weights.as_ref())?;
            let values = [weights.as_ref(), &features.values].concat();
            Ok(this.draft.add_statement(scope, Family::LogLinear { features: features.width }, &values))
        })
    }

    /// A clique from a [`Factor`]. Those of its variables that are new are declared with its states.
    pub fn add_factor(&mut self, factor: &Factor) -> &mut Self {
        for axis in factor.axes() {
            self.attempt(|this| match this.draft.get(&axis.name) {
                None => this.draft.add_variable(&axis.name, axis.states().clone(), false),
                Some(known) if this.draft.variables()[known].states() == axis.states() => Ok(known),
                Some(_) => {
                    Err(Error::bad_structure(format!("`{}` has other states in this factor than before", axis.name)))
                }
            });
        }
        self.clique(&factor.variables().collect::<Vec<_>>(), factor.values())
    }

    /// A boolean child that the leak, and each boolean parent that is true, may make true with its own chance.
    pub fn noisy_or<'a>(
        &mut self,
        child: &str,
        leak: f64,
        causes: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> &mut Self {
        let (parents, chances): (Vec<_>, Vec<_>) = causes.into_iter().unzip();
        self.factor(&parents, Some(child), Family::NoisyOr, &[&[leak], &chances[..]].concat())
    }

    /// A child that is the highest of independent draws: one from the row `leak`, and one from each parent, which has
    /// a row over the child's states for each of its own.
    pub fn noisy_max<'a, R: AsRef<[f64]>>(
        &mut self,
        child: &str,
        leak: impl AsRef<[f64]>,
        causes: impl IntoIterator<Item = (&'a str, R)>,
    ) -> &mut Self {
        self.attempt(|this| {
            let card = |name| this.draft.variable_in(name).map(|variable| this.card(variable));
            let levels = card(child)?;
            let mut parents = Vec::new();
            let mut values = Vec::new();
            let mut add = |field: &str, rows: &[f64], needed: usize| {
                if rows.len() != needed {
                    let needed = Count(needed, "value");
                    let why = format!("field `{field}` of `{child}` needs {needed}, but has {}", rows.len());
                    return Err(Error::bad_values(why));
                }
                values.extend_from_slice(rows);
                Ok(())
            };
            add("leak", leak.as_ref(), levels)?;
            for (parent, rows) in causes {
                add(parent, rows.as_ref(), card(parent)?.saturating_mul(levels))?;
                parents.push(parent);
            }
            let scope = this.scope(&parents, Some(child))?;
            Ok(this.draft.add_statement(scope, Family::NoisyMax, &unrounded(&values, levels)))
        })
    }

    /// Marks the factor added last as one to learn.
    fn forget_last(&mut self) -> &mut Self {
        if self.mistake.is_none() {
            self.draft.forget_last();
        }
        self
    }

    /// Pr(child | parents), with values that [`Network::fit`] must learn before any query.
    pub fn unknown_table(&mut self, child: &str, parents: &[&str]) -> &mut Self {
        self.factor(parents, Some(child), Family::Table, &[]).forget_last()
    }

    /// A clique whose weights are to be learned.
    pub fn unknown_clique(&mut self, variables: &[&str]) -> &mut Self {
        self.factor(variables, None, Family::Table, &[]).forget_last()
    }

    /// A noisy-OR whose leak and chances are to be learned.
    pub fn unknown_noisy_or(&mut self, child: &str, parents: &[&str]) -> &mut Self {
        self.factor(parents, Some(child), Family::NoisyOr, &[]).forget_last()
    }

    /// A noisy-MAX whose rows are to be learned.
    pub fn unknown_noisy_max(&mut self, child: &str, parents: &[&str]) -> &mut Self {
        self.factor(parents, Some(child), Family::NoisyMax, &[]).forget_last()
    }

    /// A log-linear clique whose weights are to be learned.
    pub fn unknown_log_linear(&mut self, variables: &[&str], features: &Features) -> &mut Self {
        self.log_linear(variables, features, vec![0.0; features.width]).forget_last()
    }

    /// Names the last factor that has parameters of its own, so that others can be tied to it.
    pub fn named(&mut self, name: &str) -> &mut Self {
        self.attempt(|this| this.draft.name_last_slot(name).map(|slot| this.named.insert(name.to_owned(), slot)))
    }

    fn tied(&mut self, variables: &[&str], child: Option<&str>, name: &str) -> &mut Self {
        self.attempt(|this| {
            let unnamed = || Error::bad_name(format!("no factor has been named `{name}`"));
            let slot = *this.named.get(name).ok_or_else(unnamed)?;
            let scope = this.scope(variables, child)?;
            this.draft.add_tied_statement(scope, slot);
            Ok(())
        })
    }

    /// Pr(child | parents), sharing the family and parameters of a [`named`](Self::named) conditional.
    pub fn tied_conditional(&mut self, child: &str, parents: &[&str], name: &str) -> &mut Self {
        self.tied(parents, Some(child), name)
    }

    /// A clique that shares the family and parameters of a [`named`](Self::named) one.
    pub fn tied_clique(&mut self, variables: &[&str], name: &str) -> &mut Self {
        self.tied(variables, None, name)
    }

    /// Refuses a noisy-MAX whose child's states nobody has ranked.
    fn check_ranks(&self, model: &Model) -> Result<(), Error> {
        let graded = model.factors.iter().filter(|factor| model.family_of(factor) == Family::NoisyMax);
        let mut children = graded.filter_map(|factor| factor.child()).map(|child| &model.variables[child]);
        let Some(child) = children.find(|child| self.alphabetical.contains(&*child.name)) else { return Ok(()) };
        Err(Error::bad_structure(format!(
            "a noisy-MAX needs the states of `{}` from lowest to highest, and `variables_of` found them only in \
             alphabetical order: {}. Declare it with `variable`, and list them in order",
            child.name,
            Quoted(child.states().iter()),
        )))
    }

    /// The network.
    ///
    /// # Errors
    /// The first mistake in a name, the structure or the values.
    pub fn build(&self) -> Result<Network, Error> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        Ok(self.distribution()?.with_agenda(self.agenda()?))
    }

    /// The network without its decisions' arrows and its utilities.
    fn distribution(&self) -> Result<Network, Error> {
        let model = self.draft.model("network");
        self.check_ranks(&model)?;
        let is_discrete = model.variables.iter().all(|variable| variable.is_discrete());
        if is_discrete && !self.draft.has_plates() && model.slots.iter().all(|slot| slot.family.is_tabular()) {
            let definition = self.draft.clone().finish("network", LITERAL_TOLERANCE);
            return Network::define(definition.map_err(|(_, message)| Error::bad_structure(message))?);
        }
        let given = self.draft.values().zip(&model.slots).enumerate().map(|(id, ((values, is_unknown), slot))| {
            if let Some(sets) = self.sets.get(&id) {
                return Given::Sets(sets.clone());
            }
            let Some(values) = values else { return Given::Nothing };
            // To `define`, NaN means unknown, so one that the user wrote becomes a value that it refuses.
            let written = |&value: &f64| if value.is_nan() { f64::NEG_INFINITY } else { value };
            let mut values: Vec<_> = values.iter().map(written).collect();
            if is_unknown && let Family::LogLinear { features } = slot.family {
                values[..features].fill(f64::NAN);
            }
            Given::Flat(values)
        });
        let given = given.collect();
        define(model, &[], self.custom.clone(), given)
    }
}
