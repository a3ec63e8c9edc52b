//! The structural rules that every model keeps, whether declared, built or read.

use std::collections::HashMap;

use crate::graph::Graph;
use crate::ir::{Extent, Factor, FactorId, Family, Index, Kind, Model, Role, VariableId};
use crate::layout::{Layout, statement};
use crate::plates::{self, access_text, type_text};
use crate::{limits, size};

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

/// What a model's factors stand for, which decides the rules that they keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A joint distribution.
    Distribution,
    /// Terms of a total utility, which need not cover every variable.
    Utilities,
    /// A valid distribution, followed by the arrows into its decisions. Those have no parameters.
    Information,
}

/// Every structural mistake of a model as it is written, that is without the starts of its arrows.
pub fn mistakes(model: &Model) -> Vec<Mistake> {
    mistakes_for(model, Purpose::Distribution)
}

/// The same for a model of any purpose.
pub fn mistakes_for(model: &Model, purpose: Purpose) -> Vec<Mistake> {
    let is_tabular = model.axes.is_empty()
        && model.variables.iter().all(|variable| variable.is_discrete())
        && model.slots.iter().all(|slot| slot.family.is_tabular());
    let mut checker = Checker { model, is_tabular, found: Vec::new() };
    checker.state_counts();
    checker.vector_lengths();
    checker.scopes();
    checker.constants();
    if purpose != Purpose::Utilities {
        checker.arrows();
    }
    let before_cycles = checker.found.len();
    if model.axes.is_empty() {
        checker.cycles();
    } else {
        checker.found.extend(plates::cycles(model));
    }
    if purpose == Purpose::Information {
        for cycle in &mut checker.found[before_cycles..] {
            "a decision cannot see what comes after it; remove this parent".clone_into(&mut cycle.help);
        }
    } else {
        checker.ties();
        checker.parameter_count();
    }
    checker.found
}

/// The indices of a conditional's child.
fn own_indices(factor: &Factor) -> &[Index] {
    factor.repeat.access(factor.scope.len() - 1)
}

fn constant_count(access: &[Index]) -> usize {
    plates::constants(access).count()
}

/// The elements that two accesses of one variable both reach.
fn overlap(a: &[Index], b: &[Index]) -> Option<Vec<Index>> {
    let both = a.iter().zip(b).map(|pair| match pair {
        (Index::At(a), Index::At(b)) if a != b => None,
        (_, &constant @ Index::At(_)) => Some(constant),
        (&index, _) => Some(index),
    });
    both.collect()
}

/// Open sizes are given the benefit of the doubt.
fn may_be_equal(a: Extent, b: Extent) -> bool {
    !matches!((a, b), (Extent::Fixed(a), Extent::Fixed(b)) if a != b)
}

struct Checker<'a> {
    model: &'a Model,
    /// Whether the model is a product of tables, though some of their sizes may be open.
    is_tabular: bool,
    found: Vec<Mistake>,
}

impl Checker<'_> {
    fn report(&mut self, culprit: Culprit, message: String, help: impl Into<String>) {
        self.found.push(Mistake { culprit, message, help: help.into() });
    }

    fn state_counts(&mut self) {
        let mut total = 0;
        for (id, variable) in self.model.variables.iter().enumerate().filter(|(_, variable)| variable.is_discrete()) {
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

    fn vector_lengths(&mut self) {
        for (id, variable) in self.model.variables.iter().enumerate() {
            let (name, culprit) = (&variable.name, Culprit::Variable(id));
            match variable.kind {
                Kind::Sparse(_) if !variable.given => {
                    let message = format!("`{name}` is `Sparse`, so it must be given");
                    self.report(culprit, message, "write `given` before it");
                }
                Kind::Vector(Extent::Fixed(0)) | Kind::Matrix(Extent::Fixed(0)) | Kind::Sparse(Extent::Fixed(0)) => {
                    self.report(culprit, format!("`{name}` has no coordinates"), "give it at least one");
                }
                Kind::Vector(Extent::Fixed(length)) if length > limits::STATES => {
                    let message = format!("`{name}` has {length} coordinates, over the limit of {}", limits::STATES);
                    self.report(culprit, message, "use fewer, or put it in a plate");
                }
                Kind::Matrix(Extent::Fixed(side)) if side.saturating_mul(side) > limits::COORDINATES => {
                    let message =
                        format!("`{name}` has {side} x {side} entries, over the limit of {}", limits::COORDINATES);
                    self.report(culprit, message, "use a smaller matrix");
                }
                _ => {}
            }
        }
    }

    fn scopes(&mut self) {
        let mut last_seen_in = vec![usize::MAX; self.model.variables.len()];
        for (id, factor) in self.model.factors.iter().enumerate() {
            let needs_bools = self.model.family_of(factor) == Family::NoisyOr;
            // A selector is an axis of a table. Elsewhere it is only read, so it may come again.
            let first = if self.is_tabular { 0 } else { factor.selectors };
            for (position, &variable) in factor.scope.iter().enumerate().skip(first) {
                let (name, culprit) = (self.model.name_of(variable), Culprit::Access(id, position));
                let access = factor.repeat.access(position);
                let is_same = |earlier| factor.scope[earlier] == variable && factor.repeat.access(earlier) == access;
                // A child among its own parents is reported as a cycle.
                let is_child = factor.child().is_some() && position + 1 == factor.scope.len();
                if std::mem::replace(&mut last_seen_in[variable], id) == id
                    && !is_child
                    && (first..position).any(is_same)
                {
                    let element = access_text(self.model, variable, access);
                    let message = format!("`{element}` appears twice in `{}`", statement(self.model, factor));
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

    fn constants(&mut self) {
        let model = self.model;
        for (id, factor) in model.factors.iter().enumerate() {
            for (position, &variable) in factor.scope.iter().enumerate() {
                let access = factor.repeat.access(position);
                for (&axis, &index) in model.variables[variable].axes.iter().zip(access) {
                    if let (Index::At(at), Some(Extent::Fixed(length))) = (index, model.axes[axis].bound)
                        && at >= length
                    {
                        let (element, axis) = (access_text(model, variable, access), &model.axes[axis].name);
                        let message = format!("there is no `{element}`, since `{axis}` has length {length}");
                        self.report(Culprit::Access(id, position), message, "indices count from 0");
                    }
                }
            }
        }
    }

    /// The message and help if an earlier conditional covers some of the elements that this one does.
    fn clash(&self, id: FactorId, conditionals: &[FactorId]) -> Option<(String, String)> {
        let (model, factor) = (self.model, &self.model.factors[id]);
        let (child, indices) = (factor.child()?, own_indices(factor));
        let indices_of = |&other: &FactorId| own_indices(&model.factors[other]);
        let earlier = &conditionals[..conditionals.partition_point(|&other| other < id)];
        earlier.iter().rev().find_map(|other| {
            let (theirs, constants, rival) = (indices_of(other), constant_count(indices), &model.factors[*other]);
            if plates::root_guard(factor, rival).or(plates::root_guard(rival, factor)).is_some() {
                return None;
            }
            let shared = overlap(indices, theirs).filter(|_| constant_count(theirs) == constants)?;
            let is_crossing = constant_count(&shared) > constants;
            // A statement with more constants takes its elements from both.
            let takes_over = |third: &[Index]| {
                constant_count(third) > constants && overlap(&shared, third).as_ref() == Some(&shared)
            };
            if is_crossing && conditionals.iter().map(indices_of).any(takes_over) {
                return None;
            }
            let (element, first) = (access_text(model, child, &shared), statement(model, &model.factors[*other]));
            let what = if model.variables[child].is_decision { "its parents" } else { "a distribution" };
            let help = match is_crossing {
                true => format!("give `{element}` a statement of its own"),
                false => format!("list all parents of `{element}` in one statement"),
            };
            Some((format!("`{element}` already has {what}, from `{first}`"), help))
        })
    }

    fn arrows(&mut self) {
        let model = self.model;
        let mut clique_of: Vec<Option<&Factor>> = vec![None; model.variables.len()];
        for factor in model.factors.iter().rev().filter(|factor| factor.role == Role::Potential) {
            factor.scope.iter().for_each(|&variable| clique_of[variable] = Some(factor));
        }
        let mut conditionals_of = vec![Vec::new(); model.variables.len()];
        for (id, factor) in model.factors.iter().enumerate() {
            factor.child().inspect(|&child| conditionals_of[child].push(id));
        }
        for (id, factor) in model.factors.iter().enumerate() {
            let Some((child, parents)) = factor.arrow() else { continue };
            let (name, culprit) = (model.name_of(child), Culprit::Access(id, parents.len()));
            let what = if parents.len() == factor.selectors { "a prior" } else { "an arrow into it" };
            if model.variables[child].given && model.variables[child].is_decision {
                let message = format!("`{name}` is a decision, so it has no probabilities");
                self.report(culprit, message, "say only what it sees, and `decide` finds its policy");
            } else if model.variables[child].given {
                let message = format!("`{name}` is given, so it cannot have {what}");
                self.report(culprit, message, format!("remove `given` to model `{name}`, or remove this statement"));
            } else if let [Index::At(at)] = *own_indices(factor)
                && at < model.variables[child].given_first
            {
                let message = format!("`{name}[{at}]` is given, so it cannot have {what}");
                self.report(culprit, message, format!("give fewer elements of `{name}`, or remove this statement"));
            } else if let Some(clique) = clique_of[child] {
                let message = format!("`{name}` is in `{}`, so it cannot have {what}", statement(model, clique));
                let as_clique = statement(model, &Factor { role: Role::Potential, ..factor.clone() });
                let help = format!("write `{as_clique}` instead, or take `{name}` out of the clique");
                self.report(culprit, message, help);
            } else if let Some((message, help)) = self.clash(id, &conditionals_of[child]) {
                self.report(culprit, message, help);
            }
        }
        for (id, variable) in model.variables.iter().enumerate() {
            // A statement with a constant index covers only some elements.
            let covers_all = |&factor: &FactorId| constant_count(own_indices(&model.factors[factor])) == 0;
            let is_covered =
                || conditionals_of[id].iter().any(covers_all) || self.has_one_each(id, &conditionals_of[id]);
            if !variable.given && clique_of[id].is_none() && !is_covered() {
                let element = access_text(model, id, &plates::plain_access(variable));
                let message = format!("`{element}` has no probabilities");
                self.report(Culprit::Variable(id), message, "give it a table");
            }
        }
    }

    /// Whether a variable lies in bounded plates, and as many statements name one element each as it has elements.
    fn has_one_each(&self, variable: VariableId, conditionals: &[FactorId]) -> bool {
        let axes = &self.model.variables[variable].axes;
        let elements = axes.iter().try_fold(1_usize, |elements, &axis| match self.model.axes[axis].bound {
            Some(Extent::Fixed(length)) => elements.checked_mul(length),
            _ => None,
        });
        let names_one = |&&factor: &&FactorId| constant_count(own_indices(&self.model.factors[factor])) == axes.len();
        elements == Some(conditionals.iter().filter(names_one).count())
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

    fn ties(&mut self) {
        let (model, mut first_users) = (self.model, HashMap::new());
        for (id, factor) in model.factors.iter().enumerate() {
            let first = *first_users.entry(factor.slot).or_insert(factor);
            if !self.same_shape(first, factor) {
                let [this, other] = [factor, first].map(|factor| self.shape(factor));
                let message = format!("`{}` ties {this} to {other}", model.slots[factor.slot].name);
                self.report(Culprit::Factor(id), message, "tied factors need one shape; give this one another name");
            }
        }
    }

    fn parameter_count(&mut self) {
        let (model, mut total) = (self.model, 0_usize);
        let past_limit = if self.is_tabular {
            Layout::of(model).slots.iter().find(|slot| slot.range.end > limits::PARAMETERS).map(|slot| slot.factor)
        } else {
            size::first_users(model).find(|&factor| {
                total = total.saturating_add(size::Parameters::of(model, &model.factors[factor]).entries);
                total > limits::PARAMETERS
            })
        };
        if let Some(factor) = past_limit {
            let statement = statement(model, &model.factors[factor]);
            let message = format!("`{statement}` takes the model past the limit of {} parameters", limits::PARAMETERS);
            let help = "use smaller factors, or `NoisyOr` or `NoisyMax` for a child of many parents";
            self.report(Culprit::Factor(factor), message, help);
        }
    }

    fn same_shape(&self, a: &Factor, b: &Factor) -> bool {
        if self.is_tabular {
            return self.same_table(a, b);
        }
        let kinds = |factor: &Factor| -> Vec<_> {
            factor.scope[factor.selectors..].iter().map(|&variable| &self.model.variables[variable].kind).collect()
        };
        let same_kind = |(a, b): (&Kind, &Kind)| match (a, b) {
            (Kind::Discrete(a), Kind::Discrete(b)) => may_be_equal(a.extent(), b.extent()),
            (Kind::Vector(a), Kind::Vector(b))
            | (Kind::Matrix(a), Kind::Matrix(b))
            | (Kind::Sparse(a), Kind::Sparse(b)) => may_be_equal(*a, *b),
            _ => a == b,
        };
        (a.role, kinds(a).len(), self.untied_axes(a)) == (b.role, kinds(b).len(), self.untied_axes(b))
            && kinds(a).into_iter().zip(kinds(b)).all(same_kind)
    }

    /// The axis that each index on a factor's name runs along. A constant is on the axis that its slot has there.
    fn untied_axes(&self, factor: &Factor) -> Vec<Option<usize>> {
        let axis = |(position, index): (usize, &Index)| match *index {
            Index::Offset(axis, _) => Some(axis),
            Index::End(set, _) => Some(self.model.edge_sets[set].axis),
            Index::At(_) | Index::Lookup(_) => self.model.slots[factor.slot].untied.get(position).copied(),
        };
        factor.repeat.ties.iter().enumerate().map(axis).collect()
    }

    fn same_table(&self, a: &Factor, b: &Factor) -> bool {
        let extent = |variable: VariableId| self.model.variables[variable].states().extent();
        (a.role, a.selectors, a.scope.len()) == (b.role, b.selectors, b.scope.len())
            && a.scope.iter().zip(&b.scope).all(|(&a, &b)| may_be_equal(extent(a), extent(b)))
    }

    fn shape(&self, factor: &Factor) -> String {
        let model = self.model;
        if !self.is_tabular {
            let types: Vec<_> = factor.scope[factor.selectors..].iter().map(|&id| type_text(model, id)).collect();
            let axes = self.untied_axes(factor).into_iter().flatten().map(|axis| &*model.axes[axis].name);
            let axes = axes.collect::<Vec<_>>().join(", ");
            let each = if axes.is_empty() { axes } else { format!("; one for each `{axes}`") };
            return format!("`{}` (`{}`{each})", statement(model, factor), types.join("` x `"));
        }
        let extents = factor.scope.iter().map(|&variable| match self.model.variables[variable].states().extent() {
            Extent::Fixed(count) => count.to_string(),
            Extent::Size(size) => self.model.sizes[size].to_string(),
        });
        format!("`{}` ({} states)", statement(self.model, factor), extents.collect::<Vec<_>>().join(" x "))
    }
}
