//! No prior.

use gpm::prelude::*;

use super::{assert_mean, assert_near, assert_says, random};

model! {
    struct Alone { x: f64; x = Flat; }
    struct Mean { mu: f64; mu = Flat; plate i { y[i]: f64; y[i] <- mu = Normal { mean: 0, weights: 1, cov: 4 }; } }
    struct Sum { x: [f64; 2]; y: f64; x = Flat; y <- x = Normal { mean: 0, weights: [1, 1], cov: 1 }; }
    struct Level {
        plate t {
            x[t], y[t]: f64;
            x[0] = Flat;
            x[t] <- x[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
            y[t] <- x[t] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }
    struct Each { plate t { x[t], y[t]: f64; x[t] = Flat; y[t] <- x[t] = Normal { mean: 0, weights: 2, cov: 1 }; } }
    struct Line { plate i { x[i], y[i]: f64; x[i] = Flat; y[i] <- x[i]; } }
    struct Noise { mu: f64; mu = Flat; plate i { y[i]: f64; y[i] <- mu ~ Normal { mean: 0, weights: 1 }; } }
}

const UNBOUNDED: &str = "has no proper distribution: a `Flat` prior";

#[test]
fn observed_it_has_a_density_of_one() {
    assert_eq!(Alone::new().ln_evidence(&Alone::evidence().x(3.0)).unwrap(), 0.0);
    let seen = Each::evidence().x(vec![1.0; 300]).y(vec![2.0; 300]);
    assert_near(Each::new().ln_evidence(&seen).unwrap(), -150.0 * std::f64::consts::TAU.ln(), 1e-10);
    assert_eq!(Alone::from_params(Alone::new().params()).unwrap().params(), Alone::new().params());
}

#[test]
fn a_mean_without_a_prior_is_the_average() {
    let seen = Mean::evidence().y([1.0, 5.0]);
    let belief = Mean::new().marginals(&seen).unwrap();
    assert_near(belief.mu().mean, 3.0, 1e-14);
    assert_near(belief.mu().cov, 2.0, 1e-14);
    // What is left is the density of the difference, which is N(0, 8).
    assert_near(Mean::new().ln_evidence(&seen).unwrap(), -1.0 - 0.5 * (8.0 * std::f64::consts::TAU).ln(), 1e-14);
    let random = &mut random();
    assert_mean((0..500).map(|_| Mean::new().sample(&seen, random).unwrap().mu), 3.0, 2.0);
    assert_mean([Mean::new().marginals_with(Gibbs::default(), &seen).unwrap().mu().mean].into_iter(), 3.0, 2e-3);
}

#[test]
fn a_chain_may_start_anywhere() {
    let model = Level::new();
    let belief = model.marginals(&Level::evidence().y([Some(1.0), Some(4.0), None])).unwrap();
    assert_near(belief.x().mean[0], 2.0, 1e-14);
    assert_near(belief.x().cov[2], 5.0 / 3.0, 1e-14);
    let late = model.marginals(&Level::evidence().y([None, Some(4.0)])).unwrap();
    assert_near(late.x().cov[0], 2.0, 1e-14);
    let mut filter = model.filter();
    assert_near(filter.step(&Level::step().y(1.0)).unwrap().x().cov, 1.0, 1e-14);
    assert_near(filter.step(&Level::step().y(4.0)).unwrap().x().mean, 3.0, 1e-14);
    assert_near(model.forecast(&Level::evidence().y([1.0, 4.0]), 1).unwrap().y().cov[0], 8.0 / 3.0, 1e-14);
    assert_near(Each::new().marginals(&Each::evidence().y(vec![3.0; 300])).unwrap().x().mean[299], 1.5, 1e-14);
}

#[test]
fn what_nothing_bounds_is_named() {
    assert_says(Alone::new().marginals(&Alone::evidence()), &format!("`x` {UNBOUNDED}"));
    assert_says(Alone::new().sample(&Alone::evidence(), &mut random()), &format!("`x` {UNBOUNDED}"));
    assert_says(Alone::new().map(&Alone::evidence()), UNBOUNDED);
    assert_says(Alone::new().marginals_with(Gibbs::default(), &Alone::evidence()), UNBOUNDED);
    assert_says(Alone::new().marginals_with(LikelihoodWeighting::default(), &Alone::evidence()), UNBOUNDED);
    assert_says(Mean::new().marginals(&Mean::evidence().shape([2])), UNBOUNDED);
    assert_says(Sum::new().marginals(&Sum::evidence().y(1.0)), &format!("`x` {UNBOUNDED}"));
    assert_says(Sum::new().ln_evidence(&Sum::evidence().y(1.0)), UNBOUNDED);
    assert_says(Level::new().marginals(&Level::evidence().shape([3])), UNBOUNDED);
    assert_says(Level::new().filter().step(&Level::step()), UNBOUNDED);
    let gapped = Each::evidence().y([Some(1.0), None, Some(2.0)]);
    assert_says(Each::new().marginals(&gapped), &format!("[1]` {UNBOUNDED}"));
    assert_says(Each::new().sample(&gapped, &mut random()), UNBOUNDED);
    assert_says(Each::new().forecast(&Each::evidence().y([1.0]), 1), UNBOUNDED);
}

#[test]
fn other_factors_are_learned_beside_it() {
    let fit = Line::fit(&[Line::evidence().x([0.0, 1.0, 2.0]).y([1.0, 2.0, 5.0])]).unwrap();
    assert_near(fit.model.params().y.weights[[0, 0]], 2.0, 1e-12);
    assert_eq!(fit.free_parameters, 3);
    assert!(fit.standard_errors().unwrap().y.cov[[0, 0]].is_normal());
    // Integrating the mean out gives the restricted likelihood, whose variance divides by n - 1.
    let fit = Noise::fit(&[Noise::evidence().y([1.0, 2.0, 6.0])]).unwrap();
    assert_near(fit.model.params().y.cov[[0, 0]], 7.0, 1e-3);
    assert_near(fit.standard_errors().unwrap().y.cov[[0, 0]], 7.0, 1e-2);
}

#[test]
fn a_model_with_it_is_saved_and_printed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("level.json");
    Level::new().save(&path).unwrap();
    assert_near(Level::load(&path).unwrap().marginals(&Level::evidence().y([3.0])).unwrap().x().mean[0], 3.0, 1e-15);
    assert!(Network::load(&path).unwrap().to_declaration("Level").unwrap().contains("= Flat"));
}
