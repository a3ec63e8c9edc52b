//! A local search from an impossible point to a possible one.

use gpm_core::ir::VariableId;
use rand::RngExt;

use super::blanket::{Blankets, Scorer};
use super::slices::charts::Chart;
use crate::Error;
use crate::family::noise;
use crate::infer::hierarchy::ancestry::Member;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::Element;
use crate::support::parallel::Random;

/// Whether an instance is 0, or has a state whose likelihood is.
fn is_violated(scorer: &mut Scorer<'_>, member: Member, point: &Point) -> Result<bool, Error> {
    let query = scorer.hierarchy.query;
    let is_weighed = |variable: VariableId| !query.columns[variable].weights.is_empty();
    let is_ruled_out = |at: Element| is_weighed(at.0) && query.weights(at).is_some_and(|of| of[point.state(at)] == 0.0);
    Ok((scorer.cohort(member).hidden_variables().any(is_weighed) && scorer.elements(member, point).any(is_ruled_out))
        || scorer.ln_factor(member, point)? == f64::NEG_INFINITY)
}

pub fn violations(scorer: &mut Scorer<'_>, point: &Point) -> Result<Vec<Member>, Error> {
    let mut violated = Vec::new();
    for (cohort, each) in (0..).zip(&scorer.hierarchy.cohorts).filter(|(_, each)| each.is_live) {
        for member in (0..each.count as u32).map(|instance| Member { cohort, instance }) {
            if is_violated(scorer, member, point)? {
                violated.push(member);
            }
        }
    }
    Ok(violated)
}

/// Changes one element of a violated instance at a time, and keeps each change that violates no more instances than before
/// (Minton and others, 1992, "Minimizing conflicts"). Gives an instance that is still violated when it gives up.
pub fn mend(
    scorer: &mut Scorer<'_>,
    point: &mut Point,
    is_fixed: impl Fn(Element) -> bool,
    random: &mut Random,
) -> Result<Option<Member>, Error> {
    /// It gives up after this many rounds without progress. A round tries a few changes for each violated instance.
    const PATIENCE: usize = 100;
    const TRIES: usize = 4;
    /// A round ends early once it has evaluated this many instances without mending any.
    const MOST_IN_VAIN: usize = 20_000;
    /// This share of the changes to states is kept whatever they violate, so as to leave dead ends.
    const NOISE: f64 = 0.05;

    let hierarchy = scorer.hierarchy;
    let mut violated = violations(scorer, point)?;
    let is_certain = |member: &&Member| scorer.cohort(**member).hidden_variables().next().is_none();
    if violated.is_empty() || violated.iter().any(|member| is_certain(&member)) {
        return Ok(violated.iter().find(is_certain).copied());
    }
    let blankets = Blankets::new(hierarchy, |variable| hierarchy.query.has_gaps(variable))?;
    // A value that makes a field invalid is as bad as an impossible one.
    let count = |scorer: &mut Scorer<'_>, point: &Point, members: &[Member]| {
        members.iter().filter(|&&member| is_violated(scorer, member, point).unwrap_or(true)).count()
    };
    let mut fewest = violated.len();
    let mut idle_rounds = 0;
    while !violated.is_empty() && idle_rounds < PATIENCE {
        let mut in_vain = 0;
        for member in violated.iter().flat_map(|&member| [member; TRIES]) {
            let is_free = |&at: &Element| hierarchy.is_live(at) && !is_fixed(at);
            let free: Vec<_> = scorer.elements(member, point).filter(is_free).collect();
            if free.is_empty() || in_vain > MOST_IN_VAIN || count(scorer, point, &[member]) == 0 {
                continue;
            }
            let element = free[random.random_range(0..free.len())];
            let before = count(scorer, point, blankets.of(element));
            let undo = perturb(hierarchy, element, point, random)?;
            let after = count(scorer, point, blankets.of(element));
            let is_noise = hierarchy.query.is_discrete(element.0) && random.random::<f64>() < NOISE;
            // Reals that wandered over a plateau would soon overflow.
            let is_sideways = after == before && undo.reals.is_empty();
            if after >= before && !is_noise && !is_sideways {
                undo.restore(element, point);
            }
            in_vain = if after < before { 0 } else { in_vain + blankets.of(element).len() };
        }
        violated = violations(scorer, point)?;
        idle_rounds = if violated.len() < fewest { 0 } else { idle_rounds + 1 };
        fewest = fewest.min(violated.len());
    }
    Ok(violated.first().copied())
}

/// An element's value before a change.
struct Undo {
    state: u32,
    reals: Vec<f64>,
}

impl Undo {
    fn restore(&self, (variable, element): Element, point: &mut Point) {
        let column = point.column_mut(variable);
        match self.reals.len() {
            0 => column.states[element] = self.state,
            width => column.reals[element * width..][..width].copy_from_slice(&self.reals),
        }
    }
}

/// Gives an element a random state, or a step whose size is anywhere from 0.1 to 1e9.
fn perturb(hierarchy: &Hierarchy<'_>, at: Element, point: &mut Point, random: &mut Random) -> Result<Undo, Error> {
    let query = hierarchy.query;
    if query.is_discrete(at.0) {
        let state = random.random_range(0..query.card(at.0) as u32);
        return Ok(Undo {
            state: std::mem::replace(&mut point.column_mut(at.0).states[at.1], state),
            reals: Vec::new(),
        });
    }
    let undo = Undo { state: 0, reals: point.reals(query, at).to_vec() };
    let chart = Chart::of(hierarchy, at)?;
    let mut coordinates = vec![0.0; chart.len()];
    chart.read(query, point, &mut coordinates);
    let size = 10_f64.powf(10.0 * random.random::<f64>().powi(2) - 1.0);
    coordinates.iter_mut().for_each(|coordinate| *coordinate += size * noise(1.0, random));
    if chart.write(query, &coordinates, point) == f64::NEG_INFINITY {
        undo.restore(at, point);
    }
    Ok(undo)
}
