//! Plain queries that integrate out a prior, or sum over a hidden index.

use gpm::prelude::*;
use gpm::rand::SeedableRng;
use gpm::rand::rngs::StdRng;

use crate::closed_forms::{LeastSquares, assert_close, assert_fails, assert_near, dot, ln_beta, ln_normal};

model! {
    /// A network whose table has a prior for each row, beside tables that are known.
    struct Garden {
        if_rain, if_dry: f64;
        if_rain = Beta { a: 3, b: 1 };
        if_dry = Beta { a: 1, b: 2 };
        owl, bat, noise: bool;
        owl = 0.2;
        bat <- owl = { true => 0.1, false => 0.5 };
        noise <- owl, bat = |owl, bat| owl || bat;
        plate i {
            rain[i], wet[i]: bool;
            rain[i] = 0.25;
            wet[i] <- rain[i] = { true => if_rain, false => if_dry };
        }
    }

    struct Claims {
        plate g in 3 { risk[g]: f64; risk[g] = Gamma { shape: 2, rate: 4 }; }
        plate i {
            given group[i]: 0..3;
            given years[i]: f64;
            claims[i]: u32;
            claims[i] = Poisson { rate: risk[group[i]] * years[i] };
        }
    }

    struct Line {
        given origin, unit: f64;
        sharp, level, slope: f64;
        sharp = Gamma { shape: 2, rate: 3 * unit * unit };
        level = Normal { mean: origin, precision: 0.5 * sharp };
        slope = Normal { mean: 0, precision: 0.25 * sharp };
        plate i { given x[i]: f64; y[i]: f64; y[i] = Normal { mean: level + slope * x[i], precision: sharp }; }
    }

    struct Nearest {
        plate c in 3 { given centre[c]: f64; }
        plate t {
            z[t]: 0..3;
            x[t]: f64;
            z[0] = [0.5, 0.3, 0.2];
            z[t] <- z[t - 1] = [[0.8, 0.2, 0], [0.1, 0.8, 0.1], [0.3, 0, 0.7]];
            x[t] = Normal { mean: centre[z[t]], cov: 2 };
        }
    }

    struct Written {
        plate t {
            z[t]: 0..3;
            x[t]: f64;
            z[0] = [0.5, 0.3, 0.2];
            z[t] <- z[t - 1] = [[0.8, 0.2, 0], [0.1, 0.8, 0.1], [0.3, 0, 0.7]];
            x[t] <- z[t] = Normal { mean: [-2, 0, 3], cov: 2 };
        }
    }

    struct Either {
        plate c in 2 { centre[c]: f64; centre[c] = Normal { mean: 2.0 * c as f64, cov: 3 }; }
        plate i { z[i]: 0..2; x[i]: f64; z[i] = [0.4, 0.6]; x[i] = Normal { mean: centre[z[i]], cov: 1 }; }
    }

    struct Spread {
        sharp: f64;
        sharp = Gamma { shape: 3, rate: 2 };
        plate i { y[i]: f64; y[i] = Normal { mean: 0, cov: 1.0 / sharp.sqrt() }; }
    }
}

const CLAIMS: ([usize; 5], [f64; 5]) = ([0, 0, 2, 0, 1], [1.0, 0.0, 2.5, 3.0, 2.0]);

#[test]
fn each_row_of_a_table_counts_its_own_cases() {
    let rain = [Some(true), Some(true), Some(false), Some(true), None];
    let wet = [Some(true), Some(false), Some(false), Some(true), None];
    let belief = Garden::new().marginals(&Garden::evidence().rain(rain).wet(wet).bat(false)).unwrap();
    let [if_rain, if_dry] = [belief.if_rain(), belief.if_dry()].map(|row| row.law().unwrap());
    assert_eq!([if_rain.a, if_rain.b, if_dry.a, if_dry.b], [5.0, 2.0, 1.0, 3.0]);
    assert_close(belief.wet()[[4, 1]], 0.25 * 5.0 / 7.0 + 0.75 * 0.25);
    assert_close(belief.noise()[true], 0.18 / 0.58);
    let of_rows = ln_beta(&[5.0, 2.0]) - ln_beta(&[3.0, 1.0]) + ln_beta(&[1.0, 3.0]) - ln_beta(&[1.0, 2.0]);
    assert_close(belief.ln_score(), of_rows + (0.25_f64.powi(3) * 0.75 * 0.58).ln());
}

#[test]
fn a_gap_whose_parents_are_both_hidden_follows_their_joint_posterior() {
    let belief = Garden::new().marginals(&Garden::evidence().shape(0)).unwrap();
    assert_close(belief.noise()[true], 1.0 - 0.8 * 0.5);
    assert_eq!(belief.if_rain().law(), Some(gpm::Beta { a: 3.0, b: 1.0 }));
}

#[test]
fn an_intervention_teaches_a_row_nothing() {
    let seen = Garden::evidence().rain([true, true]).wet(Do([true, true]));
    let belief = Garden::new().marginals(&seen).unwrap();
    assert_eq!(belief.if_rain().law(), Some(gpm::Beta { a: 3.0, b: 1.0 }));
    assert_close(belief.ln_score(), 0.0625_f64.ln());
}

#[test]
fn a_rate_counts_events_and_exposure_and_an_empty_group_keeps_its_prior() {
    let seen = Claims::evidence(CLAIMS.0, CLAIMS.1).claims([Some(1), Some(0), Some(4), Some(2), None]);
    let belief = Claims::new().marginals(&seen).unwrap();
    let laws = belief.risk().law().unwrap().map(|law| [law.shape, law.rate]).to_vec();
    assert_eq!(laws, [[5.0, 8.0], [2.0, 4.0], [6.0, 6.5]]);
    assert_close(belief.claims().mean[4], 1.0);
    assert_close(belief.claims().cov[4], 1.0 + 4.0 * 2.0 / 16.0);
    let ln_normaliser = |[shape, rate]: [f64; 2]| libm::lgamma(shape) - shape * rate.ln();
    let of_counts = (2.5_f64.powi(4) / 24.0 * 9.0 / 2.0).ln();
    assert_close(
        belief.ln_score(),
        of_counts + ln_normaliser(laws[0]) + ln_normaliser(laws[2]) - 2.0 * ln_normaliser(laws[1]),
    );
}

#[test]
fn the_mode_of_a_predicted_count_is_that_of_its_negative_binomial() {
    let years = [1.0, 9.0, 45.0, 0.0];
    let modes = Claims::new().marginals(&Claims::evidence([1; 4], years)).unwrap().modes().claims;
    for (years, found) in years.into_iter().zip(modes) {
        let weight = |count: u32| f64::from(count + 1) * (years / (years + 4.0)).powi(count as i32);
        assert_eq!(Some(found), (0..100).max_by(|&a, &b| weight(a).total_cmp(&weight(b))));
    }
}

#[test]
fn an_event_with_no_exposure_is_impossible_and_is_named() {
    let seen = Claims::evidence(CLAIMS.0, CLAIMS.1).claims([1, 3, 4, 2, 0]);
    assert_fails(Claims::new().marginals(&seen), &["claims[1] = 3"]);
    assert_eq!(Claims::new().ln_evidence(&seen).unwrap(), f64::NEG_INFINITY);
    assert_fails(Claims::new().marginals(&Claims::evidence([0, 3], [1.0, 1.0]).claims([1, 1])), &["group[1]"]);
}

#[test]
fn a_regression_integrates_out_with_its_precision_at_any_offset_and_scale() {
    let (x, y) = ([0.0, 1.0, 2.0, 4.0, 7.0], [0.5, 1.75, 2.0, 4.5, f64::NAN]);
    let mut equations = vec![(vec![1.0, 0.0], 0.0, 0.5), (vec![0.0, 1.0], 0.0, 0.25)];
    equations.extend((0..4).map(|i| (vec![1.0, x[i]], y[i], 1.0)));
    let fit = LeastSquares::of(&equations);
    let misfit: f64 = equations.iter().map(|(row, value, weight)| weight * (dot(row, &fit.mean) - value).powi(2)).sum();
    let (shape, rate) = (4.0, 3.0 + misfit / 2.0);
    let noise = rate / (shape - 1.0);
    let ln_evidence = 0.5 * (0.125_f64.ln() - fit.ln_det) - 2.0 * std::f64::consts::TAU.ln()
        + (libm::lgamma(shape) - shape * rate.ln())
        + 2.0 * 3.0_f64.ln();

    for (origin, unit, tolerance) in [(0.0, 1.0, 1e-12), (1e9, 1.0, 1e-6), (0.0, 1e-60, 1e-12), (0.0, 1e60, 1e-12)] {
        let seen = Line::evidence(origin, unit, x).y(y.map(|y| origin + unit * y));
        let belief = Line::new().marginals(&seen).unwrap();
        let square = unit * unit;
        let law = belief.sharp().law().unwrap();
        assert_eq!(law.shape, shape);
        assert_near(law.rate / square, rate, tolerance);
        assert_near(belief.slope().mean / unit, fit.mean[1], tolerance);
        assert_near(belief.level().cov / square, noise * fit.cov[0][0], tolerance);
        assert_near((belief.y().mean[4] - origin) / unit, dot(&[1.0, 7.0], &fit.mean), tolerance);
        assert_near(belief.y().cov[4] / square, noise * (1.0 + fit.variance(&[1.0, 7.0])), tolerance);
        assert_near(belief.ln_score() + 4.0 * unit.ln(), ln_evidence, tolerance);
    }
}

#[test]
fn draws_have_the_moments_of_the_exact_posterior() {
    let seen = Line::evidence(0.0, 1.0, [0.0, 1.0, 2.0, 3.0, 4.0, 7.0]).y([0.5, 1.75, 2.0, 3.5, 4.5, f64::NAN]);
    let exact = Line::new().marginals(&seen).unwrap();
    let drawn = Line::new().samples(20_000, &seen, &mut StdRng::seed_from_u64(1)).unwrap().marginals().unwrap();
    for name in ["sharp", "level", "slope", "y[5]"] {
        let [exact, drawn] = [exact.moments(name).unwrap(), drawn.moments(name).unwrap()];
        assert!((drawn.mean[0] - exact.mean[0]).abs() < 5.0 * (exact.cov[[0, 0]] / 20_000.0).sqrt(), "{name}");
        assert!((drawn.cov[[0, 0]] / exact.cov[[0, 0]] - 1.0).abs() < 0.08, "{name}");
    }
    assert_eq!(drawn.sharp().law(), None);
}

#[test]
fn any_model_can_be_drawn_from_its_prior_and_scored() {
    let random = &mut StdRng::seed_from_u64(2);
    let state = Spread::new().sample(&Spread::evidence().shape(20_000), random).unwrap();
    let variance = 1.0 / state.sharp.sqrt();
    assert_near(state.y.mapv(|y| y * y).mean().unwrap() / variance, 1.0, 0.05);
    let of_prior = 4.0_f64.ln() + 2.0 * state.sharp.ln() - 2.0 * state.sharp;
    let expected = of_prior + state.y.iter().map(|&y| ln_normal(y, 0.0, variance)).sum::<f64>();
    assert_close(Spread::new().ln_score(&state).unwrap(), expected);
}

#[test]
fn a_hidden_index_among_known_values_is_a_mixture() {
    let x = [-1.5, 0.3, f64::NAN, 2.0, 4.0, -3.0, f64::NAN, f64::NAN];
    let z = [None, None, None, None, Some(2), None, None, None];
    let (indexed, written) = (Nearest::evidence([-2.0, 0.0, 3.0]).x(x).z(z), Written::evidence().x(x).z(z));
    let (found, expected) = (Nearest::new().marginals(&indexed).unwrap(), Written::new().marginals(&written).unwrap());
    found.z().iter().zip(expected.z()).for_each(|(&found, &expected)| assert_close(found, expected));
    found.x().mean.iter().zip(expected.x().mean).for_each(|(&found, &expected)| assert_close(found, expected));
    found.x().cov.iter().zip(expected.x().cov).for_each(|(&found, &expected)| assert_close(found, expected));
    assert_close(found.ln_score(), expected.ln_score());

    let (found, expected) = (Nearest::new().map(&indexed).unwrap(), Written::new().map(&written).unwrap());
    assert_eq!((&found.state.z, &found.state.x), (&expected.state.z, &expected.state.x));
    assert_close(found.ln_score, expected.ln_score);
}

#[test]
fn a_few_hidden_indices_among_hidden_normals_are_summed_out() {
    let x = [0.5, 3.0];
    // With one centre, the second value is predicted from the first.
    let joint = |z: [usize; 2]| {
        let prior = z.map(|z| 2.0 * z as f64);
        let second = if z[0] == z[1] { (prior[0] + 0.75 * (x[0] - prior[0]), 1.75) } else { (prior[1], 4.0) };
        let of_labels: f64 = z.iter().map(|&z| [0.4, 0.6][z]).product();
        of_labels * (ln_normal(x[0], prior[0], 4.0) + ln_normal(x[1], second.0, second.1)).exp()
    };
    let labels = [[0, 0], [0, 1], [1, 0], [1, 1]];
    let total: f64 = labels.map(joint).iter().sum();
    let first_centre = |z: [usize; 2]| {
        let own: Vec<_> = (0..2).filter(|&i| z[i] == 0).map(|i| x[i]).collect();
        let precision = 1.0 / 3.0 + own.len() as f64;
        (own.iter().sum::<f64>() / precision, 1.0 / precision)
    };
    let moment =
        |of: &dyn Fn((f64, f64)) -> f64| labels.map(|z| joint(z) * of(first_centre(z))).iter().sum::<f64>() / total;
    let mean = moment(&|(mean, _)| mean);

    let belief = Either::new().marginals(&Either::evidence().x(x)).unwrap();
    assert_close(belief.ln_score(), total.ln());
    assert_close(belief.z()[[0, 1]], (joint([1, 0]) + joint([1, 1])) / total);
    assert_close(belief.centre().mean[0], mean);
    assert_close(belief.centre().cov[0], moment(&|(own, variance)| variance + (own - mean).powi(2)));
    let best = Either::new().map(&Either::evidence().x(x)).unwrap();
    assert_close(best.ln_score, labels.map(joint).into_iter().fold(0.0, f64::max).ln());
}

#[test]
fn a_query_that_is_not_exact_lists_the_methods_that_serve() {
    let hidden_cause = Garden::evidence().wet([true]);
    assert_fails(Garden::new().marginals(&hidden_cause), &["wet[i] <-", "`Variational` or `Gibbs`"]);
    assert_fails(Either::new().ln_evidence(&Either::evidence().x([0.5; 40])), &["x[i] <-", "`Variational` or `Gibbs`"]);
    assert_fails(Spread::new().marginals(&Spread::evidence().y([1.0])), &["not conjugate", "`sharp`", "and `Gibbs`"]);
    assert_fails(
        Garden::new().marginals_with(LoopyBp::default(), &hidden_cause),
        &["`if_", "`Variational` or `Gibbs`"],
    );
}
