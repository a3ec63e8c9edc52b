//! The two inner loops of a contraction: `z[row] = Σ over the terms of x[row + term] · y[row + term]`.

use gpm_core::program::Pair;

use super::arithmetic::Arithmetic;

/// Rows that are summed side by side, so that no addition waits for the one before.
pub const TILE: usize = 4;

/// Rows and terms, and the greatest offsets that a row and a term add up to.
pub struct Block<'a> {
    rows: &'a [Pair],
    terms: &'a [Pair],
    last_x: u64,
    last_y: u64,
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn new(rows: &'a [Pair], terms: &'a [Pair]) -> Self {
        let mut block = Self { rows, terms, last_x: 0, last_y: 0 };
        for pairs in [rows, terms] {
            let mut greatest = Pair::default();
            for pair in pairs {
                greatest = Pair { x: greatest.x.max(pair.x), y: greatest.y.max(pair.y) };
            }
            block.last_x += u64::from(greatest.x);
            block.last_y += u64::from(greatest.y);
        }
        block
    }

    /// Writes the sum of each row, or with `adds` adds it. A single y serves all lanes of x, and a single z is their sum.
    ///
    /// Bounds checks would take a sixth of the time.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn sum<A: Arithmetic, const X: usize, const Y: usize, const Z: usize>(
        &self,
        on: &A,
        x: &[[f64; X]],
        y: &[[f64; Y]],
        z: &mut [[f64; Z]],
        adds: bool,
    ) {
        assert!(self.last_x < x.len() as u64 && self.last_y < y.len() as u64);
        let (whole_rows, last_rows) = self.rows.as_chunks::<TILE>();
        let (whole_z, last_z) = z.as_chunks_mut::<TILE>();
        for (rows, z) in whole_rows.iter().zip(whole_z) {
            // SAFETY: the rows are this block's, and the assertion holds.
            *z = unsafe { self.sum_tile(on, *rows, x, y, adds.then_some([&z[0], &z[1], &z[2], &z[3]])) };
        }
        // A short tile repeats its last row.
        if let Some(last) = last_rows.len().checked_sub(1) {
            let tile: [usize; TILE] = std::array::from_fn(|row| row.min(last));
            let before = adds.then(|| tile.map(|row| &last_z[row]));
            // SAFETY: as above.
            let sums = unsafe { self.sum_tile(on, tile.map(|row| last_rows[row]), x, y, before) };
            for row in 0..TILE {
                last_z[tile[row]] = sums[row];
            }
        }
    }

    /// # Safety
    /// The rows are among `self.rows`, x is longer than `last_x`, and y is longer than `last_y`.
    #[inline(always)]
    #[expect(unsafe_code)]
    unsafe fn sum_tile<A: Arithmetic, const X: usize, const Y: usize, const Z: usize>(
        &self,
        on: &A,
        rows: [Pair; TILE],
        x: &[[f64; X]],
        y: &[[f64; Y]],
        before: Option<[&[f64; Z]; TILE]>,
    ) -> [[f64; Z]; TILE] {
        let mut sums = [on.start(&[A::ZERO]); TILE];
        if let Some(before) = before.filter(|_| Z == X) {
            for row in 0..TILE {
                sums[row] = on.start(before[row]);
            }
        }
        for term in self.terms {
            for row in 0..TILE {
                // SAFETY: a row and a term add up to at most `last_x` and `last_y`.
                let (x, y) = unsafe {
                    let x = x.get_unchecked(rows[row].x as usize..).get_unchecked(term.x as usize);
                    (x, y.get_unchecked(rows[row].y as usize..).get_unchecked(term.y as usize))
                };
                sums[row] = on.add_product(sums[row], x, y);
            }
        }
        let mut z = [[A::ZERO; Z]; TILE];
        if Z == X {
            for row in 0..TILE {
                on.store(sums[row], &mut z[row]);
            }
        } else {
            let before = before.map_or([A::ZERO; TILE], |before| before.map(|z| z[0]));
            z.as_flattened_mut().copy_from_slice(&on.totals(sums, before));
        }
        z
    }
}
