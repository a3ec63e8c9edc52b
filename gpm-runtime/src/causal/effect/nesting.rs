//! A formula's sums, nested so that each runs over only the states that the table has.
//!
//! `Σ_{a,b} Pr(a) Pr(b | a) f` becomes `Σ_a Pr(a) Σ_b Pr(b | a) f`. Each probability *drives* its sum: it lists the states
//! that its stratum has rows for. So the work follows the rows, and not the product of the columns' states.

use std::collections::BTreeSet;

use gpm_core::causal::{Formula, Multiplicand};
use gpm_core::ir::VariableId;

use super::columns::Observations;
use super::strata::Frequencies;

/// A position in [`Nesting::parts`].
pub type PartId = usize;

/// What a sum runs over.
pub enum SumRange {
    /// The entries of one of the [`Nesting::frequencies`], which set these variables.
    Entries { frequencies: usize, variables: Vec<VariableId> },
    /// Every state of a variable that no probability drives.
    States { variable: VariableId, count: usize },
}

pub enum NestedPart {
    /// One of the [`Nesting::frequencies`].
    Frequency(usize),
    Product {
        numerator: Vec<PartId>,
        denominator: Vec<PartId>,
    },
    /// Its value depends on the `free` variables alone.
    Sum {
        range: SumRange,
        body: PartId,
        free: Vec<VariableId>,
    },
}

#[derive(Default)]
pub struct Nesting {
    pub frequencies: Vec<Frequencies>,
    /// The last is the whole formula.
    pub parts: Vec<NestedPart>,
}

impl Nesting {
    pub fn new(formula: &Formula, rows: &Observations) -> Self {
        let mut nesting = Self::default();
        nesting.product(formula, &[], rows);
        nesting
    }

    fn push(&mut self, part: NestedPart) -> PartId {
        self.parts.push(part);
        self.parts.len() - 1
    }

    fn frequencies(&mut self, of: &[VariableId], given: &[VariableId], rows: &Observations) -> usize {
        let is_same = |known: &Frequencies| known.of == of && known.strata.variables == given;
        self.frequencies.iter().position(is_same).unwrap_or_else(|| {
            self.frequencies.push(Frequencies::new(rows, of, given));
            self.frequencies.len() - 1
        })
    }

    /// A formula, summed over some `unset` variables.
    fn product(&mut self, formula: &Formula, unset: &[VariableId], rows: &Observations) -> PartId {
        let is_ready = |part: &Multiplicand| part.variables().iter().all(|variable| !unset.contains(variable));
        let mut rest = formula.clone();
        let [mut numerator, denominator] = [&mut rest.numerator, &mut rest.denominator].map(|parts| {
            let ready = parts.extract_if(.., |part| is_ready(part));
            ready.map(|part| self.multiplicand(&part, rows)).collect::<Vec<_>>()
        });
        if !unset.is_empty() {
            numerator.push(self.sum(&rest, unset, rows));
        }
        self.push(NestedPart::Product { numerator, denominator })
    }

    fn multiplicand(&mut self, part: &Multiplicand, rows: &Observations) -> PartId {
        match part {
            Multiplicand::Probability { of, given } => {
                let frequencies = self.frequencies(of, given, rows);
                self.push(NestedPart::Frequency(frequencies))
            }
            Multiplicand::Sum { over, body } => self.product(body, over, rows),
        }
    }

    fn sum(&mut self, formula: &Formula, unset: &[VariableId], rows: &Observations) -> PartId {
        let is_unset = |variable: &VariableId| unset.contains(variable);
        let scopes: Vec<_> = formula.parts().map(Multiplicand::variables).collect();
        // A driver is better, the fewer variables the rest of the sum then depends on.
        let carried = |set: &[VariableId]| {
            let is_open = |variable: &VariableId| is_unset(variable) && !set.contains(variable);
            let waiting = scopes.iter().filter(|scope| scope.iter().any(is_open));
            waiting.flatten().filter(|variable| !is_open(variable)).collect::<BTreeSet<_>>().len()
        };
        let drivers = formula.numerator.iter().filter_map(|part| match part {
            Multiplicand::Probability { of, given } if !given.iter().any(is_unset) => Some((of, given)),
            _ => None,
        });
        let (range, set) = match drivers.min_by_key(|(of, _)| carried(of)) {
            Some((of, given)) => {
                let variables: Vec<_> = of.iter().copied().filter(is_unset).collect();
                let frequencies = self.frequencies(of, given, rows);
                (SumRange::Entries { frequencies, variables: variables.clone() }, variables)
            }
            None => (SumRange::States { variable: unset[0], count: rows.columns[&unset[0]].card() }, vec![unset[0]]),
        };
        let still_unset: Vec<_> = unset.iter().copied().filter(|variable| !set.contains(variable)).collect();
        let body = self.product(formula, &still_unset, rows);
        let free = formula.variables().into_iter().filter(|variable| !is_unset(variable)).collect();
        self.push(NestedPart::Sum { range, body, free })
    }
}
