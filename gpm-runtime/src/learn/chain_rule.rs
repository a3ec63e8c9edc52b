//! The derivative by a param is that by the fields, times the fields' by the param. The fields are users' expressions, so
//! theirs comes from central differences.

use std::collections::HashMap;

use crate::Error;
use crate::model::SizedModel;
use crate::model::shared::ParamKind;

/// Two values of one of a param's numbers, between which a difference is taken.
#[derive(Debug, Clone, Copy)]
pub struct Nudge {
    pub place: usize,
    /// The place across the diagonal of a covariance, or else the same place.
    pub mirror: usize,
    pub below: f64,
    pub above: f64,
}

impl Nudge {
    /// One for each number of each param that `moves`. `scales` are the real params' own, at their places, or else 0.
    ///
    /// The step is (ε · max(|x|, s) · s²)^⅓ for the scale s, which balances the rounding of x against the third derivative.
    pub fn all(model: &SizedModel, values: &[f64], moves: &[bool], scales: &[f64]) -> Vec<Self> {
        let mut nudges = Vec::new();
        for param in model.params.iter().filter(|param| moves[param.range.start]) {
            let first = param.range.start;
            for place in param.range.clone() {
                let x = values[place];
                let (mut mirror, mut least, mut most) = (place, f64::NEG_INFINITY, f64::INFINITY);
                let scale = match param.kind {
                    ParamKind::Real => {
                        scales.get(place).copied().filter(|&scale| scale > 0.0).unwrap_or(x.abs().max(1e-3))
                    }
                    ParamKind::Positive => {
                        least = 0.0;
                        x
                    }
                    ParamKind::Probability => {
                        (least, most) = (0.0, 1.0);
                        x.min(1.0 - x).max(1e-3)
                    }
                    ParamKind::Covariance { side } => {
                        let (row, column) = ((place - first) / side, (place - first) % side);
                        mirror = first + column * side + row;
                        values[first + row * (side + 1)].sqrt() * values[first + column * (side + 1)].sqrt()
                    }
                };
                let scale = if scale > 0.0 { scale } else { 1e-3 };
                let step = scale * (f64::EPSILON * (x.abs() / scale).max(1.0)).cbrt();
                if mirror <= place {
                    nudges.push(Self { place, mirror, below: (x - step).max(least), above: (x + step).min(most) });
                }
            }
        }
        nudges
    }

    /// Σ weight · ∂number / ∂param, for the numbers that `make` gives of the values. Where it fails on one side, the
    /// difference is taken on the other.
    pub fn slope(
        &self,
        values: &[f64],
        weights: &[f64],
        make: impl Fn(Vec<f64>) -> Result<Vec<f64>, Error>,
    ) -> Result<f64, Error> {
        let at = |x: f64| {
            let mut nudged = values.to_vec();
            nudged[self.place] = x;
            nudged[self.mirror] = x;
            make(nudged).map(|numbers| (x, numbers))
        };
        let (low, below) = at(self.below).or_else(|_| at(values[self.place]))?;
        let (high, above) = at(self.above).or_else(|_| at(values[self.place]))?;
        let changes = above.iter().zip(&below).zip(weights).filter(|((above, below), _)| above != below);
        let change: f64 = changes.map(|((above, below), weight)| weight * (above - below)).sum();
        Ok(if high > low { change / (high - low) } else { 0.0 })
    }

    /// The two halves of a symmetric matrix share a derivative.
    pub fn add_to(&self, by_values: &mut [f64], slope: f64) {
        by_values[self.place] += 0.5 * slope;
        by_values[self.mirror] += 0.5 * slope;
    }
}

/// The derivatives of the derived values that are the same everywhere.
///
/// A covariance has many numbers, and is nearly always used as it is. Differences by each would then cost more than the data.
#[derive(Default)]
pub struct ConstantSlopes {
    /// For the place of a param's number: each value that it changes, and how fast.
    columns: HashMap<usize, Vec<(usize, f64)>>,
}

impl ConstantSlopes {
    /// Those by covariances that are the same at these values, where a free one is the identity, and where every param is another.
    pub fn of(model: &SizedModel, values: &[f64]) -> Self {
        let mut elsewhere = values.to_vec();
        for place in model.params.iter().flat_map(|param| param.range.clone()) {
            elsewhere[place] = 0.6 * values[place] + 0.1;
        }
        let column = |values: &[f64], nudge: &Nudge| {
            let at = |step: f64| {
                let mut nudged = values.to_vec();
                nudged[nudge.place] += step;
                nudged[nudge.mirror] = nudged[nudge.place];
                model.derive(&mut nudged).ok().map(|()| nudged)
            };
            let (below, above) = (at(0.0)?, at(1.0)?);
            let changed = (0..values.len()).filter(|&place| model.is_derived[place] && below[place] != above[place]);
            Some(changed.map(|place| (place, above[place] - below[place])).collect::<Vec<_>>())
        };
        let are_same = |a: &(usize, f64), b: &(usize, f64)| a.0 == b.0 && (a.1 - b.1).abs() <= 1e-12 * a.1.abs();

        let mut is_covariance = vec![false; values.len()];
        for param in model.params.iter().filter(|param| matches!(param.kind, ParamKind::Covariance { .. })) {
            is_covariance[param.range.start] = model.derived.mixed_rows.is_empty();
        }
        let mut columns = HashMap::new();
        for nudge in Nudge::all(model, values, &is_covariance, &[]) {
            if let Some((here, there)) = column(values, &nudge).zip(column(&elsewhere, &nudge))
                && here.len() == there.len()
                && here.iter().zip(&there).all(|(a, b)| are_same(a, b))
            {
                columns.insert(nudge.place, here);
            }
        }
        Self { columns }
    }

    /// Adds to the derivatives by the params what comes through the values that are derived from them.
    pub fn add_through_derived(
        &self,
        model: &SizedModel,
        values: &[f64],
        nudges: &[Nudge],
        by_values: &mut [f64],
    ) -> Result<(), Error> {
        let Some(first_param) = model.params.first().map(|param| param.range.start) else { return Ok(()) };
        let derive = |mut values: Vec<f64>| model.derive(&mut values).map(|()| values);
        for nudge in nudges {
            let slope = match self.columns.get(&nudge.place) {
                Some(column) => column.iter().map(|&(place, slope)| slope * by_values[place]).sum(),
                None => nudge.slope(values, &by_values[..first_param], derive)?,
            };
            nudge.add_to(by_values, slope);
        }
        Ok(())
    }
}
