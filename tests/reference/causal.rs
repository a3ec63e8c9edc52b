//! Adjustment sets, identifiability, effects and counterfactuals.

use std::collections::BTreeSet;

use gpm::{CausalGraph, Dataset, Do, EffectQuery, Error, Evidence, Factor, Graph, Network, Obstacle};
use serde_json::Value;

use crate::data::{self, Published, assert_close, names, number};

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().unwrap().iter().map(|(key, value)| (key.as_str(), value))
}

fn sets(lists: Vec<Vec<&str>>) -> BTreeSet<BTreeSet<&str>> {
    lists.into_iter().map(BTreeSet::from_iter).collect()
}

#[track_caller]
fn assert_same_sets(found: Vec<Vec<&str>>, expected: &Value) {
    assert_eq!(found.len(), items(expected).len(), "{found:?} {expected}");
    assert_eq!(sets(found), sets(items(expected).iter().map(names).collect()));
}

fn graph_of(case: &Value) -> CausalGraph {
    let pairs = |key: &str| items(&case[key]).iter().map(names).collect::<Vec<_>>();
    let hidden: Vec<_> = pairs("confounded").iter().map(|pair| format!("u_{}", pair.join("_"))).collect();
    let mut arrows: Vec<_> = pairs("arcs").iter().map(|pair| (pair[0], pair[1])).collect();
    for (cause, pair) in hidden.iter().zip(pairs("confounded")) {
        arrows.extend(pair.into_iter().map(|child| (cause.as_str(), child)));
    }
    let variables: Vec<_> = names(&case["variables"]).into_iter().chain(hidden.iter().map(String::as_str)).collect();
    Graph::directed(&variables, &arrows).unwrap().hiding(&hidden).unwrap()
}

fn network_of(model: &Value) -> Network {
    let mut builder = Network::builder();
    for (name, variable) in entries(model) {
        builder.numbered(name, number(&variable["states"]) as usize);
    }
    for (name, variable) in entries(model) {
        builder.table(
            name,
            &names(&variable["parents"]),
            items(&variable["table"]).iter().map(number).collect::<Vec<_>>(),
        );
    }
    builder.build().unwrap()
}

/// A joint as weighted rows.
fn table_of(joint: &Factor) -> Dataset {
    let mut table = Dataset::new();
    for (axis, name) in joint.variables().enumerate() {
        let states = joint.states(name).unwrap();
        let cells = joint.view().indexed_iter().map(|(index, _)| states[index[axis]]).collect::<Vec<_>>();
        table = table.with_categories(name, cells).unwrap();
    }
    table.with_weights(joint.values().to_vec()).unwrap()
}

#[track_caller]
fn assert_effect(effect: &gpm::Effect, expected: &Value) {
    let expected: Vec<_> = items(expected).iter().flat_map(items).map(number).collect();
    assert_eq!(effect.rows.len(), expected.len());
    effect.rows.iter().zip(expected).for_each(|(row, expected)| assert_close(row.value.estimate, expected, effect));
}

#[test]
fn identifiability_and_the_sets_match_the_reference() {
    let reference = data::reference("causal");
    let cases: Vec<_> =
        entries(&reference["graphs"]).map(|(_, case)| case).chain(items(&reference["random_graphs"])).collect();
    assert_eq!(cases.len(), 87);
    for case in cases {
        let (graph, causes, outcomes) = (graph_of(case), names(&case["do"]), names(&case["outcome"]));
        assert_eq!(graph.is_identifiable(&causes, &outcomes).unwrap(), case["identifiable"], "{graph:?}");
        assert_eq!(graph.identify(&causes, &outcomes).is_ok(), case["identifiable"], "{graph:?}");
        let Some(count) = case.get("adjustment_set_count") else { continue };
        assert_same_sets(graph.adjustment_sets(&causes, &outcomes).unwrap(), &case["minimal_adjustment_sets"]);
        if let Some(expected) = case.get("minimal_front_door_sets") {
            assert_same_sets(graph.front_door_sets(&causes, &outcomes).unwrap(), expected);
        }

        let mut others = names(&case["variables"]);
        others.retain(|name| !causes.contains(name) && !outcomes.contains(name));
        let subset = |bits: usize| (0..others.len()).filter(|at| bits >> at & 1 == 1).map(|at| others[at]).collect();
        let mut valid: Vec<Vec<_>> = (0..1 << others.len()).map(subset).collect();
        valid.retain(|set| graph.is_adjustment_set(&causes, &outcomes, set).unwrap());
        assert_eq!(valid.len(), *count);
        if let Some(expected) = case.get("adjustment_sets") {
            assert_same_sets(valid, expected);
        }
    }
}

#[test]
fn effects_on_the_observed_joint_match_the_reference() {
    for (name, case) in entries(&data::reference("causal")["graphs"]) {
        let network = network_of(&case["model"]);
        let joint = network.joint(names(&case["variables"]), &network.evidence([]).unwrap()).unwrap();
        let (causes, outcomes) = (names(&case["do"]), names(&case["outcome"]));
        let together = joint.marginal(&[&causes[..], &outcomes].concat()).unwrap();
        let association = together.divide(&joint.marginal(&causes).unwrap()).unwrap();
        for (&found, expected) in association.values().iter().zip(items(&case["association"]).iter().flat_map(items)) {
            assert_close(found, number(expected), name);
        }
        let query = EffectQuery::new(&causes, &outcomes);
        let effect = network.structure().effect_with(&query, &table_of(&joint));
        if case["identifiable"] == true {
            assert_effect(&effect.unwrap(), &case["effect"]);
        } else {
            assert!(matches!(effect, Err(Error::NotIdentifiable { obstacle: Obstacle::Confounding, .. })), "{name}");
        }
    }
}

#[test]
fn published_networks_have_the_reference_sets_and_each_gives_the_effect() {
    for case in items(&data::reference("causal")["networks"]) {
        let [name, cause, outcome] = ["network", "do", "outcome"].map(|key| case[key].as_str().unwrap());
        let network = Published::named(name).read();
        let graph = network.structure().causal().unwrap();
        let found = graph.adjustment_sets(&[cause], &[outcome]).unwrap();
        for set in &found {
            let joint = network.joint([&set[..], &[cause, outcome]].concat(), &network.evidence([]).unwrap()).unwrap();
            match network.effect(cause, outcome, &table_of(&joint)) {
                // Some of the networks rule a dose out in a stratum.
                Err(Error::NotIdentifiable { obstacle: Obstacle::NoOverlap, .. }) => {
                    assert!(joint.sum_out(&[outcome]).unwrap().values().contains(&0.0), "{name} {set:?}");
                }
                effect => assert_effect(&effect.unwrap(), &case["effect"]),
            }
        }
        assert_same_sets(found, &case["minimal_adjustment_sets"]);
    }
}

fn evidence(network: &Network, seen: &Value, set: &Value) -> Evidence {
    let mut evidence = network.evidence([]).unwrap();
    for (variable, state) in seen.as_object().into_iter().flatten() {
        evidence.set(variable, &*state.to_string()).unwrap();
    }
    for (variable, state) in set.as_object().into_iter().flatten().filter(|(_, state)| state.is_number()) {
        evidence.set(variable, Do(&*state.to_string())).unwrap();
    }
    evidence
}

#[test]
fn counterfactuals_match_the_reference() {
    for (name, case) in entries(&data::reference("causal")["counterfactuals"]) {
        let network = network_of(&case["model"]);
        for query in items(&case["queries"]) {
            let mut worlds = network.worlds(&evidence(&network, &query["given"]["actual"], &Value::Null));
            for (world, set) in entries(&query["worlds"]) {
                worlds = worlds.world(world, &evidence(&network, &query["given"][world], set));
                for (variable, source) in entries(set).filter_map(|(variable, value)| Some((variable, value.as_str()?)))
                {
                    worlds = worlds.as_in(source, variable);
                }
            }
            let events: Vec<_> =
                entries(&query["event"]).map(|(world, seen)| (world, evidence(&network, seen, &Value::Null))).collect();
            let found = worlds.probability(events.iter().map(|(world, event)| (*world, event))).unwrap();
            assert_close(found, number(&query["probability"]), format_args!("{name}: {}", query["name"]));
        }
    }
}
