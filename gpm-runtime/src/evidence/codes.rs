//! One variable's states in many rows.

use std::ops::{Add, Mul};

use super::GAP;
use super::table::gather;

/// A byte for each row where that is enough. The largest number marks a gap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Codes {
    Narrow(Vec<u8>),
    Wide(Vec<u32>),
}

impl Codes {
    pub fn of(states: usize, codes: impl Iterator<Item = u32>) -> Self {
        let mut column = if states <= usize::from(u8::MAX) { Self::Narrow(Vec::new()) } else { Self::Wide(Vec::new()) };
        column.extend(codes);
        column
    }

    pub fn extend(&mut self, codes: impl Iterator<Item = u32>) {
        match self {
            Self::Narrow(column) => column.extend(codes.map(|code| code as u8)),
            Self::Wide(column) => column.extend(codes),
        }
    }

    #[inline]
    pub fn push(&mut self, code: u32) {
        match self {
            Self::Narrow(column) => column.push(code as u8),
            Self::Wide(column) => column.push(code),
        }
    }

    /// The other must be for as many states.
    pub fn append(&mut self, other: &Self) {
        match (self, other) {
            (Self::Narrow(column), Self::Narrow(more)) => column.extend_from_slice(more),
            (Self::Wide(column), Self::Wide(more)) => column.extend_from_slice(more),
            _ => unreachable!("the number of states decides the width"),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<usize> {
        match self {
            Self::Narrow(column) => Some(column[row]).filter(|&code| code != u8::MAX).map(usize::from),
            Self::Wide(column) => Some(column[row]).filter(|&code| code != GAP).map(|code| code as usize),
        }
    }

    /// With [`GAP`] for a gap.
    pub fn to_vec(&self) -> Vec<u32> {
        match self {
            Self::Narrow(column) => {
                column.iter().map(|&code| if code == u8::MAX { GAP } else { code.into() }).collect()
            }
            Self::Wide(column) => column.clone(),
        }
    }

    pub fn take_rows(&self, rows: &[usize]) -> Self {
        match self {
            Self::Narrow(column) => Self::Narrow(gather(column, rows)),
            Self::Wide(column) => Self::Wide(gather(column, rows)),
        }
    }

    pub fn has_gaps(&self) -> bool {
        match self {
            Self::Narrow(column) => column.contains(&u8::MAX),
            Self::Wide(column) => column.contains(&GAP),
        }
    }

    /// Takes each position one axis deeper, by the states of the rows from `first`, which must have no gaps.
    #[inline(always)]
    pub fn deepen<P>(&self, first: usize, card: P, positions: &mut [P], narrowed: fn(u32) -> P)
    where
        P: Copy + Add<Output = P> + Mul<Output = P>,
    {
        let deepen = |at: &mut P, code| *at = *at * card + narrowed(code);
        match self {
            Self::Narrow(column) => {
                positions.iter_mut().zip(&column[first..]).for_each(|(at, &code)| deepen(at, code.into()))
            }
            Self::Wide(column) => positions.iter_mut().zip(&column[first..]).for_each(|(at, &code)| deepen(at, code)),
        }
    }
}
