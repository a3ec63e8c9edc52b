use std::ops::ControlFlow;

use gpm::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A callback for `Learner::progress` that draws a bar on a terminal.
pub fn bar() -> impl FnMut(Progress) -> ControlFlow<()> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    move |Progress { restart, restarts, iteration, max_iterations, objective, .. }| {
        bar.set_length(max_iterations as u64);
        bar.set_position(iteration as u64);
        bar.set_message(format!("start {} of {restarts}, objective {objective:.1}", restarts.min(restart + 1)));
        ControlFlow::Continue(())
    }
}
