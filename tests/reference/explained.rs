//! The reference explanations of the published networks. The benchmarks check themselves with this too.

use std::collections::HashSet;

use gpm::{Best, Evidence, Information, Network, Sensitivity, State};
use serde_json::Value;

use crate::data::{Published, assert_close, number, pairs, reference};

pub struct Explained {
    pub network: Network,
    pub seen: Evidence,
    pub expected: Value,
}

/// The cases of one kind, on one network or on all.
pub fn cases(kind: &str, only: Option<&str>) -> Vec<Explained> {
    let mut loaded: Option<(String, Network)> = None;
    let mut cases = Vec::new();
    for expected in reference("explanations")[kind].as_array().unwrap() {
        let Some(name) = expected["network"].as_str().filter(|&name| only.is_none_or(|only| only == name)) else {
            continue;
        };
        loaded.take_if(|(earlier, _)| earlier != name);
        let (_, network) = loaded.get_or_insert_with(|| (name.to_owned(), Published::named(name).read()));
        let seen = network.evidence(pairs(&expected["evidence"])).unwrap();
        cases.push(Explained { network: network.clone(), seen, expected: expected.clone() });
    }
    assert!(!cases.is_empty());
    cases
}

pub fn check_scores(found: impl ExactSizeIterator<Item = f64>, case: &Value) {
    let expected = case["ln_joints"].as_array().unwrap();
    assert_eq!(found.len(), expected.len());
    for (rank, (found, expected)) in found.zip(expected).enumerate() {
        assert_close(found, number(expected), format_args!("ln score at rank {rank}"));
    }
}

impl Explained {
    pub fn text(&self, key: &str) -> &str {
        self.expected[key].as_str().unwrap()
    }

    pub fn k(&self) -> usize {
        number(&self.expected["k"]) as usize
    }

    pub fn check_best(&self, found: &[Best<State>]) {
        check_scores(found.iter().map(|best| best.ln_score), &self.expected);
        let distinct: HashSet<_> = found.iter().map(|best| best.state.to_string()).collect();
        assert_eq!(distinct.len(), found.len());
        for Best { state, ln_score, .. } in found {
            assert_close(self.network.ln_score(state).unwrap(), *ln_score, "score of a listed state");
            pairs(&self.expected["evidence"]).for_each(|(name, seen)| assert_eq!(state.get(name).unwrap(), seen));
        }
        if self.expected["ties"] == true {
            return;
        }
        let no_change = Value::Object(Default::default());
        let changes = [&no_change].into_iter().chain(self.expected["runners_up"].as_array().unwrap());
        for (best, changes) in found.iter().zip(changes) {
            for (name, first) in pairs(&self.expected["best"]) {
                assert_eq!(best.state.get(name).unwrap(), changes[name].as_str().unwrap_or(first), "{name}");
            }
        }
    }

    pub fn check_sensitivity(&self, found: &Sensitivity) {
        assert_close(found.posterior(), number(&self.expected["posterior"]), "posterior");
        let total: f64 = found.entries().filter_map(|entry| entry.derivative).map(f64::abs).sum();
        assert_close(total, number(&self.expected["total_absolute"]), "sum of the sizes");
        for entry in found.entries().filter(|_| self.expected["derivatives"].is_object()) {
            // A table that is left out has only zeros, and entries of 1.
            let expected = match self.expected["derivatives"].get(&entry.factor) {
                Some(table) => table[entry.index].as_f64(),
                None => (entry.value < 1.0).then_some(0.0),
            };
            assert_eq!(entry.derivative.is_some(), expected.is_some(), "{entry:?}");
            assert_close(entry.derivative.unwrap_or(0.0), expected.unwrap_or(0.0), &entry.name);
        }
        for top in self.expected["top"].as_array().unwrap() {
            let mut parts: Vec<_> = pairs(&top["given"]).map(|(parent, state)| format!("{parent} = {state}")).collect();
            let own = format!("P({} = {}", top["variable"].as_str().unwrap(), top["state"].as_str().unwrap());
            parts = if parts.is_empty() { vec![own] } else { vec![own, parts.join(", ")] };
            let name = parts.join(" | ") + ")";
            let entry = found.entries().find(|entry| entry.name == name).unwrap_or_else(|| panic!("no entry {name}"));
            assert_close(entry.value, number(&top["value"]), &name);
            assert_close(entry.derivative.unwrap(), number(&top["derivative"]), &name);
            assert_close(found.posterior_at(&entry, 0.5).unwrap(), number(&top["posterior_at_half"]), &name);
        }
    }

    pub fn check_information(&self, found: &Information) {
        assert_close(found.entropy, number(&self.expected["entropy"]), "entropy");
        let ranking = self.expected["ranking"].as_object().unwrap();
        assert_eq!(found.variables.len(), ranking.len());
        for (row, (name, nats)) in found.variables.iter().zip(ranking) {
            assert_close(found.get(name).unwrap(), number(nats), name);
            assert_close(row.nats.unwrap(), number(nats), "the row in its place");
        }
    }
}
