//! The givens and indices that values mention in a model with plates. Those are computed for each instance.

use gpm_core::ir::{Index, VariableId};
use gpm_core::wording::Count;
use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Ident;
use syn::parse::Parser;
use syn::spanned::Spanned;

use super::literals::bound_names;
use super::locals::{Local, Mention};
use super::lookups::{self, Site};
use super::model::{Contents, Domain};
use super::slot::Mentions;
use crate::hygiene::generated;
use crate::mistakes::{mistake, mistake_in};
use crate::syntax::{self, Access, Form, Values, is_free_name};

struct Rewriter<'a> {
    site: Site<'a>,
    contents: &'a mut Contents,
    found: Mentions,
}

/// A given that is not discrete, among the variables of a clique.
#[derive(Clone)]
pub struct Input {
    pub variable: VariableId,
    pub indices: Vec<Index>,
}

pub struct Rewritten {
    pub mentions: Mentions,
    /// Whether a closure has taken the inputs, so that they are now mentions and not variables of the clique.
    pub took_inputs: bool,
}

/// Replaces each given in a statement's values by a local name. `inputs` has an entry for each of its variables.
pub fn rewrite(
    statement: &mut syntax::Factor,
    inputs: &[Option<Input>],
    site: Site<'_>,
    contents: &mut Contents,
) -> syn::Result<Rewritten> {
    let mut rewriter = Rewriter { site, contents, found: Mentions::default() };
    statement.family.iter_mut().try_for_each(|family| rewriter.family(family))?;
    statement.values.iter_mut().try_for_each(|values| rewriter.values(values))?;
    let function = match (&mut statement.family, &mut statement.values) {
        (Some(syntax::Family { argument: Some(features), .. }), _) => Some(&mut **features),
        (_, Some(Values { form: Form::Family(family), .. })) => family.argument.as_deref_mut(),
        (_, values) => values.as_mut(),
    };
    let is_mixed = inputs.iter().any(Option::is_some) && inputs.iter().any(Option::is_none);
    let took_inputs = match function {
        Some(function) if is_mixed => rewriter.bind(function, inputs)?,
        _ => false,
    };
    Ok(Rewritten { mentions: rewriter.found, took_inputs })
}

impl Rewriter<'_> {
    /// The local name that stands for one element of a given.
    fn local(&mut self, variable: VariableId, indices: Vec<Index>, span: Span) -> Ident {
        Mention::add(&mut self.found.plain, Local::Given, variable, indices, span)
    }

    /// Turns `|y, x| body`, or a function of both, into `|y| { let x = ..; body }`.
    fn bind(&mut self, function: &mut Values, inputs: &[Option<Input>]) -> syn::Result<bool> {
        let span = generated(function.tokens.span());
        let (parameters, output, body): (Vec<_>, _, _) = match &function.form {
            Form::Closure(closure) if closure.inputs.len() == inputs.len() => (
                closure.inputs.iter().map(|input| quote!(#input)).collect(),
                Some(&closure.output),
                closure.body.to_token_stream(),
            ),
            Form::Closure(closure) => {
                let taken = Count(closure.inputs.len(), "argument");
                let message = format!("this closure takes {taken}, but gets {}", inputs.len());
                return Err(mistake(span, message, "it gets each variable of the clique, in order"));
            }
            Form::Expr(path @ syn::Expr::Path(_)) => {
                let names: Vec<_> =
                    (0..inputs.len()).map(|at| format_ident!("__argument_{at}").to_token_stream()).collect();
                (names.clone(), None, quote_spanned!(span=> #path(#(#names),*)))
            }
            _ => return Ok(false),
        };
        let states = parameters.iter().zip(inputs).filter(|(_, input)| input.is_none()).map(|(parameter, _)| parameter);
        let bindings = parameters.iter().zip(inputs).filter_map(|(parameter, input)| {
            let Input { variable, indices } = input.clone()?;
            let local = self.local(variable, indices, span);
            Some(quote!(let #parameter = #local;))
        });
        *function = syntax::values.parse2(quote_spanned!(span=> |#(#states),*| #output { #(#bindings)* #body }))?;
        Ok(true)
    }

    fn family(&mut self, family: &mut syntax::Family) -> syn::Result<()> {
        let fields = family.fields.iter_mut().map(|(_, values)| values);
        fields.chain(family.argument.as_deref_mut()).try_for_each(|values| self.values(values))
    }

    fn values(&mut self, values: &mut Values) -> syn::Result<()> {
        match &mut values.form {
            Form::Family(family) => self.family(family),
            _ => {
                let rewritten = self.tokens(values.tokens.clone(), &bound_names(values))?;
                *values = syntax::values.parse2(rewritten)?;
                Ok(())
            }
        }
    }

    fn tokens(&mut self, stream: TokenStream, bound: &[Ident]) -> syn::Result<TokenStream> {
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut rewritten = TokenStream::new();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let brackets = match tokens.get(at + 1) {
                Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Bracket => Some(group),
                _ => None,
            };
            let (token, taken) = match token {
                TokenTree::Group(group) => {
                    let mut rebuilt = Group::new(group.delimiter(), self.tokens(group.stream(), bound)?);
                    rebuilt.set_span(group.span());
                    (rebuilt.into(), 1)
                }
                TokenTree::Ident(name) if is_free_name(&tokens, at) && !bound.contains(name) => {
                    self.name(name, brackets)?
                }
                other => (other.clone(), 1),
            };
            rewritten.extend([token]);
            at += taken;
        }
        Ok(rewritten)
    }

    /// What stands for a name, and whether that takes up its brackets too, as 1 or 2 tokens.
    fn name(&mut self, name: &Ident, brackets: Option<&Group>) -> syn::Result<(TokenTree, usize)> {
        if self.site.within.contains(name)
            && let Some((_, index)) = self.contents.index_named(name)
            && self.found.indices.iter().all(|(known, _)| known != name)
        {
            self.found.indices.push((name.clone(), index));
        }
        let Some(id) = self.site.scope.get(name) else { return Ok((name.clone().into(), 1)) };
        let variable = &self.contents.ir.variables[id];
        // Brackets after a variable in no plate are Rust's own indexing.
        let brackets = if variable.axes.is_empty() { None } else { brackets };
        // A random variable's name is still here only if the value has bound it, or it means a function or a state.
        if !variable.given {
            return Ok((name.clone().into(), 1));
        }
        if variable.is_decision {
            let help = "a value cannot read a decision; make this a parent, and match on it";
            return match brackets {
                Some(_) => Err(mistake(name.span(), format!("`{name}` is not given"), help)),
                None => Ok((name.clone().into(), 1)),
            };
        }
        let indices = brackets.map(|brackets| syntax::indices.parse2(brackets.stream())).transpose()?;
        let access = Access { name: name.clone(), indices, tokens: quote!(#name #brackets) };
        let indices = lookups::indices(&access, id, self.site, self.contents)?;
        if matches!(self.contents.variables[id].domain, Domain::Broken) {
            return Err(mistake_in(name, format!("`{name}` has no valid type"), "correct its declaration"));
        }
        Ok((self.local(id, indices, name.span()).into(), 1 + usize::from(brackets.is_some())))
    }
}
