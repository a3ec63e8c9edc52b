//! Gives each table of a program its place in one block of memory.

use std::ops::Range;

use crate::program::VECTOR;

/// Smaller tables are not worth reusing, and would fragment the free list.
const SMALLEST_REUSED: usize = 128;

#[derive(Debug, Default)]
pub struct Memory {
    /// Sorted, and never adjacent.
    free: Vec<Range<usize>>,
    end: usize,
}

impl Memory {
    /// The numbers that the program needs.
    pub fn peak(&self) -> usize {
        self.end
    }

    /// Takes memory that no table has had. One that is as long as a vector starts and ends on a vector boundary.
    pub fn grow(&mut self, length: usize) -> Range<usize> {
        let unit = if length >= VECTOR { VECTOR } else { 1 };
        let start = self.end.next_multiple_of(unit);
        self.end = start + length.next_multiple_of(unit);
        start..start + length
    }

    /// Takes the first hole that fits, or grows.
    pub fn take(&mut self, length: usize) -> Range<usize> {
        let padded = length.next_multiple_of(VECTOR);
        let fits = |hole: &Range<usize>| hole.len() >= padded || hole.end == self.end;
        let Some(position) = (length >= SMALLEST_REUSED).then(|| self.free.iter().position(fits)).flatten() else {
            return self.grow(length);
        };
        let start = self.free[position].start;
        self.free[position].start += padded;
        if self.free[position].is_empty() {
            self.free.remove(position);
        }
        self.end = self.end.max(start + padded);
        start..start + length
    }

    pub fn give_back(&mut self, table: &Range<usize>) {
        if table.len() < SMALLEST_REUSED {
            return;
        }
        let mut hole = table.start..table.end.next_multiple_of(VECTOR);
        let mut position = self.free.partition_point(|other| other.start < hole.start);
        if self.free.get(position).is_some_and(|next| next.start == hole.end) {
            hole.end = self.free.remove(position).end;
        }
        if position > 0 && self.free[position - 1].end == hole.start {
            position -= 1;
            hole.start = self.free.remove(position).start;
        }
        self.free.insert(position, hole);
    }
}
