//! Separation in a mixed graph: d-separation in which each clique acts as an observed child of its variables, and
//! givens are always observed.

use std::collections::VecDeque;
use std::fmt::Write;

use super::Graph;
use crate::ir::VariableId;

/// How a path moves from one variable to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hop {
    /// Along an arrow.
    ToChild,
    /// Against an arrow.
    ToParent,
    /// Within a clique.
    Across,
}

/// A path along which two variables may depend on each other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenPath {
    /// From a variable of the first set to one of the second.
    pub variables: Vec<VariableId>,
    /// The move after each variable but the last.
    pub hops: Vec<Hop>,
    /// Each collider on the path, and the observed variable that opens it: itself or a descendant.
    pub colliders: Vec<(VariableId, VariableId)>,
}

impl OpenPath {
    /// The path as `a -> c <- b`, and why each collider is open.
    pub fn describe<'a>(&self, name: impl Fn(VariableId) -> &'a str) -> String {
        let mut text = name(self.variables[0]).to_owned();
        for (hop, &variable) in self.hops.iter().zip(&self.variables[1..]) {
            let link = match hop {
                Hop::ToChild => "->",
                Hop::ToParent => "<-",
                Hop::Across => "--",
            };
            let _ = write!(text, " {link} {}", name(variable));
        }
        for &(collider, opener) in &self.colliders {
            let why = if collider == opener { "it".to_owned() } else { format!("its descendant `{}`", name(opener)) };
            let _ = write!(text, "; the collider `{}` is open because {why} is observed", name(collider));
        }
        text
    }
}

/// A variable, and whether the path entered it through an arrowhead.
type Visit = (VariableId, bool);

impl Graph {
    /// For each variable, the nearest observed one among itself and its descendants.
    fn openers(&self, observed: &[VariableId]) -> Vec<Option<VariableId>> {
        let mut opener = vec![None; self.variables()];
        let mut queue: VecDeque<_> = observed.iter().copied().collect();
        queue.extend((0..self.variables()).filter(|&variable| self.given[variable]));
        queue.iter().for_each(|&variable| opener[variable] = Some(variable));
        while let Some(variable) = queue.pop_front() {
            for &parent in &self.parents[variable] {
                if opener[parent].is_none() {
                    opener[parent] = opener[variable];
                    queue.push_back(parent);
                }
            }
        }
        opener
    }

    /// A shortest open path from `from` to `to`, or `None` if `observed` separates them. The three sets must be
    /// disjoint. Takes time linear in the graph.
    pub fn open_path(&self, from: &[VariableId], to: &[VariableId], observed: &[VariableId]) -> Option<OpenPath> {
        let opener = self.openers(observed);
        let mut is_target = vec![false; self.variables()];
        to.iter().for_each(|&variable| is_target[variable] = true);
        let mut crossed = vec![false; self.cliques.len()];
        let mut came_from: Vec<[Option<(Visit, Hop)>; 2]> = vec![[None; 2]; self.variables()];
        let mut queue = VecDeque::new();
        for &variable in from {
            // A start points to itself, which also keeps the search from entering it.
            came_from[variable] = [Some(((variable, false), Hop::Across)); 2];
            queue.push_back((variable, false));
        }
        while let Some(visit @ (variable, through_head)) = queue.pop_front() {
            if is_target[variable] {
                return Some(trace_back(visit, &came_from, &opener));
            }
            let mut reach = |others: &[VariableId], hop| {
                for &other in others {
                    let entry = &mut came_from[other][usize::from(hop == Hop::ToChild)];
                    if entry.is_none() && other != variable {
                        *entry = Some((visit, hop));
                        queue.push_back((other, hop == Hop::ToChild));
                    }
                }
            };
            let is_hidden = opener[variable] != Some(variable);
            let passes_upwards = if through_head { opener[variable].is_some() } else { is_hidden };
            if passes_upwards {
                reach(&self.parents[variable], Hop::ToParent);
            }
            if is_hidden {
                reach(&self.children[variable], Hop::ToChild);
                for &clique in &self.cliques_of[variable] {
                    if !std::mem::replace(&mut crossed[clique], true) {
                        reach(&self.cliques[clique], Hop::Across);
                    }
                }
            }
        }
        None
    }
}

fn trace_back(mut visit: Visit, came_from: &[[Option<(Visit, Hop)>; 2]], opener: &[Option<VariableId>]) -> OpenPath {
    let (mut variables, mut hops) = (vec![visit.0], Vec::new());
    while let Some((before, hop)) = came_from[visit.0][usize::from(visit.1)].filter(|(before, _)| before.0 != visit.0) {
        variables.push(before.0);
        hops.push(hop);
        visit = before;
    }
    variables.reverse();
    hops.reverse();
    let meetings = hops.windows(2).zip(&variables[1..]).filter(|(hops, _)| **hops == [Hop::ToChild, Hop::ToParent]);
    let colliders = meetings.filter_map(|(_, &collider)| Some((collider, opener[collider]?))).collect();
    OpenPath { variables, hops, colliders }
}
