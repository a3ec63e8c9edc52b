//! The twin network (Balke and Pearl, 1994), for any number of worlds.
//!
//! An element gets one node for each different set of parents that it has among the worlds, so only what an intervention
//! can change is copied. A parent whose value is known counts as that value, so a variable that was seen at 1 and one that
//! was set to 1 have the same children (Shpitser and Pearl's `make-cg`, 2007).

use foldhash::{HashMap, HashMapExt};
use gpm_core::Obstacle;

use super::nodes::{Making, Mechanism, TwinId, TwinNode, TwinNodes};
use super::scenario::{Scenario, WorldLayout, finding_of, is_given, values_of};
use crate::Error;
use crate::evidence::Column;
use crate::infer::query::{Element, FactorInstance, Query};

/// One world's evidence, or an event in that world.
pub struct WorldFindings<'a> {
    pub world: usize,
    pub query: Query<'a>,
}

pub struct Twin<'a> {
    pub scenarios: &'a [Scenario],
    /// Those of each world, and then any events.
    pub findings: &'a [WorldFindings<'a>],
    pub graph: &'a WorldLayout,
    pub nodes: TwinNodes,
    /// For each world and element: its node, or a constant if its value is known.
    pub values: Vec<Vec<TwinId>>,
    /// The cliques, with the nodes themselves as `parents`.
    pub cliques: Vec<Mechanism>,
    /// ln of the weight that merging the findings of each node left out. It is -∞ if two of them differ.
    pub ln_merged: f64,
}

/// Where a world takes an element's value from.
enum Provider {
    Constant(Box<Column>),
    World(usize),
    Mechanism,
}

/// Adds a finding to what is known already. Gives the weight that the result no longer shows: 0 if the two cannot both
/// hold, or a likelihood's weight of the state that replaces it.
fn merge(known: &mut Column, finding: &Column) -> f64 {
    if known.weights.is_empty() {
        known.weights.clone_from(&finding.weights);
    } else {
        known.weights.iter_mut().zip(&finding.weights).for_each(|(weight, other)| *weight *= other);
    }
    if let Some(&state) = known.states.first().or(finding.states.first()) {
        let weight = known.weights.get(state as usize).copied().unwrap_or(1.0);
        *known = Column { states: vec![state], ..Column::default() };
        return if finding.states.iter().all(|&other| other == state) { weight } else { 0.0 };
    }
    let mut agrees = known.weights.is_empty() || known.weights.iter().any(|&weight| weight > 0.0);
    for (real, &other) in known.reals.iter_mut().zip(&finding.reals).filter(|(_, other)| !other.is_nan()) {
        agrees &= real.is_nan() || *real == other;
        *real = other;
    }
    f64::from(agrees)
}

impl<'a> Twin<'a> {
    pub fn new(
        scenarios: &'a [Scenario],
        findings: &'a [WorldFindings<'a>],
        graph: &'a WorldLayout,
    ) -> Result<Self, Error> {
        let values = vec![vec![TwinId::MAX; graph.elements.len()]; scenarios.len()];
        let mut twin = Self {
            scenarios,
            findings,
            graph,
            nodes: TwinNodes::default(),
            values,
            cliques: Vec::new(),
            ln_merged: 0.0,
        };
        let borrowed = twin.borrowed_elements()?;
        let mut own_nodes = vec![Vec::new(); graph.elements.len()];
        for &number in &graph.order {
            own_nodes[number] = twin.add_element(number, &borrowed)?;
        }
        for instance in &graph.cliques {
            twin.add_clique(instance, &own_nodes)?;
        }
        Ok(twin)
    }

    pub fn actual(&self) -> &'a Query<'a> {
        &self.findings[0].query
    }

    /// For a world and an element, the world whose value it takes.
    fn borrowed_elements(&self) -> Result<HashMap<(usize, Element), usize>, Error> {
        let mut borrowed = HashMap::new();
        for (world, scenario) in self.scenarios.iter().enumerate() {
            for &((variable, ref indices), source) in &scenario.borrowed {
                let elements = match indices.is_empty() {
                    true => (0..self.actual().elements(variable)).map(|element| (variable, element)).collect(),
                    false => vec![self.actual().element_at(variable, indices)?],
                };
                for element in elements {
                    if borrowed.insert((world, element), source).is_some() || self.findings[world].query.is_set(element)
                    {
                        let name = self.actual().name(element);
                        return Err(Error::repeated(format!("`{name}` is set twice in the world `{}`", scenario.name)));
                    }
                }
            }
        }
        Ok(borrowed)
    }

    /// What was set in the actual world stays set in the others, unless they set it themselves.
    fn provider(&self, world: usize, element: Element, source: Option<usize>) -> Provider {
        let query = &self.findings[world].query;
        let constant = |query| Provider::Constant(Box::new(finding_of(query, element).expect("it has a value")));
        match source {
            _ if is_given(query, element) || query.is_set(element) => constant(query),
            Some(source) => Provider::World(source),
            None if self.actual().is_set(element) => constant(self.actual()),
            None => Provider::Mechanism,
        }
    }

    pub fn node(&self, element: Element, world: usize, making: Making) -> TwinNode {
        let kind = self.actual().model.ir().variables[element.0].kind.clone();
        TwinNode { element, world, kind, making, finding: None }
    }

    /// One of an element's `constants`, which is added if none has this value.
    fn constant(&mut self, constants: &mut Vec<TwinId>, element: Element, world: usize, value: Column) -> TwinId {
        let known = constants.iter().find(|&&constant| self.nodes.all[constant].finding.as_ref() == Some(&value));
        known.copied().unwrap_or_else(|| {
            let node = TwinNode { finding: Some(value), ..self.node(element, world, Making::Constant) };
            *constants.push_mut(self.nodes.add(node))
        })
    }

    /// Gives the element's own node in each world.
    fn add_element(
        &mut self,
        number: usize,
        borrowed: &HashMap<(usize, Element), usize>,
    ) -> Result<Vec<TwinId>, Error> {
        let element = self.graph.elements[number];
        let worlds = 0..self.scenarios.len();
        let provider = |world| self.provider(world, element, borrowed.get(&(world, element)).copied());
        let providers: Vec<_> = worlds.clone().map(provider).collect();
        let free: Vec<_> = worlds.filter(|&world| matches!(providers[world], Provider::Mechanism)).collect();
        let mut made = match &self.graph.conditionals[number] {
            _ if free.is_empty() => Vec::new(),
            Some(instance) => self.add_conditional(element, instance, &free)?,
            None => vec![self.nodes.add(self.node(element, free[0], Making::Background)); free.len()],
        }
        .into_iter();

        let mut constants = Vec::new();
        let mut own_nodes = Vec::new();
        for (world, provider) in providers.into_iter().enumerate() {
            own_nodes.push(match provider {
                Provider::Constant(value) => self.constant(&mut constants, element, world, *value),
                Provider::World(source) => own_nodes[source],
                Provider::Mechanism => made.next().expect("each such world has a node"),
            });
        }
        for WorldFindings { world, query } in self.findings {
            let Some(finding) = finding_of(query, element).filter(|_| !is_given(query, element)) else { continue };
            match &mut self.nodes.all[own_nodes[*world]].finding {
                Some(known) => self.ln_merged += merge(known, &finding).ln(),
                unknown => *unknown = Some(finding),
            }
        }
        for (world, &own) in own_nodes.iter().enumerate() {
            let node = &self.nodes.all[own];
            let fixed = node.fixed_state().map(|state| Column { states: vec![state as u32], ..Column::default() });
            let is_whole = |seen: &Column| seen.weights.is_empty() && !seen.reals.iter().any(|real| real.is_nan());
            let value = node.finding.clone().filter(is_whole).or(fixed);
            self.values[world][number] =
                value.map_or(own, |value| self.constant(&mut constants, element, world, value));
        }
        Ok(own_nodes)
    }

    /// Gives the element's node in each of the `worlds`.
    fn add_conditional(
        &mut self,
        element: Element,
        instance: &FactorInstance,
        worlds: &[usize],
    ) -> Result<Vec<TwinId>, Error> {
        let model = self.actual().model.ir();
        let factor = &model.factors[instance.factor];
        let mut scope = self.graph.scope(self.actual(), instance);
        scope.pop();
        self.check_distinct(instance, &scope[factor.selectors..])?;
        let (givens, parents) = scope.split_at(factor.selectors);
        let mut mechanisms = Vec::new();
        for &world in worlds {
            let has_same_givens =
                |other: &usize| givens.iter().all(|&given| self.values[*other][given] == self.values[world][given]);
            let givens = (0..world).find(has_same_givens).unwrap_or(world);
            let parents = parents.iter().map(|&parent| self.values[world][parent]).collect();
            let values = values_of(&self.findings[world].query, instance)?;
            mechanisms.push(Mechanism::new(model.family_of(factor), factor.slot, parents, values, givens));
        }
        if mechanisms[0].family.is_noisy() && !mechanisms.iter().all(|other| other.is_same_as(&mechanisms[0])) {
            return self.add_noisy(element, worlds, &mechanisms);
        }
        self.add_copies(element, worlds, mechanisms)
    }

    /// A node for each of the `worlds`, shared where their mechanisms are the same.
    pub fn add_copies(
        &mut self,
        element: Element,
        worlds: &[usize],
        mechanisms: Vec<Mechanism>,
    ) -> Result<Vec<TwinId>, Error> {
        let mut copies: Vec<TwinId> = Vec::new();
        let mut of_worlds = Vec::new();
        for (&world, mechanism) in worlds.iter().zip(mechanisms) {
            let mechanism = self.nodes.simplified(mechanism);
            let is_same =
                |copy: &TwinId| self.nodes.all[*copy].mechanism().is_some_and(|other| other.is_same_as(&mechanism));
            of_worlds.push(match copies.iter().copied().find(is_same) {
                Some(copy) => copy,
                None => {
                    self.nodes.reserve(mechanism.values.len())?;
                    *copies.push_mut(self.nodes.add(self.node(element, world, Making::Equation(mechanism))))
                }
            });
        }
        if copies.len() > 1 {
            self.nodes.copies.push(copies);
        }
        Ok(of_worlds)
    }

    /// A short ring can put one element in two places of a factor.
    fn check_distinct(&self, instance: &FactorInstance, scope: &[usize]) -> Result<(), Error> {
        if scope.iter().collect::<std::collections::BTreeSet<_>>().len() == scope.len() {
            return Ok(());
        }
        let statement = self.actual().model.statement(instance.factor);
        Err(Error::unsupported(format!(
            "`{statement}` names one element twice at these lengths, which a counterfactual does not serve"
        )))
    }

    /// Cliques are background, and so must be the same in every world.
    fn add_clique(&mut self, instance: &FactorInstance, own_nodes: &[Vec<TwinId>]) -> Result<(), Error> {
        let query = self.actual();
        let factor = &query.model.ir().factors[instance.factor];
        let scope = self.graph.scope(query, instance);
        if let Some(&changed) =
            scope.iter().find(|&&member| own_nodes[member].iter().any(|&node| node != own_nodes[member][0]))
        {
            let name = query.name(self.graph.elements[changed]);
            let reason = format!(
                "this counterfactual is not fixed by the model: `{name}` differs between the worlds, and `{}` does not say \
                 what it causes. Write arrows in place of the clique",
                query.model.statement(instance.factor),
            );
            return Err(Error::not_identifiable(Obstacle::Mechanism, vec![name.into()].into(), reason));
        }
        self.check_distinct(instance, &scope[factor.selectors..])?;
        let members = scope[factor.selectors..].iter().map(|&member| own_nodes[member][0]).collect();
        let values = values_of(query, instance)?;
        self.nodes.reserve(values.len())?;
        self.cliques.push(Mechanism::new(query.model.ir().family_of(factor), factor.slot, members, values, 0));
        Ok(())
    }
}
