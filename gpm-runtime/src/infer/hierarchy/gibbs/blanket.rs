//! The instances that an element is in, and their product at a point. That is its conditional, up to a constant.

use gpm_core::ir::VariableId;

use crate::Error;
use crate::infer::hierarchy::ancestry::Member;
use crate::infer::hierarchy::cohort::{Cohort, Operand, Standing};
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::{Point, Pointwise};
use crate::infer::query::{Element, Place};
use crate::kernels::log_tree::choose;
use crate::support::parallel::Random;

/// For some variables and each of their elements, its live instances, with its own conditional first. Under a hidden index,
/// those are all that it could be in.
pub struct Blankets(Vec<Vec<Vec<Member>>>);

impl Blankets {
    pub fn new(hierarchy: &Hierarchy<'_>, is_wanted: impl Fn(VariableId) -> bool) -> Result<Self, Error> {
        let query = hierarchy.query;
        let is_listed = |operand: &Operand| operand.standing == Standing::Hidden && is_wanted(operand.variable);
        let mut bytes = 0.0;
        for cohort in hierarchy.live_cohorts() {
            for operand in cohort.operands.iter().filter(|operand| is_listed(operand)) {
                let cards = operand.shifts.iter().map(|shift| query.card(cohort.operands[shift.position].variable));
                bytes += 16.0 * cohort.count as f64 * cards.map(|card| card as f64).product::<f64>();
            }
        }
        if bytes > query.distribution.budget as f64 {
            return Err(query.over_budget(bytes));
        }

        let room = |variable| vec![Vec::new(); if is_wanted(variable) { query.elements(variable) } else { 0 }];
        let mut lists: Vec<Vec<Vec<Member>>> = (0..query.columns.len()).map(room).collect();
        for &at @ (variable, element) in hierarchy.live.iter().filter(|at| is_wanted(at.0)) {
            lists[variable][element].extend(hierarchy.conditionals.get(at));
        }
        for (number, cohort) in (0..).zip(&hierarchy.cohorts).filter(|(_, cohort)| cohort.is_live) {
            for instance in 0..cohort.count {
                let member = Member { cohort: number, instance: instance as u32 };
                for (position, operand) in cohort.operands.iter().enumerate().filter(|(_, each)| is_listed(each)) {
                    cohort.for_each_candidate(query, instance, position, |element| {
                        let list = &mut lists[operand.variable][element];
                        if list.first() != Some(&member) && list.last() != Some(&member) {
                            list.push(member);
                        }
                    });
                }
            }
        }
        Ok(Self(lists))
    }

    pub fn of(&self, (variable, element): Element) -> &[Member] {
        &self.0[variable][element]
    }
}

/// Evaluates instances, for one chain.
pub struct Scorer<'a> {
    pub hierarchy: &'a Hierarchy<'a>,
    pub factors: Vec<Pointwise<'a>>,
    place: Place,
    present: Vec<Member>,
    lns: Vec<f64>,
}

impl<'a> Scorer<'a> {
    pub fn new(hierarchy: &'a Hierarchy<'a>) -> Self {
        let factors = Pointwise::all(hierarchy.query);
        Self { hierarchy, factors, place: Place::default(), present: Vec::new(), lns: Vec::new() }
    }

    pub fn cohort(&self, member: Member) -> &'a Cohort {
        &self.hierarchy.cohorts[member.cohort as usize]
    }

    /// ln of an instance. Where a float cannot hold its fields or its density, that density counts as 0.
    #[inline]
    pub fn ln_factor(&mut self, member: Member, point: &Point) -> Result<f64, Error> {
        let cohort = self.cohort(member);
        let factor = &mut self.factors[cohort.factor];
        match factor.ln_factor(cohort, member.instance as usize, point) {
            Ok(ln) if ln.is_finite() => Ok(ln),
            Err(error) if !factor.has_overflowed(point) => Err(error),
            _ => Ok(f64::NEG_INFINITY),
        }
    }

    /// The elements of an instance, under the present states of its indices.
    pub fn elements(&mut self, member: Member, point: &Point) -> impl Iterator<Item = Element> + use<'_, 'a> {
        let cohort = self.cohort(member);
        let state = |position: usize, element| point.state((cohort.operands[position].variable, element));
        cohort.place(self.hierarchy.query, member.instance as usize, &mut self.place, state);
        cohort.operands.iter().zip(&self.place.elements).map(|(operand, &element)| (operand.variable, element))
    }

    /// Writes those of a blanket's instances that the present states of the indices put some of these elements in.
    pub fn select(&mut self, blanket: &[Member], elements: &[Element], point: &Point, present: &mut Vec<Member>) {
        present.clear();
        for &member in blanket {
            if !self.cohort(member).has_shifts() || self.elements(member, point).any(|at| elements.contains(&at)) {
                present.push(member);
            }
        }
    }

    /// Draws a state given all else.
    pub fn draw_state(
        &mut self,
        at @ (variable, element): Element,
        blanket: &[Member],
        point: &mut Point,
        random: &mut Random,
    ) -> Result<(), Error> {
        let query = self.hierarchy.query;
        let mut present = std::mem::take(&mut self.present);
        self.select(blanket, &[at], point, &mut present);
        let old_state = point.state(at);
        self.lns.clear();
        for state in 0..query.card(variable) {
            point.column_mut(variable).states[element] = state as u32;
            let mut ln = query.weights(at).map_or(0.0, |weights| weights[state].ln());
            for &member in &present {
                if ln == f64::NEG_INFINITY {
                    break;
                }
                ln += self.ln_factor(member, point)?;
            }
            self.lns.push(ln);
        }
        let is_possible = self.lns.iter().any(|ln| ln.is_finite());
        let state = if is_possible { choose(self.lns.iter().copied(), Some(random)) } else { old_state };
        point.column_mut(variable).states[element] = state as u32;
        self.present = present;
        Ok(())
    }
}
