//! Evidence and values that do not fit give the right answer, or an error that names the variable.

use gpm::prelude::*;
use ndarray::{Array2, s};

use crate::support::{assert_close, assert_fails_with};

model! {
    struct Track {
        plate t {
            w[t]: [f64; 2];
            x[t]: f64;
            w[0] = Normal { mean: 0, cov: 1 };
            w[t] <- w[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
            x[t] <- w[t] = Normal { mean: 0, weights: [1, 0], cov: 1 };
        }
    }

    struct Forest {
        plate n { w[n]: bool; w[n] = 0.25; }
        edges limb: (child, parent) in n { w[child] <- w[parent] = { false => 0.1, true => 0.8 }; }
    }

    struct Probit { u: f64; yes: bool; u = Normal { mean: 0, cov: 1 }; yes <- u = Softmax { weights: [0, 2], bias: 0 }; }

    struct Blob { size d; x: [f64; d]; }
}

#[test]
fn shapes_that_do_not_fit() {
    let ask = |seen: TrackEvidence| Track::new().marginals(&seen);
    assert_fails_with(ask(Track::evidence().w([[0.0; 3]; 4])), &["`w`", "[t, 2]", "[4, 3]"]);
    assert_fails_with(ask(Track::evidence().w([[0.0; 2]; 4]).x([0.0; 5])), &["`x` has length 5", "`w` has 4"]);
    assert_fails_with(ask(Track::evidence().w(vec![vec![0.0; 2], vec![0.0]])), &["rows of `w`"]);
    assert_fails_with(ask(Track::evidence().x([0.0; 5]).shape(3)), &["`x` has length 5", "`shape` has 3"]);
    assert_fails_with(ask(Track::evidence()), &["how long the plate `t`"]);
    assert_fails_with(ask(Track::evidence().shape(usize::MAX)), &["`w`", "budget"]);
    assert_fails_with(Track::new().joint_moments(["w[7]"], &Track::evidence().shape(3)), &["`w`", "no element [7]"]);
}

#[test]
fn a_view_in_any_memory_order_reads_alike() {
    let rows = Array2::from_shape_fn((2, 5), |(i, t)| (i + t * t) as f64);
    let score = |w: ndarray::ArrayView2<'_, f64>| Track::new().ln_evidence(&Track::evidence().w(w)).unwrap();
    for view in [rows.t(), rows.slice(s![.., ..;-2]).reversed_axes()] {
        assert_eq!(score(view), score(view.as_standard_layout().view()));
    }
}

#[test]
fn an_infinite_value_is_not_a_gap() {
    let seen = Track::evidence().x([0.0, f64::INFINITY]);
    assert_fails_with(Track::new().marginals(&seen), &["`x[1]` is infinite"]);
    assert_fails_with(Track::new().filter().step(&Track::step().x(f64::NEG_INFINITY)), &["`x[0]` is infinite"]);
    assert_fails_with(Blob::fit(BlobSizes { d: 1 }, &[Blob::evidence().x([1e200])]), &["index 0", "`x`", "1e150"]);
}

#[test]
fn an_empty_sequence_is_certain() {
    let (track, seen) = (Track::new(), Track::evidence().x([0.0; 0]));
    assert_eq!(track.ln_evidence(&seen).unwrap(), 0.0);
    assert_eq!(track.marginals(&seen).unwrap().w().mean.dim(), (0, 2));
    assert_eq!(track.map(&seen).unwrap().state.w.dim(), (0, 2));
}

#[test]
fn a_covariance_must_be_one() {
    let with = |cov: [[f64; 2]; 2]| Blob::from_params(BlobSizes { d: 2 }, BlobParams { x: Normal::new([0.0; 2], cov) });
    assert_fails_with(with([[1.0, 2.0], [2.0, 1.0]]), &["`x`", "not positive semi-definite"]);
    assert_fails_with(with([[1.0, 0.5], [0.0, 1.0]]), &["`x`", "not symmetric"]);
    assert_fails_with(with([[1.0, 0.0], [0.0, f64::NAN]]), &["`x`", "`cov`"]);
    let on_a_line = with([[1.0; 2]; 2]).unwrap().marginals(&Blob::evidence().x([3.0, f64::NAN])).unwrap();
    assert_close(on_a_line.x().mean[1], 3.0);
    let narrow = Blob::from_params(BlobSizes { d: 2 }, BlobParams { x: Normal::new(0.0, 1.0) });
    assert_fails_with(narrow, &["`mean` should be a vector of 2"]);
    assert_fails_with(Blob::fit(BlobSizes { d: 0 }, &[Blob::evidence()]), &["size `d`"]);
}

#[test]
fn edges_must_make_a_forest() {
    let ask = |pairs: &[(usize, usize)]| Forest::new().marginals(&Forest::evidence(pairs).shape(3));
    let belief = ask(&[(0, 2)]).unwrap();
    assert_close(belief.w()[[0, 1]], 0.25 * 0.8 + 0.75 * 0.1);
    assert_close(belief.w()[[1, 1]], Forest::new().params().w_root[true]);
    assert_fails_with(ask(&[(0, 1), (1, 2), (2, 0)]), &["directed cycle", "`w[0]`"]);
    assert_fails_with(ask(&[(1, 1)]), &["directed cycle", "`w[1]`"]);
    assert_fails_with(ask(&[(0, 1), (0, 2)]), &["`limb` has 0 as `child` in two pairs"]);
    assert_fails_with(ask(&[(0, 3)]), &["`limb` has the pair (0, 3)"]);
    let cycle = Forest::evidence([(0, 1), (1, 0)]).w([true, false]);
    assert_fails_with(Forest::new().ln_evidence(&cycle), &["directed cycle"]);
    assert_fails_with(Forest::new().sample(&cycle, &mut rand::rng()), &["directed cycle"]);
}

#[test]
fn a_softmax_under_a_hidden_real_is_named_and_sampled() {
    let (model, seen) = (Probit::new(), Probit::evidence().yes(true));
    assert_fails_with(model.marginals(&seen), &["`yes <- u`", "Softmax"]);
    // By Stein's lemma, the mean is 4 · E[σ(2u) · (1 - σ(2u))], which quadrature gives.
    let slope = |u: f64| (-0.5 * u * u).exp() / std::f64::consts::TAU.sqrt() / u.cosh().powi(2);
    let mean: f64 = (-800..800).map(|step| 0.01 * slope(0.01 * f64::from(step))).sum();
    assert!((model.marginals_with(Gibbs::default(), &seen).unwrap().u().mean - mean).abs() < 0.04);
    assert_close(model.marginals(&Probit::evidence().u(0.5)).unwrap().yes()[true], 1.0 / (1.0 + (-1.0_f64).exp()));
}

#[test]
fn a_fit_needs_some_value() {
    assert_fails_with(Blob::fit(BlobSizes { d: 2 }, &[Blob::evidence()]), &["nothing to learn from"]);
}
