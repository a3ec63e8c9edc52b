//! The slow twin of the chain and forest kernels: Pearl's messages on explicit tables, all in logarithms.

use gpm::rand::RngExt;

use crate::support::{assert_all_close, assert_close, seeded};

pub struct Edge {
    pub parent: usize,
    pub child: usize,
    /// `ln[parent's state][child's state]`
    pub ln: Vec<Vec<f64>>,
}

/// Trees, in which each edge comes after the one that leads to its parent.
pub struct Tables {
    pub ln_nodes: Vec<Vec<f64>>,
    pub edges: Vec<Edge>,
}

pub struct Solution {
    pub ln_total: f64,
    pub ln_best: f64,
    pub marginals: Vec<Vec<f64>>,
    /// For each edge, as its table is laid out.
    pub pairs: Vec<Vec<f64>>,
}

fn best(terms: &[f64]) -> f64 {
    terms.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

fn ln_sum(terms: &[f64]) -> f64 {
    let top = best(terms).max(f64::MIN);
    top + terms.iter().map(|term| (term - top).exp()).sum::<f64>().ln()
}

fn plus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

fn shares(terms: &[f64]) -> Vec<f64> {
    let weights: Vec<_> = terms.iter().map(|term| (term - best(terms)).exp()).collect();
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

impl Tables {
    pub fn ln_score(&self, states: &[usize]) -> f64 {
        let of_nodes: f64 = self.ln_nodes.iter().zip(states).map(|(row, &state)| row[state]).sum();
        of_nodes + self.edges.iter().map(|edge| edge.ln[states[edge.parent]][states[edge.child]]).sum::<f64>()
    }

    /// Each node's row with the messages of its children, and the total. Each row is kept near 0.
    fn collect(&self, combine: fn(&[f64]) -> f64) -> (Vec<Vec<f64>>, f64) {
        let mut rows = self.ln_nodes.clone();
        let mut is_root = vec![true; rows.len()];
        let mut ln_total = 0.0;
        for Edge { parent, child, ln } in self.edges.iter().rev() {
            let message: Vec<_> = ln.iter().map(|row| combine(&plus(row, &rows[*child]))).collect();
            let row = plus(&rows[*parent], &message);
            let top = best(&row).max(-1e300);
            rows[*parent] = row.iter().map(|entry| entry - top).collect();
            ln_total += top;
            is_root[*child] = false;
        }
        let of_roots: f64 = rows.iter().zip(is_root).filter(|(_, is_root)| *is_root).map(|(row, _)| combine(row)).sum();
        (rows, ln_total + of_roots)
    }

    pub fn solve(&self) -> Solution {
        let (rows, ln_total) = self.collect(ln_sum);
        let mut marginals: Vec<_> = rows.iter().map(|row| shares(row)).collect();
        let mut pairs = Vec::new();
        for Edge { parent, child, ln } in &self.edges {
            let mut joint = Vec::new();
            for (&above, row) in marginals[*parent].iter().zip(ln) {
                let given = shares(&plus(row, &rows[*child]));
                joint.extend(given.iter().map(|below| if above > 0.0 { above * below } else { 0.0 }));
            }
            let states = rows[*child].len();
            marginals[*child] = (0..states).map(|state| joint.iter().skip(state).step_by(states).sum()).collect();
            pairs.push(joint);
        }
        Solution { ln_total, ln_best: self.collect(best).1, marginals, pairs }
    }

    /// Every joint state, the last node changing fastest.
    pub fn joint_states(&self) -> Vec<Vec<usize>> {
        self.ln_nodes.iter().fold(vec![Vec::new()], |all, row| {
            all.iter().flat_map(|states| (0..row.len()).map(move |state| [&states[..], &[state]].concat())).collect()
        })
    }
}

#[test]
fn pearls_messages_agree_with_enumeration() {
    let random = &mut seeded(0);
    let cards = [2, 3, 2, 4, 3];
    let mut row = |states: usize| (0..states).map(|_| random.random::<f64>().ln()).collect::<Vec<_>>();
    let ln_nodes = cards.map(&mut row).to_vec();
    let edge = |(parent, child): (usize, usize)| Edge {
        parent,
        child,
        ln: (0..cards[parent]).map(|_| row(cards[child])).collect(),
    };
    let tables = Tables { ln_nodes, edges: [(3, 0), (3, 4), (0, 1)].map(edge).into() };
    let solution = tables.solve();

    let all = tables.joint_states();
    let scores: Vec<_> = all.iter().map(|states| tables.ln_score(states)).collect();
    assert_all_close(&[solution.ln_total, solution.ln_best], &[ln_sum(&scores), best(&scores)]);
    let probability = |holds: &dyn Fn(&[usize]) -> bool| -> f64 {
        all.iter().zip(shares(&scores)).filter(|(states, _)| holds(states)).map(|(_, share)| share).sum()
    };
    for (node, marginal) in solution.marginals.iter().enumerate() {
        assert_close(marginal[1], probability(&|states| states[node] == 1));
    }
    assert_close(solution.pairs[1][2 * 3 + 1], probability(&|states| states[3] == 2 && states[4] == 1));
}
