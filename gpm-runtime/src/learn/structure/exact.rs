//! The best of all graphs, by dynamic programming over sets of variables (Silander and Myllymäki, 2006).
//!
//! Every graph has a variable without children. So with family(c | S) the best score of c with parents among S,
//!
//! ```text
//! best(S) = max over c in S of best(S - c) + family(c | S - c)
//! ```
//!
//! A set is a number with a bit for each variable.

use super::limits::ArrowLimits;
use super::monitor::Monitor;
use super::scatter::Partialled;
use super::score::{MOST_ENTRIES, Parents, Score, Scorer};
use super::strata::{RowPartition, StateWeights};
use super::table::RowWeights;
use crate::Error;
use crate::math::larger;
use crate::support::parallel::for_each;

/// The tables of this many take about 450 MB, and each further variable more than doubles them.
pub const MOST_EXACT: usize = 22;

/// The sets of categories are shared out by which of this many they hold.
const SHARED_BITS: usize = 10;

const SETS_TO_A_REPORT: usize = 1 << 14;

fn members(set: usize) -> impl Iterator<Item = usize> {
    (0..MOST_EXACT).filter(move |member| set >> member & 1 == 1)
}

/// A set that lacks `child`, with the bits above that one moved down.
fn squeezed(set: usize, child: usize) -> usize {
    let low = (1 << child) - 1;
    set & low | set >> 1 & !low
}

fn widened(set: usize, child: usize) -> usize {
    let low = (1 << child) - 1;
    set & low | (set & !low) << 1
}

struct Exact<'a> {
    scorer: &'a Scorer<'a>,
    limits: &'a ArrowLimits,
    /// The variable of each bit: the categories, and then the reals.
    variables: Vec<usize>,
    categories: usize,
    /// For each child, its allowed parents and its required ones.
    allowed: Vec<usize>,
    required: Vec<usize>,
    /// For each child, its score with each [`squeezed`] set of parents; -∞ if it may not have those.
    families: Vec<Vec<f64>>,
}

/// A step of the walk through the sets of categories.
struct SetOfCategories {
    bits: usize,
    /// Its number of joint states.
    cells: f64,
    /// Without the strata of one row, which no column can split.
    partition: RowPartition,
    /// The weights of those rows. If they weigh the same it has only the first.
    lone_weights: Vec<f64>,
    lone_rows: usize,
}

impl Exact<'_> {
    fn offer(&mut self, child: usize, parents: usize, score: f64) {
        let is_allowed =
            parents & !self.allowed[child] == 0 && parents.count_ones() as usize <= self.limits.most_parents;
        if is_allowed && parents & self.required[child] == self.required[child] {
            self.families[child][squeezed(parents, child)] = score;
        }
    }

    fn named(&self, set: usize) -> Vec<usize> {
        members(set).map(|member| self.variables[member]).collect()
    }

    fn states(&self, member: usize) -> f64 {
        self.scorer.table.category(self.variables[member]).states as f64
    }

    /// No best family has more cells. Under BIC, parents can gain at most N ln r, and must pay for their parameters.
    fn most_cells(&self) -> f64 {
        let rows = self.scorer.table.total;
        if self.scorer.score != Score::Bic {
            return MOST_ENTRIES;
        }
        let most = |child: usize| {
            let states = self.states(child).max(2.0);
            let required = self.scorer.table.joint_states(&self.named(self.required[child]));
            states * (required + 2.0 * rows * states.ln() / ((states - 1.0) * rows.ln()))
        };
        (0..self.categories).map(most).fold(0.0, larger).min(MOST_ENTRIES)
    }

    fn extended(&self, set: &SetOfCategories, member: usize) -> SetOfCategories {
        let table = self.scorer.table;
        let mut lone_weights = set.lone_weights.clone();
        let mut lone_rows = set.lone_rows;
        let partition = set.partition.split_by(table.category(self.variables[member])).filtered(|rows| {
            if let [row] = *rows {
                lone_rows += 1;
                if lone_weights.is_empty() || matches!(table.weights, RowWeights::Each(_)) {
                    lone_weights.push(table.weights.get(row as usize));
                }
            }
            rows.len() > 1
        });
        let cells = set.cells * self.states(member);
        SetOfCategories { bits: set.bits | 1 << member, cells, partition, lone_weights, lone_rows }
    }

    /// Σ term(cell), over the cells of a set with one more member.
    fn terms_with(&self, set: &SetOfCategories, member: usize, weights: &mut StateWeights) -> f64 {
        let table = self.scorer.table;
        let cells = set.cells * self.states(member);
        // Most cells have one of a few small weights, so the last term for each is remembered.
        let mut remembered = [(0.0, 0.0); 64];
        let unit = 1.0 / table.weights.get(0).min(1.0);
        let mut term = |weight: f64| {
            let slot = &mut remembered[(weight * unit + 0.5) as usize % 64];
            if slot.0 != weight {
                *slot = (weight, self.scorer.multinomial.term(weight, cells));
            }
            slot.1
        };
        let mut sum: f64 = set.lone_weights.iter().map(|&weight| term(weight)).sum();
        sum *= (set.lone_rows / set.lone_weights.len().max(1)) as f64;
        for rows in set.partition.strata() {
            weights.count(rows, table.category(self.variables[member]), &table.weights);
            sum += weights.iter().map(|(_, weight)| term(weight)).sum::<f64>();
        }
        sum
    }

    /// Fills in the terms of each set that adds members below `below` to this one. `terms` goes by the lower bits.
    fn walk(&self, set: &SetOfCategories, below: usize, most_cells: f64, terms: &mut [f64]) {
        if set.bits.count_ones() as usize > self.limits.most_parents {
            return;
        }
        let mut weights = StateWeights::default();
        for member in (0..below).filter(|&member| set.cells * self.states(member) <= most_cells) {
            terms[(set.bits | 1 << member) % terms.len()] = self.terms_with(set, member, &mut weights);
            if member > 0 {
                self.walk(&self.extended(set, member), member, most_cells, terms);
            }
        }
    }

    /// A family's score is the terms of all its variables, less those of its parents. So one sum for each set serves all.
    fn score_categories(&mut self, monitor: &mut Monitor<'_>) {
        let table = self.scorer.table;
        let low_bits = self.categories.saturating_sub(SHARED_BITS).max(self.categories.min(6));
        let most_cells = self.most_cells();
        let part = |high: usize| {
            let mut terms = vec![f64::NAN; 1 << low_bits];
            let partition = RowPartition::of(table, &[]);
            let mut set = SetOfCategories { bits: 0, cells: 1.0, partition, lone_weights: Vec::new(), lone_rows: 0 };
            terms[0] = self.scorer.multinomial.term(table.total, 1.0);
            for member in members(high << low_bits) {
                terms[0] = self.terms_with(&set, member, &mut StateWeights::default());
                set = self.extended(&set, member);
            }
            self.walk(&set, low_bits, most_cells, &mut terms);
            terms
        };
        let terms = monitor.run_all(1 << (self.categories - low_bits), part).concat();
        for set in (0..terms.len()).filter(|&set| !terms[set].is_nan()) {
            let cells: f64 = members(set).map(|member| self.states(member)).product();
            for child in members(set).filter(|_| cells <= MOST_ENTRIES) {
                let parents = set ^ 1 << child;
                let penalty = self.scorer.multinomial.penalty(self.variables[child], cells / self.states(child));
                self.offer(child, parents, terms[set] - terms[parents] - penalty);
            }
        }
    }

    /// Scores each real with these categories, and every set of reals, as its parents.
    fn score_regressions(&mut self, categories: usize, monitor: &mut Monitor<'_>) {
        let scorer = self.scorer;
        let first = self.categories;
        let reals = self.variables[first..].to_vec();
        let named = self.named(categories);
        let strata = scorer.table.joint_states(&named);
        let admits = |k: usize| scorer.admits(reals[0], strata, k) && k + named.len() <= self.limits.most_parents;
        let Some(most_reals) = (0..reals.len()).take_while(|&k| admits(k)).last() else { return };
        let sets = (0..1_usize << reals.len()).filter(|set| set.count_ones() as usize <= most_reals);
        let children = |set: usize| (0..reals.len()).filter(move |child| set >> child & 1 == 0);

        let mut is_first_stratum = true;
        scorer.gaussian.for_each_scatter(&named, &reals, reals.len(), |scatter| {
            let mut partialled = Partialled::new(scatter, 0);
            // The sets come in rising order, in which the known columns are a stack with the highest at the bottom.
            let mut known = 0_usize;
            for set in sets.clone() {
                if monitor.is_stopped
                    || ((set + 1) % SETS_TO_A_REPORT == 0 && monitor.stops_after(set, 1 << reals.len()))
                {
                    return;
                }
                if set > 0 {
                    let lowest = set.trailing_zeros() as usize;
                    members(known % (1 << lowest)).for_each(|_| partialled.pop());
                    partialled.push(lowest);
                    known = set;
                }
                let parents = categories | set << first;
                let k = set.count_ones() as usize;
                for child in children(set) {
                    if is_first_stratum {
                        self.offer(first + child, parents, -scorer.gaussian.penalty(reals[child], strata, k));
                    }
                    self.families[first + child][squeezed(parents, first + child)] +=
                        scorer.gaussian.ln_likelihood(reals[child], k, scatter.weight, partialled.residuals()[child]);
                }
            }
            is_first_stratum = false;
        });
    }

    fn score_reals(&mut self, monitor: &mut Monitor<'_>) {
        let sets = if self.variables.len() == self.categories { 0 } else { 1 << self.categories };
        for categories in 0..sets {
            if !monitor.stops_after(categories, sets) {
                self.score_regressions(categories, monitor);
            }
        }
    }

    /// Replaces each family's score by the best of any with some of its parents.
    fn maximise_over_subsets(&mut self) {
        for_each(self.families.iter_mut(), |scores| {
            for bit in 0..scores.len().ilog2() {
                for pair in scores.chunks_exact_mut(2 << bit) {
                    let (without, with) = pair.split_at_mut(1 << bit);
                    with.iter_mut().zip(without).for_each(|(with, without)| *with = larger(*with, *without));
                }
            }
        });
    }

    fn best_graph(&self) -> Parents {
        let count = self.variables.len();
        let mut best = vec![0.0; 1 << count];
        let with_last = |best: &[f64], set: usize, last: usize| {
            let rest = set ^ 1 << last;
            best[rest] + self.families[last][squeezed(rest, last)]
        };
        for set in 1..best.len() {
            best[set] = members(set).map(|last| with_last(&best, set, last)).fold(f64::NEG_INFINITY, larger);
        }

        let mut parents = self.limits.required.clone();
        let mut set = best.len() - 1;
        while let Some(last) = members(set).find(|&last| with_last(&best, set, last) == best[set]) {
            set ^= 1 << last;
            // Parents are dropped for as long as the score stays.
            let scores = &self.families[last];
            let mut chosen = squeezed(set, last);
            let least = scores[chosen] - self.scorer.table.rounding();
            for member in members(chosen) {
                if scores[chosen ^ 1 << member] >= least {
                    chosen ^= 1 << member;
                }
            }
            parents[self.variables[last]] = self.named(widened(chosen, last));
            parents[self.variables[last]].sort_unstable();
        }
        parents
    }
}

/// `None` if it is stopped.
pub fn exact(scorer: &Scorer<'_>, limits: &ArrowLimits, monitor: &mut Monitor<'_>) -> Result<Option<Parents>, Error> {
    let all = 0..limits.variables();
    let (reals, mut variables) =
        scorer.table.by_kind(all.clone().filter(|&a| all.clone().any(|b| limits.may_join(a, b))));
    let categories = variables.len();
    variables.extend(reals);
    let count = variables.len();
    if count > MOST_EXACT {
        return Err(Error::too_large(format!(
            "the exact search takes up to {MOST_EXACT} columns, and this table has {count}; use the default search"
        )));
    }
    let sets = |has: &dyn Fn(usize, usize) -> bool| -> Vec<usize> {
        let set_of = |&child: &usize| (0..count).filter(|&bit| has(variables[bit], child)).map(|bit| 1 << bit).sum();
        variables.iter().map(set_of).collect()
    };
    let mut search = Exact {
        allowed: sets(&|parent, child| limits.allows(parent, child)),
        required: sets(&|parent, child| limits.requires(parent, child)),
        families: vec![vec![f64::NEG_INFINITY; (1 << count) / 2]; count],
        scorer,
        limits,
        variables,
        categories,
    };
    search.score_categories(monitor);
    search.score_reals(monitor);
    if monitor.is_stopped {
        return Ok(None);
    }
    // The required parents are taken however large their table is.
    for child in 0..count {
        let variable = search.variables[child];
        search.offer(child, search.required[child], scorer.family(variable, &limits.required[variable]));
    }
    search.maximise_over_subsets();
    Ok(Some(search.best_graph()))
}
