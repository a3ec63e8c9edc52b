//! Where along the only axis each factor applies.

use std::ops::Range;

use gpm_core::ir::{FactorId, Index};

use crate::infer::query::{Query, reach};

/// Beyond this offset or constant index, the unrolled graph serves better.
const LONGEST_REACH: usize = 512;
/// So it does if interventions cut the spans into this many more.
const MOST_CUTS: usize = 64;

/// Consecutive instances of a factor. An instance belongs to the step of its last element that may be hidden.
#[derive(Debug, Clone)]
pub struct Span {
    pub factor: FactorId,
    pub steps: Range<usize>,
    /// The running index and the elements of the first.
    pub at: [usize; 1],
    pub elements: Vec<usize>,
}

impl Span {
    /// The same from `skip` steps on, for one step.
    fn after(&self, query: &Query<'_>, skip: usize) -> Self {
        let moved = |(&variable, &element)| if query.axes(variable).is_empty() { element } else { element + skip };
        let elements = query.scope(self.factor).iter().zip(&self.elements).map(moved).collect();
        let step = self.steps.start + skip;
        Self { factor: self.factor, steps: step..step + 1, at: [self.at[0] + skip], elements }
    }

    /// Adds the stretches of it whose child no intervention has set.
    fn push_uncut(&self, query: &Query<'_>, spans: &mut Vec<Self>) {
        let Some(child) = query.child(self.factor).filter(|&child| !query.columns[child].is_set.is_empty()) else {
            return spans.push(self.clone());
        };
        let first_element = self.elements[self.elements.len() - 1];
        let mut is_open = false;
        for skip in 0..self.steps.len() {
            let was_open = std::mem::replace(&mut is_open, !query.is_set((child, first_element + skip)));
            match spans.last_mut() {
                Some(last) if is_open && was_open => last.steps.end += 1,
                _ if is_open => spans.push(self.after(query, skip)),
                _ => {}
            }
        }
    }

    /// How many steps back the element at a position of the scope is, if its variable may be hidden.
    pub fn lag(&self, query: &Query<'_>, position: usize) -> usize {
        let variable = query.scope(self.factor)[position];
        if query.axes(variable).is_empty() { 0 } else { self.steps.start - self.elements[position] }
    }
}

/// The spans of the factors that are `included`, or `None` if the instances are not that regular. Interventions are ignored.
pub fn spans(query: &Query<'_>, included: impl Fn(FactorId) -> bool) -> Option<Vec<Span>> {
    let ir = query.model.ir();
    let length = query.plates.lengths[0];
    let mut spans = Vec::<Span>::new();
    let mut elements = Vec::new();
    for (id, factor) in ir.factors.iter().enumerate().filter(|&(id, _)| included(id)) {
        let repeats = !factor.repeat.axes.is_empty();
        let reach = reach(ir, factor);
        let is_pinned = repeats && factor.repeat.accesses.iter().flatten().any(|index| matches!(index, Index::At(_)));
        if reach > LONGEST_REACH || is_pinned {
            return None;
        }

        let first = spans.len();
        let end = if repeats { length } else { 1 };
        let mut index = 0;
        while index < end {
            // Only near the ends can one index differ from the next.
            let count = if repeats && index == reach { length.saturating_sub(2 * reach).max(1) } else { 1 };
            if query.plates.instance(factor, &[index], &mut elements) {
                let may_be_hidden = |variable| !query.axes(variable).is_empty() && query.has_gaps(variable);
                let hidden = factor.scope.iter().zip(&elements).filter(|&(&variable, _)| may_be_hidden(variable));
                let step = hidden.map(|(_, &element)| element).max().unwrap_or(index);
                let steps = step..step + count;
                match spans[first..].last_mut() {
                    Some(last) if last.steps.end == steps.start => last.steps.end = steps.end,
                    _ => spans.push(Span { factor: id, steps, at: [index], elements: elements.clone() }),
                }
            }
            index += count;
        }
    }
    Some(spans)
}

/// Takes out of the spans that are chosen the instances whose child an intervention has set. `None` if that leaves too
/// many pieces.
pub fn cut(query: &Query<'_>, spans: Vec<Span>, is_chosen: impl Fn(&Span) -> bool) -> Option<Vec<Span>> {
    if query.columns.iter().all(|column| column.is_set.is_empty()) {
        return Some(spans);
    }
    let mut uncut = Vec::new();
    for span in &spans {
        if is_chosen(span) {
            span.push_uncut(query, &mut uncut);
        } else {
            uncut.push(span.clone());
        }
        if uncut.len() > spans.len() + MOST_CUTS {
            return None;
        }
    }
    Some(uncut)
}
