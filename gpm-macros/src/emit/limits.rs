//! Compile-time checks of the dimensions of plates and real variables. Without sizes a model's `new` cannot fail, so nothing
//! may be left for the runtime to refuse.

use gpm_core::ir::{Factor, Family, VariableId};
use gpm_core::layout::statement;
use gpm_core::limits::{COORDINATES, PARAMETERS, STATES};
use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::values::{compile_time_check, width_of};
use crate::lower::{Domain, Length};

/// Constant expressions for the dimensions of one factor. They are floats, which cannot overflow.
struct Dimensions {
    /// The number of states of each discrete variable.
    cards: Vec<TokenStream>,
    /// The coordinates of a real child, the side of a matrix, or 0.
    outputs: TokenStream,
    /// The coordinates of the other real variables.
    inputs: TokenStream,
    /// The indices of the `Sparse` variables, beyond the one coordinate that each counts for.
    indices: TokenStream,
}

/// The number of parameters of a family that has fewer than one for each joint state.
fn compact_size(family: Family, cards: &[TokenStream]) -> Option<TokenStream> {
    let (child, parents) = cards.split_last()?;
    match family {
        Family::Potts | Family::TruncatedLinear => Some(quote!(2.0)),
        Family::NoisyOr => {
            let leak_and_parents = cards.len() as f64;
            Some(quote!(#leak_and_parents))
        }
        Family::NoisyMax | Family::NoisyMin => Some(quote!(#child * (1.0 #(+ #parents)*))),
        _ => None,
    }
}

impl Emitter<'_> {
    pub(super) fn limits(&self) -> TokenStream {
        if !self.model.is_sound || !self.has_columns() {
            return TokenStream::new();
        }
        let mut checks: TokenStream = self.variables().filter_map(|variable| self.vector_limit(variable)).collect();
        if self.contents.sizes.is_empty() {
            checks.extend(self.contents.ir.factors.iter().map(|factor| self.factor_limits(factor)));
            checks.extend((0..self.contents.slots.len()).filter_map(|slot| self.table_limit(slot)));
            checks.extend(self.parameter_limit());
        }
        checks
    }

    fn vector_limit(&self, variable: VariableId) -> Option<TokenStream> {
        let declared = &self.contents.variables[variable];
        let ir = &self.contents.ir;
        let is_dirichlet =
            |factor: &Factor| factor.child() == Some(variable) && ir.family_of(factor) == Family::Dirichlet;
        let (length, most, units) = match &declared.domain {
            Domain::Vector(Length::Size(_)) | Domain::Matrix(Length::Size(_)) => return None,
            Domain::Vector(length) if ir.factors.iter().any(is_dirichlet) => (length, STATES, "coordinates"),
            Domain::Vector(length) => (length, COORDINATES, "coordinates"),
            Domain::Matrix(side) => (side, COORDINATES.isqrt(), "rows"),
            _ => return None,
        };
        let length = self.length_of(variable, length);
        let message = format!("`{}` must have from 1 to {most} {units}", declared.ident);
        Some(compile_time_check(declared.ident.span(), &quote!(::core::matches!(#length, 1..=#most)), &message))
    }

    fn dimensions(&self, factor: &Factor) -> Dimensions {
        let mut dimensions =
            Dimensions { cards: Vec::new(), outputs: quote!(0.0), inputs: quote!(0.0), indices: quote!(0.0) };
        for (position, &variable) in factor.scope.iter().enumerate().skip(factor.selectors) {
            let is_child = factor.child().is_some() && position + 1 == factor.scope.len();
            let coordinates = if is_child { &mut dimensions.outputs } else { &mut dimensions.inputs };
            match &self.contents.variables[variable].domain {
                Domain::Real | Domain::Count => coordinates.extend(quote!(+ 1.0)),
                Domain::Vector(length) | Domain::Matrix(length) => {
                    let length = self.length_of(variable, length);
                    coordinates.extend(quote!(+ #length as f64));
                }
                Domain::Sparse(length) => {
                    let length = self.length_of(variable, length);
                    coordinates.extend(quote!(+ 1.0));
                    dimensions.indices.extend(quote!(+ #length as f64 - 1.0));
                }
                _ => {
                    let card = self.card_of(variable);
                    dimensions.cards.push(quote!(((#card) as f64)));
                }
            }
        }
        dimensions
    }

    /// A factor's coordinates are within the limit, and are those of the factor that it is tied to.
    fn factor_limits(&self, factor: &Factor) -> TokenStream {
        let (ir, slot) = (&self.contents.ir, &self.contents.slots[factor.slot]);
        if factor.scope[factor.selectors..].iter().all(|&variable| ir.variables[variable].is_discrete()) {
            return TokenStream::new();
        }
        let Dimensions { outputs, inputs, indices, .. } = self.dimensions(factor);
        let last = factor.scope[factor.scope.len() - 1];
        let span = self.contents.variables[last].ident.span();
        let text = statement(ir, factor);

        // The child of a softmax takes a place among the coordinates.
        let family = ir.family_of(factor);
        let most = if family == Family::Dirichlet { STATES } else { COORDINATES - usize::from(family.has_outcomes()) };
        let message = format!("`{text}` has more real coordinates than the limit of {most}");
        let mut checks = compile_time_check(span, &quote!(#outputs + #inputs <= #most as f64), &message);

        let first = &ir.factors[slot.factor];
        if !std::ptr::eq(first, factor) {
            let Dimensions { outputs: first_outputs, inputs: first_inputs, indices: first_indices, .. } =
                self.dimensions(first);
            let are_alike =
                quote!(#outputs == #first_outputs && #inputs == #first_inputs && #indices == #first_indices);
            let message =
                format!("`{}` ties `{text}` to `{}`, which has other sizes", slot.ident, statement(ir, first));
            checks.extend(compile_time_check(span, &are_alike, &message));
        }
        checks
    }

    fn parameter_limit(&self) -> TokenStream {
        let slots = (0..self.contents.slots.len()).map(|slot| self.slot_size(slot));
        let message = format!("`{}` is over the limit of {PARAMETERS} parameters", self.model.name);
        compile_time_check(self.model.name.span(), &quote!(0.0 #(+ #slots)* <= #PARAMETERS as f64), &message)
    }

    /// A family with few parameters is written out as a table in a plate, and that table has a limit of its own.
    fn table_limit(&self, id: usize) -> Option<TokenStream> {
        let ir = &self.contents.ir;
        let factor = &ir.factors[self.contents.slots[id].factor];
        let Dimensions { cards, .. } = self.dimensions(factor);
        compact_size(ir.slots[id].family, &cards)?;
        if ir.slots[id].family.is_noisy() && ir.slots[id].untied.is_empty() {
            return None;
        }
        let copies = self.copies(id);
        let text = statement(ir, factor);
        let message = format!("a plate makes a table of `{text}`, which is over the limit of {PARAMETERS} entries");
        let span = self.contents.variables[*factor.scope.last()?].ident.span();
        Some(compile_time_check(span, &quote!(#copies #(* #cards)* <= #PARAMETERS as f64), &message))
    }

    /// How many untied copies a slot has.
    fn copies(&self, id: usize) -> TokenStream {
        let untied = self.contents.ir.slots[id].untied.iter();
        let lengths = untied.filter_map(|&axis| match self.contents.bounds[axis].as_ref()? {
            Length::Fixed(count) => Some(quote!(#count)),
            Length::Constant(count) => Some(quote!(::core::convert::identity::<usize>(#count))),
            Length::Size(_) => None,
        });
        quote!(1.0 #(* (#lengths as f64))*)
    }

    /// The number of a slot's parameters.
    fn slot_size(&self, id: usize) -> TokenStream {
        let (ir, slot) = (&self.contents.ir, &self.contents.slots[id]);
        let Dimensions { cards, outputs, inputs, indices } = self.dimensions(&ir.factors[slot.factor]);
        let copies = self.copies(id);
        if let Some(size) = compact_size(ir.slots[id].family, &cards) {
            return quote!(#copies * (#size));
        }
        let (outputs, inputs) = (quote!((#outputs)), quote!((#inputs)));
        let for_each_state = match (ir.slots[id].family, &slot.custom) {
            (Family::Custom, Some((family, _))) => quote!(<#family as __crate::Family>::FIELDS.len() as f64),
            (Family::LogLinear { .. }, _) => {
                let features = width_of(id);
                quote!(#features as f64)
            }
            (Family::Linear { .. }, _) => quote!(#inputs + #indices),
            (Family::Normal, _) => quote!(#outputs * (1.0 + #inputs + #outputs)),
            (Family::DiagonalNormal, _) => quote!(#outputs * (2.0 + #inputs)),
            (Family::StudentT, _) => quote!(#outputs * (1.0 + #inputs + #outputs) + 1.0),
            (Family::Softmax, _) => quote!(1.0 + #inputs),
            // The child's two states share one set.
            (Family::Logistic | Family::Probit, _) => quote!((1.0 + #inputs) / 2.0),
            (Family::Beta | Family::Gamma, _) => quote!(2.0),
            (Family::Dirichlet, _) => outputs,
            (Family::Wishart, _) => quote!(1.0 + #outputs * #outputs),
            (Family::Quadratic, _) => quote!(#inputs * (1.0 + #inputs)),
            _ => quote!(1.0),
        };
        // A log-linear clique has its weights beside the features of each state.
        let weights = matches!(ir.slots[id].family, Family::LogLinear { .. }).then(|| quote!(+ 1.0));
        quote!((1.0 #(* #cards)* #weights) * (#for_each_state) * #copies)
    }
}
