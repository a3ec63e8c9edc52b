//! Statements of one name are tied: they share a slot, whose values one of them writes.

use std::collections::{HashMap, HashSet};

use gpm_core::definition::UniqueNames;
use gpm_core::ir::{Family, SlotId, VariableId};
use gpm_core::plates::default_family;
use quote::ToTokens;
use syn::Ident;

use super::blanks::check_stand_alone;
use super::densities;
use super::families;
use super::literals::bound_names;
use super::model::{Contents, Domain, Size, SizeCheck};
use super::names::{raw_if_keyword, text_of};
use super::part::Part;
use super::rules::{computes_values_for_each_instance, tied_cliques_may_differ_in_scale};
use super::scope::Scope;
use super::slot::Slot;
use super::statement::Statement;
use crate::mistakes::{self, Mistakes, mistake};
use crate::syntax::{Form, Run, Values, free_names};

/// Tied `Potts` cliques share their weight. Where their scales differ, each keeps its own, which is 1 unless written.
pub fn separate_scales(statements: &mut [Statement], contents: &Contents, mistakes: &mut Mistakes) {
    let (slot_of, groups) = group_by_name(statements);
    let scales = |group: &Vec<&Statement>| -> HashSet<_> {
        group.iter().filter_map(|statement| Some(statement.scale()?.map(|values| values.tokens.to_string()))).collect()
    };
    let differ: Vec<_> = groups.iter().map(|group| scales(group).len() > 1).collect();
    for (statement, slot) in statements.iter_mut().zip(slot_of) {
        statement.mentions.has_own_scale = differ[slot] && statement.scale().flatten().is_some();
        if statement.mentions.has_own_scale && !tied_cliques_may_differ_in_scale(contents) {
            let help = "without a plate, tied cliques share their `scale` too; give this one a name of its own";
            mistakes.add(mistake(statement.span(), "the cliques of this name have different scales", help));
        }
    }
}

/// The statements that one with a range stands for are tied, so the first writes the values for all. If each computes all its
/// values for itself, they have nothing to share.
pub fn share_within_runs(statements: &mut [Statement]) {
    for statement in statements {
        let Some(Run { is_first, .. }) = statement.syntax.run else { continue };
        if statement.syntax.values.is_some() && statement.values().all(|values| statement.computes(values)) {
            statement.syntax.run = None;
        } else if !is_first && statement.bare_values().is_some() {
            statement.syntax.values = None;
        }
    }
}

/// What ties a statement to others.
#[derive(PartialEq, Eq, Hash)]
enum Tie {
    Name(String),
    Run(usize),
}

/// The slot of each statement, and the statements of each slot.
pub fn group_by_name(statements: &[Statement]) -> (Vec<SlotId>, Vec<Vec<&Statement>>) {
    let mut named = HashMap::new();
    let mut groups = Vec::<Vec<_>>::new();
    let slot_of = statements.iter().map(|statement| {
        let name = statement.name().map(|name| Tie::Name(text_of(name)));
        let tie = name.or(statement.syntax.run.as_ref().map(|run| Tie::Run(run.id)));
        let slot = tie.map_or(groups.len(), |tie| *named.entry(tie).or_insert(groups.len()));
        groups.resize_with(groups.len().max(slot + 1), Vec::new);
        groups[slot].push(statement);
        slot
    });
    (slot_of.collect(), groups)
}

/// The slot that the statements of `group` share, and its family.
pub fn lower_slot(
    group: &[&Statement],
    all: &[Statement],
    names: &mut UniqueNames,
    scope: &Scope,
    contents: &mut Contents,
    mistakes: &mut Mistakes,
) -> (Slot, Family) {
    let first = group[0];
    let ident =
        first.name().cloned().unwrap_or_else(|| raw_if_keyword(&names.claim(&first.default_name(all, contents))));
    let writer = writer(group, &ident, mistakes);
    defer_shape_checks(group, &ident, contents);

    let (family, path) = mistakes.keep(families::family(group, contents)).unzip();
    let parts = match family {
        Some(family) if writer.is_resolved => mistakes.keep(parts(family, writer, contents)),
        _ => None,
    };
    // A `LogLinear` is nothing without its features.
    let family = match family {
        Some(Family::LogLinear { .. }) if parts.is_none() => None,
        _ => family,
    };
    let mut slot = Slot::plain(ident, position(writer, all), parts.unwrap_or_else(|| vec![Part::Unknown(Vec::new())]));
    slot.parents = writer.parents.clone();
    slot.docs = group.iter().flat_map(|statement| statement.syntax.docs.clone()).collect();
    if !computes_values_for_each_instance(contents) {
        write_out_for_givens(&mut slot, writer, family, scope, contents);
        return (slot, family.unwrap_or(Family::Table));
    }

    slot.reads = writer.mentions.clone();
    slot.has_precision =
        family.is_some_and(|family| group.iter().any(|statement| densities::has_precision(family, statement)));
    if family == Some(Family::Custom) {
        slot.custom = path.flatten().map(|path| (path, densities::custom_fields(writer)));
    }
    for &other in group {
        let computes_for_itself = other.is_resolved && !other.mentions.is_empty() && !std::ptr::eq(other, writer);
        if computes_for_itself
            && let Some(family) = family
            && let Some(parts) = mistakes.keep(self::parts(family, other, contents))
        {
            let plain = Slot::plain(slot.ident.clone(), position(other, all), parts);
            slot.others.push(Slot { reads: other.mentions.clone(), parents: other.parents.clone(), ..plain });
        }
    }
    mistakes.keep(check_slot(&slot, group, family));
    mistakes.keep(check_blanks_are_shared(&slot));
    (slot, family.unwrap_or_else(|| default_family(&contents.ir, first.role, &first.variables)))
}

/// The parts of the values that one statement writes.
fn parts(family: Family, statement: &Statement, contents: &mut Contents) -> syn::Result<Vec<Part>> {
    let expressions = statement.values().flat_map(|values| match &values.form {
        Form::Arms(arms) => arms.iter().map(|(_, body)| body).collect(),
        Form::Closure(closure) => vec![&*closure.body],
        Form::Expr(expr) => vec![expr],
        Form::Family(_) => Vec::new(),
    });
    mistakes::all(expressions.map(check_stand_alone))?;
    families::parts(family, statement, contents)
}

/// Values that are computed for each instance are not stored, so they have no place for a `_`.
fn check_blanks_are_shared(slot: &Slot) -> syn::Result<()> {
    for computing in slot.computing() {
        let mut computed = computing.parts.iter().filter(|part| computing.computes(part));
        if let Some(blank) = computed.find_map(Part::first_blank) {
            let message =
                "this `_` is among values that mention a variable or an index, which are computed for each instance";
            return Err(mistake(blank, message, "declare a `param`, and write its name here"));
        }
    }
    Ok(())
}

fn position(statement: &Statement, all: &[Statement]) -> usize {
    all.iter().position(|other| std::ptr::eq(other, statement)).expect("it is one of them")
}

/// Notes the givens that the values mention, so that those are written out for each of their states.
fn write_out_for_givens(
    slot: &mut Slot,
    writer: &Statement,
    family: Option<Family>,
    scope: &Scope,
    contents: &Contents,
) {
    let values_mention_givens = !mentions(writer.values(), scope, contents).is_empty();
    slot.mentions = mentions(writer.values().chain(writer.features()), scope, contents);
    // A field is evaluated once, not for each state of the statement's variables, so it cannot read those.
    let has_fields = !matches!(family, Some(Family::Table | Family::Energy)) && values_mention_givens;
    slot.leading = slot.mentions.iter().map(|&(given, _)| given).collect();
    if !has_fields {
        slot.leading.retain(|given| !writer.variables.contains(given));
    }
    slot.selectors = if values_mention_givens { slot.leading.len() } else { 0 };
}

/// The one statement of a slot that gives its shared values. The others may repeat its fields and its features.
fn writer<'a>(group: &[&'a Statement], name: &Ident, mistakes: &mut Mistakes) -> &'a Statement {
    let rank = |statement: &&&Statement| {
        let shares_values = statement.values().any(|values| !statement.computes(values));
        (!shares_values, statement.values().next().is_none(), statement.features().is_none())
    };
    let writer = *group.iter().min_by_key(rank).expect("a slot has a statement");
    for other in group.iter().filter(|other| !std::ptr::eq(**other, writer)) {
        let has_own_table = other.bare_values().is_some();
        if has_own_table || !other.shared_fields().all(|field| writer.shared_fields().any(|shared| shared == field)) {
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
            let is_sized = [variable, same].iter().any(|&id| {
                matches!(contents.variables[id].domain, Domain::Sized(_)) || !contents.ir.variables[id].is_discrete()
            });
            if contents.card(variable).and(contents.card(same)).is_none() && !is_sized {
                let [a, b] = [variable, same].map(|id| contents.ir.name_of(id));
                let message = format!("`{name}` ties factors of different shapes: `{a}` and `{b}` need as many states");
                let size = Size::SameAs(same);
                contents.size_checks.push(SizeCheck { span: other.span(), variable, size, message });
            }
        }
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
        let body = match &values.form {
            Form::Closure(closure) => closure.body.to_token_stream(),
            _ => values.tokens.clone(),
        };
        let bound = bound_names(values);
        for name in free_names(body).into_iter().filter(|name| !bound.contains(name)) {
            let is_new_given = |&id: &VariableId| {
                let variable = &contents.ir.variables[id];
                variable.given && !variable.is_decision && mentions.iter().all(|known| known.0 != id)
            };
            mentions.extend(scope.get(&name).filter(is_new_given).map(|id| (id, name)));
        }
    }
    mentions
}

/// Checks what only the slots of a model with plates can get wrong.
fn check_slot(slot: &Slot, group: &[&Statement], family: Option<Family>) -> syn::Result<()> {
    let name = &slot.ident;
    let axes = |statement: &Statement| statement.ties.iter().map(|&(axis, _)| axis).collect::<Vec<_>>();
    let computed: Vec<_> = slot.computing().map(Slot::computed_fields).collect();
    // A statement that writes no `scale` has a scale of 1.
    let is_alike = computed.iter().all(|fields| *fields == computed[0])
        && (computed.len() == group.len() || computed.iter().all(|fields| *fields == ["scale"]));
    if let Some(other) =
        group.iter().find(|other| other.is_resolved && group[0].is_resolved && axes(other) != axes(group[0]))
    {
        let message = format!("`{name}` has other indices here than before");
        Err(mistake(other.span(), message, "tied factors are untied along the same plates"))
    } else if let Some(other) = group.get(1)
        && !computed.is_empty()
        && group.iter().all(|statement| statement.is_resolved)
        && (!is_alike || !slot.computing().all(Slot::has_parameters))
    {
        let message = format!("some values of `{name}` mention a given or an index, so they belong to one statement");
        Err(mistake(other.span(), message, "write those fields in each statement, or give each a name of its own"))
    } else if !computed.is_empty()
        && slot.parts.iter().any(|part| matches!(part, Part::Unknown(_)))
        && family.is_some_and(Family::is_noisy)
    {
        let message = format!("`{name}` mentions a given or an index, so none of its fields can be left to learn");
        Err(mistake(group[0].span(), message, "write every field, or make a discrete given one of its variables"))
    } else {
        Ok(())
    }
}
