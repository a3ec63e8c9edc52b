//! Coordinates for the values that move, in which any point is valid and the data pins each about equally well.

mod covariance;
mod entry;
mod regression;
mod row;
mod shortcut;

pub use covariance::{CovarianceChart, Variances, ten_times_as_wide};
pub use entry::{EntryChart, Link};
pub use regression::{Inputs, Outputs, RegressionChart};
pub use row::RowChart;
pub use shortcut::ShortcutChart;

/// How some of a model's values follow from some coordinates.
pub trait Chart {
    /// With their values where the chart was made.
    fn coordinates(&self) -> Vec<Coordinate>;

    fn write(&self, point: &[f64], values: &mut [f64]);

    /// The chain rule: turns derivatives by the values, which are those of `point`, into derivatives by the coordinates.
    fn pull_back(&self, point: &[f64], values: &[f64], by_values: &[f64], gradient: &mut [f64]);
}

#[derive(Debug, Clone, Copy)]
pub struct Coordinate {
    pub start: f64,
    pub role: Role,
    /// About its standard error, if the others were known: 1 / √curvature.
    pub unit: f64,
    /// About how far it can move before the curvature changes.
    pub reach: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It shifts a mean, and may have any distance to go.
    Location,
    /// It is one weight, which `l1` can hold at 0.
    Weight,
    /// A standard deviation that is 0 where the coordinate is.
    Spread,
    /// The square root of a probability.
    Root,
    /// It adds nothing that the others cannot do: a shortcut, or the largest root of a row.
    Redundant,
    /// It is never negative.
    Bounded,
    Plain,
}
