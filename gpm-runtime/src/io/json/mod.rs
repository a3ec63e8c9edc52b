//! Saving and loading, as versioned JSON.

mod answers;
mod case;
mod decisions;
mod described;
mod equations;
mod experience;
mod filter;
mod matching;
mod named;
mod number;
mod params;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use decisions::SavedDecisions;
use described::Described;
use gpm_core::definition::Definition;
use gpm_core::ir::{self, Family, Kind};
use number::Numbers;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::replace::write_atomically;
use crate::Error;
use crate::evidence::Vocabulary;
use crate::network::Network;
use crate::network::define::{Given, define};
use crate::network::vocabulary::with_vocabulary;
use crate::plain::difference::check_same_structure;

pub use named::{deserialize_evidence, deserialize_state, evidence_from_json, serialize_state};
pub use params::{deserialize_params, serialize_params};

/// The version of models with plates, sizes or real variables. Every version must stay readable.
const VERSION: u32 = 2;
/// That of models with decisions or utilities.
const DIAGRAM_VERSION: u32 = 3;
/// That of [hierarchies](is_hierarchical), which is the latest.
const HIERARCHY_VERSION: u32 = 4;

#[derive(Serialize, Deserialize)]
struct Heading {
    format: String,
    version: u32,
}

#[derive(Serialize)]
struct Document<'a, T> {
    #[serde(flatten)]
    heading: Heading,
    #[serde(flatten)]
    body: &'a T,
}

/// Whether a model has a variable as an index, a ragged plate, a matrix, a value that reads a random variable, or one of the
/// families that came with those.
fn is_hierarchical(model: &ir::Model) -> bool {
    let is_late =
        |family: Family| family.is_prior() || matches!(family, Family::Logistic | Family::Probit | Family::Flat);
    model.has_irregular_plates()
        || model.variables.iter().any(|variable| matches!(variable.kind, Kind::Matrix(_)))
        || model.slots.iter().any(|slot| is_late(slot.family))
        || model.factors.iter().any(|factor| model.random_mentions(factor).next().is_some())
}

/// The earliest version that can hold a model's distribution. Version 1 has no plates, sizes or real variables.
fn version_for(model: &ir::Model) -> u32 {
    if is_hierarchical(model) {
        HIERARCHY_VERSION
    } else if model.sizes.is_empty() && model.is_product_of_tables() {
        1
    } else {
        VERSION
    }
}

fn save(path: &Path, format: &str, version: u32, body: &impl Serialize) -> Result<(), Error> {
    let document = Document { heading: Heading { format: format.to_owned(), version }, body };
    write_atomically(path, |file| {
        serde_json::to_writer(&mut *file, &document).map_err(io::Error::from).and_then(|()| writeln!(file))
    })
}

fn load_up_to<T: DeserializeOwned>(path: &Path, format: &str, latest: u32) -> Result<T, Error> {
    /// Saving has no limit but the model's, whose 2²⁶ values take up to 25 bytes each.
    const MOST_BYTES: u64 = 4 << 30;
    let text = gpm_core::files::read_text(path, MOST_BYTES, |_| None)?;
    let malformed = |error: serde_json::Error| {
        let (line, column) = (error.line(), error.column());
        let why = error.to_string().replace(&format!(" at line {line} column {column}"), "");
        Error::file(path, Some((line, column.max(1))), format_args!("this is not a valid {format} file: {why}"))
    };
    match serde_json::from_str(&text).map_err(malformed)? {
        Heading { format: other, .. } if other != format => {
            Err(Error::file(path, None, format_args!("this is a {other} file, not a {format} file")))
        }
        Heading { version, .. } if (1..=latest).contains(&version) => serde_json::from_str(&text).map_err(malformed),
        Heading { version, .. } => {
            let why = format!("its format is version {version}, and this gpm reads up to version {latest}");
            Err(Error::file(path, None, why))
        }
    }
}

const MODEL: &str = "gpm-model";

#[derive(Serialize, Deserialize)]
struct ModelFile {
    structure: Described,
    /// For each of the structure's `parameters`.
    values: Vec<Numbers>,
    /// Each `param` of a declaration, with its name. What follows from them is among the `values` too, so a reader that does
    /// not know of them still gets the same distribution.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    params: Vec<(String, Numbers)>,
    /// Each with its variable's name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    vocabularies: Vec<(String, Vec<String>)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    decisions: Option<SavedDecisions>,
}

fn named_vocabularies(network: &Network) -> Vec<(String, Vec<String>)> {
    let named = network.vocabularies().iter().map(|(&variable, vocabulary)| {
        (network.schema().model.name_of(variable).to_owned(), vocabulary.iter().map(str::to_owned).collect())
    });
    named.collect()
}

fn with_vocabularies(mut network: Network, vocabularies: Vec<(String, Vec<String>)>) -> Result<Network, Error> {
    for (variable, names) in vocabularies {
        let vocabulary = Vocabulary::from_iter(&names);
        if vocabulary.len() < names.len() {
            return Err(Error::repeated(format!("the vocabulary of `{variable}` has a string twice")));
        }
        network = with_vocabulary(&network, &variable, vocabulary)?;
    }
    Ok(network)
}

impl ModelFile {
    fn of(network: &Network) -> Result<Self, Error> {
        network.distribution().check_values()?;
        let numbers = |range: &std::ops::Range<usize>| Numbers(network.values()[range.clone()].to_vec());
        Ok(Self {
            structure: Described::of(network),
            values: network.slots().map(|(_, slot)| numbers(&slot.range)).collect(),
            params: network.model().params.iter().map(|param| (param.name.to_owned(), numbers(&param.range))).collect(),
            vocabularies: named_vocabularies(network),
            decisions: network.agenda().map(|agenda| SavedDecisions::of(network, agenda)).transpose()?,
        })
    }

    /// The `template` with the file's values, if it has the same structure. One that `is_exact` is compared as it is saved.
    fn into_declared(mut self, template: &Network, is_exact: bool) -> Result<Network, String> {
        self.match_states(template)?;
        let fits = self.check_lengths(template);
        let params = self.params_for(template);
        let Self { structure, values, vocabularies, decisions, .. } = self;
        match is_exact {
            true => structure.check_is(&Described::of(template))?,
            false => check_same_structure(&structure.to_model()?, &template.schema().model)?,
        }
        fits?;
        let mut values: Vec<_> = values.into_iter().flat_map(|numbers| numbers.0).collect();
        values.extend(params?);
        template.model().computed().for_each(|at| values[at] = template.values()[at]);
        check_features(template, &values)?;
        let network =
            template.distribution().with_derived_values(values).map(|loaded| template.with_distribution(loaded));
        let network =
            network.and_then(|network| with_vocabularies(network, vocabularies)).map_err(|why| why.to_string())?;
        match decisions {
            Some(decisions) => decisions.into_declared(&network),
            None => Ok(network),
        }
    }

    fn into_network(self) -> Result<Network, String> {
        let Self { structure, values, vocabularies, decisions, .. } = self;
        let mut model = structure.to_model()?;
        let agenda = decisions.map(|decisions| decisions.into_agenda(&structure, &mut model)).transpose()?;
        let written = agenda.is_some().then(|| model.clone());
        let network = network_of(&structure, model, values)?;
        if let Some((agenda, model)) = agenda.as_ref().zip(written)
            && let Some(mistake) = gpm_core::decisions::mistakes(&model, &agenda.arrows).first()
        {
            return Err(format!("{}; {}", mistake.message, mistake.help));
        }
        with_vocabularies(network.with_agenda(agenda.map(Arc::new)), vocabularies).map_err(|why| why.to_string())
    }
}

fn network_of(structure: &Described, model: ir::Model, values: Vec<Numbers>) -> Result<Network, String> {
    let values = values.into_iter().map(|numbers| numbers.0);
    if version_for(&model) == 1 && model.slots.iter().all(|slot| slot.family.is_tabular()) {
        let definition = Definition::check(model, values.map(Some).collect(), gpm_core::row::LITERAL_TOLERANCE);
        return Network::define(definition.map_err(|(_, why)| why)?).map_err(|error| error.to_string());
    }
    let sizes: Vec<_> = structure.sizes.iter().map(|&(_, size)| size).collect();
    let network =
        define(model, &sizes, Vec::new(), values.map(Given::Flat).collect()).map_err(|error| error.to_string())?;
    if structure.has_plates() {
        // The starts of its arrows were made anew.
        structure.check_is(&Described::of(&network))?;
    }
    network.distribution().check_values().map_err(|error| error.to_string())?;
    Ok(network)
}

/// See `save`.
pub fn save_model(network: &Network, path: &Path) -> Result<(), Error> {
    let mut version = version_for(&network.schema().model);
    if let Some(agenda) = network.agenda() {
        version = version.max(DIAGRAM_VERSION).max(version_for(agenda.utilities.model.ir()));
    }
    save(path, MODEL, version, &ModelFile::of(network)?)
}

/// Loads a declared model. `template` gives it for any sizes.
pub(crate) fn load_declared(
    model: &ir::Model,
    template: impl FnOnce(&[usize]) -> Result<Network, Error>,
    path: &Path,
) -> Result<Network, Error> {
    let file: ModelFile = load_up_to(path, MODEL, HIERARCHY_VERSION)?;
    let refuse = |why: &dyn std::fmt::Display| {
        Error::file(path, None, format_args!("this is not a saved `{}`: {why}", model.name))
    };
    if !file.structure.sizes.iter().map(|(name, _)| name.as_str()).eq(model.sizes.iter().map(|name| &**name)) {
        return Err(refuse(&"it has other sizes"));
    }
    let sizes: Vec<_> = file.structure.sizes.iter().map(|&(_, size)| size).collect();
    let template = template(&sizes).map_err(|why| refuse(&why))?;
    file.into_declared(&template, version_for(model) > 1).map_err(|why| refuse(&why))
}

fn check_features(template: &Network, values: &[f64]) -> Result<(), String> {
    let differing = template.slots().find(|(_, layout)| layout.fixed().any(|at| values[at] != template.values()[at]));
    differing.map_or(Ok(()), |(name, _)| Err(format!("the features of `{name}` differ")))
}

impl Network {
    /// Reads what `save` wrote, for any model.
    ///
    /// # Errors
    /// [`Error::File`], if the file is not valid or is from a later version of gpm.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let file: ModelFile = load_up_to(path, MODEL, HIERARCHY_VERSION)?;
        file.into_network().map_err(|why| Error::file(path, None, why))
    }
}
