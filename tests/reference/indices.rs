//! Models whose indices are observed: known variances, a mixed-effects fit, and Dawid and Skene's EM.

use gpm::Error;
use gpm::ndarray::Array3;
use gpm::prelude::*;
use serde_json::Value;

use crate::data::{number, path, reference};

model! {
    struct Schools {
        mu: f64;
        mu = Normal { mean: 0, cov: 25 };
        plate j {
            given se[j]: f64;
            effect[j], score[j]: f64;
            effect[j] = Normal { mean: mu, precision: 0.04 };
            score[j] = Normal { mean: effect[j], cov: se[j].powi(2) };
            assert independent(score[j], mu | effect[j]);
        }
    }

    struct Radon {
        mu, slope: f64;
        mu = Normal { mean: 0, cov: 100 };
        slope = Normal { mean: 0, cov: 100 };
        plate j in 85 { level[j]: f64; level[j] = Normal { mean: mu, precision: 10 }; }
        plate i {
            given county[i]: 0..85;
            given floor[i]: f64;
            y[i]: f64;
            y[i] = Normal { mean: level[county[i]] + slope * floor[i], precision: 2 };
        }
    }

    struct MixedRadon {
        plate j in 85 { level[j]: f64; }
        plate i {
            given county[i]: 0..85;
            given floor[i]: f64;
            y[i]: f64;
            y[i] <- level[county[i]], floor[i] = Normal { mean: 0, weights: [1, _], cov: _ };
        }
    }

    struct RadonWithParams {
        param mu, slope: f64;
        param between, within: Positive;
        plate j in 85 { level[j]: f64; level[j] = Normal { mean: mu, precision: between }; }
        plate i {
            given county[i]: 0..85;
            given floor[i]: f64;
            y[i]: f64;
            y[i] = Normal { mean: level[county[i]] + slope * floor[i], precision: within };
        }
    }

    struct Bluebirds {
        plate i in 108 { truth[i]: 0..2; }
        plate n { given item[n]: 0..108; given rater[n]: 0..39; label[n]: 0..2; label[n] <- rater[n], truth[item[n]]; }
    }
}

/// One case of the reference, with the columns of its data.
struct Published {
    case: Value,
    columns: Vec<Vec<f64>>,
}

impl Published {
    fn named(id: &str) -> Self {
        let all = reference("hierarchies");
        let case = all["cases"].as_array().unwrap().iter().find(|case| case["id"] == id).unwrap().clone();
        let text = std::fs::read_to_string(path(case["data"]["file"].as_str().unwrap())).unwrap();
        let column =
            |at: usize| text.lines().skip(1).map(|line| line.split(',').nth(at).unwrap().parse().unwrap()).collect();
        let columns = (0..case["data"]["columns"].as_array().unwrap().len()).map(column).collect();
        Self { case, columns }
    }

    fn states(&self, column: usize) -> Vec<usize> {
        self.columns[column].iter().map(|&state| state as usize).collect()
    }

    #[track_caller]
    fn check(&self, key: &str, found: impl IntoIterator<Item = f64>) {
        let tolerance = self.case["tolerance"].get(key).unwrap_or(&self.case["tolerance"]["default"]);
        let expected = &self.case["expected"][key];
        let expected: Vec<_> =
            expected.as_array().map_or_else(|| vec![number(expected)], |all| all.iter().map(number).collect());
        let found: Vec<_> = found.into_iter().collect();
        assert_eq!(found.len(), expected.len(), "{key}");
        for (found, expected) in found.into_iter().zip(expected) {
            let allowed = number(&tolerance["abs"]) + number(&tolerance["rel"]) * expected.abs();
            assert!((found - expected).abs() <= allowed, "{key}: found {found}, expected {expected}");
        }
    }
}

#[test]
fn eight_schools_with_a_known_spread_are_exact() -> Result<(), Error> {
    let published = Published::named("schools_known");
    let belief = Schools::new().marginals(&Schools::evidence(&published.columns[1]).score(&published.columns[0]))?;
    published.check("mu_mean", [belief.mu().mean]);
    published.check("mu_sd", [belief.mu().cov.sqrt()]);
    published.check("effect_mean", belief.effect().mean.to_vec());
    published.check("effect_sd", belief.effect().cov.sqrt());
    published.check("log_likelihood", [belief.ln_score()]);
    Ok(())
}

#[test]
fn radon_with_known_variances_is_exact() -> Result<(), Error> {
    let published = Published::named("radon_known");
    let seen = Radon::evidence(published.states(0), &published.columns[1]).y(&published.columns[2]);
    let belief = Radon::new().marginals(&seen)?;
    published.check("mu_mean", [belief.mu().mean]);
    published.check("mu_sd", [belief.mu().cov.sqrt()]);
    published.check("slope_mean", [belief.slope().mean]);
    published.check("slope_sd", [belief.slope().cov.sqrt()]);
    published.check("level_mean", belief.level().mean.to_vec());
    published.check("level_sd", belief.level().cov.sqrt());
    published.check("log_likelihood", [belief.ln_score()]);
    Ok(())
}

#[test]
fn a_fit_finds_the_variances_of_a_mixed_effects_model() -> Result<(), Error> {
    let published = Published::named("radon_fit");
    let fit =
        MixedRadon::fit(&[MixedRadon::evidence(published.states(0), &published.columns[1]).y(&published.columns[2])])?;
    let params = fit.model.params();
    published.check("mu", [params.level.mean[0]]);
    published.check("slope", [params.y.weights[[0, 1]]]);
    published.check("between", [1.0 / params.level.cov[[0, 0]]]);
    published.check("within", [1.0 / params.y.cov[[0, 0]]]);
    published.check("log_likelihood", [fit.ln_likelihood]);
    Ok(())
}

#[test]
fn the_same_model_with_params_has_the_same_fit() -> Result<(), Error> {
    let published = Published::named("radon_fit");
    let seen = RadonWithParams::evidence(published.states(0), &published.columns[1]).y(&published.columns[2]);
    let fit = RadonWithParams::fit(&[seen])?;
    let params = fit.model.params();
    published.check("mu", [params.mu]);
    published.check("slope", [params.slope]);
    published.check("between", [params.between]);
    published.check("within", [params.within]);
    published.check("log_likelihood", [fit.ln_likelihood]);
    Ok(())
}

/// The tables that are counted when each item is spread as its labels are.
fn counted_from_votes(items: &[usize], raters: &[usize], labels: &[usize]) -> BluebirdsParams {
    let mut spread = [[0.0; 2]; 108];
    items.iter().zip(labels).for_each(|(&item, &label)| spread[item][label] += 1.0 / 39.0);
    let mut counts = [[[0.0; 2]; 2]; 39];
    for ((&item, &rater), &label) in items.iter().zip(raters).zip(labels) {
        (0..2).for_each(|truth| counts[rater][truth][label] += spread[item][truth]);
    }
    let share = |truth: usize| spread.iter().map(|row| row[truth]).sum::<f64>() / 108.0;
    let says = |(rater, truth, label): (usize, usize, usize)| {
        counts[rater][truth][label] / counts[rater][truth].iter().sum::<f64>()
    };
    BluebirdsParams { truth: [share(0), share(1)].into(), label: Array3::from_shape_fn((39, 2, 2), says).into() }
}

#[test]
fn em_on_the_bluebirds_reaches_the_published_optimum() -> Result<(), Error> {
    let published = Published::named("bluebirds_em");
    let [items, raters, labels] = [0, 1, 2].map(|column| published.states(column));
    let start = counted_from_votes(&items, &raters, &labels);
    let data = [Bluebirds::evidence(items, raters).label(labels)];
    let fit = Bluebirds::learner().start(start).fit(&data)?;
    published.check("log_likelihood", [fit.ln_likelihood]);
    published.check("share", [0, 1].map(|state| fit.model.params().truth[state]));
    published.check("truth_is_1", fit.model.marginals(&data[0])?.truth().column(1).to_vec());

    let by_default = Bluebirds::fit(&data)?;
    assert!(by_default.ln_likelihood >= number(&published.case["expected"]["log_likelihood"]) - 1e-4);
    assert!(by_default.model.params().truth[0] > 0.5);
    Ok(())
}
