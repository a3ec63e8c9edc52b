//! The parts of a density whose fields are affine in random reals, or scaled by them.
//!
//! Each leaf of such a field becomes a call of the `Writer`. An affine field with `weights` makes two parts, its constant and
//! its coefficients, so that each is computed for each instance only if it has to be.

use gpm_core::ir::{Family, VariableId};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, ReturnType};

use super::family_names::stored_field;
use super::fields::{family_literals, fields_of};
use super::linear::{Linear, as_numbers};
use super::locals::Local;
use super::model::Contents;
use super::names::text_of;
use super::part::{FieldValues, Meaning, Part};
use super::results::leaves;
use super::statement::Statement;
use super::values::tabulation;
use crate::hygiene::{adopted, generated, local};
use crate::mistakes::all;
use crate::syntax::{Form, Values};

/// Whether some values have been taken apart.
pub fn are_taken_apart(values: &Values) -> bool {
    Local::Parent.is_in(&values.tokens) || Local::Linked.is_in(&values.tokens)
}

/// What one part writes of a field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Piece {
    Value,
    Coefficients,
}

/// One field, and the values that give it.
struct WrittenField<'a> {
    family: Family,
    statement: &'a Statement,
    name: &'a Ident,
    values: &'a Values,
    /// Whether the leaves are literals with every field.
    is_in_literals: bool,
    /// The variables for whose states there are leaves. `None` if a leaf is for all sets.
    over: Option<&'a [VariableId]>,
}

/// The parts of one field that is written by its name. `over` has the discrete parents after `<-`.
pub fn field_parts(
    family: Family,
    (name, values): &(Ident, Values),
    over: &[VariableId],
    statement: &Statement,
    contents: &mut Contents,
) -> syn::Result<Vec<Part>> {
    let is_scaled = family != Family::Custom && Local::Linked.is_in(&values.tokens);
    let has_leaves_by_state = match &values.form {
        Form::Expr(expr) => is_scaled && matches!(expr, Expr::Array(_)),
        _ => true,
    };
    let over = has_leaves_by_state.then_some(over);
    WrittenField { family, statement, name, values, is_in_literals: false, over }.parts(contents)
}

/// The parts of all fields, from values whose leaves are literals.
pub fn literal_parts(
    family: Family,
    values: &Values,
    over: &[VariableId],
    statement: &Statement,
    contents: &mut Contents,
) -> syn::Result<Vec<Part>> {
    let literals = family_literals(&statement.syntax);
    let mut names = Vec::new();
    for (name, _) in literals.iter().flat_map(fields_of) {
        if !names.iter().any(|&known| is_same_field(family, known, name)) {
            names.push(name);
        }
    }
    let field = |name| WrittenField { family, statement, name, values, is_in_literals: true, over: Some(over) };
    // Each field would report the same mistake in the arms.
    let parts: syn::Result<Vec<_>> = names.into_iter().map(|name| field(name).parts(contents)).collect();
    Ok(parts?.into_iter().flatten().collect())
}

fn is_same_field(family: Family, a: &Ident, b: &Ident) -> bool {
    stored_field(family, &text_of(a)) == stored_field(family, &text_of(b))
}

/// A copy of some values as the macro's own code, since one piece of one field may not use every name that they bind.
fn without_lints(values: &Values) -> syn::Result<Values> {
    let mut copy = values.clone();
    match &mut copy.form {
        Form::Arms(arms) => {
            for (_, body) in arms {
                *body = syn::parse2(adopted(body.to_token_stream()))?;
            }
        }
        Form::Closure(closure) => *closure = syn::parse2(adopted(closure.to_token_stream()))?,
        Form::Expr(expr) => *expr = syn::parse2(adopted(expr.to_token_stream()))?,
        Form::Family(_) => {}
    }
    Ok(copy)
}

impl WrittenField<'_> {
    fn depth(&self) -> usize {
        self.over.map_or(0, <[_]>::len)
    }

    /// The field's name as a leaf writes it, and its expression there.
    fn in_leaf<'e>(&'e self, leaf: &'e Expr) -> Option<(&'e Ident, &'e Expr)> {
        match leaf {
            Expr::Struct(literal) if self.is_in_literals => {
                fields_of(literal).find(|(name, _)| is_same_field(self.family, name, self.name))
            }
            _ => Some((self.name, leaf)),
        }
    }

    fn parts(&self, contents: &mut Contents) -> syn::Result<Vec<Part>> {
        let mut values = self.values.clone();
        let has_parents = leaves(&mut values, self.depth())
            .into_iter()
            .any(|leaf| self.in_leaf(leaf).is_some_and(|(_, expr)| Local::Parent.is_in(expr)));
        let mut parts = vec![self.part(Piece::Value, contents)?];
        parts.extend(all(has_parents.then(|| self.part(Piece::Coefficients, contents)))?);
        Ok(parts)
    }

    fn part(&self, piece: Piece, contents: &mut Contents) -> syn::Result<Part> {
        let mut calls = without_lints(self.values)?;
        for leaf in leaves(&mut calls, self.depth()) {
            let writer = local("values");
            let call = self.in_leaf(leaf).map(|(name, expr)| self.call(piece, &text_of(name), expr));
            *leaf = Expr::Verbatim(call.unwrap_or_else(|| quote!(#writer.skip_set())));
        }
        if let Form::Closure(closure) = &mut calls.form {
            closure.output = ReturnType::Default;
        }
        calls.refresh();

        // Tied statements share what is stored, and only one of them writes it. So a field is theirs as a whole, or not at all.
        let may_be_tied = self.statement.name().is_some() || self.statement.syntax.run.is_some();
        let is_computed =
            self.statement.mentions.are_in(if may_be_tied && !self.is_in_literals { self.values } else { &calls });
        let stored = match piece {
            Piece::Value => stored_field(self.family, &text_of(self.name)).to_owned(),
            Piece::Coefficients => "weights".to_owned(),
        };
        let values = FieldValues::Each(tabulation(&calls, self.over.unwrap_or_default(), Meaning::Call, contents)?);
        Ok(Part::Field { name: self.name.clone(), stored, values, is_computed })
    }

    /// The call that writes a piece of one leaf.
    fn call(&self, piece: Piece, name: &str, expr: &Expr) -> TokenStream {
        let writer = local("values");
        let reach = if self.over.is_some() { quote!(__gpm::Reach::Next) } else { quote!(__gpm::Reach::Every) };
        let taken_apart = |kind| Linear::of(expr, kind).expect("its mentions were renamed because it is affine");
        let code = |part: Option<Linear>| part.map_or_else(|| quote!(__gpm::Affine::zero()), |part| part.code());
        if piece == Piece::Coefficients {
            let coefficients = code(taken_apart(Local::Parent).variable_part());
            return quote!(#writer.affine_weights(#reach, #name, &#coefficients));
        }
        if Local::Linked.is_in(expr) {
            let linear = taken_apart(Local::Linked);
            if let Some((variable, factor)) = linear.as_scaled().filter(|_| self.family != Family::Custom) {
                let factor = factor.code();
                return quote!(#writer.scaled(#reach, #name, #variable, &#factor));
            }
            let value = linear.code();
            return quote!(#writer.affine_number(#reach, #name, &#value));
        }
        match taken_apart(Local::Parent).constant_part() {
            Some(Linear::Constant(constant)) => {
                let numbers = as_numbers(&constant);
                let method = if self.over.is_some() { quote!(field) } else { quote!(every) };
                quote_spanned!(generated(constant.span())=> #writer.#method(#name, &(#numbers)))
            }
            constant => {
                let constant = code(constant);
                quote!(#writer.affine_constant(#reach, #name, &#constant))
            }
        }
    }
}
