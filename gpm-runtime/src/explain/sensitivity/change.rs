//! The least change to one entry that brings a posterior to a wanted value.
//!
//! It has a [closed form](super::closed_form), unless the entry is tied or repeated. Then it is [searched for](super::search).

use std::fmt;

use gpm_core::limits::WORK_PER_BYTE;
use gpm_core::wording::{Count, OverBudget};

use super::closed_form::{Solution, solve_slot};
use super::entries::{Entries, EntryId};
use super::partials::Partials;
use super::search::QUERIES_PER_ENTRY;
use super::{Sensitivity, TableEntry};
use crate::Error;
use crate::network::Model;
use crate::support::text_table::TextTable;

/// A new value for one entry. The rest of its row keeps its proportions.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct EntryChange {
    /// The entry, with the value that it has now.
    pub entry: TableEntry,
    /// The value that it needs.
    pub to: f64,
}

impl EntryChange {
    /// A copy of a model with this change made.
    ///
    /// # Errors
    /// If the model has no such entry, or its value follows from a `param`.
    pub fn apply<M: Model>(&self, model: &M) -> Result<M, Error> {
        let network = model.network();
        let entries = Entries(network.distribution());
        let id = entries.find(&self.entry.factor, self.entry.index)?;
        if network.model().is_derived[entries.position(id)] {
            return Err(Error::unsupported(format!("`{}` follows from a `param`; change that", entries.name(id))));
        }
        Ok(M::of_network(network.with_distribution(entries.with(id, self.to)?)))
    }
}

/// Changes, each of which alone brings a posterior to a wanted value. `Display` draws a table.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct EntryChanges {
    /// What the posterior is of, as `P(rain = true | evidence)`.
    pub title: String,
    /// What it is now.
    pub posterior: f64,
    /// What each change makes it.
    pub wanted: f64,
    /// The smallest first.
    pub changes: Vec<EntryChange>,
}

impl Sensitivity {
    /// The smallest change to one entry that makes the posterior `wanted`, if any does.
    ///
    /// # Errors
    /// As [`least_changes`](Self::least_changes).
    #[doc(alias = "parameter_tuning")]
    pub fn least_change(&self, wanted: f64) -> Result<Option<EntryChange>, Error> {
        Ok(self.least_changes(wanted, 1)?.changes.pop())
    }

    /// The `count` smallest changes, each to another entry, that make the posterior `wanted`. The size of a change is the
    /// difference between the entry's new value and its old one.
    ///
    /// # Errors
    /// If `wanted` is no probability, or so many entries are tied or repeated that a search of each is out of reach.
    pub fn least_changes(&self, wanted: f64, count: usize) -> Result<EntryChanges, Error> {
        check_wanted(wanted)?;
        let entries = self.tables();
        let partials = Partials::of(&self.inquiry, self.state)?;
        let mut found = Vec::new();
        let mut searched = Vec::new();
        for slot in 0..partials.slots.len() {
            let solved = solve_slot(entries, &partials, slot, wanted);
            for (index, solution) in solved.iter().enumerate() {
                let id = EntryId { slot, index };
                // Near 1, a float is too coarse for a change that the other entry of the row can make near 0.
                let by_partner = || entries.partner(id).and_then(|other| solved[other.index].at(other));
                match solution {
                    _ if entries.is_mirror(id) => {}
                    Solution::NotLinear => searched.push(id),
                    _ => found.extend(solution.at(id).or_else(by_partner)),
                }
            }
        }
        self.check_search(searched.len(), &partials)?;

        let size = |&(id, to): &(EntryId, f64)| (to - entries.value(id)).abs();
        found.sort_by(|a, b| size(a).total_cmp(&size(b)));
        found.truncate(count);
        // The steepest go first, so that the others need be searched only nearby.
        let steepness = |id: EntryId| self.derivative(id).map_or(0.0, f64::abs);
        searched.sort_by(|&a, &b| steepness(b).total_cmp(&steepness(a)));
        for id in searched {
            let reach = if found.len() < count { f64::INFINITY } else { found.last().map_or(0.0, size) };
            if let Some(to) = self.search(id, wanted, reach)? {
                found.insert(found.partition_point(|other| size(other) <= size(&(id, to))), (id, to));
                found.truncate(count);
            }
        }
        let changes = found.into_iter().map(|(id, to)| EntryChange { entry: self.describe(id), to }).collect();
        Ok(EntryChanges { title: self.title(), posterior: self.posterior, wanted, changes })
    }

    /// The smallest change to this entry that makes the posterior `wanted`, if any does.
    ///
    /// # Errors
    /// If `wanted` is no probability, or the entry is not one of this model's.
    pub fn least_change_of(&self, entry: &TableEntry, wanted: f64) -> Result<Option<EntryChange>, Error> {
        check_wanted(wanted)?;
        let id = self.tables().find(&entry.factor, entry.index)?;
        let to = self.search(id, wanted, f64::INFINITY)?;
        Ok(to.map(|to| EntryChange { entry: self.describe(id), to }))
    }

    fn check_search(&self, entries: usize, partials: &Partials) -> Result<(), Error> {
        let budget = self.inquiry.distribution().budget;
        let bytes = entries as f64 * QUERIES_PER_ENTRY * partials.work_of_query / WORK_PER_BYTE;
        if bytes <= budget as f64 {
            return Ok(());
        }
        Err(Error::too_large(format!(
            "each of {} is tied or repeated, and needs a search by queries. Ask `least_change_of` about those that \
             `ranked` lists first. All together are the work of {}",
            Count(entries, "value"),
            OverBudget { bytes, budget }
        )))
    }
}

fn check_wanted(wanted: f64) -> Result<(), Error> {
    match (0.0..=1.0).contains(&wanted) {
        true => Ok(()),
        false => Err(Error::value(format!("the wanted posterior must be from 0 to 1, not {wanted}"))),
    }
}

impl fmt::Display for EntryChanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(f, &["entry", ">from", ">to", ">change"], usize::MAX);
        let (now, wanted) = (table.probability(self.posterior), table.probability(self.wanted));
        if self.changes.is_empty() {
            return write!(f, "No change to one entry takes {} from {now} to {wanted}.", self.title);
        }
        writeln!(f, "Each of these takes {} from {now} to {wanted}:\n", self.title)?;
        for EntryChange { entry, to } in &self.changes {
            table.push(vec![
                entry.name.clone(),
                table.number(entry.value),
                table.number(*to),
                table.signed(to - entry.value),
            ]);
        }
        table.write(f, self.changes.len())
    }
}

impl fmt::Display for EntryChange {
    /// As `P(rain = true) from 0.2000 to 0.3125`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = TextTable::new(f, &[], 0);
        write!(f, "{} from {} to {}", self.entry.name, table.number(self.entry.value), table.number(self.to))
    }
}
