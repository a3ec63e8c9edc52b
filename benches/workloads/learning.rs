//! Sampling and learning on the published networks.

use std::hint::black_box;

use gpm::rand::rngs::Xoshiro256PlusPlus;
use gpm::rand::{RngExt, SeedableRng};
use gpm::{Csv, Data, Dataset, Evidence, Network};

use crate::data::Published;
use crate::measure;

pub const ALL: [&str; 5] = ["sample/alarm", "sample/pigs", "mle/alarm", "mle_csv/alarm", "em/alarm"];

pub fn time(kind: &str, name: &str) -> Option<f64> {
    let network = || Published::named(name).read();
    Some(match kind {
        "sample" => sample(&network()),
        "mle" => fit(&network(), &draw(&network(), 1_000_000)),
        "mle_csv" => {
            let folder = tempfile::tempdir().unwrap();
            draw(&network(), 1_000_000).write_csv(folder.path().join("rows.csv")).unwrap();
            fit(&network(), &Csv::new(folder.path().join("rows.csv")))
        }
        "em" => em(&network()),
        _ => return None,
    })
}

fn draw(network: &Network, rows: usize) -> Dataset {
    network
        .samples(rows, &network.evidence([]).unwrap(), &mut Xoshiro256PlusPlus::seed_from_u64(0))
        .unwrap()
        .to_dataset()
        .unwrap()
}

/// Each probability must be within `tolerance` of the network's exact prior.
fn check_prior(network: &Network, found: &gpm::Marginals, tolerance: f64) {
    for (exact, found) in network.marginals(&network.evidence([]).unwrap()).unwrap().iter().zip(found.iter()) {
        assert!(
            exact.as_slice().iter().zip(found.as_slice()).all(|(a, b)| (a - b).abs() < tolerance),
            "{}",
            exact.name()
        );
    }
}

fn sample(network: &Network) -> f64 {
    const DRAWS: usize = 50_000;
    let (nothing, mut random) = (network.evidence([]).unwrap(), Xoshiro256PlusPlus::seed_from_u64(0));
    check_prior(network, &network.samples(DRAWS, &nothing, &mut random).unwrap().marginals().unwrap(), 0.012);
    measure(DRAWS, || drop(black_box(network.samples(DRAWS, &nothing, &mut random))))
}

fn fit(network: &Network, rows: &impl Data<Network>) -> f64 {
    let model = network.fit(rows).unwrap().model;
    check_prior(network, &model.marginals(&model.evidence([]).unwrap()).unwrap(), 0.003);
    measure(1, || drop(black_box(network.fit(black_box(rows)))))
}

/// Five iterations less one, quartered, which leaves out reading the rows.
fn em(network: &Network) -> f64 {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut rows: Vec<Evidence> = draw(network, 10_000).evidence(network).unwrap();
    for row in &mut rows {
        network.variables().filter(|_| random.random_bool(0.2)).for_each(|variable| row.set(variable, None).unwrap());
    }
    let run = |iterations| {
        network
            .learner()
            .plain_em()
            .start(network.params())
            .tolerance(0.0)
            .max_iterations(iterations)
            .fit(&rows)
            .unwrap()
    };
    let fit = run(5);
    let exact: f64 = fit.model.solver().unwrap().ln_evidence_many(&rows).into_iter().map(Result::unwrap).sum();
    assert!(fit.iterations == 5 && fit.trace.is_sorted() && (fit.ln_likelihood / exact - 1.0).abs() < 1e-12);
    (measure(1, || drop(black_box(run(5)))) - measure(1, || drop(black_box(run(1))))) / 4.0
}
