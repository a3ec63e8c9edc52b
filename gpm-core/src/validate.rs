//! The structural rules that every model keeps, whether declared, built or read.

use crate::graph::Graph;
use crate::ir::{Extent, Factor, FactorId, Family, Model, Role, VariableId};
use crate::layout::{Layout, statement};
use crate::limits;

/// What a mistake should be blamed on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Culprit {
    /// A variable's declaration.
    Variable(VariableId),
    /// The variable at this position of a factor's scope.
    Access(FactorId, usize),
    /// A factor as a whole, or its name.
    Factor(FactorId),
}

/// One broken rule.
#[derive(Debug, Clone)]
pub struct Mistake {
    /// Where it is.
    pub culprit: Culprit,
    /// What is wrong.
    pub message: String,
    /// A way out.
    pub help: String,
}

/// Every structural mistake of a model.
pub fn mistakes(model: &Model) -> Vec<Mistake> {
    let mut checker = Checker { model, found: Vec::new() };
    checker.state_counts();
    checker.scopes();
    checker.arrows();
    checker.cycles();
    checker.slots();
    checker.found
}

struct Checker<'a> {
    model: &'a Model,
    found: Vec<Mistake>,
}

impl Checker<'_> {
    fn report(&mut self, culprit: Culprit, message: String, help: impl Into<String>) {
        self.found.push(Mistake { culprit, message, help: help.into() });
    }

    fn state_counts(&mut self) {
        let mut total = 0;
        for (id, variable) in self.model.variables.iter().enumerate() {
            let (name, culprit) = (&variable.name, Culprit::Variable(id));
            match variable.states().extent() {
                Extent::Fixed(0) => self.report(culprit, format!("`{name}` has no states"), "give it at least one"),
                Extent::Fixed(count) if count > limits::STATES => {
                    let message = format!("`{name}` has {count} states, over the limit of {}", limits::STATES);
                    self.report(culprit, message, "group its states, or split it into several variables");
                }
                Extent::Fixed(count) => {
                    total += count;
                    if total > limits::TOTAL_STATES {
                        let message = format!("`{name}` takes the model past {} states in all", limits::TOTAL_STATES);
                        return self.report(culprit, message, "use fewer variables or states");
                    }
                }
                Extent::Size(_) => {}
            }
        }
    }

    fn scopes(&mut self) {
        let mut last_seen_in = vec![usize::MAX; self.model.variables.len()];
        for (id, factor) in self.model.factors.iter().enumerate() {
            let needs_bools = self.model.family_of(factor) == Family::NoisyOr;
            for (position, &variable) in factor.scope.iter().enumerate() {
                let (name, culprit) = (self.model.name_of(variable), Culprit::Access(id, position));
                // A child among its own parents is reported as a cycle.
                let is_child = factor.child().is_some() && position + 1 == factor.scope.len();
                if std::mem::replace(&mut last_seen_in[variable], id) == id && !is_child {
                    let message = format!("`{name}` appears twice in `{}`", statement(self.model, factor));
                    self.report(culprit, message, "list it once");
                }
                if needs_bools
                    && position >= factor.selectors
                    && self.model.variables[variable].states().index_of_true() != Some(1)
                {
                    let message = format!("`NoisyOr` joins `bool` variables, and `{name}` is not one");
                    self.report(culprit, message, "use `NoisyMax` for variables with other states");
                }
            }
        }
    }

    fn arrows(&mut self) {
        let model = self.model;
        let mut clique_of: Vec<Option<&Factor>> = vec![None; model.variables.len()];
        for factor in model.factors.iter().rev().filter(|factor| factor.role == Role::Potential) {
            factor.scope.iter().for_each(|&variable| clique_of[variable] = Some(factor));
        }
        let mut conditional_of: Vec<Option<&Factor>> = vec![None; model.variables.len()];
        for (id, factor) in model.factors.iter().enumerate() {
            let Some((child, parents)) = factor.arrow() else { continue };
            let (name, culprit) = (model.name_of(child), Culprit::Access(id, parents.len()));
            let what = if parents.len() == factor.selectors { "a prior" } else { "an arrow into it" };
            if model.variables[child].given {
                let message = format!("`{name}` is given, so it cannot have {what}");
                self.report(culprit, message, format!("remove `given` to model `{name}`, or remove this statement"));
            } else if let Some(clique) = clique_of[child] {
                let message = format!("`{name}` is in `{}`, so it cannot have {what}", statement(model, clique));
                let as_clique = statement(model, &Factor { role: Role::Potential, ..factor.clone() });
                self.report(
                    culprit,
                    message,
                    format!("write `{as_clique}` instead, or take `{name}` out of the clique"),
                );
            } else if let Some(first) = conditional_of[child].replace(factor) {
                let message = format!("`{name}` already has a distribution, from `{}`", statement(model, first));
                self.report(culprit, message, format!("list all parents of `{name}` in one statement"));
            }
        }
        for (id, variable) in model.variables.iter().enumerate() {
            if !variable.given && clique_of[id].is_none() && conditional_of[id].is_none() {
                let message = format!("`{}` has no probabilities", variable.name);
                self.report(Culprit::Variable(id), message, "give it a table");
            }
        }
    }

    /// Blames each cycle on its last-written edge.
    fn cycles(&mut self) {
        const MOST_REPORTED: usize = 8;
        let model = self.model;
        let mut graph = Graph::of(model);
        for _ in 0..MOST_REPORTED {
            let Some(mut cycle) = graph.find_cycle() else { return };
            let mut next = vec![usize::MAX; model.variables.len()];
            (0..cycle.len()).for_each(|at| next[cycle[at]] = cycle[(at + 1) % cycle.len()]);
            let closing = model.factors.iter().enumerate().rev().find_map(|(id, factor)| {
                let (child, parents) = factor.arrow()?;
                let position = parents.iter().position(|&parent| next[parent] == child)?;
                Some((Culprit::Access(id, position), parents[position], child))
            });
            let Some((culprit, parent, child)) = closing else { return };
            let start = cycle.iter().position(|&variable| variable == child).unwrap_or(0);
            cycle.rotate_left(start);
            let path: Vec<_> = cycle.iter().chain([&child]).map(|&variable| model.name_of(variable)).collect();
            let help = match (model.name_of(parent), model.name_of(child)) {
                (parent, child) if parent == child => "a variable cannot be its own parent".to_owned(),
                (parent, child) => {
                    format!("remove an edge, or write `clique({parent}, {child})` if neither causes the other")
                }
            };
            self.report(culprit, format!("this edge closes a cycle: {}", path.join(" -> ")), help);
            graph.remove_arrow(parent, child);
        }
    }

    fn slots(&mut self) {
        let model = self.model;
        let layout = Layout::of(model);
        for (id, factor) in model.factors.iter().enumerate() {
            let first = &model.factors[layout.slots[factor.slot].factor];
            if !self.same_shape(first, factor) {
                let [this, other] = [factor, first].map(|factor| self.shape(factor));
                let message = format!("`{}` ties {this} to {other}", model.slots[factor.slot].name);
                self.report(Culprit::Factor(id), message, "tied factors need one shape; give this one another name");
            }
        }
        if let Some(slot) = layout.slots.iter().find(|slot| slot.range.end > limits::PARAMETERS) {
            let statement = statement(model, &model.factors[slot.factor]);
            let message = format!("`{statement}` takes the model past the limit of {} parameters", limits::PARAMETERS);
            let help = "use smaller factors, or `NoisyOr` or `NoisyMax` for a child of many parents";
            self.report(Culprit::Factor(slot.factor), message, help);
        }
    }

    /// Open sizes are given the benefit of the doubt.
    fn same_shape(&self, a: &Factor, b: &Factor) -> bool {
        let extent = |variable: VariableId| self.model.variables[variable].states().extent();
        (a.role, a.selectors, a.scope.len()) == (b.role, b.selectors, b.scope.len())
            && a.scope.iter().zip(&b.scope).all(|(&a, &b)| match (extent(a), extent(b)) {
                (Extent::Fixed(a), Extent::Fixed(b)) => a == b,
                _ => true,
            })
    }

    fn shape(&self, factor: &Factor) -> String {
        let extents = factor.scope.iter().map(|&variable| match self.model.variables[variable].states().extent() {
            Extent::Fixed(count) => count.to_string(),
            Extent::Size(size) => self.model.sizes[size].to_string(),
        });
        format!("`{}` ({} states)", statement(self.model, factor), extents.collect::<Vec<_>>().join(" x "))
    }
}
