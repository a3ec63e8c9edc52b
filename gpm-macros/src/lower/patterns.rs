//! The patterns of arms. A bare name is always a state, never a binding, so a misspelt one cannot match everything.

use gpm_core::family::{advance, entries, states_at};
use gpm_core::ir::VariableId;
use gpm_core::wording::{Count, Quoted};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, Lit, Pat, Path, RangeLimits};

use super::literals::integer;
use super::model::{Contents, Domain};
use super::names::text_of;
use super::part::{Alternative, Pattern};
use crate::mistakes::{all, mistake_in, suggestion};

/// Above this many joint states, checking that arms cover them is left to the Rust compiler.
const MOST_ENUMERATED: usize = 1 << 14;

fn one_state(state: usize) -> Pattern {
    Pattern::States(std::iter::once(state..state.saturating_add(1)).collect())
}

/// For each arm its alternatives, once they are known to be reachable and to cover everything.
pub fn check(
    arms: &[(Pat, Expr)],
    over: &[VariableId],
    whole: &TokenStream,
    contents: &Contents,
) -> syn::Result<Vec<Vec<Alternative>>> {
    let lowered = all(arms.iter().map(|(pattern, _)| alternatives(pattern, over, contents)))?;
    let Some(cards) = over.iter().map(|&variable| contents.card(variable)).collect::<Option<Vec<_>>>() else {
        return Ok(lowered);
    };
    if entries(&cards) > MOST_ENUMERATED {
        return Ok(lowered);
    }
    let mut is_covered = vec![false; entries(&cards)];
    let mut verdicts = Vec::new();
    for ((pattern, _), alternatives) in arms.iter().zip(&lowered) {
        if alternatives.iter().map(|(patterns, _)| cover(patterns, &cards, &mut is_covered)).sum::<usize>() == 0 {
            let message = "this arm is unreachable: earlier arms cover its states";
            verdicts.push(Err(mistake_in(pattern, message, "remove it, or move it up")));
        }
    }
    let missing = (0..is_covered.len()).filter(|&row| !is_covered[row]).map(|row| {
        let states = over.iter().zip(states_at(row, &cards));
        let names = states.map(|(&variable, state)| contents.written_state(variable, state));
        let names = names.collect::<Vec<_>>().join(", ");
        if over.len() == 1 { names } else { format!("({names})") }
    });
    if missing.clone().next().is_some() {
        let message = format!("no arm covers {}", Quoted(missing));
        verdicts.push(Err(mistake_in(whole, message, "add the missing arms, or end with `_ => ...`")));
    }
    all::<()>(verdicts).map(|_| lowered)
}

/// Marks the joint states that `patterns` match, and counts those that are new.
fn cover(patterns: &[Pattern], cards: &[usize], is_covered: &mut [bool]) -> usize {
    let matched = patterns.iter().zip(cards).map(|(pattern, &card)| match pattern {
        Pattern::States(ranges) => ranges.iter().flat_map(|range| range.start..range.end.min(card)).collect(),
        _ => (0..card).collect(),
    });
    let matched: Vec<Vec<usize>> = matched.collect();
    let counts: Vec<_> = matched.iter().map(Vec::len).collect();
    let mut choice = vec![0; cards.len()];
    let mut new = 0;
    loop {
        let row = (0..cards.len()).fold(0, |row, axis| row * cards[axis] + matched[axis][choice[axis]]);
        if !is_covered[row] {
            is_covered[row] = true;
            new += 1;
        }
        if !advance(&mut choice, &counts) {
            return new;
        }
    }
}

fn alternatives(pattern: &Pat, over: &[VariableId], contents: &Contents) -> syn::Result<Vec<Alternative>> {
    let misshapen = || {
        let names: Vec<_> = over.iter().map(|&variable| contents.ir.name_of(variable)).collect();
        let message = format!("expected a state for each of {}", Count(over.len(), "variable"));
        mistake_in(pattern, message, format!("the order is `({})`", names.join(", ")))
    };
    match (pattern, over) {
        (Pat::Or(or), _) => Ok(all(or.cases.iter().map(|case| alternatives(case, over, contents)))?.concat()),
        (Pat::Paren(inner), _) => alternatives(&inner.pat, over, contents),
        (Pat::Wild(_), _) => Ok(vec![(vec![Pattern::Any; over.len()], pattern.span())]),
        (Pat::Tuple(tuple), _) => {
            let mut elements: Vec<_> = tuple.elems.iter().collect();
            if let Some(rest) = elements.iter().position(|element| matches!(element, Pat::Rest(_))) {
                let skipped = (over.len() + 1).checked_sub(elements.len()).ok_or_else(misshapen)?;
                elements.splice(rest..=rest, vec![elements[rest]; skipped]);
            }
            if elements.len() != over.len() {
                return Err(misshapen());
            }
            let patterns =
                all(elements.into_iter().zip(over).map(|(element, &variable)| states(element, variable, contents)))?;
            Ok(vec![(patterns, pattern.span())])
        }
        (_, &[variable]) => Ok(vec![(vec![states(pattern, variable, contents)?], pattern.span())]),
        _ => Err(misshapen()),
    }
}

fn states(pattern: &Pat, variable: VariableId, contents: &Contents) -> syn::Result<Pattern> {
    let domain = &contents.variables[variable].domain;
    let unknown = || unknown_state(pattern, &pattern.to_token_stream().to_string(), variable, contents);
    match pattern {
        Pat::Wild(_) | Pat::Rest(_) => Ok(Pattern::Any),
        Pat::Paren(inner) => states(&inner.pat, variable, contents),
        Pat::Or(or) => Ok(all(or.cases.iter().map(|case| states(case, variable, contents)))?
            .into_iter()
            .reduce(either)
            .ok_or_else(unknown)?),
        Pat::Ident(name) if name.subpat.is_none() => state_of_path(&name.ident.clone().into(), variable, contents),
        Pat::Path(path) => state_of_path(&path.path, variable, contents),
        Pat::Lit(syn::PatLit { lit: Lit::Bool(value), .. }) if matches!(domain, Domain::Bool) => {
            Ok(one_state(usize::from(value.value)))
        }
        Pat::Lit(literal) if domain.is_numbered() => {
            let state = integer(&Expr::Lit(literal.clone())).ok_or_else(unknown)?;
            check_number(state, pattern, variable, contents).map(|()| one_state(state))
        }
        Pat::Range(range) if domain.is_numbered() => {
            let bound = |end: &Option<Box<Expr>>| end.as_ref().map(|end| integer(end).ok_or_else(unknown)).transpose();
            let closed = usize::from(matches!(range.limits, RangeLimits::Closed(_)));
            let start = bound(&range.start)?.unwrap_or(0);
            let end = bound(&range.end)?.map(|end| end.saturating_add(closed));
            if end.is_some_and(|end| end <= start) {
                return Err(mistake_in(pattern, "this range is empty", "`0..=2` matches 0, 1 and 2"));
            }
            check_number(end.map_or(start, |end| end - 1), pattern, variable, contents)?;
            Ok(Pattern::States(std::iter::once(start..end.unwrap_or(usize::MAX)).collect()))
        }
        _ => Err(unknown()),
    }
}

fn either(a: Pattern, b: Pattern) -> Pattern {
    match (a, b) {
        (Pattern::States(a), Pattern::States(b)) => Pattern::States([a, b].concat()),
        (Pattern::Variants(a), Pattern::Variants(b)) => Pattern::Variants([a, b].concat()),
        _ => Pattern::Any,
    }
}

fn unknown_state(tokens: impl ToTokens, text: &str, variable: VariableId, contents: &Contents) -> syn::Error {
    let help = match &contents.variables[variable].domain {
        Domain::Range(count) => format!("its states are the numbers `0..{count}`"),
        Domain::OpenRange(_) | Domain::Sized(_) => "its states are numbers from 0".to_owned(),
        Domain::User(path) => format!("its states are the variants of `{}`", path.to_token_stream()),
        _ => {
            let states = 0..contents.card(variable).unwrap_or(0);
            suggestion(text, "states", &states.map(|state| contents.written_state(variable, state)).collect::<Vec<_>>())
        }
    };
    mistake_in(tokens, format!("`{}` has no state `{text}`", contents.ir.name_of(variable)), help)
}

/// Accepts a numbered state that exists, or may.
pub fn check_number(state: usize, tokens: impl ToTokens, variable: VariableId, contents: &Contents) -> syn::Result<()> {
    match contents.card(variable) {
        Some(card) if state >= card => Err(unknown_state(tokens, &state.to_string(), variable, contents)),
        _ => Ok(()),
    }
}

/// `Clear` or `Sky::Clear`
pub fn state_of_path(path: &Path, variable: VariableId, contents: &Contents) -> syn::Result<Pattern> {
    let mut segments = path.segments.iter().rev().map(|segment| &segment.ident);
    let name = segments.next().map(text_of).unwrap_or_default();
    let qualifier = segments.next();
    match contents.variables[variable].domain {
        Domain::User(_) => Ok(Pattern::Variants(vec![path.clone()])),
        Domain::Enum(index) if let Some(other) = qualifier.filter(|&other| *other != contents.enums[index].ident) => {
            let variable = contents.ir.name_of(variable);
            let expected = &contents.enums[index].ident;
            let message = format!("`{variable}` is a `{expected}`, not a `{other}`");
            Err(mistake_in(other, message, "check the order of the variables"))
        }
        Domain::Enum(index) if let Some(state) = contents.enums[index].position(&name) => Ok(one_state(state)),
        _ => Err(unknown_state(path, &name, variable, contents)),
    }
}
