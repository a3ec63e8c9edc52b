//! Covariances among hidden normals. A barren y = Σ Bⱼ · xⱼ + noise has Cov(y, z) = Σ Bⱼ · Cov(xⱼ, z), for any z before it.

use foldhash::HashMap;

use super::times;
use crate::answers::Belief;
use crate::infer::query::{Element, Query};

/// Gives the covariance of two different live normals, with a row for each coordinate of the first.
pub type LiveCovariance<'c> = &'c mut dyn FnMut(Element, Element) -> Vec<f64>;

/// One B, with a row for each coordinate of the child.
#[derive(Debug, Clone)]
pub struct Slope {
    pub parent: Element,
    pub matrix: Vec<f64>,
}

/// A barren normal that has children.
struct Derived {
    /// From 1, in the order in which they were predicted.
    rank: usize,
    slopes: Vec<Slope>,
}

pub struct Covariances<'c> {
    of_live: LiveCovariance<'c>,
    derived: HashMap<Element, Derived>,
    /// Of pairs whose first is the later.
    known: HashMap<[Element; 2], Vec<f64>>,
}

/// target += first · second, where `first` has this many `columns`.
fn add_product(target: &mut [f64], first: &[f64], second: &[f64], columns: usize) {
    let width = second.len() / columns;
    for (line, row) in target.chunks_exact_mut(width).zip(first.chunks_exact(columns)) {
        for (&factor, other) in row.iter().zip(second.chunks_exact(width)) {
            line.iter_mut().zip(other).for_each(|(entry, &number)| *entry += times(factor, number));
        }
    }
}

fn transposed(matrix: &[f64], rows: usize) -> Vec<f64> {
    let columns = matrix.len() / rows;
    (0..matrix.len()).map(|at| matrix[at % rows * columns + at / rows]).collect()
}

impl<'c> Covariances<'c> {
    pub fn new(of_live: LiveCovariance<'c>) -> Self {
        Self { of_live, derived: HashMap::default(), known: HashMap::default() }
    }

    pub fn note(&mut self, child: Element, slopes: Vec<Slope>) {
        self.derived.insert(child, Derived { rank: self.derived.len() + 1, slopes });
    }

    /// The covariance of Σ Bⱼ · xⱼ, which has this many coordinates.
    pub fn of_sum(&mut self, query: &Query<'_>, beliefs: &[Belief], width: usize, slopes: &[Slope]) -> Vec<f64> {
        let mut total = vec![0.0; width * width];
        for second in slopes {
            let columns = query.width(second.parent.0);
            // Cov(the sum, this parent)
            let mut with_parent = vec![0.0; width * columns];
            for first in slopes {
                let cov = self.between(query, beliefs, [first.parent, second.parent]);
                add_product(&mut with_parent, &first.matrix, &cov, query.width(first.parent.0));
            }
            add_product(&mut total, &with_parent, &transposed(&second.matrix, width), columns);
        }
        total
    }

    fn in_order(&self, [first, second]: [Element; 2]) -> [Element; 2] {
        let rank = |element| (self.derived.get(&element).map_or(0, |derived| derived.rank), element);
        if rank(first) >= rank(second) { [first, second] } else { [second, first] }
    }

    fn look_up(&self, query: &Query<'_>, beliefs: &[Belief], pair @ [first, second]: [Element; 2]) -> Option<Vec<f64>> {
        if first == second {
            let square = query.width(first.0).pow(2);
            return Some(beliefs[first.0].covs[first.1 * square..][..square].to_vec());
        }
        let ordered = self.in_order(pair);
        let cov = self.known.get(&ordered)?;
        Some(if ordered == pair { cov.clone() } else { transposed(cov, query.width(second.0)) })
    }

    /// It keeps a stack of its own, since a forecast may be a long chain.
    fn between(&mut self, query: &Query<'_>, beliefs: &[Belief], wanted: [Element; 2]) -> Vec<f64> {
        let mut pending = vec![self.in_order(wanted)];
        while let Some(&pair @ [later, earlier]) = pending.last() {
            if later == earlier || self.known.contains_key(&pair) {
                pending.pop();
                continue;
            }
            let Some(Derived { slopes, .. }) = self.derived.get(&later) else {
                self.known.insert(pair, (self.of_live)(later, earlier));
                continue;
            };
            let waiting = pending.len();
            let mut cov = vec![0.0; query.width(later.0) * query.width(earlier.0)];
            for Slope { parent, matrix } in slopes {
                match self.look_up(query, beliefs, [*parent, earlier]) {
                    Some(of_parent) => add_product(&mut cov, matrix, &of_parent, query.width(parent.0)),
                    None => pending.push(self.in_order([*parent, earlier])),
                }
            }
            if pending.len() == waiting {
                self.known.insert(pair, cov);
            }
        }
        self.look_up(query, beliefs, wanted).expect("it has just been worked out")
    }
}
