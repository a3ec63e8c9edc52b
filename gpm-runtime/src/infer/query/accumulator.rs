//! Where a backward pass puts what it finds: marginals, expected statistics, or both.

use gpm_core::ir::{FactorId, Family};
use gpm_core::wording::Bytes;

use super::{Element, Held, Query};
use crate::Error;
use crate::answers::Belief;
use crate::family::{Deferred, Gathered, SlotStatistics};
use crate::math::{Moments, add_scaled, inner};
use crate::model::SizedModel;
use crate::support::buffers::{try_filled, zeros};

/// What the data says about each slot. One that is not wanted is empty.
#[derive(Debug, Clone)]
pub struct Statistics(pub Vec<SlotStatistics>);

impl Statistics {
    /// Of no slot, until others are merged in.
    pub fn none(model: &SizedModel) -> Self {
        Self(vec![SlotStatistics::default(); model.slots.len()])
    }

    /// With `defers`, they are only fit to be merged into others.
    pub fn new(model: &SizedModel, is_wanted: &[bool], defers: bool) -> Self {
        let mut all = Self::none(model);
        for (id, slot) in model.slots.iter().enumerate().filter(|&(id, _)| is_wanted[id]) {
            let seen = &mut all.0[id];
            seen.is_wanted = true;
            if let Some(sets) = &slot.sets {
                let moments = sets.rule.moments(sets.dimensions).unwrap_or_default();
                seen.sets = vec![Gathered { moments, rows: Vec::new() }; slot.copies * slot.entries];
            } else if defers && model.has_sparse_inputs(id) {
                seen.deferred = Some(Deferred::default());
            } else if !slot.is_too_wide() {
                seen.counts = zeros(slot.copies * if slot.is_featured() { slot.adjustable() } else { slot.entries });
            }
        }
        all
    }

    pub fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(slot, more)| slot.merge(more));
    }
}

/// The covariance of the hidden coordinates of a row.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spread<'a> {
    /// For each, its position in the row and in `cov`, in the order of the row.
    pub places: &'a [(usize, usize)],
    pub cov: &'a [f64],
    pub size: usize,
}

pub struct Accumulator<'a> {
    /// One for each variable, if marginals are wanted. That of a variable without gaps stays empty.
    pub beliefs: Vec<Belief>,
    pub statistics: Option<&'a mut Statistics>,
    /// What this case counts for.
    pub weight: f64,
    /// Whether an element with nothing known at or below it counts, as the model expects.
    pub counts_blanks: bool,
}

impl<'a> Accumulator<'a> {
    pub fn check_room_for_marginals(query: &Query<'_>) -> Result<(), Error> {
        let numbers = |variable: usize| {
            let form = &query.model.variables[variable];
            let of_element = if query.is_discrete(variable) { form.card } else { form.width + form.spread + 1 };
            query.elements(variable) as f64 * of_element as f64
        };
        let bytes = 8.0 * query.variables_with_gaps().map(numbers).sum::<f64>();
        let budget = query.distribution.budget as f64;
        if bytes <= budget {
            return Ok(());
        }
        let (bytes, budget) = (Bytes(bytes), Bytes(budget));
        Err(Error::too_large(format!("these marginals take {bytes}, over the memory budget of {budget}")))
    }

    pub fn of_marginals(query: &Query<'_>) -> Result<Self, Error> {
        Self::check_room_for_marginals(query)?;
        let mut beliefs = vec![Belief::default(); query.columns.len()];
        for (variable, belief) in beliefs.iter_mut().enumerate().filter(|&(variable, _)| query.has_gaps(variable)) {
            let elements = query.elements(variable);
            if query.is_discrete(variable) {
                belief.probabilities = try_filled(0.0, elements * query.card(variable))?;
                continue;
            }
            let width = query.width(variable);
            let known = &query.columns[variable].reals;
            belief.means = if known.is_empty() { try_filled(0.0, elements * width)? } else { known.clone() };
            belief.covs = try_filled(0.0, elements * query.model.variables[variable].spread)?;
            belief.masses = try_filled(0.0, elements)?;
        }
        Ok(Self { beliefs, statistics: None, weight: 1.0, counts_blanks: true })
    }

    pub fn of_statistics(statistics: &'a mut Statistics, weight: f64, counts_blanks: bool) -> Self {
        Self { beliefs: Vec::new(), statistics: Some(statistics), weight, counts_blanks }
    }

    pub fn wants_marginals(&self) -> bool {
        !self.beliefs.is_empty()
    }

    /// The statistics of a factor's slot, if they are wanted.
    #[inline]
    pub fn of_factor(&mut self, model: &SizedModel, factor: FactorId) -> Option<&mut SlotStatistics> {
        let slot = &mut self.statistics.as_deref_mut()?.0[model.ir().factors[factor].slot];
        slot.is_wanted.then_some(slot)
    }

    /// Adds to the marginals of consecutive elements of a discrete variable.
    #[inline]
    pub fn add_probabilities(&mut self, (variable, element): Element, card: usize, probabilities: &[f64], weight: f64) {
        if let Some(belief) = self.beliefs.get_mut(variable) {
            add_scaled(&mut belief.probabilities[element * card..], self.weight * weight, probabilities);
        }
    }

    /// Adds a component to the marginal of a real element. `cov(i, j)` is over its coordinates.
    #[inline]
    pub fn add_component(
        &mut self,
        (variable, element): Element,
        mean: &[f64],
        cov: impl Fn(usize, usize) -> f64,
        weight: f64,
    ) {
        let (weight, width) = (self.weight * weight, mean.len());
        let Some(belief) = self.beliefs.get_mut(variable).filter(|_| weight > 1e-300) else { return };
        let has_only_variances = belief.covs.len() < belief.means.len() * width;
        let means = &mut belief.means[element * width..][..width];
        let before = belief.masses[element];
        belief.masses[element] += weight;
        if has_only_variances {
            mix_variances(means, &mut belief.covs[element * width..][..width], before, mean, |i| cov(i, i), weight);
        } else {
            mix(means, &mut belief.covs[element * width * width..][..width * width], before, mean, cov, weight);
        }
    }

    /// Adds one row to a set of a Gaussian family. Fields that were computed for the instance are taken off the child.
    pub fn add_row(
        &mut self,
        model: &SizedModel,
        factor: FactorId,
        (held, first_held, first): (&Held<'_>, usize, usize),
        set: usize,
        (row, spread): (&[f64], Spread<'_>),
        weight: f64,
    ) {
        let (weight, slot) = (self.weight * weight, model.slot_of(factor));
        let Some(statistics) = self.of_factor(model, factor).filter(|_| weight > 0.0) else { return };
        let gathered = &mut statistics.sets[first + set];
        let sets = slot.sets.as_ref().expect("only a density has rows");
        match held {
            // To the weights of a Poisson, k events at a computed rate r are r rows of k / r events at a rate of 1.
            Held::Computed(_, values) if slot.layout.family == Family::Poisson && slot.is_computed == [true, false] => {
                let rate = values[(first_held + set) * slot.layout.block_len];
                let (inputs, count) = row.split_at(sets.dimensions.inputs);
                if rate > 0.0 {
                    gathered.rows.extend(inputs.iter().copied().chain([count[0] / rate, weight * rate]));
                }
            }
            _ if !sets.is_gaussian => gathered.rows.extend(row.iter().copied().chain([weight])),
            Held::Computed(_, values) if model.ir().factors[factor].child().is_some() => {
                let (inputs, outputs) = (sets.dimensions.inputs, sets.dimensions.outputs);
                let values = &values[(first_held + set) * slot.layout.block_len..];
                let mean = if slot.is_computed[0] { &values[..outputs] } else { &[] };
                let weights = if slot.is_computed[1] { &values[outputs..][..outputs * inputs] } else { &[] };
                add_residual(&mut gathered.moments, row, spread, [mean, weights], inputs, weight);
            }
            _ => {
                gathered.moments.add(row, weight);
                gathered.moments.add_spread(spread.places, |a, b| spread.cov[a * spread.size + b], weight);
            }
        }
    }
}

/// Turns the moments of a mixture of total weight `before` into those with one more component.
#[inline]
pub fn mix(
    means: &mut [f64],
    covs: &mut [f64],
    before: f64,
    mean: &[f64],
    cov: impl Fn(usize, usize) -> f64,
    weight: f64,
) {
    if before == 0.0 {
        let width = mean.len();
        for i in 0..width {
            covs[i * width..][..width].iter_mut().enumerate().for_each(|(j, entry)| *entry = cov(i, j));
            means[i] = mean[i];
        }
        return;
    }
    let (old, new) = (before / (before + weight), weight / (before + weight));
    for (i, row) in covs.chunks_exact_mut(mean.len()).enumerate() {
        for (j, entry) in row.iter_mut().enumerate() {
            *entry = old * *entry + new * cov(i, j) + old * new * ((mean[i] - means[i]) * (mean[j] - means[j]));
        }
    }
    for (mixed, &other) in means.iter_mut().zip(mean) {
        *mixed = if new > 0.5 { other + old * (*mixed - other) } else { *mixed + new * (other - *mixed) };
    }
}

/// The same where only the variance of each coordinate is kept.
#[inline]
pub fn mix_variances(
    means: &mut [f64],
    variances: &mut [f64],
    before: f64,
    mean: &[f64],
    variance: impl Fn(usize) -> f64,
    weight: f64,
) {
    for i in 0..mean.len() {
        mix(&mut means[i..=i], &mut variances[i..=i], before, &mean[i..=i], |_, _| variance(i), weight);
    }
}

/// Adds the row with `mean` + `weights` · inputs taken off its child. Either may be empty.
fn add_residual(
    moments: &mut Moments,
    row: &[f64],
    spread: Spread<'_>,
    [mean, weights]: [&[f64]; 2],
    inputs: usize,
    weight: f64,
) {
    let weights_of = |position: usize| {
        position.checked_sub(inputs).and_then(|i| weights.get(i * inputs..(i + 1) * inputs)).unwrap_or_default()
    };
    let mut residual = row.to_vec();
    add_scaled(&mut residual[inputs..], -1.0, mean);
    (inputs..row.len()).for_each(|at| residual[at] -= inner(weights_of(at), &row[..weights_of(at).len()]));
    moments.add(&residual, weight);

    let loading = |position: usize, &(hidden, _): &(usize, usize)| {
        f64::from(position == hidden) - weights_of(position).get(hidden).unwrap_or(&0.0)
    };
    let cov = |i: usize, j: usize| {
        let pairs = spread.places.iter().flat_map(|a| spread.places.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| loading(i, a) * spread.cov[a.1 * spread.size + b.1] * loading(j, b)).sum()
    };
    moments.add_spread(&(0..row.len()).map(|position| (position, position)).collect::<Vec<_>>(), cov, weight);
}
