//! Models whose indices are observed, on generated inputs. The checks are the peers' results.

use gpm::ndarray::{Array1, Array3, Axis};
use gpm::prelude::*;

use crate::chains::{check, uniform};
use crate::measure;

pub const ALL: [&str; 1] = ["dawid_skene_em_500k"];

const RATERS: usize = 200;
const CLASSES: usize = 4;

model! {
    struct Crowd {
        size items, raters, k;
        plate i in items { truth[i]: 0..k; }
        plate n { given item[n]: 0..items; given rater[n]: 0..raters; label[n]: 0..k; label[n] <- rater[n], truth[item[n]]; }
    }
}

pub fn time(workload: &str) -> Option<f64> {
    match workload {
        "dawid_skene_em_500k" => Some(dawid_skene(500_000, Some(28_580.623_458_450_787))),
        // For how time and memory grow with the votes.
        _ => Some(dawid_skene(workload.strip_prefix("growth/votes/")?.parse().ok()?, None)),
    }
}

/// Five for each item.
struct Votes {
    items: Vec<usize>,
    raters: Vec<usize>,
    labels: Vec<usize>,
}

impl Votes {
    fn generated(count: usize) -> Self {
        let [of_rater, of_care, of_guess] = [11, 12, 14].map(|seed| uniform(seed, count, 1));
        let skills = uniform(13, RATERS, 1);
        let items: Vec<_> = (0..count).map(|n| n / 5).collect();
        let raters: Vec<_> = (0..count).map(|n| 40 * (n % 5) + (of_rater[[n, 0]] * 40.0) as usize).collect();
        let label = |n: usize| match of_care[[n, 0]] < 0.3 + 0.6 * skills[[raters[n], 0]] {
            true => items[n] % 7 % CLASSES,
            false => (of_guess[[n, 0]] * CLASSES as f64) as usize,
        };
        let labels = (0..count).map(label).collect();
        Self { items, raters, labels }
    }

    /// The tables that are counted when each item is spread as its labels are.
    fn counted(&self) -> CrowdParams {
        let mut counts = Array3::<f64>::zeros((RATERS, CLASSES, CLASSES));
        for (n, (&rater, &label)) in self.raters.iter().zip(&self.labels).enumerate() {
            for &truth in &self.labels[5 * self.items[n]..][..5] {
                counts[[rater, truth, label]] += 0.2;
            }
        }
        let rows = counts.sum_axis(Axis(2));
        let share: Array1<f64> = rows.sum_axis(Axis(0)) / self.labels.len() as f64;
        CrowdParams { truth: share.into(), label: (counts / rows.insert_axis(Axis(2))).into() }
    }
}

/// One iteration, as the difference between a fit of 11 and a fit of one.
fn dawid_skene(count: usize, items_in_first_class: Option<f64>) -> f64 {
    let votes = Votes::generated(count);
    let sizes = CrowdSizes { items: count / 5, raters: RATERS, k: CLASSES };
    let start = votes.counted();
    let data = [Crowd::evidence(&votes.items, &votes.raters).label(&votes.labels)];
    let fit = |iterations: usize| {
        let learner = Crowd::learner(sizes).start(start.clone()).plain_em();
        learner.max_iterations(iterations).tolerance(0.0).fit(&data).unwrap()
    };
    // The start is the peers' first M step, and the marginals are their sixth E step.
    if let Some(expected) = items_in_first_class {
        check(fit(5).model.marginals(&data[0]).unwrap().truth().column(0).sum(), expected);
    }
    assert_eq!(fit(11).trace.len(), 12);
    (measure(1, || _ = fit(11)) - measure(1, || _ = fit(1))) / 10.0
}
