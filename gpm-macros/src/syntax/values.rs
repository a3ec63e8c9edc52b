//! What follows `=` or `~`.

use proc_macro2::{Delimiter, Spacing, Span, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Pat, Path, Token, token};

use super::{Family, Form, Values, consumed, is_punctuation};
use crate::mistakes::mistake;

mod keyword {
    syn::custom_keyword!(energy);
    syn::custom_keyword!(LogLinear);
}

/// The families whose names a user's own may have too. That one is then written by its path.
pub const SHARED_FAMILY_NAMES: [&str; 7] = ["Beta", "Dirichlet", "Gamma", "Wishart", "Logistic", "Probit", "Flat"];

impl Values {
    /// Makes its tokens those of its form, after a change to that.
    pub fn refresh(&mut self) {
        self.tokens = match &self.form {
            Form::Arms(arms) => {
                let (patterns, bodies): (Vec<_>, Vec<_>) = arms.iter().map(|(pattern, body)| (pattern, body)).unzip();
                quote_spanned!(self.tokens.span()=> { #(#patterns => #bodies,)* })
            }
            Form::Closure(closure) => closure.to_token_stream(),
            Form::Expr(expr) => expr.to_token_stream(),
            Form::Family(_) => return,
        };
    }
}

/// The word `energy`, unless it starts an expression such as `energy(x)`.
pub fn energy(input: ParseStream<'_>) -> syn::Result<Option<Span>> {
    let is_expression =
        input.peek2(token::Paren) || input.peek2(Token![::]) || input.peek2(Token![.]) || input.peek2(Token![;]);
    if input.peek(keyword::energy) && !is_expression {
        Ok(Some(input.parse::<keyword::energy>()?.span))
    } else {
        Ok(None)
    }
}

/// Braces hold arms if they contain a top-level `=>`.
fn peek_arms(input: ParseStream<'_>) -> bool {
    let Some((content, ..)) = input.cursor().group(Delimiter::Brace) else { return false };
    let tokens: Vec<_> = content.token_stream().into_iter().collect();
    tokens.is_empty()
        || tokens.windows(2).any(|pair| {
            matches!(&pair[0], TokenTree::Punct(first) if first.as_char() == '=' && first.spacing() == Spacing::Joint)
                && is_punctuation(&pair[1], '>')
        })
}

/// `Name { .. }` or `Name(..) { .. }`; without braces, only `LogLinear(..)` is told from a function call.
fn peek_family(input: ParseStream<'_>) -> bool {
    let has_argument = input.peek2(token::Paren) && (input.peek3(token::Brace) || input.peek(keyword::LogLinear));
    (input.peek(Ident) && (input.peek2(token::Brace) || has_argument)) || peek_family_by_path(input)
}

/// `my::Gamma { .. }`. Any other path with braces is Rust's own literal.
fn peek_family_by_path(input: ParseStream<'_>) -> bool {
    let ahead = input.fork();
    let is_shared = |path: Path| SHARED_FAMILY_NAMES.iter().any(|name| last_segment(&path) == name);
    ahead.call(Path::parse_mod_style).is_ok_and(is_shared) && ahead.peek(token::Brace)
}

fn last_segment(path: &Path) -> &Ident {
    &path.segments.last().expect("a path has a segment").ident
}

pub fn values(input: ParseStream<'_>) -> syn::Result<Values> {
    let start = input.cursor();
    let form = if peek_arms(input) {
        Form::Arms(arms(input)?)
    } else if peek_family(input) {
        Form::Family(family(input)?)
    } else {
        match input.parse()? {
            Expr::Closure(closure) => Form::Closure(closure),
            Expr::Cast(cast) if matches!(*cast.expr, Expr::Array(_)) => {
                return Err(mistake(cast.as_token.span, "this comes too late", "write `as name` before `=`"));
            }
            other => Form::Expr(other),
        }
    };
    Ok(Values { tokens: consumed(start, input), form })
}

fn arms(input: ParseStream<'_>) -> syn::Result<Vec<(Pat, Expr)>> {
    let content;
    syn::braced!(content in input);
    let mut arms = Vec::new();
    while !content.is_empty() {
        let pattern = Pat::parse_multi_with_leading_vert(&content)?;
        if content.peek(Token![if]) {
            let help = "write the values as a closure: `= |a, b| ...`";
            return Err(mistake(content.span(), "an arm cannot have a guard", help));
        }
        content.parse::<Token![=>]>()?;
        let body = Expr::parse_with_earlier_boundary_rule(&content)?;
        if matches!(body, Expr::Block(_) | Expr::If(_) | Expr::Match(_)) || content.is_empty() {
            content.parse::<Option<Token![,]>>()?;
        } else {
            content.parse::<Token![,]>()?;
        }
        arms.push((pattern, body));
    }
    Ok(arms)
}

/// `Name` or a path, perhaps with `(VALUES)`, perhaps with `{ field: VALUES, .. }`
pub fn family(input: ParseStream<'_>) -> syn::Result<Family> {
    let path = input.call(Path::parse_mod_style)?;
    let mut family = Family { name: last_segment(&path).clone(), path, argument: None, fields: Vec::new() };
    if input.peek(token::Paren) {
        let content;
        let parentheses = syn::parenthesized!(content in input);
        if family.name != "LogLinear" {
            content.parse::<proc_macro2::TokenStream>()?;
            let help = "write them in braces, as in `Normal { mean: 0, cov: 1 }`";
            return Err(mistake(parentheses.span.join(), "a family's fields go by name", help));
        }
        family.argument = Some(Box::new(values(&content)?));
    }
    if input.peek(token::Brace) {
        let content;
        syn::braced!(content in input);
        let field = |input: ParseStream<'_>| {
            let name: Ident = input.parse()?;
            if input.is_empty() || input.peek(Token![,]) {
                let same_name = values.parse2(name.to_token_stream())?;
                return Ok((name, same_name));
            }
            input.parse::<Token![:]>()?;
            Ok((name, values(input)?))
        };
        family.fields.extend(content.parse_terminated(field, Token![,])?);
    }
    Ok(family)
}
