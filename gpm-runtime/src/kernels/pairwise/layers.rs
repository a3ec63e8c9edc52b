//! Block Gibbs sampling of a restricted Boltzmann machine: two layers of binary units with edges only between them.
//!
//! Each layer is drawn at once, given the other: P(hⱼ = 1 | v) = σ(biasⱼ + Σᵢ vᵢ · weight[i, j]).
//!
//! With inputs of 0 and 1, a matrix product is a sum of the rows that are on.

use rand::RngExt;

use super::Field;
use crate::math::{add_scaled, exp, vectorised};
use crate::support::parallel::Random;

/// Columns whose sums fill the vector registers.
const WIDE: usize = 32;

/// One row of a strip of columns. It starts a line of the cache, so that no load straddles two.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Piece([f64; WIDE]);

/// A matrix in strips of columns, each of which is contiguous and stays in the cache.
#[derive(Debug, Clone, Default)]
pub struct Panel {
    pub rows: usize,
    pub columns: usize,
    entries: Vec<Piece>,
}

/// For each row of a matrix of 0s and 1s, the columns that are 1.
pub type Ones = Vec<Vec<u32>>;

pub fn transposed(ones: &Ones, columns: usize) -> Ones {
    let mut counts = vec![0; columns];
    ones.iter().flatten().for_each(|&column| counts[column as usize] += 1);
    let mut lists: Ones = counts.into_iter().map(Vec::with_capacity).collect();
    for (row, columns) in (0..).zip(ones) {
        for &column in columns {
            lists[column as usize].push(row);
        }
    }
    lists
}

impl Panel {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, entries: vec![Piece([0.0; WIDE]); rows * columns.div_ceil(WIDE)] }
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.entries[column / WIDE * self.rows + row].0[column % WIDE]
    }

    #[inline(always)]
    pub fn at(&mut self, row: usize, column: usize) -> &mut f64 {
        &mut self.entries[column / WIDE * self.rows + row].0[column % WIDE]
    }

    /// Adds `factor` times some numbers to a row, from a column on.
    pub fn add_to_row(&mut self, row: usize, mut column: usize, factor: f64, mut numbers: &[f64]) {
        while let Some(part) =
            numbers.split_off(..numbers.len().min(WIDE - column % WIDE)).filter(|part| !part.is_empty())
        {
            add_scaled(&mut self.entries[column / WIDE * self.rows + row].0[column % WIDE..], factor, part);
            column += part.len();
        }
    }

    /// Adds `factor` times a row, from a column on, to some sums.
    pub fn add_row_to(&self, row: usize, mut column: usize, factor: f64, mut sums: &mut [f64]) {
        while let Some(part) =
            sums.split_off_mut(..sums.len().min(WIDE - column % WIDE)).filter(|part| !part.is_empty())
        {
            add_scaled(part, factor, &self.entries[column / WIDE * self.rows + row].0[column % WIDE..]);
            column += part.len();
        }
    }

    pub fn transposed(&self) -> Self {
        let mut entries = Vec::with_capacity(self.columns * self.rows.div_ceil(WIDE));
        for first_row in (0..self.rows).step_by(WIDE) {
            for (first_column, strip) in (0..).step_by(WIDE).zip(self.entries.chunks(self.rows)) {
                let square = &strip[first_row..self.rows.min(first_row + WIDE)];
                for column in 0..WIDE.min(self.columns - first_column) {
                    let piece = entries.push_mut(Piece([0.0; WIDE]));
                    piece.0.iter_mut().zip(square).for_each(|(entry, row)| *entry = row.0[column]);
                }
            }
        }
        Self { rows: self.columns, columns: self.rows, entries }
    }

    /// `start + ones · self`, with `start` added to each row.
    pub fn gather(&self, ones: &Ones, start: &[f64]) -> Self {
        let mut entries = Vec::with_capacity(ones.len() * self.columns.div_ceil(WIDE));
        vectorised!(self.add_rows(ones, start, &mut entries));
        Self { rows: ones.len(), columns: self.columns, entries }
    }

    #[inline(always)]
    fn add_rows(&self, ones: &Ones, start: &[f64], sums: &mut Vec<Piece>) {
        for strip in 0..self.columns.div_ceil(WIDE) {
            let rows = &self.entries[strip * self.rows..][..self.rows];
            let mut first = [0.0; WIDE];
            first.iter_mut().zip(start.iter().skip(strip * WIDE)).for_each(|(entry, start)| *entry = *start);
            for rows_on in ones {
                let mut sum = first;
                for &row in rows_on {
                    let row = &rows[row as usize].0;
                    for column in 0..WIDE {
                        sum[column] += row[column];
                    }
                }
                sums.push(Piece(sum));
            }
        }
    }

    /// Turns ln odds into probabilities.
    pub fn squashed(mut self) -> Self {
        #[inline(always)]
        fn squash(pieces: &mut [Piece]) {
            for Piece(entries) in pieces {
                for entry in entries {
                    *entry = 1.0 / (1.0 + exp(crate::math::semiring::smaller(-*entry, 708.0)));
                }
            }
        }
        vectorised!(squash(&mut self.entries));
        self
    }

    /// Takes each entry for the probability of a 1, and draws it.
    pub fn draw(&self, random: &mut Random) -> Ones {
        let row = |row: usize| {
            let mut ones = vec![0; self.columns];
            let mut count = 0;
            // A local generator stays in registers.
            let mut local = random.clone();
            for (first, Piece(chances)) in (0..).step_by(WIDE).zip(self.entries.iter().skip(row).step_by(self.rows)) {
                for (column, &chance) in (first..self.columns).zip(chances) {
                    ones[count] = column as u32;
                    count += usize::from(local.random::<f64>() < chance);
                }
            }
            *random = local;
            ones.truncate(count);
            ones
        };
        (0..self.rows).map(row).collect()
    }
}

/// ln weight = Σ biases · units + Σ first[i] · weights[0][i, j] · second[j]
#[derive(Debug, Clone)]
pub struct Layers {
    pub biases: [Vec<f64>; 2],
    /// From each layer to the other.
    weights: [Panel; 2],
}

impl Layers {
    pub fn new(biases: [Vec<f64>; 2], weights: Panel) -> Self {
        let back = weights.transposed();
        Self { biases, weights: [weights, back] }
    }

    /// If every edge joins a site before some point to one after it, and many such pairs have an edge.
    pub fn of(field: &Field) -> Option<Self> {
        // Ends move by constant strides, so a strip's first and last edges bound all the others.
        let strips = field.bonds.iter().flat_map(|bond| &bond.strips);
        let mut outermost = strips.flat_map(|strip| [strip.ends(0), strip.ends(strip.count - 1)]);
        let split = outermost.clone().map(|[a, b]| a.max(b)).min()?;
        let (first, second) = (split, field.sites() - split);
        if field.k != 2 || outermost.any(|[a, b]| a.min(b) >= split) || first.checked_mul(second)? > 2 * field.edges() {
            return None;
        }
        let mut biases: Vec<_> = field.unary.chunks_exact(2).map(|row| row[0] - row[1]).collect();
        let mut weights = Panel::zeros(first, second);
        for bond in &field.bonds {
            bond.for_each_edge(|edge, [a, b]| {
                let [_, first, second, both] = bond.polynomial(edge);
                biases[a] -= first;
                biases[b] -= second;
                *weights.at(a.min(b), a.max(b) - split) -= both;
            });
        }
        let later = biases.split_off(split);
        Some(Self::new([biases, later], weights))
    }

    /// For each row of the other layer, the ln odds of each unit of this one.
    pub fn ln_odds(&self, layer: usize, other: &Ones) -> Panel {
        self.weights[1 - layer].gather(other, &self.biases[layer])
    }

    pub fn sweep(&self, labels: &mut [u32], sweeps: usize, random: &mut Random) {
        if sweeps == 0 {
            return;
        }
        let (first, second) = labels.split_at_mut(self.biases[0].len());
        let units_on = (0..).zip(&*first).filter(|(_, label)| **label == 1).map(|(unit, _)| unit).collect();
        let mut ones = [vec![units_on], Vec::new()];
        for layer in (0..sweeps).flat_map(|_| [1, 0]) {
            ones[layer] = self.ln_odds(layer, &ones[1 - layer]).squashed().draw(random);
        }
        for (labels, ones) in [first, second].into_iter().zip(ones) {
            labels.fill(0);
            ones[0].iter().for_each(|&unit| labels[unit as usize] = 1);
        }
    }
}
