//! The compiler behind gpm's `model!`. Depend on `gpm-runtime`, which re-exports these macros.
//!
//! `syntax` parses a declaration, `lower` resolves and checks it, and `emit` writes Rust.

mod circuit;
mod derive;
mod emit;
mod hygiene;
mod lower;
mod manifest;
mod mistakes;
mod syntax;

use mistakes::Mistakes;
use proc_macro::TokenStream;

/// What `gpm::model!` calls with the feature `std`. It takes `$crate` and then the declarations.
#[proc_macro]
pub fn model(input: TokenStream) -> TokenStream {
    expand(input.into(), emit::model).into()
}

/// The same without that feature, for models that run with no allocator.
///
/// A small discrete model whose values are all written has `marginals`, `map` and `sample`, and a chain has `filter`.
#[proc_macro]
pub fn embedded_model(input: TokenStream) -> TokenStream {
    expand(input.into(), emit::embedded_model).into()
}

/// Lets an enum without fields be the type of a variable. It must also be `Copy`.
///
/// A crate that has gpm only through another's re-export adds `#[domain(crate = other)]`, where `other::Domain` is the trait.
#[proc_macro_derive(Domain, attributes(domain))]
pub fn derive_domain(input: TokenStream) -> TokenStream {
    derive::domain(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// A declaration with mistakes still gets its types, so that no further errors follow from their absence.
fn expand(
    input: proc_macro2::TokenStream,
    emit: fn(&lower::Model) -> proc_macro2::TokenStream,
) -> proc_macro2::TokenStream {
    let mut input = input.into_iter();
    let Some(gpm) = input.next() else { return proc_macro2::TokenStream::new() };
    let mut mistakes = Mistakes::default();
    let declarations = syntax::parse(input.collect(), &mut mistakes);
    let models: Vec<_> = declarations.into_iter().map(|declaration| lower::lower(declaration, &mut mistakes)).collect();
    mistakes.into_errors().chain(models.iter().map(|model| hygiene::with_crate(emit(model), &gpm))).collect()
}
