//! Keeps generated code and its surroundings out of each other's way.
//!
//! Generated code has no `#[allow]`, since a crate may `forbid` any lint; [`with_arguments`] is the one exception. It relies
//! on the compiler, which does not lint tokens that another crate's macro made. It names gpm only as `__crate`, which [`with_crate`] replaces.

use std::collections::HashSet;

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;

/// Errors point at `span`, but what has this span counts as the macro's own.
pub fn generated(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// A local name that the user's expressions cannot see, and that none of their constants has.
pub fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

fn rewritten(tokens: TokenStream, change: &impl Fn(&mut TokenTree)) -> TokenStream {
    let rewrite = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            let mut rebuilt = Group::new(group.delimiter(), rewritten(group.stream(), change));
            rebuilt.set_span(group.span());
            token = rebuilt.into();
        }
        change(&mut token);
        token
    };
    tokens.into_iter().map(rewrite).collect()
}

fn adopt(token: &mut TokenTree) {
    match token {
        // Its span says which crate it means.
        TokenTree::Ident(ident) if ident == "$crate" => {}
        // It is a keyword in this crate's edition, though perhaps not in the user's.
        TokenTree::Ident(ident) if ident == "gen" => *ident = Ident::new_raw("gen", generated(ident.span())),
        _ => token.set_span(generated(token.span())),
    }
}

/// Makes all tokens the macro's own, so that no lint minds a name's spelling or an item that is not used.
pub fn adopted(tokens: TokenStream) -> TokenStream {
    rewritten(tokens, &adopt)
}

/// The same for some names only: those that generated code binds for the user's expressions to read.
pub fn with_adopted_names(tokens: TokenStream, names: &HashSet<String>) -> TokenStream {
    rewritten(tokens, &|token| {
        if matches!(token, TokenTree::Ident(ident) if names.contains(&ident.unraw().to_string())) {
            adopt(token);
        }
    })
}

/// Replaces each `__crate` by the `$crate` that `model!` passed in.
pub fn with_crate(tokens: TokenStream, gpm: &TokenTree) -> TokenStream {
    rewritten(tokens, &|token| {
        if matches!(token, TokenTree::Ident(ident) if ident == "__crate") {
            let span = gpm.span().located_at(token.span());
            *token = gpm.clone();
            token.set_span(span);
        }
    })
}

/// The attribute for a function of this many arguments. Clippy counts those of a macro's functions too, so where it would
/// object, the lint is allowed.
pub fn with_arguments(count: usize) -> Option<TokenStream> {
    (count > 7).then(|| quote!(#[allow(clippy::too_many_arguments)]))
}

/// Items that let the rest of their block bind these names. In a pattern, a name means any constant, static or unit
/// struct that is in scope. A function hides those, and may itself be shadowed.
pub fn bindable<'a>(names: impl IntoIterator<Item = &'a Ident>) -> TokenStream {
    let mut seen = HashSet::new();
    let names = names.into_iter().filter(|name| seen.insert(name.unraw().to_string()));
    adopted(quote!(#(fn #names() {})*))
}
