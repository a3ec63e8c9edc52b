//! Looks for a cycle among the elements, going from children to parents.

use std::collections::{HashMap, VecDeque};

use super::Arrow;
use crate::family::{advance, entries, states_at};
use crate::graph::Graph;
use crate::ir::{AxisId, Extent, Index, Model, VariableId};

/// Elements that one search may visit, and that it may visit from one start without listing them all.
const MOST_VISITS: usize = 200_000;
const MOST_VISITS_FROM_ONE: usize = 4000;
/// Lengths that are tried for an axis that wraps.
const MOST_RING_LENGTHS: i128 = 64;

type Element = (VariableId, Vec<i128>);

pub struct Cycle<'a> {
    /// Each arrow with the position of its child, which is the parent of the next.
    pub steps: Vec<(&'a Arrow, Vec<i128>)>,
    pub lengths: Vec<i128>,
}

pub enum Outcome<'a> {
    Found(Cycle<'a>),
    NoneInReach,
    TooLarge,
}

pub fn search<'a>(model: &Model, arrows: &[&'a Arrow]) -> Outcome<'a> {
    let mut variables: Vec<_> = arrows.iter().map(|arrow| arrow.child).collect();
    variables.sort_unstable();
    variables.dedup();
    let (choices, is_whole): (Vec<_>, Vec<_>) =
        (0..model.axes.len()).map(|axis| lengths_to_try(model, arrows, variables.len(), axis)).unzip();
    let mut is_exhaustive = !is_whole.contains(&false);
    let (mut chosen, counts) = (vec![0; choices.len()], choices.iter().map(Vec::len).collect::<Vec<_>>());
    let mut visits_left = MOST_VISITS;
    loop {
        let lengths = choices.iter().zip(&chosen).map(|(lengths, &at)| lengths[at]).collect();
        let region = Region { model, arrows, variables: &variables, lengths };
        let count = variables.iter().map(|&variable| entries(&region.shape(variable))).fold(0, usize::saturating_add);
        let found = if count <= visits_left {
            visits_left -= count;
            region.element_on_a_cycle().and_then(|element| {
                region.likely_cycle(&mut visits_left).or_else(|| region.cycle_through(element, &mut { usize::MAX }))
            })
        } else {
            is_exhaustive = false;
            region.likely_cycle(&mut visits_left)
        };
        match (found, advance(&mut chosen, &counts)) {
            (Some(steps), _) => return Outcome::Found(Cycle { steps, lengths: region.lengths }),
            (None, false) if is_exhaustive => return Outcome::NoneInReach,
            (None, goes_on) if !goes_on || visits_left == 0 => return Outcome::TooLarge,
            (None, _) => {}
        }
    }
}

/// The lengths of an axis at which any cycle shows, and whether they are all of those.
fn lengths_to_try(model: &Model, arrows: &[&Arrow], variables: usize, axis: AxisId) -> (Vec<i128>, bool) {
    let (mut past_constants, mut reach) = (0, 0);
    for arrow in arrows {
        let of_child = arrow.overridden_at.iter().chain([&arrow.child_access]).map(|access| (arrow.child, access));
        for (variable, access) in of_child.chain([(arrow.parent, &arrow.access)]) {
            let variable = &model.variables[variable];
            for (_, &index) in variable.axes.iter().zip(access).filter(|(other, _)| **other == axis) {
                past_constants = past_constants.max(variable.given_first as i128);
                match index {
                    Index::At(at) => past_constants = past_constants.max(at as i128 + 1),
                    Index::Offset(_, offset) => reach = reach.max((offset as i128).abs()),
                    Index::End(..) | Index::Lookup(_) => {}
                }
            }
        }
    }
    // A walk that strays further repeats a variable on its way out and on its way back, and both loops can be cut out.
    let stride = reach.saturating_mul(variables as i128);
    let room = stride.saturating_mul(stride).min(1 << 100) + past_constants + 2 * reach + 1;
    match (model.axes[axis].bound, model.axes[axis].wraps && reach > 0) {
        (Some(Extent::Fixed(bound)), true) => (vec![bound as i128], true),
        (Some(Extent::Fixed(bound)), false) => (vec![room.min(bound as i128)], true),
        (_, false) => (vec![room], true),
        // A ring of three reads best.
        (_, true) => {
            ([3, 2, 1].into_iter().chain(4..=room.min(MOST_RING_LENGTHS)).collect(), room <= MOST_RING_LENGTHS)
        }
    }
}

/// The elements of some variables, at one length of each axis.
struct Region<'r, 'a> {
    model: &'r Model,
    arrows: &'r [&'a Arrow],
    variables: &'r [VariableId],
    lengths: Vec<i128>,
}

impl<'a> Region<'_, 'a> {
    fn shape(&self, variable: VariableId) -> Vec<usize> {
        let axes = self.model.variables[variable].axes.iter();
        axes.map(|&axis| usize::try_from(self.lengths[axis]).unwrap_or(usize::MAX)).collect()
    }

    fn parent(&self, arrow: &Arrow, (variable, positions): &Element) -> Option<Element> {
        let child = &self.model.variables[*variable];
        let fits = |access: &Vec<Index>| {
            access.iter().zip(positions).all(|(index, &at)| !matches!(*index, Index::At(other) if other as i128 != at))
        };
        let is_given = positions.first().is_some_and(|&at| at < child.given_first as i128);
        if arrow.child != *variable || is_given || !fits(&arrow.child_access) || arrow.overridden_at.iter().any(fits) {
            return None;
        }
        let position = |(&axis, index): (&AxisId, &Index)| {
            let at = match *index {
                Index::At(at) => at as i128,
                Index::Offset(_, offset) => {
                    let at = positions[child.axes.iter().position(|&other| other == axis)?] + offset as i128;
                    if self.model.axes[axis].wraps { at.checked_rem_euclid(self.lengths[axis])? } else { at }
                }
                Index::End(..) | Index::Lookup(_) => return None,
            };
            (0..self.lengths[axis]).contains(&at).then_some(at)
        };
        let axes = self.model.variables[arrow.parent].axes.iter();
        Some((arrow.parent, axes.zip(&arrow.access).map(position).collect::<Option<_>>()?))
    }

    fn element_on_a_cycle(&self) -> Option<Element> {
        let all_of = |&variable: &VariableId| {
            let shape = self.shape(variable);
            (0..entries(&shape))
                .map(move |at| (variable, states_at(at, &shape).into_iter().map(|at| at as i128).collect()))
        };
        let elements: Vec<Element> = self.variables.iter().flat_map(all_of).collect();
        let mut graph = Graph::new(vec![false; elements.len()]);
        for (child, element) in elements.iter().enumerate() {
            let parents =
                self.arrows.iter().filter_map(|arrow| elements.binary_search(&self.parent(arrow, element)?).ok());
            parents.for_each(|parent| graph.add_arrow(parent, child));
        }
        Some(elements[graph.find_cycle()?[0]].clone())
    }

    /// A short cycle through some arrow's parent: in the middle, where that has no constant index.
    fn likely_cycle(&self, visits_left: &mut usize) -> Option<Vec<(&'a Arrow, Vec<i128>)>> {
        self.arrows.iter().find_map(|arrow| {
            let position = |(&axis, index): (&AxisId, &Index)| match *index {
                Index::At(at) => at as i128,
                _ if self.model.axes[axis].wraps => 0,
                _ => self.lengths[axis] / 2,
            };
            let start = self.model.variables[arrow.parent].axes.iter().zip(&arrow.access).map(position).collect();
            let mut allowed = MOST_VISITS_FROM_ONE.min(*visits_left);
            *visits_left -= allowed;
            let found = self.cycle_through((arrow.parent, start), &mut allowed);
            *visits_left += allowed;
            found
        })
    }

    /// The shortest one.
    fn cycle_through(&self, start: Element, visits_left: &mut usize) -> Option<Vec<(&'a Arrow, Vec<i128>)>> {
        let mut child_of: HashMap<Element, (&'a Arrow, Element)> = HashMap::new();
        let mut queue = VecDeque::from([start.clone()]);
        while !child_of.contains_key(&start) {
            let element = queue.pop_front()?;
            *visits_left = visits_left.checked_sub(1)?;
            for &arrow in self.arrows {
                if let Some(parent) = self.parent(arrow, &element).filter(|parent| !child_of.contains_key(parent)) {
                    child_of.insert(parent.clone(), (arrow, element.clone()));
                    queue.push_back(parent);
                }
            }
        }
        let (mut steps, mut parent) = (Vec::new(), &start);
        while steps.is_empty() || *parent != start {
            let (arrow, child) = &child_of[parent];
            steps.push((*arrow, child.1.clone()));
            parent = child;
        }
        Some(steps)
    }
}
