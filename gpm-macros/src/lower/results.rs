//! The expressions that may give the value of another, such as the tails of an `if`.

use syn::{Block, Expr, Stmt};

use crate::syntax::{Form, Values};

/// Each expression that may give the value of `expr`.
pub fn results(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Paren(inner) => results(&mut inner.expr),
        Expr::Block(inner) => tail(&mut inner.block),
        Expr::If(choice) => {
            let otherwise = choice.else_branch.iter_mut().flat_map(|(_, other)| results(other));
            tail(&mut choice.then_branch).into_iter().chain(otherwise).collect()
        }
        Expr::Match(choice) => choice.arms.iter_mut().flat_map(|arm| results(&mut arm.body)).collect(),
        result => vec![result],
    }
}

fn tail(block: &mut Block) -> Vec<&mut Expr> {
    match block.stmts.last_mut() {
        Some(Stmt::Expr(last, None)) => results(last),
        _ => Vec::new(),
    }
}

/// Those that give a value, and do not only panic.
pub fn returning_results(expr: &mut Expr) -> Vec<&mut Expr> {
    let panics = |expr: &Expr| match expr {
        Expr::Macro(call) => {
            ["panic", "unreachable", "todo", "unimplemented"].iter().any(|name| call.mac.path.is_ident(name))
        }
        _ => false,
    };
    results(expr).into_iter().filter(|result| !panics(result)).collect()
}

/// Each expression that may give one entry of some values. A plain expression has them `depth` arrays deep, and those of its
/// parts that are not written out so far are left out.
pub fn leaves(values: &mut Values, depth: usize) -> Vec<&mut Expr> {
    match &mut values.form {
        Form::Arms(arms) => arms.iter_mut().flat_map(|(_, body)| returning_results(body)).collect(),
        Form::Closure(closure) => returning_results(&mut closure.body),
        Form::Expr(expr) => nested_leaves(expr, depth),
        Form::Family(_) => Vec::new(),
    }
}

fn nested_leaves(expr: &mut Expr, depth: usize) -> Vec<&mut Expr> {
    let Some(inner) = depth.checked_sub(1) else { return returning_results(expr) };
    match expr {
        Expr::Array(array) => array.elems.iter_mut().flat_map(|element| nested_leaves(element, inner)).collect(),
        _ => Vec::new(),
    }
}

/// Whether [`leaves`] leaves nothing out.
pub fn is_written_to_depth(values: &Values, depth: usize) -> bool {
    fn is_nested(expr: &Expr, depth: usize) -> bool {
        let Some(inner) = depth.checked_sub(1) else { return true };
        matches!(expr, Expr::Array(array) if array.elems.iter().all(|element| is_nested(element, inner)))
    }
    if let Form::Expr(expr) = &values.form { is_nested(expr, depth) } else { true }
}
