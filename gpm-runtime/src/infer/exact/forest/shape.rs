//! Reading a query as a forest: which elements are its nodes, and which factors lie on each node and each edge.

use gpm_core::ir::{Factor, FactorId, Guard, Index, VariableId};

use super::instances::{Numbered, instances};
use super::scattered::Scattered;
use crate::infer::exact::ancestral::Lineage;
use crate::infer::exact::plan::Declined;
use crate::infer::exact::product::{Instances, Multiplicand, Posteriors, TableProduct};
use crate::infer::query::{FactorView, Query, Roles, TableAxes, Task};
use crate::kernels::forest::{Branch, Forest};

/// Every node has as many states as the one with the most. That may cost this many entries of each edge's table, or this
/// many times the entries that it has.
const FREE_PADDING: usize = 256;
const MOST_PADDING: usize = 4;
/// Tables that differ from edge to edge are all kept. Where they must also be padded, the other schedules are quicker
/// beyond this many states, unless one query's tables have fewer entries than it takes to plan it.
const MOST_STATES_OF_VARYING: usize = 8;
const ENTRIES_OF_A_PLAN: usize = 3000;
/// A branch numbers its table with 31 bits.
const MOST_EDGES: f64 = (1_u32 << 31) as f64;

/// The elements of one hidden variable.
pub struct Nodes<'a> {
    pub variable: VariableId,
    /// The number of the first among all nodes.
    pub first: usize,
    pub count: usize,
    /// The product of the factors that have at most one instance at each.
    pub likelihood: TableProduct<'a>,
    pub scattered: Vec<Scattered<'a>>,
}

/// The instances of the factors that join the same two accesses, such as `w[parent]` and `w[child]`.
pub struct Edges<'a> {
    /// The states at each end.
    pub cards: [usize; 2],
    /// How many running indices there are. Not all need have an instance.
    pub positions: usize,
    pub link: TableProduct<'a>,
}

/// A factor that has no hidden states.
pub struct Constant<'a> {
    pub multiplicand: Multiplicand<'a>,
    pub positions: usize,
}

pub struct Trees<'a> {
    /// The most states of any node.
    pub k: usize,
    pub node_count: usize,
    pub nodes: Vec<Nodes<'a>>,
    pub edges: Vec<Edges<'a>>,
    pub constants: Vec<Constant<'a>>,
    /// The table of each branch is still its position, counting through all the `edges`.
    pub forest: Forest,
}

/// A hidden variable, and its indices in some factor.
type HiddenAccess<'a> = (VariableId, &'a [Index]);

/// A factor as a table over its hidden accesses.
struct HiddenScope<'a> {
    factor: FactorId,
    axes: TableAxes<HiddenAccess<'a>>,
}

impl<'a> HiddenScope<'a> {
    /// With its hidden accesses in this `order`.
    fn instances(
        &self,
        query: &'a Query<'a>,
        order: &[HiddenAccess<'_>],
        numbered: Numbered,
        task: &Task<'_, '_>,
    ) -> Result<Instances<'a>, Declined> {
        let reordered = |axis: usize| order.iter().position(|&access| access == self.axes.hidden[axis]);
        let axes: Vec<_> = self.axes.axes.iter().map(|axis| axis.and_then(reordered)).collect();
        let cards: Vec<_> = order.iter().map(|&(variable, _)| query.card(variable)).collect();
        let view = FactorView::for_task(query, self.factor, &axes, &cards, task);
        instances(query, view, numbered).ok_or(Declined::Irregular)
    }

    /// In the factor's scope.
    fn position_of(&self, access: &HiddenAccess<'_>) -> usize {
        let is_it = |axis: &Option<usize>| axis.is_some_and(|axis| self.axes.hidden[axis] == *access);
        self.axes.axes.iter().position(is_it).expect("it is among the hidden")
    }

    /// Its two accesses, with the one first that has the earlier node of the first edge, as a parent often does.
    fn ends_in_order(&self, query: &Query<'_>) -> [HiddenAccess<'a>; 2] {
        let rank = |index: &Index| match *index {
            Index::Offset(_, offset) => offset,
            Index::At(position) => position as isize,
            Index::End(set, end) => query.case.edges[set].first().map_or(0, |pair| pair[end] as isize),
            Index::Lookup(_) => 0,
        };
        let mut ends = [self.axes.hidden[0], self.axes.hidden[1]];
        ends.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.iter().map(rank).cmp(b.1.iter().map(rank))));
        ends
    }

    fn has_same_pairs_as(&self, other: &Self, query: &Query<'_>) -> bool {
        let factors = &query.model.ir().factors;
        factors[self.factor].repeat.axes == factors[other.factor].repeat.axes
            && self.axes.hidden.iter().all(|access| other.axes.hidden.contains(access))
    }
}

/// A number of instances that a factor has at least.
fn least_instances(query: &Query<'_>, factor: &Factor) -> f64 {
    let is_ragged = !query.plates.all_offsets().is_empty();
    if is_ragged || !factor.repeat.unless.iter().all(|guard| matches!(guard, Guard::Written(_))) {
        return 0.0;
    }
    let offset = |index: &Index| if let Index::Offset(_, offset) = index { offset.unsigned_abs() } else { 0 };
    let margin = 2 * factor.repeat.accesses.iter().flatten().map(offset).max().unwrap_or(0);
    factor.repeat.axes.iter().map(|&axis| query.plates.lengths[axis].saturating_sub(margin) as f64).product()
}

/// Whether each element has one distribution and the arrows make no cycle, given that the `links` make none.
fn are_arrows_valid(query: &Query<'_>, links: &[Vec<HiddenScope<'_>>]) -> bool {
    let ir = query.model.ir();
    let mut heads = Vec::new();
    let mut has_offsets = false;
    let mut needs_walk = ir.has_irregular_plates() && query.needs_walk_of_arrows();
    for factor in ir.factors.iter().filter(|factor| factor.child().is_some()) {
        for position in factor.selectors..factor.scope.len() {
            let is_child = position + 1 == factor.scope.len();
            for &index in factor.repeat.access(position) {
                match index {
                    Index::End(set, end) if is_child && !heads.contains(&(set, end)) => heads.push((set, end)),
                    Index::Offset(axis, offset) if offset != 0 => {
                        has_offsets = true;
                        needs_walk |= offset > 0 || ir.axes[axis].wraps;
                    }
                    Index::At(_) => needs_walk |= !is_child,
                    _ => {}
                }
            }
        }
    }
    // Arrows that all follow one edge set in one direction could only close a cycle that its pairs have.
    let are_tree_arrows = |(set, end): (usize, usize)| {
        let joins_its_ends = |link: &Vec<HiddenScope<'_>>| {
            let [(variable, first), (other, second)] = link[0].axes.hidden[..] else { return false };
            let agree = |indices: (&Index, &Index)| match indices {
                (&Index::End(a, _), &Index::End(b, _)) => a == set && b == set,
                (a, b) => a == b,
            };
            variable == other && query.elements(variable) > 0 && first.iter().zip(second).all(agree)
        };
        let children = query.plates.reached(set, end).iter().map(|&is_child| usize::from(is_child)).sum::<usize>();
        !has_offsets && children == query.case.edges[set].len() && links.iter().any(joins_its_ends)
    };
    match heads[..] {
        [] if !needs_walk => true,
        [head] if !needs_walk && are_tree_arrows(head) => true,
        _ => Lineage::check_all(query).is_ok(),
    }
}

/// Whether many edges each need a padded table of their own, as those between a state and its mixture's component do.
fn keeps_too_much_padding(query: &Query<'_>, edges: &[Edges<'_>], k: usize, nodes: usize) -> bool {
    let padded_and_varying = edges.iter().filter(|edges| edges.cards != [k, k] && edges.link.varies());
    let tables: usize = padded_and_varying.map(|edges| edges.positions).sum();
    // Without the forest, each sequence of a stack is a query of its own.
    let has_sequences = query.model.is_stacked && query.plates.lengths.len() > 1;
    let queries = if has_sequences { query.rows_in_stack() } else { 1 };
    k > MOST_STATES_OF_VARYING && tables > nodes / MOST_PADDING && tables * k * k > queries * ENTRIES_OF_A_PLAN
}

/// The factors that bear on a task, by how many hidden accesses they have.
#[derive(Default)]
struct SortedFactors<'a> {
    of_none: Vec<HiddenScope<'a>>,
    of_one: Vec<HiddenScope<'a>>,
    /// Those that join the same two go together.
    links: Vec<Vec<HiddenScope<'a>>>,
}

impl<'a> SortedFactors<'a> {
    fn of(query: &'a Query<'a>, roles: &Roles) -> Result<Self, Declined> {
        let mut sorted = Self::default();
        for (id, factor) in query.model.ir().factors.iter().enumerate() {
            let access = |(at, &variable): (usize, &VariableId)| {
                roles.is_hidden[variable].then(|| (variable, factor.repeat.access(at)))
            };
            let scope = HiddenScope { factor: id, axes: TableAxes::of(factor.scope.iter().enumerate().map(access)) };
            match scope.axes.hidden.len() {
                _ if factor.child().is_some_and(|child| !roles.relevant[child]) => {}
                0 => sorted.of_none.push(scope),
                1 => sorted.of_one.push(scope),
                2 => match sorted.links.iter_mut().find(|link| link[0].has_same_pairs_as(&scope, query)) {
                    Some(link) => link.push(scope),
                    None => sorted.links.push(vec![scope]),
                },
                _ => return Err(Declined::NotPairwise),
            }
        }
        Ok(sorted)
    }

    /// Declines, before anything is listed, what plainly has a cycle or is too large. `k` is the most states of any node.
    fn check_counts(&self, query: &Query<'_>, k: usize, nodes: f64) -> Result<(), Declined> {
        let mut least_edges = 0.0;
        let mut positions = 0.0;
        let mut entries = 0.0;
        for HiddenScope { factor, axes } in self.links.iter().map(|link| &link[0]) {
            least_edges += least_instances(query, &query.model.ir().factors[*factor]);
            positions += query.most_instances(*factor);
            entries +=
                query.most_instances(*factor) * (query.card(axes.hidden[0].0) * query.card(axes.hidden[1].0)) as f64;
        }
        let of_one: f64 = self.of_one.iter().map(|scope| query.most_instances(scope.factor)).sum();
        let is_mostly_padding =
            positions * k.pow(2).saturating_sub(FREE_PADDING) as f64 > MOST_PADDING as f64 * entries;
        let is_over_budget = Trees::least_bytes(k, nodes, positions) + 8.0 * of_one > query.distribution.budget as f64;
        if least_edges >= nodes.max(1.0) {
            Err(Declined::Cycle)
        } else if is_mostly_padding || is_over_budget || positions.max(nodes) >= MOST_EDGES {
            Err(Declined::TooWide)
        } else {
            Ok(())
        }
    }
}

impl<'a> Nodes<'a> {
    /// `scopes` are the factors over one hidden access, of any variable.
    fn new(
        query: &'a Query<'a>,
        (variable, first): (VariableId, usize),
        scopes: &[HiddenScope<'a>],
        task: &Task<'_, '_>,
    ) -> Result<Self, Declined> {
        let mut multiplicands = Vec::new();
        let mut scattered = Vec::new();
        for scope in scopes.iter().filter(|scope| scope.axes.hidden[0].0 == variable) {
            let order = &scope.axes.hidden;
            let position = scope.position_of(&order[0]);
            match scope.instances(query, order, Numbered::ByElement(position), task) {
                Ok(instances) => multiplicands.push(Multiplicand::Factor(instances)),
                Err(_) if query.elements(variable) == 0 => {}
                Err(_) => {
                    let instances = scope.instances(query, order, Numbered::ByIndices, task)?;
                    scattered.push(Scattered::new(query, instances, position));
                }
            }
        }
        multiplicands.extend(query.is_informed(variable).then_some(Multiplicand::Evidence(variable)));
        let count = query.elements(variable);
        let sizes = [query.card(variable), count];
        let likelihood = TableProduct::new(query, multiplicands, sizes, Posteriors::ForEachPosition);
        Ok(Self { variable, first, count, likelihood, scattered })
    }
}

impl<'a> Trees<'a> {
    pub fn of(query: &'a Query<'a>, task: &Task<'_, '_>) -> Result<Self, Declined> {
        let roles = Roles::of(query, task);
        let hidden = (0..query.columns.len()).filter(|&variable| roles.is_hidden[variable]);
        if roles.is_latent.contains(&true) {
            return Err(Declined::HiddenReal);
        } else if task.wants_best() && !hidden.clone().all(|variable| task.maximises(variable)) {
            return Err(Declined::TooWide);
        }
        let factors = SortedFactors::of(query, &roles)?;
        if factors.links.is_empty() && !query.model.is_stacked && !query.model.ir().has_irregular_plates() {
            return Err(Declined::NotJoined);
        }
        let k = hidden.clone().map(|variable| query.card(variable)).max().unwrap_or(1);
        factors.check_counts(query, k, hidden.clone().map(|variable| query.elements(variable) as f64).sum())?;

        let mut nodes = Vec::new();
        let mut node_count = 0;
        for variable in hidden {
            node_count += nodes.push_mut(Nodes::new(query, (variable, node_count), &factors.of_one, task)?).count;
        }

        let mut edges = Vec::new();
        let mut branches = Vec::new();
        let mut first_position = 0;
        for link in &factors.links {
            let order = link[0].ends_in_order(query);
            let instances = link.iter().map(|scope| scope.instances(query, &order, Numbered::ByIndices, task));
            let instances = instances.collect::<Result<Vec<_>, _>>()?;
            let first_of =
                |variable| nodes.iter().find(|nodes| nodes.variable == variable).map_or(0, |nodes| nodes.first);
            let positions = query.most_instances(link[0].factor) as usize;
            branches.reserve_exact(positions);
            let firsts = order.map(|(variable, _)| first_of(variable));
            list_branches(link, &order, &instances, (firsts, first_position), &mut branches);
            first_position += positions;

            let cards = order.map(|(variable, _)| query.card(variable));
            let multiplicands = instances.into_iter().map(Multiplicand::Factor).collect();
            let link =
                TableProduct::new(query, multiplicands, [cards[0] * cards[1], positions], Posteriors::ForEachTable);
            edges.push(Edges { cards, positions, link });
        }
        if keeps_too_much_padding(query, &edges, k, node_count) {
            return Err(Declined::TooWide);
        }
        let forest = Forest::of(node_count, branches).ok_or(Declined::Cycle)?;
        if !are_arrows_valid(query, &factors.links) {
            return Err(Declined::Cycle);
        }

        let constant = |scope: &HiddenScope<'a>| {
            let multiplicand = Multiplicand::Factor(scope.instances(query, &[], Numbered::ByIndices, task)?);
            Ok(Constant { multiplicand, positions: query.most_instances(scope.factor) as usize })
        };
        let constants = factors.of_none.iter().map(constant).collect::<Result<_, Declined>>()?;
        Ok(Self { k, node_count, nodes, edges, constants, forest })
    }

    /// What the rows and the branches take, and putting those in order.
    fn least_bytes(k: usize, nodes: f64, positions: f64) -> f64 {
        nodes * (8 * k + 16) as f64 + positions * (2 * size_of::<Branch>()) as f64
    }

    /// The same with the tables, which are held up to four times over.
    pub fn bytes(&self) -> f64 {
        let positions: usize = self.edges.iter().map(|edges| edges.positions).sum();
        let tables: usize = self.edges.iter().map(|edges| edges.link.most_tables(edges.positions)).sum();
        Self::least_bytes(self.k, self.node_count as f64, positions as f64)
            + tables as f64 * (32 * self.k * self.k) as f64
    }
}

/// Adds a branch for each position at which some factor of a link has an instance. `firsts` are the numbers of the first nodes
/// of its two variables, and that of its first position.
fn list_branches(
    link: &[HiddenScope<'_>],
    order: &[HiddenAccess<'_>],
    factors: &[Instances<'_>],
    (firsts, first_position): ([usize; 2], usize),
    branches: &mut Vec<Branch>,
) {
    let all = 0..usize::MAX;
    let mut runs = Vec::new();
    for (scope, instances) in link.iter().zip(factors) {
        let ends = [0, 1].map(|end| scope.position_of(&order[end]));
        runs.extend(instances.runs(&all).map(|(start, run)| (start, run, &instances.view, ends)));
    }
    runs.sort_by_key(|&(start, ..)| start);
    let mut listed = 0;
    for (start, run, view, ends) in runs {
        let repeated = (listed.max(start) - start).min(run.count);
        let fresh = run.part(repeated, run.count - repeated);
        let pairs = view.elements(fresh, ends[0]).zip(view.elements(fresh, ends[1])).enumerate();
        branches.extend(pairs.map(|(index, (a, b))| {
            Branch::new(
                (firsts[0] + a) as u32,
                (firsts[1] + b) as u32,
                (first_position + start + repeated + index) as u32,
            )
        }));
        listed = listed.max(start + run.count);
    }
}
