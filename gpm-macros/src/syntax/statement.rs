//! One statement. Its head is never parsed as a Rust expression: `a <- b` would be a comparison.

use proc_macro2::{Span, TokenStream};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Ident, LitInt, Token, token};

use super::assertions::assertion;
use super::plates::{self, access};
use super::{Access, Edges, Factor, Head, Params, Statements, Type, Variables, WrittenVariant, consumed, docs, values};
use crate::mistakes::{mistake, mistake_in};

mod keyword {
    syn::custom_keyword!(assert);
    syn::custom_keyword!(clique);
    syn::custom_keyword!(decision);
    syn::custom_keyword!(edges);
    syn::custom_keyword!(given);
    syn::custom_keyword!(param);
    syn::custom_keyword!(plate);
    syn::custom_keyword!(size);
    syn::custom_keyword!(utility);
}

/// `last` is the statement's last token, which should be its `;`. A keyword may also be a variable's name.
/// Of a block, it gives the indices and the statements, which are still to be parsed.
pub fn parse(
    input: ParseStream<'_>,
    last: Span,
    within: &[Ident],
    statements: &mut Statements,
) -> syn::Result<Option<(Vec<Ident>, TokenStream)>> {
    let docs = docs(input)?;
    let starts = |keyword: bool| keyword && input.peek2(Ident) && input.parse::<Ident>().is_ok();
    if starts(input.peek(keyword::plate)) {
        let axes = plates::axes(input)?;
        let indices = axes.iter().map(|axis| axis.name.clone()).collect();
        statements.axes.extend(axes);
        return block(input, indices);
    } else if starts(input.peek(keyword::edges)) {
        let Edges { name, ends: [first, second], .. } = statements.edges.push_mut(plates::edges(input)?);
        return block(input, vec![name.clone(), first.clone(), second.clone()]);
    } else if starts(input.peek(keyword::size)) {
        let names = Punctuated::<Ident, Token![,]>::parse_separated_nonempty(input)?;
        statements.sizes.extend(names.into_iter().map(|name| (docs.clone(), name)));
    } else if starts(input.peek(keyword::param)) {
        statements.params.push(params(input, docs, within)?);
    } else if input.peek(keyword::assert) && (input.peek2(Ident) || input.peek2(Token![!])) {
        input.parse::<keyword::assert>()?;
        statements.assertions.push(assertion(input)?);
    } else if input.peek(keyword::clique) && input.peek2(token::Paren) {
        let (keyword, variables) = members(input)?;
        statements.factors.push(factor(input, docs, Head::Clique(keyword), variables, within)?);
    } else if input.peek(keyword::utility) && input.peek2(token::Paren) {
        let (keyword, variables) = members(input)?;
        statements.factors.push(factor(input, docs, Head::Utility(keyword), variables, within)?);
    } else if input.peek(keyword::utility) && input.peek2(Ident) {
        let help = "write `utility(a, b) as name = VALUES;`";
        return Err(mistake(input.span(), "a utility is no variable, and lists its variables in brackets", help));
    } else if starts(input.peek(keyword::decision)) {
        let names = names(input)?;
        if input.parse::<Option<Token![:]>>()?.is_none() {
            let help = format!("write `decision {0}: bool;`, and then what it sees: `{0} <- a, b;`", names[0].name);
            return Err(mistake(input.span(), "expected `:` and a type", help));
        }
        let kind = variable_type(input)?;
        statements.variables.push(Variables {
            docs,
            given: true,
            is_decision: true,
            names,
            kind,
            within: within.to_vec(),
        });
    } else if !input.peek(Token![;]) {
        let given = input.peek(keyword::given) && input.peek2(Ident) && input.parse::<keyword::given>().is_ok();
        let names = names(input)?;
        if given && input.peek(Token![;]) {
            statements.given_firsts.extend(names);
        } else if given || input.peek(Token![:]) {
            input.parse::<Token![:]>()?;
            let kind = variable_type(input)?;
            statements.variables.push(Variables {
                docs,
                given,
                is_decision: false,
                names,
                kind,
                within: within.to_vec(),
            });
        } else {
            let variables = arrow(input, names)?;
            statements.factors.push(factor(input, docs, Head::Arrow, variables, within)?);
        }
    }
    match input.parse::<Token![;]>() {
        Ok(_) => Ok(None),
        Err(_) => Err(mistake(
            if input.is_empty() { last } else { input.span() },
            "expected `;`",
            "every statement ends with `;`",
        )),
    }
}

/// `clique(a, b)` or `utility(a, b)`: where the keyword is, and the variables.
fn members(input: ParseStream<'_>) -> syn::Result<(Span, Vec<Access>)> {
    let keyword: Ident = input.parse()?;
    let content = parenthesized(input)?;
    if content.is_empty() {
        let help = format!("list its variables: `{keyword}(a, b)`");
        return Err(mistake(keyword.span(), format!("this {keyword} is empty"), help));
    }
    Ok((keyword.span(), Punctuated::<_, Token![,]>::parse_terminated_with(&content, access)?.into_iter().collect()))
}

/// What follows `param`.
fn params(input: ParseStream<'_>, docs: Vec<Attribute>, within: &[Ident]) -> syn::Result<Params> {
    let names = names(input)?;
    if input.parse::<Option<Token![:]>>()?.is_none() {
        let help =
            format!("write `param {}: f64;`, or with `Positive`, `Probability` or `Covariance<d>`", names[0].name);
        return Err(mistake(input.span(), "expected `:` and a type", help));
    }
    let start = input.cursor();
    let kind = variable_type(input)?;
    if input.peek(Token![=]) {
        let help = "give it one with `from_params` or the learner's `start`; for a known number, use a `const`";
        return Err(mistake(input.span(), "a param is unknown, so it is declared with no value", help));
    }
    Ok(Params { docs, names, kind, type_tokens: consumed(start, input), within: within.to_vec() })
}

fn block(input: ParseStream<'_>, indices: Vec<Ident>) -> syn::Result<Option<(Vec<Ident>, TokenStream)>> {
    let content;
    syn::braced!(content in input);
    Ok(Some((indices, content.parse()?)))
}

pub fn parenthesized<'a>(input: ParseStream<'a>) -> syn::Result<syn::parse::ParseBuffer<'a>> {
    let content;
    syn::parenthesized!(content in input);
    Ok(content)
}

/// `a, b, c`
fn names(input: ParseStream<'_>) -> syn::Result<Vec<Access>> {
    Ok(Punctuated::<_, Token![,]>::parse_separated_nonempty_with(input, access)?.into_iter().collect())
}

/// What follows a child: `<- parents`, or nothing in a prior. Puts the child last.
fn arrow(input: ParseStream<'_>, mut children: Vec<Access>) -> syn::Result<Vec<Access>> {
    if input.peek(Token![->]) {
        let arrow: Token![->] = input.parse()?;
        return Err(mistake_in(arrow, "arrows point from right to left", "write `effect <- cause`"));
    }
    if let Some(second) = children.get(1) {
        let help = "write one for each, or add `: TYPE` to declare them";
        return Err(mistake(second.name.span(), "a statement has one child", help));
    }
    if input.parse::<Option<Token![<-]>>()?.is_some() {
        if input.peek(token::Paren) {
            return Err(mistake(input.span(), "parents take no brackets", "write `effect <- cause, cause`"));
        }
        children.splice(0..0, names(input)?);
    } else if !(input.peek(Token![=]) || input.peek(Token![~]) || input.peek(Token![as])) {
        let help = format!("write `{0}: TYPE;`, `{0} <- parents;` or `{0} = VALUES;`", children[0].name);
        return Err(mistake(input.span(), "expected `:`, `<-` or `=`", help));
    }
    if input.peek(Token![<-]) {
        return Err(mistake(input.span(), "a statement has one arrow", "write `c <- b; b <- a;`"));
    }
    Ok(children)
}

fn factor(
    input: ParseStream<'_>,
    docs: Vec<Attribute>,
    head: Head,
    variables: Vec<Access>,
    within: &[Ident],
) -> syn::Result<Factor> {
    let name = input.parse::<Option<Token![as]>>()?.map(|_| access(input)).transpose()?;
    let family = input.parse::<Option<Token![~]>>()?.map(|_| values::family(input)).transpose()?;
    let (energy, values) = match input.parse::<Option<Token![=]>>()? {
        Some(_) => (values::energy(input)?, Some(values::values(input)?)),
        None => (None, None),
    };
    if input.peek(Token![as]) || input.peek(Token![~]) {
        return Err(mistake(input.span(), "this comes too late", "the order is `as name`, `~ Family`, `= VALUES`"));
    }
    Ok(Factor { docs, head, variables, name, family, energy, values, within: within.to_vec(), run: None })
}

fn variant(input: ParseStream<'_>) -> syn::Result<WrittenVariant> {
    let docs = docs(input)?;
    let ident = input.parse()?;
    if input.parse::<Option<Token![=]>>()?.is_none() {
        return Ok(WrittenVariant { docs, ident, name: None });
    }
    let help =
        "states are numbered in order; write only the variant, or give its name in text, as in `Low = \"below_2.5\"`";
    let name = input.parse().map_err(|error| mistake(error.span(), "this is not the name of a state", help))?;
    Ok(WrittenVariant { docs, ident, name: Some(name) })
}

fn is_of_floats(array: &syn::TypeArray) -> bool {
    quote::ToTokens::to_token_stream(&array.elem).to_string() == "f64"
}

fn variable_type(input: ParseStream<'_>) -> syn::Result<Type> {
    if input.parse::<Option<Token![enum]>>()?.is_some() {
        let name = input
            .parse()
            .map_err(|error| mistake(error.span(), "this enum has no name", "write `enum Name { A, B }`"))?;
        let content;
        syn::braced!(content in input);
        let variants = content.parse_terminated(variant, Token![,])?;
        return Ok(Type::Enum { name, variants: variants.into_iter().collect() });
    }
    if input.peek(LitInt) {
        let start: LitInt = input.parse()?;
        if start.base10_digits() != "0" || !input.peek(Token![..]) || input.peek(Token![..=]) {
            let help = "`0..3` has the states 0, 1 and 2";
            return Err(mistake(start.span(), "numbered states are written `0..n`", help));
        }
        input.parse::<Token![..]>()?;
        return Ok(Type::Range(Expr::parse_without_eager_brace(input)?));
    }
    Ok(match input.parse()? {
        syn::Type::Path(named) if named.qself.is_none() => Type::Named(named.path),
        syn::Type::Group(group) => {
            return syn::parse::Parser::parse2(variable_type, quote::ToTokens::into_token_stream(group.elem));
        }
        syn::Type::Array(array) if is_of_floats(&array) => Type::Vector(array.len),
        syn::Type::Array(ref array)
            if let syn::Type::Array(row) = &*array.elem
                && is_of_floats(row) =>
        {
            Type::Matrix { columns: Box::new(row.len.clone()), rows: array.len.clone() }
        }
        other => Type::Other(Box::new(other)),
    })
}
