//! Counterfactuals with Gaussian noise, noisy causes and plates, against closed forms.

use gpm::prelude::*;

use crate::support::{assert_all_close, assert_close, assert_fails_with};

model! {
    /// Pearl, Glymour and Jewell's example of homework.
    struct Homework {
        help, hours, score: f64;
        help = Normal { mean: 0, cov: 1 };
        hours <- help = Normal { mean: 0, weights: 0.5, cov: 1 };
        score <- help, hours = Normal { mean: 0, weights: [0.7, 0.4], cov: 1 };
    }
    struct Doses {
        treated, large: bool;
        level, spread: f64;
        place: [f64; 2];
        visits: u32;
        treated = 0.5; large = 0.5;
        level <- treated, large = {
            (false, false) => Normal { mean: 0, cov: 1 }, (false, true) => Normal { mean: 0, cov: 4 },
            (true, false) => Normal { mean: 1, cov: 1 }, (true, true) => Normal { mean: 3, cov: 4 },
        };
        spread <- treated = Normal { mean: [0, 1], cov: [1, 4] };
        place <- level = Normal { mean: [0, 0], weights: [[1], [-2]], cov: [[1, 0.5], [0.5, 1]] };
        visits <- treated = Poisson { rate: [2, 5] };
    }
    struct Fever {
        flu, cold, fever: bool;
        grade: 0..3;
        flu = 0.1; cold = 0.2;
        fever <- flu, cold = NoisyOr { leak: 0.1, flu: 0.8, cold: 0.5 };
        grade <- flu, cold = NoisyMax { leak: [0.9, 0.1, 0], flu: [0.2, 0.3, 0.5], cold: [0.5, 0.4, 0.1] };
    }
    struct Tank {
        plate t {
            given inflow[t]: f64;
            level[t], gauge[t]: f64;
            level[0] = Normal { mean: 0, cov: 1 };
            level[t] <- level[t - 1] = Normal { mean: 2.0 * inflow[t], weights: 0.5, cov: 1 };
            gauge[t] <- level[t] = Normal { mean: 0, weights: 1, cov: 0.25 };
        }
    }
    struct Series {
        plate t {
            y[t]: f64;
            given y[0..1];
            y[t] <- y[t - 1] = Normal { mean: 0, weights: 0.5, cov: 1 };
        }
    }
    struct Machine {
        plate t {
            knock[t], oiled[t], broken[t]: bool;
            knock[t] = 0.2; oiled[t] = 0.5;
            broken[0] = false;
            broken[t] <- broken[t - 1], knock[t], oiled[t] = |before, knock, oiled| before || (knock && !oiled);
        }
    }
}

#[test]
fn a_linear_model_keeps_each_equations_noise() {
    let seen = Homework::evidence().help(0.5).hours(1.0).score(1.5);
    let belief = Homework::new().counterfactual(&seen, &Homework::evidence().hours(Do(2.0))).unwrap();
    assert_all_close(&[belief.score().mean, belief.score().cov, belief.help().mean], &[1.9, 0.0, 0.5]);

    // The score would have been higher by 0.9 · (1 - help), and it has a variance of 0.81 + 0.16 + 1.
    let worlds =
        Homework::new().worlds(&Homework::evidence().score(1.5)).world("more", &Homework::evidence().help(Do(1.0)));
    let moments = worlds.joint_moments([("more", "score"), ("actual", "help"), ("actual", "score")]).unwrap();
    let (mean, variance) = (0.9 * 1.5 / 1.97, 1.0 - 0.81 / 1.97);
    assert_all_close(&moments.mean.to_vec(), &[1.5 + 0.9 * (1.0 - mean), mean, 1.5]);
    assert_all_close(&moments.cov.row(0).to_vec(), &[0.81 * variance, -0.9 * variance, 0.0]);

    let direct = worlds.as_in("actual", HomeworkVariable::hours).marginals("more").unwrap();
    assert_close(direct.score().mean, 1.5 + 0.7 * (1.0 - mean));
}

#[test]
fn noise_may_depend_on_what_the_worlds_share() {
    let seen = Doses::evidence().treated(false).level(2.0).place([1.0, 1.0]);
    let treated = Doses::evidence().treated(Do(true));
    let belief = Doses::new().counterfactual(&seen, &treated).unwrap();
    let large = 1.0 / (1.0 + 2.0 * (-1.5_f64).exp());
    let shift = 1.0 + 2.0 * large;
    assert_all_close(&[belief.level().mean, belief.level().cov], &[2.0 + shift, 4.0 * large * (1.0 - large)]);
    assert_all_close(&belief.place().mean.to_vec(), &[1.0 + shift, 1.0 - 2.0 * shift]);
    assert_all_close(&[belief.spread().cov, belief.visits().mean], &[4.0, 5.0]);

    assert_fails_with(
        Doses::new().counterfactual(&seen.clone().spread(1.0), &treated),
        &["noise of `spread`", "one `cov`"],
    );
    assert_fails_with(Doses::new().counterfactual(&seen.visits(3), &treated), &["`visits` is left to chance"]);
}

#[test]
fn each_noisy_cause_has_its_own_inhibitor() {
    let without_flu = Fever::evidence().flu(Do(false));
    let belief = Fever::new().counterfactual(&Fever::evidence().flu(true).fever(true), &without_flu).unwrap();
    let otherwise = 1.0 - 0.9 * (1.0 - 0.2 * 0.5);
    assert_close(belief.fever()[true], otherwise / (1.0 - 0.2 * (1.0 - otherwise)));

    let belief = Fever::new().counterfactual(&Fever::evidence().flu(true).cold(true).grade(1), &without_flu).unwrap();
    // Without the flu's draw the grade is 0 with 0.45, and 1 with 0.45.
    assert_all_close(belief.grade().as_slice(), &[0.3 / 0.8, 0.5 / 0.8, 0.0]);
}

#[test]
fn a_chain_replays_its_noise_under_other_inputs() {
    const STEPS: usize = 200;
    let readings: Vec<_> = (0..STEPS).map(|t| (t as f64).sin()).collect();
    let seen = Tank::evidence(vec![0.0; STEPS]).gauge(&readings[..]);
    let actual = Tank::new().marginals(&seen).unwrap();
    let pulse: Vec<_> = (0..STEPS).map(|t| f64::from(t == 3)).collect();
    let belief = Tank::new().counterfactual(&seen, &Tank::evidence(pulse)).unwrap();
    for (t, reading) in readings.iter().enumerate() {
        let shift = if t < 3 { 0.0 } else { 2.0 * 0.5_f64.powi(t as i32 - 3) };
        assert_all_close(&[belief.gauge().mean[t], belief.gauge().cov[t]], &[reading + shift, 0.0]);
        assert_all_close(
            &[belief.level().mean[t], belief.level().cov[t]],
            &[actual.level().mean[t] + shift, actual.level().cov[t]],
        );
    }
    assert_fails_with(Tank::new().counterfactual(&seen, &Tank::evidence([0.0])), &["same lengths"]);
}

#[test]
fn a_series_keeps_its_given_start() {
    let seen = Series::evidence().y([4.0, 1.0, 2.0, 0.0]);
    let belief = Series::new().counterfactual(&seen, &Series::evidence().y(Do([None, Some(3.0), None, None]))).unwrap();
    assert_all_close(&belief.y().mean.to_vec(), &[4.0, 3.0, 3.0, 0.5]);
}

#[test]
fn one_step_of_a_discrete_chain_can_be_changed() {
    let seen = Machine::evidence().oiled([false; 3]).broken([false, true, true]);
    let oiled = Machine::evidence().oiled(Do([None, Some(true), None]));
    let belief = Machine::new().counterfactual(&seen, &oiled).unwrap();
    assert_all_close(&belief.broken().column(1).to_vec(), &[0.0, 0.0, 0.2]);
    let same_break = Machine::new().worlds(&seen).world("oiled", &oiled).as_in("actual", "broken[1]");
    assert_close(same_break.joint([("oiled", "broken[2]")]).unwrap().values()[1], 1.0);
}
