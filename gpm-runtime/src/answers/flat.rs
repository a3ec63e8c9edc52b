//! The marginals of a row, a step or a short sequence, in one list of numbers. [`crate::step::Answer`] writes them.

use std::sync::Arc;

use gpm_core::ir::{Extent, Kind, Model, VariableId};
use gpm_core::step::{Component, Net, Variable};

use super::{Belief, Entry, Posterior};
use crate::evidence::Case;
use crate::family::Poisson;
use crate::family::counts::{CountComponent, CountDistribution};
use crate::step::frame::as_number;

/// The marginals of one variable's elements, one after another. A list that does not apply is empty.
#[derive(Clone, Copy)]
pub struct BeliefView<'a> {
    pub probabilities: &'a [f64],
    pub means: &'a [f64],
    pub covs: &'a [f64],
    pub card: usize,
    pub width: usize,
    /// The numbers of `covs` for one element: a covariance, or only the variances.
    pub spread: usize,
}

impl BeliefView<'_> {
    /// Of one coordinate of an element.
    pub fn variance(self, element: usize, coordinate: usize) -> f64 {
        let step = if self.spread == self.width { 1 } else { self.width + 1 };
        self.covs[element * self.spread + coordinate * step]
    }
}

#[derive(Clone, Copy)]
pub struct Flat<'a> {
    pub model: &'a Model,
    pub numbers: &'a [f64],
    /// 1 for a row or a step.
    pub steps: usize,
}

/// The sizes of each variable.
fn unplaced(model: &Model) -> impl Iterator<Item = Variable> + Clone {
    model.variables.iter().map(|variable| match variable.kind {
        Kind::Discrete(ref states) => Variable { card: states.count(), ..Variable::BLANK },
        Kind::Vector(Extent::Fixed(width)) => Variable { width, ..Variable::BLANK },
        _ => Variable { width: 1, ..Variable::BLANK },
    })
}

/// A variable's sizes and place, as a plan of the model has them: the discrete ones come first.
fn place(model: &Model, id: VariableId) -> Variable {
    let variable = unplaced(model).nth(id).expect("the model has the variable");
    let is_earlier = |&(other, sizes): &(VariableId, Variable)| (sizes.card == 0, other) < (variable.card == 0, id);
    let answer = unplaced(model).enumerate().filter(is_earlier).map(|(_, sizes)| sizes.answer_len()).sum();
    Variable { answer, ..variable }
}

impl<'a> Flat<'a> {
    /// `net` saves a search, if it exists.
    #[inline(always)]
    pub fn belief(self, net: &Net, id: VariableId) -> BeliefView<'a> {
        let Variable { card, width, answer, .. } = if net.exists() { net.variables[id] } else { place(self.model, id) };
        let (probabilities, rest) = self.numbers[answer * self.steps..].split_at(card * self.steps);
        let (means, rest) = rest.split_at(width * self.steps);
        BeliefView {
            probabilities,
            means,
            covs: &rest[..width * width * self.steps],
            card,
            width,
            spread: width * width,
        }
    }

    /// Each part of the mixture of a hidden count, and its variable. The first step is the element `first`.
    pub fn count_parts(self, first: usize) -> impl Iterator<Item = (VariableId, CountComponent)> {
        let start: usize = unplaced(self.model).map(|variable| variable.answer_len()).sum();
        let mixtures = &self.numbers[start * self.steps..];
        let parts_of_step = mixtures.len() / self.steps / Component::MIXTURE_PART;
        let parts = mixtures.as_chunks::<{ Component::MIXTURE_PART }>().0.iter().enumerate();
        parts.filter(|(_, [_, weight, _])| *weight > 0.0).map(move |(at, &[variable, weight, rate])| {
            let distribution = Arc::new(CountDistribution::of(Poisson { rate }));
            (as_number(variable), CountComponent { element: first + at / parts_of_step, weight, distribution })
        })
    }

    /// The same in the general form. Each variable has this `shape`.
    pub fn to_posterior(self, shape: &[usize]) -> Posterior {
        let mut beliefs = Vec::new();
        for id in 0..self.model.variables.len() {
            let BeliefView { probabilities, means, covs, .. } = self.belief(Net::NONE, id);
            let [probabilities, means, covs] = [probabilities, means, covs].map(<[f64]>::to_vec);
            beliefs.push(Belief { probabilities, means, covs, ..Belief::default() });
        }
        self.count_parts(0).for_each(|(id, part)| beliefs[id].counts.push(part));
        let variables = self.model.variables.iter().zip(unplaced(self.model));
        let entry = |((declared, sizes), belief): ((&gpm_core::ir::Variable, Variable), Belief)| {
            let is_uncertain = belief.covs.iter().any(|&cov| cov != 0.0)
                || belief.probabilities.iter().any(|&probability| probability != 0.0 && probability != 1.0);
            let (card, width, kind) = (sizes.card, sizes.width.max(1), declared.kind.clone());
            Entry {
                shape: shape.to_vec(),
                rows: Vec::new(),
                card,
                kind,
                width,
                spread: width * width,
                prior: None,
                has_gaps: is_uncertain,
                belief: belief.into(),
                prediction: None,
            }
        };
        Posterior { entries: variables.zip(beliefs).map(entry).collect(), seen: Case::default() }
    }
}
