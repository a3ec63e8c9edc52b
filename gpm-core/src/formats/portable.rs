//! The names that pyAgrum 3.3, pgmpy 1.1 and bnlearn 5.1 can read in each format.
//!
//! The formats allow more, and gpm reads more. These rules are what the three readers have in common.

use std::collections::HashMap;

use super::writing::{Forgetting, Written, identifiers, list};
use super::{Format, net, xdsl};
use crate::Error;
use crate::ir::{Model, Variable};

pub const BIF_KEYWORDS: [&str; 8] =
    ["default", "discrete", "network", "probability", "property", "table", "type", "variable"];

/// Refuses a network that other tools could not read in this format, and says which formats would serve.
pub fn check_portable(network: &Written<'_>, format: Format) -> Result<(), Error> {
    if matches!(format, Format::Net | Format::Xdsl)
        && let Some(Forgetting { decision, forgotten }) = network.forgetting()?
    {
        return Err(Error::unsupported(format!(
            "`{decision}` does not see `{forgotten}`, but in {} a decision remembers all that earlier ones saw and did; \
             write `.bifxml`, or use `write_unchecked` if the file is only for gpm",
            name_of(format)
        )));
    }
    let Some(obstacle) = obstacle(network, format) else { return Ok(()) };
    let names = || network.node_names();
    let serves = |&(other, _): &(Format, &str)| {
        let renames = other == Format::Net && !identifiers(names(), &net::reserved()).iter().eq(names());
        !renames && self::obstacle(network, other).is_none() && super::text(network, other).is_ok()
    };
    let others = [(Format::Bif, "`.bif`"), (Format::Net, "`.net`"), (Format::XmlBif, "`.bifxml`")];
    let others = list(others.into_iter().filter(serves).map(|(_, extension)| extension), " or ");
    let instead = if others.is_empty() { String::new() } else { format!("write {others}, or ") };
    Err(Error::unsupported(format!(
        "{} cannot carry {obstacle} to all of pyAgrum, pgmpy and bnlearn; {instead}use `write_unchecked` if the file is \
         for another reader",
        name_of(format)
    )))
}

fn name_of(format: Format) -> &'static str {
    match format {
        Format::Bif => "BIF",
        Format::XmlBif => "XMLBIF",
        Format::Net => "NET",
        Format::Xdsl => "XDSL",
        Format::Uai => "UAI",
    }
}

/// The first thing that one of the readers would fail on.
fn obstacle(network: &Written<'_>, format: Format) -> Option<String> {
    let model = network.model;
    match format {
        Format::Bif => first_unfit(model, is_bif_variable, is_bif_state)
            .or_else(|| lone_state(model))
            .or_else(|| alike_but_for_case(model)),
        Format::Net => {
            first_unfit(model, is_net_text, is_net_state).or_else(|| lone_state(model)).or_else(|| ends_in_node(model))
        }
        Format::XmlBif => first_unfit(model, |name| !name.is_empty(), |name| !name.is_empty()),
        Format::Xdsl => {
            let noisy = model.factors.iter().find(|factor| xdsl::strengths(network, factor).is_some())?;
            Some(format!("the noisy-MAX node `{}`", model.name_of(noisy.child()?)))
        }
        Format::Uai => None,
    }
}

fn first_unfit(model: &Model, is_variable: fn(&str) -> bool, is_state: fn(&str) -> bool) -> Option<String> {
    model.variables.iter().find_map(|variable: &Variable| {
        if !is_variable(&variable.name) {
            return Some(format!("the name `{}`", variable.name));
        }
        let state = variable.states().iter().map(|state| state.to_string()).find(|state| !is_state(state))?;
        Some(format!("the state `{state}` of `{}`", variable.name))
    })
}

/// pyAgrum refuses a variable of one state, and bnlearn drops it.
fn lone_state(model: &Model) -> Option<String> {
    let variable = model.variables.iter().find(|variable| variable.states().count() == 1)?;
    Some(format!("`{}`, which has only one state,", variable.name))
}

/// pgmpy ignores the letter case of variables in BIF.
fn alike_but_for_case(model: &Model) -> Option<String> {
    let mut seen = HashMap::new();
    model.variables.iter().find_map(|variable| {
        let earlier = seen.insert(variable.name.to_lowercase(), &variable.name)?;
        Some(format!("both `{earlier}` and `{}`", variable.name))
    })
}

/// In NET, pgmpy takes `node` and a space for the start of a node, even in a list of parents.
fn ends_in_node(model: &Model) -> Option<String> {
    let before_a_parent = model.factors.iter().flat_map(|factor| factor.scope.iter().rev().skip(2));
    let name = before_a_parent.map(|&parent| model.name_of(parent)).find(|name| name.ends_with("node"))?;
    Some(format!("the name `{name}`"))
}

/// pyAgrum takes no quotes and no keyword. After leading digits, it takes an `e` for an exponent.
fn is_bif_word(name: &str) -> bool {
    let after_digits = name.trim_start_matches(|c: char| c.is_ascii_digit());
    let has_exponent = after_digits.len() < name.len() && after_digits.starts_with(['e', 'E']);
    after_digits.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && after_digits.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && !has_exponent
        && !BIF_KEYWORDS.contains(&name)
}

fn is_bif_state(name: &str) -> bool {
    let digits = name.strip_prefix('-').unwrap_or(name);
    is_bif_word(name) || (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// bnlearn ends a variable's name at `-` or `.`. pgmpy takes `table1` for a table that starts with 1.
fn is_bif_variable(name: &str) -> bool {
    let starts_number = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit() || c == 'e' || c == 'E');
    let starts_table = |keyword: &str| name.split(keyword).skip(1).any(starts_number);
    is_bif_word(name) && !name.contains(['-', '.']) && !starts_table("table") && !starts_table("default")
}

/// Text in quotes. None of the readers knows escapes, and pgmpy and bnlearn find comments, braces and keywords inside it.
fn is_net_text(name: &str) -> bool {
    let unspaced: String = name.split_whitespace().collect();
    !name.contains(['"', '\n', '%', '{', '}'])
        && !["node ", "//", "/*"].iter().any(|part| name.contains(part))
        && !["data=", "states=", "states(", "potential("].iter().any(|part| unspaced.contains(part))
}

/// pgmpy also ends a state at a space, a comma or a parenthesis.
fn is_net_state(name: &str) -> bool {
    !name.is_empty() && is_net_text(name) && name.chars().all(|c| c.is_ascii_graphic() && !"(),\\".contains(c))
}
