//! Indices that are variables, in text such as `level[county[i]]`.

use super::{Draft, Scope};
use crate::Error;
use crate::ir::{AxisId, Index, Lookup, Role, States, VariableId};

/// A variable and its indices.
pub type Access = (VariableId, Vec<Index>);

impl Draft {
    /// The index that the element of a variable is along an axis. It must have a state for each position there.
    pub(super) fn lookup(&mut self, (variable, access): Access, axis: AxisId) -> Result<Index, Error> {
        let declared = &self.variables[variable];
        let (name, plate) = (&declared.name, &self.axes[axis].name);
        let Some(bound) = self.axes[axis].bound else {
            return Err(Error::bad_structure(format!("`{plate}` has no bound, so `{name}` cannot be its index")));
        };
        if declared.is_decision {
            return Err(Error::bad_structure(format!("`{name}` is a decision, so it cannot be an index")));
        }
        if !declared.is_discrete() || *declared.states() != States::Numbered(bound) {
            return Err(Error::bad_structure(format!(
                "`{name}` is an index of the plate `{plate}`, so it must have a numbered state for each position there"
            )));
        }
        let lookup = Lookup { variable, access: access.into() };
        let known = self.lookups.iter().position(|other| *other == lookup);
        let id = known.unwrap_or(self.lookups.len());
        if known.is_none() {
            self.lookups.push(lookup);
        }
        Ok(Index::Lookup(id))
    }

    /// The elements that a statement has only as indices. An index comes before what it is an index of.
    pub(super) fn index_elements(&self, role: Role, written: &[Access]) -> Result<Vec<Access>, Error> {
        let mut elements = Vec::new();
        for access in written {
            self.collect_indices(role, access, &mut elements)?;
        }
        if let (Role::Conditional, Some(child @ (variable, indices))) = (role, written.last()) {
            let name = &self.variables[*variable].name;
            if indices.iter().any(|index| matches!(index, Index::Lookup(_))) {
                return Err(Error::bad_structure(format!("a variable cannot be an index of the child `{name}`")));
            }
            if elements.contains(child) {
                return Err(Error::bad_structure(format!("`{name}` cannot be an index of its own parent")));
            }
        }
        elements.retain(|element| !written.contains(element));
        Ok(elements)
    }

    /// Whether the variable at a position of a statement that has no selectors is also one of its indices.
    pub fn is_index(&self, scope: &Scope, position: usize) -> bool {
        let element =
            Lookup { variable: scope.variables[position], access: scope.repeat.access(position).to_vec().into() };
        scope
            .repeat
            .accesses
            .iter()
            .flatten()
            .any(|&index| matches!(index, Index::Lookup(id) if self.lookups[id] == element))
    }

    fn collect_indices(&self, role: Role, (indexed, indices): &Access, found: &mut Vec<Access>) -> Result<(), Error> {
        let is_ragged = self.variables[*indexed].axes.iter().any(|&axis| self.axes[axis].per.is_some());
        for &index in indices {
            let Index::Lookup(id) = index else { continue };
            let element = (self.lookups[id].variable, self.lookups[id].access.to_vec());
            let variable = &self.variables[element.0];
            if !variable.given && (role != Role::Conditional || is_ragged) {
                return Err(Error::bad_structure(format!(
                    "`{}` is random, so it can be an index only of a parent that is not ragged; declare it as given",
                    variable.name
                )));
            }
            self.collect_indices(role, &element, found)?;
            if !found.contains(&element) {
                found.push(element);
            }
        }
        Ok(())
    }
}
