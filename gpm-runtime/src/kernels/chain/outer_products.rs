//! Adding `down[i] · across[j]` to a k x k table for each of many steps. Some steps are held back, so that the table is
//! read and written once for them all.

use fearless_simd::{Select, Simd, SimdBase, f64x8};

use crate::kernels::matrices::{load_eight, start_of};
use crate::math::add_scaled;

const HELD: usize = 8;

pub struct OuterProducts {
    k: usize,
    /// The number of the table that the steps which are held belong to.
    table: u32,
    count: usize,
    /// For each of those steps, `down` and then `across`.
    rows: Vec<f64>,
}

impl OuterProducts {
    pub fn new(k: usize) -> Self {
        Self { k, table: 0, count: 0, rows: vec![0.0; 2 * HELD * k] }
    }

    #[inline(always)]
    pub fn push<S: Simd>(&mut self, simd: S, tables: &mut [f64], table: u32, [down, across]: [&[f64]; 2]) {
        if self.count == HELD || table != self.table {
            self.flush(simd, tables);
        }
        let (held_down, held_across) = self.rows[2 * self.count * self.k..][..2 * self.k].split_at_mut(self.k);
        held_down.copy_from_slice(down);
        held_across.copy_from_slice(across);
        self.table = table;
        self.count += 1;
    }

    /// Adds the steps that are held.
    pub fn flush<S: Simd>(&mut self, simd: S, tables: &mut [f64]) {
        let count = std::mem::take(&mut self.count);
        if count > 0 {
            let table = &mut tables[self.table as usize * self.k * self.k..][..self.k * self.k];
            simd.vectorize(
                #[inline(always)]
                || add_to(simd, table, self.k, &self.rows[..2 * count * self.k]),
            );
        }
    }
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, table: &mut [f64], k: usize, steps: &[f64]) {
    if k < 8 {
        for (down, across) in steps.chunks_exact(2 * k).map(|step| step.split_at(k)) {
            table.chunks_exact_mut(k).zip(down).for_each(|(row, &factor)| add_scaled(row, factor, across));
        }
        return;
    }
    let zeros = f64x8::splat(simd, 0.0);
    for (eight, start) in (0..k.div_ceil(8)).map(|eight| (eight, start_of(eight, k))) {
        // The columns that overlap have been done.
        let is_done =
            f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).simd_lt((8 * eight - start) as f64);
        let mut across = [zeros; HELD];
        let mut down = [&steps[..k]; HELD];
        for (number, step) in steps.chunks_exact(2 * k).enumerate() {
            down[number] = &step[..k];
            across[number] = is_done.select(zeros, load_eight(simd, &step[k..], start));
        }
        for from in 0..k {
            let place = &mut table[from * k + start..][..8];
            let mut sums = f64x8::from_slice(simd, place) + across[0] * down[0][from];
            if steps.len() > 2 * k {
                for number in 1..HELD {
                    sums += across[number] * down[number][from];
                }
            }
            sums.store_slice(place);
        }
    }
}
