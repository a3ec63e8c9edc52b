//! Gibbs sampling on a value for every element, which serves any model.
//!
//! Each hidden variable gets the first of these updates that fits it (`updates`):
//!
//! | Module | Draws |
//! |---|---|
//! | `collapsed` | States one by one, with their Beta and Dirichlet rows integrated out |
//! | `blocks` | All states, all normals and each prior, where those are conjugate |
//! | `slices` | Any other real or count, by slice sampling |
//! | `blanket` | Any other state, from its conditional |
//!
//! A sweep moves only the live elements. Barren ones, and rows that are integrated out, are drawn when a draw is kept.

mod blanket;
mod blocks;
mod collapsed;
mod mending;
pub mod prediction;
mod slices;
mod start;
mod updates;

use blanket::{Blankets, Scorer};
use blocks::{Blocks, Part};
use collapsed::{Collapsed, Counts};
use gpm_core::ir::VariableId;
use slices::{Slices, Tuning};
use start::{Scatter, Wish};
use updates::{Update, Updates};

use super::conjugate::ConjugateModel;
use super::conjugate::draws::Room;
use super::listing::{Hierarchy, Keeping};
use super::point::Point;
use crate::Error;
use crate::evidence::Case;
use crate::infer::query::{Element, Query};
use crate::infer::sample::batch::Batch;
use crate::infer::sample::gibbs::Gibbs;
use crate::infer::sample::scouts::StartStates;
use crate::infer::sample::transition::Transition;
use crate::support::parallel::{self, Random};

/// What a run asks of its chains.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub settings: Gibbs,
    /// The user's values to start from. They have been checked against the query's shape.
    pub start: Option<&'a Case>,
    /// Barren leaves whose draws nobody will read.
    pub unread: &'a [VariableId],
}

/// What all chains of one query share.
pub struct PointSweeps<'a> {
    hierarchy: &'a Hierarchy<'a>,
    request: Request<'a>,
    collapsed: Vec<Collapsed>,
    blocks: Blocks<'a>,
    slices: Slices,
    /// The states that are drawn from their blankets.
    single_states: Vec<Element>,
    blankets: Blankets,
    /// The barren elements that a kept draw fills in, parents first.
    predicted: Vec<Element>,
}

/// All that decides a chain's next draws. It borrows nothing, so it can outlive its query.
pub struct Position {
    point: Point,
    counts: Vec<Counts>,
    tunings: Vec<Tuning>,
    sweeps: usize,
    random: Random,
}

/// A chain, with room to work in.
pub struct Walker<'a> {
    pub position: Position,
    scorer: Scorer<'a>,
    room: Room,
}

impl<'a> PointSweeps<'a> {
    /// Plans the sweeps of a query, and lends them.
    pub fn with<T>(
        query: &Query<'_>,
        request: Request<'_>,
        run: impl FnOnce(&PointSweeps<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let hierarchy = &Hierarchy::new(query, Keeping::Nothing)?;
        let trial = start::trial_point(hierarchy, request.start)?;
        let Updates { of_variables, collapsed } = Updates::choose(hierarchy, &trial, request.settings.blocks)?;
        let part = Part::new(hierarchy, &of_variables);
        let lasting = part.is_closed().then(|| part.at(query, &trial));
        let lasting = lasting.as_ref().map(ConjugateModel::for_draws).transpose()?;

        let is_single = |&(variable, _): &Element| of_variables[variable] == Update::Single;
        let singles = hierarchy.live.iter().copied().filter(is_single);
        let (single_states, sliced): (Vec<_>, Vec<_>) = singles.partition(|element| query.is_discrete(element.0));
        let blankets = Blankets::new(hierarchy, |variable| of_variables[variable] == Update::Single)?;
        run(&PointSweeps {
            hierarchy,
            request,
            collapsed,
            blocks: Blocks::new(part, lasting.as_ref(), &of_variables),
            slices: Slices::new(hierarchy, &blankets, &sliced)?,
            single_states,
            blankets,
            predicted: hierarchy.barren.iter().copied().filter(|at| !request.unread.contains(&at.0)).collect(),
        })
    }

    /// About what a sweep costs, in evaluations of one instance.
    pub fn work(&self) -> f64 {
        let query = self.hierarchy.query;
        let of_state = |&element: &Element| (query.card(element.0) * self.blankets.of(element).len()) as f64;
        let per_element = if self.blocks.are_laid_out_anew() { 2.0 } else { 0.5 };
        let elements = query.all_elements().count() as f64;
        self.slices.work() + self.single_states.iter().map(of_state).sum::<f64>() + per_element * elements
    }

    /// A chain at a position that sweeps of the same query and settings have left.
    pub fn resume(&self, position: Position) -> Walker<'a> {
        Walker { position, scorer: Scorer::new(self.hierarchy), room: Room::default() }
    }

    /// Moves each real that is not integrated out.
    fn draw_reals(&self, Walker { position, scorer, room }: &mut Walker<'a>) -> Result<(), Error> {
        let Position { point, tunings, sweeps, random, .. } = position;
        let burn_in = self.request.settings.burn_in;
        self.slices.sweep(scorer, point, tunings, (*sweeps < burn_in).then_some(*sweeps + 1), burn_in, random)?;
        self.blocks.draw_reals(point, room, random)
    }

    fn sweep_once(&self, walker: &mut Walker<'a>) -> Result<(), Error> {
        self.draw_reals(walker)?;
        let Walker { position: Position { point, counts, sweeps, random, .. }, scorer, room } = walker;
        self.blocks.draw_states(point, room, random)?;
        for &element in &self.single_states {
            scorer.draw_state(element, self.blankets.of(element), point, random)?;
        }
        for (collapsed, counts) in self.collapsed.iter().zip(counts) {
            if collapsed.has_hidden_prior {
                collapsed.read_priors(scorer, point, counts)?;
            }
            collapsed.sweep(counts, point, random);
            if collapsed.has_hidden_prior {
                collapsed.draw_rows(self.hierarchy.query, counts, point, random);
            }
        }
        *sweeps += 1;
        Ok(())
    }

    /// Repeats most of the burn-in while the slices still creep. A ridge can be so narrow that they need several to find it.
    fn finish_tuning(&self, walker: &mut Walker<'a>) -> Result<(), Error> {
        const MOST_REPEATS: usize = 8;
        let burn_in = self.request.settings.burn_in;
        for _ in 0..MOST_REPEATS {
            if walker.position.tunings.iter().any(|tuning| tuning.is_creeping) {
                walker.position.sweeps = burn_in / 8;
                (burn_in / 8..burn_in).try_for_each(|_| self.sweep_once(walker))?;
            }
        }
        Ok(())
    }

    /// The draw after `thin` more sweeps.
    pub fn advance(&self, walker: &mut Walker<'a>, thin: usize) -> Result<Case, Error> {
        self.sweep(walker, thin)?;
        let Position { point, counts, random, .. } = &mut walker.position;
        for (collapsed, counts) in self.collapsed.iter().zip(counts).filter(|(each, _)| !each.has_hidden_prior) {
            collapsed.draw_rows(self.hierarchy.query, counts, point, random);
        }
        self.hierarchy.draw_forwards(&self.predicted, &mut walker.scorer.factors, point, random)?;
        Ok(Point::of(point.case.clone()).into_case(self.hierarchy.query))
    }
}

impl<'a> Transition for &PointSweeps<'a> {
    type Chain = Walker<'a>;
    const IS_POINTWISE: bool = true;

    fn start(&self, wanted: Option<&StartStates>, mut random: Random) -> Result<Walker<'a>, Error> {
        let wish = match (self.request.start, wanted) {
            (Some(case), _) => Wish::User(case),
            (None, Some(states)) => Wish::Scout(states),
            (None, None) => Wish::Nothing,
        };
        self.start_at(wish, Scatter::of_scout(&mut random), random)
    }

    fn start_chain(&self, seed: u64, number: usize) -> Result<Walker<'a>, Error> {
        let wish = self.request.start.map_or(Wish::Nothing, Wish::User);
        let mut random = parallel::stream(seed, number);
        let reach = if self.request.start.is_some() { 0.0 } else { Scatter::NEAR };
        self.start_at(wish, Scatter::new(reach, &mut random), random)
    }

    fn sweep(&self, walker: &mut Walker<'a>, sweeps: usize) -> Result<(), Error> {
        for _ in 0..sweeps {
            self.sweep_once(walker)?;
            if walker.position.sweeps == self.request.settings.burn_in {
                self.finish_tuning(walker)?;
            }
        }
        Ok(())
    }

    fn batch(&self, walker: &mut Walker<'a>, rows: usize, thin: usize) -> Result<Batch, Error> {
        Batch::of_draws(self.hierarchy.query.distribution.schema(), rows, || self.advance(walker, thin))
    }

    fn random<'c>(walker: &'c mut Walker<'a>) -> &'c mut Random {
        &mut walker.position.random
    }
}
