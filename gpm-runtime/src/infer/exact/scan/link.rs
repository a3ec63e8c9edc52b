//! The transition matrices of a [hidden chain](super::chain), for a block of steps at a time.

use std::ops::Range;

use crate::Error;
use crate::infer::exact::product::{Scale, TableProduct};
use crate::infer::query::Accumulator;
use crate::kernels::chain::sparse::Sources;
use crate::kernels::matrices::{Matrices, Reading};

/// Matrices that vary are kept from one pass to the next if each has at most this many entries.
const MOST_KEPT: usize = 16;

/// The product of the factors that join a step to the one before. Each table has a row for each earlier state.
pub struct Link<'a> {
    pub product: TableProduct<'a>,
    /// The product's position for the second step.
    first_position: usize,
    /// How the tables that are loaded are written.
    scale: Scale,
    /// If the product varies: the tables of the steps that are loaded, or of all steps so far if they are kept.
    tables: Vec<f64>,
    is_kept: bool,
    /// Where those that are loaded lie among them.
    loaded: Range<usize>,
    /// 0, 1, 2, …
    numbers: Vec<u32>,
}

impl<'a> Link<'a> {
    pub fn new(product: TableProduct<'a>, first_position: usize) -> Self {
        Self {
            product,
            first_position,
            scale: Scale::Linear,
            tables: Vec::new(),
            is_kept: false,
            loaded: 0..0,
            numbers: Vec::new(),
        }
    }

    /// How many numbers [`Self::keep`] would take for each step.
    pub fn kept_entries(&self) -> usize {
        if self.product.varies() && self.product.entries <= MOST_KEPT { self.product.entries } else { 0 }
    }

    /// From now on, works out each table of a chain of this length only once, if they are small.
    pub fn keep(&mut self, length: usize) {
        self.is_kept = self.kept_entries() > 0;
        self.tables = crate::support::buffers::on_huge_pages(Vec::with_capacity(self.kept_entries() * length));
    }

    fn positions(&self, steps: &Range<usize>) -> Range<usize> {
        steps.start - 1 + self.first_position..steps.end - 1 + self.first_position
    }

    /// Moves to some steps, none of which is the first. The first time, gives the ln of all that their tables have been
    /// divided by.
    pub fn load(&mut self, steps: &Range<usize>, scale: Scale) -> Result<f64, Error> {
        if std::mem::replace(&mut self.scale, scale) != scale || !self.is_kept {
            self.tables.clear();
        }
        let positions = &self.positions(steps);
        if !self.product.varies() {
            self.product.choose(positions)?;
            return Ok(if scale == Scale::Linear { self.product.ln_scale_of_choices(positions.start) } else { 0.0 });
        }
        let entries = self.product.entries;
        let first = if self.is_kept { steps.start - 1 } else { 0 };
        self.loaded = first * entries..(first + steps.len()) * entries;
        self.numbers.extend(self.numbers.len() as u32..steps.len() as u32);
        if self.loaded.end <= self.tables.len() {
            return Ok(0.0);
        }
        self.tables.resize(self.loaded.end, 0.0);
        self.product.write(positions, scale, &mut self.tables[self.loaded.clone()])
    }

    pub fn tables(&self) -> &[f64] {
        if self.product.varies() { &self.tables[self.loaded.clone()] } else { self.product.palette(self.scale) }
    }

    /// For each step that is loaded, the number of its table.
    pub fn choices(&self) -> &[u32] {
        match self.product.varies() {
            true => &self.numbers[..self.loaded.len() / self.product.entries],
            false => self.product.choices(),
        }
    }

    /// How many of the `copies` that were made of earlier tables still stand, and the tables after those.
    pub fn new_tables(&self, copies: usize) -> (usize, &[f64]) {
        let standing = if self.product.varies() { 0 } else { copies };
        (standing, &self.tables()[standing * self.product.entries..])
    }

    /// Brings a copy of the tables up to date.
    pub fn copy_to_matrices(&self, matrices: &mut Matrices, reading: Reading) {
        let (standing, tables) = self.new_tables(matrices.count());
        if standing == 0 {
            matrices.clear();
        }
        matrices.extend(tables, reading);
    }

    pub fn copy_to_sources(&self, sources: &mut Sources) {
        let (standing, tables) = self.new_tables(sources.count());
        if standing == 0 {
            sources.clear();
        }
        sources.extend(tables, Reading::AsWritten);
    }

    /// The same for a copy in which each k x k table has a row for each later state.
    pub fn copy_to_columns(&self, k: usize, columns: &mut Vec<f64>) {
        let (standing, tables) = self.new_tables(columns.len() / (k * k));
        columns.truncate(standing * k * k);
        for table in tables.chunks_exact(k * k) {
            (0..k).for_each(|to| columns.extend(table.chunks_exact(k).map(|row| row[to])));
        }
    }

    /// Takes the expected counts of the loaded tables, which for linear ones are still to be multiplied by their entries.
    /// Those of a palette are left to add up until the block that starts the chain.
    pub fn absorb(
        &mut self,
        steps: &Range<usize>,
        counts: &mut Vec<f64>,
        accumulator: &mut Accumulator<'_>,
    ) -> Result<(), Error> {
        let is_last = steps.start == 1;
        if counts.is_empty() || !(is_last || self.product.varies()) {
            return Ok(());
        }
        if self.scale == Scale::Linear {
            counts.iter_mut().zip(self.tables()).for_each(|(count, entry)| *count *= entry);
        }
        if !self.product.varies() {
            return self.product.absorb_palette(std::mem::take(counts), accumulator);
        }
        self.product.absorb(&self.positions(steps), counts, accumulator)?;
        counts.clear();
        if is_last { self.product.finish(accumulator) } else { Ok(()) }
    }
}
