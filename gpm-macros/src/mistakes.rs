//! Collects a declaration's mistakes, to report them together.

use std::fmt::Display;
use std::ops::Deref;

use gpm_core::wording::{Quoted, near_miss};
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

#[derive(Default)]
pub struct Mistakes(Vec<syn::Error>);

/// An error on one token, with a way out.
pub fn mistake(span: Span, message: impl Display, help: impl Display) -> syn::Error {
    syn::Error::new(span, format!("{message}\nhelp: {help}"))
}

/// The same on a run of tokens.
pub fn mistake_in(tokens: impl ToTokens, message: impl Display, help: impl Display) -> syn::Error {
    syn::Error::new_spanned(tokens, format!("{message}\nhelp: {help}"))
}

/// The near miss among `valid`, or else all of them, as "the {kind} are ...".
pub fn suggestion<T: Deref<Target = str> + Display>(name: &str, kind: &str, valid: &[T]) -> String {
    match near_miss(name, valid.iter().map(|candidate| &**candidate)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if valid.is_empty() => format!("there are no {kind}"),
        None => format!("the {kind} are {}", Quoted(valid)),
    }
}

impl Mistakes {
    pub fn add(&mut self, error: syn::Error) {
        self.0.push(error);
    }

    /// The value, if there is one; otherwise the error is kept.
    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn into_errors(self) -> impl Iterator<Item = TokenStream> {
        self.0.into_iter().map(syn::Error::into_compile_error)
    }
}

/// All values, or all errors as one.
pub fn all<T>(results: impl IntoIterator<Item = syn::Result<T>>) -> syn::Result<Vec<T>> {
    let (mut values, mut errors) = (Vec::new(), None::<syn::Error>);
    for result in results {
        match (result, &mut errors) {
            (Ok(value), _) => values.push(value),
            (Err(error), Some(errors)) => errors.combine(error),
            (Err(error), None) => errors = Some(error),
        }
    }
    errors.map_or(Ok(values), Err)
}

/// Both values, or all errors as one.
pub fn both<A, B>(a: syn::Result<A>, b: syn::Result<B>) -> syn::Result<(A, B)> {
    match (a, b) {
        (Err(mut first), Err(second)) => {
            first.combine(second);
            Err(first)
        }
        (a, b) => Ok((a?, b?)),
    }
}
