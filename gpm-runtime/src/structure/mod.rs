//! Questions about a model that need no values.

pub mod equivalence;
mod graph;
mod joint;
pub mod pdag;
mod picture;
mod unroll;

use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use gpm_core::causal::as_observed;
use gpm_core::factorization::{Notation, factorization};
use gpm_core::graph::Clusters;
use gpm_core::ground::Ground;
use gpm_core::ir::Variable;
use gpm_core::layout::Layout;
use gpm_core::picture::Diagram;
use gpm_core::plan::order::FULL_EFFORT;
use gpm_core::plan::{Outline, Task};
use gpm_core::size::Size;

use crate::Error;
use crate::plain::SchemaRef;

pub use equivalence::{EquivalenceClass, GraphDistance};
pub use graph::{Graph, Independence, Path};
pub use joint::{Joint, Markov};
pub use picture::Picture;

/// A model's variables and factors. It dereferences to its [`Graph`], which answers questions of independence.
#[derive(Clone)]
pub struct Structure {
    graph: Graph,
    decisions: Option<Arc<DecisionGraph>>,
}

/// What each decision sees, and the utilities. To the graph, a decision is a given.
pub struct DecisionGraph {
    pub arrows: Vec<gpm_core::ir::Factor>,
    pub utilities: SchemaRef,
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
    /// Whether the figures are only lower bounds, because planning stopped at a table beyond any machine, or because
    /// the model has plates, open sizes or variables that are not discrete.
    pub is_lower_bound: bool,
}

impl Structure {
    pub(crate) fn of(schema: SchemaRef) -> Self {
        let core = Arc::new(gpm_core::graph::Graph::of(&schema.model));
        Self { graph: Graph { schema, core, informed: None }, decisions: None }
    }

    pub(crate) fn with_decisions(self, decisions: Option<DecisionGraph>) -> Self {
        let model = &self.graph.schema.model;
        let informed = decisions.as_ref().map(|decisions| SchemaRef::of(as_observed(model, &decisions.arrows)));
        Self { graph: Graph { informed, ..self.graph }, decisions: decisions.map(Arc::new) }
    }

    /// A picture of the graph, with plates as frames. A decision is a box, with dashed arrows from what it sees, and a
    /// utility is a diamond. Fails if the edges are too many to list.
    pub fn picture(&self) -> Result<Picture, Error> {
        let Some(decisions) = &self.decisions else { return self.graph.picture() };
        let diagram = Diagram::of_decisions(&self.graph.schema.model, &decisions.arrows, &decisions.utilities.model);
        Ok(Picture::new(&self.graph.schema, diagram.ok_or_else(|| graph::too_many("edges"))?))
    }

    /// The arrows and undirected edges.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The factor graph: each factor, with its variables. With plates, each statement and each start of an arrow, with
    /// an array for each element that it names.
    pub fn factors(&self) -> Vec<FactorNode<'_>> {
        let model = &self.graph.schema.model;
        let node = |factor: &gpm_core::ir::Factor| FactorNode {
            name: &model.slots[factor.slot].name,
            variables: self.graph.names(factor.scope.iter().copied()),
            child: factor.child().map(|child| model.name_of(child)),
        };
        model.factors.iter().map(node).collect()
    }

    /// Its table entries and free parameters, beside those of the full joint. What a plate shares counts once.
    pub fn size(&self) -> Size {
        Size::of(&self.graph.schema.model)
    }

    /// The cost of exact inference, by the plan that gpm would use.
    ///
    /// With plates, open sizes or variables that are not discrete, it is only a lower bound: the largest table of one
    /// factor, an open size counting as 1. [`unroll`](Self::unroll) a discrete model to price it at given lengths.
    pub fn cost(&self) -> Cost {
        let model = &self.graph.schema.model;
        if !gpm_core::size::fits_in_tables(model) {
            return self.least_cost();
        }
        let mut ground = Ground::of(model, &Layout::of(model));
        // An unrolled instance may name one element twice, as on a ring of one, and a plan needs each once.
        for piece in &mut ground.pieces {
            let mut seen = HashSet::new();
            piece.scope.retain(|&element| seen.insert(element));
        }
        let outline = Outline::search(&ground, Task::universal(&ground), FULL_EFFORT);
        let bottleneck = outline.as_ref().map_or_else(Clone::clone, |outline| outline.bottleneck());
        let multiplications = outline.as_ref().map_or(bottleneck.entries, |outline| outline.work());
        let is_lower_bound = outline.is_err();
        Cost { largest_table: bottleneck.entries, multiplications, bytes: bottleneck.bytes, is_lower_bound }
    }

    fn least_cost(&self) -> Cost {
        let model = &self.graph.schema.model;
        let entries = |factor: &gpm_core::ir::Factor| {
            // A noisy family is never written out over its parents.
            let is_noisy = model.family_of(factor).is_noisy();
            let variables = factor.scope[if is_noisy { factor.scope.len() - 1 } else { 0 }..].iter();
            let random = variables.map(|&variable| &model.variables[variable]).filter(|variable| !variable.given);
            random.map(|variable| variable.states().count().max(1) as f64).product::<f64>()
        };
        let largest_table = model.factors.iter().map(entries).fold(1.0, f64::max);
        Cost { largest_table, multiplications: largest_table, bytes: 0.0, is_lower_bound: true }
    }

    /// The joint as a product: `Pr(x1) Pr(x2|x1) Pr(x3|x2)`, or `(1/Z) φ1(a,b) φ2(b,c)`. Tied cliques have one number.
    ///
    /// With plates, `Pr(w[0]) ∏ₜ Pr(w[t]|w[t-1]) Pr(x[t]|w[t])`. Each ∏ reaches to the next, and takes a term wherever
    /// its elements exist.
    pub fn factorization(&self) -> String {
        factorization(&self.graph.schema.model, &self.graph.core, Notation::Text)
    }

    /// The same in LaTeX, for math mode with `amsmath`.
    pub fn latex(&self) -> String {
        factorization(&self.graph.schema.model, &self.graph.core, Notation::Latex)
    }

    fn clusters(&self) -> Result<Clusters, Error> {
        self.check_unrolled("a junction tree")?;
        // A real variable or an open size weighs as much as a `bool`.
        let card = |variable: &Variable| Some(variable.states().count()).filter(|&count| count > 0).unwrap_or(2);
        let cards: Vec<_> = self.graph.schema.model.variables.iter().map(card).collect();
        self.graph.core.junction_tree(&cards).ok_or_else(|| graph::too_many("edges"))
    }

    /// A junction tree with few table entries. Fails if the graph is too dense to search, or has plates.
    pub fn junction_tree(&self) -> Result<JunctionTree<'_>, Error> {
        let Clusters { members, links } = self.clusters()?;
        Ok(JunctionTree { clusters: members.into_iter().map(|cluster| self.graph.names(cluster)).collect(), links })
    }

    /// A picture of the factor graph. It leaves out the starts of arrows.
    pub fn factor_graph_picture(&self) -> Picture {
        Picture::new(&self.graph.schema, Diagram::of_factors(&self.graph.schema.model))
    }

    /// A picture of the [`junction_tree`](Self::junction_tree), with the separators between its clusters.
    pub fn junction_tree_picture(&self) -> Result<Picture, Error> {
        Ok(Picture::new(&self.graph.schema, Diagram::of_clusters(&self.graph.schema.model, &self.clusters()?)))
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
