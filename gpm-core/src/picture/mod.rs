//! Pictures of graphs, as DOT, Mermaid and SVG. Labels come from users, and stay text in each.

mod geometry;
mod layered;
mod stress;
mod svg;
mod text;

use crate::factorization::potential_numbers;
use crate::graph::{Clusters, Graph};
use crate::ir::{Model, VariableId};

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
}

/// One edge.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    /// The upper end, where there are layers.
    pub from: usize,
    /// The other end.
    pub to: usize,
    /// Whether `to` gets an arrowhead.
    pub directed: bool,
}

/// A picture before layout.
#[derive(Debug, Clone, Default)]
pub struct Diagram {
    /// The nodes.
    pub nodes: Vec<Node>,
    /// The edges.
    pub edges: Vec<Edge>,
    /// Whether every edge can point downwards. If not, distances on the page follow those in the graph.
    pub layered: bool,
}

impl Diagram {
    fn add(&mut self, label: String, mark: Mark, variables: Vec<VariableId>) -> usize {
        self.nodes.push(Node { label, mark, variables, shaded: false, bars: Vec::new() });
        self.nodes.len() - 1
    }

    fn of_variables(model: &Model, layered: bool) -> Self {
        let mut diagram = Self { layered, ..Self::default() };
        for (id, variable) in model.variables.iter().enumerate() {
            diagram.add(variable.name.to_string(), if variable.given { Mark::Given } else { Mark::Variable }, vec![id]);
        }
        diagram
    }

    /// Arrows, and a line for each pair in a clique. `None` if those are too many to list.
    pub fn of_graph(model: &Model, graph: &Graph) -> Option<Self> {
        let mut diagram = Self::of_variables(model, graph.is_directed());
        diagram.edges.extend(graph.arrows().map(|(from, to)| Edge { from, to, directed: true }));
        diagram.edges.extend(graph.edges()?.into_iter().map(|(from, to)| Edge { from, to, directed: false }));
        Some(diagram)
    }

    /// A square for each factor, joined to its variables. A conditional points at its child.
    pub fn of_factors(model: &Model) -> Self {
        let mut diagram = Self::of_variables(model, model.factors.iter().all(|factor| factor.child().is_some()));
        let numbers = potential_numbers(model);
        for factor in &model.factors {
            let label = if factor.child().is_some() { String::new() } else { format!("φ{}", numbers[factor.slot]) };
            let square = diagram.add(label, Mark::Factor, Vec::new());
            diagram.edges.extend(factor.scope.iter().map(|&variable| match factor.child() == Some(variable) {
                true => Edge { from: square, to: variable, directed: true },
                false => Edge { from: variable, to: square, directed: false },
            }));
        }
        diagram
    }

    /// Clusters, with their separators between them.
    pub fn of_clusters(model: &Model, clusters: &Clusters) -> Self {
        let mut diagram = Self { layered: true, ..Self::default() };
        let mut add = |variables: Vec<VariableId>, mark| {
            let names: Vec<_> = variables.iter().map(|&variable| model.name_of(variable)).collect();
            let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
            let lines: Vec<_> = names
                .chunks((22 / (longest + 2)).max(names.len().isqrt() / 2).max(1))
                .map(|line| line.join(", "))
                .collect();
            diagram.add(lines.join(",\n"), mark, variables)
        };
        clusters.members.iter().for_each(|members| _ = add(members.clone(), Mark::Variable));
        let edges = clusters.links.iter().flat_map(|&(upper, lower)| {
            let shared =
                clusters.members[lower].iter().copied().filter(|variable| clusters.members[upper].contains(variable));
            let separator = add(shared.collect(), Mark::Separator);
            [(upper, separator), (separator, lower)].map(|(from, to)| Edge { from, to, directed: false })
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
