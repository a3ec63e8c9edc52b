//! Far rows, far clusters and huge inputs leave the rest of a fit as it was.

use gpm::prelude::*;

use crate::noise::{assert_within, covariance, mean, normals};

model! {
    struct Mixture { size k; h: 0..k; x: f64; x <- h; }
    struct Tagger { plate t { given x[t]: [f64; 2]; y[t]: 0..3; clique(y[t], x[t]) as unary; clique(y[t], y[t + 1]); } }
    struct Arrivals { param rate: Positive; plate t { n[t]: u32; n[t] = Poisson { rate: rate }; } }
}

/// Whether some component of the fit to all the `rows` is that of this cluster alone.
fn is_whole(model: &Mixture, cluster: &[f64]) -> bool {
    let is_its_own = |set: &Normal| {
        (set.mean[0] - mean(cluster)).abs() < 0.05
            && (set.cov[[0, 0]] / covariance(cluster, cluster) - 1.0).abs() < 0.05
    };
    model.params().x.iter().any(is_its_own)
}

fn mixture(k: usize, parts: &[&[f64]]) -> Mixture {
    let rows: Vec<_> = parts.concat().into_iter().map(|x| Mixture::evidence().x(x)).collect();
    Mixture::fit(MixtureSizes { k }, &rows).unwrap().model
}

fn cluster(seed: u64, centre: f64) -> Vec<f64> {
    normals(seed, 100).iter().map(|noise| centre + noise).collect()
}

#[test]
fn two_clusters_stay_apart_however_far_a_third_or_a_stray_row_is() {
    let (left, right) = (cluster(0, 0.0), cluster(1, 8.0));
    for far in [cluster(2, 1e5), cluster(2, 1e9), vec![99_999.0; 100], vec![1e10], vec![9.97e36]] {
        let model = mixture(3, &[&left, &right, &far]);
        assert!(is_whole(&model, &left) && is_whole(&model, &right), "beside {}: {:?}", far[0], model.params());
    }
}

#[test]
fn each_of_several_strays_and_a_constant_stretch_takes_a_spare_state() {
    for seed in 0..3 {
        let clusters = [0, 1, 2].map(|number| cluster(3 * seed + number, 12.0 * number as f64));
        let model = mixture(7, &[&clusters.concat(), &[-999.0, 500.0, 9999.0], &[0.0; 25]]);
        assert!(clusters.iter().all(|cluster| is_whole(&model, cluster)), "{:?}", model.params());
    }
}

/// Sequences of labels that stay for a while, and inputs that follow them by `input(label, position, noise)`.
fn tagged(input: impl Fn(usize, usize, f64) -> f64) -> Vec<TaggerEvidence> {
    let case = |seed: u64| {
        let y: Vec<_> = normals(seed + 100, 12)
            .iter()
            .zip(0..)
            .map(|(noise, t)| (t / 4 + usize::from(*noise > 0.8) + seed as usize) % 3)
            .collect();
        let x = normals(seed, 12)
            .into_iter()
            .enumerate()
            .map(|(t, noise)| [1.0, input(y[t], 12 * seed as usize + t, noise)]);
        Tagger::evidence(x.collect::<Vec<_>>()).y(y)
    };
    (0..20).map(case).collect()
}

/// At 100, the label is certain already. So a larger input changes nothing.
#[test]
fn a_huge_input_that_agrees_with_its_label_has_no_say() {
    let fit = |size: f64| {
        let input = |label: usize, position: usize, noise: f64| match position {
            5 => size * (label as f64 - 1.0),
            _ => label as f64 + noise,
        };
        Tagger::fit(&tagged(input)).unwrap()
    };
    let plain = fit(100.0);
    for size in [1e4, 1e5, 1e9] {
        let fit = fit(size);
        assert!(fit.converged, "{size}: {fit}");
        assert_within(fit.ln_likelihood, plain.ln_likelihood, 1e-6);
    }
}

#[test]
fn an_input_that_separates_one_class_has_no_finite_weight_in_any_coding() {
    let separated = tagged(|label, _, noise| if label == 2 { 3.0 + noise.abs() } else { -noise.abs() });
    assert_eq!(Tagger::fit(&separated).unwrap().unbounded[0].factor, "unary");
    for shift in [0.0, 1.0, 10.0] {
        let marked = tagged(|label, position, _| shift + f64::from(label == 2 && position % 12 == 3));
        assert_eq!(Tagger::fit(&marked).unwrap().unbounded[0].factor, "unary");
    }
    assert!(Tagger::fit(&tagged(|label, _, noise| label as f64 + noise)).unwrap().unbounded.is_empty());
}

/// scipy 1.17: `poisson.ppf(0.975, 2e7)`.
#[test]
fn a_huge_count_has_quantiles() {
    let mut params = Arrivals::fit(&[Arrivals::evidence().n([3])]).unwrap().model.params();
    params.rate = 2e7;
    let forecast = Arrivals::from_params(params).unwrap().forecast(&Arrivals::evidence().n([20_000_000]), 1).unwrap();
    assert_eq!(forecast.quantile("n", 0.975).unwrap().sum(), 20_008_766.0);
}
