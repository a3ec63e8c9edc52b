//! The Wishart family.

use gpm::prelude::*;
use gpm::{Gamma, Wishart};

use super::{assert_mean, assert_near, assert_says, random};

model! {
    struct Tight { x: [[f64; 2]; 2]; x = Wishart { dof: 4, scale: [[2, 0.5], [0.5, 1]] }; }
    struct Thin { x: [[f64; 3]; 3]; x = Wishart { dof: 2.001, scale: 1 }; }
    struct Unknown { x: [[f64; 2]; 2]; x ~ Wishart; }
    struct KnownDof { x: [[f64; 2]; 2]; x ~ Wishart { dof: 4 }; }
    struct PartlyKnown { x: [[f64; 2]; 2]; x ~ Wishart { dof: 4, scale: [[_, 0], [0, _]] }; }
}

fn draws(count: usize) -> Vec<[[f64; 2]; 2]> {
    let random = &mut random();
    let model = Tight::new();
    (0..count).map(|_| model.sample(&Tight::evidence(), random).unwrap().x).collect()
}

#[test]
fn the_density_has_its_closed_form() {
    // det x = 5, det scale = 1.75, trace(scale⁻¹ x) = 6 / 1.75 and Γ₂(2) = π / 2.
    let expected = (5_f64.sqrt() * (-3.0 / 1.75_f64).exp() / (16.0 * 1.75 * 1.75 * std::f64::consts::FRAC_PI_2)).ln();
    let x = [[3.0, 1.0], [1.0, 2.0]];
    assert_near(Wishart::new(4.0, [[2.0, 0.5], [0.5, 1.0]]).ln_density(x), expected, 1e-14);
    assert_near(Tight::new().ln_evidence(&Tight::evidence().x(x)).unwrap(), expected, 1e-14);
    assert_near(Wishart::new(3.0, 0.25).ln_density(0.7), Gamma { shape: 1.5, rate: 2.0 }.ln_density(0.7), 1e-14);
}

#[test]
fn a_value_must_be_whole_symmetric_and_positive_definite() {
    let ln_evidence = |x: [[f64; 2]; 2]| Tight::new().ln_evidence(&Tight::evidence().x(x));
    assert_says(ln_evidence([[3.0, 1.0], [0.0, 2.0]]), "`x` is not symmetric");
    assert_says(ln_evidence([[3.0, f64::NAN], [f64::NAN, 2.0]]), "`x` is missing only some");
    assert_eq!(ln_evidence([[1.0, 1.0], [1.0, 1.0]]).unwrap(), f64::NEG_INFINITY);
}

#[test]
fn too_few_degrees_of_freedom_are_refused() {
    let mut params = Tight::new().params();
    params.x.dof = 1.0;
    assert_says(Tight::from_params(params), "`dof` must be above 1");
}

#[test]
fn draws_have_the_moments_of_the_law() {
    let draws = draws(4000);
    assert_mean(draws.iter().map(|x| x[0][0]), 8.0, 32.0);
    assert_mean(draws.iter().map(|x| x[0][1]), 2.0, 9.0);
    assert_mean(draws.iter().map(|x| x[1][1]), 4.0, 8.0);
    // The determinant is det scale times independent χ² of 4 and 3 degrees of freedom.
    assert_mean(draws.iter().map(|x| (x[0][0] * x[1][1] - x[0][1] * x[1][0]) / 1.75), 12.0, 216.0);
    assert_eq!(Tight::new().params().x.var()[[0, 1]], 9.0);
    assert_eq!(Tight::new().marginals(&Tight::evidence()).unwrap().x().var[[0, 1]], 9.0);
}

#[test]
fn a_draw_with_barely_enough_freedom_is_possible() {
    let random = &mut random();
    let model = Thin::new();
    for _ in 0..200 {
        assert!(model.ln_prob(&model.sample(&Thin::evidence(), random).unwrap()).unwrap().is_finite());
    }
}

#[test]
fn under_a_known_dof_the_scale_is_the_mean_over_it() {
    let draws = draws(200);
    let mean = |i: usize, j: usize| draws.iter().map(|x| x[i][j]).sum::<f64>() / 800.0;
    let fit = KnownDof::fit(&draws.iter().map(|&x| KnownDofState { x }).collect::<Vec<_>>()).unwrap();
    assert_near(fit.model.params().x.scale[[0, 1]], mean(0, 1), 1e-12);
    let error = ((mean(0, 1).powi(2) + mean(0, 0) * mean(1, 1)) / 800.0).sqrt();
    assert_near(fit.standard_errors().unwrap().x.scale[[0, 1]], error, 1e-3 * error);
    assert_eq!(fit.free_parameters, 3);

    let fit = PartlyKnown::fit(&draws.iter().map(|&x| PartlyKnownState { x }).collect::<Vec<_>>()).unwrap();
    assert_near(fit.model.params().x.scale[[0, 0]], mean(0, 0), 1e-4);
    assert_eq!(fit.model.params().x.scale[[0, 1]], 0.0);
}

#[test]
fn the_learned_dof_is_the_most_likely() {
    let draws = draws(500);
    let fit = Unknown::fit(&draws.iter().map(|&x| UnknownState { x }).collect::<Vec<_>>()).unwrap();
    let law = fit.model.params().x;
    // The best scale for any dof keeps the mean.
    let profile = |dof: f64| draws.iter().map(|&x| Wishart::new(dof, law.mean() / dof).ln_density(x)).sum::<f64>();
    let [below, here, above] = [-1e-3, 0.0, 1e-3].map(|step| profile(law.dof + step));
    assert_near((above - below) / 2e-3, 0.0, 1e-4);
    let error = 1e-3 / (2.0 * here - above - below).sqrt();
    assert_near(fit.standard_errors().unwrap().x.dof, error, 1e-3 * error);
    assert_near(law.dof, 4.0, 5.0 * error);
}
