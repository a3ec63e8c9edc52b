//! What a forecast carries: for each joint state s of some discrete elements, P(s) and the moments of some real ones.

use std::rc::Rc;

use gpm_core::family::{advance, entries, strides};

use crate::infer::gaussian::multifrontal::Coordinate;
use crate::infer::query::Element;
use crate::math::square_root::RootMoments;

/// What holds in one joint state that is possible.
#[derive(Debug, Clone)]
pub struct Regime {
    pub probability: f64,
    pub reals: Rc<RootMoments>,
}

#[derive(Debug, Clone)]
pub struct Mixture {
    pub states: Vec<Element>,
    pub cards: Vec<usize>,
    pub coordinates: Vec<Coordinate>,
    /// One for each joint state, the last changing fastest.
    pub regimes: Vec<Option<Regime>>,
    /// Whether in each regime the coordinates are normal, so that their moments are all there is to know.
    pub is_normal: bool,
}

impl Mixture {
    /// With no probability yet.
    pub fn empty(states: Vec<Element>, cards: Vec<usize>, coordinates: Vec<Coordinate>) -> Self {
        Self { regimes: vec![None; entries(&cards)], states, cards, coordinates, is_normal: true }
    }

    /// Adds one more way to be in a joint state.
    pub fn add(&mut self, entry: usize, new: Regime) {
        let Some(old) = &mut self.regimes[entry] else {
            self.regimes[entry] = (new.probability > 0.0).then_some(new);
            return;
        };
        let total = old.probability + new.probability;
        if new.probability > 0.0 && !Rc::ptr_eq(&old.reals, &new.reals) && old.reals != new.reals {
            Rc::make_mut(&mut old.reals).mix(old.probability / total, &new.reals, new.probability / total);
            self.is_normal = false;
        }
        old.probability = total;
    }

    /// Sums and integrates out every element but those that are `kept`.
    pub fn retain(&mut self, is_kept: impl Fn(Element) -> bool) {
        for position in (0..self.coordinates.len()).rev() {
            if !is_kept(self.coordinates[position].0) {
                self.coordinates.remove(position);
                self.regimes.iter_mut().flatten().for_each(|regime| Rc::make_mut(&mut regime.reals).remove(position));
            }
        }
        self.is_normal |= self.coordinates.is_empty();
        if self.states.iter().all(|&state| is_kept(state)) {
            return;
        }

        let axes: Vec<_> = (0..self.states.len()).filter(|&axis| is_kept(self.states[axis])).collect();
        let states = axes.iter().map(|&axis| self.states[axis]).collect();
        let cards = axes.iter().map(|&axis| self.cards[axis]).collect();
        let mut summed = Self::empty(states, cards, std::mem::take(&mut self.coordinates));
        summed.is_normal = self.is_normal;
        let mut joint_state = vec![0; self.cards.len()];
        for regime in self.regimes.drain(..) {
            if let Some(regime) = regime {
                summed.add(axes.iter().fold(0, |entry, &axis| entry * self.cards[axis] + joint_state[axis]), regime);
            }
            advance(&mut joint_state, &self.cards);
        }
        *self = summed;
    }

    /// Takes out the rounding of the total, which would add up over many steps.
    pub fn normalise(&mut self) {
        let total: f64 = self.regimes.iter().flatten().map(|regime| regime.probability).sum();
        self.regimes.iter_mut().flatten().for_each(|regime| regime.probability /= total);
    }

    /// How to read one element's state from the number of a joint state, if it is carried.
    pub fn digit(&self, element: Element) -> Option<Digit> {
        let axis = self.states.iter().position(|&state| state == element)?;
        Some(Digit { stride: strides(&self.cards)[axis], card: self.cards[axis] })
    }

    pub fn position(&self, coordinate: Coordinate) -> Option<usize> {
        self.coordinates.iter().position(|&carried| carried == coordinate)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Digit {
    stride: usize,
    card: usize,
}

impl Digit {
    pub fn of(self, entry: usize) -> usize {
        entry / self.stride % self.card
    }
}
