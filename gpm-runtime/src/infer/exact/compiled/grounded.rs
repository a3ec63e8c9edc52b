//! A query with plates as one without: a variable for each element, and a factor for each instance.
//!
//! The compiled engine and the methods on tables can then take it. That is worth its cost only for what the schedules over
//! plates cannot do, such as splitting a wide noisy factor into a chain.

use std::sync::Arc;

use gpm_core::ir::{Factor, Model, Slot, Variable, VariableId};

use super::weighted;
use crate::Error;
use crate::answers::Belief;
use crate::evidence::{Case, Column};
use crate::family::counts::CountComponent;
use crate::infer::Distribution;
use crate::infer::exact::ancestral::Lineage;
use crate::infer::exact::plan::Declined;
use crate::infer::exact::solve::{Attempt, Mode, Price};
use crate::infer::query::{Accumulator, Choice, Element, Query, Task};

/// About what the model and the plans take for each element and each place in a scope.
const BYTES_PER_LINK: f64 = 2000.0;

pub struct Grounding<'a> {
    /// The query with its plates.
    pub whole: &'a Query<'a>,
    distribution: Distribution,
    case: Case,
    /// For each variable of the whole, the one that its first element has become.
    firsts: Vec<VariableId>,
}

/// The compiled schedule, on the elements.
pub fn attempt(query: &Query<'_>, task: &mut Task<'_, '_>, mode: Mode) -> Result<Attempt, Error> {
    // Over empty plates no factor has an instance, and their product is 1.
    if query.all_elements().all(|(variable, _)| query.model.ir().variables[variable].given) {
        return match mode {
            Mode::Run => task.make_room(query, 0.0).map(|()| Attempt::Done(0.0)),
            Mode::Price => Ok(Attempt::Priced(Price::default())),
        };
    }
    let Some(grounding) = Grounding::of(query)? else { return Declined::HiddenInPlate.into() };
    let flat = &grounding.query()?;
    if mode == Mode::Run {
        task.make_room(query, 0.0)?;
    }
    match task {
        Task::Total => weighted::attempt(flat, task, mode),
        Task::Expect(whole) => {
            let beliefs = if whole.wants_marginals() { Accumulator::pending(flat).beliefs } else { Vec::new() };
            let mut by_element = Accumulator { beliefs, statistics: whole.statistics.as_deref_mut(), ..**whole };
            let attempt = weighted::attempt(flat, &mut Task::Expect(&mut by_element), mode)?;
            if let Attempt::Done(f64::MIN..) = attempt {
                grounding.gather_beliefs(by_element.beliefs, &mut whole.beliefs);
            }
            Ok(attempt)
        }
        Task::Choose(whole) => {
            let maximised = query.all_elements().map(|(variable, _)| whole.maximised[variable]).collect();
            let mut by_element =
                Choice::pending(whole.random.as_deref_mut().map(|random| random as _), maximised, whole.fills_reals);
            let attempt = weighted::attempt(flat, &mut Task::Choose(&mut by_element), mode)?;
            for ((variable, element), states) in query.all_elements().zip(by_element.states) {
                if let [state] = states[..] {
                    whole.states[variable][element] = state;
                }
            }
            Ok(attempt)
        }
    }
}

impl<'a> Grounding<'a> {
    /// `None` if it has no plate or an irregular one, if the instances of some factor differ in their values, or if it would be over the budget.
    pub fn of(query: &'a Query<'a>) -> Result<Option<Self>, Error> {
        let ir = query.model.ir();
        let differs =
            |factor: &Factor| query.model.slots[factor.slot].varies() || !ir.slots[factor.slot].untied.is_empty();
        let elements = (0..ir.variables.len()).map(|variable| query.elements(variable) as f64);
        let places =
            (0..ir.factors.len()).map(|factor| query.most_instances(factor) * query.scope(factor).len() as f64);
        if ir.axes.is_empty()
            || ir.has_irregular_plates()
            || ir.factors.iter().any(differs)
            || ir.variables.iter().any(Variable::is_sparse)
            || query.columns.iter().any(|column| column.summary.has_ignored)
            || elements.chain(places).sum::<f64>() * BYTES_PER_LINK > query.distribution.budget as f64
        {
            return Ok(None);
        }
        // Whether each element has one distribution, and no cycle closes, depends on the lengths and the edges.
        let mut lineage = Lineage::new(query)?;
        query.all_elements().for_each(|element| lineage.push(element));
        while lineage.next(|_| true)?.is_some() {}

        let mut firsts = vec![0];
        (0..ir.variables.len()).for_each(|variable| firsts.push(firsts[variable] + query.elements(variable)));
        let Some(factors) = instances(query, &firsts) else { return Ok(None) };
        let variable = |at @ (variable, element): Element| {
            let declared = &ir.variables[variable];
            let is_given = declared.given || element < declared.given_first || query.is_set(at);
            Variable::single(query.name(at).into(), declared.kind.clone(), is_given)
        };
        let slots = ir.slots.iter().map(|slot| Slot::tied(slot.name.clone(), slot.family)).collect();
        let flat = Model::flat(ir.name.clone(), query.all_elements().map(variable).collect(), factors.into(), slots);
        let case = Case {
            columns: query.all_elements().map(|element| column_of(query, element)).collect(),
            ..Case::default()
        };
        let distribution = query.distribution.on_model(Arc::new(query.model.with_structure(flat)));
        Ok(Some(Self { whole: query, distribution, case, firsts }))
    }

    /// The query without plates.
    pub fn query(&self) -> Result<Query<'_>, Error> {
        Query::new(&self.distribution, &self.case)
    }

    pub fn variable_of(&self, (variable, element): Element) -> VariableId {
        self.firsts[variable] + element
    }

    /// Copies each element's marginal to its place in those of the whole, which must have room.
    pub fn gather_beliefs(&self, by_element: Vec<Belief>, whole: &mut [Belief]) {
        for ((variable, element), belief) in self.whole.all_elements().zip(by_element) {
            let Belief { probabilities, means, covs, masses, counts, .. } = &mut whole[variable];
            let pairs = [
                (probabilities, belief.probabilities),
                (means, belief.means),
                (covs, belief.covs),
                (masses, belief.masses),
            ];
            for (all, numbers) in pairs {
                all[element * numbers.len()..][..numbers.len()].copy_from_slice(&numbers);
            }
            counts.extend(belief.counts.into_iter().map(|component| CountComponent { element, ..component }));
        }
    }

    /// A state of the whole, from one of the elements.
    pub fn gather_state(&self, by_element: &Case) -> Case {
        let query = self.whole;
        let column = |variable: VariableId| {
            let mut column = query.empty_column(variable);
            for element in by_element.columns[self.firsts[variable]..self.firsts[variable + 1]].iter().flatten() {
                column.states.extend(&element.states);
                column.reals.extend(&element.reals);
            }
            Some(column.sealed())
        };
        Case {
            columns: (0..query.columns.len()).map(column).collect(),
            edges: query.case.edges.clone(),
            ..Case::default()
        }
    }
}

/// A factor for each instance that no intervention has cut. `None` if there are none, or if one has an element twice.
fn instances(query: &Query<'_>, firsts: &[VariableId]) -> Option<Vec<Factor>> {
    let mut instances = Vec::new();
    for factor in &query.model.ir().factors {
        query.plates.for_each_instance(factor, |_, elements| {
            if factor.child().is_some_and(|child| query.is_set((child, elements[elements.len() - 1]))) {
                return;
            }
            let scope = factor.scope.iter().zip(elements).map(|(&variable, element)| firsts[variable] + element);
            instances.push(Factor::single(factor.role, scope.collect(), factor.selectors, factor.slot));
        });
    }
    let has_repeat = |factor: &Factor| (1..factor.scope.len()).any(|at| factor.scope[..at].contains(&factor.scope[at]));
    (!instances.is_empty() && !instances.iter().any(has_repeat)).then_some(instances)
}

/// What is known of one element. One that is set has become a given.
fn column_of(query: &Query<'_>, at @ (variable, element): Element) -> Option<Arc<Column>> {
    let column = if let Some(state) = query.state(variable, element) {
        Column { states: vec![state as u32], ..Column::default() }
    } else if query.is_discrete(variable) {
        Column { shape: vec![query.card(variable)], weights: query.weights(at)?.to_vec(), ..Column::default() }
    } else {
        Column {
            shape: vec![query.width(variable)],
            reals: query.reals(variable, element).to_vec(),
            ..Column::default()
        }
    };
    Some(column.sealed())
}
