//! Folds and resamples on threads, with reports and a way to stop.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Error;
use crate::support::parallel;

/// How far a [`CrossValidation`](super::CrossValidation) or a [`Bootstrap`](super::Bootstrap) has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ValidationProgress {
    /// The folds or resamples that are finished.
    pub done: usize,
    /// How many were asked for.
    pub total: usize,
}

pub type ProgressCallback<'a> = Box<dyn FnMut(ValidationProgress) -> ControlFlow<()> + 'a>;

pub fn unwatched<'a>() -> ProgressCallback<'a> {
    Box::new(|_| ControlFlow::Continue(()))
}

/// Runs the jobs, and shows `take` their results in order until it breaks. So what it sees does not depend on the threads.
pub fn run_until<T: Send>(
    total: usize,
    job: &(dyn Fn(usize) -> T + Sync),
    take: &mut dyn FnMut(T, ValidationProgress) -> ControlFlow<()>,
) {
    let is_stopped = AtomicBool::new(false);
    let unless_stopped = |index| match is_stopped.load(Ordering::Relaxed) {
        true => Err(Error::setting("the run was stopped")),
        false => Ok(job(index)),
    };
    let mut done = 0;
    // Its only error is the one above, which ends the run.
    _ = parallel::in_order(total, unless_stopped, |result| {
        done += 1;
        if !is_stopped.load(Ordering::Relaxed) && take(result, ValidationProgress { done, total }).is_break() {
            is_stopped.store(true, Ordering::Relaxed);
        }
    });
}
