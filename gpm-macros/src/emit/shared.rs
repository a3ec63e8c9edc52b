//! `param`s: how they are declared to the run time, and the types that values and `…Params` see them as.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use super::schema::extent;
use super::{Emitter, number};
use crate::hygiene::bindable;
use crate::lower::{Length, Param, ParamType, Part, Slot, Stage};

/// The array type of a vector whose length is not a size.
fn array_type(length: &Length) -> Option<TokenStream> {
    match length {
        Length::Fixed(count) => Some(quote!([f64; #count])),
        Length::Constant(expr) => Some(quote!([f64; #expr])),
        Length::Size(_) => None,
    }
}

/// A param as a field of `…Params`.
pub(super) struct ParamField {
    pub kind: TokenStream,
    /// Its value, from the `ParamsReader` called `slots`.
    pub read: TokenStream,
    /// The method of `ParamsWriter` that writes it.
    pub method: TokenStream,
}

impl ParamField {
    pub fn of(id: usize, param: &Param) -> Self {
        match &param.kind {
            ParamType::Real | ParamType::Positive | ParamType::Probability => {
                Self { kind: quote!(f64), read: quote!(slots.params().number(#id)), method: quote!(number) }
            }
            ParamType::Vector(length) => match array_type(length) {
                Some(kind) => {
                    Self { kind, read: quote!(*__gpm::exactly(slots.params().vector(#id))), method: quote!(vector) }
                }
                None => Self {
                    kind: quote!(__crate::ndarray::Array1<f64>),
                    read: quote!(__crate::ndarray::arr1(slots.params().vector(#id))),
                    method: quote!(vector),
                },
            },
            ParamType::Covariance(_) => Self {
                kind: quote!(__crate::ndarray::Array2<f64>),
                read: quote!(__crate::ndarray::ArrayRef::to_owned(&slots.params().matrix(#id))),
                method: quote!(matrix),
            },
        }
    }
}

impl Emitter<'_> {
    /// The params that some slots' values mention at one stage.
    pub(super) fn params_read<'s>(&self, slots: impl IntoIterator<Item = &'s Slot>, stage: Stage) -> Vec<usize> {
        let mut read = Vec::new();
        for slot in slots {
            let parts = slot.parts.iter().filter(|part| self.contents.stage(slot, part) == stage);
            read.extend(parts.flat_map(Part::names).filter_map(|name| self.contents.param(&name)));
        }
        read.sort_unstable();
        read.dedup();
        read
    }

    /// Binds these params by their names. `source` is a `ParamValues`.
    pub(super) fn param_bindings(&self, params: &[usize], source: &TokenStream) -> TokenStream {
        let bindings = params.iter().map(|&id| {
            let Param { ident, kind, .. } = &self.contents.params[id];
            match kind {
                ParamType::Real | ParamType::Positive | ParamType::Probability => {
                    quote!(let #ident = #source.number(#id);)
                }
                ParamType::Vector(length) => match array_type(length) {
                    Some(array) => quote!(let #ident: #array = *__gpm::exactly(#source.vector(#id));),
                    None => quote!(let #ident = #source.vector(#id);),
                },
                ParamType::Covariance(_) => quote!(let #ident = &#source.matrix(#id);),
            }
        });
        let bindable = bindable(params.iter().map(|&id| &self.contents.params[id].ident));
        quote!(#bindable #(#bindings)*)
    }

    /// The value of `Source::params`.
    pub(super) fn declared_params(&self) -> TokenStream {
        if self.contents.params.is_empty() {
            return quote!(__gpm::DeclaredParams::NONE);
        }
        let list = self.contents.params.iter().map(|Param { ident, kind, .. }| {
            let kind = match kind {
                ParamType::Real => quote!(Real),
                ParamType::Positive => quote!(Positive),
                ParamType::Probability => quote!(Probability),
                ParamType::Vector(length) => {
                    let length = extent(length);
                    quote!(Vector(#length))
                }
                ParamType::Covariance(side) => {
                    let side = extent(side);
                    quote!(Covariance(#side))
                }
            };
            let name = ident.unraw().to_string();
            quote!((#name, __gpm::ParamType::#kind))
        });
        let slots = self.contents.slots.iter().enumerate();
        let computing = slots.filter(|(_, slot)| !self.params_read(slot.computing(), Stage::Computed).is_empty());
        let computing = computing.map(|(id, _)| number(id));
        quote!(__gpm::DeclaredParams { list: &[#(#list),*], derive: __derived_values, computing_slots: &[#(#computing),*] })
    }
}
