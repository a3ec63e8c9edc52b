//! Times the workloads named as arguments, or all, and prints a JSON line for each. Answers are checked first.
//!
//!     cargo bench --features reference-data --bench workloads -- marginals/alarm typed/alarm

#[path = "workloads/chains.rs"]
mod chains;
#[path = "workloads/collapsed.rs"]
mod collapsed;
#[path = "../tests/reference/corpora.rs"]
#[allow(dead_code)]
mod corpora;
#[path = "../tests/reference/data.rs"]
#[allow(dead_code)]
mod data;
#[path = "workloads/decide.rs"]
mod decide;
#[path = "../tests/reference/diagrams.rs"]
mod diagrams;
#[path = "workloads/explain.rs"]
mod explain;
#[path = "workloads/fields.rs"]
mod fields;
#[path = "workloads/fits.rs"]
mod fits;
#[path = "workloads/inference.rs"]
mod inference;
#[path = "workloads/learning.rs"]
mod learning;
#[path = "workloads/ratings.rs"]
mod ratings;
#[path = "workloads/relations.rs"]
mod relations;
#[path = "../tests/reference/fields.rs"]
mod shared;
#[path = "workloads/spellings.rs"]
mod spellings;
#[path = "workloads/structure.rs"]
mod structure;
#[path = "../tests/reference/textbook.rs"]
mod textbook;
#[path = "workloads/variational.rs"]
mod variational;

use std::time::Instant;

/// The median time of an operation, over passes of `operations` each.
fn measure(operations: usize, mut pass: impl FnMut()) -> f64 {
    let mut time = |repeats: usize| {
        let start = Instant::now();
        (0..repeats).for_each(|_| pass());
        start.elapsed().as_secs_f64()
    };
    // Short passes are timed in groups, so that reading the clock does not count.
    time(1);
    let repeats = (1e-3 / time(1)).ceil() as usize;
    let mut times = Vec::new();
    while times.len() < 5 || times.iter().sum::<f64>() < 0.5 {
        times.push(time(repeats));
    }
    times.sort_by(f64::total_cmp);
    times[times.len() / 2] / (repeats * operations) as f64
}

fn main() {
    let mut workloads: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    if workloads.is_empty() {
        workloads = inference::all()
            .into_iter()
            .chain(learning::ALL.into_iter().chain(chains::ALL).chain(fields::ALL).chain(fits::ALL).map(str::to_owned))
            .chain(spellings::ALL.into_iter().chain(structure::ALL).map(str::to_owned))
            .chain(explain::ALL.into_iter().chain(decide::ALL).chain(variational::ALL).map(str::to_owned))
            .chain(ratings::ALL.into_iter().chain(collapsed::ALL).chain(relations::ALL).map(str::to_owned))
            .collect();
    }
    for workload in workloads {
        match workload
            .split_once('/')
            .and_then(|(kind, network)| inference::time(kind, network).or_else(|| learning::time(kind, network)))
            .or_else(|| chains::time(&workload))
            .or_else(|| collapsed::time(&workload))
            .or_else(|| fields::time(&workload))
            .or_else(|| fits::time(&workload))
            .or_else(|| spellings::time(&workload))
            .or_else(|| structure::time(&workload))
            .or_else(|| explain::time(&workload))
            .or_else(|| decide::time(&workload))
            .or_else(|| variational::time(&workload))
            .or_else(|| ratings::time(&workload))
            .or_else(|| relations::time(&workload))
        {
            Some(seconds) => println!("{}", serde_json::json!({ "workload": workload, "seconds_per_op": seconds })),
            None => eprintln!("there is no workload `{workload}`"),
        }
    }
}
