//! A few lengths and indices on one axis that stand for all.
//!
//! Only the positions near a constant index or near the claim's running index are special. Between them lie gaps in
//! which every position is like the next, so a gap that is longer than any factor stands for all longer ones.

use super::{Elements, Refutation};
use crate::family::{advance, entries};
use crate::ir::{AxisId, Extent, Index, Model};
use crate::plates::index_on;

const MOST_CASES: usize = 20_000;
/// Beyond this an index is too large to unroll, and sums of a few of them cannot overflow.
const LARGEST_INDEX: usize = 1 << 20;

/// What a model and a claim do along one axis.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// One past the last position that a constant names.
    pub constants: usize,
    /// The most that two indices of one factor differ by.
    pub span: usize,
    /// The greatest common divisor of the model's offsets.
    period: usize,
    /// How far the claim looks behind and ahead of its running index, if it has one.
    window: Option<[usize; 2]>,
    /// The one length to consider.
    bound: Option<usize>,
    wraps: bool,
}

/// A length of an axis, and a value of the claim's index on it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Case {
    pub length: usize,
    pub at: Option<usize>,
    /// The case also stands for those with more positions put in after this one.
    pub stretches_after: Option<usize>,
}

/// How finely positions are told apart.
#[derive(Debug, Clone, Copy)]
pub struct Detail {
    /// Each position this many spans from a special one is kept as itself.
    pub margin: usize,
    /// The others are known by their gap, and by their remainder over this many periods.
    pub periods: usize,
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Profile {
    pub fn of(model: &Model, axis: AxisId, named: &[Elements], keeps_bound: bool) -> Result<Self, Refutation> {
        let mut profile = Self::default();
        if model.numbers_pairs(axis) {
            return Ok(Self { bound: Some(1), ..profile });
        }
        let index_of = |variable: usize, access: &[Index]| index_on(axis, &model.variables[variable], access);
        let widen = |[behind, ahead]: [usize; 2], offset: isize| match offset < 0 {
            true => [behind.max(offset.unsigned_abs()), ahead],
            false => [behind, ahead.max(offset.unsigned_abs())],
        };
        let on_axis = model.variables.iter().filter(|variable| variable.axes.contains(&axis));
        profile.constants = on_axis.map(|variable| variable.given_first).max().unwrap_or(0);
        for factor in &model.factors {
            let index = |position: usize| index_of(factor.scope[position], factor.repeat.access(position));
            let mut window = [0, 0];
            for index in (0..factor.scope.len()).filter_map(index) {
                match index {
                    Index::Offset(_, offset) => {
                        (window, profile.period) = (widen(window, offset), gcd(profile.period, offset.unsigned_abs()));
                    }
                    Index::At(at) => profile.constants = profile.constants.max(at.saturating_add(1)),
                    Index::End(..) | Index::Lookup(_) => {}
                }
            }
            profile.span = profile.span.max(window[0].saturating_add(window[1]));
        }
        for index in named.iter().filter_map(|elements| index_of(elements.variable, elements.indices())) {
            match index {
                Index::Offset(_, offset) => profile.window = Some(widen(profile.window.unwrap_or_default(), offset)),
                Index::At(at) => profile.constants = profile.constants.max(at.saturating_add(1)),
                Index::End(..) | Index::Lookup(_) => {}
            }
        }
        if let (Some(Extent::Fixed(bound)), true) = (model.axes[axis].bound, keeps_bound) {
            profile.bound = Some(bound);
        }
        profile.wraps = model.axes[axis].wraps;
        let largest = profile.constants.max(profile.span).max(profile.reach());
        if largest > LARGEST_INDEX { Err(Refutation::too_large()) } else { Ok(profile) }
    }

    /// Whether nothing tells one position from another.
    pub fn is_symmetric(&self) -> bool {
        self.constants == 0 && self.span == 0 && self.window.is_none()
    }

    /// Whether it stands for every length, and not for one.
    pub fn has_any_length(&self) -> bool {
        self.bound.is_none()
    }

    fn reach(&self) -> usize {
        self.window.map_or(0, |[behind, ahead]| behind.max(ahead))
    }

    /// The positions kept at the start, those kept on each side of the running index, and the modulus of the others.
    fn zones(&self, detail: Detail) -> [usize; 3] {
        let margin = detail.margin * self.span;
        let start = if self.constants == 0 { 0 } else { self.constants + margin };
        [start, self.reach() + margin, (detail.periods * self.period).max(1)]
    }

    fn case(&self, length: usize, at: usize) -> Case {
        Case { length, at: self.window.map(|_| at), stretches_after: None }
    }

    fn every_index(&self, length: usize) -> impl Iterator<Item = Case> {
        let is_alike = self.window.is_none() || self.wraps && self.constants == 0;
        (0..if is_alike { 1 } else { length }).map(move |at| self.case(length, at))
    }

    /// The case that is furthest from everything special.
    pub fn typical(&self, detail: Detail) -> Case {
        let [start, near, modulus] = self.zones(detail);
        let gap = 2 * self.span + modulus;
        match (self.bound, self.window) {
            (Some(length), _) => self.case(length, length / 2),
            (None, Some(_)) => self.case(start + 2 * (gap + near) + 1, start + gap + near),
            (None, None) => self.case(start + gap, 0),
        }
    }

    /// Cases with the most links: every other case maps into one of them, cell by cell.
    pub fn widest(&self, detail: Detail) -> Vec<Case> {
        let [start, near, modulus] = self.zones(detail);
        let (gap, typical) = (2 * self.span + modulus, self.typical(detail));
        match (self.bound, typical.at) {
            (Some(length), _) => capped(self.every_index(length)),
            (None, _) if self.wraps => {
                capped((1..typical.length + 2 * modulus).flat_map(|length| self.every_index(length)))
            }
            (None, Some(far)) if start > 0 => {
                capped((0..far + modulus).map(|at| self.case(start.max(at + near + 1) + gap, at)))
            }
            (None, _) => vec![typical],
        }
    }

    /// The same number for the positions that are not told apart.
    pub fn cell(&self, case: Case, detail: Detail, position: usize) -> usize {
        let [start, near, modulus] = self.zones(detail);
        let distance = case.at.map(|at| at.abs_diff(position));
        let is_near = distance.is_some_and(|apart| apart <= near || self.wraps && case.length - apart <= near);
        if self.bound.is_some() || position < start || is_near {
            return 2 * modulus + position;
        }
        position % modulus + if case.at.is_some_and(|at| position < at) { modulus } else { 0 }
    }

    /// Cases with the fewest links: every other case contains one of them, perhaps stretched, if `is_covered`.
    pub fn narrowest(&self) -> Vec<Case> {
        if let Some(length) = self.bound {
            return capped(self.every_index(length));
        }
        let [behind, ahead] = self.window.unwrap_or_default();
        if self.wraps {
            let cut = self.constants + self.reach() + self.span + 1;
            let longest = cut + self.span + self.reach() + 3;
            let cases = (1..=longest).flat_map(|length| self.every_index(length));
            return capped(cases.map(|case| Case { stretches_after: (case.length == longest).then_some(cut), ..case }));
        }
        let cut = self.constants + self.span;
        let far = (self.constants > 0 && self.window.is_some()).then_some(cut + behind + 2);
        capped((behind..=far.unwrap_or(behind)).flat_map(|at| {
            let shortest = at + ahead + 1;
            let stretches_after = (Some(at) == far).then_some(cut);
            (shortest..=shortest.max(self.constants + 1))
                .map(move |length| Case { stretches_after, ..self.case(length, at) })
        }))
    }

    /// Whether `narrowest` stands for every case. A ring with a constant and a running index has a second gap.
    pub fn is_covered(&self) -> bool {
        !(self.wraps && self.bound.is_none() && self.constants > 0 && self.window.is_some())
    }

    /// The cases that are one position shorter, at the end or at the start.
    pub fn shorter(&self, case: Case) -> impl Iterator<Item = Case> {
        let length = case.length.saturating_sub(1);
        let at_end = Some(Case { length, ..case }).filter(|_| case.at.is_none_or(|at| at < length));
        let at_start = case.at.and_then(|at| Some(self.case(length, at.checked_sub(1)?)));
        at_end.into_iter().chain(at_start).filter(move |_| self.bound.is_none() && length > 0)
    }
}

/// One more than the limit is enough to be refused.
fn capped(cases: impl Iterator<Item = Case>) -> Vec<Case> {
    cases.take(MOST_CASES + 1).collect()
}

/// Calls `visit` with each choice of one case for each axis.
pub fn for_each_choice(
    cases: &[Vec<Case>],
    mut visit: impl FnMut(&[Case]) -> Result<(), Refutation>,
) -> Result<(), Refutation> {
    let (mut chosen, counts) = (vec![0; cases.len()], cases.iter().map(Vec::len).collect::<Vec<_>>());
    for _ in 0..entries(&counts).min(MOST_CASES) {
        visit(&cases.iter().zip(&chosen).map(|(cases, &at)| cases[at]).collect::<Vec<_>>())?;
        advance(&mut chosen, &counts);
    }
    if entries(&counts) > MOST_CASES { Err(Refutation::too_large()) } else { Ok(()) }
}
