//! Graphs from text, and small models of tables that are solved by enumeration.

use gpm::rand::RngExt;
use gpm::{CausalGraph, Dataset, Graph};

use crate::support::Random;

/// From arrows such as `"z>x z>y x>y"`. A variable whose name starts with `u` is hidden.
pub fn graph(arrows: &str) -> CausalGraph {
    let arrows: Vec<_> = arrows.split_whitespace().map(|arrow| arrow.split_once('>').unwrap()).collect();
    let mut names = Vec::new();
    for name in arrows.iter().flat_map(|&(parent, child)| [parent, child]) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    Graph::directed(&names, &arrows).unwrap().hiding(names.iter().filter(|name| name.starts_with('u'))).unwrap()
}

/// Every joint state, the last changing fastest.
pub fn joint_states(cards: &[usize]) -> Vec<Vec<usize>> {
    let extend = |states: Vec<Vec<usize>>, &card: &usize| {
        states.iter().flat_map(|head| (0..card).map(move |state| [&head[..], &[state]].concat())).collect()
    };
    cards.iter().fold(vec![Vec::new()], extend)
}

pub fn name(variable: usize) -> String {
    format!("v{variable}")
}

pub fn names(variables: &[usize]) -> Vec<String> {
    variables.iter().copied().map(name).collect()
}

/// A Bayesian network whose variables are numbered parents first.
pub struct Tables {
    pub cards: Vec<usize>,
    pub parents: Vec<Vec<usize>>,
    pub rows: Vec<Vec<Vec<f64>>>,
    pub is_hidden: Vec<bool>,
}

impl Tables {
    /// Some hidden roots with two children each, and then `count` variables, a few of them hidden too.
    pub fn random(count: usize, random: &mut Random) -> Self {
        let roots = random.random_range(0..count.min(5));
        let mut parents = vec![Vec::new(); roots + count];
        for root in 0..roots {
            let first = random.random_range(0..count);
            parents[roots + first].push(root);
            parents[roots + (first + random.random_range(1..count)) % count].push(root);
        }
        for (child, parents) in parents.iter_mut().enumerate().skip(roots) {
            parents.extend(
                (roots..child).filter(|&parent| random.random_bool(if parent + 1 == child { 0.7 } else { 0.3 })),
            );
        }
        let cards = (0..roots + count).map(|variable| if variable % 5 == 4 { 3 } else { 2 }).collect();
        let is_hidden = (0..roots + count).map(|variable| variable < roots || random.random_bool(0.1)).collect();
        Self::with_random_rows(cards, parents, is_hidden, random)
    }

    pub fn with_random_rows(
        cards: Vec<usize>,
        parents: Vec<Vec<usize>>,
        is_hidden: Vec<bool>,
        random: &mut Random,
    ) -> Self {
        let mut row = |card: usize| {
            let weights: Vec<f64> = (0..card).map(|_| random.random_range(0.15..1.0)).collect();
            weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
        };
        let table = |(own, &card): (&Vec<usize>, &usize)| {
            (0..own.iter().map(|&parent| cards[parent]).product()).map(|_| row(card)).collect()
        };
        Self { rows: parents.iter().zip(&cards).map(table).collect(), cards, parents, is_hidden }
    }

    pub fn observed(&self) -> Vec<usize> {
        (0..self.cards.len()).filter(|&variable| !self.is_hidden[variable]).collect()
    }

    /// Without the arrows out of some variables.
    pub fn graph_without(&self, cut: &[usize]) -> Graph {
        let arrows = self.parents.iter().enumerate().flat_map(|(child, parents)| {
            parents.iter().filter(|parent| !cut.contains(parent)).map(move |&parent| (name(parent), name(child)))
        });
        Graph::directed(&(0..self.cards.len()).map(name).collect::<Vec<_>>(), &arrows.collect::<Vec<_>>()).unwrap()
    }

    pub fn graph(&self) -> CausalGraph {
        self.graph_without(&[])
            .hiding((0..self.cards.len()).filter(|&variable| self.is_hidden[variable]).map(name))
            .unwrap()
    }

    pub fn row_number(&self, variable: usize, states: &[usize]) -> usize {
        self.parents[variable].iter().fold(0, |row, &parent| row * self.cards[parent] + states[parent])
    }

    /// Σ of the product of all tables but those of the variables that are `set`, for each joint state of those `kept`.
    pub fn marginal(&self, kept: &[usize], set: &[usize]) -> Vec<f64> {
        let mut sums = vec![0.0; kept.iter().map(|&variable| self.cards[variable]).product()];
        for states in joint_states(&self.cards) {
            let free = (0..states.len()).filter(|variable| !set.contains(variable));
            let product: f64 = free.map(|v| self.rows[v][self.row_number(v, &states)][states[v]]).product();
            sums[kept.iter().fold(0, |at, &variable| at * self.cards[variable] + states[variable])] += product;
        }
        sums
    }

    fn dataset(&self, rows: &[Vec<usize>], column_of: impl Fn(usize, usize) -> usize) -> Dataset {
        self.observed().into_iter().enumerate().fold(Dataset::new(), |table, (position, variable)| {
            let cells = rows.iter().map(|row| row[column_of(position, variable)]);
            table.with_ordered(&name(variable), 0..self.cards[variable], cells).unwrap()
        })
    }

    /// The exact joint of the observed variables, as weighted rows.
    pub fn exact_table(&self) -> Dataset {
        let cards: Vec<_> = self.observed().iter().map(|&variable| self.cards[variable]).collect();
        self.dataset(&joint_states(&cards), |position, _| position)
            .with_weights(self.marginal(&self.observed(), &[]))
            .unwrap()
    }

    pub fn sampled_table(&self, rows: usize, random: &mut Random) -> Dataset {
        let mut draw = |_| {
            let mut states = Vec::new();
            for variable in 0..self.cards.len() {
                let row = &self.rows[variable][self.row_number(variable, &states)];
                let uniform: f64 = random.random();
                states.push((1..row.len()).filter(|&state| row[..state].iter().sum::<f64>() <= uniform).count());
            }
            states
        };
        self.dataset(&(0..rows).map(&mut draw).collect::<Vec<_>>(), |_, variable| variable)
    }
}
