//! The scatters of the parts into which each of many categories splits the same rows.
//!
//! With z = (1, x - the mean of all the rows), a part's scatter follows from its Σ weight · z zᵀ. Each row's products are made
//! once, and a category only adds them up by its states.

use super::scatter::Scatter;
use super::table::{Category, SearchTable};
use crate::evidence::Codes;
use crate::math::{BATCH, vectorised};

/// A row's products come in vectors of this many.
const LANES: usize = 4;
type Products = [f64; LANES];

/// Calls `visit(position of the category, scatter of the reals)` for each part that has rows. Those have no gaps.
pub fn for_each_part_scatter(
    table: &SearchTable<'_>,
    reals: &[usize],
    rows: &[u32],
    categories: &[&Category<'_>],
    visit: &mut dyn FnMut(usize, &Scatter),
) {
    let side = reals.len() + 1;
    let vectors = (side * (side + 1) / 2).div_ceil(LANES);
    let columns: Vec<_> = reals.iter().map(|&real| table.measure(real)).collect();
    let centre = |values: &[f64]| {
        let first = values[rows[0] as usize];
        first + rows.iter().map(|&row| values[row as usize] - first).sum::<f64>() / rows.len() as f64
    };
    let centres: Vec<_> = columns.iter().map(|column| (centre(&column.values), 1.0 / column.unit())).collect();

    let mut sums: Vec<_> = categories.iter().map(|category| vec![[0.0; LANES]; category.states * vectors]).collect();
    let mut products = vec![[0.0; LANES]; BATCH.min(rows.len()) * vectors];
    let mut z = vec![1.0; side];
    for batch in rows.chunks(BATCH) {
        for (&row, products) in batch.iter().zip(products.chunks_exact_mut(vectors)) {
            for ((z, column), (centre, scale)) in z[1..].iter_mut().zip(&columns).zip(&centres) {
                *z = (column.values[row as usize] - centre) * scale;
            }
            let weight = table.weights.get(row as usize);
            let mut places = products.as_flattened_mut().iter_mut();
            for i in 0..side {
                z[..=i].iter().zip(&mut places).for_each(|(other, place)| *place = weight * z[i] * other);
            }
        }
        vectorised!(add_by_state(&mut sums, categories, batch, &products, vectors));
    }

    for (category, sums) in sums.iter().enumerate() {
        for sums in sums.chunks_exact(vectors).map(<[_]>::as_flattened).filter(|sums| sums[0] > 0.0) {
            let sum = |i: usize, j: usize| sums[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)];
            let about_mean = |i: usize, j: usize| sum(i, j) - sum(i, 0) * (sum(j, 0) / sums[0]);
            // Where a column is constant in this part, only rounding is left of its squares.
            let varies = |i: usize| about_mean(i, i) > 1e-13 * sum(i, i);
            let entry = |i: usize, j: usize| if varies(i) && varies(j) { about_mean(i, j) } else { 0.0 };
            let matrix = (1..side).flat_map(|i| (1..side).map(move |j| (i, j))).map(|(i, j)| entry(i, j)).collect();
            visit(category, &Scatter::of_matrix(sums[0], matrix));
        }
    }
}

#[inline(always)]
fn add_by_state(
    sums: &mut [Vec<Products>],
    categories: &[&Category<'_>],
    rows: &[u32],
    products: &[Products],
    vectors: usize,
) {
    for (sums, category) in sums.iter_mut().zip(categories) {
        for (&row, products) in rows.iter().zip(products.chunks_exact(vectors)) {
            let state = match &*category.codes {
                Codes::Narrow(codes) => usize::from(codes[row as usize]),
                Codes::Wide(codes) => codes[row as usize] as usize,
            };
            for (sum, product) in sums[state * vectors..][..vectors].iter_mut().zip(products) {
                *sum = std::array::from_fn(|lane| sum[lane] + product[lane]);
            }
        }
    }
}
