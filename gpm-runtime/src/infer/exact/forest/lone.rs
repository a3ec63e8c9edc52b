//! A forest with no edges, whose nodes are the elements of one variable, as the items that raters label are.
//!
//! Each posterior is then its own row, normalised. So the rows are finished in place, a block at a time, while they are in the cache.

use super::shape::Nodes;
use crate::Error;
use crate::infer::exact::product::Scale;
use crate::infer::exact::scan::feed::blocks;
use crate::math::{add_scaled, by_width, exponentiate_rows, ln_all, sum};

impl Nodes<'_> {
    /// Turns rows of zeros into the posteriors, and gives the ln total. That is not finite if some row is impossible or has
    /// overflowed, and the rows then mean nothing.
    pub fn solve_each(&mut self, rows: &mut [f64]) -> Result<f64, Error> {
        let card = self.likelihood.entries;
        self.scattered.iter_mut().try_for_each(|factor| factor.add_logarithms(rows))?;
        let mut ln_total = 0.0;
        let mut ln_tables = Vec::new();
        let mut ln_scales = Vec::new();
        let mut totals = Vec::new();
        for block in blocks(0..self.count, card) {
            let rows = &mut rows[block.start * card..block.end * card];
            ln_tables.resize(rows.len(), 0.0);
            self.likelihood.write(&block, Scale::Logarithms, &mut ln_tables)?;
            add_scaled(rows, 1.0, &ln_tables);
            exponentiate_rows(rows, card, &mut ln_scales);
            totals.resize(block.len(), 0.0);
            by_width!(card, |card| scale_to_one(rows, card, &mut totals));
            ln_all(&mut totals);
            ln_total += sum(&ln_scales) + sum(&totals);
        }
        Ok(ln_total)
    }
}

/// Normalises each row with one division, and writes what it added up to.
#[inline(always)]
fn scale_to_one(rows: &mut [f64], width: usize, totals: &mut [f64]) {
    for (row, total) in rows.chunks_exact_mut(width).zip(totals) {
        *total = sum(row);
        let scale = total.recip();
        row.iter_mut().for_each(|entry| *entry *= scale);
    }
}
