//! Hill climbing and tabu search: each move adds, removes or reverses the arrow that gains most.
//!
//! A move changes one or two families, so only their gains are scored anew. Koller and Friedman, *Probabilistic Graphical
//! Models*, section 18.4.3.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use super::limits::ArrowLimits;
use super::monitor::Monitor;
use super::score::{Parents, Scorer, with, without};

/// Tabu search avoids this many of the latest graphs, and ends after as many moves that find no better one.
const TABU: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Add,
    Remove,
    Reverse,
}

#[derive(Clone, Copy)]
struct Move {
    change: Change,
    parent: usize,
    child: usize,
    gain: f64,
}

/// One variable's family, and those that differ from it by one parent.
struct Neighbourhood {
    score: f64,
    /// For each variable, the score if it is added or removed; -∞ if it may not be.
    toggled: Vec<f64>,
    /// The variables that are worth adding, the best first.
    additions: Vec<usize>,
}

/// For each variable, a bit for each of its ancestors.
struct Ancestors {
    words: usize,
    bits: Vec<u64>,
}

impl Ancestors {
    fn of(parents: &Parents) -> Self {
        let words = parents.len().div_ceil(64);
        let mut ancestors = Self { words, bits: vec![0; words * parents.len()] };
        for child in topological_order(parents) {
            parents[child].iter().for_each(|&parent| ancestors.inherit(child, parent));
        }
        ancestors
    }

    fn contains(&self, ancestor: usize, of: usize) -> bool {
        self.bits[of * self.words + ancestor / 64] >> (ancestor % 64) & 1 == 1
    }

    fn inherit(&mut self, heir: usize, from: usize) {
        for word in 0..self.words {
            self.bits[heir * self.words + word] |= self.bits[from * self.words + word];
        }
        self.bits[heir * self.words + from / 64] |= 1 << (from % 64);
    }

    fn add_arrow(&mut self, parent: usize, child: usize) {
        for heir in 0..self.bits.len() / self.words {
            if heir == child || self.contains(child, heir) {
                self.inherit(heir, parent);
            }
        }
    }
}

/// All variables, parents before children.
pub fn topological_order(parents: &Parents) -> Vec<usize> {
    let mut is_visited = vec![false; parents.len()];
    let mut order = Vec::with_capacity(parents.len());
    let mut path = Vec::new();
    for start in 0..parents.len() {
        if !std::mem::replace(&mut is_visited[start], true) {
            path.push(start);
        }
        while let Some(&last) = path.last() {
            match parents[last].iter().find(|&&parent| !is_visited[parent]) {
                Some(&parent) => {
                    is_visited[parent] = true;
                    path.push(parent);
                }
                None => order.extend(path.pop()),
            }
        }
    }
    order
}

/// A graph's key is the XOR of those of its arrows (Zobrist hashing).
fn key_of(parent: usize, child: usize) -> u64 {
    foldhash::quality::FixedState::default().hash_one((parent, child))
}

struct Climber<'a> {
    scorer: &'a Scorer<'a>,
    limits: &'a ArrowLimits,
    /// A move must gain more than this.
    least_gain: f64,
    parents: Parents,
    ancestors: Ancestors,
    neighbourhoods: Vec<Neighbourhood>,
    key: u64,
    /// The keys of the graphs that are tabu.
    recent: VecDeque<u64>,
}

impl Climber<'_> {
    /// `score` is that of the child's present family.
    fn neighbourhood(&self, child: usize, score: f64) -> Neighbourhood {
        let parents = &self.parents[child];
        let mut toggled = vec![f64::NEG_INFINITY; self.parents.len()];
        let mut additions = Vec::new();
        for (candidate, added) in self.scorer.additions(child, parents, self.limits.candidates(child, parents)) {
            toggled[candidate] = added;
            if added - score > self.least_gain {
                additions.push(candidate);
            }
        }
        additions.sort_by(|&a, &b| toggled[b].total_cmp(&toggled[a]));
        for &parent in parents.iter().filter(|&&parent| !self.limits.requires(parent, child)) {
            toggled[parent] = self.scorer.family(child, &without(parents, parent));
        }
        Neighbourhood { score, toggled, additions }
    }

    fn score(&self) -> f64 {
        self.neighbourhoods.iter().map(|family| family.score).sum()
    }

    fn gain(&self, parent: usize, child: usize) -> f64 {
        let family = &self.neighbourhoods[child];
        family.toggled[parent] - family.score
    }

    fn key_after(&self, Move { change, parent, child, .. }: Move) -> u64 {
        self.key ^ key_of(parent, child) ^ if change == Change::Reverse { key_of(child, parent) } else { 0 }
    }

    /// Whether it makes no cycle, and no graph that is tabu.
    fn is_legal(&self, step: Move) -> bool {
        let Move { parent, child, .. } = step;
        let makes_cycle = match step.change {
            Change::Add => self.ancestors.contains(child, parent),
            Change::Remove => false,
            Change::Reverse => self.parents[child].iter().any(|&other| self.ancestors.contains(parent, other)),
        };
        !makes_cycle && (self.recent.is_empty() || !self.recent.contains(&self.key_after(step)))
    }

    /// Of moves that gain the same but for rounding, the first wins.
    fn best_move(&self) -> Option<Move> {
        let rounding = self.scorer.table.rounding();
        let mut best = None;
        let mut to_beat = self.least_gain;
        for (child, family) in self.neighbourhoods.iter().enumerate() {
            for &parent in &family.additions {
                let step = Move { change: Change::Add, parent, child, gain: self.gain(parent, child) };
                if step.gain <= to_beat {
                    break;
                }
                if self.is_legal(step) {
                    to_beat = step.gain + rounding;
                    best = Some(step);
                }
            }
            for &parent in &self.parents[child] {
                let removal = Move { change: Change::Remove, parent, child, gain: self.gain(parent, child) };
                let reversal =
                    Move { change: Change::Reverse, gain: removal.gain + self.gain(child, parent), ..removal };
                for step in [removal, reversal] {
                    if step.gain > to_beat && self.is_legal(step) {
                        to_beat = step.gain + rounding;
                        best = Some(step);
                    }
                }
            }
        }
        best
    }

    /// A new arrow often gains the same either way. It then points at the end that could gain more from a further parent.
    fn turned_if_better(&self, step: Move) -> Move {
        let turned = Move { parent: step.child, child: step.parent, gain: self.gain(step.child, step.parent), ..step };
        let is_tied = (turned.gain - step.gain).abs() <= self.scorer.table.rounding();
        if step.change != Change::Add || !is_tied || turned.gain <= self.least_gain || !self.is_legal(turned) {
            return step;
        }
        let prospect = |Move { parent, child, .. }: Move| {
            let parents = with(&self.parents[child], parent);
            let mut candidates = self.limits.candidates(child, &parents);
            candidates.retain(|&other| self.gain(other, child) > 0.0);
            let score = self.neighbourhoods[child].toggled[parent];
            self.scorer.additions(child, &parents, candidates).iter().map(|added| added.1 - score).fold(0.0, f64::max)
        };
        if prospect(turned) > prospect(step) + self.scorer.table.rounding() { turned } else { step }
    }

    fn toggle(&mut self, parent: usize, child: usize) {
        let parents = &self.parents[child];
        self.parents[child] = if parents.contains(&parent) { without(parents, parent) } else { with(parents, parent) };
        self.neighbourhoods[child] = self.neighbourhood(child, self.neighbourhoods[child].toggled[parent]);
    }

    fn apply(&mut self, step: Move) {
        self.key = self.key_after(step);
        self.toggle(step.parent, step.child);
        if step.change == Change::Reverse {
            self.toggle(step.child, step.parent);
        }
        match step.change {
            Change::Add => self.ancestors.add_arrow(step.parent, step.child),
            _ => self.ancestors = Ancestors::of(&self.parents),
        }
    }
}

/// Climbs from the required arrows. With `is_tabu` it then goes on downhill, in search of a higher top.
pub fn hill_climbing(scorer: &Scorer<'_>, limits: &ArrowLimits, is_tabu: bool, monitor: &mut Monitor<'_>) -> Parents {
    let rounding = scorer.table.rounding();
    let mut climber = Climber {
        scorer,
        limits,
        least_gain: if is_tabu { f64::MIN } else { rounding },
        parents: limits.required.clone(),
        ancestors: Ancestors::of(&limits.required),
        neighbourhoods: Vec::new(),
        key: 0,
        recent: VecDeque::new(),
    };
    let first = |child: usize| climber.neighbourhood(child, scorer.family(child, &limits.required[child]));
    climber.neighbourhoods = monitor.run_all(limits.variables(), first);

    let mut best_score = climber.score();
    // The best graph, while the present one is not.
    let mut best = None;
    let mut idle_moves = 0;
    for number in 0.. {
        if idle_moves == TABU || monitor.stops_with(number, best_score) {
            break;
        }
        let Some(step) = climber.best_move().map(|step| climber.turned_if_better(step)) else { break };
        if step.gain <= rounding && best.is_none() {
            best = Some(climber.parents.clone());
        }
        if is_tabu {
            climber.recent.truncate(TABU - 1);
            climber.recent.push_front(climber.key);
        }
        climber.apply(step);
        let score = climber.score();
        if best.is_none() || score > best_score + 10.0 * rounding {
            best_score = score;
            best = None;
            idle_moves = 0;
        } else {
            idle_moves += 1;
        }
    }
    best.unwrap_or(climber.parents)
}
