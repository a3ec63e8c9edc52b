//! Saving and loading, as versioned JSON.

mod described;
mod experience;
mod named;
mod number;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use described::Described;
pub(crate) use described::{check_same_structure, check_same_variables};
pub use named::{deserialize_evidence, deserialize_params, deserialize_state, serialize_params, serialize_state};
use number::Numbers;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Network};

/// The version that is written. Every earlier one must stay readable.
const VERSION: u32 = 1;

/// Writes beside `path` and then renames, so that a reader finds the old file or the new one, never a part.
pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    let replace = || {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        // Unlike a temporary file's, the permissions are those of any new file, or else the old one's.
        let draft =
            tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), |path| File::create_new(path))?;
        if let Ok(old) = fs::metadata(&target) {
            if !old.is_file() {
                return Err(io::Error::other("this is not a regular file"));
            }
            draft.as_file().set_permissions(old.permissions())?;
        }
        let mut writer = BufWriter::new(draft.as_file());
        write(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        draft.persist(target).map(drop).map_err(io::Error::from)
    };
    replace().map_err(|error| Error::file(path, None, format_args!("could not be written: {error}")))
}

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

fn save(path: &Path, format: &str, body: &impl Serialize) -> Result<(), Error> {
    let document = Document { heading: Heading { format: format.to_owned(), version: VERSION }, body };
    write_atomically(path, |file| {
        serde_json::to_writer(&mut *file, &document).map_err(io::Error::from).and_then(|()| writeln!(file))
    })
}

fn load<T: DeserializeOwned>(path: &Path, format: &str) -> Result<T, Error> {
    /// Saving has no limit but the model's, whose 2²⁶ values take up to 25 bytes each.
    const MOST_BYTES: u64 = 4 << 30;
    let text = gpm_core::formats::read_text(path, MOST_BYTES)?;
    let malformed = |error: serde_json::Error| {
        let (line, column) = (error.line(), error.column());
        let why = error.to_string().replace(&format!(" at line {line} column {column}"), "");
        Error::file(path, Some((line, column.max(1))), format_args!("this is not a valid {format} file: {why}"))
    };
    match serde_json::from_str(&text).map_err(malformed)? {
        Heading { format: other, .. } if other != format => {
            Err(Error::file(path, None, format_args!("this is a {other} file, not a {format} file")))
        }
        Heading { version: 1..=VERSION, .. } => serde_json::from_str(&text).map_err(malformed),
        Heading { version, .. } => Err(Error::file(
            path,
            None,
            format_args!("its format is version {version}, and this gpm reads up to version {VERSION}"),
        )),
    }
}

const MODEL: &str = "gpm-model";

#[derive(Serialize, Deserialize)]
struct ModelFile {
    structure: Described,
    /// For each of the structure's `parameters`.
    values: Vec<Numbers>,
}

/// See `save`.
pub fn save_model(network: &Network, path: &Path) -> Result<(), Error> {
    network.check_values()?;
    let values = network
        .shape()
        .layout
        .slots
        .iter()
        .map(|slot| Numbers(network.values()[slot.range.clone()].to_vec()))
        .collect();
    save(path, MODEL, &ModelFile { structure: Described::of(&network.schema().model), values })
}

pub(crate) fn load_model(path: &Path) -> Result<Network, Error> {
    let ModelFile { structure, values } = load(path, MODEL)?;
    let definition = structure.into_model().and_then(|model| {
        let values: Vec<_> = values.into_iter().map(|numbers| Some(numbers.0)).collect();
        gpm_core::definition::Definition::check(model, values, gpm_core::row::LITERAL_TOLERANCE).map_err(|(_, why)| why)
    });
    definition.map(Network::define).map_err(|why| Error::file(path, None, why))
}

/// Loads values for the structure of `template`.
pub(crate) fn load_values(template: &Network, path: &Path) -> Result<Network, Error> {
    let (loaded, model) = (load_model(path)?, &template.schema().model);
    let refuse = |why: String| Error::file(path, None, format_args!("this is not a saved `{}`: {why}", model.name));
    check_same_structure(&loaded.schema().model, model).map_err(refuse)?;
    for (slot, layout) in model.slots.iter().zip(&template.shape().layout.slots) {
        if layout.fixed().any(|at| loaded.values()[at] != template.values()[at]) {
            return Err(refuse(format!("the features of `{}` differ", slot.name)));
        }
    }
    Ok(template.with_values(loaded.values().to_vec()))
}
