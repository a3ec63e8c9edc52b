//! Arms, as a `match` on the states of their variables.

use gpm_core::ir::VariableId;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::{Emitter, number};
use crate::hygiene::{adopted, generated};
use crate::lower::{Alternative, Domain, Leaf, Meaning, Pattern};

impl Emitter<'_> {
    pub(super) fn arms(
        &self,
        arms: &[(Vec<Alternative>, Leaf)],
        over: &[VariableId],
        meaning: Meaning,
        arguments: &[TokenStream],
        span: Span,
    ) -> TokenStream {
        let tuple = |parts: Vec<TokenStream>, span| {
            if parts.len() == 1 { quote!(#(#parts)*) } else { quote_spanned!(span=> (#(#parts),*)) }
        };
        // Where the macro cannot count the states, the compiler looks for arms that cannot be reached.
        let is_checked = over.iter().all(|&variable| self.contents.card(variable).is_some());
        let arms = arms.iter().map(|(alternatives, leaf)| {
            let alternatives = alternatives.iter().map(|(patterns, span)| {
                let parts =
                    patterns.iter().zip(over).map(|(pattern, &variable)| self.pattern(pattern, variable, *span));
                tuple(parts.collect(), *span)
            });
            let pattern = quote!(#(#alternatives)|*);
            let pattern = if is_checked { adopted(pattern) } else { pattern };
            let leaf = self.leaf(leaf, meaning);
            quote_spanned!(generated(span)=> #pattern => { #leaf })
        });
        // A `usize` has values that `0..n` lacks. They go first, so that the user's arms are judged without them.
        let is_numbered = |&position: &usize| {
            matches!(self.contents.variables[over[position]].domain, Domain::Range(_) | Domain::OpenRange(_))
        };
        let past_the_end = |position: usize| {
            let (end, card) = (quote::format_ident!("__END_{position}"), self.card_of(over[position]));
            let patterns = (0..over.len()).map(|other| if other == position { quote!(#end..) } else { quote!(_) });
            (quote!(const #end: usize = #card;), tuple(patterns.collect(), Span::call_site()))
        };
        let (ends, beyond): (Vec<_>, Vec<_>) = (0..over.len()).filter(is_numbered).map(past_the_end).unzip();
        let scrutinee =
            tuple(arguments.iter().map(|argument| quote_spanned!(generated(span)=> (#argument))).collect(), span);
        quote! {{
            #(#ends)*
            #[deny(unreachable_patterns)]
            match #scrutinee { #(#beyond => {})* #(#arms)* };
        }}
    }

    fn pattern(&self, pattern: &Pattern, variable: VariableId, span: Span) -> TokenStream {
        let (domain, kind) = (&self.contents.variables[variable].domain, self.type_of(variable));
        let cases: Vec<_> = match pattern {
            Pattern::Any => return quote_spanned!(span=> _),
            Pattern::Variants(paths) => paths
                .iter()
                .map(|path| match path.get_ident() {
                    Some(variant) => {
                        let kind = kind.clone().into_iter().map(|mut token| {
                            token.set_span(token.span().located_at(variant.span()));
                            token
                        });
                        quote_spanned!(variant.span()=> #(#kind)*::#variant)
                    }
                    None => quote!(#path),
                })
                .collect(),
            Pattern::States(ranges) => ranges
                .iter()
                .map(|range| {
                    let [mut start, mut end] = [range.start, range.end].map(number);
                    start.set_span(span);
                    end.set_span(span);
                    match domain.is_numbered() {
                        true if range.end == usize::MAX => quote_spanned!(span=> #start..),
                        true if range.len() > 1 => quote_spanned!(span=> #start..#end),
                        _ => self.state_value(variable, range.start, span),
                    }
                })
                .collect(),
        };
        quote_spanned!(span=> #(#cases)|*)
    }

    /// The Rust value of a state that the macro can see.
    pub(super) fn state_value(&self, variable: VariableId, state: usize, span: Span) -> TokenStream {
        match self.contents.variables[variable].domain {
            Domain::Bool if state == 0 => quote_spanned!(span=> false),
            Domain::Bool => quote_spanned!(span=> true),
            Domain::Enum(index) => {
                let declared = &self.contents.enums[index];
                let [kind, variant] = [&declared.ident, &declared.variants[state].ident].map(|ident| {
                    let mut ident = ident.clone();
                    ident.set_span(ident.span().located_at(span));
                    ident
                });
                quote_spanned!(span=> #kind::#variant)
            }
            _ => {
                let mut state = Literal::usize_suffixed(state);
                state.set_span(span);
                quote!(#state)
            }
        }
    }
}
