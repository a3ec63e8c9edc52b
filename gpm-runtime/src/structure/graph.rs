//! A graph over named variables.

use std::fmt;
use std::sync::Arc;

use gpm_core::graph::{self, OpenPath, Statement, Treewidth};
use gpm_core::ir::{States, Variable, VariableId};
use gpm_core::picture::Diagram;
use gpm_core::{limits, plates};

use super::Picture;
use crate::Error;
use crate::answers::check_distinct;
use crate::plain::SchemaRef;

/// Arrows and undirected edges over named variables: a set of claims about independence.
///
/// A variable is named by text or by a variant of a model's `…Variable` enum. A method that takes one fails if it is
/// unknown. Lists come in the order of declaration. Givens are always conditioned on.
///
/// In a model with plates a variable is a whole array, so a chain is its own parent. A question about paths or
/// independence depends on the elements, and fails until the model is [unrolled](crate::Structure::unroll).
///
/// ```
/// let graph = gpm::Graph::directed(&["rain", "sprinkler", "wet"], &[("rain", "wet"), ("sprinkler", "wet")])?;
/// assert!(graph.is_separated(&["rain"], &["sprinkler"], &[])?);
/// let path = graph.open_path(&["rain"], &["sprinkler"], &["wet"])?.unwrap();
/// assert_eq!(path.variables, ["rain", "wet", "sprinkler"]);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Clone)]
pub struct Graph {
    pub(crate) schema: SchemaRef,
    pub(crate) core: Arc<graph::Graph>,
    /// If there are decisions, the same model with each as a random variable that depends on what it sees.
    pub(crate) informed: Option<SchemaRef>,
}

/// A path along which two variables may depend on each other. `Display` draws it, and says why each collider is open.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Path<'a> {
    /// From one end to the other.
    pub variables: Vec<&'a str>,
    /// Each collider on it, with the observed variable that opens it: itself or a descendant.
    pub colliders: Vec<(&'a str, &'a str)>,
    description: String,
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// The claim that `a` is independent of `b`, given `given`. It prints as `a ⊥ {b, c} | d`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Independence<'a> {
    /// One side.
    pub a: Vec<&'a str>,
    /// The other.
    pub b: Vec<&'a str>,
    /// What is conditioned on.
    pub given: Vec<&'a str>,
}

impl fmt::Display for Independence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let set =
            |names: &[&str]| if let [name] = names { (*name).to_owned() } else { format!("{{{}}}", names.join(", ")) };
        let bar = if self.given.is_empty() { "" } else { " | " };
        write!(f, "{} ⊥ {}{bar}{}", set(&self.a), set(&self.b), self.given.join(", "))
    }
}

pub(super) fn too_many(what: &str) -> Error {
    let limit = limits::ENUMERATION;
    Error::too_large(format!("this graph has too many {what} to list within the limit of {limit} steps"))
}

impl Graph {
    /// A DAG, from (parent, child) pairs.
    ///
    /// # Errors
    /// If a name is unknown or declared twice, or there is a cycle.
    pub fn directed<V: AsRef<str>>(variables: &[V], arrows: &[(V, V)]) -> Result<Self, Error> {
        let graph = Self::of_pairs(variables, arrows, |pair| pair, graph::Graph::add_arrow)?;
        let Some(cycle) = graph.core.find_cycle() else { return Ok(graph) };
        let names = graph.names(cycle.iter().chain(&cycle[..1]).copied());
        Err(Error::bad_structure(format!("the arrows make a cycle: {}", names.join(" -> "))))
    }

    /// An undirected graph.
    ///
    /// # Errors
    /// If a name is unknown or declared twice, or an edge joins a variable to itself.
    pub fn undirected<V: AsRef<str>>(variables: &[V], edges: &[(V, V)]) -> Result<Self, Error> {
        Self::of_pairs(variables, edges, |(a, b)| (a.min(b), a.max(b)), |graph, a, b| graph.add_clique(vec![a, b]))
    }

    fn of_pairs<V: AsRef<str>>(
        variables: &[V],
        pairs: &[(V, V)],
        canonical: fn((usize, usize)) -> (usize, usize),
        add: fn(&mut graph::Graph, usize, usize),
    ) -> Result<Self, Error> {
        check_distinct(variables.iter().map(AsRef::as_ref))?;
        let variables =
            variables.iter().map(|name| Variable::discrete(name.as_ref().to_owned().into(), States::BOOL, false));
        let schema = SchemaRef::of_variables("graph", variables.collect());
        let ids = pairs.iter().map(|(a, b)| match (schema.find(a.as_ref())?, schema.find(b.as_ref())?) {
            (first, second) if first == second => {
                Err(Error::bad_structure(format!("an edge joins `{}` to itself", a.as_ref())))
            }
            pair => Ok(canonical(pair)),
        });
        let mut core = graph::Graph::new(vec![false; schema.variables()]);
        ids.collect::<Result<std::collections::BTreeSet<_>, _>>()?.into_iter().for_each(|(a, b)| add(&mut core, a, b));
        Ok(Self { schema, core: Arc::new(core), informed: None })
    }

    pub(super) fn has_plates(&self) -> bool {
        !self.schema.model.axes.is_empty()
    }

    /// Refuses a question that the graph of the arrays would answer wrongly.
    pub(crate) fn check_unrolled(&self, question: &str) -> Result<(), Error> {
        if !self.has_plates() {
            return Ok(());
        }
        let name = &self.schema.model.name;
        Err(Error::unsupported(format!(
            "`{name}` has plates, and {question} depends on their elements: call `unroll` on its structure first"
        )))
    }

    /// The arrows and edges between elements, as a model with plates writes them. A moral graph has lost them.
    fn written_links(&self) -> Option<Vec<String>> {
        let model = &self.schema.model;
        (self.has_plates() && *self.core == graph::Graph::of(model))
            .then(|| plates::links(model).iter().map(|link| link.text(model)).collect())
    }

    pub(crate) fn names(&self, variables: impl IntoIterator<Item = VariableId>) -> Vec<&str> {
        variables.into_iter().map(|variable| self.schema.model.name_of(variable)).collect()
    }

    fn pairs(&self, pairs: impl IntoIterator<Item = (VariableId, VariableId)>) -> Vec<(&str, &str)> {
        pairs.into_iter().map(|(a, b)| (self.schema.model.name_of(a), self.schema.model.name_of(b))).collect()
    }

    fn related(
        &self,
        variable: impl AsRef<str>,
        relation: impl Fn(&graph::Graph, VariableId) -> Vec<VariableId>,
    ) -> Result<Vec<&str>, Error> {
        Ok(self.names(relation(&self.core, self.schema.find(variable.as_ref())?)))
    }

    /// All variables.
    pub fn variables(&self) -> Vec<&str> {
        self.names(0..self.core.variables())
    }

    /// Each arrow, as (parent, child).
    pub fn arrows(&self) -> Vec<(&str, &str)> {
        self.pairs(self.core.arrows())
    }

    /// Each undirected edge. Fails if they are too many to list.
    pub fn edges(&self) -> Result<Vec<(&str, &str)>, Error> {
        self.check_unrolled("`edges`")?;
        Ok(self.pairs(self.core.edges().ok_or_else(|| too_many("edges"))?))
    }

    /// The sources of the arrows into a variable, as its conditional lists them.
    pub fn parents(&self, variable: impl AsRef<str>) -> Result<Vec<&str>, Error> {
        self.related(variable, |graph, variable| graph.parents(variable).to_vec())
    }

    /// The targets of the arrows out of a variable.
    pub fn children(&self, variable: impl AsRef<str>) -> Result<Vec<&str>, Error> {
        self.related(variable, |graph, variable| {
            let mut children = graph.children(variable).to_vec();
            children.sort_unstable();
            children
        })
    }

    /// The variables that an undirected edge joins to this one.
    pub fn neighbours(&self, variable: impl AsRef<str>) -> Result<Vec<&str>, Error> {
        self.check_unrolled("`neighbours`")?;
        self.related(variable, graph::Graph::neighbours)
    }

    /// The variables from which arrows lead to this one.
    pub fn ancestors(&self, variable: impl AsRef<str>) -> Result<Vec<&str>, Error> {
        self.check_unrolled("`ancestors`")?;
        self.related(variable, graph::Graph::ancestors)
    }

    /// The variables to which arrows lead from this one.
    pub fn descendants(&self, variable: impl AsRef<str>) -> Result<Vec<&str>, Error> {
        self.check_unrolled("`descendants`")?;
        self.related(variable, graph::Graph::descendants)
    }

    /// The Markov blanket: the random variables that make this one independent of all others.
    pub fn blanket(&self, variable: impl AsRef<str>) -> Result<Vec<&str>, Error> {
        self.check_unrolled("`blanket`")?;
        self.related(variable, graph::Graph::blanket)
    }

    /// All variables, parents before children. Where arrays are each other's parents, the arrows without an offset decide.
    pub fn topological_order(&self) -> Vec<&str> {
        let model = &self.schema.model;
        self.names(if self.has_plates() { plates::array_order(model) } else { self.core.topological_order() })
    }

    /// A shortest path from `a` to `b` that `given` leaves open, or `None` if they are separated. That is d-separation
    /// for arrows and plain separation for undirected edges. Takes time linear in the graph.
    ///
    /// Fails if a variable is in two of the sets, or a given is in `a` or `b`.
    pub fn open_path<V: AsRef<str>>(&self, a: &[V], b: &[V], given: &[V]) -> Result<Option<Path<'_>>, Error> {
        self.check_unrolled("separation")?;
        let model = &self.schema.model;
        let ids = |set: &[V]| set.iter().map(|name| self.schema.find(name.as_ref())).collect::<Result<Vec<_>, _>>();
        let (a, b, given) = (ids(a)?, ids(b)?, ids(given)?);
        check_distinct(a.iter().chain(&b).chain(&given).map(|&variable| model.name_of(variable)))?;
        if let Some(&fixed) = a.iter().chain(&b).find(|&&variable| self.core.is_given(variable)) {
            let [name, standing] = [model.name_of(fixed), model.variables[fixed].standing()];
            return Err(Error::wrong_variable(format!("`{name}` is {standing}, so it is always conditioned on")));
        }
        let name = |path: OpenPath| Path {
            description: path.describe(|variable| model.name_of(variable)),
            variables: self.names(path.variables),
            colliders: self.pairs(path.colliders),
        };
        Ok(self.core.open_path(&a, &b, &given).map(name))
    }

    /// Whether the graph implies that `a` and `b` are independent given `given`. Fails as [`open_path`](Self::open_path).
    pub fn is_separated<V: AsRef<str>>(&self, a: &[V], b: &[V], given: &[V]) -> Result<bool, Error> {
        Ok(self.open_path(a, b, given)?.is_none())
    }

    /// The undirected graph that joins all variables that share a factor. With plates it joins different arrays, some of
    /// whose elements do.
    #[must_use]
    pub fn moral_graph(&self) -> Self {
        let model = &self.schema.model;
        let core = if self.has_plates() { graph::Graph::of_scopes(model) } else { self.core.moral() };
        Self { schema: self.schema.clone(), core: Arc::new(core), informed: None }
    }

    /// The maximal cliques of the moral graph. Fails if they are too many to list.
    pub fn maximal_cliques(&self) -> Result<Vec<Vec<&str>>, Error> {
        self.check_unrolled("`maximal_cliques`")?;
        let cliques = self.core.maximal_cliques().ok_or_else(|| too_many("cliques"))?;
        Ok(cliques.into_iter().map(|clique| self.names(clique)).collect())
    }

    /// Bounds on the treewidth of the moral graph without the givens. With plates, on the greatest at any length:
    /// `at_most` is `usize::MAX` where no bound is known, as for a grid.
    pub fn treewidth(&self) -> Treewidth {
        if self.has_plates() { plates::treewidth(&self.schema.model) } else { self.core.treewidth() }
    }

    pub(super) fn independence(&self, Statement { a, b, given }: Statement) -> Independence<'_> {
        Independence { a: self.names(a), b: self.names(b), given: self.names(given) }
    }

    fn independencies(&self, statements: Option<Vec<Statement>>) -> Result<Vec<Independence<'_>>, Error> {
        self.check_unrolled("independence")?;
        let statements = statements.ok_or_else(|| too_many("independencies"))?;
        Ok(statements.into_iter().map(|statement| self.independence(statement)).collect())
    }

    /// Each variable is independent of each non-descendant that it is not joined to, given its other non-descendants.
    /// Without arrows, that is given all other variables. Fails if they are too many to list.
    pub fn pairwise_independencies(&self) -> Result<Vec<Independence<'_>>, Error> {
        self.independencies(self.core.pairwise_statements())
    }

    /// Each variable is independent of its other non-descendants, given its parents and neighbours. Fails if they are too
    /// many to list.
    pub fn local_independencies(&self) -> Result<Vec<Independence<'_>>, Error> {
        self.independencies(self.core.local_statements())
    }

    /// Whether two DAGs imply the same independencies. Fails unless both are DAGs, without givens, over the same names.
    pub fn is_markov_equivalent(&self, other: &Self) -> Result<bool, Error> {
        self.check_is_dag("Markov equivalence").and(other.check_is_dag("Markov equivalence"))?;
        self.variables().into_iter().try_for_each(|name| other.schema.find(name).map(drop))?;
        let ids = other.variables().into_iter().map(|name| self.schema.find(name)).collect::<Result<Vec<_>, _>>()?;
        let mut renumbered = graph::Graph::new(vec![false; ids.len()]);
        other.core.arrows().for_each(|(parent, child)| renumbered.add_arrow(ids[parent], ids[child]));
        Ok(self.core.is_markov_equivalent(&renumbered))
    }

    /// A picture of the graph, with plates as boxes. Fails if its edges are too many to list.
    pub fn picture(&self) -> Result<Picture, Error> {
        let diagram = Diagram::of_graph(&self.schema.model, &self.core).ok_or_else(|| too_many("edges"))?;
        Ok(Picture::new(&self.schema, diagram))
    }

    /// The names of a variable's parents and of its neighbours, sorted.
    fn sorted_boundary(&self, variable: VariableId) -> [Vec<&str>; 2] {
        let mut boundary =
            [self.names(self.core.parents(variable).iter().copied()), self.names(self.core.neighbours(variable))];
        boundary.iter_mut().for_each(|names| names.sort_unstable());
        boundary
    }
}

impl PartialEq for Graph {
    /// The same names, givens, arrows and edges, in any order. With plates, also the same indices.
    fn eq(&self, other: &Self) -> bool {
        let links = |graph: &Self| graph.written_links().map(std::collections::BTreeSet::from_iter);
        let is_same = |(&mine, &theirs): (&VariableId, &VariableId)| {
            self.schema.model.name_of(mine) == other.schema.model.name_of(theirs)
                && self.core.is_given(mine) == other.core.is_given(theirs)
                && self.sorted_boundary(mine) == other.sorted_boundary(theirs)
        };
        self.core.variables() == other.core.variables()
            && self.schema.alphabetical.iter().zip(&other.schema.alphabetical).all(is_same)
            && links(self) == links(other)
    }
}

impl fmt::Display for Graph {
    /// As `a -> c, b -- d`, then the variables that nothing joins.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut is_lone: Vec<_> = (0..self.core.variables()).map(|variable| self.core.is_isolated(variable)).collect();
        let mut parts = if let Some(links) = self.written_links() {
            plates::links(&self.schema.model).iter().for_each(|link| is_lone[link.to.0] = false);
            links
        } else {
            let arrows = self.arrows().into_iter().map(|(parent, child)| format!("{parent} -> {child}"));
            let edges = self.core.edges().map_or_else(
                || vec!["too many edges to list".to_owned()],
                |edges| self.pairs(edges).iter().map(|(a, b)| format!("{a} -- {b}")).collect(),
            );
            arrows.chain(edges).collect()
        };
        let lone = self.names((0..is_lone.len()).filter(|&variable| is_lone[variable]));
        parts.extend(lone.into_iter().map(str::to_owned));
        f.write_str(&parts.join(", "))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({self})")
    }
}
