//! Small queries on a plan of one step, which [`crate::step`] runs: a row, a filter's step, and a sequence step by step.
//!
//! The plan is the macro's where that could see the sizes, and is otherwise made on first use. These are shortcuts. Each gives
//! `None` for a query that is not valid, that it does not cover, or whose last digits it doubts, and the general schedules
//! then answer or explain.

mod choice;
mod computed;
mod gather;
mod handover;
mod row;
mod sequence;
mod stream;

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use computed::Computer;
use gpm_core::ir::SlotId;
use gpm_core::step::Net;
pub use stream::Stream;

use super::Distribution;
use super::exact::plan::{Kernel, QueryPlan, Question, Schedule};
use super::exact::solve::Price;
use crate::answers::Marginals;
use crate::evidence::Findings;
use crate::model::Prepared;
use crate::step::{Compiled, Opaque, Outcome, Soundness, derive, is_unrolled};
use crate::support::storage::{Shared, Storage};

/// The most entries of a table that is written out for a step.
pub const MOST_TABULATED: usize = 1 << 16;
/// Beyond this ln score, a step may have paid a huge cost or met a far outlier, which the general schedules check for.
const LARGEST_LN_SCALE: f64 = 1e8;
/// A thread keeps no more numbers than this between queries.
const MOST_KEPT: usize = 1 << 18;

/// Whether a plan is small enough for its dense steps to beat the general schedules.
pub const fn is_worthwhile(net: &Net, has_plate: bool) -> bool {
    let lengths = &net.lengths;
    let mut components = net.components.as_slice();
    while let [component, rest @ ..] = components {
        if component.kalman.states > 64 {
            return false;
        }
        components = rest;
    }
    let most_multiplications = if has_plate { 1 << 22 } else { 1 << 13 };
    lengths.suits_plain_numbers
        && lengths.total() <= 1 << 20
        && lengths.answer <= 1 << 16
        && lengths.multiplications <= most_multiplications
}

/// A plan, with one distribution's values laid out for it.
pub struct Stepwise {
    net: Cow<'static, Net>,
    values: Vec<f64>,
    /// No other has the same.
    id: u64,
}

/// Those of one distribution, made on first use: on the macro's plan, and on one that is made at run time.
#[derive(Default)]
pub struct Plans([OnceLock<Option<Arc<Stepwise>>>; 2]);

fn plan_at_run_time(distribution: &Distribution) -> Option<Net> {
    let (model, ir) = (&distribution.model, distribution.model.ir());
    if !gpm_core::step::is_modest(ir, 256, 64) {
        return None;
    }
    let is_computed: Vec<_> = model.slots.iter().map(|slot| slot.has_computed()).collect();
    let net = gpm_core::step::plan(ir, &is_computed).ok()?.into_net(MOST_TABULATED);
    is_worthwhile(&net, !ir.axes.is_empty()).then_some(net)
}

impl Stepwise {
    #[cold]
    fn new(distribution: &Distribution, declared: &'static Net) -> Option<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        distribution.check_values().ok()?;
        let net = if declared.exists() { Cow::Borrowed(declared) } else { Cow::Owned(plan_at_run_time(distribution)?) };
        let mut values = vec![0.0; net.lengths.values];
        for (slot, form) in net.slots.iter().zip(&distribution.model.slots).filter(|(slot, _)| !slot.is_opaque) {
            slot.written.of_mut(&mut values).copy_from_slice(&distribution.values()[form.layout.range.clone()]);
            if derive(&net, slot, &mut values) != Soundness::Sound {
                return None;
            }
        }
        Some(Arc::new(Self { net, values, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) }))
    }

    /// That of a distribution, if it has one.
    #[inline(always)]
    pub fn of<M: Compiled>(distribution: &Distribution) -> Option<&Arc<Self>> {
        let plan = &distribution.step_plans().0[usize::from(!M::NET.exists())];
        plan.get_or_init(|| Self::new(distribution, M::NET)).as_ref()
    }

    /// The same, if an earlier query has made it.
    #[inline(always)]
    fn made<M: Compiled>(distribution: &Distribution) -> Option<&Self> {
        let stepwise = distribution.step_plans().0[usize::from(!M::NET.exists())].get()?.as_deref()?;
        stepwise.fits_budget::<M>(distribution).then_some(stepwise)
    }

    #[inline(always)]
    fn fits_budget<M: Compiled>(&self, distribution: &Distribution) -> bool {
        8 * self.net::<M>().lengths.total() as u64 <= distribution.budget
    }

    /// Its plan, as a constant where that is one.
    #[inline(always)]
    fn net<M: Compiled>(&self) -> &Net {
        if M::NET.exists() { M::NET } else { &self.net }
    }
}

impl Opaque for Distribution {
    fn ln_density(&self, slot: SlotId, set: usize, row: &[f64]) -> f64 {
        match self.parameters.prepared(&self.model, slot) {
            Prepared::Densities(densities) if !densities[set].is_singular() => densities[set].ln_density(row),
            _ => f64::NAN,
        }
    }
}

/// Whether some evidence is for this model.
#[inline(always)]
fn owns<M: Compiled>(distribution: &Distribution, seen: Findings<'_>) -> bool {
    is_declared::<M>(seen) || distribution.schema().check_owns(seen.schema, "evidence").is_ok()
}

/// The outcome of a step, if it can be trusted.
#[inline(always)]
fn trusted<E>(outcome: Result<Outcome, E>) -> Option<Outcome> {
    outcome.ok().filter(|outcome| !outcome.is_doubtful && outcome.ln_scale.abs() <= LARGEST_LN_SCALE)
}

/// The memory of steps that are not on the stack.
#[derive(Clone, Default)]
struct Workspace {
    /// The [`Stepwise`] that the cache and the computed values are for.
    owner: u64,
    cache: Vec<f64>,
    computer: Computer,
    /// Pasts and work.
    numbers: Vec<f64>,
    /// The past that a prediction leaves, or what a smoother hands back.
    past: Vec<f64>,
    /// The numbers of the last prediction, unless they are inline.
    spare: Option<Shared<f64>>,
}

thread_local! {
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

impl Workspace {
    /// Makes it fit for a plan, with at least so many `numbers`.
    fn serve(&mut self, stepwise: &Stepwise, numbers: usize) {
        if std::mem::replace(&mut self.owner, stepwise.id) != stepwise.id {
            self.spare = None;
            self.cache.clear();
            self.cache.resize(stepwise.net.lengths.cache, 0.0);
            self.computer.serve(stepwise);
        }
        if self.numbers.len() < numbers {
            self.numbers.resize(numbers, 0.0);
        }
    }

    /// Lends this thread's. A query that a model's own code asks meanwhile gets another.
    #[inline(always)]
    fn with<T>(stepwise: &Stepwise, numbers: usize, run: impl FnOnce(&mut Self) -> T) -> T {
        let mut workspace = Self::take(stepwise, numbers);
        let result = run(&mut workspace);
        workspace.give_back();
        result
    }

    fn take(stepwise: &Stepwise, numbers: usize) -> Box<Self> {
        let mut workspace = WORKSPACE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        workspace.serve(stepwise, numbers);
        workspace
    }

    fn give_back(self: Box<Self>) {
        if self.numbers.len() + self.cache.len() <= MOST_KEPT {
            _ = WORKSPACE.try_with(|kept| kept.set(Some(self)));
        }
    }
}

/// Whether a model has a plate, as a constant where it can be.
#[inline(always)]
fn has_plate<M: Compiled>(distribution: &Distribution) -> bool {
    if M::NET.exists() { M::NET.has_plate } else { !distribution.model.ir().axes.is_empty() }
}

/// The plan for a query on a whole model. The compiled engine has a product of tables.
#[inline(always)]
fn for_query<'a, M: Compiled>(distribution: &'a Distribution, seen: Findings<'_>) -> Option<&'a Stepwise> {
    if !M::NET.exists() && distribution.model.is_product_of_tables {
        return None;
    }
    let stepwise = Stepwise::of::<M>(distribution)?;
    (stepwise.fits_budget::<M>(distribution) && owns::<M>(distribution, seen)).then_some(stepwise)
}

/// Whether some evidence is that of a declared model.
#[inline(always)]
fn is_declared<M: Compiled>(seen: Findings<'_>) -> bool {
    M::SCHEMA.is_some_and(|schema| std::ptr::eq(schema, seen.schema))
}

pub const fn is_unrolled_row(net: &Net) -> bool {
    !net.has_plate && is_unrolled(net)
}

/// Every marginal of a usual row, in code that calls nothing. Numbers that are not inline are written into the `spare`
/// ones, if nothing else has those.
#[inline(always)]
pub fn unrolled_marginals<M: Compiled, N: Storage<f64>>(
    distribution: &Distribution,
    seen: Findings<'_>,
    spare: &mut Option<Shared<f64>>,
) -> Option<Marginals<N>> {
    if const { !is_unrolled_row(M::NET) } {
        return None;
    }
    let (numbers, outcome) = gather::with_listed_element::<M, _>(
        seen,
        #[inline(always)]
        |frame| {
            N::write(
                spare,
                M::NET.lengths.answer,
                #[inline(always)]
                |numbers| row::unrolled::<M>(distribution, frame, Some(numbers)),
            )
        },
    )?;
    Some(Marginals::of_flat(schema_of::<M>(distribution), numbers, 0, outcome))
}

/// The same for any row or sequence.
#[inline(always)]
pub fn marginals<M: Compiled, N: Storage<f64>>(
    distribution: &Distribution,
    seen: Findings<'_>,
    spare: &mut Option<Shared<f64>>,
) -> Option<Marginals<N>> {
    let stepwise = for_query::<M>(distribution, seen)?;
    if const { M::NET.has_plate || !M::NET.exists() } && has_plate::<M>(distribution) {
        return sequence::marginals::<M, N>(stepwise, distribution, seen, spare);
    }
    let write = |numbers: &mut [f64]| row::interpreted(stepwise, distribution, seen, Some(numbers));
    let (numbers, outcome) = N::write(spare, stepwise.net.lengths.answer, write)?;
    Some(Marginals::of_flat(schema_of::<M>(distribution), numbers, 0, outcome))
}

/// The schema of an answer, which costs no count of references where it is static.
#[inline(always)]
fn schema_of<M: Compiled>(distribution: &Distribution) -> crate::plain::SchemaRef {
    match M::SCHEMA {
        Some(schema) if M::NET.exists() => crate::plain::SchemaRef::Static(schema),
        _ => distribution.schema().clone(),
    }
}

/// ln P(evidence), for a model whose Z is 1.
#[inline(always)]
pub fn ln_evidence<M: Compiled>(distribution: &Distribution, seen: Findings<'_>) -> Option<f64> {
    let stepwise = for_query::<M>(distribution, seen).filter(|_| !distribution.model.has_cliques)?;
    if const { M::NET.has_plate || !M::NET.exists() } && has_plate::<M>(distribution) {
        return sequence::ln_total::<M>(stepwise, distribution, seen);
    }
    let mut outcome = None;
    if const { is_unrolled_row(M::NET) } {
        outcome = gather::with_listed_element::<M, _>(seen, |frame| row::unrolled::<M>(distribution, frame, None));
    }
    outcome.or_else(|| row::interpreted(stepwise, distribution, seen, None)).map(Outcome::ln_total)
}

/// What these shortcuts would do for a query, if they would try it.
pub fn query_plan<M: Compiled>(
    distribution: &Distribution,
    seen: Findings<'_>,
    question: Question,
) -> Option<QueryPlan> {
    let is_covered =
        question == Question::Marginals || (question == Question::LnEvidence && !distribution.model.has_cliques);
    let stepwise = for_query::<M>(distribution, seen).filter(|_| is_covered)?;
    let net = stepwise.net::<M>();
    let (schedule, steps) = match has_plate::<M>(distribution) {
        true => (Schedule::Scan, choice::length::<M>(stepwise, distribution, seen)?),
        false => (Schedule::Compiled, 1),
    };
    let kalman = |component: &gpm_core::step::Component| {
        let (n, m) = (component.kalman.states, component.kalman.readings);
        net.tables[component.table].place.len * (2 * n * n * n + m * (1 + n * n))
    };
    let components = net.plan_of(usize::MAX).components.of(&net.components);
    let multiplications = net.lengths.multiplications + components.iter().map(kalman).sum::<usize>();
    let bytes = 8.0 * (net.lengths.total() + sequence::tape_len(net, steps, question == Question::Marginals)) as f64;
    let price = Price { kernels: vec![Kernel::Step], multiplications: steps as f64 * multiplications as f64, bytes };
    Some(QueryPlan { parts: vec![price.into_plan(&distribution.model, schedule, Vec::new())] })
}
