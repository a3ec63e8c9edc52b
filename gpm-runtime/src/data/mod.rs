//! What can be learned from.

pub mod binning;
mod by_row;
pub mod cases;
pub mod categories;
mod cell_types;
pub mod columns;
pub mod conversion;
mod counting;
pub mod dataset;
mod editing;
pub mod experience;
mod long;
pub mod matching;
pub mod notation;
pub mod provenance;
mod samples;
mod splits;
mod subsets;
mod summary;
pub mod translation;
mod variables;
mod vectors;

pub use cell_types::{CategoryCell, NumberCell};
pub use dataset::{ColumnKind, Dataset};
pub use long::TimeColumn;
pub use splits::Split;

use experience::Intake;

use crate::Error;
use crate::answers::{State, StateView};
use crate::evidence::{Evidence, Findings};
use crate::infer::sample::sampler::Weighted;
use crate::network::Network;
use crate::plain::Sealed;

/// Rows in one piece of a stream.
pub const CHUNK_ROWS: usize = 8192;

/// Rows for the model `M`: a slice, array or `Vec` of [`Case`]s, a [`Dataset`], [`Samples`](crate::Samples), or a [`Csv`](crate::Csv) file, which is
/// streamed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a data set for `{M}`",
    note = "give a slice of its states or of its evidence, a `Dataset` or a `Csv`; for one case, write `&[case]`"
)]
pub trait Data<M>: Sealed {
    #[doc(hidden)]
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error>;
}

/// One row for the model `M`: a state, evidence with gaps, or either of them [`Weighted`] or paired with its weight.
pub trait Case<M> {
    /// Shows `take` the row, and `weight` times any that it is paired with.
    #[doc(hidden)]
    fn visit(&self, weight: f64, take: &mut impl FnMut(RowView<'_>, f64) -> Result<(), Error>) -> Result<(), Error>;
}

/// What a [`Case`] holds.
#[derive(Debug, Clone, Copy)]
pub enum RowView<'a> {
    /// A value for every variable.
    State(StateView<'a>),
    /// What is known.
    Evidence(Findings<'a>),
}

impl RowView<'_> {
    /// The weight that evidence from [`Dataset::evidence`] has kept.
    fn own_weight(self) -> f64 {
        match self {
            Self::State(_) => 1.0,
            Self::Evidence(seen) => seen.row_weight,
        }
    }

    /// For a row that is paired with a weight, which takes the place of its own.
    fn unweighted(self) -> Self {
        match self {
            Self::State(_) => self,
            Self::Evidence(seen) => Self::Evidence(seen.with_row_weight(1.0)),
        }
    }
}

impl Case<Network> for State {
    fn visit(&self, weight: f64, take: &mut impl FnMut(RowView<'_>, f64) -> Result<(), Error>) -> Result<(), Error> {
        take(RowView::State(self.view()), weight)
    }
}

impl Case<Network> for Evidence {
    fn visit(&self, weight: f64, take: &mut impl FnMut(RowView<'_>, f64) -> Result<(), Error>) -> Result<(), Error> {
        take(RowView::Evidence(self.findings()), weight)
    }
}

fn reweigh(weight: f64, by: f64) -> Result<f64, Error> {
    gpm_core::row::check_weight(by)
        .map(|()| weight * by)
        .map_err(|fault| Error::value(format!("its weight is not valid: {fault}")))
}

impl<M, C: Case<M>> Case<M> for Weighted<C> {
    fn visit(&self, weight: f64, take: &mut impl FnMut(RowView<'_>, f64) -> Result<(), Error>) -> Result<(), Error> {
        self.state.visit(reweigh(weight, self.weight)?, &mut |row, weight| take(row.unweighted(), weight))
    }
}

impl<M, C: Case<M>> Case<M> for (C, f64) {
    fn visit(&self, weight: f64, take: &mut impl FnMut(RowView<'_>, f64) -> Result<(), Error>) -> Result<(), Error> {
        self.0.visit(reweigh(weight, self.1)?, &mut |row, weight| take(row.unweighted(), weight))
    }
}

impl<C> Sealed for [C] {}
impl<C> Sealed for Vec<C> {}
impl<C, const N: usize> Sealed for [C; N] {}
impl<D: Sealed + ?Sized> Sealed for &D {}
impl<A: Sealed, B: Sealed> Sealed for (A, B) {}
impl Sealed for Dataset {}
impl Sealed for experience::Experience {}

impl<M, C: Case<M>> Data<M> for [C] {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        for (chunk, rows) in self.chunks(CHUNK_ROWS).enumerate() {
            // Whole states are counted faster a column at a time.
            let mut table = Dataset::empty(intake.schema());
            let mut take = |row: RowView<'_>, weight: f64| match row {
                RowView::State(state) if intake.takes_tables() => table.push_state(state, weight),
                row => intake.add(row, weight * row.own_weight()),
            };
            for (index, row) in (chunk * CHUNK_ROWS..).zip(rows) {
                row.visit(1.0, &mut take).map_err(|error| error.in_row(index))?;
            }
            intake.add_table(&table)?;
        }
        Ok(())
    }
}

impl<M, C: Case<M>> Data<M> for Vec<C> {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        self[..].read_into(intake)
    }
}

impl<M, C: Case<M>, const N: usize> Data<M> for [C; N] {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        self[..].read_into(intake)
    }
}

impl<M, D: Data<M> + ?Sized> Data<M> for &D {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        D::read_into(self, intake)
    }
}

impl<M> Data<M> for Dataset {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        intake.add_table(&*self.in_terms_of(&intake.schema().clone())?)
    }
}
