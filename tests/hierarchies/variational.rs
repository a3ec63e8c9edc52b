//! `Variational`, against coordinate ascent that is written out by enumeration and by dense algebra.

use gpm::ndarray::Array1;
use gpm::prelude::*;
use gpm::rand::rngs::StdRng;
use gpm::rand::{RngExt, SeedableRng};

use crate::closed_forms::{LeastSquares, assert_close, assert_fails, assert_near, digamma, dot, ln_beta};

model! {
    struct FirstOrder {
        plate s in 2 {
            moves[s]: [f64; 2];
            says[s]: [f64; 3];
            moves[s] = Dirichlet { alpha: 0.7 };
            says[s] = Dirichlet { alpha: 0.7 };
        }
        plate t { z[t]: 0..2; y[t]: 0..3; z[0] = [0.5, 0.5]; z[t] = moves[z[t - 1]]; y[t] = says[z[t]]; }
    }

    struct SecondOrder {
        plate s in 2 {
            says[s]: [f64; 3];
            says[s] = Dirichlet { alpha: 0.7 };
            plate r in 2 { moves[s, r]: [f64; 2]; moves[s, r] = Dirichlet { alpha: 0.7 }; }
        }
        plate t { z[t]: 0..2; y[t]: 0..3; z[0..2] = [0.5, 0.5]; z[t] = moves[z[t - 2], z[t - 1]]; y[t] = says[z[t]]; }
    }

    struct Trend {
        given origin, unit: f64;
        drift, steady, sharp: f64;
        drift = Normal { mean: 0, cov: unit * unit };
        steady = Gamma { shape: 2, rate: unit * unit };
        sharp = Gamma { shape: 3, rate: 2 * unit * unit };
        plate t {
            level[t], y[t]: f64;
            level[0] = Normal { mean: origin, cov: 10 * unit * unit };
            level[t] = Normal { mean: level[t - 1] + drift, precision: steady };
            y[t] = Normal { mean: level[t], precision: sharp };
        }
    }

    struct Bursts {
        plate t {
            pace[t]: f64;
            events[t]: u32;
            pace[0] = Gamma { shape: 2, rate: 1 };
            pace[t] = Gamma { shape: 3, rate: 2 * pace[t - 1] };
            events[t] = Poisson { rate: pace[t] };
        }
    }

    struct Ring { a, b, c: bool; clique(a, b) = [[3, 1], [1, 2]]; clique(b, c) = [[2, 1], [1, 4]]; clique(c, a) = [[1, 2], [3, 1]]; }

    struct Experts {
        share: [f64; 2];
        share = Dirichlet { alpha: 1 };
        plate c in 2 {
            w[c]: [f64; 2];
            sharp[c]: f64;
            w[c] = Normal { mean: 0, cov: 100 };
            sharp[c] = Gamma { shape: 1, rate: 0.1 };
        }
        plate i {
            given x[i]: [f64; 2];
            z[i]: 0..2;
            y[i]: f64;
            z[i] = share;
            y[i] = Normal { mean: dot(w[z[i]], x[i]), precision: sharp[z[i]] };
        }
    }

    struct Topics {
        size k, words;
        plate c in k { topic[c]: [f64; words]; topic[c] = Dirichlet { alpha: 0.05 }; }
        plate d {
            mix[d]: [f64; k];
            mix[d] = Dirichlet { alpha: 0.1 };
            plate n per d { z[d, n]: 0..k; z[d, n] = mix[d]; word[d, n]: 0..words; word[d, n] = topic[z[d, n]]; }
        }
    }

    struct Loose {
        level, sharp: f64;
        level = Flat;
        sharp = Gamma { shape: 0.25, rate: 1 };
        plate i { y[i]: f64; y[i] = Normal { mean: level, precision: sharp }; }
    }
}

const SYMBOLS: [usize; 7] = [0, 0, 2, 1, 2, 2, 0];
const LABELS: [usize; 7] = [0, 0, 1, 0, 1, 1, 1];

fn assert_rises(trace: &[f64]) {
    assert!(trace.windows(2).all(|pair| pair[1] >= pair[0] - 1e-9 * pair[0].abs()), "{trace:?}");
}

/// The bound after each sweep over all paths of a chain of this order, and the true ln evidence.
fn ascent_by_enumeration(order: usize, sweeps: usize) -> (Vec<f64>, f64) {
    let priors: Vec<Vec<f64>> = (0..2 + (1 << order)).map(|row| vec![0.7; if row < 2 { 3 } else { 2 }]).collect();
    let uses = |path: usize| {
        let z = |t: usize| path >> t & 1;
        let moves = (order..7).map(|t| (2 + (t - order..t).fold(0, |row, t| 2 * row + z(t)), z(t)));
        moves.chain((0..7).map(|t| (z(t), SYMBOLS[t]))).collect::<Vec<_>>()
    };
    let posterior = |shares: &[f64]| {
        let mut laws = priors.clone();
        (0..128).for_each(|path| uses(path).into_iter().for_each(|(row, state)| laws[row][state] += shares[path]));
        laws
    };
    let only = |path: usize| (0..128).map(|other| f64::from(other == path)).collect::<Vec<_>>();
    let ln_ratio =
        |laws: &[Vec<f64>]| laws.iter().zip(&priors).map(|(law, prior)| ln_beta(law) - ln_beta(prior)).sum::<f64>();
    let ln_start = order as f64 * 0.5_f64.ln();

    let mut shares = only((0..7).map(|t| LABELS[t] << t).sum());
    let mut trace = Vec::new();
    for _ in 0..sweeps {
        let laws = posterior(&shares);
        let mean_ln = |(row, state): (usize, usize)| digamma(laws[row][state]) - digamma(laws[row].iter().sum());
        shares = (0..128).map(|path| uses(path).into_iter().map(mean_ln).sum::<f64>().exp()).collect();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        let entries = (0..laws.len()).flat_map(|row| (0..laws[row].len()).map(move |state| (row, state)));
        let surplus: f64 = entries.map(|(row, state)| (laws[row][state] - 0.7) * mean_ln((row, state))).sum();
        trace.push(ln_start + total.ln() + ln_ratio(&laws) - surplus);
    }
    let evidence: f64 = (0..128).map(|path| ln_ratio(&posterior(&only(path))).exp()).sum();
    (trace, ln_start + evidence.ln())
}

#[test]
fn the_states_of_a_chain_are_one_block() {
    let (method, z) = (Variational::default().max_iterations(6), Some(Array1::from(LABELS.to_vec())));
    let start = FirstOrderPartialState { z: z.clone(), ..Default::default() };
    let first =
        FirstOrder::new().marginals_with(method.clone().start(start), &FirstOrder::evidence().y(SYMBOLS)).unwrap();
    let start = SecondOrderPartialState { z, ..Default::default() };
    let second = SecondOrder::new().marginals_with(method.start(start), &SecondOrder::evidence().y(SYMBOLS)).unwrap();
    for (order, quality) in [(1, first.quality), (2, second.quality)] {
        let (trace, ln_evidence) = ascent_by_enumeration(order, 6);
        assert_eq!((quality.trace.len(), quality.converged), (6, false));
        quality.trace.iter().zip(trace).for_each(|(&found, expected)| assert_close(found, expected));
        assert!(quality.bound < ln_evidence);
    }
}

#[test]
fn independent_states_still_give_a_bound_that_rises() {
    let belief =
        SecondOrder::new().marginals_with(Variational::default().without_blocks(), &SecondOrder::evidence().y(SYMBOLS));
    let quality = belief.unwrap().quality;
    assert_rises(&quality.trace);
    assert!(quality.converged && quality.bound < ascent_by_enumeration(2, 0).1);
}

#[test]
fn a_model_of_one_block_is_exact_and_without_blocks_is_the_mean_field() {
    let (ring, seen) = (Ring::new(), Ring::evidence());
    let belief = ring.marginals_with(Variational::default(), &seen).unwrap();
    // The eight products, from all false to all true, are 6, 9, 1, 12, 4, 1, 4 and 8.
    assert_close(belief.quality.bound, 45_f64.ln());
    assert_close(belief.a()[true], 17.0 / 45.0);
    assert_eq!(ring.map_with(Variational::default(), &seen).unwrap().state, RingState { a: false, b: true, c: true });

    let belief = ring.marginals_with(Variational::default().without_blocks().tolerance(1e-10), &seen).unwrap();
    let (b, c) = (belief.b()[true], belief.c()[true]);
    let odds = (1.0 / 3.0_f64).powf(1.0 - b) * 2_f64.powf(b) * 2_f64.powf(1.0 - c) * (1.0 / 3.0_f64).powf(c);
    assert_near(belief.a()[true], odds / (1.0 + odds), 1e-8);
}

#[test]
fn a_chain_of_normals_and_its_forecast_match_dense_algebra_at_any_offset_and_scale() {
    let y = [1.0, 2.5, f64::NAN, 3.5, 5.75, f64::NAN, f64::NAN];
    // The unknowns are five levels and the drift.
    let row = |terms: &[(usize, f64)]| {
        (0..6).map(|at| terms.iter().filter(|term| term.0 == at).map(|term| term.1).sum()).collect()
    };
    let steps: Vec<(Vec<f64>, f64)> = (1..5).map(|t| (row(&[(t, 1.0), (t - 1, -1.0), (5, -1.0)]), 0.0)).collect();
    let readings: Vec<(Vec<f64>, f64)> = [0, 1, 3, 4].map(|t| (row(&[(t, 1.0)]), y[t])).to_vec();
    let (shapes, mut rates) = ([4.0, 5.0], [1.0, 1.0]);
    let mut fit = None;
    for _ in 0..500 {
        let mut equations = vec![(row(&[(0, 1.0)]), 0.0, 0.1), (row(&[(5, 1.0)]), 0.0, 1.0)];
        for (kind, own) in [&steps, &readings].into_iter().enumerate() {
            equations.extend(own.iter().map(|(row, value)| (row.clone(), *value, shapes[kind] / rates[kind])));
        }
        let fit = fit.insert(LeastSquares::of(&equations));
        let square = |(row, value): &(Vec<f64>, f64)| (dot(row, &fit.mean) - value).powi(2) + fit.variance(row);
        rates =
            [1.0 + steps.iter().map(square).sum::<f64>() / 2.0, 2.0 + readings.iter().map(square).sum::<f64>() / 2.0];
    }
    let (fit, ahead) = (fit.unwrap(), row(&[(4, 1.0), (5, 2.0)]));
    let noise = 2.0 * rates[0] / 3.0 + rates[1] / 4.0;

    for (origin, unit) in [(0.0, 1.0), (1e9, 1.0), (0.0, 1e-40), (0.0, 1e40)] {
        let seen = Trend::evidence(origin, unit).y(y.map(|y| origin + unit * y));
        let belief = Trend::new().marginals_with(Variational::default(), &seen).unwrap();
        let square = unit * unit;
        assert!(belief.quality.converged, "{}", belief.quality);
        assert_near(belief.steady().law().unwrap().rate / square, rates[0], 1e-5);
        assert_near(belief.sharp().law().unwrap().rate / square, rates[1], 1e-5);
        assert_near((belief.level().mean[2] - origin) / unit, fit.mean[2], 1e-5);
        assert_near(belief.level().cov[2] / square, fit.cov[2][2], 1e-5);
        assert_near((belief.y().mean[6] - origin) / unit, dot(&ahead, &fit.mean), 1e-5);
        assert_near(belief.y().cov[6] / square, fit.variance(&ahead) + noise, 1e-5);
    }
}

#[test]
fn a_chain_of_gammas_reaches_its_fixed_point() {
    let events = [3, 0, 7, 1];
    let belief = Bursts::new().marginals_with(Variational::default(), &Bursts::evidence().events(events)).unwrap();
    assert_rises(&belief.quality.trace);
    let (laws, mean) = (belief.pace().law().unwrap(), belief.pace().mean);
    for t in 0..4 {
        let prior = if t == 0 { [2.0, 1.0] } else { [3.0, 2.0 * mean[t - 1]] };
        let of_next = if t == 3 { [0.0, 0.0] } else { [3.0, 2.0 * mean[t + 1]] };
        assert_close(laws[t].shape, prior[0] + of_next[0] + f64::from(events[t]));
        assert_near(laws[t].rate, prior[1] + of_next[1] + 1.0, 1e-5);
    }
}

#[test]
fn a_mixture_of_regressions_finds_both_lines() {
    let random = &mut StdRng::seed_from_u64(3);
    let x: Vec<_> = (0..400).map(|_| [1.0, random.random_range(-3.0..3.0)]).collect();
    let line = |(i, x): (usize, &[f64; 2])| [1.0 + 2.0 * x[1], -1.0 - x[1]][i % 2] + random.random_range(-0.3..0.3);
    let y: Vec<_> = x.iter().enumerate().map(line).collect();
    let belief = Experts::new().marginals_with(Variational::default(), &Experts::evidence(x).y(y)).unwrap();
    assert_rises(&belief.quality.trace);
    let rising = usize::from(belief.w().mean[[1, 1]] > 0.0);
    let found = [rising, 1 - rising].into_iter().flat_map(|c| belief.w().mean.row(c).to_vec());
    found.zip([1.0, 2.0, -1.0, -1.0]).for_each(|(found, expected)| assert_near(found, expected, 0.05));
}

#[test]
fn a_gap_among_many_words_is_predicted_when_it_is_asked_for() {
    let document = |first: usize| (0..30).map(|n| (n != 4).then_some(first + n % 5)).collect::<Vec<_>>();
    let words = vec![document(0), document(100), Vec::new(), document(0), document(100)];
    let model = Topics::new(TopicsSizes { k: 2, words: 3000 }).unwrap();
    let belief = model.marginals_with(Variational::default(), &Topics::evidence().word(words)).unwrap();
    assert_rises(&belief.quality.trace);
    assert_eq!(belief.mix().mean.row(2).to_vec(), [0.5, 0.5]);
    let expected = belief.mix().mean.row(1).dot(&belief.topic().mean);
    let predicted = belief.word();
    predicted.row(1).row(4).iter().zip(&expected).for_each(|(&found, &expected)| assert_close(found, expected));
    assert_eq!(predicted.row(1)[[3, 103]], 1.0);
    assert!(expected[100] > 20.0 * expected[0]);
}

#[test]
fn an_improper_posterior_is_named() {
    let method = Variational::default;
    assert_fails(Loose::new().marginals_with(method(), &Loose::evidence().y([f64::NAN])), &["nothing bounds `level`"]);
    let belief = Loose::new().marginals(&Loose::evidence().y([1.0, 3.0])).unwrap();
    assert_eq!((belief.level().mean, belief.level().cov), (2.0, f64::INFINITY));
    assert_close(belief.sharp().law().unwrap().shape, 0.75);
}

#[test]
fn a_bad_start_or_setting_is_an_error() {
    let seen = FirstOrder::evidence().y(SYMBOLS);
    let run = |method: Variational| FirstOrder::new().marginals_with(method, &seen);
    let from = |z: Vec<usize>| {
        Variational::default().start(FirstOrderPartialState { z: Some(z.into()), ..Default::default() })
    };
    assert_fails(run(from(vec![0; 6])), &["6 values for `z`", "needs 7"]);
    assert_fails(run(from(vec![0, 0, 2, 0, 0, 0, 0]).restarts(3)), &["`z[2] = 2`"]);
    assert_fails(run(Variational::default().start(TrendPartialState::default())), &["start"]);
    assert_fails(run(Variational::default().max_iterations(0)), &["`max_iterations`"]);
    assert_fails(run(Variational::default().tolerance(f64::NAN)), &["`tolerance`"]);
}
