//! A whole sequence: every step forwards, and then every step back.
//!
//! The pass back reads each step's past and work from a *tape*. A long sequence is cut into blocks whose tapes stay in the
//! cache. Only the past before each block is kept, and the block runs forwards again just before it runs back.

use std::ops::Range;

use gpm_core::step::Net;

use super::choice::length;
use super::{Stepwise, Workspace, gather, schema_of, trusted};
use crate::answers::flat::Flat;
use crate::answers::{Belief, Marginals, Posterior};
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::query::{Accumulator, Query};
use crate::step::frame::Window;
use crate::step::{
    self, Answer, Arithmetic, Compiled, First, Interpreted, Later, LnProduct, Memory, Outcome, Planned, Purpose, Step,
    Stop, begin_smoothing, is_unrolled, shift_frames,
};
use crate::support::storage::{Shared, Storage};

/// The numbers in the tape of one block.
const BLOCK: usize = 1 << 16;
/// A sequence whose whole tape is no longer than this is smoothed as one block, which saves a pass.
const WHOLE: usize = 1 << 22;
/// Marginals of more numbers than this, or than that for one step, leave out the variables that have no gaps.
const MOST_FLAT: usize = 4096;
const MOST_FLAT_IN_STEP: usize = 64;
/// The last number of a step's entry on the tape says whether unrolled code ran it.
const UNROLLED: f64 = 1.0;

/// The numbers in one step's entry on the tape.
#[inline(always)]
fn stride(net: &Net) -> usize {
    net.lengths.past + net.lengths.tape + 1
}

/// The steps in one block.
fn block_len(net: &Net, steps: usize, smooths: bool) -> usize {
    let most = if smooths { WHOLE } else { BLOCK };
    if steps.saturating_mul(stride(net)) <= most { steps } else { (BLOCK / stride(net)).max(64).min(steps) }
}

/// The numbers in the tape, whose first entry is the past before its block, and in the pasts before all blocks.
pub fn tape_len(net: &Net, steps: usize, smooths: bool) -> usize {
    let block_len = block_len(net, steps, smooths);
    let blocks = if block_len == steps { 1 } else { steps.div_ceil(block_len) };
    (block_len + 1) * stride(net) + blocks * net.lengths.past
}

/// What the steps of a sequence share.
struct Pass<'a> {
    stepwise: &'a Stepwise,
    distribution: &'a Distribution,
    seen: Findings<'a>,
    workspace: &'a mut Workspace,
    /// The product of the steps' totals, and the sum of their ln scales.
    totals: LnProduct,
    ln_scale: f64,
}

/// Where the marginals go.
enum Sink<'a> {
    Nowhere,
    Flat(&'a mut [f64]),
    /// Those of the variables with gaps, through one step's answer.
    Beliefs {
        beliefs: &'a mut [Belief],
        answer: &'a mut [f64],
        unread: u64,
    },
}

/// The loops over one block, which are all that is compiled for each model.
#[derive(Clone, Copy)]
struct Loops {
    forward: fn(&mut Pass<'_>, Range<usize>, Purpose) -> Option<()>,
    backward: fn(&mut Pass<'_>, Range<usize>, usize, &mut Sink<'_>) -> Option<()>,
}

/// Runs some code on the unrolled plan of a step, if it has one.
macro_rules! with_unrolled {
    ($M:ty, $index:expr, |$planned:ident| $body:expr) => {
        if const { !is_unrolled(<$M>::NET) } {
            None
        } else if $index + 1 >= <$M>::NET.plans.len() {
            let $planned = Later::<$M>::NEW;
            Some($body)
        } else if const { <$M>::NET.plans.as_slice().len() == 2 } {
            let $planned = First::<$M>::NEW;
            Some($body)
        } else {
            None
        }
    };
}

fn forward<M: Compiled>(pass: &mut Pass<'_>, steps: Range<usize>, purpose: Purpose) -> Option<()> {
    let Pass { stepwise, distribution, seen, .. } = *pass;
    let net = stepwise.net::<M>();
    let Workspace { cache, computer, numbers: tape, .. } = &mut *pass.workspace;
    for (position, index) in steps.enumerate() {
        let (before, entry) = tape[position * stride(net)..][..2 * stride(net)].split_at_mut(stride(net));
        let (after, rest) = entry.split_at_mut(net.lengths.past);
        let (work, mark) = rest.split_at_mut(net.lengths.tape);
        gather::element::<M>(net, seen, index, after);
        shift_frames(net, before, after);
        let values = computer.values(stepwise, net, distribution, Window::new(net, after, before), index)?;
        let mut memory = Memory { values, opaque: distribution, before, after, work, cache };
        let unrolled = with_unrolled!(M, index, |planned| step::run(planned, index, purpose, memory.lend(), None));
        let unrolled = unrolled.and_then(Result::ok);
        mark[0] = if unrolled.is_some() { UNROLLED } else { 0.0 };
        let outcome = trusted(unrolled.map_or_else(|| interpret_plainly(net, index, purpose, memory), Ok))?;
        pass.totals.multiply(outcome.total);
        pass.ln_scale += outcome.ln_scale;
    }
    Some(())
}

#[inline(never)]
fn interpret_plainly(net: &Net, index: usize, purpose: Purpose, memory: Memory<'_>) -> Result<Outcome, Stop> {
    step::interpret_in(Interpreted::new(net, index, Arithmetic::Plain), index, purpose, memory, None)
}

#[inline(always)]
fn smooth<'a>(
    planned: impl Planned<'a>,
    index: usize,
    memory: Memory<'a>,
    later: &mut [f64],
    answer: &mut Answer<'_>,
) -> bool {
    let Ok(mut step) = Step::new(planned, index, Purpose::Smoother, memory) else { return false };
    step.smooth(index, later, answer).is_ok() && !step.is_doubtful
}

#[inline(never)]
fn smooth_interpreted(net: &Net, index: usize, memory: Memory<'_>, later: &mut [f64], answer: &mut Answer<'_>) -> bool {
    smooth(Interpreted::new(net, index, Arithmetic::Plain), index, memory, later, answer)
}

/// Whether the pass back reads any of a step's computed values.
#[inline(always)]
fn reads_computed(net: &Net, window: Window<'_>, index: usize) -> bool {
    let plan = net.plan_of(index);
    let has_gaps = |component: &gpm_core::step::Component| {
        !component.has_memory() || component.leaves.of(&net.nodes).iter().any(|&leaf| !window.of(leaf).is_known())
    };
    plan.instances.len > 0 && (plan.forward.len > 0 || plan.components.of(&net.components).iter().any(has_gaps))
}

fn backward<M: Compiled>(pass: &mut Pass<'_>, block: Range<usize>, steps: usize, sink: &mut Sink<'_>) -> Option<()> {
    let Pass { stepwise, distribution, .. } = *pass;
    let net = stepwise.net::<M>();
    let Workspace { cache, computer, numbers: tape, past: later, .. } = &mut *pass.workspace;
    let later = &mut later[..net.lengths.smoothed];
    for (position, index) in block.enumerate().rev() {
        let (before, entry) = tape[position * stride(net)..][..2 * stride(net)].split_at_mut(stride(net));
        let (after, rest) = entry.split_at_mut(net.lengths.past);
        let (work, mark) = rest.split_at_mut(net.lengths.tape);
        let window = Window::new(net, after, before);
        let values = match reads_computed(net, window, index) {
            true => computer.values(stepwise, net, distribution, window, index)?,
            false => computer.last_values(stepwise, net),
        };
        let mut answer = match sink {
            Sink::Nowhere => return Some(()),
            Sink::Flat(numbers) => Answer { numbers, steps, step: index, unread: 0 },
            Sink::Beliefs { answer, unread, .. } => Answer { unread: *unread, ..Answer::single(answer) },
        };
        let mut memory = Memory { values, opaque: distribution, before, after, work, cache };
        let unrolled = match mark[0] {
            UNROLLED => with_unrolled!(M, index, |planned| smooth(planned, index, memory.lend(), later, &mut answer)),
            _ => None,
        };
        if !unrolled.unwrap_or_else(|| smooth_interpreted(net, index, memory, later, &mut answer)) {
            return None;
        }
        if let Sink::Beliefs { beliefs, answer, .. } = sink {
            scatter(net, Flat { model: distribution.model.ir(), numbers: answer, steps: 1 }, index, beliefs);
        }
    }
    Some(())
}

/// Copies one step's answer to the beliefs that have room for it.
fn scatter(net: &Net, answer: Flat<'_>, step: usize, beliefs: &mut [Belief]) {
    for (id, belief) in beliefs.iter_mut().enumerate() {
        let view = answer.belief(net, id);
        let lists = [&mut belief.probabilities, &mut belief.means, &mut belief.covs];
        for (list, numbers) in lists.into_iter().zip([view.probabilities, view.means, view.covs]) {
            if !list.is_empty() {
                list[step * numbers.len()..][..numbers.len()].copy_from_slice(numbers);
            }
        }
    }
    if net.lengths.answer > net.lengths.mixtures {
        answer.count_parts(step).for_each(|(id, part)| beliefs[id].counts.push(part));
    }
}

/// Gives the ln total.
fn run(
    stepwise: &Stepwise,
    distribution: &Distribution,
    seen: Findings<'_>,
    steps: usize,
    loops: Loops,
    mut sink: Sink<'_>,
) -> Option<f64> {
    let net = &*stepwise.net;
    let (past, stride) = (net.lengths.past, stride(net));
    let smooths = !matches!(sink, Sink::Nowhere);
    let length = tape_len(net, steps, smooths);
    if 8 * length as u64 > distribution.budget {
        return None;
    }
    let block_len = block_len(net, steps, smooths);
    let block = |number: usize| number * block_len..steps.min((number + 1) * block_len);
    let kept = |number: usize| (block_len + 1) * stride + number * past;
    let last = if block_len == steps { 0 } else { (steps - 1) / block_len };
    Workspace::with(stepwise, length, |workspace| {
        workspace.numbers[..past].fill(0.0);
        let mut pass = Pass { stepwise, distribution, seen, workspace, totals: LnProduct::ONE, ln_scale: 0.0 };
        for number in 0..last {
            pass.workspace.numbers.copy_within(..past, kept(number));
            (loops.forward)(&mut pass, block(number), Purpose::Filter)?;
            pass.workspace.numbers.copy_within(block_len * stride..block_len * stride + past, 0);
        }
        (loops.forward)(&mut pass, block(last), if smooths { Purpose::Smoother } else { Purpose::Filter })?;
        let ln_total = pass.totals.ln() + pass.ln_scale;
        if !smooths {
            return Some(ln_total);
        }

        let Workspace { numbers: tape, past: later, .. } = &mut *pass.workspace;
        later.resize(net.lengths.smoothed, 0.0);
        begin_smoothing(net, &tape[block(last).len() * stride + net.lengths.belief()..], later);
        (loops.backward)(&mut pass, block(last), steps, &mut sink)?;
        for number in (0..last).rev() {
            pass.workspace.numbers.copy_within(kept(number)..kept(number) + past, 0);
            (loops.forward)(&mut pass, block(number), Purpose::Smoother)?;
            (loops.backward)(&mut pass, block(number), steps, &mut sink)?;
        }
        Some(ln_total)
    })
}

pub fn ln_total<M: Compiled>(stepwise: &Stepwise, distribution: &Distribution, seen: Findings<'_>) -> Option<f64> {
    let steps = length::<M>(stepwise, distribution, seen)?;
    run(
        stepwise,
        distribution,
        seen,
        steps,
        Loops { forward: forward::<M>, backward: |_, _, _, _| None },
        Sink::Nowhere,
    )
}

#[inline(always)]
pub fn marginals<M: Compiled, N: Storage<f64>>(
    stepwise: &Stepwise,
    distribution: &Distribution,
    seen: Findings<'_>,
    spare: &mut Option<Shared<f64>>,
) -> Option<Marginals<N>> {
    let steps = length::<M>(stepwise, distribution, seen)?;
    let loops = Loops { forward: forward::<M>, backward: backward::<M> };
    let answer = stepwise.net::<M>().lengths.answer;
    if answer > MOST_FLAT_IN_STEP || steps.saturating_mul(answer) > MOST_FLAT {
        let (posterior, ln_total) = posterior(stepwise, distribution, seen, steps, loops)?;
        return Some(Marginals::of_posterior(distribution.schema(), posterior, ln_total));
    }
    let write = |numbers: &mut [f64]| run(stepwise, distribution, seen, steps, loops, Sink::Flat(numbers));
    let (numbers, ln_total) = N::write(spare, steps * answer, write)?;
    Some(Marginals::of_flat(
        schema_of::<M>(distribution),
        numbers,
        steps,
        Outcome { total: 1.0, ln_scale: ln_total, is_doubtful: false },
    ))
}

fn posterior(
    stepwise: &Stepwise,
    distribution: &Distribution,
    seen: Findings<'_>,
    steps: usize,
    loops: Loops,
) -> Option<(Posterior, f64)> {
    let case = seen.to_case().ok()?;
    let query = Query::new(distribution, &case).ok()?;
    let mut beliefs = Accumulator::of_marginals(&query).ok()?.beliefs;
    let unread = (0..beliefs.len().min(64)).filter(|&id| !query.has_gaps(id)).map(|id| 1 << id).sum();
    let answer = &mut vec![0.0; stepwise.net.lengths.answer];
    let ln_total =
        run(stepwise, distribution, seen, steps, loops, Sink::Beliefs { beliefs: &mut beliefs, answer, unread })?;
    Some((Posterior::new(&query, beliefs).ok()?, ln_total))
}
