//! Assertions where indices are variables and plates are ragged, against the graphs of particular states and rows.

use gpm_core::graph::Graph;
use gpm_core::ir::{Index, Model};
use gpm_core::plates::{Claim, Elements, Offsets, Unrolling, prove};

use crate::support::{Dice, elements, model, tuples};

const AXES: &str = "j in k, d, n per d";
const VARIABLES: &str =
    "mu, level[j], tilt[j], index a[d]: k, index b[d]: k, choice z[d]: k, u[d], v[d], x[d, n], y[d, n]";

fn independent(model: &Model, holds: bool, [a, b, given]: [&str; 3]) -> Claim {
    Claim::Independent { holds, a: elements(model, a), b: elements(model, b), given: elements(model, given) }
}

/// The graph of one case, and the first number of each variable's elements in it.
fn graph_of(plates: &Unrolling<'_>) -> (Graph, Vec<usize>) {
    let model = plates.model;
    let mut firsts = Vec::new();
    let mut is_given = Vec::new();
    for (id, variable) in model.variables.iter().enumerate() {
        firsts.push(is_given.len());
        is_given.extend(vec![variable.given; plates.elements(id)]);
    }
    let mut graph = Graph::new(is_given);
    for factor in &model.factors {
        plates.for_each_instance(factor, |_, own| {
            let last = own.len() - 1;
            for (position, &parent) in factor.scope[..last].iter().enumerate() {
                let is_mixture = matches!(*factor.repeat.access(position), [Index::Lookup(id)] if !model.variables[model.lookups[id].variable].given);
                let picked = if is_mixture { 0..plates.elements(parent) } else { own[position]..own[position] + 1 };
                picked.for_each(|element| graph.add_arrow(firsts[parent] + element, firsts[factor.scope[last]] + own[last]));
            }
        });
    }
    (graph, firsts)
}

/// Whether the claim is true at every value of its running indices, in a case with random lengths, rows and states.
fn holds_in_some_case(model: &Model, claim: &Claim, dice: &mut Dice) -> bool {
    let Claim::Independent { holds, a, b, given } = claim else { unreachable!() };
    let (groups, rows) = (1 + dice.below(3), 1 + dice.below(4));
    let mut offsets = vec![0];
    (0..rows).for_each(|row| offsets.push(offsets[row] + dice.below(4)));
    // A claim speaks of plates that have some element.
    offsets[rows] = offsets[rows].max(1);
    let states: Vec<Vec<u32>> =
        model.variables.iter().map(|_| (0..rows).map(|_| dice.below(groups) as u32).collect()).collect();
    let plates = Unrolling::new(model, vec![groups, rows, offsets[rows]], Vec::new())
        .with_rows(vec![None, None, Some(Offsets::from(offsets))])
        .with_states(|variable| &states[variable]);
    let (graph, firsts) = graph_of(&plates);
    tuples(&[groups, rows, 3]).iter().all(|at| {
        let named = |one: &Elements| match &one.access {
            Some(access) => Some(vec![plates.element(&model.variables[one.variable].axes, access, at)?]),
            None => Some((0..plates.elements(one.variable)).collect()),
        };
        let numbers =
            |one: &Elements| Some(named(one)?.iter().map(|element| firsts[one.variable] + element).collect::<Vec<_>>());
        let set = |set: &[Elements]| Some(set.iter().map(numbers).collect::<Option<Vec<_>>>()?.concat());
        let (Some(a), Some(b), Some(given)) = (set(a), set(b), set(given)) else { return true };
        let all = [&a[..], &b, &given].concat();
        let overlap = (0..all.len()).any(|at| all[..at].contains(&all[at]));
        overlap || graph.open_path(&a, &b, &given).is_none() == *holds
    })
}

#[test]
fn what_is_proved_holds_for_any_states_and_rows() {
    let statements: [&[&str]; 6] = [
        &["level[j] <- mu", "level[j]", "level[j] <- level[j - 1]"],
        &["tilt[j] <- level[j]", "tilt[j]", "tilt[j] <- mu"],
        &["u[d] <- a[d], level[a[d]]", "u[d] <- z[d], level[z[d]]", "u[d] <- u[d - 1]", "u[d] <- mu"],
        &[
            "v[d] <- b[d], level[b[d]]",
            "v[d] <- a[d], tilt[a[d]]",
            "v[d] <- u[d]",
            "v[d] <- a[d], b[d], tilt[a[d]], tilt[b[d]]",
        ],
        &["x[d, n] <- u[d]", "x[d, n] <- x[d, n - 1], v[d]", "x[d, n] <- x[d - 1, n]", "x[d, n] <- u[d], v[d]"],
        &["y[d, n] <- x[d, n]", "y[d, n] <- x[d, n], b[d], tilt[b[d]]", "y[d, n] <- x[d, n], mu"],
    ];
    let names = [
        "mu",
        "level",
        "level[j]",
        "level[0]",
        "tilt",
        "tilt[j]",
        "z",
        "u",
        "u[d]",
        "u[d + 1]",
        "v",
        "v[d]",
        "x",
        "x[d, n]",
        "x[d, 0]",
        "x[d + 2, n]",
        "y",
        "y[d, n]",
        "y[d, n + 1]",
    ];
    let mut dice = Dice(11);
    let mut proved = [0, 0];
    for _ in 0..150 {
        let text = statements.map(|choices| dice.pick(choices)).join("; ");
        let model = model(AXES, VARIABLES, &text);
        for _ in 0..12 {
            let given: Vec<_> = (0..dice.below(3)).map(|_| dice.pick(&names)).collect();
            let sets = [dice.pick(&names), dice.pick(&names), &given.join(", ")];
            for holds in [false, true] {
                let claim = independent(&model, holds, sets);
                if prove(&model, &claim).is_ok() {
                    proved[usize::from(holds)] += 1;
                    let is_true = (0..40).all(|_| holds_in_some_case(&model, &claim, &mut dice));
                    assert!(is_true, "{holds} for {sets:?} in {text}");
                }
            }
        }
    }
    assert!(proved.iter().all(|&count| count > 100), "{proved:?}");
}

#[test]
fn a_claim_that_the_data_decides_says_so() {
    let model = model(AXES, VARIABLES, "u[d] <- a[d], level[a[d]]; v[d] <- b[d], level[b[d]]; x[d, n] <- u[d]");
    let message = |holds, sets| prove(&model, &independent(&model, holds, sets)).unwrap_err().message;
    assert!(message(false, ["u[d]", "v[d]", ""]).contains("it depends on the states of `a`, `b`"));
    assert!(message(true, ["u[d]", "v[d]", ""]).contains("`a` is always 0"));
    assert!(message(true, ["u[d]", "v[d]", "level[a[d]]"]).contains("whose index is a variable"));

    let model = crate::support::model("d, n per d", "u[d], x[d, n]", "x[d, n] <- u[d]");
    let refusal = prove(&model, &independent(&model, false, ["u[d]", "x", ""])).unwrap_err();
    assert!(refusal.message.contains("it depends on the rows of `n`"));
}

#[test]
fn no_treewidth_is_proved_of_pairs_that_indices_pick() {
    let model = model(
        "j in k, d",
        "level[j], index a[d]: k, index b[d]: k, u[d]",
        "u[d] <- a[d], b[d], level[a[d]], level[b[d]]",
    );
    assert!(prove(&model, &Claim::Treewidth { at_most: 5 }).is_err());
}
