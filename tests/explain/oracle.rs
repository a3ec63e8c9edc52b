//! A small model written out in full, whose answers come from going through every joint state.

use std::ops::{Add, Mul};

/// A number, and its derivative by one entry.
#[derive(Debug, Clone, Copy)]
pub struct Dual {
    pub value: f64,
    pub slope: f64,
}

impl From<f64> for Dual {
    fn from(value: f64) -> Self {
        Self { value, slope: 0.0 }
    }
}

impl Add for Dual {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, slope: self.slope + other.slope }
    }
}

impl Mul for Dual {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { value: self.value * other.value, slope: self.slope * other.value + self.value * other.slope }
    }
}

impl Dual {
    fn complement(self) -> Self {
        Self { value: 1.0 - self.value, slope: -self.slope }
    }

    /// exp(-self)
    fn weight(self) -> Self {
        let value = (-self.value).exp();
        Self { value, slope: -self.slope * value }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// With rows of this length.
    Conditional(usize),
    NoisyMax(usize),
    NoisyMin(usize),
    NoisyOr,
    Potential,
    Energy,
    Weights,
}

impl Form {
    pub fn row_len(self) -> Option<usize> {
        match self {
            Self::Conditional(length) | Self::NoisyMax(length) | Self::NoisyMin(length) => Some(length),
            _ => None,
        }
    }

    pub fn has_child(self) -> bool {
        self.row_len().is_some() || self == Self::NoisyOr
    }
}

#[derive(Debug, Clone)]
pub struct Slot {
    pub name: String,
    pub form: Form,
    pub values: Vec<f64>,
}

#[derive(Debug, Clone, Default)]
pub struct Factor {
    pub slot: usize,
    pub scope: Vec<usize>,
    /// For `Weights`: the features of each joint state.
    pub features: Vec<Vec<f64>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Known {
    Nothing,
    Seen(usize),
    Set(usize),
    Weighed(Vec<f64>),
}

#[derive(Debug, Clone, Default)]
pub struct Oracle {
    pub names: Vec<String>,
    pub cards: Vec<usize>,
    pub known: Vec<Known>,
    pub slots: Vec<Slot>,
    pub factors: Vec<Factor>,
}

/// Every joint state, the last variable changing fastest.
pub fn joint_states(cards: &[usize]) -> Vec<Vec<usize>> {
    let extend = |all: Vec<Vec<usize>>, &card: &usize| {
        all.iter().flat_map(|states| (0..card).map(move |state| [&states[..], &[state]].concat())).collect()
    };
    cards.iter().fold(vec![Vec::new()], extend)
}

impl Oracle {
    pub fn variable(&mut self, name: impl Into<String>, card: usize, known: Known) -> usize {
        self.names.push(name.into());
        self.cards.push(card);
        self.known.push(known);
        self.names.len() - 1
    }

    pub fn slot(&mut self, name: impl Into<String>, form: Form, values: &[f64]) -> usize {
        self.slots.push(Slot { name: name.into(), form, values: values.to_vec() });
        self.slots.len() - 1
    }

    pub fn factor(&mut self, slot: usize, scope: &[usize]) {
        self.factors.push(Factor { slot, scope: scope.to_vec(), features: Vec::new() });
    }

    fn entry(&self, factor: &Factor, values: &[Dual], states: &[usize]) -> Dual {
        let at = factor.scope.iter().fold(0, |at, &variable| at * self.cards[variable] + states[variable]);
        let (&child, parents) = factor.scope.split_last().unwrap();
        let form = self.slots[factor.slot].form;
        match form {
            _ if form.has_child() && matches!(self.known[child], Known::Set(_)) => 1.0.into(),
            Form::Conditional(_) | Form::Potential => values[at],
            Form::Energy => values[at].weight(),
            Form::Weights => {
                let terms = values.iter().zip(&factor.features[at]).map(|(&weight, &feature)| weight * feature.into());
                terms.fold(Dual::from(0.0), Add::add).weight()
            }
            Form::NoisyOr => {
                let present = parents.iter().zip(&values[1..]).filter(|&(&parent, _)| states[parent] == 1);
                let off = present.fold(values[0].complement(), |off, (_, chance)| off * chance.complement());
                if states[child] == 1 { off.complement() } else { off }
            }
            Form::NoisyMax(levels) | Form::NoisyMin(levels) => {
                let mut rows = vec![0];
                let mut first = 1;
                for &parent in parents {
                    rows.push(first + states[parent]);
                    first += self.cards[parent];
                }
                let winner = if form == Form::NoisyMax(levels) { usize::max } else { usize::min };
                let mut all = joint_states(&vec![levels; rows.len()]);
                all.retain(|draws| draws.iter().copied().reduce(winner) == Some(states[child]));
                let chance = |draws: &Vec<usize>| {
                    rows.iter().zip(draws).map(|(row, draw)| values[row * levels + draw]).fold(1.0.into(), Mul::mul)
                };
                all.iter().map(chance).fold(0.0.into(), Add::add)
            }
        }
    }

    /// Each joint state that the evidence allows, with its weight under these values.
    fn weigh(&self, values: &[Vec<Dual>]) -> Vec<(Vec<usize>, Dual)> {
        let likelihood = |(known, &state): (&Known, &usize)| match known {
            Known::Nothing => 1.0,
            Known::Seen(seen) | Known::Set(seen) => f64::from(*seen == state),
            Known::Weighed(weights) => weights[state],
        };
        let weigh = |states: Vec<usize>| {
            let evidence: f64 = self.known.iter().zip(&states).map(likelihood).product();
            let entries = self.factors.iter().map(|factor| self.entry(factor, &values[factor.slot], &states));
            let weight = (evidence > 0.0).then(|| entries.fold(evidence.into(), Mul::mul))?;
            Some((states, weight))
        };
        joint_states(&self.cards).into_iter().filter_map(weigh).collect()
    }

    fn constants(&self) -> Vec<Vec<Dual>> {
        self.slots.iter().map(|slot| slot.values.iter().map(|&value| value.into()).collect()).collect()
    }

    /// The possible states and their weights, the best first.
    pub fn listing(&self) -> Vec<(Vec<usize>, f64)> {
        let mut all: Vec<_> = self.weigh(&self.constants()).into_iter().map(|(states, w)| (states, w.value)).collect();
        all.retain(|(_, weight)| *weight > 0.0);
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all
    }

    /// `None` if the evidence is impossible.
    pub fn posterior(&self, target: usize) -> Option<Vec<f64>> {
        let mut weights = vec![0.0; self.cards[target]];
        self.listing().iter().for_each(|(states, weight)| weights[states[target]] += weight);
        let total: f64 = weights.iter().sum();
        (total > 0.0).then(|| weights.iter().map(|weight| weight / total).collect())
    }

    /// The values of a slot with one at `value`, and the rest of its row in proportion. `None` if that has no proportions.
    fn moved(&self, slot: usize, index: usize, value: Dual) -> Option<Vec<Dual>> {
        let mut values = self.constants().swap_remove(slot);
        if let Some(length) = self.slots[slot].form.row_len() {
            let others = (0..length).map(|at| index / length * length + at).filter(|&at| at != index);
            let rest: f64 = others.clone().map(|at| values[at].value).sum();
            // An entry of 1 has no derivative where it stands. Once it is lowered, the rest share equally.
            if length == 1 || (rest == 0.0 && value.value == 1.0) {
                return None;
            }
            for at in others {
                let share = if rest > 0.0 { values[at].value / rest } else { 1.0 / (length - 1) as f64 };
                values[at] = value.complement() * share.into();
            }
        }
        values[index] = value;
        Some(values)
    }

    /// P(target = state) with one entry at `value`, and its derivative there. It is NaN if the evidence is impossible.
    pub fn posterior_at(&self, (target, state): (usize, usize), slot: usize, index: usize, value: f64) -> Option<Dual> {
        let mut values = self.constants();
        values[slot] = self.moved(slot, index, Dual { value, slope: 1.0 })?;
        let [mut part, mut total] = [Dual::from(0.0); 2];
        for (states, weight) in self.weigh(&values) {
            total = total + weight;
            part = part + weight * f64::from(states[target] == state).into();
        }
        let posterior = part.value / total.value;
        Some(Dual { value: posterior, slope: (part.slope - posterior * total.slope) / total.value })
    }

    /// Of some variables together.
    pub fn entropy(&self, variables: &[usize]) -> f64 {
        let listing = self.listing();
        let total: f64 = listing.iter().map(|(_, weight)| weight).sum();
        let mut joint = std::collections::BTreeMap::<Vec<usize>, f64>::new();
        for (states, weight) in listing {
            *joint.entry(variables.iter().map(|&variable| states[variable]).collect()).or_default() += weight / total;
        }
        joint.values().map(|p| -p * p.ln()).sum()
    }
}
