use gpm::{Error, Evidence, Network};

use crate::data::{self, assert_close, number};

fn read(name: &str) -> (Network, Evidence) {
    let network = Network::read(data::path(format!("data/{name}.uai"))).unwrap();
    let seen = network.read_evidence(data::path(format!("data/{name}.uai.evid"))).unwrap().remove(0);
    (network, seen)
}

#[test]
fn every_instance_with_exact_answers_matches_them() {
    let reference = data::reference("uai");
    let instances: Vec<_> =
        reference.as_object().unwrap().iter().filter(|(_, instance)| instance["exact"].is_object()).collect();
    assert_eq!(instances.len(), 12);
    for (name, instance) in instances {
        let ((network, seen), exact) = (read(&format!("uai/{name}")), &instance["exact"]);
        let mut solver = network.solver().unwrap();
        let (belief, best) = (solver.marginals(&seen).unwrap(), solver.map(&seen).unwrap());
        assert_close(belief.ln_score(), number(&exact["ln_z"]), name);
        for (found, expected) in belief.iter().zip(exact["marginals"].as_array().unwrap()) {
            found
                .as_slice()
                .iter()
                .zip(expected.as_array().unwrap())
                .for_each(|(&p, expected)| assert_close(p, number(expected), name));
        }
        assert_close(best.ln_score, number(&exact["map"]["ln_weight"]), name);
        assert_close(network.ln_score(&best.state).unwrap(), best.ln_score, name);
    }
}

/// The published marginals have six digits.
fn check_published_marginals(name: &str, budget: u64) {
    let (network, seen) = read(name);
    let belief = network.with_memory_budget(budget).marginals(&seen).unwrap();
    let text = std::fs::read_to_string(data::path(format!("data/{name}.uai.MAR"))).unwrap();
    let mut published = text.split_whitespace().skip(2).map(|word| word.parse::<f64>().unwrap());
    for marginal in belief.iter() {
        assert_eq!(published.next(), Some(marginal.as_slice().len() as f64));
        for (found, expected) in marginal.as_slice().iter().zip(published.by_ref()) {
            assert!((found - expected).abs() <= 1e-5, "{name}: found {found}, expected {expected}");
        }
    }
    assert_eq!(published.next(), None);
}

const WIDEST: [&str; 4] = ["uai/Grids_15", "uai/linkage_16", "uai_wide/linkage_12", "uai_wide/ObjectDetection_31"];

#[test]
fn the_widest_instances_match_their_published_marginals() {
    WIDEST.into_iter().for_each(|name| check_published_marginals(name, 2 << 30));
}

#[test]
fn the_widest_instances_match_them_under_a_small_budget() {
    WIDEST.into_iter().for_each(|name| check_published_marginals(name, 32 << 20));
}

#[test]
fn the_widest_instances_have_one_best_score_under_any_budget() {
    for name in WIDEST {
        let (network, seen) = read(name);
        let [roomy, tight] = [2 << 30, 32 << 20].map(|budget| network.with_memory_budget(budget).map(&seen).unwrap());
        assert_close(network.ln_score(&roomy.state).unwrap(), roomy.ln_score, name);
        assert_close(network.ln_score(&tight.state).unwrap(), roomy.ln_score, name);
    }
}

#[test]
fn the_widest_instances_are_refused_under_a_tiny_budget() {
    for name in WIDEST {
        let (network, seen) = read(name);
        let refused = network.with_memory_budget(32 << 10).marginals(&seen);
        assert!(matches!(refused, Err(Error::Intractable { .. })), "{name}");
    }
}
