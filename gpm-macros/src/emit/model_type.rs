//! The model's own type: its constructors, its queries, and its impls of `Model` and `Sequence`.

use proc_macro2::TokenStream;
use quote::quote;

use super::{Emitter, Item, docs_or};
use crate::lower::Model;

impl Emitter<'_> {
    pub(super) fn model_type(&self) -> Item {
        let Model { visibility, name, docs, .. } = self.model;
        let docs = docs_or(docs, "A probabilistic model.");
        let params = self.named("Params");
        let overview = self.overview();
        let [evidence, marginals, state, partial] =
            ["Evidence", "Marginals", "State", "PartialState"].map(|suffix| self.named(suffix));
        let constructor = self.constructor();
        let (method_traits, method_checks) = self.method_checks();
        let (model_impl, sequence_impl) = (self.model_impl(), self.sequence_impl());
        let conversions = quote! {
                        impl ::core::convert::From<#name> for __crate::Network {
                            #[inline]
                            fn from(model: #name) -> Self {
                                model.0
                            }
                        }

                        impl ::core::convert::From<&#name> for __crate::Network {
                            #[inline]
                            fn from(model: &#name) -> Self {
                                ::core::clone::Clone::clone(&model.0)
        }
        }
        };
        let public = quote! {
            #docs
            #overview
            #[derive(::core::clone::Clone, ::core::cmp::PartialEq, ::core::fmt::Debug)]
            #visibility struct #name(__crate::Network);
        };
        let impls = quote! {
                    #constructor
                    #method_traits

                    impl #name {
                        /// Its graph and factors, for questions of independence, sizes and pictures.
                        #[inline]
                        #[must_use]
                        pub fn structure() -> &'static __crate::Structure {
                            __BLUEPRINT.structure()
                        }

                        /// The same model, whose exact queries may take this much memory in place of 2 GiB.
                        #[inline]
                        #[must_use]
                        pub fn with_memory_budget(&self, bytes: u64) -> Self {
                            Self(self.0.with_memory_budget(bytes))
                        }

                        /// The same model with names for the indices of a `Sparse` variable, or for a discrete one's states.
                        /// `save` keeps them.
                        ///
                        /// # Errors
                        /// If there is no such variable, or it has fewer indices than there are names.
                        #[inline]
                        pub fn with_vocabulary(&self, variable: impl ::core::convert::AsRef<str>, vocabulary: __crate::Vocabulary) -> ::core::result::Result<Self, __crate::Error> {
                            __gpm::with_vocabulary(&self.0, variable, vocabulary).map(Self)
                        }

                        /// The names that `with_vocabulary` gave a variable.
                        ///
                        /// # Errors
                        /// If it has none.
                        #[inline]
                        pub fn vocabulary(&self, variable: impl ::core::convert::AsRef<str>) -> ::core::result::Result<&__crate::Vocabulary, __crate::Error> {
                            __gpm::vocabulary(&self.0, variable)
                        }

                        __crate::__with_serde! {
                            /// Reads what `save` wrote, with any sizes that it had.
                            ///
                            /// # Errors
                            /// If the file is not valid, or is of another structure.
                            #[inline]
                            pub fn load(path: impl ::core::convert::AsRef<__crate::__private::std::path::Path>) -> ::core::result::Result<Self, __crate::Error> {
                                __BLUEPRINT.load(path.as_ref()).map(Self)
                            }
                        }

                        __crate::__queries!(#evidence, #marginals, #state, #partial, #params, #method_checks);
                    }

                    #conversions
                    #model_impl
                    #sequence_impl
        };
        Item { public, impls }
    }

    fn model_impl(&self) -> TokenStream {
        let [name, evidence, marginals, state, partial, params] =
            ["", "Evidence", "Marginals", "State", "PartialState", "Params"].map(|suffix| self.named(suffix));
        let numbers = self.answer_numbers(false);
        let straight_line = self.straight_line();
        let params_conversions = self.params_conversions();
        quote! {
            impl __gpm::Sealed for #name {}

            impl __crate::Model for #name {
                type State = #state;
                type PartialState = #partial;
                type Evidence = #evidence;
                type Marginals = #marginals;
                type Numbers = #numbers;
                type Params = #params;
                #straight_line
                #params_conversions

                #[inline]
                fn of_network(network: __crate::Network) -> Self {
                    Self(network)
                }

                #[inline]
                fn evidence_of(_: &__crate::Network, seen: __gpm::Findings<'_>) -> #evidence {
                    #evidence(__crate::Evidence::of_findings(__gpm::SchemaRef::Static(&__SCHEMA), seen))
                }

                #[inline]
                fn network(&self) -> &__crate::Network {
                    &self.0
                }

                #[inline]
                fn findings(seen: &#evidence) -> __gpm::Findings<'_> {
                    seen.0.findings()
                }

                #[inline]
                fn wrap(marginals: __crate::Marginals<#numbers>) -> #marginals {
                    #marginals(marginals)
                }

                #[inline]
                fn decode(state: &__crate::State) -> #state {
                    #state::read(state)
                }

                #[inline]
                fn decode_partial(state: &__crate::State) -> #partial {
                    #partial::read(state)
                }

                #[inline]
                fn with_view<__T>(state: &#state, read: impl ::core::ops::FnOnce(__gpm::StateView<'_>) -> __T) -> __T {
                    state.with_view(read)
                }
            }
        }
    }

    fn sequence_impl(&self) -> Option<TokenStream> {
        let [name, step, belief] = ["", "Step", "Belief"].map(|suffix| self.named(suffix));
        let numbers = self.answer_numbers(true);
        self.is_sequence().then(|| {
            quote! {
                            impl #name {
                                /// A filter before its first step.
                                #[must_use]
                                #[inline]
                                pub fn filter(&self) -> __crate::Filter<Self> {
                                    __crate::Filter::new(self)
                                }
                            }

                            impl __crate::Sequence for #name {
                                type Step = #step;
                                type Belief = #belief;
                                type StepNumbers = #numbers;

                                #[inline]
                                fn findings_of_step(step: &#step) -> __gpm::Findings<'_> {
                                    step.0.findings()
                                }

                                #[inline]
                                fn belief(marginals: __crate::Marginals<Self::StepNumbers>) -> #belief {
                                    #belief(marginals)
                                }
                            }
            }
        })
    }

    /// `new`, for a declaration with sizes.
    fn sized_constructor(&self) -> Option<TokenStream> {
        let (name, (sizes, numbers)) = (&self.model.name, self.sizes_argument());
        sizes.map(|sizes| {
            quote! {
                impl #name {
                    /// The model with the declared values.
                    ///
                    /// # Errors
                    /// If a size is 0 or too large, or a value is not valid.
                    pub fn new(#sizes) -> ::core::result::Result<Self, __crate::Error> {
                        __BLUEPRINT.instantiate_checked(#numbers).map(Self)
                    }
                }
            }
        })
    }

    /// `new`, or where values are missing a `new` that cannot be called and says why.
    fn constructor(&self) -> TokenStream {
        let name = &self.model.name;
        let unknown = self.contents.unknowns();
        if self.model.is_sound && !unknown.is_empty() {
            let missing = match &unknown[..] {
                [only] => quote!(__values::#only),
                all => quote!((#(__values::#all),*)),
            };
            let sizes = (!self.contents.sizes.is_empty()).then(|| self.named("Sizes")).map(|sizes| quote!(_: #sizes));
            return quote! {
                // The message cannot be written here, where the user may have no prelude. So types carry the names to it.
                mod __values { #(pub struct #unknown;)* }

                impl #name {
                    #[doc(hidden)]
                    pub fn new(#sizes) -> Self where for<'a> Self: __gpm::AllValuesWritten<#missing> {
                        Self(__BLUEPRINT.instantiate())
                    }
                }
            };
        }
        if let Some(sized) = self.sized_constructor() {
            return sized;
        }
        quote! {
            impl #name {
                /// The model with the declared values.
                #[inline]
                #[must_use]
                pub fn new() -> Self {
                    Self(__BLUEPRINT.instantiate())
                }
            }

            impl ::core::default::Default for #name {
                #[inline]
                fn default() -> Self {
                    Self::new()
                }
            }
        }
    }
}
