//! A plan with its memory, and the three ways to run it.
//!
//! Plain numbers are fastest, and their total tells whether an underflow can have mattered. If so, the plan runs again
//! with each message rescaled. If even one message then spans more than a float can hold, it runs in logarithms.

use std::sync::Arc;

use fearless_simd::Level;
use gpm_core::plan::{Plan, Treatment};
use gpm_core::program::{ONE, Op, WEIGHTS};

use super::arithmetic::{larger, ln_add_exp};
use super::kernel;
use super::tables::SMALLEST_SAFE;
use crate::evidence::Findings;
use crate::{Error, Network};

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
    pub memory: Vec<f64>,
    /// What the numbers in memory are, once there are any.
    pub scale: Option<Scale>,
    /// Whether the tables in memory depend on the evidence.
    slices_tables: bool,
    /// ln of what the tables were divided by.
    ln_table_scale: f64,
    level: Level,
}

/// A vector of `length` copies, or an error if the system refuses.
pub fn try_filled<T: Clone>(value: T, length: usize) -> Result<Vec<T>, Error> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(length).map_err(|_| Error::out_of_memory(length as u64 * size_of::<T>() as u64))?;
    vector.resize(length, value);
    Ok(vector)
}

/// Copies the plan's slices of `tables` into memory.
pub fn load_tables<T>(
    plan: &Plan,
    tables: &[f64],
    network: &Network,
    seen: Findings<'_>,
    memory: &mut [T],
    convert: impl Fn(f64) -> T,
) {
    for load in &plan.loads {
        let table = &tables[network.shape().ground.pieces[load.piece].range.clone()];
        let start =
            load.fixed.iter().map(|&(variable, stride)| seen.cells[variable].state().unwrap_or(0) * stride).sum();
        let mut next = load.at.start;
        load.for_each_source(start, &mut |source| {
            memory[next] = convert(table[source]);
            next += 1;
        });
    }
}

impl Workspace {
    pub fn new(plan: Arc<Plan>) -> Result<Self, Error> {
        let slices_tables = plan.loads.iter().any(|load| !load.fixed.is_empty());
        let memory = try_filled(0.0, plan.program.memory)?;
        Ok(Self { plan, memory, scale: None, slices_tables, ln_table_scale: 0.0, level: kernel::detect() })
    }

    /// Runs the passes, and returns ln of the root's sum. That is -∞ only if the sum is exactly zero.
    pub fn run(&mut self, network: &Network, seen: Findings<'_>, passes: Passes) -> f64 {
        let (ln_scale, weights_are_safe) = self.enter(network, seen, Scale::Linear);
        let are_safe = weights_are_safe && network.tables().are_safe;
        let ln_total = self.run_plain(passes).or_else(|| are_safe.then(|| self.run_rescaled(passes))?);
        let ln_total = ln_total.unwrap_or_else(|| {
            self.enter(network, seen, Scale::Logarithmic);
            self.run_logarithms(passes)
        });
        ln_total + ln_scale
    }

    /// Fills the leaves. Returns ln of what they were divided by, and whether no positive weight is too small.
    fn enter(&mut self, network: &Network, seen: Findings<'_>, scale: Scale) -> (f64, bool) {
        if self.scale.replace(scale) != Some(scale) || self.slices_tables {
            let tables = if scale == Scale::Linear { &network.tables().linear } else { network.logarithms() };
            load_tables(&self.plan, tables, network, seen, &mut self.memory, |entry| entry);
            self.ln_table_scale = self.plan.loads.iter().map(|load| network.tables().ln_scales[load.piece]).sum();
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
                seen.for_each_weight(|state, weight, largest| weights[state] = weight.ln() - largest.ln())
            }
        };
        (self.ln_table_scale + ln_weight_scale, are_safe)
    }

    /// What the forward pass left.
    fn root(&self) -> &[f64] {
        &self.memory[self.plan.program.root.range()]
    }

    fn run_plain(&mut self, passes: Passes) -> Option<f64> {
        // A maximum is one product of numbers up to 1, so it underflowed only if the result did.
        let smallest = if passes == Passes::Maximise { 1e-300 } else { self.plan.smallest_safe_total };
        if smallest == f64::INFINITY {
            return None;
        }
        let program = &self.plan.program;
        kernel::run(self.level, program, program.forward_ops(), &mut self.memory, passes == Passes::Maximise);
        let total = Some(self.root().iter().sum::<f64>()).filter(|&total| total >= smallest)?;
        if passes == Passes::Both {
            kernel::run(self.level, program, program.backward_ops(), &mut self.memory, false);
        }
        Some(total.ln())
    }

    fn run_rescaled(&mut self, passes: Passes) -> Option<f64> {
        let Self { plan, memory, level, .. } = self;
        let program = &plan.program;
        let mut run = |op: &Op| {
            kernel::run(*level, program, std::slice::from_ref(op), memory, passes == Passes::Maximise);
            rescale(&mut memory[op.z.range()])
        };
        let exponent = program.forward_ops().iter().map(&mut run).sum::<Option<i64>>()?;
        if passes == Passes::Both {
            program.backward_ops().iter().map(run).sum::<Option<i64>>()?;
        }
        Some(self.root().iter().sum::<f64>().ln() + exponent as f64 * std::f64::consts::LN_2)
    }

    fn run_logarithms(&mut self, passes: Passes) -> f64 {
        let program = &self.plan.program;
        kernel::run_logarithms(program, program.forward_ops(), &mut self.memory, passes == Passes::Maximise);
        let ln_total = self.root().iter().copied().fold(f64::NEG_INFINITY, ln_add_exp);
        if passes == Passes::Both {
            kernel::run_logarithms(program, program.backward_ops(), &mut self.memory, false);
        }
        ln_total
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

#[inline]
fn to_probabilities(numbers: &mut [f64], is_linear: bool) {
    if !is_linear {
        let largest = numbers.iter().copied().fold(f64::NEG_INFINITY, larger);
        numbers.iter_mut().for_each(|number| *number = libm::exp(*number - largest));
    }
    normalise(numbers);
}

/// Divides by the sum, so that a certain state gets exactly 1.
#[inline]
pub fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

/// Divides a message by the power of two that brings its largest entry to [1, 2), and returns the exponent. `None` if
/// a positive entry would then be too small to multiply safely.
fn rescale(message: &mut [f64]) -> Option<i64> {
    // Non-negative floats order as their bits do, and subtracting 1 sends zero to the far end.
    let (largest, smallest) = message.iter().fold((0, u64::MAX), |(largest, smallest), entry| {
        (entry.to_bits().max(largest), entry.to_bits().wrapping_sub(1).min(smallest))
    });
    if largest == 0 {
        return Some(0);
    }
    let exponent = (largest >> 52) as i64 - 1023;
    let factor = f64::from_bits(((1023 - exponent) as u64) << 52);
    if exponent != 0 {
        message.iter_mut().for_each(|entry| *entry *= factor);
    }
    (f64::from_bits(smallest + 1) * factor >= SMALLEST_SAFE).then_some(exponent)
}
