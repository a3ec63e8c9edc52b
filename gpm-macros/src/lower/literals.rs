//! What the macro can read from Rust expressions: numbers, arrays, and the names that a closure binds.

use quote::ToTokens;
use syn::{BinOp, Expr, ExprClosure, Ident, Lit, Pat, Path, PathArguments, UnOp};

use crate::syntax::{Form, Values, free_names};

/// The expression without its outer parentheses.
pub fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Paren(syn::ExprParen { expr: inner, .. }) = expr {
        expr = inner;
    }
    expr
}

pub fn integer(expr: &Expr) -> Option<usize> {
    match bare(expr) {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(integer), .. }) if !integer.suffix().starts_with('f') => {
            integer.base10_parse().ok()
        }
        _ => None,
    }
}

/// The elements of `[a, b]` or `[a; 2]`.
pub fn elements(expr: &Expr) -> Option<Vec<&Expr>> {
    match bare(expr) {
        Expr::Array(array) => Some(array.elems.iter().collect()),
        Expr::Repeat(repeat) => Some(vec![&*repeat.expr; integer(&repeat.len).filter(|&count| count <= 1024)?]),
        _ => None,
    }
}

/// The value of arithmetic on literals. Integers count as floats, so `1 / 3` is a third.
pub fn fold(expr: &Expr) -> Option<f64> {
    match bare(expr) {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(integer), .. }) => integer.base10_digits().parse().ok(),
        Expr::Lit(syn::ExprLit { lit: Lit::Float(float), .. }) => float.base10_parse().ok(),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => Some(-fold(expr)?),
        Expr::Binary(binary) => {
            let (left, right) = (fold(&binary.left)?, fold(&binary.right)?);
            match binary.op {
                BinOp::Add(_) => Some(left + right),
                BinOp::Sub(_) => Some(left - right),
                BinOp::Mul(_) => Some(left * right),
                BinOp::Div(_) => Some(left / right),
                _ => None,
            }
        }
        _ => None,
    }
}

pub fn is_number(expr: &Expr) -> bool {
    fold(expr).is_some() || matches!(bare(expr), Expr::Infer(_))
}

pub fn is_literal(expr: &Expr) -> bool {
    is_number(expr) || matches!(bare(expr), Expr::Lit(_))
}

/// The `n` of a type such as `Sparse<n>`.
pub fn length_argument(path: &Path) -> Option<Expr> {
    match &path.segments.last()?.arguments {
        PathArguments::AngleBracketed(arguments) => syn::parse2(arguments.args.to_token_stream()).ok(),
        _ => None,
    }
}

/// The names that some values read from outside.
pub fn names_read(values: &Values) -> Vec<Ident> {
    let bound = bound_names(values);
    free_names(values.tokens.clone()).into_iter().filter(|name| !bound.contains(name)).collect()
}

/// The names that a closure's parameters bind.
pub fn parameters(closure: &ExprClosure) -> Vec<Ident> {
    let untyped = closure.inputs.iter().map(|input| if let Pat::Type(typed) = input { &*typed.pat } else { input });
    untyped.flat_map(|pattern| free_names(pattern.to_token_stream())).collect()
}

/// The names that some values bind for themselves, which hide any variable or index of the same name.
pub fn bound_names(values: &Values) -> Vec<Ident> {
    if let Form::Closure(closure) = &values.form { parameters(closure) } else { Vec::new() }
}
