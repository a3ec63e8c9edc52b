//! Expectation propagation against closed forms, sums over fine grids and the exact engines.

use std::f64::consts::{SQRT_2, TAU};

use gpm::Model;
use gpm::prelude::*;

use crate::support::{assert_fails_with, assert_near};

const NOISE: f64 = SQRT_2 * 25.0 / 6.0;

/// The ln integral, the mean and the variance of N(mean, variance) · exp(ln_factor), by Simpson's rule on a fine grid.
fn by_grid(mean: f64, variance: f64, [low, high]: [f64; 2], ln_factor: impl Fn(f64) -> f64) -> [f64; 3] {
    const STEPS: usize = 200_000;
    let step = (high - low) / STEPS as f64;
    let ln_product = |x: f64| ln_factor(x) - 0.5 * ((x - mean).powi(2) / variance + (TAU * variance).ln());
    let points: Vec<_> = (0..=STEPS).map(|at| low + step * at as f64).map(|x| (x, ln_product(x))).collect();
    let top = points.iter().map(|point| point.1).fold(f64::MIN, f64::max);
    let weight = |at: usize| if at.is_multiple_of(STEPS) { 1.0 } else { [2.0, 4.0][at % 2] };
    let integral = |of: &dyn Fn(f64) -> f64| -> f64 {
        points.iter().enumerate().map(|(at, &(x, ln))| weight(at) * step / 3.0 * of(x) * (ln - top).exp()).sum()
    };
    let total = integral(&|_| 1.0);
    let centre = mean + integral(&|x| x - mean) / total;
    [top + total.ln(), centre, integral(&|x| (x - centre).powi(2)) / total]
}

#[track_caller]
fn assert_moments(ln_score: Option<f64>, mean: f64, variance: f64, expected: [f64; 3]) {
    let errors =
        [ln_score.unwrap() - expected[0], (mean - expected[1]) / expected[2].sqrt(), variance / expected[2] - 1.0];
    assert!(errors.iter().all(|error| error.abs() < 1e-9), "{errors:?} from {expected:?}");
}

fn numbers<'a>(array: impl IntoIterator<Item = &'a f64>) -> Vec<f64> {
    array.into_iter().copied().collect()
}

model! {
    struct Ratings {
        size m;
        given noise: f64;
        plate p in m { given centre[p], spread[p]: f64; skill[p]: f64; skill[p] = Normal { mean: centre[p], cov: spread[p] }; }
        plate g { given a[g], b[g]: 0..m; won[g]: bool; won[g] = Probit { score: (skill[a[g]] - skill[b[g]]) / noise }; }
    }

    struct FlatRatings {
        size m;
        plate p in m { skill[p]: f64; skill[p] = Flat; }
        plate g { given a[g], b[g]: 0..m; won[g]: bool; won[g] = Logistic { score: skill[a[g]] - skill[b[g]] }; }
    }

    struct AnchoredRatings {
        size m;
        plate p in m { skill[p]: f64; skill[0] = Normal { mean: 3, cov: 0 }; skill[p] = Flat; }
        plate g { given a[g], b[g]: 0..m; won[g]: bool; won[g] = Logistic { score: skill[a[g]] - skill[b[g]] }; }
    }

    struct RatingsByPerformance {
        size m;
        plate p in m { skill[p]: f64; skill[p] = Normal { mean: 25, cov: 70 }; }
        plate g {
            given a[g], b[g]: 0..m;
            form[g], lead[g]: f64;
            won[g]: bool;
            form[g] = Normal { mean: skill[a[g]], cov: 3 };
            lead[g] = Normal { mean: form[g] - skill[b[g]], cov: 0 };
            won[g] = Probit { score: lead[g] };
        }
    }
}

fn ratings(players: usize) -> Ratings {
    Ratings::new(RatingsSizes { m: players }).unwrap()
}

/// Who plays whom among `players`, and who wins. Players mostly meet their neighbours, so the league mixes slowly.
fn league(players: usize, games: usize) -> (Vec<usize>, Vec<usize>, Vec<bool>) {
    let a: Vec<_> = (0..games).map(|game| game % players).collect();
    let b = (0..games).map(|game| (a[game] + 1 + game * game % 7 % 3) % players).collect();
    let won = (0..games).map(|game| game * 7919 % 13 < 4 + a[game] % 5).collect();
    (a, b, won)
}

#[test]
fn a_great_upset_moves_the_winner_by_the_closed_form() {
    let seen = Ratings::evidence(NOISE, [0.0, 300.0], [1.0, 1.0], [0], [1]).won([true]);
    let belief = ratings(2).marginals_with(Ep::default(), &seen).unwrap();
    assert!(belief.quality.converged && belief.quality.skipped == 0);
    assert_near(&[belief.skill().mean[0], belief.skill().cov[0].sqrt()], &[8.172_770_86, 0.986_295_91], 1e-8);
    assert_near(&[belief.ln_score().unwrap()], &[-1_230.237_47], 1e-5);
}

#[test]
fn ratings_follow_a_shift_and_a_scale() {
    let (a, b, won) = league(12, 200);
    let rate = |shift: f64, scale: f64| {
        let seen = Ratings::evidence(NOISE * scale, [shift; 12], [70.0 * scale * scale; 12], &a, &b).won(&won);
        let belief = ratings(12).marginals_with(Ep::default(), &seen).unwrap();
        assert!(belief.quality.converged, "{shift} {scale}");
        let (means, variances) = ((&belief.skill().mean - shift) / scale, &belief.skill().cov / scale / scale);
        [numbers(&means), numbers(&variances), vec![belief.ln_score().unwrap()]].concat()
    };
    for (shift, scale, tolerance) in [(1e9, 1.0, 1e-6), (0.0, 1e9, 1e-9), (0.0, 1e-9, 1e-9)] {
        assert_near(&rate(shift, scale), &rate(0.0, 1.0), tolerance);
    }
}

#[test]
fn no_game_and_a_game_against_oneself_leave_the_prior() {
    let seen = Ratings::evidence(NOISE, [1.0, 2.0, 3.0, 4.0], [5.0; 4], [0, 2], [1, 2]).won([true, true]);
    let belief = ratings(4).marginals_with(Ep::default(), &seen).unwrap();
    assert_near(&numbers(belief.skill().mean)[2..], &[3.0, 4.0], 1e-13);
    assert_near(&numbers(belief.skill().cov)[2..], &[5.0, 5.0], 1e-13);
    let alone = Ratings::evidence(NOISE, [1.0, 2.0], [5.0; 2], [0], [1]).won([true]);
    let without = ratings(2).marginals_with(Ep::default(), &alone).unwrap().ln_score().unwrap();
    assert_near(&[belief.ln_score().unwrap()], &[without + 0.5_f64.ln()], 1e-13);
}

#[test]
fn a_report_of_convergence_holds_in_the_slowest_direction() {
    let (a, b, won) = league(150, 6000);
    let seen = Ratings::evidence(NOISE, [25.0; 150], [1e4; 150], &a, &b).won(&won);
    let rate = |method: Ep| ratings(150).marginals_with(method, &seen).unwrap();
    let settled = rate(Ep::default().tolerance(0.0).max_iterations(60));
    // Each game moves two players by opposite amounts, so at a fixed point their average is the prior's.
    assert_near(&[settled.skill().mean.mean().unwrap()], &[25.0], 1e-8);
    assert!(!settled.quality.converged && settled.quality.iterations == 60);
    for (tolerance, damping) in [(1e-1, 0.0), (1e-2, 0.9), (1e-4, 0.5), (1e-6, 0.0)] {
        let belief = rate(Ep::default().tolerance(tolerance).damping(damping));
        assert!(belief.quality.converged, "{}", belief.quality);
        let errors = (&belief.skill().mean - &settled.skill().mean) / settled.skill().cov.sqrt();
        assert_near(&numbers(&errors), &[0.0; 150], tolerance);
    }
    assert!(!rate(Ep::default().max_iterations(2)).quality.converged);
}

#[test]
fn a_lead_without_noise_changes_no_rating() {
    let (a, b, won) = league(6, 40);
    let model = RatingsByPerformance::new(RatingsByPerformanceSizes { m: 6 }).unwrap();
    let method = Ep::default().tolerance(1e-9);
    let found = model.marginals_with(method.clone(), &RatingsByPerformance::evidence(&a, &b).won(&won)).unwrap();
    let direct = Ratings::evidence(2.0, [25.0; 6], [70.0; 6], &a, &b).won(&won);
    let expected = ratings(6).marginals_with(method, &direct).unwrap();
    assert!(found.quality.converged, "{}", found.quality);
    assert_near(&numbers(found.skill().mean), &numbers(expected.skill().mean), 1e-7);
    assert_near(&numbers(found.skill().cov), &numbers(expected.skill().cov), 1e-7);
    assert_near(&[found.ln_score().unwrap()], &[expected.ln_score().unwrap()], 1e-7);
}

#[test]
fn flat_ratings_need_an_anchor_and_a_loss() {
    let (a, b, won) = league(5, 100);
    let free = FlatRatings::new(FlatRatingsSizes { m: 5 }).unwrap();
    let seen = FlatRatings::evidence(&a, &b).won(&won);
    assert_fails_with(free.marginals_with(Ep::default(), &seen), &["nothing bounds `skill["]);

    let anchored = AnchoredRatings::new(AnchoredRatingsSizes { m: 2 }).unwrap();
    let play = |wins: usize| {
        let won: Vec<_> = (0..40).map(|game| game < wins).collect();
        anchored.marginals_with(Ep::default(), &AnchoredRatings::evidence([1; 40], [0; 40]).won(won))
    };
    let belief = play(30).unwrap();
    assert_near(&[belief.skill().mean[0], belief.skill().cov[0]], &[3.0, 0.0], 0.0);
    // The lead is the ln odds of a Beta(30, 10), whose mean is ψ(30) - ψ(10).
    let lead: f64 = (10..30).map(|n| 1.0 / f64::from(n)).sum();
    assert_near(&[belief.skill().mean[1]], &[3.0 + lead], 1e-3);
    assert!(play(40).is_err() || !play(40).unwrap().quality.converged);
}

#[derive(Debug, Clone, PartialEq)]
struct Cusp {
    centre: f64,
    width: f64,
}

impl gpm::Family for Cusp {
    type Value = f64;
    const NAME: &'static str = "Cusp";
    const FIELDS: &'static [(&'static str, f64)] = &[("centre", 0.0), ("width", 1.0)];

    fn from_numbers(numbers: &[f64]) -> Self {
        Self { centre: numbers[0], width: numbers[1] }
    }

    fn numbers(&self) -> Vec<f64> {
        vec![self.centre, self.width]
    }

    fn check(&self) -> Result<(), String> {
        if self.width > 0.0 { Ok(()) } else { Err("`width` must be above 0".to_owned()) }
    }

    fn ln_density(&self, value: f64) -> f64 {
        -(value - self.centre).abs() / self.width - (2.0 * self.width).ln()
    }

    fn sample(&self, _: &mut dyn gpm::rand::Rng) -> f64 {
        self.centre
    }

    fn mean_and_variance(&self) -> (f64, f64) {
        (self.centre, 2.0 * self.width * self.width)
    }
}

model! {
    struct Readings {
        given centre, spread: f64;
        x, heavy, sharp: f64;
        yes, sure: bool;
        count: u32;
        x = Normal { mean: centre, cov: spread };
        yes = Logistic { score: 2 * x - 1 };
        sure = Probit { score: 2 * x - 1 };
        count <- x = Poisson { rate: 3, weights: 0.5 };
        heavy = StudentT { mean: x + 1, cov: 0.25, dof: 3 };
        sharp = Cusp { centre: 2 * x, width: 0.5 };
    }

    struct Widths {
        given spread: f64;
        x, wide: f64;
        x = Normal { mean: 0, cov: spread };
        wide = Cusp { centre: 0, width: 0.1 * x + 5 };
    }

    struct Robust {
        x: f64;
        x = Normal { mean: 0, cov: 100 };
        plate i { y[i]: f64; y[i] = StudentT { mean: x, cov: 0.01, dof: 1 }; }
    }
}

fn ln_logistic(score: f64) -> f64 {
    score.min(0.0) - (-score.abs()).exp().ln_1p()
}

#[test]
fn one_factor_gives_the_true_moments() {
    for (centre, spread) in [(0.5, 1.0), (-3.0, 1e-6), (4.0, 400.0), (-30.0, 2.0)] {
        let check = |seen: &ReadingsEvidence, ln_factor: &dyn Fn(f64) -> f64| {
            let belief = Readings::new().marginals_with(Ep::default(), seen).unwrap();
            assert!(belief.quality.converged, "{}", belief.quality);
            // The cusp is at 1, which is a node of the grid.
            let range = if spread < 1.0 { [centre - 0.02, centre + 0.02] } else { [-249.0, 251.0] };
            let expected = by_grid(centre, spread, range, ln_factor);
            assert_moments(belief.ln_score(), belief.x().mean, belief.x().cov, expected);
        };
        let prior = || Readings::evidence(centre, spread);
        check(&prior().yes(true), &|x| ln_logistic(2.0 * x - 1.0));
        check(&prior().yes(false), &|x| ln_logistic(1.0 - 2.0 * x));
        check(&prior().count(0), &|x| -3.0 * (0.5 * x).exp());
        check(&prior().count(4), &|x| 4.0 * (3_f64.ln() + 0.5 * x) - 3.0 * (0.5 * x).exp() - 24_f64.ln());
        let ln_peak = (8.0 / (TAU * 3_f64.sqrt())).ln();
        check(&prior().heavy(6.0), &|x| ln_peak - 2.0 * ((5.0 - x).powi(2) / 0.75).ln_1p());
        check(&prior().sharp(2.0), &|x| -4.0 * (x - 1.0).abs());
    }
}

#[test]
fn the_affine_field_of_a_family_may_be_its_width() {
    let belief = Widths::new().marginals_with(Ep::default(), &Widths::evidence(9.0).wide(40.0)).unwrap();
    let expected = by_grid(0.0, 9.0, [-40.0, 60.0], |x| -40.0 / (0.1 * x + 5.0) - (0.2 * x + 10.0).ln());
    assert_moments(belief.ln_score(), belief.x().mean, belief.x().cov, expected);
}

#[test]
fn a_gap_is_predicted_through_its_field() {
    let belief = Readings::new().marginals_with(Ep::default(), &Readings::evidence(1.0, 0.75)).unwrap();
    let mean_of = |ln: &dyn Fn(f64) -> f64| by_grid(1.0, 0.75, [-15.0, 15.0], ln)[0].exp();
    let rate = mean_of(&|x| 3_f64.ln() + 0.5 * x);
    let found = [belief.yes()[true], belief.sure()[true], belief.count().mean, belief.count().cov];
    let square = mean_of(&|x| 9_f64.ln() + x);
    // The score of `sure` has the mean 1 and the variance 3, so that is Φ(1 / 2).
    let expected =
        [mean_of(&|x| ln_logistic(2.0 * x - 1.0)), 0.691_462_461_274_013_1, rate, rate + square - rate * rate];
    assert_near(&found, &expected, 1e-10);
    let found = [belief.heavy().mean, belief.heavy().cov, belief.sharp().mean, belief.sharp().cov];
    assert_near(&found, &[2.0, 1.5, 2.0, 3.5], 1e-10);
    let predict = |spread: f64| Widths::new().marginals_with(Ep::default(), &Widths::evidence(spread));
    assert_near(&[predict(4.0).unwrap().wide().cov], &[2.0 * (25.0 + 0.04)], 1e-10);
    assert_fails_with(predict(1e4), &["wide", "cannot be predicted"]);
}

#[test]
fn outliers_are_passed_over_or_reported() {
    let y = [1.0, 1.1, 0.9, 1.05, 0.95, 7.0, -20.0];
    let belief = Robust::new().marginals_with(Ep::default(), &Robust::evidence().y(y)).unwrap();
    let ln_cauchy = |x: f64| y.iter().map(|y| (20.0 / TAU).ln() - (100.0 * (y - x).powi(2)).ln_1p()).sum();
    let [ln_total, mean, _] = by_grid(0.0, 100.0, [-50.0, 50.0], ln_cauchy);
    assert!(belief.quality.converged, "{}", belief.quality);
    assert_near(&[belief.x().mean], &[mean], 1e-2);
    assert_near(&[belief.ln_score().unwrap()], &[ln_total], 0.1);

    for y in [vec![-5.0, 5.0], vec![-5.0, -5.1, 5.0, 5.1], vec![0.0, 0.3, 0.9], vec![0.0, 0.0, 1.0, 3.0]] {
        let belief = Robust::new().marginals_with(Ep::default(), &Robust::evidence().y(y)).unwrap();
        assert!(belief.x().mean.is_finite() && belief.x().cov > 0.0 && belief.ln_score().is_none_or(f64::is_finite));
        assert_eq!(belief.quality.skipped > 0, belief.quality.to_string().contains("`y["));
    }
}

const MOVE: [[f64; 2]; 2] = [[1.0, 1.0], [0.0, 0.9]];

model! {
    struct Track { plate t {
        x[t], y[t]: [f64; 2];
        x[0] = Flat;
        x[t] <- x[t - 1] = Normal { mean: [0.1, 0], weights: MOVE, cov: [[0, 0], [0, 0.01]] };
        y[t] = Normal { mean: x[t], cov: [[1, 0.3], [0.3, 2]] };
    } }

    struct Summands {
        given sharpness: f64;
        a, b, c, sum, twice: f64;
        a = Flat;
        b = Normal { mean: 2, cov: 1e12 };
        c = Normal { mean: -1, precision: 2 * sharpness };
        sum = Normal { mean: a + 2 * b - c, cov: 0 };
        twice = Normal { mean: b + b, cov: 0.5 };
    }

    struct Classes {
        mu: f64;
        mu = Normal { mean: 0, cov: 25 };
        plate j {
            level[j]: f64;
            level[j] = Normal { mean: mu, cov: 2 };
            plate n per j { y[j, n]: f64; y[j, n] = Normal { mean: level[j], cov: 0.5 }; }
        }
    }

    struct Regression {
        w: [f64; 2];
        w = Normal { mean: 0, cov: 100 };
        plate i { given x[i]: [f64; 2]; y[i]: f64; hit[i]: bool;
                  y[i] = Normal { mean: dot(w, x[i]), cov: 1 }; hit[i] = Probit { score: dot(w, x[i]) }; }
    }
}

#[test]
fn a_long_chain_of_vectors_is_exact() {
    let reading = |t: usize| {
        [if t % 3 == 1 { f64::NAN } else { (t as f64).sin() }, if t.is_multiple_of(4) { f64::NAN } else { 0.2 }]
    };
    let seen = Track::evidence().y((0..300).map(reading).collect::<Vec<_>>());
    let found = Track::new().marginals_with(Ep::default(), &seen).unwrap();
    let exact = Track::new().marginals(&seen).unwrap();
    assert!(found.quality.converged && found.quality.iterations < 12, "{}", found.quality);
    assert_near(&numbers(found.x().mean), &numbers(exact.x().mean), 1e-9);
    assert_near(&numbers(found.x().cov), &numbers(exact.x().cov), 1e-9);
    assert_near(&numbers(found.y().cov), &numbers(exact.y().cov), 1e-9);
    assert_near(&[found.ln_score().unwrap()], &[exact.ln_score()], 1e-8);
}

#[test]
fn a_flat_parent_of_an_exact_sum_is_exact() {
    let seen = Summands::evidence(0.25).sum(10.0).twice(3.0);
    let belief = Summands::new().marginals_with(Ep::default(), &seen).unwrap();
    assert!(belief.quality.converged, "{}", belief.quality);
    let found = [belief.a().mean, belief.a().cov, belief.b().mean, belief.b().cov, belief.c().mean, belief.c().cov];
    assert_near(&found, &[6.0, 2.5, 1.5, 0.125, -1.0, 2.0], 1e-9);
    assert_near(&[belief.ln_score().unwrap()], &[-0.5 * (TAU * 4e12).ln()], 1e-9);
}

#[test]
fn a_ragged_tree_is_exact() {
    let seen = Classes::evidence().y(vec![vec![1.0, 2.0, f64::NAN], vec![], vec![-3.0]]);
    let found = Classes::new().marginals_with(Ep::default(), &seen).unwrap();
    let exact = Classes::new().marginals(&seen).unwrap();
    assert_near(&numbers(found.level().mean), &numbers(exact.level().mean), 1e-10);
    assert_near(&numbers(found.level().cov), &numbers(exact.level().cov), 1e-10);
    assert_near(&[found.ln_score().unwrap()], &[exact.ln_score()], 1e-10);
}

#[test]
fn every_method_predicts_a_probit_by_its_closed_form() {
    // After y = 1.01 at x = [1, 0], w[0] is N(1, 100 / 101), so the second score is N(0.5 · √(1 + v), v).
    let second = 0.5 * (2.0 + 100.0 / 101.0_f64).sqrt();
    let x = [[1.0, 0.0], [second, (0.01 * (1.0 + (1.0 - second * second) * 100.0 / 101.0)).sqrt()]];
    let seen = Regression::evidence(x).y([1.01, f64::NAN]);
    let found = [
        Regression::new().marginals(&seen).unwrap().hit()[[1, 1]],
        Regression::new().marginals_with(Ep::default(), &seen).unwrap().hit()[[1, 1]],
    ];
    assert_near(&found, &[0.691_462_461_274_013_1; 2], 1e-12);
    let network = Regression::new().network().clone();
    let json = format!(r#"{{"x": {x:?}, "y": [1.01, null]}}"#);
    let by_name = network.marginals_with(Variational::default(), &network.evidence_from_json(&json).unwrap()).unwrap();
    assert_near(&by_name.get("hit[1]").unwrap()[1..], &found[..1], 1e-12);
    assert_fails_with(Regression::new().marginals(&seen.hit([true, false])), &["hit", "`Ep`"]);
}

#[test]
fn separable_rows_under_a_vague_prior_converge() {
    let x: Vec<_> = (0..400).map(|row| [1.0, f64::from(row) - 150.5]).collect();
    let hit: Vec<_> = x.iter().map(|row| row[1] > 0.0).collect();
    let belief = Regression::new().marginals_with(Ep::default(), &Regression::evidence(x).hit(hit)).unwrap();
    assert!(belief.quality.converged && belief.w().mean[1] > 5.0, "{}", belief.quality);
}

#[test]
fn the_best_state_has_the_means_and_the_likely_outcomes() {
    let seen = Ratings::evidence(NOISE, [25.0; 2], [70.0; 2], [0, 1], [1, 0]).won([Some(true), None]);
    let best = ratings(2).map_with(Ep::default(), &seen).unwrap();
    let belief = ratings(2).marginals_with(Ep::default(), &seen).unwrap();
    assert_eq!(numbers(&best.state.skill), numbers(belief.skill().mean));
    assert!(!best.state.won[1] && best.ln_score().unwrap().is_finite());
}

#[test]
fn bad_settings_are_named() {
    let ask = |method: Ep| Robust::new().marginals_with(method, &Robust::evidence().y([1.0]));
    assert_fails_with(ask(Ep::default().damping(1.0)), &["`damping`"]);
    assert_fails_with(ask(Ep::default().damping(f64::NAN)), &["`damping`"]);
    assert_fails_with(ask(Ep::default().tolerance(-1.0)), &["`tolerance`"]);
    assert_fails_with(ask(Ep::default().max_iterations(0)), &["`max_iterations`"]);
}

model! {
    struct Gauges {
        given centre, unit: f64;
        a, b: f64;
        a = Normal { mean: centre, cov: 4 * unit * unit };
        b = Normal { mean: a, cov: unit * unit };
        plate i {
            heavy[i], sharp[i]: f64;
            heavy[i] = StudentT { mean: (a + b) / 2, cov: unit * unit, dof: 4 };
            sharp[i] = Cusp { centre: b, width: unit };
        }
    }

    struct Counts {
        rate: f64;
        rate = Flat;
        plate i { count[i]: u32; count[i] <- rate = Poisson { rate: 1, weights: 1 }; }
    }

    struct HeavyPrior {
        x, y: f64;
        x = StudentT { mean: 0, cov: 1, dof: 3 };
        y = Normal { mean: x, cov: 1 };
    }
}

#[test]
fn quadrature_follows_a_shift_and_a_scale() {
    let read = |shift: f64, scale: f64| {
        let moved = |readings: [f64; 4]| readings.map(|reading| shift + scale * reading);
        let seen =
            Gauges::evidence(shift, scale).heavy(moved([0.5, 1.0, 9.0, 1.5])).sharp(moved([1.0, 0.0, 2.0, 1.25]));
        let belief = Gauges::new().marginals_with(Ep::default(), &seen).unwrap();
        assert!(belief.quality.converged, "{shift} {scale}: {:?}", belief.quality);
        [
            (belief.a().mean - shift) / scale,
            belief.b().cov / scale / scale,
            belief.ln_score().unwrap() + 8.0 * scale.ln(),
        ]
    };
    for (shift, scale, tolerance) in [(0.0, 1e9, 1e-9), (0.0, 1e-9, 1e-9), (1e9, 1.0, 1e-5)] {
        assert_near(&read(shift, scale), &read(0.0, 1.0), tolerance);
    }
}

#[test]
fn one_count_bounds_a_flat_ln_rate() {
    // The rate is Gamma(count, 1), so its ln has the mean ψ(count) and the variance ψ′(count).
    let large = 1e9_f64;
    for (count, mean, variance) in
        [(1, -0.577_215_664_901_532_9, TAU * TAU / 24.0), (large as u32, large.ln() - 5e-10, 1.0 / (large - 0.5))]
    {
        let belief = Counts::new().marginals_with(Ep::default(), &Counts::evidence().count([count])).unwrap();
        assert!(belief.quality.converged, "{:?}", belief.quality);
        assert_near(&[(belief.rate().mean - mean) / variance.sqrt(), belief.rate().cov / variance], &[0.0, 1.0], 1e-8);
        assert_near(&[belief.ln_score().unwrap()], &[-f64::from(count).ln()], 1e-5);
    }
    assert_fails_with(
        Counts::new().marginals_with(Ep::default(), &Counts::evidence().count([0])),
        &["nothing bounds `rate`"],
    );
}

#[test]
fn a_vague_prior_does_not_stop_the_ratings() {
    let (a, b, won) = league(30, 900);
    for spread in [1e6, 1e12] {
        let seen = Ratings::evidence(1.0, [0.0; 30], [spread; 30], &a, &b).won(&won);
        let belief = ratings(30).marginals_with(Ep::default(), &seen).unwrap();
        assert!(belief.quality.converged || spread > 1e6, "{:?}", belief.quality);
        assert!(
            !belief.quality.converged || belief.skill().mean.mean().unwrap().abs() < 1e-4,
            "{}",
            belief.answer.skill().mean
        );
        assert!(belief.skill().cov.iter().all(|&variance| variance < 1.0), "{:?}", belief.quality);
    }
}

#[test]
fn a_hidden_variable_that_is_no_normal_is_refused() {
    let network = HeavyPrior::new().network().clone();
    let seen = network.evidence_from_json(r#"{"y": 1}"#).unwrap();
    assert_fails_with(network.marginals_with(Ep::default(), &seen), &["`Ep` cannot", "`x`", "`Gibbs`"]);
}
