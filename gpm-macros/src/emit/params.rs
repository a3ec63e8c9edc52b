//! `…Params`, with a field for each slot and each param.

use gpm_core::ir::Family;
use gpm_core::layout::statement;
use gpm_core::plates::has_real_parents;
use proc_macro2::TokenStream;
use quote::quote;

use super::learning::serde_impls;
use super::shared::ParamField;
use super::{Emitter, Item, as_text, docs_or, number, variant_name};
use crate::lower::{Param, Slot};

/// The longest tuple that indexes a table.
const LONGEST_KEY: usize = 12;

fn table_type(keys: Vec<TokenStream>) -> TokenStream {
    let axes = number(keys.len());
    match keys.len() {
        1 => quote!(__crate::Table<#(#keys)*>),
        2..=LONGEST_KEY => quote!(__crate::Table<(#(#keys),*)>),
        _ => quote!(__crate::Table<[usize; #axes]>),
    }
}

impl Emitter<'_> {
    /// The slots that have parameters, each with its field's type and the method that reads and writes it.
    fn fields(&self) -> Vec<(usize, &Slot, TokenStream, TokenStream)> {
        let ir = &self.contents.ir;
        let slots = self.contents.slots.iter().enumerate().filter(|(_, slot)| slot.has_parameters());
        let fields = slots.map(|(id, slot)| {
            let (factor, family, copies) = (&ir.factors[slot.factor], ir.slots[id].family, ir.slots[id].untied.len());
            // Values that mention givens are computed for each instance, or else written out for each state of those.
            let selectors = slot.selectors;
            let scope = &factor.scope[factor.selectors - selectors..];
            let block = match (family, &slot.custom) {
                (Family::Table | Family::Energy | Family::Linear { .. }, _) => {
                    let states = scope.iter().filter(|&&variable| ir.variables[variable].is_discrete());
                    let keys = std::iter::repeat_n(quote!(usize), copies)
                        .chain(states.map(|&variable| self.type_of(variable)))
                        .chain(matches!(family, Family::Linear { .. }).then(|| quote!(usize)));
                    return (id, slot, table_type(keys.collect()), quote!(table));
                }
                (_, Some((path, _))) if self.model.is_sound => quote!(#path),
                (Family::Custom, _) => quote!(__crate::Poisson),
                (Family::Poisson, _) if has_real_parents(ir, factor) => quote!(__crate::PoissonRegression),
                (Family::LogLinear { .. }, _) => quote!(__crate::LogLinear),
                (Family::NoisyMin, _) => quote!(__crate::NoisyMax),
                _ => {
                    let name = variant_name(family);
                    quote!(__crate::#name)
                }
            };
            let is_list = copies + selectors > 0
                || (!family.is_tabular() && !crate::lower::choosers(family, scope, self.contents).is_empty());
            let method = if family.is_tabular() {
                quote!(table)
            } else if is_list {
                quote!(sets)
            } else {
                quote!(set)
            };
            (id, slot, if is_list { quote!(__crate::__private::std::vec::Vec<#block>) } else { block }, method)
        });
        fields.collect()
    }

    /// The items of the `Model` impl that convert to and from flat values.
    pub(super) fn params_conversions(&self) -> TokenStream {
        let (name, fields) = (self.named("Params"), self.fields());
        let reads = fields.iter().map(|(id, Slot { ident, .. }, _, method)| quote!(#ident: slots.#method(#id)));
        let writes =
            fields.iter().map(|(id, Slot { ident, .. }, _, method)| quote!(__gpm::ParamsWriter::#method(&mut slots, #id, &params.#ident);));
        let params = self.contents.params.iter().enumerate().map(|(id, param)| {
            let (ident, ParamField { read, method, .. }) = (&param.ident, ParamField::of(id, param));
            (quote!(#ident: #read), quote!(__gpm::ParamsWriter::#method(&mut slots, #id, &params.#ident);))
        });
        let (param_reads, param_writes): (Vec<_>, Vec<_>) = params.unzip();
        quote! {
            #[inline]
            fn params_of(network: &__crate::Network, values: &[f64]) -> #name {
                let slots = __gpm::ParamsReader::new(network, values);
                #name { #(#param_reads,)* #(#reads,)* }
            }

            #[inline]
            fn write_params(network: &__crate::Network, params: &#name, values: &mut [f64]) -> ::core::result::Result<(), __crate::Error> {
                let mut slots = __gpm::ParamsWriter::new(network, values);
                #(#param_writes)*
                #(#writes)*
                slots.finish(values)
            }
        }
    }

    pub(super) fn params(&self) -> Item {
        let visibility = &self.model.visibility;
        let model = &self.model.name;
        let name = self.named("Params");
        let ir = &self.contents.ir;
        let fields = self.fields().into_iter().map(|(_, Slot { ident, docs, factor, .. }, kind, _)| {
            let factor = &ir.factors[*factor];
            let what = if ir.family_of(factor) == Family::Energy { "energies" } else { "values" };
            let docs = docs_or(docs, &format!("The {what} of {}.", as_text(&statement(ir, factor))));
            quote!(#docs pub #ident: #kind)
        });
        let params = self.contents.params.iter().enumerate().map(|(id, param @ Param { ident, docs, .. })| {
            let docs = docs_or(docs, &format!("The param `{ident}`."));
            let kind = ParamField::of(id, param).kind;
            quote!(#docs pub #ident: #kind)
        });
        let mut doc = format!(
            "The values of each factor of [`{model}`]. A list has a set for each untied index and each state of the discrete \
             parents, the last changing fastest. A field that mentions a given or an index is a placeholder here, and is not read."
        );
        if !self.contents.params.is_empty() {
            doc += " One that mentions a param is worked out from it, so of that only the `_`s are read.";
        }
        let public = quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::cmp::PartialEq, ::core::fmt::Debug)]
            #visibility struct #name { #(#params,)* #(#fields,)* }
        };
        let (sizes, numbers) = self.sizes_argument();
        // Its fields' shapes must be known without the sizes.
        let serde = sizes.is_none().then(|| {
            let serialize = quote!(__gpm::serialize_params::<#model, _>(__BLUEPRINT.template(&[]), self, serializer));
            let deserialize = quote!(__gpm::deserialize_params::<#model, _>(__BLUEPRINT.template(&[]), deserializer));
            serde_impls(&name, &serialize, &deserialize)
        });
        let impls = quote! {
                    impl #model {
                        /// The model with these values.
                        ///
                        /// # Errors
                        /// If a field has the wrong shape, or a size or a value is not valid.
                        #[inline]
                        pub fn from_params(#sizes params: #name) -> ::core::result::Result<Self, __crate::Error> {
                            __BLUEPRINT.with_params(#numbers, &params)
                        }
                    }

                    #serde
        };
        Item { public, impls }
    }
}
