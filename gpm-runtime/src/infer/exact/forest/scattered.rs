//! A factor over one hidden node that may have many instances at each, as repeated readings or the votes on an item do.

use std::borrow::Cow;

use crate::Error;
use crate::infer::exact::product::{Instances, Multiplicand, Posteriors, Scale, TableProduct};
use crate::infer::exact::scan::feed::blocks;
use crate::infer::query::{Accumulator, Query};
use crate::math::{add_scaled, vectorised};

pub struct Scattered<'a> {
    product: TableProduct<'a>,
    /// For each position, the element that it bears on. Where there is no instance the table is all ones, so any will do.
    elements: Cow<'a, [u32]>,
    /// For each position, the number of its table in the product's palette, if that has them all.
    choices: Vec<u32>,
}

impl<'a> Scattered<'a> {
    /// The instances are numbered by their indices, and `position` is that of the hidden variable in their scope.
    pub fn new(query: &'a Query<'a>, instances: Instances<'a>, position: usize) -> Self {
        let positions = query.most_instances(instances.view.factor) as usize;
        let elements = elements_at(query, &instances, position, positions);
        let sizes = [instances.view.entries, positions];
        let product =
            TableProduct::new(query, vec![Multiplicand::Factor(instances)], sizes, Posteriors::ForEachPosition);
        Self { product, elements, choices: Vec::new() }
    }

    /// Adds each instance's ln table to the row of its element.
    pub fn add_logarithms(&mut self, ln_rows: &mut [f64]) -> Result<(), Error> {
        let card = self.product.entries;
        let mut tables = Vec::new();
        self.choices.clear();
        self.choices.reserve_exact(if self.product.varies() { 0 } else { self.elements.len() });
        for block in blocks(0..self.elements.len(), card) {
            let elements = &self.elements[block.clone()];
            if !self.product.varies() {
                self.product.choose(&block)?;
                let (palette, choices) = (self.product.palette(Scale::Logarithms), self.product.choices());
                add_picked_rows(card, (ln_rows, elements), (palette, choices));
                self.choices.extend_from_slice(choices);
                continue;
            }
            tables.resize(block.len() * card, 0.0);
            self.product.write(&block, Scale::Logarithms, &mut tables)?;
            for (table, &element) in tables.chunks_exact(card).zip(elements) {
                add_scaled(&mut ln_rows[element as usize * card..], 1.0, table);
            }
        }
        Ok(())
    }

    /// Takes the posteriors of all elements, which lie `stride` apart.
    pub fn absorb(&mut self, rows: &[f64], stride: usize, accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        if !self.product.yields(accumulator) {
            return Ok(());
        }
        let card = self.product.entries;
        if !self.product.varies() && !accumulator.wants_marginals() && stride == card {
            return self.absorb_by_table(rows, accumulator);
        }
        let mut posteriors = Vec::new();
        for block in blocks(0..self.elements.len(), card) {
            posteriors.clear();
            for &element in &self.elements[block.clone()] {
                posteriors.extend_from_slice(&rows[element as usize * stride..][..card]);
            }
            self.product.absorb(&block, &posteriors, accumulator)?;
        }
        self.product.finish(accumulator)
    }

    /// Adds up the posteriors of the instances that have the same table, and only then makes statistics of them.
    fn absorb_by_table(&mut self, rows: &[f64], accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        let card = self.product.entries;
        let mut sums = vec![0.0; self.product.palette(Scale::Logarithms).len()];
        add_picked_rows(card, (&mut sums, &self.choices), (rows, &self.elements));
        self.product.absorb_palette(sums, accumulator)
    }
}

/// The element at a position of the scope, for each of so many positions. In `truth[item[n]]` those are the states of `item`.
fn elements_at<'a>(query: &Query<'a>, instances: &Instances<'_>, position: usize, positions: usize) -> Cow<'a, [u32]> {
    let all = 0..positions;
    if let Some((_, run)) = instances.runs(&all).next().filter(|(_, run)| run.count == positions)
        && let Some(states) = instances.view.index_states(query, run, position)
    {
        return Cow::Borrowed(states);
    }
    let mut elements = vec![0; positions];
    for (start, run) in instances.runs(&all) {
        let places = elements[start..].iter_mut().zip(instances.view.elements(run, position));
        places.for_each(|(place, element)| *place = element as u32);
    }
    Cow::Owned(elements)
}

/// For each i, `sums[targets[i]] += rows[sources[i]]`, on rows of `width` numbers.
fn add_picked_rows(width: usize, (sums, targets): (&mut [f64], &[u32]), (rows, sources): (&[f64], &[u32])) {
    #[inline(always)]
    fn of_fixed_width<const WIDTH: usize>(sums: &mut [f64], targets: &[u32], rows: &[f64], sources: &[u32]) {
        let (sums, rows) = (sums.as_chunks_mut::<WIDTH>().0, rows.as_chunks::<WIDTH>().0);
        for (&target, &source) in targets.iter().zip(sources) {
            let (sum, row) = (sums[target as usize], rows[source as usize]);
            sums[target as usize] = std::array::from_fn(|state| sum[state] + row[state]);
        }
    }
    match width {
        2 => of_fixed_width::<2>(sums, targets, rows, sources),
        3 => of_fixed_width::<3>(sums, targets, rows, sources),
        4 => vectorised!(of_fixed_width::<4>(sums, targets, rows, sources)),
        _ => {
            for (&target, &source) in targets.iter().zip(sources) {
                add_scaled(
                    &mut sums[target as usize * width..][..width],
                    1.0,
                    &rows[source as usize * width..][..width],
                );
            }
        }
    }
}
