//! Small random tables, every DAG on them, and their scores by the textbook's formulas.

use std::collections::BTreeMap;

use gpm::rand::rngs::Xoshiro256PlusPlus;
use gpm::rand::{RngExt, SeedableRng};
use gpm::{Dataset, Graph, Score};
use rand_distr::StandardNormal;

pub const NAMES: [&str; 8] = ["m", "c", "x", "a", "q", "f", "b", "z"];

/// A bit for each parent of each variable.
pub type Dag = Vec<usize>;

pub fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn members(set: usize) -> impl Iterator<Item = usize> + Clone {
    (0..NAMES.len()).filter(move |member| set >> member & 1 == 1)
}

pub fn all_dags(variables: usize) -> Vec<Dag> {
    let is_acyclic = |dag: &Dag| {
        let mut placed = 0;
        while let Some(next) = (0..variables).find(|&child| placed >> child & 1 == 0 && dag[child] & !placed == 0) {
            placed |= 1 << next;
        }
        placed + 1 == 1 << variables
    };
    let decode =
        |code: usize| (0..variables).map(|child| code >> (child * variables) & ((1 << variables) - 1)).collect();
    (0..1 << (variables * variables)).map(decode).filter(is_acyclic).collect()
}

pub fn graph_of(dag: &Dag) -> Graph {
    let arrows =
        dag.iter().enumerate().flat_map(|(child, &set)| members(set).map(move |parent| (NAMES[parent], NAMES[child])));
    Graph::directed(&NAMES[..dag.len()], &arrows.collect::<Vec<_>>()).unwrap()
}

pub fn dag_of(graph: &Graph) -> Dag {
    let bit = |name: &str| 1 << NAMES.iter().position(|&other| other == name).unwrap();
    let parents = |name: &&str| graph.parents(name).unwrap().into_iter().map(bit).sum::<usize>();
    NAMES[..graph.variables().len()].iter().map(parents).collect()
}

#[derive(Clone)]
pub struct Plain {
    /// Of each column; 0 for a real.
    pub states: Vec<usize>,
    pub columns: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
}

impl Plain {
    /// Each column depends on up to two earlier ones.
    pub fn draw(states: &[usize], rows: usize, seed: u64) -> Self {
        let random = &mut random(seed);
        let mut columns: Vec<Vec<f64>> = Vec::new();
        for &count in states {
            let causes: Vec<_> = (0..columns.len().min(2)).map(|_| random.random_range(0..columns.len())).collect();
            let strength = random.random_range(0.2..0.9);
            let value = |row: usize| {
                let sum: f64 = causes.iter().map(|&cause| columns[cause][row]).sum();
                match count {
                    0 => strength * sum + random.sample::<f64, _>(StandardNormal),
                    // Every state occurs.
                    _ if row < count => row as f64,
                    _ if random.random_bool(strength) => (0.7 * sum).floor().rem_euclid(count as f64),
                    _ => random.random_range(0..count) as f64,
                }
            };
            columns.push((0..rows).map(value).collect());
        }
        Self { states: states.to_vec(), columns, weights: vec![1.0; rows] }
    }

    pub fn weighted(mut self, seed: u64) -> Self {
        let mut random = random(seed);
        self.weights.iter_mut().for_each(|weight| *weight = random.random_range(0.2..3.0));
        self
    }

    pub fn dataset(&self) -> Dataset {
        let mut table = Dataset::new();
        for ((name, column), &states) in NAMES.iter().zip(&self.columns).zip(&self.states) {
            let cells = column.iter().map(|&value| (!value.is_nan()).then_some(value as usize));
            table =
                if states == 0 { table.with_reals(name, column.clone()) } else { table.with_categories(name, cells) }
                    .unwrap();
        }
        table.with_weights(self.weights.clone()).unwrap()
    }

    pub fn strata(&self, categories: impl Iterator<Item = usize> + Clone) -> Vec<Vec<usize>> {
        let mut strata = BTreeMap::<Vec<usize>, Vec<usize>>::new();
        for row in 0..self.weights.len() {
            strata
                .entry(categories.clone().map(|column| self.columns[column][row] as usize).collect())
                .or_default()
                .push(row);
        }
        strata.into_values().collect()
    }

    pub fn weight(&self, rows: &[usize]) -> f64 {
        rows.iter().map(|&row| self.weights[row]).sum()
    }

    /// The mean squared residual, by Gram-Schmidt.
    pub fn residual_variance(&self, child: usize, inputs: &[usize], rows: &[usize]) -> f64 {
        let scaled =
            |value: &dyn Fn(usize) -> f64| rows.iter().map(|&row| self.weights[row].sqrt() * value(row)).collect();
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let mut basis: Vec<Vec<f64>> = vec![scaled(&|_| 1.0)];
        for &column in inputs.iter().chain([&child]) {
            let mut vector: Vec<f64> = scaled(&|row| self.columns[column][row]);
            for earlier in &basis {
                let share = dot(&vector, earlier) / dot(earlier, earlier);
                vector.iter_mut().zip(earlier).for_each(|(entry, earlier)| *entry -= share * earlier);
            }
            basis.push(vector);
        }
        dot(&basis[basis.len() - 1], &basis[basis.len() - 1]) / self.weight(rows)
    }

    /// -∞ if a category has a real parent.
    pub fn family(&self, child: usize, parents: usize, score: Score) -> f64 {
        let (reals, categories): (Vec<_>, Vec<_>) = members(parents).partition(|&parent| self.states[parent] == 0);
        let strata = self.strata(categories.iter().copied());
        let q: f64 = categories.iter().map(|&parent| self.states[parent] as f64).product();
        let r = self.states[child] as f64;
        let cost = if score == Score::Bic { self.weights.iter().sum::<f64>().ln() / 2.0 } else { 0.0 };
        if r == 0.0 {
            let peak =
                |rows: &Vec<usize>| (std::f64::consts::TAU * self.residual_variance(child, &reals, rows)).ln() + 1.0;
            return strata.iter().map(|rows| -self.weight(rows) / 2.0 * peak(rows)).sum::<f64>()
                - cost * q * (reals.len() + 2) as f64;
        } else if !reals.is_empty() {
            return f64::NEG_INFINITY;
        }
        let term = |rows: &Vec<usize>, cells: f64| match (score, self.weight(rows)) {
            (Score::Bdeu(alpha), n) => libm::lgamma(alpha / cells + n) - libm::lgamma(alpha / cells),
            (_, n) => n * n.ln(),
        };
        let cells: f64 =
            self.strata(categories.iter().copied().chain([child])).iter().map(|rows| term(rows, q * r)).sum();
        cells - strata.iter().map(|rows| term(rows, q)).sum::<f64>() - cost * q * (r - 1.0)
    }

    /// Scores any DAG, from a table of all families.
    pub fn scorer(&self, score: Score) -> impl Fn(&Dag) -> f64 + use<> {
        let variables = self.states.len();
        let family =
            |child: usize, set: usize| if set >> child & 1 == 1 { f64::NAN } else { self.family(child, set, score) };
        let families: Vec<Vec<_>> =
            (0..variables).map(|child| (0..1 << variables).map(|set| family(child, set)).collect()).collect();
        move |dag| dag.iter().enumerate().map(|(child, &set)| families[child][set]).sum()
    }
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-9 * (1.0 + expected.abs()), "found {found}, expected {expected}");
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, gpm::Error>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}
