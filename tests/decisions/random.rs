//! Random diagrams, with and without recall and findings.

use gpm::{Error, Strategy};

use crate::oracle::{Diagram, Finding, Outcome, assert_close, mean, name};

fn seeds() -> std::ops::Range<u64> {
    0..300 * std::env::var("GPM_SEEDS").map_or(1, |times| times.parse().unwrap())
}

/// Each as it is, with recall, and both with findings. Their findings can all hold.
fn diagrams() -> impl Iterator<Item = Diagram> {
    let variants = seeds().flat_map(|seed| {
        let plain = [Diagram::random(seed), Diagram::random(seed).with_recall()];
        plain.clone().into_iter().chain(plain.map(|diagram| diagram.with_findings(seed)))
    });
    variants.filter(|diagram| !diagram.outcomes().is_empty())
}

fn decide(diagram: &Diagram, in_company: bool) -> Strategy {
    let network = diagram.network(in_company);
    network.decide(&diagram.evidence(&network)).unwrap_or_else(|error| panic!("{error} in {diagram:?}"))
}

#[test]
fn the_strategy_is_the_best_of_all_and_gives_what_it_says() {
    let mut compared = 0;
    for diagram in diagrams() {
        let outcomes = diagram.outcomes();
        let best = diagram.best();
        for in_company in [false, true] {
            let plan = decide(&diagram, in_company);
            let policies = diagram.policies(&plan, &outcomes);
            let open = diagram.open();
            let attained = mean(outcomes.iter().filter(|outcome| diagram.agrees(&open, &policies, outcome)));
            assert_close(plan.expected_utility, attained);
            best.inspect(|&best| assert_close(plan.expected_utility, best));
        }
        compared += usize::from(best.is_some());
    }
    assert!(compared > 800, "{compared}");
}

/// With so many states, the search cuts some chains by states and not by histories.
#[test]
fn states_that_never_occur_change_nothing() {
    for diagram in seeds().flat_map(|seed| 8 * seed..8 * seed + 8).map(Diagram::random) {
        let sees_chance =
            |&id: &usize| diagram.nodes[id].parents.iter().any(|&parent| diagram.nodes[parent].table.is_some());
        if diagram.open().into_iter().filter(sees_chance).count() > 1
            && let Some(best) = diagram.best()
        {
            assert_close(decide(&diagram.padded(11), false).expected_utility, best);
        }
    }
}

/// The expected utility of each action of a decision, in the row of an outcome, while some others follow their policies.
fn action_values(diagram: &Diagram, outcomes: &[&Outcome], decision: usize, like: &Outcome) -> Vec<f64> {
    let parents = &diagram.nodes[decision].parents;
    let is_alike = |outcome: &&&Outcome| diagram.row(parents, &outcome.states) == diagram.row(parents, &like.states);
    let value =
        |action| mean(outcomes.iter().filter(is_alike).filter(|outcome| outcome.states[decision] == action).copied());
    (0..diagram.nodes[decision].card).map(value).collect()
}

#[test]
fn with_recall_a_policy_is_best_in_every_row_that_any_strategy_reaches() {
    for diagram in seeds().map(|seed| Diagram::random(seed).with_recall().with_findings(seed)) {
        let (outcomes, open) = (diagram.outcomes(), diagram.open());
        if outcomes.is_empty() || outcomes.len() > 300 {
            continue;
        }
        let policies = diagram.policies(&decide(&diagram, false), &outcomes);
        for (turn, &decision) in open.iter().enumerate() {
            let later_follow: Vec<_> =
                outcomes.iter().filter(|outcome| diagram.agrees(&open[turn + 1..], &policies, outcome)).collect();
            for outcome in later_follow.iter().filter(|outcome| diagram.agrees(&[decision], &policies, outcome)) {
                let values = action_values(&diagram, &later_follow, decision, outcome);
                assert_close(values[outcome.states[decision]], values.iter().copied().fold(f64::MIN, f64::max));
            }
        }
    }
}

#[test]
fn every_row_that_can_occur_is_listed() {
    for diagram in diagrams().step_by(3) {
        let plan = decide(&diagram, false);
        let outcomes = diagram.outcomes();
        let policies = diagram.policies(&plan, &outcomes);
        for policy in plan.policies() {
            let id = |name: String| name[1..].parse::<usize>().unwrap();
            let (decision, columns): (_, Vec<_>) =
                (id(policy.decision()), policy.depends_on().into_iter().map(id).collect());
            let rows: Vec<_> = policy.rows().collect();
            for outcome in &outcomes {
                let seen: Vec<_> = columns.iter().map(|&column| format!("s{}", outcome.states[column])).collect();
                let row = rows.iter().find(|row| row.seen.iter().zip(&seen).all(|(a, b)| *a == b.as_str())).unwrap();
                let action = policies[decision][diagram.row(&diagram.nodes[decision].parents, &outcome.states)];
                assert_eq!(row.action, format!("s{action}").as_str());
            }
        }
    }
}

#[test]
fn first_moves_are_worth_their_conditional_expectations() {
    for diagram in diagrams().step_by(3) {
        let (outcomes, open) = (diagram.outcomes(), diagram.open());
        let plan = decide(&diagram, false);
        let policies = diagram.policies(&plan, &outcomes);
        let moves = plan.first_moves().unwrap();
        for &decision in &open {
            let listed: Vec<_> = moves.iter().filter(|first| first.decision == name(decision)).collect();
            let others: Vec<_> = open.iter().copied().filter(|&other| other != decision).collect();
            let reached: Vec<_> =
                outcomes.iter().filter(|outcome| diagram.agrees(&others, &policies, outcome)).collect();
            if diagram.follows(decision, &|other| diagram.is_open(other)) {
                assert!(listed.is_empty());
                continue;
            }
            let mut is_matched = vec![false; listed.len()];
            for outcome in &reached {
                let has = |name: &str, state: &str| {
                    state == format!("s{}", outcome.states[name[1..].parse::<usize>().unwrap()])
                };
                let found = listed.iter().position(|first| {
                    has(&first.decision, &first.action) && first.seen.iter().all(|(name, state)| has(name, state))
                });
                let first = listed[found.unwrap()];
                if !std::mem::replace(&mut is_matched[found.unwrap()], true) {
                    let values = action_values(&diagram, &reached, decision, outcome);
                    assert_close(first.expected_utility, values[outcome.states[decision]]);
                    assert_eq!(first.is_chosen, diagram.agrees(&[decision], &policies, outcome));
                }
            }
            assert!(!is_matched.contains(&false), "{moves} in {diagram:?}");
        }
    }
}

#[test]
fn information_is_worth_the_gain_from_its_arrows() {
    let mut gains = 0;
    for seed in seeds().step_by(2) {
        let diagram = Diagram::random(seed).with_recall().with_findings(seed);
        let (network, open) = (diagram.network(false), diagram.open());
        let (false, Some(without), Some(&before)) = (diagram.outcomes().is_empty(), diagram.best(), open.last()) else {
            continue;
        };
        let before = if seed % 4 == 0 { open[0] } else { before };
        for shown in (0..before).filter(|&shown| diagram.nodes[shown].table.is_some()) {
            let mut told = diagram.clone();
            for &decision in open.iter().filter(|&&decision| decision >= before) {
                told.nodes[decision].parents.retain(|&parent| parent != shown);
                told.nodes[decision].parents.push(shown);
            }
            if let Some(with) = told.best() {
                let value =
                    network.value_of_information(name(shown), name(before), &diagram.evidence(&network)).unwrap();
                assert_close(value, with - without);
                gains += usize::from(value > 1e-6);
            }
        }
    }
    assert!(gains > 10, "{gains}");
}

#[test]
fn the_model_that_follows_a_strategy_has_its_marginals() {
    for diagram in diagrams().step_by(5) {
        let (outcomes, open) = (diagram.outcomes(), diagram.open());
        for in_company in [false, true] {
            let network = diagram.network(in_company);
            let seen = diagram.evidence(&network);
            let plan = network.decide(&seen).unwrap();
            let policies = diagram.policies(&plan, &outcomes);
            let reached = outcomes.iter().filter(|outcome| diagram.agrees(&open, &policies, outcome));
            let total: f64 = reached.clone().map(|outcome| outcome.weight).sum();
            let belief = plan.network().unwrap().marginals(&seen).unwrap();
            for id in 0..diagram.nodes.len() {
                let mass: f64 =
                    reached.clone().filter(|outcome| outcome.states[id] == 0).map(|outcome| outcome.weight).sum();
                assert_close(belief.probability(&name(id), "s0").unwrap(), mass / total);
            }
        }
    }
}

#[test]
fn findings_that_cannot_all_hold_are_refused() {
    let with_findings = seeds().map(|seed| Diagram::random(seed).with_findings(seed));
    let impossible: Vec<_> = with_findings.filter(|diagram| diagram.outcomes().is_empty()).collect();
    assert!(impossible.len() > 5);
    for diagram in impossible {
        assert!(diagram.nodes.iter().any(|node| matches!(node.finding, Finding::Seen(_))));
        for network in [diagram.network(false), diagram.network(true)] {
            let error = network.decide(&diagram.evidence(&network)).unwrap_err();
            assert!(matches!(error, Error::ImpossibleEvidence { .. }), "{error}");
        }
    }
}
