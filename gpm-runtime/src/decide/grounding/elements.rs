//! Grounding a model with plates, reals or computed values. Each element is a node.

use gpm_core::family::entries;
use gpm_core::ir::{Factor, FactorId, Index, VariableId};
use gpm_core::plates::constants;
use gpm_core::wording::{Many, OverBudget};

use super::numbering::NodeNumbering;
use super::{Clause, ClauseSource, ElementModel, Extra, Grounded, Knowledge, Sight, Weighing, weighed_decision};
use crate::Error;
use crate::decide::potential::{NodeId, Potential};
use crate::evidence::{Case, Column, Findings, GAP};
use crate::infer::Distribution;
use crate::infer::exact::ancestral::Lineage;
use crate::infer::query::{Element, FactorInstance, FactorView, Query, Run, Scratch, TableAxes, plate_lengths};
use crate::network::Network;
use crate::network::agenda::check_utilities;

/// About what each element, and each instance of a factor, takes until the diagram is solved.
const BYTES_PER_ITEM: f64 = 400.0;

enum ElementPlace {
    Instance(FactorInstance),
    /// A likelihood, or the known coordinates of a vector.
    Finding(Element),
}

struct ElementTables<'a> {
    /// With each open decision in its first state, on which nothing in the background depends.
    query: &'a Query<'a>,
    numbering: &'a NodeNumbering,
    knowledge: &'a [Knowledge],
}

pub fn ground(
    network: &Network,
    arrows: &[Factor],
    utilities: &Distribution,
    seen: Findings<'_>,
    extra: Extra<'_>,
) -> Result<Grounded, Error> {
    network.schema().check_owns(seen.schema, "evidence")?;
    if network.model().ir().has_irregular_plates() || utilities.model.ir().has_irregular_plates() {
        return Err(Error::unsupported("`decide` takes no ragged plate, and no index that is a variable"));
    }
    let seen = seen.to_case()?;
    let lengths = plate_lengths(network.model(), &seen)?;
    check_size(network, utilities, &lengths)?;
    let numbering = NodeNumbering::new(network, lengths);
    let filled = with_decisions_set(&seen, &numbering)?;
    let query = &Query::new(network.distribution(), &filled)?;
    Lineage::check_all(query)?;

    let knowledge_of = |at @ (variable, element): Element| {
        let is_open = || seen.columns[variable].as_ref().is_none_or(|column| column.states[element] == GAP);
        match query.has_gap(at) || (network.schema().model.variables[variable].is_decision && is_open()) {
            true => Knowledge::Hidden,
            false => Knowledge::State(query.state(variable, element).unwrap_or(0)),
        }
    };
    let knowledge: Vec<_> = query.all_elements().map(knowledge_of).collect();
    let source = ElementTables { query, numbering: &numbering, knowledge: &knowledge };
    let mut unrolled = ElementModel {
        cards: query.all_elements().map(|(variable, _)| query.card(variable)).collect(),
        knowledge: knowledge.clone(),
        conditionals: knowledge.iter().map(|_| None).collect(),
        weights: Vec::new(),
        sights: source.sights(arrows),
        utilities: source.utilities(&Query::new(utilities, &filled)?)?,
    };
    source.add_clauses(&mut unrolled);
    unrolled.finish(&source, numbering.clone(), extra)
}

fn check_size(network: &Network, utilities: &Distribution, lengths: &[usize]) -> Result<(), Error> {
    let model = network.model().ir();
    let variables = model.variables.iter().map(|variable| &variable.axes);
    let factors = model.factors.iter().chain(&utilities.model.ir().factors).map(|factor| &factor.repeat.axes);
    let count = |axes: &gpm_core::List<usize>| axes.iter().map(|&axis| lengths[axis] as f64).product::<f64>();
    let items: f64 = variables.chain(factors).map(count).sum();
    let excess = OverBudget { bytes: BYTES_PER_ITEM * items, budget: network.distribution().budget };
    if excess.bytes > excess.budget as f64 {
        let items = Many(items);
        return Err(Error::too_large(format!("`decide` would list {items} elements and factors, which take {excess}")));
    }
    Ok(())
}

/// The same case with each open decision in its first state.
fn with_decisions_set(seen: &Case, numbering: &NodeNumbering) -> Result<Case, Error> {
    let mut filled = seen.clone();
    let variables = numbering.network.schema().model.variables.iter().enumerate();
    for (id, decision) in variables.filter(|(_, variable)| variable.is_decision) {
        let shape = numbering.shape(id);
        let states = match seen.columns[id].as_deref() {
            None => vec![0; entries(&shape)],
            Some(column) if !column.weights.is_empty() => return Err(weighed_decision(&decision.name)),
            Some(column) => column.states.iter().map(|&state| if state == GAP { 0 } else { state }).collect(),
        };
        filled.columns[id] = Some(Column { shape, states, ..Column::default() }.sealed());
    }
    Ok(filled)
}

impl ElementTables<'_> {
    /// The hidden nodes of an instance, each once, and which of those each of its variables is.
    fn axes(&self, scope: &[VariableId], elements: &[usize]) -> TableAxes<NodeId> {
        let nodes = scope.iter().zip(elements).map(|(&variable, &element)| self.numbering.node((variable, element)));
        TableAxes::of(nodes.map(|node| (self.knowledge[node] == Knowledge::Hidden).then_some(node)))
    }

    fn instances(query: &Query<'_>, factor: FactorId) -> Vec<FactorInstance> {
        let mut instances = Vec::new();
        query.plates.for_each_instance(&query.model.ir().factors[factor], |at, elements| {
            instances.push(FactorInstance { factor, at: at.to_vec(), elements: elements.to_vec() });
        });
        instances
    }

    fn add_clauses(&self, unrolled: &mut ElementModel<ElementPlace>) {
        let query = self.query;
        for factor in 0..query.model.factors.len() {
            for instance in Self::instances(query, factor) {
                let scope = self.axes(query.scope(factor), &instance.elements).hidden;
                let child = query.child(factor).zip(instance.elements.last().copied());
                let clause = Clause { scope, place: ElementPlace::Instance(instance) };
                let node = child.map(|child| self.numbering.node(child));
                match node {
                    _ if child.is_some_and(|child| query.is_set(child)) => {}
                    Some(node) if self.knowledge[node] == Knowledge::Hidden => {
                        unrolled.conditionals[node] = Some(clause)
                    }
                    finding => unrolled.weights.push(Weighing { clause, finding }),
                }
            }
        }
        for element in query.all_elements().filter(|&element| query.has_gap(element) && !query.is_blank(element)) {
            let is_uniform =
                query.weights(element).is_some_and(|weights| weights.iter().all(|&weight| weight == weights[0]));
            if !(query.is_discrete(element.0) && is_uniform) {
                let node = self.numbering.node(element);
                let clause = Clause { scope: vec![node], place: ElementPlace::Finding(element) };
                unrolled.weights.push(Weighing { clause, finding: Some(node) });
            }
        }
    }

    /// Each element takes the arrow that names it by the most constants.
    fn sights(&self, arrows: &[Factor]) -> Vec<Sight> {
        let query = self.query;
        let own_indices = |arrow: &'_ Factor| arrow.repeat.access(arrow.scope.len() - 1).to_vec();
        let mut at = vec![0; query.plates.lengths.len()];
        let mut sights = Vec::new();
        for statements in arrows.chunk_by(|a, b| a.child() == b.child()) {
            let decision = statements[0].scope[statements[0].scope.len() - 1];
            for element in 0..query.elements(decision) {
                let indices = query.indices((decision, element));
                query.axes(decision).iter().zip(&indices).for_each(|(&axis, &index)| at[axis] = index);
                let is_named = |arrow: &&Factor| {
                    let mut pairs = own_indices(arrow).into_iter().zip(&indices);
                    pairs.all(|(written, &index)| !matches!(written, Index::At(other) if other != index))
                };
                let arrow =
                    statements.iter().filter(is_named).max_by_key(|arrow| constants(&own_indices(arrow)).count());
                let arrow = arrow.expect("one arrow covers every element");
                let parent = |position: usize| {
                    let variable = arrow.scope[position];
                    let element = query.plates.element(query.axes(variable), arrow.repeat.access(position), &at)?;
                    Some(self.numbering.node((variable, element)))
                };
                let parents = (0..arrow.scope.len() - 1).map(parent).collect();
                sights.push(Sight { decision: self.numbering.node((decision, element)), parents });
            }
        }
        sights
    }

    /// The logarithms of an instance, over its hidden nodes.
    fn read(&self, query: &Query<'_>, instance: &FactorInstance) -> Result<Potential, Error> {
        let FactorInstance { factor, ref at, ref elements } = *instance;
        query.model.check_tables_fit_among(|other| other == factor)?;
        let TableAxes { hidden, axes } = self.axes(query.scope(factor), elements);
        let cards: Vec<_> = hidden.iter().map(|&node| query.card(self.numbering.element(node).0)).collect();
        let view = FactorView::new(query, factor, &axes, &cards);
        let mut values = vec![0.0; view.entries];
        view.ln_tables(query, Run { at, elements, skip: 0, count: 1 }, &mut values, &mut Scratch::default())?;
        Ok(Potential { scope: hidden, values })
    }

    fn utilities(&self, query: &Query<'_>) -> Result<Vec<Potential>, Error> {
        let mut tables = Vec::new();
        for factor in 0..query.model.factors.len() {
            for instance in Self::instances(query, factor) {
                let mut table = self.read(query, &instance)?;
                let family = query.model.slot_of(factor).layout.family;
                table.values.iter_mut().for_each(|value| *value = family.utility(*value));
                check_utilities(query.model, factor, &table.values)?;
                tables.push(table);
            }
        }
        Ok(tables)
    }
}

impl ClauseSource for ElementTables<'_> {
    type Place = ElementPlace;

    fn table(&self, clause: &Clause<ElementPlace>) -> Result<Vec<f64>, Error> {
        Ok(self.ln_table(clause)?.into_iter().map(f64::exp).collect())
    }

    fn ln_table(&self, clause: &Clause<ElementPlace>) -> Result<Vec<f64>, Error> {
        Ok(match &clause.place {
            ElementPlace::Instance(instance) => self.read(self.query, instance)?.values,
            ElementPlace::Finding(element) => {
                self.query.weights(*element).unwrap_or_default().iter().map(|weight| weight.ln()).collect()
            }
        })
    }

    fn joint(&self, nodes: &[NodeId]) -> Result<Vec<f64>, Error> {
        let asked: Vec<_> = nodes.iter().map(|&node| self.numbering.asked(node)).collect();
        Ok(self.query.distribution.joint_of_case(self.query.case, &asked)?.values().to_vec())
    }
}
