//! Arrows and cliques become factors, and the structure that they make is checked.

use gpm_core::definition::UniqueNames;
use gpm_core::ir::{self, FactorId, Index, SlotId, VariableId};
use gpm_core::validate::{self, Culprit, Purpose};
use proc_macro2::Span;

use super::model::{Contents, Domain};
use super::names::text_of;
use super::rules::{computes_values_for_each_instance, excuses_broken_variables};
use super::scope::Scope;
use super::slot::Slot;
use super::statement::Statement;
use super::tying::{group_by_name, lower_slot, separate_scales, share_within_runs};
use super::{ranges, repeats, support};
use crate::mistakes::{Mistakes, mistake};
use crate::syntax;

/// What became of some statements.
pub struct Declared {
    /// One for each factor, but for the starts of arrows.
    pub statements: Vec<Statement>,
    /// Whether the graph is the one that the user meant.
    pub is_whole: bool,
}

/// Adds the factors and slots.
pub fn declare(
    written: Vec<syntax::Factor>,
    purpose: Purpose,
    scope: &Scope,
    contents: &mut Contents,
    mistakes: &mut Mistakes,
) -> Declared {
    let written: Vec<_> =
        written.into_iter().zip(0..).map(|(syntax, id)| mistakes.keep(ranges::written_out(syntax, id))).collect();
    let are_ranges_valid = written.iter().all(Option::is_some);
    let written: Vec<_> = written.into_iter().flatten().flatten().collect();
    let count = written.len();
    let mut statements: Vec<_> =
        written.into_iter().filter_map(|syntax| Statement::resolve(syntax, scope, contents, mistakes)).collect();
    let all_resolved =
        are_ranges_valid && statements.len() == count && statements.iter().all(|statement| statement.is_resolved);
    if purpose == Purpose::Distribution {
        add_priors(&mut statements, contents);
    }
    share_within_runs(&mut statements);
    separate_scales(&mut statements, contents, mistakes);

    let (slot_of, groups) = group_by_name(&statements);
    let mut names = UniqueNames::default();
    for name in groups.iter().filter_map(|group| group[0].name()) {
        names.claim(&text_of(name));
    }
    let mut slots = Vec::new();
    for group in &groups {
        let (slot, family) = lower_slot(group, &statements, &mut names, scope, contents, mistakes);
        let untied = group[0].ties.iter().map(|&(axis, _)| axis).collect();
        slots.push(ir::Slot { untied, ..ir::Slot::tied(text_of(&slot.ident).into(), family) });
        contents.slots.push(slot);
    }
    let mut factors: Vec<_> =
        statements.iter().zip(slot_of).map(|(statement, slot)| factor(statement, slot, contents)).collect();
    gpm_core::plates::add_guards(&mut factors);
    contents.ir.factors = factors.into();
    contents.ir.slots = slots.into();

    let is_valid = report_structure(&statements, purpose, all_resolved, contents, mistakes);
    let unwritten_starts = repeats::add_starts(&statements, &mut names, contents);
    if is_valid && all_resolved {
        unwritten_starts.into_iter().for_each(|error| mistakes.add(error));
        support::check(&statements, contents, mistakes);
    }
    Declared { statements, is_whole: is_valid && all_resolved }
}

/// A statement's factor, whose scope starts with the givens that its values mention.
fn factor(statement: &Statement, slot: SlotId, contents: &Contents) -> ir::Factor {
    if computes_values_for_each_instance(contents) {
        return repeats::factor(statement, slot, contents);
    }
    let Slot { leading, selectors, .. } = &contents.slots[slot];
    let scope = [&leading[..], &statement.variables].concat();
    ir::Factor::single(statement.role, scope.into(), *selectors, slot)
}

/// Adds a statement for each random variable that has no distribution and is in no clique.
fn add_priors(statements: &mut Vec<Statement>, contents: &Contents) {
    let mut is_covered: Vec<_> = contents.ir.variables.iter().map(|variable| variable.given).collect();
    for statement in &*statements {
        match statement.child() {
            // An arrow with a constant index gives only some elements of its child a distribution.
            Some((child, indices)) => is_covered[child] |= !indices.iter().any(|index| matches!(index, Index::At(_))),
            None => statement.variables.iter().for_each(|&variable| is_covered[variable] = true),
        }
    }
    statements.extend((0..is_covered.len()).filter(|&id| !is_covered[id]).map(|id| Statement::prior(id, contents)));
}

/// Returns whether there was nothing to report.
fn report_structure(
    statements: &[Statement],
    purpose: Purpose,
    all_resolved: bool,
    contents: &Contents,
    mistakes: &mut Mistakes,
) -> bool {
    let found = validate::mistakes_for(&contents.ir, purpose);
    let is_excused = |variable: VariableId| {
        excuses_broken_variables(contents) && matches!(contents.variables[variable].domain, Domain::Broken)
    };
    for validate::Mistake { culprit, message, help } in &found {
        match *culprit {
            // A factor that lost an unknown variable has a shape that the user never wrote.
            Culprit::Factor(_) if !all_resolved => continue,
            Culprit::Access(factor, position) if is_excused(contents.ir.factors[factor].scope[position]) => continue,
            _ => {}
        }
        let span = span_of(*culprit, |factor| Some((&statements[factor], &contents.ir.factors[factor])), contents);
        mistakes.add(mistake(span, message, help));
    }
    found.is_empty()
}

/// The token to blame. `written` gives a factor with its statement, if it has one.
pub fn span_of<'a>(
    culprit: Culprit,
    written: impl Fn(FactorId) -> Option<(&'a Statement, &'a ir::Factor)>,
    contents: &Contents,
) -> Span {
    let span = match culprit {
        Culprit::Variable(variable) => Some(contents.variables[variable].ident.span()),
        Culprit::Factor(factor) => written(factor).map(|(statement, _)| statement.span()),
        Culprit::Access(factor, position) => written(factor).map(|(statement, factor)| {
            let mentioned = factor.scope.len() - statement.variables.len();
            match position.checked_sub(mentioned) {
                Some(written) => statement.spans[written],
                None => statement.selectors(contents).get(position).map_or(statement.span(), |selector| selector.span),
            }
        }),
    };
    span.unwrap_or_else(Span::call_site)
}
