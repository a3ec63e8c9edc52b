//! A filter on a plan of one step.

use std::sync::Arc;

use super::{Stepwise, Workspace, gather, owns, schema_of, trusted};
use crate::answers::Marginals;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::step::frame::Window;
use crate::step::{self, Answer, Compiled, Later, Memory, Outcome, Purpose, is_on_stack, is_unrolled, shift_frames};
use crate::support::storage::{Shared, Storage};

#[derive(Clone)]
pub struct Stream {
    pub(super) stepwise: Arc<Stepwise>,
    /// The step of index i reads the past at i mod 2, and writes the other. One that fails has then changed nothing.
    pasts: [Vec<f64>; 2],
    workspace: Workspace,
    spare: Option<Shared<f64>>,
    /// The plate's bound.
    most_steps: usize,
}

/// One step to take.
#[derive(Clone, Copy)]
struct Turn<'a> {
    stepwise: &'a Stepwise,
    distribution: &'a Distribution,
    index: usize,
    purpose: Purpose,
    before: &'a [f64],
}

/// What it may write.
struct Room<'a> {
    after: &'a mut [f64],
    workspace: &'a mut Workspace,
    spare: &'a mut Option<Shared<f64>>,
}

impl Stream {
    /// Before the first step, if the model has a plan.
    pub fn new<M: Compiled>(distribution: &Distribution) -> Option<Self> {
        let stepwise = Stepwise::of::<M>(distribution).filter(|stepwise| stepwise.net.has_plate)?;
        Some(Self::of(stepwise.clone(), distribution))
    }

    fn of(stepwise: Arc<Stepwise>, distribution: &Distribution) -> Self {
        let lengths = stepwise.net.lengths;
        let mut workspace = Workspace::default();
        workspace.serve(&stepwise, lengths.work);
        let most_steps = distribution.model.bound(0).unwrap_or(usize::MAX);
        Self { stepwise, pasts: [(); 2].map(|()| vec![0.0; lengths.past]), workspace, spare: None, most_steps }
    }

    /// What the step of this index reads.
    pub(super) fn past(&self, index: usize) -> &[f64] {
        &self.pasts[index % 2]
    }

    pub(super) fn past_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.pasts[index % 2]
    }

    /// The step of this `index`, unless the plate has ended.
    #[inline(always)]
    fn turn<'a>(&'a mut self, distribution: &'a Distribution, index: usize) -> Option<(Turn<'a>, Room<'a>)> {
        let Self { stepwise, pasts: [even, odd], workspace, spare, most_steps } = self;
        let (before, after) = if index.is_multiple_of(2) { (even, odd) } else { (odd, even) };
        let turn = Turn { stepwise, distribution, index, purpose: Purpose::Filter, before };
        (index < *most_steps).then_some((turn, Room { after, workspace, spare }))
    }

    /// Takes a usual step of a declared model, in code that calls nothing that it need not.
    #[inline(always)]
    pub fn advance_unrolled<M: Compiled, N: Storage<f64>>(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        index: usize,
    ) -> Option<Marginals<N>> {
        let (turn, room) = self.turn(distribution, index)?;
        turn.unrolled::<M, N>(seen, room)
    }

    /// Takes any step.
    pub fn advance<M: Compiled, N: Storage<f64>>(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        index: usize,
    ) -> Option<Marginals<N>> {
        let (turn, room) = self.turn(distribution, index)?;
        turn.interpreted::<M, N>(seen, room)
    }

    /// What that would give.
    pub fn predict<M: Compiled, N: Storage<f64>>(
        &self,
        distribution: &Distribution,
        seen: Findings<'_>,
        index: usize,
    ) -> Option<Marginals<N>> {
        let stepwise = &*self.stepwise;
        let turn = Turn { stepwise, distribution, index, purpose: Purpose::Answer, before: self.past(index) };
        let lengths = &stepwise.net.lengths;
        let predict = |workspace: &mut Workspace| {
            let (mut after, mut spare) = (std::mem::take(&mut workspace.past), workspace.spare.take());
            after.resize(lengths.past, 0.0);
            let marginals = (turn.unrolled::<M, N>(seen, Room { after: &mut after, workspace, spare: &mut spare }))
                .or_else(|| turn.interpreted::<M, N>(seen, Room { after: &mut after, workspace, spare: &mut spare }));
            (workspace.past, workspace.spare) = (after, spare);
            marginals
        };
        (index < self.most_steps).then(|| Workspace::with(stepwise, lengths.work, predict))?
    }
}

impl Turn<'_> {
    #[inline(always)]
    fn unrolled<M: Compiled, N: Storage<f64>>(self, seen: Findings<'_>, room: Room<'_>) -> Option<Marginals<N>> {
        if const { !is_unrolled(M::NET) } || self.index < M::NET.plans.len() - 1 {
            return None;
        }
        gather::with_listed_element::<M, _>(
            seen,
            #[inline(always)]
            |frame| self.unrolled_on::<M, N>(frame, room),
        )
    }

    #[inline(always)]
    fn unrolled_on<M: Compiled, N: Storage<f64>>(self, frame: &[f64], room: Room<'_>) -> Option<Marginals<N>> {
        let Self { stepwise, distribution, index, purpose, before } = self;
        let Room { after, workspace, spare } = room;
        let net = M::NET;
        let (before, after) = (&before[..net.lengths.past], &mut after[..net.lengths.past]);
        after[..frame.len()].copy_from_slice(frame);
        shift_frames(net, before, after);
        let values = workspace.computer.values(stepwise, net, distribution, Window::new(net, after, before), index)?;
        let (work, cache) = (&mut workspace.numbers, &mut workspace.cache);
        let (numbers, outcome) = N::write(
            spare,
            net.lengths.answer,
            #[inline(always)]
            |numbers| {
                M::with_stack(
                    #[inline(always)]
                    |stack| {
                        let work = match const { is_on_stack(M::NET) } {
                            true => stack,
                            false => &mut work[..net.lengths.work],
                        };
                        let memory = Memory { values, opaque: distribution, before, after, work, cache };
                        trusted(step::run(Later::<M>::NEW, index, purpose, memory, Some(&mut Answer::single(numbers))))
                    },
                )
            },
        )?;
        Some(Marginals::of_flat(schema_of::<M>(distribution), numbers, 0, outcome))
    }

    fn interpreted<M: Compiled, N: Storage<f64>>(self, seen: Findings<'_>, room: Room<'_>) -> Option<Marginals<N>> {
        let Room { after, workspace, spare } = room;
        if !owns::<M>(self.distribution, seen) {
            return None;
        }
        let write = |numbers: &mut [f64]| self.interpret(seen, after, workspace, numbers);
        let (numbers, outcome) = N::write(spare, self.stepwise.net.lengths.answer, write)?;
        Some(Marginals::of_flat(schema_of::<M>(self.distribution), numbers, 0, outcome))
    }

    fn interpret(
        self,
        seen: Findings<'_>,
        after: &mut [f64],
        workspace: &mut Workspace,
        numbers: &mut [f64],
    ) -> Option<Outcome> {
        let Self { stepwise, distribution, index, purpose, before } = self;
        let net = &*stepwise.net;
        gather::only_element(net, seen, after)?;
        shift_frames(net, before, after);
        let values = workspace.computer.values(stepwise, net, distribution, Window::new(net, after, before), index)?;
        let (work, cache) = (&mut workspace.numbers[..], &mut workspace.cache[..]);
        let memory = Memory { values, opaque: distribution, before, after, work, cache };
        trusted(step::interpret(net, index, purpose, memory, Some(&mut Answer::single(numbers))))
    }
}
