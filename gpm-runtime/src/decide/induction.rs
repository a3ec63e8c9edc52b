//! Backward induction, as far as it goes (Lauritzen and Nilsson, 2001).
//!
//! A decision d can be solved on its own if Q = E[the utilities after d | d and its parents] does not depend on any other
//! open policy. Its policy is then argmax Q, and one utility, max Q, replaces d and all that comes after it. With perfect
//! recall the last decision always is such, and so every one is in its turn. Whatever is left goes to a search.

use std::borrow::Cow;

use super::diagram::{DecisionRule, InfluenceDiagram};
use super::meter::{Meter, OutOfReach};
use super::potential::NodeId;
use super::reduction::{ReducedDiagram, Vertex};
use super::search;

/// A best strategy.
#[derive(Debug, Clone)]
pub struct Optimum {
    pub expected_utility: f64,
    /// For each of the diagram's decisions.
    pub rules: Vec<DecisionRule>,
}

/// What one look at a decision came to.
enum Look {
    Solved(DecisionRule),
    /// It depends on another open policy, but some of its parents were found not to matter.
    Narrowed,
    Stuck,
}

pub fn solve(diagram: &InfluenceDiagram, budget: u64) -> Result<Optimum, OutOfReach> {
    let meter = &mut Meter::new(&diagram.cards, budget);
    let mut reduction = ReducedDiagram::new(diagram);
    let mut rules = vec![None; diagram.decisions.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        let mut unsolved = Vec::new();
        for (rule, &decision) in rules.iter_mut().zip(&diagram.decisions).rev().filter(|(rule, _)| rule.is_none()) {
            let look = look_at(decision, &mut reduction, meter)?;
            has_changed |= !matches!(look, Look::Stuck);
            match look {
                Look::Solved(solved) => *rule = Some(solved),
                _ if unsolved.len() == search::MOST_DECISIONS => return Err(OutOfReach::Entangled(unsolved)),
                _ => unsolved.push(decision),
            }
        }
    }

    let open: Vec<_> = diagram.decisions.iter().copied().filter(|&decision| reduction.is_open(decision)).collect();
    if !open.is_empty() {
        let searched = search::best_rules(&mut reduction, &open, meter)?;
        let places = rules.iter_mut().filter(|rule| rule.is_none());
        for ((place, rule), &decision) in places.zip(searched).zip(&open) {
            reduction.follow(decision, &rule, meter)?;
            *place = Some(rule);
        }
    }
    let expected_utility = reduction.expected_utility(meter)?;
    Ok(Optimum { expected_utility, rules: rules.into_iter().flatten().collect() })
}

fn look_at(decision: NodeId, reduction: &mut ReducedDiagram<'_>, meter: &mut Meter<'_>) -> Result<Look, OutOfReach> {
    let later = reduction.with_descendants(decision);
    let utilities: Vec<_> = later.iter().copied().filter(|&vertex| reduction.is_utility(vertex)).collect();
    if utilities.is_empty() {
        later.iter().for_each(|&vertex| reduction.vertices[vertex] = Vertex::Removed);
        return Ok(Look::Solved(DecisionRule::always(0)));
    }

    let requisite = reduction.requisite(&utilities, Some(decision));
    let is_narrowed = requisite.observations.len() < reduction.parents(decision).len();
    reduction.vertices[decision] = Vertex::Decision(Cow::Owned(requisite.observations));
    if requisite.tables.iter().any(|&vertex| reduction.is_open(vertex)) {
        return Ok(if is_narrowed { Look::Narrowed } else { Look::Stuck });
    }

    let (rule, value) = reduction.action_values(decision, &utilities, &requisite.tables, meter)?.maximise(meter.cards);
    let support_entries: usize = rule.support.iter().map(|table| table.values.len()).sum();
    meter.keep(size_of::<u32>() * rule.actions.len() + size_of::<f64>() * support_entries)?;
    later.iter().for_each(|&vertex| reduction.vertices[vertex] = Vertex::Removed);
    reduction.add_utility(value);
    Ok(Look::Solved(rule))
}
