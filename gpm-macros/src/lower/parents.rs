//! The places that the random variables in a statement's values take among its variables.
//!
//! A discrete one, and a real in an affine field with `weights`, is a parent, and comes before those written after `<-`.
//! Any other real is a selector.

use gpm_core::ir::{Family, Index, Role, VariableId};
use gpm_core::plates::access_text;
use proc_macro2::Span;
use quote::quote_spanned;
use syn::parse::Parser;
use syn::spanned::Spanned;

use super::family_names::first_written;
use super::locals::{Local, Mention};
use super::model::Contents;
use super::random::RandomMentions;
use super::slot::{MentionedParents, Mentions};
use super::sorting::{Arrow, Dependences, sort};
use crate::hygiene::generated;
use crate::mistakes::{all, mistake};
use crate::syntax::{self, Form};

/// One variable of a statement, looked up.
pub struct Member {
    pub variable: VariableId,
    pub span: Span,
    pub indices: Vec<Index>,
}

impl Member {
    pub fn of(mention: &Mention) -> Self {
        Self { variable: mention.variable, span: mention.name.span(), indices: mention.access.clone() }
    }

    fn is(&self, mention: &Mention) -> bool {
        mention.is(self.variable, &self.indices)
    }
}

/// Adds the parents that the values mention to `members`, and the selectors to `mentions`.
pub fn place(
    statement: &mut syntax::Factor,
    role: Role,
    found: &RandomMentions,
    members: &mut Vec<Member>,
    mentions: &mut Mentions,
    contents: &Contents,
) -> syn::Result<(MentionedParents, Dependences)> {
    if found.states.is_empty() && found.reals.is_empty() {
        return Ok(Default::default());
    }
    check_can_read(statement, role, found, members, contents)?;
    let child = members.pop_if(|_| role == Role::Conditional);
    // A real that is mentioned has no column in the `weights` that the user writes.
    members.retain(|member| !found.reals.iter().any(|real| member.is(real)));
    let choosers: Vec<_> =
        members.iter().filter(|member| contents.ir.variables[member.variable].is_discrete()).collect();

    let mut parents = MentionedParents::default();
    let mut added = Vec::new();
    for state in &found.states {
        match choosers.iter().position(|member| member.is(state)) {
            Some(position) => parents.written_states.push((position, state.name.clone())),
            None => {
                parents.states.push(state.clone());
                added.push(Member::of(state));
            }
        }
    }
    let choosers: Vec<_> = choosers.iter().map(|member| member.variable).collect();
    evaluate_for_each_state(statement, &parents, choosers.len())?;

    let arrow = child.as_ref().map(|child| Arrow { child: child.variable, choosers: &choosers });
    let arrow = arrow.filter(|_| !found.reals.is_empty());
    let dependences = arrow.map(|arrow| sort(statement, arrow, &found.reals, contents)).unwrap_or_default();
    parents.reals = with_names(Local::Parent, &found.reals, statement);
    added.extend(parents.reals.iter().map(Member::of));
    mentions.plain.extend(with_names(Local::Real, &found.reals, statement));
    mentions.linked = with_names(Local::Linked, &found.reals, statement);

    members.splice(0..0, added);
    members.extend(child);
    Ok((parents, dependences))
}

/// Those of the reals that the values have names of this kind for.
fn with_names(kind: Local, reals: &[Mention], statement: &syntax::Factor) -> Vec<Mention> {
    let numbers: Vec<_> =
        statement.all_values().into_iter().flat_map(|values| kind.numbers_in(&values.tokens)).collect();
    let used = reals.iter().enumerate().filter(|(number, _)| numbers.contains(number));
    used.map(|(number, real)| Mention { name: kind.name(number, real.name.span()), ..real.clone() }).collect()
}

/// An expression that reads a written parent is no array over that one's states, but the body of a closure over them.
fn evaluate_for_each_state(
    statement: &mut syntax::Factor,
    parents: &MentionedParents,
    choosers: usize,
) -> syn::Result<()> {
    for values in statement.all_values_mut() {
        let names = syntax::free_names(values.tokens.clone());
        if let Form::Expr(body) = &values.form
            && parents.written_states.iter().any(|(_, state)| names.contains(state))
        {
            let span = generated(body.span());
            let unused = std::iter::repeat_n(quote_spanned!(span=> _), choosers);
            *values = syntax::values.parse2(quote_spanned!(span=> |#(#unused),*| #body))?;
        }
    }
    Ok(())
}

/// A clique and a utility have only the variables that they list. A state needs an entry or a set of its own to choose.
fn check_can_read(
    statement: &syntax::Factor,
    role: Role,
    found: &RandomMentions,
    members: &[Member],
    contents: &Contents,
) -> syn::Result<()> {
    let family = first_written(statement);
    let has_entry_for_each_state = family.is_none_or(|family| family == Family::Table || !family.is_tabular());
    let kind = if role == Role::Utility { "utility" } else { "clique" };
    let check = |mention: &Mention| {
        let element = access_text(&contents.ir, mention.variable, &mention.access);
        let is_discrete = contents.ir.variables[mention.variable].is_discrete();
        let is_listed = members.iter().any(|member| member.is(mention));
        let (message, help) = match role {
            Role::Conditional if is_discrete && !has_entry_for_each_state => (
                format!("the fields of this family cannot read the random state `{element}`"),
                "make it one of the causes after `<-`, or write a table".to_owned(),
            ),
            Role::Conditional => return Ok(()),
            _ if !is_listed => (
                format!("`{element}` is random, and this {kind} does not list it"),
                format!("add it to the {kind}'s variables, or declare it `given`"),
            ),
            _ if !is_discrete || !has_entry_for_each_state => (
                format!("the fields and features of this {kind} cannot mention its own variable `{element}`"),
                "features take the variables as the parameters of their closure; a field is the same for all states"
                    .to_owned(),
            ),
            _ => return Ok(()),
        };
        Err(mistake(mention.name.span(), message, help))
    };
    all(found.states.iter().chain(&found.reals).map(check)).map(drop)
}
