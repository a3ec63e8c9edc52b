//! The mean and the variance that each real coordinate is taken to have, before anything is learned.
//!
//! An observed one has those of the data. A hidden one that a child reads through a written weight is *anchored*, and
//! takes its scale from that child. Any other can be rescaled freely, so it has mean 0, and the variance of its written
//! noise or else a typical one.

use gpm_core::ir::{FactorId, SlotId, VariableId};

use super::free_values::Unknowns;
use super::quasi_newton::Variances;
use super::summary::DataSummary;
use crate::family::{CoordinateScale, Dimensions};
use crate::model::SizedModel;

#[derive(Default)]
pub struct Scales {
    /// For each variable and coordinate.
    variables: Vec<Vec<CoordinateScale>>,
    /// For each variable and coordinate, whether its scale comes from the data.
    is_anchored: Vec<Vec<bool>>,
    /// For each place of a param that stands for a variance.
    pub params: Vec<(usize, Variances)>,
    typical_variance: f64,
}

/// The first set of a conditional normal or Student's t.
#[derive(Clone, Copy)]
pub struct LinearSet {
    pub factor: FactorId,
    /// Where it starts among the values.
    pub start: usize,
    pub dimensions: Dimensions,
    is_diagonal: bool,
}

impl LinearSet {
    pub fn of(model: &SizedModel, factor: FactorId) -> Option<Self> {
        use gpm_core::ir::Family::{DiagonalNormal, Normal, StudentT};
        let slot = model.slot_of(factor);
        let dimensions = slot.sets.as_ref()?.dimensions;
        let family = slot.layout.family;
        let set = Self { factor, start: slot.layout.range.start, dimensions, is_diagonal: family == DiagonalNormal };
        matches!(family, Normal | DiagonalNormal | StudentT).then_some(set)
    }

    /// All the sets of a factor. There are none unless it is of such a family.
    pub fn all_of(model: &SizedModel, factor: FactorId) -> impl Iterator<Item = Self> {
        Self::of(model, factor).into_iter().flat_map(|first| first.siblings(model))
    }

    /// All the sets of its slot.
    pub fn siblings(self, model: &SizedModel) -> impl Iterator<Item = Self> + use<> {
        let layout = &model.slot_of(self.factor).layout;
        layout.range.clone().step_by(layout.block_len).map(move |start| Self { start, ..self })
    }

    pub fn mean(self, output: usize) -> usize {
        self.start + output
    }

    pub fn weight(self, output: usize, input: usize) -> usize {
        self.start + self.dimensions.outputs + output * self.dimensions.inputs + input
    }

    pub fn weights(self) -> std::ops::Range<usize> {
        self.weight(0, 0)..self.weight(self.dimensions.outputs, 0)
    }

    pub fn cov(self) -> std::ops::Range<usize> {
        self.weights().end..self.variance(self.dimensions.outputs - 1) + 1
    }

    pub fn variance(self, output: usize) -> usize {
        self.weights().end + output * if self.is_diagonal { 1 } else { self.dimensions.outputs + 1 }
    }

    /// The variable and the coordinate of each number of its row.
    pub fn row(self, model: &SizedModel) -> Vec<(VariableId, usize)> {
        row_of(model, self.factor)
    }
}

fn row_of(model: &SizedModel, factor: FactorId) -> Vec<(VariableId, usize)> {
    let variables = model.factors[factor].row.iter().map(|&position| model.ir().factors[factor].scope[position]);
    let reals = variables.filter(|&variable| model.variables[variable].card == 0);
    reals
        .flat_map(|variable| (0..model.variables[variable].width).map(move |coordinate| (variable, coordinate)))
        .collect()
}

/// What a model's written values say.
#[derive(Clone, Copy)]
pub struct Written<'a> {
    pub model: &'a SizedModel,
    pub unknowns: &'a Unknowns,
    /// With those of a typical instance for what is computed.
    pub values: &'a [f64],
}

impl Written<'_> {
    /// `None` if it is learned, or follows from params.
    fn get(&self, place: usize) -> Option<f64> {
        (!self.unknowns.is_free[place] && !self.model.is_derived[place]).then(|| self.values[place])
    }

    fn conditionals(&self, variable: VariableId) -> impl Iterator<Item = LinearSet> {
        self.model.variables[variable].conditionals.iter().filter_map(|&factor| LinearSet::of(self.model, factor))
    }

    /// The least noise of a coordinate, where that is written at every step but perhaps the first.
    fn noise(&self, variable: VariableId, coordinate: usize) -> Option<f64> {
        let later =
            self.conditionals(variable).filter(|set| !super::first_steps::is_first_step(self.model, set.factor));
        let noises: Vec<_> = later.map(|set| self.get(set.variance(coordinate))).collect::<Option<_>>()?;
        noises.into_iter().filter(|&variance| variance > 0.0).reduce(f64::min)
    }

    /// Whether a hidden coordinate could lie anywhere, as a level can. A season or a noise returns to its written mean.
    fn can_hold_offset(&self, variable: VariableId, coordinate: usize) -> bool {
        let returns = |set: LinearSet| {
            let mut persistence = 0.0;
            for (input, parent) in set.row(self.model).into_iter().enumerate().take(set.dimensions.inputs) {
                match self.get(set.weight(coordinate, input)) {
                    Some(weight) if parent == (variable, coordinate) => persistence += weight,
                    Some(weight) if parent.0 == variable || weight == 0.0 => {}
                    _ => return false,
                }
            }
            self.get(set.mean(coordinate)).is_some() && (persistence - 1.0).abs() > 0.1
        };
        let mut later =
            self.conditionals(variable).filter(|set| !super::first_steps::is_first_step(self.model, set.factor));
        !later.any(returns)
    }
}

impl Scales {
    pub fn new(written: Written<'_>, summary: &DataSummary) -> Self {
        let mut scales = Self { typical_variance: summary.typical_variance(), ..Self::default() };
        for (variable, seen) in summary.variables.iter().enumerate() {
            let scale = |(coordinate, of_data): (usize, &Option<super::summary::CoordinateSummary>)| {
                let variance = of_data.map(|seen| seen.variance).filter(|&variance| variance > 0.0);
                let variance =
                    variance.or_else(|| written.noise(variable, coordinate)).unwrap_or(scales.typical_variance);
                let mean = of_data.map_or(0.0, |seen| seen.mean);
                CoordinateScale { variable, coordinate, mean, variance, is_hidden: !seen.has_values }
            };
            let of_variable = seen.coordinates.iter().enumerate().map(scale).collect();
            scales.variables.push(of_variable);
            scales.is_anchored.push(seen.coordinates.iter().map(Option::is_some).collect());
        }
        let sets: Vec<_> =
            (0..written.model.factors.len()).filter_map(|factor| LinearSet::of(written.model, factor)).collect();
        while sets.iter().any(|&set| scales.anchor_parents(written, set)) {}
        scales
    }

    /// Gives whether it anchored any.
    fn anchor_parents(&mut self, written: Written<'_>, set: LinearSet) -> bool {
        let row = set.row(written.model);
        let (parents, children) = row.split_at(set.dimensions.inputs);
        let mut has_anchored = false;
        for (output, &(variable, coordinate)) in children.iter().enumerate() {
            if !self.is_anchored[variable][coordinate] {
                continue;
            }
            let child = self.variables[variable][coordinate];
            let weight = |input: usize| written.get(set.weight(output, input)).unwrap_or(0.0);
            // A learned intercept takes up the child's mean itself.
            let mut unexplained = written.get(set.mean(output)).map_or(0.0, |intercept| {
                let means = parents.iter().map(|&(variable, coordinate)| self.variables[variable][coordinate].mean);
                child.mean - intercept - means.enumerate().map(|(input, mean)| weight(input) * mean).sum::<f64>()
            });
            for (input, &(variable, coordinate)) in parents.iter().enumerate() {
                let variance = child.variance / weight(input).powi(2);
                if self.is_anchored[variable][coordinate] || !variance.is_normal() {
                    continue;
                }
                let parent = &mut self.variables[variable][coordinate];
                parent.variance = variance;
                if written.can_hold_offset(variable, coordinate) {
                    parent.mean = std::mem::take(&mut unexplained) / weight(input);
                }
                self.is_anchored[variable][coordinate] = true;
                has_anchored = true;
            }
        }
        has_anchored
    }

    pub fn is_anchored(&self, variable: VariableId, coordinate: usize) -> bool {
        self.is_anchored[variable][coordinate]
    }

    /// For each real coordinate of a slot's row.
    pub fn of_row(&self, model: &SizedModel, slot: SlotId) -> Vec<CoordinateScale> {
        let row = row_of(model, model.slots[slot].layout.factor).into_iter();
        row.filter_map(|(variable, coordinate)| self.variables[variable].get(coordinate).copied()).collect()
    }

    pub fn of_param(&self, place: usize) -> Variances {
        let found = self.params.iter().find(|&&(of, _)| of == place);
        found.map_or(Variances { floor: 0.0, whole: self.typical_variance }, |&(_, variances)| variances)
    }
}
