//! A test of independence among categories and reals together.
//!
//! A category becomes an indicator for each of its states but one. In each stratum of the given categories, the a columns of x
//! and the b of y are regressed on the k given reals. With the scatter S of what is left,
//!
//! ```text
//! Λ = |S of both| / (|S of x| |S of y|)        χ² = -(n - 1 - k - (a + b + 1) / 2) ln Λ, on a · b degrees of freedom
//! ```
//!
//! That is Wilks' Λ with Bartlett's factor. For a category and a real it is the analysis of covariance. The strata add up.

use super::independence::Dependence;
use super::scatter::{COLLINEAR, Partialled, Scatter};
use super::strata::RowPartition;
use super::table::SearchTable;

/// The time of a test grows as the cube of the states of x and y.
pub const MOST_MIXED_STATES: usize = 1000;

/// The rows have no gaps in these variables.
pub fn wilks_test(table: &SearchTable<'_>, ends: [usize; 2], given: &[usize], rows: RowPartition) -> Dependence {
    let (mut reals, categories) = table.by_kind(given.iter().copied());
    let known = reals.len();
    let (real_ends, category_ends) = table.by_kind(ends);
    reals.extend(real_ends);
    let mut found = Dependence::default();
    for stratum in rows.split_by_all(table, &categories).strata() {
        let (scatter, states) = scatter_with_indicators(table, &reals, &category_ends, stratum);
        let first_width = if reals.len() > known { 1 } else { states[0] };
        let (first, second) = (known..known + first_width, known + first_width..scatter.diagonal.len());

        let mut apart = Partialled::new(&scatter, known);
        let mut together = Partialled::new(&scatter, known);
        let mut widths = [0.0; 2];
        for column in first {
            widths[0] += f64::from(!together.is_determined(column));
            together.push(column);
        }
        let mut ln_lambda = 0.0;
        for column in second {
            if !apart.is_determined(column) {
                widths[1] += 1.0;
                ln_lambda += (together.residuals()[column] / apart.residuals()[column]).clamp(COLLINEAR, 1.0).ln();
            }
            apart.push(column);
            together.push(column);
        }
        let rows_left = scatter.weight - 1.0 - known as f64;
        found.rows += scatter.weight;
        if rows_left > widths[0] + widths[1] {
            found.chi_squared -= (rows_left - (widths[0] + widths[1] + 1.0) / 2.0) * ln_lambda;
            found.freedom += widths[0] * widths[1];
        }
    }
    Dependence { adjusted_freedom: found.freedom, ..found }
}

/// Of the reals, and then of an indicator for each state that occurs of each of the `categories`. Also gives how many those
/// are. The last indicator of a category is determined by its others.
fn scatter_with_indicators(
    table: &SearchTable<'_>,
    reals: &[usize],
    categories: &[usize],
    rows: &[u32],
) -> (Scatter, Vec<usize>) {
    let of_reals = Scatter::of(table, reals, reals.len(), rows);
    let whole = RowPartition::of_rows(rows.to_vec());
    let parts: Vec<_> = categories.iter().map(|&variable| whole.split_by(table.category(variable))).collect();
    let groups: Vec<_> = parts.iter().flat_map(RowPartition::strata).collect();
    let weights: Vec<_> = groups.iter().map(|group| table.weights.sum(group)).collect();
    let k = reals.len();
    let width = k + groups.len();

    let mut matrix = vec![0.0; width * width];
    let mut add = |i: usize, j: usize, term: f64| {
        matrix[i * width + j] += term;
        matrix[j * width + i] += if i == j { 0.0 } else { term };
    };
    for (i, &real) in reals.iter().enumerate() {
        (0..=i).for_each(|j| add(i, j, of_reals.row(i)[j]));
        let column = table.measure(real);
        let term = |&row: &u32| {
            table.weights.get(row as usize) * (column.values[row as usize] - column.values[rows[0] as usize])
        };
        let sum = |rows: &[u32]| rows.iter().map(term).sum::<f64>() / column.unit();
        let mean = sum(rows) / of_reals.weight;
        groups
            .iter()
            .zip(&weights)
            .enumerate()
            .for_each(|(at, (group, weight))| add(i, k + at, sum(group) - weight * mean));
    }
    // Two indicators scatter by the weight of the rows that have both, less what that would be by chance.
    for (a, weight) in weights.iter().enumerate() {
        add(k + a, k + a, weight * (1.0 - weight / of_reals.weight));
        (0..a).for_each(|b| add(k + a, k + b, -weight * (weights[b] / of_reals.weight)));
    }
    if let [first, second] = &parts[..] {
        let column = table.category(categories[1]);
        let mut places = vec![0; column.states];
        let state = |row: u32| column.codes.get(row as usize).expect("the rows have no gaps");
        second.strata().zip(k + first.strata().len()..).for_each(|(group, place)| places[state(group[0])] = place);
        for (group, place) in first.strata().zip(k..) {
            group.iter().for_each(|&row| add(place, places[state(row)], table.weights.get(row as usize)));
        }
    }
    (Scatter::of_matrix(of_reals.weight, matrix), parts.iter().map(|part| part.strata().len()).collect())
}
