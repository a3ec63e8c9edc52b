//! A table as batches of evidence, and what a model then believes of a target.

use std::ops::Range;

use gpm_core::ir::{Kind, Variable, VariableId};
use gpm_core::step::Net;

use crate::Error;
use crate::answers::Marginals;
use crate::data::{CHUNK_ROWS, Dataset};
use crate::evidence::Evidence;
use crate::network::Network;

/// The variable that is predicted.
pub struct TargetVariable<'a> {
    pub id: VariableId,
    pub variable: &'a Variable,
}

impl<'a> TargetVariable<'a> {
    pub fn find(network: &'a Network, name: &str) -> Result<Self, Error> {
        let id = network.schema().find(name)?;
        let variable = &network.schema().model.variables[id];
        if variable.given || variable.given_first > 0 {
            let standing = variable.standing();
            return Err(Error::wrong_variable(format!("`{name}` is {standing}, so the model cannot predict it")));
        }
        if matches!(variable.kind, Kind::Vector(_) | Kind::Matrix(_) | Kind::Sparse(_)) {
            let advice = "for its moments, give the table's `evidence` to `marginals_many`";
            return Err(Error::wrong_variable(format!("`{name}` is a vector, and a target is not; {advice}")));
        }
        Ok(Self { id, variable })
    }

    /// Of one element of a discrete target.
    pub fn probabilities<'m>(&self, marginals: &'m Marginals, element: usize) -> &'m [f64] {
        let states = self.variable.states().count();
        &marginals.at(self.id)[element * states..][..states]
    }

    /// Of one element of any other.
    pub fn mean(&self, marginals: &Marginals, element: usize) -> f64 {
        marginals.belief(Net::NONE, self.id).means[element]
    }

    /// Likewise.
    pub fn deviation(&self, marginals: &Marginals, element: usize) -> f64 {
        marginals.belief(Net::NONE, self.id).covs[element].max(0.0).sqrt()
    }
}

/// Consecutive rows of a table, as evidence.
pub struct EvidenceBatch {
    pub rows: Range<usize>,
    pub cases: Vec<Evidence>,
}

/// Shows `take` the rows of a table that is in the network's terms, so few at a time that their marginals take little memory.
pub fn for_each_batch(
    network: &Network,
    table: &Dataset,
    take: &mut dyn FnMut(&mut EvidenceBatch) -> Result<(), Error>,
) -> Result<(), Error> {
    const NUMBERS_IN_A_BATCH: usize = 1 << 22;
    let schema = network.schema();
    let size = (NUMBERS_IN_A_BATCH / (schema.total_states() + 64 * schema.variables()).max(1)).clamp(8, CHUNK_ROWS);
    let is_flat = !table.has_cases && Evidence::can_list_row(schema);
    let mut batch = EvidenceBatch { rows: 0..0, cases: Vec::new() };
    for first in (0..table.len()).step_by(size) {
        batch.rows = first..table.len().min(first + size);
        if is_flat {
            batch.refill(network, table);
        } else {
            batch.cases = table.rows(batch.rows.clone())?.evidence(network)?;
        }
        take(&mut batch)?;
    }
    Ok(())
}

impl EvidenceBatch {
    /// Writes rows without arrays over the last batch's evidence. New evidence would cost more than its answer does.
    fn refill(&mut self, network: &Network, table: &Dataset) {
        self.cases.resize_with(self.rows.len(), || Evidence::nothing(network.schema().clone()));
        let mut values = vec![0.0; network.schema().variables()];
        for (row, seen) in self.rows.clone().zip(&mut self.cases) {
            for (id, value) in values.iter_mut().enumerate() {
                *value = match table.numbers(id) {
                    Some(numbers) => numbers[row],
                    None => table.cells.columns[id].get(row).map_or(f64::NAN, |state| state as f64),
                };
            }
            seen.put_row(&values, table.cells.weight(row));
        }
    }
}
