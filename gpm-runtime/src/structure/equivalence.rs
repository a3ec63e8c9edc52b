//! The DAGs that no data can tell apart, and how far two such classes are from each other.

use std::fmt;

use gpm_core::ir::VariableId;
use gpm_core::picture::{Diagram, Edge};

use super::pdag::Pdag;
use super::{Graph, Picture};
use crate::Error;
use crate::plain::SchemaRef;

/// All the DAGs that imply the same independencies as one. They share its [`arrows`](Self::arrows), and each of its
/// [`edges`](Self::edges) points one way in some and the other way in others.
///
/// ```
/// let graph = gpm::Graph::directed(&["a", "b", "c", "d"], &[("a", "b"), ("b", "d"), ("c", "d")])?;
/// assert_eq!(graph.equivalence_class()?.to_string(), "b -> d, c -> d, a -- b");
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias("CPDAG", "essential graph", "pattern"))]
pub struct EquivalenceClass {
    schema: SchemaRef,
    graph: Pdag,
}

/// The pairs of variables that two [`EquivalenceClass`]es join differently. `Display` lists them.
#[derive(Debug, Clone)]
#[doc(alias("SHD", "structural Hamming distance"))]
pub struct GraphDistance {
    schema: SchemaRef,
    /// The links of the class that was measured, and those that it lacks.
    links: Vec<(ClassLink, Agreement)>,
}

/// An arrow, or an undirected edge from the earlier variable.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ClassLink {
    pub from: VariableId,
    pub to: VariableId,
    pub is_directed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Agreement {
    Same,
    Missing,
    Extra,
    Turned,
}

impl Agreement {
    fn label(self) -> &'static str {
        match self {
            Self::Same => "",
            Self::Missing => "missing",
            Self::Extra => "extra",
            Self::Turned => "turned",
        }
    }
}

impl ClassLink {
    fn ends(self, schema: &SchemaRef) -> (&str, &str) {
        (schema.model.name_of(self.from), schema.model.name_of(self.to))
    }

    pub(crate) fn text(self, schema: &SchemaRef) -> String {
        let (from, to) = self.ends(schema);
        format!("{from} {} {to}", if self.is_directed { "->" } else { "--" })
    }
}

/// A picture of the variables, with a label on each link.
pub(crate) fn picture_of(schema: &SchemaRef, links: impl Iterator<Item = (ClassLink, String)>) -> Picture {
    let edge =
        |(link, label): (ClassLink, String)| Edge { from: link.from, to: link.to, directed: link.is_directed, label };
    Picture::new(schema, Diagram::of_edges(&schema.model, links.map(edge).collect()))
}

impl Graph {
    pub(crate) fn check_is_dag(&self, question: &str) -> Result<(), Error> {
        self.check_unrolled(question)?;
        if self.core.is_directed() && !self.schema.model.variables.iter().any(|variable| variable.given) {
            return Ok(());
        }
        Err(Error::unsupported(format!("{question} is for graphs of arrows, without cliques or givens")))
    }

    /// Which of its arrows every DAG with the same independencies shares.
    ///
    /// # Errors
    /// Unless it is a DAG without givens or plates.
    pub fn equivalence_class(&self) -> Result<EquivalenceClass, Error> {
        self.check_is_dag("an equivalence class").map(|()| self.class_knowing(|_, _| false))
    }

    /// The class of the DAGs that also share the arrows that are `known`.
    pub(crate) fn class_knowing(&self, is_known: impl Fn(VariableId, VariableId) -> bool) -> EquivalenceClass {
        EquivalenceClass { schema: self.schema.clone(), graph: Pdag::class_of(&self.core, is_known) }
    }

    /// How its equivalence class differs from that of a `reference`, so that an arrow which no data could orient does not count.
    ///
    /// # Errors
    /// Unless both are DAGs without givens or plates, over the same names.
    pub fn distance(&self, reference: &Self) -> Result<GraphDistance, Error> {
        self.equivalence_class()?.distance(&reference.equivalence_class()?)
    }
}

impl EquivalenceClass {
    /// The arrows, and then the edges.
    pub(crate) fn links(&self) -> impl Iterator<Item = ClassLink> {
        let arrows = self.graph.parents.iter().enumerate();
        let arrows =
            arrows.flat_map(|(to, parents)| parents.iter().map(move |&from| ClassLink { from, to, is_directed: true }));
        let edges = self.graph.neighbours.iter().enumerate();
        arrows.chain(
            edges.flat_map(|(from, others)| {
                others.range(from..).map(move |&to| ClassLink { from, to, is_directed: false })
            }),
        )
    }

    /// The arrows that the data can orient, as (parent, child).
    pub fn arrows(&self) -> Vec<(&str, &str)> {
        self.links().filter(|link| link.is_directed).map(|link| link.ends(&self.schema)).collect()
    }

    /// The pairs whose arrow could point either way.
    pub fn edges(&self) -> Vec<(&str, &str)> {
        self.links().filter(|link| !link.is_directed).map(|link| link.ends(&self.schema)).collect()
    }

    /// A picture, in which the edges have no heads.
    pub fn picture(&self) -> Picture {
        picture_of(&self.schema, self.links().map(|link| (link, String::new())))
    }

    /// For each variable, the other's of that name.
    fn positions_in(&self, other: &Self) -> Result<Vec<VariableId>, Error> {
        self.schema.model.variables.iter().map(|variable| other.schema.find(&variable.name)).collect()
    }

    /// The pairs that this joins otherwise than a `reference` does.
    ///
    /// # Errors
    /// Unless both are over the same names.
    pub fn distance(&self, reference: &Self) -> Result<GraphDistance, Error> {
        let there = self.positions_in(reference)?;
        let here = reference.positions_in(self)?;
        let compare = |link: ClassLink| {
            let (from, to) = (there[link.from], there[link.to]);
            let alike = if link.is_directed { &reference.graph.parents } else { &reference.graph.neighbours };
            let unlike = if reference.graph.joins(from, to) { Agreement::Turned } else { Agreement::Extra };
            (link, if alike[to].contains(&from) { Agreement::Same } else { unlike })
        };
        let theirs = reference.links().map(|link| ClassLink { from: here[link.from], to: here[link.to], ..link });
        let missing =
            theirs.filter(|link| !self.graph.joins(link.from, link.to)).map(|link| (link, Agreement::Missing));
        Ok(GraphDistance { schema: self.schema.clone(), links: self.links().map(compare).chain(missing).collect() })
    }
}

impl GraphDistance {
    fn pairs(&self, wanted: Agreement) -> Vec<(&str, &str)> {
        self.links.iter().filter(|link| link.1 == wanted).map(|(link, _)| link.ends(&self.schema)).collect()
    }

    /// The structural Hamming distance: how many pairs are missing, extra or turned.
    pub fn total(&self) -> usize {
        self.links.iter().filter(|link| link.1 != Agreement::Same).count()
    }

    /// The pairs that only the reference joins.
    pub fn missing(&self) -> Vec<(&str, &str)> {
        self.pairs(Agreement::Missing)
    }

    /// The pairs that the reference does not join.
    pub fn extra(&self) -> Vec<(&str, &str)> {
        self.pairs(Agreement::Extra)
    }

    /// The pairs that both join, but by opposite arrows, or by an arrow and an edge.
    pub fn turned(&self) -> Vec<(&str, &str)> {
        self.pairs(Agreement::Turned)
    }

    /// A picture of both, with each difference labelled.
    pub fn picture(&self) -> Picture {
        picture_of(&self.schema, self.links.iter().map(|&(link, agreement)| (link, agreement.label().to_owned())))
    }
}

impl PartialEq for EquivalenceClass {
    /// The same names, arrows and edges, in any order.
    fn eq(&self, other: &Self) -> bool {
        self.distance(other).is_ok_and(|distance| distance.total() == 0)
    }
}

impl fmt::Display for EquivalenceClass {
    /// As `a -> c, b -- d`, then the variables that nothing joins.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lone: Vec<_> =
            self.schema.model.variables.iter().map(|variable| Some(variable.name.to_string())).collect();
        for link in self.links() {
            lone[link.from] = None;
            lone[link.to] = None;
        }
        let parts: Vec<_> =
            self.links().map(|link| link.text(&self.schema)).chain(lone.into_iter().flatten()).collect();
        f.write_str(&parts.join(", "))
    }
}

impl fmt::Debug for EquivalenceClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EquivalenceClass({self})")
    }
}

impl fmt::Display for GraphDistance {
    /// The total, and a line for each difference.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "distance {}", self.total())?;
        let mut differences = self.links.iter().filter(|link| link.1 != Agreement::Same);
        differences.try_for_each(|(link, agreement)| write!(f, "\n{:8}{}", agreement.label(), link.text(&self.schema)))
    }
}
