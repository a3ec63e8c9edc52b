//! What decisions see, and the utilities. Those are lowered as a second model over the same variables.

use gpm_core::identifiers::DECIDING_SUFFIX;
use gpm_core::ir;
use gpm_core::validate::Purpose;

use super::factors::{self, Declared, span_of};
use super::literals::names_read;
use super::model::{Contents, Decisions};
use super::names::text_of;
use super::part::Part;
use super::scope::Scope;
use super::statement::Statement;
use super::variables::generated_name;
use super::{ranges, repeats};
use crate::mistakes::{Mistakes, mistake, mistake_in};
use crate::syntax::{self, Head};

/// The statements that are no part of the distribution.
pub struct Written {
    arrows: Vec<syntax::Factor>,
    utilities: Vec<syntax::Factor>,
}

impl Written {
    /// Takes them out of all the statements.
    pub fn extract(all: &mut Vec<syntax::Factor>, scope: &Scope, contents: &Contents) -> Self {
        let is_into_decision = |statement: &mut syntax::Factor| {
            let child = statement.variables.last().filter(|_| matches!(statement.head, Head::Arrow));
            child.and_then(|child| scope.get(&child.name)).is_some_and(|child| contents.ir.variables[child].is_decision)
        };
        Self {
            arrows: all.extract_if(.., is_into_decision).collect(),
            utilities: all.extract_if(.., |statement| matches!(statement.head, Head::Utility(_))).collect(),
        }
    }

    pub fn utilities(&self) -> &[syntax::Factor] {
        &self.utilities
    }
}

/// Adds the decisions and the utilities, if there are any, to a model whose `distribution` has been declared.
pub fn declare(
    written: Written,
    distribution: &Declared,
    scope: &Scope,
    contents: &mut Contents,
    mistakes: &mut Mistakes,
) {
    let first_decision = contents.ir.variables.iter().position(|variable| variable.is_decision);
    match first_decision {
        _ if !written.utilities.is_empty() => {}
        None => return,
        Some(decision) if scope.is_complete() => {
            let name = &contents.variables[decision].ident;
            let message = format!("`{name}` is a decision, but no `utility` says which choice is better");
            mistakes.add(mistake(name.span(), message, format!("write `utility({name}) = ..;`, or make it `given`")));
        }
        Some(_) => {}
    }
    let reserved = format!("{}{DECIDING_SUFFIX}", contents.ir.name);
    if let Some(taken) = contents.enums.iter().find(|declared| declared.ident == reserved) {
        mistakes.add(generated_name(&taken.ident));
    }
    let arrows = arrows(written.arrows, distribution, scope, contents, mistakes);
    let utilities = utilities(written.utilities, scope, contents, mistakes);
    // Pictures show the utilities among the model's own factors.
    contents.ir.lookups = utilities.ir.lookups.clone();
    contents.decisions = Some(Box::new(Decisions { arrows, utilities }));
}

fn arrows(
    written: Vec<syntax::Factor>,
    distribution: &Declared,
    scope: &Scope,
    contents: &mut Contents,
    mistakes: &mut Mistakes,
) -> Vec<ir::Factor> {
    let mut statements = Vec::new();
    for (id, syntax) in written.into_iter().enumerate() {
        if syntax.values.is_some() || syntax.family.is_some() || syntax.name.is_some() {
            let name = &syntax.variables[syntax.variables.len() - 1].name;
            let help = format!(
                "say only what it sees, as in `{name} <- a, b;`; `decide` finds its policy, and evidence can set it"
            );
            mistakes.add(mistake(name.span(), format!("`{name}` is a decision, so it has no values"), help));
        }
        let bare = syntax::Factor { values: None, family: None, name: None, ..syntax };
        for each in mistakes.keep(ranges::written_out(bare, id)).into_iter().flatten() {
            statements.extend(Statement::resolve(each, scope, contents, mistakes));
        }
    }
    for statement in statements.iter().filter(|statement| !statement.lookups(contents).is_empty()) {
        let help = "write the indices of plates, or numbers";
        mistakes.add(mistake(statement.span(), "in what a decision sees, a variable cannot be an index", help));
    }
    let arrows: Vec<_> = statements.iter().map(|statement| repeats::factor(statement, 0, contents)).collect();

    if distribution.is_whole && statements.iter().all(|statement| statement.is_resolved) {
        // The rules are for the model as it was written, without the starts of its arrows.
        let factors = contents.ir.factors[..distribution.statements.len()].to_vec();
        let model = ir::Model { factors: factors.into(), ..contents.ir.clone() };
        let silent = gpm_core::decisions::complete(&model, arrows.clone());
        let silent = silent.into_iter().filter(|arrow| !arrows.contains(arrow));
        let all_arrows: Vec<_> = arrows.iter().cloned().chain(silent).collect();
        let all_factors: Vec<_> = model.factors.iter().chain(&all_arrows).collect();
        let all_statements: Vec<_> = distribution.statements.iter().chain(&statements).collect();
        for found in gpm_core::decisions::mistakes(&model, &all_arrows) {
            let span = span_of(found.culprit, |id| Some((*all_statements.get(id)?, all_factors[id])), contents);
            mistakes.add(mistake(span, found.message, found.help));
        }
    }
    gpm_core::decisions::complete(&contents.ir, arrows)
}

fn utilities(written: Vec<syntax::Factor>, scope: &Scope, contents: &Contents, mistakes: &mut Mistakes) -> Contents {
    let mut utilities = contents.without_factors();
    let mut read = written.iter().flat_map(syntax::Factor::all_values).flat_map(names_read);
    if !read.any(|name| contents.param(&name).is_some()) {
        utilities.params.clear();
    }
    let written =
        written.into_iter().filter(|utility| mistakes.keep(check_utility(utility, scope, contents)).is_some());
    let written = written.collect();

    let before = mistakes.count();
    let declared = factors::declare(written, Purpose::Utilities, scope, &mut utilities, mistakes);
    if mistakes.count() == before && declared.is_whole {
        for slot in &utilities.slots {
            let is_missing = |part: &Part| matches!(part, Part::Unknown(_) | Part::LogLinear { weights: None, .. });
            let missing = slot.parts.iter().any(is_missing).then(|| declared.statements[slot.factor].span());
            if let Some(span) = missing.or_else(|| slot.parts.iter().find_map(Part::first_blank)) {
                let help = "write all its values after `=`; to change them at run time, mention a given";
                mistakes.add(mistake(span, "a utility cannot be learned from data", help));
            }
        }
    }
    utilities
}

/// What a clique may have and a utility may not.
fn check_utility(utility: &syntax::Factor, scope: &Scope, contents: &Contents) -> syn::Result<()> {
    if let Some(energy) = utility.energy {
        return Err(mistake(
            energy,
            "a utility has no `energy`",
            "more is better, so write a cost as a negative utility",
        ));
    }
    if let Some(name) = utility.name.as_ref().map(|name| &name.name).filter(|name| scope.get(name).is_some()) {
        return Err(mistake(
            name.span(),
            format!("`{}` is declared twice", text_of(name)),
            "give the utility another name",
        ));
    }
    let variables =
        utility.variables.iter().filter_map(|access| Some((access, &contents.ir.variables[scope.get(&access.name)?])));
    let has_no_table = variables.clone().all(|(_, variable)| !variable.is_discrete());
    match variables.into_iter().find(|(_, variable)| !variable.is_discrete() && (has_no_table || !variable.given)) {
        Some((access, variable)) => {
            let message = format!("a utility is a table over discrete variables, and `{}` is not one", variable.name);
            let help = "bin it, or make it `given` and mention it in the utility of a discrete variable";
            Err(mistake_in(&access.tokens, message, help))
        }
        None => Ok(()),
    }
}
