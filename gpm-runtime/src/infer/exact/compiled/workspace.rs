//! A plan with its memory, and the three ways to run it.
//!
//! Plain numbers are fastest, and their total tells whether an underflow can have mattered. If so, the plan runs again
//! with each message rescaled. If even one message then spans more than a float can hold, it runs in logarithms.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;
use gpm_core::plan::{Load, Plan, Treatment};
use gpm_core::program::{Form, ONE, WEIGHTS};

use super::aligned::Aligned;
use crate::Error;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::kernels::contraction;
use crate::math::{detect, dot, ln_add_exp, subtract_largest, to_probabilities, vectorised};
use crate::model::tables::SMALLEST_SAFE;
use crate::support::buffers::try_filled;

/// A maximum is one product of numbers up to 1, so it underflowed only if the result did.
pub const SMALLEST_SAFE_MAXIMUM: f64 = 1e-300;

/// Which of a plan's passes to run, and how.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passes {
    Forward,
    /// Forward, with every sum a maximum.
    Maximise,
    /// Forward and backward.
    Both,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Linear,
    Logarithmic,
}

#[derive(Debug)]
pub struct Workspace {
    pub plan: Arc<Plan>,
    pub memory: Aligned,
    /// What the numbers in memory are, once there are any.
    pub scale: Option<Scale>,
    /// Whether the last run rescaled each message.
    is_levelled: bool,
    /// Whose tables are among them.
    tables_id: u64,
    level: Level,
}

/// Where, among all tables, the slice of a piece at the evidence starts.
fn slice_start(load: &Load, distribution: &Distribution, seen: Findings<'_>) -> usize {
    let offsets = load.fixed.iter().map(|&(variable, stride)| seen.cells[variable].state().unwrap_or(0) * stride);
    distribution.model.ground().pieces[load.piece].range.start + offsets.sum::<usize>()
}

impl Workspace {
    pub fn new(plan: Arc<Plan>) -> Result<Self, Error> {
        let memory = Aligned::within(try_filled(0.0, plan.program.memory + Aligned::SLACK)?);
        Ok(Self { plan, memory, scale: None, is_levelled: false, tables_id: 0, level: detect() })
    }

    /// Runs the passes, and returns ln of the root's sum without the tables' scales. That is -∞ only if the sum is exactly zero.
    pub fn run(&mut self, distribution: &Distribution, seen: Findings<'_>, passes: Passes) -> f64 {
        self.run_linear(distribution, seen, passes).unwrap_or_else(|| {
            let (ln_scale, _) = self.enter(distribution, seen, Scale::Logarithmic);
            self.run_logarithms(passes) + ln_scale
        })
    }

    /// The same, unless it takes logarithms.
    pub fn run_linear(&mut self, distribution: &Distribution, seen: Findings<'_>, passes: Passes) -> Option<f64> {
        let (ln_scale, weights_are_safe) = self.enter(distribution, seen, Scale::Linear);
        let are_safe = weights_are_safe && distribution.tables().are_safe;
        let ln_total = self.run_plain(passes).or_else(|| are_safe.then(|| self.run_rescaled(passes))?)?;
        Some(ln_total + ln_scale)
    }

    /// Fills the leaves. Returns ln of what the weights were divided by, and whether no positive weight is too small.
    fn enter(&mut self, distribution: &Distribution, seen: Findings<'_>, scale: Scale) -> (f64, bool) {
        let is_stale = self.scale.replace(scale) != Some(scale) || self.tables_id != distribution.tables().id;
        if is_stale || self.plan.slices_tables {
            let tables = if scale == Scale::Linear { &distribution.tables().linear } else { distribution.logarithms() };
            for load in self.plan.loads.iter().filter(|load| is_stale || !load.fixed.is_empty()) {
                if is_stale {
                    // For the padding.
                    self.memory[load.at.clone()].fill(if scale == Scale::Linear { 0.0 } else { f64::NEG_INFINITY });
                }
                load.copy(&tables[slice_start(load, distribution, seen)..], &mut self.memory[load.at.clone()]);
            }
            self.tables_id = distribution.tables().id;
        }
        let one = if scale == Scale::Linear { 1.0 } else { 0.0 };
        self.memory[ONE] = one;
        let weights = &mut self.memory[WEIGHTS..WEIGHTS + seen.schema.total_states()];
        weights.fill(one);
        let mut are_safe = true;
        let ln_weight_scale = match scale {
            Scale::Linear => seen.for_each_weight(|state, weight, largest| {
                weights[state] = weight / largest;
                are_safe &= weight == 0.0 || weights[state] >= SMALLEST_SAFE;
            }),
            Scale::Logarithmic => {
                seen.for_each_weight(|state, weight, largest| weights[state] = seen.ln_of(state, weight) - largest.ln())
            }
        };
        (ln_weight_scale, are_safe)
    }

    /// What the forward pass left.
    fn root(&self) -> &[f64] {
        &self.memory[self.plan.program.root.range()]
    }

    fn run_plain(&mut self, passes: Passes) -> Option<f64> {
        let smallest = if passes == Passes::Maximise { SMALLEST_SAFE_MAXIMUM } else { self.plan.smallest_safe_total };
        if smallest == f64::INFINITY {
            return None;
        }
        self.is_levelled = false;
        let program = &self.plan.program;
        contraction::run(self.level, program, program.forward_ops(), &mut self.memory, passes == Passes::Maximise);
        let total = Some(self.root().iter().sum::<f64>()).filter(|&total| total >= smallest)?;
        if passes == Passes::Both {
            contraction::run(self.level, program, program.backward_ops(), &mut self.memory, false);
        }
        Some(total.ln())
    }

    /// Runs some ops, and divides each message by about its largest entry. Returns the sum of the divisors' exponents or, in
    /// logarithms, of the divisors. `None` if some message spans too much for plain numbers.
    fn run_levelled(&mut self, ops: Range<usize>, all_max: bool) -> Option<f64> {
        self.is_levelled = true;
        let program = &self.plan.program;
        let is_linear = self.scale == Some(Scale::Linear);
        let mut removed = 0.0;
        for op in &program.ops[ops] {
            match is_linear {
                true => contraction::run(self.level, program, std::slice::from_ref(op), &mut self.memory, all_max),
                false => contraction::run_logarithms(program, std::slice::from_ref(op), &mut self.memory, all_max),
            }
            if op.form != Form::Pack {
                let message = &mut self.memory[op.z.range()];
                removed += if is_linear { rescale(message)? } else { subtract_largest(message) };
            }
        }
        Some(removed)
    }

    /// What [`Self::run_levelled`] removes in the forward pass.
    fn run_levelled_passes(&mut self, passes: Passes) -> Option<f64> {
        let (forward, all) = (self.plan.program.forward, self.plan.program.ops.len());
        let removed = self.run_levelled(0..forward, passes == Passes::Maximise)?;
        if passes == Passes::Both {
            self.run_levelled(forward..all, false)?;
        }
        Some(removed)
    }

    fn run_rescaled(&mut self, passes: Passes) -> Option<f64> {
        let exponent = self.run_levelled_passes(passes)?;
        Some(self.root().iter().sum::<f64>().ln() + exponent * std::f64::consts::LN_2)
    }

    fn run_logarithms(&mut self, passes: Passes) -> f64 {
        let ln_scale = self.run_levelled_passes(passes).unwrap_or(0.0);
        self.root().iter().copied().fold(f64::NEG_INFINITY, ln_add_exp) + ln_scale
    }

    /// Runs ops that repeat some of the last forward pass, just as that did.
    pub(super) fn recompute(&mut self, ops: Range<usize>, all_max: bool) {
        if self.is_levelled {
            self.run_levelled(ops, all_max);
        } else {
            contraction::run(self.level, &self.plan.program, &self.plan.program.ops[ops], &mut self.memory, all_max);
        }
    }

    /// After both passes of a plan for counts, with a total above zero: adds each table's posterior times its weight.
    pub fn add_counts(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        weight: &dyn Fn(usize) -> f64,
        counts: &mut [f64],
    ) {
        let is_linear = self.scale == Some(Scale::Linear);
        for load in &self.plan.loads {
            let ranges = [load.at.clone(), load.derivative..load.derivative + load.at.len()];
            let [table, posterior] =
                self.memory.get_disjoint_mut(ranges).expect("a table and its derivative are apart");
            let entries = posterior.iter_mut().zip(table);
            entries.for_each(|(p, entry)| *p = if is_linear { *p * *entry } else { *p + *entry });
            to_probabilities(posterior, is_linear);
            let weight = weight(load.piece);
            let mut posterior = posterior.iter();
            load.for_each_source(slice_start(load, distribution, seen), &mut |entry| {
                counts[entry] += weight * posterior.next().unwrap_or(&0.0)
            });
        }
    }

    /// After both passes of a plan for counts, on plain numbers and with a total Z above zero: visits each entry that the plan
    /// reads, with ∂ ln Z / ∂ entry.
    pub fn read_ln_gradient(&self, distribution: &Distribution, seen: Findings<'_>, mut visit: impl FnMut(usize, f64)) {
        for load in &self.plan.loads {
            let derivatives = &self.memory[load.derivative..][..load.at.len()];
            // This is Z, on the scale that the derivatives have.
            let total = dot(&self.memory[load.at.clone()], derivatives);
            let mut derivatives = derivatives.iter();
            load.for_each_source(slice_start(load, distribution, seen), &mut |entry| {
                visit(entry, derivatives.next().unwrap_or(&0.0) / total)
            });
        }
    }

    /// After both passes, with a total above zero: the marginal of each variable that was not pruned.
    pub fn read_marginals(&self, offsets: &[usize], marginals: &mut [f64]) {
        let (weights, derivatives) = self.memory[WEIGHTS..].split_at(marginals.len());
        let is_linear = self.scale == Some(Scale::Linear);
        for (ends, &treatment) in offsets.windows(2).zip(&self.plan.task.treatments) {
            let [weights, derivatives] = [weights, derivatives].map(|all| &all[ends[0]..ends[1]]);
            let marginal = &mut marginals[ends[0]..ends[1]];
            match treatment {
                Treatment::Pruned => continue,
                Treatment::Observed | Treatment::Intervened => marginal.copy_from_slice(weights),
                _ => {
                    for ((p, weight), derivative) in marginal.iter_mut().zip(weights).zip(derivatives) {
                        *p = if is_linear { weight * derivative } else { weight + derivative };
                    }
                }
            }
            to_probabilities(marginal, is_linear);
        }
    }

    /// After a forward pass with a total above zero: the posterior over the variables that were kept.
    pub fn normalised_root(&mut self) -> &[f64] {
        let root = &mut self.memory[self.plan.program.root.range()];
        to_probabilities(root, self.scale == Some(Scale::Linear));
        root
    }
}

/// Divides a message by the power of two that brings its largest entry to [1, 2), unless it is safe as it is, and returns the
/// exponent. `None` if a positive entry would still be too small to multiply safely.
fn rescale(message: &mut [f64]) -> Option<f64> {
    /// A sum of products of numbers up to 2 to this power is far from overflow.
    const LARGEST_LEFT_ALONE: i64 = 256;
    /// Non-negative floats order as their bits do, and subtracting 1 sends zero to the far end.
    #[inline(always)]
    fn extremes(message: &[f64]) -> (u64, u64) {
        message.iter().fold((0, u64::MAX), |(largest, smallest), entry| {
            (entry.to_bits().max(largest), entry.to_bits().wrapping_sub(1).min(smallest))
        })
    }
    let (largest, smallest) = if message.len() < 64 { extremes(message) } else { vectorised!(extremes(message)) };
    if largest == 0 {
        return Some(0.0);
    }
    let smallest = f64::from_bits(smallest + 1);
    let exponent = (largest >> 52) as i64 - 1023;
    if message.len() >= 64 && exponent <= LARGEST_LEFT_ALONE && smallest >= SMALLEST_SAFE {
        return Some(0.0);
    }
    let factor = f64::from_bits(((1023 - exponent) as u64) << 52);
    message.iter_mut().for_each(|entry| *entry *= factor);
    (smallest * factor >= SMALLEST_SAFE).then_some(exponent as f64)
}
