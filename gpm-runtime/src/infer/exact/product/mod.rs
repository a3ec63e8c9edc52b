//! The product of the tables that lie over the same hidden elements, at each of many *positions*: the steps of a chain, or
//! the nodes or the edges of a forest.
//!
//! Most factors have few distinct tables, among which the evidence chooses: by a symbol, an input, a count or an
//! intervention. Those choices together make a position's *key*. The product for each key is worked out once and kept in a
//! *palette*, and the posteriors of its positions are added up before they become statistics. The other factors *vary*, and
//! are read at every position.

mod multiplicand;

use std::ops::Range;

use multiplicand::Keying;
pub use multiplicand::{InstanceRange, Instances, Multiplicand, write_evidence};

use super::checked;
use super::scan::feed::blocks;
use crate::Error;
use crate::infer::query::{Accumulator, Query, Scratch, Task};
pub use crate::math::Scale;
use crate::math::{add_rows, add_scaled, by_width, exponentiate_rows, level, sum};

/// A key that no position has had yet.
const UNSEEN: u32 = u32::MAX;
const MOST_KEYS: usize = 1 << 16;
/// A table of the palette costs as much as this many entries beside its own.
const OVERHEAD: usize = 32;

/// What the posteriors of a product's positions are like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Posteriors {
    ForEachPosition,
    /// Those of positions with the same table come as one sum.
    ForEachTable,
}

struct Keyed<'a> {
    multiplicand: Multiplicand<'a>,
    keying: Keying,
    /// Of its own key within the product's.
    stride: u32,
}

/// The products of the keyed multiplicands, numbered as they are met.
#[derive(Default)]
struct Palette {
    /// For each key, the number of its table.
    numbers: Vec<u32>,
    /// For each table, a position that has it.
    examples: Vec<usize>,
    /// `linear` = exp(`ln` - `ln_scales`)
    ln: Vec<f64>,
    linear: Vec<f64>,
    ln_scales: Vec<f64>,
    /// For each table, the sum of the posteriors that are still to become statistics.
    tallies: Vec<f64>,
}

pub struct TableProduct<'a> {
    query: &'a Query<'a>,
    /// Of one table.
    pub entries: usize,
    keyed: Vec<Keyed<'a>>,
    varying: Vec<Multiplicand<'a>>,
    palette: Palette,
    /// For each of the positions that were last [chosen](Self::choose), the number of its table in the palette.
    choices: Vec<u32>,
    /// Whether those are all the same.
    is_uniform: bool,
    keys: Vec<u32>,
    ln_scales: Vec<f64>,
    buffer: Vec<f64>,
    scratch: Scratch,
}

impl<'a> TableProduct<'a> {
    /// Of tables with so many `entries`, at so many `positions`.
    pub fn new(
        query: &'a Query<'a>,
        multiplicands: Vec<Multiplicand<'a>>,
        [entries, positions]: [usize; 2],
        posteriors: Posteriors,
    ) -> Self {
        // The marginal of a leaf's gap needs the posterior of its own position.
        let keying_of = |multiplicand: &Multiplicand<'_>| {
            let is_apart = posteriors == Posteriors::ForEachTable && multiplicand.sums_out_gaps(query);
            multiplicand.keying(query).filter(|_| !is_apart)
        };
        let mut candidates: Vec<_> = multiplicands.into_iter().map(|each| (keying_of(&each), each)).collect();
        candidates.sort_by_key(|(keying, _)| keying.as_ref().map(|keying| keying.keys));

        let most_keys = (positions.saturating_mul(entries + 2) / (entries + OVERHEAD)).min(MOST_KEYS);
        let mut keys = 1_usize;
        let mut keyed = Vec::new();
        let mut varying = Vec::new();
        for (keying, multiplicand) in candidates {
            match keying.filter(|keying| keys.saturating_mul(keying.keys) <= most_keys) {
                Some(keying) => {
                    let stride = keys as u32;
                    keys *= keying.keys;
                    keyed.push(Keyed { multiplicand, keying, stride });
                }
                None => varying.push(multiplicand),
            }
        }
        Self {
            query,
            entries,
            keyed,
            varying,
            palette: Palette { numbers: vec![UNSEEN; keys], ..Palette::default() },
            choices: Vec::new(),
            is_uniform: false,
            keys: Vec::new(),
            ln_scales: Vec::new(),
            buffer: Vec::new(),
            scratch: Scratch::default(),
        }
    }

    /// By something that varies.
    pub fn multiply_by(&mut self, multiplicand: Multiplicand<'a>) {
        self.varying.push(multiplicand);
    }

    /// Whether each position has a table of its own. If not, the palette has them all.
    pub fn varies(&self) -> bool {
        !self.varying.is_empty()
    }

    /// The most tables that so many positions can have.
    pub fn most_tables(&self, positions: usize) -> usize {
        if self.varies() { positions } else { self.palette.numbers.len() }
    }

    /// The tables of all the keys that have been met.
    pub fn palette(&self, scale: Scale) -> &[f64] {
        match scale {
            Scale::Logarithms => &self.palette.ln,
            Scale::Linear => &self.palette.linear,
        }
    }

    pub fn choices(&self) -> &[u32] {
        &self.choices
    }

    /// Finds the table in the palette for each of some positions.
    pub fn choose(&mut self, positions: &Range<usize>) -> Result<(), Error> {
        let mut choices = std::mem::take(&mut self.choices);
        choices.clear();
        choices.resize(positions.len(), 0);
        for Keyed { multiplicand, keying, stride } in &self.keyed {
            multiplicand.add_keys(self.query, (keying, *stride), positions, &mut choices, &mut self.keys);
        }
        let first = choices[0];
        self.is_uniform = choices[choices.len() / 2] == first
            && choices.iter().fold(0, |differences, key| differences | (key ^ first)) == 0;
        if self.is_uniform {
            choices.fill(self.number_of(first, positions.start)?);
        } else {
            let mut done = 0;
            while done < choices.len() {
                done += self.palette.renumber(&mut choices[done..]);
                if let Some(&key) = choices.get(done) {
                    self.number_of(key, positions.start + done)?;
                }
            }
        }
        self.choices = choices;
        Ok(())
    }

    /// Of the table for a key, which a position has.
    fn number_of(&mut self, key: u32, position: usize) -> Result<u32, Error> {
        let palette = &mut self.palette;
        if palette.numbers[key as usize] == UNSEEN {
            let first = palette.ln.len();
            palette.ln.resize(first + self.entries, 0.0);
            let multiplicands = self.keyed.iter().map(|keyed| &keyed.multiplicand);
            let table = &mut palette.ln[first..];
            let place = (&(position..position + 1), self.entries);
            add_up(self.query, multiplicands, place, table, &mut self.buffer, &mut self.scratch)?;
            settle(self.query, table, self.entries)?;

            palette.linear.extend_from_slice(table);
            exponentiate_rows(&mut palette.linear[first..], self.entries, &mut self.ln_scales);
            palette.ln_scales.push(self.ln_scales[0]);
            palette.numbers[key as usize] = palette.examples.len() as u32;
            palette.examples.push(position);
        }
        Ok(palette.numbers[key as usize])
    }

    /// The ln of all that the linear tables of the positions last chosen have been divided by. `first` is the first of those.
    pub fn ln_scale_of_choices(&mut self, first: usize) -> f64 {
        let of_choice = |&choice: &u32| self.palette.ln_scales[choice as usize];
        if self.is_uniform && self.query.row_weights.is_empty() {
            return self.choices.len() as f64 * of_choice(&self.choices[0]);
        }
        self.ln_scales.clear();
        self.ln_scales.extend(self.choices.iter().map(of_choice));
        self.query.weighted_sum(first, &self.ln_scales)
    }

    /// Writes the table at each of some positions. Gives the ln of all that they have been divided by.
    pub fn write(&mut self, positions: &Range<usize>, scale: Scale, tables: &mut [f64]) -> Result<f64, Error> {
        let entries = self.entries;
        if self.varying.iter().all(|multiplicand| multiplicand.misses(positions)) {
            self.choose(positions)?;
            let palette = self.palette(scale);
            by_width!(entries, |entries| combine(palette, &self.choices, entries, tables, |_, chosen| chosen));
            return Ok(if scale == Scale::Linear { self.ln_scale_of_choices(positions.start) } else { 0.0 });
        }
        if let ([only], [], Scale::Linear) = (&self.varying[..], &self.keyed[..], scale)
            && only.write_probabilities(self.query, positions, tables, &mut self.scratch)?
        {
            return Ok(0.0);
        }

        add_up(self.query, self.varying.iter(), (positions, entries), tables, &mut self.buffer, &mut self.scratch)?;
        if !self.keyed.iter().all(|keyed| keyed.multiplicand.misses(positions)) {
            self.choose(positions)?;
            if !self.is_uniform || self.palette.numbers[0] != self.choices[0] {
                let palette = &self.palette.ln;
                by_width!(entries, |entries| combine(palette, &self.choices, entries, tables, |ln, other| ln + other));
            }
        }
        settle(self.query, tables, entries)?;
        if scale == Scale::Logarithms {
            return Ok(0.0);
        }
        exponentiate_rows(tables, entries, &mut self.ln_scales);
        Ok(self.query.weighted_sum(positions.start, &self.ln_scales))
    }

    fn multiplicands(&self) -> impl Iterator<Item = &Multiplicand<'a>> {
        self.keyed.iter().map(|keyed| &keyed.multiplicand).chain(&self.varying)
    }

    /// Whether the posteriors are of any use.
    pub fn yields(&self, accumulator: &mut Accumulator<'_>) -> bool {
        self.multiplicands().any(|multiplicand| multiplicand.yields(self.query, accumulator))
    }

    /// Takes the posterior over the table at each of some positions. [`Self::finish`] must follow the last call.
    pub fn absorb(
        &mut self,
        positions: &Range<usize>,
        posteriors: &[f64],
        accumulator: &mut Accumulator<'_>,
    ) -> Result<(), Error> {
        let Self { query, entries, .. } = *self;
        for multiplicand in &self.varying {
            multiplicand.absorb(query, positions, posteriors, accumulator, &mut self.scratch)?;
        }
        let mut keyed = self.keyed.iter().map(|keyed| &keyed.multiplicand);
        if accumulator.wants_marginals() {
            return keyed
                .try_for_each(|each| each.absorb(query, positions, posteriors, accumulator, &mut self.scratch));
        } else if !keyed.any(|each| each.yields(query, accumulator) && !each.misses(positions)) {
            return Ok(());
        }
        self.choose(positions)?;
        let tallies = &mut self.palette.tallies;
        tallies.resize(self.palette.ln.len(), 0.0);
        if self.is_uniform {
            let posteriors = &posteriors[..positions.len() * entries];
            add_rows(&mut tallies[self.choices[0] as usize * entries..][..entries], posteriors);
            return Ok(());
        }
        by_width!(entries, |entries| {
            for (posterior, &choice) in posteriors.chunks_exact(entries).zip(&self.choices) {
                add_scaled(&mut tallies[choice as usize * entries..][..entries], 1.0, posterior);
            }
        });
        Ok(())
    }

    /// In a product that does not vary: takes, for each table of the palette, the sum of the posteriors of its positions.
    pub fn absorb_palette(&mut self, sums: Vec<f64>, accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        self.palette.tallies = sums;
        self.finish(accumulator)
    }

    /// Turns the posteriors that were added up into statistics.
    pub fn finish(&mut self, accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        let tallies = std::mem::take(&mut self.palette.tallies);
        for (tally, &example) in tallies.chunks_exact(self.entries).zip(&self.palette.examples) {
            for Keyed { multiplicand, .. } in &self.keyed {
                multiplicand.absorb(self.query, &(example..example + 1), tally, accumulator, &mut self.scratch)?;
            }
        }
        Ok(())
    }
}

impl Palette {
    /// Replaces keys by the numbers of their tables, up to the first that has none. Gives how many it replaced.
    fn renumber(&self, keys: &mut [u32]) -> usize {
        for (done, key) in keys.iter_mut().enumerate() {
            match self.numbers[*key as usize] {
                UNSEEN => return done,
                number => *key = number,
            }
        }
        keys.len()
    }
}

/// Replaces each entry of each table by `join(it, that of the table chosen from the palette)`.
#[inline(always)]
fn combine(palette: &[f64], choices: &[u32], entries: usize, tables: &mut [f64], join: impl Fn(f64, f64) -> f64) {
    for (table, &choice) in tables.chunks_exact_mut(entries).zip(choices) {
        let chosen = &palette[choice as usize * entries..][..entries];
        table.iter_mut().zip(chosen).for_each(|(entry, &chosen)| *entry = join(*entry, chosen));
    }
}

/// Writes the sum of the ln tables of some multiplicands, at some positions and with so many entries.
fn add_up<'m>(
    query: &Query<'_>,
    multiplicands: impl Iterator<Item = &'m Multiplicand<'m>>,
    place @ (positions, _): (&Range<usize>, usize),
    tables: &mut [f64],
    buffer: &mut Vec<f64>,
    scratch: &mut Scratch,
) -> Result<(), Error> {
    let mut present = multiplicands.filter(|multiplicand| !multiplicand.misses(positions));
    match present.next() {
        Some(first) => first.write_logarithms(query, place, tables, scratch)?,
        None => tables.fill(0.0),
    }
    for multiplicand in present {
        buffer.resize(tables.len(), 0.0);
        multiplicand.write_logarithms(query, place, buffer, scratch)?;
        add_scaled(tables, 1.0, buffer);
    }
    Ok(())
}

/// Refuses logarithms that have overflowed, and levels the tables if the query is to.
fn settle(query: &Query<'_>, ln_tables: &mut [f64], entries: usize) -> Result<(), Error> {
    // A sum is quicker than a search, and is below infinity only if every term is.
    if checked(sum(ln_tables)).is_err() {
        ln_tables.iter().try_for_each(|&ln| checked(ln).map(drop))?;
    }
    // A finding may have ruled out the state that a multiplicand was levelled by.
    if query.levels_densities() {
        ln_tables.chunks_exact_mut(entries).for_each(|table| level(table, f64::INFINITY));
    }
    Ok(())
}

/// The ln product of a multiplicand that has no hidden states, over so many positions.
pub fn add_constant<'a>(
    query: &'a Query<'a>,
    multiplicand: Multiplicand<'a>,
    positions: usize,
    task: &mut Task<'_, '_>,
) -> Result<f64, Error> {
    let mut product = TableProduct::new(query, vec![multiplicand], [1, positions], Posteriors::ForEachPosition);
    let mut ln_total = 0.0;
    let mut block = Vec::new();
    for positions in blocks(0..positions, 1) {
        if product.multiplicands().all(|multiplicand| multiplicand.misses(&positions)) {
            continue;
        }
        block.resize(positions.len(), 0.0);
        product.write(&positions, Scale::Logarithms, &mut block)?;
        ln_total += query.weighted_sum(positions.start, &block);
        if let Task::Expect(accumulator) = task {
            block.fill(1.0);
            query.weigh_rows(positions.start, 1, &mut block);
            product.absorb(&positions, &block, accumulator)?;
        }
    }
    if let Task::Expect(accumulator) = task {
        product.finish(accumulator)?;
    }
    Ok(ln_total)
}
