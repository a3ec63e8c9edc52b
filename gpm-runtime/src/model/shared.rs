//! `param`s: named unknowns that any value of a declaration may mention.
//!
//! They lie in the flat list of values, after all the slots. A field or a table that mentions one is *derived*: it is stored
//! in its slot as any other is, and [`SizedModel::derive`] writes it anew from the params. If it also mentions a given or an
//! index, it is computed for each instance instead.

use std::ops::Range;

use gpm_core::ir::{Extent, SlotId};
use gpm_core::limits;
use gpm_core::row::{Fault, check_probability, check_weight};
use ndarray::ArrayView2;

use super::{MOST_COORDINATES, SizedModel, Writer};
use crate::Error;
use crate::math::Ldl;
use crate::plain::cursor::{BLANK, is_blank};

/// The type of a param, as it is declared.
#[derive(Debug, Clone, Copy)]
pub enum ParamType {
    /// `f64`
    Real,
    /// `[f64; length]`
    Vector(Extent),
    /// `Positive`
    Positive,
    /// `Probability`
    Probability,
    /// `Covariance<side>`
    Covariance(Extent),
}

/// What a declaration says of its params.
#[derive(Debug, Clone, Copy)]
pub struct DeclaredParams {
    /// The name and the type of each.
    pub list: &'static [(&'static str, ParamType)],
    /// Writes the derived values.
    pub derive: fn(ParamValues<'_>, &mut Writer<'_>),
    /// The slots whose values for each instance mention a param.
    pub computing_slots: &'static [SlotId],
}

impl DeclaredParams {
    /// Of a model that has none.
    pub const NONE: Self = Self { list: &[], derive: |_, _| {}, computing_slots: &[] };
}

/// Which values a param may take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ParamKind {
    /// Any finite numbers: one, or the coordinates of a vector.
    Real,
    /// Not negative. A fit may end at 0.
    Positive,
    /// From 0 to 1.
    Probability,
    /// A symmetric, positive semi-definite matrix, row by row.
    Covariance { side: usize },
}

/// A param with its sizes filled in.
#[derive(Debug, Clone)]
pub struct ParamForm {
    pub name: &'static str,
    pub kind: ParamKind,
    /// Its place in the flat list of values.
    pub range: Range<usize>,
}

impl ParamForm {
    fn new(name: &'static str, declared: ParamType, start: usize, sizes: &[usize]) -> Result<Self, Error> {
        let count = |extent: Extent| match extent {
            Extent::Fixed(count) => count,
            Extent::Size(size) => sizes[size],
        };
        let (kind, coordinates) = match declared {
            ParamType::Real => (ParamKind::Real, 1),
            ParamType::Vector(length) => (ParamKind::Real, count(length)),
            ParamType::Positive => (ParamKind::Positive, 1),
            ParamType::Probability => (ParamKind::Probability, 1),
            ParamType::Covariance(side) => (ParamKind::Covariance { side: count(side) }, count(side)),
        };
        if !(1..=MOST_COORDINATES).contains(&coordinates) {
            let complaint = format!("the param `{name}` must have from 1 to {MOST_COORDINATES} coordinates");
            return Err(Error::bad_size(complaint));
        }
        let length = if let ParamKind::Covariance { side } = kind { side * side } else { coordinates };
        if start + length > limits::PARAMETERS {
            let complaint = format!("`{name}` takes the model past the limit of {} parameters", limits::PARAMETERS);
            return Err(Error::too_large(complaint));
        }
        Ok(Self { name, kind, range: start..start + length })
    }

    /// Says why its numbers are not of its type.
    fn check(&self, numbers: &[f64]) -> Result<(), String> {
        if let Some(&number) = numbers.iter().find(|number| !number.is_finite()) {
            return Err(Fault::NotFinite(number).to_string());
        }
        match self.kind {
            ParamKind::Real => Ok(()),
            ParamKind::Positive => check_weight(numbers[0]).map_err(|fault| fault.to_string()),
            ParamKind::Probability => check_probability(numbers[0]).map_err(|fault| fault.to_string()),
            ParamKind::Covariance { side } => {
                Ldl::of(numbers, side).map(drop).map_err(|why| format!("the matrix {why}"))
            }
        }
    }

    /// Gives a guess for each of its numbers that is NaN.
    pub(super) fn fill(&self, guess: Guess, values: &mut [f64]) {
        let numbers = values[self.range.clone()].iter_mut().enumerate();
        for (position, number) in numbers.filter(|(_, number)| number.is_nan()) {
            *number = match self.kind {
                ParamKind::Real => guess.real,
                ParamKind::Positive => guess.positive,
                ParamKind::Probability => guess.probability,
                ParamKind::Covariance { side } if position.is_multiple_of(side + 1) => guess.positive,
                ParamKind::Covariance { .. } => 0.0,
            };
        }
    }
}

/// A value for each kind of param, until something better is known.
#[derive(Debug, Clone, Copy)]
pub(super) struct Guess {
    real: f64,
    positive: f64,
    probability: f64,
}

impl Guess {
    pub const NEUTRAL: Self = Self { real: 0.0, positive: 1.0, probability: 0.5 };

    /// For values that the neutral guess makes invalid, such as `[p, q, r, _]` or `1 / scale`.
    pub const OTHERS: [Self; 5] = [
        Self { real: 0.0, positive: 1.0, probability: 0.1 },
        Self { real: 0.1, positive: 0.1, probability: 0.1 },
        Self { real: 1.0, positive: 1.0, probability: 0.5 },
        Self { real: 0.001, positive: 0.001, probability: 0.001 },
        Self { real: 10.0, positive: 10.0, probability: 0.9 },
    ];
}

/// What a declaration's code reads its params from.
#[derive(Debug, Clone, Copy)]
pub struct ParamValues<'a> {
    forms: &'a [ParamForm],
    values: &'a [f64],
}

impl<'a> ParamValues<'a> {
    /// Among all the `values` of a model.
    #[inline]
    pub(crate) fn new(model: &'a SizedModel, values: &'a [f64]) -> Self {
        Self { forms: &model.params, values }
    }

    /// An `f64`, a `Positive` or a `Probability`.
    #[inline]
    pub fn number(self, param: usize) -> f64 {
        self.values[self.forms[param].range.start]
    }

    /// The coordinates of a vector.
    #[inline]
    pub fn vector(self, param: usize) -> &'a [f64] {
        &self.values[self.forms[param].range.clone()]
    }

    /// A `Covariance`.
    pub fn matrix(self, param: usize) -> ArrayView2<'a, f64> {
        let numbers = self.vector(param);
        let side = numbers.len().isqrt();
        ArrayView2::from_shape((side, side), numbers).expect("a covariance is square")
    }
}

/// Where the derived values are, in the form that `derive` reads fastest.
#[derive(Debug, Clone, Default)]
pub struct DerivedPlaces {
    /// Each run of them.
    runs: Vec<Range<usize>>,
    /// The rows of probabilities in which they stand beside `_`s, as in `[p, _, _]`.
    pub mixed_rows: Vec<Range<usize>>,
}

impl SizedModel {
    /// Places the params after the slots, and finds out which values are derived from them.
    pub(super) fn lay_out_params(&mut self) -> Result<(), Error> {
        for &(name, declared) in self.source.params.list {
            let form = ParamForm::new(name, declared, self.parameter_count(), &self.sizes)?;
            self.params.push(form);
        }
        self.is_derived = vec![false; self.parameter_count()];
        if self.params.is_empty() {
            return Ok(());
        }

        // Whatever the declaration's code writes is derived. Only the places count here, and not the numbers.
        let mut guessed = vec![f64::NAN; self.parameter_count()];
        self.params.iter().for_each(|param| param.fill(Guess::NEUTRAL, &mut guessed));
        let mut writer = Writer::new(self, vec![BLANK; guessed.len()], 0).accepting_any_number();
        (self.source.params.derive)(ParamValues::new(self, &guessed), &mut writer);
        self.is_derived = writer.finish()?.into_iter().map(|value| !is_blank(value)).collect();
        self.derived = self.derived_places();
        Ok(())
    }

    fn derived_places(&self) -> DerivedPlaces {
        let mut places = DerivedPlaces::default();
        let mut start = 0;
        for run in self.is_derived.chunk_by(|a, b| a == b) {
            if run[0] {
                places.runs.push(start..start + run.len());
            }
            start += run.len();
        }
        for row in self.slots.iter().flat_map(|slot| slot.rows()) {
            let marks = &self.is_derived[row.clone()];
            if marks.contains(&true) && marks.contains(&false) {
                places.mixed_rows.push(row);
            }
        }
        places
    }

    /// Writes every derived value anew, from the params in `values`. In a row such as `[p, _, _]`, the `_`s are then scaled
    /// to share what is left in the proportions that they had.
    ///
    /// It fails on a derived value that is not a number. Whether rows and covariances are valid is left for later.
    pub fn derive(&self, values: &mut [f64]) -> Result<(), Error> {
        if self.derived.runs.is_empty() {
            return Ok(());
        }
        let mut writer = Writer::new(self, vec![0.0; values.len()], 0);
        (self.source.params.derive)(ParamValues::new(self, values), &mut writer);
        let written = writer.finish()?;
        for run in &self.derived.runs {
            values[run.clone()].copy_from_slice(&written[run.clone()]);
        }
        for row in &self.derived.mixed_rows {
            share_remainder(&mut values[row.clone()], &self.is_derived[row.clone()]);
        }
        Ok(())
    }

    /// Refuses to move values to another order of states if a param has several numbers, which may be by state.
    pub fn check_can_reorder(&self) -> Result<(), String> {
        match self.params.iter().find(|param| param.range.len() > 1) {
            Some(param) => Err(format!("the numbers of the param `{}` cannot be matched to states", param.name)),
            None => Ok(()),
        }
    }

    /// Refuses a param that is not of its type.
    pub fn check_params(&self, values: &[f64]) -> Result<(), Error> {
        self.params.iter().try_for_each(|param| {
            let checked = param.check(&values[param.range.clone()]);
            checked.map_err(|why| Error::bad_values(format!("in the param `{}`: {why}", param.name)))
        })
    }
}

/// Scales the entries of a row that are not derived, so that it sums to 1. Any that are still NaN stay so.
fn share_remainder(row: &mut [f64], is_derived: &[bool]) {
    let mut remainder = 1.0;
    let mut shared = 0.0;
    let mut sharers = 0_u32;
    for (&entry, &is_derived) in row.iter().zip(is_derived) {
        if is_derived {
            remainder -= entry;
        } else {
            shared += entry;
            sharers += 1;
        }
    }
    // A row that is right but for rounding keeps its bits.
    if shared.is_nan() || (remainder - shared).abs() <= f64::EPSILON * row.len() as f64 {
        return;
    }
    for (entry, _) in row.iter_mut().zip(is_derived).filter(|&(_, &is_derived)| !is_derived) {
        let share = if shared == 0.0 && *entry == 0.0 { 1.0 / f64::from(sharers) } else { *entry / shared.abs() };
        *entry = share * remainder.max(0.0);
    }
}
