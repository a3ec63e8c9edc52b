//! From tables to slots, lines and sites.
//!
//! The factors with the most instances choose first. A line whose counts have no slots yet gets a run of whole vectors. Any
//! other is in vectors only if its counts are exactly such a run.

use foldhash::HashMap;
use gpm_core::ir::VariableId;

use super::{Collapsed, Counts, Entry, Incidence, LANES, Line, NONE, Partner, Row, Shape, Site, Sites, Slots};
use crate::Error;
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::conjugate::expectations::Layout;
use crate::infer::hierarchy::conjugate::pieces::{Law, Piece};
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::query::{Element, Query};
use crate::math::largest;

/// Hands out slots to *keys*. A count's key is its address in the rows' [`Layout`], and the totals' come after those.
struct Allotter {
    slots: Vec<u32>,
    /// The length of the run that starts at a vector.
    runs: HashMap<u32, usize>,
    counts: Counts,
}

impl Allotter {
    /// Gives the first of enough new vectors for this many slots.
    fn extend(&mut self, slots: usize) -> u32 {
        let first = self.counts.vectors.len();
        self.counts.vectors.resize(first + slots.div_ceil(LANES), Slots::default());
        self.counts.alphas.resize(self.counts.vectors.len() * LANES, 0.0);
        first as u32
    }

    /// The first vector of a run with these keys in order, if there is one or there can be. Its spare slots get `padding`.
    fn run(&mut self, keys: &[u32], padding: f64) -> Option<u32> {
        let first = self.slots[keys[0] as usize];
        if first != NONE {
            let vector = first / LANES as u32;
            let is_in_order = (first..).zip(keys).all(|(slot, &key)| self.slots[key as usize] == slot);
            let is_whole = first.is_multiple_of(LANES as u32) && self.runs.get(&vector) == Some(&keys.len());
            return (is_in_order && is_whole).then_some(vector);
        }
        let mut distinct = keys.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        if distinct.len() < keys.len() || keys.iter().any(|&key| self.slots[key as usize] != NONE) {
            return None;
        }
        let vector = self.extend(keys.len());
        let first = vector * LANES as u32;
        (first..).zip(keys).for_each(|(slot, &key)| self.slots[key as usize] = slot);
        for slot in first + keys.len() as u32..self.counts.alphas.len() as u32 {
            self.counts.set_alpha(slot, padding);
        }
        self.runs.insert(vector, keys.len());
        Some(vector)
    }

    /// Lays out a line, whose entries still have keys in the place of slots.
    fn line(&mut self, entries: &[Entry], first: usize, stride: usize, card: usize) -> Line {
        let own = || entries[first..].iter().step_by(stride).take(card);
        let scattered =
            Line { shape: Shape::Scattered, counts: 0, totals: 0, first: first as u32, stride: stride as u32 };
        if own().all(|entry| entry.slot == NONE) {
            let counts = self.extend(card);
            for (slot, entry) in (counts * LANES as u32..).zip(own()) {
                self.counts.set_alpha(slot, entry.constant);
            }
            return Line { shape: Shape::Fixed, counts, ..scattered };
        } else if own().any(|entry| entry.slot == NONE) {
            return scattered;
        }
        let totals: Vec<_> = own().map(|entry| entry.total).collect();
        let is_one_row = totals.iter().all(|&total| total == totals[0]);
        let shape = if is_one_row { Shape::AlongRow } else { Shape::AcrossRows };
        // A spare slot weighs 0 / 1.
        let Some(totals) = (if is_one_row { Some(0) } else { self.run(&totals, 1.0) }) else { return scattered };
        let counts = self.run(&own().map(|entry| entry.slot).collect::<Vec<_>>(), 0.0);
        counts.map_or(scattered, |counts| Line { shape, counts, totals, ..scattered })
    }

    /// Gives a slot to each of these keys that has none.
    fn finish(&mut self, keys: impl Iterator<Item = u32>) {
        let loose: Vec<_> = keys.filter(|&key| self.slots[key as usize] == NONE).collect();
        let first = self.extend(loose.len()) * LANES as u32;
        (first..).zip(loose).for_each(|(slot, key)| self.slots[key as usize] = slot);
    }
}

/// One instance of one element, before those are sorted by element.
struct Pending {
    element: Element,
    line: u32,
    partners: Vec<Partner>,
    /// A bit for each variable that its rows may be of.
    row_variables: u64,
}

struct Builder<'a> {
    query: &'a Query<'a>,
    allotter: Allotter,
    /// For each count's key, that of its total.
    totals: Vec<u32>,
    entries: Vec<Entry>,
    lines: Vec<Line>,
    certain: Vec<u32>,
    pending: Vec<Pending>,
}

impl Builder<'_> {
    /// Adds the tables of a piece. Says whether they can be collapsed.
    fn add_piece(&mut self, piece: &Piece<'_>) -> bool {
        let Law::Table(law) = &piece.law else { return false };
        let switches = &piece.components.switches;
        // States that zeros tie together might never move one by one.
        if switches.positions.len() > 1 && law.constants.contains(&f64::NEG_INFINITY) {
            return false;
        }
        let start = self.entries.len();
        for table in law.constants.chunks_exact(switches.entries) {
            let top = largest(table).max(f64::MIN);
            self.entries.extend(table.iter().map(|ln| Entry { constant: (ln - top).exp(), slot: NONE, total: NONE }));
        }
        for (entry, &address) in self.entries[start..].iter_mut().zip(&law.addresses) {
            if address as usize != Layout::ZERO {
                entry.slot = address;
                entry.total = self.totals[address as usize];
            }
        }
        if switches.positions.is_empty() {
            self.certain.extend(piece.components.groups.iter().map(|group| start as u32 + group));
        }
        (0..switches.positions.len()).rev().for_each(|switch| self.add_lines(piece, start, switch));
        true
    }

    /// Adds the lines along one switch of a piece's tables, whose entries begin at `start`.
    fn add_lines(&mut self, piece: &Piece<'_>, start: usize, switch: usize) {
        let (cohort, switches) = (piece.cohort, &piece.components.switches);
        let stride_of = |switch: usize| switches.cards[switch + 1..].iter().product::<usize>();
        let (card, stride) = (switches.cards[switch], stride_of(switch));
        let first_line = self.lines.len();
        for line in 0..piece.components.len() / card {
            let first = start + line / stride * stride * card + line % stride;
            self.lines.push(self.allotter.line(&self.entries, first, stride, card));
        }

        let rows = cohort.hidden_reals(self.query).into_iter().map(|position| cohort.operands[position].variable);
        let row_variables = rows.fold(0, |bits, variable| bits | 1 << (variable % 64));
        let operand = |switch: usize| &cohort.operands[switches.positions[switch]];
        for (instance, &group) in piece.components.groups.iter().enumerate() {
            let partner = |other: usize| Partner {
                variable: operand(other).variable as u32,
                element: operand(other).elements[instance],
                stride: (if other < switch { stride_of(other) / card } else { stride_of(other) }) as u32,
            };
            self.pending.push(Pending {
                element: (operand(switch).variable, operand(switch).elements[instance] as usize),
                line: (first_line + group as usize * (switches.entries / card)) as u32,
                partners: (0..switches.positions.len()).filter(|&other| other != switch).map(partner).collect(),
                row_variables,
            });
        }
    }

    fn add_likelihood(&mut self, element: Element, weights: &[f64]) {
        let (first, top) = (self.entries.len(), largest(weights).max(f64::MIN_POSITIVE));
        self.entries.extend(weights.iter().map(|weight| Entry { constant: weight / top, slot: NONE, total: NONE }));
        self.pending.push(Pending { element, line: self.lines.len() as u32, partners: Vec::new(), row_variables: 0 });
        self.lines.push(self.allotter.line(&self.entries, first, 1, weights.len()));
    }

    /// Whether two instances of one element may have the same row. `last_users` has room for a mark on each key.
    fn may_repeat(&self, own: &[Pending], first_number: usize, last_users: &mut [usize]) -> bool {
        let mut seen = 0;
        let mut shared = 0;
        for each in own {
            shared |= seen & each.row_variables;
            seen |= each.row_variables;
        }
        let card = self.query.card(own[0].element.0);
        for (number, each) in (first_number..).zip(own).filter(|(_, each)| each.row_variables & shared != 0) {
            let line = self.lines[each.line as usize];
            let entries = self.entries[line.first as usize..].iter().step_by(line.stride as usize).take(card);
            for entry in entries.filter(|entry| entry.total != NONE) {
                let last = std::mem::replace(&mut last_users[entry.total as usize], number);
                if (first_number..number).contains(&last) {
                    return true;
                }
            }
            if !each.partners.is_empty() {
                return true;
            }
        }
        false
    }

    fn sites(&mut self) -> Vec<Sites> {
        self.pending.sort_by_key(|each| each.element);
        let mut last_users = vec![usize::MAX; self.allotter.slots.len()];
        let mut number = 0;
        let mut all = Vec::new();
        for of_variable in self.pending.chunk_by(|a, b| a.element.0 == b.element.0) {
            let variable = of_variable[0].element.0;
            let mut sites = Sites { variable, card: self.query.card(variable), ..Sites::default() };
            for own in of_variable.chunk_by(|a, b| a.element == b.element) {
                for each in own {
                    sites.partners.extend(&each.partners);
                    sites.incidences.push(Incidence { line: each.line, partners_end: sites.partners.len() as u32 });
                }
                sites.sites.push(Site {
                    element: own[0].element.1 as u32,
                    incidences_end: sites.incidences.len() as u32,
                    may_repeat: self.may_repeat(own, number, &mut last_users),
                });
                number += own.len();
            }
            all.push(sites);
        }
        all
    }
}

impl Collapsed {
    /// `cohorts` are all that the variables are in, but for the rows' priors. `None` if they cannot be collapsed.
    pub fn new(
        hierarchy: &Hierarchy<'_>,
        variables: &[VariableId],
        cohorts: &[&Cohort],
    ) -> Result<Option<Self>, Error> {
        /// An entry, its share of a line, and the slots of a constant.
        const BYTES_PER_ENTRY: f64 = 80.0;
        let query = hierarchy.query;
        let layout = Layout::of(query)?;
        let mut pieces =
            cohorts.iter().map(|cohort| Piece::of(query, cohort, &layout)).collect::<Result<Vec<_>, _>>()?;
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.cohort.count));
        let bytes = BYTES_PER_ENTRY * pieces.iter().map(|piece| piece.components.len() as f64).sum::<f64>();
        let live = hierarchy.live.iter().copied().filter(|element| variables.contains(&element.0));
        let (states, rows): (Vec<_>, Vec<_>) = live.partition(|element| query.is_discrete(element.0));
        if bytes > query.distribution.budget as f64 || !rows.iter().all(|&row| query.is_blank(row)) {
            return Ok(None);
        }

        let mut totals = vec![NONE; layout.len()];
        (layout.len() as u32..).zip(&rows).for_each(|(key, &row)| totals[layout.of_element(row)].fill(key));
        let slots = vec![NONE; layout.len() + rows.len()];
        let mut builder = Builder {
            query,
            allotter: Allotter { slots, runs: HashMap::default(), counts: Counts::default() },
            totals,
            entries: Vec::new(),
            lines: Vec::new(),
            certain: Vec::new(),
            pending: Vec::new(),
        };
        if !pieces.iter().all(|piece| builder.add_piece(piece)) {
            return Ok(None);
        }
        for element in states {
            query.weights(element).into_iter().for_each(|weights| builder.add_likelihood(element, weights));
        }
        let states = builder.sites();

        let Builder { mut allotter, mut entries, lines, certain, .. } = builder;
        let keys = rows.iter().flat_map(|&row| layout.of_element(row)).chain(layout.len()..layout.len() + rows.len());
        allotter.finish(keys.map(|key| key as u32));
        for entry in entries.iter_mut().filter(|entry| entry.slot != NONE) {
            entry.slot = allotter.slots[entry.slot as usize];
            entry.total = allotter.slots[entry.total as usize];
        }
        let has_hidden_prior = rows
            .iter()
            .filter_map(|&row| hierarchy.conditionals.get(row))
            .any(|member| hierarchy.cohorts[member.cohort as usize].hidden_variables().count() > 1);
        let row = |(number, &element): (usize, &Element)| Row {
            element,
            family: query.model.variables[element.0].prior.expect("a row has a prior"),
            slots: allotter.slots[layout.of_element(element)].to_vec(),
            total: allotter.slots[layout.len() + number],
        };
        let rows = rows.iter().enumerate().map(row).collect();
        Ok(Some(Self { states, rows, entries, lines, blank: allotter.counts, certain, has_hidden_prior }))
    }
}
