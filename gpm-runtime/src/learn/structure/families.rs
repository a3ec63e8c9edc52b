//! The families that a search of orders has scored and may still want.
//!
//! Under an order, each variable takes its best family whose parents all come before it. A family that scores no better than
//! one with some of its parents is thus never taken, and is not kept. Families are scored only near those that were taken.

use foldhash::HashSet;

use super::limits::ArrowLimits;
use super::score::{Scorer, with, without};

/// With more entries in its lists than this, about 100 MB, the cache is full.
const MOST_KEPT: usize = 3 << 20;

/// A position in the cache.
pub type FamilyId = u32;

/// What the scans read of a family.
#[derive(Clone, Copy)]
pub struct ScoredFamily {
    pub score: f64,
    /// Of its parents.
    signature: Signature,
    pub id: FamilyId,
    /// Where its parents are in the list of all.
    start: u32,
    length: u16,
    pub child: u16,
}

pub struct FamilyCache<'a> {
    pub scorer: &'a Scorer<'a>,
    pub limits: &'a ArrowLimits,
    parents: Vec<u16>,
    /// By id, whether the families near it have been scored.
    is_explored: Vec<bool>,
    /// The families of each child, the best first.
    of_child: Vec<Vec<ScoredFamily>>,
    /// The families in which each variable is a parent.
    with_parent: Vec<Vec<ScoredFamily>>,
    /// Each child and set of parents to which every other parent has been tried.
    extended: HashSet<(usize, Vec<usize>)>,
}

/// A bit for each variable of a set, modulo 64. It shows at once that most sets are not within another.
pub type Signature = u64;

pub fn signature_of(variables: &[usize]) -> Signature {
    variables.iter().fold(0, |bits, variable| bits | 1 << (variable % 64))
}

impl ScoredFamily {
    /// False only if some parent is not in the set.
    #[inline]
    pub fn may_be_within(&self, set: Signature) -> bool {
        self.signature & !set == 0
    }
}

impl<'a> FamilyCache<'a> {
    /// It has each variable's family of only its required parents.
    pub fn new(scorer: &'a Scorer<'a>, limits: &'a ArrowLimits) -> Self {
        let mut cache = Self {
            scorer,
            limits,
            parents: Vec::new(),
            is_explored: Vec::new(),
            of_child: vec![Vec::new(); limits.variables()],
            with_parent: vec![Vec::new(); limits.variables()],
            extended: HashSet::default(),
        };
        for (child, parents) in limits.required.iter().enumerate() {
            cache.add(child, parents);
        }
        cache
    }

    pub fn is_full(&self) -> bool {
        self.is_explored.len() + self.parents.len() + 4 * self.extended.len() > MOST_KEPT
    }

    #[inline]
    pub fn parents(&self, family: &ScoredFamily) -> impl Iterator<Item = usize> + Clone + use<'_> {
        self.parents[family.start as usize..][..family.length.into()].iter().map(|&parent| parent.into())
    }

    pub fn of_child(&self, child: usize) -> &[ScoredFamily] {
        &self.of_child[child]
    }

    pub fn with_parent(&self, parent: usize) -> &[ScoredFamily] {
        &self.with_parent[parent]
    }

    pub fn add(&mut self, child: usize, parents: &[usize]) {
        self.keep(child, parents, self.scorer.family(child, parents));
    }

    fn keep(&mut self, child: usize, parents: &[usize], score: f64) {
        let signature = signature_of(parents);
        let rounding = self.scorer.table.rounding();
        let families = &self.of_child[child];
        let rivals = &families[..families.partition_point(|family| family.score >= score - rounding)];
        let is_subset = |family: &ScoredFamily| {
            family.may_be_within(signature) && self.parents(family).all(|parent| parents.contains(&parent))
        };
        if rivals.iter().any(is_subset) {
            return;
        }
        let family = ScoredFamily {
            score,
            signature,
            id: self.is_explored.len() as FamilyId,
            start: self.parents.len() as u32,
            length: parents.len() as u16,
            child: child as u16,
        };
        let rank = rivals.partition_point(|rival| rival.score >= score);
        self.of_child[child].insert(rank, family);
        self.is_explored.push(false);
        for &parent in parents {
            self.parents.push(parent as u16);
            self.with_parent[parent].push(family);
        }
    }

    /// Scores the families with one parent more, one fewer, or one exchanged. False if that had been done, or there is no room.
    pub fn explore(&mut self, family: &ScoredFamily) -> bool {
        if self.is_full() || std::mem::replace(&mut self.is_explored[family.id as usize], true) {
            return false;
        }
        let child = family.child.into();
        let parents: Vec<_> = self.parents(family).collect();
        for &parent in &parents {
            if !self.limits.requires(parent, child) {
                self.extend(child, without(&parents, parent), None);
            }
        }
        self.extend(child, parents, Some(family.score));
        true
    }

    /// Two parents may gain together where neither does alone. This scores the pairs that have the `candidate`.
    pub fn look_ahead(&mut self, child: usize, candidate: usize) {
        let required = &self.limits.required[child];
        if self.limits.candidates(child, required).contains(&candidate)
            && self.scorer.can_add(child, required, candidate)
        {
            self.extend(child, with(required, candidate), None);
        }
    }

    /// Keeps a family, and those that gain by one more parent.
    fn extend(&mut self, child: usize, parents: Vec<usize>, score: Option<f64>) {
        if !self.extended.insert((child, parents.clone())) {
            return;
        }
        let score = score.unwrap_or_else(|| self.scorer.family(child, &parents));
        self.keep(child, &parents, score);
        for (candidate, added) in self.scorer.additions(child, &parents, self.limits.candidates(child, &parents)) {
            if added > score {
                self.keep(child, &with(&parents, candidate), added);
            }
        }
    }
}
