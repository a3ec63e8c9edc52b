//! Small diagrams as plain lists, solved by trying every strategy against every outcome.

use gpm::rand::rngs::Xoshiro256PlusPlus;
use gpm::rand::{RngExt, SeedableRng};
use gpm::{Do, Evidence, Likelihood, Network, Strategy};

#[derive(Debug, Clone, PartialEq)]
pub enum Finding {
    Nothing,
    Seen(usize),
    Set(usize),
    Weighed(Vec<f64>),
}

/// Parents come before their children.
#[derive(Debug, Clone)]
pub struct Node {
    pub card: usize,
    pub parents: Vec<usize>,
    /// `None` for a decision.
    pub table: Option<Vec<f64>>,
    pub finding: Finding,
}

#[derive(Debug, Clone)]
pub struct Utility {
    pub parents: Vec<usize>,
    pub values: Vec<f64>,
}

#[derive(Debug, Clone)]
pub struct Diagram {
    pub nodes: Vec<Node>,
    pub utilities: Vec<Utility>,
}

/// For each node, the action in each row of its parents. It is empty unless the node is an open decision.
pub type Policies = Vec<Vec<usize>>;

/// A joint state, with its probability if each open decision takes its action there for sure.
pub struct Outcome {
    pub states: Vec<usize>,
    pub weight: f64,
    pub utility: f64,
}

pub fn name(node: usize) -> String {
    format!("v{node}")
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-9 * (1.0 + expected.abs()), "{found} is not {expected}");
}

fn subset(random: &mut Xoshiro256PlusPlus, among: usize, most: usize) -> Vec<usize> {
    let mut chosen = Vec::new();
    for _ in 0..most.min(among) {
        let candidate = random.random_range(0..among);
        if !chosen.contains(&candidate) {
            chosen.push(candidate);
        }
    }
    chosen
}

impl Diagram {
    /// With zeros in its tables, and whole utilities, which often tie.
    pub fn random(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut diagram = Self { nodes: Vec::new(), utilities: Vec::new() };
        let count = random.random_range(3..=8);
        for id in 0..count {
            let card = [1, 2, 2, 2, 2, 3, 3][random.random_range(0..7)];
            let is_decision = random.random_bool(0.4);
            let most_parents = random.random_range(0..=if is_decision { 2 } else { 3 });
            let parents = subset(&mut random, id, most_parents);
            let row = |_| {
                let mut row: Vec<f64> =
                    (0..card).map(|_| if random.random_bool(0.2) { 0.0 } else { random.random() }).collect();
                row[random.random_range(0..card)] += 0.1;
                let sum: f64 = row.iter().sum();
                row.into_iter().map(move |entry| entry / sum)
            };
            let table = (!is_decision).then(|| (0..diagram.rows(&parents)).flat_map(row).collect());
            diagram.nodes.push(Node { card, parents, table, finding: Finding::Nothing });
        }
        for _ in 0..random.random_range(1..=4) {
            let parents = subset(&mut random, count, 4);
            let values = (0..diagram.rows(&parents)).map(|_| f64::from(random.random_range(-9..10))).collect();
            diagram.utilities.push(Utility { parents, values });
        }
        diagram
    }

    /// Adds findings of every kind, but observes nothing that comes after an open decision.
    pub fn with_findings(mut self, seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(!seed);
        for id in 0..self.nodes.len() {
            let card = self.nodes[id].card;
            let state = random.random_range(0..card);
            let is_early = self.nodes[id].table.is_some() && !self.follows(id, &|other| self.is_open(other));
            self.nodes[id].finding = match random.random_range(0..8) {
                0 => Finding::Set(state),
                1 | 2 if is_early => Finding::Seen(state),
                3 if is_early => Finding::Weighed((0..card).map(|_| random.random_range(0.1..3.0)).collect()),
                _ => Finding::Nothing,
            };
        }
        self
    }

    /// Each decision sees all that those before it in the list saw and did.
    pub fn with_recall(mut self) -> Self {
        let mut memory = Vec::new();
        for (id, node) in self.nodes.iter_mut().enumerate().filter(|(_, node)| node.table.is_none()) {
            memory.retain(|remembered| !node.parents.contains(remembered));
            node.parents.extend(&memory);
            memory = [&node.parents[..], &[id]].concat();
        }
        self
    }

    /// Whether uncut arrows lead to a node from one that passes the test.
    pub fn follows(&self, id: usize, test: &dyn Fn(usize) -> bool) -> bool {
        let is_cut = matches!(self.nodes[id].finding, Finding::Set(_));
        !is_cut && self.nodes[id].parents.iter().any(|&parent| test(parent) || self.follows(parent, test))
    }

    pub fn is_open(&self, id: usize) -> bool {
        self.nodes[id].table.is_none() && self.nodes[id].finding == Finding::Nothing
    }

    pub fn open(&self) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&id| self.is_open(id)).collect()
    }

    pub fn rows(&self, parents: &[usize]) -> usize {
        parents.iter().map(|&parent| self.nodes[parent].card).product()
    }

    pub fn row(&self, parents: &[usize], states: &[usize]) -> usize {
        parents.iter().fold(0, |row, &parent| row * self.nodes[parent].card + states[parent])
    }

    /// The same diagram, in which each chance node has this many further states that never occur.
    pub fn padded(&self, extra: usize) -> Self {
        let mut padded = self.clone();
        padded.nodes.iter_mut().filter(|node| node.table.is_some()).for_each(|node| node.card += extra);
        let original_rows = |parents: &[usize]| -> Vec<usize> {
            let original = |mut row: usize| {
                let mut states = vec![0; self.nodes.len()];
                for &parent in parents.iter().rev() {
                    states[parent] = (row % padded.nodes[parent].card).min(self.nodes[parent].card - 1);
                    row /= padded.nodes[parent].card;
                }
                self.row(parents, &states)
            };
            (0..padded.rows(parents)).map(original).collect()
        };
        let table = |node: &Node| {
            let rows: Vec<_> = node.table.as_ref()?.chunks(node.card).collect();
            Some(
                original_rows(&node.parents)
                    .into_iter()
                    .flat_map(|row| [rows[row], &vec![0.0; extra]].concat())
                    .collect(),
            )
        };
        let values =
            |utility: &Utility| original_rows(&utility.parents).into_iter().map(|row| utility.values[row]).collect();
        Self {
            nodes: self
                .nodes
                .iter()
                .zip(&padded.nodes)
                .map(|(old, new)| Node { table: table(old), ..new.clone() })
                .collect(),
            utilities: self.utilities.iter().map(|old| Utility { values: values(old), ..old.clone() }).collect(),
        }
    }

    /// The variables are declared last first, so that their order is not that of the arrows. `in_company` adds an
    /// unrelated real, which makes it more than a product of tables.
    pub fn network(&self, in_company: bool) -> Network {
        let mut builder = Network::builder();
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let states = (0..node.card).map(|state| format!("s{state}"));
            match node.table {
                Some(_) => builder.variable(&name(id), states),
                None => builder.decision(&name(id), states),
            };
        }
        let names = |ids: &[usize]| ids.iter().map(|&id| name(id)).collect::<Vec<_>>();
        for (id, node) in self.nodes.iter().enumerate() {
            let parents = names(&node.parents);
            let parents: Vec<_> = parents.iter().map(String::as_str).collect();
            match &node.table {
                Some(table) => builder.table(&name(id), &parents, table),
                None => builder.sees(&name(id), &parents),
            };
        }
        for (id, utility) in self.utilities.iter().enumerate() {
            let parents = names(&utility.parents);
            builder.utility(
                &format!("u{id}"),
                &parents.iter().map(String::as_str).collect::<Vec<_>>(),
                &utility.values,
            );
        }
        if in_company {
            builder.count("stranger").conditional("stranger", &[], [gpm::Poisson { rate: 1.0 }]);
        }
        builder.build().unwrap()
    }

    pub fn evidence(&self, network: &Network) -> Evidence {
        let mut seen = network.evidence([]).unwrap();
        for (id, node) in self.nodes.iter().enumerate() {
            match &node.finding {
                Finding::Nothing => Ok(()),
                Finding::Seen(state) => seen.set(&name(id), format!("s{state}").as_str()),
                Finding::Set(state) => seen.set(&name(id), Do(format!("s{state}").as_str())),
                Finding::Weighed(weights) => seen.set(&name(id), Likelihood(&weights[..])),
            }
            .unwrap();
        }
        seen
    }

    /// Those that some strategy can reach.
    pub fn outcomes(&self) -> Vec<Outcome> {
        let mut outcomes = vec![Outcome { states: Vec::new(), weight: 1.0, utility: 0.0 }];
        for node in &self.nodes {
            let extended = outcomes.iter().flat_map(|outcome| {
                (0..node.card).map(move |state| {
                    let entry = self.row(&node.parents, &outcome.states) * node.card + state;
                    let chance = node.table.as_ref().map_or(1.0, |table| table[entry]);
                    let weight = match &node.finding {
                        Finding::Nothing => chance,
                        Finding::Seen(seen) => chance * f64::from(*seen == state),
                        Finding::Set(set) => f64::from(*set == state),
                        Finding::Weighed(weights) => chance * weights[state],
                    };
                    Outcome {
                        states: [&outcome.states[..], &[state]].concat(),
                        weight: outcome.weight * weight,
                        utility: 0.0,
                    }
                })
            });
            outcomes = extended.filter(|outcome| outcome.weight > 0.0).collect();
        }
        for outcome in &mut outcomes {
            let terms =
                self.utilities.iter().map(|utility| utility.values[self.row(&utility.parents, &outcome.states)]);
            outcome.utility = terms.sum();
        }
        outcomes
    }

    /// Whether each of these decisions follows its policy in an outcome.
    pub fn agrees(&self, decisions: &[usize], policies: &Policies, outcome: &Outcome) -> bool {
        decisions
            .iter()
            .all(|&id| policies[id][self.row(&self.nodes[id].parents, &outcome.states)] == outcome.states[id])
    }

    /// The maximum expected utility, unless there are too many strategies. Only rows that can occur count.
    pub fn best(&self) -> Option<f64> {
        let (outcomes, open) = (self.outcomes(), self.open());
        let rows_of = |outcome: &Outcome| {
            open.iter().map(|&id| (id, self.row(&self.nodes[id].parents, &outcome.states))).collect::<Vec<_>>()
        };
        let mut rows: Vec<_> = outcomes.iter().flat_map(rows_of).collect();
        rows.sort_unstable();
        rows.dedup();
        let strategies: f64 = rows.iter().map(|&(id, _)| self.nodes[id].card as f64).product();
        if strategies * outcomes.len() as f64 > 2e5 {
            return None;
        }
        let mut policies: Policies = self.nodes.iter().map(|node| vec![0; self.rows(&node.parents)]).collect();
        let utility = |mut number: usize| {
            for &(id, row) in &rows {
                policies[id][row] = number % self.nodes[id].card;
                number /= self.nodes[id].card;
            }
            mean(outcomes.iter().filter(|outcome| self.agrees(&open, &policies, outcome)))
        };
        (0..strategies as usize).map(utility).reduce(f64::max)
    }

    /// The tables of a strategy, in the rows that these outcomes have.
    pub fn policies(&self, plan: &Strategy, outcomes: &[Outcome]) -> Policies {
        let mut policies: Policies = self.nodes.iter().map(|node| vec![0; self.rows(&node.parents)]).collect();
        for id in self.open() {
            let (policy, parents) = (plan.policy(&name(id)).unwrap(), &self.nodes[id].parents);
            for outcome in outcomes {
                let pairs: Vec<_> =
                    parents.iter().map(|&parent| (name(parent), format!("s{}", outcome.states[parent]))).collect();
                let action = policy.action(pairs.iter().map(|(name, state)| (name.as_str(), state.as_str()))).unwrap();
                policies[id][self.row(parents, &outcome.states)] = action.to_string()[1..].parse().unwrap();
            }
        }
        policies
    }
}

/// The expected utility among some outcomes. It is NaN if there are none.
pub fn mean<'a>(outcomes: impl Iterator<Item = &'a Outcome> + Clone) -> f64 {
    outcomes.clone().map(|outcome| outcome.weight * outcome.utility).sum::<f64>()
        / outcomes.map(|outcome| outcome.weight).sum::<f64>()
}
