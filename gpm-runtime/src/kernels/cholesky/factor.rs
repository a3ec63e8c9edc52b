//! The right-looking factorisation. Each panel in turn is factored as a dense matrix, and then takes B Bᵀ off the later panels,
//! where B is its rows below the diagonal.

use fearless_simd::Simd;

use super::dense::{STRIP, TILE, multiply_bands, pack, subtract_columns};
use super::{Panel, Pattern, Scratch, Singular, room};
use crate::math::simd::dispatch;
use crate::math::{add_scaled, detect};

/// A pivot must keep this share of its diagonal entry.
const LEAST_PIVOT: f64 = 1e-13;

/// The product of the pivots, which takes a logarithm only when it nears the end of a float's range.
struct Determinant {
    ln: f64,
    product: f64,
}

impl Determinant {
    #[inline(always)]
    fn multiply(&mut self, pivot: f64) {
        let product = self.product * pivot;
        if (1e-290..1e290).contains(&product) {
            self.product = product;
        } else {
            self.ln += libm::log(self.product) + libm::log(pivot);
            self.product = 1.0;
        }
    }
}

impl Pattern {
    /// Replaces a matrix by its factor, and gives its ln det. After an error, the numbers mean nothing.
    pub fn factor(&self, matrix: &mut [f64], scratch: &mut Scratch) -> Result<f64, Singular> {
        assert_eq!(matrix.len(), self.len, "the matrix is not of this pattern");
        let mut diagonal = room(&mut scratch.by_column, self.coordinates()).iter_mut();
        for panel in &self.panels {
            for (j, entry) in (0..panel.width()).zip(&mut diagonal) {
                *entry = matrix[panel.offset as usize + j * (panel.height() + 1)];
            }
        }
        dispatch!(detect(), simd => self.factor_panels(simd, matrix, scratch)).map_err(|column| {
            let mut nodes = self.nodes.iter();
            let node = nodes.position(|node| (node.column..node.column + node.width).contains(&(column as u32)));
            Singular { node: node.expect("each column has a node") as u32 }
        })
    }

    /// The error is the column whose pivot is lost.
    #[inline(always)]
    fn factor_panels<S: Simd>(&self, simd: S, matrix: &mut [f64], scratch: &mut Scratch) -> Result<f64, usize> {
        let mut determinant = Determinant { ln: 0.0, product: 1.0 };
        let mut first_column = 0;
        for panel in &self.panels {
            let diagonal = &scratch.by_column[first_column..];
            let factored = match panel.width {
                1 => self.eliminate_narrow::<1>(panel, diagonal, matrix, &mut determinant),
                2 => self.eliminate_narrow::<2>(panel, diagonal, matrix, &mut determinant),
                3 => self.eliminate_narrow::<3>(panel, diagonal, matrix, &mut determinant),
                _ => factor_panel(
                    &mut matrix[panel.numbers()],
                    panel.width(),
                    panel.height(),
                    diagonal,
                    &mut determinant,
                ),
            };
            factored.map_err(|column| first_column + column)?;
            if panel.width > 3 {
                self.update_by_tiles(simd, panel, matrix, scratch);
            }
            first_column += panel.width();
        }
        Ok(determinant.ln + libm::log(determinant.product))
    }

    /// Factors a panel of few columns, and takes each entry of B Bᵀ off its place as soon as it is known.
    #[inline(always)]
    fn eliminate_narrow<const WIDTH: usize>(
        &self,
        panel: &Panel,
        diagonal: &[f64],
        matrix: &mut [f64],
        determinant: &mut Determinant,
    ) -> Result<(), usize> {
        let height = panel.height();
        let end = panel.offset as usize + WIDTH * height;
        let (done, later) = matrix.split_at_mut(end);
        let numbers = &mut done[panel.offset as usize..];
        factor_panel(numbers, WIDTH, height, diagonal, determinant)?;
        for target in self.target_columns(panel) {
            let length = target.positions.len();
            let columns: [_; WIDTH] = std::array::from_fn(|k| &numbers[k * height + WIDTH + target.row..][..length]);
            let weights = columns.map(|column| column[0]);
            let product =
                |i: usize| (1..WIDTH).fold(weights[0] * columns[0][i], |sum, k| sum + weights[k] * columns[k][i]);
            if length >= 2 * TILE
                && let Some(range) = target.as_range()
            {
                let entries = &mut later[range.start - end..][..length];
                (0..length).for_each(|i| entries[i] -= product(i));
            } else {
                for i in 0..length {
                    later[target.base + target.positions[i] as usize - end] -= product(i);
                }
            }
        }
        Ok(())
    }

    /// Works out B Bᵀ a strip of columns at a time, and takes each off its place.
    #[inline(always)]
    fn update_by_tiles<S: Simd>(&self, simd: S, panel: &Panel, matrix: &mut [f64], scratch: &mut Scratch) {
        let width = panel.width();
        let packed = pack(&matrix[panel.numbers()], panel.height(), width, &mut scratch.packed_panel);
        let bands = panel.below().div_ceil(TILE);
        let stride = bands * TILE;
        let strip = room(&mut scratch.products, STRIP * stride);
        for target in self.target_columns(panel) {
            if target.row % STRIP == 0 {
                let right = &packed[target.row / TILE * width..][..width];
                for band in target.row / TILE..bands {
                    let left = &packed[band * width..][..width];
                    multiply_bands(simd, left, right, target.row % TILE, &mut strip[band * TILE..], stride);
                }
            }
            let products = &strip[target.row % STRIP * stride + target.row..];
            if products.len() >= 2 * TILE
                && let Some(range) = target.as_range()
            {
                add_scaled(&mut matrix[range], -1.0, products);
            } else {
                let entries = &mut matrix[target.base..];
                for (&position, product) in target.positions.iter().zip(products) {
                    entries[position as usize] -= product;
                }
            }
        }
    }
}

/// Cholesky's algorithm, column by column. `diagonal` is the matrix's own. The error is the column whose pivot is lost.
#[inline(always)]
fn factor_panel(
    numbers: &mut [f64],
    width: usize,
    height: usize,
    diagonal: &[f64],
    determinant: &mut Determinant,
) -> Result<(), usize> {
    for j in 0..width {
        let (earlier, rest) = numbers.split_at_mut(j * height);
        let column = &mut rest[j..height];
        subtract_columns(column, &earlier[j..], height, j, |k| earlier[k * height + j]);
        let pivot = column[0];
        // This also refuses NaN and ∞.
        let is_kept = pivot > LEAST_PIVOT * diagonal[j].abs();
        if !is_kept {
            return Err(j);
        }
        determinant.multiply(pivot);
        // The root and the division then run side by side.
        let inverse_root = if pivot.is_normal() { pivot.sqrt() * pivot.recip() } else { pivot.sqrt().recip() };
        column[0] = inverse_root;
        column[1..].iter_mut().for_each(|entry| *entry *= inverse_root);
    }
    Ok(())
}
