//! The default search: an iterated local search of orders.
//!
//! An order of the variables stands for the best graph whose arrows all point forward (Teyssier and Koller, 2005). A *move* takes
//! one variable to the place where the score is highest, which turns, adds and removes any number of arrows round it at once.
//! When no move gains, a few neighbouring variables are shuffled and the moves go on from there. The result is kept unless it
//! is worse (Lee and van Beek, 2017).

use std::collections::VecDeque;
use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::families::{FamilyCache, ScoredFamily, Signature, signature_of};
use super::hill_climbing::{hill_climbing, topological_order};
use super::limits::ArrowLimits;
use super::monitor::Monitor;
use super::score::{Parents, Scorer};
use crate::support::parallel::{Random, stream};

/// How many variables are shuffled. More would take far longer to climb back from, and find no more.
const CLUSTER_SIZES: [usize; 8] = [2, 3, 3, 4, 5, 6, 8, 10];

/// The search goes on from a graph that is up to this much worse, for up to so many perturbations.
const DETOUR_LOSS: f64 = 30.0;
const LONGEST_DETOUR: usize = 16;

/// By default it also ends once its moves have gone through this many families in vain. Only dense graphs come to that.
const MOST_IDLE_WORK: u64 = 500_000_000;

const WORK_TO_A_REPORT: u64 = 1 << 22;

/// A full cache is emptied, and the search ends once that has happened this often.
const MOST_CACHES: usize = 4;

/// A gain counts if it is this many times the rounding.
const REAL_GAIN: f64 = 100.0;

/// An order, and for each variable a family whose parents come before it.
#[derive(Clone)]
struct OrderedGraph {
    order: Vec<usize>,
    positions: Vec<usize>,
    /// For each position, and one more, that of the variables before it.
    signatures: Vec<Signature>,
    families: Vec<ScoredFamily>,
}

impl OrderedGraph {
    fn score(&self) -> f64 {
        self.families.iter().map(|family| family.score).sum()
    }

    fn set_order(&mut self, order: Vec<usize>) {
        self.order = order;
        self.note_positions(0..self.order.len());
    }

    fn shift(&mut self, variable: usize, to: usize) {
        let from = self.positions[variable];
        self.order.remove(from);
        self.order.insert(to, variable);
        self.note_positions(from.min(to)..from.max(to) + 1);
    }

    fn note_positions(&mut self, changed: Range<usize>) {
        for position in changed {
            let variable = self.order[position];
            self.positions[variable] = position;
            self.signatures[position + 1] = self.signatures[position] | signature_of(&[variable]);
        }
    }
}

/// The family that a variable would take if the moved one came before it, and the one that it would take otherwise.
#[derive(Clone, Copy)]
struct Alternative {
    with: ScoredFamily,
    /// `None` if the arrow is required.
    without: Option<ScoredFamily>,
}

struct OrderSearch<'a> {
    cache: FamilyCache<'a>,
    graph: OrderedGraph,
    random: Random,
    rounding: f64,
    /// The variables that a move may help.
    queue: VecDeque<usize>,
    is_queued: Vec<bool>,
    alternatives: Vec<Alternative>,
    /// For each variable, its place among those.
    alternative_of: Vec<Option<u32>>,
    /// For each position, the score if the moved variable goes there, but for a constant.
    scores: Vec<f64>,
    /// How many families the moves have gone through.
    work: u64,
}

impl<'a> OrderSearch<'a> {
    fn new(scorer: &'a Scorer<'a>, limits: &'a ArrowLimits, parents: &Parents, random: Random) -> Self {
        let variables = parents.len();
        let mut cache = FamilyCache::new(scorer, limits);
        let families = (0..variables).map(|child| cache.of_child(child)[0]).collect();
        parents.iter().enumerate().for_each(|(child, parents)| cache.add(child, parents));
        let mut search = Self {
            cache,
            graph: OrderedGraph {
                order: Vec::new(),
                positions: vec![0; variables],
                signatures: vec![0; variables + 1],
                families,
            },
            random,
            rounding: scorer.table.rounding(),
            queue: VecDeque::new(),
            is_queued: vec![false; variables],
            alternatives: Vec::new(),
            alternative_of: vec![None; variables],
            scores: vec![0.0; variables],
            work: 0,
        };
        search.graph.set_order(topological_order(parents));
        for child in 0..variables {
            let least = search.graph.families[child];
            search.cache.explore(&least);
            search.choose_family(child);
            search.enqueue(child);
        }
        search
    }

    fn parents(&self) -> Parents {
        self.graph.families.iter().map(|family| self.cache.parents(family).collect()).collect()
    }

    fn enqueue(&mut self, variable: usize) {
        if !std::mem::replace(&mut self.is_queued[variable], true) {
            self.queue.push_back(variable);
        }
    }

    fn enqueue_family(&mut self, family: ScoredFamily) {
        self.enqueue(family.child.into());
        for parent in self.cache.parents(&family) {
            if !std::mem::replace(&mut self.is_queued[parent], true) {
                self.queue.push_back(parent);
            }
        }
    }

    /// The best known family of a child whose parents come before it, and are not the `excluded` one.
    fn best_family(&self, child: usize, excluded: Option<usize>) -> Option<ScoredFamily> {
        let positions = &self.graph.positions;
        let position = positions[child];
        let suits = |parent: usize| positions[parent] < position && Some(parent) != excluded;
        let earlier = self.graph.signatures[position];
        let mut families = self.cache.of_child(child).iter();
        families.find(|family| family.may_be_within(earlier) && self.cache.parents(family).all(suits)).copied()
    }

    /// Gives a child its best family, and explores near that until no better one turns up.
    fn choose_family(&mut self, child: usize) {
        loop {
            let family = self.best_family(child, None).expect("the order keeps the required arrows");
            self.graph.families[child] = family;
            if !self.cache.explore(&family) {
                return;
            }
        }
    }

    /// Finds the variables that do better with `moved` as a parent than without.
    fn find_alternatives(&mut self, moved: usize) {
        for alternative in self.alternatives.drain(..) {
            self.alternative_of[usize::from(alternative.with.child)] = None;
        }
        let positions = &self.graph.positions;
        for family in self.cache.with_parent(moved) {
            let child = usize::from(family.child);
            if !family.may_be_within(self.graph.signatures[positions[child]] | signature_of(&[moved])) {
                continue;
            }
            let present = &self.graph.families[child];
            let is_possible = |parent: usize| parent == moved || positions[parent] < positions[child];
            if family.score < present.score || !self.cache.parents(family).all(is_possible) {
                continue;
            }
            if let Some(place) = self.alternative_of[child] {
                let best = &mut self.alternatives[place as usize].with;
                if family.score > best.score {
                    *best = *family;
                }
                continue;
            }
            let has_moved = self.cache.parents(present).any(|parent| parent == moved);
            let without = if has_moved { self.best_family(child, Some(moved)) } else { Some(*present) };
            self.alternative_of[child] = Some(self.alternatives.len() as u32);
            self.alternatives.push(Alternative { with: *family, without });
        }
    }

    /// Fills in `scores`, which are -∞ where a required arrow would point backward.
    fn score_positions(&mut self, moved: usize) {
        let positions = &self.graph.positions;
        // The first position at which the moved variable comes after another.
        let after = |other: usize| positions[other] + usize::from(positions[other] < positions[moved]);

        self.scores.fill(0.0);
        for alternative in &self.alternatives {
            let without = alternative.without.map_or(f64::NEG_INFINITY, |family| family.score);
            self.scores[after(alternative.with.child.into())] = without - alternative.with.score;
        }
        let mut loss = 0.0;
        for score in &mut self.scores {
            loss += *score;
            *score = loss;
        }

        // Each family serves from its last parent up to where a better one does.
        let mut end = self.scores.len();
        for family in self.cache.of_child(moved) {
            let Some(last) = end.checked_sub(1) else { break };
            if !family.may_be_within(self.graph.signatures[if last > positions[moved] { end } else { last }]) {
                continue;
            }
            let start = self.cache.parents(family).map(after).max().unwrap_or(0);
            if start < end {
                self.scores[start..end].iter_mut().for_each(|score| *score += family.score);
                end = start;
            }
        }
        self.scores[..end].fill(f64::NEG_INFINITY);
    }

    /// Moves a variable to one of its best positions, at random.
    fn make_move(&mut self, moved: usize) {
        self.work += (self.cache.of_child(moved).len() + self.cache.with_parent(moved).len()) as u64;
        self.find_alternatives(moved);
        self.score_positions(moved);
        let top = crate::math::largest(&self.scores) - self.rounding;
        let ties = self.scores.iter().filter(|&&score| score >= top).count();
        let chosen = self.random.random_range(0..ties as u32) as usize;
        let mut best = (0..self.scores.len()).filter(|&position| self.scores[position] >= top);
        self.graph.shift(moved, best.nth(chosen).expect("it was counted"));

        let mut changed = vec![self.graph.families[moved]];
        self.choose_family(moved);
        for place in 0..self.alternatives.len() {
            let Alternative { with, without } = self.alternatives[place];
            let child = usize::from(with.child);
            let is_later = self.graph.positions[child] > self.graph.positions[moved];
            let family = if is_later { with } else { without.expect("no best position is impossible") };
            if family.id != self.graph.families[child].id {
                changed.push(self.graph.families[child]);
                self.choose_family(child);
            }
        }
        let gain: f64 = changed.iter().map(|old| self.graph.families[usize::from(old.child)].score - old.score).sum();
        if gain > REAL_GAIN * self.rounding {
            for old in changed {
                self.enqueue_family(old);
                self.enqueue_family(self.graph.families[usize::from(old.child)]);
            }
        }
    }

    /// Moves variables until none gains, or the cache is full, or the search is stopped. `report` says whether it is.
    fn climb(&mut self, report: &mut dyn FnMut() -> bool) {
        let mut is_stopped = false;
        while let Some(variable) = self.queue.pop_front() {
            self.is_queued[variable] = false;
            if !is_stopped && !self.cache.is_full() {
                let reports = self.work / WORK_TO_A_REPORT;
                self.make_move(variable);
                is_stopped = self.work / WORK_TO_A_REPORT > reports && report();
            }
        }
    }

    /// Up to `size` variables that arrows connect with `start`, in a random order.
    fn cluster(&mut self, start: usize, size: usize) -> Vec<usize> {
        let mut cluster = Vec::new();
        let mut border = vec![start];
        while cluster.len() < size && !border.is_empty() {
            let variable = border.swap_remove(self.random.random_range(0..border.len() as u32) as usize);
            if cluster.contains(&variable) {
                continue;
            }
            cluster.push(variable);
            border.extend(self.cache.parents(&self.graph.families[variable]));
            let is_present = |family: &&ScoredFamily| self.graph.families[usize::from(family.child)].id == family.id;
            border.extend(
                self.cache.with_parent(variable).iter().filter(is_present).map(|family| usize::from(family.child)),
            );
        }
        cluster.shuffle(&mut self.random);
        cluster
    }

    /// Puts a cluster in its own order, as far as the other arrows allow. All of those stay forward.
    fn perturb(&mut self, cluster: &[usize]) {
        let OrderedGraph { order, families, .. } = &self.graph;
        let mut is_member = vec![false; order.len()];
        cluster.iter().for_each(|&variable| is_member[variable] = true);
        // First comes all that does not descend from the cluster.
        let mut is_placed = vec![false; order.len()];
        let mut new_order = Vec::with_capacity(order.len());
        for &variable in order {
            if !is_member[variable] && self.cache.parents(&families[variable]).all(|parent| is_placed[parent]) {
                is_placed[variable] = true;
                new_order.push(variable);
            }
        }
        let mut path = Vec::new();
        for &variable in cluster {
            path.extend((!is_placed[variable]).then_some(variable));
            while let Some(&last) = path.last() {
                let is_kept =
                    |parent| !(is_member[parent] && is_member[last]) || self.cache.limits.requires(parent, last);
                match self.cache.parents(&families[last]).find(|&parent| !is_placed[parent] && is_kept(parent)) {
                    Some(parent) => path.push(parent),
                    None => {
                        is_placed[last] = true;
                        new_order.extend(path.pop());
                    }
                }
            }
        }
        new_order.extend(order.iter().filter(|&&variable| !is_placed[variable]));
        self.graph.set_order(new_order);
        for &variable in cluster {
            self.cache.look_ahead(variable, cluster[0]);
            self.enqueue_family(self.graph.families[variable]);
            self.choose_family(variable);
        }
    }

    /// Perturbs and climbs, and again nearby while the graph is only a little worse than at first. If it stays worse, that is
    /// undone. Gives the number of perturbations.
    fn improve(&mut self, report: &mut dyn FnMut() -> bool) -> usize {
        self.climb(report);
        let before = self.graph.clone();
        let score = before.score();
        let [mut start, stranger] = [(); 2].map(|()| self.random.random_range(0..before.order.len() as u32) as usize);
        self.cache.look_ahead(start, stranger);
        let mut perturbations = 0;
        while perturbations < LONGEST_DETOUR {
            let size = CLUSTER_SIZES[self.random.random_range(0..CLUSTER_SIZES.len() as u32) as usize];
            let cluster = self.cluster(start, size);
            self.perturb(&cluster);
            self.climb(report);
            perturbations += 1;
            let loss = score - self.graph.score();
            if loss <= self.rounding {
                return perturbations;
            } else if loss > DETOUR_LOSS {
                break;
            }
            start = cluster[0];
        }
        self.graph = before;
        perturbations
    }
}

/// `patience` is the number of perturbations in vain after which it ends.
pub fn order_search(
    scorer: &Scorer<'_>,
    limits: &ArrowLimits,
    seed: u64,
    patience: Option<usize>,
    monitor: &mut Monitor<'_>,
) -> Parents {
    let start = hill_climbing(scorer, limits, false, monitor);
    if monitor.is_stopped {
        return start;
    }
    // A few variables have few orders.
    let variables = limits.variables();
    let most_idle = patience.unwrap_or((1000 + 10 * variables).min(10 * variables * variables));
    let most_idle_work = if patience.is_some() { u64::MAX } else { MOST_IDLE_WORK };

    let mut search = OrderSearch::new(scorer, limits, &start, stream(seed, 0));
    let mut record = search.graph.score();
    let mut idle = 0;
    let mut caches = 1;
    for step in 0.. {
        if idle > most_idle || search.work > most_idle_work || monitor.stops_with(step, search.graph.score()) {
            break;
        }
        if search.cache.is_full() {
            caches += 1;
            if caches > MOST_CACHES {
                break;
            }
            search = OrderSearch {
                work: search.work,
                ..OrderSearch::new(scorer, limits, &search.parents(), stream(seed, step))
            };
        }
        let score = search.graph.score();
        idle += search.improve(&mut || monitor.stops_with(step, score));
        if search.graph.score() > record + REAL_GAIN * search.rounding {
            record = search.graph.score();
            idle = 0;
            search.work = 0;
        }
    }
    search.parents()
}
