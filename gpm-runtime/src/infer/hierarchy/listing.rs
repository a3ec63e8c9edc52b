//! A query's instances, parted into those that bear on the evidence and those that only predict.

use super::ancestry::{Conditionals, Walk};
use super::cohort::{Cohort, Standing};
use crate::Error;
use crate::infer::query::{Element, Query};

/// Which elements count as live, though nothing is known at or below them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    Nothing,
    /// States with tables of their own, whose predictions need the joint posterior of their parents.
    Joined,
    /// All states with tables of their own.
    Tables,
}

/// An element with a gap is *live* if something is known at or below it, and else *barren*.
pub struct Hierarchy<'a> {
    pub query: &'a Query<'a>,
    pub cohorts: Vec<Cohort>,
    pub conditionals: Conditionals,
    /// The live elements with gaps, parents first.
    pub live: Vec<Element>,
    /// The barren ones, likewise.
    pub barren: Vec<Element>,
    /// For each variable with gaps, whether each element is among `live`.
    is_live: Vec<Vec<bool>>,
}

impl<'a> Hierarchy<'a> {
    pub fn new(query: &'a Query<'a>, keeping: Keeping) -> Result<Self, Error> {
        check_room(query)?;
        let mut cohorts = Vec::new();
        for factor in 0..query.model.factors.len() {
            cohorts.extend(Cohort::all_of(query, factor)?);
        }
        let conditionals = Conditionals::of(query, &cohorts)?;

        let mut walk = Walk::new(query, &cohorts, &conditionals);
        let matters = |&at: &Element| !query.is_blank(at) || query.model.variables[at.0].conditionals.is_empty();
        query.all_elements().filter(matters).try_for_each(|element| walk.visit(element))?;
        let live = std::mem::take(&mut walk.order);
        for variable in query.variables_with_gaps() {
            (0..query.elements(variable)).try_for_each(|element| walk.visit((variable, element)))?;
        }
        let barren = walk.order;

        let mut is_live = vec![Vec::new(); query.columns.len()];
        query.variables_with_gaps().for_each(|variable| is_live[variable] = vec![false; query.elements(variable)]);
        live.iter().for_each(|&(variable, element)| is_live[variable][element] = true);
        let mut hierarchy = Self { query, cohorts, conditionals, live, barren, is_live };
        hierarchy.keep(keeping);
        hierarchy.part_cohorts()?;
        Ok(hierarchy)
    }

    /// Some live elements and their cohorts alone. It knows no element's conditional.
    pub fn of_part(query: &'a Query<'a>, cohorts: Vec<Cohort>, live: Vec<Element>) -> Self {
        let mut is_live = vec![Vec::new(); query.columns.len()];
        for &(variable, element) in &live {
            is_live[variable].resize(query.elements(variable), false);
            is_live[variable][element] = true;
        }
        Self { query, cohorts, conditionals: Conditionals::default(), live, barren: Vec::new(), is_live }
    }

    /// Whether an element has a gap, and is live.
    #[inline]
    pub fn is_live(&self, (variable, element): Element) -> bool {
        self.is_live[variable].get(element).is_some_and(|&is_live| is_live)
    }

    pub fn live_cohorts(&self) -> impl Iterator<Item = &Cohort> {
        self.cohorts.iter().filter(|cohort| cohort.is_live)
    }

    /// A table sums to 1 over its child, so keeping that child changes neither a bound nor any other posterior.
    fn keep(&mut self, keeping: Keeping) {
        let query = self.query;
        let may_keep = |cohort: &Cohort| {
            let hidden_parents = cohort.switches(query).len().saturating_sub(1);
            let is_lone_leaf = query.model.variables[cohort.last().variable].is_leaf && hidden_parents < 2;
            query.is_discrete(cohort.last().variable)
                && cohort.hidden_reals(query).is_empty()
                && !cohort.is_nested(query)
                && (keeping == Keeping::Tables || (keeping == Keeping::Joined && !is_lone_leaf))
        };
        let may_keep: Vec<_> = self.cohorts.iter().map(may_keep).collect();
        for at @ (variable, element) in std::mem::take(&mut self.barren) {
            let member = self.conditionals.get(at).expect("a barren element has a conditional");
            let cohort = &self.cohorts[member.cohort as usize];
            let mut parents = cohort.operands[..cohort.operands.len() - 1].iter();
            let is_kept = may_keep[member.cohort as usize]
                && parents.all(|parent| {
                    let at = (parent.variable, parent.elements[member.instance as usize] as usize);
                    parent.standing == Standing::Known || self.is_live(at)
                });
            self.is_live[variable][element] = is_kept;
            if is_kept { self.live.push(at) } else { self.barren.push(at) }
        }
    }

    /// Gives the conditionals of barren elements cohorts of their own.
    fn part_cohorts(&mut self) -> Result<(), Error> {
        if self.barren.is_empty() {
            return Ok(());
        }
        for number in 0..self.cohorts.len() {
            let child = self.cohorts[number].last();
            if child.standing == Standing::Known || self.query.child(self.cohorts[number].factor).is_none() {
                continue;
            }
            let is_barren = |&element: &u32| !self.is_live((child.variable, element as usize));
            let are_barren: Vec<_> = child.elements.iter().map(is_barren).collect();
            let mut barren = self.cohorts[number].split_off(&are_barren);
            barren.is_live = false;
            self.cohorts.push(barren);
        }
        self.cohorts.retain(|cohort| cohort.count > 0);
        self.conditionals = Conditionals::of(self.query, &self.cohorts)?;
        Ok(())
    }
}

fn check_room(query: &Query<'_>) -> Result<(), Error> {
    /// An element's conditional, its place in an order, and its part in the operands of a few instances.
    const BYTES_PER_ELEMENT: f64 = 48.0;
    let elements: f64 = (0..query.columns.len()).map(|variable| query.elements(variable) as f64).sum();
    let cliques = (0..query.model.factors.len()).filter(|&factor| query.child(factor).is_none());
    let bytes = BYTES_PER_ELEMENT * cliques.fold(elements, |count, clique| count + query.most_instances(clique));
    if bytes > query.distribution.budget as f64 { Err(query.over_budget(bytes)) } else { Ok(()) }
}
