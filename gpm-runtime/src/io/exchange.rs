//! Networks and evidence in other tools' formats.

use std::io::Write;
use std::path::Path;

use gpm_core::formats::{self, Format, Written};

use super::replace::write_atomically;
use crate::Error;
use crate::evidence::{Cell, Evidence};
use crate::network::Network;

impl Network {
    /// Reads a BIF, XMLBIF, NET, XDSL or UAI file, in the [`Format`] that its extension names. It may be gzipped.
    ///
    /// # Errors
    /// [`Error::File`], with the line and column of what is wrong or not supported.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        formats::read(path.as_ref()).and_then(Self::define)
    }

    /// Reads a model from the text of a file.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        formats::parse(text, format, Path::new("text")).and_then(Self::define)
    }

    /// Writes the [`Format`] that the extension names, gzipped after `.gz`. The file is replaced only once all is written.
    ///
    /// # Errors
    /// If pyAgrum, pgmpy or bnlearn could not read one of the names in this format; the error says which name, and what
    /// to write instead. So it does if XDSL or NET would give a decision a memory that it lacks. Otherwise as [`write_unchecked`](Self::write_unchecked).
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let format = Format::of(&path)?;
        let text = self.as_written(|network| {
            let text = formats::text(network, format)?;
            formats::check_portable(network, format).map(|()| text)
        })?;
        write_atomically(path.as_ref(), |file| file.write_all(text.as_bytes()))
    }

    /// The same without the check that other tools can read the names. gpm reads the file back as it was.
    ///
    /// # Errors
    /// As [`to_text`](Self::to_text), or if the file cannot be written.
    pub fn write_unchecked(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let text = self.to_text(Format::of(&path)?)?;
        write_atomically(path.as_ref(), |file| file.write_all(text.as_bytes()))
    }

    /// The text that [`write_unchecked`](Self::write_unchecked) writes. A table keeps every bit, and any other family that the format lacks becomes a table.
    ///
    /// ```
    /// use gpm::{Format, Network};
    ///
    /// let coin = Network::builder().variable("coin", ["heads", "tails"]).table("coin", &[], [0.5, 0.5]).build()?;
    /// assert_eq!(Network::parse(&coin.to_text(Format::Xdsl)?, Format::Xdsl)?, coin);
    /// # Ok::<(), gpm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the format cannot hold the model: a given or real variable, a clique in any but UAI, a decision or a
    /// utility in BIF or UAI, or a character of a name.
    pub fn to_text(&self, format: Format) -> Result<String, Error> {
        self.as_written(|network| formats::text(network, format))
    }

    fn as_written(&self, write: impl FnOnce(&Written<'_>) -> Result<String, Error>) -> Result<String, Error> {
        self.check_discrete()?;
        self.distribution().check_values()?;
        let network = Written::new(&self.schema().model, self.values());
        let Some(agenda) = self.agenda() else { return write(&network) };
        let utilities = self.utility_network(agenda)?;
        utilities.check_discrete()?;
        write(&network.with_decisions(&agenda.arrows, &utilities.schema().model, utilities.values()))
    }

    fn check_discrete(&self) -> Result<(), Error> {
        if !self.model().is_product_of_tables {
            return Err(Error::unsupported(
                "these formats have no plates, real variables or computed values; use `save`",
            ));
        }
        Ok(())
    }

    /// Reads each case of a UAI evidence file, which numbers variables and states in this network's order.
    ///
    /// # Errors
    /// [`Error::File`], with the line and column of what is wrong.
    pub fn read_evidence(&self, path: impl AsRef<Path>) -> Result<Vec<Evidence>, Error> {
        self.check_discrete()?;
        let cases = formats::read_evidence(path.as_ref(), &self.schema().model)?;
        let schema = self.schema();
        let limit = gpm_core::limits::TOTAL_STATES;
        if cases.len().saturating_mul(schema.variables()) > limit {
            let why = format!("its cases times the variables are past the limit of {limit}");
            return Err(Error::file(path.as_ref(), None, why));
        }
        let evidence = |case: formats::Observations| {
            let mut seen = Evidence::nothing(schema.clone());
            for (variable, state) in case {
                self.check_numbers_are_plain(variable)?;
                seen.put_state(variable, Some(state), Cell::Seen);
            }
            Ok(seen)
        };
        cases.into_iter().map(evidence).collect()
    }

    /// Refuses to number a variable's states where the two loaders of a file would number them differently.
    fn check_numbers_are_plain(&self, variable: usize) -> Result<(), Error> {
        let variable = &self.schema().model.variables[variable];
        match variable.is_reordered {
            true => Err(Error::unsupported(format!(
                "UAI evidence numbers the states of `{}`, and an import changed the file's order of them; use the \
                 network that `Network::read` gives",
                variable.name
            ))),
            false => Ok(()),
        }
    }

    /// Writes a UAI evidence file.
    ///
    /// # Errors
    /// If a case is not valid or has a likelihood or an intervention, or the file cannot be written.
    pub fn write_evidence(&self, path: impl AsRef<Path>, cases: &[Evidence]) -> Result<(), Error> {
        self.check_discrete()?;
        let observations = |seen: &Evidence| {
            let mut room = None;
            let seen = self.distribution().adopt(seen.findings(), &mut room)?;
            self.distribution().check_evidence(seen)?;
            let observed = |variable| match seen.cells[variable] {
                Cell::Seen(state) => self.check_numbers_are_plain(variable).map(|()| (variable, state as usize)),
                _ => Err(Error::unsupported(format!("UAI evidence cannot hold `{}`", seen.describe(variable)))),
            };
            seen.known().map(observed).collect()
        };
        let text = formats::evidence_text(&cases.iter().map(observations).collect::<Result<Vec<_>, Error>>()?);
        write_atomically(path.as_ref(), |file| file.write_all(text.as_bytes()))
    }
}
