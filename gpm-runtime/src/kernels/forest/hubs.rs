//! A node with many children, whose product of messages would soon leave the range of a float. Part of it is set aside
//! from time to time, in logarithms.

use crate::math::{exp, largest, smallest};

/// A row is set aside once its largest entry is below this.
pub const SHRUNK: f64 = 1e-30;
/// An entry above this has lost nothing to underflow.
const INTACT: f64 = 1e-290;

#[derive(Debug, Default)]
pub struct Hubs {
    /// For each node, one more than the number of its row in `ln_rows`, or 0. It is empty until the first hub is met.
    numbers: Vec<u32>,
    /// What has been set aside. The largest of each row is 0.
    ln_rows: Vec<f64>,
}

impl Hubs {
    #[inline(always)]
    pub fn contains(&self, node: u32) -> bool {
        self.numbers.get(node as usize).is_some_and(|&number| number > 0)
    }

    /// Sets a node's row aside and leaves ones in its place, unless an entry may have underflowed. Gives the ln of what it
    /// was divided by.
    #[cold]
    pub fn set_aside(&mut self, node: u32, k: usize, rows: &mut [f64]) -> Option<f64> {
        self.numbers.resize(rows.len() / k, 0);
        let row = &mut rows[node as usize * k..][..k];
        if smallest(row) < INTACT {
            return None;
        } else if !self.contains(node) {
            self.ln_rows.resize(self.ln_rows.len() + k, 0.0);
            self.numbers[node as usize] = (self.ln_rows.len() / k) as u32;
        }
        let ln_row = self.ln_row(node, k);
        for (ln, entry) in ln_row.iter_mut().zip(row) {
            *ln += std::mem::replace(entry, 1.0).ln();
        }
        let top = largest(ln_row);
        ln_row.iter_mut().for_each(|ln| *ln -= top);
        Some(top)
    }

    /// The same for the last time, after which the node's row gets all that was set aside.
    #[cold]
    pub fn restore(&mut self, node: u32, k: usize, rows: &mut [f64]) -> Option<f64> {
        let ln_scale = self.set_aside(node, k, rows)?;
        let row = &mut rows[node as usize * k..][..k];
        row.iter_mut().zip(self.ln_row(node, k)).for_each(|(entry, ln)| *entry = exp(*ln));
        Some(ln_scale)
    }

    fn ln_row(&mut self, node: u32, k: usize) -> &mut [f64] {
        &mut self.ln_rows[(self.numbers[node as usize] as usize - 1) * k..][..k]
    }
}
