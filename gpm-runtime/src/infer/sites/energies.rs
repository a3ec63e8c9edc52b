//! Reading a field's energies off the factors.

use gpm_core::ir::{Family, Index};

use super::{Ends, SiteFactor, Sites};
use crate::Error;
use crate::infer::query::{Element, FactorView, Query, Run, Scratch};
use crate::kernels::pairwise::regular::distances;
use crate::kernels::pairwise::{Bond, Field, Footprint, LARGE_COST, check_bytes};

/// Keeps one of a list of equal items.
fn collapse(numbers: &mut Vec<f64>, length: usize) {
    if numbers.chunks_exact(length).all(|item| *item == numbers[..length]) {
        numbers.truncate(length);
        numbers.shrink_to_fit();
    }
}

/// Where all of a table's entries are large, takes the smallest in size off each, so that other factors can still tell
/// them apart. Gives the sum of what was taken.
pub(super) fn take_off_large_offsets(ln_tables: &mut [f64], entries: usize) -> f64 {
    let mut total = 0.0;
    for table in ln_tables.chunks_exact_mut(entries).filter(|table| table[0].abs() > LARGE_COST) {
        let offset = table.iter().copied().min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        if offset.is_finite() && offset.abs() > LARGE_COST {
            table.iter_mut().for_each(|ln| *ln -= offset);
            total += offset;
        }
    }
    total
}

/// Rules out the states that an element's finding denies, or weighs them by its likelihood.
pub(super) fn add_findings(query: &Query<'_>, at @ (variable, element): Element, energies: &mut [f64]) {
    if let Some(state) = query.state(variable, element) {
        let known = energies[state];
        energies.fill(f64::INFINITY);
        energies[state] = known;
    } else if let Some(weights) = query.weights(at) {
        energies.iter_mut().zip(weights).for_each(|(energy, weight)| *energy -= weight.ln());
    }
}

impl Sites {
    /// Whether `Expansion` takes every pair. A large field is not read, but judged by its families.
    pub fn is_metric(&self, query: &Query<'_>) -> bool {
        const FEW_BYTES: f64 = 4e6;
        if self.bytes(query, Footprint::of_messages(self.k)) <= FEW_BYTES {
            return self.field(query).is_ok_and(|field| field.violation().is_none());
        }
        let mut pairs = self.factors.iter().filter(|factor| factor.is_pair());
        pairs.all(|pair| query.model.slot_of(pair.view.factor).layout.family.is_smoothing())
    }

    pub fn field(&self, query: &Query<'_>) -> Result<Field, Error> {
        let mut field = self.unsealed_field(query)?;
        field.seal()?;
        Ok(field)
    }

    /// The same, before its energies are known to be in range.
    pub fn unsealed_field(&self, query: &Query<'_>) -> Result<Field, Error> {
        Self::check_arrows(query)?;
        let k = self.k;
        let private_bytes = self.private_bytes(query);
        check_bytes(private_bytes, query.distribution.budget)?;
        let mut field = Field::new(self.count, k, query.distribution.budget - private_bytes as u64)?;
        self.add_private_messages(query, &mut field)?;
        self.factors.iter().try_for_each(|factor| self.add(query, factor, &mut field))?;
        // Findings rule states out or weigh them, and the states that pad a row are ruled out too.
        for (variable, first) in self.variables() {
            let card = query.card(variable);
            if card == k && !query.is_informed(variable) {
                continue;
            }
            for (element, row) in
                field.unary[first * k..].chunks_exact_mut(k).take(query.elements(variable)).enumerate()
            {
                let (states, padding) = row.split_at_mut(card);
                add_findings(query, (variable, element), states);
                padding.fill(f64::INFINITY);
            }
        }
        Ok(field)
    }

    /// The sites of each pair of an edge set, if a factor is the same clique between the ends of them all.
    fn pairs_of_one_table(&self, query: &Query<'_>, factor: &SiteFactor) -> Option<Vec<[usize; 2]>> {
        let declared = &query.model.ir().factors[factor.view.factor];
        let (&[Index::End(set, first_end)], &[Index::End(_, second_end)]) =
            (declared.repeat.access(0), declared.repeat.access(1))
        else {
            return None;
        };
        let is_plain = declared.child().is_none() && declared.scope.len() == 2 && declared.repeat.axes.len() == 1;
        if !(is_plain && factor.is_pair() && factor.view.is_constant(query)) {
            return None;
        }
        let [first, second] = [0, 1].map(|at| self.first_site(declared.scope[at]));
        let pairs: Vec<_> =
            query.case.edges[set].iter().map(|ends| [first + ends[first_end], second + ends[second_end]]).collect();
        (!pairs.is_empty() && pairs.iter().all(|[a, b]| a != b)).then_some(pairs)
    }

    /// Adds a factor's energies: to the constant, to the rows of its sites, or as a bond.
    fn add(&self, query: &Query<'_>, factor: &SiteFactor, field: &mut Field) -> Result<(), Error> {
        let k = self.k;
        let family = query.model.slot_of(factor.view.factor).layout.family;
        let is_constant = factor.view.is_constant(query);
        // A smoothing pair is a weight and a cap on `distances`, and needs no table of its own.
        let is_smoothing = family.is_smoothing();
        let table_entries = if factor.is_pair() && !is_smoothing { k * k } else { 0 };
        let cards = [factor.card(query, 0), factor.card(query, 1)];
        let mut bond = Bond { factor: factor.view.factor, cards, ..Bond::default() };
        let mut caps = Vec::new();
        let mut ln = Vec::new();
        let mut scratch = Scratch::default();
        let mut checked = 0;
        // The pairs of an edge set or of indices come one at a time, and become strips when all are known.
        let accesses = &query.model.ir().factors[factor.view.factor].repeat.accesses;
        let is_listed = accesses.iter().flatten().any(|index| matches!(index, Index::End(..) | Index::Lookup(_)));
        let mut listed = Vec::new();
        let mut add_run = |view: &FactorView, run: Run<'_>, ends: Ends| {
            let mut read = run;
            if let Ends::Two { firsts, strides } = ends {
                if is_constant {
                    // Only the very first instance is read.
                    read.count = usize::from(bond.strips.is_empty() && listed.is_empty());
                }
                if is_listed {
                    listed.push(firsts);
                } else {
                    bond.push(run.count, firsts, strides);
                }
            }
            let strips = bond.strips.len() + listed.len();
            let bytes = 8 * (bond.tables.len() + read.count * table_entries + 2 * caps.len()) + 48 * strips;
            if bytes > checked {
                checked = bytes + bytes / 4;
                field.check_room(bytes as f64)?;
            }
            if is_smoothing && let Ends::Two { .. } = ends {
                return view.for_each_block(query, read, &mut scratch.place, |_, _, _, block| {
                    let (weight, cap) =
                        if family == Family::Potts { (block[0] * block[1], 1.0) } else { (block[0], block[1]) };
                    bond.weights.push(weight);
                    caps.push(cap.min(k as f64));
                    block[0] >= 0.0 && weight.is_finite() && cap >= 0.0
                });
            }
            ln.resize(read.count * view.entries, 0.0);
            view.ln_tables(query, read, &mut ln, &mut scratch)?;
            if let Ends::One { .. } = ends {
                field.constant -= take_off_large_offsets(&mut ln, view.entries);
            }
            let tables = ln.chunks_exact(view.entries);
            match ends {
                Ends::None => field.constant -= ln.iter().sum::<f64>(),
                Ends::One { first, stride: 1 } if view.entries == k => {
                    field.unary[first * k..].iter_mut().zip(&ln).for_each(|(energy, ln)| *energy -= ln);
                }
                Ends::One { first, stride } => tables.enumerate().for_each(|(index, table)| {
                    let row = &mut field.unary[(first + index * stride) * k..];
                    row.iter_mut().zip(table).for_each(|(energy, ln)| *energy -= ln);
                }),
                Ends::Two { .. } if view.entries == k * k => bond.tables.extend(ln.iter().map(|ln| -ln)),
                Ends::Two { .. } => {
                    let [rows, columns] = bond.cards;
                    let entry = |table: &[f64], i: usize, j: usize| {
                        if i < rows && j < columns { -table[i * columns + j] } else { 0.0 }
                    };
                    bond.tables.extend(tables.flat_map(|table| (0..k * k).map(move |at| entry(table, at / k, at % k))));
                }
            }
            Ok(())
        };
        if let Some(pairs) = self.pairs_of_one_table(query, factor) {
            let at = vec![0; query.plates.lengths.len()];
            let mut elements = Vec::new();
            query.plates.instance(&query.model.ir().factors[factor.view.factor], &at, &mut elements);
            let first = Run { at: &at, elements: &elements, skip: 0, count: 1 };
            add_run(&factor.view, first, Ends::Two { firsts: pairs[0], strides: [0, 0] })?;
            field.check_room(48.0 * pairs.len() as f64)?;
            listed = pairs;
        } else {
            self.for_each_run(query, factor, add_run)?;
        }
        if factor.is_pair() {
            collapse(&mut caps, 1);
            field.check_room(8.0 * caps.len().max(1) as f64 * (k * k) as f64)?;
            bond.tables.extend(caps.iter().flat_map(|&cap| distances(k, cap)));
            bond.cap = match caps[..] {
                [cap] if bond.weights.iter().all(|&weight| weight >= 0.0) => Some(cap),
                _ => None,
            };
            bond.weights.resize(bond.weights.len().max(1), 1.0);
            bond.tables.resize(bond.tables.len().max(k * k), 0.0);
            collapse(&mut bond.weights, 1);
            collapse(&mut bond.tables, k * k);
            if is_listed {
                bond.join(&listed, k);
            }
            field.constant += bond.find_distances(k);
            collapse(&mut bond.weights, 1);
            field.bonds.push(bond);
        }
        Ok(())
    }
}
