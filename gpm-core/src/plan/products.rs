//! A contraction tree: in which pairs the tables of a product are multiplied, and where each variable is summed out.

use super::tree::TableId;
use crate::ir::VariableId;

/// A leaf, or `Σ inputs[0] · inputs[1]` over the variables that its scope lacks.
#[derive(Debug, Clone)]
pub struct Node {
    /// Sorted.
    pub scope: Vec<VariableId>,
    pub entries: f64,
    /// Meaningless in a leaf.
    pub inputs: [TableId; 2],
    /// The multiplications that make it.
    pub work: f64,
    /// Whether the weights of some variable are among the leaves below it.
    pub is_weighed: bool,
}

#[derive(Debug, Clone)]
pub struct ProductTree {
    /// The number of states of each variable.
    pub cards: Vec<usize>,
    /// The leaves, the constant 1, and then each product after its inputs. The last is the root.
    pub nodes: Vec<Node>,
    /// The constant 1.
    pub one: TableId,
}

impl ProductTree {
    /// Only the leaves: tables with these variables, and then the weights of each variable that is `weighed`.
    pub fn of_leaves(cards: &[usize], tables: Vec<Vec<VariableId>>, weighed: &[VariableId]) -> Self {
        let nodes = Vec::with_capacity(2 * (tables.len() + weighed.len()) + 2);
        let mut tree = Self { cards: cards.to_vec(), nodes, one: tables.len() + weighed.len() };
        for mut scope in tables {
            scope.sort_unstable();
            tree.push_leaf(scope, false);
        }
        for &variable in weighed {
            tree.push_leaf(vec![variable], true);
        }
        tree.push_leaf(Vec::new(), false);
        tree
    }

    pub fn root(&self) -> TableId {
        self.nodes.len() - 1
    }

    pub fn products(&self) -> std::ops::Range<TableId> {
        self.one + 1..self.nodes.len()
    }

    /// The multiplications of all products.
    pub fn work(&self) -> f64 {
        self.nodes.iter().map(|node| node.work).sum()
    }

    /// The variables of both inputs of a product.
    pub fn joint_scope(&self, [x, y]: [TableId; 2]) -> impl Iterator<Item = VariableId> + Clone {
        let [x, y] = [x, y].map(|input| &self.nodes[input].scope);
        x.iter().chain(y.iter().filter(|variable| !x.contains(variable))).copied()
    }

    /// The variables that a product sums out.
    pub fn eliminated(&self, product: TableId) -> impl Iterator<Item = VariableId> {
        let node = &self.nodes[product];
        self.joint_scope(node.inputs).filter(|variable| !node.scope.contains(variable))
    }

    fn entries(&self, scope: impl Iterator<Item = VariableId>) -> f64 {
        scope.map(|variable| self.cards[variable] as f64).product()
    }

    fn push_leaf(&mut self, scope: Vec<VariableId>, is_weighed: bool) -> TableId {
        let entries = self.entries(scope.iter().copied());
        self.nodes.push(Node { scope, entries, inputs: [0; 2], work: 0.0, is_weighed });
        self.root()
    }

    pub fn push_product(&mut self, inputs: [TableId; 2], scope: Vec<VariableId>) -> TableId {
        let entries = self.entries(scope.iter().copied());
        let work = self.entries(self.joint_scope(inputs));
        let is_weighed = inputs.iter().any(|&input| self.nodes[input].is_weighed);
        self.nodes.push(Node { scope, entries, inputs, work, is_weighed });
        self.root()
    }

    /// The same products, once some variables are fixed and have lost their weights.
    pub fn without(&self, is_fixed: impl Fn(VariableId) -> bool) -> Self {
        let free = |node: &Node| node.scope.iter().copied().filter(|&variable| !is_fixed(variable)).collect::<Vec<_>>();
        let mut tree = Self { cards: self.cards.clone(), nodes: Vec::with_capacity(self.nodes.len()), one: 0 };
        let mut moved = Vec::with_capacity(self.nodes.len());
        for leaf in &self.nodes[..=self.one] {
            let is_gone = leaf.is_weighed && is_fixed(leaf.scope[0]);
            moved.push((!is_gone).then(|| tree.push_leaf(free(leaf), leaf.is_weighed)));
        }
        tree.one = tree.root();
        for product in &self.nodes[self.products()] {
            moved.push(match product.inputs.map(|input| moved[input]) {
                [Some(x), Some(y)] => Some(tree.push_product([x, y], free(product))),
                // What this product would have summed out is left to the next.
                [x, y] => x.or(y),
            });
        }
        tree.conclude(moved[self.root()].unwrap_or(tree.one), free(&self.nodes[self.root()]));
        tree
    }

    /// Makes the root a product over just the variables that are `kept`, given the table that holds all others.
    pub fn conclude(&mut self, top: TableId, kept: Vec<VariableId>) {
        if top <= self.one || self.nodes[top].scope != kept {
            self.push_product([top, self.one], kept);
        }
    }

    /// Puts each product after its inputs again, the costlier input first, so that few large tables wait at a time.
    pub fn sort(&mut self) {
        let mut parents_first = vec![self.root()];
        let mut next = 0;
        while let Some(&product) = parents_first.get(next) {
            parents_first.extend(self.nodes[product].inputs.into_iter().filter(|&input| input > self.one));
            next += 1;
        }
        let mut work_below = vec![0.0; self.nodes.len()];
        for &product in parents_first.iter().rev() {
            let Node { inputs: [x, y], work, .. } = self.nodes[product];
            work_below[product] = work + work_below[x] + work_below[y];
        }

        let mut places: Vec<_> = (0..self.nodes.len()).collect();
        let mut waiting = vec![self.root()];
        for place in self.products().rev() {
            let product = waiting.pop().expect("every product is below the root");
            places[product] = place;
            let [x, y] = self.nodes[product].inputs;
            let costlier_first = if work_below[x] >= work_below[y] { [x, y] } else { [y, x] };
            waiting.extend(costlier_first.into_iter().filter(|&input| input > self.one));
        }
        for node in &mut self.nodes[self.one + 1..] {
            node.inputs = node.inputs.map(|input| places[input]);
            node.scope.sort_unstable();
        }
        for position in self.products() {
            while places[position] != position {
                let place = places[position];
                self.nodes.swap(position, place);
                places.swap(position, place);
            }
        }
    }

    /// Which tables are stored for the way back, if each must spare `spacing` times its own entries. The others are computed
    /// again from those (Griewank, 1992). A spacing of 1 stores all.
    pub fn checkpoints(&self, spacing: f64) -> Checkpoints {
        let mut is_stored = vec![true; self.nodes.len()];
        // For a table that is not stored: the entries of all that is computed again with it.
        let mut recomputed = vec![0.0; self.nodes.len()];
        let mut longest_stretch = 0.0_f64;
        for product in self.products() {
            let Node { inputs: [x, y], entries, .. } = self.nodes[product];
            let below = recomputed[x] + recomputed[y];
            longest_stretch = longest_stretch.max(below);
            if entries + below < spacing * entries && product != self.root() {
                is_stored[product] = false;
                recomputed[product] = entries + below;
            }
        }
        let stored = self.nodes.iter().zip(&is_stored).filter(|&(_, &is_stored)| is_stored);
        let entries = stored.map(|(node, _)| node.entries).sum::<f64>() + longest_stretch;
        Checkpoints { is_stored, entries }
    }
}

#[derive(Debug)]
pub struct Checkpoints {
    /// For each table.
    pub is_stored: Vec<bool>,
    /// Those that are stored, and the most that are computed again at once.
    pub entries: f64,
}
