//! One plain sweep of `Variational`. As for the peers, a run of few sweeps is taken from a longer one, which leaves out the
//! reading of the evidence and the making of the answer.

use gpm::ndarray::{Array1, Array2, Axis};
use gpm::prelude::*;

use crate::chains::uniform;
use crate::corpora::{self, Topics, TopicsPartialState, TopicsSizes};
use crate::data::{number, reference};
use crate::measure;

pub const ALL: [&str; 2] = ["lda_variational_reuters_20", "variational_gmm_100kx16x16"];

model! {
    struct Clusters {
        size k, d;
        share: [f64; k];
        share = Dirichlet { alpha: 1 };
        plate c in k {
            tight[c]: [[f64; d]; d];
            centre[c]: [f64; d];
            tight[c] = Wishart { dof: d as f64, scale: 1 };
            centre[c] = Normal { mean: 0, precision: tight[c] };
        }
        plate i { z[i]: 0..k; x[i]: [f64; d]; z[i] = share; x[i] = Normal { mean: centre[z[i]], precision: tight[z[i]] }; }
    }
}

pub fn time(workload: &str) -> Option<f64> {
    Some(match workload {
        "lda_variational_reuters_20" => topics(),
        "variational_gmm_100kx16x16" => clusters(),
        _ => return None,
    })
}

fn each_sweep<T>(sweeps: usize, run: impl Fn(usize) -> T) -> f64 {
    measure(sweeps, || drop(run(1 + sweeps))) - measure(sweeps, || drop(run(1)))
}

fn topics() -> f64 {
    let (words, labels) = corpora::reuters_with_labels();
    let (model, seen) =
        (Topics::new(TopicsSizes { k: 20, words: corpora::WORDS }).unwrap(), Topics::evidence().word(words));
    let start = TopicsPartialState { z: Some(labels.into()), ..Default::default() };
    let method = Variational::default().start(start).plain_sweeps().tolerance(0.0);
    let run = |sweeps| model.marginals_with(method.clone().max_iterations(sweeps), &seen).unwrap();

    let all = reference("hierarchies");
    let case = all["cases"].as_array().unwrap().iter().find(|case| case["id"] == "reuters_variational").unwrap();
    assert!((run(10).quality.bound - number(&case["expected"]["bound_trace"][9])).abs() < 1e-4);
    each_sweep(50, run)
}

fn clusters() -> f64 {
    /// scikit-learn's count for the first cluster, once the labels have been updated 4 times.
    const FIRST_SHARE: f64 = 6207.520666298954;
    let labels: Array1<usize> = (0..100_000).map(|row| row % 16).collect();
    let x: Array2<f64> =
        2.0 * uniform(8, 16, 16).select(Axis(0), &labels.to_vec()) + 3.0 * (uniform(9, 100_000, 16) - 0.5);
    let (model, seen) = (Clusters::new(ClustersSizes { k: 16, d: 16 }).unwrap(), Clusters::evidence().x(&x));
    let method =
        Variational::default().start(ClustersPartialState { z: Some(labels), ..Default::default() }).tolerance(0.0);
    let run = |sweeps| model.marginals_with(method.clone().max_iterations(sweeps), &seen).unwrap();
    let found = run(5).share().law().unwrap().alpha[0];
    assert!((found / FIRST_SHARE - 1.0).abs() < 1e-9, "{found}");
    each_sweep(10, run)
}
