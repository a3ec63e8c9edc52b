//! How a posterior depends on each table entry (Coupé and van der Gaag, 2002; Chan and Darwiche, 2002).
//!
//! With N the total weight of the evidence and the target's state, and R that of the evidence and its other states,
//!
//! ```text
//! P = N / (N + R),    ∂P/∂θ = (R · ∂N/∂θ - N · ∂R/∂θ) / (N + R)²
//! ```
//!
//! One backward pass for N and one for R give that for every entry θ.

mod change;
mod closed_form;
mod entries;
mod partials;
mod search;
mod slopes;
mod tornado;
mod walk;

use std::fmt;

use entries::{Entries, EntryId};
use gpm_core::wording::Quoted;
use partials::Partials;

use super::inquiry::{Inquiry, TargetState};
use crate::Error;
use crate::infer::exact::compiled::Lease;
use crate::structure::Picture;
use crate::support::text_table::TextTable;

pub use change::{EntryChange, EntryChanges};
pub use tornado::{Tornado, TornadoBar};

/// One number of a model's tables, and how a posterior depends on it.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct TableEntry {
    /// What it is, as `P(wet = true | rain = false)`.
    pub name: String,
    /// The name of its factor, as in [`Params`](crate::Params).
    pub factor: String,
    /// Its position among that factor's values.
    pub index: usize,
    /// A probability, a potential, an energy or a weight.
    pub value: f64,
    /// That of the posterior by this entry, while the rest of its row keeps its proportions. It is `None` for a probability
    /// of 1, where the rest has no proportions, and infinite if it is beyond the range of a float.
    pub derivative: Option<f64>,
}

/// The derivative of one posterior probability by every table entry. `Display` lists the largest, and `{:#}` all that are not 0.
#[derive(Clone)]
#[doc(alias = "derivative")]
pub struct Sensitivity {
    inquiry: Inquiry,
    state: usize,
    posterior: f64,
    /// In the places of the model's values. NaN stands for `None`.
    derivatives: Vec<f64>,
}

impl Sensitivity {
    pub(super) fn new(inquiry: Inquiry, engine: &mut Lease, state: &dyn TargetState) -> Result<Self, Error> {
        if !inquiry.variable().is_discrete() {
            let why =
                format!("`{}` is not discrete, and `sensitivity` is that of the probability of a state", inquiry.name);
            return Err(Error::wrong_variable(why));
        }
        let state = state.find_in(inquiry.variable())?;
        let mut derivatives = vec![0.0; inquiry.network.values().len()];
        if let Some(posterior) = slopes::of_plain_tables(&inquiry, engine, state, &mut derivatives) {
            return Ok(Self { inquiry, state, posterior, derivatives });
        }

        // This also refuses evidence that is impossible, and an answer that rounding could change.
        let posterior = inquiry.belief(inquiry.distribution(), engine, &*inquiry.case()?)?[state];
        let partials = Partials::of(&inquiry, state)?;
        if (partials.shares[0].to_f64() - posterior).abs() > 1e-6 {
            return Err(Error::unreliable(
                "rounding could change these derivatives; scale the model's huge costs down",
            ));
        }
        slopes::of_partials(inquiry.distribution(), &partials, &mut derivatives);
        Ok(Self { inquiry, state, posterior, derivatives })
    }

    /// P(target = state | evidence)
    pub fn posterior(&self) -> f64 {
        self.posterior
    }

    /// `P(rain = true | evidence)`
    fn title(&self) -> String {
        format!("P({} = {} | evidence)", self.inquiry.name, self.inquiry.variable().states().name(self.state))
    }

    fn tables(&self) -> Entries<'_> {
        Entries(self.inquiry.distribution())
    }

    fn derivative(&self, id: EntryId) -> Option<f64> {
        Some(self.derivatives[self.tables().position(id)]).filter(|derivative| !derivative.is_nan())
    }

    fn describe(&self, id: EntryId) -> TableEntry {
        let tables = self.tables();
        TableEntry {
            name: tables.name(id),
            factor: tables.factor_name(id.slot).to_owned(),
            index: id.index,
            value: tables.value(id),
            derivative: self.derivative(id),
        }
    }

    /// One entry, by its factor and its position among that factor's values.
    ///
    /// # Errors
    /// If there is no such factor or entry.
    pub fn entry(&self, factor: &str, index: usize) -> Result<TableEntry, Error> {
        Ok(self.describe(self.tables().find(factor, index)?))
    }

    /// Every entry, in the order of the model's values.
    pub fn entries(&self) -> impl Iterator<Item = TableEntry> {
        self.tables().all().map(|id| self.describe(id))
    }

    /// The entries whose derivatives are not 0, the largest in size first. The two entries of a row of two mirror each other,
    /// so only the smaller is listed.
    pub fn ranked(&self) -> impl ExactSizeIterator<Item = TableEntry> {
        self.ranked_ids().into_iter().map(|id| self.describe(id))
    }

    fn ranked_ids(&self) -> Vec<EntryId> {
        let size = |id: EntryId| self.derivative(id).map_or(0.0, f64::abs);
        let mut ids: Vec<_> =
            self.tables().all().filter(|&id| size(id) > 0.0 && !self.tables().is_mirror(id)).collect();
        ids.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
        ids
    }

    /// The factors that have no entries here: densities, and tables that are computed for each instance.
    pub fn other_factors(&self) -> Vec<&str> {
        let slots = self.inquiry.network.slots().enumerate();
        slots.filter(|&(slot, _)| self.tables().count(slot) == 0).map(|(_, (name, _))| name).collect()
    }

    /// The posterior if one entry had another value. The rest of its row keeps its proportions or, if it has none, shares
    /// equally.
    ///
    /// # Errors
    /// If the entry cannot have this value, or the evidence would then be impossible.
    #[doc(alias = "sensitivity_function")]
    pub fn posterior_at(&self, entry: &TableEntry, value: f64) -> Result<f64, Error> {
        self.ask_at(self.tables().find(&entry.factor, entry.index)?, value)
    }

    fn ask_at(&self, id: EntryId, value: f64) -> Result<f64, Error> {
        let changed = self.tables().with(id, value)?;
        let mut engine = Lease::default();
        let belief = self.inquiry.belief(&changed, &mut engine, &*self.inquiry.case()?);
        engine.give_back(&changed);
        Ok(belief?[self.state])
    }

    /// The graph, with each variable tinted by the largest derivative in its own table, or in the cliques that it is in.
    ///
    /// # Errors
    /// If the graph has too many edges to list.
    pub fn picture(&self) -> Result<Picture, Error> {
        let model = self.inquiry.distribution().model.ir();
        let mut largest = vec![None; model.slots.len()];
        for id in self.tables().all() {
            let size = self.derivative(id).map_or(0.0, f64::abs);
            largest[id.slot] = Some(size.max(largest[id.slot].unwrap_or(0.0)));
        }
        let mut numbers = Vec::new();
        for factor in &model.factors {
            let Some(size) = largest[factor.slot] else { continue };
            let members = factor.child().map_or_else(|| factor.scope.to_vec(), |child| vec![child]);
            numbers.extend(members.into_iter().map(|variable| (variable, size)));
        }
        self.inquiry.picture(&mut numbers.into_iter())
    }
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(f, &["entry", ">value", ">derivative"], 10);
        writeln!(f, "{} = {}\n", self.title(), table.probability(self.posterior))?;
        let ranked = self.ranked();
        let all = ranked.len();
        for TableEntry { name, value, derivative, .. } in ranked.take(table.most_rows()) {
            table.push(vec![name, table.number(value), table.signed(derivative.unwrap_or(0.0))]);
        }
        if all == 0 {
            f.write_str("Every derivative is 0.")?
        } else {
            table.write(f, all)?
        }
        match &self.other_factors()[..] {
            [] => Ok(()),
            others => write!(f, "\nThere are no table entries in {}.", Quoted(others)),
        }
    }
}

impl fmt::Debug for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Sensitivity {
    /// As `{"target", "state", "posterior", "entries", "other_factors"}`.
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("Sensitivity", 5)?;
        fields.serialize_field("target", &self.inquiry.name)?;
        fields.serialize_field("state", &self.inquiry.variable().states().name(self.state).to_string())?;
        fields.serialize_field("posterior", &self.posterior)?;
        fields.serialize_field("entries", &self.entries().collect::<Vec<_>>())?;
        fields.serialize_field("other_factors", &self.other_factors())?;
        fields.end()
    }
}
