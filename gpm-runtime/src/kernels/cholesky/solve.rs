//! Forward and back substitution.

use super::{Pattern, Scratch, room};
use crate::math::{add_scaled, inner, vectorised};

/// From this width on, a panel's rows are gathered, so that its loops are dense.
const WIDE: usize = 6;

impl Pattern {
    /// Replaces b by A⁻¹ b, given the factor of A.
    pub fn solve(&self, factor: &[f64], vector: &mut [f64], scratch: &mut Scratch) {
        self.load(vector, scratch);
        vectorised!(self.substitute_forwards(factor, scratch));
        self.finish(factor, vector, scratch);
    }

    /// Replaces standard normals z by L⁻ᵀ z, which is a draw from N(0, A⁻¹).
    pub fn colour(&self, factor: &[f64], noise: &mut [f64], scratch: &mut Scratch) {
        self.load(noise, scratch);
        self.finish(factor, noise, scratch);
    }

    /// Puts a vector in the order of elimination.
    fn load(&self, vector: &[f64], scratch: &mut Scratch) {
        let ordered = room(&mut scratch.by_column, self.coordinates());
        ordered.iter_mut().zip(&self.places).for_each(|(entry, &place)| *entry = vector[place as usize]);
    }

    /// Substitutes back, and writes the result in the order of the nodes.
    fn finish(&self, factor: &[f64], vector: &mut [f64], scratch: &mut Scratch) {
        vectorised!(self.substitute_backwards(factor, scratch));
        scratch.by_column.iter().zip(&self.places).for_each(|(&entry, &place)| vector[place as usize] = entry);
    }

    /// x becomes L⁻¹ x.
    #[inline(always)]
    fn substitute_forwards(&self, factor: &[f64], scratch: &mut Scratch) {
        let x = &mut scratch.by_column[..];
        for panel in &self.panels {
            let rows = self.rows_of(panel);
            let column = |j: usize| &factor[panel.offset as usize + j * rows.len()..][..rows.len()];
            if panel.width() < WIDE {
                for j in 0..panel.width() {
                    let column = column(j);
                    let solved = x[rows[j] as usize] * column[j];
                    x[rows[j] as usize] = solved;
                    (j + 1..rows.len()).for_each(|i| x[rows[i] as usize] -= column[i] * solved);
                }
                continue;
            }
            let gathered = gather(x, rows, &mut scratch.by_row);
            for j in 0..panel.width() {
                let solved = gathered[j] * column(j)[j];
                gathered[j] = solved;
                add_scaled(&mut gathered[j + 1..], -solved, &column(j)[j + 1..]);
            }
            rows.iter().zip(gathered).for_each(|(&row, entry)| x[row as usize] = *entry);
        }
    }

    /// x becomes L⁻ᵀ x.
    #[inline(always)]
    fn substitute_backwards(&self, factor: &[f64], scratch: &mut Scratch) {
        let x = &mut scratch.by_column[..];
        for panel in self.panels.iter().rev() {
            let rows = self.rows_of(panel);
            let column = |j: usize| &factor[panel.offset as usize + j * rows.len()..][..rows.len()];
            if panel.width() < WIDE {
                for j in (0..panel.width()).rev() {
                    let column = column(j);
                    // The entries that were solved last come last, so the others need not wait for them.
                    let later = (j + 1..rows.len()).rev();
                    let rest = later.fold(x[rows[j] as usize], |rest, i| rest - column[i] * x[rows[i] as usize]);
                    x[rows[j] as usize] = rest * column[j];
                }
                continue;
            }
            let gathered = gather(x, rows, &mut scratch.by_row);
            for j in (0..panel.width()).rev() {
                gathered[j] = (gathered[j] - inner(&column(j)[j + 1..], &gathered[j + 1..])) * column(j)[j];
                x[rows[j] as usize] = gathered[j];
            }
        }
    }
}

#[inline(always)]
fn gather<'a>(x: &[f64], rows: &[u32], buffer: &'a mut Vec<f64>) -> &'a mut [f64] {
    let gathered = room(buffer, rows.len());
    gathered.iter_mut().zip(rows).for_each(|(entry, &row)| *entry = x[row as usize]);
    gathered
}
