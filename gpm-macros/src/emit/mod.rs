//! Writes Rust for a checked model: its types, its IR as static data, its values and, if it is small, its plan.

mod accessors;
mod arms;
mod decisions;
mod docs;
mod embedded;
mod enums;
mod evidence;
mod forecast;
mod learning;
mod limits;
mod marginals;
mod methods;
mod model_type;
mod params;
mod plan;
mod schema;
mod shared;
mod sizes;
mod state;
mod straight_line;
mod values;
mod writers;

use std::collections::HashSet;

use docs::{as_text, docs_or};
pub use enums::domain_impl;
use gpm_core::ir::VariableId;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::hygiene::{adopted, bindable, generated, local, with_adopted_names};
use crate::lower::{Contents, Domain, Length, Model};

/// A model with up to this many states keeps evidence and marginals inline.
const MOST_INLINE_STATES: usize = 128;

/// Every parameter and local of the generated impls, and of `__queries!`. `tests/surroundings.rs` has an item of each name.
const BINDINGS: &str = "before bytes case cause columns count data derivatives deserializer evidence f finding hasher indices json kept lengths \
    ln_score marginals method model network next other outcome pairs params path question read rng room sampler seen serializer sizes slots \
    state states step table tables take target total turn values variable variables vocabulary wanted weight weights work";

/// One generated item: what users name, and the impls, which share a block with the model's static data.
struct Item {
    public: TokenStream,
    impls: TokenStream,
}

struct Emitter<'a> {
    model: &'a Model,
    contents: &'a Contents,
    /// With the feature `std`, the plan of a row or a step, if the macro makes one.
    draft: Option<gpm_core::step::Draft>,
}

pub fn model(model: &Model) -> TokenStream {
    let mut emitter = Emitter { model, contents: &model.contents, draft: None };
    emitter.draft = emitter.small_draft();
    let (items, data) = emitter.items();
    emitter.assemble(items, &quote!(__crate::__private), data)
}

pub fn embedded_model(model: &Model) -> TokenStream {
    let emitter = Emitter { model, contents: &model.contents, draft: None };
    let (items, data) = emitter.embedded_items();
    emitter.assemble(items, &quote!(__crate::__private::embedded), data)
}

fn number(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

/// The name of a variant without fields.
fn variant_name(variant: impl std::fmt::Debug) -> Ident {
    format_ident!("{}", format!("{variant:?}"))
}

/// The local that holds a size's number.
fn size_local(size: usize) -> Ident {
    local(&format!("size_{size}"))
}

/// The constant that holds a variable's number of states or coordinates, if the user wrote that as a constant.
fn length_constant(variable: VariableId) -> Ident {
    format_ident!("__LENGTH_{variable}")
}

impl Emitter<'_> {
    /// The user's expressions are all in `data`, where they see the user's items. The impls come in a block within,
    /// which hides any of those items that is called as one of their parameters or locals is.
    fn assemble(&self, items: Vec<Item>, runtime: &TokenStream, data: TokenStream) -> TokenStream {
        let (public, impls): (Vec<_>, Vec<_>) = items.into_iter().map(|item| (item.public, item.impls)).unzip();
        let enums = self.enums();
        let public = adopted(quote!(#enums #(#public)*));
        let impls = adopted(quote!(#(#impls)*));
        let lengths = self.length_constants();
        let data = with_adopted_names(data, &self.names_bound_for_values());

        let bindings: Vec<_> = BINDINGS.split_whitespace().map(|name| format_ident!("{name}")).collect();
        let givens = self.givens().map(|given| &self.contents.variables[given].ident);
        let sights: Vec<_> = self.arrows().iter().flat_map(|arrow| self.policy_parameters(arrow)).flatten().collect();
        let bindable = bindable(bindings.iter().chain(givens).chain(&self.contents.edges).chain(&sights));
        quote! {
            #public

            const _: () = {
                use #runtime as __gpm;
                #lengths
                #data
                {
                    #bindable
                    #impls
                }
            };
        }
    }

    /// The sizes, params, indices and givens that values may read.
    fn names_bound_for_values(&self) -> HashSet<String> {
        let mut names: Vec<_> = self.contents.sizes.iter().map(|(_, name)| name).collect();
        names.extend(self.contents.params.iter().map(|param| &param.ident));
        let utilities = self.contents.decisions.iter().flat_map(|decisions| &decisions.utilities.slots);
        for slot in self.contents.slots.iter().chain(utilities) {
            names.extend(slot.mentions.iter().map(|(_, name)| name));
            names.extend(slot.computing().flat_map(|computing| &computing.reads.indices).map(|(name, _)| name));
        }
        names.into_iter().map(|name| name.unraw().to_string()).collect()
    }

    fn length_constants(&self) -> TokenStream {
        let constant = |variable: VariableId| match &self.contents.variables[variable].domain {
            Domain::OpenRange(length)
            | Domain::Vector(Length::Constant(length))
            | Domain::Matrix(Length::Constant(length))
            | Domain::Sparse(Length::Constant(length)) => {
                let name = length_constant(variable);
                Some(quote!(const #name: usize = #length;))
            }
            _ => None,
        };
        self.variables().filter_map(constant).collect()
    }

    /// An expression for the length of a vector or a `Sparse`, which is constant unless that is a size.
    fn length_of(&self, variable: VariableId, length: &Length) -> TokenStream {
        match length {
            Length::Fixed(count) => count.to_token_stream(),
            Length::Size(size) => size_local(*size).into_token_stream(),
            Length::Constant(_) => length_constant(variable).into_token_stream(),
        }
    }

    /// The model's items, and its static data.
    fn items(&self) -> (Vec<Item>, TokenStream) {
        let mut items = vec![
            self.model_type(),
            self.state(),
            self.partial_state(),
            self.params(),
            self.variable_enum(),
            self.learning(),
        ];
        items.extend(self.evidence());
        items.extend(self.marginals());
        items.extend(self.forecast());
        items.extend(self.sizes());
        items.extend(self.strategy());
        let (schema, blueprint) = (self.schema(), self.blueprint());
        let (size_numbers, limits) = (self.size_numbers(), self.limits());
        let compiled = self.compiled();
        (items, quote!(#schema #blueprint #size_numbers #limits #compiled))
    }

    /// Whether a variable is discrete and outside every plate, so that one state is its whole value.
    fn is_cell(&self, variable: VariableId) -> bool {
        self.contents.ir.variables[variable].is_cell()
    }

    /// Whether some variable is in a plate or is not discrete.
    fn has_columns(&self) -> bool {
        !self.contents.ir.axes.is_empty() || self.variables().any(|variable| !self.is_cell(variable))
    }

    /// Whether it has a `filter`.
    fn is_sequence(&self) -> bool {
        self.contents.ir.axes.len() == 1
    }

    /// The generated type with this suffix.
    fn named(&self, suffix: &str) -> Ident {
        format_ident!("{}{suffix}", self.model.name)
    }

    /// A variable's Rust type, or that of one of its cells.
    fn type_of(&self, variable: VariableId) -> TokenStream {
        match &self.contents.variables[variable].domain {
            Domain::Bool => quote!(bool),
            Domain::Range(_) | Domain::OpenRange(_) | Domain::Sized(_) | Domain::Broken => quote!(usize),
            Domain::Real | Domain::Vector(_) | Domain::Matrix(_) => quote!(f64),
            Domain::Count => quote!(u32),
            Domain::Sparse(_) => quote!(__crate::Sparse),
            Domain::Enum(index) => {
                let ident = &self.contents.enums[*index].ident;
                quote!(#ident)
            }
            Domain::User(path) => quote!(#path),
        }
    }

    /// An expression for a variable's number of states, which is constant unless that is a size.
    fn card_of(&self, variable: VariableId) -> TokenStream {
        match &self.contents.variables[variable].domain {
            Domain::OpenRange(_) => length_constant(variable).into_token_stream(),
            Domain::Sized(size) => size_local(*size).into_token_stream(),
            Domain::User(path) => quote_spanned!(generated(path.span())=> { <#path as __crate::Domain>::STATES.len() }),
            _ => {
                let card = number(self.contents.card(variable).unwrap_or(1));
                quote!(#card)
            }
        }
    }

    /// The further bound on a setter's finding, if an import reordered the variable's states.
    fn names_states(&self, variable: VariableId) -> Option<TokenStream> {
        self.contents.ir.variables[variable].is_reordered.then(|| quote!(+ __crate::NamesStates))
    }

    fn is_sized(&self, variable: VariableId) -> bool {
        matches!(self.contents.variables[variable].domain, Domain::Sized(_))
    }

    fn variables(&self) -> std::ops::Range<VariableId> {
        0..self.contents.variables.len()
    }

    /// Whether the evidence must always have it, which it need not for a decision.
    fn is_argument(&self, variable: VariableId) -> bool {
        let variable = &self.contents.ir.variables[variable];
        variable.given && !variable.is_decision
    }

    fn givens(&self) -> impl Iterator<Item = VariableId> {
        self.variables().filter(|&variable| self.is_argument(variable))
    }

    /// The declaration of a type that wraps `inner`.
    fn newtype(&self, name: &Ident, doc: &str, inner: &TokenStream) -> TokenStream {
        let visibility = &self.model.visibility;
        quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::cmp::PartialEq)]
            #visibility struct #name(#inner);
        }
    }

    /// Where a number for each state is stored.
    fn numbers_type(&self) -> TokenStream {
        let mut cells = self.variables().filter(|&variable| self.is_cell(variable));
        let total = cells.try_fold(0_usize, |total, variable| total.checked_add(self.contents.card(variable)?));
        match total.filter(|&total| total <= MOST_INLINE_STATES).map(number) {
            Some(total) => quote!([f64; #total]),
            None => quote!(__crate::__private::Shared<f64>),
        }
    }
}

/// `Deref`, `Display` and `Debug` for a type that wraps `inner`.
fn wrapper_impls(name: &Ident, inner: &TokenStream) -> TokenStream {
    let formats = [quote!(Display), quote!(Debug)];
    quote! {
        impl ::core::ops::Deref for #name {
            type Target = #inner;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        #(impl ::core::fmt::#formats for #name {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::#formats::fmt(&self.0, f)
            }
        })*
    }
}
