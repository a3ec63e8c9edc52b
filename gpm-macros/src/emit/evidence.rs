//! `…Evidence`, a chain's `…Step`, and the functions that start them.

use gpm_core::ir::VariableId;
use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use super::learning::serde_impls;
use super::{Emitter, Item, local, number, wrapper_impls};
use crate::hygiene::with_arguments;
use crate::lower::Domain;
use crate::manifest::Dependency;

impl Emitter<'_> {
    pub(super) fn evidence(&self) -> Vec<Item> {
        let [model, name, state] = ["", "Evidence", "State"].map(|suffix| self.named(suffix));
        let takes = match self.has_columns() {
            true => "all of a variable's values, in which NaN or `None` is a gap, or a `Likelihood` or a `Do` of them",
            false => "a value, an `Option`, a `Likelihood` or a `Do`",
        };
        let doc = format!(
            "What is known about the variables of [`{model}`]. Start with [`{model}::evidence`]. Each setter takes {takes}."
        );
        let starts = quote! {
            /// Evidence that says nothing yet, apart from any givens, and then the pairs of any edge sets.
            #[inline]
            pub fn evidence
        };
        let mut evidence = self.findings_type(&name, &doc, &starts, false);
        let shape = (!self.contents.ir.axes.is_empty()).then(|| {
            quote! {
                    impl #name {
                        /// The length of each plate that has no bound, for when no array says it: `100`, or `[480, 640]`.
                        pub fn shape(mut self, lengths: impl __crate::ndarray::IntoDimension) -> Self {
                            __crate::Evidence::put_shape(&mut self.0, lengths);
                            self
                        }
                    }
            }
        });
        let row_lengths = self.row_lengths_setter(&name);
        evidence.impls.extend(quote! {
            #shape
            #row_lengths

            impl #model {
                /// Evidence from the names of variables and states.
                ///
                /// # Errors
                /// If a variable or state does not exist, or a variable is given two states.
                #[inline]
                pub fn parse_evidence<'a>(
                    pairs: impl ::core::iter::IntoIterator<Item = (&'a str, &'a str)>,
                ) -> ::core::result::Result<#name, __crate::Error> {
                    __crate::Evidence::parse(__gpm::SchemaRef::Static(&__SCHEMA), pairs).map(#name)
                }

                __crate::__with_serde! {
                    /// Evidence from JSON text. Unlike an error of `serde`, its error can be matched.
                    ///
                    /// # Errors
                    /// If it is not a map from the variables to findings.
                    #[inline]
                    pub fn evidence_from_json(json: &str) -> ::core::result::Result<#name, __crate::Error> {
                        __gpm::evidence_from_json(&__gpm::SchemaRef::Static(&__SCHEMA), json).map(#name)
                    }
                }
            }

            impl ::core::convert::From<#state> for #name {
                #[inline]
                fn from(state: #state) -> Self {
                    Self(state.with_view(|state| state.to_evidence(__gpm::SchemaRef::Static(&__SCHEMA))))
                }
            }

            impl ::core::convert::From<#name> for __crate::Evidence {
                #[inline]
                fn from(evidence: #name) -> Self {
                    evidence.0.to_shared()
                }
            }
        });
        std::iter::once(evidence).chain(self.step()).collect()
    }

    /// Of a model with a ragged plate. A variable of that name keeps its own setter, and leaves `set_row_lengths`.
    fn row_lengths_setter(&self, evidence: &Ident) -> Option<TokenStream> {
        let has_rows = self.contents.ir.axes.iter().any(|axis| axis.per.is_some());
        let is_free = self.contents.ir.variables.iter().all(|variable| &*variable.name != "row_lengths");
        let plate = local("plate");
        let setter = quote! {
            impl #evidence {
                /// The length of each row of a ragged plate, for when no array says it: `row_lengths("n", [3, 0, 2])`.
                pub fn row_lengths(mut self, #plate: &str, lengths: impl ::core::convert::AsRef<[usize]>) -> Self {
                    __crate::Evidence::put_row_lengths(&mut self.0, #plate, lengths.as_ref());
                    self
                }
            }
        };
        (has_rows && is_free).then_some(setter)
    }

    fn step(&self) -> Option<Item> {
        let [model, name] = ["", "Step"].map(|suffix| self.named(suffix));
        let doc = format!("What is known about one step of [`{model}`], for its filter. Start with [`{model}::step`].");
        let starts = quote! {
            /// One step for a filter, that says nothing yet apart from the givens.
            #[inline]
            pub fn step
        };
        self.is_sequence().then(|| self.findings_type(&name, &doc, &starts, true))
    }

    /// A type with a setter for each variable, and the function of the model that `starts` one.
    fn findings_type(&self, name: &Ident, doc: &str, starts: &TokenStream, is_step: bool) -> Item {
        let (count, numbers) = (number(self.variables().len()), self.evidence_numbers(is_step));
        let has_plain_vectors = is_step && self.has_plain_vectors();
        let inner = quote!(__crate::Evidence<[__crate::__private::Cell; #count], #numbers>);
        let newtype = self.newtype(name, doc, &inner);
        let public = quote!(#[must_use = "a setter returns the new evidence"] #newtype);

        let (model, edges) = (&self.model.name, &self.contents.edges);
        let setters = self.variables().map(|variable| self.setter(variable, has_plain_vectors));
        let givens: Vec<_> = self.givens().map(|given| &self.contents.variables[given].ident).collect();
        let given_types = self.givens().map(|given| self.finding_type(given));
        let (sets, seen) = (0..edges.len(), local("seen"));
        let nothing = quote!(#name(__crate::Evidence::nothing(__gpm::SchemaRef::Static(&__SCHEMA))));
        let with_edges = match edges.is_empty() {
            true => nothing,
            false => quote!(({
                let mut #seen = #nothing;
                #(__crate::Evidence::put_edges(&mut #seen.0, #sets, #edges.as_ref());)*
                #seen
            })),
        };
        let lint = with_arguments(givens.len() + edges.len());
        let wrapper = wrapper_impls(name, &inner);
        let deserialize =
            quote!(__gpm::deserialize_evidence(&__gpm::SchemaRef::Static(&__SCHEMA), deserializer).map(Self));
        let serde = serde_impls(name, &quote!(__gpm::serde::Serialize::serialize(&self.0, serializer)), &deserialize);
        let impls = quote! {
            impl #model {
                #lint #starts(#(#givens: #given_types,)* #(#edges: impl ::core::convert::AsRef<[(usize, usize)]>),*) -> #name {
                    #with_edges #(.#givens(#givens))*
                }
            }

            impl #name { #(#setters)* }

            #wrapper
            #serde

            impl ::core::ops::DerefMut for #name {
                #[inline]
                fn deref_mut(&mut self) -> &mut Self::Target {
                    &mut self.0
                }
            }
        };
        Item { public, impls }
    }

    /// Whether a variable is a cell whose number of states the Rust compiler knows.
    fn is_counted_cell(&self, variable: VariableId) -> bool {
        self.is_cell(variable) && !self.is_sized(variable)
    }

    /// What a variable's setter takes.
    fn finding_type(&self, variable: VariableId) -> TokenStream {
        let kind = self.type_of(variable);
        if !self.is_counted_cell(variable) {
            return quote!(impl __crate::Cells<#kind>);
        }
        if self.is_argument(variable) {
            return kind;
        }
        let (card, names_states) = (self.card_of(variable), self.names_states(variable));
        quote!(impl __crate::Finding<#kind, #card> #names_states)
    }

    fn setter(&self, variable: VariableId, has_plain_vectors: bool) -> TokenStream {
        let declared = &self.contents.variables[variable];
        let (ident, docs) = (&declared.ident, self.docs_of(variable));
        let (kind, id) = (self.type_of(variable), number(variable));
        let is_modelled_vector =
            matches!(declared.domain, Domain::Vector(_)) && !self.contents.ir.variables[variable].given;
        let room = match self.draft {
            Some(_) => quote!(const { __gpm::step::inline_room(&__SCHEMA, #id) }),
            None => quote!(__gpm::step::NOTHING),
        };
        let in_place = |put: TokenStream| quote!(let mut seen = self; #put; seen);
        let (finding, put) = if has_plain_vectors && is_modelled_vector {
            let vector = self.given_type(variable);
            (
                quote!(impl __gpm::embedded::Reading<#vector>),
                quote!(Self(__gpm::with_reading(self.0, #id, #room, finding))),
            )
        } else if self.is_counted_cell(variable) {
            let card = self.card_of(variable);
            (
                self.finding_type(variable),
                in_place(quote!(__crate::Finding::<#kind, #card>::apply(finding, &mut seen.0, #id))),
            )
        } else if self.plates_of(variable).ragged > 0 {
            (
                self.finding_type(variable),
                in_place(quote!(__crate::Evidence::put_ragged::<#kind>(&mut seen.0, #id, &finding))),
            )
        } else if self.may_have_steps() && !self.is_cell(variable) {
            (
                self.finding_type(variable),
                quote!(Self(__crate::Evidence::with_listed::<#kind>(self.0, #id, #room, &finding))),
            )
        } else {
            (
                self.finding_type(variable),
                in_place(quote!(__crate::Evidence::put_cells::<#kind>(&mut seen.0, #id, &finding))),
            )
        };
        let inline = self.inlining();
        quote! {
            #docs
            #inline
            pub fn #ident(self, finding: #finding) -> Self {
                #put
            }
        }
    }

    /// Whether a step's vectors must have the types that they have without the feature `std`. That is so in a crate
    /// that asks for no feature, whose code must not change meaning when another crate of the build turns one on.
    pub(super) fn has_plain_vectors(&self) -> bool {
        let has_vectors = self.contents.variables.iter().any(|variable| matches!(variable.domain, Domain::Vector(_)));
        has_vectors && self.model.is_sound && self.obstacle().is_none() && !Dependency::of_caller().has_features
    }
}
