//! Entries of J⁻¹: the covariances of the hidden normals, and of each component's residual.

use foldhash::HashMap;

use super::{Linearised, NormalBlock, NormalFactor, normal_laws};
use crate::infer::hierarchy::conjugate::expectations::Expectations;
use crate::infer::hierarchy::conjugate::pieces::Piece;
use crate::infer::query::Query;
use crate::kernels::cholesky::Scratch;
use crate::math::add_scaled;

impl NormalBlock {
    /// Inverts J, and gives each component the covariance A · J⁻¹ · Aᵀ of its residual.
    pub fn spread(&self, pieces: &[Piece<'_>], normal: &mut NormalFactor, expectations: &mut Expectations) {
        normal.inverse.clone_from(&normal.factor);
        self.pattern.invert(&mut normal.inverse, &mut Scratch::default());
        let mut local = Linearised::default();
        let mut mixed = Vec::new();
        for (piece, law) in normal_laws(pieces) {
            let spreads = &mut expectations.spreads[piece];
            spreads.clear();
            spreads.resize(law.components.len() * law.width * law.width, 0.0);
            for (component, spread) in spreads.chunks_exact_mut(law.width * law.width).enumerate() {
                self.linearise(law, component, &mut local);
                self.add_spread(&local, &normal.inverse, &mut mixed, spread);
            }
        }
    }

    /// `mixed` is room for a column of A · J⁻¹.
    fn add_spread(&self, local: &Linearised, inverse: &[f64], mixed: &mut Vec<f64>, spread: &mut [f64]) {
        for (first, rows) in &local.spans {
            mixed.clear();
            mixed.resize(rows.len() * local.width, 0.0);
            for (second, columns) in &local.spans {
                let Some(block) = self.pattern.block(*first, *second) else { continue };
                for (i, mixed) in mixed.chunks_exact_mut(local.width).enumerate() {
                    for (j, column) in columns.clone().enumerate() {
                        let cov = inverse[block.offset + i * block.row_stride + j * block.column_stride];
                        add_scaled(mixed, cov, local.slope(column));
                    }
                }
            }
            for (row, mixed) in rows.clone().zip(mixed.chunks_exact(local.width)) {
                for (line, &slope) in spread.chunks_exact_mut(local.width).zip(local.slope(row)) {
                    add_scaled(line, slope, mixed);
                }
            }
        }
    }

    /// The covariance of two nodes, with a row for each coordinate of the first. `None` if it is not on the pattern.
    pub fn near_covariance(&self, query: &Query<'_>, normal: &NormalFactor, nodes: [u32; 2]) -> Option<Vec<f64>> {
        let block = self.pattern.block(nodes[0], nodes[1])?;
        Some(self.by_coordinates(query, nodes, |i, j| {
            normal.inverse[block.offset + i * block.row_stride + j * block.column_stride]
        }))
    }

    /// That of any two. It solves for the columns of J⁻¹ at one of them, and keeps those in `solved`.
    pub fn far_covariance(
        &self,
        query: &Query<'_>,
        normal: &NormalFactor,
        nodes: [u32; 2],
        solved: &mut HashMap<u32, Vec<Vec<f64>>>,
    ) -> Vec<f64> {
        /// The numbers that are kept.
        const MOST_KEPT: usize = 1 << 24;
        if !self.is_joint {
            return self.by_coordinates(query, nodes, |_, _| 0.0);
        } else if solved.len() * self.len() > MOST_KEPT {
            solved.clear();
        }
        // One of a variable with few elements is the likelier to come again.
        let rank =
            |&side: &usize| (!solved.contains_key(&nodes[side]), query.elements(self.elements[nodes[side] as usize].0));
        let side = (0..2).min_by_key(rank).expect("there are two");
        let column = |unknown: usize| {
            let mut column = vec![0.0; self.len()];
            column[unknown] = 1.0;
            self.pattern.solve(&normal.factor, &mut column, &mut Scratch::default());
            column
        };
        let columns = solved.entry(nodes[side]).or_insert_with(|| self.unknowns(nodes[side]).map(column).collect());
        let other = self.unknowns(nodes[1 - side]).start;
        self.by_coordinates(query, nodes, |i, j| if side == 0 { columns[i][other + j] } else { columns[j][other + i] })
    }

    /// A matrix over the coordinates of two nodes, from one over their unknowns.
    fn by_coordinates(&self, query: &Query<'_>, nodes: [u32; 2], entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let [rows, columns] = nodes.map(|node| query.width(self.elements[node as usize].0));
        let mut matrix = vec![0.0; rows * columns];
        for (i, &row) in self.coordinates[self.unknowns(nodes[0])].iter().enumerate() {
            for (j, &column) in self.coordinates[self.unknowns(nodes[1])].iter().enumerate() {
                matrix[row as usize * columns + column as usize] = entry(i, j);
            }
        }
        matrix
    }
}
