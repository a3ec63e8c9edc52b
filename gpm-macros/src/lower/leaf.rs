//! One number, or one row. Arithmetic on literals is done here, so that it can be checked here.

use gpm_core::ir::VariableId;
use gpm_core::row::{self, Fault, LITERAL_TOLERANCE};
use gpm_core::wording::{Count, Quoted};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lit, UnOp};

use super::blanks::{self, is_blank};
use super::fields::as_fields;
use super::floats;
use super::literals::{bare, elements, fold, integer, is_literal, is_number};
use super::locals::Local;
use super::model::{Contents, Domain, Param};
use super::names::text_of;
use super::part::{Leaf, Meaning, Number, Pattern};
use super::patterns::{check_number, state_of_path};
use super::rules::lower_case_names_vary;
use crate::mistakes::{all, mistake_in};

impl Meaning {
    /// `expr`, which gives such leaves, with its integers as floats where they cannot be states, and its `_`s marked.
    pub fn with_floats(self, expr: &Expr, contents: &Contents) -> Box<Expr> {
        let mut expr = Box::new(expr.clone());
        match self {
            Self::Call => return expr,
            Self::Set => as_fields(&mut expr),
            Self::Row(child) if !matches!(contents.variables[child].domain, Domain::Bool) => floats::in_rows(&mut expr),
            _ => floats::everywhere(&mut expr),
        }
        match self {
            Self::Row(_) => blanks::mark_in_row(&mut expr),
            _ => blanks::mark(&mut expr),
        }
        expr
    }
}

/// The variable that a bare name refers to.
pub fn variable_named(expr: &Expr, contents: &Contents) -> Option<VariableId> {
    let Expr::Path(path) = bare(expr) else { return None };
    contents.variables.iter().position(|variable| path.path.is_ident(&variable.ident))
}

/// The param that a bare name refers to.
pub fn param_named<'a>(expr: &Expr, contents: &'a Contents) -> Option<&'a Param> {
    let Expr::Path(path) = bare(expr) else { return None };
    Some(&contents.params[contents.param(path.path.get_ident()?)?])
}

pub fn is_param(expr: &Expr, contents: &Contents) -> bool {
    param_named(expr, contents).is_some()
}

fn is_constant(expr: &Expr, contents: &Contents) -> bool {
    match bare(expr) {
        Expr::Lit(_) => true,
        _ if is_param(expr, contents) || Local::State.is_in(expr) => false,
        Expr::Path(path) if lower_case_names_vary(contents) => {
            path.path.get_ident().is_none_or(|name| !text_of(name).contains(char::is_lowercase))
        }
        Expr::Path(_) => variable_named(expr, contents).is_none(),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => is_constant(expr, contents),
        Expr::Binary(binary) => is_constant(&binary.left, contents) && is_constant(&binary.right, contents),
        _ => false,
    }
}

fn number(expr: &Expr, check: fn(f64) -> Result<(), Fault>, help: &str, contents: &Contents) -> syn::Result<Number> {
    match fold(expr) {
        Some(value) => check(value).map(|()| Number::Known(value)).map_err(|fault| mistake_in(expr, fault, help)),
        None if is_blank(expr) => Ok(Number::Blank(expr.span())),
        None if is_literal(expr) || elements(expr).is_some() => Err(mistake_in(expr, "expected a number", help)),
        None if is_constant(expr, contents) => Ok(Number::Constant(Meaning::Weight.with_floats(expr, contents))),
        None => Ok(Number::Computed(Meaning::Weight.with_floats(expr, contents))),
    }
}

const PROBABILITY: &str = "a probability is a number from 0 to 1";

pub fn leaf(expr: &Expr, meaning: Meaning, contents: &Contents) -> syn::Result<Leaf> {
    let number = |check, help| number(expr, check, help, contents).map(Leaf::Number);
    match meaning {
        _ if is_blank(expr) => Ok(Leaf::Blank(expr.span())),
        Meaning::Row(child) => distribution(expr, child, contents),
        Meaning::Numbers => numbers(expr, contents),
        Meaning::Field | Meaning::Set | Meaning::Call => Ok(Leaf::Expr(meaning.with_floats(expr, contents))),
        Meaning::Chance => number(row::check_probability, PROBABILITY),
        Meaning::Weight => {
            number(row::check_weight, "a clique's weights are 0 or more; for costs, write `= energy ...`")
        }
        Meaning::Utility => {
            number(row::check_utility, "a utility is a finite number; to rule a choice out, make it very low")
        }
        Meaning::Energy => number(row::check_energy, "a cost is a number, or `f64::INFINITY` to forbid a state"),
    }
}

fn numbers(expr: &Expr, contents: &Contents) -> syn::Result<Leaf> {
    let Some(written) = elements(expr) else { return Ok(Leaf::Expr(Meaning::Numbers.with_floats(expr, contents))) };
    let entries = all(written.iter().map(|entry| {
        number(entry, |weight| row::check_weight(weight.abs()), "a weight is a finite number", contents)
    }))?;
    Ok(Leaf::Row { entries, span: expr.span() })
}

fn distribution(expr: &Expr, child: VariableId, contents: &Contents) -> syn::Result<Leaf> {
    if let Some(entries) = elements(expr) {
        return literal_row(expr, &entries, child, contents);
    }
    let name = contents.ir.name_of(child);
    let domain = &contents.variables[child].domain;
    let is_variant_like = |ident: &Ident| text_of(ident).starts_with(char::is_uppercase);
    match (bare(expr), domain) {
        _ if is_param(expr, contents) => Ok(Leaf::Expr(Box::new(expr.clone()))),
        (Expr::Lit(syn::ExprLit { lit: Lit::Bool(value), .. }), Domain::Bool) => {
            Ok(Leaf::State(usize::from(value.value)))
        }
        (_, Domain::Bool) if is_number(expr) => {
            number(expr, row::check_probability, PROBABILITY, contents).map(Leaf::Number)
        }
        (_, Domain::Range(_) | Domain::OpenRange(_) | Domain::Sized(_)) if let Some(state) = integer(expr) => {
            check_number(state, expr, child, contents).map(|()| Leaf::State(state))
        }
        _ if is_literal(expr) => {
            let mut help =
                "one number is the probability of `true`, so only for a `bool`; write a row such as `[0.2, 0.8]`"
                    .to_owned();
            if let Some(alias) = domain.possible_alias() {
                help += &format!(", or, if `{alias}` is an alias of `bool`, write `bool` in its place");
            }
            Err(mistake_in(expr, format!("this is not a distribution over the states of `{name}`"), help))
        }
        (Expr::Path(path), Domain::Enum(_)) if let Some(ident) = path.path.get_ident() => {
            match state_of_path(&path.path, child, contents) {
                Ok(Pattern::States(states)) => Ok(Leaf::State(states[0].start)),
                // A constant is all capitals, and a given starts in lower case.
                Err(unknown) if is_variant_like(ident) && text_of(ident).contains(char::is_lowercase) => Err(unknown),
                _ => Ok(Leaf::Expr(Box::new(expr.clone()))),
            }
        }
        (Expr::Path(path), Domain::User(_))
            if let Some(ident) = path.path.get_ident().filter(|ident| is_variant_like(ident)) =>
        {
            Ok(Leaf::Variant(ident.clone()))
        }
        _ => Ok(Leaf::Expr(Meaning::Row(child).with_floats(expr, contents))),
    }
}

fn literal_row(row: &Expr, written: &[&Expr], child: VariableId, contents: &Contents) -> syn::Result<Leaf> {
    let name = contents.ir.name_of(child);
    let states = contents.ir.variables[child].states();
    if let Some(card) = contents.card(child).filter(|&card| card != written.len()) {
        let message =
            format!("this row has {}, but `{name}` has {}", Count(written.len(), "value"), Count(card, "state"));
        return Err(mistake_in(row, message, format!("give a probability for each of {}", Quoted(states.iter()))));
    }
    let blanks = written.iter().filter(|entry| is_blank(entry)).count();
    let entries = all(written.iter().map(|entry| match is_blank(entry) && blanks == 1 {
        true => Ok(Number::Remainder),
        false => number(entry, row::check_weight, PROBABILITY, contents),
    }))?;
    let literals: Vec<_> = written.iter().filter_map(|entry| fold(entry)).collect();
    let sum: f64 = literals.iter().sum();
    if blanks > 0 && sum > 1.0 + LITERAL_TOLERANCE {
        return Err(mistake_in(row, Fault::Sum(sum), "leave something for `_`"));
    }
    if literals.len() == written.len() {
        let help = "correct a value, or write `_` for the remainder";
        row::check_row(&literals, LITERAL_TOLERANCE).map_err(|fault| mistake_in(row, fault, help))?;
    }
    Ok(Leaf::Row { entries, span: row.span() })
}
