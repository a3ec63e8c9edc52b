//! Carrying a mixture through the future, parents first, and noting each element's marginal on the way.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use gpm_core::ir::{FactorId, VariableId};
use gpm_core::plates::reaches;

use super::child::{BoundConditional, Prediction};
use super::mixture::{Mixture, Regime};
use super::start::Strand;
use super::tally::FutureMarginals;
use crate::Error;
use crate::infer::exact::ancestral::Lineage;
use crate::infer::exact::unrolled::intractable;
use crate::infer::filter::is_global;
use crate::infer::gaussian::{beyond_range, is_gaussian, unbounded};
use crate::infer::query::{Element, Place, Query};

/// What a regime takes beside its moments.
const BYTES_PER_REGIME: f64 = 100.0;

/// A hidden element, and the instance of its conditional.
struct Arrival {
    child: Element,
    factor: FactorId,
    place: Place,
}

pub struct Propagation<'a, 't> {
    query: &'a Query<'a>,
    variables: Vec<VariableId>,
    /// Its elements are counted as the query counts them.
    mixture: Mixture,
    /// For each variable, how many steps back it is read.
    reaches: Vec<usize>,
    lineage: Lineage<'a>,
    tally: &'t mut FutureMarginals,
}

impl<'a, 't> Propagation<'a, 't> {
    pub fn new(query: &'a Query<'a>, strand: Strand, tally: &'t mut FutureMarginals) -> Result<Self, Error> {
        let Strand { variables, mut mixture } = strand;
        let elements = mixture.states.iter_mut().chain(mixture.coordinates.iter_mut().map(|(element, _)| element));
        for (_, step) in elements.filter(|(variable, _)| !is_global(query.model, *variable)) {
            *step -= query.origin;
        }
        let (reaches, _) = reaches(query.model.ir())?;
        Ok(Self { query, variables, mixture, reaches, lineage: Lineage::new(query)?, tally })
    }

    /// `steps` are counted from the first of all.
    pub fn run(mut self, steps: Range<usize>) -> Result<(), Error> {
        let origin = self.query.origin;
        steps.into_iter().try_for_each(|step| self.step(step - origin))
    }

    fn step(&mut self, step: usize) -> Result<(), Error> {
        let query = self.query;
        let arrivals = self.arrivals(step)?;
        let mut last_readers = HashMap::new();
        for (turn, Arrival { factor, place, .. }) in arrivals.iter().enumerate() {
            let parents = query.scope(*factor).iter().zip(&place.elements).take(place.elements.len() - 1);
            last_readers.extend(parents.map(|(&variable, &element)| ((variable, element), turn)));
        }
        let is_last = step + 1 == query.plates.lengths[0];
        let is_read_after = |reaches: &[usize], turn: usize, at @ (variable, element): Element| {
            is_global(query.model, variable)
                || (!is_last && element + reaches[variable] > step)
                || last_readers.get(&at).is_some_and(|&reader| reader > turn)
        };
        for (turn, arrival) in arrivals.iter().enumerate() {
            let is_carried = is_read_after(&self.reaches, turn, arrival.child);
            if query.is_discrete(arrival.child.0) {
                self.add_discrete(arrival, is_carried)?;
            } else {
                self.add_real(arrival, is_carried)?;
            }
            self.mixture.retain(|element| is_read_after(&self.reaches, turn, element));
        }
        self.mixture.normalise();
        Ok(())
    }

    /// The hidden elements of one step, parents first.
    fn arrivals(&mut self, step: usize) -> Result<Vec<Arrival>, Error> {
        let query = self.query;
        let is_new = |at @ (variable, element): Element| {
            element == step && !is_global(query.model, variable) && query.has_gap(at)
        };
        let mut arrivals = Vec::new();
        for element in self.variables.iter().map(|&variable| (variable, step)).filter(|&element| is_new(element)) {
            self.lineage.push(element);
            while let Some((child, factor)) = self.lineage.next(is_new)? {
                let factor = factor.expect("with no clique in the plate, a hidden element has a conditional");
                arrivals.push(Arrival { child, factor, place: self.lineage.place.clone() });
            }
        }
        Ok(arrivals)
    }

    /// Refuses to carry one more element if the mixture would be over the budget.
    fn check_room_for(&self, child: Element) -> Result<(), Error> {
        let (query, mixture) = (self.query, &self.mixture);
        let regimes = mixture.regimes.len() as f64 * query.card(child.0).max(1) as f64;
        let coordinates = mixture.coordinates.len() + if query.is_discrete(child.0) { 0 } else { query.width(child.0) };
        let bytes = regimes * (BYTES_PER_REGIME + 4.0 * (coordinates * (coordinates + 3)) as f64);
        if bytes <= query.distribution.budget as f64 {
            return Ok(());
        }
        let error = intractable(query, mixture.states.iter().copied().chain([child]), regimes, bytes);
        Err(error.with_advice("Draw `samples` for evidence that ends in gaps"))
    }

    /// `P(s, child) = P(s) · P(child | s)`
    fn add_discrete(&mut self, arrival: &Arrival, is_carried: bool) -> Result<(), Error> {
        let Arrival { child, factor, ref place } = *arrival;
        if is_carried {
            self.check_room_for(child)?;
        }
        let conditional = BoundConditional::new(self.query, factor, place, &self.mixture)?;
        let card = self.query.card(child.0);
        let mut row = vec![0.0; card];
        let mut extended = vec![None; if is_carried { self.mixture.regimes.len() * card } else { 0 }];
        for (entry, regime) in self.mixture.regimes.iter().enumerate() {
            let Some(regime) = regime else { continue };
            conditional.probabilities(entry, &regime.reals, &mut row)?;
            self.tally.add_probabilities(self.query, child, &row, regime.probability);
            if is_carried {
                for (place, given_regime) in extended[entry * card..].iter_mut().zip(&row) {
                    let probability = regime.probability * given_regime;
                    *place = (probability > 0.0).then(|| Regime { probability, reals: regime.reals.clone() });
                }
            }
        }
        if is_carried {
            self.mixture.states.push(child);
            self.mixture.cards.push(card);
            self.mixture.regimes = extended;
        }
        Ok(())
    }

    /// In each regime, `E[child] = mean + weights · E[x]` and `Cov[child] = weights · Cov[x] · weightsᵀ + cov`.
    fn add_real(&mut self, arrival: &Arrival, is_carried: bool) -> Result<(), Error> {
        let query = self.query;
        let Arrival { child, factor, ref place } = *arrival;
        if is_carried {
            self.check_room_for(child)?;
        }
        let conditional = BoundConditional::new(query, factor, place, &self.mixture)?;
        if query.model.is_flat(factor) {
            return Err(unbounded(query, child));
        }
        let has_normal_noise = is_gaussian(query, factor);
        let width = query.width(child.0);
        let mut prediction = Prediction::default();
        for (entry, regime) in self.mixture.regimes.iter_mut().enumerate() {
            let Some(regime) = regime else { continue };
            conditional.predict(entry, &regime.reals, &mut prediction)?;
            check_moments(query, child, &prediction, is_carried)?;
            let is_normal = has_normal_noise && (self.mixture.is_normal || !prediction.is_loaded);
            self.tally.add_prediction(query, child, &prediction, is_normal, regime.probability)?;
            if is_carried {
                let reals = Rc::make_mut(&mut regime.reals);
                (0..width).for_each(|i| reals.push(prediction.mean[i], prediction.loadings(i)));
                reals.add_cov(&prediction.noise, width);
            }
        }
        if is_carried {
            self.mixture.coordinates.extend((0..width).map(|coordinate| (child, coordinate)));
            self.mixture.is_normal &= has_normal_noise;
        }
        Ok(())
    }
}

/// Refuses moments that have overflowed. Noise with heavy tails may have no variance, but nothing can follow from that.
fn check_moments(query: &Query<'_>, child: Element, prediction: &Prediction, is_carried: bool) -> Result<(), Error> {
    if prediction.mean.iter().any(|mean| !mean.is_finite()) {
        return Err(beyond_range(query, child, "mean"));
    }
    if prediction.noise.iter().all(|cov| cov.is_finite()) {
        let is_finite = (0..prediction.mean.len()).all(|i| prediction.cov(i, i).is_finite());
        return if is_finite { Ok(()) } else { Err(beyond_range(query, child, "variance")) };
    }
    if !is_carried {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "`{}` has an infinite variance, so what depends on it has no forecast; draw `samples` for evidence that ends in gaps",
        query.name(child)
    )))
}
