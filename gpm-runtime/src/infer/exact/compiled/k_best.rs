//! Listing the best states of a small product of tables, on one plan for all evidence.

use std::sync::Arc;

use super::Engine;
use crate::evidence::{Cell, Findings};
use crate::infer::Distribution;
use crate::kernels::log_tree::{KBest, Leaves, MAX, Outline, Program};

/// With more multiplications than this, a plan for the pattern of evidence repays its time.
const MOST_UNIVERSAL_WORK: f64 = 3e5;

/// A tree over the model's tables, and nothing else: evidence is added into a table that has its variable.
#[derive(Debug)]
pub struct KBestPlan {
    program: Arc<Program>,
    /// For each variable, the smallest of the tables that have it.
    hosts: Vec<usize>,
}

impl KBestPlan {
    fn of(distribution: &Distribution) -> Option<Self> {
        let ground = distribution.model.ground();
        let is_small = distribution.model.tabulation().outline().as_ref().ok()?.work() <= MOST_UNIVERSAL_WORK;
        if !is_small || ground.has_helpers() {
            return None;
        }
        let mut hosts = vec![None; ground.variables()];
        let mut pieces: Vec<_> = (0..ground.pieces.len()).collect();
        pieces.sort_by_key(|&piece| ground.pieces[piece].range.len());
        for piece in pieces {
            ground.pieces[piece].scope.iter().for_each(|&variable| _ = hosts[variable].get_or_insert(piece));
        }
        let scopes: Vec<_> = ground.pieces.iter().map(|piece| piece.scope.clone()).collect();
        // A given may be both a selector and a parent.
        if scopes.iter().any(|scope| (1..scope.len()).any(|at| scope[..at].contains(&scope[at]))) {
            return None;
        }
        let phases = vec![MAX; ground.variables()];
        let outline = Outline { cards: ground.cards.clone(), phases, scopes, sweep: Vec::new() };
        let hosts = hosts.into_iter().collect::<Option<_>>()?;
        Some(Self { program: distribution.model.programs.get(outline, distribution.budget).ok()?, hosts })
    }
}

impl Engine {
    /// The list, whose scores leave out the tables' scales. `None` if the model is not small, or the evidence is impossible.
    pub fn k_best(&mut self, distribution: &Distribution, seen: Findings<'_>) -> Option<KBest> {
        let plan = self.k_best_plan.get_or_insert_with(|| KBestPlan::of(distribution)).as_ref()?;
        let ground = distribution.model.ground();
        let mut ln = Vec::with_capacity(ground.table_entries() + plan.program.messages());
        ln.extend_from_slice(distribution.logarithms());
        if seen.has_interventions() {
            let is_set = |child: usize| matches!(seen.cells[child], Cell::Set(_));
            let cut = ground.pieces.iter().filter(|piece| piece.child.is_some_and(is_set));
            cut.for_each(|piece| ln[piece.range.clone()].fill(0.0));
        }
        for variable in seen.known() {
            let host = &ground.pieces[plan.hosts[variable]];
            let later = host.scope.iter().rev().take_while(|&&other| other != variable);
            let stride: usize = later.map(|&other| ground.cards[other]).product();
            let states = (0..ground.cards[variable]).cycle();
            for (entries, state) in ln[host.range.clone()].chunks_exact_mut(stride).zip(states) {
                let ln_weight = seen.ln_weight(variable, state);
                entries.iter_mut().for_each(|entry| *entry += ln_weight);
            }
        }
        let places = ground.pieces.iter().map(|piece| piece.range.clone()).collect();
        KBest::new(&plan.program, Leaves { ln, places }, ground.variables())
    }
}
