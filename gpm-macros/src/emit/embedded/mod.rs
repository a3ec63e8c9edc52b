//! The items of a model that runs with no allocator. They are a part of those that it has with the feature `std`.

mod net;

use gpm_core::ir::Family;
use gpm_core::layout::statement;
use gpm_core::wording::Quoted;
use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use super::accessors::Answer;
use super::{Emitter, Item, docs_or};
use crate::lower::{Domain, Slot};
use crate::mistakes::mistake;

impl Emitter<'_> {
    /// Why it cannot run so.
    pub(super) fn obstacle(&self) -> Option<String> {
        let (contents, ir) = (self.contents, &self.contents.ir);
        let unknown = contents.unknowns();
        let is_hidden_count =
            |&id: &usize| matches!(contents.variables[id].domain, Domain::Count) && !ir.variables[id].given;
        let is_served = |factor: &&gpm_core::ir::Factor| match ir.family_of(factor) {
            _ if !factor.repeat.ties.is_empty() || !contents.slots[factor.slot].others.is_empty() => false,
            Family::Poisson if gpm_core::plates::has_real_parents(ir, factor) => false,
            Family::Normal | Family::DiagonalNormal | Family::Poisson => {
                !factor.scope.iter().rev().skip(1).any(is_hidden_count)
            }
            Family::Linear { .. } => false,
            family => family.is_tabular(),
        };
        let is_outside = |&id: &usize| {
            ir.variables[id].axes.len() != 1 || matches!(contents.variables[id].domain, Domain::Sparse(_))
        };
        if contents.decisions.is_some() {
            Some("it has a decision or a utility".to_owned())
        } else if !contents.sizes.is_empty() {
            Some("it has a `size`".to_owned())
        } else if !unknown.is_empty() {
            Some(format!("it has no values for {}", Quoted(&unknown)))
        } else if self.has_columns() && (ir.axes.len() != 1 || self.variables().any(|id| is_outside(&id))) {
            Some("it is neither discrete with no plate, nor a chain with every variable in its one plate".to_owned())
        } else if let Some(why) = contents.slots.iter().find_map(|slot| self.unwritable(slot)) {
            Some(why)
        } else {
            let unserved = ir.factors.iter().find(|factor| !is_served(factor))?;
            Some(format!("`{}` has no form without it", statement(ir, unserved)))
        }
    }

    /// Why the writer of such a model could not write a slot's values.
    fn unwritable(&self, slot: &Slot) -> Option<String> {
        let ir = &self.contents.ir;
        let factor = &ir.factors[slot.factor];
        let parents = slot.parents.leading().filter(|_| !ir.family_of(factor).is_tabular());
        let mut mentions = parents.chain(slot.reads.variables());
        if let Some(random) = mentions.find(|mention| !ir.variables[mention.variable].given) {
            let name = ir.name_of(random.variable);
            return Some(format!("a value mentions the random `{name}`, and does not only have it after `<-`"));
        }
        slot.has_precision.then(|| format!("`{}` has a `precision` in place of `cov`", statement(ir, factor)))
    }

    pub(super) fn embedded_items(&self) -> (Vec<Item>, TokenStream) {
        let (name, is_chain) = (&self.model.name, self.is_sequence());
        let planned = (self.model.is_sound && !self.contents.variables.is_empty())
            .then(|| self.obstacle().map_or_else(|| self.draft().map_err(|error| error.to_string()), Err));
        let Some(Ok(draft)) = planned else {
            let help = "without it, a model has all its values written, and is discrete or a chain of tables, normals and counts";
            let error = planned
                .and_then(Result::err)
                .map(|why| mistake(name.span(), format!("`{name}` needs the feature `std`: {why}"), help));
            let visibility = &self.model.visibility;
            let stub = Item { public: quote!(#visibility struct #name;), impls: TokenStream::new() };
            return (vec![stub], error.into_iter().map(syn::Error::into_compile_error).collect());
        };
        let [seen, belief] =
            if is_chain { ["Step", "Belief"] } else { ["Evidence", "Marginals"] }.map(|suffix| self.named(suffix));
        let docs = docs_or(&self.model.docs, "A probabilistic model.");
        let mut model = self.wrapper(name, &docs, &quote!(Parameters<{ #name::__LENGTHS.values }>));
        model.impls = if is_chain { self.embedded_filter() } else { self.embedded_queries() };
        model.impls.extend(quote! {
            impl #name {
                /// The model with the declared values.
                #[must_use]
                pub fn new() -> Self {
                    Self(__gpm::Parameters::new::<Self>())
                }
            }

            impl ::core::default::Default for #name {
                fn default() -> Self {
                    Self::new()
                }
            }
        });
        let items = [model, self.embedded_evidence(&seen), self.embedded_marginals(&belief)];
        (items.into_iter().chain((!is_chain).then(|| self.plain_state())).collect(), self.net(&draft))
    }

    fn wrapper(&self, name: &Ident, docs: &TokenStream, inner: &TokenStream) -> Item {
        let visibility = &self.model.visibility;
        let public = quote! {
            #docs
            #[derive(::core::clone::Clone, ::core::cmp::PartialEq, ::core::fmt::Debug)]
            #visibility struct #name(__crate::__private::embedded::#inner);
        };
        Item { public, impls: TokenStream::new() }
    }

    fn embedded_queries(&self) -> TokenStream {
        let [name, evidence, marginals, state] =
            ["", "Evidence", "Marginals", "State"].map(|suffix| self.named(suffix));
        let count = self.variables().len();
        let buffers = quote!(let (states, room) = (&mut [0; #count], &mut [0.0; #name::__LENGTHS.past + #name::__LENGTHS.forward]););
        let errors = quote!(#[doc = "\n\n# Errors\nIf the evidence is impossible or not valid, or a value of the model is not valid."]);
        let idents = self.idents();
        let ids = self.variables();
        quote! {
            impl #name {
                /// The exact posterior of every variable.
                #errors
                pub fn marginals(&self, seen: &#evidence) -> ::core::result::Result<#marginals, __crate::Error> {
                    let room = &mut [0.0; #name::__LENGTHS.past + #name::__LENGTHS.work];
                    self.0.marginals::<Self, _, _>(&seen.0, room).map(#marginals)
                }

                /// The most probable joint state.
                #errors
                pub fn map(&self, seen: &#evidence) -> ::core::result::Result<__crate::Best<#state>, __crate::Error> {
                    #buffers
                    self.0.map::<Self, _, _>(&seen.0, states, room, #state::from_indices)
                }

                /// An exact draw from the posterior.
                #errors
                pub fn sample(&self, seen: &#evidence, rng: &mut (impl __crate::rand::Rng + ?::core::marker::Sized)) -> ::core::result::Result<#state, __crate::Error> {
                    #buffers
                    self.0.sample::<Self, _>(&seen.0, states, room, rng).map(|()| #state::from_indices(states))
                }
            }

            impl #marginals {
                /// Each variable's most probable state.
                #[must_use]
                pub fn modes(&self) -> #state {
                    #state { #(#idents: self.0.typed(&__PLACES[#ids]).mode(),)* }
                }
            }
        }
    }

    fn embedded_filter(&self) -> TokenStream {
        let [name, step, belief] = ["", "Step", "Belief"].map(|suffix| self.named(suffix));
        quote! {
            impl #name {
                /// A filter before its first step.
                #[must_use]
                pub fn filter(&self) -> __gpm::Filter<Self> {
                    __gpm::Filter::new(self)
                }
            }

            impl __gpm::Sequence for #name {
                type Step = #step;
                type Belief = #belief;
                type Past = __gpm::Buffer<{ #name::__LENGTHS.past }>;
                type Cache = __gpm::Buffer<{ #name::__LENGTHS.cache }>;

                #[inline]
                fn advance(&self, turn: __gpm::Turn<'_, Self::Past, Self::Cache>, step: &#step) -> ::core::result::Result<(#belief, f64), __crate::Error> {
                    let marginals = self.0.advance::<Self, _, _, _, _>(turn, &step.0, &mut [0.0; #name::__LENGTHS.work])?;
                    let ln_score = marginals.ln_score;
                    ::core::result::Result::Ok((#belief(marginals), ln_score))
                }
            }
        }
    }

    fn embedded_evidence(&self, name: &Ident) -> Item {
        let (model, starts) = (&self.model.name, if self.is_sequence() { quote!(step) } else { quote!(evidence) });
        let docs = docs_or(&[], &format!("What is known. Start with [`{model}::{starts}`]."));
        let attributes = quote!(#docs #[must_use = "a setter returns the new evidence"]);
        let mut item = self.wrapper(name, &attributes, &quote!(Evidence<{ #model::__LENGTHS.frame }>));
        let setters = self.variables().map(|id| {
            let ident = &self.contents.variables[id].ident;
            let docs = self.docs_of(id);
            let kind = self.given_type(id);
            let card = self.card_of(id);
            let (bound, put) = if self.contents.ir.variables[id].is_discrete() {
                (quote!(__gpm::Finding::<#kind, #card>), quote!(put_finding::<#kind, #card>))
            } else {
                (quote!(__gpm::Reading::<#kind>), quote!(put_reading::<#kind>))
            };
            let names_states = self.names_states(id);
            let taken = if self.contents.ir.variables[id].given { kind } else { quote!(impl #bound #names_states) };
            quote! {
                #docs
                #[inline]
                pub fn #ident(mut self, finding: #taken) -> Self {
                    __crate::__private::embedded::Evidence::#put(&mut self.0, &__PLACES[#id], finding);
                    self
                }
            }
        });
        let (givens, kinds): (Vec<_>, Vec<_>) =
            self.givens().map(|given| (&self.contents.variables[given].ident, self.given_type(given))).unzip();
        item.impls = quote! {
            impl #model {
                /// Evidence that says nothing yet, apart from the givens.
                #[inline]
                pub fn #starts(#(#givens: #kinds),*) -> #name {
                    #name(__gpm::Evidence::nothing(__PLAN))#(.#givens(#givens))*
                }
            }

            impl #name { #(#setters)* }
        };
        item
    }

    fn embedded_marginals(&self, name: &Ident) -> Item {
        let model = &self.model.name;
        let docs = docs_or(&[], "The posterior of each variable.");
        let mut item = self.wrapper(name, &docs, &quote!(Marginals<{ #model::__LENGTHS.answer }>));
        let is_called = |id: usize, name: &str| self.contents.variables[id].ident == name;
        let accessors = self.variables().filter(|&id| !is_called(id, "modes")).map(|id| {
            let (answer, read) = match self.contents.variables[id].domain {
                Domain::Real | Domain::Count => (Answer::Scalar, quote!(scalar)),
                Domain::Vector(_) => (Answer::SliceAnd(quote!(__gpm::Matrix<'_>)), quote!(vector)),
                _ => (Answer::Marginal, quote!(typed)),
            };
            self.accessor(id, &answer, &quote!(self.0.#read(&__PLACES[#id])))
        });
        // A variable of this name hides it, as it does with `std`.
        let ln_score = self.variables().all(|id| !is_called(id, "ln_score")).then(|| {
            quote! {
                /// ln P(evidence) + ln Z. For a step, that is given the earlier steps.
                #[must_use]
                pub fn ln_score(&self) -> f64 {
                    self.0.ln_score
                }
            }
        });
        item.impls = quote!(impl #name { #ln_score #(#accessors)* });
        item
    }
}
