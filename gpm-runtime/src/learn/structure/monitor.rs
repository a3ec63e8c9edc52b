//! Reporting on a search, and stopping it.

use std::ops::ControlFlow;

use crate::support::parallel::{each, threads};

/// How far a structure search has come.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct SearchProgress {
    /// The moves, perturbations, edges, parts or resamples so far, as suits the method. It counts from 0 in each stage.
    pub step: usize,
    /// How many this stage has, if that is known.
    pub steps: Option<usize>,
    /// That of the best graph so far, if there is one. With gaps, it is on the table as it was last filled in.
    pub score: Option<f64>,
}

pub type SearchCallback<'a> = dyn FnMut(SearchProgress) -> ControlFlow<()> + 'a;

pub struct Monitor<'a> {
    callback: Option<&'a mut SearchCallback<'a>>,
    pub is_stopped: bool,
}

impl<'a> Monitor<'a> {
    pub fn new(callback: Option<&'a mut SearchCallback<'a>>) -> Self {
        Self { callback, is_stopped: false }
    }

    /// Reports a step, and says whether the search must stop.
    fn stops_at(&mut self, progress: SearchProgress) -> bool {
        if let Some(callback) = self.callback.as_mut().filter(|_| !self.is_stopped) {
            self.is_stopped = callback(progress).is_break();
        }
        self.is_stopped
    }

    /// For a search that has a graph.
    pub fn stops_with(&mut self, step: usize, score: f64) -> bool {
        self.stops_at(SearchProgress { step, steps: None, score: Some(score) })
    }

    /// For a job of known length.
    pub fn stops_after(&mut self, step: usize, steps: usize) -> bool {
        self.stops_at(SearchProgress { step, steps: Some(steps), score: None })
    }

    /// Shows `take` each `answer(job)` in order, until it is stopped. They run on threads, with a report between batches.
    pub fn take_all<T: Send>(&mut self, jobs: usize, answer: impl Fn(usize) -> T + Sync, mut take: impl FnMut(T)) {
        const MOST_REPORTS: usize = 500;
        let batch = jobs.div_ceil(MOST_REPORTS).max(8 * threads() - 7);
        for first in (0..jobs).step_by(batch).take_while(|&first| !self.stops_after(first, jobs)) {
            each(&mut (), batch.min(jobs - first), |_, _| true, |_, job| answer(first + job))
                .into_iter()
                .for_each(&mut take);
        }
    }

    /// All the answers. If it is stopped, there are fewer.
    pub fn run_all<T: Send>(&mut self, jobs: usize, answer: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let mut answers = Vec::with_capacity(jobs);
        self.take_all(jobs, answer, |answer| answers.push(answer));
        answers
    }
}
