//! An influence diagram's utilities as a second blueprint, its `decide`, and `…Strategy`.

use gpm_core::identifiers::DECIDING_SUFFIX;
use gpm_core::ir::{Factor, VariableId};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use super::learning::serialize_impl;
use super::schema::factor;
use super::{Emitter, Item, number, wrapper_impls};
use crate::hygiene::with_arguments;
use crate::lower::Decisions;

impl Emitter<'_> {
    pub(super) fn arrows(&self) -> &[Factor] {
        self.contents.decisions.as_ref().map_or(&[], |decisions| &decisions.arrows)
    }

    /// What follows `Blueprint::new(..)`.
    pub(super) fn with_decisions(&self) -> Option<TokenStream> {
        let Decisions { arrows, utilities } = self.contents.decisions.as_deref().filter(|_| self.model.is_sound)?;
        let arrows = arrows.iter().map(factor);
        let emitter = Emitter { model: self.model, contents: utilities, draft: None };
        let schema = emitter.schema();
        let blueprint = emitter.blueprint();
        Some(quote!(.with_decisions(
            { static __ARROWS: &[__gpm::ir::Factor] = &[#(#arrows),*]; __ARROWS },
            { #schema #blueprint &__BLUEPRINT },
        )))
    }

    /// The parameter for each parent of a decision. One that is not discrete has none, since the evidence fixes it.
    pub(super) fn policy_parameters(&self, arrow: &Factor) -> Vec<Option<Ident>> {
        let parents = &arrow.scope[..arrow.scope.len() - 1];
        let parameter = |(position, &parent): (usize, &VariableId)| {
            let ident = &self.contents.variables[parent].ident;
            let is_alone = parents.iter().filter(|&&other| other == parent).count() == 1;
            let name = if is_alone { ident.clone() } else { format_ident!("{}__{position}", ident) };
            self.contents.ir.variables[parent].is_discrete().then_some(name)
        };
        parents.iter().enumerate().map(parameter).collect()
    }

    /// The method that gives the action of a decision outside plates.
    fn policy(&self, arrow: &Factor) -> Option<TokenStream> {
        let (decision, parents) = arrow.arrow().filter(|&(decision, _)| self.is_cell(decision))?;
        let ident = &self.contents.variables[decision].ident;
        let mut parameters = Vec::new();
        let mut states = Vec::new();
        for (name, &parent) in self.policy_parameters(arrow).into_iter().zip(parents) {
            let kind = self.type_of(parent);
            parameters.extend(name.as_ref().map(|name| quote!(#name: #kind)));
            states.push(name.map_or_else(|| quote!(0), |name| quote!(<#kind as __crate::Discrete>::to_state(#name))));
        }
        let is_numbered = |&parent: &VariableId| self.contents.variables[parent].domain.is_numbered();
        let panics =
            parents.iter().any(is_numbered).then_some("\n\n# Panics\nIf a number is not one of its variable's states.");
        let doc = format!(
            "The best `{ident}`, given what it sees. If that differs from the evidence, it decides anew.{}",
            panics.unwrap_or_default()
        );
        let (kind, decision) = (self.type_of(decision), number(decision));
        let lint = with_arguments(1 + parameters.len());
        Some(quote! {
            #[doc = #doc]
            #[inline]
            #[must_use]
            #lint
            pub fn #ident(&self, #(#parameters),*) -> #kind {
                <#kind as __crate::Discrete>::from_state(__gpm::action_of(&self.0, #decision, &[#(#states),*]))
            }
        })
    }

    pub(super) fn strategy(&self) -> Option<Item> {
        self.contents.decisions.as_ref()?;
        let [model, name, evidence, marginals] =
            ["", DECIDING_SUFFIX, "Evidence", "Marginals"].map(|suffix| self.named(suffix));
        let visibility = &self.model.visibility;
        let doc = format!("The best policies for [`{model}`], from [`{model}::decide`], and their `expected_utility`.");
        let public = quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone)]
            #visibility struct #name(__crate::Strategy);
        };

        // A decision with two arrows has been reported.
        let by_decision = self.arrows().chunk_by(|a, b| a.child() == b.child());
        let policies = by_decision.filter_map(|arrows| self.policy(&arrows[0]));
        let is_taken =
            self.arrows().iter().filter_map(Factor::child).any(|id| self.contents.variables[id].ident == "marginals");
        let following = (!is_taken).then(|| {
            quote! {
                /// The exact posterior of every variable, when each decision follows its policy.
                ///
                /// # Errors
                /// If the evidence is impossible or not valid, or the answer is out of reach.
                #[inline]
                pub fn marginals(&self, seen: &#evidence) -> ::core::result::Result<#marginals, __crate::Error> {
                    __gpm::marginals_following::<#model>(&self.0, seen)
                }
            }
        });
        let wrapper = wrapper_impls(&name, &quote!(__crate::Strategy));
        let serialize = serialize_impl(&name, &quote!(__gpm::serde::Serialize::serialize(&self.0, serializer)));
        let queries = self.deciding_queries();
        Some(Item { public, impls: quote!(#queries impl #name { #(#policies)* #following } #wrapper #serialize) })
    }

    fn deciding_queries(&self) -> TokenStream {
        let [model, strategy, evidence] = ["", DECIDING_SUFFIX, "Evidence"].map(|suffix| self.named(suffix));
        quote! {
            impl #model {
                /// The policies that give the highest expected utility, for the decisions that the evidence leaves open.
                ///
                /// # Errors
                /// If the evidence is impossible or is about something that comes after an open decision, or the exact
                /// answer is out of reach.
                #[inline]
                pub fn decide(&self, seen: &#evidence) -> ::core::result::Result<#strategy, __crate::Error> {
                    __gpm::decide(&self.0, seen.0.findings()).map(#strategy)
                }

                /// How much the best expected utility rises if a variable is seen `before` a decision. With perfect recall,
                /// the later decisions see it too.
                ///
                /// # Errors
                /// As `decide`, or if the variable is not discrete or comes after the decision.
                #[inline]
                pub fn value_of_information(
                    &self,
                    variable: impl __crate::VariableOf<Self>,
                    before: impl __crate::VariableOf<Self>,
                    seen: &#evidence,
                ) -> ::core::result::Result<f64, __crate::Error> {
                    __gpm::value_of_information(self, variable, before, seen)
                }

                /// A copy of each utility's values, flat, under its name. Those that the declaration works out are left out.
                ///
                /// # Errors
                /// If one of them is not valid.
                #[inline]
                pub fn utilities(&self) -> ::core::result::Result<__crate::Params, __crate::Error> {
                    __crate::Network::utilities(&self.0)
                }

                /// The same model with these values for its utilities.
                ///
                /// # Errors
                /// If a utility is missing or has the wrong number of values, or a value is not finite.
                #[inline]
                pub fn with_utilities(&self, values: &__crate::Params) -> ::core::result::Result<Self, __crate::Error> {
                    __crate::Network::with_utilities(&self.0, values).map(Self)
                }
            }
        }
    }
}
