//! The inputs of a regression, and whether the rows of a dose cover them.

use gpm_core::Obstacle;
use gpm_core::ir::VariableId;
use gpm_core::wording::Quoted;

use super::columns::{Level, Observations, ReadColumn, level_text};
use super::gram_schmidt::OrthonormalColumns;
use super::strata::{MeanAndVariance, RowGroups};
use crate::Error;
use crate::math::{Ldl, add_scaled, inner};

/// The most numbers in a design, and the most multiplications in one pass of a fit.
const MOST_NUMBERS: f64 = (1_u64 << 27) as f64;
const MOST_WORK: f64 = (1_u64 << 32) as f64;
/// The rows of a dose are refused if the other inputs leave less than this share of an input unexplained in them.
const LEAST_OWN_SHARE: f64 = 1e-10;
/// The share of the table that may lie beyond the range of a dose's rows. A cause that a threshold decides leaves half.
const MOST_EXTRAPOLATED: f64 = 0.4;

/// What one column of a design is made from.
#[derive(Clone, Copy)]
pub enum Regressor {
    Intercept,
    /// In standard deviations from its mean.
    Number(VariableId, MeanAndVariance),
    /// 1 in this state, and otherwise 0.
    Indicator(VariableId, u32),
}

/// A row of inputs for each row of the table: the intercept, the confounders, and last the causes that are numbers.
/// Each confounder is reduced to the part that the earlier inputs do not explain.
pub struct Design {
    pub inputs: Vec<Regressor>,
    values: Vec<f64>,
}

pub fn standardised(number: f64, MeanAndVariance { mean, variance }: MeanAndVariance) -> f64 {
    if variance > 0.0 { (number - mean) / variance.sqrt() } else { 0.0 }
}

/// An input that follows from the others in some rows, given their Σ weight · x xᵀ.
fn dependent_input(products: &[f64], width: usize) -> Option<usize> {
    // Every input has a mean square of 1 in the whole table, as the intercept has in any rows.
    let square_of = |input: usize| products[input * width + input].max(products[0]);
    let (ldl, _) = Ldl::factor(products, width);
    let mut pivots = ldl.order.iter().zip(&ldl.diagonal);
    pivots.find(|&(&input, &own)| own <= LEAST_OWN_SHARE * square_of(input)).map(|(&input, _)| input)
}

impl Regressor {
    /// Its value in each row.
    fn column(self, rows: &Observations) -> Vec<f64> {
        match self {
            Self::Intercept => vec![1.0; rows.len()],
            Self::Number(id, moments) => rows.columns[&id].numbers.iter().map(|&x| standardised(x, moments)).collect(),
            Self::Indicator(id, state) => rows.columns[&id].states.iter().map(|&x| f64::from(x == state)).collect(),
        }
    }
}

pub fn no_overlap(columns: &[&ReadColumn], why: String) -> Error {
    let names = columns.iter().map(|column| column.variable.name.clone()).collect();
    Error::not_identifiable(Obstacle::NoOverlap, names, format!("the table does not identify this effect: {why}"))
}

impl Design {
    /// Confounders that follow from the others are left out. A fit has `outputs` numbers for each row.
    pub fn new(
        rows: &Observations,
        confounders: &[VariableId],
        causes: &[VariableId],
        outputs: usize,
    ) -> Result<Self, Error> {
        let all = RowGroups::new(rows, Vec::new());
        let inputs_of = |&id: &VariableId| match &rows.columns[&id] {
            column if column.is_discrete() => {
                let seen = RowGroups::new(rows, vec![id]).patterns;
                seen[1..].iter().map(|pattern| Regressor::Indicator(id, pattern.states[0])).collect()
            }
            column => vec![Regressor::Number(id, all.moments(&column.numbers, &rows.weights)[0])],
        };
        let mut inputs = vec![Regressor::Intercept];
        inputs.extend(confounders.iter().flat_map(inputs_of));
        let unknowns = ((inputs.len() + causes.len()) * outputs) as f64;
        let count = rows.len() as f64;
        if count * unknowns.max((outputs * outputs) as f64) > MOST_NUMBERS
            || count.max(unknowns) * unknowns * unknowns > MOST_WORK
        {
            let why =
                format!("a regression with {unknowns} coefficients on {count} rows is too large; merge rare states");
            return Err(Error::too_large(why));
        }
        let mut basis = OrthonormalColumns::new(&rows.weights);
        inputs.retain(|input| basis.add(input.column(rows)));
        let mut columns = basis.columns;
        for cause in causes.iter().flat_map(inputs_of) {
            inputs.push(cause);
            columns.push(cause.column(rows));
        }
        let values = (0..rows.len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect();
        Ok(Self { inputs, values })
    }

    pub fn width(&self) -> usize {
        self.inputs.len()
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width()..][..self.width()]
    }

    /// Σ weight · x xᵀ over some rows.
    pub fn products(&self, members: &[usize], weights: &[f64]) -> Vec<f64> {
        let mut products = vec![0.0; self.width() * self.width()];
        for &member in members {
            let inputs = self.row(member);
            for (sums, input) in products.chunks_exact_mut(self.width()).zip(inputs) {
                add_scaled(sums, weights[member] * input, inputs);
            }
        }
        products
    }

    /// Refuses `members` from which a regression could say nothing, or too little, about the other rows. `which` describes
    /// them, as ``rows with `x = 1` ``.
    pub fn check_covers(
        &self,
        rows: &Observations,
        members: &[usize],
        confounders: &[VariableId],
        which: &str,
    ) -> Result<(), Error> {
        for column in confounders.iter().map(|id| &rows.columns[id]).filter(|column| column.is_discrete()) {
            let mut is_covered = vec![false; column.card()];
            members.iter().for_each(|&member| is_covered[column.states[member] as usize] = true);
            if let Some(&state) = column.states.iter().find(|&&state| !is_covered[state as usize]) {
                let finding =
                    format!("{} = {}", column.variable.name, level_text(&column.variable, Level::State(state)));
                return Err(no_overlap(&[column], format!("none of the {which} has `{finding}`. Merge rare states")));
            }
        }
        let products = self.products(members, &rows.weights);
        if let Some(at) = dependent_input(&products, self.width())
            && let Regressor::Number(id, _) | Regressor::Indicator(id, _) = self.inputs[at]
        {
            let column = &rows.columns[&id];
            let name = &column.variable.name;
            let why = format!("in its {which}, `{name}` hardly varies or follows from the other columns");
            return Err(no_overlap(&[column], why));
        }

        let numbers: Vec<_> =
            confounders.iter().map(|id| &rows.columns[id]).filter(|column| !column.is_discrete()).collect();
        let refuse = |columns: &[&ReadColumn], share: f64| {
            let names = Quoted(columns.iter().map(|column| &column.variable.name));
            let why = format!(
                "{:.0}% of it lies beyond the {which} in {names}, where a regression would be a guess. Filter it to where the \
                 doses overlap",
                100.0 * share,
            );
            if share > MOST_EXTRAPOLATED { Err(no_overlap(columns, why)) } else { Ok(()) }
        };
        for &column in &numbers {
            refuse(&[column], share_beyond(&column.numbers, members, &rows.weights))?;
        }
        if numbers.len() > 1 && members.len() < rows.len() {
            // The direction in which the members differ most from the whole table (Fisher's discriminant).
            let mut direction = vec![0.0; self.width()];
            let total: f64 = rows.weights.iter().sum();
            (0..rows.len()).for_each(|row| add_scaled(&mut direction, rows.weights[row] / total, self.row(row)));
            Ldl::factor(&products, self.width()).0.solve(&mut direction);
            let scores: Vec<_> = (0..rows.len()).map(|row| inner(&direction, self.row(row))).collect();
            refuse(&numbers, share_beyond(&scores, members, &rows.weights))?;
        }
        Ok(())
    }
}

/// The least and the greatest number of some rows.
pub fn range_in(numbers: &[f64], members: &[usize]) -> std::ops::RangeInclusive<f64> {
    let of_members = members.iter().map(|&member| numbers[member]);
    of_members.clone().fold(f64::INFINITY, f64::min)..=of_members.fold(f64::NEG_INFINITY, f64::max)
}

/// The share of all rows whose number is outside the members' range, by more than rounding.
fn share_beyond(numbers: &[f64], members: &[usize], weights: &[f64]) -> f64 {
    let (least, greatest) = range_in(numbers, members).into_inner();
    let rounding = 1e-12 * least.abs().max(greatest.abs());
    let beyond = numbers.iter().zip(weights).filter(|(x, _)| !(least - rounding..=greatest + rounding).contains(x));
    beyond.map(|(_, weight)| weight).sum::<f64>() / weights.iter().sum::<f64>()
}
