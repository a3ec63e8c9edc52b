//! Trading time for memory, where the tables of a plan do not fit the budget.
//!
//! Most messages can be dropped on the way to the root, and computed again from checkpoints on the way back. That costs one
//! more forward pass. If single tables are too large, some variables are *conditioned* on (Pearl, 1986): the plan fixes them,
//! and runs once for each of their joint states.

use std::sync::Arc;

use super::annealing::Reach;
use super::order::FULL_EFFORT;
use super::{Outline, Plan, Treatment};
use crate::ground::Ground;
use crate::ir::VariableId;
use crate::limits::LARGEST_MEMORY_BUDGET;
use crate::program::Op;

/// What a product costs apart from its multiplications, in multiplications.
const OVERHEAD: f64 = 32.0;

/// A plan that fits its budget, to be run for each joint state of some variables.
#[derive(Debug)]
pub struct Conditioning {
    /// The plan takes them as observed. There may be none.
    pub variables: Vec<VariableId>,
    /// One run.
    pub plan: Arc<Plan>,
    /// The multiplications of the forward passes of all runs.
    pub work: f64,
}

impl Conditioning {
    /// `None` if it would take over `most_work` multiplications. The task must sum over all variables, or maximise over all.
    pub fn search(ground: &Ground, outline: &Outline, budget: u64, most_work: f64) -> Option<Self> {
        let budget = budget.min(LARGEST_MEMORY_BUDGET);
        let mut outline = outline.clone();
        let mut variables = Vec::new();
        let mut runs = 1.0;
        // No conditioning shrinks the weights or the list of products.
        if (16 * ground.total_states() + size_of::<Op>() * outline.pieces.len()) as u64 > budget {
            return None;
        }
        loop {
            let work = runs * outline.work();
            if work + runs * OVERHEAD * outline.products() as f64 > most_work {
                return None;
            }
            let spacings = (0..8).map(|doublings| f64::from(1 << doublings));
            let leanest = spacings.min_by(|&a, &b| outline.least_bytes(a).total_cmp(&outline.least_bytes(b)))?;
            let compiled = |spacing| outline.compile_spaced(ground, budget, spacing).ok();
            if let Some(plan) = compiled(1.0).or_else(|| compiled(leanest)) {
                return Some(Self { variables, plan: Arc::new(plan), work });
            }
            let variable = best_to_fix(ground, &outline)?;
            let mut treatments = outline.task.treatments.clone();
            treatments[variable] = Treatment::Observed;
            outline = outline.fixing(treatments);
            runs *= ground.cards[variable] as f64;
            outline.anneal(Reach::Polish, FULL_EFFORT / 16.0, runs);
            variables.push(variable);
        }
    }
}

/// The variable that saves the most memory for the work that it adds. Products that lack it are repeated for each of its states.
fn best_to_fix(ground: &Ground, outline: &Outline) -> Option<VariableId> {
    let tree = &outline.tree;
    let all_work = tree.work();
    let all_entries: f64 = tree.nodes.iter().map(|node| node.entries).sum();
    let mut work_shares = vec![0.0; tree.cards.len()];
    let mut memory_shares = vec![0.0; tree.cards.len()];
    for node in &tree.nodes {
        node.scope.iter().for_each(|&variable| memory_shares[variable] += node.entries / all_entries);
    }
    for node in &tree.nodes[tree.products()] {
        tree.joint_scope(node.inputs).for_each(|variable| work_shares[variable] += node.work / all_work);
    }
    let merit = |variable: usize| {
        let card = tree.cards[variable] as f64;
        let memory = 1.0 - memory_shares[variable] + memory_shares[variable] / card;
        let work = card * (1.0 - work_shares[variable]).max(0.0) + work_shares[variable];
        -libm::log(memory.max(1.0 / card)) / (libm::log(work) + 0.05)
    };
    // A helper cannot be observed.
    let may_be_fixed = |&variable: &usize| tree.cards[variable] > 1 && memory_shares[variable] > 0.0;
    (0..ground.variables()).filter(may_be_fixed).max_by(|&a, &b| merit(a).total_cmp(&merit(b)))
}
