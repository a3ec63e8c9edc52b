//! Reals and counts that have no conjugate update.

use gpm::prelude::*;
use gpm::rand::{Rng, RngExt};
use gpm::{Error, Family};

use super::{assert_within, grid, ln_normal, moments, quick};

/// From 0 to `high`.
#[derive(Debug, Clone, PartialEq)]
struct Uniform {
    high: f64,
}

impl Family for Uniform {
    type Value = f64;
    const NAME: &str = "Uniform";
    const FIELDS: &[(&str, f64)] = &[("high", 1.0)];

    fn from_numbers(numbers: &[f64]) -> Self {
        Self { high: numbers[0] }
    }

    fn numbers(&self) -> Vec<f64> {
        vec![self.high]
    }

    fn check(&self) -> Result<(), String> {
        if self.high > 0.0 { Ok(()) } else { Err("`high` must be above 0".into()) }
    }

    fn ln_density(&self, x: f64) -> f64 {
        if (0.0..=self.high).contains(&x) { -self.high.ln() } else { f64::NEG_INFINITY }
    }

    fn sample(&self, random: &mut dyn Rng) -> f64 {
        self.high * random.random::<f64>()
    }

    fn mean_and_variance(&self) -> (f64, f64) {
        (self.high / 2.0, self.high.powi(2) / 12.0)
    }
}

model! {
    struct Wards {
        mean: f64;  mean = Normal { mean: 0, cov: 100 };
        plate j { effect[j]: f64; cases[j]: u32; effect[j] = Normal { mean: 0, cov: 1 }; cases[j] = Poisson { rate: (mean + effect[j]).exp() }; }
    }
    struct Trend {
        a, b: f64;  a = Normal { mean: 0, cov: 1e8 };  b = Normal { mean: 0, cov: 1 };
        plate i { given year[i]: f64; won[i]: bool; won[i] = Logistic { score: a + b * year[i] }; }
    }
    struct Skew { x: f64; x = Normal { mean: 0, cov: 1 }; won: bool; won = Probit { score: x }; }
    struct Calls {
        x: f64;  x = Flat;
        plate i { calls[i]: u32; calls[i] <- x = Poisson { rate: 2, weights: 1 }; }
    }
    struct Robust {
        x: f64;  x = Normal { mean: 0, cov: 9 };
        plate i { y[i]: f64; y[i] <- x = StudentT { dof: 3, mean: 0, weights: 1, cov: 1 }; }
    }
    struct Flock {
        birds: u32;  birds = Poisson { rate: 4 };
        mass: f64;   mass <- birds = Normal { mean: 0, weights: 2, cov: 4 };
    }
    struct Tanks {
        most: f64;  most = Gamma { shape: 0.001, rate: 0.001 };
        plate i { serial[i]: f64; serial[i] = Uniform { high: most }; }
    }
    struct Bounded { x, y: f64; x = Uniform { high: 4 }; y = Normal { mean: x.ln(), cov: 1 }; }
    struct Rooted { x, y: f64; x = Normal { mean: 1, cov: 1 }; y = Normal { mean: x.sqrt(), cov: 1 }; }
    struct Vague {
        h: f64;  h = Normal { mean: 0, cov: 1e12 };
        plate i { y[i]: f64; y[i] = Normal { mean: 0, cov: h.exp() }; }
    }
    struct Supports {
        chance: f64;  chance = Beta { a: 2, b: 3 };
        mix: [f64; 3];  mix = Dirichlet { alpha: [1, 2, 3] };
        tight: [[f64; 2]; 2];  tight = Wishart { dof: 4, scale: [[1.0, 0.5], [0.5, 1.0]] };
        a, b, c: bool;
        a = chance * chance;  b = mix[0].powi(2);  c = (-tight[0][0]).exp();
    }
}

#[test]
fn weights_that_are_almost_collinear_mix_well() -> Result<(), Error> {
    let year = [2000.0, 2001.0, 2002.0, 2003.0, 2004.0, 2005.0];
    let won = [false, true, false, true, true, true];
    let belief = Trend::new().marginals_with(Gibbs::default().draws(4096), &Trend::evidence(year).won(won))?;
    // In terms of the score in the first year.
    let ln_weight = |first: f64, b: f64| {
        let ln_chance = |i: usize| -((first + b * i as f64) * if won[i] { -1.0 } else { 1.0 }).exp().ln_1p();
        ln_normal(first - 2000.0 * b, 0.0, 1e8) + ln_normal(b, 0.0, 1.0) + (0..6).map(ln_chance).sum::<f64>()
    };
    let terms = grid(-15.0, 15.0, 150).flat_map(|first| grid(-5.0, 6.0, 150).map(move |b| (b, ln_weight(first, b))));
    let (mean, deviation) = moments(terms);
    assert_within(belief.b().mean, mean, &belief.quality, ("b", 0), deviation / 2.0);
    Ok(())
}

#[test]
fn a_normal_under_a_probit_is_skew_normal() -> Result<(), Error> {
    let belief = Skew::new().marginals_with(quick(), &Skew::evidence().won(false))?;
    assert_within(belief.x().mean, -std::f64::consts::PI.sqrt().recip(), &belief.quality, ("x", 0), 0.3);
    Ok(())
}

#[test]
fn counts_bound_a_flat_prior_unless_all_are_zero() -> Result<(), Error> {
    let belief = Calls::new().marginals_with(quick(), &Calls::evidence().calls([700, 900]))?;
    let (mean, deviation) = moments(grid(5.0, 7.0, 1000).map(|x| (x, 1600.0 * x - 4.0 * x.exp())));
    assert_within(belief.x().mean, mean, &belief.quality, ("x", 0), deviation);

    let unbounded = Calls::new().marginals_with(quick(), &Calls::evidence().calls([0, 0])).unwrap_err();
    assert!(unbounded.to_string().contains("nothing bounds `x`"), "{unbounded}");
    Ok(())
}

#[test]
fn a_hidden_real_under_a_student_t_is_served_by_every_call() -> Result<(), Error> {
    let (model, y) = (Robust::new(), [1.0, 2.0, 9.0]);
    let seen = Robust::evidence().y(y);
    let refusal = model.marginals(&seen).unwrap_err().to_string();
    assert!(refusal.contains("`Gibbs`"), "{refusal}");

    let ln_weight =
        |x: f64| ln_normal(x, 0.0, 9.0) - 2.0 * y.iter().map(|y| ((y - x).powi(2) / 3.0).ln_1p()).sum::<f64>();
    let (mean, deviation) = moments(grid(-20.0, 20.0, 2000).map(|x| (x, ln_weight(x))));
    let belief = model.marginals_with(quick(), &seen)?;
    assert_within(belief.x().mean, mean, &belief.quality, ("x", 0), deviation);
    assert!((model.samples_with(quick(), &seen)?.marginals()?.x().mean - belief.x().mean).abs() < 1e-12);

    let best = model.map_with(quick(), &seen)?;
    assert!(grid(-20.0, 20.0, 2000).all(|x| ln_weight(x) < ln_weight(best.state.x) + 1e-3));
    assert!((best.answer.ln_score - model.ln_score(&best.state)?).abs() < 1e-9);

    let of_chain = quick().chain(&model, &seen)?.take(2000).map(|state| state.x).sum::<f64>() / 2000.0;
    assert!((of_chain - mean).abs() < 0.15 * deviation);
    Ok(())
}

#[test]
fn a_hidden_count_may_have_children() -> Result<(), Error> {
    let belief = Flock::new().marginals_with(quick(), &Flock::evidence().mass(19.0))?;
    let ln_prior = |birds: u32| (1..=birds).map(|count| (4.0 / f64::from(count)).ln()).sum::<f64>();
    let terms = (0..50).map(|birds| (f64::from(birds), ln_prior(birds) + ln_normal(19.0, 2.0 * f64::from(birds), 4.0)));
    let (mean, deviation) = moments(terms);
    assert_within(belief.birds().mean, mean, &belief.quality, ("birds", 0), deviation);
    assert_eq!(belief.modes().birds, 9);
    Ok(())
}

#[test]
fn a_chain_finds_a_start_where_the_priors_mean_is_impossible() -> Result<(), Error> {
    let belief = Tanks::new().marginals_with(quick(), &Tanks::evidence().serial([310.0, 20.0, 150.0, 270.0, 90.0]))?;
    let (mean, deviation) = moments(grid(310.0, 1e4, 20_000).map(|x| (x, -5.999 * x.ln() - 0.001 * x)));
    assert_within(belief.most().mean, mean, &belief.quality, ("most", 0), deviation);
    Ok(())
}

#[test]
fn a_field_is_an_error_only_where_its_parents_are_possible() -> Result<(), Error> {
    let belief = Bounded::new().marginals_with(quick(), &Bounded::evidence().y(-1.0))?;
    let (mean, deviation) = moments(grid(0.0, 4.0, 4000).map(|x| (x, ln_normal(-1.0, x.ln(), 1.0))));
    assert_within(belief.x().mean, mean, &belief.quality, ("x", 0), deviation);

    let error = Rooted::new().marginals_with(quick(), &Rooted::evidence().y(0.5)).unwrap_err().to_string();
    assert!(error.contains("not a number") && error.contains("`y"), "{error}");
    Ok(())
}

#[test]
fn overflow_far_out_is_only_a_density_of_zero() -> Result<(), Error> {
    let belief = Vague::new().marginals_with(quick(), &Vague::evidence().y([1e100, -2e100]))?;
    let (mean, deviation) = moments(grid(440.0, 500.0, 2000).map(|h| (h, -h - 2.5e200 * (-h).exp())));
    assert_within(belief.h().mean, mean, &belief.quality, ("h", 0), deviation);
    Ok(())
}

#[test]
fn probabilities_and_matrices_move_inside_their_supports() -> Result<(), Error> {
    let belief = Supports::new().marginals_with(quick(), &Supports::evidence().a(true).b(true).c(true))?;
    assert_within(belief.chance().mean, 4.0 / 7.0, &belief.quality, ("chance", 0), 0.1);
    assert_within(belief.mix().mean[1], 2.0 / 8.0, &belief.quality, ("mix", 1), 0.1);
    // The inverse of the scale gains 2 in its corner, so the scale becomes [[4, 2], [2, 10]] / 12.
    for (index, scale) in [4.0, 2.0, 2.0, 10.0].into_iter().enumerate() {
        assert_within(belief.tight().mean[[index / 2, index % 2]], scale / 3.0, &belief.quality, ("tight", index), 1.0);
    }
    Ok(())
}

#[test]
fn effects_follow_the_mean_that_they_are_added_to() {
    // Counts this large pin each sum to its ln, so the mean is that of 40 readings with a variance of 1.
    let cases: Vec<u32> = (0..40).map(|j| 50_000_000 + 1_000_000 * j).collect();
    let expected = cases.iter().map(|&count| f64::from(count).ln()).sum::<f64>() / 40.01;
    let belief = Wards::new().marginals_with(quick().burn_in(500), &Wards::evidence().cases(cases)).unwrap();
    assert_within(belief.mean().mean, expected, &belief.quality, ("mean", 0), 40_f64.sqrt().recip());
    assert!((belief.mean().cov * 40.01 - 1.0).abs() < 0.2, "{}", belief.mean().cov);
}
