//! A claim beside its model: what both do along each axis, and the unrollings that a proof may afford.

use std::cell::Cell;

use super::cases::{Case, Profile};
use super::{Elements, Refutation};
use crate::graph::Graph;
use crate::ir::{Factor, Index, Model};
use crate::plates::elements::{Numbering, work};
use crate::plates::picks::Picks;
use crate::plates::{Unrolling, has_lookup};
use crate::wording::Quoted;

/// Elements and links that one proof may go through: a few seconds, in a macro that is not optimised.
const MOST_WORK: usize = 1_500_000;

/// Which pairs the edge sets have, and what given indices pick. More of either only add links.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wiring {
    /// No pair but the one that the claim names, and every index in its first state. Some data makes just this model.
    Fewest,
    /// The same pairs, with only what is [certain](super::certainty) of indices and ragged rows.
    Certain,
    /// The same pairs, with no given index picking anything.
    Unpicked,
    /// Every pair there is, and every pick.
    All,
}

pub struct Setting<'a> {
    pub model: &'a Model,
    /// The claim's sets as they are written.
    pub written: &'a [&'a [Elements]],
    /// The same, with 0 and 1 for the ends of a pair.
    pub sets: Vec<Vec<Elements>>,
    pub profiles: Vec<Profile>,
    /// For each edge set, whether the claim names its ends.
    is_named: Vec<bool>,
    work_left: Cell<usize>,
}

/// The model in one case.
pub struct Sample<'a> {
    pub numbering: Numbering<'a>,
    pub graph: Graph,
    /// Whether a plate ends before a constant index that the model needs, so that there is no such model.
    pub is_too_short: bool,
    /// The claim's running indices.
    at: Vec<usize>,
}

impl Sample<'_> {
    /// Those that exist.
    pub fn find(&self, elements: &Elements) -> std::ops::Range<usize> {
        match &elements.access {
            Some(access) => self.numbering.find(elements.variable, access, &self.at).map_or(0..0, |at| at..at + 1),
            None => self.numbering.all_of(elements.variable),
        }
    }

    /// The elements of each of the claim's sets, unless some do not exist or are named twice.
    pub fn find_sets<const SETS: usize>(&self, setting: &Setting<'_>) -> Option<[Vec<usize>; SETS]> {
        let mut is_named = vec![false; self.numbering.count()];
        let mut sets = [const { Vec::new() }; SETS];
        for (set, named) in sets.iter_mut().zip(&setting.sets) {
            for found in named.iter().map(|elements| self.find(elements)) {
                if found.is_empty() || found.clone().any(|element| std::mem::replace(&mut is_named[element], true)) {
                    return None;
                }
                set.extend(found);
            }
        }
        Some(sets).filter(|_| !self.is_too_short)
    }

    /// The same elements, with no arrows or cliques.
    pub fn without_links(&self) -> Graph {
        Graph::new((0..self.graph.variables()).map(|element| self.graph.is_given(element)).collect())
    }

    /// Whether a link between two elements spans a place where the cases may have more positions put in.
    pub fn crosses_stretch(&self, setting: &Setting<'_>, cases: &[Case], a: usize, b: usize) -> bool {
        self.numbering.positions(a).any(|(axis, here)| {
            let there = self.numbering.positions(b).find(|other| other.0 == axis).map(|other| other.1);
            // A longer link goes to a constant index or round the ring, and so moves with its other end.
            cases[axis].stretches_after.zip(there).is_some_and(|(cut, there)| {
                (here <= cut) != (there <= cut) && here.abs_diff(there) <= setting.profiles[axis].span
            })
        })
    }
}

impl<'a> Setting<'a> {
    /// Unless it `keeps_bounds`, a plate of fixed length is taken to have any.
    pub fn new(model: &'a Model, written: &'a [&'a [Elements]], keeps_bounds: bool) -> Result<Self, Refutation> {
        let mut sets: Vec<Vec<Elements>> = written.iter().map(|set| set.to_vec()).collect();
        if let Some(picked) = sets.iter().flatten().find(|elements| has_lookup(elements.indices())) {
            let message = format!("an assertion cannot name `{}`, whose index is a variable", picked.text(model));
            return Err(Refutation::new(message, format!("name all of `{}`", model.name_of(picked.variable))));
        }
        let mut is_named = Vec::new();
        for (id, set) in model.edge_sets.iter().enumerate() {
            let named = sets.concat();
            let is_end = |index: &Index| matches!(*index, Index::End(other, _) if other == id);
            is_named.push(named.iter().flat_map(Elements::indices).any(is_end));
            // Any two positions are like any others, unless something tells them apart.
            let is_on_pairs =
                model.variables.iter().any(|variable| !variable.given && variable.axes.contains(&set.pairs));
            if is_on_pairs || is_named[id] && !Profile::of(model, set.axis, &named, false)?.is_symmetric() {
                return Err(Refutation::undecided(format!("it depends on the pairs of `{}`", set.name)));
            }
            for index in sets.iter_mut().flatten().flat_map(|elements| &mut elements.access).flatten() {
                if let Index::End(other, end) = *index
                    && other == id
                {
                    *index = Index::At(end);
                }
            }
        }
        let named = sets.concat();
        let profiles = (0..model.axes.len()).map(|axis| Profile::of(model, axis, &named, keeps_bounds));
        let mut profiles = profiles.collect::<Result<Vec<_>, _>>()?;
        for (set, _) in model.edge_sets.iter().zip(&is_named).filter(|(_, is_named)| **is_named) {
            profiles[set.axis].constants = 2;
        }
        Ok(Self { model, written, sets, profiles, is_named, work_left: Cell::new(MOST_WORK) })
    }

    /// Unrolls the model, unless that is too much work.
    pub fn with_sample<T>(
        &self,
        cases: &[Case],
        wiring: Wiring,
        read: impl FnOnce(&Sample<'_>) -> T,
    ) -> Result<T, Refutation> {
        let mut lengths: Vec<_> = cases.iter().map(|case| case.length).collect();
        let distinct = (wiring == Wiring::Certain).then(|| self.distinct_picks(&mut lengths)).flatten();
        let mut cost = 0_usize;
        for (set, &is_named) in self.model.edge_sets.iter().zip(&self.is_named) {
            let nodes = lengths[set.axis];
            lengths[set.pairs] =
                if wiring == Wiring::All { nodes.saturating_mul(nodes) } else { usize::from(is_named && nodes > 1) };
            cost = cost.saturating_add(lengths[set.pairs]).saturating_add(nodes);
        }
        cost = cost.saturating_add(work(self.model, &lengths));
        self.work_left.set(self.work_left.get().checked_sub(cost).ok_or_else(Refutation::too_large)?);

        let pairs = self.model.edge_sets.iter().map(|set| {
            // Counting from 1 makes (0, 1) the first.
            let nodes = lengths[set.axis];
            (1..=lengths[set.pairs]).map(|pair| [pair / nodes % nodes, pair % nodes]).collect::<Vec<_>>()
        });
        let pairs: Vec<_> = pairs.collect();
        let lacks_pair =
            self.model.edge_sets.iter().zip(&self.is_named).any(|(set, &named)| named && lengths[set.axis] < 2);
        let states_of = |variable: usize| distinct.as_ref().map_or(&[][..], |picks| &picks.states[variable]);
        let unrolling = Unrolling::new(self.model, lengths, pairs.iter().map(Vec::as_slice).collect());
        let numbering = Numbering::new(unrolling.with_states(states_of));
        let at = cases.iter().map(|case| case.at.unwrap_or(0)).collect();
        let lacks_constant = self.profiles.iter().zip(cases).any(|(profile, case)| case.length < profile.constants);
        let is_too_short = lacks_pair || lacks_constant && numbering.without_distribution().is_some();
        let picks = match wiring {
            Wiring::All => Picks::Any,
            Wiring::Unpicked => Picks::Nothing,
            Wiring::Certain if distinct.is_none() => Picks::Nothing,
            Wiring::Certain | Wiring::Fewest => Picks::Stated,
        };
        let is_sure = |factor: &Factor| {
            let mut axes = factor.scope.iter().flat_map(|&variable| &self.model.variables[variable].axes);
            wiring != Wiring::Certain || !axes.any(|&axis| self.may_fall_short(axis))
        };
        Ok(read(&Sample { graph: numbering.graph(picks, is_sure), numbering, is_too_short, at }))
    }

    /// Shortens the plates of a counterexample for as long as `find` still gives one.
    pub fn shortest<T>(&self, cases: &[Case], found: T, find: impl Fn(&[Case]) -> Option<T>) -> (Vec<Case>, T) {
        let mut shortest = (cases.to_vec(), found);
        for (axis, profile) in self.profiles.iter().enumerate() {
            while let Some(shorter) = profile.shorter(shortest.0[axis]).find_map(|case| {
                let mut cases = shortest.0.clone();
                cases[axis] = case;
                find(&cases).map(|found| (cases, found))
            }) {
                shortest = shorter;
            }
        }
        shortest
    }

    /// Whether data decides some links, by the pairs of an edge set or the states of a given index.
    pub fn is_wired_by_data(&self) -> bool {
        !self.model.edge_sets.is_empty() || self.model.given_lookups().next().is_some()
    }

    /// The givens that are indices.
    fn given_indices(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.model.given_lookups().map(|lookup| self.model.name_of(lookup.variable)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Of a claim that the pairs or the given indices may decide.
    pub fn depends_on_wiring(&self) -> Refutation {
        let sets: Vec<_> = self.model.edge_sets.iter().map(|set| &*set.name).collect();
        Self::depends_on([("pairs", sets), ("states", self.given_indices())])
    }

    /// Of one that the given indices or the ragged rows may decide. `None` if there are neither.
    pub fn depends_on_indices_or_rows(&self) -> Option<Refutation> {
        let ragged: Vec<_> = self.model.axes.iter().filter(|axis| axis.per.is_some()).map(|axis| &*axis.name).collect();
        let indices = self.given_indices();
        (!ragged.is_empty() || !indices.is_empty()).then(|| Self::depends_on([("states", indices), ("rows", ragged)]))
    }

    fn depends_on(causes: [(&str, Vec<&str>); 2]) -> Refutation {
        let present = causes.iter().filter(|(_, names)| !names.is_empty());
        let causes: Vec<_> = present.map(|(what, names)| format!("the {what} of {}", Quoted(names.iter()))).collect();
        Refutation::undecided(format!("it depends on {}", causes.join(" and ")))
    }

    /// ``where `t` has length 3 and `t` = 1``
    pub fn place(&self, cases: &[Case]) -> String {
        let lengths: Vec<_> = cases.iter().map(|case| case.length).collect();
        let axes = self.model.axes.iter().zip(cases);
        let at = axes.filter_map(|(axis, case)| Some(format!("`{}` = {}", axis.name, case.at?)));
        let pairs = self.model.edge_sets.iter().zip(&self.is_named).map(|(set, &is_named)| {
            format!("`{}` has {}", set.name, if is_named { "the pair (0, 1)" } else { "no pairs" })
        });
        let indices = self.given_indices().into_iter().map(|name| format!("`{name}` is always 0"));
        place_text(self.model, &lengths, pairs.chain(indices).chain(at))
    }
}

/// ``where `r` has length 2, `c` has length 3 and`` the other facts.
pub fn place_text(model: &Model, lengths: &[usize], others: impl Iterator<Item = String>) -> String {
    let plates = (0..model.axes.len()).filter(|&axis| !model.numbers_pairs(axis));
    let mut facts: Vec<_> =
        plates.map(|axis| format!("`{}` has length {}", model.axes[axis].name, lengths[axis])).chain(others).collect();
    let last = facts.pop().unwrap_or_default();
    if facts.is_empty() { format!("where {last}") } else { format!("where {} and {last}", facts.join(", ")) }
}
