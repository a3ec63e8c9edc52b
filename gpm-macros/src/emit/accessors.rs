//! The method that gives one variable's posterior.

use gpm_core::ir::VariableId;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;

use super::Emitter;

/// Methods that every type has and that take `self`. Rust finds them before any method that takes `&self`.
const CONVERSIONS: [&str; 2] = ["into", "try_into"];

/// What an accessor gives.
pub enum Answer {
    Marginal,
    /// The moments of one number.
    Scalar,
    /// A view with this many axes.
    Probabilities(usize),
    /// Views with these numbers of axes.
    Moments {
        mean: usize,
        cov: usize,
    },
    /// A mean that is a slice, and a covariance of this type.
    SliceAnd(TokenStream),
    /// Any other type, which has no owned form.
    Other(TokenStream),
}

/// The plates of a variable, as its arrays have them.
#[derive(Clone, Copy, Default)]
pub struct Plates {
    /// The axes of the flat array, in which a ragged plate shares one with the plate that it is `per`.
    pub axes: usize,
    pub ragged: usize,
}

impl Plates {
    fn cut(self, flat: TokenStream) -> TokenStream {
        (0..self.ragged).fold(flat, |inner, _| quote!(__crate::Ragged<#inner>))
    }

    /// The type of an array of `kind`s, with `further` axes after the plates.
    pub fn array(self, further: usize, kind: &TokenStream) -> TokenStream {
        let name = format_ident!("Array{}", (self.axes + further).min(6));
        self.cut(quote!(__crate::ndarray::#name<#kind>))
    }

    /// The same for a view of numbers.
    pub fn view(self, further: usize) -> TokenStream {
        self.cut(view(self.axes + further))
    }
}

/// An answer that does not borrow the marginals.
struct OwnedAnswer {
    kind: TokenStream,
    read: TokenStream,
}

pub fn view(axes: usize) -> TokenStream {
    let name = format_ident!("ArrayView{}", axes.min(6));
    quote!(__crate::ndarray::#name<'_, f64>)
}

fn array(axes: usize) -> TokenStream {
    let name = format_ident!("Array{}", axes.min(6));
    quote!(__crate::ndarray::#name<f64>)
}

impl Emitter<'_> {
    pub(super) fn plates_of(&self, variable: VariableId) -> Plates {
        let ir = &self.contents.ir;
        let axes = &ir.variables[variable].axes;
        let ragged = axes.iter().skip(1).filter(|&&axis| ir.axes[axis].per.is_some()).count();
        Plates { axes: axes.len() - ragged, ragged }
    }

    /// `read` gets the answer from `self`.
    pub(super) fn accessor(&self, variable: VariableId, answer: &Answer, read: &TokenStream) -> TokenStream {
        let (ident, docs) = (&self.contents.variables[variable].ident, self.docs_of(variable));
        let returned = self.answer_type(variable, answer);
        let inline = self.inlining();
        let borrowing = |name| quote!(#docs #inline #[must_use] pub fn #name(&self) -> #returned { #read });

        let is_conversion = CONVERSIONS.iter().any(|name| ident.unraw() == name);
        let other_name = format_ident!("{ident}_");
        let is_free = || self.contents.variables.iter().all(|other| other.ident != other_name);
        if is_conversion && matches!(answer, Answer::Other(_)) && is_free() {
            return borrowing(other_name);
        }
        let Some(OwnedAnswer { kind, read }) = is_conversion.then(|| self.owned(variable, answer, read)).flatten()
        else {
            return borrowing(ident.clone());
        };
        let borrowing = is_free().then(|| borrowing(other_name));
        quote!(#docs #[must_use] pub fn #ident(self) -> #kind { #read } #borrowing)
    }

    pub(super) fn answer_type(&self, variable: VariableId, answer: &Answer) -> TokenStream {
        match answer {
            Answer::Marginal => {
                let kind = self.type_of(variable);
                quote!(__crate::Marginal<'_, #kind>)
            }
            Answer::Scalar => quote!(__crate::Moments<f64, f64>),
            Answer::Probabilities(axes) => view(*axes),
            Answer::Moments { mean, cov } => {
                let (mean, cov) = (view(*mean), view(*cov));
                quote!(__crate::Moments<#mean, #cov>)
            }
            Answer::SliceAnd(cov) => quote!(__crate::Moments<&[f64], #cov>),
            Answer::Other(kind) => kind.clone(),
        }
    }

    fn owned(&self, variable: VariableId, answer: &Answer, read: &TokenStream) -> Option<OwnedAnswer> {
        Some(match answer {
            Answer::Marginal => {
                let (kind, card) = (self.type_of(variable), self.card_of(variable));
                let numbers = match self.is_sized(variable) {
                    true => quote!(__crate::__private::std::vec::Vec<f64>),
                    false => quote!([f64; #card]),
                };
                OwnedAnswer {
                    kind: quote!(__crate::OwnedMarginal<#kind, #numbers>),
                    read: quote!(__crate::OwnedMarginal::of(#read)),
                }
            }
            Answer::Scalar => OwnedAnswer { kind: self.answer_type(variable, answer), read: read.clone() },
            Answer::Probabilities(axes) => OwnedAnswer { kind: array(*axes), read: quote!(#read.to_owned()) },
            Answer::Moments { mean, cov } => {
                let (mean, cov) = (array(*mean), array(*cov));
                OwnedAnswer { kind: quote!(__crate::Moments<#mean, #cov>), read: quote!(__gpm::owned_moments(#read)) }
            }
            Answer::SliceAnd(_) | Answer::Other(_) => return None,
        })
    }
}
