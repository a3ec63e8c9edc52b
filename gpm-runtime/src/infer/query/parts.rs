//! A query about one [part](crate::model::parts) of its model.

use gpm_core::plates::Unrolling;

use super::{NOTHING, Query};
use crate::evidence::Case;
use crate::infer::exact::Notes;
use crate::model::parts::Part;

impl<'a> Query<'a> {
    /// `case` is from [`Part::case_of`], and so has been checked.
    pub fn of_part<'p>(&self, part: &'p Part, case: &'p Case) -> Query<'p>
    where
        'a: 'p,
    {
        let lengths = part.numbers.axes.iter().map(|&axis| self.plates.lengths[axis]).collect();
        Query {
            distribution: self.distribution,
            model: &part.model,
            case,
            plates: Unrolling::new(part.model.ir(), lengths, case.edges.iter().map(|pairs| &**pairs).collect()),
            columns: case.columns.iter().map(|column| column.as_deref().unwrap_or(&NOTHING)).collect(),
            origin: self.origin,
            row_weights: self.row_weights,
            notes: Notes::default(),
        }
    }
}
