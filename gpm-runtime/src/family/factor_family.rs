//! All that the learner asks of a family. One adapter covers the [tables](super::Tabular), and one the [densities](super::Sets).

use std::ops::Range;

use gpm_core::family::Place;
use gpm_core::ir::VariableId;

use super::{RowRules, SlotStatistics};
use crate::math::elastic_net::Penalty;
use crate::support::parallel::Random;

/// A stretch of a block that is learned or frozen as a whole.
#[derive(Debug, Clone, Copy)]
pub struct FieldSpec {
    pub place: Place,
    pub len: usize,
    /// False if it is part of the structure, or is computed for each instance.
    pub is_parameter: bool,
    /// Whether `l1` and `l2` apply to it.
    pub is_penalised: bool,
}

/// What may change in a step of learning, and what is believed beforehand.
#[derive(Debug, Clone, Copy)]
pub struct Constraints<'a> {
    /// For each field.
    pub is_free: &'a [bool],
    /// The least variance of each coordinate of the child.
    pub floor: &'a [f64],
    /// The loss gains this times Σ w², over the fields that are penalised.
    pub l2: f64,
    /// And this times Σ |w|.
    pub l1: f64,
    /// For a conditional table.
    pub rows: &'a RowRules,
}

impl Constraints<'_> {
    pub fn penalty(&self) -> Penalty {
        Penalty { l1: self.l1, l2: self.l2 }
    }
}

/// What one coordinate of a factor's row looks like in the data.
#[derive(Debug, Clone, Copy)]
pub struct CoordinateScale {
    pub variable: VariableId,
    pub coordinate: usize,
    pub mean: f64,
    pub variance: f64,
    /// Whether it is never observed, so that its mean and variance are guesses.
    pub is_hidden: bool,
}

/// What an M step has to say.
#[derive(Debug, Default)]
pub struct MStepReport {
    /// Each block whose covariance the floor holds up, and in how many directions.
    pub floored: Vec<(usize, usize)>,
    /// The places among the slot's values of the rows or sets that no data bears on.
    pub unsupported: Vec<Range<usize>>,
    /// The blocks whose likelihood has no maximum, but rises for ever as some parameters grow.
    pub unbounded: Vec<usize>,
}

/// A family, as one slot has it. `values` are all that slot's, which come in blocks of one table or one set.
pub trait FactorFamily {
    /// Those of one block, in order.
    fn fields(&self) -> Vec<FieldSpec>;

    /// How many parameters of one block can vary independently, if these fields are free.
    fn free_parameters(&self, is_free: &[bool]) -> usize;

    /// A valid block that says as little as it can.
    fn neutral(&self) -> Vec<f64>;

    /// Fits neutral values to the scale of the data. With a generator, it also breaks the symmetry of hidden variables.
    fn initialise(&self, row: &[CoordinateScale], random: Option<&mut Random>, values: &mut [f64]);

    /// Spreads a share of each free row of probabilities evenly, since EM never leaves a zero.
    fn smooth(&self, _rows: &RowRules, _share: f64, _values: &mut [f64]) {}

    /// For a conditional: raises the expected ln factor plus the ln prior. What has no data and no prior keeps its values.
    fn m_step(&self, seen: &SlotStatistics, constraints: Constraints<'_>, values: &mut [f64]) -> MStepReport;

    /// The sufficient statistics, each in the place of its parameter.
    fn statistics(&self, seen: &SlotStatistics, values: &[f64]) -> Vec<f64>;

    /// The derivatives of the expected ln factor, each in the place of its parameter.
    fn gradient(&self, seen: &SlotStatistics, values: &[f64]) -> Vec<f64>;
}
