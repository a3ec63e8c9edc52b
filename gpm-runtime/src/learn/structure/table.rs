//! A table as the searches read it.

use std::borrow::Cow;

use crate::evidence::Codes;
use crate::kernels::bit_planes::{BitPlanes, Popcount, RowBits, all_rows};
use crate::math::{larger, largest, smaller, smallest};

/// A column with more states has no planes, which would take over four bytes for a row.
pub const MOST_PLANES: usize = 32;

/// A column of states.
pub struct Category<'a> {
    pub codes: Cow<'a, Codes>,
    pub states: usize,
    /// How many of those occur.
    pub seen: usize,
    pub planes: Option<BitPlanes>,
}

/// A column of numbers, with NaN for a gap.
pub struct Measure<'a> {
    pub values: Cow<'a, [f64]>,
    /// 0 if it is constant or has no value.
    pub range: f64,
}

impl Measure<'_> {
    /// Squares are taken in this unit, so that they neither overflow nor underflow.
    pub fn unit(&self) -> f64 {
        self.range.max(f64::MIN_POSITIVE)
    }
}

pub enum SearchColumn<'a> {
    Category(Category<'a>),
    Measure(Measure<'a>),
}

impl<'a> SearchColumn<'a> {
    pub fn of_states(codes: Cow<'a, Codes>, states: usize, rows: usize) -> Self {
        let planes = match &*codes {
            Codes::Narrow(bytes) if states <= MOST_PLANES => Some(BitPlanes::of(bytes, states)),
            _ => None,
        };
        let seen = match &planes {
            Some(planes) => planes.iter().filter(|plane| plane.iter().any(RowBits::has_rows)).count(),
            None => {
                let mut is_seen = vec![false; states];
                (0..rows).filter_map(|row| codes.get(row)).for_each(|state| is_seen[state] = true);
                is_seen.into_iter().filter(|&is_seen| is_seen).count()
            }
        };
        Self::Category(Category { codes, states, seen, planes })
    }

    pub fn of_numbers(values: Cow<'a, [f64]>) -> Self {
        // Lanes that do not wait on each other. A gap loses every comparison.
        let mut least = [f64::INFINITY; 8];
        let mut most = [f64::NEG_INFINITY; 8];
        let mut take = |chunk: &[f64]| {
            for (lane, &value) in chunk.iter().enumerate() {
                least[lane] = smaller(value, least[lane]);
                most[lane] = larger(value, most[lane]);
            }
        };
        let (chunks, rest) = values.as_chunks::<8>();
        chunks.iter().for_each(|chunk| take(chunk));
        take(rest);
        let (least, most) = (smallest(&least), largest(&most));
        Self::Measure(Measure { values, range: (most - least).max(0.0) })
    }

    pub fn has_gaps(&self) -> bool {
        match self {
            Self::Category(column) => column.codes.has_gaps(),
            Self::Measure(column) => column.values.iter().fold(false, |found, value| found | value.is_nan()),
        }
    }

    pub fn is_gap(&self, row: usize) -> bool {
        match self {
            Self::Category(column) => column.codes.get(row).is_none(),
            Self::Measure(column) => column.values[row].is_nan(),
        }
    }
}

/// How many rows each row counts as. None is 0.
pub enum RowWeights<'a> {
    Equal(f64),
    Each(Cow<'a, [f64]>),
}

impl<'a> RowWeights<'a> {
    pub fn of(weights: Option<Cow<'a, [f64]>>) -> Self {
        match weights {
            None => Self::Equal(1.0),
            Some(weights) if weights.iter().all(|&weight| weight == weights[0]) => Self::Equal(weights[0]),
            Some(weights) => Self::Each(weights),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        match self {
            Self::Equal(weight) => *weight,
            Self::Each(weights) => weights[row],
        }
    }

    pub fn sum(&self, rows: &[u32]) -> f64 {
        match self {
            Self::Equal(weight) => weight * rows.len() as f64,
            Self::Each(weights) => rows.iter().map(|&row| weights[row as usize]).sum(),
        }
    }
}

/// At least one row, and fewer than 2³². A variable is the position of its column.
pub struct SearchTable<'a> {
    pub columns: Vec<SearchColumn<'a>>,
    pub rows: usize,
    pub weights: RowWeights<'a>,
    /// The sum of the weights: the N of the formulas.
    pub total: f64,
    pub has_gaps: bool,
    pub all_rows: Vec<RowBits>,
    pub popcount: Popcount,
}

impl<'a> SearchTable<'a> {
    pub fn new(columns: Vec<SearchColumn<'a>>, rows: usize, weights: RowWeights<'a>) -> Self {
        let total = match &weights {
            RowWeights::Equal(weight) => weight * rows as f64,
            RowWeights::Each(weights) => weights.iter().sum(),
        };
        let has_gaps = columns.iter().any(SearchColumn::has_gaps);
        Self { columns, rows, weights, total, has_gaps, all_rows: all_rows(rows), popcount: Popcount::detect() }
    }

    pub fn multiply_weights(&mut self, factor: f64) {
        self.total *= factor;
        match &mut self.weights {
            RowWeights::Equal(weight) => *weight *= factor,
            RowWeights::Each(weights) => weights.to_mut().iter_mut().for_each(|weight| *weight *= factor),
        }
    }

    pub fn variables(&self) -> usize {
        self.columns.len()
    }

    pub fn is_real(&self, variable: usize) -> bool {
        matches!(self.columns[variable], SearchColumn::Measure(_))
    }

    /// The reals among some variables, and then the categories.
    pub fn by_kind(&self, variables: impl IntoIterator<Item = usize>) -> (Vec<usize>, Vec<usize>) {
        variables.into_iter().partition(|&variable| self.is_real(variable))
    }

    #[inline]
    pub fn category(&self, variable: usize) -> &Category<'a> {
        match &self.columns[variable] {
            SearchColumn::Category(column) => column,
            SearchColumn::Measure(_) => unreachable!("only a category is counted"),
        }
    }

    pub fn measure(&self, variable: usize) -> &Measure<'a> {
        match &self.columns[variable] {
            SearchColumn::Measure(column) => column,
            SearchColumn::Category(_) => unreachable!("only a real is summed"),
        }
    }

    /// The number of joint states of some categories.
    pub fn joint_states(&self, variables: &[usize]) -> f64 {
        variables.iter().map(|&variable| self.category(variable).states as f64).product()
    }

    /// Scores that differ by less than this differ by rounding.
    pub fn rounding(&self) -> f64 {
        1e-13 * self.total * (10.0 + self.total.ln())
    }
}
