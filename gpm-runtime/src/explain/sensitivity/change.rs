//! The least change to one entry that brings a posterior to a wanted value.
//!
//! It has a [closed form](super::closed_form), unless the entry is tied or repeated. Then it is [searched for](super::search).

use std::fmt;

use gpm_core::limits::WORK_PER_BYTE;
use gpm_core::wording::{Count, OverBudget};

use super::closed_form::{Solution, solve_slot};
use super::entries::{Entries, EntryId};
use super::partials::Partials;
use super::search::{QUERIES_PER_ENTRY, distance, is_at};
use super::walk::Direction;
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
    /// If the model has no such entry, or some value in its row follows from a `param`.
    pub fn apply<M: Model>(&self, model: &M) -> Result<M, Error> {
        let network = model.network();
        let entries = Entries(network.distribution());
        let id = entries.find(&self.entry.factor, self.entry.index)?;
        let row = entries.row(id).map(|index| EntryId { index, ..id });
        let is_derived = |id: &EntryId| network.model().is_derived[entries.position(*id)];
        if let Some(derived) = [id].into_iter().chain(row).find(is_derived) {
            return Err(Error::unsupported(format!("`{}` follows from a `param`; change that", entries.name(derived))));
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
    /// difference between the entry's new value and its old one. If the posterior is `wanted` already, each is of size 0.
    ///
    /// # Errors
    /// If `wanted` is no probability, or so many entries are tied or repeated that a search of each is out of reach.
    pub fn least_changes(&self, wanted: f64, count: usize) -> Result<EntryChanges, Error> {
        check_wanted(wanted)?;
        let found = match is_at(self.posterior, wanted) {
            true => self.tables().all().take(count).map(|id| (id, self.tables().value(id))).collect(),
            false => self.find_changes(wanted, count)?,
        };
        let changes = found.into_iter().map(|(id, to)| EntryChange { entry: self.describe(id), to }).collect();
        Ok(EntryChanges { title: self.title(), posterior: self.posterior, wanted, changes })
    }

    /// Entries and their new values, the smallest change first.
    fn find_changes(&self, wanted: f64, count: usize) -> Result<Vec<(EntryId, f64)>, Error> {
        let entries = self.tables();
        let partials = Partials::of(&self.inquiry, self.state)?;
        let mut found = Vec::new();
        let mut searched = Vec::new();
        let mut forbidden = Vec::new();
        for slot in 0..partials.slots.len() {
            let solved = solve_slot(entries, &partials, slot, wanted);
            for (index, solution) in solved.iter().enumerate() {
                let id = EntryId { slot, index };
                // Near 1, a float is too coarse for a change that the other entry of the row can make near 0.
                let by_partner = || entries.partner(id).and_then(|other| solved[other.index].at(other));
                match solution {
                    _ if entries.is_mirror(id) => {}
                    Solution::NotLinear => searched.push(id),
                    Solution::Forbidden => forbidden.push(id),
                    _ => found.extend(solution.at(id).or_else(by_partner)),
                }
            }
        }
        self.check_search(searched.len(), "tied or repeated", &partials)?;

        let size = |&(id, to): &(EntryId, f64)| distance(entries.value(id), to);
        found.sort_by(|a, b| size(a).total_cmp(&size(b)));
        found.truncate(count);
        // The steepest go first, so that the others need be searched only nearby.
        let steepness = |id: EntryId| self.derivative(id).map_or(0.0, f64::abs);
        searched.sort_by(|&a, &b| steepness(b).total_cmp(&steepness(a)));
        for id in searched {
            let reach = if found.len() < count { f64::INFINITY } else { found.last().map_or(0.0, size) };
            if let Some(change) = self.search_row(id, wanted, reach)? {
                found.insert(found.partition_point(|other| size(other) <= size(&change)), change);
                found.truncate(count);
            }
        }

        // A change to an infinite energy is infinite, so it comes last.
        if found.len() < count {
            self.check_search(forbidden.len(), "an infinite energy", &partials)?;
        }
        for id in forbidden {
            if found.len() < count {
                found.extend(self.search(id, wanted, f64::INFINITY)?.map(|to| (id, to)));
            }
        }
        Ok(found)
    }

    /// Searches an entry. If it would have to be nearer 1 than a float can, the other of a row of two goes near 0 for it.
    fn search_row(&self, id: EntryId, wanted: f64, reach: f64) -> Result<Option<(EntryId, f64)>, Error> {
        if let Some(to) = self.search(id, wanted, reach)? {
            return Ok(Some((id, to)));
        }
        let can_go_near_0 = |&other: &EntryId| self.tables().value(other) <= reach + 1e-6;
        let Some(other) = self.tables().partner(id).filter(can_go_near_0) else { return Ok(None) };
        Ok(self.search_one_way(other, wanted, reach, Direction::Down)?.map(|to| (other, to)))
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

    /// Refuses to search so many entries, each of which is `what`, if that is more work than the budget allows.
    fn check_search(&self, entries: usize, what: &str, partials: &Partials) -> Result<(), Error> {
        let budget = self.inquiry.distribution().budget;
        let bytes = entries as f64 * QUERIES_PER_ENTRY * partials.work_of_query / WORK_PER_BYTE;
        if bytes <= budget as f64 {
            return Ok(());
        }
        Err(Error::too_large(format!(
            "each of {} is {what}, and needs a search by queries. Ask `least_change_of` about those that \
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
                table.signed(if *to == entry.value { 0.0 } else { to - entry.value }),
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
