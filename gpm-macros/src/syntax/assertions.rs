//! Claims about the graph.

use proc_macro2::TokenStream;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{LitInt, Token, token};

use super::plates::access;
use super::statement::parenthesized;
use super::{Access, consumed};
use crate::mistakes::mistake;

mod keyword {
    syn::custom_keyword!(blanket);
    syn::custom_keyword!(hidden);
    syn::custom_keyword!(identifiable);
    syn::custom_keyword!(independent);
    syn::custom_keyword!(treewidth);
}

pub struct Assertion {
    pub tokens: TokenStream,
    pub claim: Claim,
}

pub enum Claim {
    Independent {
        holds: bool,
        sets: [Vec<Access>; 2],
        given: Vec<Access>,
    },
    Identifiable {
        holds: bool,
        outcomes: Vec<Access>,
        causes: Vec<Access>,
        conditions: Vec<Access>,
        hidden: Vec<Access>,
    },
    Blanket {
        of: Access,
        is: Vec<Access>,
    },
    Treewidth {
        at_most: usize,
    },
}

/// `a` or `{a, b}`
fn set(input: ParseStream<'_>) -> syn::Result<Vec<Access>> {
    if !input.peek(token::Brace) {
        return Ok(vec![access(input)?]);
    }
    let content;
    syn::braced!(content in input);
    Ok(content.parse_terminated(access, Token![,])?.into_iter().collect())
}

/// `a, {b, c}`, to the end of the input.
fn sets(input: ParseStream<'_>) -> syn::Result<Vec<Access>> {
    Ok(Punctuated::<_, Token![,]>::parse_terminated_with(input, set)?.into_iter().flatten().collect())
}

/// What follows `assert`.
pub fn assertion(input: ParseStream<'_>) -> syn::Result<Assertion> {
    let start = input.cursor();
    let holds = input.parse::<Option<Token![!]>>()?.is_none();
    let claim = if input.parse::<Option<keyword::independent>>()?.is_some() {
        independence(&parenthesized(input)?, holds)?
    } else if input.parse::<Option<keyword::identifiable>>()?.is_some() {
        identifiability(&parenthesized(input)?, holds)?
    } else if holds && input.parse::<Option<keyword::blanket>>()?.is_some() {
        let of = access(&parenthesized(input)?)?;
        input.parse::<Token![==]>()?;
        Claim::Blanket { of, is: set(input)? }
    } else if holds && input.parse::<Option<keyword::treewidth>>()?.is_some() {
        let bound = input.parse::<Token![<=]>().and_then(|_| input.parse::<LitInt>()?.base10_parse());
        Claim::Treewidth {
            at_most: bound
                .map_err(|error| mistake(error.span(), "expected `<=` and a number", "write `treewidth <= 3`"))?,
        }
    } else {
        let help = "the assertions are `independent(a, b | c)`, `identifiable(y | do(x), hidden(u))`, either of those \
                    after `!`, `blanket(a) == {b, c}` and `treewidth <= n`";
        return Err(mistake(input.span(), "unknown assertion", help));
    };
    Ok(Assertion { tokens: consumed(start, input), claim })
}

/// `A, B` or `A, B | C, D`
fn independence(input: ParseStream<'_>, holds: bool) -> syn::Result<Claim> {
    let misshapen = |span| mistake(span, "`independent` compares two sets", "write `independent({a, b}, c | d, e)`");
    let first = set(input)?;
    input.parse::<Token![,]>().map_err(|error| misshapen(error.span()))?;
    let (second, mut given) = (set(input)?, Vec::new());
    if input.parse::<Option<Token![|]>>()?.is_some() {
        given = sets(input)?;
    }
    if input.is_empty() {
        Ok(Claim::Independent { holds, sets: [first, second], given })
    } else {
        Err(misshapen(input.span()))
    }
}

/// `Y | do(X)`, and then any conditions and `hidden(U)`
fn identifiability(input: ParseStream<'_>, holds: bool) -> syn::Result<Claim> {
    let misshapen = |span| {
        let help = "write `identifiable(y | do(x), hidden(u, v))`, with braces round several outcomes";
        mistake(span, "`identifiable` takes an outcome and what is set", help)
    };
    let outcomes = set(input)?;
    let bar = input.parse::<Token![|]>().map_err(|error| misshapen(error.span()))?;
    let [mut causes, mut conditions, mut hidden] = [const { Vec::new() }; 3];
    while !input.is_empty() {
        if input.parse::<Option<Token![do]>>()?.is_some() {
            causes.extend(sets(&parenthesized(input)?)?);
        } else if input.peek(keyword::hidden) && input.peek2(token::Paren) {
            input.parse::<keyword::hidden>()?;
            hidden.extend(sets(&parenthesized(input)?)?);
        } else {
            conditions.extend(set(input)?);
        }
        if !input.is_empty() {
            input.parse::<Token![,]>().map_err(|error| misshapen(error.span()))?;
        }
    }
    if outcomes.is_empty() || causes.is_empty() {
        return Err(misshapen(bar.span));
    }
    Ok(Claim::Identifiable { holds, outcomes, causes, conditions, hidden })
}
