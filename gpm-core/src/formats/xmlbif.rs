//! XMLBIF: version 0.3, as Weka, AIspace, pgmpy and aGrUM write it, and JavaBayes's version 0.2.

use super::Flaw;
use super::assembly::{Assembly, NodeKind};
use super::writing::{Written, list, numbers};
use super::xml::{self, Element, escaped};
use crate::Error;
use crate::definition::Definition;
use crate::ir::{Factor, Family, VariableId};

pub fn read(root: &Element<'_>, name: &str) -> Result<Definition, Flaw> {
    let network = if root.is("NETWORK") { root } else { root.one("NETWORK")? };
    let mut all = Assembly::default();
    network.only(&["NAME", "PROPERTY", "VARIABLE", "DEFINITION", "PROBABILITY"])?;
    for variable in network.all("VARIABLE") {
        // `OBS` is a finding that AIspace saved with the network. It is no part of the model.
        variable.only(&["NAME", "TYPE", "PROPERTY", "OUTCOME", "VALUE", "OBS"])?;
        declare(&mut all, variable)?;
    }
    let mut tables = Vec::new();
    for block in network.children.iter().filter(|child| child.is("DEFINITION") || child.is("PROBABILITY")) {
        block.only(&["FOR", "GIVEN", "TABLE", "PROPERTY"])?;
        let mut scope = all.scope(block.all("GIVEN").map(|tag| (tag.at, tag.text().into())))?;
        let child = block.one("FOR")?;
        if let Some(name) = all.utility_name(&child.text()) {
            let table = block.one("TABLE")?;
            table.only(&[])?;
            let values = all.utilities(&name, &scope, table.at, Some(table.words()))?;
            all.add_utility(&name, scope, values, table.at)?;
            continue;
        }
        scope.extend(all.scope([(child.at, child.text().into())].into_iter())?);
        // A decision's table is a policy that was saved with the network. It is no part of the model.
        if all.is_information(&scope) {
            all.add_information(scope, block.at)?;
            continue;
        }
        all.announce(&scope, all.size(&scope), block.at)?;
        tables.push((scope, block.one("TABLE")?, block.is("PROBABILITY")));
    }
    for (scope, table, is_child_slowest) in tables {
        table.only(&[])?;
        let mut values = all.table(&scope, table.at, table.words())?;
        if is_child_slowest {
            let rows = all.size(&scope[..scope.len() - 1]);
            values = (0..rows).flat_map(|row| values[row..].iter().step_by(rows).copied()).collect();
        }
        all.add(scope, Family::Table, values, table.at)?;
    }
    all.finish(name, network.at)
}

fn declare(all: &mut Assembly, variable: &Element<'_>) -> Result<(), Flaw> {
    let name = variable.one("NAME")?.text();
    let attribute = variable.attribute("TYPE")?.map(String::from);
    let mut kind = NodeKind::Chance;
    for written in attribute.into_iter().chain(variable.all("TYPE").map(Element::text)) {
        match &*written.to_lowercase() {
            "nature" | "chance" | "discrete" => {}
            "decision" => kind = NodeKind::Decision,
            // Its one outcome stands for nothing.
            "utility" => return all.declare_utility(&name, &name, variable.at),
            _ => return Err(Flaw::unsupported(variable.at, format_args!("the {written} node `{name}`"))),
        }
    }
    let states = variable.children.iter().filter(|child| child.is("OUTCOME") || child.is("VALUE"));
    all.declare_as(kind, &name, &name, states.map(Element::text).collect(), variable.at).map(drop)
}

pub fn write(network: &Written<'_>) -> Result<String, Error> {
    network.check_names("XML", xml::is_allowed)?;
    let line = |tag: &str, text: &str| format!("    <{tag}>{}</{tag}>\n", escaped(text));
    let (model, title) = (network.model, network.title());
    let mut text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<BIF VERSION=\"0.3\">\n<NETWORK>\n  <NAME>{title}</NAME>\n"
    );
    let node = |kind: &str, name: &str, states: String| {
        format!("  <VARIABLE TYPE=\"{kind}\">\n{}{states}  </VARIABLE>\n", line("NAME", name))
    };
    for variable in &model.variables {
        let states = variable.states().iter().map(|state| line("OUTCOME", &state.to_string())).collect();
        text += &node(if variable.is_decision { "decision" } else { "nature" }, &variable.name, states);
    }
    text.extend(network.utilities.iter().map(|utility| node("utility", &utility.name, line("OUTCOME", "0"))));

    let definition = |child: &str, parents: &[VariableId], rows: Option<String>| {
        let parents: String = parents.iter().map(|&parent| line("GIVEN", model.name_of(parent))).collect();
        let table = rows.map(|rows| format!("    <TABLE>{rows}</TABLE>\n")).unwrap_or_default();
        format!("  <DEFINITION>\n{}{parents}{table}  </DEFINITION>\n", line("FOR", child))
    };
    for factor in &model.factors {
        let ((child, parents), table) = (network.arrow(factor, "XMLBIF")?, network.table(factor)?);
        let rows = list(table.chunks(network.card(child)).map(|row| numbers(row, " ")), "\n      ");
        text += &definition(model.name_of(child), parents, Some(rows));
    }
    for (decision, parents) in network.arrows.iter().filter_map(Factor::arrow) {
        text += &definition(model.name_of(decision), parents, None);
    }
    for utility in &network.utilities {
        text += &definition(&utility.name, utility.parents, Some(numbers(&utility.values, " ")));
    }
    Ok(text + "</NETWORK>\n</BIF>\n")
}
