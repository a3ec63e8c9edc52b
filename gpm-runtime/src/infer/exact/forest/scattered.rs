//! A factor over one hidden node that may have many instances at each, as repeated readings do.

use crate::Error;
use crate::infer::exact::product::{Instances, Multiplicand, Posteriors, Scale, TableProduct};
use crate::infer::exact::scan::feed::blocks;
use crate::infer::query::{Accumulator, Query};
use crate::math::add_scaled;

pub struct Scattered<'a> {
    product: TableProduct<'a>,
    /// For each position, the element that it bears on. Where there is no instance the table is all ones, so any will do.
    elements: Vec<u32>,
}

impl<'a> Scattered<'a> {
    /// The instances are numbered by their indices, and `position` is that of the hidden variable in their scope.
    pub fn new(query: &'a Query<'a>, instances: Instances<'a>, position: usize) -> Self {
        let positions = query.most_instances(instances.view.factor) as usize;
        let mut elements = vec![0; positions];
        for (start, run) in instances.runs(&(0..positions)) {
            let places = elements[start..].iter_mut().zip(instances.view.elements(run, position));
            places.for_each(|(place, element)| *place = element as u32);
        }
        let sizes = [instances.view.entries, positions];
        let product =
            TableProduct::new(query, vec![Multiplicand::Factor(instances)], sizes, Posteriors::ForEachPosition);
        Self { product, elements }
    }

    /// Adds each instance's ln table to the row of its element.
    pub fn add_logarithms(&mut self, ln_rows: &mut [f64]) -> Result<(), Error> {
        let card = self.product.entries;
        let mut tables = Vec::new();
        for block in blocks(0..self.elements.len(), card) {
            tables.resize(block.len() * card, 0.0);
            self.product.write(&block, Scale::Logarithms, &mut tables)?;
            for (table, &element) in tables.chunks_exact(card).zip(&self.elements[block]) {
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
}
