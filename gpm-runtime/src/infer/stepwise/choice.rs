//! Whether a sequence is better run step by step, or by the general schedules.

use gpm_core::ir::VariableId;
use gpm_core::step::{Net, Table};

use super::{Stepwise, gather};
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::step::{Compiled, is_unrolled};

/// The length of the sequence, if it is valid so far and this is the fastest way through it.
#[inline(always)]
pub fn length<M: Compiled>(stepwise: &Stepwise, distribution: &Distribution, seen: Findings<'_>) -> Option<usize> {
    let net = stepwise.net::<M>();
    let steps = gather::length::<M>(net, seen)?;
    let fits = steps >= net.plans.len().max(2) - 1 && distribution.model.bound(0).is_none_or(|bound| bound == steps);
    // The scan takes about as long to start as this many multiplications, and an interpreted step as this many.
    const START: usize = 4000;
    let step = net.lengths.multiplications + if const { is_unrolled(M::NET) } { 40 } else { 400 };
    (fits && (steps.saturating_mul(step) <= START || beats_scan(net, seen, steps))).then_some(steps)
}

/// The general schedules have vector kernels for a chain or a tree of hidden states, and the scan reuses a Kalman smoother's steady state.
fn beats_scan(net: &Net, seen: Findings<'_>, steps: usize) -> bool {
    /// A Kalman smoother takes about this many steps to settle.
    const SETTLING: usize = 256;
    /// A larger state has no code of its own size, and the scan skips its matrices' zeros.
    const LARGEST_FIXED: usize = 6;
    let plan = net.plan_of(usize::MAX);
    let components = plan.components.of(&net.components);
    let is_whole = |id: usize| match (seen.listed(id), seen.case.and_then(|case| case.columns[id].as_deref())) {
        (Some((_, numbers)), _) => !numbers.iter().any(|number| number.is_nan()),
        (_, column) => column.is_some_and(|column| column.summary.gaps == 0 && column.weights.is_empty()),
    };
    let mut has_kalman = false;
    for component in components {
        let mut state = component.state.of(&net.nodes).iter().map(|node| node % net.variables.len());
        if state.all(is_whole) {
            continue;
        }
        // Hidden states that switch reals across steps make a mixture.
        let mut switches =
            net.tables[component.table].nodes.of(&net.nodes).iter().map(|node| node % net.variables.len());
        if component.has_memory() && !switches.all(is_whole) {
            return false;
        }
        let is_regular = component.is_constant
            && (component.table == gpm_core::step::ONE || !component.has_memory())
            && component.leaves.of(&net.nodes).iter().all(|&leaf| is_whole(leaf));
        let is_quicker = component.kalman.states <= LARGEST_FIXED && (!is_regular || steps <= SETTLING);
        let mut readings = component.leaves.of(&net.nodes).iter();
        has_kalman |= is_quicker || readings.any(|&leaf| is_far_from_zero(net, seen, leaf));
    }
    let findings = plan.findings.of(&net.findings).iter();
    let hidden = findings.filter(|finding| !finding.is_pinned && !is_whole(finding.variable)).count();
    let hidden_in =
        |table: &Table| table.nodes.of(&net.nodes).iter().filter(|&node| !is_whole(node % net.variables.len())).count();
    let slots = plan.tables.of(&net.tables).iter().filter(|table| table.slot.is_some());
    let widths = slots.chain(components.iter().map(|component| &net.tables[component.table])).map(hidden_in);
    let is_tree = widths.clone().all(|width| width <= 2) && widths.filter(|&width| width == 2).count() <= hidden;
    let is_one_chain = net.tables[plan.root].nodes.len <= 1 && (hidden <= 1 || is_tree);
    has_kalman || (!is_one_chain && hidden > 0)
}

/// Whether some coordinate of a reading starts far from 0 for how much it varies. Along a chain that moves slowly, the scan's
/// rounding of such values adds up.
fn is_far_from_zero(net: &Net, seen: Findings<'_>, id: VariableId) -> bool {
    let column = seen.case.and_then(|case| case.columns[id].as_deref());
    let reals = seen.listed(id).map_or(column.map_or(&[][..], |column| &column.reals), |(_, numbers)| numbers);
    let width = net.variables[id].width;
    (0..width).any(|coordinate| {
        let values = reals.iter().skip(coordinate).step_by(width).filter(|value| !value.is_nan()).take(64);
        let (least, most) =
            values.fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)));
        least < most && most - least < 1e-4 * most.abs()
    })
}
