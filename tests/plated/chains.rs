//! Small chains and Gaussians whose answers are known in closed form.

use gpm::prelude::*;

use crate::support::{assert_all_close, assert_close, assert_fails_with, assert_near};

model! {
    pub struct Weather {
        plate t {
            w[t], y[t]: 0..2;
            w[0] = [0.5, 0.5];
            w[t] <- w[t - 1] = [[0.9, 0.1], [0.2, 0.8]];
            y[t] <- w[t] = { 0 => [0.7, 0.3], 1 => [0.1, _] };
            assert independent(w[t - 1], w[t + 1] | w[t]);
            assert !independent(y[t], y[t + 1]);
            assert blanket(w[t]) == {w[t - 1], w[t + 1], y[t]};
        }
        assert treewidth <= 1;
    }
}

#[test]
fn a_gap_keeps_its_step() {
    let (weather, symbols) = (Weather::new(), [Some(0), None, Some(1)]);
    let seen = Weather::evidence().y(symbols);
    assert_close(weather.ln_evidence(&seen).unwrap().exp(), 351.0 / 2000.0);
    assert_close(weather.marginals(&seen).unwrap().w()[[0, 0]], 469.0 / 585.0);
    let best = weather.map_over(["w"], &seen).unwrap();
    assert_eq!((best.state.w.unwrap().to_vec(), best.state.y), (vec![0, 0, 0], None));
    assert_close(best.ln_score.exp(), 1701.0 / 20000.0);

    let mut filter = weather.filter();
    let beliefs = symbols.map(|y| filter.step(&Weather::step().y(y)).unwrap());
    assert_close(beliefs[0].w()[0], 7.0 / 8.0);
    assert_close(filter.predict(&Weather::step()).unwrap().y()[1], 727.0 / 1300.0);
    assert_close(filter.ln_score().exp(), 351.0 / 2000.0);
    assert_eq!(filter.steps(), 3);
}

model! {
    struct Stages { plate t { w[t], y[t]: 0..3; w[t] <- w[t - 1]; y[t] <- w[t] = |w| w; w[0] = 0; } }
}

#[test]
fn a_state_that_is_never_left_keeps_its_row() {
    let rows = [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.0, 0.25, 0.75]];
    let start = StagesParams {
        w: rows.into(),
        w_0: [1.0, 0.0, 0.0].into(),
        y: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].into(),
    };
    let data = [Stages::evidence().y([0, 0, 1, 2]), Stages::evidence().y([0, 1, 1])];
    let fit = Stages::learner().start(start).max_iterations(1).fit(&data).unwrap();
    assert_all_close(fit.model.params().w.values(), &[1.0 / 3.0, 2.0 / 3.0, 0.0, 0.0, 0.5, 0.5, 0.0, 0.25, 0.75]);
    assert_eq!(fit.unsupported.iter().map(ToString::to_string).collect::<Vec<_>>(), ["w | w[t - 1] = 2"]);
    assert_fails_with(fit.model.map(&Stages::evidence().y([0, 2])), &["`y[1] = 2` has probability zero"]);
    assert_eq!(fit.model.map(&Stages::evidence().y([0])).unwrap().state.w.to_vec(), [0]);
}

model! {
    struct Twice {
        x: f64;
        y: [f64; 2];
        x = Normal { mean: 0, cov: 1 };
        y <- x = Normal { mean: 0, weights: [1, 1], cov: [[1, 0.5], [0.5, 2]] };
    }
}

#[test]
fn half_a_measurement_counts() {
    let belief = Twice::new().marginals(&Twice::evidence().y([f64::NAN, 3.0])).unwrap();
    assert_all_close(&[belief.x().mean, belief.x().cov], &[1.0, 2.0 / 3.0]);
    assert_near(&[belief.ln_score()], &[-2.968_244_678], 1e-9);
}

model! {
    struct Uneven {
        plate t {
            given gain[t], push[t]: f64;
            x[t], y[t]: f64;
            x[0] = Normal { mean: 0, cov: 1 };
            x[t] <- x[t - 1] = Normal { mean: push[t], weights: gain[t], cov: 1 };
            y[t] <- x[t] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }
}

#[test]
fn each_step_has_its_own_matrix_and_input() {
    let (model, gain, push, y) = (Uneven::new(), [9.0, 2.0, 0.5], [9.0, 1.0, -2.0], [1.0, 2.0, 0.0]);
    let belief = model.marginals(&Uneven::evidence(gain, push).y(y)).unwrap();
    assert_all_close(&belief.x().mean.to_vec(), &[39.0 / 70.0, 76.0 / 35.0, -16.0 / 35.0]);
    assert_all_close(&belief.x().cov.to_vec(), &[17.0 / 70.0, 24.0 / 35.0, 19.0 / 35.0]);
    assert_near(&[belief.ln_score()], &[-4.666_487_469], 1e-9);
    let mut filter = model.filter();
    let filtered = [0, 1, 2].map(|t| filter.step(&Uneven::step(gain[t], push[t]).y(y[t])).unwrap().x().mean);
    assert_all_close(&filtered, &[0.5, 2.0, -16.0 / 35.0]);
}

model! {
    struct Constant {
        plate t {
            x[t], y[t]: f64;
            x[0] = Normal { mean: 0, cov: 1e12 };
            x[t] <- x[t - 1] = Normal { mean: 0, weights: 1, cov: 0 };
            y[t] <- x[t] = Normal { mean: 0, weights: 1, cov: 1e-6 };
        }
    }

    pub struct Mixture { size k; h: 0..k; x: f64; x <- h; }
}

#[test]
fn a_vague_prior_does_not_collapse_a_variance() {
    let smoothed = Constant::new().marginals(&Constant::evidence().y([1.0, 3.0])).unwrap();
    let mut filter = Constant::new().filter();
    let [_, filtered] = [1.0, 3.0].map(|y| filter.step(&Constant::step().y(y)).unwrap().x());
    assert_all_close(
        &[smoothed.x().mean[0], smoothed.x().cov[0] / 5e-7, filtered.mean, filtered.cov / 5e-7],
        &[2.0, 1.0, 2.0, 1.0],
    );
}

#[test]
fn a_component_on_one_value_reports_its_floor() {
    let fit =
        Mixture::fit(MixtureSizes { k: 2 }, &[2.0, 2.0, 2.0, 2.0, 7.0, 8.0, 9.0].map(|x| Mixture::evidence().x(x)))
            .unwrap();
    let params = fit.model.params();
    let low = usize::from(params.x[1].mean[0] < params.x[0].mean[0]);
    let found = [low, 1 - low].map(|h| [params.h[h], params.x[h].mean[0], params.x[h].cov[[0, 0]]]);
    assert_near(found.as_flattened(), &[4.0 / 7.0, 2.0, fit.floored[0].floor[0], 3.0 / 7.0, 8.0, 2.0 / 3.0], 1e-9);
    assert_eq!(fit.floored.iter().map(ToString::to_string).collect::<Vec<_>>(), [format!("x | h = {low}")]);
}

#[test]
fn a_large_offset_does_not_round_a_variance_away() {
    for copies in [1, 100] {
        let rows: Vec<_> =
            [1e9 - 1.0, 1e9, 1e9 + 1.0].repeat(copies).into_iter().map(|x| Mixture::evidence().x(x)).collect();
        let fit = Mixture::fit(MixtureSizes { k: 1 }, &rows).unwrap();
        assert_near(&[fit.model.params().x[0].cov[[0, 0]]], &[2.0 / 3.0], 1e9 * f64::EPSILON);
        assert!(fit.floored.is_empty());
    }
}

#[test]
fn likelihoods_beyond_the_range_of_a_float() {
    assert_near(
        &[Weather::new().ln_evidence(&Weather::evidence().y(vec![0; 10_000])).unwrap()],
        &[-4_580.759_381_57],
        1e-8,
    );
    let params = MixtureParams { h: [0.5, 0.5].into(), x: vec![Normal::new(0.0, 1.0), Normal::new(1.0, 1.0)] };
    let belief =
        Mixture::from_params(MixtureSizes { k: 2 }, params).unwrap().marginals(&Mixture::evidence().x(50.0)).unwrap();
    assert_near(&[belief.ln_score()], &[-1_202.112_085_714], 1e-9);
    assert_near(&[belief.h()[0] * 1e22], &[3.179_970_9], 1e-7);
}

model! {
    struct Wide { size k; plate t { w[t]: 0..k; y[t]: 0..3; w[t] <- w[t - 1]; y[t] <- w[t]; } }
}

/// With many states, most are skipped at each step.
#[test]
fn a_best_path_has_the_score_of_the_plain_recursion() {
    use rand::RngExt;
    for (k, zeros, stay) in [(40, 0.0, 0.01), (64, 0.0, 0.01), (75, 0.5, 0.01), (100, 0.1, 500.0)] {
        let random = &mut crate::support::seeded(k as u64);
        let mut rows = |rows: usize, columns: usize, stay: f64| {
            let draw = |(i, j)| {
                f64::from(i == j) * stay
                    + f64::from(!random.random_bool(zeros)) * random.random::<f64>()
                    + f64::from(j == 0) * 1e-3
            };
            let weights = ndarray::Array2::from_shape_fn((rows, columns), draw);
            &weights / weights.sum_axis(ndarray::Axis(1)).insert_axis(ndarray::Axis(1))
        };
        let (start, moves, emissions) = (rows(1, k, 0.0).row(0).to_owned(), rows(k, k, stay), rows(k, 3, 0.0));
        let symbols: Vec<_> = (0..60).map(|_| random.random_range(0..3)).collect();
        let mut scores: Vec<_> = (0..k).map(|state| (start[state] * emissions[[state, symbols[0]]]).ln()).collect();
        for &symbol in &symbols[1..] {
            let best = |to| (0..k).map(|from| scores[from] + moves[[from, to]].ln()).fold(f64::NEG_INFINITY, f64::max);
            scores = (0..k).map(|to| best(to) + emissions[[to, symbol]].ln()).collect();
        }
        let params = WideParams { w_0: start.into(), w: moves.into(), y: emissions.into() };
        let model = Wide::from_params(WideSizes { k }, params).unwrap();
        let best = model.map(&Wide::evidence().y(symbols)).unwrap();
        assert_close(best.ln_score, scores.into_iter().fold(f64::NEG_INFINITY, f64::max));
        assert_close(model.ln_score(&best.state).unwrap(), best.ln_score);
    }
}
