//! A model's plan, and the code and messages that go with it.

use gpm_core::layout::statement;
use gpm_core::step::Draft;
use proc_macro2::TokenStream;
use quote::quote;

use crate::emit::Emitter;

impl Emitter<'_> {
    pub(super) fn net(&self, draft: &Draft) -> TokenStream {
        let (ir, name) = (&self.contents.ir, &self.model.name);
        let of_evidence = ir.variables.iter().map(|variable| {
            let fault = match variable.is_discrete() {
                true => "there is no such state, or its likelihood lacks a state or is negative, infinite or all zero",
                false => "it is beyond 1e150",
            };
            let gap = if variable.given || variable.given_first > 0 { ", or it is given and has a gap" } else { "" };
            format!("the evidence on `{}` is not valid: {fault}{gap}", variable.name)
        });
        let statements = self.contents.slots.iter().map(|slot| statement(ir, &ir.factors[slot.factor]));
        let of_values = statements.map(|statement| format!("the values of `{statement}` are not valid"));
        let mut data = self.value_functions([quote!(__gpm::Values), quote!(__gpm::Instance)]);
        data.extend((!self.is_sequence()).then(|| self.schema()));
        let plan = self.plan(draft, &quote!(__gpm::MOST_TABULATED));
        let limit = gpm_core::limits::EMBEDDED_NUMBERS;
        let too_large = format!("`{name}` needs the feature `std`: its values and buffers are over {limit} numbers");
        quote! {
            #data
            #plan
            const __PLACES: &[__gpm::step::Variable] = __PLAN.variables.as_slice();

            impl __gpm::step::Compiled for #name {
                const NET: &'static __gpm::step::Net = __PLAN;
            }

            impl __gpm::Declared for #name {
                const DECLARE: fn(&mut __gpm::Values<'_>) = __declared_values;
                const COMPUTE: fn(usize, &__gpm::Instance<'_>, &mut __gpm::Values<'_>) = __computed_values;
                const INVALID_EVIDENCE: &'static [&'static str] = &[#(#of_evidence),*];
                const INVALID_VALUES: &'static [&'static str] = &[#(#of_values),*];
            }

            impl #name {
                const __LENGTHS: __gpm::step::Lengths = {
                    ::core::assert!(__PLAN.lengths.total() <= __crate::limits::EMBEDDED_NUMBERS, #too_large);
                    __PLAN.lengths
                };
            }
        }
    }
}
