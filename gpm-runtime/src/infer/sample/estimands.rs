//! What a sampler estimates, as one list: the probability of each state, and the mean of each real coordinate.

use std::ops::Range;

use gpm_core::ir::VariableId;

use crate::infer::conditioned::Conditioned;
use crate::infer::hierarchy::gibbs::prediction::deferred;

/// One variable's part of the list.
#[derive(Debug, Clone, Copy)]
pub struct Segment {
    pub start: usize,
    /// Where its elements start in a list of covariances.
    first_cov: usize,
    /// 1 outside a plate, and 0 if the variable is left out.
    pub elements: usize,
    /// The states or the coordinates of one element.
    pub width: usize,
    /// The numbers for the spread of one real element: its covariance, or only its variances.
    pub spread: usize,
    pub is_discrete: bool,
    pub is_cell: bool,
}

impl Segment {
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.elements * self.width
    }

    pub fn cov_range(self) -> Range<usize> {
        self.first_cov..self.first_cov + if self.is_discrete { 0 } else { self.elements * self.spread }
    }

    pub fn element(self, element: usize) -> Range<usize> {
        let start = self.start + element * self.width;
        start..start + self.width
    }
}

/// The layout of the list, with a segment for each variable.
#[derive(Debug, Clone, Default)]
pub struct Estimands {
    pub segments: Vec<Segment>,
    /// The variables that are left out because they are predicted only when asked for.
    pub deferred: Vec<VariableId>,
}

impl Estimands {
    /// A variable that is no cell is left out if it has no gaps.
    pub fn of(given: &Conditioned<'_>) -> Self {
        let model = &given.distribution().model;
        let mut estimands =
            Self { segments: Vec::new(), deferred: given.hierarchy().map(deferred).unwrap_or_default() };
        for (variable, form) in model.variables.iter().enumerate() {
            let is_cell = model.ir().variables[variable].is_cell();
            let elements = match given {
                _ if estimands.deferred.contains(&variable) => 0,
                Conditioned::Columns(query) if !is_cell => {
                    usize::from(query.has_gaps(variable)) * query.elements(variable)
                }
                _ => 1,
            };
            estimands.segments.push(Segment {
                start: estimands.len(),
                first_cov: estimands.covs(),
                elements,
                width: form.card.max(form.width),
                spread: form.spread,
                is_discrete: form.card > 0,
                is_cell,
            });
        }
        estimands
    }

    /// The entries of the covariances of all real elements.
    pub fn covs(&self) -> usize {
        self.segments.last().map_or(0, |last| last.cov_range().end)
    }

    pub fn len(&self) -> usize {
        self.segments.last().map_or(0, |last| last.range().end)
    }

    /// The segments of discrete variables that are not left out.
    pub fn discrete(&self) -> impl Iterator<Item = Segment> {
        self.segments.iter().copied().filter(|segment| segment.is_discrete && segment.elements > 0)
    }

    /// The variable and the element that a position in the list belongs to.
    pub fn locate(&self, position: usize) -> (VariableId, usize) {
        let variable = self.segments.partition_point(|segment| segment.range().end <= position);
        let segment = self.segments[variable];
        (variable, (position - segment.start) / segment.width)
    }
}
