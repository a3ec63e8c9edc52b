//! What a query needs of the values of a random matrix.

use gpm_core::ir::{Kind, VariableId};

use super::Query;
use crate::Error;
use crate::math::cholesky::is_symmetric;

impl Query<'_> {
    /// Its law is a `Wishart`, so each element must be symmetric, and be known or missing as a whole.
    pub(super) fn check_matrices(&self, variable: VariableId) -> Result<(), Error> {
        let declared = &self.model.ir().variables[variable];
        if declared.given || !matches!(declared.kind, Kind::Matrix(_)) {
            return Ok(());
        }
        let width = self.width(variable);
        for (element, matrix) in self.columns[variable].reals.chunks_exact(width).enumerate() {
            let gaps = matrix.iter().filter(|entry| entry.is_nan()).count();
            let why = match gaps {
                0 if !is_symmetric(matrix, width.isqrt()) => "is not symmetric",
                _ if gaps > 0 && gaps < width => "is missing only some of its entries; give all of a matrix, or none",
                _ => continue,
            };
            return Err(Error::value(format!("`{}` {why}", self.name((variable, element)))));
        }
        Ok(())
    }
}
