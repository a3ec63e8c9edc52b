//! `mri.json`: tumours in brain slices.

use gpm::prelude::*;
use ndarray::{Array2, Array3, s};
use serde_json::Value;

use crate::data::{number, path, reference};
use crate::fields::pictures;
use crate::series::flat;

#[path = "../../examples/shared/slices.rs"]
mod slices;
use slices::{
    Classes, ClassesSizes, ContrastCrf, Crf, CrfParams, CrfSizes, Mrf, Pixels, PixelsSizes, RELATIVE, dice, features,
    relative_features,
};

type Slice = (Array3<f64>, Array2<bool>);

/// Turns an image into features.
type Recipe<'a> = &'a dyn Fn(&Array3<f64>) -> Array3<f64>;

fn first_features(count: usize) -> impl Fn(&Array3<f64>) -> Array3<f64> {
    move |image| features(image).slice(s![.., .., ..count]).to_owned()
}

fn slice(folder: &str, name: &str, recipe: Recipe<'_>) -> Slice {
    let read = |suffix: &str| pictures::read(path(format!("data/mri/{folder}/{name}{suffix}.png"))).unwrap();
    (recipe(&read("")), read("_mask").slice(s![.., .., 0]).mapv(|level| level > 0.0))
}

fn folder(folder: &str, recipe: Recipe<'_>) -> Vec<Slice> {
    let files = std::fs::read_dir(path(format!("data/mri/{folder}"))).unwrap().map(|file| file.unwrap().file_name());
    let mut names: Vec<_> =
        files.filter_map(|file| Some(file.to_str()?.strip_suffix("_mask.png")?.to_owned())).collect();
    names.sort();
    names.iter().map(|name| slice(folder, name, recipe)).collect()
}

fn mean_dice(slices: &[Slice], segment: impl Fn(&Array3<f64>) -> Array2<bool>) -> f64 {
    slices.iter().map(|(x, mask)| dice(&segment(x), mask)).sum::<f64>() / slices.len() as f64
}

fn crf_dice(crf: &Crf, slices: &[Slice]) -> f64 {
    mean_dice(slices, |x| crf.map(&Crf::evidence(x)).unwrap().state.y)
}

/// Checks the test scores without and with the edges.
fn check(expected: &Value, beta: f64, score: impl Fn(f64) -> f64) {
    for (key, beta) in [("test_pixelwise", 0.0), ("test_potts", beta)] {
        let (found, expected) = (score(beta), number(&expected[key]["mean_dice"]));
        assert!((found - expected).abs() < 0.005, "{key}: found {found}, expected {expected}");
    }
}

#[test]
fn cuts_find_the_exact_minima() {
    let minima = &reference("mri")["exact_minima"];
    let data = ndarray::stack![ndarray::Axis(0), [0.0; 4], -ndarray::Array1::from(flat(&minima["weights"]))].into();
    let crf =
        Crf::from_params(CrfSizes { d: 4 }, CrfParams { data, smooth: gpm::Potts { weight: number(&minima["beta"]) } })
            .unwrap();
    for case in minima["slices"].as_array().unwrap() {
        let best =
            crf.map(&Crf::evidence(slice("test", case["slice"].as_str().unwrap(), &first_features(4)).0)).unwrap();
        assert!((best.ln_score / number(&case["energy"]) + 1.0).abs() < 1e-9);
        assert_eq!(best.state.y.iter().filter(|&&own| own).count() as f64, number(&case["tumour_pixels"]));
    }
}

fn listed_models(recipe: &str, d: usize) {
    let expected = &reference("mri")["results"][recipe];
    let [train, test] = ["train", "test"].map(|name| folder(name, &first_features(d)));
    // Half of each score is in each state's weights, so `l2(1.0)` is half its square.
    let cases: Vec<_> = train.iter().map(|(x, y)| Pixels::evidence(x).y(y)).collect();
    let logistic = Pixels::learner(PixelsSizes { d }).l2(1.0).fit(&cases).unwrap();
    assert!((logistic.trace.last().unwrap() / number(&expected["logistic"]["objective"]) + 1.0).abs() < 1e-8);
    check(&expected["logistic"], number(&expected["logistic"]["beta"]), |beta| {
        crf_dice(&Crf::of(&logistic.model, beta).unwrap(), &test)
    });

    let cases: Vec<_> = train.iter().map(|(x, y)| Classes::evidence().x(x.slice(s![.., .., 1..])).y(y)).collect();
    let classes = Classes::fit(ClassesSizes { d: d - 1 }, &cases).unwrap().model;
    check(&expected["gaussian"], number(&expected["gaussian"]["beta"]), |beta| {
        let mrf = Mrf::of(&classes, beta).unwrap();
        mean_dice(&test, |x| mrf.map(&Mrf::evidence().x(x.slice(s![.., .., 1..]))).unwrap().state.y)
    });

    let cases: Vec<_> = train.iter().map(|(x, y)| Crf::evidence(x).y(y)).collect();
    let pseudo = Crf::learner(CrfSizes { d })
        .method(PseudoLikelihood)
        .l2(1.0)
        .l2_for("smooth", 0.5)
        .tolerance(1e-9)
        .fit(&cases)
        .unwrap();
    let (expected, params) = (&expected["pseudolikelihood_crf"], pseudo.model.params());
    assert!((pseudo.trace.last().unwrap() / number(&expected["objective"]) + 1.0).abs() < 1e-7);
    check(expected, params.smooth.weight, |weight| {
        crf_dice(
            &Crf::from_params(CrfSizes { d }, CrfParams { smooth: gpm::Potts { weight }, ..params.clone() }).unwrap(),
            &test,
        )
    });
}

#[test]
fn pointwise_features() {
    listed_models("pointwise", 4);
}

#[test]
fn context_features() {
    listed_models("context", 8);
}

#[test]
fn a_crf_trained_by_margins_beats_the_pixels_and_the_generative_field() {
    let train = folder("train", &relative_features);
    let cases: Vec<_> = train.iter().map(|(x, y)| Pixels::evidence(x).y(y)).collect();
    let pixels = Pixels::learner(PixelsSizes { d: RELATIVE }).l2(1.0).tolerance(1e-7).fit(&cases).unwrap().model;

    let cases: Vec<_> = train.iter().map(|(x, y)| ContrastCrf::read(x).y(y)).collect();
    let refusal = ContrastCrf::fit(&cases).unwrap_err().to_string();
    assert!(["Pcd", "`Cd`", "PseudoLikelihood", "MaxMargin"].iter().all(|name| refusal.contains(name)), "{refusal}");
    let fit = ContrastCrf::train(&cases).unwrap();
    assert!(fit.converged && fit.model.params().contrast.weight > 0.0, "{fit}");

    let test = folder("test", &relative_features);
    let score = mean_dice(&test, |x| fit.model.map(&ContrastCrf::read(x)).unwrap().state.y);
    let per_pixel = mean_dice(&test, |x| pixels.map(&Pixels::evidence(x)).unwrap().state.y);
    assert!(score >= per_pixel + 0.03, "{score}, and {per_pixel} pixel by pixel");
    let generative = number(&reference("mri")["results"]["context"]["gaussian"]["test_potts"]["mean_dice"]);
    assert!(score > generative, "{score}, and {generative} by the generative field");
}
