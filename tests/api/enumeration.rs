//! The slow twin: random models, and their answers by listing every joint state. Nothing here asks gpm for a number.

use gpm::rand::RngExt;
use gpm::rand::seq::{IteratorRandom, SliceRandom};
use gpm::{Do, Evidence, Likelihood, Network, State};

use crate::support::Random;

#[derive(Debug, Clone)]
pub struct Table {
    /// A conditional's child is last.
    pub scope: Vec<usize>,
    pub is_conditional: bool,
    pub values: Vec<f64>,
}

#[derive(Debug, Clone)]
pub struct Spec {
    pub cards: Vec<usize>,
    /// The first variables are givens, the next are in cliques, and the rest have conditionals.
    pub givens: usize,
    pub tables: Vec<Table>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Known {
    Nothing,
    Seen(usize),
    Set(usize),
    Weighed(Vec<f64>),
}

pub fn name(variable: usize) -> String {
    format!("v{variable}")
}

pub fn joint_states(cards: &[usize]) -> Vec<Vec<usize>> {
    let extend = |states: Vec<Vec<usize>>, &card: &usize| {
        states.iter().flat_map(|prefix| (0..card).map(move |state| [&prefix[..], &[state]].concat())).collect()
    };
    cards.iter().fold(vec![Vec::new()], extend)
}

pub fn ln_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if largest == f64::NEG_INFINITY {
        largest
    } else {
        largest + terms.map(|term| (term - largest).exp()).sum::<f64>().ln()
    }
}

impl Spec {
    /// `weight` draws an entry of a table, before rows are normalised.
    pub fn random(random: &mut Random, cards: Vec<usize>, widest: usize, weight: impl Fn(&mut Random) -> f64) -> Self {
        let givens = random.random_range(0..2);
        let modelled = cards.len() - givens;
        let undirected = [0, modelled, modelled / 2][random.random_range(0..3)];
        let mut spec = Self { cards, givens, tables: Vec::new() };
        for variable in givens..spec.cards.len() {
            let is_conditional = variable >= givens + undirected;
            let candidates =
                (0..if is_conditional { variable } else { givens + undirected }).filter(|&other| other != variable);
            let count = random.random_range(0..widest);
            let mut scope = candidates.sample(random, count);
            scope.shuffle(random);
            scope.push(variable);
            let mut values: Vec<_> =
                (0..scope.iter().map(|&v| spec.cards[v]).product()).map(|_| weight(random)).collect();
            for row in values.chunks_mut(spec.cards[variable]).filter(|_| is_conditional) {
                if row.iter().all(|&p| p == 0.0) {
                    row[0] = 1.0;
                }
                let sum: f64 = row.iter().sum();
                row.iter_mut().for_each(|p| *p /= sum);
            }
            spec.tables.push(Table { scope, is_conditional, values });
        }
        spec
    }

    pub fn network(&self) -> Network {
        let mut builder = Network::builder();
        for (variable, &card) in self.cards.iter().enumerate() {
            match variable < self.givens {
                true => builder.given(&name(variable), (0..card).map(|state| state.to_string())),
                false => builder.numbered(&name(variable), card),
            };
        }
        for table in &self.tables {
            let names: Vec<_> = table.scope.iter().copied().map(name).collect();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            match names.split_last() {
                Some((child, parents)) if table.is_conditional => builder.table(child, parents, &table.values),
                _ => builder.clique(&names, &table.values),
            };
        }
        builder.build().unwrap()
    }

    pub fn random_knowledge(&self, random: &mut Random, with_interventions: bool) -> Vec<Known> {
        let known = self.cards.iter().enumerate().map(|(variable, &card)| match random.random_range(0..12) {
            _ if variable < self.givens => Known::Seen(random.random_range(0..card)),
            0 | 1 => Known::Seen(random.random_range(0..card)),
            2 => Known::Weighed((0..card).map(|_| random.random_range(0.1..3.0)).collect()),
            3 if with_interventions => Known::Set(random.random_range(0..card)),
            _ => Known::Nothing,
        });
        known.collect()
    }

    pub fn evidence(network: &Network, knowledge: &[Known]) -> Evidence {
        let mut seen = network.evidence([]).unwrap();
        for (variable, known) in knowledge.iter().enumerate() {
            match known {
                Known::Nothing => Ok(()),
                Known::Seen(state) => seen.set(&name(variable), &*state.to_string()),
                Known::Set(state) => seen.set(&name(variable), Do(&*state.to_string())),
                Known::Weighed(weights) => seen.set(&name(variable), Likelihood(weights)),
            }
            .unwrap();
        }
        seen
    }

    pub fn index(&self, variables: &[usize], states: &[usize]) -> usize {
        variables.iter().fold(0, |index, &variable| index * self.cards[variable] + states[variable])
    }

    pub fn states_of(&self, state: &State) -> Vec<usize> {
        (0..self.cards.len()).map(|variable| state.index(&name(variable)).unwrap_or(0)).collect()
    }

    pub fn ln_weight(&self, knowledge: &[Known], states: &[usize]) -> f64 {
        let is_cut =
            |table: &Table| table.is_conditional && matches!(knowledge[*table.scope.last().unwrap()], Known::Set(_));
        let factors = self
            .tables
            .iter()
            .filter(|table| !is_cut(table))
            .map(|table| table.values[self.index(&table.scope, states)]);
        let findings = knowledge.iter().zip(states).map(|(known, &state)| match known {
            Known::Nothing => 1.0,
            Known::Seen(seen) | Known::Set(seen) => f64::from(*seen == state),
            Known::Weighed(weights) => weights[state],
        });
        factors.chain(findings).map(f64::ln).sum()
    }

    pub fn enumerate(&self, knowledge: &[Known]) -> Listing<'_> {
        let rows: Vec<_> =
            joint_states(&self.cards).into_iter().map(|states| (self.ln_weight(knowledge, &states), states)).collect();
        Listing { spec: self, ln_total: ln_sum(rows.iter().map(|row| row.0)), rows }
    }

    /// The total when only the givens and interventions are known.
    pub fn ln_partition(&self, knowledge: &[Known]) -> f64 {
        let is_kept = |variable, known: &Known| variable < self.givens || matches!(known, Known::Set(_));
        let kept = knowledge
            .iter()
            .enumerate()
            .map(|(v, known)| if is_kept(v, known) { known.clone() } else { Known::Nothing });
        self.enumerate(&kept.collect::<Vec<_>>()).ln_total
    }
}

pub struct Listing<'a> {
    spec: &'a Spec,
    rows: Vec<(f64, Vec<usize>)>,
    pub ln_total: f64,
}

impl Listing<'_> {
    /// The posterior over some variables, the last changing fastest.
    pub fn posterior(&self, variables: &[usize]) -> Vec<f64> {
        let mut table = vec![0.0; variables.iter().map(|&variable| self.spec.cards[variable]).product()];
        for (ln_weight, states) in &self.rows {
            table[self.spec.index(variables, states)] += (ln_weight - self.ln_total).exp();
        }
        table
    }

    /// ln of the largest entry of that table, before normalising.
    pub fn ln_best(&self, variables: &[usize]) -> f64 {
        self.posterior(variables).into_iter().fold(0.0, f64::max).ln() + self.ln_total
    }
}
