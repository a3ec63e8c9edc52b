//! The IR as static data.

use gpm_core::ir::{Axis, EdgeSet, Factor, Family, Guard, Index, Lookup, Repeat, States, Variable, VariableId};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

use super::values::width_of;
use super::{Emitter, number, variant_name};
use crate::lower::{Domain, Length};

fn list(items: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let items = items.into_iter();
    quote!(__crate::List::Static(&[#(#items),*]))
}

fn numbers(numbers: &[usize]) -> TokenStream {
    list(numbers.iter().map(|number| quote!(#number)))
}

fn text(text: &str) -> TokenStream {
    quote!(__crate::Text::Static(#text))
}

fn indices(indices: &[Index]) -> TokenStream {
    list(indices.iter().map(|index| match index {
        Index::Offset(axis, offset) => quote!(__gpm::ir::Index::Offset(#axis, #offset)),
        Index::At(position) => quote!(__gpm::ir::Index::At(#position)),
        Index::End(set, end) => quote!(__gpm::ir::Index::End(#set, #end)),
        Index::Lookup(id) => quote!(__gpm::ir::Index::Lookup(#id)),
    }))
}

pub(super) fn extent(length: &Length) -> TokenStream {
    match length {
        Length::Fixed(count) => quote!(__gpm::ir::Extent::Fixed(#count)),
        Length::Constant(expr) => quote!(__gpm::ir::Extent::Fixed(#expr)),
        Length::Size(size) => quote!(__gpm::ir::Extent::Size(#size)),
    }
}

fn guard(guard: &Guard) -> TokenStream {
    match guard {
        Guard::Exists(parent, access) => {
            let access = indices(access);
            quote!(__gpm::ir::Guard::Exists(#parent, #access))
        }
        Guard::Reached(set, end) => quote!(__gpm::ir::Guard::Reached(#set, #end)),
        Guard::Written(constants) => {
            let constants = indices(constants);
            quote!(__gpm::ir::Guard::Written(#constants))
        }
    }
}

// A network may have thousands of variables, factors and slots, so one that is in no plate is written as a short call.
pub(super) fn factor(factor: &Factor) -> TokenStream {
    let Factor { role, scope, selectors, slot, repeat } = factor;
    let role = variant_name(role);
    if *repeat == Repeat::ONCE {
        let scope = scope.iter().copied().map(number);
        let [selectors, slot] = [*selectors, *slot].map(number);
        return quote!(__gpm::factor(__gpm::ir::Role::#role, &[#(#scope),*], #selectors, #slot));
    }
    let scope = numbers(scope);
    let axes = numbers(&repeat.axes);
    let accesses = list(repeat.accesses.iter().map(|access| indices(access)));
    let unless = list(repeat.unless.iter().map(guard));
    let ties = indices(&repeat.ties);
    quote!(__gpm::ir::Factor {
        role: __gpm::ir::Role::#role,
        scope: #scope,
        selectors: #selectors,
        slot: #slot,
        repeat: __gpm::ir::Repeat { axes: #axes, accesses: #accesses, unless: #unless, ties: #ties },
    })
}

fn axis((axis, bound): (&Axis, &Option<Length>)) -> TokenStream {
    let (name, wraps) = (text(&axis.name), axis.wraps);
    let bound = bound.as_ref().map(extent).map_or(quote!(None), |bound| quote!(Some(#bound)));
    let per = axis.per.map_or(quote!(None), |outer| quote!(Some(#outer)));
    quote!(__gpm::ir::Axis { name: #name, bound: ::core::option::Option::#bound, wraps: #wraps, per: ::core::option::Option::#per })
}

fn lookup(Lookup { variable, access }: &Lookup) -> TokenStream {
    let access = indices(access);
    quote!(__gpm::ir::Lookup { variable: #variable, access: #access })
}

fn edge_set(set: &EdgeSet) -> TokenStream {
    let EdgeSet { name, axis, pairs, ends } = set;
    let (name, ends) = (text(name), ends.iter().map(|end| text(end)));
    quote!(__gpm::ir::EdgeSet { name: #name, axis: #axis, pairs: #pairs, ends: [#(#ends),*] })
}

impl Emitter<'_> {
    pub(super) fn schema(&self) -> TokenStream {
        let ir = &self.contents.ir;
        let name = text(&ir.name);
        let variables = list(self.variables().map(|variable| self.variable(variable)));
        let factors = list(ir.factors.iter().map(factor));
        let slots = list((0..ir.slots.len()).map(|slot| self.slot_entry(slot)));
        let sizes = list(self.contents.size_names().iter().map(|name| text(name)));
        let axes = list(ir.axes.iter().zip(&self.contents.bounds).map(axis));
        let edge_sets = list(ir.edge_sets.iter().map(edge_set));
        let lookups = list(ir.lookups.iter().map(lookup));
        let alphabetical = ir.alphabetical().into_iter().map(number);

        let has_entries = |variable| self.is_cell(variable) && !self.is_sized(variable);
        let entries = |variable| if has_entries(variable) { self.card_of(variable) } else { quote!(0) };
        let entries = self.variables().filter(|_| self.model.is_sound).map(entries);
        let (offsets, size_limits) = (number(ir.variables.len() + 1), self.size_limits());
        quote! {
            static __OFFSETS: [usize; #offsets] = __gpm::state_offsets(&[#(#entries),*]);
            static __SCHEMA: __gpm::Schema = __gpm::Schema {
                model: __gpm::ir::Model { name: #name, variables: #variables, factors: #factors, slots: #slots, sizes: #sizes, axes: #axes, edge_sets: #edge_sets, lookups: #lookups },
                offsets: __crate::List::Static(&__OFFSETS),
                alphabetical: __crate::List::Static(&[#(#alphabetical),*]),
            };
            #size_limits
        }
    }

    fn variable(&self, id: VariableId) -> TokenStream {
        let Variable { name, given, is_decision, axes, given_first, is_reordered, .. } =
            &self.contents.ir.variables[id];
        if self.is_cell(id) && !self.is_sized(id) {
            let (name, states) = (&**name, self.states(id));
            return match is_decision {
                true => quote!(__gpm::decision(#name, #states, #is_reordered)),
                false => quote!(__gpm::variable(#name, #states, #given, #is_reordered)),
            };
        }
        let (name, kind, axes) = (text(name), self.kind(id), numbers(axes));
        quote!(__gpm::ir::Variable { name: #name, kind: __gpm::ir::Kind::#kind, given: #given, is_decision: #is_decision, axes: #axes, given_first: #given_first, is_reordered: #is_reordered })
    }

    fn slot_entry(&self, id: usize) -> TokenStream {
        let (slot, family) = (&self.contents.ir.slots[id], self.family(id));
        if slot.untied.is_empty() {
            let name = &*slot.name;
            return quote!(__gpm::slot(#name, #family));
        }
        let (name, untied) = (text(&slot.name), numbers(&slot.untied));
        quote!(__gpm::ir::Slot { name: #name, family: #family, untied: #untied })
    }

    fn kind(&self, variable: usize) -> TokenStream {
        match &self.contents.variables[variable].domain {
            Domain::Real => quote!(Real),
            Domain::Count => quote!(Count),
            Domain::Vector(length) => {
                let length = extent(length);
                quote!(Vector(#length))
            }
            Domain::Matrix(side) => {
                let side = extent(side);
                quote!(Matrix(#side))
            }
            Domain::Sparse(length) => {
                let length = extent(length);
                quote!(Sparse(#length))
            }
            Domain::Sized(size) => quote!(Discrete(__gpm::ir::States::Numbered(__gpm::ir::Extent::Size(#size)))),
            _ => {
                let states = self.states(variable);
                quote!(Discrete(#states))
            }
        }
    }

    pub(super) fn states(&self, variable: VariableId) -> TokenStream {
        match (&self.contents.variables[variable].domain, self.contents.ir.variables[variable].states()) {
            // An imported `bool` keeps the file's spelling of its states.
            (Domain::Bool, States::Named(names)) => quote!(__gpm::ir::States::Listed(&[#(#names),*])),
            (Domain::Enum(_), States::Named(names)) if names.is_empty() => quote!(__gpm::ir::States::Listed(&[])),
            (Domain::Bool | Domain::Enum(_) | Domain::User(_), _) => {
                let kind = self.type_of(variable);
                let names = quote_spanned!(kind.span()=> <#kind as __crate::Domain>::STATES);
                quote!(__gpm::ir::States::Listed(#names))
            }
            _ => {
                let card = self.card_of(variable);
                quote!(__gpm::ir::States::Numbered(__gpm::ir::Extent::Fixed(#card)))
            }
        }
    }

    pub(super) fn family(&self, slot: usize) -> TokenStream {
        let (width, family) = (width_of(slot), self.contents.ir.slots[slot].family);
        let variant = match family {
            Family::LogLinear { .. } => quote!(LogLinear { features: #width }),
            Family::Linear { .. } => quote!(Linear { inputs: 0 }),
            plain => variant_name(plain).into_token_stream(),
        };
        quote!(__gpm::ir::Family::#variant)
    }

    /// The limits that the macro could not check, for want of a number of states.
    pub(super) fn size_limits(&self) -> TokenStream {
        let (ir, is_open) = (&self.contents.ir, |&variable: &VariableId| {
            self.contents.card(variable).is_none() && !self.is_sized(variable)
        });
        let states = self.variables().filter(is_open).map(|variable| {
            let (card, ident) = (self.card_of(variable), &self.contents.variables[variable].ident);
            let message = format!("`{ident}` must have from 1 to {} states", gpm_core::limits::STATES);
            quote_spanned!(ident.span()=> const _: () = ::core::assert!(::core::matches!(#card, 1..=__crate::limits::STATES), #message);)
        });
        let is_table = |factor: &&gpm_core::ir::Factor| {
            matches!(ir.family_of(factor), Family::Table | Family::Energy | Family::LogLinear { .. })
        };
        let has_only_tables = !self.has_columns() && self.contents.sizes.is_empty();
        let open_tables = ir.factors.iter().filter(is_table).filter(|factor| factor.scope.iter().any(is_open));
        let tables = open_tables.filter(|_| has_only_tables).map(|factor| {
            let cards = factor.scope.iter().map(|&variable| self.card_of(variable));
            let statement = gpm_core::layout::statement(ir, factor);
            let message = format!("`{statement}` is over the limit of {} values", gpm_core::limits::PARAMETERS);
            quote!(
                const _: () =
                    ::core::assert!(1_usize #(.saturating_mul(#cards))* <= __crate::limits::PARAMETERS, #message);
            )
        });
        states.chain(tables).collect()
    }
}
