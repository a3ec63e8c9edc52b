//! A formula's value on the table, and its derivative by each frequency (reverse-mode differentiation).
//!
//! A stratum without rows has no frequencies. That does no harm where it is multiplied by 0, and leaves the formula
//! without a value anywhere else.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use gpm_core::ir::VariableId;

use super::nesting::{NestedPart, Nesting, PartId, SumRange};
use crate::Error;

/// The most terms that one evaluation goes through.
const MOST_STEPS: usize = 1 << 24;

/// One number that the table gives: a stratum's mean, or an entry's share of its stratum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableStatistic {
    pub frequencies: usize,
    pub stratum: usize,
    /// `None` for a mean, or for an outcome that no row of the stratum has.
    pub entry: Option<usize>,
}

impl TableStatistic {
    /// Bounds on those of one of the frequencies.
    pub fn all_of(frequencies: usize) -> std::ops::Range<Self> {
        let first = |frequencies| Self { frequencies, stratum: 0, entry: None };
        first(frequencies)..first(frequencies + 1)
    }
}

/// The derivative of an estimate by each statistic.
pub type Sensitivities = BTreeMap<TableStatistic, f64>;

/// States that the formula needs rows for.
pub type Shortage = Vec<(VariableId, u32)>;

/// What a part of the formula comes to.
#[derive(Clone, Copy)]
pub enum PartValue {
    Zero,
    /// That of a position on the tape.
    At(usize),
    /// None, for want of one of the [`FormulaRun::shortages`].
    Lacking(usize),
}

enum TapeStep {
    One,
    Read(TableStatistic),
    Add(usize, usize),
    Multiply(usize, usize),
    Divide(usize, usize),
}

pub struct FormulaRun<'a> {
    nesting: &'a Nesting,
    outcomes: &'a [VariableId],
    /// The state of each variable of the graph that has one.
    states: Vec<u32>,
    /// Whether each mean counts as 1, which gives the total probability.
    pub is_totalling: bool,
    tape: Vec<TapeStep>,
    pub numbers: Vec<f64>,
    pub shortages: Vec<Shortage>,
    sums: HashMap<(PartId, Vec<u32>), PartValue>,
    steps: usize,
}

impl<'a> FormulaRun<'a> {
    pub fn new(nesting: &'a Nesting, outcomes: &'a [VariableId], states: Vec<u32>) -> Self {
        Self {
            nesting,
            outcomes,
            states,
            is_totalling: false,
            tape: vec![TapeStep::One],
            numbers: vec![1.0],
            shortages: Vec::new(),
            sums: HashMap::new(),
            steps: 0,
        }
    }

    /// Of the whole formula.
    pub fn run(&mut self) -> Result<PartValue, Error> {
        self.part(self.nesting.parts.len() - 1)
    }

    fn record(&mut self, step: TapeStep, number: f64) -> usize {
        self.tape.push(step);
        self.numbers.push(number);
        self.tape.len() - 1
    }

    fn lacking(&mut self, variables: &[VariableId]) -> PartValue {
        self.shortages.push(variables.iter().map(|&variable| (variable, self.states[variable])).collect());
        PartValue::Lacking(self.shortages.len() - 1)
    }

    fn part(&mut self, id: PartId) -> Result<PartValue, Error> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            let why = format!("the formula of this effect has over {MOST_STEPS} terms on this table; set fewer causes");
            return Err(Error::too_large(why));
        }
        match &self.nesting.parts[id] {
            &NestedPart::Frequency(frequencies) => Ok(self.frequency(frequencies)),
            NestedPart::Product { numerator, denominator } => self.ratio(numerator, denominator),
            NestedPart::Sum { range, body, free } => {
                let key = (id, free.iter().map(|&variable| self.states[variable]).collect());
                if let Some(&known) = self.sums.get(&key) {
                    return Ok(known);
                }
                // Inside a sum its variables are not those of the same name outside.
                let outside = self.states.clone();
                let sum = self.sum(range, *body)?;
                self.states = outside;
                self.sums.insert(key, sum);
                Ok(sum)
            }
        }
    }

    fn frequency(&mut self, id: usize) -> PartValue {
        let frequencies = &self.nesting.frequencies[id];
        let Some(stratum) = frequencies.strata.find_in(&self.states) else {
            return self.lacking(&frequencies.strata.variables);
        };
        let (entry, number) = match &frequencies.means {
            Some(_) if self.is_totalling => return PartValue::At(0),
            Some(means) => (None, means[stratum].mean),
            None => {
                let entry = frequencies.entries.find_in(&self.states);
                // An outcome that was never seen stays on the tape, since it may still happen.
                if entry.is_none() && !frequencies.of.iter().any(|variable| self.outcomes.contains(variable)) {
                    return PartValue::Zero;
                }
                (entry, frequencies.share(stratum, entry))
            }
        };
        PartValue::At(self.record(TapeStep::Read(TableStatistic { frequencies: id, stratum, entry }), number))
    }

    fn product(&mut self, parts: &[PartId]) -> Result<PartValue, Error> {
        let mut product = 0;
        let mut lacking = None;
        for &part in parts {
            match self.part(part)? {
                PartValue::Zero => return Ok(PartValue::Zero),
                PartValue::Lacking(shortage) => lacking = lacking.or(Some(shortage)),
                PartValue::At(at) if product == 0 => product = at,
                PartValue::At(at) => {
                    product = self.record(TapeStep::Multiply(product, at), self.numbers[product] * self.numbers[at]);
                }
            }
        }
        Ok(match lacking {
            None => PartValue::At(product),
            Some(_) if self.numbers[product] == 0.0 => PartValue::Zero,
            Some(shortage) => PartValue::Lacking(shortage),
        })
    }

    fn ratio(&mut self, numerator: &[PartId], denominator: &[PartId]) -> Result<PartValue, Error> {
        let mut ratio = self.product(numerator)?;
        for &divisor in denominator {
            ratio = match (ratio, self.part(divisor)?) {
                (_, lacking @ PartValue::Lacking(_)) => return Ok(lacking),
                (PartValue::At(above), PartValue::At(below)) if self.numbers[below] > 0.0 => PartValue::At(
                    self.record(TapeStep::Divide(above, below), self.numbers[above] / self.numbers[below]),
                ),
                (_, PartValue::At(below)) if self.numbers[below] > 0.0 => ratio,
                _ => return Ok(self.lacking(&self.variables_of(divisor))),
            };
        }
        Ok(ratio)
    }

    /// Those that a part depends on.
    fn variables_of(&self, id: PartId) -> Vec<VariableId> {
        match &self.nesting.parts[id] {
            &NestedPart::Frequency(frequencies) => self.nesting.frequencies[frequencies].entries.variables.clone(),
            NestedPart::Product { numerator, .. } => {
                numerator.iter().flat_map(|&part| self.variables_of(part)).collect()
            }
            NestedPart::Sum { free, .. } => free.clone(),
        }
    }

    fn sum(&mut self, range: &SumRange, body: PartId) -> Result<PartValue, Error> {
        let mut sum = PartValue::Zero;
        match range {
            &SumRange::States { variable, count } => {
                for state in 0..count {
                    self.states[variable] = state as u32;
                    sum = self.add(sum, body)?;
                }
            }
            SumRange::Entries { frequencies, variables } => {
                let frequencies = &self.nesting.frequencies[*frequencies];
                let Some(stratum) = frequencies.strata.find_in(&self.states) else {
                    return Ok(self.lacking(&frequencies.strata.variables));
                };
                for &entry in &frequencies.entries_of[stratum] {
                    let states = &frequencies.entries.patterns[entry as usize].states;
                    let mut agrees = true;
                    for (&variable, &state) in frequencies.entries.variables.iter().zip(states) {
                        if variables.contains(&variable) {
                            self.states[variable] = state;
                        }
                        agrees &= self.states[variable] == state;
                    }
                    if agrees {
                        sum = self.add(sum, body)?;
                    }
                    if let PartValue::Lacking(_) = sum {
                        break;
                    }
                }
            }
        }
        Ok(sum)
    }

    fn add(&mut self, sum: PartValue, body: PartId) -> Result<PartValue, Error> {
        if let PartValue::Lacking(_) = sum {
            return Ok(sum);
        }
        Ok(match (sum, self.part(body)?) {
            (_, PartValue::Zero) => sum,
            (PartValue::At(a), PartValue::At(b)) => {
                PartValue::At(self.record(TapeStep::Add(a, b), self.numbers[a] + self.numbers[b]))
            }
            (_, term) => term,
        })
    }

    /// Adds the derivatives of a position on the tape.
    pub fn differentiate(&self, result: usize, sensitivities: &mut Sensitivities) {
        let mut derivatives = vec![0.0; result + 1];
        derivatives[result] = 1.0;
        for at in (0..=result).rev() {
            let derivative = derivatives[at];
            match self.tape[at] {
                _ if derivative == 0.0 => {}
                TapeStep::One => {}
                TapeStep::Read(statistic) => *sensitivities.entry(statistic).or_default() += derivative,
                TapeStep::Add(a, b) => {
                    derivatives[a] += derivative;
                    derivatives[b] += derivative;
                }
                TapeStep::Multiply(a, b) => {
                    derivatives[a] += derivative * self.numbers[b];
                    derivatives[b] += derivative * self.numbers[a];
                }
                TapeStep::Divide(a, b) => {
                    derivatives[a] += derivative / self.numbers[b];
                    derivatives[b] -= derivative * self.numbers[at] / self.numbers[b];
                }
            }
        }
    }
}
