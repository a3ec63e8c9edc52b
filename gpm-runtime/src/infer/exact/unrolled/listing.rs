//! The instances of factors that bear on a query.

use std::ops::Range;

use gpm_core::ir::FactorId;

use crate::Error;
use crate::infer::exact::ancestral::Lineage;
use crate::infer::query::{Element, Query, Run, TableAxes};

/// What an element and its instances take while they are planned.
pub const BYTES_PER_ELEMENT: f64 = 400.0;

/// One instance of a factor.
#[derive(Debug, Clone, Copy)]
pub struct FactorInstance<'a> {
    pub factor: FactorId,
    pub at: &'a [usize],
    pub elements: &'a [usize],
}

impl<'a> FactorInstance<'a> {
    pub fn element(&self, query: &Query<'_>, position: usize) -> Element {
        (query.scope(self.factor)[position], self.elements[position])
    }

    /// In a conditional, that is the child.
    pub fn last(&self, query: &Query<'_>) -> Element {
        self.element(query, self.elements.len() - 1)
    }

    pub fn scope(self, query: &'a Query<'_>) -> impl Iterator<Item = Element> + Clone {
        query.scope(self.factor).iter().copied().zip(self.elements.iter().copied())
    }

    /// Those of a table over its hidden discrete elements.
    pub fn table_axes(self, query: &Query<'_>) -> TableAxes<Element> {
        let is_hidden = |element: Element| query.is_discrete(element.0) && query.has_gap(element);
        TableAxes::of(self.scope(query).map(|element| is_hidden(element).then_some(element)))
    }

    pub fn run(self) -> Run<'a> {
        Run { at: self.at, elements: self.elements, skip: 0, count: 1 }
    }
}

/// The instances that matter, parents first, and the hidden elements that must be eliminated even if they are in none.
#[derive(Debug, Default)]
pub struct Listing {
    instances: Vec<(FactorId, Range<usize>)>,
    /// For each instance, its running indices and then its elements.
    numbers: Vec<usize>,
    pub(super) hidden: Vec<Element>,
}

impl Listing {
    /// What is observed, `needed` or in a clique, and its ancestors. Only elements that are `inside` bring factors along.
    pub fn new(
        query: &Query<'_>,
        needed: impl Fn(Element) -> bool,
        inside: impl Fn(Element) -> bool,
    ) -> Result<Self, Error> {
        query.check_tables_fit()?;
        Self::of_any_width(query, needed, inside)
    }

    /// The same, even if a noisy factor is too wide to be one table.
    pub fn of_any_width(
        query: &Query<'_>,
        needed: impl Fn(Element) -> bool,
        inside: impl Fn(Element) -> bool,
    ) -> Result<Self, Error> {
        let model = query.model;
        let mut lineage = Lineage::new(query)?;
        let cliques = (0..model.factors.len()).filter(|&factor| query.child(factor).is_none());
        let elements = (0..model.variables.len()).map(|variable| query.elements(variable) as f64).sum::<f64>();
        let count = cliques.clone().fold(elements, |count, clique| count + query.most_instances(clique));
        if count * BYTES_PER_ELEMENT > query.distribution.budget as f64 {
            return Err(query.over_budget(count * BYTES_PER_ELEMENT));
        }

        let mut listing = Self::default();
        let is_ignored = |element| query.is_ignored(element);
        let mut add = |factor: FactorId, at: &[usize], elements: &[usize]| {
            let scope = query.scope(factor).iter().copied().zip(elements.iter().copied());
            let is_listed = !scope.clone().any(is_ignored) && scope.clone().any(&inside);
            if is_listed {
                let start = listing.numbers.len();
                listing.numbers.extend(at.iter().chain(elements));
                listing.instances.push((factor, start..listing.numbers.len()));
            }
            is_listed
        };
        let matters = |&element: &Element| {
            !query.is_blank(element) || model.variables[element.0].conditionals.is_empty() || needed(element)
        };
        for element in query.all_elements().filter(|&element| inside(element)).filter(matters) {
            lineage.push(element);
            while let Some((element, factor)) = lineage.next(&inside)? {
                let is_cut_off = factor.is_some_and(|factor| !add(factor, &lineage.place.at, &lineage.place.elements));
                // Below an ignored parent, nothing bounds the gaps of a real.
                let is_left_out = is_ignored(element) || (is_cut_off && !query.is_discrete(element.0));
                if query.has_gap(element) && !is_left_out {
                    listing.hidden.push(element);
                }
            }
        }
        // A cycle is a mistake even among elements that do not matter.
        if query.may_have_cycle() {
            for element in query.all_elements() {
                lineage.push(element);
                while lineage.next(|_| true)?.is_some() {}
            }
        }
        for clique in cliques {
            query.plates.for_each_instance(&model.ir().factors[clique], |at, elements| _ = add(clique, at, elements));
        }
        Ok(listing)
    }

    /// Takes out the instances of some factors. The hidden elements stay.
    pub(super) fn split_off(&mut self, is_taken: impl Fn(FactorId) -> bool) -> Self {
        let instances: Vec<_> = self.instances.extract_if(.., |(factor, _)| is_taken(*factor)).collect();
        let numbers = if instances.is_empty() { Vec::new() } else { self.numbers.clone() };
        Self { instances, numbers, hidden: Vec::new() }
    }

    pub fn instances(&self, query: &Query<'_>) -> impl Iterator<Item = FactorInstance<'_>> {
        let axes = query.model.ir().axes.len();
        self.instances.iter().map(move |(factor, range)| {
            let (at, elements) = self.numbers[range.clone()].split_at(axes);
            FactorInstance { factor: *factor, at, elements }
        })
    }
}
