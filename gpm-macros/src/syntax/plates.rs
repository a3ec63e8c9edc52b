//! Plates, edges, and the indices of an access such as `y[r + 1, c]`.

use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, LitInt, RangeLimits, Token, token};

use super::{consumed, is_punctuation};
use crate::mistakes::mistake;

mod keyword {
    syn::custom_keyword!(per);
    syn::custom_keyword!(wrap);
}

/// One index of `plate i in m, j wrap { .. }` or `plate n per d { .. }`.
pub struct Axis {
    pub name: Ident,
    pub bound: Option<Expr>,
    pub per: Option<Ident>,
    pub wraps: bool,
}

/// `edges limb: (child, parent) in n { .. }`
pub struct Edges {
    pub name: Ident,
    pub ends: [Ident; 2],
    pub axis: Ident,
}

/// A variable or a factor's name, and what is in brackets after it.
#[derive(Clone)]
pub struct Access {
    pub name: Ident,
    pub indices: Option<Vec<Index>>,
    pub tokens: TokenStream,
}

#[derive(Clone)]
pub struct Index {
    pub tokens: TokenStream,
    pub form: Position,
}

#[derive(Clone)]
pub enum Position {
    /// `t`, `t - 1` or `t + 1`
    Offset(Ident, isize),
    At(usize),
    /// `0..4`, or `t - 4..t` with its index
    Range(Option<Ident>, Range<isize>),
    /// `county[i]`. A variable that is in no plate is parsed as an `Offset` of 0.
    Element(Box<Access>),
}

impl Access {
    pub fn bare(name: Ident) -> Self {
        Self { tokens: quote::quote!(#name), name, indices: None }
    }
}

/// What follows `plate`, up to its braces.
pub fn axes(input: ParseStream<'_>) -> syn::Result<Vec<Axis>> {
    let axis = |input: ParseStream<'_>| {
        let name = input.parse()?;
        let bound = input.parse::<Option<Token![in]>>()?.map(|_| Expr::parse_without_eager_brace(input)).transpose()?;
        let per = input.parse::<Option<keyword::per>>()?.map(|_| input.parse()).transpose()?;
        Ok((name, bound, per))
    };
    let axes = Punctuated::<_, Token![,]>::parse_separated_nonempty_with(input, axis)?;
    let wraps = input.parse::<Option<keyword::wrap>>()?.is_some();
    // `plate t in 0..n` is how Rust would say it.
    let end = |bound| match bound {
        Expr::Range(syn::ExprRange {
            start: Some(start), end: Some(end), limits: RangeLimits::HalfOpen(_), ..
        }) if quote::quote!(#start).to_string() == "0" => *end,
        other => other,
    };
    Ok(axes.into_iter().map(|(name, bound, per)| Axis { name, bound: bound.map(end), per, wraps }).collect())
}

/// What follows `edges`, up to its braces.
pub fn edges(input: ParseStream<'_>) -> syn::Result<Edges> {
    let heading = || {
        let name = input.parse()?;
        input.parse::<Token![:]>()?;
        let content = super::statement::parenthesized(input)?;
        let (first, _, second) = (content.parse()?, content.parse::<Token![,]>()?, content.parse()?);
        input.parse::<Token![in]>()?;
        Ok(Edges { name, ends: [first, second], axis: input.parse()? })
    };
    heading()
        .map_err(|error: syn::Error| mistake(error.span(), error, "write `edges limb: (child, parent) in n { .. }`"))
}

pub fn access(input: ParseStream<'_>) -> syn::Result<Access> {
    let (start, help) = (input.cursor(), "a name is a Rust identifier; write a keyword as `r#type`");
    let name = input.parse().map_err(|error| mistake(error.span(), "expected a variable's name", help))?;
    let indices = input.peek(token::Bracket).then(|| {
        let content;
        syn::bracketed!(content in input);
        indices(&content)
    });
    Ok(Access { name, indices: indices.transpose()?, tokens: consumed(start, input) })
}

/// What is in the brackets of an access. Among values, [`with_tuples`] has put parentheses round it.
pub fn indices(input: ParseStream<'_>) -> syn::Result<Vec<Index>> {
    if input.cursor().group(Delimiter::Parenthesis).is_some_and(|(.., rest)| rest.eof()) {
        return indices(&super::statement::parenthesized(input)?);
    }
    Ok(input.parse_terminated(index, Token![,])?.into_iter().collect())
}

/// A number, or a plate's index with a number added.
fn point(input: ParseStream<'_>) -> syn::Result<(Option<Ident>, isize)> {
    let number = || input.parse::<LitInt>()?.base10_parse::<u32>().map(|number| number as isize);
    if input.peek(LitInt) {
        return Ok((None, number()?));
    }
    let name = input.parse()?;
    let offset = if input.parse::<Option<Token![-]>>()?.is_some() {
        -number()?
    } else if input.parse::<Option<Token![+]>>()?.is_some() {
        number()?
    } else {
        0
    };
    Ok((Some(name), offset))
}

fn position(input: ParseStream<'_>) -> syn::Result<Position> {
    let (index, first) = if input.peek(Token![..]) { (None, 0) } else { point(input)? };
    if !input.peek(Token![..]) {
        return Ok(index.map_or(Position::At(first.unsigned_abs()), |index| Position::Offset(index, first)));
    }
    let is_closed = matches!(input.parse()?, RangeLimits::Closed(_));
    let end_span = input.span();
    match point(input)? {
        (other, end) if other == index => Ok(Position::Range(index, first..end + isize::from(is_closed))),
        _ => Err(syn::Error::new(end_span, "")),
    }
}

fn index(input: ParseStream<'_>) -> syn::Result<Index> {
    let start = input.cursor();
    if input.peek(Ident) && input.peek2(token::Bracket) {
        let element = access(input)?;
        if !input.is_empty() && !input.peek(Token![,]) {
            let help = "a variable that is an index takes no offset; give it the states that you need";
            return Err(mistake(input.span(), "this is not an index", help));
        }
        return Ok(Index { tokens: element.tokens.clone(), form: Position::Element(Box::new(element)) });
    }
    let is_range = {
        let ahead = input.fork();
        ahead.peek(Token![..]) || (point(&ahead).is_ok() && ahead.peek(Token![..]))
    };
    let form = position(input)
        .and_then(|form| if input.is_empty() || input.peek(Token![,]) { Ok(form) } else { Err(input.error("")) });
    let help = match is_range {
        true => "a range is between two numbers, as in `0..4`, or two offsets of one index, as in `t - 4..t`",
        false => "an index is a plate's own with perhaps a number added, such as `t` or `t - 1`, or just a number",
    };
    let form = form.map_err(|error| mistake(error.span(), "this is not an index", help))?;
    Ok(Index { form, tokens: consumed(start, input) })
}

/// Makes Rust of each `x[r, c]` among some values, by writing `x[(r, c)]`.
pub fn with_tuples(tokens: impl IntoIterator<Item = TokenTree>) -> TokenStream {
    let mut follows_name = false;
    let rewrite = |token: TokenTree| {
        let is_name = matches!(&token, TokenTree::Ident(word) if word != "energy" && syn::parse2::<Ident>(token.clone().into()).is_ok());
        let (TokenTree::Group(group), is_index) = (&token, std::mem::replace(&mut follows_name, is_name)) else {
            return token;
        };
        let mut content = with_tuples(group.stream());
        if is_index
            && group.delimiter() == Delimiter::Bracket
            && content.clone().into_iter().any(|token| is_punctuation(&token, ','))
        {
            content = quote::quote_spanned!(group.span()=> (#content));
        }
        let mut rebuilt = Group::new(group.delimiter(), content);
        rebuilt.set_span(group.span());
        rebuilt.into()
    };
    tokens.into_iter().map(rewrite).collect()
}
