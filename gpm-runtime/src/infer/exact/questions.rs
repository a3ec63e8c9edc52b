//! Each exact query. The compiled engine takes a product of tables whole, on the caller's buffers. Any other model is bound
//! to its evidence as a [`Query`], whose parts each go to a schedule.

use gpm_core::ir::VariableId;
use rand::{Rng, RngExt};

use super::compiled::{Lease, Wanted, check_rounding};
use super::plan::{Declined, Kernel, QueryPlan, Question, Schedule};
use super::rounding::Aim;
use super::solve::Price;
use crate::Error;
use crate::answers::{Factor, Marginals, MeanAndCov, State, StateView};
use crate::evidence::{Case, Findings, element_number};
use crate::infer::Distribution;
use crate::infer::approx::advice::{Asking, advise};
use crate::infer::approx::minimum_cut;
use crate::infer::hierarchy::exact as hierarchy;
use crate::infer::query::{Accumulator, Choice, Query, Task};
use crate::kernels::pairwise::Footprint;
use crate::plain::Best;
use crate::support::storage::Storage;

/// A variable, and an index on each of its axes.
pub type Asked = (VariableId, Vec<usize>);

impl Distribution {
    /// Runs a query on evidence that is laid out for this model. If it is out of reach, its error says what would serve.
    #[inline]
    fn ask<T>(
        &self,
        seen: Findings<'_>,
        asking: Asking,
        run: impl FnOnce(Findings<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut room = None;
        let seen = self.adopt(seen, &mut room)?;
        run(seen).map_err(|error| advise(error, asking, self, seen))
    }

    /// Asks the schedules or, if an index or a variable that a value mentions is hidden, the hierarchy's own methods.
    fn either_way<T>(
        &self,
        case: &Case,
        by_schedules: impl FnOnce(&Query<'_>) -> Result<T, Error>,
        as_hierarchy: impl FnOnce(&Query<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let query = Query::hiding_mentions(self, &self.model, case)?;
        if query.hidden_mention().is_some() {
            return as_hierarchy(&query);
        }
        match by_schedules(&query) {
            Err(Error::InvalidInput { kind: gpm_core::InputKind::Unsupported, .. })
                if hierarchy::hides_a_score(&query) =>
            {
                as_hierarchy(&query)
            }
            outcome => outcome,
        }
    }

    #[inline]
    pub fn marginals<N: Storage<f64>>(
        &self,
        engine: &mut Lease,
        seen: Findings<'_>,
        marginals: &mut Marginals<N>,
    ) -> Result<(), Error> {
        self.ask(seen, Asking::Marginals, |seen| {
            if let Some(case) = self.case_of(seen)? {
                let (posterior, ln_score) = self.either_way(&case, |query| query.marginals(), hierarchy::marginals)?;
                *marginals = Marginals::of_posterior(self.schema(), posterior, ln_score);
                return Ok(());
            }
            self.check_evidence(seen)?;
            marginals.ln_score =
                engine.of(self).marginals(self, seen, marginals.numbers.edit())? + self.tables().ln_scale;
            Ok(())
        })
    }

    pub fn joint(&self, engine: &mut Lease, seen: Findings<'_>, asked: &[Asked]) -> Result<Factor, Error> {
        self.ask(seen, Asking::Draws, |seen| {
            if let Some(case) = self.case_of(seen)? {
                return self.joint_of_case(&case, asked);
            }
            let whole = |(variable, indices): &Asked| {
                element_number(self.model.ir().name_of(*variable), &[], indices).map(|_| *variable)
            };
            let variables: Vec<_> = asked.iter().map(whole).collect::<Result<_, _>>()?;
            engine.of(self).joint(self, seen, &variables)
        })
    }

    pub fn joint_moments(&self, seen: Findings<'_>, asked: &[Asked]) -> Result<MeanAndCov, Error> {
        self.ask(seen, Asking::Draws, |seen| {
            self.schema().check_owns(seen.schema, "evidence")?;
            self.joint_moments_of_case(&*seen.to_case()?, asked)
        })
    }

    /// Writes the best state of the variables `over`, or of all, and gives its ln score.
    pub fn map(
        &self,
        engine: &mut Lease,
        seen: Findings<'_>,
        over: Option<&[VariableId]>,
        best: &mut State,
    ) -> Result<f64, Error> {
        let mut room = None;
        let seen = self.adopt(seen, &mut room)?;
        let ln_score = match self.case_of(seen)? {
            None => self.map_of_tables(engine, seen, over, best.indices.edit()),
            Some(case) => self.best_of_case(&case, over).map(|Best { state, ln_score }| {
                *best = State::of_case(self.schema(), state);
                ln_score
            }),
        };
        // No approximate method sums some variables out and maximises over others.
        ln_score.map_err(|error| if over.is_none() { advise(error, Asking::Map, self, seen) } else { error })
    }

    fn best_of_case(&self, case: &Case, over: Option<&[VariableId]>) -> Result<Best<Case>, Error> {
        match over {
            None if !self.model.mentioned.is_empty() => {
                self.either_way(case, |_| self.map_of_case(case, None), hierarchy::map)
            }
            _ => self.map_of_case(case, over),
        }
    }

    fn map_of_tables(
        &self,
        engine: &mut Lease,
        seen: Findings<'_>,
        over: Option<&[VariableId]>,
        best: &mut [usize],
    ) -> Result<f64, Error> {
        match engine.of(self).map(self, seen, over, best) {
            Err(Error::Intractable { .. })
                if over.is_none()
                    && let Some(cut) = minimum_cut(self, seen) =>
            {
                check_rounding(self, seen, Aim::Best, cut.ln_score - self.tables().ln_scale)?;
                best.copy_from_slice(&cut.state);
                Ok(cut.ln_score)
            }
            ln_score => Ok(ln_score? + self.tables().ln_scale),
        }
    }

    pub fn sample(
        &self,
        engine: &mut Lease,
        seen: Findings<'_>,
        mut rng: &mut (impl Rng + ?Sized),
        draw: &mut State,
    ) -> Result<(), Error> {
        self.ask(seen, Asking::Draws, |seen| match self.case_of(seen)? {
            None => engine.of(self).sample(self, seen, &mut || rng.random(), draw.indices.edit()).map(drop),
            Some(case) => {
                let query = Query::hiding_mentions(self, &self.model, &case)?;
                let case = match query.hidden_mention() {
                    Some(_) => hierarchy::with_draws(&query, &mut |_, draw| draw(&mut rng))?,
                    None => query.careful_sample(&mut rng)?,
                };
                *draw = State::of_case(self.schema(), case);
                Ok(())
            }
        })
    }

    pub fn ln_score(&self, state: StateView<'_>) -> Result<f64, Error> {
        match self.model.is_product_of_tables {
            true => self.score(state, false),
            false => {
                let case = self.case_of_state(state)?;
                let query = Query::new(self, &case)?;
                // A schedule would write out a row that is a variable for each instance that has it.
                match self.model.mentioned.is_empty() || query.variables_with_gaps().next().is_some() {
                    true => query.ln_score(),
                    false => Ok(hierarchy::ln_scores(&query, [case.clone()].into_iter())?[0]),
                }
            }
        }
    }

    pub fn ln_prob(&self, engine: &mut Lease, state: StateView<'_>) -> Result<f64, Error> {
        let ln_prob = if self.model.is_product_of_tables {
            let ln_score = self.score(state, true)?;
            engine.of(self).ln_partition_at(self, state.indices).map(|ln_partition| ln_score - ln_partition)
        } else if !self.model.has_cliques && !self.model.mentioned.is_empty() {
            self.ln_score(state)
        } else {
            let case = self.case_of_state(state)?;
            self.normalising(|distribution| Query::new(distribution, &case)?.normalised(|query| query.ln_score()))
        };
        ln_prob.map_err(|error| error.with_advice("`ln_score` compares states without Z"))
    }

    pub fn ln_evidence(&self, engine: &mut Lease, seen: Findings<'_>) -> Result<f64, Error> {
        self.ask(seen, Asking::Total, |seen| {
            if let Some(case) = self.case_of(seen)? {
                let ln_total = |query: &Query<'_>| query.solve(Task::Total);
                let as_hierarchy = |query: &Query<'_>| Ok(hierarchy::ln_total(query)? - query.ln_partition(None)?);
                let by_schedules = |query: &Query<'_>| query.normalised(ln_total);
                return self.normalising(|distribution| distribution.either_way(&case, by_schedules, as_hierarchy));
            }
            let ln_partition = engine.of(self).ln_partition(self, seen, Aim::Ratio)?;
            Ok(engine.of(self).ln_total(self, seen)? - ln_partition)
        })
    }

    pub fn ln_partition(&self, engine: &mut Lease, seen: Findings<'_>) -> Result<f64, Error> {
        self.ask(seen, Asking::Total, |seen| match self.case_of(seen)? {
            Some(case) => Query::hiding_mentions(self, &self.model, &case)?.ln_partition(None),
            None => Ok(engine.of(self).ln_partition(self, seen, Aim::Sum)? + self.tables().ln_scale),
        })
    }

    /// See `query_plan`.
    pub fn query_plan(&self, engine: &mut Lease, seen: Findings<'_>, question: Question) -> Result<QueryPlan, Error> {
        let (asking, wanted) = match question {
            Question::Marginals => (Asking::Marginals, Wanted::Marginals),
            Question::Map => (Asking::Map, Wanted::Best(None)),
            Question::LnEvidence => (Asking::Total, Wanted::Total),
        };
        self.ask(seen, asking, |seen| {
            if let Some(case) = self.case_of(seen)? {
                let query = Query::new(self, &case)?;
                return match question {
                    Question::Marginals => query.plan(Task::Expect(&mut Accumulator::pending(&query))),
                    Question::Map => query.plan(Task::Choose(&mut Choice::pending(None, query.maximised(None), true))),
                    Question::LnEvidence => query.plan(Task::Total),
                };
            }
            self.check_evidence(seen)?;
            let part = match engine.of(self).price(self, seen, wanted) {
                Err(Error::Intractable { .. }) if question == Question::Map && minimum_cut(self, seen).is_some() => {
                    let pieces = self.model.ground().pieces.len() as f64;
                    let bytes = pieces * Footprint::CUT.per_edge as f64;
                    let price = Price { kernels: vec![Kernel::MaxFlow], multiplications: pieces, bytes };
                    price.into_plan(&self.model, Schedule::MinCut, vec![(Schedule::Compiled, Declined::TooWide)])
                }
                price => price?.into_plan(&self.model, Schedule::Compiled, Vec::new()),
            };
            Ok(QueryPlan { parts: vec![part] })
        })
    }

    /// ln Z of a product of tables, without their scales.
    pub fn scaled_ln_partition(&self, engine: &mut Lease, seen: Findings<'_>, aim: Aim) -> Result<f64, Error> {
        self.ask(seen, Asking::Total, |seen| engine.of(self).ln_partition(self, seen, aim))
    }
}
