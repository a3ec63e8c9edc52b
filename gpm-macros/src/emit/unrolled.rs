//! A small model's universal plan as straight-line code, which needs no loop, no offset and no buffer.

use std::collections::BTreeMap;

use gpm_core::ground::Ground;
use gpm_core::layout::Layout;
use gpm_core::plan::{Outline, Plan, Task};
use gpm_core::program::WEIGHTS;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::{Emitter, number};

/// Above this many multiplications in the forward pass, rustc takes seconds and the gain is small.
const MOST_WORK: f64 = 1600.0;

/// What a number of the plan's memory holds.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    One,
    Table(usize),
    Weight(usize),
    Local(usize),
}

impl quote::ToTokens for Value {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match *self {
            Self::One => quote!(1.0),
            Self::Table(index) => {
                let index = number(index);
                quote!(tables[#index])
            }
            Self::Weight(index) => format_ident!("w{index}").into_token_stream(),
            Self::Local(index) => format_ident!("t{index}").into_token_stream(),
        });
    }
}

impl Emitter<'_> {
    fn small_plan(&self) -> Option<(Ground, Plan)> {
        let ir = &self.contents.ir;
        if !self.model.is_sound || !ir.sizes.is_empty() || ir.variables.len() as f64 > MOST_WORK / 4.0 {
            return None;
        }
        let ground =
            Some(Ground::of(ir, &Layout::of(ir))).filter(|ground| ground.table_entries() as f64 <= MOST_WORK)?;
        let outline = Outline::search(&ground, Task::universal(&ground), 20.0 * MOST_WORK).ok()?;
        let plan = (outline.work() <= MOST_WORK).then(|| outline.compile(&ground, u64::MAX).ok())??;
        plan.smallest_safe_total.is_finite().then_some((ground, plan))
    }

    /// The `UNROLLED` item of the `Model` impl, if the model is small.
    pub(super) fn unrolled(&self) -> Option<TokenStream> {
        let (ground, plan) = self.small_plan()?;
        let (states, program) = (ground.total_states(), &plan.program);
        let mut memory = vec![Value::One; program.memory];
        (0..states).for_each(|state| memory[WEIGHTS + state] = Value::Weight(state));
        for load in &plan.loads {
            let mut next = memory[load.at.clone()].iter_mut();
            load.for_each_source(ground.pieces[load.piece].range.start, &mut |source| {
                next.next().into_iter().for_each(|slot| *slot = Value::Table(source));
            });
        }

        let (mut statements, mut total) = (Vec::new(), Value::One);
        for (position, op) in program.ops.iter().enumerate() {
            let mut sums = BTreeMap::<usize, Vec<Vec<Value>>>::new();
            program.for_each_product(op, |z, x, y| {
                sums.entry(z)
                    .or_default()
                    .push([memory[x], memory[y]].into_iter().filter(|&factor| factor != Value::One).collect());
            });
            for (z, terms) in sums {
                memory[z] = match &terms[..] {
                    [factors] if factors.len() < 2 => factors.first().copied().unwrap_or(Value::One),
                    _ => {
                        let terms = terms.iter().map(|factors| match factors.split_first() {
                            Some((first, rest)) => quote!(#first #(* #rest)*),
                            None => quote!(1.0),
                        });
                        let local = Value::Local(statements.len());
                        statements.push(quote!(let #local: f64 = #(#terms)+*;));
                        local
                    }
                };
            }
            if position + 1 == program.forward {
                total = memory[program.root.start as usize];
            }
        }

        let weights: Vec<_> = (0..states).map(Value::Weight).collect();
        let derivatives = &memory[WEIGHTS + states..WEIGHTS + 2 * states];
        let (entries, states, smallest) =
            (number(ground.table_entries()), number(states), Literal::f64_unsuffixed(plan.smallest_safe_total));
        Some(quote! {
            const UNROLLED: ::core::option::Option<__gpm::Unrolled> = {
                // Generic, so that it is compiled only if marginals are asked for.
                #[inline(never)]
                fn passes<const LAZY: bool>(tables: &[f64], weights: &mut [f64]) -> f64 {
                    let tables = __gpm::exactly::<#entries, _>(tables);
                    let [#(#weights),*] = *__gpm::exactly::<#states, _>(weights);
                    #(#statements)*
                    weights.copy_from_slice(&[#(#weights * #derivatives),*]);
                    #total
                }
                ::core::option::Option::Some(__gpm::Unrolled { passes: passes::<true>, smallest_safe_total: #smallest })
            };
        })
    }
}
