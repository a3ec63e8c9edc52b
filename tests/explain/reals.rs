//! Models with reals and counts, against closed forms.

use std::f64::consts::{E, TAU};

use gpm::prelude::*;

use crate::support::{assert_all_close, assert_close, assert_fails_with};

model! {
    struct Gauges {
        depth, near, far, copy, other: f64;
        pair: [f64; 2];
        broken: bool;
        shaky: f64;
        depth = Normal { mean: 1, cov: 4 };
        near <- depth = Normal { mean: 0, weights: 1, cov: 1 };
        far <- depth = Normal { mean: 0, weights: 1, cov: 4 };
        copy <- depth = Normal { mean: 0, weights: 2, cov: 0 };
        other = Normal { mean: 0, cov: 1 };
        pair <- depth = Normal { mean: [0, 0], weights: [[1], [1]], cov: [[1, 0], [0, 1]] };
        broken = 0.1;
        shaky <- broken, depth = Normal { mean: 0, weights: 1, cov: [1, 100] };
    }

    struct Switched {
        high: bool;
        level, reading: f64;
        high = 0.25;
        level <- high = Normal { mean: [0, 4], cov: 1 };
        reading <- level = Normal { mean: 0, weights: 1, cov: 1 };
    }

    struct Quakes {
        plate t {
            active[t]: bool;
            count[t]: u32;
            active[0] = 0.5;
            active[t] <- active[t - 1] = [0.1, 0.8];
            count[t] <- active[t] = Poisson { rate: [2.5, 6.5] };
        }
    }

    struct Twice {
        given noise: f64;
        vague: f64;
        pair: [f64; 2];
        vague = Normal { mean: 0, cov: 1e6 };
        pair <- vague = Normal { mean: 0, weights: [1, 1], cov: noise };
    }

    struct Outbreak {
        begun: bool;
        cases: u32;
        begun = 0.5;
        cases <- begun = Poisson { rate: [1, 2e5] };
    }

    struct Crowds {
        busy: bool;
        east, west: u32;
        busy = 0.5;
        east <- busy = Poisson { rate: [1e6, 1.01e6] };
        west <- busy = Poisson { rate: [1e6, 1.01e6] };
    }

    struct Level {
        plate t {
            level[t], reading[t]: f64;
            level[0] = Normal { mean: 0, cov: 1 };
            level[t] <- level[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
            reading[t] <- level[t] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }
}

fn poisson(rate: f64, count: u32) -> f64 {
    (1..=count).fold((-rate).exp(), |p, k| p * rate / f64::from(k))
}

#[test]
fn jointly_gaussian_reals_have_a_closed_form() {
    let found = Gauges::new().information("depth", &Gauges::evidence().far(3.0)).unwrap();
    // Given `far`, the variance of `depth` is 2.
    assert_close(found.entropy, 0.5 * (TAU * E * 2.0).ln());
    assert_close(found.get("near").unwrap(), 0.5 * 3_f64.ln());
    assert_close(found.get("pair").unwrap(), 0.5 * 5_f64.ln());
    assert_eq!(found.get("copy").unwrap(), f64::INFINITY);
    assert_eq!([found.get("other").unwrap(), found.get("broken").unwrap()], [0.0; 2]);
    assert_fails_with(found.get("shaky"), &["`shaky`", "no closed form"]);

    let half_seen = Gauges::evidence().pair([1.0, f64::NAN]);
    assert_close(Gauges::new().information("pair", &half_seen).unwrap().get("depth").unwrap(), 0.5 * 1.8_f64.ln());
}

#[test]
fn a_mixture_has_no_closed_form_and_says_so() {
    let seen = Gauges::evidence().shaky(0.0);
    assert_fails_with(Gauges::new().information("near", &seen), &["`near`", "mixture"]);
    let found = Gauges::new().information("broken", &seen).unwrap();
    assert_eq!(found.get("other").unwrap(), 0.0);
    assert_eq!(found.variables.iter().filter(|row| row.nats.is_none() && row.note.is_some()).count(), 5);
}

#[test]
fn a_random_walk_tells_less_from_further_away() {
    let found = Level::new().information("level[0]", &Level::evidence().shape(4)).unwrap();
    for t in 1..4 {
        assert_close(found.get(&format!("level[{t}]")).unwrap(), 0.5 * (1.0 + 1.0 / f64::from(t)).ln());
        assert_close(found.get(&format!("reading[{t}]")).unwrap(), 0.5 * (1.0 + 1.0 / f64::from(t + 1)).ln());
    }
}

#[test]
fn findings_move_the_mean_of_a_real() {
    let impact = Gauges::new().impact("depth", &Gauges::evidence().near(6.0).far(3.0)).unwrap();
    assert_all_close(&impact.posterior, &[(0.25 + 6.0 + 0.75) / 1.5]);
    assert_eq!(impact.findings[0].finding, "near = 6");
    assert_all_close(impact.findings[0].without.as_ref().unwrap(), &[2.0]);
    assert_all_close(impact.findings[0].alone.as_ref().unwrap(), &[5.0]);
}

#[test]
fn hidden_reals_are_integrated_out_and_set_to_their_means() {
    let (model, seen) = (Switched::new(), Switched::evidence().reading(3.0));
    let density = |mean: f64| (-(3.0 - mean).powi(2) / 4.0).exp() / (2.0 * TAU).sqrt();
    let (high, low) = (0.25 * density(4.0), 0.75 * density(0.0));
    let listed: Vec<_> = model.best_states(&seen).unwrap().map(Result::unwrap).collect();
    assert_all_close(&listed.iter().map(|best| best.ln_score).collect::<Vec<_>>(), &[high.ln(), low.ln()]);
    assert_all_close(&listed.iter().map(|best| best.state.level).collect::<Vec<_>>(), &[3.5, 1.5]);

    let found = model.sensitivity("high", true, &seen).unwrap();
    let expected = density(4.0) * density(0.0) / (high + low).powi(2);
    assert_close(found.entry("high", 1).unwrap().derivative.unwrap(), expected);
    assert_eq!(found.other_factors(), ["level", "reading"]);
    assert_close(found.least_change(0.5).unwrap().unwrap().to, density(0.0) / (density(0.0) + density(4.0)));

    // With no discrete variable there is one state.
    assert_eq!(Level::new().best_states(&Level::evidence().reading([1.0, 2.0])).unwrap().count(), 1);
}

#[test]
fn a_hidden_count_is_at_its_mode() {
    let listed = Quakes::new().best_states(&Quakes::evidence().count([Some(7), None])).unwrap().top(9).unwrap().states;
    let counts: Vec<_> = listed.iter().map(|ranked| ranked.state.count[1]).collect();
    assert_eq!(counts, [6, 2, 2, 6]);
    assert_close(listed[0].ln_score, (0.5 * poisson(6.5, 7) * 0.8 * poisson(6.5, 6)).ln());
    assert_close(listed[1].ln_score, (0.5 * poisson(6.5, 7) * 0.2 * poisson(2.5, 2)).ln());
}

#[test]
fn the_information_of_a_count_is_summed_over_its_values() {
    let term = |count: u32| {
        let given = [poisson(2.5, count), poisson(6.5, count)];
        given.iter().map(|p| 0.5 * p * (2.0 * p / (given[0] + given[1])).ln()).sum::<f64>()
    };
    let expected = (0..80).map(term).sum();
    let seen = Quakes::evidence().shape(2);
    assert_close(Quakes::new().information("active[0]", &seen).unwrap().get("count[0]").unwrap(), expected);
    assert_close(Quakes::new().information("count[0]", &seen).unwrap().get("active[0]").unwrap(), expected);
}

#[test]
fn precise_readings_of_a_vague_real_each_add_their_information() {
    for noise in [1e-3, 1e-6, 1e-9, 1e-14] {
        let seen = Twice::evidence(noise);
        let expected = 0.5 * (2e6 / noise).ln_1p();
        assert_close(Twice::new().information("vague", &seen).unwrap().get("pair").unwrap(), expected);
        let found = Twice::new().information("pair", &seen).unwrap();
        assert_close(found.get("vague").unwrap(), expected);
        assert_close(found.entropy, (TAU * E).ln() + 0.5 * (noise * (2e6 + noise)).ln());
    }
}

#[test]
fn a_vector_with_a_gap_is_a_finding() {
    let impact = Gauges::new().impact("depth", &Gauges::evidence().pair([6.0, f64::NAN]).far(3.0)).unwrap();
    assert_eq!(impact.findings.len(), 2);
    assert_eq!(impact.findings[0].finding, "pair = [6.0, NaN]");
    assert_all_close(impact.findings[0].without.as_ref().unwrap(), &[2.0]);
    assert_all_close(impact.findings[0].alone.as_ref().unwrap(), &[5.0]);
}

#[test]
fn a_count_whose_rates_are_far_apart_tells_all() {
    let found = Outbreak::new().information("begun", &Outbreak::evidence()).unwrap();
    assert_close(found.get("cases").unwrap(), 2_f64.ln());
}

#[test]
fn a_query_for_each_value_of_a_large_count_is_priced_first() {
    assert_fails_with(Crowds::new().information("east", &Crowds::evidence()), &["`east` has", "a query for each"]);
}
