//! The figures of a model on a table, against sums by hand.

use std::f64::consts::TAU;

use gpm::prelude::*;
use gpm::{Dataset, evaluate, evaluate_target};

use crate::support::{assert_close, assert_fails_with};
use crate::tables::{Line, Ward, WardVariable, fit_arrow, words};

/// P(flu | fever) and P(flu | no fever) in the ward.
const WITH_FEVER: f64 = 0.18 / 0.26;
const WITHOUT_FEVER: f64 = 0.02 / 0.74;

fn patients() -> Dataset {
    let table = words(&[("flu", "true false false true ? true"), ("fever", "true true false ? true false")]);
    table.with_weights(vec![3.0, 1.0, 4.0, 2.0, 0.5, 0.0]).unwrap()
}

#[test]
fn a_classifier_has_the_figures_of_their_definitions() {
    let metrics = evaluate_target(&Ward::new(), &patients(), "flu").unwrap();
    let ln = f64::ln;
    let ln_likelihood = 3.0 * ln(0.18) + ln(0.08) + 4.0 * ln(0.72) + 2.0 * ln(0.2) + 0.5 * ln(0.26);
    assert_close(metrics.ln_likelihood(), ln_likelihood);
    assert_close(metrics.ln_likelihood_per_row(), ln_likelihood / 10.5);

    let of_actual = [(3.0, WITH_FEVER), (1.0, 1.0 - WITH_FEVER), (4.0, 1.0 - WITHOUT_FEVER), (2.0, 0.2)];
    let mean = |loss: fn(f64) -> f64| of_actual.iter().map(|&(weight, p)| weight * loss(p)).sum::<f64>() / 10.0;
    assert_close(metrics.accuracy().unwrap(), 0.7);
    assert_close(metrics.log_loss().unwrap(), mean(|p| -p.ln()));
    assert_close(metrics.brier_score().unwrap(), mean(|p| 2.0 * (1.0 - p).powi(2)));

    let pairs = [("true", "true"), ("true", "false"), ("false", "true"), ("false", "false")];
    let confusion = metrics.confusion().unwrap();
    assert_eq!(pairs.map(|(actual, predicted)| confusion.count(actual, predicted).unwrap()), [3.0, 2.0, 1.0, 4.0]);

    let calibration = metrics.calibration().unwrap();
    let bins: Vec<_> = calibration.bins.iter().map(|bin| (bin.start, bin.rows, bin.observed)).collect();
    assert_eq!(bins, [(0.6, 4.0, 0.75), (0.8, 2.0, 0.0), (0.9, 4.0, 1.0)]);
    assert_close(calibration.expected_error, 0.4 * (0.75 - WITH_FEVER) + 0.2 * 0.8 + 0.4 * WITHOUT_FEVER);
    let of_flu = metrics.calibration_of("true").unwrap();
    let bins: Vec<_> = of_flu.bins.iter().map(|bin| (bin.start, bin.observed)).collect();
    assert_eq!(bins, [(0.0, 0.0), (0.2, 1.0), (0.6, 0.75)]);
}

#[test]
fn the_figures_print_as_tables() {
    let expected = r"rows                   10.5000
values of flu               10
ln likelihood          -12.877
ln likelihood per row   -1.226
accuracy                 0.700
log loss                 0.561
Brier score              0.409
calibration error        0.194

actual \ predicted  false  true
false                   4     1
true                    2     3

probability  rows  predicted  observed
0.6 to 0.7      4     0.6923    0.7500
0.8 to 0.9      2     0.8000    0.0000
0.9 to 1.0      4     0.9730    1.0000";
    assert_eq!(format!("{:.3}", evaluate_target(&Ward::new(), &patients(), WardVariable::flu).unwrap()), expected);
}

#[test]
fn a_real_target_has_the_errors_of_its_posterior_mean() {
    let table = Dataset::new().with_reals("x", [0.0, 1.0, f64::NAN, 2.0]).unwrap();
    let table =
        table.with_reals("y", [4.0, 2.0, 1.0, f64::NAN]).unwrap().with_weights(vec![1.0, 2.0, 1.0, 1.0]).unwrap();
    let metrics = evaluate_target(&Line::new(), &table, "y").unwrap();
    assert_close(metrics.rmse().unwrap(), (11.0_f64 / 4.0).sqrt());
    assert_close(metrics.mean_absolute_error().unwrap(), 5.0 / 4.0);

    let ln_normal = |error: f64, variance: f64| -0.5 * ((TAU * variance).ln() + error * error / variance);
    let of_x = ln_normal(0.0, 1.0) + 2.0 * ln_normal(1.0, 1.0) + ln_normal(2.0, 1.0);
    assert_close(
        metrics.ln_likelihood(),
        of_x + ln_normal(3.0, 9.0) + 2.0 * ln_normal(1.0, 9.0) + ln_normal(0.0, 13.0),
    );
    assert_fails_with(metrics.accuracy(), &["`y` is a number", "rmse"]);
}

#[test]
fn impossible_rows_are_listed_and_count_as_wrong() {
    let train = words(&[("x", "a a b c"), ("y", "u u v v")]).with_weights(vec![1.0, 1.0, 2.0, 0.0]).unwrap();
    let model = fit_arrow(&train, "x", "y", 0.0).unwrap();
    let metrics = evaluate_target(&model, &words(&[("x", "a a c b"), ("y", "u v u v")]), "y").unwrap();
    assert_eq!(metrics.impossible_rows(), [1, 2]);
    assert_eq!(metrics.ln_likelihood_per_row(), f64::NEG_INFINITY);
    assert_close(metrics.ln_likelihood_of_possible_rows(), 0.25_f64.ln());
    assert_eq!(metrics.accuracy(), Ok(0.5));
    assert_eq!(metrics.log_loss(), Ok(f64::INFINITY));
    assert_eq!(metrics.brier_score(), Ok(0.75));
    let text = metrics.to_string();
    assert!(text.contains("2 rows impossible") && text.contains("`prior`") && !text.contains("NaN"), "{text}");
}

#[test]
fn a_class_that_the_model_lacks_is_a_miss() {
    let model = fit_arrow(&words(&[("x", "a b"), ("y", "u v")]), "x", "y", 1.0).unwrap();
    let test = words(&[("x", "a a new"), ("y", "u other u")]);
    assert_fails_with(evaluate(&model, &test), &["`new`", "unseen_as_gaps"]);
    let metrics = evaluate_target(&model, &test.unseen_as_gaps(), "y").unwrap();
    assert_eq!(metrics.unseen_cells(), 2);
    // The last row is a tie, which goes to the first state.
    assert_close(metrics.accuracy().unwrap(), 2.0 / 3.0);
    assert_eq!(metrics.confusion().unwrap().count("other", "u"), Ok(1.0));
    assert_close(metrics.brier_score().unwrap(), (2.0 / 9.0 + 14.0 / 9.0 + 0.5) / 3.0);
}

model! {
    struct Apart {
        far: bool;
        x: f64;
        far = 0.5;
        x <- far = Normal { mean: [0, 100], cov: 1 };
    }

    struct Tagger {
        plate t {
            tag[t], word[t]: bool;
            tag[0] = 0.5;
            tag[t] <- tag[t - 1] = { true => 0.8, false => 0.2 };
            word[t] <- tag[t] = { true => 0.9, false => 0.3 };
        }
    }

    struct Switch { given on: bool; light: bool; light <- on = { true => 0.9, false => 0.1 }; }
}

#[test]
fn a_probability_that_underflows_has_a_finite_log_loss() {
    let table = words(&[("far", "true")]).with_reals("x", [0.0]).unwrap();
    assert_close(evaluate_target(&Apart::new(), &table, "far").unwrap().log_loss().unwrap(), 5000.0);
}

#[test]
fn each_element_of_a_target_in_a_plate_is_scored() {
    let rows = [
        Tagger::evidence().tag([true, true]).word([true, false]),
        Tagger::evidence().tag([None, Some(false)]),
        Tagger::evidence().word([true]),
    ];
    let metrics = evaluate_target(&Tagger::new(), &Dataset::from_rows(&Tagger::new(), &rows).unwrap(), "tag").unwrap();
    // The weights of the four pairs of tags, given the words of the first row.
    let [both, first, second, neither] = [0.9 * 0.8 * 0.1, 0.9 * 0.2 * 0.7, 0.3 * 0.2 * 0.1, 0.3 * 0.8 * 0.7];
    let total: f64 = both + first + second + neither;
    let ln_actual = ((both + first) / total).ln() + ((both + second) / total).ln() + 0.5_f64.ln();
    assert_close(metrics.log_loss().unwrap(), -ln_actual / 3.0);
    assert_close(metrics.accuracy().unwrap(), 2.0 / 3.0);
    assert_close(metrics.ln_likelihood(), (0.5 * both * 0.5 * 0.6).ln());
}

#[test]
fn mistakes_are_named() {
    let ward = Ward::new();
    assert_fails_with(evaluate_target(&ward, &patients(), "flue"), &["`flue`", "did you mean"]);
    assert_fails_with(evaluate(&ward, &patients().rows([5]).unwrap()), &["nothing to evaluate"]);
    assert_fails_with(evaluate_target(&ward, &patients().with_hidden(["flu"]), "flu"), &["no row", "`flu`"]);
    assert_fails_with(evaluate(&ward, &patients()).unwrap().accuracy(), &["evaluate_target"]);
    assert_fails_with(evaluate_target(&ward, &patients(), "flu").unwrap().rmse(), &["`flu` is discrete"]);

    let lights = words(&[("on", "true ?"), ("light", "true true")]);
    assert_fails_with(evaluate_target(&Switch::new(), &lights, "on"), &["`on` is given"]);
    assert_fails_with(evaluate(&Switch::new(), &lights), &["index 1", "`on`"]);
}
