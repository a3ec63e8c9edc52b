//! `_` among values: an entry to learn, or the remainder of a row.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote_spanned;
use syn::Expr;
use syn::spanned::Spanned;

use super::floats::each_result;
use super::literals::{bare, elements};
use crate::hygiene::generated;
use crate::mistakes::{all, mistake_in};

pub fn is_blank(expr: &Expr) -> bool {
    matches!(bare(expr), Expr::Infer(_))
}

/// Replaces each `_` that is an entry of what `expr` gives by the number that stands for it.
pub fn mark(expr: &mut Expr) {
    each_result(expr, &|result| match result {
        Expr::Infer(blank) => *result = Expr::Verbatim(quote_spanned!(generated(blank.span())=> __gpm::BLANK)),
        Expr::Array(array) => array.elems.iter_mut().for_each(mark),
        Expr::Repeat(repeat) => mark(&mut repeat.expr),
        _ => {}
    });
}

/// The same where `expr` gives a row of probabilities, in which a single `_` is the remainder.
pub fn mark_in_row(expr: &mut Expr) {
    each_result(expr, &|result| {
        if let Expr::Array(row) = result {
            let mut blanks = row.elems.iter_mut().filter(|entry| is_blank(entry));
            if let (Some(only), None) = (blanks.next(), blanks.next()) {
                *only = Expr::Verbatim(quote_spanned!(generated(only.span())=> __gpm::REMAINDER));
            }
        }
    });
    mark(expr);
}

/// Where the first `_` to learn was, among tokens that have been marked.
pub fn first_marked(tokens: TokenStream) -> Option<Span> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    (0..tokens.len()).find_map(|at| match &tokens[at..] {
        [TokenTree::Group(group), ..] => first_marked(group.stream()),
        [TokenTree::Ident(module), _, _, TokenTree::Ident(name), ..] if module == "__gpm" && name == "BLANK" => {
            Some(name.span())
        }
        _ => None,
    })
}

/// Refuses a `_` in arithmetic, such as `2 * _`.
pub fn check_stand_alone(expr: &Expr) -> syn::Result<()> {
    let operand = |operand: &Expr| match is_blank(operand) {
        true => {
            Err(mistake_in(operand, "`_` stands for a whole entry", "to compute with an unknown, declare a `param`"))
        }
        false => check_stand_alone(operand),
    };
    match bare(expr) {
        Expr::Unary(unary) => operand(&unary.expr),
        Expr::Binary(binary) => operand(&binary.left).and_then(|()| operand(&binary.right)),
        Expr::MethodCall(call) => operand(&call.receiver),
        Expr::Array(array) => all(array.elems.iter().map(check_stand_alone)).map(drop),
        Expr::Repeat(repeat) => check_stand_alone(&repeat.expr),
        Expr::Struct(literal) => all(literal.fields.iter().map(|field| check_stand_alone(&field.expr))).map(drop),
        _ => Ok(()),
    }
}

/// In a matrix that is written out, a `_` whose mirror image across the diagonal is not one.
pub fn asymmetric(matrix: &Expr) -> Option<&Expr> {
    let rows: Vec<_> = elements(matrix)?.into_iter().map(elements).collect::<Option<_>>()?;
    for (i, row) in rows.iter().enumerate() {
        for (j, &entry) in row.iter().enumerate() {
            if is_blank(entry) && !is_blank(rows.get(j)?.get(i)?) {
                return Some(entry);
            }
        }
    }
    None
}
