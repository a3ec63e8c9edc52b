//! What every writer needs of a network.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use super::portable::BIF_KEYWORDS;
use super::{Format, bif, net, uai, xdsl, xmlbif};
use crate::decisions::with_recall;
use crate::definition::UniqueNames;
use crate::family::entries;
use crate::ir::{Factor, Family, Model, VariableId};
use crate::layout::{Layout, statement};
use crate::wording::Bytes;
use crate::{Error, limits};

/// A valid model without plates or real variables, to be written.
pub struct Written<'a> {
    pub(super) model: &'a Model,
    layout: Layout,
    values: &'a [f64],
    /// Into its decisions.
    pub(super) arrows: &'a [Factor],
    pub(super) utilities: Vec<UtilityNode<'a>>,
}

pub(super) struct UtilityNode<'a> {
    /// Unlike that of any other node.
    pub name: String,
    pub parents: &'a [VariableId],
    pub values: Vec<f64>,
}

pub(super) struct Forgetting<'a> {
    pub decision: &'a str,
    pub forgotten: &'a str,
}

/// The text of a file that reads back as this network.
pub fn text(network: &Written<'_>, format: Format) -> Result<String, Error> {
    let model = network.model;
    if network.is_diagram() && matches!(format, Format::Bif | Format::Uai) {
        return Err(Error::unsupported("BIF and UAI have no decisions or utilities; write XMLBIF, XDSL or NET"));
    }
    if let Some(given) = model.variables.iter().find(|variable| variable.given && !variable.is_decision) {
        return Err(Error::unsupported(format!("`{}` is given, which no such file can say; use `save`", given.name)));
    }
    let is_table = |factor: &&Factor| format != Format::Xdsl || xdsl::strengths(network, factor).is_none();
    model.factors.iter().filter(is_table).try_fold(0_usize, |total, factor| {
        let (total, limit) = (total.saturating_add(entries(&network.cards(&factor.scope))), limits::PARAMETERS);
        let why = || {
            let statement = statement(model, factor);
            format!("as a table, `{statement}` takes the model past the limit of {limit} values; use `save`")
        };
        if total <= limit { Ok(total) } else { Err(Error::too_large(why())) }
    })?;
    let text = match format {
        Format::Bif => bif::write(network),
        Format::XmlBif => xmlbif::write(network),
        Format::Net => net::write(network),
        Format::Xdsl => xdsl::write(network),
        Format::Uai => uai::write(network),
    }?;
    let declared = model.variables.iter().map(|variable| 1 + variable.states().count());
    let names = declared.chain(model.factors.iter().chain(network.arrows).map(|factor| factor.scope.len()));
    let names = names.chain(network.utilities.iter().map(|utility| 2 + utility.parents.len()));
    let is_too_long = match format {
        Format::Uai => model.variables.len().max(model.factors.len()) > limits::UAI_ITEMS,
        // A name may take several elements and runs of text.
        _ => names.sum::<usize>() > limits::FILE_NAMES / 16,
    };
    if text.len() > limits::FILE_BYTES {
        let limit = Bytes(limits::FILE_BYTES as f64);
        return Err(Error::too_large(format!("the file would be over the limit of {limit}; use `save`")));
    } else if is_too_long && let Err(Error::File { reason, .. }) = super::parse(&text, format, "".as_ref()) {
        return Err(Error::too_large(format!("the file could not be read back: {reason}; use `save`")));
    }
    Ok(text)
}

pub fn list(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    let mut text = String::new();
    for (position, item) in items.into_iter().enumerate() {
        _ = write!(text, "{}{item}", if position == 0 { "" } else { separator });
    }
    text
}

/// Each in the fewest digits that keep its bits.
pub fn numbers(values: &[f64], separator: &str) -> String {
    list(values.iter().map(|value| std::fmt::from_fn(move |f| write!(f, "{value:?}"))), separator)
}

/// Distinct names of ASCII letters, digits and `_` that start with a letter. Those that are such already stay.
pub fn identifiers(names: impl Iterator<Item: Display>, reserved: &[&str]) -> Vec<String> {
    let (names, mut taken): (Vec<_>, _) = (names.map(|name| name.to_string()).collect(), UniqueNames::default());
    let plain = |name: &String| {
        let word: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        if word.starts_with(|c: char| c.is_ascii_alphabetic()) && !reserved.contains(&&*word) {
            word
        } else {
            format!("x{word}")
        }
    };
    names.iter().filter(|name| plain(name) == **name).for_each(|name| drop(taken.claim(name)));
    names.iter().map(|name| if plain(name) == *name { name.clone() } else { taken.claim(&plain(name)) }).collect()
}

impl<'a> Written<'a> {
    /// With these values, as [`Layout`] arranges them.
    pub fn new(model: &'a Model, values: &'a [f64]) -> Self {
        Self { model, layout: Layout::of(model), values, arrows: &[], utilities: Vec::new() }
    }

    /// The same as an influence diagram.
    #[must_use]
    pub fn with_decisions(self, arrows: &'a [Factor], utilities: &'a Model, values: &[f64]) -> Self {
        let layout = Layout::of(utilities);
        let mut names = UniqueNames::avoiding(self.model.variables.iter().map(|variable| &*variable.name));
        let node = |factor: &'a Factor| UtilityNode {
            name: names.claim(&utilities.slots[factor.slot].name),
            parents: &factor.scope,
            values: layout
                .ln_table(utilities, factor, &factor.scope, values)
                .map(|ln| utilities.family_of(factor).utility(ln))
                .collect(),
        };
        Self { arrows, utilities: utilities.factors.iter().map(node).collect(), ..self }
    }

    fn is_diagram(&self) -> bool {
        !self.arrows.is_empty() || !self.utilities.is_empty()
    }

    /// The names of the variables, and then of the utilities.
    pub(super) fn node_names(&self) -> impl Iterator<Item = &str> + Clone {
        let variables = self.model.variables.iter().map(|variable| &*variable.name);
        variables.chain(self.utilities.iter().map(|utility| utility.name.as_str()))
    }

    /// A decision that does not see all that earlier ones saw and did, and the first thing that it forgets.
    pub(super) fn forgetting(&self) -> Result<Option<Forgetting<'a>>, Error> {
        if self.arrows.is_empty() {
            return Ok(None);
        }
        let remembering = with_recall(self.model, self.arrows)?;
        let differing = self.arrows.iter().zip(remembering).find(|(arrow, full)| arrow.scope.len() < full.scope.len());
        Ok(differing.map(|(arrow, full)| {
            let parents = arrow.scope.len() - 1;
            let [decision, forgotten] = [arrow.scope[parents], full.scope[parents]].map(|id| self.model.name_of(id));
            Forgetting { decision, forgotten }
        }))
    }

    pub(super) fn title(&self) -> String {
        let title = identifiers([&self.model.name].into_iter(), &[]).remove(0);
        // pyAgrum takes no keyword as a title, and pgmpy finds some of them inside other words.
        if BIF_KEYWORDS.iter().any(|keyword| title.contains(keyword)) { "unknown".to_owned() } else { title }
    }

    pub(super) fn card(&self, variable: VariableId) -> usize {
        self.model.variables[variable].states().count()
    }

    pub(super) fn cards(&self, scope: &[VariableId]) -> Vec<usize> {
        scope.iter().map(|&variable| self.card(variable)).collect()
    }

    /// The child and the parents.
    pub(super) fn arrow(&self, factor: &'a Factor, format: &str) -> Result<(VariableId, &'a [VariableId]), Error> {
        let refuse = || {
            let statement = statement(self.model, factor);
            Error::unsupported(format!(
                "{format} has no cliques, so it cannot hold `{statement}`; write UAI, or use `save`"
            ))
        };
        factor.arrow().ok_or_else(refuse)
    }

    pub(super) fn values(&self, factor: &Factor) -> &'a [f64] {
        &self.values[self.layout.slots[factor.slot].range.clone()]
    }

    /// The weight of each joint state.
    pub(super) fn table(&self, factor: &Factor) -> Result<Cow<'a, [f64]>, Error> {
        if self.model.family_of(factor) == Family::Table {
            return Ok(self.values(factor).into());
        }
        let weight = |ln: f64| {
            Some(ln.exp()).filter(|weight| weight.is_normal() || ln == f64::NEG_INFINITY || factor.child().is_some())
        };
        let refuse = || {
            let text = statement(self.model, factor);
            Error::unsupported(format!("an energy of `{text}` is too large to be written as a weight; use `save`"))
        };
        let logarithms = self.layout.ln_table(self.model, factor, &factor.scope, self.values);
        logarithms.map(weight).collect::<Option<Vec<_>>>().map(Cow::Owned).ok_or_else(refuse)
    }

    pub(super) fn check_names(&self, format: &str, is_allowed: fn(char) -> bool) -> Result<(), Error> {
        let states = self.model.variables.iter().flat_map(|variable| variable.states().iter());
        for name in states.map(|state| state.to_string()).chain(self.node_names().map(str::to_owned)) {
            if let Some(c) = name.chars().find(|&c| !is_allowed(c) || c == char::REPLACEMENT_CHARACTER) {
                return Err(Error::unsupported(format!(
                    "{format} cannot hold the {c:?} in the name `{name}`; write another format, or use `save`"
                )));
            }
        }
        Ok(())
    }
}
