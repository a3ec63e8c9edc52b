//! A diagram while it is being solved: arrows that do not matter are cut, and solved decisions give way to their value.

use std::borrow::Cow;

use super::diagram::{ActionValues, DecisionRule, DiagramNode, InfluenceDiagram};
use super::expectation::Valuation;
use super::meter::{Meter, OutOfReach};
use super::potential::{NodeId, Potential};

const NO_LINK: usize = usize::MAX;

/// The utilities are vertices too, after the diagram's nodes.
#[derive(Clone)]
pub enum Vertex<'a> {
    Removed,
    Chance(Cow<'a, Potential>),
    Decision(Cow<'a, [NodeId]>),
    Utility(Cow<'a, Potential>),
}

/// One arrow, in the list of those out of a vertex.
#[derive(Clone, Copy)]
struct ArrowLink {
    child: NodeId,
    next: usize,
}

/// What a walk has noted at a vertex.
#[derive(Clone, Copy, Default, PartialEq)]
struct Marks {
    is_observed: bool,
    is_visited: bool,
    went_up: bool,
    went_down: bool,
}

/// What the expectation of some utilities depends on.
#[derive(Default)]
pub struct Requisite {
    /// The vertices whose tables or policies matter.
    pub tables: Vec<NodeId>,
    /// Those of the decision's parents whose states matter.
    pub observations: Vec<NodeId>,
}

#[derive(Clone)]
pub struct ReducedDiagram<'a> {
    pub vertices: Vec<Vertex<'a>>,
    /// For each vertex, the first of its `links`. Arrows that have been cut are still listed.
    first_links: Vec<usize>,
    links: Vec<ArrowLink>,
    /// All clear between walks, so that a walk costs only what it visits.
    marks: Vec<Marks>,
}

impl<'a> ReducedDiagram<'a> {
    pub fn new(diagram: &'a InfluenceDiagram) -> Self {
        let nodes = diagram.nodes.iter().map(|node| match node {
            DiagramNode::Absent => Vertex::Removed,
            DiagramNode::Chance(table) => Vertex::Chance(Cow::Borrowed(table)),
            DiagramNode::Decision(sees) => Vertex::Decision(Cow::Borrowed(sees)),
        });
        // Each decision may leave a utility behind.
        let room = diagram.nodes.len() + diagram.utilities.len() + diagram.decisions.len();
        let mut vertices = Vec::with_capacity(room);
        vertices.extend(nodes.chain(diagram.utilities.iter().map(|table| Vertex::Utility(Cow::Borrowed(table)))));
        let links = Vec::with_capacity(4 * room);
        let mut reduction =
            Self { vertices, first_links: vec![NO_LINK; room], links, marks: vec![Marks::default(); room] };
        (0..reduction.vertices.len()).for_each(|vertex| reduction.link(vertex));
        reduction
    }

    fn link(&mut self, child: NodeId) {
        for position in 0..self.parents(child).len() {
            let parent = self.parents(child)[position];
            self.links.push(ArrowLink { child, next: self.first_links[parent] });
            self.first_links[parent] = self.links.len() - 1;
        }
    }

    pub fn parents(&self, vertex: NodeId) -> &[NodeId] {
        match &self.vertices[vertex] {
            Vertex::Removed => &[],
            Vertex::Chance(table) => &table.scope[..table.scope.len() - 1],
            Vertex::Decision(sees) => sees,
            Vertex::Utility(table) => &table.scope,
        }
    }

    fn children(&self, vertex: NodeId) -> impl Iterator<Item = NodeId> {
        let links = std::iter::successors(self.links.get(self.first_links[vertex]), |link| self.links.get(link.next));
        links.map(|link| link.child).filter(move |&child| self.parents(child).contains(&vertex))
    }

    pub fn is_open(&self, vertex: NodeId) -> bool {
        matches!(self.vertices[vertex], Vertex::Decision(_))
    }

    pub fn is_utility(&self, vertex: NodeId) -> bool {
        matches!(self.vertices[vertex], Vertex::Utility(_))
    }

    pub fn utilities(&self) -> Vec<NodeId> {
        (0..self.vertices.len()).filter(|&vertex| self.is_utility(vertex)).collect()
    }

    pub fn add_utility(&mut self, table: Potential) {
        self.vertices.push(Vertex::Utility(Cow::Owned(table)));
        self.link(self.vertices.len() - 1);
    }

    /// Makes a decision a chance node that follows a rule.
    pub fn follow(&mut self, decision: NodeId, rule: &DecisionRule, meter: &mut Meter<'_>) -> Result<(), OutOfReach> {
        self.vertices[decision] = Vertex::Chance(Cow::Owned(rule.conditional(decision, meter)?));
        Ok(())
    }

    /// Undoes that.
    pub fn reopen(&mut self, decision: NodeId, parents: &'a [NodeId]) {
        self.vertices[decision] = Vertex::Decision(Cow::Borrowed(parents));
    }

    /// A vertex, and then all that comes after it.
    pub fn with_descendants(&mut self, vertex: NodeId) -> Vec<NodeId> {
        let mut marks = std::mem::take(&mut self.marks);
        let mut found = Vec::with_capacity(16);
        found.push(vertex);
        let mut done = 0;
        while let Some(&parent) = found.get(done) {
            done += 1;
            found.extend(self.children(parent).filter(|&child| !std::mem::replace(&mut marks[child].is_visited, true)));
        }
        found.iter().for_each(|&vertex| marks[vertex] = Marks::default());
        self.marks = marks;
        found
    }

    /// The utilities that a decision can change.
    pub fn utilities_after(&mut self, decision: NodeId) -> Vec<NodeId> {
        let mut utilities = self.with_descendants(decision);
        utilities.retain(|&vertex| self.is_utility(vertex));
        utilities
    }

    /// For E[utilities | a decision and its parents], or for their plain expectation, by Bayes-ball (Shachter, 1998).
    pub fn requisite(&mut self, utilities: &[NodeId], decision: Option<NodeId>) -> Requisite {
        struct BallVisit {
            vertex: NodeId,
            is_from_child: bool,
        }

        let mut marks = std::mem::take(&mut self.marks);
        let parents = decision.map_or(&[][..], |decision| self.parents(decision));
        parents.iter().chain(&decision).for_each(|&observed| marks[observed].is_observed = true);
        let mut visited = Vec::with_capacity(16);
        let mut visits = Vec::with_capacity(32);
        visits.extend(utilities.iter().map(|&vertex| BallVisit { vertex, is_from_child: true }));
        while let Some(BallVisit { vertex, is_from_child }) = visits.pop() {
            let mark = &mut marks[vertex];
            if !std::mem::replace(&mut mark.is_visited, true) {
                visited.push(vertex);
            }
            // A hidden vertex passes the ball on, and an observed one bounces it back to its parents.
            let goes_up = is_from_child != mark.is_observed;
            if goes_up && !std::mem::replace(&mut mark.went_up, true) {
                visits.extend(self.parents(vertex).iter().map(|&vertex| BallVisit { vertex, is_from_child: true }));
            }
            if !mark.is_observed && !std::mem::replace(&mut mark.went_down, true) {
                visits.extend(self.children(vertex).map(|vertex| BallVisit { vertex, is_from_child: false }));
            }
        }

        let observations = parents.iter().copied().filter(|&parent| marks[parent].is_visited).collect();
        parents.iter().chain(&decision).for_each(|&observed| marks[observed].is_observed = false);
        visited.retain(|&vertex| std::mem::take(&mut marks[vertex]).went_up && !self.is_utility(vertex));
        self.marks = marks;
        Requisite { tables: visited, observations }
    }

    /// The tables of some vertices. A decision that is still open takes each action with the same chance.
    pub fn valuation(&self, vertices: impl Iterator<Item = NodeId>, cards: &[usize]) -> Valuation<'_> {
        let mut valuation = Valuation::default();
        for vertex in vertices {
            match &self.vertices[vertex] {
                Vertex::Removed => {}
                Vertex::Chance(table) => valuation.probabilities.push(Cow::Borrowed(&**table)),
                Vertex::Utility(table) => valuation.utilities.push(Cow::Borrowed(&**table)),
                Vertex::Decision(_) => {
                    let values = vec![1.0 / cards[vertex] as f64; cards[vertex]];
                    valuation.probabilities.push(Cow::Owned(Potential { scope: vec![vertex], values }));
                }
            }
        }
        valuation
    }

    /// E[utilities | a decision and its parents], from the requisite `tables`.
    pub fn action_values(
        &self,
        decision: NodeId,
        utilities: &[NodeId],
        tables: &[NodeId],
        meter: &mut Meter<'_>,
    ) -> Result<ActionValues, OutOfReach> {
        let parents = self.parents(decision);
        let mut scope = [&[decision], parents].concat();
        meter.admit(&scope)?;
        let valuation = self.valuation(tables.iter().chain(utilities).copied(), meter.cards);
        let valuation = valuation.keeping(|node| scope.contains(&node), meter)?;
        // The sum is fastest in the order of its largest term.
        if let Some(largest) = valuation.utilities.iter().max_by_key(|table| table.values.len()) {
            scope[1..].sort_by_key(|&parent| largest.scope.iter().position(|&node| node == parent));
        }
        let utilities = valuation.total(scope, meter)?;
        let has_zero = |table: &Cow<'_, Potential>| table.values.contains(&0.0);
        let support = valuation.probabilities.into_iter().filter(has_zero).map(Cow::into_owned).collect();
        Ok(ActionValues { utilities, support })
    }

    /// The expected total utility, once no decision is open.
    pub fn expected_utility(&mut self, meter: &mut Meter<'_>) -> Result<f64, OutOfReach> {
        let utilities = self.utilities();
        let requisite = self.requisite(&utilities, None);
        let valuation = self.valuation(requisite.tables.into_iter().chain(utilities), meter.cards);
        let terms = valuation.keeping(|_| false, meter)?.utilities;
        Ok(terms.iter().fold(0.0, |total, term| total + term.values[0]))
    }
}
