//! Reporting on a search, and stopping it.

use std::ops::ControlFlow;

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

    /// `answer(job)` for each job, on threads and with a report between batches. If it is stopped, there are fewer.
    pub fn run_all<T: Send>(&mut self, jobs: usize, answer: impl Fn(usize) -> T + Sync) -> Vec<T> {
        const REPORTS: usize = 64;
        let batch = jobs.div_ceil(REPORTS).max(8);
        let mut answers = Vec::with_capacity(jobs);
        while answers.len() < jobs && !self.stops_after(answers.len(), jobs) {
            let first = answers.len();
            let count = batch.min(jobs - first);
            answers.extend(crate::support::parallel::each(&mut (), count, |_, _| true, |_, job| answer(first + job)));
        }
        answers
    }
}
