//! The loops that one would write by hand, for K states. They neither guard against underflow nor keep the likelihood.

use std::array::from_fn;

/// A chain or tree whose states each emit a normal of variance 1.
pub struct Markov<const K: usize> {
    pub start: [f64; K],
    /// A row for each state of the parent.
    pub transition: [[f64; K]; K],
    pub means: [f64; K],
}

/// a · b, normalised.
#[inline(always)]
pub fn combine<const K: usize>(a: [f64; K], b: [f64; K]) -> [f64; K] {
    let product: [f64; K] = from_fn(|state| a[state] * b[state]);
    let total: f64 = product.iter().sum();
    product.map(|weight| weight / total)
}

impl<const K: usize> Markov<K> {
    #[inline(always)]
    pub fn likelihood(&self, x: f64) -> [f64; K] {
        self.means.map(|mean| (-0.5 * (x - mean) * (x - mean)).exp())
    }

    #[inline(always)]
    pub fn to_child(&self, parent: [f64; K]) -> [f64; K] {
        from_fn(|to| (0..K).map(|from| parent[from] * self.transition[from][to]).sum())
    }

    #[inline(always)]
    fn to_parent(&self, child: [f64; K]) -> [f64; K] {
        from_fn(|from| (0..K).map(|to| self.transition[from][to] * child[to]).sum())
    }

    /// Sum-product, where each node comes after its parent.
    #[inline(always)]
    pub fn marginals(&self, x: &[f64], parent_of: impl Fn(usize) -> usize) -> Vec<[f64; K]> {
        let mut beliefs: Vec<_> = x.iter().map(|&x| self.likelihood(x)).collect();
        for node in (1..x.len()).rev() {
            let parent = parent_of(node);
            beliefs[parent] = combine(beliefs[parent], self.to_parent(beliefs[node]));
        }
        beliefs[0] = combine(beliefs[0], self.start);
        for node in 1..x.len() {
            let (parent, message) = (beliefs[parent_of(node)], self.to_parent(beliefs[node]));
            let without_node = from_fn(|state| parent[state] / message[state]);
            beliefs[node] = combine(beliefs[node], self.to_child(without_node));
        }
        beliefs
    }
}
