//! Variable elimination over one step's discrete nodes, as contractions of two tables each, and its derivatives.
//!
//! Each table is read by one contraction. If that is z = Σ x · y, the derivative of the total by x is Σ dz · y: another
//! contraction over the same nodes.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::{Applied, Planner, since};
use super::{Contraction, Finding, ONE, Plan, Span, Table};

/// The states that a variable is taken to have where only the Rust compiler can count them.
const GUESSED_STATES: usize = 4;

/// Who needs the derivative by a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nobody,
    Smoother,
    Marginals,
}

pub(super) struct Elimination<'p, 'a> {
    planner: &'p mut Planner<'a>,
    first_table: usize,
    first_contraction: usize,
    first_finding: usize,
    /// The tables that have yet to be multiplied.
    pending: Vec<usize>,
    needs: BTreeMap<usize, Need>,
    carried: usize,
}

impl<'p, 'a> Elimination<'p, 'a> {
    /// Starts from the belief over the `carried` nodes, and the findings.
    pub fn new(planner: &'p mut Planner<'a>, carried: &[usize]) -> Self {
        let draft = &planner.draft;
        let mut this = Self {
            first_table: draft.tables.len(),
            first_contraction: draft.contractions.len(),
            first_finding: draft.findings.len(),
            planner,
            pending: Vec::new(),
            needs: BTreeMap::from([(ONE, Need::Nobody)]),
            carried: ONE,
        };
        if !carried.is_empty() {
            this.carried = this.add_table(carried, Need::Smoother);
            this.pending.push(this.carried);
        }
        for (variable, declared) in this.planner.model.variables.iter().enumerate() {
            if declared.is_discrete() && !declared.given {
                let weights = this.add_table(&[variable], Need::Marginals);
                this.pending.push(weights);
                this.planner.draft.findings.push(Finding { variable, weights, derivative: ONE, is_pinned: false });
            }
        }
        this
    }

    fn add_table(&mut self, nodes: &[usize], need: Need) -> usize {
        let draft = &mut self.planner.draft;
        let nodes = draft.add_nodes(nodes);
        draft.tables.push(Table { nodes, ..Table::BLANK });
        self.needs.insert(draft.tables.len() - 1, need);
        draft.tables.len() - 1
    }

    fn nodes_of(&self, table: usize) -> &[usize] {
        self.planner.draft.tables[table].nodes.of(&self.planner.draft.nodes)
    }

    /// The joint states of some nodes.
    fn size(&self, nodes: impl IntoIterator<Item = usize>) -> usize {
        let card = |node| match self.planner.variable_of(node).states().count() {
            0 => GUESSED_STATES,
            card => card,
        };
        nodes.into_iter().map(card).fold(1, usize::saturating_mul)
    }

    /// The nodes of some tables, each once. Those of the largest come last, so that the inner loops follow its memory.
    fn union(&self, tables: &[usize]) -> Vec<usize> {
        let mut tables = tables.to_vec();
        tables.sort_by_key(|&table| self.size(self.nodes_of(table).iter().copied()));
        let mut nodes = Vec::new();
        for &node in tables.iter().flat_map(|&table| self.nodes_of(table)) {
            nodes.retain(|&earlier| earlier != node);
            nodes.push(node);
        }
        nodes
    }

    /// Adds a tabular factor, cut down to the states of its givens.
    pub fn add_factor(&mut self, applied: &Applied) {
        let factor = &self.planner.model.factors[applied.factor];
        let mut table = self.add_table(&applied.discrete, Need::Nobody);
        self.planner.draft.tables[table].slot = Some(factor.slot);
        self.planner.draft.tables[table].child = factor.child();
        for given in self.union(&[table]) {
            if self.planner.variable_of(given).given {
                table = self.multiply([ONE, table], Some(given), Some(given));
            }
        }
        self.pending.push(table);
    }

    pub fn add_component(&mut self, component: usize, switches: Vec<usize>) {
        if !switches.is_empty() {
            let table = self.add_table(&switches, Need::Marginals);
            self.planner.draft.components[component].table = table;
            self.pending.push(table);
        }
    }

    fn add_contraction(&mut self, tables: [usize; 3], summed: Option<usize>, pin: Option<usize>) {
        let mut nodes = self.union(&tables);
        nodes.retain(|&node| Some(node) != pin);
        let draft = &mut self.planner.draft;
        let nodes = draft.add_nodes(&nodes);
        draft.contractions.push(Contraction { tables, nodes, pin, summed, ..Contraction::BLANK });
    }

    fn multiply(&mut self, factors: [usize; 2], summed: Option<usize>, pin: Option<usize>) -> usize {
        let mut nodes = self.union(&factors);
        nodes.retain(|&node| Some(node) != summed);
        self.multiply_into(&nodes, factors, summed, pin)
    }

    fn multiply_into(
        &mut self,
        nodes: &[usize],
        [x, y]: [usize; 2],
        summed: Option<usize>,
        pin: Option<usize>,
    ) -> usize {
        let z = self.add_table(nodes, self.needs[&x].max(self.needs[&y]));
        self.add_contraction([z, x, y], summed, pin);
        z
    }

    /// Multiplies all but the largest of some tables, from the smallest on. Gives their product and the largest.
    fn reduce_to_two(&mut self, mut tables: Vec<usize>) -> [usize; 2] {
        tables.sort_by_key(|&table| self.size(self.nodes_of(table).iter().copied()));
        let largest = tables.pop().unwrap_or(ONE);
        let product = tables.into_iter().reduce(|product, next| self.multiply([product, next], None, None));
        [product.unwrap_or(ONE), largest]
    }

    fn eliminate(&mut self, node: usize) {
        let pending = std::mem::take(&mut self.pending);
        let (bucket, others): (Vec<_>, _) =
            pending.into_iter().partition(|&table| self.nodes_of(table).contains(&node));
        self.pending = others;
        // An observed leaf picks one column of its table.
        let is_one_factor = matches!(bucket[..], [_, factor] if self.needs[&factor] == Need::Nobody);
        let mut findings = self.planner.draft.findings[self.first_finding..].iter_mut();
        let leaf = findings.find(|finding| is_one_factor && finding.weights == bucket[0]);
        let pin = leaf.map(|finding| finding.is_pinned = true).map(|()| node);
        let factors = self.reduce_to_two(bucket);
        let message = self.multiply(factors, Some(node), pin);
        self.pending.push(message);
    }

    /// Sums out every node that is not `kept`, each time the one with the smallest message.
    fn eliminate_all(&mut self, kept: &[usize]) {
        let mut neighbours = BTreeMap::<usize, BTreeSet<usize>>::new();
        for nodes in self.pending.iter().map(|&table| self.nodes_of(table)) {
            for &node in nodes.iter().filter(|node| !kept.contains(node)) {
                neighbours.entry(node).or_default().extend(nodes.iter().filter(|&&other| other != node));
            }
        }
        loop {
            let message_size = |(_, others): &(&usize, &BTreeSet<usize>)| self.size(others.iter().copied());
            let Some((&node, _)) = neighbours.iter().min_by_key(message_size) else { return };
            let separator = neighbours.remove(&node).unwrap_or_default();
            for other in &separator {
                if let Some(others) = neighbours.get_mut(other) {
                    others.extend(separator.iter().filter(|&next| next != other));
                    others.remove(&node);
                }
            }
            self.eliminate(node);
        }
    }

    /// Adds the contractions for the derivatives that have this `need`, given those in `derivatives`.
    fn differentiate(&mut self, forward: Span, need: Need, derivatives: &mut BTreeMap<usize, usize>) -> Span {
        let start = self.planner.draft.contractions.len();
        for id in (forward.start..forward.start + forward.len).rev() {
            let Contraction { tables: [z, x, y], pin, .. } = self.planner.draft.contractions[id];
            for (table, other) in [(x, y), (y, x)] {
                if self.needs[&table] != need {
                    continue;
                }
                let nodes = self.nodes_of(table).to_vec();
                let derivative = self.add_table(&nodes, Need::Nobody);
                self.add_contraction([derivative, derivatives[&z], other], None, pin);
                derivatives.insert(table, derivative);
            }
        }
        since(&self.planner.draft.contractions, start)
    }

    pub fn finish(mut self, kept: &[usize], instances: Span, components: Span) -> Plan {
        self.eliminate_all(kept);
        let root = match self.pending[..] {
            [] => ONE,
            [only] if self.nodes_of(only) == kept && self.planner.draft.tables[only].slot.is_none() => only,
            _ => {
                let rest = std::mem::take(&mut self.pending);
                let factors = self.reduce_to_two(rest);
                self.multiply_into(kept, factors, None, None)
            }
        };
        let forward = since(&self.planner.draft.contractions, self.first_contraction);

        let seed = self.add_table(kept, Need::Nobody);
        let mut derivatives = BTreeMap::from([(root, seed)]);
        let backward = self.differentiate(forward, Need::Marginals, &mut derivatives);
        let smoothing = self.differentiate(forward, Need::Smoother, &mut derivatives);
        derivatives.insert(ONE, ONE);
        let draft = &mut self.planner.draft;
        for finding in &mut draft.findings[self.first_finding..] {
            finding.derivative = derivatives[&finding.weights];
        }
        for component in components.of_mut(&mut draft.components) {
            component.derivative = derivatives[&component.table];
        }
        Plan {
            instances,
            findings: since(&draft.findings, self.first_finding),
            components,
            tables: since(&draft.tables, self.first_table),
            forward,
            backward,
            smoothing,
            carried: self.carried,
            carried_derivative: derivatives[&self.carried],
            root,
            seed,
        }
    }
}
