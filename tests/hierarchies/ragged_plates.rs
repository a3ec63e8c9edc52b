//! Queries on models with ragged plates.

use gpm::Error;
use gpm::prelude::*;
use gpm::{Gibbs, LoopyBp, Schedule};
use rand::SeedableRng;

use crate::all_states::{all_states, assert_marginals, assert_near};

const FIRST: [f64; 2] = [0.6, 0.4];
const MOVE: [[f64; 2]; 2] = [[0.7, 0.3], [0.2, 0.8]];
const SHOW: [[f64; 2]; 2] = [[0.9, 0.1], [0.35, 0.65]];

model! {
    struct Chains {
        plate d { plate n per d {
            w[d, n], y[d, n]: 0..2;
            w[d, 0] = FIRST;
            w[d, n] <- w[d, n - 1] = MOVE;
            y[d, n] <- w[d, n] = SHOW;
        } }
    }

    struct Books {
        plate d {
            theme[d]: 0..2;
            theme[d] = FIRST;
            plate s per d {
                mood[d, s]: 0..2;
                mood[d, s] <- theme[d] = MOVE;
                plate n per s { word[d, s, n]: 0..2; word[d, s, n] <- mood[d, s] = SHOW; }
            }
        }
    }

    struct Panels {
        plate a { plate d {
            plate n per d {
                w[a, d, n]: 0..2;
                w[a, d, 0] = FIRST;
                w[a, d, n] <- w[a, d, n - 1] = MOVE;
                plate c { y[a, d, n, c]: 0..2; y[a, d, n, c] <- w[a, d, n] = SHOW; }
            }
        } }
    }

    struct Openings {
        plate d {
            first[d]: 0..2;
            plate n per d { w[d, n]: 0..2; w[d, n] = FIRST; }
            first[d] <- w[d, 0] = SHOW;
        }
    }

    struct Bricks {
        plate d { plate n per d {
            x[d, n]: 0..2;
            clique(x[d, n], x[d, n + 1]) = MOVE;
            clique(x[d, n], x[d + 1, n]) = SHOW;
        } }
    }

    struct Walks {
        plate d { plate n per d {
            x[d, n]: f64;
            x[d, 0] = Normal { mean: d as f64, cov: 1 };
            x[d, n] <- x[d, n - 1] = Normal { mean: n as f64, weights: 1, cov: 1 };
        } }
    }
}

fn symbols() -> Vec<Vec<usize>> {
    vec![vec![], vec![1, 0, 0, 1, 1, 0], vec![1], vec![], vec![0, 1, 1], vec![]]
}

/// The weight of hidden states, of which each row of `symbols` takes the next few.
fn of_chains(symbols: &[Vec<usize>], mut states: &[usize]) -> f64 {
    let mut weight = 1.0;
    for row in symbols {
        let own = states.split_off(..row.len()).unwrap();
        for (n, &symbol) in row.iter().enumerate() {
            weight *= SHOW[own[n]][symbol] * if n == 0 { FIRST[own[0]] } else { MOVE[own[n - 1]][own[n]] };
        }
    }
    weight
}

#[test]
fn each_row_is_a_chain_of_its_own() -> Result<(), Error> {
    let (chains, seen) = (Chains::new(), Chains::evidence().y(symbols()));
    let expected = all_states(&[2; 10], |states| of_chains(&symbols(), states));
    assert_marginals(chains.marginals(&seen)?.w().flat(), &expected.marginals);
    assert_near(chains.ln_evidence(&seen)?, expected.total.ln());
    let best = chains.map(&seen)?;
    assert_eq!(best.state.w.flat().to_vec(), expected.best);
    assert_near(chains.ln_score(&best.state)?, expected.best_weight.ln());
    assert_eq!(chains.query_plan(gpm::Question::Marginals, &seen)?.parts[0].schedule, Schedule::Forest);
    assert_marginals(
        chains.marginals_with(LoopyBp::default().tolerance(1e-13), &seen)?.w().flat(),
        &expected.marginals,
    );
    Ok(())
}

#[test]
fn elements_are_named_by_row_and_place() -> Result<(), Error> {
    let seen = Chains::evidence().y(symbols());
    let both =
        all_states(&[2; 10], |states| f64::from(states[8] == 1 && states[9] == 0) * of_chains(&symbols(), states));
    let total = all_states(&[2; 10], |states| of_chains(&symbols(), states)).total;
    let joint = Chains::new().joint(["w[4, 1]", "w[4, 2]"], &seen)?;
    assert_near(joint.values()[2], both.total / total);
    assert!(joint.variables().eq(["w[4, 1]", "w[4, 2]"]));
    let error = Chains::new().joint(["w[2, 1]"], &seen).unwrap_err().to_string();
    assert!(error.contains("no element [2, 1]"), "{error}");
    Ok(())
}

#[test]
fn only_rows_that_are_not_empty_count_a_start() -> Result<(), Error> {
    let counts = Chains::new().statistics(&Chains::evidence().y(symbols()).w(symbols()))?;
    assert_eq!(counts.w[(1, 0)], 2.0);
    assert_eq!(counts.w[(1, 1)], 2.0);
    assert_eq!(counts.y[(0, 0)] + counts.y[(1, 1)], 10.0);
    Ok(())
}

#[test]
fn draws_have_the_lengths_that_were_given() -> Result<(), Error> {
    let seen = Chains::evidence().row_lengths("n", [2, 0, 30]);
    let state = Chains::new().sample(&seen, &mut rand::rngs::StdRng::seed_from_u64(1))?;
    assert!(state.y.lengths().eq([2, 0, 30]));
    assert!(Chains::new().ln_score(&state)?.is_finite());
    Ok(())
}

#[test]
fn rows_that_are_all_empty_have_probability_one() -> Result<(), Error> {
    for lengths in [&[][..], &[0, 0]] {
        let seen = Chains::evidence().row_lengths("n", lengths);
        assert_eq!(Chains::new().marginals(&seen)?.ln_score(), 0.0);
    }
    Ok(())
}

#[test]
fn rows_must_agree_and_be_known() {
    let message = |seen| Chains::new().ln_evidence(&seen).unwrap_err().to_string();
    let seen = Chains::evidence().w(vec![vec![0, 1], vec![1]]);
    let error = message(seen.clone().y(vec![vec![0], vec![1, 1]]));
    assert!(error.contains("`y` has length 1 along `n` where `d` is 0, but `w` has 2"), "{error}");
    let error = message(seen.y(vec![vec![0, 1, 1]]));
    assert!(error.contains("`y` has length 1 along `d`, but `w` has 2"), "{error}");
    let error = message(Chains::evidence().shape(2));
    assert!(error.contains("nothing says how long the rows of the plate `n` are"), "{error}");
}

#[test]
fn a_plate_may_be_ragged_in_a_ragged_one() -> Result<(), Error> {
    let words = vec![vec![vec![1, 1, 0], vec![]], vec![], vec![vec![0], vec![1, 0, 0, 0, 1], vec![1]]];
    let book_of = [0, 0, 2, 2, 2];
    let expected = all_states(&[2; 8], |states| {
        let (themes, moods) = states.split_at(3);
        let sentences = words.iter().flatten().enumerate().map(|(s, sentence)| {
            MOVE[themes[book_of[s]]][moods[s]] * sentence.iter().map(|&word| SHOW[moods[s]][word]).product::<f64>()
        });
        themes.iter().map(|&theme| FIRST[theme]).chain(sentences).product()
    });
    let seen = Books::evidence().word(words.clone());
    let belief = Books::new().marginals(&seen)?;
    assert_marginals(belief.theme(), &expected.marginals[..3]);
    assert_marginals(belief.mood().flat(), &expected.marginals[3..]);
    assert_near(Books::new().joint(["mood[2, 1]"], &seen)?.values()[1], expected.marginals[6][1]);
    let beliefs = Books::new().marginals_with(LoopyBp::default().tolerance(1e-13), &seen)?;
    assert_marginals(beliefs.mood().flat(), &expected.marginals[3..]);
    Ok(())
}

#[test]
fn rectangular_axes_may_come_before_and_after() -> Result<(), Error> {
    let y = vec![
        vec![vec![vec![1, 0], vec![1, 1], vec![0, 0]], vec![], vec![vec![0, 1]]],
        vec![vec![vec![0, 0], vec![0, 1], vec![1, 1]], vec![], vec![vec![1, 1]]],
    ];
    let firsts: Vec<Vec<usize>> = y.iter().flatten().map(|row| row.iter().map(|pair| pair[0]).collect()).collect();
    let expected = all_states(&[2; 8], |states| {
        let seconds = y.iter().flatten().flatten().zip(states).map(|(pair, &state)| SHOW[state][pair[1]]);
        of_chains(&firsts, states) * seconds.product::<f64>()
    });
    let seen = Panels::evidence().y(y.clone());
    assert_marginals(Panels::new().marginals(&seen)?.w().flat(), &expected.marginals);
    assert_near(Panels::new().joint(["w[1, 2, 0]"], &seen)?.values()[0], expected.marginals[7][0]);
    Ok(())
}

#[test]
fn the_first_element_of_an_empty_row_does_not_exist() -> Result<(), Error> {
    let seen = Openings::evidence().first([1, 0]);
    let belief = Openings::new().marginals(&seen.clone().row_lengths("n", [3, 2]))?;
    assert_near(belief.w().row(1)[[0, 0]], 0.6 * 0.9 / (0.6 * 0.9 + 0.4 * 0.35));
    let error = Openings::new().marginals(&seen.row_lengths("n", [3, 0])).unwrap_err().to_string();
    assert!(error.contains("`first[1]` has no distribution"), "{error}");
    Ok(())
}

#[test]
fn a_clique_across_rows_stops_where_the_shorter_ends() -> Result<(), Error> {
    for lengths in [[5, 3, 0, 2], [1, 6, 1, 2]] {
        let at = |d: usize, n: usize| (d < 4 && n < lengths[d]).then(|| lengths[..d].iter().sum::<usize>() + n);
        let expected = all_states(&[2; 10], |x| {
            let mut weight = 1.0;
            for (d, n) in (0..4).flat_map(|d| (0..lengths[d]).map(move |n| (d, n))) {
                let own = x[at(d, n).unwrap()];
                weight *= at(d, n + 1).map_or(1.0, |next| MOVE[own][x[next]]);
                weight *= at(d + 1, n).map_or(1.0, |below| SHOW[own][x[below]]);
            }
            weight
        });
        let seen = Bricks::evidence().row_lengths("n", lengths);
        assert_marginals(Bricks::new().marginals(&seen)?.x().flat(), &expected.marginals);
        assert_near(Bricks::new().ln_partition(&seen)?, expected.total.ln());
    }
    Ok(())
}

#[test]
fn an_index_counts_from_the_start_of_its_row() -> Result<(), Error> {
    let belief = Walks::new().marginals(&Walks::evidence().row_lengths("n", [2, 0, 3]))?;
    let moments = belief.x();
    moments
        .mean
        .flat()
        .iter()
        .zip([0.0, 1.0, 2.0, 3.0, 5.0])
        .for_each(|(&found, expected)| assert_near(found, expected));
    assert_near(moments.cov.row(2)[2], 3.0);
    Ok(())
}

#[test]
fn an_intervention_cuts_one_row() -> Result<(), Error> {
    let seen = Walks::evidence().x(Do(vec![vec![f64::NAN; 2], vec![f64::NAN, 7.0, f64::NAN]]));
    let belief = Walks::new().marginals(&seen)?;
    assert_near(belief.x().mean.row(1)[0], 1.0);
    assert_near(belief.x().mean.row(1)[2], 9.0);
    Ok(())
}

#[test]
fn explanations_name_the_elements_of_ragged_rows() -> Result<(), Error> {
    let (chains, seen) = (Chains::new(), Chains::evidence().y(symbols()));
    let expected = all_states(&[2; 10], |states| of_chains(&symbols(), states));
    let second = all_states(&[2; 10], |states| f64::from(states != expected.best) * of_chains(&symbols(), states));
    assert_near(chains.best_states(&seen)?.top(2)?.states[1].ln_score, second.best_weight.ln());

    let impact = chains.impact("w[2, 0]", &seen)?;
    assert_eq!(impact.findings[0].finding, "y[2, 0] = 1");
    assert_marginals(impact.findings[0].without.iter().flatten(), &[FIRST.to_vec()]);
    assert_near(chains.sensitivity("w[4, 1]", 1, &seen)?.posterior(), expected.marginals[8][1]);
    assert!(chains.information("w[4, 1]", &seen)?.entropy > 0.0);
    Ok(())
}

#[test]
fn gibbs_agrees_with_enumeration_on_ragged_rows() -> Result<(), Error> {
    let expected = all_states(&[2; 10], |states| of_chains(&symbols(), states));
    let belief = Chains::new().marginals_with(Gibbs::default(), &Chains::evidence().y(symbols()))?;
    for (found, expected) in belief.w().flat().iter().zip(expected.marginals.iter().flatten()) {
        assert!((found - expected).abs() < 0.05, "found {found}, expected {expected}");
    }
    Ok(())
}

#[test]
fn a_gradient_is_the_counts_less_what_each_row_expects() -> Result<(), Error> {
    let gradient = Chains::new().gradient(&[Chains::evidence().y(symbols()).w(symbols())])?;
    assert_near(gradient.w[(1, 0)], 2.0 - 4.0 * MOVE[1][0]);
    Ok(())
}

#[test]
fn another_world_has_the_rows_of_the_actual_one() -> Result<(), Error> {
    let actual = Walks::evidence().x(vec![vec![], vec![1.5, 2.0]]);
    let moved = Walks::evidence().x(Do(vec![vec![], vec![4.0, f64::NAN]]));
    assert_near(Walks::new().counterfactual(&actual, &moved)?.x().mean.row(1)[1], 4.5);
    Ok(())
}
