//! PC-stable (Colombo and Maathuis, 2014).
//!
//! From the complete graph, an edge goes if some set of neighbours makes its ends independent. Sets of 0, 1, 2, … variables are
//! tried in turn, and the neighbours change only between those rounds. Two edges a - m - b whose ends are not joined are then a
//! *collider* a -> m <- b unless m helps to separate a from b.

use std::collections::{BTreeMap, BTreeSet};

use super::independence::Tester;
use super::limits::ArrowLimits;
use super::monitor::Monitor;
use super::score::Parents;
use super::table::SearchTable;
use crate::Error;
use crate::structure::pdag::Pdag;

/// A test on fewer rows says little, if gaps in the given columns have taken most of those that the pair has.
const FEWEST_ROWS: f64 = 100.0;

/// The settings of [`StructureSearch::pc`](crate::StructureSearch::pc).
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Pc {
    level: f64,
    most_given: usize,
    is_adjusted: bool,
}

impl Default for Pc {
    fn default() -> Self {
        Self { level: 0.01, most_given: 3, is_adjusted: false }
    }
}

impl Pc {
    /// Two variables count as independent if p is above this; 0.01 by default.
    #[doc(alias = "alpha")]
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// The most variables that a test is given; 3 by default.
    pub fn max_given(self, most_given: usize) -> Self {
        Self { most_given, ..self }
    }

    /// Takes the [adjusted](crate::IndependenceTest::adjusted_freedom) degrees of freedom, which keeps more edges in a sparse table.
    pub fn adjusted_freedom(self) -> Self {
        Self { is_adjusted: true, ..self }
    }

    pub(super) fn check(self) -> Result<(), Error> {
        if self.level > 0.0 && self.level < 1.0 {
            return Ok(());
        }
        Err(Error::setting(format!("`level` must lie between 0 and 1, not {}", self.level)))
    }
}

/// Two edges that meet at `middle`, whose other ends are not joined.
pub struct Triple {
    pub ends: [usize; 2],
    pub middle: usize,
    /// What the tests say.
    pub is_collider: bool,
    /// How much ln p of the ends falls once the middle is given.
    strength: f64,
}

/// A graph, and what the tests say that it could not follow.
pub struct PcGraph {
    pub parents: Parents,
    pub broken: Vec<Triple>,
    /// Edges that the limits allow only in a direction that would close a cycle.
    pub dropped: Vec<[usize; 2]>,
}

enum Verdict {
    Joined,
    Separated(Vec<usize>),
    /// Each is the other, under other names or units.
    Copy,
}

struct Skeleton<'a> {
    tester: Tester<'a>,
    limits: &'a ArrowLimits,
    settings: Pc,
    /// Of each variable, in rising order.
    neighbours: Vec<Vec<usize>>,
    /// What separated each pair, the lower first, unless that was the empty set.
    separators: BTreeMap<[usize; 2], Vec<usize>>,
    /// The pairs that are one column under two names, both ways round.
    copies: BTreeSet<[usize; 2]>,
}

/// Moves rising positions below `count` on to the next such list. False after the last.
fn next_subset(positions: &mut [usize], count: usize) -> bool {
    let size = positions.len();
    let Some(last) = (0..size).rfind(|&at| positions[at] + size - at < count) else { return false };
    let first = positions[last] + 1;
    positions[last..].iter_mut().zip(first..).for_each(|(position, next)| *position = next);
    true
}

impl Skeleton<'_> {
    fn judge(&self, tester: &mut Tester<'_>, [a, b]: [usize; 2], size: usize) -> Verdict {
        if self.limits.requires(a, b) || self.limits.requires(b, a) {
            return Verdict::Joined;
        }
        let ln_level = self.settings.level.ln();
        for (end, other) in [(a, b), (b, a)] {
            // A variable is independent of everything given its own copy.
            let is_copy =
                |variable: usize| self.copies.contains(&[variable, a]) || self.copies.contains(&[variable, b]);
            let neighbours = self.neighbours[end].iter().copied().take_while(|_| size > 0);
            let pool: Vec<_> = neighbours.filter(|&variable| variable != other && !is_copy(variable)).collect();
            let mut positions: Vec<_> = (0..size).collect();
            let mut has_next = size <= pool.len();
            let mut given = Vec::with_capacity(size);
            while has_next {
                given.clear();
                given.extend(positions.iter().map(|&position| pool[position]));
                has_next = next_subset(&mut positions, pool.len());
                if end == b && given.iter().all(|variable| self.neighbours[a].binary_search(variable).is_ok()) {
                    continue;
                }
                let dependence = tester.test(a, b, &given, ln_level);
                if dependence.ln_p(self.settings.is_adjusted) <= ln_level {
                    if size == 0 && dependence.is_copy {
                        return Verdict::Copy;
                    }
                } else if dependence.rows >= FEWEST_ROWS
                    || 2.0 * dependence.rows >= tester.test(a, b, &[], ln_level).rows
                {
                    return Verdict::Separated(given);
                }
            }
        }
        Verdict::Joined
    }

    /// Tests each edge given sets of one size.
    fn thin(&mut self, size: usize, monitor: &mut Monitor<'_>) {
        // With nothing given an edge takes one test, so a job has all those of a variable.
        let length = if size == 0 { usize::MAX } else { 1 };
        let mut jobs = Vec::new();
        for (a, neighbours) in self.neighbours.iter().enumerate() {
            jobs.extend(neighbours[neighbours.partition_point(|&b| b < a)..].chunks(length).map(|others| (a, others)));
        }
        let judge = |job: usize| {
            let (a, others) = jobs[job];
            let mut tester = self.tester.clone();
            let verdicts = others.iter().map(|&b| ([a, b], self.judge(&mut tester, [a, b], size)));
            verdicts
                .filter(|(_, verdict)| !matches!(verdict, Verdict::Separated(given) if given.is_empty()))
                .collect::<Vec<_>>()
        };
        let verdicts = monitor.run_all(jobs.len(), judge);
        self.neighbours.iter_mut().for_each(Vec::clear);
        for ([a, b], verdict) in verdicts.into_iter().flatten() {
            match verdict {
                Verdict::Separated(given) => {
                    self.separators.insert([a, b], given);
                    continue;
                }
                Verdict::Copy => self.copies.extend([[a, b], [b, a]]),
                Verdict::Joined => {}
            }
            self.neighbours[a].push(b);
            self.neighbours[b].push(a);
        }
    }

    /// Those whose ends the tests have separated.
    fn triples_at(&self, middle: usize) -> Vec<Triple> {
        let mut tester = self.tester.clone();
        let mut triples = Vec::new();
        for (position, &a) in self.neighbours[middle].iter().enumerate() {
            for &b in &self.neighbours[middle][position + 1..] {
                if self.neighbours[a].binary_search(&b).is_ok() || !self.limits.may_join(a, b) {
                    continue;
                }
                let separator = self.separators.get(&[a, b]).map_or(&[][..], Vec::as_slice);
                let is_in_doubt = !separator.contains(&middle);
                // Two weak edges of a chain can pass for independence too. But there the middle adds no dependence.
                let mut ln_p = |given: &[usize]| tester.test(a, b, given, f64::NEG_INFINITY).ln_p(true);
                let strength = if is_in_doubt { ln_p(separator) - ln_p(&[separator, &[middle]].concat()) } else { 0.0 };
                triples.push(Triple { ends: [a, b], middle, is_collider: strength > 0.0, strength });
            }
        }
        triples
    }
}

/// The limits come first, and then the colliders from the strongest down, each unless it goes against what is there.
fn orient(neighbours: &[Vec<usize>], mut triples: Vec<Triple>, limits: &ArrowLimits) -> PcGraph {
    let edges = || neighbours.iter().enumerate().flat_map(|(a, others)| others.iter().map(move |&b| (a, b)));
    let mut graph = Pdag::new(neighbours.len());
    edges().for_each(|(a, b)| graph.add_edge(a, b));
    edges().filter(|&(a, b)| limits.requires(a, b)).for_each(|(a, b)| graph.orient(a, b));
    let mut dropped = Vec::new();
    for (a, b) in edges().filter(|&(a, b)| limits.orients(a, b) && !limits.requires(b, a)) {
        if graph.can_orient(a, b) {
            graph.orient(a, b);
        } else {
            graph.remove_edge(a, b);
            dropped.push([a, b]);
        }
    }
    triples.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    for Triple { ends, middle, .. } in triples.iter().filter(|triple| triple.is_collider) {
        if ends.iter().all(|&end| graph.can_orient(end, *middle)) {
            ends.iter().for_each(|&end| graph.orient(end, *middle));
        }
    }
    let parents = graph.into_dag();
    triples.retain(|triple| triple.is_collider != triple.ends.iter().all(|end| parents[triple.middle].contains(end)));
    PcGraph { parents, broken: triples, dropped }
}

/// If it is stopped, the graph has only the required arrows.
pub fn pc(table: &SearchTable<'_>, limits: &ArrowLimits, settings: Pc, monitor: &mut Monitor<'_>) -> PcGraph {
    let variables = limits.variables();
    let mut skeleton = Skeleton {
        tester: Tester::new(table),
        limits,
        settings,
        neighbours: (0..variables).map(|a| (0..variables).filter(|&b| limits.may_join(a, b)).collect()).collect(),
        separators: BTreeMap::new(),
        copies: BTreeSet::new(),
    };
    for size in 0..=settings.most_given {
        if monitor.is_stopped || skeleton.neighbours.iter().all(|others| others.len() <= size) {
            break;
        }
        skeleton.thin(size, monitor);
    }
    let triples = monitor.run_all(variables, |middle| skeleton.triples_at(middle));
    if monitor.is_stopped {
        return PcGraph { parents: limits.required.clone(), broken: Vec::new(), dropped: Vec::new() };
    }
    orient(&skeleton.neighbours, triples.into_iter().flatten().collect(), limits)
}
