//! Queries on reused buffers.

mod batches;

use std::fmt;

use gpm_core::ir::VariableId;
use rand::Rng;

use super::Model;
use super::model::VariableOf;
use crate::Error;
use crate::answers::{Factor, Marginals, MeanAndCov, State};
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::exact::compiled::Lease;
use crate::infer::exact::plan::{Kernel, QueryPlan, Question};
use crate::infer::exact::questions::Asked;
use crate::infer::stepwise;
use crate::plain::Best;
use crate::support::storage::{Shared, Storage, moved};

/// Answers a model's queries on reused buffers. Each method is documented on [`Network`](crate::Network), and fails as it does there.
///
/// Once a kind of query has been asked, asking again allocates nothing, as long as the last answer has been dropped. A
/// large model may plan for a new pattern of evidence, and `joint` and the `_many` methods allocate what they return. With
/// plates or real variables, that holds only for the `marginals` and `ln_evidence` of a row or a short sequence. A solver serves one thread at a time.
pub struct Solver<M: Model> {
    model: M,
    engine: Lease,
    marginals: Option<Marginals<M::Numbers>>,
    /// The numbers of the last answer that a step wrote, unless they are inline.
    spare: Option<Shared<f64>>,
    state: Option<State>,
    variables: Vec<VariableId>,
}

impl<M: Model> Solver<M> {
    /// A solver with its main plan made, as `model.solver()` gives.
    pub fn new(model: &M) -> Result<Self, Error> {
        let distribution = model.network().distribution();
        distribution.check_values()?;
        if distribution.model.is_product_of_tables {
            distribution.plan_marginals();
        }
        Ok(Self::lazy(model))
    }

    #[doc(hidden)]
    pub fn lazy(model: &M) -> Self {
        Self {
            model: model.clone(),
            engine: Lease::default(),
            marginals: None,
            spare: None,
            state: None,
            variables: Vec::new(),
        }
    }

    /// What another kind of query runs on.
    pub(crate) fn network_and_engine(&mut self) -> (&super::Network, &mut Lease) {
        (self.model.network(), &mut self.engine)
    }

    /// The model that it answers for.
    pub fn model(&self) -> &M {
        &self.model
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn marginals_once(model: &M, seen: &M::Evidence) -> Result<M::Marginals, Error> {
        if const { !stepwise::is_unrolled_row(M::NET) } {
            return Self::marginals_once_otherwise(model, seen);
        }
        M::in_caller(
            #[inline(always)]
            || match stepwise::unrolled_marginals::<M, _>(model.network().distribution(), M::findings(seen), &mut None)
            {
                Some(marginals) => Ok(M::wrap(marginals)),
                None => moved(Self::marginals_once_apart(model, seen)),
            },
        )
    }

    #[inline(never)]
    fn marginals_once_apart(model: &M, seen: &M::Evidence) -> Result<M::Marginals, Error> {
        Self::marginals_once_otherwise(model, seen)
    }

    #[inline]
    fn marginals_once_otherwise(model: &M, seen: &M::Evidence) -> Result<M::Marginals, Error> {
        let distribution = model.network().distribution();
        if const { M::MAY_HAVE_STEPS }
            && let Some(marginals) = Self::by_steps(distribution, seen, &mut None)
        {
            return Ok(marginals);
        }
        let mut marginals = Marginals::blank(distribution.schema());
        let mut engine = Lease::default();
        let filled = Self::fill_whole(distribution, &mut engine, M::findings(seen), &mut marginals);
        engine.give_back(distribution);
        filled.map(|()| M::wrap(marginals))
    }

    /// By a plan of one step, if the model has one that serves.
    #[inline(never)]
    fn by_steps(
        distribution: &Distribution,
        seen: &M::Evidence,
        spare: &mut Option<Shared<f64>>,
    ) -> Option<M::Marginals> {
        stepwise::marginals::<M, _>(distribution, M::findings(seen), spare).map(M::wrap)
    }

    #[inline]
    fn fill(
        distribution: &Distribution,
        engine: &mut Lease,
        seen: Findings<'_>,
        marginals: &mut Marginals<M::Numbers>,
    ) -> Result<(), Error> {
        if const { M::MAY_HAVE_STEPS }
            && let Some(answer) = stepwise::unrolled_marginals::<M, _>(distribution, seen, &mut None)
                .or_else(|| stepwise::marginals::<M, _>(distribution, seen, &mut None))
        {
            *marginals = answer;
            return Ok(());
        }
        Self::fill_whole(distribution, engine, seen, marginals)
    }

    /// By the model's straight-line code, if it has any and plain numbers will do, or else by a schedule.
    #[inline]
    fn fill_whole(
        distribution: &Distribution,
        engine: &mut Lease,
        seen: Findings<'_>,
        marginals: &mut Marginals<M::Numbers>,
    ) -> Result<(), Error> {
        if let Some(straight_line) = M::STRAIGHT_LINE
            && !seen.has_interventions()
        {
            distribution.check_evidence(seen)?;
            let tables = distribution.tables();
            let numbers = marginals.numbers.edit();
            numbers.fill(1.0);
            let ln_scale = seen.for_each_weight(|state, weight, largest| numbers[state] = weight / largest);
            let total = (straight_line.passes)(&tables.linear, numbers);
            if total >= straight_line.smallest_safe_total {
                marginals.ln_score = total.ln() + ln_scale + tables.ln_scale;
                return Ok(());
            }
        }
        distribution.marginals(engine, seen, marginals)
    }

    /// See [`Network::marginals`](crate::Network::marginals).
    #[inline(always)]
    pub fn marginals(&mut self, seen: &M::Evidence) -> Result<M::Marginals, Error> {
        if const { !stepwise::is_unrolled_row(M::NET) } {
            return self.marginals_otherwise(seen);
        }
        M::in_caller(
            #[inline(always)]
            || {
                let distribution = self.model.network().distribution();
                match stepwise::unrolled_marginals::<M, _>(distribution, M::findings(seen), &mut self.spare) {
                    Some(marginals) => Ok(M::wrap(marginals)),
                    None => moved(self.marginals_apart(seen)),
                }
            },
        )
    }

    /// Out of line, so that it leaves unrolled code its registers.
    #[inline(never)]
    fn marginals_apart(&mut self, seen: &M::Evidence) -> Result<M::Marginals, Error> {
        self.marginals_otherwise(seen)
    }

    #[inline]
    fn marginals_otherwise(&mut self, seen: &M::Evidence) -> Result<M::Marginals, Error> {
        let distribution = self.model.network().distribution();
        if const { M::MAY_HAVE_STEPS }
            && (M::NET.exists() || !distribution.model.is_product_of_tables)
            && let Some(marginals) = Self::by_steps(distribution, seen, &mut self.spare)
        {
            return Ok(marginals);
        }
        let marginals = self.marginals.get_or_insert_with(|| Marginals::blank(distribution.schema()));
        Self::fill_whole(distribution, &mut self.engine, M::findings(seen), marginals)?;
        Ok(M::wrap(marginals.clone()))
    }

    fn elements(&self, variables: impl IntoIterator<Item: VariableOf<M>>) -> Result<Vec<Asked>, Error> {
        variables.into_iter().map(|variable| variable.element(self.model.network().schema())).collect()
    }

    /// See [`Network::joint`](crate::Network::joint).
    pub fn joint(
        &mut self,
        variables: impl IntoIterator<Item: VariableOf<M>>,
        seen: &M::Evidence,
    ) -> Result<Factor, Error> {
        let asked = self.elements(variables)?;
        self.model.network().distribution().joint(&mut self.engine, M::findings(seen), &asked)
    }

    /// See [`Network::joint_moments`](crate::Network::joint_moments).
    pub fn joint_moments(
        &mut self,
        variables: impl IntoIterator<Item: VariableOf<M>>,
        seen: &M::Evidence,
    ) -> Result<MeanAndCov, Error> {
        self.model.network().distribution().joint_moments(M::findings(seen), &self.elements(variables)?)
    }

    /// See [`Network::map`](crate::Network::map).
    pub fn map(&mut self, seen: &M::Evidence) -> Result<Best<M::State>, Error> {
        let distribution = self.model.network().distribution();
        let state = self.state.get_or_insert_with(|| State::unset(distribution.schema()));
        let ln_score = distribution.map(&mut self.engine, M::findings(seen), None, state)?;
        Ok(Best { state: M::decode(state), ln_score })
    }

    /// See [`Network::map_over`](crate::Network::map_over).
    pub fn map_over(
        &mut self,
        variables: impl IntoIterator<Item: VariableOf<M>>,
        seen: &M::Evidence,
    ) -> Result<Best<M::PartialState>, Error> {
        let distribution = self.model.network().distribution();
        self.variables.clear();
        for variable in variables {
            self.variables.push(variable.id(distribution.schema())?);
        }
        let state = self.state.get_or_insert_with(|| State::unset(distribution.schema()));
        let ln_score = distribution.map(&mut self.engine, M::findings(seen), Some(&self.variables), state)?;
        Ok(Best { state: M::decode_partial(state), ln_score })
    }

    /// See [`Network::sample`](crate::Network::sample).
    pub fn sample(&mut self, seen: &M::Evidence, rng: &mut (impl Rng + ?Sized)) -> Result<M::State, Error> {
        let distribution = self.model.network().distribution();
        let state = self.state.get_or_insert_with(|| State::unset(distribution.schema()));
        distribution.sample(&mut self.engine, M::findings(seen), rng, state)?;
        Ok(M::decode(state))
    }

    /// See [`Network::query_plan`](crate::Network::query_plan).
    pub fn query_plan(&mut self, question: Question, seen: &M::Evidence) -> Result<QueryPlan, Error> {
        let seen = M::findings(seen);
        let distribution = self.model.network().distribution();
        let mut plan = distribution.query_plan(&mut self.engine, seen, question)?;
        if let Some(by_steps) = stepwise::query_plan::<M>(distribution, seen, question).filter(|_| M::MAY_HAVE_STEPS) {
            return Ok(by_steps);
        }
        if question == Question::Marginals && M::STRAIGHT_LINE.is_some() && !seen.has_interventions() {
            plan.parts[0].kernels = vec![Kernel::StraightLine];
        }
        Ok(plan)
    }

    /// See [`Network::ln_score`](crate::Network::ln_score).
    pub fn ln_score(&self, state: &M::State) -> Result<f64, Error> {
        M::with_view(state, |state| self.model.network().distribution().ln_score(state))
    }

    /// See [`Network::ln_prob`](crate::Network::ln_prob).
    pub fn ln_prob(&mut self, state: &M::State) -> Result<f64, Error> {
        M::with_view(state, |state| self.model.network().distribution().ln_prob(&mut self.engine, state))
    }

    /// See [`Network::ln_evidence`](crate::Network::ln_evidence).
    pub fn ln_evidence(&mut self, seen: &M::Evidence) -> Result<f64, Error> {
        let distribution = self.model.network().distribution();
        if const { M::MAY_HAVE_STEPS }
            && let Some(ln_evidence) = stepwise::ln_evidence::<M>(distribution, M::findings(seen))
        {
            return Ok(ln_evidence);
        }
        distribution.ln_evidence(&mut self.engine, M::findings(seen))
    }

    /// See [`Network::ln_partition`](crate::Network::ln_partition).
    pub fn ln_partition(&mut self, seen: &M::Evidence) -> Result<f64, Error> {
        self.model.network().distribution().ln_partition(&mut self.engine, M::findings(seen))
    }
}

impl<M: Model> Drop for Solver<M> {
    fn drop(&mut self) {
        self.engine.give_back(self.model.network().distribution());
    }
}

impl<M: Model> Clone for Solver<M> {
    /// A solver with the same plans and buffers of its own.
    fn clone(&self) -> Self {
        Self::lazy(&self.model)
    }
}

impl<M: Model> fmt::Debug for Solver<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Solver").field(self.model.network()).finish()
    }
}
