//! Finds the random variables that values mention, and puts a local name in the place of each.
//!
//! It follows Rust's scopes, so a name that a value binds for itself is no mention. Nor is a called function, or a state.

use gpm_core::ir::VariableId;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Item, Pat, Stmt, Token, parse_quote, parse_quote_spanned};

use super::floats;
use super::locals::{Local, Mention};
use super::lookups::{self, Site};
use super::model::{Contents, Domain};
use super::names::text_of;
use super::results::{leaves, results};
use crate::hygiene::generated;
use crate::mistakes::{all, mistake_in};
use crate::syntax::{self, Access, Form, Values};

/// The random variables that a statement's values mention.
#[derive(Default)]
pub struct RandomMentions {
    /// The discrete ones.
    pub states: Vec<Mention>,
    /// All others.
    pub reals: Vec<Mention>,
}

/// Rewrites a statement's values. `child` is that of an arrow.
pub fn find(
    statement: &mut syntax::Factor,
    child: Option<VariableId>,
    site: Site<'_>,
    contents: &mut Contents,
) -> syn::Result<RandomMentions> {
    let mut found = RandomMentions::default();
    all(statement.all_values_mut().into_iter().map(|values| {
        let mut rewritten = values.clone();
        if let Some(child) = child {
            for leaf in leaves(&mut rewritten, 0) {
                hide_states(leaf, child, site, contents);
            }
        }
        let mut finder = Finder { site, contents, found: &mut found, bound: Vec::new(), outcomes: Vec::new() };
        finder.values(&mut rewritten);
        if !all(finder.outcomes)?.is_empty() {
            rewritten.refresh();
            *values = syntax::values.parse2(rewritten.tokens)?;
        }
        Ok(())
    }))?;
    Ok(found)
}

/// Where a row may stand, a name that is a state of the child is that state, even if a variable has the name too.
fn hide_states(leaf: &mut Expr, child: VariableId, site: Site<'_>, contents: &Contents) {
    let is_state = |name: &Ident| match (&contents.variables[child].domain, site.scope.get(name)) {
        (Domain::Enum(index), _) => contents.enums[*index].position(&text_of(name)).is_some(),
        // The macro cannot see these states, but only a variable of the same type or a vector could be a row.
        (Domain::User(kind), Some(variable)) => match &contents.variables[variable].domain {
            Domain::User(other) => kind.to_token_stream().to_string() != other.to_token_stream().to_string(),
            _ => contents.ir.variables[variable].is_discrete(),
        },
        _ => false,
    };
    match leaf {
        Expr::Path(path) if path.path.get_ident().is_some_and(is_state) => {
            *leaf = Expr::Verbatim(path.to_token_stream())
        }
        Expr::Array(array) => {
            array.elems.iter_mut().flat_map(results).for_each(|inner| hide_states(inner, child, site, contents));
        }
        _ => {}
    }
}

struct Finder<'a> {
    site: Site<'a>,
    contents: &'a mut Contents,
    found: &'a mut RandomMentions,
    /// The names that the values have bound at this point.
    bound: Vec<Ident>,
    /// One for each mention so far.
    outcomes: Vec<syn::Result<()>>,
}

impl Finder<'_> {
    fn values(&mut self, values: &mut Values) {
        match &mut values.form {
            Form::Arms(arms) => arms.iter_mut().for_each(|(_, body)| self.visit_expr_mut(body)),
            Form::Closure(closure) => self.visit_expr_closure_mut(closure),
            Form::Expr(expr) => self.visit_expr_mut(expr),
            Form::Family(_) => {}
        }
    }

    /// The names that `visit` binds end with it.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        visit(self);
        self.bound.truncate(outer);
    }

    fn free_name<'e>(&self, expr: &'e Expr) -> Option<&'e Ident> {
        let Expr::Path(path) = expr else { return None };
        path.path.get_ident().filter(|name| path.qself.is_none() && !self.bound.contains(name))
    }

    /// The variable of which an expression is one element, with what is in its brackets.
    fn element<'e>(&self, expr: &'e Expr) -> Option<(VariableId, &'e Ident, Option<&'e Expr>)> {
        let (base, brackets) =
            if let Expr::Index(index) = expr { (&*index.expr, Some(&*index.index)) } else { (expr, None) };
        let name = self.free_name(base)?;
        let variable = self.site.scope.get(name)?;
        // Brackets after a variable in no plate are Rust's own indexing.
        let is_coordinate = brackets.is_some() && self.contents.ir.variables[variable].axes.is_empty();
        (!is_coordinate).then_some((variable, name, brackets))
    }

    fn mention(
        &mut self,
        variable: VariableId,
        name: &Ident,
        brackets: Option<&Expr>,
        whole: &Expr,
    ) -> syn::Result<Ident> {
        if matches!(self.contents.variables[variable].domain, Domain::Broken) {
            return Err(mistake_in(name, format!("`{name}` has no valid type"), "correct its declaration"));
        }
        let indices = brackets.map(|inside| syntax::indices.parse2(inside.to_token_stream())).transpose()?;
        let access = Access { name: name.clone(), indices, tokens: whole.to_token_stream() };
        let access = lookups::indices(&access, variable, self.site, self.contents)?;
        Ok(match self.contents.ir.variables[variable].is_discrete() {
            true => Mention::add(&mut self.found.states, Local::State, variable, access, name.span()),
            false => Mention::add(&mut self.found.reals, Local::Real, variable, access, name.span()),
        })
    }

    /// The arguments of a macro, if they are expressions, as those of `vec!` and `matches!` are.
    fn macro_arguments(&mut self, tokens: &TokenStream) -> Option<TokenStream> {
        if let Ok(mut list) = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens.clone()) {
            list.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            return Some(list.into_token_stream());
        }
        let mut repeat = Punctuated::<Expr, Token![;]>::parse_terminated.parse2(tokens.clone()).ok()?;
        repeat.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
        Some(repeat.into_token_stream())
    }
}

impl VisitMut for Finder<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let Some((variable, name, brackets)) = self.element(expr) else { return visit_mut::visit_expr_mut(self, expr) };
        if self.contents.ir.variables[variable].given {
            return;
        }
        let outcome = self.mention(variable, name, brackets, expr);
        self.outcomes.push(outcome.map(|local| *expr = parse_quote!(#local)));
    }

    fn visit_expr_call_mut(&mut self, call: &mut syn::ExprCall) {
        if !matches!(*call.func, Expr::Path(_)) {
            self.visit_expr_mut(&mut call.func);
        }
        call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
        if self.free_name(&call.func).is_some_and(|name| name == "dot") && Local::Real.is_in(&call.args) {
            *call.func = parse_quote_spanned!(generated(call.func.span())=> __gpm::dot);
            for argument in &mut call.args {
                let mut array =
                    if let Expr::Reference(borrowed) = argument { *borrowed.expr.clone() } else { argument.clone() };
                floats::everywhere(&mut array);
                *argument = Expr::Verbatim(quote_spanned!(generated(array.span())=> &(#array)));
            }
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        let before = self.outcomes.len();
        self.visit_expr_mut(&mut field.expr);
        if self.outcomes.len() > before {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if call.path.is_ident("matches") {
            // Only what it matches on is an expression.
            let split =
                |input: syn::parse::ParseStream<'_>| Ok((input.parse::<Expr>()?, input.parse::<TokenStream>()?));
            if let Ok((mut matched, pattern)) = split.parse2(call.tokens.clone()) {
                self.visit_expr_mut(&mut matched);
                call.tokens = quote!(#matched #pattern);
            }
        } else if let Some(arguments) = self.macro_arguments(&call.tokens) {
            call.tokens = arguments;
        }
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        if let Pat::Ident(binding) = pattern {
            self.bound.push(binding.ident.clone());
        }
        visit_mut::visit_pat_mut(self, pattern);
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        self.scoped(|finder| visit_mut::visit_expr_closure_mut(finder, closure));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|finder| visit_mut::visit_arm_mut(finder, arm));
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|finder| {
            finder.bound.extend(block.stmts.iter().filter_map(|statement| match statement {
                Stmt::Item(Item::Const(item)) => Some(item.ident.clone()),
                Stmt::Item(Item::Static(item)) => Some(item.ident.clone()),
                Stmt::Item(Item::Fn(item)) => Some(item.sig.ident.clone()),
                _ => None,
            }));
            visit_mut::visit_block_mut(finder, block);
        });
    }

    /// An item cannot read a local name.
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_local_mut(&mut self, binding: &mut syn::Local) {
        binding.init.iter_mut().for_each(|value| self.visit_local_init_mut(value));
        self.visit_pat_mut(&mut binding.pat);
    }

    fn visit_expr_let_mut(&mut self, binding: &mut syn::ExprLet) {
        self.visit_expr_mut(&mut binding.expr);
        self.visit_pat_mut(&mut binding.pat);
    }

    fn visit_expr_if_mut(&mut self, choice: &mut syn::ExprIf) {
        self.scoped(|finder| {
            finder.visit_expr_mut(&mut choice.cond);
            finder.visit_block_mut(&mut choice.then_branch);
        });
        choice.else_branch.iter_mut().for_each(|(_, other)| self.visit_expr_mut(other));
    }

    fn visit_expr_while_mut(&mut self, repeat: &mut syn::ExprWhile) {
        self.scoped(|finder| visit_mut::visit_expr_while_mut(finder, repeat));
    }

    fn visit_expr_for_loop_mut(&mut self, repeat: &mut syn::ExprForLoop) {
        self.visit_expr_mut(&mut repeat.expr);
        self.scoped(|finder| {
            finder.visit_pat_mut(&mut repeat.pat);
            finder.visit_block_mut(&mut repeat.body);
        });
    }
}
