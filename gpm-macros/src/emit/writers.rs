//! The functions that write a model's values: once, whenever its params change, and for each instance.

use gpm_core::ir::Index;
use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::{Emitter, local, number, size_local};
use crate::hygiene::{bindable, generated};
use crate::lower::{Domain, FieldValues, Length, Mention, Part, Slot, Stage};

impl Emitter<'_> {
    /// Writes those parts of a density that belong to one stage.
    fn density(&self, id: usize, slot: &Slot, stage: Stage) -> TokenStream {
        let (values, id) = (local("values"), number(id));
        let parts = slot.parts.iter().filter_map(|part| match part {
            _ if self.contents.stage(slot, part) != stage => None,
            Part::Known(sets) => Some(self.entries(sets, slot)),
            Part::Field { name, values: written, .. } => {
                let name = syn::ext::IdentExt::unraw(name).to_string();
                Some(match written {
                    FieldValues::Every(expr) => {
                        quote_spanned!(generated(expr.span())=> #values.every(#name, &(#expr));)
                    }
                    FieldValues::Each(each) => {
                        let each = self.entries(each, slot);
                        quote!({ const __FIELD: &str = #name; #each })
                    }
                })
            }
            _ => None,
        });
        let choosers = slot.parents.states.len();
        let choosers = (choosers > 0).then(|| quote!(#values.mentioned_choosers(#choosers);));
        let reals = slot.parents.reals.iter().enumerate();
        let reals = reals.map(|(place, Mention { name, .. })| quote!(let #name = #values.mentioned_parent(#place);));
        let start = quote!(#values.slot(#id); #choosers #(#reals)*);
        parts.flat_map(|part| [start.clone(), self.for_each_mentioned_state(slot, part)]).collect()
    }

    fn written(&self, id: usize, slot: &Slot, stage: Stage) -> TokenStream {
        match self.contents.ir.slots[id].family.is_tabular() {
            true => self.slot(id, slot, stage),
            false => self.density(id, slot, stage),
        }
    }

    /// The same for all the slot's untied copies.
    fn written_for_all(&self, id: usize, slot: &Slot, stage: Stage) -> TokenStream {
        let written = self.written(id, slot, stage);
        if written.is_empty() || self.contents.ir.slots[id].untied.is_empty() {
            return written;
        }
        let values = local("values");
        quote!(#written #values.untie();)
    }

    /// Binds the sizes, by their names and as the locals that hold them.
    fn size_bindings(&self) -> TokenStream {
        let values = local("values");
        let (locals, numbers): (Vec<_>, Vec<_>) =
            (0..self.contents.size_names().len()).map(|size| (size_local(size), size)).unzip();
        let names = self.contents.sizes.iter().map(|(_, name)| name);
        let bindable = bindable(names.clone());
        quote!(#bindable #(let #locals = #values.size(#numbers);)* #(let #names = #locals;)*)
    }

    /// The function that writes the values that follow from the params, if there are any.
    fn derived_values(&self) -> Option<TokenStream> {
        if self.contents.params.is_empty() {
            return None;
        }
        let [values, params] = ["values", "params"].map(local);
        let sizes = self.size_bindings();
        let bindings = self.param_bindings(&self.params_read(self.sound_slots(), Stage::Derived), &quote!(#params));
        let slots = self.sound_slots().iter().enumerate();
        let derived = slots.filter(|(_, slot)| !self.params_read([*slot], Stage::Derived).is_empty());
        let derived = derived.map(|(id, slot)| self.written_for_all(id, slot, Stage::Derived));
        Some(quote! {
            fn __derived_values(#params: __gpm::ParamValues<'_>, #values: &mut __gpm::Writer<'_>) {
                #sizes
                #bindings
                #(#derived)*
            }
        })
    }

    /// The type that one element of a variable has in plain Rust.
    pub(super) fn given_type(&self, given: usize) -> TokenStream {
        match &self.contents.variables[given].domain {
            Domain::Vector(Length::Size(_)) => quote!(&[f64]),
            Domain::Vector(length) => {
                let length = self.length_of(given, length);
                quote!([f64; #length])
            }
            Domain::Matrix(Length::Size(_)) => quote!(&__crate::ndarray::ArrayView2<'_, f64>),
            Domain::Matrix(side) => {
                let side = self.length_of(given, side);
                quote!([[f64; #side]; #side])
            }
            Domain::Sparse(_) => quote!(&__crate::Sparse),
            _ => self.type_of(given),
        }
    }

    /// Where something that a slot's values mention is in the scope of its factor.
    fn position(&self, slot: &Slot, mention: &Mention) -> Literal {
        let factor = &self.contents.ir.factors[slot.factor];
        let is_this = |&at: &usize| mention.is(factor.scope[at], factor.repeat.access(at));
        number((0..factor.scope.len()).find(is_this).unwrap_or(0))
    }

    /// Binds what a slot's values mention to what one instance has.
    fn bindings(&self, slot: &Slot) -> TokenStream {
        let [instance, values] = ["instance", "values"].map(local);
        let linked = slot.reads.linked.iter().map(|mention @ Mention { name, .. }| {
            let position = self.position(slot, mention);
            quote!(let #name = #values.linked(#instance, #position);)
        });
        let plain = slot.reads.plain.iter().map(|mention @ Mention { variable, name, .. }| {
            let position = self.position(slot, mention);
            let kind = self.given_type(*variable);
            let value = match &self.contents.variables[*variable].domain {
                Domain::Real | Domain::Count => quote!(#instance.reals(#position)[0] as #kind),
                Domain::Vector(Length::Size(_)) => quote!(#instance.reals(#position)),
                Domain::Vector(_) => quote!(*__gpm::exactly(#instance.reals(#position))),
                Domain::Matrix(Length::Size(_)) => quote!(&#instance.matrix(#position)),
                Domain::Matrix(_) => quote!(#instance.square(#position)),
                Domain::Sparse(_) => quote!(#instance.sparse(#position)),
                _ => quote!(#instance.state::<#kind>(#position)),
            };
            quote!(let #name: #kind = #value;)
        });
        let indices = slot.reads.indices.iter().map(|(name, index)| match index {
            Index::End(set, end) => quote!(let #name = #instance.end(#set, #end);),
            Index::Offset(axis, _) => quote!(let #name = #instance.index(#axis);),
            Index::At(_) | Index::Lookup(_) => unreachable!("only a plate names its index"),
        });
        let bindable = bindable(slot.reads.indices.iter().map(|(name, _)| name));
        let params = self.param_bindings(&self.params_read([slot], Stage::Computed), &quote!(#instance.params()));
        quote!(#bindable #(#plain)* #(#linked)* #(#indices)* #params)
    }

    /// For a user's own family: its rule, and the checks that its fields exist.
    fn custom(&self, id: usize, slot: &Slot) -> Option<(TokenStream, TokenStream)> {
        let (family, written) = slot.custom.as_ref()?;
        let child = self.type_of(self.contents.ir.factors[slot.factor].child()?);
        let checks = written.iter().map(|(fields, whole)| {
            let exist = fields.iter().map(|field| {
                let (name, message) = (syn::ext::IdentExt::unraw(field).to_string(), format!("this family has no field `{field}`"));
                quote_spanned!(field.span()=> const _: () = ::core::assert!(__gpm::has_field::<#family>(#name), #message);)
            });
            let (count, message) = (fields.len(), "this lacks a field: give every one, or write `~` to leave some unknown");
            let is_whole = whole.map(|span| quote_spanned!(span=> const _: () = ::core::assert!(<#family as __crate::Family>::FIELDS.len() <= #count, #message);));
            quote!(#(#exist)* #is_whole)
        });
        let fits = quote_spanned!(generated(family.span())=> const _: fn(#child) -> <#family as __crate::Family>::Value = |__value| __value;);
        let rule = quote_spanned!(generated(family.span())=> (#id, &__gpm::ScalarRule::<#family>::NEW));
        Some((rule, quote!(#fits #(#checks)*)))
    }

    /// Writes all values at once, if they are from a file.
    fn imported_values(&self) -> Option<TokenStream> {
        let (file, values) = (self.contents.file.as_ref()?, local("values"));
        let bytes: Vec<_> = file.values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let (bytes, path) = (Literal::byte_string(&bytes), file.path.to_string_lossy());
        Some(quote! {
            // Makes cargo rebuild when the file changes.
            const _: &[u8] = ::core::include_bytes!(#path);
            #values.bytes(#bytes);
        })
    }

    /// A model with mistakes has no values written for it.
    fn sound_slots(&self) -> &[Slot] {
        if self.model.is_sound { &self.contents.slots } else { &[] }
    }

    /// The functions that write the values, given the types of their `Writer` and `Instance`.
    pub(super) fn value_functions(&self, [writer, reader]: [TokenStream; 2]) -> TokenStream {
        let [values, instance, factor] = ["values", "instance", "factor"].map(local);
        let sizes = self.size_bindings();
        let sound = self.sound_slots().iter().enumerate();
        let imported = self.imported_values();
        let declared = sound.clone().filter(|_| imported.is_none());
        let declared = declared.map(|(id, slot)| self.written_for_all(id, slot, Stage::Declared));
        let computed = sound.flat_map(|(id, slot)| slot.computing().map(move |computing| (id, computing)));
        let arms = computed.map(|(id, slot)| {
            let first_factor = number(slot.factor);
            let (bindings, written) = (self.bindings(slot), self.written(id, slot, Stage::Computed));
            quote!(#first_factor => { #bindings #written })
        });
        let checks = self.value_checks();
        quote! {
            fn __declared_values(#values: &mut #writer<'_>) {
                #sizes
                #imported
                #(#declared)*
            }

            fn __computed_values(#factor: usize, #instance: &#reader<'_>, #values: &mut #writer<'_>) {
                #sizes
                match #factor {
                    #(#arms)*
                    _ => {}
                }
            }

            #checks
        }
    }

    pub(super) fn blueprint(&self) -> TokenStream {
        let sound = self.sound_slots().iter().enumerate();
        let fields = sound.clone().flat_map(|(_, slot)| slot.computing()).map(|slot| {
            let (factor, names) = (slot.factor, slot.computed_fields());
            quote!((#factor, &[#(#names),*]))
        });
        let reads = sound.clone().flat_map(|(_, slot)| slot.computing()).map(|slot| {
            let positions = slot.reads.plain.iter().map(|mention| self.position(slot, mention));
            let (factor, index) = (slot.factor, !slot.reads.indices.is_empty());
            quote!((#factor, __gpm::Reads { positions: &[#(#positions),*], index: #index }))
        });
        let (rules, custom_checks): (Vec<_>, Vec<_>) = sound.filter_map(|(id, slot)| self.custom(id, slot)).unzip();
        let functions = self.value_functions([quote!(__gpm::Writer), quote!(__gpm::Instance)]);
        let derived = self.derived_values();
        let params = self.declared_params();
        let decisions = self.with_decisions();
        let refused = self.refused_needs();
        quote! {
            #functions
            #derived
            static __CUSTOM: &[(usize, &dyn __gpm::Rule)] = &[#(#rules),*];
            static __BLUEPRINT: __gpm::Blueprint = __gpm::Blueprint::new(
                &__SCHEMA,
                __declared_values,
                __gpm::Source { compute: __computed_values, computed: &[#(#fields),*], reads: &[#(#reads),*], custom: __crate::List::Static(__CUSTOM), params: #params, refused: #refused },
            ) #decisions;
            #(#custom_checks)*
            // What the declaration mentions is in use, even if the model is not.
            let _ = &__BLUEPRINT;
        }
    }
}
