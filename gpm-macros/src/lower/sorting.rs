//! Sorts the fields and rows that mention random reals: as affine, as scaled, or else as opaque.
//!
//! The mentions in an affine or a scaled field get the names of handles. An opaque one is plain Rust, and keeps those of values.

use gpm_core::ir::{Family, VariableId};
use proc_macro2::Span;
use quote::quote;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, Ident, Member};

use super::family_names::{first_written, stored_field};
use super::linear::Linear;
use super::literals::elements;
use super::locals::{Local, Mention};
use super::model::{Contents, Domain, Length};
use super::names::text_of;
use super::results::{is_written_to_depth, leaves};
use crate::syntax::{self, Form, Values, free_names};

/// How a value depends on a random real.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dependence {
    Affine,
    /// The variable is a whole row.
    Row,
    /// It scales a normal's `precision`.
    Precision,
    /// It scales a `rate`.
    Rate,
    Opaque,
}

/// A variable that is all of a row or of a precision, and so must have the values of one.
#[derive(Clone)]
pub struct BareMention {
    pub variable: VariableId,
    pub place: Dependence,
    pub span: Span,
}

/// How the values of one statement depend on the random reals that they mention.
#[derive(Clone, Default)]
pub struct Dependences {
    pub all: Vec<(VariableId, Dependence)>,
    pub bare: Vec<BareMention>,
    /// How many fields are affine in one.
    pub affine_fields: usize,
}

/// An arrow's child, and the discrete parents that are written after `<-`.
#[derive(Clone, Copy)]
pub struct Arrow<'a> {
    pub child: VariableId,
    pub choosers: &'a [VariableId],
}

/// Renames the mentions of `reals` in whatever can be taken apart.
pub fn sort(statement: &mut syntax::Factor, arrow: Arrow<'_>, reals: &[Mention], contents: &Contents) -> Dependences {
    let is_discrete = contents.ir.variables[arrow.child].is_discrete();
    let family = first_written(statement).unwrap_or(if is_discrete { Family::Table } else { Family::Custom });
    let mut sorter = Sorter { family, arrow, reals, contents, found: Dependences::default() };
    if let Some(written) = &mut statement.family {
        sorter.fields(written);
    }
    match &mut statement.values {
        Some(Values { form: Form::Family(written), .. }) => sorter.fields(written),
        Some(values) if family == Family::Table => sorter.whole(values, arrow.choosers.len(), Dependence::Row),
        Some(values) => sorter.literals(values),
        None => {}
    }
    let opaque = statement.all_values().into_iter().flat_map(|values| Local::Real.numbers_in(&values.tokens));
    sorter.found.all.extend(opaque.map(|number| (reals[number].variable, Dependence::Opaque)));
    sorter.found
}

/// What a field can be taken apart as.
fn possible_dependence(family: Family, field: &str) -> Dependence {
    match (family, field) {
        (Family::Normal | Family::DiagonalNormal | Family::StudentT, "mean")
        | (Family::Logistic | Family::Probit, "score")
        | (Family::Softmax, "bias")
        | (Family::Custom, _) => Dependence::Affine,
        (Family::Normal | Family::DiagonalNormal, "precision") => Dependence::Precision,
        (Family::Gamma | Family::Poisson, "rate") => Dependence::Rate,
        _ => Dependence::Opaque,
    }
}

/// Whether random reals stand only in the leaves of some values, so that none decides which leaf applies.
fn has_plain_frame(values: &Values, depth: usize) -> bool {
    let mut frame = values.clone();
    leaves(&mut frame, depth).into_iter().for_each(|leaf| *leaf = Expr::Verbatim(quote!(())));
    frame.refresh();
    let returns_early = free_names(values.tokens.clone()).iter().any(|word| word == "return");
    is_written_to_depth(values, depth) && !returns_early && !Local::Real.is_in(&frame.tokens)
}

struct Sorter<'a> {
    family: Family,
    arrow: Arrow<'a>,
    reals: &'a [Mention],
    contents: &'a Contents,
    found: Dependences,
}

impl Sorter<'_> {
    fn domain(&self, number: usize) -> &Domain {
        &self.contents.variables[self.reals[number].variable].domain
    }

    fn fields(&mut self, written: &mut syntax::Family) {
        for (name, values) in &mut written.fields {
            let dependence = possible_dependence(self.family, &text_of(name));
            let is_by_state = dependence != Dependence::Affine && self.lists_states(values);
            self.whole(values, if is_by_state { self.arrow.choosers.len() } else { 0 }, dependence);
        }
    }

    /// Whether a scaled field is surely an array over the states of the discrete parents, and not a diagonal.
    fn lists_states(&self, values: &Values) -> bool {
        let Form::Expr(array) = &values.form else { return false };
        let Some(length) = elements(array).map(|entries| entries.len()) else { return false };
        let domain = |&variable: &VariableId| &self.contents.variables[variable].domain;
        let is_matrix = |number| matches!(self.domain(number), Domain::Matrix(_));
        let may_be_diagonal = match domain(&self.arrow.child) {
            Domain::Vector(Length::Fixed(side)) => *side == length,
            Domain::Vector(_) => true,
            _ => false,
        };
        let can_list = !self.arrow.choosers.iter().any(|chooser| matches!(domain(chooser), Domain::Sized(_)));
        can_list && (!may_be_diagonal || Local::Real.numbers_in(array).into_iter().any(is_matrix))
    }

    /// Values whose leaves are all of one field, or are rows.
    fn whole(&mut self, values: &mut Values, depth: usize, dependence: Dependence) {
        let may_take_apart = has_plain_frame(values, depth);
        let leaves = leaves(values, depth).into_iter().map(|leaf| (leaf, dependence));
        self.take_apart(leaves.collect(), may_take_apart);
        values.refresh();
    }

    /// Values whose leaves are literals, such as `Normal { mean: mu, cov: 1 }`.
    fn literals(&mut self, values: &mut Values) {
        let depth = self.arrow.choosers.len();
        let mut may_take_apart = has_plain_frame(values, depth);
        let mut fields = Vec::<(String, Vec<_>)>::new();
        for leaf in leaves(values, depth) {
            let Expr::Struct(literal @ syn::ExprStruct { rest: None, .. }) = leaf else {
                may_take_apart = false;
                continue;
            };
            for field in &mut literal.fields {
                let Member::Named(name) = &field.member else { continue };
                let name = text_of(name);
                let written = (&mut field.expr, possible_dependence(self.family, &name));
                let stored = stored_field(self.family, &name);
                match fields.iter_mut().find(|(known, _)| known == stored) {
                    Some((_, same)) => same.push(written),
                    None => fields.push((stored.to_owned(), vec![written])),
                }
            }
        }
        for (_, leaves) in fields {
            self.take_apart(leaves, may_take_apart);
        }
        values.refresh();
    }

    /// Renames the mentions in all the leaves of one field, if each leaf has the form that goes with it.
    fn take_apart(&mut self, mut leaves: Vec<(&mut Expr, Dependence)>, is_allowed: bool) {
        leaves.retain(|(leaf, _)| Local::Real.is_in(leaf));
        for (leaf, place) in &leaves {
            if matches!(place, Dependence::Row | Dependence::Precision)
                && let Some(name) = Local::Real.as_whole(leaf)
                && let Some(number) = Local::Real.number(name)
            {
                let variable = self.reals[number].variable;
                self.found.bare.push(BareMention { variable, place: *place, span: name.span() });
            }
        }
        if !is_allowed || !leaves.iter().all(|(leaf, dependence)| self.fits(leaf, *dependence)) {
            leaves.into_iter().for_each(|(leaf, _)| self.allow_arithmetic(leaf));
            return;
        }
        self.found.affine_fields += usize::from(leaves.iter().any(|(_, dependence)| *dependence == Dependence::Affine));
        for (leaf, dependence) in leaves {
            let variables = Local::Real.numbers_in(leaf).into_iter().map(|number| self.reals[number].variable);
            self.found.all.extend(variables.map(|variable| (variable, dependence)));
            let has_weights = dependence == Dependence::Affine && self.family != Family::Custom;
            Renamer(if has_weights { Local::Parent } else { Local::Linked }).visit_expr_mut(leaf);
        }
    }

    /// Lets `concentration * shares` work entry by entry in an opaque value too, by making the vector an `ndarray`. That would
    /// panic on two lengths, so vectors that may differ are left to the compiler.
    fn allow_arithmetic(&self, leaf: &mut Expr) {
        let length_of =
            |number: usize| if let Domain::Vector(length) = self.domain(number) { Some(length) } else { None };
        let mut vectors = Local::Real.numbers_in(&*leaf);
        vectors.retain(|&number| length_of(number).is_some());
        let are_alike = |&[a, b]: &[usize; 2]| match (length_of(a), length_of(b)) {
            (Some(Length::Fixed(a)), Some(Length::Fixed(b))) | (Some(Length::Size(a)), Some(Length::Size(b))) => a == b,
            _ => self.reals[a].variable == self.reals[b].variable,
        };
        if vectors.array_windows().all(are_alike) {
            Operands(&vectors).visit_expr_mut(leaf);
        }
    }

    fn fits(&self, leaf: &Expr, dependence: Dependence) -> bool {
        let Some(linear) = Linear::of(leaf, Local::Real) else { return false };
        let mut domains = Local::Real.numbers_in(leaf).into_iter().map(|number| self.domain(number));
        let child = &self.contents.variables[self.arrow.child].domain;
        match dependence {
            Dependence::Affine => domains.all(|domain| matches!(domain, Domain::Real | Domain::Vector(_))),
            Dependence::Row => {
                let is_row =
                    |domain: &Domain| matches!((domain, child), (Domain::Vector(_), _) | (Domain::Real, Domain::Bool));
                Local::Real.as_whole(leaf).is_some() && domains.all(is_row)
            }
            Dependence::Precision | Dependence::Rate => {
                let takes_matrix = self.family == Family::Normal;
                let can_scale =
                    |domain: &Domain| matches!((domain, takes_matrix), (Domain::Real, _) | (Domain::Matrix(_), true));
                linear.as_scaled().is_some() && domains.all(can_scale)
            }
            Dependence::Opaque => false,
        }
    }
}

/// Makes an `ndarray` of each of these random vectors that is an operand of arithmetic.
struct Operands<'a>(&'a [usize]);

impl VisitMut for Operands<'_> {
    fn visit_expr_binary_mut(&mut self, binary: &mut syn::ExprBinary) {
        syn::visit_mut::visit_expr_binary_mut(self, binary);
        let is_arithmetic = matches!(binary.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_));
        for operand in [&mut *binary.left, &mut *binary.right] {
            let number = Local::Real.as_whole(operand).and_then(|name| Local::Real.number(name));
            if is_arithmetic && number.is_some_and(|number| self.0.contains(&number)) {
                *operand = syn::parse_quote!(__gpm::entrywise(&#operand[..]));
            }
        }
    }
}

/// Gives the name of a handle of this kind to each random real.
struct Renamer(Local);

impl VisitMut for Renamer {
    fn visit_ident_mut(&mut self, name: &mut Ident) {
        if let Some(number) = Local::Real.number(name) {
            *name = self.0.name(number, name.span());
        }
    }
}
