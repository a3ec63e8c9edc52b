//! The schedule for a model with one axis: step by step, with nothing kept for a step but its message.

pub(super) mod chain;
pub(super) mod feed;
mod forward_backward;
mod frontier;
pub(super) mod link;
mod rows;
pub mod timeline;
mod viterbi;

use chain::HiddenChain;
use feed::{Feed, Lagged, Supplier};
use frontier::Frontier;
use gpm_core::ir::{FactorId, Index, Role, VariableId};
use link::Link;
use timeline::Span;

use super::forest;
use super::plan::{Declined, Kernel};
use super::product::{InstanceRange, Instances, Multiplicand, Posteriors, TableProduct, add_constant};
use super::solve::{Attempt, Mode, Price};
use crate::Error;
use crate::infer::gaussian::kalman::KalmanChain;
use crate::infer::query::{FactorView, Query, Roles, TableAxes, Task};

/// Real variables are integrated out for at most this many joint states of their discrete parents.
const MOST_ASSUMED: usize = 4096;

/// How the hidden discrete variables are eliminated.
#[allow(clippy::large_enum_variant, reason = "a query has one, on the stack")]
enum Elimination<'a> {
    Known,
    /// One variable, whose steps are not linked.
    Rows(VariableId, TableProduct<'a>),
    Chain(HiddenChain<'a>),
    Frontier(Frontier<'a>),
}

impl<'a> Elimination<'a> {
    /// For one hidden variable in the plate, if nothing reaches further back than the step before.
    fn of_one(
        query: &'a Query<'a>,
        variable: VariableId,
        factors: &[ScannedFactor<'_>],
        reals: &'a [Feed<'a>],
        task: &Task<'_, '_>,
    ) -> Option<Self> {
        let k = query.card(variable);
        let length = query.plates.lengths[0];
        let (now, before) = ((variable, 0), (variable, 1));
        let mut of_step: Vec<_> = reals.iter().map(Multiplicand::Reals).collect();
        let mut of_link = Vec::new();
        for factor in factors {
            match factor.axes.hidden[..] {
                [only] if only == now => of_step.push(factor.multiplicand(query, &[now], task)),
                [a, b] if [a, b] == [before, now] || [a, b] == [now, before] => {
                    of_link.push(factor.multiplicand(query, &[before, now], task));
                }
                _ => return None,
            }
        }
        if query.is_informed(variable) {
            of_step.push(Multiplicand::Evidence(variable));
        }
        let likelihood = TableProduct::new(query, of_step, [k, length], Posteriors::ForEachPosition);
        if of_link.is_empty() {
            return Some(Self::Rows(variable, likelihood));
        }
        let link = Link::new(TableProduct::new(query, of_link, [k * k, length - 1], Posteriors::ForEachTable), 1);
        Some(Self::Chain(HiddenChain { variable, k, length, link, likelihood }))
    }

    /// The numbers in the messages of all steps.
    fn messages(&self, query: &Query<'_>) -> f64 {
        match self {
            Self::Known => 0.0,
            Self::Rows(variable, _) => query.elements(*variable) as f64 * query.card(*variable) as f64,
            Self::Chain(chain) => chain.messages(),
            Self::Frontier(frontier) => frontier.numbers as f64,
        }
    }

    fn add_price(&self, query: &Query<'_>, task: &Task<'_, '_>, price: &mut Price) {
        match self {
            Self::Known => {}
            Self::Rows(..) => price.add(Kernel::Rows, self.messages(query)),
            Self::Chain(chain) => chain.add_price(task, price),
            Self::Frontier(frontier) => price.add(Kernel::LogTree, frontier.multiplications()),
        }
    }
}

/// The spans of one factor, as tables over its hidden variables.
struct ScannedFactor<'a> {
    spans: &'a [&'a Span],
    axes: TableAxes<Lagged>,
}

impl<'a> ScannedFactor<'a> {
    fn new(query: &Query<'_>, spans: &'a [&'a Span], is_hidden: &[bool]) -> Self {
        let lagged =
            |(at, &variable): (usize, &VariableId)| is_hidden[variable].then(|| (variable, spans[0].lag(query, at)));
        Self { spans, axes: TableAxes::of(query.scope(spans[0].factor).iter().enumerate().map(lagged)) }
    }

    /// With its hidden variables in this `order`.
    fn view(&self, query: &Query<'_>, order: &[Lagged], task: &Task<'_, '_>) -> FactorView {
        let reordered = |axis: usize| order.iter().position(|&lagged| lagged == self.axes.hidden[axis]);
        let axes: Vec<_> = self.axes.axes.iter().map(|axis| axis.and_then(reordered)).collect();
        FactorView::for_task(query, self.spans[0].factor, &axes, &query.cards(order), task)
    }

    fn multiplicand(&self, query: &Query<'_>, order: &[Lagged], task: &Task<'_, '_>) -> Multiplicand<'static> {
        let range = |span: &&Span| InstanceRange {
            positions: span.steps.clone(),
            at: span.at.to_vec(),
            elements: span.elements.clone(),
        };
        let ranges = self.spans.iter().map(range).collect();
        Multiplicand::Factor(Instances { view: self.view(query, order, task), ranges, has_parent: None })
    }
}

/// Whether every arrow points to the same step or a later one, so that there can be no cycle.
pub fn is_forward(query: &Query<'_>) -> bool {
    let ir = query.model.ir();
    let looks_ahead = |factor: &gpm_core::ir::Factor| {
        let mut parents = (factor.selectors..factor.scope.len()).flat_map(|position| factor.repeat.access(position));
        parents.any(|index| matches!(index, Index::Offset(_, 1..)))
    };
    matches!(&ir.axes[..], [axis] if !axis.wraps)
        && !ir.factors.iter().any(|factor| factor.role == Role::Conditional && looks_ahead(factor))
}

/// A feed for each of some spans that has hidden variables, and for the evidence on those.
fn feeds_of<'a>(query: &Query<'_>, spans: &'a [Span], is_hidden: &[bool], task: &Task<'_, '_>) -> Vec<Feed<'a>> {
    let mut feeds = Vec::new();
    for span in spans {
        let alone = [span];
        let factor = ScannedFactor::new(query, &alone, is_hidden);
        let view = factor.view(query, &factor.axes.hidden, task);
        feeds.push(Feed::new(query, span.steps.clone(), factor.axes.hidden, Supplier::Factor(span, view)));
    }
    for variable in (0..is_hidden.len()).filter(|&variable| is_hidden[variable] && query.is_informed(variable)) {
        feeds.push(Feed::new(query, 0..query.elements(variable), vec![(variable, 0)], Supplier::Evidence));
    }
    feeds
}

pub fn attempt(query: &Query<'_>, task: &mut Task<'_, '_>, mode: Mode) -> Result<Attempt, Error> {
    match query.plates.lengths[..] {
        [] => return Declined::NoPlate.into(),
        [length] if length == 0 || !is_forward(query) => return Declined::NotForward.into(),
        [_] => {}
        _ => return Declined::SeveralPlates.into(),
    }
    if query.columns.iter().any(|column| column.summary.has_ignored) {
        return Declined::Task.into();
    }
    let length = query.plates.lengths[0];
    let Roles { relevant, is_hidden, is_latent } = Roles::of(query, task);
    let is_relevant = |factor: FactorId| query.child(factor).is_none_or(|child| relevant[child]);
    let reads_latent = |span: &Span| query.scope(span.factor).iter().any(|&variable| is_latent[variable]);
    let spans = timeline::spans(query, is_relevant).and_then(|spans| timeline::cut(query, spans, reads_latent));
    let Some(spans) = spans else { return Declined::Irregular.into() };
    let Some((kalman_chains, plain)) = KalmanChain::group(query, &spans, &is_latent, &is_hidden) else {
        return Declined::SwitchedReals.into();
    };
    // Reals whose steps are weighed, by hidden states or as the rows of a stack, are integrated out step by step.
    let is_weighed = |kalman: &KalmanChain<'_>| !kalman.switches.is_empty() || !query.row_weights.is_empty();
    let reals = kalman_chains.iter().filter(|kalman| is_weighed(kalman)).map(|kalman| {
        let scope = kalman.switches.iter().map(|&variable| (variable, 0)).collect();
        Feed::new(query, 0..length, scope, Supplier::Reals(kalman))
    });
    let (unswitched, switched): (Vec<_>, Vec<_>) = reals.partition(|feed| feed.scope.is_empty());
    if switched.iter().any(|feed| feed.entries > MOST_ASSUMED) {
        return Declined::TooWide.into();
    }
    let factors = plain.chunk_by(|a, b| a.factor == b.factor).map(|spans| ScannedFactor::new(query, spans, &is_hidden));
    let (constants, factors): (Vec<_>, Vec<_>) = factors.partition(|factor| factor.axes.hidden.is_empty());

    // Viterbi cannot sum a variable out.
    let suits_chain = |variable| !query.axes(variable).is_empty() && (!task.wants_best() || task.maximises(variable));
    let hidden: Vec<_> = (0..is_hidden.len()).filter(|&variable| is_hidden[variable]).collect();
    let simple = match hidden[..] {
        [] => Some(Elimination::Known),
        [variable] if suits_chain(variable) => Elimination::of_one(query, variable, &factors, &switched, task),
        _ => None,
    };
    let (cut_spans, feeds);
    let elimination = match simple {
        Some(elimination) => elimination,
        None => {
            // Where each factor joins at most two hidden elements, and those make no cycle, matrices are far quicker.
            match forest::attempt(query, task, mode)? {
                Attempt::Declined(_) => {}
                taken => return Ok(taken),
            }
            let whole = factors.iter().flat_map(|factor| factor.spans).map(|&span| span.clone()).collect();
            let Some(spans) = timeline::cut(query, whole, |_| true) else { return Declined::Irregular.into() };
            cut_spans = spans;
            feeds = feeds_of(query, &cut_spans, &is_hidden, task);
            let all: Vec<_> = feeds.iter().chain(&switched).collect();
            let Some(frontier) = Frontier::plan(query, &hidden, &all, task) else { return Declined::TooWide.into() };
            Elimination::Frontier(frontier)
        }
    };
    let bytes = working_bytes(query, task, elimination.messages(query), &is_latent);
    if mode == Mode::Price {
        let mut price = Price { bytes, ..Price::default() };
        elimination.add_price(query, task, &mut price);
        for kalman in &kalman_chains {
            let unknowns = kalman.variables.iter().map(|&(variable, reach)| query.width(variable) * (reach + 1));
            price.add(Kernel::Kalman, length as f64 * (unknowns.sum::<usize>() as f64).powi(3));
        }
        return Ok(Attempt::Priced(price));
    }

    task.make_room(query, bytes)?;
    let mut ln_total = match elimination {
        Elimination::Known => 0.0,
        Elimination::Rows(variable, likelihood) => rows::run(query, variable, likelihood, task)?,
        Elimination::Chain(chain) => chain.run(task)?,
        Elimination::Frontier(frontier) => frontier.run(task)?,
    };
    for factor in &constants {
        ln_total += add_constant(query, factor.multiplicand(query, &[], task), length, task)?;
    }
    for feed in &unswitched {
        ln_total += add_constant(query, Multiplicand::Reals(feed), length, task)?;
    }
    for kalman in kalman_chains.iter().filter(|_| query.row_weights.is_empty()) {
        if ln_total > f64::NEG_INFINITY {
            ln_total += kalman.finish(task)?;
        }
    }
    Ok(Attempt::Done(ln_total))
}

/// A pass back needs the numbers of the `messages`, and a mean and a covariance for each hidden real.
fn working_bytes(query: &Query<'_>, task: &Task<'_, '_>, messages: f64, is_latent: &[bool]) -> f64 {
    let moments = |variable: VariableId| {
        let width = query.width(variable);
        query.elements(variable) as f64 * (width * (width + 1)) as f64
    };
    let reals: f64 = (0..is_latent.len()).filter(|&variable| is_latent[variable]).map(moments).sum();
    if matches!(task, Task::Total) { 0.0 } else { 8.0 * (messages + reals) }
}
