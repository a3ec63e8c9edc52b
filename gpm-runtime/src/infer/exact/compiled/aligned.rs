//! Numbers that start on a cache line, so that no vector of them spans two.

use std::ops::{Deref, DerefMut, Range};

#[derive(Debug)]
pub struct Aligned {
    buffer: Vec<f64>,
    used: Range<usize>,
}

impl Aligned {
    /// The numbers in a cache line.
    pub const SLACK: usize = 8;

    /// All but [`Self::SLACK`] of a buffer's numbers.
    pub fn within(buffer: Vec<f64>) -> Self {
        let start = buffer.as_ptr().addr().wrapping_neg() / size_of::<f64>() % Self::SLACK;
        Self { used: start..start + buffer.len() - Self::SLACK, buffer }
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        &self.buffer[self.used.clone()]
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.buffer[self.used.clone()]
    }
}
