//! The free parameters of cliques that overlap, and so can trade values without changing their product.
//!
//! The logarithm of a table is a sum of *interactions*: for each subset of its elements, and each joint state of that in
//! which no element is in its first state, a coefficient times the indicator of that state. Different interactions are
//! linearly independent, and Z absorbs those of givens alone.
//!
//! A table that is used once has every interaction of its subsets to itself. In one that is tied, each coefficient multiplies
//! a sum of interactions, one from each use. Those count for the rank of the sums, by Gaussian elimination.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use crate::family::{advance, entries};
use crate::ir::{Extent, Factor, Family, Index, Model, Role, VariableId};
use crate::plates::{Unrolling, has_lookup};

/// A tied table is not looked into if its entries times its uses are more than this.
const MOST_TERMS: usize = 1 << 16;
/// Elimination is exact in the integers modulo a prime. One this large divides no determinant of such small numbers.
const PRIME: u64 = (1 << 31) - 1;

/// A variable, and the number of one of its elements.
type Element = (VariableId, usize);

/// A subset's number, and the number of one of its joint states.
type Interaction = (usize, usize);

/// How often each interaction is in a sum.
type Sum = BTreeMap<Interaction, u64>;

/// The cliques that have been counted so far.
#[derive(Debug)]
pub struct Interactions<'a> {
    model: &'a Model,
    /// For each slot.
    users: Vec<Vec<&'a Factor>>,
    plates: Unrolling<'a>,
    /// The subsets of the tables that are used once.
    covered: HashSet<Vec<Element>>,
    /// A number for each subset that some sum has.
    numbers: HashMap<Vec<Element>, usize>,
    /// For each of those, whether it is covered.
    is_covered: Vec<bool>,
    /// Independent sums, without what is covered. Each is under its first interaction.
    basis: BTreeMap<Interaction, Sum>,
}

/// Lengths at which the count is that of any longer plates: a plate's own where it is short or some table is untied along
/// it, and else long enough to have two ends and a middle.
fn telling_lengths(model: &Model) -> Vec<usize> {
    let indices = model.factors.iter().flat_map(|factor| factor.repeat.accesses.iter().flatten());
    let reaches = indices.map(|index| match *index {
        Index::Offset(_, offset) => offset.unsigned_abs(),
        Index::At(position) => position + 1,
        Index::End(..) | Index::Lookup(_) => 0,
    });
    let reach = reaches.chain(model.variables.iter().map(|variable| variable.given_first)).max().unwrap_or(0);
    let enough = reach.saturating_mul(4).saturating_add(2);
    let length = |axis: usize| match model.axes[axis].bound {
        Some(Extent::Fixed(length)) if model.slots.iter().any(|slot| slot.untied.contains(&axis)) => length,
        Some(Extent::Fixed(length)) => length.min(enough),
        _ => enough,
    };
    (0..model.axes.len()).map(length).collect()
}

impl<'a> Interactions<'a> {
    /// Before any clique is counted.
    pub fn new(model: &'a Model) -> Self {
        let mut users = vec![Vec::new(); model.slots.len()];
        model.factors.iter().for_each(|factor| users[factor.slot].push(factor));
        Self {
            model,
            users,
            plates: Unrolling::new(model, telling_lengths(model), Vec::new()),
            covered: HashSet::new(),
            numbers: HashMap::new(),
            is_covered: Vec::new(),
            basis: BTreeMap::new(),
        }
    }

    /// The free parameters that a factor's slot adds, if it is a clique with a parameter for each joint state. `None` too if
    /// the data decides where it applies, or its uses are too many to list.
    pub fn add(&mut self, factor: &Factor) -> Option<usize> {
        let model = self.model;
        let users = self.users[factor.slot].clone();
        let cards = self.cards(factor);
        let is_table = matches!(model.family_of(factor), Family::Table | Family::Energy);
        let is_listable = |user: &&Factor| self.cards(user) == cards && self.is_listable(user);
        if factor.role != Role::Potential || !is_table || cards.contains(&0) || !users.iter().all(is_listable) {
            return None;
        }

        let mut uses_by_copy: BTreeMap<Vec<Option<usize>>, Vec<Vec<Element>>> = BTreeMap::new();
        for user in users {
            self.plates.for_each_instance(user, |at, elements| {
                let ties = model.slots[user.slot].untied.iter().zip(&user.repeat.ties);
                let copy = ties.map(|(&axis, &index)| self.plates.position(axis, index, at)).collect();
                let scope = user.scope.iter().copied().zip(elements.iter().copied()).collect();
                uses_by_copy.entry(copy).or_default().push(scope);
            });
        }
        let (single, tied): (Vec<_>, Vec<_>) = uses_by_copy.into_values().partition(|uses| uses.len() == 1);
        if tied.iter().map(Vec::len).sum::<usize>().saturating_mul(entries(&cards)) > MOST_TERMS {
            return None;
        }

        let rank_before = self.basis.len();
        let own = self.cover(single.into_iter().flatten());
        for uses in &tied {
            self.add_tied(uses, &cards);
        }
        Some(own + self.basis.len() - rank_before)
    }

    fn cards(&self, factor: &Factor) -> Vec<usize> {
        factor.scope.iter().map(|&variable| self.card(variable)).collect()
    }

    fn card(&self, variable: VariableId) -> usize {
        self.model.variables[variable].states().count()
    }

    /// Whether the model alone says where a factor applies, and with which copy of its table.
    fn is_listable(&self, factor: &Factor) -> bool {
        let model = self.model;
        let untied = &model.slots[factor.slot].untied;
        let is_bounded = |&axis: &usize| matches!(model.axes[axis].bound, Some(Extent::Fixed(_)));
        let lengths: Vec<_> = factor.repeat.axes.iter().map(|&axis| self.plates.lengths[axis]).collect();
        let copies: Vec<_> = untied.iter().map(|&axis| self.plates.lengths[axis]).collect();
        untied.iter().all(is_bounded)
            && !factor.repeat.accesses.iter().any(|access| has_lookup(access))
            && !factor.repeat.axes.iter().any(|&axis| model.numbers_pairs(axis))
            && entries(&lengths) <= entries(&copies).max(MOST_TERMS)
    }

    fn are_given(&self, subset: &[Element]) -> bool {
        let variables = &self.model.variables;
        subset.iter().all(|&(variable, element)| variables[variable].given || element < variables[variable].given_first)
    }

    /// Takes in tables that are used once. Gives the interactions of their subsets that were not covered yet.
    fn cover(&mut self, scopes: impl Iterator<Item = Vec<Element>>) -> usize {
        let mut count = 0;
        let mut touches_sums = false;
        for mut scope in scopes {
            scope.retain(|&(variable, _)| self.card(variable) > 1);
            scope.sort_unstable();
            scope.dedup();
            let twos = vec![2; scope.len()];
            let mut is_chosen = vec![0; scope.len()];
            while advance(&mut is_chosen, &twos) {
                let subset: Vec<_> = (0..scope.len()).filter(|&at| is_chosen[at] == 1).map(|at| scope[at]).collect();
                if self.are_given(&subset) || self.covered.contains(&subset) {
                    continue;
                }
                count += subset.iter().map(|&(variable, _)| self.card(variable) - 1).product::<usize>();
                if let Some(&number) = self.numbers.get(&subset) {
                    self.is_covered[number] = true;
                    touches_sums = true;
                }
                self.covered.insert(subset);
            }
        }
        if touches_sums {
            std::mem::take(&mut self.basis).into_values().for_each(|sum| self.eliminate(sum));
        }
        count
    }

    /// Takes in the sums of one table that is used over each of these scopes.
    fn add_tied(&mut self, uses: &[Vec<Element>], cards: &[usize]) {
        let mut states = vec![0; cards.len()];
        while advance(&mut states, cards) {
            let mut sum = Sum::new();
            for scope in uses {
                if let Some(interaction) = self.interaction(scope, &states) {
                    *sum.entry(interaction).or_default() += 1;
                }
            }
            self.eliminate(sum);
        }
    }

    /// That of the elements whose states are not the first. `None` if they are givens, or one would need two states.
    fn interaction(&mut self, scope: &[Element], states: &[usize]) -> Option<Interaction> {
        let mut findings: Vec<_> = scope.iter().copied().zip(states).filter(|&(_, &state)| state > 0).collect();
        findings.sort_unstable();
        findings.dedup();
        let subset: Vec<_> = findings.iter().map(|&(element, _)| element).collect();
        if self.are_given(&subset) || subset.windows(2).any(|pair| pair[0] == pair[1]) {
            return None;
        }
        let joint_state =
            findings.iter().fold(0, |number, &((variable, _), state)| number * self.card(variable) + state);
        let number = *self.numbers.entry(subset).or_insert_with_key(|subset| {
            self.is_covered.push(self.covered.contains(subset));
            self.is_covered.len() - 1
        });
        Some((number, joint_state))
    }

    /// Adds to the basis whatever of a sum neither that nor the covered subsets give.
    fn eliminate(&mut self, mut sum: Sum) {
        sum.retain(|&(subset, _), _| !self.is_covered[subset]);
        while let Some((&first, &lead)) = sum.first_key_value() {
            let pivot = match self.basis.entry(first) {
                Entry::Occupied(pivot) => pivot.into_mut(),
                Entry::Vacant(place) => {
                    place.insert(sum);
                    return;
                }
            };
            // sum = the pivot's lead · sum - lead · pivot
            let pivot_lead = pivot[&first];
            sum.values_mut().for_each(|count| *count = *count * pivot_lead % PRIME);
            for (&interaction, count) in &*pivot {
                let entry = sum.entry(interaction).or_default();
                *entry = (*entry + (PRIME - lead) * count) % PRIME;
            }
            sum.retain(|_, count| *count != 0);
        }
    }
}
