//! Random models with zeros, equal entries, tied tables, noisy families, cliques and every kind of evidence.

use gpm::rand::RngExt;
use gpm::rand::seq::{IndexedRandom, IteratorRandom};
use gpm::{Do, Evidence, Features, Likelihood, Network, Normal};

use crate::checks::Twins;
use crate::oracle::{Form, Known, Oracle, joint_states};
use crate::support::{Random, seeded};

/// A quarter are 0, and many are equal.
fn weight(random: &mut Random) -> f64 {
    [0.0, 1.0, random.random_range(0.05..2.0), random.random_range(0.05..2.0)][random.random_range(0..4)]
}

fn rows(random: &mut Random, count: usize, length: usize) -> Vec<f64> {
    let mut row = || {
        let mut row: Vec<_> = (0..length).map(|_| weight(random)).collect();
        row[random.random_range(0..length)] = 1.0;
        let total: f64 = row.iter().sum();
        row.into_iter().map(move |weight| weight / total)
    };
    (0..count).flat_map(|_| row()).collect()
}

fn add_conditional(oracle: &mut Oracle, random: &mut Random, child: usize, has_families: bool) {
    let count = random.random_range(0..3);
    let parents = (0..child).sample(random, count);
    let scope = [&parents[..], &[child]].concat();
    let cards_of = |scope: &[usize]| scope.iter().map(|&variable| oracle.cards[variable]).collect::<Vec<_>>();
    let (cards, card) = (cards_of(&parents), oracle.cards[child]);
    let alike =
        oracle.factors.iter().find(|factor| cards_of(&factor.scope) == cards_of(&scope)).map(|factor| factor.slot);
    let name = format!("f{child}");
    let slot = match (random.random_range(0..6), alike) {
        (0 | 1, Some(slot)) => slot,
        (2 | 3, _) if has_families && count > 0 && card == 2 && cards.iter().all(|&card| card == 2) => {
            let chances: Vec<_> = (0..=parents.len()).map(|_| weight(random).min(1.0)).collect();
            oracle.slot(name, Form::NoisyOr, &chances)
        }
        (4, _) if has_families && count > 0 && card > 1 => {
            oracle.slot(name, Form::NoisyMax(card), &rows(random, 1 + cards.iter().sum::<usize>(), card))
        }
        _ => oracle.slot(name, Form::Conditional(card), &rows(random, cards.iter().product(), card)),
    };
    oracle.factor(slot, &scope);
}

fn add_clique(oracle: &mut Oracle, random: &mut Random, scope: &[usize], has_families: bool) {
    let entries: usize = scope.iter().map(|&variable| oracle.cards[variable]).product();
    let mut weights: Vec<_> = (0..entries).map(|_| weight(random)).collect();
    weights[0] = 3.0;
    let name = format!("f{}", oracle.slots.len() + oracle.cards.len());
    let slot = match random.random_range(0..3) {
        0 => oracle.slot(name, Form::Energy, &weights.iter().map(|weight| -weight.ln()).collect::<Vec<_>>()),
        1 if has_families => oracle.slot(name, Form::Weights, &[weight(random), -0.7]),
        _ => oracle.slot(name, Form::Potential, &weights),
    };
    oracle.factor(slot, scope);
    oracle.factors.last_mut().unwrap().features = (0..entries).map(|_| vec![weight(random), weight(random)]).collect();
}

fn random_oracle(random: &mut Random) -> Oracle {
    let mut oracle = Oracle::default();
    let has_families = random.random_bool(0.5);
    let count = random.random_range(2..7);
    let roots = if random.random_bool(0.4) { count.min(3) } else { 0 };
    for variable in 0..count {
        let card = *[2, 2, 2, 2, 3, 3, 4, 1].choose(random).unwrap();
        let known = match random.random_range(0..10) {
            0 | 1 => Known::Seen(random.random_range(0..card)),
            2 => Known::Weighed(rows(random, 1, card).iter().map(|weight| 0.9 * weight).collect()),
            3 if random.random_bool(0.5) => Known::Set(random.random_range(0..card)),
            _ => Known::Nothing,
        };
        oracle.variable(format!("v{variable}"), card, known);
    }
    (roots..count).for_each(|child| add_conditional(&mut oracle, random, child, has_families));
    (0..roots).for_each(|root| add_clique(&mut oracle, random, &[root, (root + 1) % roots], has_families));
    oracle
}

/// With `has_real`, a real that tells nothing keeps the model from being a product of tables.
fn network_of(oracle: &Oracle, has_real: bool) -> Network {
    let mut builder = Network::builder();
    for (name, &card) in oracle.names.iter().zip(&oracle.cards) {
        _ = if card == 2 { builder.boolean(name) } else { builder.numbered(name, card) };
    }
    let mut is_written = vec![false; oracle.slots.len()];
    for factor in &oracle.factors {
        let slot = &oracle.slots[factor.slot];
        let names: Vec<_> = factor.scope.iter().map(|&variable| &*oracle.names[variable]).collect();
        let cards: Vec<_> = factor.scope.iter().map(|&variable| oracle.cards[variable]).collect();
        let (child, parents) = names.split_last().unwrap();
        if std::mem::replace(&mut is_written[factor.slot], true) {
            builder.tied_conditional(child, parents, &slot.name);
            continue;
        }
        let values = &slot.values[..];
        match slot.form {
            Form::Conditional(_) => builder.table(child, parents, values),
            Form::NoisyOr => builder.noisy_or(child, values[0], parents.iter().copied().zip(values[1..].to_vec())),
            Form::NoisyMax(levels) | Form::NoisyMin(levels) => {
                let mut rest = &values[levels..];
                let causes =
                    parents.iter().zip(&cards).map(|(&name, card)| (name, rest.split_off(..card * levels).unwrap()));
                builder.noisy_max(child, &values[..levels], causes)
            }
            Form::Potential => builder.clique(&names, values),
            Form::Energy => builder.energy(&names, values),
            Form::Weights => {
                let all = joint_states(&cards);
                let of =
                    |states: &[usize]| factor.features[all.iter().position(|other| other == states).unwrap()].clone();
                builder.log_linear(&names, &Features::new(&cards, of).unwrap(), values)
            }
        }
        .named(&slot.name);
    }
    if has_real {
        builder.real("noise").conditional("noise", &[], [Normal::new(0.0, 1.0)]);
    }
    builder.build().unwrap()
}

fn evidence_of(network: &Network, oracle: &Oracle) -> Evidence {
    let mut seen = network.evidence([]).unwrap();
    for (name, known) in oracle.names.iter().zip(&oracle.known) {
        let state_name = |state: usize| network.states(name).unwrap()[state].to_string();
        match known {
            Known::Nothing => Ok(()),
            Known::Seen(state) => seen.set(name, &*state_name(*state)),
            Known::Set(state) => seen.set(name, Do(&*state_name(*state))),
            Known::Weighed(weights) => seen.set(name, Likelihood(weights)),
        }
        .unwrap();
    }
    seen
}

/// Runs a check on each model whose evidence is possible, as a product of tables and beside a real.
fn for_each_model(models: u64, mut check: impl FnMut(&Twins<'_>, usize, usize)) {
    let mut possible = 0;
    for seed in 0..models {
        let random = &mut seeded(seed);
        let oracle = random_oracle(random);
        let target = random.random_range(0..oracle.cards.len());
        let state = random.random_range(0..oracle.cards[target]);
        let is_possible = oracle.posterior(0).is_some();
        possible += u64::from(is_possible);
        for has_real in [false, true] {
            println!("seed {seed}, has_real {has_real}");
            let network = network_of(&oracle, has_real);
            let twins = Twins { network: &network, seen: &evidence_of(&network, &oracle), oracle: &oracle };
            if is_possible { check(&twins, target, state) } else { twins.check_impossible() }
        }
    }
    assert!(possible > models / 2 && possible < models, "{possible} of {models} are possible");
}

#[test]
fn every_possible_state_is_listed_once_and_in_order() {
    for_each_model(300, |twins, _, _| twins.check_best(usize::MAX));
}

#[test]
fn derivatives_agree_with_dual_numbers() {
    for_each_model(300, |twins, target, state| twins.check_derivatives(target, state));
}

#[test]
fn least_changes_reach_the_wanted_value_and_none_is_smaller() {
    let mut changes = 0;
    for_each_model(100, |twins, target, state| changes += twins.check_changes(target, state, 0.37));
    assert!(changes > 100, "only {changes}");
}

#[test]
fn information_agrees_with_entropies() {
    for_each_model(300, |twins, target, _| twins.check_information(target));
}

#[test]
fn impact_agrees_with_enumeration_under_less_evidence() {
    for_each_model(300, |twins, target, _| twins.check_impact(target));
}

/// A budget that is too small for the tables by element leaves only `map`.
#[test]
fn partitioning_lists_the_same_states() {
    let mut partitioned = 0;
    for seed in 0..100 {
        let mut oracle = random_oracle(&mut seeded(seed));
        // A wide noisy factor rules out the plan for small models, and its chain is large by element.
        let causes: Vec<_> = (0..9).map(|cause| oracle.variable(format!("c{cause}"), 2, Known::Nothing)).collect();
        if oracle.cards.iter().product::<usize>() > 20_000 || seed % 4 > 0 {
            continue;
        }
        let prior = oracle.slot("prior", Form::Conditional(2), &[0.8, 0.2]);
        causes.iter().for_each(|&cause| oracle.factor(prior, &[cause]));
        let effect = oracle.variable("effect", 2, Known::Seen(1));
        let chances: Vec<_> = (0..10).map(|cause| 0.09 * f64::from(cause)).collect();
        let noisy = oracle.slot("noisy", Form::NoisyOr, &chances);
        oracle.factor(noisy, &[&causes[..], &[effect]].concat());

        let network = network_of(&oracle, false).with_memory_budget(40_000);
        let seen = evidence_of(&network, &oracle);
        if network.map(&seen).is_ok() {
            Twins { network: &network, seen: &seen, oracle: &oracle }.check_best(12);
            partitioned += 1;
        }
    }
    assert!(partitioned > 5, "only {partitioned}");
}
