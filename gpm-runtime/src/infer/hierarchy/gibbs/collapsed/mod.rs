//! Collapsed Gibbs sampling: states are drawn one by one, with their Beta and Dirichlet rows integrated out.
//!
//! Given all other instances, an instance whose row is r and whose child is in state o has the probability
//!
//! ```text
//! (count[r, o] + alpha[r, o]) / Σ over o of the same
//! ```
//!
//! An element's conditional is the product of that over its instances. As its own state varies, each instance goes through a
//! *line* of its table. Counts and totals lie in *slots*, which are handed out so that a line's are side by side in vectors
//! (`layout`). The draws are in `sweep`.
//!
//! Griffiths and Steyvers (2004), "Finding scientific topics".

mod layout;
mod sweep;

use gpm_core::ir::{Family, VariableId};

use super::blanket::Scorer;
use crate::Error;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::{Element, Query};
use crate::support::parallel::Random;

const LANES: usize = 8;
/// The slot of an entry that has no hidden row.
const NONE: u32 = u32::MAX;

/// One vector of slots, which fills a cache line.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
struct Slots {
    counts: [i32; LANES],
    alphas: [f32; LANES],
}

/// The slots of one chain.
#[derive(Clone, Default)]
pub struct Counts {
    vectors: Vec<Slots>,
    /// Each slot's alpha in full.
    alphas: Vec<f64>,
}

/// One entry of a table: a constant, times a count's share of its total if it has a hidden row.
#[derive(Debug, Clone, Copy)]
struct Entry {
    constant: f64,
    slot: u32,
    total: u32,
}

/// How a line's entries lie among the slots.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// Constants, which are stored as alphas.
    Fixed,
    /// The counts of one row, whose total is the same for every state.
    AlongRow,
    /// One count of each of several rows, with their totals.
    AcrossRows,
    /// Not in vectors.
    Scattered,
}

#[derive(Debug, Clone, Copy)]
struct Line {
    shape: Shape,
    /// The first vector of its counts, and that of its totals.
    counts: u32,
    totals: u32,
    /// Its entry for the first state, and the step to that for the next.
    first: u32,
    stride: u32,
}

/// Another hidden element of an instance, whose state chooses among the lines.
#[derive(Debug, Clone, Copy)]
struct Partner {
    variable: u32,
    element: u32,
    stride: u32,
}

/// One instance of one element.
#[derive(Debug, Clone, Copy)]
struct Incidence {
    /// With every partner in its first state.
    line: u32,
    /// Where its partners end in their list.
    partners_end: u32,
}

/// One hidden element.
#[derive(Debug, Clone, Copy)]
struct Site {
    element: u32,
    /// Where its incidences end in their list.
    incidences_end: u32,
    /// Whether two of its instances may have the same row, so that each must count the ones before it.
    may_repeat: bool,
}

/// The hidden elements of one discrete variable.
#[derive(Default)]
struct Sites {
    variable: VariableId,
    card: usize,
    sites: Vec<Site>,
    incidences: Vec<Incidence>,
    partners: Vec<Partner>,
}

/// One row that is integrated out.
struct Row {
    element: Element,
    family: Family,
    /// One for each field of its prior.
    slots: Vec<u32>,
    total: u32,
}

/// Some states and rows that only tables join.
pub struct Collapsed {
    states: Vec<Sites>,
    rows: Vec<Row>,
    entries: Vec<Entry>,
    lines: Vec<Line>,
    /// With the constants in place, and no counts.
    blank: Counts,
    /// The entries of the instances that have no hidden state.
    certain: Vec<u32>,
    /// Whether some row's prior depends on a hidden variable. That needs the rows to be drawn in each sweep.
    pub has_hidden_prior: bool,
}

impl Counts {
    #[inline]
    fn pseudo_count(&self, slot: u32) -> f64 {
        let slot = slot as usize;
        f64::from(self.vectors[slot / LANES].counts[slot % LANES]) + self.alphas[slot]
    }

    fn set_alpha(&mut self, slot: u32, alpha: f64) {
        let slot = slot as usize;
        self.alphas[slot] = alpha;
        self.vectors[slot / LANES].alphas[slot % LANES] = alpha as f32;
    }

    /// Counts an instance at an entry, or takes one off.
    #[inline]
    fn add(&mut self, entry: Entry, change: i32) {
        if entry.slot != NONE {
            for slot in [entry.slot as usize, entry.total as usize] {
                self.vectors[slot / LANES].counts[slot % LANES] += change;
            }
        }
    }

    fn set_row(&mut self, row: &Row, alphas: &[f64]) {
        row.slots.iter().zip(alphas).for_each(|(&slot, &alpha)| self.set_alpha(slot, alpha));
        self.set_alpha(row.total, alphas.iter().sum());
    }
}

impl Collapsed {
    /// The counts at a point.
    pub fn count(&self, scorer: &mut Scorer<'_>, point: &Point) -> Result<Counts, Error> {
        let mut counts = self.blank.clone();
        self.certain.iter().for_each(|&entry| counts.add(self.entries[entry as usize], 1));
        self.count_hidden(point, &mut counts);
        self.read_priors(scorer, point, &mut counts).map(|()| counts)
    }

    /// Takes the alphas from the rows' priors at a point.
    pub fn read_priors(&self, scorer: &mut Scorer<'_>, point: &Point, counts: &mut Counts) -> Result<(), Error> {
        for row in &self.rows {
            let member = scorer.hierarchy.conditionals.get(row.element).expect("a row has a prior");
            let cohort = scorer.cohort(member);
            counts.set_row(row, scorer.factors[cohort.factor].fields(cohort, member.instance as usize, point)?);
        }
        Ok(())
    }

    /// Draws each row given the states.
    pub fn draw_rows(&self, query: &Query<'_>, counts: &Counts, point: &mut Point, random: &mut Random) {
        let mut fields = Vec::new();
        for &Row { element, family, ref slots, .. } in &self.rows {
            fields.clear();
            fields.extend(slots.iter().map(|&slot| counts.pseudo_count(slot)));
            point.draw_prior(query, element, family, &fields, random);
        }
    }

    /// Draws each state given the rows of a point. Those act as alphas, beside which nothing is counted.
    pub fn draw_states_given_rows(&self, query: &Query<'_>, point: &mut Point, random: &mut Random) {
        let mut rows = self.blank.clone();
        for row in &self.rows {
            match point.reals(query, row.element) {
                &[of_true] if row.family == Family::Beta => rows.set_row(row, &[of_true, 1.0 - of_true]),
                probabilities => rows.set_row(row, probabilities),
            }
        }
        self.draw_uncounted(&mut rows, point, random);
    }
}
