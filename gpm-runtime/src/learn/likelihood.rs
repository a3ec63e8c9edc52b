//! The ln likelihood, and its derivative by each of a model's values.
//!
//! Mostly that comes from the statistics of the E step, by Fisher's identity: it is the posterior mean of the derivative of
//! the ln factors. The identity fails where a noise is singular beside hidden reals, and the statistics cannot serve fields
//! that differ for each instance. A network of normals then has the [filter](crate::infer::gaussian::innovations). In any
//! other model, those slots are *opaque*, and the caller takes differences of the likelihood itself.

use gpm_core::ir::{Family, SlotId};

use super::chain_rule::Nudge;
use super::e_step::filters::Filters;
use super::e_step::{EStep, Pass, Side};
use crate::Error;
use crate::family::ranges;
use crate::infer::Distribution;
use crate::infer::query::Statistics;
use crate::math::{Ldl, add_scaled};
use crate::model::SizedModel;
use crate::model::slots::SlotForm;

/// Below this share of its child's variance, a noise is lost in the rounding of the statistics.
const LEAST_NOISE: f64 = 1e-7;

/// Whose derivatives must be found by differences.
#[derive(Debug, Clone)]
pub struct Opacity {
    pub slots: Vec<bool>,
    pub params: bool,
}

/// A ln likelihood and its derivatives.
pub struct Slopes {
    pub ln: f64,
    /// Those by a row of probabilities hold along changes that keep its sum.
    pub by_values: Vec<f64>,
}

pub struct Likelihood<'a> {
    data: &'a EStep<'a>,
    /// If they serve in place of the statistics.
    filters: Option<&'a Filters>,
    pub opacity: Opacity,
    /// For each slot, whether its derivatives are wanted.
    wanted: Vec<bool>,
    /// ln Z, unless cliques are wanted.
    ln_partition: Option<f64>,
}

/// Whether a computed field makes each row a problem of its own. A normal's mean and weights only come off its child, and a
/// rate beside weights only divides it.
pub fn has_obstacle(slot: &SlotForm) -> bool {
    let harmless = match slot.layout.family {
        Family::Normal | Family::DiagonalNormal => 2,
        Family::Poisson if slot.is_computed.len() > 1 => 1,
        _ => 0,
    };
    slot.sets.is_some() && slot.is_computed.iter().skip(harmless).any(|&is_computed| is_computed)
}

/// Whether some set of a normal has next to no noise in some direction.
fn is_nearly_singular(at: &Distribution, id: SlotId, statistics: &Statistics) -> bool {
    const COV: usize = 2;
    let slot = &at.model.slots[id];
    let Some(sets) = slot.sets.as_ref().filter(|sets| sets.is_gaussian && !slot.is_clique()) else { return false };
    let Some(cov) = ranges(&sets.fields).nth(COV) else { return false };
    let (inputs, side) = (sets.dimensions.inputs, sets.dimensions.outputs);
    let blocks = at.values()[slot.layout.range.clone()].chunks_exact(slot.layout.block_len);
    blocks.zip(&statistics.0[id].sets).any(|(set, gathered)| {
        let is_lost = |coordinate: usize, noise: f64| {
            let moments = &gathered.moments;
            moments.weight > 0.0
                && noise * moments.weight <= LEAST_NOISE * moments.scatter(inputs + coordinate, inputs + coordinate)
        };
        if cov.len() == side {
            return set[cov.clone()].iter().enumerate().any(|(coordinate, &noise)| is_lost(coordinate, noise));
        }
        let (factors, _) = Ldl::factor(&set[cov.clone()], side);
        factors.order.iter().zip(&factors.diagonal).any(|(&coordinate, &noise)| is_lost(coordinate, noise))
    })
}

impl Opacity {
    pub fn none(model: &SizedModel) -> Self {
        Self { slots: vec![false; model.slots.len()], params: false }
    }

    /// What statistics could never serve, among the `wanted` slots.
    pub fn of_structure(model: &SizedModel, wanted: &[bool]) -> Self {
        let slots = model.slots.iter().zip(wanted).map(|(slot, &is_wanted)| is_wanted && has_obstacle(slot)).collect();
        // Of a tabular family, only the weights have statistics, and not a feature, a scale or a cap.
        let has_derived_structure = |slot: &SlotForm| {
            let mut blocks = model.is_derived[slot.layout.range.clone()].chunks_exact(slot.layout.block_len.max(1));
            slot.sets.is_none() && blocks.any(|block| block[slot.adjustable()..].contains(&true))
        };
        let params = model.slots.iter().any(|slot| slot.mentions_params || has_derived_structure(slot));
        Self { slots, params }.through_derived_values(model)
    }

    /// With what these statistics cannot serve at these values.
    fn with_singular_noises(mut self, data: &EStep<'_>, at: &Distribution, statistics: &Statistics) -> Self {
        for (id, is_opaque) in self.slots.iter_mut().enumerate() {
            *is_opaque |= data.touches_hidden_reals(id) && is_nearly_singular(at, id, statistics);
        }
        self.through_derived_values(&at.model)
    }

    fn through_derived_values(mut self, model: &SizedModel) -> Self {
        let mut opaque = model.slots.iter().zip(&self.slots).filter(|&(_, &is_opaque)| is_opaque);
        self.params |= opaque.any(|(slot, _)| model.is_derived[slot.layout.range.clone()].contains(&true));
        self
    }

    pub fn is_any(&self) -> bool {
        self.params || self.slots.contains(&true)
    }
}

/// Adds `sign` times the derivatives of the expected ln factors of the `wanted` slots.
pub fn add_by_statistics(
    at: &Distribution,
    statistics: &Statistics,
    wanted: &[bool],
    sign: f64,
    by_values: &mut [f64],
) {
    for (id, slot) in at.model.slots.iter().enumerate().filter(|&(id, _)| wanted[id]) {
        let seen = &statistics.0[id];
        let values = &at.values()[slot.layout.range.clone()];
        let derivatives = slot.family().gradient(seen, values);
        add_scaled(&mut by_values[slot.layout.range.clone()], sign, &derivatives);
    }
}

impl<'a> Likelihood<'a> {
    /// For use near `at`. It also gives the data's statistics there, if it needed them or they are asked for.
    pub fn near(
        data: &'a EStep<'a>,
        at: &Distribution,
        wanted: &[bool],
        needs_statistics: bool,
    ) -> Result<(Self, Option<Statistics>), Error> {
        let model = &at.model;
        let gather = || {
            let seen = data.expect(at, Side::Data, wanted)?;
            seen.possible().map(|_| seen.statistics)
        };
        // Along a plate, the filter is also the faster.
        let is_plated = !model.ir().axes.is_empty();
        let mut filters = if is_plated && data.has_hidden_reals() { data.filters(at) } else { None };
        let statistics = (needs_statistics || filters.is_none()).then(gather).transpose()?;
        let mut opacity = Opacity::of_structure(model, wanted);
        if let Some(statistics) = statistics.as_ref().filter(|_| filters.is_none()) {
            opacity = opacity.with_singular_noises(data, at, statistics);
            filters = if opacity.is_any() { data.filters(at) } else { None };
        }
        if filters.is_some() {
            opacity = Opacity::none(model);
        }

        let wants_cliques = model.slots.iter().zip(wanted).any(|(slot, &is_wanted)| is_wanted && slot.is_clique());
        let ln_partition = (!wants_cliques).then(|| data.ln_total(at, Side::Model)).transpose()?.map(|total| total.ln);
        Ok((Self { data, filters, opacity, wanted: wanted.to_vec(), ln_partition }, statistics))
    }

    pub fn value(&self, at: &Distribution) -> Result<f64, Error> {
        let nothing = vec![false; self.wanted.len()];
        let ln_total = match self.filters {
            Some(filters) => self.ln_of_tables(at, &nothing, &mut [])? + filters.ln_likelihood(self.data, at)?,
            None => self.data.expect(at, Side::Data, &nothing)?.possible()?.ln,
        };
        let ln_partition =
            self.ln_partition.map_or_else(|| Ok(self.data.expect(at, Side::Model, &nothing)?.ln_total), Ok);
        Ok(ln_total - ln_partition?)
    }

    /// The part of the data that is a product of tables, where the filters take the rest.
    fn ln_of_tables(&self, at: &Distribution, wanted: &[bool], by_values: &mut [f64]) -> Result<f64, Error> {
        let Some(tables) = &self.data.tables else { return Ok(0.0) };
        let wanted: Vec<_> =
            at.model.slots.iter().zip(wanted).map(|(slot, is_wanted)| *is_wanted && slot.sets.is_none()).collect();
        let seen = tables.expect(at, Pass::new(Side::Data, self.data.estimator, &wanted))?;
        add_by_statistics(at, &seen.statistics, &wanted, 1.0, by_values);
        Ok(seen.possible()?.ln)
    }

    /// What comes [through derived values](super::chain_rule) is still to be added. Those by weights that do not move may
    /// be left out.
    pub fn slopes(&self, at: &Distribution, moves: &[bool], nudges: &[Nudge]) -> Result<Slopes, Error> {
        let mut by_values = vec![0.0; at.values().len()];
        let clear: Vec<_> =
            self.wanted.iter().zip(&self.opacity.slots).map(|(is_wanted, is_opaque)| is_wanted & !is_opaque).collect();
        let ln_total = match self.filters {
            Some(filters) => {
                let of_tables = self.ln_of_tables(at, &clear, &mut by_values)?;
                let of_normals = filters.slopes(self.data, at, moves, nudges)?;
                add_scaled(&mut by_values, 1.0, &of_normals.by_values);
                of_tables + of_normals.ln
            }
            None => {
                let seen = self.data.expect(at, Side::Data, &clear)?;
                add_by_statistics(at, &seen.statistics, &clear, 1.0, &mut by_values);
                seen.possible()?.ln
            }
        };
        let ln_partition = match self.ln_partition {
            Some(constant) => constant,
            None => {
                let cliques: Vec<_> =
                    at.model.slots.iter().zip(&clear).map(|(slot, is_clear)| slot.is_clique() & is_clear).collect();
                let expected = self.data.expect(at, Side::Model, &cliques)?;
                add_by_statistics(at, &expected.statistics, &cliques, -1.0, &mut by_values);
                expected.ln_total
            }
        };
        at.model.computed().for_each(|place| by_values[place] = 0.0);
        Ok(Slopes { ln: ln_total - ln_partition, by_values })
    }
}
