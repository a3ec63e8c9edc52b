//! The state that each spelling of a cell stands for. It is looked up for every cell of a file.

use std::collections::HashMap;
use std::ops::Range;

use gpm_core::limits;

use super::split::PADDING;

const SLOTS: usize = 32;
/// No packed cell has this length in its last byte.
const EMPTY: u128 = u128::MAX;

pub struct Spellings {
    /// The first short ones, by linear probing. Half the slots stay empty.
    keys: [u128; SLOTS],
    codes: [u32; SLOTS],
    filled: usize,
    others: HashMap<Box<[u8]>, u32>,
}

/// A cell of up to 15 bytes and its length as one number, which compares without a branch for each byte.
#[inline]
fn packed(row: &[u8], cell: Range<usize>) -> Option<u128> {
    /// For each length, the bits of so many bytes.
    const MASKS: [u128; PADDING] = {
        let mut masks = [0; PADDING];
        let mut length = 0;
        while length < PADDING {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    let mask = MASKS.get(cell.len())?;
    let window = row[cell.start..].first_chunk().expect("a row is padded");
    Some(u128::from_le_bytes(*window) & mask | (cell.len() as u128) << 120)
}

impl Spellings {
    pub fn new() -> Self {
        Self { keys: [EMPTY; SLOTS], codes: [0; SLOTS], filled: 0, others: HashMap::new() }
    }

    /// Where the key is, or would go.
    #[inline]
    fn slot(&self, key: u128) -> usize {
        let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut slot = (hash >> (64 - SLOTS.ilog2())) as usize;
        while self.keys[slot] != key && self.keys[slot] != EMPTY {
            slot = (slot + 1) % SLOTS;
        }
        slot
    }

    /// `row` has the bytes of a [record](super::split::Record).
    #[inline]
    pub fn get(&self, row: &[u8], cell: Range<usize>) -> Option<u32> {
        match packed(row, cell.clone()).map(|key| self.slot(key)) {
            Some(slot) if self.keys[slot] != EMPTY => Some(self.codes[slot]),
            _ => self.others.get(&row[cell]).copied(),
        }
    }

    /// Remembers a new spelling, unless there are too many.
    pub fn insert(&mut self, cell: &[u8], code: u32) {
        if let Some(key) = packed(&[cell, &[0; PADDING]].concat(), 0..cell.len()).filter(|_| self.filled < SLOTS / 2) {
            let slot = self.slot(key);
            (self.keys[slot], self.codes[slot], self.filled) = (key, code, self.filled + 1);
        } else if self.others.len() < limits::STATES {
            self.others.insert(cell.into(), code);
        }
    }
}
