//! Random graphs and models, against brute force.

use std::collections::BTreeSet;

use gpm::rand::RngExt;
use gpm::rand::seq::SliceRandom;
use gpm::{EffectQuery, Error, Identification, Obstacle};

use crate::support::{Random, assert_all_close, seeded};
use crate::tables::{Tables, name, names};

/// Disjoint sets of observed variables.
struct Question {
    causes: Vec<usize>,
    outcomes: Vec<usize>,
    others: Vec<usize>,
}

fn random_question(model: &Tables, random: &mut Random) -> Option<Question> {
    let mut others = model.observed();
    let mut outcomes = vec![others.pop()?];
    others.shuffle(random);
    let mut causes = vec![others.pop()?];
    causes.extend(others.pop_if(|_| random.random_bool(0.3)));
    outcomes.extend(others.pop_if(|_| random.random_bool(0.2)));
    others.sort_unstable();
    Some(Question { causes, outcomes, others })
}

fn subsets(set: &[usize]) -> Vec<Vec<usize>> {
    let subset = |bits: usize| (0..set.len()).filter(|at| bits >> at & 1 == 1).map(|at| set[at]).collect();
    (0..1 << set.len()).map(subset).collect()
}

fn minimal(sets: &[Vec<usize>]) -> BTreeSet<Vec<String>> {
    let has_subset = |set: &Vec<usize>| sets.iter().any(|other| other != set && other.iter().all(|v| set.contains(v)));
    sets.iter().filter(|set| !has_subset(set)).map(|set| names(set)).collect()
}

fn as_set(found: &[Vec<&str>]) -> BTreeSet<Vec<String>> {
    let distinct: BTreeSet<Vec<_>> =
        found.iter().map(|set| set.iter().map(|&name| name.to_owned()).collect()).collect();
    assert_eq!(distinct.len(), found.len());
    distinct
}

/// Whether Σ Pr(y | x, z) Pr(z) is the effect, in numbers.
fn adjusts(model: &Tables, Question { causes, outcomes, .. }: &Question, set: &[usize], effect: &[f64]) -> bool {
    let joint = model.marginal(&[set, causes, outcomes].concat(), &[]);
    let states: usize = outcomes.iter().map(|&outcome| model.cards[outcome]).product();
    let mut adjusted = vec![0.0; effect.len()];
    for stratum in joint.chunks(effect.len()) {
        for (sums, row) in adjusted.chunks_mut(states).zip(stratum.chunks(states)) {
            let scale = stratum.iter().sum::<f64>() / row.iter().sum::<f64>();
            sums.iter_mut().zip(row).for_each(|(sum, p)| *sum += scale * p);
        }
    }
    adjusted.iter().zip(effect).all(|(a, b)| (a - b).abs() < 1e-12)
}

#[test]
fn adjustment_sets_are_those_for_which_the_formula_is_right() {
    let random = &mut seeded(1);
    let mut with_several = 0;
    for _ in 0..150 {
        let model = Tables::random(6, random);
        let Some(question) = random_question(&model, random) else { continue };
        let (graph, causes, outcomes) = (model.graph(), names(&question.causes), names(&question.outcomes));
        let effect = model.marginal(&[&question.causes[..], &question.outcomes].concat(), &question.causes);
        let mut valid = Vec::new();
        for set in subsets(&question.others) {
            let is_right = adjusts(&model, &question, &set, &effect);
            assert_eq!(
                graph.is_adjustment_set(&causes, &outcomes, &names(&set)).unwrap(),
                is_right,
                "{graph:?} {set:?}"
            );
            valid.extend(is_right.then_some(set));
        }
        assert_eq!(as_set(&graph.adjustment_sets(&causes, &outcomes).unwrap()), minimal(&valid), "{graph:?}");
        with_several += usize::from(minimal(&valid).len() > 1);
    }
    assert!(with_several > 0);
}

/// Pearl's three conditions, word for word.
fn is_front_door(model: &Tables, Question { causes, outcomes, .. }: &Question, set: &[usize]) -> bool {
    let without_exits = model.graph_without(set);
    let reaches_outcome = |&cause: &usize| {
        without_exits.descendants(name(cause)).unwrap().iter().any(|&below| names(outcomes).iter().any(|y| y == below))
    };
    !causes.iter().any(reaches_outcome)
        && model.graph_without(causes).is_separated(&names(causes), &names(set), &[]).unwrap()
        && without_exits.is_separated(&names(set), &names(outcomes), &names(causes)).unwrap()
}

#[test]
fn larger_graphs_have_the_minimal_sets_that_trying_all_subsets_finds() {
    let random = &mut seeded(2);
    let [mut front_doors, mut back_doors] = [0; 2];
    for _ in 0..250 {
        let mut model = Tables::random(9, random);
        model.parents.iter_mut().for_each(|parents| parents.retain(|_| random.random_bool(0.75)));
        let Some(question) = random_question(&model, random) else { continue };
        let (graph, causes, outcomes) = (model.graph(), names(&question.causes), names(&question.outcomes));

        let mut sets = subsets(&question.others);
        sets.retain(|set| is_front_door(&model, &question, set));
        let expected = if sets.contains(&Vec::new()) { BTreeSet::new() } else { minimal(&sets) };
        assert_eq!(as_set(&graph.front_door_sets(&causes, &outcomes).unwrap()), expected, "{graph:?} {causes:?}");
        front_doors += usize::from(expected.len() > 1);

        let mut sets = subsets(&question.others);
        sets.retain(|set| graph.is_adjustment_set(&causes, &outcomes, &names(set)).unwrap());
        assert_eq!(as_set(&graph.adjustment_sets(&causes, &outcomes).unwrap()), minimal(&sets), "{graph:?}");
        back_doors += usize::from(minimal(&sets).len() > 1);
    }
    assert!(front_doors >= 3 && back_doors >= 10, "{front_doors} {back_doors}");
}

/// Tian and Pearl's condition by brute force: some confounded set with a cause in it consists of ancestors of a district
/// of what the outcomes depend on.
fn has_hedge(model: &Tables, Question { causes, outcomes, .. }: &Question) -> bool {
    let close = |start: &[usize], may_enter: &dyn Fn(usize) -> bool| {
        let mut found: BTreeSet<_> = start.iter().copied().collect();
        for variable in (0..model.cards.len()).rev() {
            if found.contains(&variable) {
                found.extend(model.parents[variable].iter().filter(|&&parent| may_enter(parent)));
            }
        }
        found
    };
    let sources: Vec<_> = (0..model.cards.len()).map(|v| close(&[v], &|other| model.is_hidden[other])).collect();
    let is_district = |set: &[usize]| {
        let mut joined = sources[set[0]].clone();
        for _ in set {
            for &member in set.iter().filter(|&&member| !sources[member].is_disjoint(&joined)).collect::<Vec<_>>() {
                joined.extend(&sources[member]);
            }
        }
        set.iter().all(|member| joined.contains(member))
    };
    let needed = close(outcomes, &|variable| !causes.contains(&variable));
    subsets(&model.observed()).iter().filter(|set| set.iter().any(|v| causes.contains(v)) && is_district(set)).any(
        |outer| {
            subsets(outer).iter().filter(|inner| !inner.is_empty() && inner.iter().all(|v| needed.contains(v))).any(
                |inner| {
                    let above = close(inner, &|variable| model.is_hidden[variable] || outer.contains(&variable));
                    is_district(inner) && outer.iter().all(|variable| above.contains(variable))
                },
            )
        },
    )
}

#[test]
fn an_effect_on_the_exact_joint_is_the_true_one_unless_there_is_a_hedge() {
    let random = &mut seeded(3);
    let [mut refused, mut general] = [0; 2];
    for _ in 0..900 {
        let model = Tables::random(random.random_range(4..8), random);
        let Some(question) = random_question(&model, random) else { continue };
        let Question { causes, outcomes, .. } = &question;
        let graph = model.graph_without(&[]);
        match graph.effect_with(&EffectQuery::new(&names(causes), &names(outcomes)), &model.exact_table()) {
            Ok(effect) => {
                let found: Vec<_> = effect.rows.iter().map(|row| row.value.estimate).collect();
                assert_all_close(&found, &model.marginal(&[&causes[..], outcomes].concat(), causes));
                general += usize::from(effect.estimand.identification == Identification::General);
            }
            Err(error) => {
                assert!(matches!(error, Error::NotIdentifiable { obstacle: Obstacle::Confounding, .. }), "{error}");
                assert!(has_hedge(&model, &question), "{graph}");
                refused += 1;
            }
        }
    }
    assert!(refused > 50 && general > 50, "{refused} {general}");
}

#[test]
fn a_conditional_effect_on_the_exact_joint_is_the_true_one() {
    let random = &mut seeded(4);
    let mut general = 0;
    for _ in 0..400 {
        let model = Tables::random(random.random_range(4..8), random);
        let Some(Question { mut causes, mut outcomes, mut others }) = random_question(&model, random) else { continue };
        others.shuffle(random);
        let Some(mut condition) = others.pop() else { continue };
        if random.random_bool(0.3) {
            std::mem::swap(&mut condition, &mut outcomes[0]);
        }
        causes.sort_unstable();
        let query = EffectQuery::new(&names(&causes), &names(&outcomes)).given(name(condition), 0);
        let effect = match model.graph().effect_with(&query, &model.exact_table()) {
            Err(Error::NotIdentifiable { obstacle: Obstacle::Confounding, .. }) => {
                outcomes.push(condition);
                assert!(has_hedge(&model, &Question { causes, outcomes, others }));
                continue;
            }
            effect => effect.unwrap(),
        };
        let joint = model.marginal(&[&[condition], &causes[..], &outcomes].concat(), &causes);
        let rows = joint[..effect.rows.len()].chunks(outcomes.iter().map(|&outcome| model.cards[outcome]).product());
        let expected: Vec<_> = rows.flat_map(|row| row.iter().map(|p| p / row.iter().sum::<f64>())).collect();
        assert_all_close(&effect.rows.iter().map(|row| row.value.estimate).collect::<Vec<_>>(), &expected);
        general += usize::from(effect.estimand.identification == Identification::General);
    }
    assert!(general > 40, "{general}");
}

#[test]
fn a_small_table_gives_a_distribution_or_names_what_it_lacks() {
    let random = &mut seeded(5);
    let [mut answered, mut refused] = [0; 2];
    for _ in 0..500 {
        let model = Tables::random(random.random_range(4..8), random);
        let Some(Question { causes, outcomes, others }) = random_question(&model, random) else { continue };
        let mut query = EffectQuery::new(&names(&causes), &names(&outcomes));
        if let Some(&condition) = others.last().filter(|_| random.random_bool(0.3)) {
            query = query.given(name(condition), 1);
        }
        match model.graph().effect_with(&query, &model.sampled_table(random.random_range(1..50), random)) {
            Ok(effect) => {
                for rows in effect.rows.chunk_by(|a, b| a.dose == b.dose) {
                    assert!((rows.iter().map(|row| row.value.estimate).sum::<f64>() - 1.0).abs() < 1e-9, "{effect}");
                    assert!(rows.iter().all(|row| row.value.lower < row.value.upper), "{effect}");
                }
                answered += 1;
            }
            Err(Error::NotIdentifiable { obstacle, variables, .. }) => {
                assert!(!variables.is_empty());
                refused += usize::from(obstacle == Obstacle::NoOverlap);
            }
            Err(other) => panic!("{other}"),
        }
    }
    assert!(answered > 50 && refused > 50, "{answered} {refused}");
}

/// A chain with several hidden causes that each skip a variable or more, which is where ratios nest.
fn tangled_chain(random: &mut Random) -> Tables {
    const ROOTS: usize = 5;
    const LENGTH: usize = 7;
    let mut parents = vec![Vec::new(); ROOTS + LENGTH];
    for root in 0..ROOTS {
        let first = random.random_range(0..LENGTH);
        parents[ROOTS + first].push(root);
        parents[ROOTS + (first + random.random_range(2..LENGTH - 1)) % LENGTH].push(root);
    }
    (ROOTS + 1..ROOTS + LENGTH).for_each(|child| parents[child].push(child - 1));
    let is_hidden = (0..ROOTS + LENGTH).map(|variable| variable < ROOTS).collect();
    Tables::with_random_rows(vec![2; ROOTS + LENGTH], parents, is_hidden, random)
}

#[test]
fn formulas_with_several_ratios_give_the_true_effect() {
    let random = &mut seeded(6);
    let mut checked = 0;
    for _ in 0..1000 {
        let model = tangled_chain(random);
        let outcome = model.cards.len() - 1;
        let cause = outcome - random.random_range(1..4);
        let formula = model.graph().identify(&[name(cause)], &[name(outcome)]);
        if formula.is_ok_and(|formula| formula.text.matches('/').count() > 1) {
            let effect = model.graph().effect(name(cause), name(outcome), &model.exact_table()).unwrap();
            let found: Vec<_> = effect.rows.iter().map(|row| row.value.estimate).collect();
            assert_all_close(&found, &model.marginal(&[cause, outcome], &[cause]));
            checked += 1;
        }
    }
    assert!(checked >= 10, "{checked}");
}
