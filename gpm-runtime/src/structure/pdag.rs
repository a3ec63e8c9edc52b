//! A partly directed acyclic graph over numbered variables.
//!
//! DAGs imply the same independencies if they have the same edges and the same *colliders* a -> m <- b with a and b not joined
//! (Verma and Pearl, 1990).

use std::collections::BTreeSet;

/// Its arrows make no cycle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pdag {
    pub parents: Vec<BTreeSet<usize>>,
    children: Vec<BTreeSet<usize>>,
    /// Along undirected edges.
    pub neighbours: Vec<BTreeSet<usize>>,
}

impl Pdag {
    pub fn new(variables: usize) -> Self {
        let none = vec![BTreeSet::new(); variables];
        Self { parents: none.clone(), children: none.clone(), neighbours: none }
    }

    /// The arrows that all DAGs share which are equivalent to this one, and have those of its arrows that are `known`.
    pub fn class_of(dag: &gpm_core::graph::Graph, is_known: impl Fn(usize, usize) -> bool) -> Self {
        let mut class = Self::new(dag.variables());
        dag.arrows().for_each(|(parent, child)| class.add_edge(parent, child));
        for (parent, child) in dag.arrows() {
            let is_in_collider = dag.parents(child).iter().any(|&other| other != parent && !class.joins(other, parent));
            if is_in_collider || is_known(parent, child) {
                class.orient(parent, child);
            }
        }
        // In this order, one pass orients a chain of any length.
        let order = dag.topological_order();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &child in &order {
                for &parent in dag.parents(child) {
                    if class.neighbours[child].contains(&parent) && class.compels(parent, child) {
                        class.orient(parent, child);
                        has_changed = true;
                    }
                }
            }
        }
        class
    }

    pub fn add_edge(&mut self, a: usize, b: usize) {
        self.neighbours[a].insert(b);
        self.neighbours[b].insert(a);
    }

    pub fn remove_edge(&mut self, a: usize, b: usize) {
        self.neighbours[a].remove(&b);
        self.neighbours[b].remove(&a);
    }

    /// Draws an arrow, in place of any undirected edge. It must close no cycle.
    pub fn orient(&mut self, parent: usize, child: usize) {
        self.remove_edge(parent, child);
        self.parents[child].insert(parent);
        self.children[parent].insert(child);
    }

    pub fn joins(&self, a: usize, b: usize) -> bool {
        self.neighbours[a].contains(&b) || self.parents[a].contains(&b) || self.children[a].contains(&b)
    }

    /// Whether the two are joined, and that arrow would close no cycle.
    pub fn can_orient(&self, parent: usize, child: usize) -> bool {
        let mut reached = BTreeSet::from([child]);
        let mut open = vec![child];
        while let Some(variable) = open.pop() {
            open.extend(self.children[variable].iter().filter(|&&next| reached.insert(next)));
        }
        self.joins(parent, child) && !reached.contains(&parent)
    }

    /// Whether b -> a would make a cycle or a new collider, by the four rules of Meek (1995).
    fn compels(&self, a: usize, b: usize) -> bool {
        let beside_a = || self.neighbours[a].iter().copied();
        let between = || beside_a().filter(|c| self.parents[b].contains(c));
        // 1. c -> a - b, with c and b not joined.
        self.parents[a].iter().any(|&c| !self.joins(c, b))
            // 2. a -> c -> b.
            || !self.children[a].is_disjoint(&self.parents[b])
            // 3. a - c -> b and a - d -> b, with c and d not joined.
            || between().any(|c| between().any(|d| c != d && !self.joins(c, d)))
            // 4. a - c -> d -> b, with c and b not joined.
            || beside_a().any(|c| c != b && !self.joins(c, b) && !self.children[c].is_disjoint(&self.parents[b]))
    }

    /// How many colliders it would add if all of a variable's undirected edges pointed at it.
    fn new_colliders(&self, sink: usize) -> usize {
        let apart = |&a: &usize| {
            let later = self.neighbours[sink].range(a + 1..);
            later.chain(&self.parents[sink]).filter(|&&b| !self.joins(a, b)).count()
        };
        self.neighbours[sink].iter().map(apart).sum()
    }

    /// The parents of each variable in a DAG with these arrows and edges. It has no new collider if any such DAG has none
    /// (Dor and Tarsi, 1992).
    pub fn into_dag(mut self) -> Vec<Vec<usize>> {
        let mut parents = vec![Vec::new(); self.parents.len()];
        let mut left: Vec<_> = (0..parents.len()).collect();
        while !left.is_empty() {
            let sinks = || (0..left.len()).rev().filter(|&at| self.children[left[at]].is_empty());
            let harmless = sinks().find(|&at| self.new_colliders(left[at]) == 0);
            let chosen = harmless.or_else(|| sinks().min_by_key(|&at| self.new_colliders(left[at])));
            let sink = left.remove(chosen.expect("the arrows make no cycle"));
            parents[sink] = self.parents[sink].union(&self.neighbours[sink]).copied().collect();
            for &parent in &parents[sink] {
                self.remove_edge(parent, sink);
                self.children[parent].remove(&sink);
            }
        }
        parents
    }
}
