//! The diagrams of `decisions.json`. The benchmarks build them with this too.

use gpm::Network;
use serde_json::Value;

use crate::data::{names, number};

pub fn build(diagram: &Value) -> Network {
    let mut builder = Network::builder();
    for node in diagram["nodes"].as_array().unwrap() {
        let name = node["name"].as_str().unwrap();
        let parents = names(&node["parents"]);
        let table = || node["table"].as_array().unwrap().iter().map(number).collect::<Vec<_>>();
        match node["kind"].as_str().unwrap() {
            "chance" => builder.variable(name, names(&node["states"])).table(name, &parents, table()),
            "decision" => builder.decision(name, names(&node["states"])).sees(name, &parents),
            _ => builder.utility(name, &parents, table()),
        };
    }
    builder.build().unwrap()
}
