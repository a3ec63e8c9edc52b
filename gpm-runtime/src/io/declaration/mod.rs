//! A network as the text of a `model!`.

mod plates;

use gpm_core::definition::{UniqueNames, default_name};
use gpm_core::family::{entries, states_at};
use gpm_core::identifiers::{DECIDING_SUFFIX, GENERATED_SUFFIXES, PLATED_SUFFIXES, capitalised, spelled};
use gpm_core::ir::{Extent, Factor, Family, Kind, Model, Role, StateName, States, VariableId};
use gpm_core::layout::{SlotLayout, statement};
use gpm_core::plates::{access_text, constants, index_text, plain_access};
use plates::{Line, blocks, indented, is_start, statements_of_start};

use crate::Error;
use crate::evidence::bins::Tiling;
use crate::learn::structure::Discovery;
use crate::network::Network;

/// Whether a variable with these states is declared as `0..n`.
fn is_numbered(states: &States) -> bool {
    *states == States::Numbered(states.extent())
}

/// Words of the language, and methods of the generated types.
const RESERVED: [&str; 10] =
    ["assert", "clique", "clone", "edges", "given", "leak", "ln_score", "modes", "plate", "size"];
/// A longer table is an array, which compiles faster than arms do.
const MOST_ARMS: usize = 64;

struct Printer<'a> {
    network: &'a Network,
    model: &'a Model,
    /// The same with identifiers for names.
    renamed: Model,
    states: Vec<Vec<String>>,
}

fn joined(items: impl IntoIterator<Item: AsRef<str>>) -> String {
    items.into_iter().map(|item| item.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}

/// Each variant, with its state's name where that is another. The names of bins must stay, since they hold the cuts.
fn with_names(variants: &[String], states: &States) -> Vec<String> {
    let declare = |(variant, name): (&String, StateName<'_>)| match name == variant.as_str() {
        true => variant.clone(),
        false => format!("{variant} = \"{name}\""),
    };
    variants.iter().zip(states.iter()).map(declare).collect()
}

/// Nested arrays, or with no axes one number.
fn array(values: &[f64], shape: &[usize]) -> String {
    match shape.split_first() {
        None if values[0] == f64::INFINITY => "f64::INFINITY".to_owned(),
        None => format!("{:?}", values[0]),
        Some((length, inner)) => {
            format!("[{}]", joined(values.chunks(values.len() / length).map(|part| array(part, inner))))
        }
    }
}

impl Network {
    /// The text of a [`model!`](crate::model!) that declares this network as the type `name`, with every bit of its values.
    /// Names that are no identifiers change as those of an import do, but bins keep theirs, and so their cuts.
    ///
    /// ```
    /// let coin = gpm::Network::builder().boolean("heads").table("heads", &[], [0.5, 0.5]).build()?;
    /// assert!(coin.to_declaration("Coin")?.contains("heads = [0.5, 0.5];"));
    /// # Ok::<(), gpm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it runs code of a declaration, or has values that no statement can write: those that differ along a plate, or
    /// are for its far end.
    pub fn to_declaration(&self, name: &str) -> Result<String, Error> {
        let model = &self.schema().model;
        let name = spelled(name);
        let mut fields = UniqueNames::avoiding(RESERVED);
        let generated = GENERATED_SUFFIXES.iter().chain(&PLATED_SUFFIXES);
        let generated = generated.chain(self.agenda().map(|_| &DECIDING_SUFFIX));
        let mut types = UniqueNames::avoiding(generated.map(|suffix| format!("{name}{suffix}")));
        let mut printer = Printer { network: self, model, renamed: renamed(model, &mut fields), states: Vec::new() };
        let mut lines = Vec::new();
        for (id, variable) in printer.renamed.variables.iter().enumerate() {
            let states = variable.states();
            let mut variants = UniqueNames::default();
            let is_bool = states.index_of_true() == Some(1);
            let is_numbered = is_numbered(states);
            let is_binned = Tiling::of(variable).is_some();
            let pattern = |state: usize| match state {
                _ if is_bool => (state == 1).to_string(),
                _ if is_numbered => state.to_string(),
                _ if is_binned => variants.claim(&spelled(&states.name(state).to_string().replace('-', "minus"))),
                _ => variants.claim(&spelled(&states.name(state).to_string())),
            };
            let patterns = printer.states.push_mut((0..states.count()).map(pattern).collect());
            let kind = match variable.kind {
                Kind::Discrete(_) if is_bool => "bool".to_owned(),
                Kind::Discrete(_) if is_numbered => format!("0..{}", states.count()),
                Kind::Discrete(_) => {
                    let type_name = types.claim(&format!("{name}{}", capitalised(&variable.name)));
                    let variants = if is_binned { joined(with_names(patterns, states)) } else { joined(patterns) };
                    format!("enum {type_name} {{ {variants} }}")
                }
                Kind::Count => "u32".to_owned(),
                Kind::Real => "f64".to_owned(),
                Kind::Vector(Extent::Fixed(length)) => format!("[f64; {length}]"),
                Kind::Sparse(Extent::Fixed(length)) => format!("Sparse<{length}>"),
                Kind::Matrix(Extent::Fixed(side)) => format!("[[f64; {side}]; {side}]"),
                Kind::Vector(_) | Kind::Matrix(_) | Kind::Sparse(_) => unreachable!("a network knows its sizes"),
            };
            let declared = access_text(&printer.renamed, id, &plain_access(variable));
            let keyword = match (variable.is_decision, variable.given) {
                (true, _) => "decision ",
                (false, true) => "given ",
                (false, false) => "",
            };
            let mut text = format!("{keyword}{declared}: {kind};");
            if variable.given_first > 0 {
                text += &format!("\ngiven {}[0..{}];", variable.name, variable.given_first);
            }
            lines.push(Line { axes: variable.axes.to_vec(), text });
        }
        lines.push(Line { axes: Vec::new(), text: String::new() });
        lines.extend(printer.factors(&mut fields)?);
        if let Some(agenda) = self.agenda() {
            for arrow in &agenda.arrows {
                if arrow.scope.len() == 1 {
                    match constants(arrow.repeat.access(0)).next() {
                        Some(_) => return Err(printer.unprintable(arrow, "sees less than the rest of its plate")),
                        None => continue,
                    }
                }
                let text = format!("{};", statement(&printer.renamed, arrow));
                lines.push(Line { axes: arrow.repeat.axes.to_vec(), text });
            }
            let utilities = self.utility_network(agenda)?;
            let model = &utilities.schema().model;
            let printer = Printer {
                network: &utilities,
                model,
                renamed: printer.renamed.clone(),
                states: printer.states.clone(),
            };
            lines.extend(printer.factors(&mut fields)?);
        }
        let body = indented(&indented(&blocks(&printer.renamed, &lines)?));
        Ok(format!("gpm::model! {{\n    pub struct {name} {{\n{body}    }}\n}}\n"))
    }
}

/// The same model with an identifier for each variable and index.
fn renamed(model: &Model, names: &mut UniqueNames) -> Model {
    let mut rename = |name: &mut gpm_core::Text| *name = names.claim(&spelled(name)).into();
    let mut variables = model.variables.to_vec();
    let mut axes = model.axes.to_vec();
    let mut edge_sets = model.edge_sets.to_vec();
    variables.iter_mut().for_each(|variable| rename(&mut variable.name));
    axes.iter_mut().for_each(|axis| rename(&mut axis.name));
    for set in &mut edge_sets {
        set.name = axes[set.pairs].name.clone();
        set.ends.iter_mut().for_each(&mut rename);
    }
    Model { variables: variables.into(), axes: axes.into(), edge_sets: edge_sets.into(), ..model.clone() }
}

impl Discovery {
    /// The text of a [`model!`](crate::model!) with these variables and arrows, and no values.
    ///
    /// # Errors
    /// As [`network`](Self::network).
    pub fn to_declaration(&self, name: &str) -> Result<String, Error> {
        self.network()?.to_declaration(name)
    }
}

impl Printer<'_> {
    fn unprintable(&self, factor: &Factor, why: &str) -> Error {
        Error::unsupported(format!("`{}` {why}, which cannot be printed", statement(self.model, factor)))
    }

    /// The factors that are written. Starts are among them only if some have values.
    fn statements(&self) -> Result<Vec<Factor>, Error> {
        let layout = |factor: &Factor| &self.network.model().slots[factor.slot].layout;
        let has_values =
            |factor: &Factor| !self.network.values()[layout(factor).range.clone()].iter().any(|value| value.is_nan());
        let (starts, mut statements): (Vec<_>, Vec<_>) = self.model.factors.iter().cloned().partition(is_start);
        for start in &starts {
            if starts.iter().any(|other| other.child() == start.child() && has_values(other)) {
                let unprintable = || self.unprintable(start, "has values for a border that no constant index names");
                statements.extend(statements_of_start(self.model, start).ok_or_else(unprintable)?);
            }
        }
        Ok(statements)
    }

    /// `names` has those of the variables, which their own conditionals take.
    fn factors(&self, names: &mut UniqueNames) -> Result<Vec<Line>, Error> {
        let model = self.model;
        let statements = self.statements()?;
        let mut uses = vec![0; model.slots.len()];
        let mut slot_names = vec![None; model.slots.len()];
        statements.iter().for_each(|factor| uses[factor.slot] += 1);
        let line = |factor: &Factor| {
            let name = &*model.slots[factor.slot].name;
            let form = &self.network.model().slots[factor.slot];
            if form.has_computed() || form.layout.family == Family::Custom {
                return Err(self.unprintable(factor, "runs code of its declaration"));
            }
            // Values that mention givens become a table over those too.
            let written = &factor.scope[factor.selectors..];
            let is_printed = |&position: &usize| {
                position >= factor.selectors || (form.selectors > 0 && !written.contains(&factor.scope[position]))
            };
            let positions = (0..factor.scope.len()).filter(is_printed);
            let scope: Vec<_> = positions.clone().map(|position| factor.scope[position]).collect();
            let access = |position| access_text(&self.renamed, factor.scope[position], factor.repeat.access(position));
            let accesses: Vec<_> = positions.map(access).collect();
            let is_conditional = factor.role == Role::Conditional;
            let mut text = match &accesses[..] {
                [] if factor.role == Role::Utility => return Err(self.unprintable(factor, "is a constant")),
                [] => return Ok(None),
                _ if factor.role == Role::Utility => format!("utility({})", joined(accesses)),
                [child] if is_conditional => child.clone(),
                [parents @ .., child] if is_conditional => format!("{child} <- {}", joined(parents)),
                _ => format!("clique({})", joined(accesses)),
            };
            let mut default = default_name(factor.role, scope.iter().map(|&variable| model.name_of(variable)));
            if is_conditional {
                let child = factor.repeat.access(factor.scope.len() - 1);
                default.extend(constants(child).map(|position| format!("_{position}")));
            }
            let is_plain = uses[factor.slot] == 1 && name == default && factor.repeat.ties.is_empty();
            let is_repeat = slot_names[factor.slot].is_some();
            if !is_plain && form.selectors == 0 {
                text += &format!(" as {}", slot_names[factor.slot].get_or_insert_with(|| names.claim(&spelled(name))));
                if !factor.repeat.ties.is_empty() {
                    let ties = factor.repeat.ties.iter().map(|&index| index_text(&self.renamed, index));
                    text += &format!("[{}]", joined(ties));
                }
            }
            let values = if is_repeat { String::new() } else { self.values(factor, &scope)? };
            let is_whole =
                || *factor.repeat.access(factor.scope.len() - 1) == *plain_access(&model.variables[scope[0]]);
            let is_implied = values == " " && scope.len() == 1 && is_conditional && is_plain && is_whole();
            let line = Line { axes: factor.repeat.axes.to_vec(), text: format!("{text}{};", values.trim_end()) };
            Ok((!is_implied).then_some(line))
        };
        statements.iter().map(line).filter_map(Result::transpose).collect()
    }

    /// A slot's values, or those of one of its untied copies if all are alike.
    fn written_values(&self, factor: &Factor, slot: &SlotLayout) -> Result<&[f64], Error> {
        let values = &self.network.values()[slot.range.clone()];
        if factor.repeat.ties.is_empty() {
            return Ok(values);
        }
        let first = &values[..values.len() / self.network.model().slots[factor.slot].copies.max(1)];
        let are_alike = values.iter().zip(first.iter().cycle()).all(|(a, b)| a == b || (a.is_nan() && b.is_nan()));
        if are_alike && !first.is_empty() {
            Ok(first)
        } else {
            Err(self.unprintable(factor, "has other values for each index"))
        }
    }

    fn cards(&self, scope: &[VariableId]) -> Vec<usize> {
        scope.iter().map(|&variable| self.states[variable].len()).collect()
    }

    /// An entry for each joint state.
    fn arms(&self, over: &[VariableId], entry: impl Fn(usize) -> String) -> String {
        let cards = self.cards(over);
        let arm = |at| {
            let pattern =
                joined(over.iter().zip(states_at(at, &cards)).map(|(&variable, state)| &self.states[variable][state]));
            format!("    {} => {},\n", if over.len() == 1 { pattern } else { format!("({pattern})") }, entry(at))
        };
        if over.is_empty() { entry(0) } else { format!("{{\n{}}}", (0..entries(&cards)).map(arm).collect::<String>()) }
    }

    fn table(&self, role: Role, scope: &[VariableId], values: &[f64]) -> String {
        let (over, row) = scope.split_at(scope.len() - usize::from(role == Role::Conditional));
        let row = self.cards(row);
        let length = entries(&row);
        match values.len() / length <= MOST_ARMS {
            true => self.arms(over, |at| array(&values[at * length..][..length], &row)),
            false => array(values, &self.cards(scope)),
        }
    }

    /// What follows a statement's variables and name.
    fn values(&self, factor: &Factor, scope: &[VariableId]) -> Result<String, Error> {
        let form = &self.network.model().slots[factor.slot];
        let slot = &form.layout;
        let values = self.written_values(factor, slot)?;
        let cards = self.cards(scope);
        let family = slot.family;
        let is_known = !values.iter().any(|value| value.is_nan());
        let word = if factor.role == Role::Potential { "energy " } else { "" };
        if form.selectors > 0 && is_known && (family != Family::Table || scope.len() < factor.scope.len()) {
            crate::answers::factor::checked_entries(&cards)?;
            let logarithms = self.network.model().layout().ln_table(self.model, factor, scope, self.network.values());
            let of = |ln: f64| match factor.role {
                Role::Conditional => ln.exp(),
                Role::Potential => -ln,
                Role::Utility => family.utility(ln),
            };
            return Ok(format!(" = {word}{}", self.table(factor.role, scope, &logarithms.map(of).collect::<Vec<_>>())));
        }
        let title = match family {
            Family::LogLinear { features } => {
                let table = array(&values[features..], &[&cards[..], &[features]].concat());
                let index = |at: usize| match is_numbered(self.model.variables[scope[at]].states()) {
                    true => format!("[__{at}]"),
                    false => format!("[__{at} as usize]"),
                };
                let indices: String = (0..scope.len()).map(index).collect();
                format!("LogLinear(|{}| {table}{indices})", joined((0..scope.len()).map(|at| format!("__{at}"))))
            }
            Family::Linear { .. } => "LogLinear".to_owned(),
            _ => format!("{family:?}"),
        };
        let parents = &scope[..scope.len() - 1];
        let levels = cards[scope.len() - 1];
        let has_repeated_parent =
            || (1..parents.len()).any(|position| parents[..position].contains(&parents[position]));
        let fields: Vec<_> = match (family, &form.sets) {
            (Family::Table | Family::Energy, _) if !is_known => return Ok(" ".to_owned()),
            (Family::Flat, _) => return Ok(" = Flat".to_owned()),
            _ if !is_known => return Ok(format!(" ~ {title}")),
            _ if family.is_noisy() && has_repeated_parent() => {
                return Err(self.unprintable(factor, "has two causes of one name"));
            }
            (Family::Table, _) => return Ok(format!(" = {}", self.table(factor.role, scope, values))),
            (Family::Energy, _) => return Ok(format!(" = {word}{}", self.table(factor.role, scope, values))),
            (_, Some(sets)) => {
                let choosers = if factor.role == Role::Conditional { parents } else { scope };
                let over = choosers.iter().copied().filter(|&variable| !self.states[variable].is_empty());
                let set = |at: usize| {
                    let mut rest = &values[at * slot.block_len..];
                    let fields = sets.fields.iter().filter(|field| field.len() > 0).map(|field| {
                        let numbers = rest.split_off(..field.len()).unwrap_or_default();
                        format!("{}: {}", field.name, array(numbers, &field.shape))
                    });
                    format!("{title} {{ {} }}", joined(fields))
                };
                return Ok(format!(" = {}", self.arms(&over.collect::<Vec<_>>(), set)));
            }
            (Family::LogLinear { features }, _) => vec![("weights", array(&values[..features], &[features]))],
            (Family::Linear { inputs }, _) => {
                let states = values.len() / inputs;
                let by_state: Vec<_> =
                    (0..states).flat_map(|state| values[state..].iter().step_by(states).copied()).collect();
                vec![("weights", array(&by_state, &[slot.shape().cards, &[inputs]].concat()))]
            }
            (Family::NoisyMax | Family::NoisyMin, _) => {
                let (leak, mut rest) = values.split_at(levels);
                let causes = parents.iter().map(|&parent| {
                    let rows = rest.split_off(..self.states[parent].len() * levels).unwrap_or_default();
                    let arms = self.arms(&[parent], |at| array(&rows[at * levels..][..levels], &[levels]));
                    (self.renamed.name_of(parent), arms)
                });
                [("leak", array(leak, &[levels]))].into_iter().chain(causes).collect()
            }
            _ => {
                let causes = ["leak"].into_iter().chain(parents.iter().map(|&parent| self.renamed.name_of(parent)));
                let names = if family == Family::NoisyOr { causes.collect() } else { family.parts().to_vec() };
                names.into_iter().zip(values).map(|(name, &value)| (name, array(&[value], &[]))).collect()
            }
        };
        Ok(format!(" = {title} {{ {} }}", joined(fields.iter().map(|(name, value)| format!("{name}: {value}")))))
    }
}
