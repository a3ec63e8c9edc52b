//! GeNIe's format: tables, deterministic nodes, noisy-MAX nodes, decisions and utilities.
//!
//! Nodes come parents first and go by identifiers, so a `<gpm>` extension keeps the true order and names where those differ.
//! A decision remembers what earlier ones saw and did, unless the attribute `recall` of that extension says otherwise.

use std::collections::HashMap;

use super::assembly::{Assembly, NodeKind};
use super::writing::{Written, identifiers, list, numbers};
use super::xdsl_utilities::{self, ValueNode};
use super::xml::{self, Element, escaped};
use super::{AS_DRAWN, Flaw, agrum, probability};
use crate::Error;
use crate::decisions::with_arrows;
use crate::definition::Definition;
use crate::graph::Graph;
use crate::ir::{Factor, Family, VariableId};

const NODES: [&str; 6] = ["cpt", "deterministic", "noisymax", "decision", "utility", "mau"];

/// The states of a node, by identifier or by the name that its `original` has for that.
fn states(node: &Element<'_>, original: Option<&Element<'_>>) -> Result<Vec<String>, Flaw> {
    let renamed = original.into_iter().flat_map(|original| original.all("state"));
    let names: HashMap<_, _> =
        renamed.map(|state| Ok((state.required("id")?, state.required("name")?))).collect::<Result<_, Flaw>>()?;
    node.all("state").map(|state| state.required("id").map(|id| names.get(&id).unwrap_or(&id).to_string())).collect()
}

pub fn read(root: &Element<'_>, name: &str) -> Result<Definition, Flaw> {
    let (mut all, mut originals, mut nodes) = (Assembly::default(), HashMap::new(), Vec::new());
    if let Some(dynamic) = root.all("dynamic").next() {
        return Err(Flaw::unsupported(dynamic.at, "a `<dynamic>` network"));
    }
    all.has_recall = true;
    for extension in root.all("extensions").flat_map(|tag| tag.all("gpm")) {
        all.has_recall = extension.attribute("recall")?.is_none_or(|recall| recall != AS_DRAWN);
        for node in extension.all("node") {
            originals.insert(node.required("id")?, (originals.len(), node));
        }
    }
    for node in &root.one("nodes")?.children {
        let id = node.required("id")?;
        if !NODES.iter().any(|kind| node.is(kind)) {
            return Err(Flaw::unsupported(node.at, format_args!("the {} node `{id}`", node.name())));
        } else if node.attribute("dynamic")?.is_some() {
            return Err(Flaw::unsupported(node.at, format_args!("the dynamic node `{id}`")));
        }
        nodes.push((originals.get(&id), id, node));
    }
    nodes.sort_by_key(|(original, ..)| original.map_or(usize::MAX, |&(position, _)| position));
    let mut variables = Vec::new();
    let mut value_nodes = Vec::new();
    for (original, id, node) in nodes {
        let original = original.map(|&(_, element)| element);
        let name = original.map_or(Ok(None), |original| original.attribute("name"))?.unwrap_or_else(|| id.clone());
        if node.is("mau") {
            all.declare_sum(&id, node.at)?;
        } else if node.is("utility") {
            all.declare_utility(&id, &name, node.at)?;
        } else {
            let kind = if node.is("decision") { NodeKind::Decision } else { NodeKind::Chance };
            all.declare_as(kind, &id, &name, states(node, original)?, node.at)?;
            variables.push(node);
            continue;
        }
        value_nodes.push(ValueNode { id: id.into_owned(), name: name.into_owned(), element: node });
    }

    let mut tables = Vec::new();
    for (child, node) in variables.into_iter().enumerate() {
        let mut scope = all.scope(node.optional("parents")?.into_iter().flat_map(Element::words))?;
        scope.push(child);
        if all.is_information(&scope) {
            all.add_information(scope, node.at)?;
            continue;
        }
        all.announce(&scope, if node.is("noisymax") { noisy_size(&all, &scope) } else { all.size(&scope) }, node.at)?;
        tables.push((scope, node));
    }
    xdsl_utilities::read(&mut all, &value_nodes)?;
    let drawing = root.all("extensions").flat_map(|extensions| extensions.all("genie")).next();
    for (scope, node) in tables {
        let (family, (values, at)) = match node {
            _ if node.is("noisymax") => (Family::NoisyMin, noisy(&all, &scope, node)?),
            _ if node.is("deterministic") => (Family::Table, deterministic(&all, &scope, node)?),
            _ => (Family::Table, table(&all, &scope, node, drawing)?),
        };
        all.add(scope, family, values, at)?;
    }
    all.finish(name, root.at)
}

/// The `drawing` names the program that wrote the file, which decides the order of several parents.
fn table(
    all: &Assembly,
    scope: &[VariableId],
    node: &Element<'_>,
    drawing: Option<&Element<'_>>,
) -> Result<(Vec<f64>, usize), Flaw> {
    let listed = node.one("probabilities")?;
    let mut values = all.table(scope, listed.at, listed.words())?;
    if scope.len() > 2
        && let Some(drawing) = drawing
        && let Some(app) = drawing.attribute("app")?
        && agrum::wrote_xdsl(&app, drawing.at)?
    {
        values = agrum::in_usual_order(&values, &all.cards(scope));
    }
    Ok((values, listed.at))
}

fn deterministic(all: &Assembly, scope: &[VariableId], node: &Element<'_>) -> Result<(Vec<f64>, usize), Flaw> {
    let (results, (&child, parents)) = (node.one("resultingstates")?, scope.split_last().expect("it has a child"));
    let states: HashMap<_, _> = states(node, None)?.into_iter().zip(0..).collect();
    let find = |name: &str, at| all.state(child, states.get(name), name, at);
    let chosen = all.values(scope, (all.size(parents), results.at), results.words(), find)?;
    let card = all.size(&[child]);
    let rows = chosen.into_iter().flat_map(|result| (0..card).map(move |state| f64::from(state == result)));
    Ok((rows.collect(), results.at))
}

/// A row for each state of each parent, and one for the leak.
fn noisy_size(all: &Assembly, scope: &[VariableId]) -> usize {
    let mut cards = all.cards(scope);
    cards.pop().unwrap_or(0).saturating_mul(cards.iter().sum::<usize>() + 1)
}

/// The file has each parent's rows in the order of its `strengths`, and then the leak's.
fn noisy(all: &Assembly, scope: &[VariableId], node: &Element<'_>) -> Result<(Vec<f64>, usize), Flaw> {
    let (parameters, (&child, parents)) = (node.one("parameters")?, scope.split_last().expect("it has a child"));
    let listed = all.values(scope, (noisy_size(all, scope), parameters.at), parameters.words(), probability)?;
    let levels = all.size(&[child]);
    let mut rows = listed.chunks(levels);
    let mut strengths = node.optional("strengths")?.into_iter().flat_map(Element::words);
    let mut values = rows.next_back().unwrap_or_default().to_vec();
    for &parent in parents {
        let mut by_state = vec![None; all.size(&[parent])];
        for row in rows.by_ref().take(by_state.len()) {
            let (at, word) = strengths.next().unwrap_or((node.at, "</strengths>".into()));
            let place = word.parse().ok().and_then(|state: usize| by_state.get_mut(state)).filter(|row| row.is_none());
            let what = format_args!("`<strengths>` to number each state of `{}` once", all.variable(parent).name);
            *place.ok_or_else(|| Flaw::expected(at, what, &word))? = Some(row);
        }
        values.extend(by_state.into_iter().flatten().flatten());
    }
    strengths.next().map_or(Ok((values, parameters.at)), |(at, word)| Err(Flaw::expected(at, "`</strengths>`", &word)))
}

/// If a factor can be a `noisymax` node: for each parent, its states with one that has no effect last, and their rows.
pub fn strengths<'a>(network: &Written<'a>, factor: &Factor) -> Option<Vec<(usize, &'a [f64])>> {
    let (child, parents) = factor.arrow().filter(|_| network.model.family_of(factor) == Family::NoisyMin)?;
    let (mut rows, mut all) = (network.values(factor).chunks(network.card(child)).skip(1), Vec::new());
    for &parent in parents {
        let mut of_parent: Vec<_> = rows.by_ref().take(network.card(parent)).enumerate().collect();
        let idle = of_parent.iter().rposition(|(_, row)| row[..row.len() - 1].iter().all(|&p| p == 0.0))?;
        of_parent[idle..].rotate_left(1);
        all.extend(of_parent);
    }
    Some(all)
}

pub fn write(network: &Written<'_>) -> Result<String, Error> {
    network.check_names("XML", xml::is_allowed)?;
    let (model, mut arrows) = (network.model, HashMap::new());
    for factor in model.factors.iter().chain(network.arrows) {
        network.arrow(factor, "XDSL").map(|(child, parents)| arrows.insert(child, (factor, parents)))?;
    }
    let ids = identifiers(network.node_names(), &[]);
    let is_sorted = arrows.iter().all(|(child, (_, parents))| parents.iter().all(|parent| parent < child));
    let mut order: Vec<_> = match is_sorted {
        true => (0..model.variables.len()).collect(),
        false => Graph::of(&with_arrows(model, network.arrows)).topological_order(),
    };
    let line = |tag: &str, text: String| format!("      <{tag}>{text}</{tag}>\n");
    let parents_line = |parents: &[VariableId]| match parents {
        [] => String::new(),
        _ => line("parents", list(parents.iter().map(|&parent| &ids[parent]), " ")),
    };
    let mut text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<smile version=\"1.0\" id=\"{}\" numsamples=\"10000\">\n  <nodes>\n",
        network.title()
    );
    for &child in &order {
        let ((factor, parents), variable) = (arrows[&child], &model.variables[child]);
        let states = identifiers(variable.states().iter(), &[]);
        let (kind, values) = match variable.is_decision {
            true => ("decision", String::new()),
            false if let Some(rows) = strengths(network, factor) => {
                let values = rows.iter().map(|&(_, row)| row).chain([&network.values(factor)[..states.len()]]);
                let values = line("parameters", list(values.map(|row| numbers(row, " ")), " "));
                ("noisymax", line("strengths", list(rows.iter().map(|&(state, _)| state), " ")) + &values)
            }
            false => ("cpt", line("probabilities", numbers(&network.table(factor)?, " "))),
        };
        text += &format!("    <{kind} id=\"{}\">\n", ids[child]);
        text.extend(states.iter().map(|state| format!("      <state id=\"{state}\" />\n")));
        text += &format!("{}{values}    </{kind}>\n", parents_line(parents));
    }
    for (node, utility) in (model.variables.len()..).zip(&network.utilities) {
        let values = line("utilities", numbers(&utility.values, " "));
        text +=
            &format!("    <utility id=\"{}\">\n{}{values}    </utility>\n", ids[node], parents_line(utility.parents));
        order.push(node);
    }
    let extensions = extensions(network, &ids, &order, is_sorted)?;
    Ok(text + &format!("  </nodes>\n  <extensions>\n{extensions}  </extensions>\n</smile>\n"))
}

/// GeNIe's drawing, in rows, which some readers need; then whatever identifiers and parents-first order lose.
fn extensions(network: &Written<'_>, ids: &[String], order: &[VariableId], is_sorted: bool) -> Result<String, Error> {
    const LOOK: &str =
        r#"<interior color="e5f6f7" /><outline color="000080" /><font color="000000" name="Arial" size="8" />"#;
    let drawn = order.iter().enumerate().map(|(place, &variable)| {
        let (id, left, top) = (&ids[variable], 20 + 140 * (place % 8), 20 + 90 * (place / 8));
        let position = format!("{left} {top} {} {}", left + 110, top + 50);
        format!("      <node id=\"{id}\"><name>{id}</name>{LOOK}<position>{position}</position></node>\n")
    });
    let recall = network.forgetting()?.map(|_| format!(" recall=\"{AS_DRAWN}\"")).unwrap_or_default();
    let mut is_faithful = is_sorted && recall.is_empty();
    let originals = network.node_names().zip(ids).enumerate().map(|(node, (name, id))| {
        let states = || network.model.variables.get(node).into_iter().flat_map(|variable| variable.states().iter());
        let names = || states().map(|state| state.to_string());
        let renamed = identifiers(names(), &[]).into_iter().zip(names()).filter(|(id, name)| id != name);
        let states = list(renamed.map(|(id, name)| format!("<state id=\"{id}\" name=\"{}\" />", escaped(&name))), "");
        let name = if id == name { String::new() } else { format!(" name=\"{}\"", escaped(name)) };
        is_faithful &= name.is_empty() && states.is_empty();
        format!("      <node id=\"{id}\"{name}>{states}</node>\n")
    });
    let originals = list(originals, "");
    let originals = if is_faithful { String::new() } else { format!("    <gpm{recall}>\n{originals}    </gpm>\n") };
    let drawing =
        format!("    <genie version=\"1.0\" name=\"{}\">\n{}    </genie>\n", network.title(), list(drawn, ""));
    Ok(drawing + &originals)
}
