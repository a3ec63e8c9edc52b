//! Other forms of a vector's evidence and moments, which some setters and accessors need.

use gpm_core::ir::VariableId;
use ndarray::{Array, ArrayView, ArrayView1, Dimension};

use crate::embedded::Reading;
use crate::evidence::{Cell, Evidence};
use crate::plain::{Do, Moments};
use crate::support::storage::Storage;

/// Takes what a step's setter takes without the feature `std`.
#[inline(always)]
pub fn with_reading<const N: usize, C: Storage<Cell>, W: Storage<f64>>(
    seen: Evidence<C, W>,
    variable: VariableId,
    room: gpm_core::step::Span,
    reading: impl Reading<[f64; N]>,
) -> Evidence<C, W> {
    let mut coordinates = [0.0; N];
    // The query finds any mistake in them.
    match reading.write(&mut coordinates) {
        false => seen.with_listed::<f64>(variable, room, &coordinates),
        true => seen.with_listed::<f64>(variable, room, &Do(coordinates)),
    }
}

/// The mean as a slice, which it is without the feature `std`.
#[inline(always)]
pub fn with_slice<C>(Moments { mean, cov }: Moments<ArrayView1<'_, f64>, C>) -> Moments<&[f64], C> {
    Moments { mean: mean.to_slice().expect("a posterior's means are in one run"), cov }
}

/// Moments that outlive their marginals.
pub fn owned_moments<M: Dimension, C: Dimension>(
    Moments { mean, cov }: Moments<ArrayView<'_, f64, M>, ArrayView<'_, f64, C>>,
) -> Moments<Array<f64, M>, Array<f64, C>> {
    Moments { mean: mean.to_owned(), cov: cov.to_owned() }
}
