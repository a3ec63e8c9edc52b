//! A contraction tree while it is being joined from its leaves.
//!
//! Many products need no search. A table whose variables all lie in another is *absorbed* by it, which may leave a variable
//! in one table alone, to be summed out. That peels off all that hangs on the graph like a tree, and leaves a core to order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::order::Order;
use super::products::ProductTree;
use super::tree::{TableId, Tree, union};
use crate::ir::VariableId;

/// A host is sought among this many tables, which keeps a hub linear.
const MOST_TRIED: usize = 24;

pub struct Forest {
    pub tree: ProductTree,
    /// For each table, whether no product reads it yet.
    is_top: Vec<bool>,
    /// For each variable, how many of those have it. The result counts as one.
    holders: Vec<usize>,
}

impl Forest {
    /// `tree` has only leaves.
    pub fn new(tree: ProductTree, kept: impl Iterator<Item = VariableId>) -> Self {
        let mut holders = vec![0; tree.cards.len()];
        let held = tree.nodes.iter().flat_map(|leaf| leaf.scope.iter().copied());
        held.chain(kept).for_each(|variable| holders[variable] += 1);
        let is_top = (0..tree.nodes.len()).map(|leaf| leaf != tree.one).collect();
        Self { tree, is_top, holders }
    }

    /// The tables that are yet to be multiplied.
    fn tops(&self) -> impl Iterator<Item = TableId> {
        (0..self.is_top.len()).filter(|&table| self.is_top[table])
    }

    /// Their variables.
    pub fn scopes(&self) -> Vec<Vec<VariableId>> {
        self.tops().map(|table| self.tree.nodes[table].scope.clone()).collect()
    }

    /// Multiplies two tables, and sums out each variable that no other has.
    fn join(&mut self, inputs: [TableId; 2]) -> TableId {
        let [x, y] = inputs.map(|input| &self.tree.nodes[input].scope);
        let mut scope = union(x, y);
        x.iter().chain(y).for_each(|&variable| self.holders[variable] -= 1);
        scope.retain(|&variable| self.holders[variable] > 0);
        scope.iter().for_each(|&variable| self.holders[variable] += 1);
        inputs.into_iter().for_each(|input| self.is_top[input] = false);
        self.is_top.push(true);
        self.tree.push_product(inputs, scope)
    }

    /// Absorbs tables, the smallest first and each into its smallest host, until none is left to absorb.
    pub fn absorb(&mut self) {
        // A product takes over from its host, so the lists name only leaves.
        let mut successors: Vec<_> = (0..self.tree.nodes.len()).collect();
        let mut hosts = vec![Vec::new(); self.holders.len()];
        for leaf in self.tops() {
            self.tree.nodes[leaf].scope.iter().for_each(|&variable| hosts[variable].push(leaf));
        }
        let key = |tree: &ProductTree, table: TableId, leaf| Reverse((tree.nodes[table].entries as u64, table, leaf));
        let mut leaves: Vec<_> = self.tops().map(|leaf| key(&self.tree, leaf, leaf)).collect();
        leaves.sort_unstable();
        let mut products = BinaryHeap::new();
        while let Some(Reverse((_, guest, guest_leaf))) =
            leaves.pop_if(|leaf| Some(&*leaf) > products.peek()).or_else(|| products.pop())
        {
            let nodes = &self.tree.nodes;
            let scope = &nodes[guest].scope;
            let rarest = scope.iter().min_by_key(|&&variable| self.holders[variable]);
            let Some(&rarest) = rarest.filter(|_| self.is_top[guest]) else { continue };
            let candidates = &mut hosts[rarest];
            let mut position = 0;
            while position < candidates.len().min(MOST_TRIED) {
                match self.is_top[successors[candidates[position]]] {
                    true => position += 1,
                    false => _ = candidates.swap_remove(position),
                }
            }
            let host_of = |leaf: TableId| &nodes[successors[leaf]];
            let fits = |&leaf: &TableId| leaf != guest_leaf && scope.iter().all(|v| host_of(leaf).scope.contains(v));
            let fitting = candidates[..position].iter().copied().filter(fits);
            if let Some(leaf) = fitting.min_by_key(|&leaf| host_of(leaf).entries as u64) {
                successors[leaf] = self.join([successors[leaf], guest]);
                products.push(key(&self.tree, successors[leaf], leaf));
            }
        }
    }

    /// Joins the rest by bucket elimination. If `is_eager`, a variable is summed out as soon as one table alone has it, and
    /// otherwise in its own bucket.
    pub fn finish(mut self, scopes: Vec<Vec<VariableId>>, order: &Order, is_eager: bool) -> ProductTree {
        let buckets = Tree::grow(&self.tree.cards, scopes, order);
        let mut tables: Vec<_> = self.tops().chain([self.tree.one]).collect();
        for step in &buckets.steps {
            let inputs = step.inputs.map(|input| tables[input]);
            tables.push(match inputs {
                [alone, one] if is_eager && one == self.tree.one => alone,
                _ if is_eager => self.join(inputs),
                _ => {
                    let mut scope: Vec<_> =
                        buckets.scopes[step.output].iter().map(|&rank| order.variables[rank]).collect();
                    scope.sort_unstable();
                    self.tree.push_product(inputs, scope)
                }
            });
        }
        self.tree.conclude(tables[buckets.root], order.variables[order.eliminated..].to_vec());
        self.tree
    }
}
