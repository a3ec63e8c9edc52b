//! The arithmetic of eliminating [private variables](super::private). For an element z with the separator s:
//!
//! ```text
//! ψ(s, z) = Π of the factors and messages that have z
//! message(s) = Σ ψ(s, z) over z, or its maximum
//! P(z | s) = ψ(s, z) / message(s)
//! ```
//!
//! Messages flow towards the sites. Once those have labels or beliefs, the conditionals carry them back out.

use std::sync::OnceLock;

use gpm_core::family::{advance, entries};
use gpm_core::ir::{FactorId, Index};

use super::energies::{add_findings, take_off_large_offsets};
use super::private::{Access, Bucket, BucketInput, Multiplicand};
use super::{SiteFactor, Sites};
use crate::Error;
use crate::infer::query::{Accumulator, Choice, Query, Scratch, for_each_run};
use crate::kernels::pairwise::{Beliefs, Field, lowest};
use crate::math::{exp_all, pick, smallest, sum};
use crate::support::buffers::try_filled;

#[derive(Default)]
pub struct PrivateVariables {
    pub buckets: Vec<Bucket>,
    /// Those that the buckets take.
    pub factors: Vec<SiteFactor>,
    /// One for each bucket, read off the query when they are first needed.
    tables: OnceLock<Vec<BucketTables>>,
}

/// The numbers of one bucket, for all elements of its variable.
struct BucketTables {
    /// A row for each element and state of its separator: P(z | s), or under a maximum the energies -ln ψ(s, z).
    rows: Vec<f64>,
    /// -ln message(s), for each row.
    messages: Vec<f64>,
    /// The energy that was taken off all states alike.
    constant: f64,
    /// For each variable of the separator.
    neighbours: Vec<ElementMap>,
}

/// The element of another variable that goes with each of a bucket's own. It is empty if they have the same numbers.
struct ElementMap(Vec<usize>);

impl ElementMap {
    fn new(query: &Query<'_>, bucket: &Bucket, other: &Access) -> Self {
        let axes = query.axes(bucket.variable);
        let other_axes = query.axes(other.variable);
        if axes == other_axes && other.indices.iter().all(|index| matches!(index, Index::Offset(..))) {
            return Self(Vec::new());
        }
        let mut at = vec![0; query.plates.lengths.len()];
        let element = |own: usize| {
            query.plates.for_each_index(axes, own, |position, index| at[axes[position]] = index);
            query.plates.element(other_axes, &other.indices, &at).expect("the indices have no offsets")
        };
        Self((0..query.elements(bucket.variable)).map(element).collect())
    }

    fn of(&self, element: usize) -> usize {
        self.0.get(element).copied().unwrap_or(element)
    }
}

impl Bucket {
    fn card(&self) -> usize {
        self.cards[self.separator.len()]
    }

    fn separator_entries(&self) -> usize {
        entries(&self.cards[..self.separator.len()])
    }

    /// For each entry of its table, the entry of a table over these of its axes.
    fn projection(&self, axes: &[usize]) -> Vec<usize> {
        let mut states = vec![0; self.cards.len()];
        let project = |_| {
            let entry = axes.iter().fold(0, |entry, &axis| entry * self.cards[axis] + states[axis]);
            advance(&mut states, &self.cards);
            entry
        };
        (0..entries(&self.cards)).map(project).collect()
    }

    /// Where its own variable is among the hidden ones of an input.
    fn place_in(&self, input: &BucketInput) -> usize {
        input.axes.iter().position(|&axis| axis == self.separator.len()).expect("each input has the variable")
    }
}

/// Turns each row of energies into probabilities, and writes -ln of its total weight. An impossible row becomes zeros.
fn sum_out(rows: &mut [f64], card: usize, messages: &mut [f64]) {
    const ROWS_AT_ONCE: usize = 256;
    for (rows, messages) in rows.chunks_mut(ROWS_AT_ONCE * card).zip(messages.chunks_mut(ROWS_AT_ONCE)) {
        for (row, message) in rows.chunks_exact_mut(card).zip(&mut *messages) {
            let least = smallest(row).min(f64::MAX);
            row.iter_mut().for_each(|energy| *energy = least - *energy);
            *message = least;
        }
        exp_all(rows);
        for (row, message) in rows.chunks_exact_mut(card).zip(messages) {
            let total = sum(row);
            *message -= total.ln();
            if total > 0.0 {
                row.iter_mut().for_each(|weight| *weight /= total);
            }
        }
    }
}

impl PrivateVariables {
    pub fn new(buckets: Vec<Bucket>, factors: Vec<SiteFactor>) -> Self {
        Self { buckets, factors, tables: OnceLock::new() }
    }

    fn factor(&self, id: FactorId) -> &SiteFactor {
        &self.factors[self.factors.partition_point(|factor| factor.view.factor < id)]
    }

    fn tables(&self, query: &Query<'_>) -> Result<&[BucketTables], Error> {
        if let Some(tables) = self.tables.get() {
            return Ok(tables);
        }
        let mut tables = Vec::new();
        for bucket in &self.buckets {
            tables.push(self.eliminate(query, bucket, &tables)?);
        }
        Ok(self.tables.get_or_init(|| tables))
    }

    fn eliminate(&self, query: &Query<'_>, bucket: &Bucket, earlier: &[BucketTables]) -> Result<BucketTables, Error> {
        let card = bucket.card();
        let length = entries(&bucket.cards);
        let elements = query.elements(bucket.variable);
        let mut rows = try_filled(0.0, elements * length)?;
        let mut constant = 0.0;
        let mut ln_tables = Vec::new();
        let mut scratch = Scratch::default();
        for input in &bucket.inputs {
            let projection = bucket.projection(&input.axes);
            let mut add = |element: usize, sign: f64, table: &[f64]| {
                let energies = rows[element * length..].iter_mut().zip(&projection);
                energies.for_each(|(energy, &entry)| *energy += sign * table[entry]);
            };
            match input.multiplicand {
                Multiplicand::Factor(id) => {
                    let SiteFactor { view, hidden, .. } = self.factor(id);
                    let position = hidden[bucket.place_in(input)];
                    for_each_run(query, id, view.entries, |run| {
                        ln_tables.resize(run.count * view.entries, 0.0);
                        view.ln_tables(query, run, &mut ln_tables, &mut scratch)?;
                        constant -= take_off_large_offsets(&mut ln_tables, view.entries);
                        for (index, table) in ln_tables.chunks_exact(view.entries).enumerate() {
                            add(run.elements[position] + index * view.moves[position], -1.0, table);
                        }
                        Ok(())
                    })?;
                }
                Multiplicand::Message(child) => {
                    let recipients = &earlier[child].neighbours[bucket.place_in(input)];
                    let messages = earlier[child].messages.chunks_exact(self.buckets[child].separator_entries());
                    messages.enumerate().for_each(|(element, message)| add(recipients.of(element), 1.0, message));
                }
            }
        }
        if query.is_informed(bucket.variable) {
            for (element, table) in rows.chunks_exact_mut(length).enumerate() {
                table.chunks_exact_mut(card).for_each(|row| add_findings(query, (bucket.variable, element), row));
            }
        }

        let mut messages = try_filled(0.0, elements * bucket.separator_entries())?;
        if bucket.is_maximised {
            messages.iter_mut().zip(rows.chunks_exact(card)).for_each(|(message, row)| *message = smallest(row));
        } else {
            sum_out(&mut rows, card, &mut messages);
        }
        let neighbours = bucket.separator.iter().map(|other| ElementMap::new(query, bucket, other)).collect();
        Ok(BucketTables { rows, messages, constant, neighbours })
    }

    /// Gives each element its best state or a draw, given the states of the sites.
    pub fn choose(&self, query: &Query<'_>, choice: &mut Choice<'_>) -> Result<(), Error> {
        for (bucket, tables) in self.buckets.iter().zip(self.tables(query)?).rev() {
            let card = bucket.card();
            for element in 0..query.elements(bucket.variable) {
                let mut row = element;
                for ((other, neighbours), card) in bucket.separator.iter().zip(&tables.neighbours).zip(&bucket.cards) {
                    row = row * card + choice.states[other.variable][neighbours.of(element)] as usize;
                }
                let row = &tables.rows[row * card..][..card];
                choice.states[bucket.variable][element] = match choice.random.as_deref_mut() {
                    _ if bucket.is_maximised => lowest(row),
                    Some(random) => pick(row.iter().copied(), rand::RngExt::random(random)) as u32,
                    None => crate::plain::argmax(row) as u32,
                };
            }
        }
        Ok(())
    }
}

/// The posterior over a bucket's table, as one of its inputs sees it.
struct ProjectedPosterior<'a> {
    /// P(s), for each element.
    separators: &'a [f64],
    conditionals: &'a [f64],
    card: usize,
    projection: Vec<usize>,
}

impl ProjectedPosterior<'_> {
    fn write(&self, element: usize, posterior: &mut [f64]) {
        let first = element * self.projection.len();
        let rows = self.conditionals[first..].chunks_exact(self.card).zip(self.projection.chunks_exact(self.card));
        posterior.fill(0.0);
        for ((row, entries), probability) in rows.zip(&self.separators[first / self.card..]) {
            row.iter().zip(entries).for_each(|(conditional, &entry)| posterior[entry] += probability * conditional);
        }
    }
}

impl Sites {
    /// Adds the last message of each group to its sites, or to the constant.
    pub(super) fn add_private_messages(&self, query: &Query<'_>, field: &mut Field) -> Result<(), Error> {
        for (bucket, tables) in self.private.buckets.iter().zip(self.private.tables(query)?) {
            field.constant += tables.constant;
            match (bucket.parent, bucket.separator.first()) {
                (Some(_), _) => {}
                (None, None) => field.constant += sum(&tables.messages),
                (None, Some(owner)) => {
                    let first = self.first_site(owner.variable);
                    for (element, message) in tables.messages.chunks_exact(bucket.cards[0]).enumerate() {
                        let row = &mut field.unary[(first + tables.neighbours[0].of(element)) * self.k..];
                        row.iter_mut().zip(message).for_each(|(energy, added)| *energy += added);
                    }
                }
            }
        }
        Ok(())
    }

    /// P(s) for each element of a bucket whose message went to the field.
    fn owners_beliefs(&self, bucket: &Bucket, tables: &BucketTables, beliefs: &dyn Beliefs) -> Vec<f64> {
        let mut probabilities = vec![1.0; tables.messages.len()];
        if let Some(owner) = bucket.separator.first() {
            let first = self.first_site(owner.variable);
            let mut padded = vec![0.0; self.k];
            for (element, row) in probabilities.chunks_exact_mut(bucket.cards[0]).enumerate() {
                beliefs.site(first + tables.neighbours[0].of(element), &mut padded);
                row.copy_from_slice(&padded[..row.len()]);
            }
        }
        probabilities
    }

    /// Adds the marginals of the private variables, and the statistics of their factors.
    pub(super) fn absorb_private(
        &self,
        query: &Query<'_>,
        beliefs: &dyn Beliefs,
        accumulator: &mut Accumulator<'_>,
    ) -> Result<(), Error> {
        let buckets = &self.private.buckets;
        let tables = self.private.tables(query)?;
        // For each bucket P(s), which its parent leaves here.
        let mut handed_down = vec![Vec::new(); buckets.len()];
        let mut posteriors = Vec::new();
        let mut scratch = Scratch::default();
        for (number, bucket) in buckets.iter().enumerate().rev() {
            let card = bucket.card();
            let separators = match bucket.parent {
                Some(_) => std::mem::take(&mut handed_down[number]),
                None => self.owners_beliefs(bucket, &tables[number], beliefs),
            };
            let posterior_over = |axes: &[usize]| ProjectedPosterior {
                separators: &separators,
                conditionals: &tables[number].rows,
                card,
                projection: bucket.projection(axes),
            };
            for input in &bucket.inputs {
                let posterior = posterior_over(&input.axes);
                match input.multiplicand {
                    Multiplicand::Factor(id) => {
                        let SiteFactor { view, hidden, .. } = self.private.factor(id);
                        if !view.yields(query, accumulator) {
                            continue;
                        }
                        let position = hidden[bucket.place_in(input)];
                        for_each_run(query, id, view.entries, |run| {
                            posteriors.resize(run.count * view.entries, 0.0);
                            for (index, table) in posteriors.chunks_exact_mut(view.entries).enumerate() {
                                posterior.write(run.elements[position] + index * view.moves[position], table);
                            }
                            view.absorb(query, run, &posteriors, accumulator, &mut scratch)
                        })?;
                    }
                    Multiplicand::Message(child) => {
                        let recipients = &tables[child].neighbours[bucket.place_in(input)];
                        handed_down[child] = try_filled(0.0, tables[child].messages.len())?;
                        let rows = handed_down[child].chunks_exact_mut(buckets[child].separator_entries());
                        rows.enumerate().for_each(|(element, row)| posterior.write(recipients.of(element), row));
                    }
                }
            }
            if accumulator.wants_marginals() {
                let marginal = posterior_over(&[bucket.separator.len()]);
                posteriors.resize(card, 0.0);
                for element in 0..query.elements(bucket.variable) {
                    marginal.write(element, &mut posteriors);
                    accumulator.add_probabilities((bucket.variable, element), card, &posteriors, 1.0);
                }
            }
        }
        Ok(())
    }
}
