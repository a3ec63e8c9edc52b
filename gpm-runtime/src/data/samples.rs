//! Draws as data.

use super::experience::Intake;
use super::{Data, Dataset};
use crate::Error;
use crate::infer::sample::sampler::Sampler;
use crate::network::Model;
use crate::network::samples::Samples;
use crate::plain::Sealed;

impl<M: Model, K: Sampler> Samples<M, K> {
    /// All the draws as a table, to write or to edit.
    ///
    /// # Errors
    /// None at present.
    pub fn to_dataset(&self) -> Result<Dataset, Error> {
        let mut all = Dataset::empty(self.model.network().schema());
        for (batch, &scale) in self.batches.iter().zip(&self.scales) {
            all.cells.append_cells(&batch.rows, scale);
            batch.rows.cases.iter().try_for_each(|case| all.push_columns(Some(case)))?;
        }
        Ok(all)
    }
}

impl<M: Model, K: Sampler> Sealed for Samples<M, K> {}

impl<M, Drawn: Model, K: Sampler> Data<M> for Samples<Drawn, K> {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        Data::<M>::read_into(&self.to_dataset()?, intake)
    }
}
