//! Queries on models whose indices are observed variables.

use gpm::Error;
use gpm::prelude::*;
use gpm::{LoopyBp, Schedule};
use rand::SeedableRng;

use crate::all_states::{all_states, assert_marginals, assert_near};

const SHARE: [f64; 3] = [0.5, 0.3, 0.2];
const SAYS: [[[f64; 3]; 3]; 2] =
    [[[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.3, 0.6]], [[0.5, 0.3, 0.2], [0.3, 0.4, 0.3], [0.25, 0.2, 0.55]]];
const WINS: [[f64; 2]; 2] = [[0.5, 0.2], [0.9, 0.55]];

model! {
    struct Votes {
        plate i in 4 { truth[i]: 0..3; truth[i] = SHARE; }
        plate n {
            given item[n]: 0..4;
            given rater[n]: 0..2;
            label[n]: 0..3;
            label[n] <- rater[n], truth[item[n]] = SAYS;
        }
    }

    struct Copies {
        plate i in 2 { truth[i]: bool; truth[i] = 0.5; }
        plate n { given item[n]: 0..2; copy[n]: bool; copy[n] <- truth[item[n]] = { false => 0, true => 1 }; }
    }

    struct Games {
        plate p in 4 { strong[p]: bool; strong[p] = 0.4; }
        plate g { given a[g], b[g]: 0..4; won[g]: bool; won[g] <- strong[a[g]], strong[b[g]] = |x, y| WINS[usize::from(x)][usize::from(y)]; }
    }

    struct Nested {
        plate s in 2 { good[s]: bool; good[s] = 0.3; }
        plate c in 3 { given school[c]: 0..2; }
        plate i { given class[i]: 0..3; passed[i]: bool; passed[i] <- good[school[class[i]]] = { false => 0.4, true => 0.9 }; }
    }

    struct Crossed {
        plate r in 2 { plate c in 2 { wet[r, c]: bool; wet[r, c] = 0.25; } }
        plate i { given row[i], column[i]: 0..2; seen[i]: bool; seen[i] <- wet[row[i], column[i]] = { false => 0.1, true => 0.7 }; }
    }

    struct Pedigree {
        plate i in 4 {
            given parent[i]: 0..4;
            x[i]: bool;
            x[0] = 0.3;
            x[i] <- x[parent[i]] = { false => 0.2, true => 0.9 };
        }
    }

    struct Lagged {
        plate j in 2 { on[j]: bool; on[j] = 0.35; }
        plate t {
            given which[t]: 0..2;
            y[t]: bool;
            y[0] = 0.5;
            y[t] <- on[which[t - 1]] = { false => 0.2, true => 0.6 };
        }
    }

    struct Drifting {
        plate j in 2 { level[j]: f64; }
        plate t { given site[t]: 0..2; x[t]: f64; x[t] <- x[t - 1], level[site[t]]; }
    }

    struct Chosen {
        clique(a, b) = [[2, 1], [1, 3]];
        a, b: bool;
        plate j in 2 { on[j]: bool; on[j] = 0.35; }
        plate i { z[i]: 0..2; z[i] = [0.25, 0.75]; y[i]: bool; y[i] <- on[z[i]] = { false => 0.2, true => 0.6 }; }
    }

    struct Intercepts {
        plate j in 2 { level[j]: f64; level[j] = Normal { mean: 1, cov: 4 }; }
        plate i { given county[i]: 0..2; y[i]: f64; y[i] <- level[county[i]] = Normal { mean: 0, weights: 1, cov: 1 }; }
    }
}

const ITEMS: [usize; 9] = [2, 0, 0, 3, 2, 2, 0, 3, 0];
const RATERS: [usize; 9] = [0, 1, 0, 1, 1, 0, 0, 0, 1];
const LABELS: [usize; 9] = [2, 0, 1, 1, 2, 0, 0, 1, 2];

fn chance(probability: f64, is_true: bool) -> f64 {
    if is_true { probability } else { 1.0 - probability }
}

fn of_votes(truth: &[usize], labels: &[Option<usize>]) -> f64 {
    let of_label = |n: usize| labels[n].map_or(1.0, |label| SAYS[RATERS[n]][truth[ITEMS[n]]][label]);
    truth.iter().map(|&state| SHARE[state]).product::<f64>() * (0..labels.len()).map(of_label).product::<f64>()
}

#[test]
fn votes_give_the_answers_of_enumeration() -> Result<(), Error> {
    let (votes, seen) = (Votes::new(), Votes::evidence(ITEMS, RATERS).label(LABELS));
    let expected = all_states(&[3; 4], |truth| of_votes(truth, &LABELS.map(Some)));
    assert_marginals(votes.marginals(&seen)?.truth(), &expected.marginals);
    assert_near(votes.ln_evidence(&seen)?, expected.total.ln());
    let best = votes.map(&seen)?;
    assert_eq!(best.state.truth.to_vec(), expected.best);
    assert_near(votes.ln_score(&best.state)?, expected.best_weight.ln());
    assert_near(
        votes.joint(["truth[0]", "truth[2]"], &seen)?.values()[2],
        expected.marginals[0][0] * expected.marginals[2][2],
    );
    assert_marginals(votes.marginals_with(LoopyBp::default(), &seen)?.truth(), &expected.marginals);
    Ok(())
}

#[test]
fn items_that_only_indices_reach_need_no_planner() -> Result<(), Error> {
    let plan = Votes::new().query_plan(gpm::Question::Marginals, &Votes::evidence(ITEMS, RATERS).label(LABELS))?;
    assert_eq!(plan.parts[0].schedule, Schedule::Forest);
    Ok(())
}

#[test]
fn expected_counts_follow_each_vote_to_its_item() -> Result<(), Error> {
    // The longer data is read through a palette of tables.
    for repeats in [1, 40] {
        let (items, raters, labels) = (ITEMS.repeat(repeats), RATERS.repeat(repeats), LABELS.repeat(repeats));
        let expected = all_states(&[3; 4], |truth| {
            let prior: f64 = truth.iter().map(|&state| SHARE[state]).product();
            prior * (of_votes(truth, &LABELS.map(Some)) / prior).powi(repeats as i32)
        });
        let counts = Votes::new().statistics(&Votes::evidence(items, raters).label(labels))?;
        for (rater, truth, label) in [(0, 0, 0), (1, 2, 2), (0, 1, 1)] {
            let votes = (0..9).filter(|&n| RATERS[n] == rater && LABELS[n] == label);
            let count: f64 = votes.map(|n| expected.marginals[ITEMS[n]][truth]).sum();
            assert_near(counts.label[(rater, truth, label)], repeats as f64 * count);
        }
    }
    Ok(())
}

#[test]
fn a_missing_vote_is_predicted_from_its_item() -> Result<(), Error> {
    let mut labels = LABELS.map(Some);
    labels[4] = None;
    let belief = Votes::new().marginals(&Votes::evidence(ITEMS, RATERS).label(labels))?;
    let truth = &all_states(&[3; 4], |truth| of_votes(truth, &labels)).marginals[2];
    assert_near(belief.label()[[4, 1]], (0..3).map(|state| truth[state] * SAYS[1][state][1]).sum());
    Ok(())
}

#[test]
fn votes_that_cannot_both_hold_are_named() {
    let seen = Copies::evidence([1, 0, 1]).copy([true, true, false]);
    let error = Copies::new().marginals(&seen).unwrap_err().to_string();
    assert!(
        error.contains("copy[0] = true") && error.contains("copy[2] = false") && !error.contains("copy[1]"),
        "{error}"
    );
}

#[test]
fn a_vote_that_is_set_says_nothing_of_its_item() -> Result<(), Error> {
    let belief = Votes::new().marginals(&Votes::evidence(ITEMS, RATERS).label(Do(LABELS)))?;
    assert_marginals(belief.truth(), &vec![SHARE.to_vec(); 4]);
    Ok(())
}

#[test]
fn draws_of_votes_come_from_their_own_items() -> Result<(), Error> {
    const DRAWS: usize = 4000;
    let seen = Votes::evidence(ITEMS, RATERS).truth([2, 1, 0, 1]);
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    let mut hits = 0.0;
    for _ in 0..DRAWS {
        hits += f64::from(Votes::new().sample(&seen, &mut random)?.label[2] == 2);
    }
    assert!((hits / DRAWS as f64 - SAYS[0][2][2]).abs() < 5.0 * (0.25 / DRAWS as f64).sqrt());
    Ok(())
}

#[test]
fn games_are_right_on_a_path_a_tree_a_cycle_a_rematch_and_against_oneself() -> Result<(), Error> {
    let schedules: [&[(usize, usize)]; 5] = [
        &[(0, 1), (1, 2), (2, 3)],
        &[(3, 1), (0, 1), (1, 2)],
        &[(0, 1), (1, 2), (2, 0), (3, 0), (3, 1)],
        &[(0, 1), (1, 0)],
        &[(2, 2), (2, 3)],
    ];
    for games in schedules {
        let (a, b): (Vec<_>, Vec<_>) = games.iter().copied().unzip();
        let won: Vec<_> = (0..games.len()).map(|game| game != 1).collect();
        let expected = all_states(&[2; 4], |strong| {
            let outcomes = games.iter().zip(&won).map(|(&(a, b), &won)| chance(WINS[strong[a]][strong[b]], won));
            strong.iter().map(|&state| chance(0.4, state == 1)).chain(outcomes).product()
        });
        let seen = Games::evidence(a, b).won(won.clone());
        assert_marginals(Games::new().marginals(&seen)?.strong(), &expected.marginals);
        assert_near(Games::new().map(&seen)?.ln_score, expected.best_weight.ln());
        if games.len() == 3 || games[0] == (2, 2) {
            let beliefs = Games::new().marginals_with(LoopyBp::default().tolerance(1e-13), &seen)?;
            assert_marginals(beliefs.strong(), &expected.marginals);
        }
    }
    Ok(())
}

#[test]
fn an_index_may_be_picked_by_another() -> Result<(), Error> {
    let (school, class) = ([1, 0, 1], [2, 1, 0, 0, 1, 2, 1]);
    let passed = [true, false, true, true, true, false, false];
    let expected = all_states(&[2; 2], |good| {
        let pupils = class.iter().zip(passed).map(|(&class, passed)| chance([0.4, 0.9][good[school[class]]], passed));
        good.iter().map(|&state| chance(0.3, state == 1)).chain(pupils).product()
    });
    let belief = Nested::new().marginals(&Nested::evidence(school, class).passed(passed))?;
    assert_marginals(belief.good(), &expected.marginals);
    Ok(())
}

#[test]
fn two_indices_pick_a_cell_of_a_grid() -> Result<(), Error> {
    let (rows, columns) = ([1, 0, 1, 1, 0, 1], [1, 1, 0, 1, 1, 0]);
    let seen = [true, false, true, true, true, false];
    let expected = all_states(&[2; 4], |wet| {
        let readings = (0..6).map(|i| chance([0.1, 0.7][wet[2 * rows[i] + columns[i]]], seen[i]));
        wet.iter().map(|&state| chance(0.25, state == 1)).chain(readings).product()
    });
    assert_marginals(
        Crossed::new().marginals(&Crossed::evidence(rows, columns).seen(seen))?.wet(),
        &expected.marginals,
    );
    Ok(())
}

#[test]
fn parents_may_come_after_their_children() -> Result<(), Error> {
    let parent = [0, 3, 1, 0];
    let expected = all_states(&[2; 4], |x| {
        let arrows = (1..4).map(|i| chance([0.2, 0.9][x[parent[i]]], x[i] == 1));
        f64::from(x[2] == 1) * chance(0.3, x[0] == 1) * arrows.product::<f64>()
    });
    let seen = Pedigree::evidence(parent).x([None, None, Some(true), None]);
    assert_marginals(Pedigree::new().marginals(&seen)?.x(), &expected.marginals);
    Ok(())
}

#[test]
fn a_cycle_through_indices_is_an_error_of_every_query() {
    let (pedigree, blank) = (Pedigree::new(), Pedigree::evidence([0, 3, 1, 2]));
    let errors = [
        pedigree.marginals(&blank).map(drop),
        pedigree.ln_evidence(&blank).map(drop),
        pedigree.ln_evidence(&blank.clone().x([true; 4])).map(drop),
        pedigree.sample(&blank, &mut rand::rngs::StdRng::seed_from_u64(1)).map(drop),
        pedigree.marginals_with(LoopyBp::default(), &blank).map(drop),
    ];
    for error in errors {
        let message = error.unwrap_err().to_string();
        assert!(message.contains("closes a directed cycle"), "{message}");
    }
}

#[test]
fn an_index_may_come_from_the_step_before() -> Result<(), Error> {
    let (which, y) = ([1, 0, 0, 1, 1, 0, 1], [true, true, false, true, false, false, true]);
    let expected = all_states(&[2; 2], |on| {
        let steps = (1..7).map(|t| chance([0.2, 0.6][on[which[t - 1]]], y[t]));
        0.5 * on.iter().map(|&state| chance(0.35, state == 1)).chain(steps).product::<f64>()
    });
    assert_near(Lagged::new().ln_evidence(&Lagged::evidence(which).y(y))?, expected.total.ln());
    Ok(())
}

#[test]
fn a_start_keeps_the_parent_that_an_index_picks() {
    let product = Drifting::structure().factorization();
    assert!(product.contains("Pr(x[t]|site[t],level[site[t]])"), "{product}");
}

#[test]
fn an_index_out_of_range_names_its_instance() {
    let error = Intercepts::new().marginals(&Intercepts::evidence([0, 1, 5]).y([1.0; 3])).unwrap_err().to_string();
    assert!(error.contains("for `y[2]`: `county[2]` is 5, but `level` has length 2"), "{error}");
}

#[test]
fn a_group_without_rows_keeps_its_prior() -> Result<(), Error> {
    let seen = Intercepts::evidence([1, 1]).y([3.0, 5.0]);
    let moments = Intercepts::new().joint_moments(["level[0]", "level[1]"], &seen)?;
    assert_near(moments.mean[0], 1.0);
    assert_near(moments.mean[1], (0.25 + 8.0) / 2.25);
    assert_near(moments.cov[[1, 1]], 1.0 / 2.25);
    assert_near(Intercepts::new().ln_evidence(&Intercepts::evidence([0; 0]))?, 0.0);
    Ok(())
}

#[test]
fn cliques_are_normalised_beside_a_random_index_that_is_observed() -> Result<(), Error> {
    let seen = Chosen::evidence().a(true).z([1, 1]).y([true, false]);
    let of_votes: f64 = 0.75 * 0.75 * (0.65 * 0.2 * 0.8 + 0.35 * 0.6 * 0.4);
    assert_near(Chosen::new().ln_evidence(&seen)?, (4.0 / 7.0 * of_votes).ln());
    Ok(())
}

#[test]
fn another_world_keeps_the_indices_of_the_actual_one() -> Result<(), Error> {
    let intercepts = Intercepts::new();
    let actual = Intercepts::evidence([1, 0]).level([0.0, 2.0]).y([2.5, -1.0]);
    let raised = Intercepts::evidence([1, 0]).level(Do([f64::NAN, 10.0]));
    let belief = intercepts.counterfactual(&actual, &raised)?;
    assert_near(belief.y().mean[0], 10.5);
    assert_near(belief.y().mean[1], -1.0);

    let error = intercepts.counterfactual(&actual, &Intercepts::evidence([0, 0])).unwrap_err().to_string();
    assert!(error.contains("must be the same in every world"), "{error}");
    Ok(())
}
