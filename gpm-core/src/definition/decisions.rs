//! The decisions and utilities of a draft.

use super::{Definition, Draft, Scope};
use crate::Error;
use crate::decisions::{self, DecisionDefinition};
use crate::ir::{Factor, Family, Model, Slot, States, VariableId};
use crate::layout::statement;
use crate::row::check_utility;
use crate::validate::{Culprit, Purpose};

/// One utility, as it was written.
#[derive(Debug, Clone)]
pub struct DraftUtility {
    name: String,
    scope: Scope,
    values: Vec<f64>,
}

/// What a mistake in the decisions or the utilities should be blamed on.
#[derive(Debug, Clone, Copy)]
pub enum Blame {
    /// A variable's declaration.
    Variable(VariableId),
    /// The utility that was added at this turn.
    Utility(usize),
}

/// The error for an arrow out of a utility.
pub fn child_of_utility(name: &str) -> Error {
    Error::bad_structure(format!(
        "`{name}` is a utility, so nothing can depend on it; use the variables that it depends on in its place"
    ))
}

impl Draft {
    /// Adds a decision, which sees nothing yet.
    pub fn add_decision(&mut self, name: &str, states: States) -> Result<VariableId, Error> {
        let decision = self.add_variable(name, states, true)?;
        self.variables[decision].is_decision = true;
        Ok(decision)
    }

    /// Says what a decision sees. It is the last of the scope.
    pub fn add_information(&mut self, scope: Scope) -> Result<(), Error> {
        let decision = &self.variables[scope.variables[scope.variables.len() - 1]];
        if !decision.is_decision {
            return Err(Error::bad_structure(format!("`{}` is not a decision; give it a table", decision.name)));
        }
        if scope.has_lookups() {
            return Err(Error::bad_structure(format!(
                "in what `{}` sees, a variable cannot be an index",
                decision.name
            )));
        }
        self.arrows.push(scope.into_factor(0));
        Ok(())
    }

    /// Adds a utility, with a value for each joint state of its variables.
    pub fn add_utility(&mut self, name: &str, scope: Scope, values: Vec<f64>) -> Result<(), Error> {
        self.check_is_free(name)?;
        self.utility_names.insert(name.to_owned());
        if let Some(&real) = scope.variables.iter().find(|&&variable| !self.variables[variable].is_discrete()) {
            let real = &self.variables[real].name;
            return Err(Error::bad_structure(format!(
                "the utility `{name}` is a table over discrete variables, and `{real}` is not one; bin it first"
            )));
        }
        self.utilities.push(DraftUtility { name: name.to_owned(), scope, values });
        Ok(())
    }

    /// Whether it has a decision or a utility.
    pub fn has_decisions(&self) -> bool {
        !self.utilities.is_empty() || self.variables.iter().any(|variable| variable.is_decision)
    }

    /// The utilities as a model over the same variables, unchecked.
    fn utility_model(&self, name: &str) -> Model {
        let utilities = self.utilities.iter();
        let factors = utilities.clone().enumerate().map(|(slot, utility)| utility.scope.clone().into_factor(slot));
        let slots = utilities.map(|utility| Slot::tied(utility.name.clone().into(), Family::Energy));
        self.model_with(name, factors.collect(), slots.collect())
    }

    /// Checks the decisions and the utilities against this draft's own valid model.
    pub fn finish_decisions(&self, model: &Model) -> Result<DecisionDefinition, (Blame, String)> {
        let arrows = decisions::complete(model, self.arrows.clone());
        if let Some(mistake) = decisions::mistakes(model, &arrows).first() {
            let variable = match mistake.culprit {
                Culprit::Variable(variable) => variable,
                Culprit::Access(factor, _) | Culprit::Factor(factor) => {
                    let factor = model.factors.iter().chain(&arrows).nth(factor).expect("it is one of those");
                    factor.scope[factor.scope.len() - 1]
                }
            };
            return Err((Blame::Variable(variable), format!("{}; {}", mistake.message, mistake.help)));
        }

        let utilities = self.utility_model(&model.name);
        for (id, (utility, factor)) in self.utilities.iter().zip(&utilities.factors).enumerate() {
            check_values(&utilities, factor, &utility.values).map_err(|why| (Blame::Utility(id), why))?;
        }
        let values = self.utilities.iter().map(|utility| Some(utility.values.clone())).collect();
        let checked = Definition::check_for(Purpose::Utilities, utilities, values, 0.0);
        let utilities = checked.map_err(|(culprit, why)| match culprit {
            Culprit::Variable(variable) => (Blame::Variable(variable), why),
            Culprit::Access(utility, _) | Culprit::Factor(utility) => (Blame::Utility(utility), why),
        })?;
        Ok(DecisionDefinition { arrows, utilities })
    }
}

fn check_values(utilities: &Model, utility: &Factor, values: &[f64]) -> Result<(), String> {
    let checked = values.iter().try_for_each(|&value| check_utility(value));
    checked.map_err(|fault| format!("in `{}`: {fault}", statement(utilities, utility)))
}
