//! A plan that is priced but not compiled, so nothing large has been allocated.

use super::annealing::{self, Prices, Reach};
use super::forest::Forest;
use super::order::{self, EACH_RULE_ONCE, ONE_PASS, Problem};
use super::products::{Node, ProductTree};
use super::{Bottleneck, Goal, Plan, Task, Treatment, compile};
use crate::ground::Ground;
use crate::ir::VariableId;
use crate::limits::LARGEST_MEMORY_BUDGET;

/// The multiplications of a forward pass up to which a circuit beats the vector kernels, for one case.
pub const MOST_CIRCUIT_WORK: f64 = 6000.0;

/// A tree of products that answers a task.
#[derive(Debug, Clone)]
pub struct Outline {
    pub(super) task: Task,
    /// Its leaves are the pieces, and then the weights of each variable.
    pub(super) tree: ProductTree,
    /// The included pieces, in the order of the tree's leaves.
    pub(super) pieces: Vec<usize>,
    work: f64,
}

impl Outline {
    /// Searches for a cheap tree, for at most about `effort` steps. Fails if some table would be beyond any machine.
    pub fn search(ground: &Ground, task: Task, effort: f64) -> Result<Self, Bottleneck> {
        let pieces: Vec<_> = (0..ground.pieces.len()).filter(|&piece| task.includes(&ground.pieces[piece])).collect();
        let weighed: Vec<_> = (0..ground.variables()).filter(|&variable| task.phase(variable).is_some()).collect();
        let is_axis = |&variable: &VariableId| task.phase(variable).is_some() && ground.cards[variable] > 1;
        let axes_of = |&piece: &usize| ground.pieces[piece].scope.iter().copied().filter(is_axis).collect();
        let leaves = ProductTree::of_leaves(&ground.cards, pieces.iter().map(axes_of).collect(), &weighed);

        // An annealed product sums out several variables at once. It cannot also maximise, and a draw would go through all
        // their joint states.
        let is_summed = |&variable: &VariableId| task.treatment(variable) == Treatment::Sum;
        let sums = leaves.nodes.iter().flat_map(|leaf| &leaf.scope).any(is_summed);
        let may_anneal = !sums || matches!(task.goal, Goal::Root | Goal::Marginals | Goal::Counts);
        let kept = weighed.iter().copied().filter(|&variable| task.treatment(variable) == Treatment::Keep);
        let mut forest = Forest::new(leaves, kept);
        if may_anneal {
            forest.absorb();
        }
        let last_absorbing = forest.tree.root();

        let scopes = forest.scopes();
        let mut phases = vec![None; ground.cards.len()];
        scopes.iter().flatten().for_each(|&variable| phases[variable] = task.phase(variable));
        let order_effort = if may_anneal { effort.min(EACH_RULE_ONCE) } else { effort };
        let order = order::search(&Problem { cards: &ground.cards, scopes: &scopes, phases: &phases }, order_effort)?;
        let tree = forest.finish(scopes, &order, may_anneal);
        let mut outline = Self { task, work: tree.work(), tree, pieces };
        if may_anneal && effort != ONE_PASS {
            // Small tables that wander would slow the search down, so at first they stay in their hosts.
            outline.anneal(Reach::Above(last_absorbing), effort, 1.0);
            outline.anneal(Reach::Polish, effort, 1.0);
        }
        Ok(outline)
    }

    /// Improves a tree that will run so many times, for at most about `effort` steps.
    pub(super) fn anneal(&mut self, reach: Reach, effort: f64, runs: f64) {
        let share = if reach == Reach::Polish { 0.3 } else { 1.0 };
        let moves_for = |work: f64| share * moves_worth(runs * work).min(effort);
        // A circuit stores single numbers. Vectors multiply faster, so that storing and packing count for more.
        let entry = if self.work <= MOST_CIRCUIT_WORK { 1.0 } else { 6.0 };
        let differentiates = matches!(self.task.goal, Goal::Marginals | Goal::Counts);
        annealing::improve(&mut self.tree, reach, Prices { entry, differentiates }, moves_for);
        self.work = self.tree.work();
    }

    /// The same products, with more variables observed.
    pub(super) fn fixing(&self, treatments: Vec<Treatment>) -> Self {
        let task = Task { treatments, goal: self.task.goal };
        let tree = self.tree.without(|variable| task.treatment(variable).is_fixed());
        Self { task, work: tree.work(), tree, pieces: self.pieces.clone() }
    }

    /// The same task with more variables observed, searched for a time that a single run may repay.
    #[must_use]
    pub fn observing(&self, ground: &Ground, treatments: Vec<Treatment>) -> Self {
        // Where the evidence cuts the graph apart, a greedy pass beats the tree that was annealed without it.
        let task = Task { treatments, goal: self.task.goal };
        let work_left = self.work - self.work_saved(|variable| task.treatment(variable).is_fixed());
        let fresh = Self::search(ground, task.clone(), ONE_PASS).ok().filter(|fresh| fresh.work < work_left);
        let mut outline = fresh.unwrap_or_else(|| self.fixing(task.treatments));
        outline.anneal(Reach::Polish, outline.work / 500.0, 1.0);
        outline
    }

    /// The same products, leaving something else in memory. Neither goal may be `Bound`.
    #[must_use]
    pub fn with_goal(mut self, goal: Goal) -> Self {
        self.task.goal = goal;
        self
    }

    /// The multiplications of the forward pass.
    #[inline]
    pub fn work(&self) -> f64 {
        self.work
    }

    /// The products of two tables in the forward pass.
    pub fn products(&self) -> usize {
        self.tree.products().len()
    }

    /// At least how many multiplications a plan would save if it fixed these variables.
    pub fn work_saved(&self, is_fixed: impl Fn(VariableId) -> bool) -> f64 {
        const SMALLEST_COUNTED: f64 = 2000.0;
        let saved = |node: &Node| {
            let fixed = self.tree.joint_scope(node.inputs).filter(|&variable| is_fixed(variable));
            node.work - node.work / fixed.map(|variable| self.tree.cards[variable] as f64).product::<f64>()
        };
        self.tree.nodes.iter().filter(|node| node.work >= SMALLEST_COUNTED).map(saved).sum()
    }

    /// For each table, whether the backward pass finds the derivative by it.
    pub(super) fn wanted_derivatives(&self, goal: Goal) -> Vec<bool> {
        let mut is_wanted = vec![false; self.tree.nodes.len()];
        match goal {
            Goal::Marginals => is_wanted[self.pieces.len()..self.tree.one].fill(true),
            Goal::Counts => is_wanted[..self.pieces.len()].fill(true),
            Goal::Root | Goal::Trace | Goal::Bound => {}
        }
        for product in self.tree.products() {
            is_wanted[product] = self.tree.nodes[product].inputs.iter().any(|&input| is_wanted[input]);
        }
        is_wanted
    }

    /// See [`Plan::smallest_safe_total`]. An underflow errs by at most 5e-324, and reaches the total times a derivative.
    pub(super) fn smallest_safe_total(&self, ground: &Ground) -> f64 {
        // A sum over a variable whose conditional is in the product adds up to at most 1, and any other to its number of states.
        let mut is_normalised = vec![false; ground.cards.len()];
        if self.task.goal != Goal::Bound {
            let pieces = self.pieces.iter().map(|&piece| &ground.pieces[piece]);
            let children = pieces.filter(|piece| piece.child.is_some()).filter_map(|piece| piece.scope.last());
            children.for_each(|&child| is_normalised[child] = true);
        }
        let is_summed = |variable| matches!(self.task.treatment(variable), Treatment::Sum | Treatment::Keep);
        let mut is_free = vec![false; ground.cards.len()];
        for &variable in self.tree.nodes[..self.tree.one].iter().flat_map(|leaf| &leaf.scope) {
            is_free[variable] = is_summed(variable) && !is_normalised[variable];
        }
        let free = ground.cards.iter().zip(is_free).filter(|&(_, is_free)| is_free);
        let largest_derivative: f64 = free.map(|(&card, _)| card as f64).product();
        if largest_derivative <= 1e100 { 1e-160 * largest_derivative } else { f64::INFINITY }
    }

    /// A lower bound on the memory, with checkpoints at this spacing.
    pub(super) fn least_bytes(&self, spacing: f64) -> f64 {
        let numbers = match self.task.goal {
            Goal::Root | Goal::Bound => self.tree.nodes.iter().map(|node| node.entries).fold(0.0, f64::max),
            Goal::Trace | Goal::Marginals | Goal::Counts => self.tree.checkpoints(spacing).entries,
        };
        8.0 * numbers
    }

    /// What makes the plan expensive: the product with the most multiplications.
    pub fn bottleneck(&self) -> Bottleneck {
        let products = self.tree.nodes[self.tree.products()].iter();
        let widest = products.rev().max_by(|a, b| a.work.total_cmp(&b.work)).expect("the root is a product");
        let mut variables: Vec<_> = self.tree.joint_scope(widest.inputs).collect();
        variables.sort_unstable();
        Bottleneck { variables, entries: widest.work, bytes: self.least_bytes(1.0) }
    }

    /// Compiles the plan, unless running it would take more than `budget` bytes.
    pub fn compile(&self, ground: &Ground, budget: u64) -> Result<Plan, Bottleneck> {
        self.compile_spaced(ground, budget, 1.0).map_err(|bytes| Bottleneck { bytes, ..self.bottleneck() })
    }

    /// The same with checkpoints at this spacing. The error is the memory that it would take.
    pub(super) fn compile_spaced(&self, ground: &Ground, budget: u64, spacing: f64) -> Result<Plan, f64> {
        let fitting = |bytes: f64| if bytes <= budget.min(LARGEST_MEMORY_BUDGET) as f64 { Ok(()) } else { Err(bytes) };
        fitting(self.least_bytes(spacing))?;
        let plan = compile::compile(ground, self, spacing);
        fitting(plan.bytes() as f64).map(|()| plan)
    }
}

/// The moves of annealing that a tree of so many multiplications is worth. They take as long as some dozens of queries for a
/// small model, and as a fraction of one for a large one.
fn moves_worth(work: f64) -> f64 {
    let for_many_queries = (0.5 * work).min(120.0 * work.sqrt()).min(5e4 + 15.0 * work.sqrt());
    let for_one_query = work / 1000.0;
    // The further a tree is out of reach, the sooner the search gives up.
    let with_hope = (2e19 / work).max(5e6);
    for_many_queries.max(for_one_query).min(with_hope)
}
