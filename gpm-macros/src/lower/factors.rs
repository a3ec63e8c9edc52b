//! Arrows and cliques: which share parameters, and whether the structure is valid.

use std::collections::HashMap;

use gpm_core::definition::{UniqueNames, default_name};
use gpm_core::ir::{self, Family, Role, SlotId, VariableId};
use gpm_core::validate::{self, Culprit};
use proc_macro2::Span;
use quote::ToTokens;
use syn::Ident;

use super::names::raw_if_keyword;
use super::variables::{Scope, text_of};
use super::{Contents, Domain, Part, Size, SizeCheck, Slot, families};
use crate::mistakes::{Mistakes, mistake};
use crate::syntax::{self, Form, Values, free_names};

/// A statement with its variables looked up.
pub struct Statement {
    pub syntax: syntax::Factor,
    pub role: Role,
    /// Those that exist.
    pub variables: Vec<VariableId>,
    spans: Vec<Span>,
    /// Whether all of them do, with types that make sense.
    pub is_resolved: bool,
}

impl Statement {
    /// `None` if the child is unknown.
    fn resolve(syntax: syntax::Factor, scope: &Scope, contents: &Contents, mistakes: &mut Mistakes) -> Option<Self> {
        let role = if syntax.clique.is_some() { Role::Potential } else { Role::Conditional };
        let found: Vec<_> =
            syntax.variables.iter().map(|name| Some((scope.resolve(name, mistakes)?, name.span()))).collect();
        if role == Role::Conditional {
            (*found.last()?)?;
        }
        let is_usable =
            |id: VariableId| !matches!(contents.variables[id].domain, Domain::Broken) && contents.card(id) != Some(0);
        let is_resolved = found.iter().all(|found| found.is_some_and(|(id, _)| is_usable(id)));
        let (variables, spans) = found.into_iter().flatten().unzip();
        Some(Self { syntax, role, variables, spans, is_resolved })
    }

    /// The prior of a variable that no statement gives a distribution.
    fn prior(variable: VariableId, ident: &Ident) -> Self {
        let variables = vec![ident.clone()];
        let syntax = syntax::Factor {
            docs: Vec::new(),
            clique: None,
            variables,
            name: None,
            family: None,
            energy: None,
            values: None,
        };
        Self {
            syntax,
            role: Role::Conditional,
            variables: vec![variable],
            spans: vec![ident.span()],
            is_resolved: true,
        }
    }

    /// Its name, its `clique` or its child.
    pub fn span(&self) -> Span {
        let child = self.syntax.variables.last().map_or_else(Span::call_site, Ident::span);
        self.syntax.name.as_ref().map(Ident::span).or(self.syntax.clique).unwrap_or(child)
    }

    /// The families after `~` and after `=`.
    pub fn families(&self) -> impl Iterator<Item = &syntax::Family> {
        self.syntax.family.iter().chain(self.whole_family())
    }

    /// The family after `=`, which must give every field.
    pub fn whole_family(&self) -> Option<&syntax::Family> {
        match &self.syntax.values.as_ref()?.form {
            Form::Family(family) => Some(family),
            _ => None,
        }
    }

    /// Its values and fields.
    fn values(&self) -> impl Iterator<Item = &Values> {
        let fields = self.families().flat_map(|family| &family.fields).map(|(_, values)| values);
        fields.chain(self.syntax.values.iter().filter(|_| self.whole_family().is_none()))
    }

    pub fn features(&self) -> Option<&Values> {
        self.families().find_map(|family| family.argument.as_deref())
    }
}

/// The givens that some values mention, other than as a closure's parameters.
fn mentions<'a>(
    values: impl Iterator<Item = &'a Values>,
    scope: &Scope,
    contents: &Contents,
) -> Vec<(VariableId, Ident)> {
    let mut mentions: Vec<(VariableId, Ident)> = Vec::new();
    for values in values {
        let (parameters, body) = match &values.form {
            Form::Closure(closure) => (super::values::parameters(closure), closure.body.to_token_stream()),
            _ => (Vec::new(), values.tokens.clone()),
        };
        for name in free_names(body).into_iter().filter(|name| !parameters.contains(name)) {
            let is_new_given =
                |&id: &VariableId| contents.ir.variables[id].given && mentions.iter().all(|known| known.0 != id);
            mentions.extend(scope.get(&name).filter(is_new_given).map(|id| (id, name)));
        }
    }
    mentions
}

/// Adds the factors and slots. Returns whether the graph is the one that the user meant.
pub fn declare(written: Vec<syntax::Factor>, scope: &Scope, contents: &mut Contents, mistakes: &mut Mistakes) -> bool {
    let count = written.len();
    let mut statements: Vec<_> =
        written.into_iter().filter_map(|syntax| Statement::resolve(syntax, scope, contents, mistakes)).collect();
    let all_resolved = statements.len() == count && statements.iter().all(|statement| statement.is_resolved);
    add_priors(&mut statements, contents);

    let (slot_of, groups) = group_by_name(&statements);
    let mut names = UniqueNames::default();
    groups.iter().filter_map(|group| group[0].syntax.name.as_ref()).for_each(|name| drop(names.claim(&text_of(name))));
    let slots = groups.iter().map(|group| {
        let (slot, family) = lower_slot(group, &mut names, scope, contents, mistakes);
        ir::Slot::tied(text_of(&contents.slots.push_mut(slot).ident).into(), family)
    });
    let slots = slots.collect();
    let factors = statements.iter().zip(slot_of).map(|(statement, slot)| {
        let Slot { leading, selectors, .. } = &contents.slots[slot];
        ir::Factor::single(statement.role, [&leading[..], &statement.variables].concat().into(), *selectors, slot)
    });
    (contents.ir.factors, contents.ir.slots) = (factors.collect(), slots);
    report_structure(&statements, all_resolved, contents, mistakes) && all_resolved
}

fn add_priors(statements: &mut Vec<Statement>, contents: &Contents) {
    let mut is_covered: Vec<_> = contents.ir.variables.iter().map(|variable| variable.given).collect();
    for statement in &*statements {
        let skipped = if statement.role == Role::Conditional { statement.variables.len() - 1 } else { 0 };
        statement.variables[skipped..].iter().for_each(|&variable| is_covered[variable] = true);
    }
    let bare = contents.variables.iter().enumerate().filter(|&(id, _)| !is_covered[id]);
    statements.extend(bare.map(|(id, variable)| Statement::prior(id, &variable.ident)));
}

/// The slot of each statement, and the statements of each slot.
fn group_by_name(statements: &[Statement]) -> (Vec<SlotId>, Vec<Vec<&Statement>>) {
    let (mut named, mut groups) = (HashMap::new(), Vec::<Vec<_>>::new());
    let slot_of = statements.iter().map(|statement| {
        let slot = statement
            .syntax
            .name
            .as_ref()
            .map_or(groups.len(), |name| *named.entry(text_of(name)).or_insert(groups.len()));
        groups.resize_with(groups.len().max(slot + 1), Vec::new);
        groups[slot].push(statement);
        slot
    });
    (slot_of.collect(), groups)
}

fn lower_slot(
    group: &[&Statement],
    names: &mut UniqueNames,
    scope: &Scope,
    contents: &mut Contents,
    mistakes: &mut Mistakes,
) -> (Slot, Family) {
    let first = group[0];
    let ident = first.syntax.name.clone().unwrap_or_else(|| {
        raw_if_keyword(
            &names.claim(&default_name(first.role, first.variables.iter().map(|&id| contents.ir.name_of(id)))),
        )
    });
    let writer = writer(group, &ident, mistakes);
    defer_shape_checks(group, &ident, contents);

    let family = mistakes.keep(families::family(group));
    let parts = family
        .filter(|_| writer.is_resolved)
        .and_then(|family| mistakes.keep(families::parts(family, writer, contents)));
    let values_mention_givens = !mentions(writer.values(), scope, contents).is_empty();
    let mentions = mentions(writer.values().chain(writer.features()), scope, contents);
    // A field is evaluated once, not for each state of the statement's variables, so it cannot read those.
    let has_fields = !matches!(family, Some(Family::Table | Family::Energy)) && values_mention_givens;
    let leading: Vec<_> = mentions
        .iter()
        .map(|&(given, _)| given)
        .filter(|given| has_fields || !writer.variables.contains(given))
        .collect();
    let selectors = if values_mention_givens { leading.len() } else { 0 };
    let docs = group.iter().flat_map(|statement| statement.syntax.docs.clone()).collect();
    let family = family.filter(|family| parts.is_some() || !matches!(family, Family::LogLinear { .. }));
    let parts = parts.unwrap_or_else(|| vec![Part::Unknown(Vec::new())]);
    (Slot { ident, docs, mentions, leading, selectors, parts }, family.unwrap_or(Family::Table))
}

/// The one statement of a slot that gives its values. The others may repeat its features.
fn writer<'a>(group: &[&'a Statement], name: &Ident, mistakes: &mut Mistakes) -> &'a Statement {
    let with_values = group.iter().find(|statement| statement.values().next().is_some());
    let writer =
        *with_values.or_else(|| group.iter().find(|statement| statement.features().is_some())).unwrap_or(&group[0]);
    let features = |statement: &Statement| statement.features().map(|features| features.tokens.to_string());
    for other in group.iter().filter(|other| !std::ptr::eq(**other, writer)) {
        if other.values().next().is_some() || features(other).is_some_and(|repeated| Some(repeated) != features(writer))
        {
            let help = format!("write them once, and end the other statements at `as {name};`");
            mistakes.add(mistake(other.span(), format!("the values of `{name}` are written twice"), help));
        }
    }
    writer
}

/// Tied factors need one shape, which the Rust compiler must check where the macro cannot count the states.
fn defer_shape_checks(group: &[&Statement], name: &Ident, contents: &mut Contents) {
    for other in group[1..].iter().filter(|other| other.variables.len() == group[0].variables.len()) {
        for (&variable, &same) in other.variables.iter().zip(&group[0].variables) {
            if contents.card(variable).and(contents.card(same)).is_none() {
                let [a, b] = [variable, same].map(|id| contents.ir.name_of(id));
                let message = format!("`{name}` ties factors of different shapes: `{a}` and `{b}` need as many states");
                contents.size_checks.push(SizeCheck {
                    span: other.span(),
                    variable,
                    size: Size::SameAs(same),
                    message,
                });
            }
        }
    }
}

/// Returns whether there was nothing to report.
fn report_structure(
    statements: &[Statement],
    all_resolved: bool,
    contents: &Contents,
    mistakes: &mut Mistakes,
) -> bool {
    let found = validate::mistakes(&contents.ir);
    for validate::Mistake { culprit, message, help } in &found {
        let span = match *culprit {
            Culprit::Variable(variable) => contents.variables[variable].ident.span(),
            // A factor that lost an unknown variable has a shape that the user never wrote.
            Culprit::Factor(_) if !all_resolved => continue,
            Culprit::Factor(factor) => statements[factor].span(),
            Culprit::Access(factor, position) => {
                let own = position.checked_sub(contents.slots[contents.ir.factors[factor].slot].leading.len());
                own.map_or(statements[factor].span(), |position| statements[factor].spans[position])
            }
        };
        mistakes.add(mistake(span, message, help));
    }
    found.is_empty()
}
