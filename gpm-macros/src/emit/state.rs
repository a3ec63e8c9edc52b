//! `…State` and `…PartialState`. Their traits go through state numbers, so a user's enum need only be `Copy`.

use gpm_core::ir::VariableId;
use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use super::learning::serde_impls;
use super::{Emitter, Item, number};
use crate::lower::{Domain, Length};

/// Whether a struct has a value for every variable, or an `Option` of one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Whole,
    Partial,
}

impl Emitter<'_> {
    pub(super) fn state(&self) -> Item {
        let (name, schema) = (self.named("State"), quote!(__gpm::SchemaRef::Static(&__SCHEMA)));
        let mut item = self.plain_state();
        item.impls.extend(self.views(&name, Extent::Whole));
        let serialize = quote!(self.with_view(|state| __gpm::serialize_state(state, serializer)));
        let deserialize = quote!(__gpm::deserialize_state(&#schema, deserializer).map(|state| Self::read(&state)));
        item.impls.extend(serde_impls(&name, &serialize, &deserialize));
        // Where every number of states is known, the conversion can check a state. Otherwise only a query can.
        item.impls.extend(match self.has_columns() || !self.contents.sizes.is_empty() {
            true => quote! {
                impl ::core::convert::From<#name> for __crate::State {
                    #[inline]
                    fn from(state: #name) -> Self {
                        state.with_view(|state| state.to_state(#schema))
                    }
                }
            },
            false => quote! {
                impl ::core::convert::TryFrom<#name> for __crate::State {
                    type Error = __crate::Error;

                    #[inline]
                    fn try_from(state: #name) -> ::core::result::Result<Self, __crate::Error> {
                        state.with_view(|state| state.to_checked_state(#schema))
                    }
                }
            },
        });
        item
    }

    /// As much of it as needs no allocator.
    pub(super) fn plain_state(&self) -> Item {
        let doc = format!("A value for every variable of [`{}`].", self.model.name);
        self.state_struct(&self.named("State"), &doc, Extent::Whole)
    }

    pub(super) fn partial_state(&self) -> Item {
        let name = self.named("PartialState");
        let doc = format!(
            "Values for some variables of [`{}`], such as those that `map_over` was asked about.",
            self.model.name
        );
        let mut item = self.state_struct(&name, &doc, Extent::Partial);
        item.impls.extend(self.views(&name, Extent::Partial));
        item.impls.extend(quote! {
            impl ::core::convert::From<#name> for __crate::State {
                #[inline]
                fn from(state: #name) -> Self {
                    state.with_view(|state| state.to_state(__gpm::SchemaRef::Static(&__SCHEMA)))
                }
            }
        });
        item
    }

    fn array_type(&self, variable: VariableId) -> TokenStream {
        let (kind, domain) = (self.type_of(variable), &self.contents.variables[variable].domain);
        match (domain, self.contents.ir.variables[variable].axes.len()) {
            (Domain::Vector(Length::Fixed(length)), 0) => quote!([f64; #length]),
            (Domain::Vector(Length::Constant(length)), 0) => quote!([f64; #length]),
            (Domain::Matrix(Length::Fixed(side)), 0) => quote!([[f64; #side]; #side]),
            (Domain::Matrix(Length::Constant(side)), 0) => quote!([[f64; #side]; #side]),
            (Domain::Vector(_), _) => self.plates_of(variable).array(1, &kind),
            (Domain::Matrix(_), _) => self.plates_of(variable).array(2, &kind),
            (_, 1..) => self.plates_of(variable).array(0, &kind),
            _ => kind,
        }
    }

    fn edges_in(&self, extent: Extent) -> &[Ident] {
        if extent == Extent::Whole { &self.contents.edges } else { &[] }
    }

    /// An expression for a cell's value, from the array `indices`.
    fn decoded(&self, variable: VariableId, extent: Extent) -> TokenStream {
        let id = number(variable);
        match extent {
            Extent::Whole => quote!(__crate::Discrete::from_state(indices[#id])),
            Extent::Partial => quote!(__gpm::partial_value(indices[#id])),
        }
    }

    fn state_struct(&self, name: &Ident, doc: &str, extent: Extent) -> Item {
        let (visibility, idents, edges) = (&self.model.visibility, self.idents(), self.edges_in(extent));
        let docs = self.variables().map(|variable| self.docs_of(variable));
        let types = self.variables().map(|variable| match (self.array_type(variable), extent) {
            (kind, Extent::Whole) => kind,
            (kind, Extent::Partial) => quote!(::core::option::Option<#kind>),
        });
        let copy = (!self.has_columns()).then(|| quote!(::core::marker::Copy));
        let default = (extent == Extent::Partial).then(|| quote!(::core::default::Default,));
        let public = quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, #default #copy)]
            #visibility struct #name {
                #(#docs pub #idents: #types,)*
                #(#[doc = "The pairs of an edge set."] pub #edges: __crate::__private::std::vec::Vec<(usize, usize)>,)*
            }
        };

        let count = number(self.variables().len());
        let encoded = self.variables().zip(&idents).map(|(variable, ident)| match (self.is_cell(variable), extent) {
            (true, Extent::Whole) => quote!(__crate::Discrete::to_state(self.#ident)),
            (true, Extent::Partial) => quote!(__gpm::partial_state(self.#ident)),
            (false, _) => quote!(usize::MAX),
        });
        let traits = if self.has_columns() { traits_by_columns(name) } else { self.traits_by_indices(name, extent) };
        let impls = quote! {
            impl #name {
                #[inline]
                fn indices(&self) -> [usize; #count] {
                    [#(#encoded,)*]
                }
            }

            #traits
        };
        Item { public, impls }
    }

    fn traits_by_indices(&self, name: &Ident, extent: Extent) -> TokenStream {
        let (idents, count, text) = (self.idents(), number(self.variables().len()), name.to_string());
        let decoded = self.variables().map(|variable| self.decoded(variable, extent));
        quote! {
            impl #name {
                #[inline]
                fn from_indices(indices: &[usize]) -> Self {
                    let indices = __gpm::exactly::<#count, _>(indices);
                    Self { #(#idents: #decoded,)* }
                }
            }

            impl ::core::cmp::PartialEq for #name {
                #[inline]
                fn eq(&self, other: &Self) -> bool {
                    self.indices() == other.indices()
                }
            }

            impl ::core::cmp::Eq for #name {}

            impl ::core::hash::Hash for #name {
                #[inline]
                fn hash<__H: ::core::hash::Hasher>(&self, hasher: &mut __H) {
                    ::core::hash::Hash::hash(&self.indices(), hasher);
                }
            }

            impl ::core::fmt::Debug for #name {
                #[inline]
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    __gpm::debug_state(f, #text, &__SCHEMA, &self.indices())
                }
            }
        }
    }

    /// The private methods that convert from and to the runtime's form.
    fn views(&self, name: &Ident, extent: Extent) -> TokenStream {
        let (read, columns) = match self.has_columns() {
            true => (self.read_columns(extent), self.write_columns(extent)),
            false => (quote!(Self::from_indices(state.indices())), quote!(::core::option::Option::None)),
        };
        quote! {
            impl #name {
                #[inline]
                fn read(state: &__crate::State) -> Self {
                    #read
                }

                #[inline]
                fn with_view<__T>(&self, read: impl ::core::ops::FnOnce(__gpm::StateView<'_>) -> __T) -> __T {
                    let columns: ::core::option::Option<__gpm::Case> = #columns;
                    read(__gpm::StateView { schema: &__SCHEMA, indices: &self.indices(), columns: columns.as_ref() })
                }
            }
        }
    }

    fn read_columns(&self, extent: Extent) -> TokenStream {
        let (idents, edges) = (self.idents(), self.edges_in(extent));
        let sets = 0..edges.len();
        let values = self.variables().map(|variable| match (self.is_cell(variable), extent) {
            (true, _) => self.decoded(variable, extent),
            (false, Extent::Whole) if self.plates_of(variable).ragged > 0 => {
                quote!(__gpm::ragged_field(state, #variable))
            }
            (false, Extent::Partial) if self.plates_of(variable).ragged > 0 => {
                quote!(__gpm::partial_ragged_field(state, #variable))
            }
            (false, Extent::Whole) => quote!(__gpm::field(state, #variable)),
            (false, Extent::Partial) => quote!(__gpm::partial_field(state, #variable)),
        });
        let indices =
            self.variables().any(|variable| self.is_cell(variable)).then(|| quote!(let indices = state.indices();));
        quote!(#indices Self { #(#idents: #values,)* #(#edges: __gpm::pairs(state, #sets),)* })
    }

    fn write_columns(&self, extent: Extent) -> TokenStream {
        let edges = self.edges_in(extent);
        let sets = 0..edges.len();
        let puts = self.variables().filter(|&variable| !self.is_cell(variable)).map(|variable| {
            let (ident, kind) = (&self.contents.variables[variable].ident, self.type_of(variable));
            let put = |values: TokenStream| match self.plates_of(variable).ragged {
                0 => quote!(__gpm::Case::put::<#kind>(&mut case, #variable, #values)),
                _ => quote!(__gpm::Case::put_ragged::<#kind>(&mut case, &__SCHEMA.model, #variable, #values)),
            };
            let (whole, partial) = (put(quote!(&self.#ident)), put(quote!(*values)));
            match extent {
                Extent::Whole => quote!(#whole;),
                Extent::Partial => quote!(self.#ident.as_ref().inspect(|values| #partial);),
            }
        });
        quote!({
            let mut case = __gpm::Case::of(&__SCHEMA.model);
            #(#puts)*
            #(__gpm::Case::put_edges(&mut case, #sets, &self.#edges);)*
            ::core::option::Option::Some(case)
        })
    }
}

fn traits_by_columns(name: &Ident) -> TokenStream {
    let text = name.to_string();
    quote! {
        impl ::core::cmp::PartialEq for #name {
            fn eq(&self, other: &Self) -> bool {
                self.with_view(|state| state.to_case()) == other.with_view(|state| state.to_case())
            }
        }

        impl ::core::fmt::Debug for #name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                self.with_view(|state| __gpm::debug_case(f, #text, state))
            }
        }
    }
}
