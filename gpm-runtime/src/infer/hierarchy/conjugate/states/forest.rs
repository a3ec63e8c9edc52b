//! Hidden states that tables join in pairs and without a cycle, on the [forest's kernels](crate::kernels::forest).

use foldhash::HashMap;
use rand::{Rng, RngExt};

use super::joined::StateGraph;
use crate::kernels::forest::logarithms::both_ways;
use crate::kernels::forest::passes::BranchTables;
use crate::kernels::forest::{Branch, Forest};
use crate::kernels::log_tree::choose;
use crate::math::{add_scaled, draw, exponentiate_rows, first_largest, inner, normalise_rows, sum};

/// A table that some branches have.
struct Matrix {
    address: usize,
    rows: usize,
    columns: usize,
}

pub struct Trees {
    forest: Forest,
    matrices: Vec<Matrix>,
    /// For each of those, how many branches have it.
    usages: Vec<f64>,
}

/// The upward pass.
struct Collected {
    tables: BranchTables,
    is_in_logarithms: bool,
    ln_total: f64,
}

impl Trees {
    /// `None` if the graph is no forest, or padding its tables would be over the budget.
    pub fn of(graph: &StateGraph, budget: u64) -> Option<Self> {
        let (mut matrices, mut usages, mut numbers) = (Vec::new(), Vec::new(), HashMap::default());
        let mut branches = Vec::with_capacity(graph.couplings.len());
        for coupling in &graph.couplings {
            let &[first, second] = graph.members(coupling) else { return None };
            let address = coupling.numbers.start;
            let number = *numbers.entry(address).or_insert_with(|| {
                matrices.push(Matrix {
                    address,
                    rows: graph.cards[first as usize],
                    columns: graph.cards[second as usize],
                });
                usages.push(0.0);
                matrices.len() - 1
            });
            usages[number] += 1.0;
            branches.push(Branch::new(first, second, number as u32));
        }
        let padded = (4.0 * matrices.len() as f64 * graph.k as f64 + graph.nodes.len() as f64) * graph.k as f64;
        if 8.0 * padded > budget as f64 {
            return None;
        }
        Some(Self { forest: Forest::of(graph.nodes.len(), branches)?, matrices, usages })
    }

    /// The logarithms of each matrix, padded with impossible states.
    fn ln_tables(&self, k: usize, lns: &[f64]) -> Vec<f64> {
        let mut tables = vec![f64::NEG_INFINITY; self.matrices.len() * k * k];
        for (table, matrix) in tables.chunks_exact_mut(k * k).zip(&self.matrices) {
            let rows = lns[matrix.address..].chunks_exact(matrix.columns).take(matrix.rows);
            table.chunks_exact_mut(k).zip(rows).for_each(|(padded, row)| padded[..row.len()].copy_from_slice(row));
        }
        tables
    }

    /// On plain numbers, and again in logarithms if those may have underflowed.
    fn collect(&self, graph: &StateGraph, lns: &[f64], rows: &mut Vec<f64>) -> Collected {
        let k = graph.k;
        let mut tables = self.ln_tables(k, lns);
        let mut ln_scales = Vec::new();
        exponentiate_rows(&mut tables, k * k, &mut ln_scales);
        let mut ln_scale = inner(&ln_scales, &self.usages);
        exponentiate_rows(rows, k, &mut ln_scales);
        ln_scale += sum(&ln_scales);
        let tables = BranchTables::new(k, tables);
        if !ln_scale.is_finite() {
            return Collected { tables, is_in_logarithms: false, ln_total: ln_scale };
        }
        if let Some(ln_total) = self.forest.collect(&tables, rows, &[]) {
            return Collected { tables, is_in_logarithms: false, ln_total: ln_total + ln_scale };
        }
        *rows = graph.ln_rows(lns);
        let tables = BranchTables::new(k, self.ln_tables(k, lns));
        let ln_total = self.forest.collect_in_logarithms(k, &both_ways(k, &tables.numbers), rows, &[]);
        Collected { tables, is_in_logarithms: true, ln_total }
    }

    /// Turns each row of logarithms into a posterior, and adds to the counts of the matrices. Gives the ln total.
    pub fn expect(&self, graph: &StateGraph, lns: &[f64], rows: &mut Vec<f64>, counts: &mut [f64]) -> f64 {
        let k = graph.k;
        let Collected { tables, is_in_logarithms, ln_total } = self.collect(graph, lns, rows);
        if !ln_total.is_finite() {
            return ln_total;
        }
        let mut pairs = vec![0.0; tables.numbers.len()];
        if is_in_logarithms {
            self.forest.distribute_in_logarithms(k, &both_ways(k, &tables.numbers), rows, &[], &mut pairs);
        } else {
            self.forest.distribute(&tables, rows, &[], &mut pairs);
            pairs.iter_mut().zip(&tables.numbers).for_each(|(count, entry)| *count *= entry);
        }
        // Rounding adds up on the way down a deep tree.
        normalise_rows(rows, k, &mut []);
        for (padded, matrix) in pairs.chunks_exact(k * k).zip(&self.matrices) {
            let lines = counts[matrix.address..].chunks_exact_mut(matrix.columns).take(matrix.rows);
            lines
                .zip(padded.chunks_exact(k))
                .for_each(|(line, padded)| add_scaled(line, 1.0, &padded[..matrix.columns]));
        }
        ln_total
    }

    /// Writes a draw, or without a generator the best states. Gives the ln total, or the best ln score.
    pub fn choose(
        &self,
        graph: &StateGraph,
        lns: &[f64],
        rows: &mut Vec<f64>,
        states: &mut [u32],
        random: Option<&mut (dyn Rng + '_)>,
    ) -> f64 {
        let Some(random) = random else {
            let tables = BranchTables::new(graph.k, self.ln_tables(graph.k, lns));
            let ln_score = self.forest.maximise(&tables, rows);
            self.forest.trace(&tables, rows, states, |a, b| a + b, first_largest);
            return ln_score;
        };
        let Collected { tables, is_in_logarithms, ln_total } = self.collect(graph, lns, rows);
        match is_in_logarithms {
            _ if !ln_total.is_finite() => {}
            true => self.forest.trace(
                &tables,
                rows,
                states,
                |a, b| a + b,
                |lns| choose(lns.iter().copied(), Some(&mut *random)),
            ),
            false => self.forest.trace(&tables, rows, states, |a, b| a * b, |weights| draw(weights, random.random())),
        }
        ln_total
    }
}
