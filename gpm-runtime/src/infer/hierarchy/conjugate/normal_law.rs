//! A normal with an affine mean, and a precision that is a constant C or that times a hidden Gamma or Wishart variable.
//!
//! With the residual r = child - mean - weights · inputs, its covariance V under the hidden normals, and P = E precision:
//!
//! ```text
//! E ln factor = (E ln |precision| - d · ln 2π - (E r)ᵀ · P · (E r) - tr(P · V)) / 2
//! ```

use std::ops::Range;

use gpm_core::ir::Family;

use super::expectations::{Counts, Expectations};
use super::pieces::{check_prior, is_normal, not_conjugate};
use super::pool::Pool;
use crate::Error;
use crate::infer::hierarchy::cohort::{Cohort, Standing};
use crate::infer::hierarchy::components::Components;
use crate::infer::hierarchy::evaluation::Evaluator;
use crate::infer::hierarchy::switches::Setting;
use crate::infer::query::{Element, Query};
use crate::math::{LN_TWO_PI, cholesky, inner};

/// A real element that a residual depends on.
#[derive(Debug, Clone, Copy)]
pub struct Input {
    variable: u32,
    element: u32,
    /// Its first column of `weights`, or [`Self::CHILD`].
    column: u32,
}

impl Input {
    const CHILD: u32 = u32::MAX;

    #[inline]
    pub fn element(self) -> Element {
        (self.variable as usize, self.element as usize)
    }
}

#[derive(Debug, Clone)]
pub struct NormalComponent {
    set: u32,
    /// Among the law's. A parent whose weights are all 0 is left out, and so is a child that is known.
    inputs: Range<u32>,
    /// The hidden variable that scales the precision.
    pub scaler: Option<Element>,
}

/// The constants of a component.
#[derive(Debug, Clone, Copy)]
pub struct NormalSet<'a> {
    pub mean: &'a [f64],
    weights: &'a [f64],
    /// C. Under a Wishart variable, it is a multiple of the identity.
    pub precision: &'a [f64],
    ln_det: f64,
}

impl NormalSet<'_> {
    /// The derivative of a row of the residual by a coordinate of an input.
    #[inline]
    pub fn slope(&self, row: usize, input: Input, coordinate: usize) -> f64 {
        if input.column == Input::CHILD {
            return f64::from(row == coordinate);
        }
        let columns = self.weights.len() / self.mean.len();
        -self.weights[row * columns + input.column as usize + coordinate]
    }
}

pub struct NormalLaw {
    /// The coordinates of the child, and of all real parents.
    pub width: usize,
    columns: usize,
    /// Each set is its mean, its weights, C and ln |C|.
    sets: Vec<f64>,
    inputs: Vec<Input>,
    pub components: Vec<NormalComponent>,
    /// The values of the child, if those are known.
    pub pool: Option<Pool>,
}

/// The factor by which a square matrix is a multiple of the identity, if it is one.
pub fn multiple_of_identity(side: usize, entry: impl Fn(usize, usize) -> f64) -> Option<f64> {
    let factor = entry(0, 0);
    let fits = |at: usize| entry(at / side, at % side) == if at / side == at % side { factor } else { 0.0 };
    (0..side * side).all(fits).then_some(factor)
}

/// xᵀ · matrix · x
pub fn quadratic_form(matrix: &[f64], x: &[f64]) -> f64 {
    matrix.chunks_exact(x.len()).zip(x).map(|(row, first)| first * inner(row, x)).sum()
}

impl NormalLaw {
    pub fn of(query: &Query<'_>, cohort: &Cohort, components: &Components) -> Result<Self, Error> {
        let slot = query.model.slot_of(cohort.factor);
        let dimensions = slot.sets.as_ref().expect("a normal has sets").dimensions;
        let row = &query.model.factors[cohort.factor].row;
        let hidden = row.iter().map(|&at| &cohort.operands[at]).filter(|operand| operand.standing != Standing::Known);
        if let Some(other) = hidden.map(|operand| operand.variable).find(|&variable| !is_normal(query, variable)) {
            return Err(not_conjugate(query, cohort, other));
        }
        let is_pooled = cohort.last().standing == Standing::Known;
        let mut law = Self {
            width: dimensions.outputs,
            columns: dimensions.inputs,
            sets: Vec::new(),
            inputs: Vec::new(),
            components: Vec::with_capacity(components.len()),
            pool: is_pooled.then(|| Pool::new(query, cohort, components)),
        };

        let mut evaluator = Evaluator::linking(query, cohort.factor);
        // The number of each of the evaluator's sets, once it has been stored.
        let mut stored = vec![None; slot.entries];
        components.for_each(query, cohort, |setting| {
            if evaluator.go_to(query.case, &setting.place)? {
                stored.fill(None);
            }
            let fields = &evaluator.values()[setting.set(query)];
            let set = stored[setting.chosen(query)].or_else(|| law.store(fields));
            stored[setting.chosen(query)] = set;
            let Some(set) = set else {
                // A fault in the fields has a better message.
                evaluator.check(&setting.place)?;
                let instance = cohort.describe(query, setting.instance);
                return Err(Error::unsupported(format!("{instance} has a singular `cov`")));
            };
            let scaler = evaluator.scaler_of(setting.set(query)).map(|position| setting.element(query, position));
            law.add_component(query, cohort, setting, set, scaler)
        })?;
        Ok(law)
    }

    fn set_len(&self) -> usize {
        self.width * (1 + self.columns + self.width) + 1
    }

    /// Gives its number, unless `cov` is not symmetric and positive definite.
    fn store(&mut self, fields: &[f64]) -> Option<u32> {
        let (side, start) = (self.width, self.sets.len());
        let (affine, cov) = fields.split_at(side * (1 + self.columns));
        self.sets.extend_from_slice(affine);
        let entry = |at: usize| match cov.len() == side * side {
            true => cov[at],
            false => f64::from(at / side == at % side) * cov[at / side],
        };
        self.sets.extend((0..side * side).map(entry));
        let is_symmetric = (0..side * side).all(|at| {
            let (i, j) = (at / side, at % side);
            (entry(at) - entry(j * side + i)).abs() <= 1e-9 * (entry(i * side + i) * entry(j * side + j)).sqrt()
        });
        let ln_det_of_cov = cholesky::invert(&mut self.sets[start + affine.len()..], side).filter(|_| is_symmetric)?;
        self.sets.push(-ln_det_of_cov);
        Some((start / self.set_len()) as u32)
    }

    /// A copy of a set, with its precision times a known number or matrix.
    fn store_scaled(&mut self, set: u32, scale: &[f64]) -> Option<u32> {
        let (length, start) = (self.set_len(), self.sets.len());
        self.sets.extend_from_within(set as usize * length..(set as usize + 1) * length);
        let (ln_det, rest) = self.sets[start..].split_last_mut().expect("a set has its determinant");
        let precision = &mut rest[self.width * (1 + self.columns)..];
        match *scale {
            [number] => precision.iter_mut().for_each(|entry| *entry *= number),
            _ => {
                let number = precision[0];
                precision.iter_mut().zip(scale).for_each(|(entry, scale)| *entry = number * scale);
            }
        }
        *ln_det = cholesky::factor(&mut precision.to_vec(), self.width)?;
        Some((start / length) as u32)
    }

    fn add_component(
        &mut self,
        query: &Query<'_>,
        cohort: &Cohort,
        setting: &Setting,
        mut set: u32,
        mut scaler: Option<Element>,
    ) -> Result<(), Error> {
        if let Some(at @ (variable, element)) = scaler {
            let precision = self.set_at(set).precision;
            let is_plain = || multiple_of_identity(self.width, |i, j| precision[i * self.width + j]).is_some();
            if query.width(variable) > 1 && !is_plain() {
                return Err(not_conjugate(query, cohort, variable));
            } else if query.has_gap(at) {
                check_prior(query, cohort, at, &[Family::Gamma, Family::Wishart])?;
            } else {
                scaler = None;
                set = self.store_scaled(set, query.reals(variable, element)).ok_or_else(|| {
                    let instance = cohort.describe(query, setting.instance);
                    Error::bad_values(format!("{instance} has a `precision` that is not positive definite"))
                })?;
            }
        }

        let first = self.inputs.len() as u32;
        let (_, parents) = query.model.factors[cohort.factor].row.split_last().expect("a row has its child");
        let input =
            |(variable, element): Element, column| Input { variable: variable as u32, element: element as u32, column };
        let mut column = 0;
        for &position in parents {
            let parent = setting.element(query, position);
            let columns = column..column + query.width(parent.0);
            let mut rows = self.set_at(set).weights.chunks_exact(self.columns);
            if rows.any(|row| row[columns.clone()].iter().any(|&weight| weight != 0.0)) {
                self.inputs.push(input(parent, column as u32));
            }
            column = columns.end;
        }
        if self.pool.is_none() {
            self.inputs.push(input(setting.last(query), Input::CHILD));
        }
        self.components.push(NormalComponent { set, inputs: first..self.inputs.len() as u32, scaler });
        Ok(())
    }

    #[inline]
    fn set_at(&self, set: u32) -> NormalSet<'_> {
        let numbers = &self.sets[set as usize * self.set_len()..][..self.set_len()];
        let (mean, rest) = numbers.split_at(self.width);
        let (weights, rest) = rest.split_at(self.width * self.columns);
        let (precision, rest) = rest.split_at(self.width * self.width);
        NormalSet { mean, weights, precision, ln_det: rest[0] }
    }

    #[inline]
    pub fn set(&self, component: usize) -> NormalSet<'_> {
        self.set_at(self.components[component].set)
    }

    #[inline]
    pub fn inputs(&self, component: usize) -> &[Input] {
        let Range { start, end } = self.components[component].inputs;
        &self.inputs[start as usize..end as usize]
    }

    /// Writes E r, but for the value of a known child. So for that, it is minus the child's expected mean.
    #[inline]
    fn partial_residual(&self, query: &Query<'_>, expectations: &Expectations, component: usize, residual: &mut [f64]) {
        let set = self.set(component);
        residual.iter_mut().zip(set.mean).for_each(|(entry, mean)| *entry = -mean);
        for &input in self.inputs(component) {
            let value = expectations.mean(query, input.element());
            for (row, entry) in residual.iter_mut().enumerate() {
                *entry += match input.column {
                    Input::CHILD => value[row],
                    column => -inner(&set.weights[row * self.columns + column as usize..][..value.len()], value),
                };
            }
        }
    }

    /// Writes E r. For a known child, that is its average over the component's instances.
    #[inline]
    pub fn residual(
        &self,
        query: &Query<'_>,
        expectations: &Expectations,
        counts: &Counts,
        component: usize,
        residual: &mut [f64],
    ) {
        self.partial_residual(query, expectations, component, residual);
        if self.pool.is_some() {
            residual.iter_mut().zip(&counts.means[component * self.width..]).for_each(|(entry, mean)| *entry += mean);
        }
    }

    /// Writes P, and gives E ln |precision|.
    #[inline]
    pub fn precision(
        &self,
        query: &Query<'_>,
        expectations: &Expectations,
        component: usize,
        precision: &mut [f64],
    ) -> f64 {
        let set = self.set(component);
        match self.components[component].scaler {
            Some(matrix) if query.width(matrix.0) > 1 => {
                let mean = expectations.mean(query, matrix);
                precision.iter_mut().zip(mean).for_each(|(entry, mean)| *entry = set.precision[0] * mean);
                set.ln_det + expectations.mean_lns_of(matrix)[0]
            }
            scaler => {
                let (scale, ln_scale) = expectations.scale(scaler);
                precision.iter_mut().zip(set.precision).for_each(|(entry, constant)| *entry = scale * constant);
                set.ln_det + self.width as f64 * ln_scale
            }
        }
    }

    /// Writes P, and gives the terms of E ln factor that have no E r.
    pub fn peak(
        &self,
        query: &Query<'_>,
        expectations: &Expectations,
        piece: usize,
        component: usize,
        precision: &mut [f64],
    ) -> f64 {
        let ln_det = self.precision(query, expectations, component, precision);
        let spread = expectations.spreads[piece].get(component * precision.len()..).unwrap_or_default();
        let trace = if spread.is_empty() { 0.0 } else { inner(precision, &spread[..precision.len()]) };
        0.5 * (ln_det - self.width as f64 * LN_TWO_PI - trace)
    }

    /// Writes E ln factor for each component. For a known child, it is the average over the component's instances.
    pub fn expected_lns(&self, query: &Query<'_>, expectations: &Expectations, piece: usize, lns: &mut [f64]) {
        let counts = &expectations.counts[piece];
        let mut residual = vec![0.0; self.width];
        let mut precision = vec![0.0; self.width * self.width];
        for (component, ln) in lns.iter_mut().enumerate() {
            let peak = self.peak(query, expectations, piece, component, &mut precision);
            self.residual(query, expectations, counts, component, &mut residual);
            *ln = peak - 0.5 * quadratic_form(&precision, &residual);
            if self.pool.is_some() {
                let scatter = &counts.scatters[component * precision.len()..][..precision.len()];
                *ln -= 0.5 * inner(&precision, scatter) / counts.weights[component];
            }
        }
    }

    /// Writes the expected mean of a known child.
    pub fn centre(&self, query: &Query<'_>, expectations: &Expectations, component: usize, centre: &mut [f64]) {
        self.partial_residual(query, expectations, component, centre);
        centre.iter_mut().for_each(|entry| *entry = -*entry);
    }
}
