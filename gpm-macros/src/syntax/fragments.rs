//! What `macro_rules!` pastes into a declaration.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::Expr;

use super::is_punctuation;

/// Replaces the invisible brackets round each fragment. The compiler ignores them in a macro's output, so `1.0 - $p`
/// with `0.1 + 0.2` would be 1.1.
pub fn made_visible(tokens: TokenStream) -> TokenStream {
    let (mut tokens, mut visible) = (tokens.into_iter().peekable(), TokenStream::new());
    while let Some(token) = tokens.next() {
        let TokenTree::Group(group) = token else {
            visible.extend([token]);
            continue;
        };
        let (content, mut delimiter) = (made_visible(group.stream()), group.delimiter());
        if delimiter == Delimiter::None {
            let is_operand = tokens.peek().is_some_and(|next| !is_punctuation(next, ',') && !is_punctuation(next, ';'));
            match syn::parse2(content.clone()) {
                Ok(Expr::Binary(_) | Expr::Unary(_) | Expr::Cast(_) | Expr::Reference(_)) => {}
                Ok(Expr::Closure(_) | Expr::Range(_) | Expr::If(_) | Expr::Match(_)) if is_operand => {}
                _ => {
                    visible.extend(content);
                    continue;
                }
            }
            delimiter = Delimiter::Parenthesis;
        }
        let mut rebuilt = Group::new(delimiter, content);
        rebuilt.set_span(group.span());
        visible.extend([TokenTree::Group(rebuilt)]);
    }
    visible
}
