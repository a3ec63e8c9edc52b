//! Hugin's NET language, as Hugin, SamIam, bnlearn, pgmpy and aGrUM write it.
//!
//! Nodes go by identifiers, so the attribute `gpm_name` keeps any other name. A decision remembers what earlier ones saw
//! and did, unless the attribute `gpm_recall` of the net says otherwise.

use std::borrow::Cow;

use super::assembly::{Assembly, NodeKind};
use super::net_lexer::{Lexer, Token, quoted};
use super::writing::{Written, identifiers, list, numbers};
use super::zero_rows::is_blank;
use super::{AS_DRAWN, Flaw, check_limit};
use crate::definition::Definition;
use crate::family::strides;
use crate::ir::{Factor, Family, VariableId};
use crate::row::{ROUNDED_TOLERANCE, check_row, settle_row};
use crate::{Error, limits};

const KEYWORDS: [&str; 11] = [
    "net",
    "class",
    "node",
    "discrete",
    "continuous",
    "decision",
    "utility",
    "function",
    "instance",
    "temporal",
    "potential",
];

/// What no node may be called: the keywords, and two more words that pyAgrum takes for such.
pub fn reserved() -> Vec<&'static str> {
    [&KEYWORDS[..], &["data", "experience"]].concat()
}

/// Skips `{ name = value; .. }`, and gives the values of the `wanted` names.
fn attributes<'a, const N: usize>(lexer: &mut Lexer<'a>, wanted: [&str; N]) -> Result<[Option<Lexer<'a>>; N], Flaw> {
    let mut found = [const { None }; N];
    lexer.expect("{")?;
    while !lexer.accept("}")? {
        let name = lexer.name().map_err(|_| lexer.next.unexpected("an attribute or `}`"))?;
        if KEYWORDS.contains(&name.text) && lexer.next.text != "=" {
            return Err(name.unexpected("the `}` of the block above"));
        }
        let value = lexer.value()?;
        if wanted.iter().position(|key| *key == name.text).is_some_and(|key| found[key].replace(value).is_some()) {
            return Err(Flaw::new(name.at, format!("`{}` is given twice", name.text)));
        }
    }
    Ok(found)
}

fn node(lexer: &mut Lexer<'_>, kind: NodeKind, all: &mut Assembly) -> Result<(), Flaw> {
    let (at, id) = lexer.name()?.word();
    let words = |value: Option<Lexer<'_>>| -> Vec<String> {
        value.into_iter().flat_map(Lexer::words).take(limits::STATES + 1).map(|word| word.1.into()).collect()
    };
    let [mut states, name, subtype, values] =
        attributes(lexer, ["states", "gpm_name", "subtype", "state_values"])?.map(words);
    // Hugin leaves the labels blank where the states are numbers, intervals or truth values.
    if states.len() > 1 && states.iter().all(String::is_empty) {
        states = match (subtype.first().map(String::as_str), states.len()) {
            (Some("boolean"), 2) => vec!["false".to_owned(), "true".to_owned()],
            (_, count) if values.len() == count => values,
            (_, count) if values.len() == count + 1 => values.windows(2).map(|ends| ends.join(" - ")).collect(),
            (_, count) => (0..count).map(|state| state.to_string()).collect(),
        };
    }
    all.declare_as(kind, &id, name.first().map_or(&id, |name| name), states, at).map(drop)
}

/// The first word of an attribute's value.
fn first_word<'a>(value: Option<Lexer<'a>>) -> Option<Cow<'a, str>> {
    value?.words().next().map(|(_, word)| word)
}

fn utility_node(lexer: &mut Lexer<'_>, all: &mut Assembly) -> Result<(), Flaw> {
    let (at, id) = lexer.name()?.word();
    let [name] = attributes(lexer, ["gpm_name"])?.map(first_word);
    all.declare_utility(&id, name.as_ref().unwrap_or(&id), at)
}

/// Where the parts of a potential are.
struct Potential<'a> {
    scope: Lexer<'a>,
    /// An empty block has none, and is uniform.
    data: Option<Lexer<'a>>,
    /// What is wrong with it, unless it is a decision's and so needs no numbers.
    flaw: Option<Flaw>,
}

/// `( CHILD | PARENTS ) { .. }`
fn potential<'a>(lexer: &mut Lexer<'a>) -> Result<Potential<'a>, Flaw> {
    lexer.expect("(")?;
    let (scope, child) = (lexer.clone(), lexer.name()?);
    if lexer.accept("|")? {
        while lexer.next.is_name() || lexer.next.text == "," {
            lexer.take()?;
        }
    } else if lexer.next.text != ")" {
        return Err(lexer.next.unexpected("`|` or `)` after the one child"));
    }
    lexer.expect(")")?;
    let mut ahead = lexer.clone();
    let is_empty = ahead.accept("{")? && ahead.accept("}")?;
    let [data, expressions] = attributes(lexer, ["data", "model_data"])?;
    let flaw = if let Some((at, _)) = expressions.and_then(|value| value.words().next()) {
        let why = format!("the expression in `model_data` of `{}` is not supported; save its table alone", child.text);
        Some(Flaw::new(at, why))
    } else if data.is_none() && !is_empty {
        let advice = "for a uniform table, leave its braces empty";
        Some(Flaw::new(child.at, format!("expected `data` in the potential of `{}`; {advice}", child.text)))
    } else {
        None
    };
    Ok(Potential { scope, data, flaw })
}

/// Turns rows of counts into probabilities. A row with no usable sum stays, to be refused with the others.
fn normalise_counts(table: &mut [f64], states: usize) {
    let is_whole = |row: &[f64]| row.iter().all(|number| number.fract() == 0.0);
    let sums_to_one = |row: &[f64]| check_row(row, ROUNDED_TOLERANCE).is_ok();
    // Beside a row such as (0.2 0.8), the row (9 0.1) is a slip.
    let has_probabilities = table.chunks(states).any(|row| sums_to_one(row) && !is_whole(row));
    let is_counts = |row: &[f64]| is_whole(row) || (!has_probabilities && row.iter().any(|&number| number > 1.0));
    // Rows such as (1 0) do not show that a table holds counts.
    let filled = || table.chunks(states).filter(|row| !is_blank(row));
    let is_all_counts = filled().all(is_counts) && !filled().all(sums_to_one);
    for row in table.chunks_mut(states) {
        // No case had these states of the parents.
        if is_all_counts && is_blank(row) {
            row.fill(1.0);
        }
        if is_counts(row) && row.iter().sum::<f64>().is_normal() {
            _ = settle_row(row, f64::INFINITY);
        }
    }
}

pub fn parse(text: &str, name: &str) -> Result<Definition, Flaw> {
    let (mut lexer, mut all, mut potentials) = (Lexer::new(text)?, Assembly::default(), Vec::new());
    all.has_recall = true;
    let is_class = lexer.accept("class")?;
    if is_class {
        lexer.name().and_then(|_| lexer.expect("{"))?;
    }
    while !lexer.accept(if is_class { "}" } else { "" })? {
        lexer.accept("discrete")?;
        match lexer.take()? {
            Token { text: "net", .. } => {
                let [recall] = attributes(&mut lexer, ["gpm_recall"])?.map(first_word);
                all.has_recall = recall.is_none_or(|recall| recall != AS_DRAWN);
            }
            Token { text: "node", .. } => node(&mut lexer, NodeKind::Chance, &mut all)?,
            Token { text: "decision", .. } => node(&mut lexer, NodeKind::Decision, &mut all)?,
            Token { text: "utility", .. } => utility_node(&mut lexer, &mut all)?,
            Token { text: "potential", at } => {
                check_limit(potentials.len(), limits::FILE_NAMES, "names in a file", at)?;
                potentials.push(potential(&mut lexer)?);
            }
            Token { text, at } if KEYWORDS.contains(&text) => {
                lexer.accept("node")?;
                return Err(Flaw::unsupported(at, format_args!("the {text} node `{}`", lexer.next.text)));
            }
            token if is_class && token.is_name() && lexer.next.text == "=" => _ = lexer.value()?,
            token => return Err(token.unexpected("`net`, `node` or `potential`")),
        }
    }
    if !lexer.next.text.is_empty() {
        return Err(lexer.next.unexpected("the end of the file after one class"));
    }

    let mut tables = Vec::new();
    for Potential { scope, data, flaw } in potentials {
        let at = data.as_ref().unwrap_or(&scope).next.at;
        if let Some(name) = all.utility_name(&scope.next.word().1) {
            flaw.map_or(Ok(()), Err)?;
            let parents = all.scope(scope.words().skip(1))?;
            let values = all.utilities(&name, &parents, at, data.map(Lexer::words))?;
            all.add_utility(&name, parents, values, at)?;
            continue;
        }
        let mut scope = all.scope(scope.words())?;
        scope.rotate_left(1);
        // A decision's data is a policy that was saved with the network. It is no part of the model.
        if all.is_information(&scope) {
            all.add_information(scope, at)?;
            continue;
        }
        flaw.map_or(Ok(()), Err)?;
        all.announce(&scope, all.size(&scope), at)?;
        tables.push((scope, data, at));
    }
    for (scope, data, at) in tables {
        let mut values = match data {
            Some(data) => all.table(&scope, at, data.words())?,
            None => vec![1.0; all.size(&scope)],
        };
        normalise_counts(&mut values, all.size(&scope[scope.len() - 1..]));
        all.add(scope, Family::Table, values, at)?;
    }
    all.finish(name, text.len())
}

pub fn write(network: &Written<'_>) -> Result<String, Error> {
    network.check_names("NET", |c| c != '\r')?;
    let model = network.model;
    let recall = network.forgetting()?.map(|_| format!("    gpm_recall = {};\n", quoted(AS_DRAWN)));
    let mut text = format!("net\n{{\n{}}}\n", recall.unwrap_or_default());
    let ids = identifiers(network.node_names(), &reserved());
    for (node, (name, id)) in network.node_names().zip(&ids).enumerate() {
        text += &match model.variables.get(node) {
            Some(variable) => {
                let kind = if variable.is_decision { "decision" } else { "node" };
                let states = variable.states().iter().map(|state| quoted(&state.to_string()));
                format!("{kind} {id}\n{{\n    states = ({});\n", list(states, " "))
            }
            None => format!("utility {id}\n{{\n"),
        };
        text.extend((id != name).then(|| format!("    label = {0};\n    gpm_name = {0};\n", quoted(name))));
        text += "}\n";
    }

    let potential = |node: usize, parents: &[VariableId], data: Option<String>| {
        let bar = if parents.is_empty() { "" } else { " | " };
        let names = list(parents.iter().map(|&parent| &ids[parent]), " ");
        let data = data.map(|data| format!("    data = {data};\n")).unwrap_or_default();
        format!("potential ({}{bar}{names})\n{{\n{data}}}\n", ids[node])
    };
    for factor in &model.factors {
        let ((child, parents), table) = (network.arrow(factor, "NET")?, network.table(factor)?);
        text += &potential(child, parents, Some(nested(&table, &network.cards(&factor.scope))));
    }
    for (decision, parents) in network.arrows.iter().filter_map(Factor::arrow) {
        text += &potential(decision, parents, None);
    }
    for (node, utility) in (model.variables.len()..).zip(&network.utilities) {
        text += &potential(node, utility.parents, Some(nested(&utility.values, &network.cards(utility.parents))));
    }
    Ok(text)
}

/// A table with a level of parentheses for each axis, and a line for each row.
fn nested(table: &[f64], cards: &[usize]) -> String {
    let (&row_length, outer) = cards.split_last().unwrap_or((&1, &[]));
    // The rows in each level.
    let spans = strides(&[&[1], outer].concat());
    let levels = |row: usize| spans.iter().filter(|&&span| row.is_multiple_of(span)).count();
    let rows = table.chunks(row_length).enumerate().map(|(row, values)| {
        format!("{}{}{}", "(".repeat(levels(row)), numbers(values, " "), ")".repeat(levels(row + 1)))
    });
    list(rows, "\n        ")
}
