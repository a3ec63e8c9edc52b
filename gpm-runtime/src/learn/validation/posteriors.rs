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
            return Err(Error::wrong_variable(format!("`{name}` is given, so the model cannot predict it")));
        }
        if matches!(variable.kind, Kind::Vector(_) | Kind::Sparse(_)) {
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

/// The rows of a table that is in the network's terms, so few at a time that their marginals take little memory.
pub fn batches<'a>(network: &'a Network, table: &'a Dataset) -> impl Iterator<Item = Result<EvidenceBatch, Error>> {
    const NUMBERS_IN_A_BATCH: usize = 1 << 22;
    let schema = network.schema();
    let size = (NUMBERS_IN_A_BATCH / (schema.total_states() + 64 * schema.variables()).max(1)).clamp(8, CHUNK_ROWS);
    (0..table.len()).step_by(size).map(move |first| {
        let rows = first..table.len().min(first + size);
        Ok(EvidenceBatch { cases: table.rows(rows.clone())?.evidence(network)?, rows })
    })
}
