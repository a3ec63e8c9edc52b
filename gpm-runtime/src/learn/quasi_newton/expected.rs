//! The expected ln factor of a conditional, which an M step maximises.

use gpm_core::ir::SlotId;

use crate::family::{Density, Gathered, SlotStatistics};
use crate::infer::Distribution;
use crate::math::{LN_TWO_PI, inner};
use crate::model::Prepared;

pub fn ln_factor(at: &Distribution, id: SlotId, seen: &SlotStatistics) -> f64 {
    let slot = &at.model.slots[id];
    let Some(sets) = &slot.sets else {
        let values = &at.values()[slot.layout.range.clone()];
        let table = slot.as_table();
        let counts = table.sums(seen, values, |x| x);
        let entries = counts.iter().zip(table.coordinates(values)).filter(|&(&count, _)| count > 0.0);
        return entries.map(|(count, probability)| count * probability.ln()).sum();
    };
    let Prepared::Densities(densities) = at.parameters.prepared(&at.model, id) else { unreachable!("it has sets") };
    let of_set = |(density, gathered): (&dyn Density, &Gathered)| match sets.is_gaussian {
        true => of_moments(density, gathered),
        false => gathered.weighted(sets.width).map(|(row, weight)| weight * density.ln_density(row)).sum(),
    };
    densities
        .iter()
        .map(|density| &**density)
        .zip(&seen.sets)
        .filter(|(_, gathered)| !gathered.is_empty())
        .map(of_set)
        .sum()
}

/// Each of a normal's equations a · z + b has a variance v, and gives -½ Σ weight · (ln 2π v + (a · z + b)² / v).
fn of_moments(density: &dyn Density, gathered: &Gathered) -> f64 {
    let moments = &gathered.moments;
    let width = moments.mean.len();
    let mut total = 0.0;
    for (row, variance) in density.equations().expect("it is Gaussian").iter() {
        let bias = inner(&row[..width], &moments.mean) + row[width];
        let mut squares = moments.weight * bias * bias;
        squares += moments.root().rows().map(|of_root| inner(&row[..width], of_root).powi(2)).sum::<f64>();
        for i in (0..width).filter(|&i| row[i] != 0.0) {
            let with_earlier: f64 = (0..i).map(|j| row[j] * moments.unexplained(i, j)).sum();
            squares += row[i] * (2.0 * with_earlier + row[i] * moments.unexplained(i, i));
        }
        total -= 0.5 * (moments.weight * (LN_TWO_PI + variance.ln()) + squares / variance);
    }
    total
}
