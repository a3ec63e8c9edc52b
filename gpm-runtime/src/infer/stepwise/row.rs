//! One case of a model without plates.

use super::{Stepwise, Workspace, gather, trusted};
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::step::frame::Window;
use crate::step::{self, Answer, Compiled, First, Memory, Outcome, Purpose, is_on_stack};

/// Writes the marginals, if there are `numbers` for them. The plan must be unrolled, and its values laid out already.
#[inline(always)]
pub fn unrolled<M: Compiled>(
    distribution: &Distribution,
    frame: &[f64],
    numbers: Option<&mut [f64]>,
) -> Option<Outcome> {
    let (net, mut answer) = (M::NET, numbers.map(Answer::single));
    let stepwise = Stepwise::made::<M>(distribution)?;
    if const { is_on_stack(M::NET) } {
        return M::with_stack(
            #[inline(always)]
            |stack| {
                let (after, work) = stack.split_at_mut(net.lengths.past);
                after[..frame.len()].copy_from_slice(frame);
                let memory =
                    Memory { values: &stepwise.values, opaque: distribution, before: &[], after, work, cache: &mut [] };
                trusted(step::run(First::<M>::NEW, 0, Purpose::Answer, memory, answer.as_mut()))
            },
        );
    }
    Workspace::with(stepwise, net.lengths.past + net.lengths.work, |Workspace { cache, computer, numbers, .. }| {
        let (after, work) = numbers.split_at_mut(net.lengths.past);
        after[..frame.len()].copy_from_slice(frame);
        let values = computer.values(stepwise, net, distribution, Window::new(net, after, &[]), 0)?;
        let memory = Memory { values, opaque: distribution, before: &[], after, work, cache };
        trusted(step::run(First::<M>::NEW, 0, Purpose::Answer, memory, answer.as_mut()))
    })
}

/// The same for any plan and any evidence.
pub fn interpreted(
    stepwise: &Stepwise,
    distribution: &Distribution,
    seen: Findings<'_>,
    numbers: Option<&mut [f64]>,
) -> Option<Outcome> {
    let net = &*stepwise.net;
    Workspace::with(
        stepwise,
        net.lengths.past + net.lengths.work,
        |Workspace { cache, computer, numbers: room, .. }| {
            let (after, work) = room.split_at_mut(net.lengths.past);
            gather::only_element(net, seen, after)?;
            let values = computer.values(stepwise, net, distribution, Window::new(net, after, &[]), 0)?;
            let memory = Memory { values, opaque: distribution, before: &[], after, work, cache };
            trusted(step::interpret(net, 0, Purpose::Answer, memory, numbers.map(Answer::single).as_mut()))
        },
    )
}
