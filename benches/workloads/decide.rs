//! Influence diagrams. Each operation plans and solves one, and keeps nothing for the next.

use std::hint::black_box;

use crate::data::{assert_close, number, reference};
use crate::{diagrams, measure};

pub const ALL: [&str; 4] = ["decide/used_car", "decide/pigs_7_recall", "decide/pigs_7", "decide/two_firms"];

pub fn time(workload: &str) -> Option<f64> {
    let name = workload.strip_prefix("decide/")?;
    let all = reference("decisions");
    let diagram = all["diagrams"].get(name)?;
    let network = diagrams::build(diagram);
    let nothing = network.evidence([]).unwrap();
    assert_close(network.decide(&nothing).unwrap().expected_utility, number(&diagram["meu"]), name);
    Some(measure(1, || drop(black_box(network.decide(black_box(&nothing))))))
}
