//! The plan of one row or one step, as constants that the Rust compiler lays out.

use gpm_core::ir::VariableId;
use gpm_core::step::{Component, Contraction, Draft, Finding, Instance, Plan, Slot, Span, Table, Term, Variable};
use proc_macro2::TokenStream;
use quote::quote;

use super::{Emitter, number, variant_name};
use crate::lower::Domain;

/// With the feature `std`, a larger model is planned at run time, if at all, which keeps its expansion small.
const MOST_VARIABLES: usize = 48;
const MOST_FIRST_STEPS: usize = 12;
const MOST_CONTRACTIONS: usize = 256;
/// The step of a model with more variables takes too long for a call to matter.
const MOST_INLINED: usize = 4;

/// A field of a plan, as an expression.
trait Quoted {
    fn quoted(&self) -> TokenStream;
}

impl Quoted for usize {
    fn quoted(&self) -> TokenStream {
        let number = number(*self);
        if *self == Self::MAX { quote!(usize::MAX) } else { quote!(#number) }
    }
}

impl Quoted for isize {
    fn quoted(&self) -> TokenStream {
        quote!(#self)
    }
}

impl Quoted for bool {
    fn quoted(&self) -> TokenStream {
        quote!(#self)
    }
}

impl Quoted for Option<usize> {
    fn quoted(&self) -> TokenStream {
        match self.map(number) {
            Some(number) => quote!(::core::option::Option::Some(#number)),
            None => quote!(::core::option::Option::None),
        }
    }
}

impl Quoted for Span {
    fn quoted(&self) -> TokenStream {
        let [start, len] = [self.start, self.len].map(number);
        quote!(__gpm::step::Span { start: #start, len: #len })
    }
}

impl Quoted for [usize; 3] {
    fn quoted(&self) -> TokenStream {
        let numbers = self.map(number);
        quote!([#(#numbers),*])
    }
}

/// The literal of a struct: these fields as the item has them, and then any more.
macro_rules! literal {
    ($item:expr => $name:ident { $($field:ident),* } $(; $more:expr)?) => {{
        let $name { $($field,)* .. } = $item;
        let fields = [$({
            let value = $field.quoted();
            quote!($field: #value)
        }),*];
        let more: &[TokenStream] = &[$($more)?];
        quote!(__gpm::step::$name { #(#fields,)* #(#more)* })
    }};
}

impl Emitter<'_> {
    /// The number of its coordinates; 0 if it is discrete.
    fn coordinates_of(&self, variable: VariableId) -> TokenStream {
        match &self.contents.variables[variable].domain {
            Domain::Vector(length) => self.length_of(variable, length),
            Domain::Real | Domain::Count => quote!(1),
            _ => quote!(0),
        }
    }

    pub(super) fn draft(&self) -> Result<Draft, gpm_core::Error> {
        let is_computed: Vec<_> = self.contents.slots.iter().map(|slot| slot.computing().next().is_some()).collect();
        gpm_core::step::plan(&self.contents.ir, &is_computed)
    }

    /// With the feature `std`: the plan of a small model that has no sizes, and is no product of tables.
    pub(super) fn small_draft(&self) -> Option<Draft> {
        let is_small = self.may_have_steps()
            && self.contents.sizes.is_empty()
            && gpm_core::step::is_modest(&self.contents.ir, MOST_VARIABLES, MOST_FIRST_STEPS);
        is_small.then(|| self.draft().ok())?.filter(|draft| draft.contractions.len() <= MOST_CONTRACTIONS)
    }

    /// For setters and accessors. Those of a planned model shrink to a few moves, but only once they are inlined.
    pub(super) fn inlining(&self) -> TokenStream {
        if self.draft.is_some() { quote!(#[inline(always)]) } else { quote!(#[inline]) }
    }

    pub(super) fn may_have_steps(&self) -> bool {
        self.model.is_sound && self.has_columns() && self.contents.ir.axes.len() <= 1
    }

    /// The constant `__PLAN`, a `&Net`.
    pub(super) fn plan(&self, draft: &Draft, most_tabulated: &TokenStream) -> TokenStream {
        let variables = draft.variables.iter().enumerate().map(|(id, variable)| {
            let card = if self.contents.ir.variables[id].is_discrete() { self.card_of(id) } else { quote!(0) };
            let width = self.coordinates_of(id);
            let sizes = quote!(card: #card, width: #width, ..__gpm::step::Variable::BLANK);
            literal!(variable => Variable { is_vector, given_steps }; sizes)
        });
        let slots = draft.slots.iter().enumerate().map(|(id, slot)| {
            let (family, role) = (self.family(id), variant_name(slot.role));
            let kind = quote!(family: #family, role: __gpm::ir::Role::#role, ..__gpm::step::Slot::BLANK);
            literal!(slot => Slot { nodes, reals, selectors, is_opaque, is_computed }; kind)
        });
        let tables = draft.tables.iter();
        let tables =
            tables.map(|table| literal!(table => Table { nodes, slot, child }; quote!(..__gpm::step::Table::BLANK)));
        let contractions = draft.contractions.iter().map(|contraction| {
            literal!(contraction => Contraction { tables, nodes, pin, summed }; quote!(..__gpm::step::Contraction::BLANK))
        });
        let components = draft.components.iter().map(|component| {
            let rest = quote!(..__gpm::step::Component::BLANK);
            literal!(component => Component { terms, state, forgotten, leaves, table, derivative, is_single, is_constant }; rest)
        });
        let findings = draft.findings.iter();
        let findings =
            findings.map(|finding| literal!(finding => Finding { variable, weights, derivative, is_pinned }));
        let terms = draft.terms.iter().map(|term| literal!(term => Term { slot, child, nodes, parents, is_aligned }));
        let instances =
            draft.instances.iter().map(|instance| literal!(instance => Instance { factor, slot, scope, offset }));
        let plans = draft.plans.iter().map(|plan| {
            literal!(plan => Plan {
                instances, findings, components, tables, forward, backward, smoothing, carried, carried_derivative, root, seed
            })
        });

        let (nodes, count) = (draft.nodes.iter().copied().map(number), number(draft.nodes.len()));
        let lengths =
            [variables.len(), slots.len(), nodes.len(), tables.len(), contractions.len(), components.len()].map(number);
        let has_plate = draft.has_plate;
        quote! {
            const __ARRAYS: &__gpm::step::Arrays<#(#lengths),*> = &__gpm::step::Arrays {
                variables: [#(#variables),*],
                slots: [#(#slots),*],
                nodes: [#(#nodes),*],
                cards: [0; #count],
                tables: [#(#tables),*],
                contractions: [#(#contractions),*],
                components: [#(#components),*],
                findings: &[#(#findings),*],
                terms: &[#(#terms),*],
                instances: &[#(#instances),*],
                plans: &[#(#plans),*],
                has_plate: #has_plate,
                lengths: __gpm::step::Lengths::NONE,
            }
            .laid_out(#most_tabulated);
            const __PLAN: &__gpm::step::Net = &__ARRAYS.net();
        }
    }

    /// With the feature `std`: any plan, the lengths that the model's types take from it, and the impl of `Compiled`.
    pub(super) fn compiled(&self) -> TokenStream {
        let (name, may_have_steps) = (&self.model.name, self.may_have_steps());
        let Some(draft) = &self.draft else {
            return quote! {
                impl __gpm::step::Compiled for #name {
                    const MAY_HAVE_STEPS: bool = #may_have_steps;
                    const SCHEMA: ::core::option::Option<&'static __gpm::Schema> = ::core::option::Option::Some(&__SCHEMA);
                }
            };
        };
        let count = self.variables().len();
        let plan = self.plan(draft, &quote!(__gpm::step::MOST_TABULATED));
        let in_caller = (count <= MOST_INLINED).then(|| {
            quote! {
                #[cfg_attr(not(debug_assertions), inline(always))]
                fn in_caller<__T>(__run: impl ::core::ops::FnOnce() -> __T) -> __T {
                    __run()
                }
            }
        });
        quote! {
            #plan

            impl #name {
                const __EVIDENCE_LEN: usize = __gpm::step::inline_room(&__SCHEMA, #count).start;
                const __ANSWER_LEN: usize = __PLAN.lengths.answer;
            }

            impl __gpm::step::Compiled for #name {
                const NET: &'static __gpm::step::Net = __gpm::step::accepted(__PLAN);
                const SCHEMA: ::core::option::Option<&'static __gpm::Schema> = ::core::option::Option::Some(&__SCHEMA);

                #[inline(always)]
                fn with_stack<__T>(__run: impl ::core::ops::FnOnce(&mut [f64]) -> __T) -> __T {
                    __run(&mut [0.0; __gpm::step::stack_len(__PLAN)])
                }

                #[inline(always)]
                fn with_frame<__T>(__run: impl ::core::ops::FnOnce(&mut [f64]) -> __T) -> __T {
                    __run(&mut [0.0; __gpm::step::frame_len(__PLAN)])
                }

                #in_caller
            }
        }
    }

    /// Where the numbers of some evidence are stored: that of one element, or of all.
    pub(super) fn evidence_numbers(&self, is_step: bool) -> TokenStream {
        match &self.draft {
            Some(draft) if is_step == draft.has_plate => self.room(&quote!(__EVIDENCE_LEN), &quote!(Seen)),
            _ if self.may_have_steps() => quote!(__crate::__private::std::vec::Vec<f64>),
            _ => self.numbers_type(),
        }
    }

    /// The same for marginals.
    pub(super) fn answer_numbers(&self, is_step: bool) -> TokenStream {
        match &self.draft {
            Some(draft) if is_step == draft.has_plate => self.room(&quote!(__ANSWER_LEN), &quote!(Answer)),
            _ if self.may_have_steps() => quote!(__crate::__private::Shared<f64>),
            _ => self.numbers_type(),
        }
    }

    fn room(&self, length: &TokenStream, choice: &TokenStream) -> TokenStream {
        let name = &self.model.name;
        let is_inline = quote!({ #name::#length <= __crate::__private::MOST_INLINE });
        quote!(<__crate::__private::Room<{ #name::#length }, #is_inline> as __crate::__private::Stored>::#choice)
    }
}
