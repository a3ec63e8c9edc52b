//! A table's columns, as the variables of a graph.

use std::collections::BTreeMap;

use gpm_core::causal::CausalQuestion;
use gpm_core::ir::{Kind, Model, States, Variable, VariableId};

use super::column_names::ColumnNames;
use crate::Error;
use crate::data::matching::StateReader;
use crate::data::translation::Translation;
use crate::data::{ColumnKind, Dataset};
use crate::evidence::bins::Tiling;
use crate::evidence::{Column, GAP};

/// The least that a column's numbers may span. Variances are of their squares, divided by weights of up to 1e100.
const LEAST_SPAN: f64 = 1e-100;

/// The value of one variable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Level {
    State(u32),
    Number(f64),
}

/// One variable in each row: `states` if it is discrete, and otherwise `numbers`.
#[derive(Clone)]
pub struct ReadColumn {
    pub variable: Variable,
    pub states: Vec<u32>,
    pub numbers: Vec<f64>,
}

/// The rows that count, in the columns that a graph has.
pub struct Observations {
    pub columns: BTreeMap<VariableId, ReadColumn>,
    /// Variables that have an array in each row.
    pub arrays: Vec<VariableId>,
    /// All above 0.
    pub weights: Vec<f64>,
    /// What each row's squared influence is multiplied by in a variance: its weight, or the square of that.
    pub variance_weights: Vec<f64>,
}

impl ReadColumn {
    /// The model's own type for a variable goes before the table's, unless a number has been binned.
    fn read(table: &Dataset, column: VariableId, declared: &Variable, is_typed: bool) -> Result<Self, Error> {
        let source = &table.schema.model.variables[column];
        let is_numeric = source.states().iter().all(|state| state.to_string().parse::<f64>().is_ok());
        let uses_declared = match declared.kind {
            Kind::Discrete(_) => is_typed && declared.states().count() > 0,
            _ => is_numeric,
        };
        let kind = if uses_declared { &declared.kind } else { &source.kind };
        let variable = Variable::single(declared.name.clone(), kind.clone(), false);
        let misfit = || {
            let name = &declared.name;
            Error::wrong_variable(format!("the column `{name}` has no value that the model's `{name}` can take"))
        };
        let Column { states, reals, .. } =
            Translation::new(table, column, variable.clone()).ok_or_else(misfit)?.all_rows()?;
        Ok(Self { variable, states, numbers: reals })
    }

    /// Numbers that take at most two values become categories, which need no assumption. An outcome's must be 0 and 1.
    fn with_few_numbers_as_states(self, is_outcome: bool) -> Self {
        let mut distinct = if is_outcome { vec![0.0, 1.0] } else { Vec::new() };
        for &number in self.numbers.iter().filter(|number| !number.is_nan()) {
            if !distinct.contains(&number) {
                distinct.push(number);
            }
            if distinct.len() > 2 {
                return self;
            }
        }
        if self.is_discrete() {
            return self;
        }
        distinct.sort_by(f64::total_cmp);
        let state = |number: &f64| distinct.iter().position(|other| other == number).map_or(GAP, |state| state as u32);
        let states = self.numbers.iter().map(state).collect();
        let names = States::Named(distinct.iter().map(f64::to_string).collect());
        Self { variable: Variable::discrete(self.variable.name, names, false), states, numbers: Vec::new() }
    }

    pub fn is_discrete(&self) -> bool {
        self.variable.is_discrete()
    }

    /// The number of its states.
    pub fn card(&self) -> usize {
        self.variable.states().count()
    }

    fn is_gap(&self, row: usize) -> bool {
        if self.is_discrete() { self.states[row] == GAP } else { self.numbers[row].is_nan() }
    }

    pub fn gaps(&self) -> usize {
        (0..self.states.len() + self.numbers.len()).filter(|&row| self.is_gap(row)).count()
    }

    /// Refuses numbers whose differences would vanish when squared.
    pub fn check_span(&self) -> Result<(), Error> {
        let least = self.numbers.iter().copied().fold(f64::INFINITY, f64::min);
        let greatest = self.numbers.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if least < greatest && greatest - least < LEAST_SPAN {
            let name = &self.variable.name;
            return Err(Error::precision(format!(
                "the numbers in `{name}` differ by less than {LEAST_SPAN:e}; rescale them"
            )));
        }
        Ok(())
    }

    fn of_rows(&self, rows: &[usize]) -> Self {
        let states = rows.iter().filter_map(|&row| self.states.get(row).copied()).collect();
        let numbers = rows.iter().filter_map(|&row| self.numbers.get(row).copied()).collect();
        Self { variable: self.variable.clone(), states, numbers }
    }
}

/// The value that some text names. A binned variable takes a number too.
pub fn level_of(variable: &Variable, text: &str) -> Result<Level, Error> {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    if !variable.is_discrete() {
        let why = || Error::value(format!("`{}` takes numbers, not `{text}`", variable.name));
        return number.map(Level::Number).ok_or_else(why);
    }
    let reader = StateReader::new(variable);
    let as_digit = || reader.read(["0", "1"][["false", "true"].iter().position(|word| *word == text)?]);
    let as_bin = || Some(Tiling::of(variable)?.state_of(number?)).filter(|&bin| bin != GAP);
    let state = reader.read(text).or_else(as_digit).or_else(as_bin);
    state.map(Level::State).ok_or_else(|| Error::unknown_state(variable, text))
}

pub fn level_text(variable: &Variable, level: Level) -> String {
    match level {
        Level::State(state) => variable.states().name(state as usize).to_string(),
        Level::Number(number) => number.to_string(),
    }
}

impl Observations {
    /// The columns of the variables that are `wanted`. One that the question names must have values.
    pub fn read(
        table: &Dataset,
        model: &Model,
        question: &CausalQuestion,
        is_wanted: &dyn Fn(VariableId) -> bool,
        keeps_rows_whole: bool,
    ) -> Result<Self, Error> {
        let mut weights = table.weights().map_or_else(|| vec![1.0; table.len()], <[f64]>::to_vec);
        let rows: Vec<_> = (0..table.len()).filter(|&row| weights[row] > 0.0).collect();
        weights.retain(|&weight| weight > 0.0);
        if rows.is_empty() {
            return Err(Error::missing("the table has no rows, or none with a weight"));
        } else if weights.iter().any(|weight| !(1e-100..=1e100).contains(weight)) {
            return Err(Error::value("an effect needs each weight to be 0, or from 1e-100 to 1e100"));
        }
        let variance_weights = weights.iter().map(|&w| if keeps_rows_whole { w * w } else { w }).collect();
        let mut read = Self { columns: BTreeMap::new(), arrays: Vec::new(), weights, variance_weights };

        let names = ColumnNames::new(table, model);
        let asked = question.variables();
        for (id, declared) in model.variables.iter().enumerate().filter(|&(id, _)| is_wanted(id)) {
            let name = &declared.name;
            let Some(column) = names.find(name)?.filter(|&column| !table.is_hidden(column)) else {
                if asked.contains(&id) {
                    return Err(names.refusal(name));
                }
                continue;
            };
            let is_array = table.kind(table.schema.model.name_of(column))? == ColumnKind::Array;
            match ReadColumn::read(table, column, declared, !model.factors.is_empty()) {
                Ok(measured) if measured.states.len() + measured.numbers.len() == table.len() => {
                    let measured = measured.of_rows(&rows).with_few_numbers_as_states(question.outcomes.contains(&id));
                    read.columns.insert(id, measured);
                }
                Err(error) if !is_array => return Err(error),
                _ if asked.contains(&id) => {
                    return Err(Error::unsupported(format!(
                        "`{name}` is an array, and an effect is among single values"
                    )));
                }
                _ => read.arrays.push(id),
            }
        }
        Ok(read)
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// These columns, in the rows that pass a test.
    pub fn subset(&self, variables: &[VariableId], keeps: &dyn Fn(usize) -> bool) -> Self {
        let rows: Vec<_> = (0..self.len()).filter(|&row| keeps(row)).collect();
        let pick = |numbers: &[f64]| rows.iter().map(|&row| numbers[row]).collect();
        Self {
            columns: variables.iter().map(|&id| (id, self.columns[&id].of_rows(&rows))).collect(),
            arrays: Vec::new(),
            weights: pick(&self.weights),
            variance_weights: pick(&self.variance_weights),
        }
    }

    /// These columns, in the rows that have no gap in them.
    pub fn complete(&self, variables: &[VariableId]) -> Self {
        let columns: Vec<_> = variables.iter().map(|id| &self.columns[id]).collect();
        self.subset(variables, &|row| columns.iter().all(|column| !column.is_gap(row)))
    }
}
