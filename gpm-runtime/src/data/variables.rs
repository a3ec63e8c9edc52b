//! Declaring a model's variables from a table's columns.

use gpm_core::ir::{Extent, Kind, Variable};

use super::Dataset;
use super::columns::owned_names;
use super::conversion::is_single;
use crate::Error;
use crate::network::builder::NetworkBuilder;

impl NetworkBuilder {
    /// A variable for each of these columns: a real, a count, a vector, or one with the states that it has there. For a
    /// table [by subject](Dataset::by_subject), `"mood[t]"` puts one in the plate `t`.
    ///
    /// [`Csv::read`](crate::Csv::read) puts numbers in rising order, and words in alphabetical order. That says nothing of
    /// their rank, so such a variable cannot be the child of a noisy-MAX. Rank them with [`Dataset::with_order`].
    pub fn variables_of(&mut self, table: &Dataset, columns: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        for text in owned_names(columns) {
            self.variable_of(table, &text);
        }
        self
    }

    fn variable_of(&mut self, table: &Dataset, text: &str) -> &mut Self {
        let id = match table.column_to_declare(text) {
            Ok(id) => id,
            Err(mistake) => return self.attempt(|_| Err::<(), _>(mistake)),
        };
        let Variable { name, kind, .. } = table.variable(id);
        if table.provenance[id].is_alphabetical {
            self.alphabetical.insert(name.to_string());
        }
        match kind {
            Kind::Discrete(states) => self.variable(text, states.iter().map(|state| state.to_string())),
            Kind::Real => self.real(text),
            Kind::Count => self.count(text),
            &Kind::Vector(Extent::Fixed(length)) => self.vector(text, length),
            &Kind::Matrix(Extent::Fixed(side)) => self.matrix(text, side),
            Kind::Vector(_) | Kind::Matrix(_) | Kind::Sparse(_) => self.attempt(|_| {
                Err::<(), _>(Error::wrong_variable(format!("`{name}` holds inputs that only `model!` can declare")))
            }),
        }
    }
}

impl Dataset {
    /// The column that text such as `age` or `mood[t]` names.
    fn column_to_declare(&self, text: &str) -> Result<usize, Error> {
        let indexed = text.rsplit_once('[').and_then(|(name, _)| self.schema.get(name.trim()));
        let indexed = indexed.filter(|&id| self.schema.get(text).is_none() && !self.variable(id).axes.is_empty());
        let id = indexed.map_or_else(|| self.schema.find(text), Ok)?;
        let variable = self.variable(id);
        let name = &variable.name;
        let has_one_value = variable.axes.is_empty() || self.is_gathered || is_single(&self.schema.model, variable);
        if indexed.is_none() && !has_one_value {
            return Err(Error::wrong_variable(format!("`{name}` is in a plate; give its index, as in `{name}[t]`")));
        } else if variable.is_discrete() && variable.states().count() == 0 {
            let advice = "declare it with `variable`, and name it as hidden";
            return Err(Error::missing(format!("the column `{name}` has no value, and so no states; {advice}")));
        }
        Ok(id)
    }
}
