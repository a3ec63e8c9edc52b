//! The grammar. Every node keeps its tokens, so that an error can land on the culprit.

mod assertions;
mod fragments;
mod plates;
mod statement;
mod values;

pub use assertions::{Assertion, Claim};
pub use plates::{Access, Axis, Edges, Index, Position, indices};
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, ExprClosure, Ident, LitStr, Pat, Path, Token, Visibility};
pub use values::{SHARED_FAMILY_NAMES, family, values};

use crate::mistakes::{Mistakes, mistake, mistake_in};

pub struct Declaration {
    pub docs: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub body: Body,
}

pub enum Body {
    File(LitStr),
    Statements(Box<Statements>),
}

#[derive(Default)]
pub struct Statements {
    pub sizes: Vec<(Vec<Attribute>, Ident)>,
    /// The indices of all plates, each as often as it is written.
    pub axes: Vec<Axis>,
    pub edges: Vec<Edges>,
    /// `given x[0..4];`
    pub given_firsts: Vec<Access>,
    pub params: Vec<Params>,
    pub variables: Vec<Variables>,
    pub factors: Vec<Factor>,
    pub assertions: Vec<Assertion>,
    /// The tokens of statements that did not parse. They may have declared something.
    pub unparsed: TokenStream,
}

/// `given a, b: TYPE;`, or with `decision`
pub struct Variables {
    pub docs: Vec<Attribute>,
    pub given: bool,
    pub is_decision: bool,
    pub names: Vec<Access>,
    pub kind: Type,
    /// The indices of the blocks that it is in.
    pub within: Vec<Ident>,
}

/// `param a, b: TYPE;`
pub struct Params {
    pub docs: Vec<Attribute>,
    pub names: Vec<Access>,
    pub kind: Type,
    pub type_tokens: TokenStream,
    /// The indices of the blocks that it is in.
    pub within: Vec<Ident>,
}

/// `Low`, or `Low = "below_2.5"`
pub struct WrittenVariant {
    pub docs: Vec<Attribute>,
    pub ident: Ident,
    /// The state's name in text, unless that is the identifier.
    pub name: Option<LitStr>,
}

pub enum Type {
    /// `0..end`
    Range(Expr),
    Enum {
        name: Ident,
        variants: Vec<WrittenVariant>,
    },
    /// `bool`, or an enum declared elsewhere.
    Named(Path),
    /// `[f64; length]`
    Vector(Expr),
    /// `[[f64; columns]; rows]`
    Matrix {
        rows: Expr,
        columns: Box<Expr>,
    },
    Other(Box<syn::Type>),
}

/// `HEAD as name ~ Family { .. } = VALUES;`
#[derive(Clone, Default)]
pub struct Factor {
    pub docs: Vec<Attribute>,
    pub head: Head,
    pub variables: Vec<Access>,
    pub name: Option<Access>,
    /// The indices of the blocks that it is in.
    pub within: Vec<Ident>,
    pub family: Option<Family>,
    pub energy: Option<Span>,
    pub values: Option<Values>,
    /// If it was written out from a range in the child.
    pub run: Option<Run>,
}

/// What kind of statement a factor is, and where its keyword is.
#[derive(Clone, Copy, Default)]
pub enum Head {
    /// The last variable is the child.
    #[default]
    Arrow,
    Clique(Span),
    Utility(Span),
}

impl Head {
    pub fn keyword(self) -> Option<Span> {
        match self {
            Self::Arrow => None,
            Self::Clique(span) | Self::Utility(span) => Some(span),
        }
    }
}

/// Marks one of the statements that `x[0..3] = ..;` stands for.
#[derive(Clone)]
pub struct Run {
    /// The same for all of them.
    pub id: usize,
    pub is_first: bool,
    /// Follows the child's name, in the name of the values that they share.
    pub suffix: String,
}

impl Factor {
    /// Its values, or else the fields and the features of its families.
    pub fn all_values(&self) -> Vec<&Values> {
        let mut all: Vec<_> = self.family.iter().flat_map(Family::all_values).collect();
        match &self.values {
            Some(Values { form: Form::Family(family), .. }) => all.extend(family.all_values()),
            values => all.extend(values),
        }
        all
    }

    /// The same, to be changed.
    pub fn all_values_mut(&mut self) -> Vec<&mut Values> {
        let mut all: Vec<_> = self.family.iter_mut().flat_map(Family::all_values_mut).collect();
        match &mut self.values {
            Some(Values { form: Form::Family(family), .. }) => all.extend(family.all_values_mut()),
            values => all.extend(values),
        }
        all
    }

    /// The families after `~` and after `=`.
    pub fn families(&self) -> impl Iterator<Item = &Family> {
        self.family.iter().chain(self.whole_family())
    }

    /// The family after `=`, which must give every field.
    pub fn whole_family(&self) -> Option<&Family> {
        match &self.values.as_ref()?.form {
            Form::Family(family) => Some(family),
            _ => None,
        }
    }
}

/// `NoisyOr { leak: 0.1 }` or `LogLinear(features) { weights: [1.0] }`
#[derive(Clone)]
pub struct Family {
    /// The last segment of its path.
    pub name: Ident,
    pub path: Path,
    pub argument: Option<Box<Values>>,
    pub fields: Vec<(Ident, Values)>,
}

impl Family {
    fn all_values(&self) -> impl Iterator<Item = &Values> {
        self.fields.iter().map(|(_, values)| values).chain(self.argument.as_deref())
    }

    fn all_values_mut(&mut self) -> impl Iterator<Item = &mut Values> {
        self.fields.iter_mut().map(|(_, values)| values).chain(self.argument.as_deref_mut())
    }
}

#[derive(Clone)]
pub struct Values {
    pub tokens: TokenStream,
    pub form: Form,
}

#[derive(Clone)]
pub enum Form {
    Arms(Vec<(Pat, Expr)>),
    Closure(ExprClosure),
    Family(Family),
    Expr(Expr),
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
        let mut all = Statements::default();
        statements(content.parse()?, &[], &mut all, mistakes);
        Body::Statements(Box::new(all))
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
fn statements(body: TokenStream, within: &[Ident], statements: &mut Statements, mistakes: &mut Mistakes) {
    let mut tokens = body.into_iter().peekable();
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
        let values = statement.iter().position(|token| is_punctuation(token, '=') || is_punctuation(token, '~'));
        let values = values.filter(|_| !statement.iter().any(|token| is_word(token, "assert")));
        let values = plates::with_tuples(statement.split_off(values.unwrap_or(statement.len())));
        let statement: TokenStream = statement.into_iter().chain(values).collect();
        let parser = |input: ParseStream<'_>| statement::parse(input, last, within, statements);
        match mistakes.keep(parser.parse2(statement.clone())) {
            Some(Some((indices, block))) => self::statements(block, &[within, &indices].concat(), statements, mistakes),
            Some(None) => {}
            None => statements.unparsed.extend(statement),
        }
    }
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

/// Whether the identifier at a position could name a local value: not a field, a method or a part of a path.
pub fn is_free_name(tokens: &[TokenTree], at: usize) -> bool {
    let is = |position: Option<usize>, character| {
        position.and_then(|at| tokens.get(at)).is_some_and(|token| is_punctuation(token, character))
    };
    let is_member = is(at.checked_sub(1), '.') && !is(at.checked_sub(2), '.');
    let is_qualified = is(at.checked_sub(1), ':') && is(at.checked_sub(2), ':');
    !is_member && !is_qualified && !is(Some(at + 1), ':')
}

/// All such identifiers.
pub fn free_names(tokens: TokenStream) -> Vec<Ident> {
    let (tokens, mut names): (Vec<_>, _) = (tokens.into_iter().collect(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => names.extend(free_names(group.stream())),
            TokenTree::Ident(ident) if is_free_name(&tokens, at) => names.push(ident.clone()),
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
