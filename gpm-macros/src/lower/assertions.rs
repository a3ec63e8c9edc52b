//! Proves `assert` statements from the graph.

use std::borrow::Cow;

use gpm_core::causal::{CausalDiagram, CausalQuestion, as_observed};
use gpm_core::graph::Graph;
use gpm_core::ir::{Model, VariableId};
use gpm_core::plates::{self, Elements, Refutation};
use syn::Ident;

use super::identifiability;
use super::model::Contents;
use super::plates::indices;
use super::scope::Scope;
use crate::mistakes::{Mistakes, all, mistake, mistake_in};
use crate::syntax::{Access, Assertion, Claim};

/// A variable, and where the assertion names it.
#[derive(Clone, Copy)]
struct Named<'a> {
    variable: VariableId,
    name: &'a Ident,
}

/// Names are always checked; claims only if the graph is the one that the user meant.
pub fn check(
    assertions: &[Assertion],
    scope: &Scope,
    contents: &Contents,
    graph_is_whole: bool,
    mistakes: &mut Mistakes,
) {
    if !contents.ir.axes.is_empty() {
        for assertion in assertions {
            check_every_length(assertion, scope, contents, graph_is_whole, mistakes);
        }
        return;
    }
    let graph = Graph::of(&contents.ir);
    for assertion in assertions {
        let prover = Prover { graph: &graph, contents, assertion };
        let mut resolve = |names| resolve(names, scope, contents, mistakes);
        let verdict = match &assertion.claim {
            Claim::Independent { holds, sets: [a, b], given } => match (resolve(a), resolve(b), resolve(given)) {
                (Some(a), Some(b), Some(given)) if graph_is_whole => prover.independent(*holds, &a, &b, &given),
                _ => Ok(()),
            },
            Claim::Identifiable { holds, causes, outcomes, conditions, hidden } => {
                match [causes, outcomes, conditions, hidden].map(|names| resolve(names)) {
                    [Some(causes), Some(outcomes), Some(conditions), Some(hidden)] if graph_is_whole => {
                        prover.identifiable(*holds, [&causes, &outcomes, &conditions, &hidden])
                    }
                    _ => Ok(()),
                }
            }
            Claim::Blanket { of, is } => match (resolve(std::slice::from_ref(of)), resolve(is)) {
                (Some(of), Some(is)) if graph_is_whole => prover.blanket(of[0], &is),
                _ => Ok(()),
            },
            Claim::Treewidth { at_most } if graph_is_whole => prover.treewidth(*at_most),
            Claim::Treewidth { .. } => Ok(()),
        };
        mistakes.keep(verdict);
    }
}

fn resolve<'a>(
    names: &'a [Access],
    scope: &Scope,
    contents: &Contents,
    mistakes: &mut Mistakes,
) -> Option<Vec<Named<'a>>> {
    let found = elements(names, scope, contents, mistakes)?;
    Some(
        found.iter().zip(names).map(|(found, access)| Named { variable: found.variable, name: &access.name }).collect(),
    )
}

fn elements(names: &[Access], scope: &Scope, contents: &Contents, mistakes: &mut Mistakes) -> Option<Vec<Elements>> {
    let found = names.iter().map(|access| {
        let variable = scope.resolve(&access.name, mistakes)?;
        let is_whole = access.indices.is_none() && !contents.ir.variables[variable].axes.is_empty();
        let access = if is_whole { None } else { Some(mistakes.keep(indices(access, variable, None, contents))?) };
        Some(Elements { variable, access })
    });
    // Every name is looked up before the first failure counts, so that all are reported.
    found.collect::<Vec<_>>().into_iter().collect()
}

fn check_every_length(
    assertion: &Assertion,
    scope: &Scope,
    contents: &Contents,
    graph_is_whole: bool,
    mistakes: &mut Mistakes,
) {
    let mut resolve = |names| elements(names, scope, contents, mistakes);
    let claim = match &assertion.claim {
        &Claim::Independent { holds, sets: [ref a, ref b], ref given } => resolve(a)
            .zip(resolve(b))
            .zip(resolve(given))
            .map(|((a, b), given)| plates::Claim::Independent { holds, a, b, given }),
        &Claim::Identifiable { holds, ref causes, ref outcomes, ref conditions, ref hidden } => {
            match [causes, outcomes, conditions, hidden].map(|names| resolve(names)) {
                [Some(causes), Some(outcomes), Some(conditions), Some(hidden)] => {
                    Some(plates::Claim::Identifiable { holds, causes, outcomes, conditions, hidden })
                }
                _ => None,
            }
        }
        Claim::Blanket { of, is } => resolve(std::slice::from_ref(of))
            .zip(resolve(is))
            .map(|(mut of, is)| plates::Claim::Blanket { of: of.remove(0), is }),
        &Claim::Treewidth { at_most } => Some(plates::Claim::Treewidth { at_most }),
    };
    if graph_is_whole
        && let Some(claim) = claim
        && let Err(Refutation { message, help }) = plates::prove(&model_for(assertion, contents), &claim)
    {
        mistakes.add(mistake_in(&assertion.tokens, message, help));
    }
}

/// An effect is estimated from data, in which each decision was made from what it saw.
fn model_for<'a>(assertion: &Assertion, contents: &'a Contents) -> Cow<'a, Model> {
    match (&assertion.claim, &contents.decisions) {
        (Claim::Identifiable { .. }, Some(decisions)) => Cow::Owned(as_observed(&contents.ir, &decisions.arrows)),
        _ => Cow::Borrowed(&contents.ir),
    }
}

fn ids(named: &[Named<'_>]) -> Vec<VariableId> {
    named.iter().map(|named| named.variable).collect()
}

fn check_disjoint(everyone: &[Named<'_>]) -> syn::Result<()> {
    for (at, &Named { variable, name }) in everyone.iter().enumerate() {
        if everyone[..at].iter().any(|earlier| earlier.variable == variable) {
            let message = format!("`{name}` appears twice in this assertion");
            return Err(mistake(name.span(), message, "the sets must not overlap"));
        }
    }
    Ok(())
}

struct Prover<'a> {
    graph: &'a Graph,
    contents: &'a Contents,
    assertion: &'a Assertion,
}

impl Prover<'_> {
    fn refute(&self, message: String, help: impl std::fmt::Display) -> syn::Result<()> {
        Err(mistake_in(&self.assertion.tokens, message, help))
    }

    fn list(&self, variables: &[VariableId]) -> String {
        variables.iter().map(|&variable| self.contents.ir.name_of(variable)).collect::<Vec<_>>().join(", ")
    }

    fn check_random(&self, &Named { variable, name }: &Named<'_>) -> syn::Result<()> {
        if !self.graph.is_given(variable) {
            return Ok(());
        }
        let standing = self.contents.ir.variables[variable].standing();
        let message = format!("`{name}` is {standing}, so it is always conditioned on");
        Err(mistake(name.span(), message, "assert something of a random variable"))
    }

    fn independent(&self, holds: bool, a: &[Named<'_>], b: &[Named<'_>], given: &[Named<'_>]) -> syn::Result<()> {
        if a.is_empty() || b.is_empty() {
            return self.refute("a set of this assertion is empty".to_owned(), "name at least one variable in each");
        }
        all(a.iter().chain(b).map(|named| self.check_random(named)))?;
        check_disjoint(&[a, b, given].concat())?;
        let [a, b, given] = [a, b, given].map(ids);
        let condition = if given.is_empty() { String::new() } else { format!(" given `{}`", self.list(&given)) };
        let subject = format!("`{}` and `{}`", self.list(&a), self.list(&b));
        match (self.graph.open_path(&a, &b, &given), holds) {
            (Some(path), true) => self.refute(
                format!(
                    "{subject} may be dependent{condition}, along {}",
                    path.describe(|variable| self.contents.ir.name_of(variable))
                ),
                "condition on a variable that blocks this path, remove one of its edges, or assert `!independent`",
            ),
            (None, false) => self.refute(
                format!("{subject} are independent{condition}: every path between them is blocked"),
                "add an edge, or remove the `!`",
            ),
            _ => Ok(()),
        }
    }

    fn identifiable(&self, holds: bool, sets: [&[Named<'_>]; 4]) -> syn::Result<()> {
        let [causes, outcomes, conditions, hidden] = sets;
        let graph = Graph::of(&model_for(self.assertion, self.contents));
        let informed = Prover { graph: &graph, ..*self };
        all(outcomes.iter().chain(hidden).map(|named| informed.check_random(named)))?;
        if graph.find_cycle().is_some() {
            // That is reported where it is written.
            return Ok(());
        }
        check_disjoint(&sets.concat())?;
        let diagram = CausalDiagram::new(&graph, &ids(hidden));
        if let Some(Named { name, .. }) = causes.iter().find(|cause| diagram.is_joined(cause.variable)) {
            let Refutation { message, help } = Refutation::cause_in_clique(&name.to_string());
            return Err(mistake(name.span(), message, help));
        }
        let question = CausalQuestion { causes: ids(causes), outcomes: ids(outcomes), conditions: ids(conditions) };
        identifiability::prove(&self.contents.ir, &diagram, &question, holds)
            .or_else(|Refutation { message, help }| self.refute(message, help))
    }

    fn treewidth(&self, claimed: usize) -> syn::Result<()> {
        let width = self.graph.treewidth();
        if width.at_most <= claimed {
            return Ok(());
        }
        let verdict =
            if width.at_least > claimed { "this does not hold" } else { "this may hold, but could not be proved" };
        let tree = self.graph.junction_tree(&vec![2; self.graph.variables()]).unwrap_or_default();
        let widest = tree.members.iter().rev().max_by_key(|cluster| cluster.len());
        let among = widest.map(|cluster| format!(" among `{}`", self.list(cluster))).unwrap_or_default();
        let help = format!("assert `treewidth <= {}`, or remove a link{among}", width.at_most);
        self.refute(format!("{verdict}: the treewidth is {width}"), help)
    }

    /// A neighbouring given may be listed or left out.
    fn blanket(&self, of: Named<'_>, claimed: &[Named<'_>]) -> syn::Result<()> {
        self.check_random(&of)?;
        let blanket = self.graph.blanket(of.variable);
        let neighbours = self.graph.moral_neighbours(of.variable);
        let claimed = ids(claimed);
        let missing: Vec<_> = blanket.iter().copied().filter(|variable| !claimed.contains(variable)).collect();
        let extra: Vec<_> = claimed.into_iter().filter(|variable| !neighbours.contains(variable)).collect();
        let changes = [("add", missing), ("remove", extra)].into_iter().filter(|(_, variables)| !variables.is_empty());
        let changes: Vec<_> = changes.map(|(verb, variables)| format!("{verb} `{}`", self.list(&variables))).collect();
        if changes.is_empty() {
            return Ok(());
        }
        let message = format!("the Markov blanket of `{}` is {{{}}}", of.name, self.list(&blanket));
        self.refute(message, changes.join(" and "))
    }
}
