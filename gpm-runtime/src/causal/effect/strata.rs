//! The conditional frequencies that a formula reads. Only combinations that some row has are stored.

use foldhash::{HashMap, HashMapExt};
use gpm_core::ir::VariableId;

use super::columns::Observations;

/// The weights of some rows.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mass {
    pub weight: f64,
    pub variance_weight: f64,
}

/// The rows that agree on a list of variables.
pub struct RowPattern {
    pub states: Vec<u32>,
    pub mass: Mass,
}

/// Rows, grouped by their states of some variables in the order of first appearance.
pub struct RowGroups {
    pub variables: Vec<VariableId>,
    pub patterns: Vec<RowPattern>,
    /// The pattern of each row.
    pub of_row: Vec<u32>,
    numbers: HashMap<Vec<u32>, u32>,
}

/// The weighted mean and variance of a number in some rows.
#[derive(Debug, Clone, Copy, Default)]
pub struct MeanAndVariance {
    pub mean: f64,
    pub variance: f64,
}

/// Pr(of | given) as the table has it, or the mean of a number for each state of `given`.
pub struct Frequencies {
    pub of: Vec<VariableId>,
    /// By `given`.
    pub strata: RowGroups,
    /// By `given` and then `of`.
    pub entries: RowGroups,
    /// For each stratum, its entries.
    pub entries_of: Vec<Vec<u32>>,
    /// For each stratum, if `of` is the number.
    pub means: Option<Vec<MeanAndVariance>>,
}

impl Mass {
    pub fn of(rows: &Observations, members: &[usize]) -> Self {
        let mut mass = Self::default();
        members.iter().for_each(|&row| mass.add(rows, row));
        mass
    }

    fn add(&mut self, rows: &Observations, row: usize) {
        self.weight += rows.weights[row];
        self.variance_weight += rows.variance_weights[row];
    }

    /// How many rows of equal weight would be as precise (Kish).
    pub fn rows(self) -> f64 {
        self.weight / self.variance_weight * self.weight
    }
}

impl RowGroups {
    pub fn new(rows: &Observations, variables: Vec<VariableId>) -> Self {
        let columns: Vec<_> = variables.iter().map(|id| &rows.columns[id].states).collect();
        let mut grouping = Self { variables, patterns: Vec::new(), of_row: Vec::new(), numbers: HashMap::new() };
        let mut states = Vec::new();
        for row in 0..rows.len() {
            states.clear();
            states.extend(columns.iter().map(|column| column[row]));
            let number = grouping.find(&states).unwrap_or_else(|| {
                grouping.numbers.insert(states.clone(), grouping.patterns.len() as u32);
                grouping.patterns.push(RowPattern { states: states.clone(), mass: Mass::default() });
                grouping.patterns.len() - 1
            });
            grouping.patterns[number].mass.add(rows, row);
            grouping.of_row.push(number as u32);
        }
        grouping
    }

    pub fn find(&self, states: &[u32]) -> Option<usize> {
        self.numbers.get(states).map(|&number| number as usize)
    }

    /// The pattern that agrees with the state of every variable of the graph.
    pub fn find_in(&self, all_states: &[u32]) -> Option<usize> {
        self.find(&self.variables.iter().map(|&variable| all_states[variable]).collect::<Vec<_>>())
    }

    /// Of a number in each pattern's rows.
    pub fn moments(&self, numbers: &[f64], weights: &[f64]) -> Vec<MeanAndVariance> {
        let mut moments = vec![MeanAndVariance::default(); self.patterns.len()];
        let pattern_of = |row: usize| self.of_row[row] as usize;
        let share = |row: usize| weights[row] / self.patterns[pattern_of(row)].mass.weight;
        // Sums start from a pattern's first number, so that equal numbers have a variance of exactly 0.
        let mut firsts = vec![None; self.patterns.len()];
        for (row, &number) in numbers.iter().enumerate() {
            let first = *firsts[pattern_of(row)].get_or_insert(number);
            moments[pattern_of(row)].mean += share(row) * (number - first);
        }
        for (moments, first) in moments.iter_mut().zip(firsts.into_iter().flatten()) {
            moments.mean += first;
        }
        for (row, number) in numbers.iter().enumerate() {
            let moments = &mut moments[pattern_of(row)];
            moments.variance += share(row) * (number - moments.mean).powi(2);
        }
        moments
    }
}

impl Frequencies {
    pub fn new(rows: &Observations, of: &[VariableId], given: &[VariableId]) -> Self {
        let strata = RowGroups::new(rows, given.to_vec());
        let first = &rows.columns[&of[0]];
        let means = (!first.is_discrete()).then(|| strata.moments(&first.numbers, &rows.weights));
        let entries = RowGroups::new(rows, [given, if means.is_some() { &[] } else { of }].concat());
        let mut entries_of = vec![Vec::new(); strata.patterns.len()];
        for (number, entry) in entries.patterns.iter().enumerate() {
            let stratum = strata.find(&entry.states[..given.len()]).expect("the same rows made both");
            entries_of[stratum].push(number as u32);
        }
        Self { of: of.to_vec(), strata, entries, entries_of, means }
    }

    /// An entry's share of its stratum.
    pub fn share(&self, stratum: usize, entry: Option<usize>) -> f64 {
        entry.map_or(0.0, |entry| self.entries.patterns[entry].mass.weight / self.strata.patterns[stratum].mass.weight)
    }
}
