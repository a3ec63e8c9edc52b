//! Learning any family over discrete variables.
//!
//! It is done in the family's *coordinates*. Those of a conditional are [rows](super::rows) of probabilities θ. Those of a
//! clique are weights in which its logarithm is linear.

use std::borrow::Cow;

use gpm_core::family::{Discrete, Shape};
use gpm_core::ir::{Family, Role};
use gpm_core::layout::SlotLayout;
use rand::RngExt;

use super::rows::{RowRules, count_movable, share_out};
use super::{Constraints, CoordinateScale, FactorFamily, FieldSpec, MStepReport, SlotStatistics, noise};
use crate::math::{add_scaled, normalise};
use crate::support::buffers::zeros;
use crate::support::parallel::Random;

/// A slot whose family is [`Discrete`]. Each block is one copy of its table.
#[derive(Clone, Copy)]
pub struct Tabular<'a> {
    pub layout: &'a SlotLayout,
    /// Of one copy's whole table.
    pub entries: usize,
    /// Whether its parameters are computed for each instance.
    pub is_computed: bool,
    /// Whether each instance brings features of its own.
    pub is_featured: bool,
}

impl Tabular<'_> {
    #[inline]
    pub fn with<T>(&self, use_it: impl FnOnce(&dyn Discrete, Shape<'_>) -> T) -> T {
        self.layout.family.with(|family| use_it(family, self.layout.shape()))
    }

    pub fn is_clique(&self) -> bool {
        self.layout.shape().role == Role::Potential
    }

    pub fn row_len(&self) -> usize {
        self.layout.shape().row_len()
    }

    /// How many coordinates one block has.
    pub fn block_coordinates(&self) -> usize {
        self.with(|family, shape| family.coordinate_count(shape))
    }

    /// How many the slot has.
    pub fn coordinate_count(&self) -> usize {
        self.layout.blocks() * self.block_coordinates()
    }

    /// For a clique, the derivative of a ln weight by a coordinate whose feature is 1.
    pub fn slope(&self) -> f64 {
        self.with(|family, _| family.slope())
    }

    pub fn coordinates(&self, values: &[f64]) -> Vec<f64> {
        let mut coordinates = zeros(self.coordinate_count());
        let blocks = values.chunks_exact(self.layout.block_len);
        let pairs = blocks.zip(coordinates.chunks_exact_mut(self.block_coordinates()));
        self.with(|family, shape| pairs.for_each(|(block, to)| family.coordinates(shape, block, to)));
        coordinates
    }

    pub fn set_coordinates(&self, coordinates: &[f64], values: &mut [f64]) {
        let blocks = values.chunks_exact_mut(self.layout.block_len);
        let pairs = coordinates.chunks_exact(self.block_coordinates()).zip(blocks);
        self.with(|family, shape| pairs.for_each(|(from, block)| family.set_coordinates(shape, from, block)));
    }

    /// A number for each coordinate, in the place of its parameter.
    pub fn present(&self, numbers: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.layout.range.len()];
        if !self.is_computed {
            let blocks = values.chunks_exact_mut(self.layout.block_len);
            let pairs = numbers.chunks_exact(self.block_coordinates()).zip(blocks);
            self.with(|family, _| pairs.for_each(|(from, block)| family.present(from, block)));
        }
        values
    }

    /// The statistic of each coordinate. A feature that is not yet summed goes through `of`.
    pub fn sums<'s>(&self, seen: &'s SlotStatistics, values: &[f64], of: fn(f64) -> f64) -> Cow<'s, [f64]> {
        if self.is_featured {
            return Cow::Borrowed(&seen.counts);
        } else if seen.counts.is_empty() && !seen.sums.is_empty() {
            return Cow::Borrowed(&seen.sums);
        }
        let mut sums = vec![0.0; self.coordinate_count()];
        add_scaled(&mut sums, 1.0, &seen.sums);
        let tables = values.chunks_exact(self.layout.block_len).zip(seen.counts.chunks_exact(self.entries));
        for ((block, counts), sums) in tables.zip(sums.chunks_exact_mut(self.block_coordinates())) {
            self.with(|family, shape| family.add_table_statistics(shape, block, counts, of, sums));
        }
        Cow::Owned(sums)
    }

    /// For each coordinate of a clique whose features are written out, the change that moves an energy by about 1.
    pub fn units(&self, values: &[f64]) -> Vec<f64> {
        if self.is_featured || !self.layout.family.has_weights() {
            return vec![1.0; self.coordinate_count()];
        }
        let every_entry =
            SlotStatistics { counts: vec![1.0; self.layout.blocks() * self.entries], ..Default::default() };
        units_of(&self.sums(&every_entry, values, f64::abs), &self.sums(&every_entry, values, |x| x * x))
    }

    /// Calls `change(its number, the row)` for each row of a conditional.
    fn change_rows(&self, values: &mut [f64], mut change: impl FnMut(usize, &mut [f64])) {
        let mut rows = self.coordinates(values);
        rows.chunks_exact_mut(self.row_len()).enumerate().for_each(|(number, row)| change(number, row));
        self.set_coordinates(&rows, values);
    }

    /// The derivatives by the values of Σ sum · ln θ, or of a clique's ln weights with these sums of its features.
    pub fn by_values(&self, sums: &[f64], values: &[f64]) -> Vec<f64> {
        let over = |sum: f64, value: f64| if value > 0.0 { sum / value } else { 0.0 };
        match self.layout.family {
            _ if self.is_computed => vec![0.0; values.len()],
            Family::NoisyOr => {
                sums.chunks_exact(2).zip(values).map(|(sums, &p)| over(sums[1], p) - over(sums[0], 1.0 - p)).collect()
            }
            Family::Table | Family::NoisyMax | Family::NoisyMin => {
                sums.iter().zip(values).map(|(&sum, &value)| over(sum, value)).collect()
            }
            _ => self.present(sums).into_iter().map(|sum| self.slope() * sum).collect(),
        }
    }

    /// Turns derivatives by probabilities or potentials into those by their logarithms, with each row renormalised.
    pub fn to_logarithms(self, derivatives: &mut [f64], values: &[f64]) {
        let pairs = derivatives.iter_mut().zip(values);
        match self.layout.family {
            Family::NoisyOr => pairs.for_each(|(derivative, p)| *derivative *= p * (1.0 - p)),
            Family::Table if self.is_clique() => pairs.for_each(|(derivative, potential)| *derivative *= potential),
            // nₖ - θₖ Σⱼ nⱼ
            Family::Table | Family::NoisyMax | Family::NoisyMin => {
                pairs.for_each(|(derivative, p)| *derivative *= p);
                for (counts, row) in
                    derivatives.chunks_exact_mut(self.row_len()).zip(values.chunks_exact(self.row_len()))
                {
                    add_scaled(counts, -counts.iter().sum::<f64>(), row);
                }
            }
            _ => {}
        }
    }
}

/// The inverse of each feature's typical size where it is not zero: Σ |f| / Σ f².
pub fn units_of(sizes: &[f64], squares: &[f64]) -> Vec<f64> {
    let units = sizes.iter().zip(squares).map(|(size, square)| size / square);
    units.map(|unit| if unit.is_normal() { unit } else { 1.0 }).collect()
}

impl FactorFamily for Tabular<'_> {
    fn fields(&self) -> Vec<FieldSpec> {
        let adjustable = self.with(|family, shape| family.adjustable(shape));
        // Each row of a noisy family belongs to the leak or to one parent.
        let count = if self.layout.family.is_noisy() { self.block_coordinates() / self.row_len() } else { 1 };
        let field = |start: usize, len: usize| FieldSpec {
            place: self.with(|family, shape| family.place(shape, start)),
            len,
            is_parameter: start < adjustable && !self.is_computed,
            is_penalised: self.is_clique(),
        };
        let len = adjustable / count;
        let mut fields: Vec<_> = (0..count).map(|number| field(number * len, len)).collect();
        if adjustable < self.layout.block_len {
            fields.push(field(adjustable, self.layout.block_len - adjustable));
        }
        fields
    }

    /// A conditional's [rules](RowRules::free_parameters) may allow fewer.
    fn free_parameters(&self, _: &[bool]) -> usize {
        self.layout.free_parameters()
    }

    fn neutral(&self) -> Vec<f64> {
        // A `scale` or a `cap` of 1, and features of 0.
        let mut block = vec![f64::from(self.layout.family.is_smoothing()); self.layout.block_len];
        let coordinate = if self.is_clique() { 0.0 } else { 1.0 / self.row_len() as f64 };
        self.set_coordinates(&vec![coordinate; self.block_coordinates()], &mut block);
        block
    }

    fn initialise(&self, _: &[CoordinateScale], random: Option<&mut Random>, values: &mut [f64]) {
        let Some(random) = random else { return };
        if !self.is_clique() {
            // Nearly a flat Dirichlet, but away from zero.
            return self.change_rows(values, |_, row| {
                row.fill_with(|| 0.05 - libm::log(1.0 - random.random::<f64>()));
                normalise(row);
            });
        }
        // Many untied energies add up at each element.
        let variance = 0.25 / (self.layout.blocks() as f64).sqrt();
        let mut weights = self.units(values);
        for weight in &mut weights {
            let energy = noise(variance, random);
            *weight *= if self.layout.family.is_smoothing() { energy.abs() } else { energy };
        }
        self.set_coordinates(&weights, values);
    }

    fn smooth(&self, rules: &RowRules, share: f64, values: &mut [f64]) {
        if rules.is_movable.is_empty() {
            return;
        }
        self.change_rows(values, |number, row| {
            let is_movable = &rules.is_movable[number * row.len()..][..row.len()];
            let total: f64 = row.iter().zip(is_movable).filter(|&(_, &is_movable)| is_movable).map(|(p, _)| p).sum();
            let even = total.max(f64::EPSILON) / count_movable(is_movable) as f64;
            let weights: Vec<_> = row.iter().map(|p| p + share * (even - p)).collect();
            share_out(row, is_movable, &weights);
        });
    }

    fn m_step(&self, seen: &SlotStatistics, constraints: Constraints<'_>, values: &mut [f64]) -> MStepReport {
        let counts = self.sums(seen, values, |x| x);
        let totals = constraints.rows.with_prior(&counts);
        let values_per_row = values.len() / (counts.len() / self.row_len());
        let mut report = MStepReport::default();
        self.change_rows(values, |number, row| {
            let entries = number * row.len()..(number + 1) * row.len();
            let is_movable = &constraints.rows.is_movable[entries.clone()];
            let has_data =
                counts[entries.clone()].iter().zip(is_movable).any(|(&count, &is_movable)| is_movable && count > 0.0);
            if !has_data && count_movable(is_movable) > 1 {
                report.unsupported.push(number * values_per_row..(number + 1) * values_per_row);
            }
            share_out(row, is_movable, &totals[entries]);
        });
        report
    }

    fn statistics(&self, seen: &SlotStatistics, values: &[f64]) -> Vec<f64> {
        self.present(&self.sums(seen, values, |x| x))
    }

    fn gradient(&self, seen: &SlotStatistics, values: &[f64]) -> Vec<f64> {
        self.by_values(&self.sums(seen, values, |x| x), values)
    }
}
