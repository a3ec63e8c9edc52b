//! Where a chain starts.
//!
//! A draw from a vague prior may lie where floats overflow, so each real starts near the mean of its conditional. If the point
//! is then impossible, a [local search](super::mending) mends it.

use gpm_core::ir::Family;
use rand::{Rng, RngExt};

use super::blanket::Scorer;
use super::mending::{mend, violations};
use super::slices::charts::Chart;
use super::{PointSweeps, Position, Walker};
use crate::Error;
use crate::evidence::{Case, IGNORED};
use crate::family::noise;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::{Element, Query};
use crate::infer::sample::scouts::StartStates;
use crate::support::parallel::{self, Random};

/// How often a start is tried, each time nearer to the means.
const ATTEMPTS: usize = 6;
/// Reals that a start leaves out are drawn this often given its states, before those may move.
const SETTLING_SWEEPS: usize = 10;

/// The values that a start should have.
#[derive(Clone, Copy)]
pub enum Wish<'a> {
    Nothing,
    /// They may change if they are impossible.
    Scout(&'a StartStates),
    /// They may not.
    User(&'a Case),
}

impl<'a> Wish<'a> {
    fn state(self, (variable, element): Element) -> Option<u32> {
        let states = match self {
            Self::Nothing => return None,
            Self::Scout(states) => &states[variable],
            Self::User(case) => &case.columns[variable].as_ref()?.states,
        };
        states.get(element).copied().filter(|&state| state < IGNORED)
    }

    fn reals(self, query: &Query<'_>, (variable, element): Element) -> Option<&'a [f64]> {
        let Self::User(case) = self else { return None };
        let width = query.width(variable);
        let value = case.columns[variable].as_ref()?.reals.get(element * width..(element + 1) * width)?;
        (!value.iter().any(|real| real.is_nan())).then_some(value)
    }

    fn covers(self, query: &Query<'_>, element: Element) -> bool {
        self.state(element).is_some() || self.reals(query, element).is_some()
    }

    /// Writes an element's value, and says whether there is one. What the evidence has of it stays.
    fn grant(self, query: &Query<'_>, at @ (variable, element): Element, point: &mut Point) -> bool {
        if let Some(state) = self.state(at) {
            point.column_mut(variable).states[element] = state;
        } else if let Some(wished) = self.reals(query, at) {
            let value = &mut point.column_mut(variable).reals[element * wished.len()..];
            for ((value, &wished), &seen) in value.iter_mut().zip(wished).zip(query.reals(variable, element)) {
                *value = if seen.is_nan() { wished } else { seen };
            }
        }
        self.covers(query, at)
    }
}

/// How far the reals start from their means.
pub struct Scatter {
    /// The longest step in a coordinate that has no bounds.
    reach: f64,
    random: Random,
}

impl Scatter {
    pub const NEAR: f64 = 2.0;
    const FAR: f64 = 20.0;

    pub fn new(reach: f64, random: &mut Random) -> Self {
        Self { reach, random: parallel::stream(random.next_u64(), 0) }
    }

    pub fn of_scout(random: &mut Random) -> Self {
        Self::new(if random.random() { Self::NEAR } else { Self::FAR }, random)
    }

    /// Gives a real element a value between its conditional's mean and a draw from that.
    fn place(&mut self, scorer: &mut Scorer<'_>, at: Element, point: &mut Point) -> Result<(), Error> {
        let query = scorer.hierarchy.query;
        let chart = Chart::of(scorer.hierarchy, at)?;
        let mut centre = vec![0.0; chart.len()];
        let mut drawn: Vec<_> = centre.iter().map(|_| noise(100.0, &mut self.random)).collect();
        if let Some(member) = scorer.hierarchy.conditionals.get(at) {
            let (cohort, instance) = (scorer.cohort(member), member.instance as usize);
            let factor = &mut scorer.factors[cohort.factor];
            let has_mean = factor.expect_child(cohort, instance, point)?;
            if has_mean {
                chart.read(query, point, &mut centre);
            }
            if factor.draw_child(cohort, instance, point, &mut self.random).is_ok() {
                chart.read(query, point, &mut drawn);
                // Nothing is known of the support of a user's family, but that its draws lie in it.
                let is_custom = query.model.slot_of(cohort.factor).layout.family == Family::Custom;
                if query.is_count(at.0) || (is_custom && !has_mean) {
                    return Ok(());
                } else if is_custom {
                    let step = (drawn[0] - centre[0]).clamp(-self.reach, self.reach);
                    chart.write(query, &[centre[0] + step], point);
                    return Ok(());
                }
            }
        }
        let limit = self.reach.min(if chart.is_linear() { f64::INFINITY } else { 1.0 });
        for (centre, drawn) in centre.iter_mut().zip(drawn) {
            let step = (drawn - *centre).clamp(-limit, limit);
            *centre += if step.is_nan() { 0.0 } else { step };
        }
        if chart.write(query, &centre, point) == f64::NEG_INFINITY {
            chart.write(query, &vec![0.0; chart.len()], point);
        }
        Ok(())
    }
}

/// A point whose gaps all have some valid value.
fn neutral_point(hierarchy: &Hierarchy<'_>) -> Result<Point, Error> {
    let query = hierarchy.query;
    let mut point = Point::new(query);
    for &at @ (variable, element) in hierarchy.live.iter().chain(&hierarchy.barren) {
        if query.is_discrete(variable) {
            point.column_mut(variable).states[element] = 0;
        } else {
            let chart = Chart::of(hierarchy, at)?;
            chart.write(query, &vec![0.0; chart.len()], &mut point);
        }
    }
    Ok(Point::of(point.into_case(query)))
}

/// Goes through the live elements, parents first. The point need not be possible.
fn forwards(scorer: &mut Scorer<'_>, wish: Wish<'_>, scatter: &mut Scatter) -> Result<Point, Error> {
    let hierarchy = scorer.hierarchy;
    let query = hierarchy.query;
    let mut point = neutral_point(hierarchy)?;
    for &at @ (variable, element) in &hierarchy.live {
        if wish.grant(query, at, &mut point) {
            continue;
        } else if !query.is_discrete(variable) {
            scatter.place(scorer, at, &mut point)?;
        } else if hierarchy.conditionals.get(at).is_some() {
            hierarchy.draw_forwards(&[at], &mut scorer.factors, &mut point, &mut scatter.random)?;
        } else {
            point.column_mut(variable).states[element] = scatter.random.random_range(0..query.card(variable) as u32);
        }
    }
    Ok(point)
}

/// The first success of some attempts, or else the last failure.
fn retry<T>(scatter: &mut Scatter, mut attempt: impl FnMut(&mut Scatter) -> Result<T, Error>) -> Result<T, Error> {
    for _ in 1..ATTEMPTS {
        match attempt(scatter) {
            Err(Error::InvalidModel { .. } | Error::Unreliable { .. }) => scatter.reach /= 10.0,
            outcome => return outcome,
        }
    }
    attempt(scatter)
}

/// A point at which to try the updates.
pub fn trial_point(hierarchy: &Hierarchy<'_>, start: Option<&Case>) -> Result<Point, Error> {
    let query = hierarchy.query;
    let is_flat = |&&element: &&Element| {
        let factor = hierarchy.conditionals.get(element).map(|member| hierarchy.cohorts[member.cohort as usize].factor);
        factor.is_some_and(|factor| query.model.slot_of(factor).layout.family == Family::Flat)
    };
    if let Some(&free) = hierarchy.barren.iter().find(is_flat) {
        let name = query.name(free);
        return Err(Error::improper(format!("`{name}` is `Flat`, and nothing that is observed bounds it")));
    }
    let mut scorer = Scorer::new(hierarchy);
    let wish = start.map_or(Wish::Nothing, Wish::User);
    retry(&mut Scatter::new(Scatter::NEAR, &mut parallel::stream(0, 0)), |scatter| forwards(&mut scorer, wish, scatter))
}

impl<'a> PointSweeps<'a> {
    /// A chain at a possible point.
    pub(super) fn start_at(&self, wish: Wish<'_>, mut scatter: Scatter, random: Random) -> Result<Walker<'a>, Error> {
        let query = self.hierarchy.query;
        let wished = || self.hierarchy.live.iter().filter(|&&element| wish.covers(query, element));
        let has_states = wished().any(|element| query.is_discrete(element.0));
        let has_reals = wished().any(|element| !query.is_discrete(element.0));
        let mut walker = retry(&mut scatter, |scatter| {
            let mut walker = self.resume(Position {
                point: forwards(&mut Scorer::new(self.hierarchy), wish, scatter)?,
                counts: Vec::new(),
                tunings: self.slices.tunings(),
                sweeps: 0,
                random: random.clone(),
            });
            self.make_possible(&mut walker, wish).map(|()| walker)
        })?;

        let Walker { position: Position { point, counts, random, .. }, scorer, .. } = &mut walker;
        for collapsed in &self.collapsed {
            counts.push(collapsed.count(scorer, point)?);
            if has_states && collapsed.has_hidden_prior {
                collapsed.draw_rows(query, &counts[counts.len() - 1], point, random);
            }
        }
        if has_states && !has_reals {
            (0..SETTLING_SWEEPS).try_for_each(|_| self.draw_reals(&mut walker))?;
        }
        Ok(walker)
    }

    /// Draws the states that were not wished for, given the reals, and then mends what is still impossible.
    fn make_possible(&self, walker: &mut Walker<'a>, wish: Wish<'_>) -> Result<(), Error> {
        let query = self.hierarchy.query;
        let Walker { position: Position { point, random, .. }, scorer, room } = walker;
        self.blocks.draw_singular(point, random)?;
        let states = || self.hierarchy.live.iter().copied().filter(|element| query.is_discrete(element.0));
        if !states().all(|element| wish.covers(query, element)) {
            self.blocks.draw_states(point, room, random)?;
            self.collapsed.iter().for_each(|collapsed| collapsed.draw_states_given_rows(query, point, random));
            states().for_each(|element| _ = wish.grant(query, element, point));
        }
        let is_fixed = |element: Element| matches!(wish, Wish::User(_)) && wish.covers(query, element);
        if self.blocks.has_states && matches!(wish, Wish::Scout(_)) && !violations(scorer, point)?.is_empty() {
            self.blocks.draw_states(point, room, random)?;
        }
        let Some(member) = mend(scorer, point, is_fixed, random)? else { return Ok(()) };

        let (cohort, instance) = (scorer.cohort(member), member.instance as usize);
        let blamed = cohort.describe(query, instance);
        if cohort.hidden_variables().next().is_none() {
            let is_random = |&(variable, _): &Element| !query.model.ir().variables[variable].given;
            let findings = scorer.elements(member, point).filter(is_random);
            return Err(Error::impossible(findings.map(|element| query.finding(element).into()).collect()));
        }
        Err(match wish {
            Wish::User(_) => {
                Error::value(format!("the state to start from must be possible, but {blamed} rules it out"))
            }
            _ => Error::unreliable(format!(
                "no chain found a state that {blamed} allows; the evidence is impossible, or `Gibbs` needs a `start`"
            )),
        })
    }
}
