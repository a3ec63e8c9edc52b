//! The schedule for hidden discrete elements that factors join in pairs, without a cycle: trees along an edge set, many
//! sequences side by side, or a chain with further hidden states hanging off it. Where plates are ragged or indices are
//! variables, it also takes elements that nothing joins.
//!
//! Each element is a node, with a row of numbers, and each pair has a matrix. [`kernels::forest`](crate::kernels::forest)
//! has the equations. Where variables differ in their numbers of states, the smaller are padded with impossible ones.

mod instances;
mod lone;
mod scattered;
mod shape;

use gpm_core::ir::VariableId;
use rand::RngExt;
use shape::{Constant, Edges, Nodes, Trees};

use super::plan::{Declined, Kernel};
use super::product::{Multiplicand, Scale, add_constant};
use super::scan::chain::HiddenChain;
use super::scan::feed::blocks;
use super::scan::link::Link;
use super::solve::{Attempt, Mode, Price};
use crate::Error;
use crate::infer::query::{Accumulator, Choice, Query, Task};
use crate::kernels::forest::logarithms::both_ways;
use crate::kernels::forest::passes::BranchTables;
use crate::kernels::log_tree::choose;
use crate::math::{draw, first_largest, normalise_rows};
use crate::support::buffers::try_filled;

pub fn attempt(query: &Query<'_>, task: &mut Task<'_, '_>, mode: Mode) -> Result<Attempt, Error> {
    if query.model.ir().axes.is_empty() {
        return Declined::NoPlate.into();
    } else if query.columns.iter().any(|column| column.summary.has_ignored) {
        return Declined::Task.into();
    }
    let mut trees = match Trees::of(query, task) {
        Ok(trees) => trees,
        Err(why) => return why.into(),
    };
    let bytes = trees.bytes();
    if !task.has_room(query, bytes) {
        return Declined::TooWide.into();
    } else if mode == Mode::Price {
        let mut price = Price { bytes, ..Price::default() };
        let kernel = if task.wants_best() { Kernel::MaxProduct } else { Kernel::SumProduct };
        match trees.take_chain(query) {
            Some(chain) => chain.add_price(task, &mut price),
            None => price.add(kernel, trees.node_count as f64 * (trees.k * trees.k) as f64),
        }
        return Ok(Attempt::Priced(price));
    }

    task.make_room(query, bytes)?;
    let mut ln_total = match trees.take_chain(query) {
        Some(chain) => chain.run(task)?,
        None => trees.run(query, task)?,
    };
    for Constant { multiplicand, positions } in trees.constants {
        ln_total += add_constant(query, multiplicand, positions, task)?;
    }
    // A cut may find the best state of a binary field without any rounding.
    let may_be_cut = task.wants_best() && trees.k == 2 && query.model.has_cliques;
    if may_be_cut && ln_total > f64::NEG_INFINITY && query.may_have_rounded(ln_total) {
        return Declined::Range.into();
    }
    Ok(Attempt::Done(ln_total))
}

/// Copies tables of these `cards` into the corners of larger ones, which have `k` columns and `entries` each.
fn pad(tables: &[f64], cards: [usize; 2], [k, entries]: [usize; 2], padded: &mut [f64]) {
    for (table, padded) in tables.chunks_exact(cards[0] * cards[1]).zip(padded.chunks_exact_mut(entries)) {
        let rows = table.chunks_exact(cards[1]).zip(padded.chunks_exact_mut(k));
        rows.for_each(|(row, padded)| padded[..cards[1]].copy_from_slice(row));
    }
}

/// The reverse: those corners, which are copied to `room` unless they are the whole tables.
fn unpadded<'t>(padded: &'t [f64], cards: [usize; 2], [k, entries]: [usize; 2], room: &'t mut Vec<f64>) -> &'t [f64] {
    if cards[0] * cards[1] == entries {
        return padded;
    }
    room.clear();
    for table in padded.chunks_exact(entries) {
        table.chunks_exact(k).take(cards[0]).for_each(|row| room.extend_from_slice(&row[..cards[1]]));
    }
    room
}

impl<'a> Trees<'a> {
    /// Takes the nodes and the edges as a chain, if they are one path in order. Its message can then stay in registers.
    fn take_chain(&mut self, query: &Query<'_>) -> Option<HiddenChain<'a>> {
        let ([nodes], [edges]) = (&self.nodes[..], &self.edges[..]) else { return None };
        let is_plain = nodes.scattered.is_empty() && query.row_weights.is_empty();
        if !is_plain || nodes.count < 2 || edges.positions + 1 != nodes.count || !self.forest.is_path() {
            return None;
        }
        let Nodes { variable, count: length, likelihood, .. } = self.nodes.pop()?;
        Some(HiddenChain { variable, k: self.k, length, link: Link::new(self.edges.pop()?.link, 0), likelihood })
    }

    /// Does a task on the hidden elements, and gives their ln total.
    fn run(&mut self, query: &Query<'_>, task: &mut Task<'_, '_>) -> Result<f64, Error> {
        let k = self.k;
        // The rows of a lone variable turn into its marginals in place.
        let mut rows = match (self.lone_variable(), &mut *task) {
            (Some(variable), Task::Expect(accumulator)) if accumulator.wants_marginals() => {
                std::mem::take(&mut accumulator.beliefs[variable].probabilities)
            }
            _ => try_filled(0.0, self.node_count * k)?,
        };
        if let Some(ln_total) = self.run_without_edges(query, task, &mut rows)? {
            return Ok(ln_total);
        }
        self.nodes.iter_mut().try_for_each(Nodes::gather_scattered)?;
        let ln_palettes = self.number_tables()?;
        if let Task::Choose(choice @ Choice { random: None, .. }) = task {
            let ln_tables = BranchTables::new(k, self.load(Scale::Logarithms, &mut rows)?.0);
            let ln_score = self.forest.maximise(&ln_tables, &mut rows);
            if ln_score > f64::NEG_INFINITY {
                let mut states = try_filled(0, self.node_count)?;
                self.forest.trace(&ln_tables, &rows, &mut states, |a, b| a + b, first_largest);
                self.write_states(states, choice);
            }
            return Ok(ln_score);
        }

        let weights: Vec<_> = query.row_weights.iter().copied().cycle().take(self.node_count).collect();
        let (tables, ln_scale) = self.load(Scale::Linear, &mut rows)?;
        let mut tables = BranchTables::new(k, tables);
        let mut sources = None;
        let ln_total = match self.forest.collect(&tables, &mut rows, &weights) {
            Some(ln_total) => ln_total + ln_scale + ln_palettes,
            None => {
                tables.numbers = self.load(Scale::Logarithms, &mut rows)?.0;
                self.forest.collect_in_logarithms(k, sources.insert(both_ways(k, &tables.numbers)), &mut rows, &weights)
            }
        };
        match task {
            _ if ln_total == f64::NEG_INFINITY => {}
            Task::Total => {}
            Task::Choose(choice) => {
                let random = choice.random.as_deref_mut().expect("a draw has a generator");
                let mut states = try_filled(0, self.node_count)?;
                if sources.is_some() {
                    let pick = |ln_weights: &[f64]| choose(ln_weights.iter().copied(), Some(&mut *random));
                    self.forest.trace(&tables, &rows, &mut states, |a, b| a + b, pick);
                } else {
                    self.forest.trace(
                        &tables,
                        &rows,
                        &mut states,
                        |a, b| a * b,
                        |weights| draw(weights, random.random()),
                    );
                }
                self.write_states(states, choice);
            }
            Task::Expect(accumulator) => {
                let counts_pairs = self.edges.iter().any(|edges| edges.link.yields(accumulator));
                let mut counts = try_filled(0.0, if counts_pairs { tables.numbers.len() } else { 0 })?;
                if let Some(sources) = &sources {
                    self.forest.distribute_in_logarithms(k, sources, &mut rows, &weights, &mut counts);
                } else {
                    self.forest.distribute(&tables, &mut rows, &weights, &mut counts);
                    counts.iter_mut().zip(&tables.numbers).for_each(|(count, entry)| *count *= entry);
                }
                if counts_pairs {
                    self.absorb_edges(&counts, accumulator)?;
                }
                self.absorb_nodes(rows, accumulator)?;
            }
        }
        Ok(ln_total)
    }

    /// The same more quickly, for sums over a [`lone`] variable that indices reach. `None` leaves the task to the passes.
    fn run_without_edges(
        &mut self,
        query: &Query<'_>,
        task: &mut Task<'_, '_>,
        rows: &mut Vec<f64>,
    ) -> Result<Option<f64>, Error> {
        let ([nodes], []) = (&mut self.nodes[..], &self.edges[..]) else { return Ok(None) };
        let is_plain = !query.model.is_stacked && query.levelling().is_none();
        if !is_plain || nodes.scattered.is_empty() || matches!(task, Task::Choose(_)) {
            return Ok(None);
        }
        if matches!(task, Task::Expect(accumulator) if accumulator.wants_marginals()) {
            // These rows are the accumulator's.
            rows.fill(0.0);
        }
        let ln_total = nodes.solve_each(rows)?;
        if !ln_total.is_finite() {
            return Ok(None);
        }
        if let Task::Expect(accumulator) = task {
            self.absorb_nodes(std::mem::take(rows), accumulator)?;
        }
        Ok(Some(ln_total))
    }

    fn lone_variable(&self) -> Option<VariableId> {
        if let [nodes] = &self.nodes[..] { Some(nodes.variable) } else { None }
    }

    /// Gives each branch the number of its table. Gives the ln of all that the linear tables of palettes are divided by.
    fn number_tables(&mut self) -> Result<f64, Error> {
        let mut numbers = Numbering::default();
        let mut first = 0;
        let mut ln_scale = 0.0;
        for Edges { positions, link, .. } in &mut self.edges {
            if link.varies() {
                numbers.extend((first..first + *positions).map(|number| number as u32));
                first += *positions;
                continue;
            }
            for block in blocks(0..*positions, 1) {
                link.choose(&block)?;
                ln_scale += link.ln_scale_of_choices(block.start);
                numbers.extend(link.choices().iter().map(|choice| first as u32 + choice));
            }
            first += link.palette(Scale::Linear).len() / link.entries;
        }
        self.forest.renumber(|position| numbers.of(position));
        Ok(ln_scale)
    }

    /// Writes each node's row, and gives the tables. Also gives the ln of all that was divided out, apart from the palettes'.
    fn load(&mut self, scale: Scale, rows: &mut [f64]) -> Result<(Vec<f64>, f64), Error> {
        let k = self.k;
        let [zero, one] = if scale == Scale::Linear { [0.0, 1.0] } else { [f64::NEG_INFINITY, 0.0] };
        let mut ln_scale = 0.0;
        let mut small = Vec::new();
        for Nodes { first, count, likelihood, .. } in &mut self.nodes {
            let card = likelihood.entries;
            for block in blocks(0..*count, k) {
                let rows = &mut rows[(*first + block.start) * k..][..block.len() * k];
                if card == k {
                    ln_scale += likelihood.write(&block, scale, rows)?;
                    continue;
                }
                small.resize(block.len() * card, 0.0);
                ln_scale += likelihood.write(&block, scale, &mut small)?;
                rows.fill(zero);
                pad(&small, [1, card], [k, k], rows);
            }
        }

        let mut tables = try_filled(one, self.edges.iter().map(Edges::tables).sum::<usize>() * k * k)?;
        let mut rest = &mut tables[..];
        for edges in &mut self.edges {
            let tables = rest.split_off_mut(..edges.tables() * k * k).expect("the tables add up");
            let Edges { cards, positions, link } = edges;
            if !link.varies() {
                pad(link.palette(scale), *cards, [k, k * k], tables);
                continue;
            }
            for block in blocks(0..*positions, k * k) {
                let tables = &mut tables[block.start * k * k..block.end * k * k];
                if *cards == [k, k] {
                    ln_scale += link.write(&block, scale, tables)?;
                    continue;
                }
                small.resize(block.len() * link.entries, 0.0);
                ln_scale += link.write(&block, scale, &mut small)?;
                pad(&small, *cards, [k, k * k], tables);
            }
        }
        Ok((tables, ln_scale))
    }

    /// Takes the expected counts of each table.
    fn absorb_edges(&mut self, mut counts: &[f64], accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        let k = self.k;
        let mut room = Vec::new();
        for edges in &mut self.edges {
            let counts = counts.split_off(..edges.tables() * k * k).expect("the tables add up");
            let Edges { cards, positions, link } = edges;
            if !link.varies() {
                link.absorb_palette(unpadded(counts, *cards, [k, k * k], &mut room).to_vec(), accumulator)?;
                continue;
            }
            for block in blocks(0..*positions, k * k) {
                let counts = &counts[block.start * k * k..block.end * k * k];
                link.absorb(&block, unpadded(counts, *cards, [k, k * k], &mut room), accumulator)?;
            }
            link.finish(accumulator)?;
        }
        Ok(())
    }

    /// Takes the posterior of each node.
    fn absorb_nodes(&mut self, mut rows: Vec<f64>, accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        let k = self.k;
        let lone = self.lone_variable();
        let mut room = Vec::new();
        for Nodes { variable, first, count, likelihood, scattered } in &mut self.nodes {
            let card = likelihood.entries;
            for block in blocks(0..*count, k) {
                let rows = &mut rows[(*first + block.start) * k..][..block.len() * k];
                if accumulator.wants_marginals() {
                    // Rounding adds up on the way down a deep tree.
                    normalise_rows(rows, k, &mut []);
                }
                let posteriors = unpadded(rows, [1, card], [k, k], &mut room);
                if lone.is_none() {
                    accumulator.add_probabilities((*variable, block.start), card, posteriors, 1.0);
                }
                likelihood.absorb(&block, posteriors, accumulator)?;
            }
            likelihood.finish(accumulator)?;
            scattered.iter_mut().try_for_each(|factor| factor.absorb(&rows[*first * k..], k, accumulator))?;
        }
        if let Some(belief) = lone.and_then(|variable| accumulator.beliefs.get_mut(variable)) {
            belief.probabilities = rows;
        }
        Ok(())
    }

    fn write_states(&self, states: Vec<u32>, choice: &mut Choice<'_>) {
        for Nodes { variable, first, count, .. } in &self.nodes {
            choice.states[*variable].copy_from_slice(&states[*first..][..*count]);
        }
    }
}

impl Nodes<'_> {
    /// Makes the scattered factors part of the likelihood.
    fn gather_scattered(&mut self) -> Result<(), Error> {
        if !self.scattered.is_empty() {
            let mut ln_rows = try_filled(0.0, self.count * self.likelihood.entries)?;
            self.scattered.iter_mut().try_for_each(|factor| factor.add_logarithms(&mut ln_rows))?;
            self.likelihood.multiply_by(Multiplicand::Logarithms(ln_rows));
        }
        Ok(())
    }
}

impl Edges<'_> {
    /// How many tables they have, once those have been numbered.
    fn tables(&self) -> usize {
        if self.link.varies() { self.positions } else { self.link.palette(Scale::Linear).len() / self.link.entries }
    }
}

/// A number for each of many positions, which takes no memory while all are 0.
#[derive(Default)]
struct Numbering {
    count: usize,
    numbers: Vec<u32>,
}

impl Numbering {
    fn extend(&mut self, numbers: impl ExactSizeIterator<Item = u32> + Clone) {
        let before = self.count;
        self.count += numbers.len();
        if numbers.clone().fold(0, |any, number| any | number) != 0 {
            self.numbers.resize(before, 0);
            self.numbers.extend(numbers);
        }
    }

    fn of(&self, position: usize) -> u32 {
        self.numbers.get(position).copied().unwrap_or(0)
    }
}
