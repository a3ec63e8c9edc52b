//! The dense loops. A matrix is *packed* as bands of eight rows, each of which is a [`Tile`] for every column.

use fearless_simd::{Simd, SimdBase, f64x8};

use super::room;

/// The rows of a band.
pub const TILE: usize = 8;
/// The columns of a product that are summed in registers at once.
pub const STRIP: usize = 4;

/// One column of a band.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub struct Tile(pub [f64; TILE]);

/// Packs the rows of a panel from `first_row` on. The last band is filled up with zeros.
#[inline(always)]
pub fn pack<'a>(panel: &[f64], height: usize, first_row: usize, buffer: &'a mut Vec<Tile>) -> &'a [Tile] {
    let width = panel.len() / height;
    let packed = room(buffer, (height - first_row).div_ceil(TILE) * width);
    for (k, column) in panel.chunks_exact(height).enumerate() {
        let (whole, rest) = column[first_row..].as_chunks();
        for (band, numbers) in whole.iter().enumerate() {
            packed[band * width + k] = Tile(*numbers);
        }
        if !rest.is_empty() {
            packed[whole.len() * width + k] = Tile(std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0)));
        }
    }
    packed
}

/// `left` times the transpose of some rows of `right`, from `first_lane` on. Writes a tile of each column of the product, a
/// `stride` apart.
#[inline(always)]
pub fn multiply_bands<S: Simd>(
    simd: S,
    left: &[Tile],
    right: &[Tile],
    first_lane: usize,
    product: &mut [f64],
    stride: usize,
) {
    let first_lane = first_lane.min(TILE - STRIP);
    let mut sums = [f64x8::splat(simd, 0.0); STRIP];
    for (left, right) in left.iter().zip(right) {
        let left = f64x8::load_array_ref(simd, &left.0);
        for (column, sum) in sums.iter_mut().enumerate() {
            *sum += left * f64x8::splat(simd, right.0[first_lane + column]);
        }
    }
    for (column, sum) in sums.into_iter().enumerate() {
        product[column * stride..][..TILE].copy_from_slice(&<[f64; TILE]>::from(sum));
    }
}

/// Subtracts `weight(k)` times column k, for each of `count` columns that start a `stride` apart.
#[inline(always)]
pub fn subtract_columns(
    target: &mut [f64],
    columns: &[f64],
    stride: usize,
    count: usize,
    weight: impl Fn(usize) -> f64,
) {
    let length = target.len();
    let column = |k: usize| &columns[k * stride..][..length];
    // Four at a time, the target is read and written less often.
    for k in (0..count / 4).map(|group| 4 * group) {
        let weights = [weight(k), weight(k + 1), weight(k + 2), weight(k + 3)];
        let four = [column(k), column(k + 1), column(k + 2), column(k + 3)];
        for i in 0..length {
            target[i] -= (weights[0] * four[0][i] + weights[1] * four[1][i])
                + (weights[2] * four[2][i] + weights[3] * four[3][i]);
        }
    }
    for k in count / 4 * 4..count {
        crate::math::add_scaled(target, -weight(k), column(k));
    }
}
