//! Readers and writers of model files.

mod agrum;
mod assembly;
mod bif;
mod bif_lexer;
mod bif_rows;
mod net;
mod net_lexer;
mod portable;
mod possible;
mod uai;
mod uai_evidence;
mod writing;
mod xdsl;
mod xdsl_utilities;
mod xml;
mod xmlbif;
mod zero_rows;

use std::path::Path;

pub use portable::check_portable;
pub use uai_evidence::{Observations, evidence_text};
pub use writing::{Written, text};

use crate::definition::Definition;
use crate::files::read_text;
use crate::ir::Model;
use crate::{Error, limits};

/// A file format for models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// The Bayesian Interchange Format, `.bif`.
    Bif,
    /// Its XML form: `.xml`, `.xmlbif` or `.bifxml`.
    XmlBif,
    /// Hugin's `.net`.
    Net,
    /// GeNIe's `.xdsl`.
    Xdsl,
    /// The format of the UAI inference competitions, `.uai`. Variables and states are named by their index.
    Uai,
}

impl Format {
    /// The format that a file's extension names, in any letter case and before any `.gz`.
    ///
    /// # Errors
    /// If it names none.
    pub fn of(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1 {
            "bif" => Ok(Self::Bif),
            "xml" | "xmlbif" | "bifxml" => Ok(Self::XmlBif),
            "net" => Ok(Self::Net),
            "xdsl" => Ok(Self::Xdsl),
            "uai" => Ok(Self::Uai),
            _ => Err(Error::file(
                path.as_ref(),
                None,
                "the name must end in .bif, .xml, .xmlbif, .bifxml, .net, .xdsl or .uai, or in one of those and .gz",
            )),
        }
    }
}

/// What is wrong, at a byte offset of the text.
struct Flaw {
    at: usize,
    reason: String,
}

impl Flaw {
    fn new(at: usize, reason: impl std::fmt::Display) -> Self {
        Self { at, reason: reason.to_string() }
    }

    fn unsupported(at: usize, what: impl std::fmt::Display) -> Self {
        Self::new(at, format!("{what} is not supported; gpm reads discrete chance nodes, decisions and utilities"))
    }

    fn within(self, text: &str, path: &Path) -> Error {
        Error::file(path, Some(line_and_column(&text[..text.floor_char_boundary(self.at)])), self.reason)
    }

    /// `found` is empty at the end of the file.
    fn expected(at: usize, what: impl std::fmt::Display, found: &str) -> Self {
        let shown: String = found.chars().take(40).flat_map(char::escape_debug).collect();
        match found {
            "" => Self::new(at, format!("expected {what}, but the file ends")),
            _ => Self::new(at, format!("expected {what}, found `{shown}`")),
        }
    }
}

/// Reads a model file, plain or gzipped, in the format that its extension names.
pub fn read(path: &Path) -> Result<Definition, Error> {
    path.metadata().map_err(|error| Error::io(path, "", error))?;
    let format = Format::of(path)?;
    parse(&read_text(path, limits::FILE_BYTES as u64, xml::declared_encoding)?, format, path)
}

/// Parses a model's text. `path` names the model, and the place of an error.
pub fn parse(text: &str, format: Format, path: &Path) -> Result<Definition, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = file_name.split('.').next().unwrap_or_default();
    let root_tag = if format == Format::Xdsl { "`<smile>`" } else { "`<BIF>`" };
    let parsed = match format {
        // Weka writes XML as `.bif`.
        Format::Bif if !text.trim_start().starts_with('<') => bif::parse(text, name),
        Format::Bif | Format::XmlBif | Format::Xdsl => {
            xml::parse(&agrum::without_bad_comments(text)).and_then(|root| match root {
                _ if root.is("BIF") || root.is("NETWORK") => xmlbif::read(&root, name),
                _ if root.is("smile") => xdsl::read(&root, name),
                _ => Err(Flaw::expected(root.at, root_tag, root.name())),
            })
        }
        Format::Net => net::parse(text, name),
        Format::Uai => uai::parse(text, name),
    };
    parsed.map_err(|flaw| flaw.within(text, path))
}

/// Reads each case of a UAI evidence file.
pub fn read_evidence(path: &Path, model: &Model) -> Result<Vec<Observations>, Error> {
    let text = read_text(path, limits::FILE_BYTES as u64, |_| None)?;
    uai_evidence::parse(&text, model).map_err(|flaw| flaw.within(&text, path))
}

/// The position just after `before`. A line ends in LF, CRLF or CR.
fn line_and_column(before: &str) -> (usize, usize) {
    let breaks = before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    (breaks + 1, line.chars().count() + 1)
}

/// How far below 0 rounding in single precision takes a probability, as in 1 - 1.0000001.
const ROUNDING_BELOW_ZERO: f64 = 1e-6;

/// A finite number that is not negative. One that rounding took below 0 is 0.
fn probability(word: &str, at: usize) -> Result<f64, Flaw> {
    let value = word.parse().map_err(|_| Flaw::expected(at, "a number", word))?;
    match crate::row::check_weight(value) {
        Ok(()) => Ok(value),
        Err(_) if (-ROUNDING_BELOW_ZERO..0.0).contains(&value) => Ok(0.0),
        Err(fault) => Err(Flaw::new(at, fault)),
    }
}

/// A finite number.
fn utility(word: &str, at: usize) -> Result<f64, Flaw> {
    let value = word.parse().map_err(|_| Flaw::expected(at, "a number", word))?;
    crate::row::check_utility(value).map(|()| value).map_err(|fault| Flaw::new(at, fault))
}

/// What a file has in place of GeNIe's and Hugin's rule of recall, if its decisions see only their parents.
const AS_DRAWN: &str = "as drawn";

/// A [`probability`], or the NaN with which R fills a row that it had no data for.
fn table_entry(word: &str, at: usize) -> Result<f64, Flaw> {
    let is_unknown = word == "NA" || word.eq_ignore_ascii_case("NaN");
    if is_unknown { Ok(f64::NAN) } else { probability(word, at) }
}

/// Refuses a name with bytes that were not text.
fn check_name(name: &str, at: usize) -> Result<(), Flaw> {
    match !name.is_ascii() && name.contains(char::REPLACEMENT_CHARACTER) {
        true => Err(Flaw::new(at, "this name is not valid UTF-8; save the file as UTF-8")),
        false => Ok(()),
    }
}

/// Refuses a count that is past a limit.
fn check_limit(count: usize, limit: usize, what: &str, at: usize) -> Result<(), Flaw> {
    if count <= limit { Ok(()) } else { Err(Flaw::new(at, format!("this is past the limit of {limit} {what}"))) }
}
