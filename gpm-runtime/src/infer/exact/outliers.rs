//! Readings so far out that their ln densities have no digits left for what tells the hidden states apart.
//!
//! Under N(0, 1) and N(1, 1), a reading of 1e16 has the same ln density in a float, though one is e^1e16 times the other.
//! Such a reading does no harm if one state explains it far better than the rest, and the model allows that state.

use std::collections::BTreeMap;

use gpm_core::ir::FactorId;

use super::conflict::findings_in_conflict;
use super::rounding::{HUGE_COST, is_hugely_negative};
use crate::Error;
use crate::evidence::{Case, Column, GAP};
use crate::infer::query::{Element, FactorView, Held, Place, Query, Task, for_each_run, read_row};
use crate::math::largest;
use crate::model::Prepared;

/// A state whose ln density is this far below another's has no probability to speak of.
const NEGLIGIBLE: f64 = 50.0;

/// An ln density may be wrong by this share of itself.
const ROUNDING: f64 = 1e-14;

/// The entries of a table of huge ln densities that rounding may have put level with the best, if there are several.
pub fn near_ties(ln_densities: &[f64]) -> Vec<usize> {
    let best = largest(ln_densities);
    if !is_hugely_negative(best) || best == f64::NEG_INFINITY {
        return Vec::new();
    }
    let least = best * (1.0 + ROUNDING) - NEGLIGIBLE;
    let ties: Vec<_> = (0..ln_densities.len()).filter(|&entry| ln_densities[entry] >= least).collect();
    if ties.len() > 1 { ties } else { Vec::new() }
}

/// The error for a reading of this name.
pub fn too_far(reading: &str) -> Error {
    Error::unreliable(format!(
        "rounding could change this answer: `{reading}` is so far from what the model expects that a float cannot weigh \
         the hidden states by it. If it stands for a missing value, write NaN in its place"
    ))
}

/// The states that far readings rule out.
pub struct FarStates {
    /// For each variable, a weight for each state of each element; empty where all would be 1.
    weights: Vec<Vec<f64>>,
    /// For each element that has lost a state, a reading that ruled it out.
    readings: BTreeMap<Element, Element>,
}

impl Query<'_> {
    /// The evidence with the states that far readings rule out forbidden, if there are any.
    pub fn without_far_states(&self) -> Result<Option<Case>, Error> {
        let Some(FarStates { weights, readings }) = self.far_states()? else { return Ok(None) };
        let blame = |elements: &[Element]| {
            let reading = elements.iter().rev().find_map(|element| readings.get(element)).or(readings.values().next());
            too_far(&reading.map(|&reading| self.name(reading)).unwrap_or_default())
        };
        let mut spared = self.case.clone();
        for (variable, mut weights) in weights.into_iter().enumerate().filter(|(_, weights)| !weights.is_empty()) {
            let known = self.columns[variable];
            weights.iter_mut().zip(&known.weights).for_each(|(weight, known)| *weight *= known);
            let card = self.card(variable);
            if let Some(element) = weights.chunks_exact(card).position(|row| row.iter().all(|&weight| weight == 0.0)) {
                return Err(blame(&[(variable, element)]));
            }
            let mut column = Column {
                shape: self.column_shape(variable),
                rows: self.plates.offsets_of(variable),
                weights,
                ..known.clone()
            };
            column.states.resize(self.elements(variable), GAP);
            spared.columns[variable] = Some(column.sealed());
        }
        let restricted = self.with(&spared)?;
        match restricted.solve(Task::Total) {
            Ok(f64::NEG_INFINITY) => Err(blame(&findings_in_conflict(&restricted))),
            _ => Ok(Some(spared)),
        }
    }

    /// Reads each density whose row is known, under every state that its gaps could have. Refuses a near tie.
    pub fn far_states(&self) -> Result<Option<FarStates>, Error> {
        let mut far = None;
        for factor in (0..self.model.factors.len()).filter(|&factor| self.model.slot_of(factor).sets.is_some()) {
            let choosers = &self.model.factors[factor].choosers;
            let scope = self.scope(factor);
            if choosers.iter().all(|&(at, _)| !self.has_gaps(scope[at])) {
                continue;
            }
            let view = FactorView::new(self, factor, &vec![None; scope.len()], &[]);
            let mut place = Place::default();
            for_each_run(self, factor, 1, |run| {
                (0..run.count).try_for_each(|index| {
                    view.place(run, index, &mut place);
                    self.weigh_instance(factor, &place, &mut far)
                })
            })?;
        }
        Ok(far)
    }

    fn weigh_instance(&self, factor: FactorId, place: &Place, far: &mut Option<FarStates>) -> Result<(), Error> {
        let scope = self.scope(factor);
        let element_at = |position: usize| (scope[position], place.elements[position]);
        let reading = element_at(scope.len() - 1);
        let slot = self.model.slot_of(factor);
        let mut row = Vec::new();
        read_row(self, factor, &place.elements, &mut row);
        let inputs = slot.sets.as_ref().map_or(0, |sets| sets.dimensions.inputs);
        if self.is_blank(reading) || row[..inputs].iter().any(|input| input.is_nan()) {
            return Ok(());
        }

        let (held, first, _) = self.held(factor, &place.at, &place.elements)?;
        let Prepared::Densities(densities) = &*held else { return Ok(()) };
        // Each discrete parent, with the state that it has in a set.
        let choosers = self.model.factors[factor].choosers.iter();
        let parents = |set: usize| {
            choosers.clone().map(move |&(at, stride)| (element_at(at), set / stride % self.card(scope[at])))
        };
        let is_allowed = |(parent, state): (Element, usize)| match self.state(parent.0, parent.1) {
            Some(known) => known == state,
            None => self.weights(parent).is_none_or(|weights| weights[state] > 0.0),
        };
        let ln_density = |set: usize| match parents(set).all(is_allowed) {
            true => densities[first + set].ln_density(&row),
            false => f64::NEG_INFINITY,
        };
        let ln_densities: Vec<_> = (0..slot.entries).map(ln_density).collect();

        // Sets with the same values tie exactly.
        let values = match &held {
            Held::Shared(_) => &self.distribution.values()[slot.layout.range.clone()],
            Held::Computed(_, values) => &values[..],
        };
        let values_of = |set: usize| &values[(first + set) * slot.layout.block_len..][..slot.layout.block_len];
        if near_ties(&ln_densities).windows(2).any(|pair| values_of(pair[0]) != values_of(pair[1])) {
            return Err(too_far(&self.name(reading)));
        }

        let best = largest(&ln_densities);
        let is_near = |set: usize| best - ln_densities[set] <= HUGE_COST;
        if (0..slot.entries).all(|set| is_near(set) || ln_densities[set] == f64::NEG_INFINITY) {
            return Ok(());
        }
        let far = far.get_or_insert_with(|| FarStates {
            weights: vec![Vec::new(); self.columns.len()],
            readings: BTreeMap::new(),
        });
        let near: Vec<_> = (0..slot.entries).filter(|&set| is_near(set)).flat_map(parents).collect();
        for (parent @ (variable, element), _) in parents(0).filter(|&(parent, _)| self.has_gap(parent)) {
            let card = self.card(variable);
            far.weights[variable].resize(self.elements(variable) * card, 1.0);
            for state in (0..card).filter(|&state| !near.contains(&(parent, state))) {
                far.weights[variable][element * card + state] = 0.0;
                far.readings.insert(parent, reading);
            }
        }
        Ok(())
    }
}
