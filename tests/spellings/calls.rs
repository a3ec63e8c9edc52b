//! The public calls, each reduced to numbers or to the variant of its error.

use std::mem::{Discriminant, discriminant};

use gpm::prelude::*;
use gpm::rand::SeedableRng;
use gpm::rand::rngs::StdRng;
use gpm::{Dataset, Error, Evidence, ExactDraws, Experience, Fit, Learner, Marginals, Params, Question, State};
use serde_json::{Value, json};

use crate::models::Spelling;

const VARIABLES: [&str; 4] = ["a", "b", "c", "d"];

/// How far apart two answers may be: by rounding, by where an iteration stops, or by five standard errors of 10,000 draws each.
const EXACT: f64 = 1e-10;
const ITERATED: f64 = 1e-4;
const SAMPLED: f64 = 0.04;

#[derive(Debug)]
pub enum Outcome {
    Numbers { numbers: Vec<f64>, tolerance: f64 },
    Refused((Discriminant<Error>, Error)),
}

impl Outcome {
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Refused((this, _)), Self::Refused((that, _))) => this == that,
            (Self::Numbers { numbers: these, tolerance }, Self::Numbers { numbers: those, .. }) => {
                these.len() == those.len()
                    && these.iter().zip(those).all(|(a, b)| (a - b).abs() <= tolerance * b.abs().max(1.0))
            }
            _ => false,
        }
    }
}

type Numbers = Result<Vec<f64>, Error>;

struct Asker<'a> {
    spelling: Spelling,
    network: &'a Network,
    transcript: Vec<(&'static str, Outcome)>,
}

pub fn ask_all(spelling: Spelling, network: &Network) -> Vec<(&'static str, Outcome)> {
    let mut asker = Asker { spelling, network, transcript: Vec::new() };
    asker.ask_exactly();
    asker.ask_approximately();
    asker.ask_wrongly();
    asker.learn();
    asker.convert();
    asker.transcript
}

/// The parameters of every factor but the unrelated real's.
fn flatten(params: &Params) -> Vec<f64> {
    params.iter().filter(|(name, _)| *name != "x").flat_map(|(_, values)| values.to_vec()).collect()
}

impl Asker<'_> {
    fn note(&mut self, call: &'static str, tolerance: f64, ask: impl FnOnce(&Self) -> Numbers) {
        let outcome = match ask(self) {
            Ok(numbers) => Outcome::Numbers { numbers, tolerance },
            Err(error) => Outcome::Refused((discriminant(&error), error)),
        };
        self.transcript.push((call, outcome));
    }

    fn name(&self, variable: &str) -> String {
        if self.spelling == Spelling::InPlate { format!("{variable}[0]") } else { variable.to_owned() }
    }

    /// Findings as this spelling writes them.
    fn spelt(&self, mut findings: Value) -> Value {
        if self.spelling == Spelling::InPlate {
            for finding in findings.as_object_mut().unwrap().values_mut() {
                let value = if finding.is_object() {
                    finding.as_object_mut().unwrap().values_mut().next().unwrap()
                } else {
                    finding
                };
                *value = json!([value.take()]);
            }
        }
        findings
    }

    fn evidence(&self, findings: Value) -> Result<Evidence, Error> {
        self.network.evidence_from_json(&self.spelt(findings).to_string())
    }

    fn seen(&self) -> Evidence {
        self.evidence(json!({"d": true, "c": {"likelihood": [0.3, 0.6]}})).unwrap()
    }

    fn probabilities(&self, belief: &Marginals) -> Numbers {
        Ok(VARIABLES.iter().map(|variable| belief.get(&self.name(variable))).collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn indices(&self, state: &State) -> Numbers {
        VARIABLES.iter().map(|variable| Ok(state.index(&self.name(variable))? as f64)).collect()
    }

    /// The mean index of each variable.
    fn average(&self, draws: impl Iterator<Item = Result<State, Error>>) -> Numbers {
        let all = draws.map(|draw| self.indices(&draw?)).collect::<Result<Vec<_>, _>>()?;
        Ok((0..VARIABLES.len())
            .map(|at| all.iter().map(|indices| indices[at]).sum::<f64>() / all.len() as f64)
            .collect())
    }

    fn ask_exactly(&mut self) {
        let (network, seen) = (self.network, &self.seen());
        self.note("marginals", EXACT, |this| this.probabilities(&network.marginals(seen)?));
        self.note("marginals under Do", EXACT, |this| {
            this.probabilities(&network.marginals(&this.evidence(json!({"b": {"do": true}, "d": false}))?)?)
        });
        self.note("modes", EXACT, |this| this.indices(&network.marginals(seen)?.modes()));
        self.note("joint", EXACT, |this| Ok(network.joint([this.name("c"), this.name("a")], seen)?.values().to_vec()));
        self.note("map", EXACT, |this| {
            let best = network.map(seen)?;
            Ok([this.indices(&best.state)?, vec![best.ln_score]].concat())
        });
        self.note("map_over", EXACT, |this| {
            let best = network.map_over(["a"], seen)?;
            Ok(vec![best.state.index(&this.name("a"))? as f64, best.ln_score])
        });
        self.note("ln_evidence", EXACT, |_| Ok(vec![network.ln_evidence(seen)?, network.ln_partition(seen)?]));
        self.note("ln_prob", EXACT, |this| {
            let mut values = this.spelt(json!({"a": 2, "b": true, "c": false, "d": true}));
            let mut ln_real = 0.0;
            if this.spelling == Spelling::BesideReal {
                values["x"] = json!(0.0);
                ln_real = -0.5 * std::f64::consts::TAU.ln();
            }
            let state = network.deserialize_state(values).unwrap();
            Ok(vec![network.ln_score(&state)? - ln_real, network.ln_prob(&state)? - ln_real])
        });
        self.note("batches", EXACT, |this| {
            let (mut solver, cases) = (network.solver()?, [seen.clone(), seen.clone()]);
            let belief = solver.marginals_many(&cases).remove(1)?;
            let scores = vec![solver.ln_evidence_many(&cases).remove(1)?, solver.map_many(&cases).remove(1)?.ln_score];
            Ok([this.probabilities(&belief)?, scores].concat())
        });
        self.note("statistics", EXACT, |_| Ok(flatten(&network.statistics(seen)?)));
        self.note("query_plan", EXACT, |_| {
            Ok(vec![network.query_plan(Question::Map, seen)?.parts[0].variables.len() as f64])
        });
        self.note("sample", SAMPLED, |this| {
            let random = &mut StdRng::seed_from_u64(1);
            this.average((0..10_000).map(|_| network.sample(seen, random)))
        });
    }

    fn ask_approximately(&mut self) {
        let (network, seen) = (self.network, &self.seen());
        self.note("ExactDraws", SAMPLED, |this| {
            this.average(network.samples_with(ExactDraws::default(), seen)?.map(Ok))
        });
        self.note("Gibbs", SAMPLED, |this| this.probabilities(&network.marginals_with(Gibbs::default(), seen)?.answer));
        self.note("Gibbs chain", SAMPLED, |this| {
            this.average(Gibbs::default().chain(network, seen)?.take(40_000).map(Ok))
        });
        self.note("LikelihoodWeighting", SAMPLED, |this| {
            this.probabilities(&network.marginals_with(LikelihoodWeighting::default(), seen)?.answer)
        });
        self.note("estimated ln_score", SAMPLED, |_| {
            let weighted = network.marginals_with(LikelihoodWeighting::default(), seen)?;
            Ok([weighted.ln_score(), network.marginals_with(ExactDraws::default(), seen)?.ln_score()]
                .map(Option::unwrap)
                .to_vec())
        });
        self.note("kept draws", SAMPLED, |this| {
            let draws = network.samples_with(LikelihoodWeighting::default(), seen)?;
            Ok([this.probabilities(&draws.marginals()?.answer)?, this.indices(&draws.best().unwrap().state)?].concat())
        });
        self.note("best draw", EXACT, |this| this.indices(&network.map_with(Gibbs::default(), seen)?.state));
        // Both models are trees, on which these are exact.
        self.note("LoopyBp", ITERATED, |this| {
            this.probabilities(&network.marginals_with(LoopyBp::default(), seen)?.answer)
        });
        self.note("LoopyBp on three hidden variables", ITERATED, |this| {
            this.probabilities(&network.marginals_with(LoopyBp::default(), &this.evidence(json!({"a": 1}))?)?.answer)
        });
        self.note("max-product", EXACT, |this| {
            let best = network.map_with(LoopyBp::default(), seen)?;
            Ok([this.indices(&best.state)?, vec![best.answer.ln_score]].concat())
        });
        self.note("Trws", EXACT, |this| this.indices(&network.map_with(Trws::default(), seen)?.state));
    }

    fn ask_wrongly(&mut self) {
        let network = self.network;
        let marginals = |this: &Self, findings| this.probabilities(&network.marginals(&this.evidence(findings)?)?);
        self.note("refuse a variable", EXACT, |this| marginals(this, json!({"e": true})));
        self.note("refuse a state", EXACT, |this| marginals(this, json!({"a": 3})));
        self.note("refuse a likelihood", EXACT, |this| marginals(this, json!({"b": {"likelihood": [0.0, 0.0]}})));
        self.note("refuse a length", EXACT, |this| marginals(this, json!({"b": {"likelihood": [1.0, 2.0, 3.0]}})));
        self.note("refuse a repeat", EXACT, |this| {
            Ok(network.joint([this.name("a"), this.name("a")], &this.seen())?.values().to_vec())
        });
        self.note("refuse moments", EXACT, |this| {
            Ok(network.joint_moments([this.name("a")], &this.seen())?.mean.to_vec())
        });
        self.note("refuse a budget", EXACT, |this| {
            this.probabilities(&network.with_memory_budget(40).marginals(&this.seen())?)
        });
        self.note("refuse a penalty", EXACT, |this| {
            this.report(&this.learner().l2_for("e", 1.0).fit(&this.rows(false))?)
        });
        self.note("refuse a score with gaps", EXACT, |this| {
            Ok(vec![this.learner().prior(Prior::Constant(1.0)).ln_marginal_likelihood(&this.rows(true))?.total])
        });
    }

    /// Every joint state, with a weight. With `gaps`, some rows lack `c`.
    fn rows(&self, gaps: bool) -> Vec<(Evidence, f64)> {
        let row = |number: usize| {
            let mut findings = json!({"a": number / 8, "b": number & 4 > 0, "c": number & 2 > 0, "d": number & 1 > 0});
            if gaps && number.is_multiple_of(5) {
                findings.as_object_mut().unwrap().remove("c");
            }
            // `d` is likelier under either cause.
            let is_likely = (number & 6 > 0) == (number & 1 > 0);
            (self.evidence(findings).unwrap(), (1 + number * number % 7) as f64 * if is_likely { 3.0 } else { 1.0 })
        };
        (0..24).map(row).collect()
    }

    fn learner(&self) -> Learner<'static, Network> {
        let params = self.network.params();
        self.network.learner().only(params.iter().map(|(name, _)| name).filter(|name| *name != "x"))
    }

    /// Cliques can share out their energies in many ways, so a fit is compared by its marginals.
    fn report(&self, fit: &Fit<Network>) -> Numbers {
        let belief = fit.model.marginals(&self.seen())?;
        Ok([self.probabilities(&belief)?, vec![fit.ln_likelihood, fit.rows, f64::from(fit.converged)]].concat())
    }

    fn learn(&mut self) {
        let (network, whole, gapped) = (self.network, &self.rows(false), &self.rows(true));
        self.note("gradient", EXACT, |_| Ok(flatten(&network.gradient(gapped)?)));
        self.note("fit", ITERATED, |this| this.report(&this.learner().fit(whole)?));
        self.note("fit with gaps", ITERATED, |this| this.report(&this.learner().fit(gapped)?));
        // A setting that has nothing to act on is refused.
        let is_directed = network.params().iter().any(|(name, _)| name == "b");
        let [prior, l2, pseudo_likelihood, pcd] = match is_directed {
            true => ["fit with a prior", "refuse l2", "refuse PseudoLikelihood", "refuse Pcd"],
            false => ["refuse a prior", "fit with l2", "fit by PseudoLikelihood", "fit by Pcd"],
        };
        self.note(prior, ITERATED, |this| this.report(&this.learner().prior(Prior::Bdeu(20.0)).fit(whole)?));
        self.note(l2, ITERATED, |this| this.report(&this.learner().l2(2.0).fit(whole)?));
        self.note(pseudo_likelihood, ITERATED, |this| {
            this.report(&this.learner().method(PseudoLikelihood).fit(whole)?)
        });
        self.note("fit by LoopyBp", ITERATED, |this| {
            this.report(&this.learner().method(LoopyBp::default()).fit(whole)?)
        });
        self.note(pcd, SAMPLED, |this| {
            this.probabilities(
                &this
                    .learner()
                    .method(Pcd::default())
                    .max_iterations(500)
                    .fit(gapped)?
                    .model
                    .marginals(&this.seen())?,
            )
        });
        self.note("a method's gradient", EXACT, |this| {
            Ok(flatten(&this.learner().method(PseudoLikelihood).start(network.params()).gradient(whole)?))
        });
        if is_directed {
            self.note("ln_marginal_likelihood", EXACT, |_| {
                let score = network.learner().only(["a", "b"]).prior(Prior::Bdeu(4.0)).ln_marginal_likelihood(whole)?;
                Ok(vec![score.get("b")?, score.get("d")?, score.total])
            });
        }
        self.note("unsupported rows", ITERATED, |this| {
            let fit = this.learner().l2(if is_directed { 0.0 } else { 1.0 }).fit(&gapped[..16])?;
            Ok([this.report(&fit)?, vec![fit.unsupported.len() as f64]].concat())
        });
        self.note("fit from draws", SAMPLED, |this| {
            let draws = network.samples_with(ExactDraws::default(), &this.evidence(json!({}))?)?;
            this.probabilities(&this.learner().fit(&draws)?.model.marginals(&this.seen())?)
        });
        self.note("draws through a CSV file", SAMPLED, |this| {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("draws.csv");
            let table = network.samples_with(ExactDraws::default(), &this.evidence(json!({}))?)?.to_dataset()?;
            table.write_csv(&path)?;
            assert_eq!(Csv::new(&path).read_for(network)?.evidence(network)?, table.evidence(network)?);
            this.probabilities(&this.learner().fit(&Csv::new(&path))?.model.marginals(&this.seen())?)
        });
        self.note("BIC", ITERATED, |this| {
            let fit = this.learner().fit(whole)?;
            Ok(vec![fit.free_parameters as f64, fit.bic])
        });
        self.note("update", ITERATED, |this| this.report(&this.learner().fit(whole)?.update(gapped)?));
        self.note("saved experience", ITERATED, |this| {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("experience.json");
            this.learner().fit(gapped)?.experience.save(&path)?;
            this.report(&this.learner().fit(&Experience::load(network, &path)?)?)
        });
        self.note("fit from a Dataset", ITERATED, |this| {
            let mut builder = Network::builder();
            builder.numbered("a", 3).boolean("b").boolean("c").boolean("d").clique(&VARIABLES, [1.0; 24]);
            let plain = Asker { spelling: Spelling::Plain, network: &builder.build()?, transcript: Vec::new() };
            let table = Dataset::from_rows(plain.network, &plain.rows(true))?;
            let hidden = network.variables().filter(|name| !VARIABLES.contains(name));
            this.report(&this.learner().fit(&table.with_hidden(hidden))?)
        });
    }

    fn convert(&mut self) {
        let (network, seen) = (self.network, &self.seen());
        self.note("params", EXACT, |_| Ok(flatten(&network.with_params(&network.params())?.params())));
        self.note("save and load", EXACT, |this| {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("model.json");
            network.save(&path)?;
            this.probabilities(&Network::load(&path)?.marginals(seen)?)
        });
        self.note("evidence as JSON", EXACT, |this| {
            this.probabilities(&network.marginals(&network.evidence_from_json(&serde_json::to_string(seen).unwrap())?)?)
        });
        self.note("to_declaration", EXACT, |_| {
            Ok(vec![f64::from(network.to_declaration("Again")?.contains("struct Again"))])
        });
    }
}
