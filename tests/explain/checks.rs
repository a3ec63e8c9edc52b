//! Each explanation of a network against its oracle.

use std::collections::HashMap;

use gpm::{Error, Evidence, Model, Network};

use crate::oracle::{Form, Known, Oracle};
use crate::support::{assert_all_close, assert_close, assert_near};

/// A model, its evidence, and the same written out.
pub struct Twins<'a> {
    pub network: &'a Network,
    pub seen: &'a Evidence,
    pub oracle: &'a Oracle,
}

impl Twins<'_> {
    /// The first `count` states.
    pub fn check_best(&self, count: usize) {
        let listing = self.oracle.listing();
        let mut unlisted: HashMap<_, _> = listing.iter().cloned().collect();
        let found: Vec<_> = self.network.best_states(self.seen).unwrap().take(count).map(Result::unwrap).collect();
        assert_eq!(found.len(), listing.len().min(count));
        assert!(found.is_sorted_by(|a, b| a.ln_score >= b.ln_score));
        for (best, (_, weight)) in found.iter().zip(&listing) {
            assert_close(best.ln_score, weight.ln());
            let states: Vec<_> = self.oracle.names.iter().map(|name| best.state.index(name).unwrap()).collect();
            assert_close(unlisted.remove(&states).expect("a state is possible, and comes once").ln(), best.ln_score);
        }
    }

    fn state_name(&self, target: usize, state: usize) -> String {
        let variable = self.oracle.names[target].split('[').next().unwrap();
        self.network.states(variable).unwrap()[state].to_string()
    }

    pub fn check_derivatives(&self, target: usize, state: usize) {
        let oracle = self.oracle;
        let found = self.network.sensitivity(&oracle.names[target], self.state_name(target, state), self.seen).unwrap();
        assert_close(found.posterior(), oracle.posterior(target).unwrap()[state]);
        assert_eq!(found.entries().count(), oracle.slots.iter().map(|slot| slot.values.len()).sum::<usize>());
        for (id, slot) in oracle.slots.iter().enumerate() {
            for (index, &value) in slot.values.iter().enumerate() {
                let entry = found.entry(&slot.name, index).unwrap();
                let expected = oracle.posterior_at((target, state), id, index, value).map(|dual| dual.slope);
                assert_close(entry.value, value);
                assert_eq!(entry.derivative.is_some(), expected.is_some(), "{entry:?}");
                let [found, expected] = [entry.derivative, expected].map(|derivative| derivative.unwrap_or(0.0));
                assert!((found - expected).abs() <= 1e-10 * expected.abs().max(1.0), "{entry:?}, not {expected}");
            }
        }
    }

    /// Each change reaches what is wanted, and no value of a coarse grid shows a smaller one. Gives how many there were.
    pub fn check_changes(&self, target: usize, state: usize, wanted: f64) -> usize {
        let oracle = self.oracle;
        let found = self.network.sensitivity(&oracle.names[target], self.state_name(target, state), self.seen).unwrap();
        let changes = found.least_changes(wanted, 3).unwrap().changes;
        let sizes: Vec<_> = changes.iter().map(|change| (change.to - change.entry.value).abs()).collect();
        assert!(sizes.is_sorted());
        for change in &changes {
            let slot = oracle.slots.iter().position(|slot| slot.name == change.entry.factor).unwrap();
            let reached = oracle.posterior_at((target, state), slot, change.entry.index, change.to).unwrap().value;
            assert_near(&[reached, found.posterior_at(&change.entry, change.to).unwrap()], &[wanted; 2], 2e-9);
        }

        let reach = 0.999 * sizes.first().copied().unwrap_or(1.0);
        for (id, slot) in oracle.slots.iter().enumerate() {
            let (low, high) = match slot.form {
                Form::Energy | Form::Weights => (f64::MIN, f64::MAX),
                Form::Potential => (0.0, f64::MAX),
                _ => (0.0, 1.0),
            };
            for (index, &value) in slot.values.iter().enumerate() {
                for share in [-1.0, -0.5, 0.5, 1.0] {
                    let moved = (value + share * reach).clamp(low, high);
                    let Some(there) = oracle.posterior_at((target, state), id, index, moved) else { continue };
                    let has_passed = (there.value - wanted) * (found.posterior() - wanted).signum() < -1e-9;
                    // At the end of its range, the posterior may jump.
                    assert!(
                        !has_passed || moved == low || moved == high,
                        "{} {index} at {moved} beats {changes:?}",
                        slot.name
                    );
                }
            }
        }
        changes.len()
    }

    pub fn check_information(&self, target: usize) {
        let oracle = self.oracle;
        let found = self.network.information(&oracle.names[target], self.seen).unwrap();
        assert_close(found.entropy, oracle.entropy(&[target]));
        assert!(found.variables.is_sorted_by(|a, b| a.nats >= b.nats));
        for (other, name) in oracle.names.iter().enumerate() {
            if other == target || matches!(oracle.known[other], Known::Seen(_) | Known::Set(_)) {
                assert!(found.variables.iter().all(|row| row.variable != *name));
                continue;
            }
            let expected = oracle.entropy(&[target]) + oracle.entropy(&[other]) - oracle.entropy(&[target, other]);
            assert_close(found.get(name).unwrap(), expected);
        }
    }

    /// Every finding must be one of the oracle's.
    pub fn check_impact(&self, target: usize) {
        let oracle = self.oracle;
        let found = self.network.impact(&oracle.names[target], self.seen).unwrap();
        let keeping = |is_kept: &dyn Fn(usize) -> bool| {
            let known =
                |(variable, known): (usize, &Known)| if is_kept(variable) { known.clone() } else { Known::Nothing };
            Oracle { known: oracle.known.iter().enumerate().map(known).collect(), ..oracle.clone() }.posterior(target)
        };
        let assert_same = |found: &Option<Vec<f64>>, expected: Option<Vec<f64>>| {
            assert_all_close(found.as_deref().unwrap_or_default(), &expected.unwrap_or_default());
        };
        assert_all_close(&found.posterior, &oracle.posterior(target).unwrap());
        assert_same(&found.prior, keeping(&|_| false));
        let known: Vec<_> = (0..oracle.names.len()).filter(|&at| oracle.known[at] != Known::Nothing).collect();
        assert_eq!(found.findings.len(), known.len());
        for variable in known {
            let start = format!("{} = ", oracle.names[variable]);
            let row =
                found.findings.iter().find(|row| row.finding.trim_start_matches("do(").starts_with(&start)).unwrap();
            assert_same(&row.without, keeping(&|other| other != variable));
            assert_same(&row.alone, keeping(&|other| other == variable));
            assert_eq!(row.note.is_some(), row.without.is_none() || row.alone.is_none());
        }
    }

    pub fn check_impossible(&self) {
        let name = &self.oracle.names[0];
        let errors = [
            self.network.best_states(self.seen).err(),
            self.network.sensitivity(name, self.state_name(0, 0), self.seen).err(),
            self.network.information(name, self.seen).err(),
            self.network.impact(name, self.seen).err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Some(Error::ImpossibleEvidence { .. }))), "{errors:?}");
    }
}

pub fn check_all(twins: &Twins<'_>, target: usize) {
    twins.check_best(300);
    twins.check_derivatives(target, 1);
    twins.check_information(target);
    assert!(twins.check_changes(target, 1, 0.37) > 0);
}

/// The same evidence, for the model's run-time form.
pub fn untyped<M: Model>(model: &M, seen: &M::Evidence) -> Evidence {
    Network::evidence_of(model.network(), M::findings(seen))
}
