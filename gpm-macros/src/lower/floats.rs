//! Where only a float can stand, an integer literal is one: `1 - P`, `[1 / 3; N]`, `|a, b| if a == b { 3 } else { 1 }`.

use syn::{BinOp, Expr, Lit, LitFloat, UnOp};

use super::results::results;

/// Applies `change` to each expression that may give the value of `expr`.
pub fn each_result(expr: &mut Expr, change: &dyn Fn(&mut Expr)) {
    results(expr).into_iter().for_each(change);
}

/// `expr` is a float, or arrays of floats.
pub fn everywhere(expr: &mut Expr) {
    each_result(expr, &|result| match result {
        Expr::Lit(literal) => {
            if let Lit::Int(integer) = &literal.lit
                && integer.suffix().is_empty()
            {
                literal.lit = Lit::Float(LitFloat::new(&format!("{}.0", integer.base10_digits()), integer.span()));
            }
        }
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => everywhere(&mut unary.expr),
        Expr::Binary(binary) if matches!(binary.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_)) => {
            everywhere(&mut binary.left);
            everywhere(&mut binary.right);
        }
        Expr::Array(array) => array.elems.iter_mut().for_each(everywhere),
        Expr::Repeat(repeat) => everywhere(&mut repeat.expr),
        _ => {}
    });
}

/// `expr` is a row of floats, or else a state, which may be an integer.
pub fn in_rows(expr: &mut Expr) {
    each_result(expr, &|result| {
        if matches!(result, Expr::Array(_) | Expr::Repeat(_)) {
            everywhere(result);
        }
    });
}

/// Applies `change` to each expression that lies `depth` arrays deep.
pub fn each_at_depth(expr: &mut Expr, depth: usize, change: &dyn Fn(&mut Expr)) {
    if depth == 0 {
        return change(expr);
    }
    each_result(expr, &|result| match result {
        Expr::Array(array) => array.elems.iter_mut().for_each(|inner| each_at_depth(inner, depth - 1, change)),
        Expr::Repeat(repeat) => each_at_depth(&mut repeat.expr, depth - 1, change),
        _ => {}
    });
}
