//! A plan as a constant, whose loops the compiler unrolls, or as data.

use core::marker::PhantomData;

use gpm_core::step::{Net, Plan, Span};

use super::{Arithmetic, Stop};
use crate::plain::schema::Schema;

/// A model for which the macro may have planned a row or a step.
pub trait Compiled {
    /// That plan.
    const NET: &'static Net = Net::NONE;

    /// False if the macro found that no plan could be made at run time either.
    const MAY_HAVE_STEPS: bool = true;

    /// The schema of its evidence, if it is declared.
    const SCHEMA: Option<&'static Schema> = None;

    /// Lends zeros for the work of one step, after the past if it is a row's, if the plan keeps those on the stack.
    #[inline(always)]
    fn with_stack<T>(run: impl FnOnce(&mut [f64]) -> T) -> T {
        run(&mut [])
    }

    /// Runs a query. A small model has that inlined at every call of an optimised build, so that its evidence and its answer
    /// can stay in registers.
    #[inline]
    fn in_caller<T>(run: impl FnOnce() -> T) -> T {
        run()
    }

    /// Lends room for one frame, if the plan is unrolled.
    #[inline(always)]
    fn with_frame<T>(run: impl FnOnce(&mut [f64]) -> T) -> T {
        run(&mut [])
    }
}

/// The lists that a step goes through.
pub struct Loop;

#[allow(missing_docs)]
impl Loop {
    pub const VARIABLES: usize = 0;
    pub const FINDINGS: usize = 1;
    pub const COMPONENTS: usize = 2;
    pub const FORWARD: usize = 3;
    pub const BACKWARD: usize = 4;
    #[cfg(feature = "std")]
    pub const SMOOTHING: usize = 5;
}

type Loops = [Span; 6];

#[inline(always)]
const fn loops(net: &Net, plan: &Plan) -> Loops {
    let variables = Span { start: 0, len: net.variables.as_slice().len() };
    [variables, plan.findings, plan.components, plan.forward, plan.backward, plan.smoothing]
}

const NO_LOOPS: Loops = [Span { start: 0, len: 0 }; 6];

/// The most items of one list that [`each`] unrolls.
const MOST_UNROLLED: usize = 32;
/// The most numbers in the past and the work of an unrolled step.
const MOST_NUMBERS: usize = 2048;
/// The same for one that keeps them on the stack, where they must be cleared.
#[cfg(feature = "std")]
const MOST_ON_STACK: usize = 256;

/// Whether a plan is unrolled and needs no memory but its values and a little stack.
#[cfg(feature = "std")]
pub const fn is_on_stack(net: &Net) -> bool {
    let mut components = net.components.as_slice();
    while let [gpm_core::step::Component { is_single: true, .. }, rest @ ..] = components {
        components = rest;
    }
    let needs_nothing = components.is_empty() && net.instances.as_slice().is_empty();
    needs_nothing && is_unrolled(net) && net.lengths.past + net.lengths.work <= MOST_ON_STACK
}

/// Whether a plan is small enough to be unrolled.
pub const fn is_unrolled(net: &Net) -> bool {
    let lengths = &net.lengths;
    let mut is_small = lengths.suits_plain_numbers && lengths.past.saturating_add(lengths.work) <= MOST_NUMBERS;
    let mut plans = net.plans.as_slice();
    while let [plan, rest @ ..] = plans {
        let mut lists: &[Span] = &loops(net, plan);
        while let [list, rest @ ..] = lists {
            is_small &= list.len <= MOST_UNROLLED;
            lists = rest;
        }
        plans = rest;
    }
    is_small
}

/// The plan of one step, and the arithmetic that it runs in.
pub trait Planned<'a>: Copy {
    /// Whether the plan is a constant.
    const IS_UNROLLED: bool;
    /// Its lists, if so.
    const LOOPS: Loops;

    /// The whole model.
    fn net(self) -> &'a Net;
    /// The plan.
    fn plan(self) -> &'a Plan;
    /// The arithmetic.
    fn arithmetic(self) -> Arithmetic;
}

/// The plan of one `STEP` of a declared model, in plain numbers.
pub struct Unrolled<M, const STEP: usize>(PhantomData<M>);

/// That of a row, or of a chain's first step.
pub type First<M> = Unrolled<M, 0>;
/// That of all steps after a chain's first few.
pub type Later<M> = Unrolled<M, { usize::MAX }>;

impl<M, const STEP: usize> Unrolled<M, STEP> {
    /// It holds nothing.
    pub const NEW: Self = Self(PhantomData);
}

impl<M, const STEP: usize> Clone for Unrolled<M, STEP> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M, const STEP: usize> Copy for Unrolled<M, STEP> {}

impl<'a, M: Compiled, const STEP: usize> Planned<'a> for Unrolled<M, STEP> {
    const IS_UNROLLED: bool = true;
    const LOOPS: Loops = if M::NET.exists() { loops(M::NET, M::NET.plan_of(STEP)) } else { NO_LOOPS };

    #[inline(always)]
    fn net(self) -> &'a Net {
        M::NET
    }

    #[inline(always)]
    fn plan(self) -> &'a Plan {
        M::NET.plan_of(STEP)
    }

    #[inline(always)]
    fn arithmetic(self) -> Arithmetic {
        Arithmetic::Plain
    }
}

/// A plan that is data.
#[derive(Clone, Copy)]
pub struct Interpreted<'a> {
    net: &'a Net,
    plan: &'a Plan,
    arithmetic: Arithmetic,
}

impl<'a> Interpreted<'a> {
    /// That of the step with this index.
    #[inline]
    pub fn new(net: &'a Net, index: usize, arithmetic: Arithmetic) -> Self {
        Self { net, plan: net.plan_of(index), arithmetic }
    }

    #[inline(always)]
    pub(super) fn of(planned: impl Planned<'a>) -> Self {
        Self { net: planned.net(), plan: planned.plan(), arithmetic: planned.arithmetic() }
    }
}

impl<'a> Planned<'a> for Interpreted<'a> {
    const IS_UNROLLED: bool = false;
    const LOOPS: Loops = NO_LOOPS;

    #[inline(always)]
    fn net(self) -> &'a Net {
        self.net
    }

    #[inline(always)]
    fn plan(self) -> &'a Plan {
        self.plan
    }

    #[inline(always)]
    fn arithmetic(self) -> Arithmetic {
        self.arithmetic
    }
}

/// Calls `visit` with the position of each item of one [`Loop`]. For an unrolled plan, each call has a constant, so that
/// the item's own sizes and places are constants too. The calls that a list does not need are never compiled.
#[inline(always)]
pub fn each<'a, P: Planned<'a>, const LIST: usize>(
    planned: P,
    mut visit: impl FnMut(usize) -> Result<(), Stop>,
) -> Result<(), Stop> {
    if const { !P::IS_UNROLLED } {
        let Span { start, len } = loops(planned.net(), planned.plan())[LIST];
        for at in start..start + len {
            visit(at)?;
        }
        return Ok(());
    }
    macro_rules! unroll {
        ($($at:literal)*) => {$(
            if const { P::LOOPS[LIST].len == $at } {
                return Ok(());
            }
            visit(const { P::LOOPS[LIST].start + $at })?;
        )*};
    }
    unroll!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    Ok(())
}
