//! Which instance gives each element its distribution, and an order of the elements with parents first.

use foldhash::HashSet;
use gpm_core::wording::Quoted;

use super::cohort::Cohort;
use crate::Error;
use crate::infer::query::{Element, Query};

/// One instance of a factor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Member {
    pub cohort: u32,
    pub instance: u32,
}

/// For each variable and element, the instance of its conditional.
#[derive(Debug, Default)]
pub struct Conditionals(Vec<Vec<Member>>);

const NONE: Member = Member { cohort: u32::MAX, instance: u32::MAX };

impl Conditionals {
    pub fn of(query: &Query<'_>, cohorts: &[Cohort]) -> Result<Self, Error> {
        let mut members = vec![Vec::new(); query.columns.len()];
        for (number, cohort) in cohorts.iter().enumerate() {
            let Some(child) = query.child(cohort.factor) else { continue };
            members[child].resize(query.elements(child), NONE);
            for (instance, &element) in cohort.last().elements.iter().enumerate() {
                let member = Member { cohort: number as u32, instance: instance as u32 };
                if std::mem::replace(&mut members[child][element as usize], member) != NONE {
                    let (name, statement) =
                        (query.name((child, element as usize)), query.model.statement(cohort.factor));
                    return Err(Error::unrolling(format!("`{statement}` would give `{name}` two distributions")));
                }
            }
        }
        let conditionals = Self(members);
        conditionals.check_covers(query)?;
        Ok(conditionals)
    }

    fn check_covers(&self, query: &Query<'_>) -> Result<(), Error> {
        let is_bare = |&at @ (variable, element): &Element| {
            self.get(at).is_none()
                && !query.model.variables[variable].conditionals.is_empty()
                && element >= query.model.ir().variables[variable].given_first
                && !query.is_set(at)
        };
        let Some(bare) = query.all_elements().find(is_bare) else { return Ok(()) };
        let name = query.name(bare);
        Err(Error::unrolling(format!(
            "`{name}` has no distribution, since a parent of it is beyond the end of its plate"
        )))
    }

    /// Givens, interventions and the members of cliques have none.
    #[inline]
    pub fn get(&self, (variable, element): Element) -> Option<Member> {
        self.0[variable].get(element).copied().filter(|&member| member != NONE)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mark {
    New,
    /// Its parents are being visited.
    Open,
    Done,
}

/// A depth-first walk up the arrows. Under a hidden index, each element that it could pick is a parent.
pub struct Walk<'a> {
    query: &'a Query<'a>,
    cohorts: &'a [Cohort],
    conditionals: &'a Conditionals,
    marks: Vec<Vec<Mark>>,
    /// The cohort, position and first element of each set of candidates that is done.
    finished: HashSet<[u32; 3]>,
    /// Each with whether its parents have been pushed.
    stack: Vec<(Element, bool)>,
    /// The elements with gaps that are done, parents first.
    pub order: Vec<Element>,
}

impl<'a> Walk<'a> {
    pub fn new(query: &'a Query<'a>, cohorts: &'a [Cohort], conditionals: &'a Conditionals) -> Self {
        let marks = (0..query.columns.len()).map(|variable| vec![Mark::New; query.elements(variable)]).collect();
        Self { query, cohorts, conditionals, marks, finished: HashSet::default(), stack: Vec::new(), order: Vec::new() }
    }

    /// Visits an element and all its ancestors.
    pub fn visit(&mut self, start: Element) -> Result<(), Error> {
        self.stack.push((start, false));
        while let Some((at @ (variable, element), is_open)) = self.stack.pop() {
            match self.conditionals.get(at) {
                _ if self.marks[variable][element] == Mark::Done => {}
                Some(member) if !is_open => {
                    self.marks[variable][element] = Mark::Open;
                    self.stack.push((at, true));
                    self.push_parents(member)?;
                }
                member => self.close(at, member),
            }
        }
        Ok(())
    }

    fn push_parents(&mut self, member: Member) -> Result<(), Error> {
        let (cohort, instance) = (&self.cohorts[member.cohort as usize], member.instance as usize);
        let mut closing = None;
        for (position, operand) in cohort.operands[..cohort.operands.len() - 1].iter().enumerate() {
            let candidates = [member.cohort, position as u32, operand.elements[instance]];
            if !operand.shifts.is_empty() && self.finished.contains(&candidates) {
                continue;
            }
            cohort.for_each_candidate(self.query, instance, position, |element| {
                match self.marks[operand.variable][element] {
                    Mark::New => self.stack.push(((operand.variable, element), false)),
                    Mark::Open => closing = Some((operand.variable, element)),
                    Mark::Done => {}
                }
            });
        }
        closing.map_or(Ok(()), |closing| Err(self.cycle(closing, cohort)))
    }

    fn close(&mut self, at @ (variable, element): Element, member: Option<Member>) {
        self.marks[variable][element] = Mark::Done;
        if self.query.has_gaps(variable) && self.query.has_gap(at) {
            self.order.push(at);
        }
        let Some(Member { cohort, instance }) = member else { return };
        for (position, operand) in self.cohorts[cohort as usize].operands.iter().enumerate() {
            if !operand.shifts.is_empty() {
                self.finished.insert([cohort, position as u32, operand.elements[instance as usize]]);
            }
        }
    }

    fn cycle(&self, closing: Element, cohort: &Cohort) -> Error {
        let open = self.stack.iter().filter(|(_, is_open)| *is_open).map(|&(element, _)| element);
        let mut cycle: Vec<_> = open.skip_while(|&element| element != closing).collect();
        cycle[1..].reverse();
        let names = Quoted(cycle.iter().map(|&element| self.query.name(element)));
        let statement = self.query.model.statement(cohort.factor);
        Error::unrolling(format!("`{statement}` closes a directed cycle through {names}"))
    }
}
