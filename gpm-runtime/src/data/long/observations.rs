//! Long tables whose rows are the elements of a plate, in no order of time.

use gpm_core::ir::{Extent, States, Variable};

use super::Subject;
use super::arrangement::Arrangement;
use crate::Error;
use crate::data::Dataset;
use crate::data::provenance::Provenance;
use crate::evidence::nesting::offsets_of;

/// The plate of such a table. A model's may have any name.
const PLATE: &str = "i";

impl Dataset {
    /// One row, in which every column is an array along one plate, in the order of the table's rows.
    ///
    /// A column may be an index, as `county` is in `level[county[i]]`. A variable in the plate that it indexes then takes a
    /// column that is constant within each county.
    ///
    /// ```
    /// let homes = gpm::Dataset::new().with_counts("county", [1, 0, 1])?.with_reals("radon", [0.8, 1.5, 1.1])?;
    /// assert_eq!(homes.as_plate()?.reals_in("radon", 0)?, [0.8, 1.5, 1.1]);
    /// # Ok::<(), gpm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the table is empty or has plates already, or its rows differ in weight.
    pub fn as_plate(&self) -> Result<Self, Error> {
        self.check_can_be_gathered()?;
        self.along_one_plate(self.keyed_rows(&[])?)
    }

    /// The same for a model with `plate n per d`, which gets a row of `n` for each value of the column `group`.
    ///
    /// Groups are in the order of their names or numbers, and keep their rows in the table's order. A variable that is only
    /// in `d` takes a column that is constant within each group.
    ///
    /// # Errors
    /// As [`as_plate`](Self::as_plate), or if a row lacks its group.
    pub fn as_ragged(&self, group: &str) -> Result<Self, Error> {
        self.check_can_be_gathered()?;
        let keys = self.find_keys(&[group])?;
        let groups = self.subjects_in(Some(keys[0]), self.keyed_rows(&keys)?)?;
        let offsets = offsets_of(groups.iter().map(|group| group.rows.len()));
        let mut table = self.along_one_plate(groups.into_iter().flat_map(|group| group.rows).collect())?;
        table.cells.cases[0].rows = vec![Some(offsets)];
        Ok(table)
    }

    fn along_one_plate(&self, rows: Vec<usize>) -> Result<Self, Error> {
        let arrangement = Arrangement::in_order(&rows);
        self.arranged(vec![Subject { name: None, rows }], vec![arrangement], &[], None, vec![PLATE])
    }

    /// Turns a column of categories into their positions among its [`states`](Self::states), so that it can be an index
    /// with the states `0..m`. To number two tables alike, first give both the same [order](Self::with_order).
    ///
    /// # Errors
    /// If there is no such column, or it does not hold one category in each row.
    #[doc(alias = "factorize", alias = "codes")]
    pub fn numbered(self, column: &str) -> Result<Self, Error> {
        let id = self.schema.find(column)?;
        let declared = self.variable(id);
        if !declared.is_cell() {
            return Err(Error::wrong_variable(format!(
                "`{column}` does not hold one category in each row; read it with `categories`, and number it before gathering"
            )));
        }
        let states = States::Numbered(Extent::Fixed(declared.states().count()));
        let numbered = Variable::discrete(declared.name.clone(), states, false);
        let provenance = Provenance { is_alphabetical: false, ..self.provenance[id] };
        let values = self.values(id);
        self.with_values(numbered, provenance, values)
    }
}
