//! The means, solved jointly under the present sites.
//!
//! At a fixed point of EP, the slopes of all factors cancel at every node. Messages get there as Jacobi's iteration does, so a
//! direction that only the priors hold, such as the common level of some ratings, takes thousands of sweeps. Newton's step goes
//! there at once. With a row's coefficients a, slope g and precision p:
//!
//! ```text
//! (Σ p · a aᵀ) · step = Σ g · a
//! ```
//!
//! Conjugate gradients solve that, in time and memory that are linear in the rows.

use super::graph::EpGraph;
use super::rows::AffineRows;
use crate::Error;
use crate::kernels::cholesky::{Pattern, Scratch};
use crate::math::{add_scaled, inner};

/// How far the equations are solved.
#[derive(Debug, Clone, Copy)]
pub enum Effort {
    /// As far as is worth while, when the sites will move again.
    Rough,
    /// So far that the step is the true distance, in a slow direction too. The gradient, in standard deviations, must also fall
    /// below `most_left`.
    Thorough { most_left: f64 },
}

pub struct MeanStep {
    pub step: Vec<f64>,
    /// Whether the effort was enough.
    pub is_solved: bool,
}

/// The preconditioner is a Cholesky factor in which some rows join their nodes, if that is cheap. Otherwise it is each node's own
/// covariance.
pub struct MeanSolver {
    pattern: Option<Pattern>,
    /// How many of the graph's lists of rows are on the pattern in full. Those of the normal factors come first.
    joined: usize,
    factor: Vec<f64>,
    scratch: Scratch,
}

impl MeanSolver {
    /// Normal factors are joined, since a stiff chain of them would need a round for each link. Under a flat prior all are, since
    /// only a factorisation proves that no direction is unbounded.
    pub fn new(graph: &EpGraph<'_>) -> Self {
        let all = graph.has_flat.then(|| graph.all_rows().count());
        let normals = graph.normals.iter().any(|factors| factors.has_messages()).then_some(graph.normals.len());
        let found = all.into_iter().chain(normals).find_map(|joined| Some((pattern_of(graph, joined)?, joined)));
        let (pattern, joined) = found.unzip();
        Self { pattern, joined: joined.unwrap_or(0), factor: Vec::new(), scratch: Scratch::default() }
    }

    /// Says whether there is a factor.
    fn factorise(&mut self, graph: &EpGraph<'_>) -> Result<bool, Error> {
        let Some(pattern) = &self.pattern else { return Ok(false) };
        let nodes = &graph.nodes;
        self.factor.clear();
        self.factor.resize(pattern.len(), 0.0);
        for (number, rows) in graph.all_rows().enumerate() {
            add_precision(graph, pattern, rows, number < self.joined, &mut self.factor);
        }
        for unknown in nodes.fixed_unknowns() {
            let node = nodes.owner(unknown);
            let block = pattern.block(node as u32, node as u32).expect("each node has its own block");
            self.factor
                [block.offset + (unknown - nodes.unknowns(node).start) * (block.row_stride + block.column_stride)] =
                1.0;
        }
        match pattern.factor(&mut self.factor, &mut self.scratch) {
            Err(singular) if graph.has_flat => Err(nodes.unbounded(graph.query, singular.node as usize)),
            outcome => Ok(outcome.is_ok()),
        }
    }

    pub fn solve(&mut self, graph: &EpGraph<'_>, covariances: &[f64], effort: Effort) -> Result<MeanStep, Error> {
        /// A squared gradient below this, in standard deviations, says nothing.
        const NOTHING: f64 = 1e-50;
        let nodes = &graph.nodes;
        let (reduction, largest_size, most_rounds) = match effort {
            Effort::Rough => (1e-3, f64::INFINITY, 100),
            Effort::Thorough { most_left } => (1e-10, most_left * most_left, 2000),
        };
        let is_factored = self.factorise(graph)?;
        let mut step = vec![0.0; nodes.unknown_count()];
        let [mut gradient, mut scaled, mut direction, mut change] = std::array::from_fn(|_| step.clone());
        graph.all_rows().for_each(|rows| rows.add_gradient(&mut gradient));
        let (mut first_size, mut last_size) = (None, f64::INFINITY);
        for _ in 0..most_rounds {
            match &self.pattern {
                Some(pattern) if is_factored => {
                    scaled.copy_from_slice(&gradient);
                    pattern.solve(&self.factor, &mut scaled, &mut self.scratch);
                }
                _ => nodes.multiply(covariances, &gradient, &mut scaled),
            }
            let size = inner(&gradient, &scaled);
            if size <= largest_size.min(reduction * *first_size.get_or_insert(size)).max(NOTHING) {
                return Ok(MeanStep { step, is_solved: true });
            }
            direction.iter_mut().zip(&scaled).for_each(|(old, new)| *old = new + size / last_size * *old);
            last_size = size;

            change.fill(0.0);
            graph.all_rows().for_each(|rows| rows.add_product(&direction, &mut change));
            let length = size / inner(&direction, &change);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            add_scaled(&mut step, length, &direction);
            add_scaled(&mut gradient, -length, &change);
        }
        Ok(MeanStep { step, is_solved: false })
    }
}

/// `None` unless its memory and its work are in proportion to the rows'.
fn pattern_of(graph: &EpGraph<'_>, joined: usize) -> Option<Pattern> {
    const LEAST_BYTES: usize = 1 << 23;
    const BYTES_PER_NUMBER: usize = 128;
    let nodes = &graph.nodes;
    let (mut members, mut ends) = (Vec::new(), vec![0]);
    let mut clique = Vec::new();
    for rows in graph.all_rows().take(joined).filter(|rows| rows.legs.len() > 1) {
        for row in 0..rows.len() {
            clique.clear();
            clique.extend(rows.legs.iter().map(|leg| nodes.owner(rows.leg(row, leg).0) as u32));
            clique.sort_unstable();
            clique.dedup();
            if clique.len() > 1 {
                members.extend_from_slice(&clique);
                ends.push(members.len());
            }
        }
    }
    let widths: Vec<_> = (0..nodes.len()).map(|node| nodes.unknowns(node).len()).collect();
    let numbers = nodes.block_len() + graph.all_rows().map(|rows| rows.coefficients.len()).sum::<usize>();
    let budget = graph.query.distribution.budget.min((LEAST_BYTES + BYTES_PER_NUMBER * numbers) as u64);
    Pattern::new(&widths, ends.windows(2).map(|pair| &members[pair[0]..pair[1]]), budget).ok()
}

/// matrix += Σ p · a aᵀ. Unless the rows are `joined`, only each leg's own block is added.
fn add_precision(graph: &EpGraph<'_>, pattern: &Pattern, rows: &AffineRows, is_joined: bool, matrix: &mut [f64]) {
    for row in 0..rows.len() {
        let weight = rows.counts[row] * rows.precisions[row];
        for (number, leg) in rows.legs.iter().enumerate() {
            let (first, lefts) = rows.leg(row, leg);
            // A block and its transpose are stored once.
            for other in &rows.legs[if is_joined { 0 } else { number }..=number] {
                let (second, rights) = rows.leg(row, other);
                let [a, b] = [first, second].map(|unknown| graph.nodes.owner(unknown) as u32);
                let block = pattern.block(a, b).expect("the nodes of a joined row are a clique");
                for (i, left) in lefts.iter().enumerate() {
                    for (j, right) in rights.iter().enumerate() {
                        matrix[block.offset + i * block.row_stride + j * block.column_stride] += weight * left * right;
                    }
                }
            }
        }
    }
}
