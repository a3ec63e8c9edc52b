//! The entries of Z = A⁻¹ on the pattern of the factor. From the last column to the first, with l the rest of column j of L:
//!
//! ```text
//! Z[later, j] = -Z[later, later] · l / L[j, j]        Z[j, j] = (1 / L[j, j] - l · Z[later, j]) / L[j, j]
//! ```
//!
//! The rows of l are a clique, so all that this reads is on the pattern. Most of the work is one product for each panel: that of
//! Z, over the rows below the panel's diagonal, with those rows B of L.
//!
//! Takahashi, Fagan and Chen (1973), "Formation of a sparse bus impedance matrix and its application to short circuit study".

use fearless_simd::Simd;

use super::dense::{STRIP, TILE, Tile, multiply_bands, subtract_columns};
use super::{Panel, Pattern, Scratch, room};
use crate::math::simd::dispatch;
use crate::math::{detect, inner};

impl Pattern {
    /// Replaces the factor of A by the entries of A⁻¹, each in the place of A's.
    pub fn invert(&self, factor: &mut [f64], scratch: &mut Scratch) {
        dispatch!(detect(), simd => self.invert_panels(simd, factor, scratch));
    }

    #[inline(always)]
    fn invert_panels<S: Simd>(&self, simd: S, matrix: &mut [f64], scratch: &mut Scratch) {
        for panel in self.panels.iter().rev() {
            match panel.width {
                1 => self.invert_narrow::<1>(panel, matrix, scratch),
                2 => self.invert_narrow::<2>(panel, matrix, scratch),
                3 => self.invert_narrow::<3>(panel, matrix, scratch),
                _ => {
                    let stride = self.multiply_by_tiles(simd, panel, matrix, scratch);
                    invert_panel(&mut matrix[panel.numbers()], panel.width(), panel.height(), stride, scratch);
                }
            }
        }
    }

    /// For a panel of few columns. Each entry of Z is read once, for itself and its mirror image.
    #[inline(always)]
    fn invert_narrow<const WIDTH: usize>(&self, panel: &Panel, matrix: &mut [f64], scratch: &mut Scratch) {
        let below = panel.below();
        let height = WIDTH + below;
        let numbers = &matrix[panel.numbers()];
        let products = room(&mut scratch.products, WIDTH * below);
        for target in self.target_columns(panel) {
            let length = target.positions.len();
            let columns: [_; WIDTH] = std::array::from_fn(|k| &numbers[k * height + WIDTH + target.row..][..length]);
            let entry = |i: usize| matrix[target.base + target.positions[i] as usize];
            // The first row starts every sum, so nothing has to be cleared.
            let so_far = |products: &[f64], at: usize| if target.row == 0 { 0.0 } else { products[at] };
            let mut sums: [_; WIDTH] =
                std::array::from_fn(|k| so_far(products, k * below + target.row) + entry(0) * columns[k][0]);
            for i in 1..length {
                let entry = entry(i);
                for k in 0..WIDTH {
                    let at = k * below + target.row + i;
                    products[at] = so_far(products, at) + entry * columns[k][0];
                    sums[k] += entry * columns[k][i];
                }
            }
            (0..WIDTH).for_each(|k| products[k * below + target.row] = sums[k]);
        }
        invert_panel(&mut matrix[panel.numbers()], WIDTH, height, below, scratch);
    }

    /// Leaves Z B in the scratch's products, and gives the stride of its columns.
    #[inline(always)]
    fn multiply_by_tiles<S: Simd>(&self, simd: S, panel: &Panel, matrix: &[f64], scratch: &mut Scratch) -> usize {
        let below = panel.below();
        let stride = below.next_multiple_of(TILE);
        let inverse = room(&mut scratch.packed_inverse, stride / TILE * below);
        // What the last band is filled up with must not be a subnormal, which is slow.
        inverse[(stride / TILE).saturating_sub(1) * below..].fill(Tile::default());
        for target in self.target_columns(panel) {
            let column = target.row;
            for (row, &position) in (column..).zip(target.positions) {
                let entry = matrix[target.base + position as usize];
                inverse[row / TILE * below + column].0[row % TILE] = entry;
                inverse[column / TILE * below + row].0[column % TILE] = entry;
            }
        }
        let transposed = room(&mut scratch.packed_panel, panel.width().div_ceil(TILE) * below);
        transposed.fill(Tile::default());
        for (k, column) in matrix[panel.numbers()].chunks_exact(panel.height()).enumerate() {
            for (tile, &entry) in transposed[k / TILE * below..].iter_mut().zip(&column[panel.width()..]) {
                tile.0[k % TILE] = entry;
            }
        }
        let products = room(&mut scratch.products, panel.width().next_multiple_of(STRIP) * stride);
        for band in 0..stride / TILE {
            let left = &inverse[band * below..][..below];
            for k in (0..panel.width()).step_by(STRIP) {
                let right = &transposed[k / TILE * below..][..below];
                multiply_bands(simd, left, right, k % TILE, &mut products[k * stride + band * TILE..], stride);
            }
        }
        stride
    }
}

/// Replaces a panel of L by that of Z, with its square of diagonal entries whole. The scratch's products are Z B.
#[inline(always)]
fn invert_panel(numbers: &mut [f64], width: usize, height: usize, stride: usize, scratch: &mut Scratch) {
    // Minus Z[later, later] · l, by the panel's rows.
    let sums = room(&mut scratch.by_row, height);
    for j in (0..width).rev() {
        let (column, later) = numbers[j * height..].split_at_mut(height);
        for i in j + 1..width {
            sums[i] = -inner(&later[(i - j - 1) * height..][width..height], &column[width..]);
        }
        sums[width..].iter_mut().zip(&scratch.products[j * stride..]).for_each(|(sum, product)| *sum = -product);
        if j + 1 < width {
            subtract_columns(&mut sums[j + 1..], &later[j + 1..], height, width - j - 1, |k| column[j + 1 + k]);
        }
        let inverse_root = column[j];
        column[j] = inverse_root * inverse_root * (1.0 - inner(&column[j + 1..], &sums[j + 1..]));
        column[j + 1..].iter_mut().zip(&sums[j + 1..]).for_each(|(entry, sum)| *entry = inverse_root * sum);
        for i in j + 1..width {
            later[(i - j - 1) * height + j] = column[i];
        }
    }
}
