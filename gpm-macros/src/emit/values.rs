//! The code that writes the values of a tabular slot, and the checks on them that only the Rust compiler can make.

use gpm_core::ir::VariableId;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, ExprRepeat, Ident, ReturnType};

use super::{Emitter, local, number};
use crate::hygiene::{adopted, bindable, generated};
use crate::lower::{
    Form, Leaf, Local, Meaning, Mention, Number, Part, Size, SizeCheck, Slot, Stage, Tabulation, returning_results,
};

fn float(value: &Number) -> TokenStream {
    match value {
        Number::Known(f64::INFINITY) => quote!(f64::INFINITY),
        Number::Known(value) => {
            let literal = Literal::f64_unsuffixed(*value);
            quote!(#literal)
        }
        Number::Constant(expr) | Number::Computed(expr) => quote!(#expr),
        Number::Blank(_) => quote!(__gpm::BLANK),
        Number::Remainder => quote!(__gpm::REMAINDER),
    }
}

/// Applies a closure or a function.
fn call(form: &Form, arguments: &[TokenStream]) -> TokenStream {
    match form {
        Form::Closure(closure) => {
            let ExprClosure { inputs, output, body, .. } = &**closure;
            let inputs = inputs.iter();
            quote_spanned!(generated(body.span())=> { #(let #inputs = #arguments;)* __gpm::call(|| #output #body) })
        }
        Form::Function(function) => quote_spanned!(generated(function.span())=> #function(#(#arguments),*)),
        _ => unreachable!("only these take arguments"),
    }
}

/// The constant that holds the number of a slot's features.
pub(super) fn width_of(slot: usize) -> Ident {
    quote::format_ident!("__FEATURES_{slot}")
}

/// Fails the build, on the user's token, unless `holds`.
pub(super) fn compile_time_check(span: Span, holds: &TokenStream, message: &str) -> TokenStream {
    quote_spanned!(span=> const _: () = ::core::assert!(#holds, #message);)
}

impl Emitter<'_> {
    /// The constants that count features, and the checks of sizes.
    pub(super) fn value_checks(&self) -> TokenStream {
        let widths = self.contents.slots.iter().enumerate().filter_map(|(id, slot)| self.width(id, slot));
        let checks = self.contents.size_checks.iter().map(|SizeCheck { span, variable, size, message }| {
            let card = self.card_of(*variable);
            let size = match size {
                Size::Exactly(count) => quote!(#count),
                Size::SameAs(other) => self.card_of(*other),
                Size::Constant(count) => quote!(#count),
            };
            compile_time_check(*span, &quote!(usize::abs_diff(#card, #size) == 0), message)
        });
        checks.chain(widths).collect()
    }

    /// Counts a log-linear slot's features by the type of its closure, which is never run.
    fn width(&self, id: usize, slot: &Slot) -> Option<TokenStream> {
        let [Part::LogLinear { features, .. }] = &slot.parts[..] else { return None };
        let first_value = |&variable: &VariableId| {
            let kind = self.type_of(variable);
            quote!(<#kind as __crate::Discrete>::from_state(0))
        };
        let (givens, values): (Vec<_>, Vec<_>) =
            slot.mentions.iter().map(|(given, ident)| (ident, first_value(given))).unzip();
        // In a model with plates, only the types of the sizes, the indices and the givens matter here.
        let sizes =
            self.contents.sizes.iter().map(|(_, name)| name).chain(slot.reads.indices.iter().map(|(name, _)| name));
        let read = slot.reads.plain.iter().map(|Mention { variable, name, .. }| {
            let kind = self.given_type(*variable);
            quote!(let #name: #kind = __gpm::never();)
        });
        let bindable = bindable(sizes.clone().chain(givens.iter().copied()));
        let read = quote!(#bindable #(let #sizes = 0_usize;)* #(#read)*);
        let call = call(&features.form, &features.over.iter().map(first_value).collect::<Vec<_>>());
        let name = width_of(id);
        let width =
            quote_spanned!(generated(features.span)=> __gpm::width(&|| { #read #(let #givens = #values;)* #call }));
        Some(quote!(const #name: usize = #width;))
    }

    /// A loop over the joint states of `over`, in which `at` holds their numbers and mentioned givens are bound.
    pub(super) fn for_each_state(
        &self,
        over: &[VariableId],
        at: &Ident,
        slot: &Slot,
        body: TokenStream,
    ) -> TokenStream {
        if over.is_empty() {
            return body;
        }
        let cards = over.iter().map(|&variable| self.card_of(variable));
        let bindings = slot.mentions.iter().filter_map(|(given, ident)| {
            let value = self.value_at(over, at, over.iter().position(|variable| variable == given)?);
            let bindable = bindable([ident]);
            Some(quote!(#bindable let #ident = #value;))
        });
        quote!(for #at in __gpm::joint_states([#(#cards),*]) { #(#bindings)* #body })
    }

    /// A loop over the joint states of the discrete parents that a slot's values only mention.
    pub(super) fn for_each_mentioned_state(&self, slot: &Slot, body: TokenStream) -> TokenStream {
        let at = local("mentioned");
        let over: Vec<_> = slot.parents.states.iter().map(|state| state.variable).collect();
        let names = slot.parents.states.iter().map(|state| &state.name);
        let states = (0..over.len()).map(|position| self.value_at(&over, &at, position));
        self.for_each_state(&over, &at, slot, quote!(#(let #names = #states;)* #body))
    }

    /// Writes an entry for each joint state of the variables that a statement lists.
    pub(super) fn entries(&self, tabulation: &Tabulation, slot: &Slot) -> TokenStream {
        let (over, at) = (&tabulation.over, local("at"));
        let read = slot.parents.written_states.iter().filter(|_| !over.is_empty()).map(|(position, name)| {
            let state = self.value_at(over, &at, *position);
            quote!(let #name = #state;)
        });
        let entry = self.entry_within(tabulation, &tabulation.form, 0);
        self.for_each_state(over, &at, slot, quote!(#(#read)* #entry))
    }

    fn value_at(&self, over: &[VariableId], at: &Ident, position: usize) -> TokenStream {
        let (kind, position) = (self.type_of(over[position]), number(position));
        quote!(<#kind as __crate::Discrete>::from_state(#at[#position]))
    }

    /// Writes the parts that belong to one stage, and passes over the others.
    pub(super) fn slot(&self, id: usize, slot: &Slot, stage: Stage) -> TokenStream {
        if slot.parts.iter().all(|part| matches!(part, Part::Unknown(_))) {
            return TokenStream::new();
        }
        let (values, width, id) = (local("values"), width_of(id), number(id));
        let (selectors, shared) = slot.leading.split_at(slot.selectors);
        let is_due = |part: &Part| self.contents.stage(slot, part) == stage;
        let parts = slot.parts.iter().map(|part| match part {
            Part::Number { value, .. } if is_due(part) => self.leaf(value, Meaning::Energy),
            Part::Number { .. } => quote!(#values.skip(1);),
            Part::Weights(weights) if is_due(part) => {
                quote_spanned!(generated(weights.span())=> #values.weights(&(#weights));)
            }
            Part::Weights(_) => TokenStream::new(),
            Part::LogLinear { weights, features, is_computed: [_, computes_features] } => {
                let weights = weights.as_ref().filter(|_| is_due(part));
                let weights =
                    weights.map_or_else(|| quote!(#values.skip(#width);), |leaf| self.leaf(leaf, Meaning::Numbers));
                let features = if stage == if *computes_features { Stage::Computed } else { Stage::Declared } {
                    self.for_each_state(shared, &local("shared"), slot, self.entries(features, slot))
                } else {
                    self.skip(&[shared, &features.over].concat(), Meaning::Numbers)
                };
                quote!({ const __WIDTH: usize = #width; #weights #features })
            }
            Part::Field { .. } => unreachable!("only a density has such fields"),
            Part::Known(tabulation) if is_due(part) => self.entries(tabulation, slot),
            Part::Known(Tabulation { over, meaning, .. }) => self.skip(over, *meaning),
            Part::Unknown(over) => self.skip(over, Meaning::Weight),
        });
        let block = self.for_each_mentioned_state(slot, parts.collect());
        let blocks = self.for_each_state(selectors, &local("selected"), slot, block);
        quote!(#values.slot(#id); #blocks)
    }

    /// Passes over a leaf for each joint state of `over`.
    fn skip(&self, over: &[VariableId], meaning: Meaning) -> TokenStream {
        let values = local("values");
        let cards = over.iter().map(|&variable| self.card_of(variable));
        let length = match meaning {
            Meaning::Row(child) => self.card_of(child),
            Meaning::Numbers => quote!(__WIDTH),
            Meaning::Chance | Meaning::Weight | Meaning::Energy | Meaning::Utility => quote!(1),
            Meaning::Field | Meaning::Set | Meaning::Call => {
                unreachable!("a density's sets are passed over one at a time")
            }
        };
        quote!(#values.skip(1_usize #(.saturating_mul(#cards))*.saturating_mul(#length));)
    }

    /// Writes the entry for the joint state `at`, from a `form` that is over the variables from position `first` on.
    fn entry_within(&self, tabulation: &Tabulation, form: &Form, first: usize) -> TokenStream {
        let Tabulation { over, meaning, span, .. } = tabulation;
        let at = local("at");
        let arguments: Vec<_> = (0..over.len()).map(|position| self.value_at(over, &at, position)).collect();
        let cards = over[first..].iter().map(|&variable| self.card_of(variable));
        let states: Vec<_> = (first..over.len()).map(number).map(|position| quote!(#at[#position])).collect();
        match form {
            Form::Blank(span) => self.leaf(&Leaf::Blank(*span), *meaning),
            Form::List(leaves) if states.is_empty() => self.leaf(&leaves[0], *meaning),
            Form::List(leaves) => {
                let positions = (0..leaves.len()).map(number);
                let leaves = leaves.iter().map(|leaf| self.leaf(leaf, *meaning));
                quote!(match __gpm::flat_index([#(#states),*], [#(#cards),*]) { #(#positions => { #leaves })* _ => {} })
            }
            Form::Parts(parts) => {
                let (state, positions) = (&states[0], (0..parts.len()).map(number));
                let parts = parts.iter().map(|part| self.entry_within(tabulation, part, first + 1));
                quote!(match #state { #(#positions => { #parts })* _ => {} })
            }
            Form::Nested(expr) => {
                let shape = cards.rev().fold(quote!(_), |inner, card| quote!([#inner; #card]));
                let nested = local("nested");
                let entry =
                    quote_spanned!(generated(expr.span())=> ::core::clone::Clone::clone(&#nested #([#states])*));
                let write = self.write(&entry, *meaning, expr.span());
                quote!(let #nested: &#shape = &#expr; #write)
            }
            Form::Closure(closure) if let Some(body) = self.linked_rows(&closure.body, *meaning) => {
                let closure = ExprClosure { body: Box::new(body), output: ReturnType::Default, ..(**closure).clone() };
                self.write(&call(&Form::Closure(Box::new(closure)), &arguments), Meaning::Call, *span)
            }
            Form::Closure(_) | Form::Function(_) => self.write(&call(form, &arguments), *meaning, *span),
            Form::Arms(arms) => self.arms(arms, over, *meaning, &arguments, *span),
        }
    }

    /// If `expr` may give a row that is a random variable: the same with each of its results as a call that writes the row.
    fn linked_rows(&self, expr: &Expr, meaning: Meaning) -> Option<Expr> {
        let Meaning::Row(child) = meaning else { return None };
        let mut calls = Local::Linked.is_in(expr).then(|| expr.clone())?;
        let (values, card) = (local("values"), self.card_of(child));
        for result in returning_results(&mut calls) {
            let write = match Local::Linked.as_whole(result) {
                Some(variable) => quote!(#values.linked_row(#variable, #card);),
                None => self.write(&quote!(#result), meaning, result.span()),
            };
            *result = Expr::Verbatim(quote!({ #write }));
        }
        Some(calls)
    }

    fn write(&self, value: &TokenStream, meaning: Meaning, span: Span) -> TokenStream {
        let (values, span) = (local("values"), generated(span));
        match meaning {
            Meaning::Field => quote_spanned!(span=> #values.field(__FIELD, &(#value));),
            Meaning::Call => quote!(#value;),
            Meaning::Set => quote_spanned!(span=> #values.set(#value);),
            Meaning::Row(child) if self.is_sized(child) => {
                let card = self.card_of(child);
                quote_spanned!(span=> #values.sized_row(#value, #card);)
            }
            Meaning::Row(child) => {
                let (kind, card) = (self.type_of(child), self.card_of(child));
                quote_spanned!(span=> #values.row::<#kind, #card>(#value);)
            }
            Meaning::Numbers => quote_spanned!(span=> #values.numbers::<__WIDTH>(#value);),
            Meaning::Chance | Meaning::Weight | Meaning::Energy | Meaning::Utility => {
                quote_spanned!(span=> #values.number(#value);)
            }
        }
    }

    pub(super) fn leaf(&self, leaf: &Leaf, meaning: Meaning) -> TokenStream {
        let write = |value: TokenStream, span| self.write(&value, meaning, span);
        match (leaf, meaning) {
            (Leaf::Number(number @ Number::Constant(expr)), _) => {
                let (check, message) = match meaning {
                    Meaning::Row(_) | Meaning::Chance => {
                        (quote!(check_probability), "this is not a probability from 0 to 1")
                    }
                    Meaning::Weight => (quote!(check_weight), "a clique's weights must be finite and not negative"),
                    Meaning::Utility => (quote!(check_utility), "a utility must be a finite number"),
                    _ => (quote!(check_energy), "a cost must be a number or positive infinity"),
                };
                let check = compile_time_check(expr.span(), &quote!(__gpm::row::#check(#expr).is_ok()), message);
                let write = write(float(number), expr.span());
                quote!(#check #write)
            }
            (Leaf::Number(number), _) => write(float(number), Span::call_site()),
            (Leaf::Blank(_), Meaning::Field | Meaning::Set) => {
                let values = local("values");
                quote!(#values.skip_set();)
            }
            (Leaf::Blank(_), _) => self.skip(&[], meaning),
            (Leaf::Row { entries, span }, _) => self.row(entries, meaning, *span),
            (Leaf::State(state), Meaning::Row(child)) => {
                write(self.state_value(child, *state, Span::call_site()), Span::call_site())
            }
            (Leaf::Variant(name), Meaning::Row(child)) => {
                let kind = self.type_of(child);
                // In capitals it may be a constant, which a variant of that name shadows.
                match name.to_string().contains(char::is_lowercase) {
                    true => write(quote!(#kind::#name), name.span()),
                    false => {
                        let variants = adopted(quote!(use #kind::*;));
                        write(quote!({ #variants #name }), name.span())
                    }
                }
            }
            (Leaf::Expr(expr), _) if let Some(calls) = self.linked_rows(expr, meaning) => quote!(#calls;),
            (Leaf::Expr(expr), Meaning::Row(child)) if let Expr::Repeat(repeat) = &**expr => {
                let (values, card, ExprRepeat { expr, len, .. }) = (local("values"), self.card_of(child), repeat);
                if self.is_sized(child) {
                    return write(quote!(__crate::__private::std::vec![#expr; #len]), len.span());
                }
                let fits = quote!(usize::abs_diff(#card, #len) == 0);
                let check = compile_time_check(len.span(), &fits, "this is not the number of the variable's states");
                quote!(#check #values.repeat(#expr, #card);)
            }
            (Leaf::Expr(expr), _) => write(quote!(#expr), expr.span()),
            (Leaf::State(_) | Leaf::Variant(_), _) => unreachable!("only a row is given by a state"),
        }
    }

    fn row(&self, entries: &[Number], meaning: Meaning, span: Span) -> TokenStream {
        let floats = entries.iter().map(float);
        let mut code = self.write(&quote_spanned!(span=> [#(#floats),*]), meaning, span);
        let has = |is: fn(&Number) -> bool| entries.iter().any(is);
        if matches!(meaning, Meaning::Row(_))
            && has(|entry| matches!(entry, Number::Constant(_)))
            && !has(|entry| matches!(entry, Number::Computed(_)))
        {
            // For the check, the first `_` takes all of the remainder.
            let is_open = |entry: &Number| matches!(entry, Number::Blank(_) | Number::Remainder);
            let floats = entries.iter().map(|entry| if is_open(entry) { quote!(0.0) } else { float(entry) });
            let array = quote_spanned!(span=> [#(#floats),*]);
            let position = entries.iter().position(is_open).map(number);
            let remainder = position.map_or_else(|| quote!(None), |position| quote!(Some(#position)));
            let holds = quote!(__gpm::is_row(#array, ::core::option::Option::#remainder));
            code.extend(compile_time_check(span, &holds, "these probabilities are negative or do not sum to 1"));
        }
        code
    }
}
