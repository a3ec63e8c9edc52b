//! A table with named axes.

use std::fmt;

use gpm_core::family::states_at;
use gpm_core::ir::Variable;

use crate::Error;
use gpm_core::wording::Count;

/// A non-negative number for each joint state of some variables.
#[derive(Debug, Clone, PartialEq)]
pub struct Factor {
    variables: Vec<Variable>,
    values: Vec<f64>,
}

impl Factor {
    pub(crate) fn from_parts(variables: Vec<Variable>, values: Vec<f64>) -> Self {
        Self { variables, values }
    }

    /// The names of its axes.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = &str> {
        self.variables.iter().map(|variable| &*variable.name)
    }

    /// The number of states along each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.variables.iter().map(|variable| variable.states().count()).collect()
    }

    /// All entries, the last axis changing fastest.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The entry at these states, one for each axis.
    ///
    /// # Errors
    /// If a state does not exist, or there are too few or too many.
    pub fn get(&self, states: &[&str]) -> Result<f64, Error> {
        if states.len() != self.variables.len() {
            let (states, axes) = (Count(states.len(), "state"), Count(self.variables.len(), "variable"));
            return Err(Error::input(format!("{states} given for a factor over {axes}")));
        }
        let index = self.variables.iter().zip(states).try_fold(0, |index, (variable, name)| {
            let state = variable.states().find(name).ok_or_else(|| Error::unknown_state(variable, name))?;
            Ok::<_, Error>(index * variable.states().count() + state)
        });
        Ok(self.values[index?])
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.shape();
        for (index, value) in self.values.iter().enumerate() {
            for (variable, state) in self.variables.iter().zip(states_at(index, &shape)) {
                write!(f, "{} = {}  ", variable.name, variable.states().name(state))?;
            }
            writeln!(f, "{value}")?;
        }
        Ok(())
    }
}
