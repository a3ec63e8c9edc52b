//! What every reader does with the variables and tables that it finds. Tables are counted before any is read.

use std::borrow::Cow;
use std::collections::HashMap;

use super::zero_rows::ZeroRows;
use super::{Flaw, check_limit, check_name, table_entry, utility};
use crate::decisions::with_recall;
use crate::definition::{Blame, Definition, Draft, Scope, child_of_utility};
use crate::family::entries;
use crate::ir::{Family, Role, States, Variable, VariableId};
use crate::row::{Fault, ROUNDED_TOLERANCE};
use crate::validate::Culprit;
use crate::wording::Count;
use crate::{Error, limits};

/// Some text, and where it starts.
pub type Word<'a> = (usize, Cow<'a, str>);

/// The nodes that have states.
#[derive(Clone, Copy)]
pub enum NodeKind {
    Chance,
    Decision,
}

#[derive(Default)]
pub struct Assembly {
    pub draft: Draft,
    pub variables_at: Vec<usize>,
    pub tables_at: Vec<usize>,
    /// The identifiers by which the file refers to variables, where those are not their names.
    aliases: HashMap<String, VariableId>,
    /// The name of each utility, by its identifier.
    utility_names: HashMap<String, String>,
    /// Where those utilities are declared whose tables have not come yet.
    unvalued: HashMap<String, usize>,
    utilities_at: Vec<usize>,
    /// Whether the format means that each decision remembers what earlier ones saw and did.
    pub has_recall: bool,
    names: usize,
    zero_rows: ZeroRows,
    /// The values of all tables that have been announced.
    pub entries: usize,
}

impl Assembly {
    pub fn count_names(&mut self, count: usize, at: usize) -> Result<(), Flaw> {
        self.names += count;
        check_limit(self.names, limits::FILE_NAMES, "names in a file", at)
    }

    /// Adds a variable, which the rest of the file calls `id`.
    pub fn declare(&mut self, id: &str, name: &str, states: Vec<String>, at: usize) -> Result<VariableId, Flaw> {
        self.declare_as(NodeKind::Chance, id, name, states, at)
    }

    /// The same for a chance node or a decision.
    pub fn declare_as(
        &mut self,
        kind: NodeKind,
        id: &str,
        name: &str,
        states: Vec<String>,
        at: usize,
    ) -> Result<VariableId, Flaw> {
        if states.is_empty() {
            return Err(Flaw::new(at, format!("`{name}` has no states")));
        }
        self.count_names(1 + states.len(), at)?;
        check_limit(states.len(), limits::STATES, "states of a variable", at)?;
        states.iter().map(String::as_str).chain([name]).try_for_each(|name| check_name(name, at))?;
        let added = match kind {
            NodeKind::Chance => self.draft.add_variable(name, States::Named(states), false),
            NodeKind::Decision => self.draft.add_decision(name, States::Named(states)),
        };
        let variable = added.map_err(|error| Flaw::new(at, error))?;
        if id != name && self.aliases.insert(id.to_owned(), variable).is_some() {
            return Err(Flaw::new(at, format!("the variable `{id}` is declared twice")));
        }
        self.variables_at.push(at);
        Ok(variable)
    }

    /// Notes that the rest of the file calls a utility `id`.
    pub fn declare_utility(&mut self, id: &str, name: &str, at: usize) -> Result<(), Flaw> {
        self.count_names(1, at)?;
        check_name(name, at)?;
        self.unvalued.insert(name.to_owned(), at);
        match self.utility_names.insert(id.to_owned(), name.to_owned()) {
            Some(_) => Err(Flaw::new(at, format!("the utility `{id}` is declared twice"))),
            None => Ok(()),
        }
    }

    /// Notes a node that only adds utilities up, and so has no table.
    pub fn declare_sum(&mut self, id: &str, at: usize) -> Result<(), Flaw> {
        self.declare_utility(id, id, at)?;
        self.unvalued.remove(id);
        Ok(())
    }

    /// The name of the utility with this identifier, if it is one.
    pub fn utility_name(&self, id: &str) -> Option<String> {
        self.utility_names.get(id).cloned()
    }

    pub fn variable(&self, variable: VariableId) -> &Variable {
        &self.draft.variables()[variable]
    }

    pub fn cards(&self, scope: &[VariableId]) -> Vec<usize> {
        scope.iter().map(|&variable| self.variable(variable).states().count()).collect()
    }

    /// The variables with these identifiers.
    pub fn scope<'a>(&mut self, words: impl Iterator<Item = Word<'a>>) -> Result<Vec<VariableId>, Flaw> {
        let find = |(at, id): Word<'_>| {
            self.count_names(1, at)?;
            if let Some(utility) = self.utility_names.get(&*id) {
                return Err(Flaw::new(at, child_of_utility(utility)));
            }
            let found = self.aliases.get(&*id).map_or_else(|| self.draft.find(&id), |&variable| Ok(variable));
            found.map_err(|error| Flaw::new(at, error))
        };
        words.map(find).collect()
    }

    /// Counts the values of a conditional, whose child is last.
    pub fn announce(&mut self, scope: &[VariableId], values: usize, at: usize) -> Result<(), Flaw> {
        self.entries = self.entries.saturating_add(values);
        self.check_entries(&self.variable(scope[scope.len() - 1]).name, at)
    }

    fn check_entries(&self, name: &str, at: usize) -> Result<(), Flaw> {
        let limit = limits::PARAMETERS;
        if self.entries <= limit {
            return Ok(());
        }
        Err(Flaw::new(at, format!("the table of `{name}` takes the model past the limit of {limit} values")))
    }

    pub fn size(&self, scope: &[VariableId]) -> usize {
        entries(&self.cards(scope))
    }

    /// Exactly `needed` values for a conditional, each of which is `read` from a word.
    pub fn values<'a, T>(
        &self,
        scope: &[VariableId],
        (needed, at): (usize, usize),
        words: impl Iterator<Item = Word<'a>>,
        read: impl Fn(&str, usize) -> Result<T, Flaw>,
    ) -> Result<Vec<T>, Flaw> {
        exactly(needed, &self.variable(scope[scope.len() - 1]).name, at, words, read)
    }

    /// Counts and reads a utility for each joint state. With no `words`, all are 0.
    pub fn utilities<'a>(
        &mut self,
        name: &str,
        scope: &[VariableId],
        at: usize,
        words: Option<impl Iterator<Item = Word<'a>>>,
    ) -> Result<Vec<f64>, Flaw> {
        let needed = self.size(scope);
        self.entries = self.entries.saturating_add(needed);
        self.check_entries(name, at)?;
        words.map_or_else(|| Ok(vec![0.0; needed]), |words| exactly(needed, name, at, words, utility))
    }

    pub fn add_utility(&mut self, name: &str, scope: Vec<VariableId>, values: Vec<f64>, at: usize) -> Result<(), Flaw> {
        self.unvalued.remove(name);
        self.utilities_at.push(at);
        self.draft.add_utility(name, Scope::single(Role::Utility, scope), values).map_err(|error| Flaw::new(at, error))
    }

    /// Whether the last variable of a scope is a decision, so that the others are what it sees.
    pub fn is_information(&self, scope: &[VariableId]) -> bool {
        self.variable(scope[scope.len() - 1]).is_decision
    }

    pub fn add_information(&mut self, scope: Vec<VariableId>, at: usize) -> Result<(), Flaw> {
        self.draft.add_information(Scope::single(Role::Conditional, scope)).map_err(|error| Flaw::new(at, error))
    }

    /// A number for each joint state.
    pub fn table<'a>(
        &self,
        scope: &[VariableId],
        at: usize,
        words: impl Iterator<Item = Word<'a>>,
    ) -> Result<Vec<f64>, Flaw> {
        self.values(scope, (self.size(scope), at), words, table_entry)
    }

    pub fn state(&self, variable: VariableId, index: Option<&usize>, name: &str, at: usize) -> Result<usize, Flaw> {
        index.copied().ok_or_else(|| Flaw::new(at, Error::unknown_state(self.variable(variable), name)))
    }

    pub fn add(&mut self, scope: Vec<VariableId>, family: Family, mut values: Vec<f64>, at: usize) -> Result<(), Flaw> {
        if family == Family::Table && scope.len() > 1 {
            let states = self.size(&scope[scope.len() - 1..]);
            self.zero_rows.make_uniform(self.tables_at.len(), &mut values, states);
        }
        if values.iter().any(|value| value.is_nan()) {
            let name = &self.variable(scope[scope.len() - 1]).name;
            return Err(Flaw::new(at, format!("in the table of `{name}`: {}", Fault::NotFinite(f64::NAN))));
        }
        self.tables_at.push(at);
        self.draft.add_factor(Role::Conditional, scope, family, &values);
        Ok(())
    }

    pub fn finish(mut self, name: &str, at: usize) -> Result<Definition, Flaw> {
        if self.variables_at.is_empty() {
            return Err(Flaw::new(at, "expected a variable, but the file has none"));
        }
        if let Some((name, &at)) = self.unvalued.iter().min_by_key(|&(_, &at)| at) {
            return Err(Flaw::new(at, format!("the utility `{name}` has no values; give it a table")));
        }
        let definition = self.draft.finish(name, ROUNDED_TOLERANCE);
        let checked = definition.and_then(|definition| self.zero_rows.check_unused(&definition).map(|()| definition));
        let mut definition = checked.map_err(|(culprit, message)| match culprit {
            Culprit::Variable(variable) => Flaw::new(self.variables_at[variable], message),
            Culprit::Access(factor, _) | Culprit::Factor(factor) => Flaw::new(self.tables_at[factor], message),
        })?;
        if self.draft.has_decisions() {
            let finished = self.draft.finish_decisions(&definition.model);
            let mut decisions = finished.map_err(|(blame, message)| match blame {
                Blame::Variable(variable) => Flaw::new(self.variables_at[variable], message),
                Blame::Utility(utility) => Flaw::new(self.utilities_at[utility], message),
            })?;
            if self.has_recall {
                let remembering = with_recall(&definition.model, &decisions.arrows);
                decisions.arrows = remembering.map_err(|error| Flaw::new(at, error))?;
            }
            definition.decisions = Some(Box::new(decisions));
        }
        Ok(definition)
    }
}

/// Exactly `needed` values for the table of `name`, each of which is `read` from a word.
fn exactly<'a, T>(
    needed: usize,
    name: &str,
    at: usize,
    mut words: impl Iterator<Item = Word<'a>>,
    read: impl Fn(&str, usize) -> Result<T, Flaw>,
) -> Result<Vec<T>, Flaw> {
    const COUNTED: usize = 1 << 20;
    let values = words.by_ref().take(needed).map(|(at, word)| read(&word, at)).collect::<Result<Vec<_>, _>>()?;
    let found = values.len() + words.take(COUNTED).count();
    if found == needed {
        return Ok(values);
    }
    let more = if found == needed + COUNTED { " or more" } else { "" };
    Err(Flaw::new(at, format!("the table of `{name}` needs {}, but has {found}{more}", Count(needed, "value"))))
}
