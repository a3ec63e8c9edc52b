//! Lists what each of a chain's first steps has, or the one row of a model without plates.

use super::components::RealGroup;
use super::elimination::Elimination;
use super::{Component, Contraction, Finding, Instance, Net, Parts, Plan, Slot, Span, Table, Term, Variable};
use crate::Error;
use crate::ir::{Extent, Factor, FactorId, Family, Index, Kind, Model};
use crate::layout::{first_users, statement};
use crate::plates::{Unrolling, has_real_parents, reaches};

/// The lists of a [`Net`], before they are laid out.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Draft {
    pub variables: Vec<Variable>,
    pub slots: Vec<Slot>,
    pub nodes: Vec<usize>,
    pub tables: Vec<Table>,
    pub findings: Vec<Finding>,
    pub contractions: Vec<Contraction>,
    pub terms: Vec<Term>,
    pub components: Vec<Component>,
    pub instances: Vec<Instance>,
    pub plans: Vec<Plan>,
    pub has_plate: bool,
}

/// A factor at one step.
pub(super) struct Applied {
    pub factor: FactorId,
    /// Without any givens that only its computed values read.
    pub discrete: Vec<usize>,
    pub reals: Vec<usize>,
}

/// What the plans of all steps share.
pub(super) struct Planner<'a> {
    pub model: &'a Model,
    /// For each variable, how many steps back it is read.
    reaches: Vec<usize>,
    pub draft: Draft,
}

/// The items that a list has gained since it had `start`.
pub(super) fn since<T>(list: &[T], start: usize) -> Span {
    Span { start, len: list.len() - start }
}

pub(super) fn unserved(model: &Model, factor: &Factor) -> Error {
    Error::unsupported(format!("`{}` has no form without it", statement(model, factor)))
}

/// Whether a model has at most so many variables and factors, and so many first steps with plans of their own. Planning
/// takes time in the square of each.
pub fn is_modest(model: &Model, most_variables: usize, most_first_steps: usize) -> bool {
    model.variables.len() <= most_variables
        && model.factors.len() <= 4 * most_variables
        && model.axes.len() <= 1
        && reaches(model).is_ok_and(|(_, window)| window <= most_first_steps)
}

/// Plans a model that has no plate, or has every variable in its one plate. `is_computed` has an entry for each slot. A
/// size that is not known leaves a card or a width of 0, for the caller to fill in.
pub fn plan(model: &Model, is_computed: &[bool]) -> Result<Draft, Error> {
    let is_inside = |variable: &crate::ir::Variable| {
        variable.axes.len() == model.axes.len() && !matches!(variable.kind, Kind::Sparse(_))
    };
    if model.axes.len() > 1 || model.variables.is_empty() || !model.variables.iter().all(is_inside) {
        let why = "it is neither discrete with no plate, nor a chain with every variable in its one plate";
        return Err(Error::unsupported(why));
    }
    check_is_plain(model)?;
    let (reaches, window) = reaches(model)?;
    let mut planner =
        Planner { model, reaches, draft: Draft { has_plate: !model.axes.is_empty(), ..Draft::default() } };
    planner.draft.variables = model.variables.iter().map(variable).collect();
    planner.draft.tables.push(Table::BLANK);
    for (first, &is_computed) in first_users(model).into_iter().zip(is_computed) {
        planner.add_slot(&model.factors[first], is_computed);
    }
    model.factors.iter().try_for_each(|factor| planner.check(factor))?;

    let steps: Vec<_> = (0..=window).map(|step| planner.apply_factors(step)).collect::<Result<_, _>>()?;
    let groups = RealGroup::of_all(&planner, steps.iter().flat_map(|(applied, _)| applied));
    for (step, (applied, instances)) in steps.iter().enumerate() {
        planner.add_plan(step, applied, *instances, &groups)?;
    }
    Ok(planner.draft)
}

/// Refuses the forms of a hierarchy, which a step has no instructions for.
fn check_is_plain(model: &Model) -> Result<(), Error> {
    let is_missing =
        |family: Family| family.is_prior() || matches!(family, Family::Logistic | Family::Probit | Family::Flat);
    if let Some(slot) = model.slots.iter().find(|slot| is_missing(slot.family)) {
        return Err(Error::unsupported(format!("`{}` is a `{:?}`", slot.name, slot.family)));
    }
    if let Some(matrix) = model.variables.iter().find(|variable| matches!(variable.kind, Kind::Matrix(_))) {
        return Err(Error::unsupported(format!("`{}` is a matrix", matrix.name)));
    }
    let mut mentions = model.factors.iter().flat_map(|factor| model.random_mentions(factor));
    match model.lookups.first().map(|lookup| lookup.variable).or_else(|| mentions.next()) {
        Some(variable) => {
            Err(Error::unsupported(format!("a value or an index mentions `{}`", model.name_of(variable))))
        }
        None => Ok(()),
    }
}

fn variable(variable: &crate::ir::Variable) -> Variable {
    let width = match variable.kind {
        Kind::Real | Kind::Count => 1,
        Kind::Vector(Extent::Fixed(length)) => length,
        _ => 0,
    };
    Variable {
        card: variable.states().count(),
        width,
        is_vector: matches!(variable.kind, Kind::Vector(_)),
        given_steps: if variable.given { usize::MAX } else { variable.given_first },
        ..Variable::BLANK
    }
}

impl Draft {
    /// See [`Parts::lay_out`].
    pub fn into_net(mut self, most_tabulated: usize) -> Net {
        let mut cards = vec![0; self.nodes.len()];
        let mut parts = Parts {
            variables: &mut self.variables,
            slots: &mut self.slots,
            nodes: &self.nodes,
            cards: &mut cards,
            tables: &mut self.tables,
            contractions: &mut self.contractions,
            terms: &self.terms,
            components: &mut self.components,
            plans: &self.plans,
        };
        Net {
            lengths: parts.lay_out(most_tabulated),
            variables: self.variables.into(),
            slots: self.slots.into(),
            nodes: self.nodes.into(),
            cards: cards.into(),
            tables: self.tables.into(),
            findings: self.findings.into(),
            contractions: self.contractions.into(),
            terms: self.terms.into(),
            components: self.components.into(),
            instances: self.instances.into(),
            plans: self.plans.into(),
            has_plate: self.has_plate,
        }
    }

    pub(super) fn add_nodes(&mut self, nodes: &[usize]) -> Span {
        let start = self.nodes.len();
        self.nodes.extend_from_slice(nodes);
        since(&self.nodes, start)
    }
}

impl Planner<'_> {
    pub fn variable_of(&self, node: usize) -> &crate::ir::Variable {
        &self.model.variables[node % self.model.variables.len()]
    }

    /// The discrete nodes of a scope and the real ones, without the givens that only computed values read.
    fn split(&self, factor: &Factor, scope: &[usize], is_computed: bool) -> (Vec<usize>, Vec<usize>) {
        let skipped = if is_computed { factor.selectors } else { 0 };
        scope[skipped..].iter().partition(|&&node| self.variable_of(node).is_discrete())
    }

    fn add_slot(&mut self, factor: &Factor, is_computed: bool) {
        let family = self.model.family_of(factor);
        let (discrete, reals) = self.split(factor, &factor.scope, is_computed);
        let is_opaque = match family {
            Family::Normal | Family::DiagonalNormal => false,
            Family::Poisson => has_real_parents(self.model, factor),
            family => !family.is_tabular(),
        };
        let selectors = match family.is_tabular() {
            true if is_computed => 0,
            true => factor.selectors,
            false => discrete.len(),
        };
        let (nodes, reals) = (self.draft.add_nodes(&discrete), self.draft.add_nodes(&reals));
        let role = factor.role;
        self.draft.slots.push(Slot { family, role, nodes, reals, selectors, is_opaque, is_computed, ..Slot::BLANK });
    }

    fn check(&self, factor: &Factor) -> Result<(), Error> {
        let slot = &self.draft.slots[factor.slot];
        let parents = factor.arrow().map_or(&[][..], |(_, parents)| parents);
        let is_modelled_count = |&parent: &usize| {
            let parent = &self.model.variables[parent];
            parent.kind == Kind::Count && !parent.given
        };
        // An instance belongs to the step of its last element. If that is before its index, the last step has none.
        let is_earlier = |index: &Index| matches!(index, Index::Offset(_, ..0));
        let lags_behind = !factor.repeat.axes.is_empty() && factor.repeat.accesses.iter().flatten().all(is_earlier);
        let is_unserved = !self.model.slots[factor.slot].untied.is_empty()
            || matches!(slot.family, Family::Linear { .. } | Family::Quadratic)
            || (slot.is_opaque && slot.is_computed)
            || parents.iter().any(is_modelled_count)
            || lags_behind;
        if is_unserved { Err(unserved(self.model, factor)) } else { Ok(()) }
    }

    /// The factors that apply at a step, and the instances among them that compute their values.
    fn apply_factors(&mut self, step: usize) -> Result<(Vec<Applied>, Span), Error> {
        let model = self.model;
        let unrolling = Unrolling::new(model, vec![step + 1; model.axes.len()], Vec::new());
        let first_instance = self.draft.instances.len();
        let mut applied = Vec::new();
        for (id, factor) in model.factors.iter().enumerate() {
            let mut scopes = Vec::new();
            unrolling.for_each_instance(factor, |at, elements| {
                let node = |(variable, element): (&usize, &usize)| (step - element) * model.variables.len() + variable;
                if step == 0 || elements.contains(&step) {
                    let offset = at.first().map_or(0, |&at| at as isize - step as isize);
                    scopes.push((factor.scope.iter().zip(elements).map(node).collect::<Vec<_>>(), offset));
                }
            });
            for (scope, offset) in scopes {
                let slot = factor.slot;
                let is_computed = self.draft.slots[slot].is_computed;
                let (discrete, reals) = self.split(factor, &scope, is_computed);
                applied.push(Applied { factor: id, discrete, reals });
                if is_computed {
                    // A slot has room for the values of one instance.
                    if self.draft.instances[first_instance..].iter().any(|instance| instance.slot == slot) {
                        return Err(unserved(model, factor));
                    }
                    let scope = self.draft.add_nodes(&scope);
                    self.draft.instances.push(Instance { factor: id, slot, scope, offset });
                }
            }
        }
        Ok((applied, since(&self.draft.instances, first_instance)))
    }

    /// The discrete nodes that the step `ago` steps before this one leaves to the next, by variable and then by time.
    fn carried(&self, step: usize, ago: usize) -> Vec<usize> {
        let count = self.model.variables.len();
        let mut nodes = Vec::new();
        for (id, variable) in self.model.variables.iter().enumerate() {
            if variable.is_discrete() && !variable.given {
                let lags = ago..(ago + self.reaches[id]).min(step + 1);
                nodes.extend(lags.rev().map(|lag| lag * count + id));
            }
        }
        nodes
    }

    fn add_plan(
        &mut self,
        step: usize,
        applied: &[Applied],
        instances: Span,
        groups: &[RealGroup],
    ) -> Result<(), Error> {
        let first_component = self.draft.components.len();
        let switches: Vec<_> =
            groups.iter().map(|group| group.add_component(self, step, applied)).collect::<Result<_, _>>()?;
        let (carried, kept) = (self.carried(step, 1), self.carried(step, 0));
        let tabular =
            applied.iter().filter(|applied| self.model.family_of(&self.model.factors[applied.factor]).is_tabular());
        let tabular: Vec<_> = tabular.collect();

        let components = since(&self.draft.components, first_component);
        let mut elimination = Elimination::new(self, &carried);
        tabular.into_iter().for_each(|applied| elimination.add_factor(applied));
        for (component, switches) in (first_component..).zip(switches) {
            elimination.add_component(component, switches);
        }
        let plan = elimination.finish(&kept, instances, components);
        self.draft.plans.push(plan);
        Ok(())
    }
}
