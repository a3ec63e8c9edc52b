//! The Kalman smoother's backward pass: a square-root information filter from the last step to the first.
//!
//! A step rotates the message from the next step and its factors' equations into one triangle, by Givens rotations:
//!
//! ```text
//! | R₁₁ R₁₂ | | current |   | r₁ |     the step's conditional
//! |  0  R₂₂ | | earlier | + | r₂ |     the message to the step before
//! |  0   0  |               | e  |     leftovers: ln density = constant - ½ Σ e² / variance
//! ```
//!
//! Each row is independent noise of mean 0. R does not depend on the data, and (r₁, r₂, e) is a linear map of the step's
//! *inputs*: the r₂ of the next step, the observations, and 1. So R and that map are worked out again only until they reach
//! their steady state.

use std::collections::HashMap;
use std::ops::Range;

use gpm_core::ir::VariableId;

use super::{ConditionalRun, Conditionals, KalmanChain, Layout, SETTLED, StateOf, StepColumn};
use crate::Error;
use crate::infer::exact::scan::timeline::Span;
use crate::infer::gaussian::{equations, unbounded};
use crate::infer::query::{Place, chosen};
use crate::math::{COARSE, Equations, MISFIT, Residuals, Stiffness, Triangle, add_scaled, larger};

/// A message whose variance has shrunk to this share may come of a map that magnifies rounding.
const SHARPENED: f64 = 1e-8;

/// One step's elimination.
#[derive(Debug, Default)]
struct Stage {
    triangle: Triangle,
    /// The equations with no unknowns left, over the inputs, and their variances.
    leftovers: Vec<f64>,
    variances: Vec<f64>,
    /// For each input, what it adds to the right-hand side of each row of the triangle, then to each leftover.
    operator: Vec<f64>,
    /// For each input, the size from which it is [`COARSE`] in some leftover.
    limits: Vec<f64>,
    ln_scale: f64,
    has_exact_equation: bool,
}

/// Two steps with the same key have the same equations, but for the data.
#[derive(Default)]
struct StepKey {
    /// See [`KalmanChain::signature`].
    signature: Vec<bool>,
    /// See [`KalmanChain::sets`].
    sets: Vec<usize>,
}

impl Stage {
    fn reset(&mut self, unknowns: usize, inputs: usize, stiffness: Stiffness) {
        self.triangle.drops_vague = true;
        self.triangle.stiffness = stiffness;
        self.triangle.reset(unknowns, unknowns + inputs);
        self.leftovers.clear();
        self.variances.clear();
        self.ln_scale = 0.0;
        self.has_exact_equation = false;
    }

    #[inline]
    fn absorb(&mut self, row: &mut [f64], variance: f64) {
        if let Some(variance) = self.triangle.absorb(row, variance) {
            self.leftovers.extend_from_slice(&row[self.triangle.unknowns..]);
            self.variances.push(variance);
        }
    }

    /// The message is the last rows of `later`, and `carried` has the column of each of its unknowns.
    #[inline]
    fn absorb_message(&mut self, later: &Triangle, carried: &[usize], row: &mut [f64]) {
        let first = later.unknowns - carried.len();
        for i in (0..carried.len()).filter(|&i| later.variance(first + i) < f64::INFINITY) {
            row.fill(0.0);
            for (&column, &entry) in carried.iter().zip(&later.row(first + i)[first..]).skip(i + 1) {
                row[column] = entry;
            }
            row[carried[i]] = 1.0;
            // Its right-hand side is input i.
            row[self.triangle.unknowns + i] = 1.0;
            self.absorb(row, later.variance(first + i));
        }
    }

    /// The known columns start at `first_known` in `row`.
    #[inline]
    fn absorb_factor(&mut self, equations: &Equations, columns: &[StepColumn], first_known: usize, row: &mut [f64]) {
        self.ln_scale += equations.ln_scale;
        self.has_exact_equation |= equations.variances.contains(&0.0);
        for (equation, variance) in equations.iter() {
            row.fill(0.0);
            for (column, coefficient) in columns.iter().zip(equation) {
                match *column {
                    StepColumn::Hidden(column) => row[column] += coefficient,
                    StepColumn::Known(column) => row[first_known + column] += coefficient,
                }
            }
            row[row.len() - 1] = equation[columns.len()];
            self.absorb(row, variance);
        }
    }

    /// Once all equations are in, completes `ln_scale` and reads off `operator` and `limits`.
    fn finish(&mut self) {
        let mut residuals = Residuals::default();
        self.variances.iter().for_each(|&variance| residuals.add(0.0, variance, || 0.0));
        self.ln_scale += self.triangle.ln_scale + residuals.ln_scale;

        let unknowns = self.triangle.unknowns;
        let inputs = self.triangle.width - unknowns;
        self.operator.clear();
        self.limits.clear();
        for input in 0..inputs {
            self.operator.extend((0..unknowns).map(|i| self.triangle.row(i)[unknowns + input]));
            let coefficients = self.leftovers.iter().skip(input).step_by(inputs);
            self.operator.extend(coefficients.clone());
            let precisions = coefficients.zip(&self.variances).map(|(a, variance)| a * a / variance);
            self.limits.push(COARSE / precisions.fold(0.0, larger).sqrt());
        }
    }

    /// Writes `outputs` = `operator` · `inputs`, and gives the step's ln density. `None` if rounding may have spoilt it.
    #[inline]
    fn apply(&self, inputs: &[f64], outputs: &mut Vec<f64>) -> Option<f64> {
        let unknowns = self.triangle.unknowns;
        outputs.clear();
        outputs.resize(unknowns + self.variances.len(), 0.0);
        for (column, &input) in self.operator.chunks_exact(outputs.len().max(1)).zip(inputs) {
            add_scaled(outputs, input, column);
        }
        let residuals = outputs[unknowns..].iter().zip(&self.variances);
        let squares: f64 = residuals.map(|(residual, variance)| residual / variance * residual).sum();
        let ln_density = self.ln_scale - 0.5 * squares;
        let is_spoilt =
            self.triangle.stiffness == Stiffness::Cancelled && squares > MISFIT + 2.0 * self.variances.len() as f64;
        let is_coarse = inputs.iter().zip(&self.limits).fold(false, |any, (input, &limit)| any | (input.abs() > limit));
        if is_spoilt || is_coarse || !ln_density.is_finite() { None } else { Some(ln_density) }
    }

    /// Whether the ln total is sure to be accurate, with no probe. `firsts` has the message's first finite variances.
    fn is_tame(&self, current: usize, firsts: &mut Vec<f64>) -> bool {
        let sent = current..self.triangle.unknowns;
        firsts.resize(firsts.len().max(sent.len()), f64::INFINITY);
        let mut has_sharpened = false;
        for (first, variance) in firsts.iter_mut().zip(sent.map(|i| self.triangle.variance(i))) {
            if *first == f64::INFINITY {
                *first = variance;
            }
            has_sharpened |= variance < SHARPENED * *first;
        }
        !(has_sharpened || self.has_exact_equation || self.triangle.has_dropped)
    }
}

fn is_close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= SETTLED * a.abs().min(b.abs())
}

/// Whether two stages of one layout send the same message, apart from its right-hand sides.
fn sends_same(a: &Triangle, b: &Triangle, current: usize) -> bool {
    (current..a.unknowns).all(|i| {
        // A coefficient that tends to 0 never gets close to itself. Its unknown may be far larger than its spread, so a
        // small spread is no reason to neglect more.
        let is_negligible = |j: usize| {
            let change = (a.row(i)[j] - b.row(i)[j]).abs();
            let deviation = a.variance(j).sqrt();
            change <= SETTLED && change * deviation <= SETTLED * a.variance(i).sqrt()
        };
        is_close(a.variance(i), b.variance(i))
            && (i + 1..a.unknowns).all(|j| is_close(a.row(i)[j], b.row(i)[j]) || is_negligible(j))
    })
}

impl KalmanChain<'_> {
    /// Writes what a step's layout depends on: which spans apply, and which coordinates within reach are gaps.
    #[inline]
    pub(super) fn signature(&self, step: usize, signature: &mut Vec<bool>) {
        signature.clear();
        signature.extend(self.spans.iter().map(|span| span.steps.contains(&step)));
        for &(variable, reach) in &self.variables {
            let reals = &self.query.columns[variable].reals;
            let width = self.query.width(variable);
            signature.extend((1..=reach).map(|lag| lag <= step));
            let window = reals.get(step.saturating_sub(reach) * width..(step + 1) * width).unwrap_or_default();
            signature.extend(window.iter().map(|real| real.is_nan()));
        }
    }

    /// Steps that all have one signature and one choice of sets, whatever is observed.
    fn steady_steps(&self) -> Range<usize> {
        let query = self.query;
        let is_fixed =
            |span: &&Span| query.is_uniform(span.factor) && query.model.factors[span.factor].choosers.is_empty();
        let is_hidden = |&(variable, _): &(VariableId, usize)| !query.columns[variable].has_values();
        if !self.spans.iter().all(is_fixed) || !self.variables.iter().all(is_hidden) {
            return 0..0;
        }
        // Take the stretch round the middle step in which no span starts or ends.
        let middle = query.plates.lengths[0] / 2;
        let bounds = self.spans.iter().flat_map(|span| [span.steps.start, span.steps.end]);
        let start = bounds.clone().filter(|&bound| bound <= middle).fold(self.longest_reach(), usize::max);
        let end = bounds.filter(|&bound| bound > middle).min().unwrap_or(0);
        start..end
    }

    /// The set of parameters that each span has at a step, where that can change.
    #[inline]
    fn sets(&self, step: usize, states: StateOf<'_>, place: &mut Place, sets: &mut Vec<usize>) {
        sets.clear();
        for span in self.spans.iter().filter(|span| span.steps.contains(&step)) {
            if !self.query.is_uniform(span.factor) {
                sets.push(step);
            } else if !self.query.model.factors[span.factor].choosers.is_empty() {
                self.place(span, step, place);
                sets.push(chosen(self.query, span.factor, &place.elements, states));
            }
        }
    }

    /// Works out a step's `stage`. The message is the last rows of `later`, and `carried` has their columns in `layout`.
    fn triangularise(
        &self,
        step: usize,
        layout: &Layout,
        states: StateOf<'_>,
        (later, carried): (&Triangle, &[usize]),
        stage: &mut Stage,
        place: &mut Place,
    ) -> Result<(), Error> {
        let unknowns = layout.hidden.len();
        let inputs = carried.len() + layout.known.len() + 1;
        stage.reset(unknowns, inputs, later.stiffness);
        // The operator is written last, so its memory can hold one row until then.
        let mut row = std::mem::take(&mut stage.operator);
        row.resize(unknowns + inputs, 0.0);
        stage.absorb_message(later, carried, &mut row);
        for factor in &layout.factors {
            let span = self.spans[factor.span];
            self.place(span, step, place);
            let (held, first, _) = self.query.held(span.factor, &place.at, &place.elements)?;
            let set = first + chosen(self.query, span.factor, &place.elements, states);
            stage.absorb_factor(equations(&held, set), &factor.columns, unknowns + carried.len(), &mut row);
        }
        stage.operator = row;
        stage.finish();
        Ok(())
    }

    /// Whether plain floats have served for a stage. `has_dropped` covers the later stages too.
    fn is_sound(&self, stage: &Stage, step: usize, layout: &Layout, has_dropped: bool) -> Result<bool, Error> {
        let is_redundant = stage.variances.contains(&0.0);
        if stage.triangle.is_doubtful || is_redundant {
            return Ok(false);
        }
        match stage.triangle.unbounded(layout.current) {
            None => Ok(true),
            // Rounding may be all that left it unbounded.
            Some(_) if has_dropped || !self.query.model.may_be_improper() => Ok(false),
            Some(column) => Err(unbounded(self.query, (layout.hidden[column].variable, step))),
        }
    }

    /// Tells `note` the ln density that each step contributes, and gives the conditionals if it `keeps` them. Stops with
    /// `None` if plain floats do not serve, or if it keeps nothing and only a probe could tell.
    pub(super) fn backward_pass(
        &self,
        steps: Range<usize>,
        states: StateOf<'_>,
        keeps: bool,
        note: &mut dyn FnMut(usize, f64),
    ) -> Result<Option<Conditionals>, Error> {
        let steady = self.steady_steps();
        let mut kept = Conditionals::default();
        let mut layout_ids = HashMap::<Vec<bool>, usize>::new();
        let mut place = Place::default();
        let mut first_variances = Vec::new();
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        let (mut key, mut later_key) = (StepKey::default(), StepKey::default());
        let (mut stage, mut later_stage) = (Stage::default(), Stage::default());
        let mut later_id = None::<usize>;
        let mut is_settled = false;
        for step in steps.rev() {
            // Find the layout.
            let is_steady = later_id.is_some() && steady.start <= step && step + 1 < steady.end;
            if !is_steady {
                std::mem::swap(&mut key, &mut later_key);
                self.signature(step, &mut key.signature);
                self.sets(step, states, &mut place, &mut key.sets);
            }
            let has_same_layout = is_steady || (later_id.is_some() && key.signature == later_key.signature);
            let known_id = if has_same_layout { later_id } else { layout_ids.get(&key.signature).copied() };
            let layout_id = known_id.unwrap_or_else(|| {
                layout_ids.insert(key.signature.clone(), kept.layouts.len());
                kept.layouts.push(self.layout(step));
                kept.layouts.len() - 1
            });
            let layout = &kept.layouts[layout_id];
            let later_layout = later_id.map(|id| &kept.layouts[id]);
            later_id = Some(layout_id);

            // Find the stage, unless the later step's will do.
            let has_same_equations = is_steady || (has_same_layout && key.sets == later_key.sets);
            if !(has_same_equations && is_settled) {
                let carried = later_layout.map_or(Vec::new(), |later| layout.carried(later));
                std::mem::swap(&mut stage, &mut later_stage);
                self.triangularise(step, layout, states, (&later_stage.triangle, &carried), &mut stage, &mut place)?;
                kept.has_dropped |= stage.triangle.has_dropped;
                if !self.is_sound(&stage, step, layout, kept.has_dropped)? {
                    return Ok(None);
                }
                if !keeps && !stage.is_tame(layout.current, &mut first_variances) {
                    return Ok(None);
                }
                let stands_alone = carried.is_empty() && layout.current == layout.hidden.len();
                is_settled = stands_alone
                    || (has_same_layout && sends_same(&stage.triangle, &later_stage.triangle, layout.current));
                if keeps {
                    kept.runs.push(ConditionalRun { steps: step..step + 1, layout_id, start: kept.rows.len() });
                    for i in 0..layout.current {
                        kept.rows.extend_from_slice(&stage.triangle.row(i)[..layout.hidden.len()]);
                    }
                }
            }

            // Apply it to the data.
            let message = later_layout.map_or(0..0, |later| later.current..later.hidden.len());
            inputs.clear();
            inputs.extend_from_slice(&outputs[message]);
            layout.read_known(self.query, step, &mut inputs);
            inputs.push(1.0);
            let Some(ln_density) = stage.apply(&inputs, &mut outputs) else { return Ok(None) };
            note(step, ln_density);
            if let Some(run) = kept.runs.last_mut() {
                run.steps.start = step;
                kept.offsets.extend_from_slice(&outputs[..layout.current]);
            }
        }
        Ok(Some(kept))
    }
}
