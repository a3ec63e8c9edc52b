//! Saving what a fit keeps of its data.

use std::path::Path;

use gpm_core::row::check_weight;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::case::NamedCase;
use super::described::Described;
use super::{is_hierarchical, load_up_to, save};
use crate::Error;
use crate::data::experience::{DistinctRows, Experience};
use crate::network::Model;
use crate::plain::difference::check_same_structure;

const EXPERIENCE: &str = "gpm-experience";
/// The version of the experience of a hierarchy, which is the latest.
const HIERARCHY_VERSION: u32 = 3;

fn load<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    load_up_to(path, EXPERIENCE, HIERARCHY_VERSION)
}

/// Version 1, for a product of tables. Counts and likelihoods are in the order in which `structure` lists the states.
#[derive(Serialize, Deserialize)]
struct ExperienceFile {
    structure: Described,
    /// The total weight of the complete rows.
    counted: f64,
    /// For each factor, its counts from those rows.
    counts: Vec<Vec<f64>>,
    open_rows: Vec<(NamedCase, f64)>,
    contexts: Vec<(NamedCase, f64)>,
}

/// Version 2, which has the cases themselves. Version 3 may also have ragged plates and matrices.
#[derive(Serialize, Deserialize)]
struct CasesFile {
    /// Without what only a model's code says.
    structure: Described,
    cases: Vec<(NamedCase, f64)>,
}

impl Experience {
    /// Where each factor's counts are. One that is several tables has none, since its rows all stay open.
    fn places(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let sized = self.model.clone();
        (0..sized.ir().factors.len())
            .map(move |factor| sized.ground().whole_table(factor).map_or(0..0, |piece| piece.range.clone()))
    }

    /// Writes it as JSON, replacing the file only once all is written. It holds each distinct row that had gaps.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let model = self.model.ir();
        if !self.model.is_product_of_tables {
            let cases = self.cases.iter(&self.model);
            let cases = cases.map(|(_, case, weight)| Ok((NamedCase::of_case(model, &case)?, weight)));
            let file =
                CasesFile { structure: Described::of_model(model, None), cases: cases.collect::<Result<_, Error>>()? };
            return save(path.as_ref(), EXPERIENCE, if is_hierarchical(model) { HIERARCHY_VERSION } else { 2 }, &file);
        }
        let named = |rows: &DistinctRows| -> Result<Vec<_>, Error> {
            let cases = rows.cases().into_iter();
            cases.map(|(seen, weight)| Ok((NamedCase::of_case(model, &*seen.to_case()?)?, weight))).collect()
        };
        let (open_rows, contexts) = (named(&self.open)?, named(&self.contexts)?);
        let (structure, counts) =
            (Described::of_model(model, None), self.places().map(|place| self.counts[place].to_vec()).collect());
        let file = ExperienceFile { structure, counted: self.counted, counts, open_rows, contexts };
        save(path.as_ref(), EXPERIENCE, 1, &file)
    }

    /// Reads what [`save`](Self::save) wrote for a model of this structure. States are matched by name.
    ///
    /// # Errors
    /// If the file is not valid, or is of another structure.
    pub fn load(model: &impl Model, path: impl AsRef<Path>) -> Result<Self, Error> {
        let (network, path) = (model.network(), path.as_ref());
        let model = &network.schema().model;
        let refuse = |why: &dyn std::fmt::Display| {
            Error::file(path, None, format_args!("this is not an experience of `{}`: {why}", model.name))
        };
        if !network.model().is_product_of_tables || load::<super::Heading>(path)?.version > 1 {
            let CasesFile { mut structure, cases } = load(path)?;
            let saved_states = structure.state_names();
            structure.adopt_order_of(model);
            structure.check_is(&Described::of_model(model, None)).map_err(|why| refuse(&why))?;
            let case = |(named, weight): (NamedCase, f64)| {
                check_weight(weight).map_err(|fault| refuse(&fault))?;
                let named = named.with_named_weights(|variable| saved_states.get(variable).cloned());
                Ok((named.into_case(network.schema()).map_err(|error| refuse(&error))?, weight))
            };
            let cases: Vec<_> = cases.into_iter().map(case).collect::<Result<_, Error>>()?;
            return Self::of_cases(network.distribution(), cases, true).map_err(|error| refuse(&error));
        }
        let ExperienceFile { mut structure, counted, counts, open_rows, contexts } = load(path)?;
        let saved_states = structure.state_names();
        let reordering = structure.adopt_order_of(model);
        structure.to_model().and_then(|found| check_same_structure(&found, model)).map_err(|why| refuse(&why))?;

        let mut experience = Self { counted, ..Self::none(network.model()) };
        let of_rows = open_rows.iter().chain(&contexts).map(|(_, weight)| weight);
        let weights = counts.iter().flatten().chain(of_rows).chain([&counted]);
        weights.copied().try_for_each(check_weight).map_err(|fault| refuse(&fault))?;
        if !experience.places().map(|place| place.len()).eq(counts.iter().map(Vec::len)) {
            return Err(refuse(&"its counts do not fit the tables"));
        }
        for (factor, mut counts) in counts.into_iter().enumerate() {
            if let Some(table) = network.model().ground().whole_table(factor) {
                reordering.apply_to_tables(&mut counts, &table.scope, 1);
                experience.counts[table.range.clone()].copy_from_slice(&counts);
            }
        }
        for (rows, saved) in [(&mut experience.open, open_rows), (&mut experience.contexts, contexts)] {
            for (named, weight) in saved {
                let named = named.with_named_weights(|variable| saved_states.get(variable).cloned());
                let row = named
                    .into_evidence(network.schema())
                    .and_then(|row| network.distribution().check_givens(row.findings()).map(|()| row));
                rows.add(row.map_err(|error| refuse(&error))?, weight);
            }
        }
        Ok(experience)
    }
}
