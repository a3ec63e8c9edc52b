//! Finding the forms that the fast kernels take, however a model spells them: runs of edges in a list of pairs, and
//! truncated distances in tables.

use super::{Bond, LARGE_COST, Strip};

/// A list whose pairs have more signed offsets than this is no lattice.
const MOST_OFFSETS: usize = 8;
/// Runs that are shorter than this on average gain nothing.
const SHORTEST_MEAN_RUN: usize = 4;

/// The k × k table of min(|i - j|, cap): truncated linear, or Potts if the cap is 1.
pub fn distances(k: usize, cap: f64) -> impl Iterator<Item = f64> {
    (0..k * k).map(move |at| cap.min((at / k).abs_diff(at % k) as f64))
}

/// Pairs that have few offsets, as strips in the order of their sites, with the number of each pair's edge.
fn as_runs(pairs: &[[usize; 2]]) -> Option<(Vec<Strip>, Vec<u32>)> {
    let mut runs = Vec::<Strip>::new();
    // For each offset, the run that its next pair may continue.
    let mut open_runs = Vec::<(usize, usize)>::new();
    let mut run_of_pair = Vec::with_capacity(pairs.len());
    for &[a, b] in pairs {
        let offset = b.wrapping_sub(a);
        let slot = open_runs.iter().position(|&(other, _)| other == offset).unwrap_or(open_runs.len());
        if slot == open_runs.len() {
            open_runs.push((offset, usize::MAX));
        }
        let (_, run) = &mut open_runs[slot];
        match runs.get_mut(*run) {
            Some(run) if run.starts[0] + run.count == a => run.count += 1,
            _ => {
                *run = runs.len();
                runs.push(Strip { first: 0, count: 1, starts: [a, b], strides: [1, 1] });
            }
        }
        run_of_pair.push(*run as u32);
        if open_runs.len() > MOST_OFFSETS || runs.len() * SHORTEST_MEAN_RUN > pairs.len() {
            return None;
        }
    }
    let mut order: Vec<_> = (0..runs.len()).collect();
    order.sort_by_key(|&run| runs[run].starts[0]);
    let mut edges = 0;
    for &run in &order {
        runs[run].first = edges;
        edges += runs[run].count;
    }
    let mut numbers = run_of_pair;
    for (number, [a, _]) in numbers.iter_mut().zip(pairs) {
        let run = &runs[*number as usize];
        *number = (run.first + a - run.starts[0]) as u32;
    }
    Some((order.into_iter().map(|run| runs[run]).collect(), numbers))
}

/// Moves each pair's item to the place of its edge, unless all share one.
fn renumber(items: &mut [f64], length: usize, numbers: &[u32]) {
    if items.len() > length {
        let listed = items.to_vec();
        for (item, &number) in listed.chunks_exact(length).zip(numbers) {
            items[number as usize * length..][..length].copy_from_slice(item);
        }
    }
}

impl Bond {
    /// Sets its edges to a list of pairs, in whose order its tables and weights are. A lattice is sorted into runs.
    pub fn join(&mut self, pairs: &[[usize; 2]], k: usize) {
        let Some((strips, numbers)) = as_runs(pairs) else {
            return pairs.iter().for_each(|&ends| self.push(1, ends, [0, 0]));
        };
        renumber(&mut self.tables, k * k, &numbers);
        renumber(&mut self.weights, 1, &numbers);
        self.strips = strips;
        self.edge_numbers = numbers;
    }

    /// If each table is a constant plus a weight times the same truncated distance, it becomes that distance. Gives the sum of
    /// the constants that this takes off the edges.
    pub fn find_distances(&mut self, k: usize) -> f64 {
        if self.cap.is_some() || k < 2 || self.cards != [k, k] || self.weights != [1.0] {
            return 0.0;
        }
        let tables = self.tables.chunks_exact(k * k);
        let weight_of = |table: &[f64]| table[1] - table[0];
        let sloping = tables.clone().find(|table| weight_of(table) > 0.0);
        let cap = sloping.map_or(1.0, |table| (table[k - 1] - table[0]) / weight_of(table));
        let expected: Vec<_> = distances(k, cap).collect();
        let fits = |table: &[f64]| {
            let weight = weight_of(table);
            // To the rounding of a product. A large energy must keep every digit.
            let is_near = |(&energy, distance): (&f64, &f64)| {
                let error = (energy - table[0] - weight * distance).abs();
                energy.abs() <= LARGE_COST && error <= 4.0 * f64::EPSILON * weight * distance
            };
            weight >= 0.0 && table.iter().zip(&expected).all(is_near)
        };
        if !(cap >= 1.0 && tables.clone().all(fits)) {
            return 0.0;
        }
        let copies = self.edges() as f64 / tables.len() as f64;
        let constant = copies * tables.clone().map(|table| table[0]).sum::<f64>();
        self.weights = tables.map(weight_of).collect();
        self.tables = expected;
        self.cap = Some(cap);
        constant
    }
}
