//! The grammar. Every node keeps its tokens, so that an error can land on the culprit.

mod fragments;
mod statement;
mod values;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, ExprClosure, Ident, LitStr, Pat, Path, Token, Visibility};

use crate::mistakes::{Mistakes, mistake, mistake_in};

pub struct Declaration {
    pub docs: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub body: Body,
}

pub enum Body {
    File(LitStr),
    Statements(Statements),
}

#[derive(Default)]
pub struct Statements {
    pub variables: Vec<Variables>,
    pub factors: Vec<Factor>,
    pub assertions: Vec<Assertion>,
    /// The tokens of statements that did not parse. They may have declared something.
    pub unparsed: TokenStream,
}

/// `given a, b: TYPE;`
pub struct Variables {
    pub docs: Vec<Attribute>,
    pub given: bool,
    pub names: Vec<Ident>,
    pub kind: Type,
}

pub enum Type {
    /// `0..end`
    Range(Expr),
    Enum {
        name: Ident,
        variants: Vec<(Vec<Attribute>, Ident)>,
    },
    /// `bool`, or an enum declared elsewhere.
    Named(Path),
    Other(Box<syn::Type>),
}

/// `HEAD as name ~ Family { .. } = VALUES;`
pub struct Factor {
    pub docs: Vec<Attribute>,
    /// The `clique` keyword; without it, the last variable is the child.
    pub clique: Option<Span>,
    pub variables: Vec<Ident>,
    pub name: Option<Ident>,
    pub family: Option<Family>,
    pub energy: Option<Span>,
    pub values: Option<Values>,
}

/// `NoisyOr { leak: 0.1 }` or `LogLinear(features) { weights: [1.0] }`
pub struct Family {
    pub name: Ident,
    pub argument: Option<Box<Values>>,
    pub fields: Vec<(Ident, Values)>,
}

pub struct Values {
    pub tokens: TokenStream,
    pub form: Form,
}

pub enum Form {
    Arms(Vec<(Pat, Expr)>),
    Closure(ExprClosure),
    Family(Family),
    Expr(Expr),
}

pub struct Assertion {
    pub tokens: TokenStream,
    pub claim: Claim,
}

pub enum Claim {
    Independent { holds: bool, sets: [Vec<Ident>; 2], given: Vec<Ident> },
    Blanket { of: Ident, is: Vec<Ident> },
    Treewidth { at_most: usize },
}

mod keyword {
    syn::custom_keyword!(from);
}

/// The declarations up to the first whose heading is malformed.
pub fn parse(input: TokenStream, mistakes: &mut Mistakes) -> Vec<Declaration> {
    let mut declarations = Vec::new();
    let parser = |input: ParseStream<'_>| {
        while !input.is_empty() {
            declarations.push(declaration(input, mistakes)?);
        }
        Ok(())
    };
    let parsed = parser.parse2(fragments::made_visible(input));
    mistakes.keep(parsed);
    declarations
}

fn declaration(input: ParseStream<'_>, mistakes: &mut Mistakes) -> syn::Result<Declaration> {
    let (docs, visibility) = (docs(input)?, input.parse()?);
    if input.parse::<Option<Token![struct]>>()?.is_none() {
        return Err(mistake(input.span(), "expected `struct`", "a model is written `pub struct Name { ... }`"));
    }
    let name = input.parse()?;
    let body = if input.parse::<Option<keyword::from>>()?.is_some() {
        let path = input.parse()?;
        input.parse::<Token![;]>()?;
        Body::File(path)
    } else {
        let content;
        syn::braced!(content in input);
        Body::Statements(statements(content.parse()?, mistakes))
    };
    Ok(Declaration { docs, visibility, name, body })
}

fn docs(input: ParseStream<'_>) -> syn::Result<Vec<Attribute>> {
    let attributes = input.call(Attribute::parse_outer)?;
    match attributes.iter().find(|attribute| !attribute.path().is_ident("doc")) {
        Some(other) => {
            Err(mistake_in(other, "only doc comments are allowed here", "the usual traits are implemented already"))
        }
        None => Ok(attributes),
    }
}

/// Parses each statement on its own, so that one mistake does not hide the next.
fn statements(body: TokenStream, mistakes: &mut Mistakes) -> Statements {
    let (mut statements, mut tokens) = (Statements::default(), body.into_iter().peekable());
    while tokens.peek().is_some() {
        let mut statement = Vec::new();
        for token in tokens.by_ref() {
            let is_block = statement.iter().any(|token| is_word(token, "plate") || is_word(token, "edges"))
                && !statement.iter().any(|token| is_punctuation(token, '=') || is_word(token, "enum"));
            let ends = matches!(&token, TokenTree::Group(group) if is_block && group.delimiter() == Delimiter::Brace);
            let ends = ends || is_punctuation(&token, ';');
            statement.push(token);
            if ends {
                break;
            }
        }
        let last = statement.last().map_or_else(Span::call_site, TokenTree::span);
        let statement: TokenStream = statement.into_iter().collect();
        let parser = |input: ParseStream<'_>| statement::parse(input, last, &mut statements);
        if mistakes.keep(parser.parse2(statement.clone())).is_none() {
            statements.unparsed.extend(statement);
        }
    }
    statements
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

/// The identifiers in `tokens` that could name a local value: not fields, methods or parts of paths.
pub fn free_names(tokens: TokenStream) -> Vec<Ident> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is = |position: Option<usize>, character| {
        position.and_then(|at| tokens.get(at)).is_some_and(|token| is_punctuation(token, character))
    };
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_member = is(at.checked_sub(1), '.') && !is(at.checked_sub(2), '.');
        let is_qualified = is(at.checked_sub(1), ':') && is(at.checked_sub(2), ':');
        match token {
            TokenTree::Group(group) => names.extend(free_names(group.stream())),
            TokenTree::Ident(ident) if !is_member && !is_qualified && !is(Some(at + 1), ':') => {
                names.push(ident.clone())
            }
            _ => {}
        }
    }
    names
}

/// The tokens that a parser has consumed since `start`.
fn consumed(start: syn::buffer::Cursor<'_>, input: ParseStream<'_>) -> TokenStream {
    let mut cursor = start;
    std::iter::from_fn(|| {
        let (token, rest) = cursor.token_tree().filter(|_| cursor < input.cursor())?;
        cursor = rest;
        Some(token)
    })
    .collect()
}
