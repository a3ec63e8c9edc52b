//! Each question about some worlds, put to their twin network and read back in the model's own terms.

use gpm_core::ir::{Kind, Variable};
use gpm_core::wording::Quoted;
use ndarray::{Array1, Array2};

use super::flattening::impossible;
use super::nodes::{Making, TwinId, for_each_state};
use super::scenario::{Scenario, WorldLayout, complete_cases, finding_of, is_given};
use super::twin::{Twin, WorldFindings};
use crate::Error;
use crate::answers::{Belief, Entry, Factor, Marginals, MeanAndCov, Posterior, check_distinct, checked_entries};
use crate::data::dataset::width;
use crate::evidence::{Case, Findings, GAP};
use crate::family::counts::CountComponent;
use crate::infer::Distribution;
use crate::infer::exact::questions::Asked;
use crate::infer::query::{Element, Query};

/// The most worlds in one question.
const MOST_WORLDS: usize = 64;

/// A model and its worlds, of which the first is the actual one.
#[derive(Clone)]
pub struct WorldSet {
    pub distribution: Distribution,
    pub scenarios: Vec<Scenario>,
}

/// Something in one world.
pub type InWorld<T> = (usize, T);

impl WorldSet {
    pub fn case_of(&self, seen: Findings<'_>) -> Result<Case, Error> {
        self.distribution.check_values()?;
        self.distribution.schema().check_owns(seen.schema, "evidence")?;
        Ok(seen.to_case()?.into_owned())
    }

    pub fn add(&mut self, name: &str, seen: Findings<'_>) -> Result<(), Error> {
        if self.find(name).is_ok() {
            return Err(Error::repeated(format!("there is a world called `{name}` already")));
        } else if self.scenarios.len() == MOST_WORLDS {
            return Err(Error::too_large(format!("a question may have up to {MOST_WORLDS} worlds")));
        }
        self.scenarios.push(Scenario { name: name.to_owned(), case: self.case_of(seen)?, borrowed: Vec::new() });
        Ok(())
    }

    pub fn find(&self, name: &str) -> Result<usize, Error> {
        self.scenarios.iter().position(|scenario| scenario.name == name).ok_or_else(|| {
            let names = Quoted(self.scenarios.iter().map(|scenario| &scenario.name));
            Error::unknown_name(format!("there is no world `{name}`; the worlds are {names}"))
        })
    }

    /// In the last world, sets a variable to its value in an earlier one.
    pub fn borrow(&mut self, source: &str, asked: Asked) -> Result<(), Error> {
        let source = self.find(source)?;
        let last = self.scenarios.len() - 1;
        let variable = &self.distribution.model.ir().variables[asked.0];
        if source == last {
            return Err(Error::value(format!("`{}` can only take its value from an earlier world", variable.name)));
        } else if variable.given {
            return Err(Error::wrong_variable(format!(
                "`{}` is given, so the world's evidence sets it",
                variable.name
            )));
        }
        self.scenarios[last].borrowed.push((asked, source));
        Ok(())
    }

    /// Runs `ask` on the twin network. The `events` are taken as seen if it `includes_events`.
    fn with_twin<T>(
        &self,
        events: &[InWorld<Case>],
        includes_events: bool,
        ask: &dyn Fn(Twin<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let of_worlds = self.scenarios.iter().map(|scenario| scenario.case.clone()).enumerate();
        let (worlds, mut cases): (Vec<_>, Vec<_>) = of_worlds.chain(events.iter().cloned()).unzip();
        complete_cases(&self.distribution, &mut cases)?;
        let bind = |(world, case)| Ok(WorldFindings { world, query: Query::new(&self.distribution, case)? });
        let mut findings = worlds.into_iter().zip(&cases).map(bind).collect::<Result<Vec<_>, Error>>()?;
        let graph = WorldLayout::new(&findings[0].query, self.scenarios.len())?;
        findings[self.scenarios.len()..].iter().try_for_each(|event| check_event(&event.query))?;
        if !includes_events {
            findings.truncate(self.scenarios.len());
        }
        ask(Twin::new(&self.scenarios, &findings, &graph)?).map_err(|error| match error {
            Error::ImpossibleEvidence { .. } => self.conflict(&findings),
            other => other,
        })
    }

    /// Names the findings in conflict: those of the actual world if they are enough, and otherwise all.
    fn conflict(&self, findings: &[WorldFindings<'_>]) -> Error {
        if let Err(error @ Error::ImpossibleEvidence { .. }) = findings[0].query.marginals() {
            return error;
        }
        let mut conflict = Vec::new();
        for WorldFindings { world, query } in findings {
            let place = if *world == 0 { String::new() } else { format!(" in {}", self.scenarios[*world].name) };
            let known = query.all_elements().filter(|&element| !is_given(query, element) && !query.is_blank(element));
            conflict.extend(known.map(|element| (query.finding(element) + &place).into()));
        }
        Error::impossible(conflict.into())
    }

    /// Refuses a finding in the last world that is no intervention.
    pub fn check_only_sets(&self) -> Result<(), Error> {
        let case = &self.scenarios[self.scenarios.len() - 1].case;
        for (variable, column) in case.known(self.distribution.model.ir()).filter(|(variable, _)| !variable.given) {
            let elements = column.states.len().max(column.reals.len() / width(variable));
            let has_value = |element: usize| match column.states.get(element) {
                Some(&state) => state != GAP,
                None => !column.reals[element * width(variable)].is_nan(),
            };
            if !column.weights.is_empty()
                || (variable.given_first..elements).any(|at| has_value(at) && !column.sets(at))
            {
                let name = &variable.name;
                return Err(Error::value(format!(
                    "`{name}` is observed among the changes of a counterfactual; write `Do(..)` to set it"
                )));
            }
        }
        Ok(())
    }

    /// The marginal of every element in a world, and the ln score of all the evidence.
    pub fn posterior(&self, world: usize) -> Result<(Posterior, f64), Error> {
        self.with_twin(&[], false, &|mut twin| {
            let nodes = twin.values[world].clone();
            let flat = twin.flatten(&nodes)?;
            let marginals = flat.marginals()?;
            let of_nodes = marginals.posterior();
            let query = &twin.findings[world].query;
            let entry = |variable: usize| {
                let mut belief = Belief::default();
                let mut has_gaps = false;
                for element in 0..query.elements(variable) {
                    let node = nodes[twin.graph.number((variable, element))];
                    has_gaps |= !matches!(twin.nodes.all[node].making, Making::Constant);
                    append(&mut belief, element, &marginals, of_nodes.as_deref(), flat.variable(node));
                }
                Entry { has_gaps, belief: belief.into(), ..Entry::of(query, variable) }
            };
            let entries = (0..query.columns.len()).map(entry).collect();
            Ok((Posterior { entries, seen: query.case.clone() }, marginals.ln_score() + flat.ln_merged))
        })
    }

    /// Pr(events | evidence), as a ratio. The events are known in the numerator, which may settle what the model leaves open.
    pub fn probability(&self, events: &[InWorld<Case>]) -> Result<f64, Error> {
        let ln_evidence = self.with_twin(events, false, &|mut twin| {
            Some(twin.flatten(&[])?.ln_evidence()?).filter(|ln| *ln > f64::NEG_INFINITY).ok_or_else(impossible)
        })?;
        let ln_both = self.with_twin(events, true, &|mut twin| match twin.ln_merged {
            f64::NEG_INFINITY => Ok(f64::NEG_INFINITY),
            _ => twin.flatten(&[])?.ln_evidence(),
        })?;
        Ok((ln_both - ln_evidence).exp().min(1.0))
    }

    pub fn joint(&self, asked: &[InWorld<Asked>]) -> Result<Factor, Error> {
        self.with_twin(&[], false, &|mut twin| {
            let Selection { axes, nodes, distinct } = Selection::new(&twin, asked, true)?;
            let cards = twin.nodes.cards(&nodes);
            let mut values = vec![0.0; checked_entries(&cards)?];
            let joint = twin.flatten(&distinct)?.joint(&distinct)?;
            let mut probabilities = joint.values().iter();
            // A variable that is the same in two worlds is on the diagonal.
            for_each_state(&twin.nodes.cards(&distinct), |states| {
                values[twin.nodes.block_at(&nodes, &distinct, states)] = *probabilities.next().expect("one for each");
            });
            Ok(Factor::from_parts(axes, values))
        })
    }

    pub fn joint_moments(&self, asked: &[InWorld<Asked>]) -> Result<MeanAndCov, Error> {
        self.with_twin(&[], false, &|mut twin| {
            let Selection { nodes, distinct, .. } = Selection::new(&twin, asked, false)?;
            let moments = twin.flatten(&distinct)?.joint_moments(&distinct)?;
            let width = |node: &TwinId| twin.actual().width(twin.nodes.all[*node].element.0);
            let mut coordinates = Vec::new();
            for node in &nodes {
                let first: usize = distinct.iter().take_while(|&other| other != node).map(width).sum();
                coordinates.extend(first..first + width(node));
            }
            let count = coordinates.len();
            Ok(MeanAndCov {
                mean: Array1::from_shape_fn(count, |i| moments.mean[coordinates[i]]),
                cov: Array2::from_shape_fn((count, count), |(i, j)| moments.cov[[coordinates[i], coordinates[j]]]),
            })
        })
    }
}

/// Some elements in some worlds.
struct Selection {
    axes: Vec<Variable>,
    nodes: Vec<TwinId>,
    /// The same without repeats.
    distinct: Vec<TwinId>,
}

impl Selection {
    fn new(twin: &Twin<'_>, asked: &[InWorld<Asked>], wants_discrete: bool) -> Result<Self, Error> {
        let mut axes = Vec::new();
        let mut nodes = Vec::new();
        for (world, (variable, indices)) in asked {
            let element: Element = twin.actual().element_at(*variable, indices)?;
            let node = twin.values[*world][twin.graph.number(element)];
            if twin.actual().is_discrete(*variable) != wants_discrete {
                let (is, call) = if wants_discrete { ("is not", "joint_moments") } else { ("is", "joint") };
                return Err(Error::wrong_variable(format!(
                    "`{}` {is} discrete; ask `{call}`",
                    twin.actual().name(element)
                )));
            }
            axes.push(Variable::single(twin.name_in(*world, element).into(), twin.nodes.all[node].kind.clone(), false));
            nodes.push(node);
        }
        check_distinct(axes.iter().map(|axis| &*axis.name))?;
        let mut distinct = nodes.clone();
        distinct.sort_unstable();
        distinct.dedup();
        Ok(Self { axes, nodes, distinct })
    }
}

/// An event is made of states and counts.
fn check_event(query: &Query<'_>) -> Result<(), Error> {
    for element in query.all_elements().filter(|&element| !is_given(query, element)) {
        let Some(finding) = finding_of(query, element) else { continue };
        let why = match query.model.ir().variables[element.0].kind {
            _ if query.is_set(element) || !finding.weights.is_empty() => "an event has plain values",
            Kind::Discrete(_) | Kind::Count => continue,
            _ => "one value of a real has no probability, so ask for its `marginals`",
        };
        return Err(Error::value(format!("`{}` cannot be in an event: {why}", query.finding(element))));
    }
    Ok(())
}

/// Adds one variable of the flat model to a belief, as its next element.
fn append(belief: &mut Belief, element: usize, marginals: &Marginals, posterior: Option<&Posterior>, variable: usize) {
    let Some(own) = posterior.map(|posterior| posterior.belief(variable)).filter(|own| !own.means.is_empty()) else {
        return belief.probabilities.extend(marginals.at(variable));
    };
    belief.means.extend(&own.means);
    belief.covs.extend(&own.covs);
    belief.counts.extend(own.counts.iter().map(|component| CountComponent { element, ..component.clone() }));
}
