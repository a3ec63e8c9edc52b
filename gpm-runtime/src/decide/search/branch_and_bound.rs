//! Branch and bound over the rows of each policy, along a [`StageChain`].
//!
//! The expected utility rises with every entry of every stage's table. So three things cut the search short:
//!
//! - An action whose term is nowhere above another's is never tried.
//! - Letting each open row take its best action at each entry gives an upper bound.
//! - A table that is at most c above one that has been searched can give at most c more.

use super::stages::{DecisionStage, StageChain};
use crate::decide::potential::Potential;

/// A bound must beat the best strategy by this share to be followed. Less is rounding, and following it would visit
/// every strategy that ties.
const ROUNDING: f64 = 1e-13;
/// The multiplications of a search for each byte of the budget.
const WORK_PER_BYTE: f64 = 1.0;
/// The most rows and stages that are open at once. Each takes a frame of the stack.
const MOST_DEPTH: usize = 1200;
/// How many numbers of searched tables each stage remembers.
const MEMORY: usize = 1024;
/// What a pass over a stage costs beyond its entries, in multiplications.
const OVERHEAD: usize = 100;

/// Why the search has no answer.
pub enum GaveUp {
    /// It has taken all the work or the memory that it may.
    OverBudget,
    TooDeep,
}

/// A table that has been searched, and a bound on all that it can give.
struct SearchedTable {
    /// Those that can be reached.
    entries: Vec<f64>,
    bound: f64,
}

/// A row in which more than one action may be best.
struct OpenRow {
    row: usize,
    actions: Vec<usize>,
    /// How much the choice can change the next table.
    stake: f64,
}

/// One stage, at one table.
struct StageVisit<'a> {
    turn: usize,
    stage: &'a DecisionStage,
    terms: Potential,
    branches: Vec<OpenRow>,
}

pub struct BranchAndBound<'a> {
    chain: &'a StageChain,
    cards: &'a [usize],
    /// For each stage, the action of each row.
    trial: Vec<Vec<u32>>,
    best: Vec<Vec<u32>>,
    best_utility: f64,
    searched: Vec<Vec<SearchedTable>>,
    work_left: f64,
    depth: usize,
    /// At which the open tables fill the budget.
    affordable_depth: usize,
}

impl<'a> BranchAndBound<'a> {
    /// For each stage, the action of each row in a best strategy.
    pub fn run(chain: &'a StageChain, cards: &'a [usize], budget: f64) -> Result<Vec<Vec<u32>>, GaveUp> {
        // Each open row holds a table, and each open stage its terms too.
        let widest = chain.stages.iter().map(|stage| stage.base.values.len() * (1 + stage.actions)).max().unwrap_or(1);
        let trial: Vec<_> = chain.stages.iter().map(|stage| vec![0; stage.row_offsets.len()]).collect();
        let mut search = Self {
            chain,
            cards,
            best: trial.clone(),
            trial,
            best_utility: f64::NEG_INFINITY,
            searched: chain.stages.iter().map(|_| Vec::new()).collect(),
            work_left: WORK_PER_BYTE * budget,
            depth: 0,
            affordable_depth: budget as usize / (size_of::<f64>() * widest),
        };
        search.explore(0, &chain.start)?;
        Ok(search.best)
    }

    fn spend(&mut self, work: usize) -> Result<(), GaveUp> {
        self.work_left -= work as f64;
        if self.work_left < 0.0 { Err(GaveUp::OverBudget) } else { Ok(()) }
    }

    fn is_promising(&self, bound: f64) -> bool {
        self.best_utility == f64::NEG_INFINITY || bound - self.best_utility > ROUNDING * self.best_utility.abs()
    }

    fn terms(&mut self, stage: &DecisionStage, table: &Potential) -> Result<Potential, GaveUp> {
        let terms = stage.terms(self.cards, table);
        self.spend(OVERHEAD + 2 * terms.values.len() + table.values.len() + stage.kernel.values.len())?;
        Ok(terms)
    }

    /// The least bound that the tables searched at a stage give.
    fn remembered_bound(&mut self, turn: usize, table: &[f64]) -> Result<f64, GaveUp> {
        let reachable = &self.chain.stages[turn].reachable;
        let bound = |searched: &SearchedTable| {
            let excesses = reachable.iter().zip(&searched.entries).map(|(&entry, old)| table[entry] - old);
            searched.bound + excesses.fold(f64::NEG_INFINITY, f64::max)
        };
        let least = self.searched[turn].iter().map(bound).fold(f64::INFINITY, f64::min);
        self.spend(self.searched[turn].len() * reachable.len()).map(|()| least)
    }

    fn remember(&mut self, turn: usize, table: &[f64], bound: f64) {
        let reachable = &self.chain.stages[turn].reachable;
        let searched = &mut self.searched[turn];
        if (1..=MEMORY).contains(&reachable.len()) {
            if (searched.len() + 1) * reachable.len() > MEMORY {
                searched.remove(0);
            }
            searched.push(SearchedTable { entries: reachable.iter().map(|&entry| table[entry]).collect(), bound });
        }
    }

    /// No strategy for the stages from this one on gives more.
    fn bound(&mut self, first: usize, mut table: Potential) -> Result<f64, GaveUp> {
        let mut least = f64::INFINITY;
        for (turn, stage) in self.chain.stages.iter().enumerate().skip(first) {
            least = least.min(self.remembered_bound(turn, &table.values)?);
            if !self.is_promising(least) {
                return Ok(least);
            }
            table = stage.optimistic(&self.terms(stage, &table)?);
        }
        Ok(least.min(table.values[0]))
    }

    /// Searches the stages from this one on, and gives a bound on what they can make of the table.
    fn explore(&mut self, turn: usize, table: &Potential) -> Result<f64, GaveUp> {
        let Some(stage) = self.chain.stages.get(turn) else {
            if self.is_promising(table.values[0]) {
                self.best_utility = table.values[0];
                self.best.clone_from(&self.trial);
            }
            return Ok(table.values[0]);
        };
        let terms = self.terms(stage, table)?;
        self.spend(stage.actions * terms.values.len())?;
        let mut branches = Vec::new();
        for row in 0..stage.row_offsets.len() {
            let branch = OpenRow::new(stage, &terms, row);
            self.trial[turn][row] = branch.actions[0] as u32;
            branches.extend((branch.actions.len() > 1).then_some(branch));
        }
        branches.sort_by(|a, b| b.stake.total_cmp(&a.stake));

        let next = stage.optimistic(&terms);
        let bound = self.choose(&StageVisit { turn, stage, terms, branches }, 0, &next)?;
        self.remember(turn, &table.values, bound);
        Ok(bound)
    }

    /// The same once the first `settled` branches have their actions. The others are at their best in `next`.
    fn choose(&mut self, visit: &StageVisit<'_>, settled: usize, next: &Potential) -> Result<f64, GaveUp> {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(GaveUp::TooDeep);
        } else if self.depth > self.affordable_depth {
            return Err(GaveUp::OverBudget);
        }
        let bound = match visit.branches.get(settled) {
            None => self.explore(visit.turn + 1, next)?,
            Some(branch) => {
                let mut most = f64::NEG_INFINITY;
                for (action, mut bound) in self.ranked_actions(visit, branch, next)? {
                    if self.is_promising(bound) {
                        self.trial[visit.turn][branch.row] = action as u32;
                        bound = bound.min(self.choose(visit, settled + 1, &visit.taking(branch.row, action, next))?);
                    }
                    most = most.max(bound);
                }
                most
            }
        };
        self.depth -= 1;
        Ok(bound)
    }

    /// Each action of a branch with its bound, the highest first.
    fn ranked_actions(
        &mut self,
        visit: &StageVisit<'_>,
        branch: &OpenRow,
        next: &Potential,
    ) -> Result<Vec<(usize, f64)>, GaveUp> {
        let mut ranked = Vec::with_capacity(branch.actions.len());
        for &action in &branch.actions {
            ranked.push((action, self.bound(visit.turn + 1, visit.taking(branch.row, action, next))?));
        }
        ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        Ok(ranked)
    }
}

impl StageVisit<'_> {
    /// The next table, with one action in place of a row's best.
    fn taking(&self, row: usize, action: usize, next: &Potential) -> Potential {
        let Self { stage, terms, .. } = self;
        let mut taken = next.clone();
        for (entry, (offset, term)) in stage.term_offsets.iter().zip(stage.term(terms, row, action)).enumerate() {
            taken.values[stage.row_offsets[row] + offset] += term - stage.best_at(terms, row, entry);
        }
        taken
    }
}

impl OpenRow {
    /// With the actions that no other matches everywhere. Of equal ones, the first stays.
    fn new(stage: &DecisionStage, terms: &Potential, row: usize) -> Self {
        let term = |action| stage.term(terms, row, action);
        let matches = |a: usize, b: usize| term(a).iter().zip(term(b)).all(|(a, b)| a >= b);
        let mut actions = Vec::new();
        for action in 0..stage.actions {
            if !actions.iter().any(|&kept| matches(kept, action)) {
                actions.retain(|&kept| !matches(action, kept));
                actions.push(action);
            }
        }
        let spread = |entry: usize| {
            let least = actions.iter().map(|&action| term(action)[entry]).fold(f64::INFINITY, f64::min);
            stage.best_at(terms, row, entry) - least
        };
        let stake = (0..stage.term_offsets.len()).map(spread).sum();
        Self { row, actions, stake }
    }
}
