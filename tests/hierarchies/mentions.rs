//! A value that mentions a random variable means what its arrow, or the closed form, does.

use gpm::prelude::*;

use crate::support::{assert_all_close, assert_close, assert_fails_with, assert_near};

const MU: f64 = 1.5;
const RHO: f64 = 0.8;
const MOVE: [[f64; 2]; 2] = [[1.0, 0.5], [0.0, 0.9]];

fn ln_normal(x: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * ((x - mean).powi(2) / variance + (std::f64::consts::TAU * variance).ln())
}

model! {
    struct LawnByMentions {
        rain, sprinkler, wet, slips: bool;
        given summer: bool;
        rain = if summer { 0.1 } else { 0.4 };
        sprinkler = if rain { 0.01 } else { 0.4 };
        wet <- sprinkler = { true => if rain { 0.99 } else { 0.9 }, false => if rain && !summer { 0.8 } else { 0 } };
        slips <- wet = if matches!((wet, rain), (true, true)) { 0.3 } else { 0.05 };
    }

    struct LawnByArrows {
        rain, sprinkler, wet, slips: bool;
        given summer: bool;
        rain <- summer = [0.4, 0.1];
        sprinkler <- rain = [0.4, 0.01];
        wet <- summer, rain, sprinkler = { (_, true, true) => 0.99, (_, false, true) => 0.9, (false, true, false) => 0.8, _ => 0 };
        slips <- rain, wet = { (true, true) => 0.3, _ => 0.05 };
    }
}

#[test]
fn a_mentioned_state_is_a_parent() {
    for summer in [false, true] {
        let found = LawnByMentions::new().marginals(&LawnByMentions::evidence(summer).slips(true)).unwrap();
        let expected = LawnByArrows::new().marginals(&LawnByArrows::evidence(summer).slips(true)).unwrap();
        assert_close(found.rain()[true], expected.rain()[true]);
        assert_close(found.sprinkler()[true], expected.sprinkler()[true]);
        assert_close(found.ln_score(), expected.ln_score());
    }
}

fn level(high: bool) -> f64 {
    if high { 0.9 } else { 0.2 }
}

model! {
    struct NoMentions {
        level, high: bool;
        grade: enum Grade { low, high };
        a, b: bool;
        level = 0.5;
        high = 0.5;
        grade = high;
        a = level(true);
        b = { let high = false; level(high) };
        assert independent(grade, high);
        assert independent(a, level);
        assert independent(b, high);
    }

    struct OwnMembers {
        a, b: bool;
        clique(a, b) = if a == b { 3 } else { 1 };
        clique(a) = |a| if a { 2 } else { 1 };
    }
}

#[test]
fn states_functions_and_bound_names_are_no_mentions() {
    let belief = NoMentions::new().marginals(&NoMentions::evidence()).unwrap();
    assert_all_close(&[belief.grade()[Grade::high], belief.a()[true], belief.b()[true]], &[1.0, 0.9, 0.2]);
}

#[test]
fn a_clique_may_name_its_own_states() {
    assert_close(OwnMembers::new().marginals(&OwnMembers::evidence()).unwrap().b()[true], 7.0 / 12.0);
}

model! {
    struct DriftByMentions { plate t {
        given push[t]: f64;
        h[t], y[t]: f64;
        h[0] = Normal { mean: MU, precision: 0.5 };
        h[t] = Normal { mean: MU + RHO * (h[t - 1] - MU) + push[t], precision: 4 };
        y[t] = Normal { mean: -h[t] / 2 + 1, cov: 0.3 };
    } }

    struct DriftByWeights { plate t {
        given push[t]: f64;
        h[t], y[t]: f64;
        h[0] = Normal { mean: MU, cov: 2 };
        h[t] <- h[t - 1] = Normal { mean: MU - RHO * MU + push[t], weights: RHO, cov: 0.25 };
        y[t] <- h[t] = Normal { mean: 1, weights: -0.5, cov: 0.3 };
    } }
}

#[test]
fn an_affine_mean_smooths_and_filters_as_its_weights_do() {
    let (push, y) = ([0.0, 0.3, -0.2, 0.1], [0.2, -0.4, 0.9, 0.1]);
    let found = DriftByMentions::new().marginals(&DriftByMentions::evidence(push).y(y)).unwrap();
    let expected = DriftByWeights::new().marginals(&DriftByWeights::evidence(push).y(y)).unwrap();
    assert_all_close(&found.h().mean.to_vec(), &expected.h().mean.to_vec());
    assert_close(found.ln_score(), expected.ln_score());

    let mut by_mentions = DriftByMentions::new().filter();
    let mut by_weights = DriftByWeights::new().filter();
    for (push, y) in push.into_iter().zip(y) {
        let found = by_mentions.step(&DriftByMentions::step(push).y(y)).unwrap();
        let expected = by_weights.step(&DriftByWeights::step(push).y(y)).unwrap();
        assert_all_close(&[found.h().mean, found.h().cov], &[expected.h().mean, expected.h().cov]);
    }
}

#[test]
fn coefficients_are_stored_though_the_constant_reads_a_given() {
    assert_eq!(DriftByMentions::new().params().h.weights, DriftByWeights::new().params().h.weights);
}

model! {
    struct TrackByMentions { plate t {
        x[t], echo[t]: [f64; 2];
        range[t]: f64;
        x[0] = Normal { mean: 0, precision: [[2, 1], [1, 1]] };
        x[t] = DiagonalNormal { mean: dot(MOVE, x[t - 1]), precision: [10, 5] };
        echo[t] = Normal { mean: [x[t][1], 2 * x[t][0] + 1] + dot(x[t], MOVE), cov: 1 };
        range[t] = Normal { mean: dot([3, 4], x[t]), cov: 1 };
    } }

    struct TrackByWeights { plate t {
        x[t], echo[t]: [f64; 2];
        range[t]: f64;
        x[0] = Normal { mean: 0, cov: [[1, -1], [-1, 2]] };
        x[t] <- x[t - 1] = DiagonalNormal { mean: 0, weights: MOVE, cov: [0.1, 0.2] };
        echo[t] <- x[t] = Normal { mean: [0, 1], weights: [[1, 1], [2.5, 0.9]], cov: 1 };
        range[t] <- x[t] = Normal { mean: 0, weights: [3, 4], cov: 1 };
    } }
}

#[test]
fn coordinates_arrays_and_products_become_weights() {
    let (found, expected) = (TrackByMentions::new().params(), TrackByWeights::new().params());
    assert_all_close(found.x_0.cov.as_slice().unwrap(), expected.x_0.cov.as_slice().unwrap());
    assert_eq!((found.x, found.echo, found.range), (expected.x, expected.echo, expected.range));
}

#[test]
fn an_affine_mean_forecasts_as_its_weights_do() {
    let range = [1.0, 2.5, 3.0];
    let found = TrackByMentions::new().forecast(&TrackByMentions::evidence().range(range), 3).unwrap();
    let expected = TrackByWeights::new().forecast(&TrackByWeights::evidence().range(range), 3).unwrap();
    assert_all_close(&found.range().mean.to_vec(), &expected.range().mean.to_vec());
    assert_all_close(&found.range().cov.to_vec(), &expected.range().cov.to_vec());
}

model! {
    struct MemoryByMentions { param rho: f64; param noise: Positive; plate t {
        h[t], y[t]: f64;
        h[0] = Normal { mean: 0, cov: 1 };
        h[t] = Normal { mean: rho * h[t - 1], precision: 1 / noise };
        y[t] = Normal { mean: h[t], cov: 0.1 };
    } }

    struct MemoryByWeights { param rho: f64; param noise: Positive; plate t {
        h[t], y[t]: f64;
        h[0] = Normal { mean: 0, cov: 1 };
        h[t] <- h[t - 1] = Normal { mean: 0, weights: rho, cov: noise };
        y[t] <- h[t] = Normal { mean: 0, weights: 1, cov: 0.1 };
    } }
}

#[test]
fn params_in_an_affine_mean_are_learned_as_in_weights() {
    let y: Vec<f64> = (0..60).map(|t| (0.3 * f64::from(t)).sin() + 0.5 * (2.1 * f64::from(t * t)).sin()).collect();
    let found = MemoryByMentions::fit(&[MemoryByMentions::evidence().y(&y)]).unwrap().model.params();
    let expected = MemoryByWeights::fit(&[MemoryByWeights::evidence().y(&y)]).unwrap().model.params();
    assert_near(&[found.rho, found.noise], &[expected.rho, expected.noise], 1e-6);
}

model! {
    struct Intercepts {
        plate j in 2 { level[j]: f64; level[j] = Normal { mean: 0, cov: 100 }; }
        plate i { given county[i]: 0..2; given x[i]: f64; y[i]: f64; y[i] <- x[i] ~ Normal { mean: level[county[i]] }; }
    }
}

#[test]
fn written_parents_keep_weights_to_learn() {
    let (level, county) = ([1.0, -2.0], [0, 1, 0, 1, 1, 0]);
    let (x, y) = ([0.5, 1.0, -1.0, 2.0, 0.0, 1.5], [2.1, 0.3, -1.2, 1.8, -2.2, 4.1]);
    let residuals: Vec<f64> = (0..6).map(|i| y[i] - level[county[i]]).collect();
    let slope = (0..6).map(|i| x[i] * residuals[i]).sum::<f64>() / x.iter().map(|x| x * x).sum::<f64>();
    let variance = (0..6).map(|i| (residuals[i] - slope * x[i]).powi(2)).sum::<f64>() / 6.0;

    let fitted = Intercepts::fit(&[Intercepts::evidence(county, x).level(level).y(y)]).unwrap().model.params().y;
    assert_near(&[fitted.weights[[0, 0]], fitted.weights[[0, 1]], fitted.cov[[0, 0]]], &[1.0, slope, variance], 1e-5);
}

model! {
    struct Switched {
        z, loud: bool;
        m0, m1, t0, t1, u: f64;
        by_arms, by_axis, by_state, mixed, opaque: f64;
        z = 0.3;
        loud = 0.6;
        m0 = Normal { mean: 0, cov: 1 };
        m1 = Normal { mean: 0, cov: 1 };
        u = Normal { mean: 0, cov: 1 };
        t0 = Gamma { shape: 1, rate: 1 };
        t1 = Gamma { shape: 1, rate: 1 };
        by_arms <- z = { false => Normal { mean: m0, precision: t0 }, true => Normal { mean: m1 + 1, cov: 9 } };
        by_axis <- z = Normal { mean: [m0, m1], precision: [2 * t0, t1 / 2] };
        by_state <- z = Normal { mean: if loud { m1 } else { m0 + if z { 1 } else { 0 } }, cov: [1, 4] };
        mixed <- m0, u = Normal { mean: 2 * m0, weights: 3, precision: t1 };
        opaque = Normal { mean: m0 * m1, cov: m0.exp() };
    }
}

#[test]
fn each_spelling_of_a_field_has_the_density_that_it_reads_as() {
    let [m0, m1, t0, t1, u, x] = [0.4, -1.1, 2.0, 0.5, 0.7, 0.25];
    let priors = [m0, m1, u].map(|value| ln_normal(value, 0.0, 1.0)).iter().sum::<f64>() - t0 - t1;
    let seen = Switched::evidence().m0(m0).m1(m1).t0(t0).t1(t1).u(u);
    let seen = seen.by_arms(x).by_axis(x).by_state(x).mixed(x).opaque(x);
    let joint = |z: bool, loud: bool| {
        let by_arms = if z { ln_normal(x, m1 + 1.0, 9.0) } else { ln_normal(x, m0, 1.0 / t0) };
        let by_axis = if z { ln_normal(x, m1, 2.0 / t1) } else { ln_normal(x, m0, 0.5 / t0) };
        let by_state = ln_normal(x, if loud { m1 } else { m0 + f64::from(z) }, if z { 4.0 } else { 1.0 });
        let others = ln_normal(x, 2.0 * m0 + 3.0 * u, 1.0 / t1) + ln_normal(x, m0 * m1, m0.exp());
        let chance = if z { 0.3 } else { 0.7 } * if loud { 0.6 } else { 0.4 };
        chance * (priors + by_arms + by_axis + by_state + others).exp()
    };
    let total = joint(false, false) + joint(false, true) + joint(true, false) + joint(true, true);
    assert_close(Switched::new().ln_evidence(&seen).unwrap(), total.ln());
}

model! {
    struct Rows {
        p, q: f64;
        share: [f64; 3];
        rain, wet, listed, dry, alarm: bool;
        pick: 0..3;
        side: 0..2;
        p = Beta { a: 1, b: 1 };
        q = Beta { a: 1, b: 1 };
        share = Dirichlet { alpha: 1 };
        rain = 0.3;
        wet <- rain = { true => p, false => 0.1 };
        listed <- rain = [p, q];
        dry = 1.0 - p;
        alarm <- rain = NoisyOr { leak: q, rain: p };
        pick <- rain = |rain| if rain { share } else { [0.5, 0.25, _] };
        side = [p, 1.0 - p];
    }
}

#[test]
fn a_row_may_be_a_variable_or_be_computed_from_one() {
    let (p, q) = (0.8, 0.35);
    let belief = Rows::new().marginals(&Rows::evidence().p(p).q(q).share([0.1, 0.2, 0.7])).unwrap();
    assert_close(belief.wet()[true], 0.3 * p + 0.7 * 0.1);
    assert_close(belief.listed()[true], 0.7 * p + 0.3 * q);
    assert_close(belief.dry()[true], 1.0 - p);
    assert_close(belief.alarm()[false], (1.0 - q) * (0.7 + 0.3 * (1.0 - p)));
    assert_close(belief.pick()[2], 0.3 * 0.7 + 0.7 * 0.25);
    assert_close(belief.side()[0], p);
}

model! {
    struct Products {
        size d;
        w: [f64; d];
        tight: [[f64; d]; d];
        lambda: f64;
        w = Normal { mean: 0, cov: 1 };
        tight = Wishart { dof: 4, scale: 1 };
        lambda = Gamma { shape: 1, rate: 1 };
        plate i {
            given x[i]: [f64; d];
            given group[i]: 0..d;
            given sure[i]: [[f64; d]; d];
            given exposure[i]: f64;
            linear[i], bent[i]: f64;
            near[i], far[i]: [f64; d];
            events[i]: u32;
            chosen[i]: bool;
            linear[i] = Normal { mean: dot(w, x[i]) + w[group[i]], cov: 1 };
            bent[i] = Normal { mean: dot(w, x[i]).tanh() + dot(dot(sure[i], w), w), cov: 1 };
            near[i] = Normal { mean: w, precision: 2 * tight };
            far[i] = Normal { mean: 0, precision: lambda * sure[i] };
            events[i] = Poisson { rate: lambda * exposure[i] };
            chosen[i] = Logistic { score: dot(x[i], w) - 1 };
        }
    }
}

#[test]
fn fields_read_vectors_and_matrices_of_any_size() {
    let seen = Products::evidence([[2.0, -1.0]], [1], [[[2.0, 1.0], [1.0, 1.0]]], [3.0]);
    let seen = seen.w([0.5, 0.25]).tight([[1.0, 0.5], [0.5, 0.5]]).lambda(4.0);
    let belief = Products::new(ProductsSizes { d: 2 }).unwrap().marginals(&seen).unwrap();
    assert_close(belief.linear().mean[0], 1.0);
    assert_close(belief.bent().mean[0], 0.75_f64.tanh() + 0.8125);
    assert_all_close(&belief.near().cov.iter().copied().collect::<Vec<_>>(), &[1.0, -1.0, -1.0, 2.0]);
    assert_all_close(&belief.far().cov.iter().copied().collect::<Vec<_>>(), &[0.25, -0.25, -0.25, 0.5]);
    assert_close(belief.events().mean[0], 12.0);
    assert_close(belief.chosen()[[0, 1]], 1.0 / (1.0 + 0.25_f64.exp()));
}

model! {
    struct Indefinite { size d; x: [f64; 2]; x = Normal { mean: 0, precision: [[1, d as f64], [d as f64, 1]] }; }
    struct Mismatched { size d; w: [f64; d]; y: f64; w = Normal { mean: 0, cov: 1 }; y = Normal { mean: w[2] + dot(w, [1, 2, 3]), cov: 1 }; }
    struct OnlyOutcomes { given keen: bool; tries, wins: bool; tries = 0.5; wins = Logistic { score: if keen && tries { 1 } else { 0 } }; }
}

#[deny(unused_variables)]
mod by_closure {
    use crate::support::assert_close;

    gpm::model! {
        struct Levels {
            z: 0..3;
            mu, y: f64;
            z = [0.2, 0.3, 0.5];
            mu = Normal { mean: 2, cov: 1 };
            y <- z = |z| { let gain = z as f64; Normal { mean: gain * mu, precision: 1 } };
        }
    }

    #[test]
    fn a_closure_may_bind_what_only_one_field_reads() {
        assert_close(Levels::new().marginals(&Levels::evidence()).unwrap().y().mean, 2.0 * 1.3);
    }
}

#[test]
fn a_precision_must_be_positive_definite() {
    for d in [1, 2] {
        assert_fails_with(Indefinite::new(IndefiniteSizes { d }), &["in `x`", "`precision` is not positive"]);
    }
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    assert_fails_with(Mismatched::new(MismatchedSizes { d: 2 }), &["`mean`", "a vector of 2 has no coordinate 2"]);
    assert_fails_with(Mismatched::new(MismatchedSizes { d: 4 }), &["a vector of 4 and a vector of 3 have no `dot`"]);
}

#[test]
fn a_score_needs_no_real_variable() {
    let belief = OnlyOutcomes::new().marginals(&OnlyOutcomes::evidence(true)).unwrap();
    assert_close(belief.wins()[true], 0.25 + 0.5 / (1.0 + (-1.0_f64).exp()));
}
