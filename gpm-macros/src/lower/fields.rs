//! The fields of a family: literals such as `Normal { mean: 0, cov: 1 }`, and whether their names are right.

use std::cell::RefCell;

use gpm_core::wording::Quoted;
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{Expr, ExprStruct, Ident, Member};

use super::names::text_of;
use super::{blanks, floats};
use crate::hygiene::generated;
use crate::mistakes::{all, mistake, suggestion};
use crate::syntax::{Factor, Form, Values};

/// The family literals that a statement's arms or closure may give.
pub fn family_literals(statement: &Factor) -> Vec<ExprStruct> {
    let results: Vec<_> = match statement.values.as_ref().map(|values| &values.form) {
        Some(Form::Arms(arms)) => arms.iter().map(|(_, body)| body.clone()).collect(),
        Some(Form::Closure(closure)) => vec![(*closure.body).clone()],
        Some(Form::Expr(expr)) => vec![expr.clone()],
        _ => Vec::new(),
    };
    fn collect(mut expr: Expr, found: &RefCell<Vec<ExprStruct>>) {
        floats::each_result(&mut expr, &|result| match result {
            Expr::Struct(literal) => found.borrow_mut().push(literal.clone()),
            Expr::Array(array) => array.elems.iter().for_each(|inner| collect(inner.clone(), found)),
            _ => {}
        });
    }
    let found = RefCell::default();
    results.into_iter().for_each(|result| collect(result, &found));
    found.into_inner()
}

pub fn name_of(literal: &ExprStruct) -> &Ident {
    &literal.path.segments.last().expect("a path has a segment").ident
}

pub fn fields_of(literal: &ExprStruct) -> impl Iterator<Item = (&Ident, &Expr)> {
    let fields = literal.fields.iter();
    fields.filter_map(|field| if let Member::Named(name) = &field.member { Some((name, &field.expr)) } else { None })
}

/// Turns each family literal that `expr` may give into its fields by name, so that they take any array.
pub fn as_fields(expr: &mut Expr) {
    floats::each_result(expr, &|result| {
        let Expr::Struct(literal @ ExprStruct { rest: None, .. }) = &*result else { return };
        let fields = fields_of(literal).map(|(name, value)| {
            let name = text_of(name);
            let mut value = value.clone();
            floats::everywhere(&mut value);
            blanks::mark(&mut value);
            quote_spanned!(generated(value.span())=> .with(#name, &(#value)))
        });
        *result = Expr::Verbatim(
            quote_spanned!(generated(literal.span())=> <__gpm::Fields as ::core::default::Default>::default() #(#fields)*),
        );
    });
}

pub fn names_of(fields: &[(Ident, Values)]) -> Vec<&Ident> {
    fields.iter().map(|(name, _)| name).collect()
}

/// Each field must exist and come once; if the family named `whole` stands after `=`, all must come.
pub fn check_field_names(fields: &[&Ident], names: &[String], whole: Option<&Ident>) -> syn::Result<()> {
    all(fields.iter().enumerate().map(|(position, field)| {
        let name = text_of(field);
        if ["sd", "std", "sigma", "scale", "var", "variance"].contains(&&*name) && names.contains(&"cov".to_owned()) {
            let help = "write `cov`: the variance, which is the standard deviation squared";
            Err(mistake(field.span(), format!("there is no field `{name}`"), help))
        } else if !names.contains(&name) {
            Err(mistake(field.span(), format!("there is no field `{name}`"), suggestion(&name, "fields", names)))
        } else if fields[..position].iter().any(|earlier| earlier == field) {
            Err(mistake(field.span(), format!("the field `{name}` is written twice"), "remove one"))
        } else {
            Ok(())
        }
    }))?;
    let missing: Vec<_> = names.iter().filter(|name| fields.iter().all(|field| text_of(field) != **name)).collect();
    if let Some(name) = whole
        && !missing.is_empty()
    {
        let help = format!("give every field, or write `~ {name} {{ .. }}` to leave some unknown");
        return Err(mistake(name.span(), format!("this `{name}` lacks {}", Quoted(&missing)), help));
    }
    Ok(())
}
