//! Values over the joint states of some variables: arms, a closure, or nested arrays.

use gpm_core::ir::{Family, VariableId};
use gpm_core::wording::Count;
use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure};

use super::blanks::is_blank;
use super::floats;
use super::leaf::{is_param, leaf, variable_named};
use super::literals::{elements, fold, is_literal, is_number, names_read, parameters};
use super::model::{Contents, Domain, Size, SizeCheck};
use super::names::text_of;
use super::params::check_is_fixed;
use super::part::{Form, Leaf, Meaning, Number, Tabulation};
use super::patterns;
use crate::mistakes::{all, both, mistake, mistake_in};
use crate::syntax::{self, Values};

pub fn tabulation(
    values: &Values,
    over: &[VariableId],
    meaning: Meaning,
    contents: &mut Contents,
) -> syn::Result<Tabulation> {
    let form = match &values.form {
        syntax::Form::Family(family) => {
            return Err(mistake_in(&family.name, "a field cannot hold a family", "give it numbers"));
        }
        syntax::Form::Arms(_) if over.is_empty() => {
            let help = "give one value or row, such as `[0.3, 0.7]`";
            return Err(mistake_in(&values.tokens, "there are no parents to match on", help));
        }
        syntax::Form::Arms(arms) => {
            let patterns = patterns::check(arms, over, &values.tokens, contents);
            let leaves = all(arms.iter().map(|(_, body)| leaf(body, meaning, contents)));
            let (patterns, leaves) = both(patterns, leaves)?;
            Form::Arms(patterns.into_iter().zip(leaves).collect())
        }
        syntax::Form::Closure(closure) => {
            check_parameters(closure, over, contents)?;
            let body = meaning.with_floats(&closure.body, contents);
            Form::Closure(Box::new(ExprClosure { body, ..closure.clone() }))
        }
        syntax::Form::Expr(expr) if is_blank(expr) => Form::Blank(expr.span()),
        syntax::Form::Expr(expr) if !over.is_empty() && is_function(expr, contents) => {
            Form::Function(Box::new(expr.clone()))
        }
        syntax::Form::Expr(expr)
            if let Some(&sized) =
                over.iter().find(|&&variable| matches!(contents.variables[variable].domain, Domain::Sized(_))) =>
        {
            let message = format!(
                "the number of states of `{}` is chosen at run time, so an array cannot list them",
                contents.ir.name_of(sized)
            );
            return Err(mistake_in(expr, message, "write a closure over the states, or arms that end with `_`"));
        }
        syntax::Form::Expr(expr) => arrays(expr, over, meaning, contents)
            .map_err(|error| wrong_layout(expr, over, meaning, contents).unwrap_or(error))?,
    };
    Ok(Tabulation { over: over.to_vec(), meaning, form, names: names_read(values), span: values.tokens.span() })
}

/// A path in lower case, as a function's is and a constant's is not.
pub fn is_function(expr: &Expr, contents: &Contents) -> bool {
    let Expr::Path(path) = expr else { return false };
    variable_named(expr, contents).is_none()
        && !is_param(expr, contents)
        && path.path.segments.last().is_some_and(|last| text_of(&last.ident).starts_with(char::is_lowercase))
}

/// A log-linear clique's features: a closure or a function.
pub fn features(values: &Values, over: &[VariableId], contents: &mut Contents) -> syn::Result<Tabulation> {
    const HELP: &str = "it is the `weights` that are learned";
    let names = names_read(values);
    check_is_fixed(quote!(#(#names)*), "a feature", HELP, contents)?;
    match &values.form {
        syntax::Form::Closure(_) => {
            let features = tabulation(values, over, Meaning::Numbers, contents)?;
            match features.form.first_blank() {
                Some(blank) => Err(mistake(blank, "a feature cannot be learned", HELP)),
                None => Ok(features),
            }
        }
        syntax::Form::Expr(path @ Expr::Path(_)) => Ok(Tabulation {
            over: over.to_vec(),
            meaning: Meaning::Numbers,
            form: Form::Function(Box::new(path.clone())),
            names,
            span: path.span(),
        }),
        _ => Err(mistake_in(
            &values.tokens,
            "features are a closure or a function",
            "write `|a, b| [f64::from(a == b)]`",
        )),
    }
}

fn check_parameters(closure: &ExprClosure, over: &[VariableId], contents: &Contents) -> syn::Result<()> {
    let names: Vec<_> = over.iter().map(|&variable| &contents.variables[variable].ident).collect();
    let help = format!("write `|{}| ...`", names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
    if closure.inputs.len() != over.len() {
        let message =
            format!("this closure takes {}, but gets {}", Count(closure.inputs.len(), "argument"), over.len());
        return Err(mistake(closure.inputs_begin.span, message, help));
    }
    // Arguments go by position, so `y <- a, b = |b, a| ..` would silently swap them.
    let parameters = parameters(closure);
    let is_permuted = parameters.len() == names.len()
        && (1..names.len()).all(|at| !names[..at].contains(&names[at]))
        && names.iter().all(|name| parameters.contains(name));
    if is_permuted
        && let Some((parameter, name)) = parameters.iter().zip(&names).find(|(parameter, name)| parameter != *name)
    {
        return Err(mistake_in(parameter, format!("this parameter receives `{name}`, not `{parameter}`"), help));
    }
    Ok(())
}

/// Nested arrays, any of which may be a constant such as `MOVE` in `[MOVE, MOVE]`.
fn arrays(expr: &Expr, over: &[VariableId], meaning: Meaning, contents: &mut Contents) -> syn::Result<Form> {
    if is_blank(expr) {
        return Ok(Form::Blank(expr.span()));
    }
    if is_written_out(expr, over.len()) {
        return nested(expr, over, meaning, contents).map(Form::List);
    }
    if elements(expr).is_some() {
        let parts = entries(expr, over[0], contents)?;
        return all(parts.into_iter().map(|part| arrays(part, &over[1..], meaning, contents))).map(Form::Parts);
    }
    let mut table = Box::new(expr.clone());
    floats::each_at_depth(&mut table, over.len(), &|leaf| *leaf = *meaning.with_floats(leaf, contents));
    Ok(Form::Nested(table))
}

/// Whether there are only brackets and literals down to this depth.
fn is_written_out(expr: &Expr, depth: usize) -> bool {
    match elements(expr) {
        _ if depth == 0 => true,
        Some(entries) => entries.into_iter().all(|entry| is_written_out(entry, depth - 1)),
        None => is_literal(expr) && !is_blank(expr),
    }
}

/// The leaves of arrays nested as deep as `over` is long.
fn nested(expr: &Expr, over: &[VariableId], meaning: Meaning, contents: &mut Contents) -> syn::Result<Vec<Leaf>> {
    let Some((&variable, inner)) = over.split_first() else { return Ok(vec![leaf(expr, meaning, contents)?]) };
    let entries = entries(expr, variable, contents)?;
    Ok(all(entries.into_iter().map(|entry| nested(entry, inner, meaning, contents)))?.into_iter().flatten().collect())
}

/// The elements of an array that has one for each state of `variable`.
fn entries<'a>(expr: &'a Expr, variable: VariableId, contents: &mut Contents) -> syn::Result<Vec<&'a Expr>> {
    let name = contents.ir.name_of(variable);
    let help = format!("give an entry for each state of `{name}`, or write arms: `{{ STATE => .., _ => .. }}`");
    let Some(entries) = elements(expr) else {
        return Err(mistake_in(expr, format!("expected an array over the states of `{name}`"), help));
    };
    let found = Count(entries.len(), "element");
    match contents.card(variable) {
        Some(card) if card != entries.len() => {
            let message = format!("this array has {found}, but `{name}` has {}", Count(card, "state"));
            return Err(mistake_in(expr, message, help));
        }
        Some(_) => {}
        None => {
            let message = format!("this array has {found}, which is not one for each state of `{name}`");
            let size = Size::Exactly(entries.len());
            contents.size_checks.push(SizeCheck { span: expr.span(), variable, size, message });
        }
    }
    Ok(entries)
}

/// Recognises a conditional that is written as one matrix: with a column, or else a row, for each state of the parents.
fn wrong_layout(expr: &Expr, over: &[VariableId], meaning: Meaning, contents: &Contents) -> Option<syn::Error> {
    let Meaning::Row(child) = meaning else { return None };
    let rows = elements(expr)?.into_iter().map(|row| elements(row)?.into_iter().map(fold).collect());
    let rows: Vec<Vec<f64>> = rows.collect::<Option<_>>()?;
    let states = over.iter().try_fold(1_usize, |states, &parent| states.checked_mul(contents.card(parent)?))?;
    let is_shaped = |outer, inner| rows.len() == outer && rows.iter().all(|row| row.len() == inner);
    let card = contents.card(child)?;
    let name = contents.ir.name_of(child);
    let help = format!("nest one level of arrays for each parent; the innermost is a distribution over `{name}`");
    let sums_to_one = |column: usize| (rows.iter().map(|row| row[column]).sum::<f64>() - 1.0).abs() < 1e-6;
    if is_shaped(card, states) && (0..states).all(sums_to_one) {
        return Some(mistake_in(expr, "this table is transposed: its columns sum to 1, and not its rows", help));
    }
    (over.len() > 1 && is_shaped(states, card)).then(|| mistake_in(expr, "these rows are in one flat list", help))
}

/// Whether this is a flat array of numbers.
pub fn is_one_row(values: &Values) -> bool {
    let syntax::Form::Expr(expr) = &values.form else { return false };
    elements(expr).is_some_and(|entries| entries.iter().any(|entry| is_number(entry)))
}

/// A noisy field that is one row: the draw when a `bool` parent is true. When it is false, the draw is the state that never wins.
pub fn when_present(
    family: Family,
    values: &Values,
    parent: VariableId,
    meaning: Meaning,
    contents: &Contents,
) -> syn::Result<Tabulation> {
    let (syntax::Form::Expr(row), Domain::Bool) = (&values.form, &contents.variables[parent].domain) else {
        let message =
            format!("`{}` is not a `bool`, so it needs a row for each of its states", contents.ir.name_of(parent));
        return Err(mistake_in(&values.tokens, message, "write arms: `{ STATE => [..], .. }`"));
    };
    let mut idle = vec![Number::Known(0.0); elements(row).map_or(1, |entries| entries.len())];
    let present = leaf(row, meaning, contents)?;
    let loser = if family == Family::NoisyMin { idle.len() - 1 } else { 0 };
    idle[loser] = Number::Known(1.0);
    let absent = Leaf::Row { entries: idle, span: row.span() };
    let form = Form::List(vec![absent, present]);
    Ok(Tabulation { over: vec![parent], meaning, form, names: names_read(values), span: row.span() })
}
