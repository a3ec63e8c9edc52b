//! Makes a compile error of an approximate method that cannot serve the model.
//!
//! A hierarchy's queries bound the method by a trait of the model's own, which words the refusal. Any other model's must take
//! every `A: Method`, so that code may be generic over methods. They assert a constant instead, once the method is known.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Emitter;
use crate::lower::{Method, Refusal};

/// The runtime's marker for what each method needs of a model.
const NEEDS: [(Option<Method>, &str); 3] =
    [(None, "AnyModel"), (Some(Method::Variational), "ConjugatePairs"), (Some(Method::Ep), "AffineNormals")];

impl Emitter<'_> {
    /// The model's own traits, and the last arguments of `__queries!`.
    pub(super) fn method_checks(&self) -> (TokenStream, TokenStream) {
        let methods = &self.contents.methods;
        let refusals = if self.model.is_sound { &methods.refusals[..] } else { &[] };
        if !methods.is_hierarchy {
            let asserted = refusals.iter().map(|Refusal { method, advice }| {
                let (needs, message) = (needs(Some(*method)), format!("{}: {advice}", self.headline(*method)));
                quote!((<#needs as __gpm::Needs>::NUMBER, #message))
            });
            return (TokenStream::new(), quote!([], &[#(#asserted),*]));
        }
        let name_of = |refusal: &Refusal| format_ident!("__Not{}", format!("{:?}", refusal.method));
        let traits = refusals.iter().map(|refusal| {
            let (name, message) = (name_of(refusal), self.headline(refusal.method));
            let note = refusal.advice.replace('{', "{{").replace('}', "}}");
            let served = NEEDS.iter().filter(|(method, _)| *method != Some(refusal.method)).map(|(method, _)| needs(*method));
            quote! {
                #[doc(hidden)]
                #[diagnostic::on_unimplemented(message = #message, label = "this method does not serve the model", note = #note)]
                pub trait #name {}
                #(#[diagnostic::do_not_recommend] impl #name for #served {})*
            }
        });
        let names = refusals.iter().map(name_of);
        (traits.collect(), quote!([#(#names),*], &[]))
    }

    /// For the runtime, whose errors must not advise such a method.
    pub(super) fn refused_needs(&self) -> TokenStream {
        let refused = self.contents.methods.refusals.iter().map(|refusal| needs(Some(refusal.method)));
        quote!(&[#(<#refused as __gpm::Needs>::NUMBER),*])
    }

    fn headline(&self, method: Method) -> String {
        format!("`{method:?}` cannot answer `{}`", self.model.name)
    }
}

fn needs(method: Option<Method>) -> TokenStream {
    let (_, marker) = NEEDS.iter().find(|(known, _)| *known == method).expect("every method has a marker");
    let marker = format_ident!("{marker}");
    quote!(__gpm::#marker)
}
