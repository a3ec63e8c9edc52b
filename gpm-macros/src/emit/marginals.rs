//! `…Marginals`, and a chain's `…Belief`.

use gpm_core::ir::{Family, VariableId};
use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use super::accessors::{Answer, Plates, view};
use super::learning::serialize_impl;
use super::{Emitter, Item, variant_name, wrapper_impls};
use crate::lower::{Domain, Variable};

/// The type and the code of an accessor that gives a `mean` and a `var`.
fn entry_moments(variable: VariableId, view: &TokenStream) -> (Answer, TokenStream) {
    (Answer::Other(quote!(__crate::EntryMoments<#view>)), quote!(self.0.typed_entries(#variable)))
}

/// The same for a `mean` and a `cov` in a ragged plate, of a value with this many axes.
fn ragged_moments(variable: VariableId, plates: Plates, value_axes: usize) -> (Answer, TokenStream) {
    let (mean, cov) = (plates.view(value_axes), plates.view(2 * value_axes));
    (Answer::Other(quote!(__crate::Moments<#mean, #cov>)), quote!(self.0.ragged_moments(#variable)))
}

/// The type of some `moments` that come with a `law()`.
fn conjugate(moments: &TokenStream, prior: Family, plates: Plates) -> TokenStream {
    let family = variant_name(prior);
    let law = quote!(__crate::#family);
    let laws = if plates.axes == 0 { law } else { plates.array(0, &law) };
    quote!(__crate::Conjugate<#moments, #laws>)
}

impl Emitter<'_> {
    /// The family of all a variable's conditionals, if its posterior can be of that family too.
    fn prior_of(&self, variable: VariableId) -> Option<Family> {
        let ir = &self.contents.ir;
        if ir.variables[variable].is_discrete() {
            return None;
        }
        let conditionals = ir.factors.iter().filter(|factor| factor.child() == Some(variable));
        let mut families = conditionals.map(|factor| ir.family_of(factor));
        families.next().filter(|&first| first.is_prior() && families.all(|other| other == first))
    }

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
                let plates = if is_step { Plates::default() } else { self.plates_of(variable) };
                let axes = plates.axes;
                let prior = self.prior_of(variable);
                let moments = quote!(self.0.typed_moments(#net, #variable));
                let (answer, read) = match (&self.contents.variables[variable].domain, axes) {
                    (Domain::Matrix(_), _) => entry_moments(variable, &plates.view(2)),
                    (Domain::Vector(_), _) if prior == Some(Family::Dirichlet) => {
                        entry_moments(variable, &plates.view(1))
                    }
                    (Domain::Vector(_), _) if plates.ragged > 0 => ragged_moments(variable, plates, 1),
                    (Domain::Real | Domain::Count, _) if plates.ragged > 0 => ragged_moments(variable, plates, 0),
                    _ if plates.ragged > 0 => {
                        (Answer::Other(plates.view(1)), quote!(self.0.ragged_probabilities(#variable)))
                    }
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
                let Some(prior) = prior else { return self.accessor(variable, &answer, &read) };
                let kind = conjugate(&self.answer_type(variable, &answer), prior, plates);
                self.accessor(variable, &Answer::Other(kind), &quote!(self.0.with_law(#variable, #read)))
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
             axis. A real one or a count has a `mean` and a `cov`, and a matrix or a Dirichlet's vector a `mean` and a `var`. \
             In a ragged plate, `row(d)` gives those of one row."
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
