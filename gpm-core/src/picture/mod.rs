//! Pictures of graphs, as DOT, Mermaid and SVG. Labels come from users, and stay text in each.

#[cfg(feature = "svg")]
mod boxes;
#[cfg(feature = "svg")]
mod geometry;
#[cfg(feature = "svg")]
mod layered;
mod plates;
#[cfg(feature = "svg")]
mod stress;
#[cfg(feature = "svg")]
mod svg;
mod text;
#[cfg(feature = "svg")]
pub mod tornado;

use crate::decisions::as_drawn;
use crate::factorization::potential_numbers;
use crate::graph::{Clusters, Graph};
use crate::ir::{Factor, Model, VariableId};
use crate::plates::is_start;

/// The fill of what is observed.
const SHADE: &str = "#cfd6df";
/// The red, green and blue of a tint of 1. Dark text can still be read on it.
const FULL_TINT: [u8; 3] = [0xf5, 0x92, 0x3e];

/// The most nodes that an SVG lays out.
pub const MOST_NODES: usize = 3000;
/// The most edges that an SVG lays out.
pub const MOST_EDGES: usize = 20_000;

/// What a node is drawn as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// A rounded box.
    Variable,
    /// A bullet beside its label.
    Given,
    /// A small square beside its label.
    Factor,
    /// A plain box: the variables that two clusters share.
    Separator,
    /// A box with square corners.
    Decision,
    /// A diamond.
    Utility,
}

impl Mark {
    /// Whether its node can be shaded, tinted and given bars.
    pub fn shows_beliefs(self) -> bool {
        matches!(self, Self::Variable | Self::Decision)
    }
}

/// One node.
#[derive(Debug, Clone)]
pub struct Node {
    /// Its text, which may have several lines.
    pub label: String,
    /// Its form.
    pub mark: Mark,
    /// The variables that it stands for.
    pub variables: Vec<VariableId>,
    /// Whether they are observed.
    pub shaded: bool,
    /// States and their probabilities.
    pub bars: Vec<(String, f64)>,
    /// How strongly it is coloured, from 0 to 1. This takes the place of the shade.
    pub tint: Option<f64>,
    /// Whether it has a heavy outline, as the variable that a question is about.
    pub bold: bool,
}

impl Node {
    /// The colour inside a variable's outline, if it has one.
    fn fill(&self) -> Option<String> {
        let Some(tint) = self.tint else { return self.shaded.then(|| SHADE.to_owned()) };
        let blend = |full: u8| (255.0 - tint.clamp(0.0, 1.0) * f64::from(255 - full)).round() as u8;
        let [red, green, blue] = FULL_TINT.map(blend);
        Some(format!("#{red:02x}{green:02x}{blue:02x}"))
    }
}

/// One edge.
#[derive(Debug, Clone)]
pub struct Edge {
    /// The upper end, where there are layers.
    pub from: usize,
    /// The other end.
    pub to: usize,
    /// Whether `to` gets an arrowhead.
    pub directed: bool,
    /// Its text. In a plate that says which elements it joins, unless they have the same indices.
    pub label: String,
}

impl Edge {
    fn new(from: usize, to: usize, directed: bool) -> Self {
        Self { from, to, directed, label: String::new() }
    }
}

/// A box around the nodes that some indices repeat.
#[derive(Debug, Clone)]
pub struct Plate {
    /// The indices.
    pub label: String,
    /// The nodes, in order.
    pub nodes: Vec<usize>,
}

/// A picture before layout.
#[derive(Debug, Clone, Default)]
pub struct Diagram {
    /// The nodes.
    pub nodes: Vec<Node>,
    /// The edges.
    pub edges: Vec<Edge>,
    /// The plates, largest first.
    pub plates: Vec<Plate>,
    /// Whether every edge can point downwards. If not, distances on the page follow those in the graph.
    pub layered: bool,
}

impl Diagram {
    fn add(&mut self, label: String, mark: Mark, variables: Vec<VariableId>) -> usize {
        self.nodes.push(Node { label, mark, variables, shaded: false, bars: Vec::new(), tint: None, bold: false });
        self.nodes.len() - 1
    }

    fn plates_of(&self, node: usize) -> Vec<usize> {
        (0..self.plates.len()).filter(|&plate| self.plates[plate].nodes.binary_search(&node).is_ok()).collect()
    }

    fn of_variables(model: &Model, layered: bool) -> Self {
        let mut diagram = Self { layered, ..Self::default() };
        for (id, variable) in model.variables.iter().enumerate() {
            let mark = match (variable.is_decision, variable.given) {
                (true, _) => Mark::Decision,
                (false, true) => Mark::Given,
                (false, false) => Mark::Variable,
            };
            diagram.add(plates::node_label(model, id), mark, vec![id]);
        }
        diagram
    }

    /// Arrows, and a line for each pair in a clique. `None` if those are too many to list.
    pub fn of_graph(model: &Model, graph: &Graph) -> Option<Self> {
        let mut diagram = Self::of_variables(model, graph.is_directed());
        diagram.plates = plates::plates(model, &[]);
        if !model.axes.is_empty() && *graph == Graph::of(model) {
            diagram.edges = plates::edges(model);
            return Some(diagram);
        }
        diagram.edges.extend(graph.arrows().map(|(from, to)| Edge::new(from, to, true)));
        diagram.edges.extend(graph.edges()?.into_iter().map(|(from, to)| Edge::new(from, to, false)));
        Some(diagram)
    }

    /// The same with the arrows into decisions, and with the utilities.
    pub fn of_decisions(model: &Model, arrows: &[Factor], utilities: &Model) -> Option<Self> {
        let drawn = as_drawn(model, arrows, utilities);
        let mut diagram = Self::of_graph(&drawn, &Graph::of(&drawn))?;
        for utility in &mut diagram.nodes[model.variables.len()..] {
            utility.mark = Mark::Utility;
            utility.variables.clear();
        }
        Some(diagram)
    }

    /// Whether an edge says what a decision sees. It is dashed.
    fn informs(&self, edge: &Edge) -> bool {
        edge.directed && self.nodes[edge.to].mark == Mark::Decision
    }

    /// The variables of a model without plates, joined by these edges.
    pub fn of_edges(model: &Model, mut edges: Vec<Edge>) -> Self {
        let mut arrows = Graph::new(vec![false; model.variables.len()]);
        edges.iter().filter(|edge| edge.directed).for_each(|edge| arrows.add_arrow(edge.from, edge.to));
        let order = arrows.topological_order();
        let mut ranks = vec![0; model.variables.len()];
        order.iter().enumerate().for_each(|(rank, &variable)| ranks[variable] = rank);
        // An undirected edge goes down the layers too.
        for edge in edges.iter_mut().filter(|edge| !edge.directed && ranks[edge.from] > ranks[edge.to]) {
            std::mem::swap(&mut edge.from, &mut edge.to);
        }
        Self { edges, ..Self::of_variables(model, order.len() == ranks.len()) }
    }

    /// A square for each factor, joined to its variables. A conditional points at its child. The starts of arrows are
    /// left out.
    pub fn of_factors(model: &Model) -> Self {
        let mut diagram = Self::of_variables(model, model.factors.iter().all(|factor| factor.child().is_some()));
        let numbers = potential_numbers(model);
        let factors: Vec<_> = model.factors.iter().filter(|factor| !is_start(factor)).collect();
        diagram.plates = plates::plates(model, &factors);
        for factor in factors {
            let label = if factor.child().is_some() { String::new() } else { format!("φ{}", numbers[factor.slot]) };
            let square = diagram.add(label, Mark::Factor, Vec::new());
            let member = |position: usize| (factor.scope[position], factor.repeat.access(position));
            let comes_again = |at: usize| {
                at < factor.selectors && (at + 1..factor.scope.len()).any(|later| member(later) == member(at))
            };
            for position in (0..factor.scope.len()).filter(|&position| !comes_again(position)) {
                let (variable, access) = member(position);
                let edge = match factor.child().is_some() && position + 1 == factor.scope.len() {
                    true => Edge::new(square, variable, true),
                    false => Edge::new(variable, square, false),
                };
                diagram.edges.push(Edge { label: plates::access_label(model, variable, access), ..edge });
            }
        }
        diagram
    }

    /// Clusters, with their separators between them.
    pub fn of_clusters(model: &Model, clusters: &Clusters) -> Self {
        let mut diagram = Self { layered: true, ..Self::default() };
        let mut add = |variables: Vec<VariableId>, mark| {
            let names: Vec<_> = variables.iter().map(|&variable| model.name_of(variable)).collect();
            let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
            let per_line = (22 / (longest + 2)).max(names.len().isqrt() / 2).max(1);
            let lines: Vec<_> = names.chunks(per_line).map(|line| line.join(", ")).collect();
            diagram.add(lines.join(",\n"), mark, variables)
        };
        clusters.members.iter().for_each(|members| _ = add(members.clone(), Mark::Variable));
        let edges = clusters.links.iter().flat_map(|&(upper, lower)| {
            let shared =
                clusters.members[lower].iter().copied().filter(|variable| clusters.members[upper].contains(variable));
            let separator = add(shared.collect(), Mark::Separator);
            [(upper, separator), (separator, lower)].map(|(from, to)| Edge::new(from, to, false))
        });
        diagram.edges = edges.collect();
        diagram
    }
}

/// The lines of a label. Control characters, which no format can show, become U+FFFD.
fn lines(label: &str) -> Vec<String> {
    let shown = |c: char| match c {
        '\t' => ' ',
        c if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    label.replace("\r\n", "\n").split(['\n', '\r']).map(|line| line.chars().map(shown).collect()).collect()
}
