//! `decisions.json`, and the diagrams that other tools wrote.

use std::collections::HashMap;

use gpm::{Format, Network, Strategy};
use serde_json::Value;

use crate::data::{assert_close, names, number, path, reference};
use crate::diagrams::build;

fn decide(network: &Network) -> Strategy {
    network.decide(&network.evidence([]).unwrap()).unwrap()
}

fn diagrams() -> serde_json::Map<String, Value> {
    reference("decisions")["diagrams"].as_object().unwrap().clone()
}

/// The expected utility of the `nodes`, which come parents first, from the file's own tables. `settled` has the state of
/// each earlier node: its position, its name and the number of states.
fn evaluate<'a>(nodes: &'a [Value], plan: &Strategy, settled: &mut HashMap<&'a str, (usize, &'a str, usize)>) -> f64 {
    let Some((node, later)) = nodes.split_first() else { return 0.0 };
    let name = node["name"].as_str().unwrap();
    let parents = names(&node["parents"]);
    let row = parents.iter().fold(0, |row, parent| row * settled[parent].2 + settled[parent].0);
    if node["kind"] == "utility" {
        return number(&node["table"][row]) + evaluate(later, plan, settled);
    }
    let states = names(&node["states"]);
    let seen = parents.iter().map(|&parent| (parent, settled[parent].1));
    let action = (node["kind"] == "decision").then(|| plan.policy(name).unwrap().action(seen).unwrap());
    let mut total = 0.0;
    for (position, &state) in states.iter().enumerate() {
        let chance = action
            .map_or_else(|| number(&node["table"][row * states.len() + position]), |action| f64::from(action == state));
        if chance > 0.0 {
            settled.insert(name, (position, state, states.len()));
            total += chance * evaluate(later, plan, settled);
        }
    }
    total
}

#[test]
fn each_strategy_reaches_the_maximum_expected_utility() {
    for (name, diagram) in diagrams() {
        let plan = decide(&build(&diagram));
        assert_close(plan.expected_utility, number(&diagram["meu"]), &name);
        assert_close(
            evaluate(diagram["nodes"].as_array().unwrap(), &plan, &mut HashMap::new()),
            number(&diagram["meu"]),
            &name,
        );
    }
}

#[test]
fn first_moves_have_their_values() {
    for (name, diagram) in diagrams().iter().filter(|(_, diagram)| diagram["perfect_recall"] == true) {
        let rows = diagram["first_decision_utilities"].as_array().unwrap();
        let expected: Vec<_> = rows.iter().flat_map(|row| row.as_array().unwrap()).map(number).collect();
        let moves = decide(&build(diagram)).first_moves().unwrap();
        assert_eq!(moves.len(), expected.len(), "{name}");
        moves.iter().zip(expected).for_each(|(first, expected)| assert_close(first.expected_utility, expected, name));
    }
}

#[test]
fn information_has_its_value() {
    let mut count = 0;
    for (name, diagram) in diagrams() {
        let network = build(&diagram);
        for case in diagram["information"].as_array().into_iter().flatten() {
            let [variable, before] = ["variable", "before"].map(|key| case[key].as_str().unwrap());
            let value = network.value_of_information(variable, before, &network.evidence([]).unwrap()).unwrap();
            assert_close(value, number(&case["value"]), format_args!("{name}: {variable} before {before}"));
            count += 1;
        }
    }
    assert!(count > 10, "{count}");
}

#[test]
fn the_files_of_other_tools_are_read_solved_and_written() {
    for (file, expected) in reference("decisions")["files"].as_object().unwrap() {
        let network = Network::read(path("data/decisions").join(file)).unwrap();
        let decisions = network.decisions().count();
        let counts = [network.variables().len() - decisions, decisions, network.utilities().unwrap().iter().len()];
        assert_eq!(
            counts.map(Value::from),
            ["chance", "decision", "utility"].map(|kind| expected[kind].clone()),
            "{file}"
        );
        let plan = decide(&network);
        assert_eq!(plan.policies().map(|policy| policy.decision()).collect::<Vec<_>>(), names(&expected["order"]));
        assert_close(plan.expected_utility, number(&expected["meu"]), file);
        for format in [Format::Xdsl, Format::Net, Format::XmlBif] {
            let again = Network::parse(&network.to_text(format).unwrap(), format).unwrap();
            assert_close(
                decide(&again).expected_utility,
                number(&expected["meu"]),
                format_args!("{file} as {format:?}"),
            );
        }
    }
}
