//! A chain's `forecast`.

use proc_macro2::TokenStream;
use quote::quote;

use super::{Emitter, Item, local};

impl Emitter<'_> {
    pub(super) fn forecast(&self) -> Option<Item> {
        let [name, evidence] = ["", "Evidence"].map(|suffix| self.named(suffix));
        let [past, future] = ["past", "future"].map(local);
        let impls = quote! {
            impl #name {
                /// The steps that follow the past, in time linear in their number. The future is that number, or evidence
                /// with their givens.
                ///
                /// # Errors
                /// As `Network::forecast`.
                #[inline]
                pub fn forecast(
                    &self,
                    #past: &#evidence,
                    #future: impl __crate::Horizon<Self>,
                ) -> ::core::result::Result<__crate::Forecast<Self>, __crate::Error> {
                    __crate::Forecast::after(self, #past, #future)
                }
            }
        };
        self.is_sequence().then(|| Item { public: TokenStream::new(), impls })
    }
}
