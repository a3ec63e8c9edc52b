//! Expressions that are affine in some random variables, and the code that works them out as an `Affine`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, UnOp};

use super::literals::bare;
use super::locals::Local;
use super::results::returning_results;
use super::{blanks, floats};
use crate::hygiene::generated;

/// What a constant does to an affine array.
#[derive(Clone, Copy)]
pub enum Operation {
    Times,
    Over,
    /// Takes a coordinate.
    At,
    /// `dot(array, constant)`
    Dot,
    /// `dot(constant, array)`
    DotAfter,
    /// `[array; constant]`
    Repeated,
}

#[derive(Clone)]
pub enum Linear {
    /// Anything that mentions none of the variables.
    Constant(Box<Expr>),
    Variable(Ident),
    Sum(Box<Self>, Box<Self>),
    Negated(Box<Self>),
    With(Box<Self>, Operation, Box<Expr>),
    Array(Vec<Self>),
    /// An `if`, a `match` or a block that mentions the variables only in its results, and those results.
    Choice(Box<Expr>, Vec<Self>),
}

/// A constant, with its integers as floats and its `_`s marked.
pub fn as_numbers(expr: &Expr) -> Expr {
    let mut numbers = expr.clone();
    floats::everywhere(&mut numbers);
    blanks::mark(&mut numbers);
    numbers
}

impl Linear {
    /// Takes an expression apart, if it is affine in the variables that have names of this kind.
    pub fn of(expr: &Expr, kind: Local) -> Option<Self> {
        if !kind.is_in(expr) {
            return Some(Self::Constant(Box::new(expr.clone())));
        }
        let part = |expr: &Expr| Self::of(expr, kind).map(Box::new);
        let with = |array: &Expr, operation, constant: &Expr| {
            (!kind.is_in(constant)).then_some(Self::With(part(array)?, operation, Box::new(constant.clone())))
        };
        let either_way = |left: &Expr, right: &Expr, [forwards, backwards]: [Operation; 2]| {
            if kind.is_in(left) { with(left, forwards, right) } else { with(right, backwards, left) }
        };
        match bare(expr) {
            Expr::Path(_) => kind.as_whole(expr).cloned().map(Self::Variable),
            Expr::Reference(borrowed) => Self::of(&borrowed.expr, kind),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => part(&unary.expr).map(Self::Negated),
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) => match op {
                BinOp::Add(_) => Some(Self::Sum(part(left)?, part(right)?)),
                BinOp::Sub(_) => Some(Self::Sum(part(left)?, Box::new(Self::Negated(part(right)?)))),
                BinOp::Mul(_) => either_way(left, right, [Operation::Times; 2]),
                BinOp::Div(_) => with(left, Operation::Over, right),
                _ => None,
            },
            Expr::Index(index) if !matches!(bare(&index.index), Expr::Range(_)) => {
                with(&index.expr, Operation::At, &index.index)
            }
            Expr::Call(call) if is_dot(&call.func) && call.args.len() == 2 => {
                either_way(unborrowed(&call.args[0]), unborrowed(&call.args[1]), [Operation::Dot, Operation::DotAfter])
            }
            Expr::Array(array) => {
                array.elems.iter().map(|element| Self::of(element, kind)).collect::<Option<_>>().map(Self::Array)
            }
            Expr::Repeat(repeat) => with(&repeat.expr, Operation::Repeated, &repeat.len),
            choice @ (Expr::If(_) | Expr::Match(_) | Expr::Block(_)) => Self::of_choice(choice, kind),
            _ => None,
        }
    }

    fn of_choice(choice: &Expr, kind: Local) -> Option<Self> {
        let mut frame = choice.clone();
        let take = |result: &mut Expr| Self::of(&std::mem::replace(result, Expr::Verbatim(quote!(()))), kind);
        let results = returning_results(&mut frame).into_iter().map(take).collect::<Option<_>>()?;
        (!kind.is_in(&frame)).then(|| Self::Choice(Box::new(frame), results))
    }

    /// If it is one variable times or over constants: that variable, and what it is where that is 1.
    pub fn as_scaled(&self) -> Option<(&Ident, Self)> {
        match self {
            Self::Variable(name) => Some((name, Self::Constant(Box::new(syn::parse_quote!(1.0))))),
            Self::With(inner, operation @ (Operation::Times | Operation::Over), constant) => {
                let (name, factor) = inner.as_scaled()?;
                Some((name, Self::With(Box::new(factor), *operation, constant.clone())))
            }
            _ => None,
        }
    }

    /// Whether it may be other than 0 where every variable is 0.
    fn has_constant(&self) -> bool {
        match self {
            Self::Constant(_) => true,
            Self::Variable(_) => false,
            Self::Sum(left, right) => left.has_constant() || right.has_constant(),
            Self::Negated(inner) | Self::With(inner, ..) => inner.has_constant(),
            Self::Array(parts) | Self::Choice(_, parts) => parts.iter().any(Self::has_constant),
        }
    }

    /// It without the summands that have no constant, which may mention givens that the rest does not. `None` is 0.
    pub fn constant_part(&self) -> Option<Self> {
        self.keeping(&Self::has_constant)
    }

    /// It without the summands that are constants.
    pub fn variable_part(&self) -> Option<Self> {
        self.keeping(&|summand| !matches!(summand, Self::Constant(_)))
    }

    fn keeping(&self, is_kept: &dyn Fn(&Self) -> bool) -> Option<Self> {
        let inner = |part: &Self| part.keeping(is_kept).map(Box::new);
        match self {
            Self::Sum(left, right) => match (inner(left), inner(right)) {
                (Some(left), Some(right)) => Some(Self::Sum(left, right)),
                (left, right) => left.or(right).map(|only| *only),
            },
            Self::Negated(part) => inner(part).map(Self::Negated),
            Self::With(part, operation @ (Operation::Times | Operation::Over), constant) => {
                Some(Self::With(inner(part)?, *operation, constant.clone()))
            }
            summand => is_kept(summand).then(|| summand.clone()),
        }
    }

    /// An expression of the type `Affine`.
    pub fn code(&self) -> TokenStream {
        match self {
            Self::Constant(constant) => {
                let numbers = as_numbers(constant);
                quote_spanned!(generated(constant.span())=> __gpm::Affine::constant(&(#numbers)))
            }
            Self::Variable(name) => quote!(__gpm::Affine::variable(#name)),
            Self::Sum(left, right) => {
                let [left, right] = [left, right].map(|part| part.code());
                quote!(#left.plus(#right))
            }
            Self::Negated(inner) => {
                let inner = inner.code();
                quote!(#inner.negated())
            }
            Self::With(inner, operation, constant) => {
                let inner = inner.code();
                let call = operation.call(constant);
                quote!(#inner #call)
            }
            Self::Array(elements) => {
                let elements = elements.iter().map(Self::code);
                quote!(__gpm::Affine::array([#(#elements),*]))
            }
            Self::Choice(frame, results) => {
                let mut choice = frame.clone();
                for (place, result) in returning_results(&mut choice).into_iter().zip(results) {
                    *place = Expr::Verbatim(result.code());
                }
                quote!((#choice))
            }
        }
    }
}

impl Operation {
    /// The call of `Affine`'s method for it.
    fn call(self, constant: &Expr) -> TokenStream {
        let span = generated(constant.span());
        let numbers = as_numbers(constant);
        match self {
            Self::Times => quote_spanned!(span=> .times(&(#numbers))),
            Self::Over => quote_spanned!(span=> .over(&(#numbers))),
            Self::Dot => quote_spanned!(span=> .dot(&(#numbers))),
            Self::DotAfter => quote_spanned!(span=> .dot_after(&(#numbers))),
            Self::At => quote_spanned!(span=> .at(#constant)),
            Self::Repeated => quote_spanned!(span=> .repeated(#constant)),
        }
    }
}

fn is_dot(function: &Expr) -> bool {
    function.to_token_stream().to_string() == quote!(__gpm::dot).to_string()
}

fn unborrowed(expr: &Expr) -> &Expr {
    if let Expr::Reference(borrowed) = expr { bare(&borrowed.expr) } else { expr }
}
