//! Questions about a model that need no values.

mod graph;
mod joint;
mod picture;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use gpm_core::factorization::{Notation, factorization};
use gpm_core::graph::Clusters;
use gpm_core::picture::Diagram;
use gpm_core::size::Size;
pub use graph::{Graph, Independence, Path};
pub use joint::{Joint, Markov};
pub use picture::Picture;

use crate::Error;
use crate::network::Shape;

/// A model's variables and factors. It dereferences to its [`Graph`], which answers questions of independence.
#[derive(Clone)]
pub struct Structure {
    shape: Arc<Shape>,
    graph: Graph,
}

/// A factor, as a node of the factor graph.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FactorNode<'a> {
    /// The name of its parameters, which tied factors share.
    pub name: &'a str,
    /// The variables that it is joined to.
    pub variables: Vec<&'a str>,
    /// A conditional's child, which is also the last of `variables`; `None` for a clique.
    pub child: Option<&'a str>,
}

/// A forest of clusters of variables in which those that hold any one variable are connected.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct JunctionTree<'a> {
    /// The variables of each cluster. Givens are left out.
    pub clusters: Vec<Vec<&'a str>>,
    /// Pairs of positions in `clusters`.
    pub links: Vec<(usize, usize)>,
}

/// What computing all marginals takes when evidence does not help.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// The entries of the largest table.
    pub largest_table: f64,
    /// The multiplications of one pass. All marginals take up to three times as many.
    pub multiplications: f64,
    /// The memory that the messages take.
    pub bytes: f64,
    /// Whether planning stopped at a table beyond any machine, so that the figures are only lower bounds.
    pub is_lower_bound: bool,
}

impl Structure {
    pub(crate) fn new(shape: &Arc<Shape>) -> Self {
        Self { shape: shape.clone(), graph: Graph { schema: shape.schema.clone(), core: shape.graph.clone() } }
    }

    /// The arrows and undirected edges.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The factor graph: each factor, with its variables.
    pub fn factors(&self) -> Vec<FactorNode<'_>> {
        let model = &self.shape.schema.model;
        let node = |factor: &gpm_core::ir::Factor| FactorNode {
            name: &model.slots[factor.slot].name,
            variables: self.graph.names(factor.scope.iter().copied()),
            child: factor.child().map(|child| model.name_of(child)),
        };
        model.factors.iter().map(node).collect()
    }

    /// Its table entries and free parameters, beside those of the full joint.
    pub fn size(&self) -> Size {
        Size::of(&self.shape.schema.model, &self.shape.layout)
    }

    /// The cost of exact inference, by the plan that gpm would use.
    pub fn cost(&self) -> Cost {
        let outline = self.shape.universal.outline(&self.shape);
        let bottleneck = outline.as_ref().map_or_else(Clone::clone, |outline| outline.bottleneck());
        let multiplications = outline.as_ref().map_or(bottleneck.entries, |outline| outline.work());
        Cost {
            largest_table: bottleneck.entries,
            multiplications,
            bytes: bottleneck.bytes,
            is_lower_bound: outline.is_err(),
        }
    }

    /// The joint as a product: `Pr(x1) Pr(x2|x1) Pr(x3|x2)`, or `(1/Z) φ1(a,b) φ2(b,c)`. Tied cliques have one number.
    pub fn factorization(&self) -> String {
        factorization(&self.shape.schema.model, &self.shape.graph, Notation::Text)
    }

    /// The same in LaTeX, for math mode with `amsmath`.
    pub fn latex(&self) -> String {
        factorization(&self.shape.schema.model, &self.shape.graph, Notation::Latex)
    }

    fn clusters(&self) -> Result<Clusters, Error> {
        self.shape
            .graph
            .junction_tree(&self.shape.ground.cards[..self.shape.schema.variables()])
            .ok_or_else(|| graph::too_many("edges"))
    }

    /// A junction tree with few table entries. Fails if the graph is too dense to search.
    pub fn junction_tree(&self) -> Result<JunctionTree<'_>, Error> {
        let Clusters { members, links } = self.clusters()?;
        Ok(JunctionTree { clusters: members.into_iter().map(|cluster| self.graph.names(cluster)).collect(), links })
    }

    /// A picture of the factor graph.
    pub fn factor_graph_picture(&self) -> Picture {
        Picture::new(&self.shape.schema, Diagram::of_factors(&self.shape.schema.model))
    }

    /// A picture of the [`junction_tree`](Self::junction_tree), with the separators between its clusters.
    pub fn junction_tree_picture(&self) -> Result<Picture, Error> {
        Ok(Picture::new(&self.shape.schema, Diagram::of_clusters(&self.shape.schema.model, &self.clusters()?)))
    }
}

impl Deref for Structure {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl fmt::Display for Structure {
    /// The factorization.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.factorization())
    }
}

impl fmt::Debug for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Structure({self})")
    }
}
