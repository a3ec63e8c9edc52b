//! The doc comments of generated items.

use gpm_core::factorization::{Notation, factorization};
use gpm_core::graph::Graph;
use gpm_core::picture::Diagram;
use proc_macro2::TokenStream;
use quote::quote;
use syn::Attribute;

use super::Emitter;

/// A model's page shows its factorization up to this many factors, and its graph up to this many variables and edges.
const MOST_FACTORS: usize = 120;
const MOST_VARIABLES: usize = 24;
const MOST_EDGES: usize = 48;

/// The user's doc comments, or else `fallback`.
pub fn docs_or(docs: &[Attribute], fallback: &str) -> TokenStream {
    if docs.is_empty() { quote!(#[doc = #fallback]) } else { quote!(#(#docs)*) }
}

/// A name from a file, as Markdown or HTML that shows it and does nothing else.
pub fn as_text(name: &str) -> String {
    name.chars().map(|c| if c.is_alphanumeric() { c.to_string() } else { format!("&#{};", u32::from(c)) }).collect()
}

impl Emitter<'_> {
    /// What follows the user's comment on the model's page.
    pub(super) fn overview(&self) -> Option<TokenStream> {
        if !self.model.is_sound {
            return None;
        }
        let ir = &self.contents.ir;
        let graph = Graph::of(ir);
        let product = factorization(ir, &graph, Notation::Text);
        let product = match ir.factors.len() {
            count if count > MOST_FACTORS => {
                format!("{} … ({count} factors)", product.chars().take(2000).collect::<String>())
            }
            _ => product,
        };
        let diagram = match &self.contents.decisions {
            _ if ir.variables.len() > MOST_VARIABLES => None,
            Some(decisions) => Diagram::of_decisions(ir, &decisions.arrows, &decisions.utilities.ir),
            None => Diagram::of_graph(ir, &graph),
        };
        let diagram = diagram.filter(|diagram| diagram.edges.len() <= MOST_EDGES);
        let svg = diagram.and_then(|diagram| diagram.svg()).unwrap_or_default();
        let html = format!(r#"<div style="overflow-x:auto"><p>{}</p>{svg}</div>"#, as_text(&product));
        Some(quote! {
            #[doc = ""]
            #[doc = "# Structure"]
            #[doc = ""]
            #[doc = #html]
        })
    }
}
