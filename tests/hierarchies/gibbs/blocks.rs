//! Conjugate draws, alone and beside variables that have none.

use gpm::Error;
use gpm::prelude::*;

use super::{assert_within, grid, joint_states, ln_normal, ln_urn, moments, probability, quick};

model! {
    struct Gauge {
        level, sharpness: f64;
        level = Normal { mean: 1, precision: 0.5 * sharpness };
        sharpness = Gamma { shape: 3, rate: 2 };
        plate i { y[i]: f64; y[i] = Normal { mean: level, precision: sharpness }; }
    }
    struct Spread {
        mu, sigma: f64;
        mu = Normal { mean: 0, cov: 4 };
        sigma = Gamma { shape: 3, rate: 2 };
        plate j { effect[j], y[j]: f64;
                  effect[j] = Normal { mean: mu, cov: sigma * sigma };  y[j] = Normal { mean: effect[j], cov: 0.5 }; }
    }
    struct Weather {
        plate c in 2 { next[c]: [f64; 2]; next[c] = Dirichlet { alpha: [2.0 - c as f64, 1.0 + c as f64] }; }
        plate t {
            z[t]: 0..2;  z[0] = [1.0, 0.0];  z[t] = next[z[t - 1]];
            wet[t]: bool;  wet[t] <- z[t] = |z| if z == 1 { 0.9 } else { 0.0 };
        }
    }
    struct Herds {
        plate c in 2 { centre[c]: f64; centre[c] = Normal { mean: c as f64, cov: 1 }; }
        plate i { z[i]: 0..2; z[i] = [0.4, 0.6]; y[i]: f64; y[i] = Normal { mean: centre[z[i]], cov: 1 }; }
    }
    struct Pointer {
        pick: 0..2;  pick = [0.3, 0.7];
        plate c in 2 { lamp[c]: 0..2; lamp[c] = [0.6, 0.4]; }
        bias: f64;  bias = Beta { a: 2, b: 1 };
        plate i { seen[i]: bool; seen[i] = if lamp[pick] == 1 { bias * 0.9 } else { 0.1 }; }
    }
    struct Echo {
        sharpness, x, twice, y: f64;
        sharpness = Gamma { shape: 3, rate: 2 };
        x = Normal { mean: 0, cov: 1 };
        twice = Normal { mean: 2 * x, cov: 0 };
        y = Normal { mean: twice, precision: sharpness };
        later: bool;  later = Logistic { score: x };
    }
    struct Tight {
        tight: [[f64; 2]; 2];  tight = Wishart { dof: 5, scale: 0.5 };
        plate i { x[i]: [f64; 2]; x[i] = Normal { mean: 0, precision: tight }; }
    }
    struct Regimes {
        plate g in 2 { offset[g]: f64; offset[g] = Normal { mean: 0, cov: 1 }; }
        plate d { given group[d]: 0..2; plate n per d {
            z[d, n]: bool;  z[d, 0] = 0.3;  z[d, n] <- z[d, n - 1] = |z| if z { 0.8 } else { 0.3 };
            y[d, n]: f64;   y[d, n] <- z[d, n] = Normal { mean: offset[group[d]], cov: { true => 4, false => 0.5 } };
        } }
    }
}

#[test]
fn a_normal_and_the_precision_that_scales_it_have_the_normal_gamma_law() -> Result<(), Error> {
    let seen = Gauge::evidence().y([Some(2.0), Some(4.0), None]);
    // The strength is 2.5, the shape 4, and the rate 2 + (2 + 0.4 · 4) / 2.
    for gibbs in [quick(), quick().without_blocks()] {
        let belief = Gauge::new().marginals_with(gibbs, &seen)?;
        assert_within(belief.level().mean, 2.6, &belief.quality, ("level", 0), 0.3);
        assert_within(belief.sharpness().mean, 4.0 / 3.8, &belief.quality, ("sharpness", 0), 0.3);
        assert_within(belief.y().mean[2], 2.6, &belief.quality, ("y", 2), 0.5);
        assert!((belief.level().cov / (3.8 / 3.0 / 2.5) - 1.0).abs() < 0.2);
        assert!(belief.sharpness().law().is_none());
    }
    Ok(())
}

#[test]
fn normals_are_still_a_block_under_a_variance_that_is_not_conjugate() -> Result<(), Error> {
    let y = [3.0, -1.0, 2.0];
    let belief = Spread::new().marginals_with(quick(), &Spread::evidence().y(y))?;
    let ln_weight = |mu: f64, sigma: f64| {
        let ln_data: f64 = y.iter().map(|&y| ln_normal(y, mu, sigma * sigma + 0.5)).sum();
        ln_normal(mu, 0.0, 4.0) + 2.0 * sigma.ln() - 2.0 * sigma + ln_data
    };
    let points = || grid(-8.0, 8.0, 100).flat_map(|mu| grid(0.0, 10.0, 100).map(move |sigma| (mu, sigma)));
    let (mu, _) = moments(points().map(|(mu, sigma)| (mu, ln_weight(mu, sigma))));
    let (sigma, _) = moments(points().map(|(mu, sigma)| (sigma, ln_weight(mu, sigma))));
    assert_within(belief.mu().mean, mu, &belief.quality, ("mu", 0), 0.4);
    assert_within(belief.sigma().mean, sigma, &belief.quality, ("sigma", 0), 0.4);
    Ok(())
}

#[test]
fn a_chain_with_zeros_and_hidden_rows_has_its_posterior() -> Result<(), Error> {
    let wet = [false, true, false, false, true, false];
    let ln_weight = |z: &[usize]| {
        let chance = |(&z, wet): (&usize, bool)| if wet { [0.0, 0.9][z] } else { [1.0, 0.1][z] };
        f64::from(z[0] == 0).ln()
            + ln_urn(z.windows(2).map(|pair| (pair[0], pair[1])), |row| vec![2.0 - row as f64, 1.0 + row as f64])
            + z.iter().zip(wet).map(chance).map(f64::ln).sum::<f64>()
    };
    for gibbs in [quick(), quick().without_blocks()] {
        let belief = Weather::new().marginals_with(gibbs, &Weather::evidence().wet(wet))?;
        for t in 0..6 {
            let expected = probability(&joint_states(&[2; 6]), ln_weight, t, 1);
            assert_within(belief.z()[[t, 1]], expected, &belief.quality, ("z", 2 * t + 1), 0.15);
        }
    }
    Ok(())
}

/// ln of the density of values that share a normal mean, with these variances about it.
fn ln_shared(values: impl Iterator<Item = (f64, f64)>, mut mean: f64) -> f64 {
    let mut variance = 1.0;
    let observe = |(y, noise): (f64, f64)| {
        let ln = ln_normal(y, mean, variance + noise);
        mean += variance / (variance + noise) * (y - mean);
        variance *= noise / (variance + noise);
        ln
    };
    values.map(observe).sum()
}

#[test]
fn a_hidden_index_picks_among_hidden_normals() -> Result<(), Error> {
    let y = [-1.0, 0.5, 2.5, 2.0];
    let ln_weight = |z: &[usize]| {
        let of_herd = |herd: usize| ln_shared((0..4).filter(|&i| z[i] == herd).map(|i| (y[i], 1.0)), herd as f64);
        of_herd(0) + of_herd(1) + z.iter().map(|&z| f64::ln([0.4, 0.6][z])).sum::<f64>()
    };
    for gibbs in [quick(), quick().without_blocks()] {
        let belief = Herds::new().marginals_with(gibbs, &Herds::evidence().y(y))?;
        for i in 0..4 {
            let expected = probability(&joint_states(&[2; 4]), ln_weight, i, 1);
            assert_within(belief.z()[[i, 1]], expected, &belief.quality, ("z", 2 * i + 1), 0.3);
        }
    }
    Ok(())
}

#[test]
fn a_hidden_index_picks_among_hidden_states() -> Result<(), Error> {
    let belief = Pointer::new().marginals_with(quick(), &Pointer::evidence().seen([true, false]))?;
    // Under a lit lamp, E[0.9 b (1 - 0.9 b)] = 0.6 - 0.405.
    let ln_weight = |states: &[usize]| {
        let prior = [0.3, 0.7][states[0]] * [0.6, 0.4][states[1]] * [0.6, 0.4][states[2]];
        f64::ln(prior * [0.09, 0.195][states[1 + states[0]]])
    };
    for lamp in 0..2 {
        let expected = probability(&joint_states(&[2; 3]), ln_weight, 1 + lamp, 1);
        assert_within(belief.lamp()[[lamp, 1]], expected, &belief.quality, ("lamp", 2 * lamp + 1), 0.2);
    }
    Ok(())
}

#[test]
fn normals_with_no_variance_are_drawn_exactly() -> Result<(), Error> {
    let belief = Echo::new().marginals_with(quick(), &Echo::evidence().y(3.0))?;
    let ln_weight = |s: f64| 2.0 * s.ln() - 2.0 * s + ln_normal(3.0, 0.0, 4.0 + 1.0 / s);
    let (x, _) = moments(grid(0.0, 20.0, 2000).map(|s| (6.0 / (4.0 + 1.0 / s), ln_weight(s))));
    assert_within(belief.x().mean, x, &belief.quality, ("x", 0), 0.2);
    assert!((belief.twice().mean - 2.0 * belief.x().mean).abs() < 1e-9);

    let stuck = Echo::new().marginals_with(quick(), &Echo::evidence().y(3.0).later(true)).unwrap_err();
    assert!(stuck.to_string().contains("singular `cov`"), "{stuck}");
    Ok(())
}

#[test]
fn a_wishart_precision_has_its_conjugate_mean() -> Result<(), Error> {
    let belief = Tight::new().marginals_with(quick(), &Tight::evidence().x([[1.0, 1.0], [1.0, 0.0]]))?;
    // 7 times the inverse of [[4, 1], [1, 3]].
    for (index, expected) in [3.0, -1.0, -1.0, 4.0].into_iter().enumerate() {
        let found = belief.tight().mean[[index / 2, index % 2]];
        assert_within(found, 7.0 / 11.0 * expected, &belief.quality, ("tight", index), 0.4);
    }
    Ok(())
}

#[test]
fn observed_indices_and_ragged_chains_are_served() -> Result<(), Error> {
    let y = [0.2, 3.0, -2.0, 0.1, 1.0];
    let groups = [0, 0, 1, 0, 0];
    let seen = Regimes::evidence([0, 1, 1, 0]).y(vec![y[..2].to_vec(), vec![], vec![y[2]], y[3..].to_vec()]);
    let ln_weight = |z: &[usize]| {
        let chance = |n: usize| if [1, 4].contains(&n) && z[n - 1] == 1 { 0.8 } else { 0.3 };
        let of_group = |g| ln_shared((0..5).filter(|&n| groups[n] == g).map(|n| (y[n], [0.5, 4.0][z[n]])), 0.0);
        of_group(0) + of_group(1) + (0..5).map(|n| f64::ln([1.0 - chance(n), chance(n)][z[n]])).sum::<f64>()
    };
    for gibbs in [quick(), quick().without_blocks()] {
        let belief = Regimes::new().marginals_with(gibbs.draws(2048), &seen)?;
        for n in 0..5 {
            let expected = probability(&joint_states(&[2; 5]), ln_weight, n, 1);
            assert_within(belief.z().flat()[[n, 1]], expected, &belief.quality, ("z", 2 * n + 1), 0.3);
        }
    }
    Ok(())
}
