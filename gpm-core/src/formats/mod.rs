//! Readers for model files.

mod bif;
mod bif_lexer;
mod uai;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::definition::Definition;
use crate::wording::Bytes;
use crate::{Error, limits};

/// A file format for models.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The Bayesian Interchange Format, `.bif`.
    Bif,
    /// The format of the UAI inference competitions, `.uai`. Variables and states are named by their index.
    Uai,
}

impl Format {
    /// The format that a file's extension names, in any letter case and before any `.gz`.
    fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "bif" => Some(Self::Bif),
            "uai" => Some(Self::Uai),
            _ => None,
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
    let unknown = || Error::file(path, None, "the name must end in .bif or .uai, or in one of those and .gz");
    path.metadata().map_err(|error| Error::file(path, None, error))?;
    let format = Format::of(path).ok_or_else(unknown)?;
    parse(&read_text(path, limits::FILE_BYTES as u64)?, format, path)
}

/// The text of a file, plain or gzipped, of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    let bytes =
        File::open(path).and_then(|file| read_bytes(file, limit)).map_err(|error| Error::file(path, None, error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn read_bytes(file: File, limit: u64) -> io::Result<Vec<u8>> {
    const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
    let mut file = BufReader::new(file);
    let source: Box<dyn Read> = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let mut bytes = Vec::new();
    let mut source = source.take(limit);
    source.read_to_end(&mut bytes)?;
    match source.into_inner().read(&mut [0])? {
        0 => Ok(bytes),
        _ => Err(io::Error::other(format!("the text is over the limit of {}", Bytes(limit as f64)))),
    }
}

/// Parses a model's text. `path` names the model, and the place of an error.
pub fn parse(text: &str, format: Format, path: &Path) -> Result<Definition, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = file_name.split('.').next().unwrap_or_default();
    let parsed = match format {
        Format::Bif => bif::parse(text, name),
        Format::Uai => uai::parse(text, name),
    };
    parsed.map_err(|flaw| Error::file(path, Some(line_and_column(&text[..flaw.at])), flaw.reason))
}

/// The position just after `before`. A line ends in LF, CRLF or CR.
fn line_and_column(before: &str) -> (usize, usize) {
    let breaks = before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    (breaks + 1, line.chars().count() + 1)
}

/// A finite, non-negative number.
fn weight(word: &str, at: usize) -> Result<f64, Flaw> {
    let value = word.parse().map_err(|_| Flaw::expected(at, "a number", word))?;
    crate::row::check_weight(value).map_err(|fault| Flaw::new(at, fault))?;
    Ok(value)
}
