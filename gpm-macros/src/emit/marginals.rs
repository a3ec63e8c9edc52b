//! `…Marginals`, and a chain's `…Belief`.

use quote::quote;
use syn::Ident;

use super::accessors::{Answer, view};
use super::learning::serialize_impl;
use super::{Emitter, Item, wrapper_impls};
use crate::lower::{Domain, Variable};

impl Emitter<'_> {
    /// For all elements, or for those of one step.
    fn accessors(&self, name: &Ident, doc: &str, is_step: bool) -> Item {
        let numbers = self.answer_numbers(is_step);
        let model = &self.model.name;
        let net = quote!(<#model as __gpm::step::Compiled>::NET);
        let inner = quote!(__crate::Marginals<#numbers>);
        let public = self.newtype(name, doc, &inner);
        let has_plain_vectors = is_step && self.has_plain_vectors();
        let has_marginal =
            |Variable { ident, domain, .. }: &Variable| ident != "modes" && !matches!(domain, Domain::Sparse(_));
        // A constant place saves a look-up, which only a small model notices, and costs the compiler an evaluation.
        let places_cells = self.contents.sizes.is_empty() && self.variables().len() <= 64;
        let accessors =
            self.variables().filter(|&variable| has_marginal(&self.contents.variables[variable])).map(|variable| {
                let axes = if is_step { 0 } else { self.contents.ir.variables[variable].axes.len() };
                let moments = quote!(self.0.typed_moments(#net, #variable));
                let (answer, read) = match (&self.contents.variables[variable].domain, axes) {
                    (Domain::Real | Domain::Count, 0) => (Answer::Scalar, quote!(self.0.typed_scalar(#net, #variable))),
                    (Domain::Real | Domain::Count, _) => (Answer::Moments { mean: axes, cov: axes }, moments),
                    (Domain::Vector(_), _) if has_plain_vectors => {
                        (Answer::SliceAnd(view(2)), quote!(__gpm::with_slice(#moments)))
                    }
                    (Domain::Vector(_), _) => (Answer::Moments { mean: axes + 1, cov: axes + 2 }, moments),
                    _ if self.is_cell(variable) && places_cells => (
                        Answer::Marginal,
                        quote!(self.0.typed_at(const { __gpm::step::states_of(&__SCHEMA, #variable) })),
                    ),
                    _ if self.is_cell(variable) => (Answer::Marginal, quote!(self.0.typed(#variable))),
                    (_, 0) => (Answer::Marginal, quote!(self.0.typed_step(#net, #variable))),
                    _ => (Answer::Probabilities(axes + 1), quote!(self.0.typed_probabilities(#net, #variable))),
                };
                self.accessor(variable, &answer, &read)
            });
        let wrapper = wrapper_impls(name, &inner);
        let serialize = serialize_impl(name, &quote!(__gpm::serde::Serialize::serialize(&self.0, serializer)));
        Item { public, impls: quote!(impl #name { #(#accessors)* } #wrapper #serialize) }
    }

    pub(super) fn marginals(&self) -> Vec<Item> {
        let model = &self.model.name;
        let [name, belief, state] = ["Marginals", "Belief", "State"].map(|suffix| self.named(suffix));
        let doc = format!(
            "The posterior of each variable of [`{model}`]. In a plate, a discrete one is an array with its states as the last \
             axis. A real one or a count has a `mean` and a `cov`."
        );
        let mut marginals = self.accessors(&name, &doc, false);
        marginals.impls.extend(quote! {
            impl #name {
                /// Each element's most probable state or count, or its mean. Together they may be improbable; `map` finds the
                /// best joint state.
                #[inline]
                #[must_use]
                pub fn modes(&self) -> #state {
                    #state::read(&self.0.modes())
                }
            }
        });
        let doc = format!("What the filter of [`{model}`] believes of each variable at one step.");
        std::iter::once(marginals).chain(self.is_sequence().then(|| self.accessors(&belief, &doc, true))).collect()
    }
}
