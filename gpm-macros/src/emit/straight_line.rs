//! A small model's universal plan as straight-line code, which needs no loop, no offset and no allocation.

use gpm_core::plan::{Circuit, Term};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::{Emitter, number};
use crate::circuit::small_circuit;

/// Sums in one function. LLVM's time grows faster than a function's length.
const SUMS_PER_STAGE: usize = 64;

/// The terms of each sum.
fn sums(circuit: &Circuit) -> Vec<&[Term]> {
    let widths = circuit.runs.iter().flat_map(|run| std::iter::repeat_n(run.width, run.count));
    let mut rest = circuit.terms.all();
    widths.filter_map(|width| rest.split_off(..width)).collect()
}

/// Gives each sum that outlives its stage a place in the array `kept`.
fn places(circuit: &Circuit, sums: &[&[Term]]) -> (Vec<Option<usize>>, usize) {
    let mut outlives = vec![false; sums.len()];
    let users = sums.iter().enumerate();
    let inputs =
        users.flat_map(|(user, terms)| terms.iter().flat_map(|term| term.factors()).map(move |input| (user, input)));
    let outputs = circuit.derivatives.iter().chain([&circuit.total]).map(|&output| (usize::MAX, output));
    for (user, at) in inputs.chain(outputs) {
        if let Some(sum) = usize::from(at).checked_sub(circuit.first_sum) {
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
    /// The `STRAIGHT_LINE` item of the `Model` impl, if the model is small.
    pub(super) fn straight_line(&self) -> Option<TokenStream> {
        let (ground, circuit) =
            (self.model.is_sound && self.contents.sizes.is_empty() && self.contents.ir.is_product_of_tables())
                .then(|| small_circuit(&self.contents.ir))??;
        let (sums, tables) = (sums(&circuit), Circuit::WEIGHTS + circuit.states);
        let (places, kept) = places(&circuit, &sums);
        let read = |at: u16, stage: usize| {
            let (array, index) = match usize::from(at).checked_sub(circuit.first_sum) {
                None if at == Circuit::ONE => return quote!(1.0),
                None if usize::from(at) < tables => (quote!(weights), number(usize::from(at) - Circuit::WEIGHTS)),
                None => (quote!(tables), number(usize::from(at) - tables)),
                Some(sum) => match places[sum].filter(|_| sum / SUMS_PER_STAGE != stage) {
                    Some(place) => (quote!(kept), number(place)),
                    None => return quote::ToTokens::into_token_stream(format_ident!("__sum_{sum}")),
                },
            };
            quote!(#array[#index])
        };

        let [entries, states, kept] = [ground.table_entries(), circuit.derivatives.len(), kept].map(number);
        let names: Vec<_> =
            (0..sums.len().div_ceil(SUMS_PER_STAGE)).map(|stage| format_ident!("stage{stage}")).collect();
        let inlining = if names.len() > 2 { quote!(#[inline(never)]) } else { quote!(#[inline]) };
        let stages = sums.chunks(SUMS_PER_STAGE).zip(&names).enumerate().map(|(stage, (sums, name))| {
            let statements = (stage * SUMS_PER_STAGE..).zip(sums).map(|(sum, terms)| {
                let terms = terms.iter().map(|term| match term.factors() {
                    [factor, Circuit::ONE] | [Circuit::ONE, factor] => read(factor, stage),
                    factors => {
                        let [x, y] = factors.map(|factor| read(factor, stage));
                        quote!(#x * #y)
                    }
                });
                let (local, place) = (format_ident!("__sum_{sum}"), places[sum].map(number).into_iter());
                quote!(let #local: f64 = #(#terms)+*; #(kept[#place] = #local;)*)
            });
            quote! {
                #inlining
                const fn #name<const LAZY: bool>(tables: &[f64; #entries], weights: &[f64; #states], kept: &mut [f64; #kept]) {
                    #(#statements)*
                }
            }
        });
        let derivatives = circuit.derivatives.iter().map(|&derivative| read(derivative, usize::MAX));
        let starts = ground.offsets[..ground.variables()].iter().copied().map(number);
        let cards = ground.cards.iter().copied().map(number);
        let (total, smallest) = (read(circuit.total, usize::MAX), Literal::f64_unsuffixed(circuit.smallest_safe_total));
        Some(quote! {
            const STRAIGHT_LINE: ::core::option::Option<__gpm::StraightLine> = {
                // The functions are generic so that they are compiled only if marginals are asked for.
                // They are `const` so that clippy does not ask for fused multiply-adds, which would change the bits.
                #(#stages)*

                #[inline(never)]
                fn passes<const LAZY: bool>(tables: &[f64], marginals: &mut [f64]) -> f64 {
                    let (tables, weights) = (__gpm::exactly::<#entries, _>(tables), __gpm::exactly::<#states, _>(marginals));
                    let mut kept = [0.0; #kept];
                    #(#names::<LAZY>(tables, weights, &mut kept);)*
                    let (total, derivatives): (f64, [f64; #states]) = (#total, [#(#derivatives),*]);
                    #(__gpm::settle::<#cards>(&mut marginals[#starts..], &derivatives[#starts..]);)*
                    total
                }

                ::core::option::Option::Some(__gpm::StraightLine { passes: passes::<true>, smallest_safe_total: #smallest })
            };
        })
    }
}
