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
use crate::syntax::{self, Form, free_names};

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

    pub fn writes_values(&self) -> bool {
        self.syntax.values.is_some() || self.syntax.family.as_ref().is_some_and(|family| !family.fields.is_empty())
    }

    /// The givens that its values mention, other than as a closure's parameters.
    fn mentions(&self, scope: &Scope, contents: &Contents) -> Vec<(VariableId, Ident)> {
        let fields = self.syntax.family.iter().flat_map(|family| &family.fields).map(|(_, values)| values);
        let mut mentions: Vec<(VariableId, Ident)> = Vec::new();
        for values in fields.chain(&self.syntax.values) {
            let parameters = match &values.form {
                Form::Closure(closure) => super::values::parameters(closure),
                _ => Vec::new(),
            };
            let body = match &values.form {
                Form::Closure(closure) => closure.body.to_token_stream(),
                _ => values.tokens.clone(),
            };
            for name in free_names(body).into_iter().filter(|name| !parameters.contains(name)) {
                let given = scope
                    .get(&name)
                    .filter(|&id| contents.ir.variables[id].given && mentions.iter().all(|known| known.0 != id));
                mentions.extend(given.map(|id| (id, name)));
            }
        }
        mentions
    }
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
        let selectors = &contents.slots[slot].selectors;
        ir::Factor::single(
            statement.role,
            [&selectors[..], &statement.variables].concat().into(),
            selectors.len(),
            slot,
        )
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
    let mut writers = group.iter().filter(|statement| statement.writes_values());
    let writer = writers.next().unwrap_or(&first);
    for again in writers {
        let help = format!("write them once, and end the other statements at `as {ident};`");
        mistakes.add(mistake(again.span(), format!("the values of `{ident}` are written twice"), help));
    }
    for other in &group[1..] {
        let pairs =
            other.variables.iter().zip(&first.variables).filter(|_| other.variables.len() == first.variables.len());
        for (&variable, &same) in
            pairs.filter(|&(&a, &b)| contents.card(a).and(contents.card(b)).is_none()).collect::<Vec<_>>()
        {
            let [a, b] = [variable, same].map(|id| contents.ir.name_of(id));
            let message = format!("`{ident}` ties factors of different shapes: `{a}` and `{b}` need as many states");
            contents.size_checks.push(SizeCheck { span: other.span(), variable, size: Size::SameAs(same), message });
        }
    }

    let mentions = writer.mentions(scope, contents);
    let family = mistakes.keep(families::family(group));
    let parts = family
        .filter(|_| writer.is_resolved)
        .and_then(|family| mistakes.keep(families::parts(family, writer, contents)));
    // A noisy parent's state is not at hand where its field is evaluated, so such a given is a selector as well.
    let is_at_hand =
        |given: &VariableId| matches!(family, Some(Family::Table | Family::Energy)) && writer.variables.contains(given);
    let selectors = mentions.iter().map(|&(given, _)| given).filter(|given| !is_at_hand(given)).collect();
    let docs = group.iter().flat_map(|statement| statement.syntax.docs.clone()).collect();
    let parts = parts.unwrap_or_else(|| vec![Part::Unknown(Vec::new())]);
    (Slot { ident, docs, mentions, selectors, parts }, family.unwrap_or(Family::Table))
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
                let own = position.checked_sub(contents.ir.factors[factor].selectors);
                own.map_or(statements[factor].span(), |position| statements[factor].spans[position])
            }
        };
        mistakes.add(mistake(span, message, help));
    }
    found.is_empty()
}
