//! A small model's universal plan as straight-line code, which needs no loop, no offset and no allocation.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::{Emitter, number};
use crate::circuit::{Circuit, Value};

/// Sums in one function. LLVM's time grows faster than a function's length.
const SUMS_PER_STAGE: usize = 64;

/// Gives each sum that outlives its stage a place in the array `kept`.
fn places(circuit: &Circuit) -> (Vec<Option<usize>>, usize) {
    let mut outlives = vec![false; circuit.sums.len()];
    let inputs = circuit
        .sums
        .iter()
        .enumerate()
        .flat_map(|(user, terms)| terms.iter().flatten().map(move |input| (user, input)));
    let outputs = circuit.derivatives.iter().chain([&circuit.total]).map(|output| (usize::MAX, output));
    for (user, &value) in inputs.chain(outputs) {
        if let Value::Sum(sum) = value {
            outlives[sum] |= sum / SUMS_PER_STAGE != user / SUMS_PER_STAGE;
        }
    }
    let mut count = 0;
    let next = |outlives: bool| {
        count += usize::from(outlives);
        outlives.then(|| count - 1)
    };
    (outlives.into_iter().map(next).collect(), count)
}

impl Emitter<'_> {
    /// The `UNROLLED` item of the `Model` impl, if the model is small.
    pub(super) fn unrolled(&self) -> Option<TokenStream> {
        let circuit = self.model.is_sound.then(|| Circuit::of(&self.contents.ir))??;
        let (places, kept) = places(&circuit);
        let read = |value: Value, stage: usize| {
            let (array, index) = match value {
                Value::One => return quote!(1.0),
                Value::Table(index) => (quote!(tables), number(index)),
                Value::Weight(index) => (quote!(weights), number(index)),
                Value::Sum(sum) => match places[sum].filter(|_| sum / SUMS_PER_STAGE != stage) {
                    Some(place) => (quote!(kept), number(place)),
                    None => return quote::ToTokens::into_token_stream(format_ident!("s{sum}")),
                },
            };
            quote!(#array[#index])
        };

        let [entries, states, kept] = [circuit.table_entries, circuit.derivatives.len(), kept].map(number);
        let names: Vec<_> =
            (0..circuit.sums.len().div_ceil(SUMS_PER_STAGE)).map(|stage| format_ident!("stage{stage}")).collect();
        let stages = circuit.sums.chunks(SUMS_PER_STAGE).zip(&names).enumerate().map(|(stage, (sums, name))| {
            let statements = (stage * SUMS_PER_STAGE..).zip(sums).map(|(sum, terms)| {
                let terms = terms.iter().map(|term| match term.map(|factor| read(factor, stage)) {
                    [factor, _] if term[1] == Value::One => factor,
                    [_, factor] if term[0] == Value::One => factor,
                    [x, y] => quote!(#x * #y),
                });
                let (local, place) = (format_ident!("s{sum}"), places[sum].map(number).into_iter());
                quote!(let #local: f64 = #(#terms)+*; #(kept[#place] = #local;)*)
            });
            quote! {
                #[inline(never)]
                fn #name<const LAZY: bool>(tables: &[f64; #entries], weights: &[f64; #states], kept: &mut [f64; #kept]) {
                    #(#statements)*
                }
            }
        });
        let derivatives = circuit.derivatives.iter().map(|&derivative| read(derivative, usize::MAX));
        let (total, smallest) = (read(circuit.total, usize::MAX), Literal::f64_unsuffixed(circuit.smallest_safe_total));
        Some(quote! {
            #[allow(unused)]
            const UNROLLED: ::core::option::Option<__gpm::Unrolled> = {
                // The functions are generic so that they are compiled only if marginals are asked for.
                #(#stages)*

                #[inline(never)]
                fn passes<const LAZY: bool>(tables: &[f64], marginals: &mut [f64]) -> f64 {
                    let (tables, weights) = (__gpm::exactly::<#entries, _>(tables), __gpm::exactly::<#states, _>(marginals));
                    let mut kept = [0.0; #kept];
                    #(#names::<LAZY>(tables, weights, &mut kept);)*
                    let (total, derivatives): (f64, [f64; #states]) = (#total, [#(#derivatives),*]);
                    __gpm::multiply(marginals, &derivatives);
                    total
                }

                ::core::option::Option::Some(__gpm::Unrolled { passes: passes::<true>, smallest_safe_total: #smallest })
            };
        })
    }
}
