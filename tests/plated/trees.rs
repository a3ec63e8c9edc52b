//! Forests and chains of hidden states, however their tables vary, against [Pearl's messages](crate::pearl).

use gpm::ndarray::{Array2, ArrayView2};
use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::rand::seq::SliceRandom;
use gpm::{Kernel, Question, Schedule, Table};

use crate::pearl::{Edge, Solution, Tables};
use crate::support::{Random, assert_all_close, assert_close, assert_fails_with, assert_near, fits, seeded};

const SYMBOLS: usize = 3;

model! {
    struct Kin {
        size k;
        plate n { w[n]: 0..k; y[n]: 0..3; y[n] <- w[n]; }
        edges link: (child, parent) in n { given kind[link]: 0..2; w[child] <- kind[link], w[parent]; }
    }

    struct Driven {
        size k;
        plate t { given kind[t]: 0..2; w[t]: 0..k; y[t]: 0..3; w[t] <- kind[t], w[t - 1]; y[t] <- w[t]; }
    }

    struct Springs {
        plate n { given lean[n]: f64; w[n]: 0..3; clique(w[n]) as tilt = energy |w| lean[n] * w as f64; }
        edges link: (a, b) in n {
            given pull[link]: f64;
            clique(w[a], w[b]) as spring = energy |left, right| pull[link] * (left as f64 - 2.0 * right as f64).abs();
            clique(w[b], w[a]) as bias = energy [[0, 1, 2], [0.5, 0, 0], [0, 3, 0.25]];
        }
    }

    struct Drifting {
        plate t {
            given stay[t]: f64;
            w[t]: 0..3;
            count[t]: u32;
            w[0] = [0.2, 0.3, 0.5];
            w[t] <- w[t - 1] = |from| [0, 1, 2].map(|to| drift(stay[t], from, to));
            count[t] <- w[t] = Poisson { rate: [1, 4, 9] };
        }
    }

    struct Steered {
        plate t {
            given push[t]: f64;
            given sensor[t]: 0..2;
            w[t]: 0..3;
            x[t]: f64;
            w[0] = [0.2, 0.3, 0.5];
            w[t] <- w[t - 1], push[t] = |from: usize| Softmax::new([[0.0], [1.0], [-2.0]], [from as f64, 0.5, 0.0]);
            x[t] <- sensor[t], w[t] = Normal { mean: [[0, 1, 2], [3, 1, -1]], cov: 1 };
        }
    }

    struct Layered {
        plate t {
            w[t]: 0..2;
            h[t]: 0..3;
            x[t]: f64;
            w[0] = [0.4, 0.6];
            w[t] <- w[t - 1] = [[0.9, 0.1], [0.3, 0.7]];
            h[t] <- w[t] = [[0.5, 0.25, 0.25], [0.1, 0.2, 0.7]];
            x[t] <- w[t], h[t] = Normal { mean: [[0, 1, 2], [3, 1, -1]], cov: 1 };
        }
    }

    struct Repeated {
        plate n {
            w[n]: 0..2;
            w[n] = [0.25, 0.75];
            plate j { x[n, j]: f64; x[n, j] <- w[n] = Normal { mean: [-1, 1], cov: 1 }; }
        }
        edges link: (child, parent) in n {
            y[link]: bool;
            w[child] <- w[parent] = [[0.9, 0.1], [0.2, 0.8]];
            y[link] <- w[parent] = [0.3, 0.6];
        }
    }

    struct Sites {
        plate n { plate s { w[n, s]: 0..2; w[n, s] = [0.25, 0.75]; } }
        edges link: (child, parent) in n { plate s { w[child, s] <- w[parent, s] = [[0.9, 0.1], [0.2, 0.8]]; } }
    }

    struct Switched {
        plate t {
            given fast[t]: bool;
            w[t], v[t]: 0..3;
            w[0] = [0.2, 0.3, 0.5];
            v[0] = [0.2, 0.3, 0.5];
            w[t] <- w[t - 1] = |from| [0, 1, 2].map(|to| drift(if fast[t] { 0.2 } else { 0.9 }, from, to));
            v[t] <- v[t - 1] = |from| [0, 1, 2].map(|to| drift(if fast[t] { 0.2 } else { 1.0 / (t + 1) as f64 }, from, to));
        }
    }

    struct Sensed {
        plate t {
            given sensor[t]: 0..2;
            w[t]: 0..3;
            x[t]: f64;
            w[0] = [0.2, 0.3, 0.5];
            w[t] <- w[t - 1] = |from| [0, 1, 2].map(|to| drift(0.8, from, to));
            x[t] <- w[t] = Normal { mean: MEANS[sensor[t]], cov: 1 };
        }
    }

    struct Copies {
        plate n { w[n]: 0..2; x[n]: f64; w[n] = [0.25, 0.75]; x[n] <- w[n] = Normal { mean: [-1, 1], cov: 1 }; }
        edges link: (child, parent) in n { w[child] <- w[parent] = [[1, 0], [0, 1]]; }
    }

    struct Noisy {
        plate n { w[n]: 0..2; x[n]: f64; w[n] = [0.25, 0.75]; x[n] <- w[n] = Normal { mean: [-1, 1], cov: 1 }; }
        edges link: (child, parent) in n { w[child] <- w[parent] = [[0.9, 0.1], [0.1, 0.9]]; }
    }
}

fn drift(stay: f64, from: usize, to: usize) -> f64 {
    [stay, 0.75 * (1.0 - stay), 0.25 * (1.0 - stay)][(to + 3 - from) % 3]
}

fn ln_normal(x: f64, mean: f64) -> f64 {
    if x.is_nan() { 0.0 } else { -0.5 * ((x - mean).powi(2) + std::f64::consts::TAU.ln()) }
}

fn ln_table(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<Vec<f64>> {
    (0..rows).map(|row| (0..columns).map(|column| entry(row, column)).collect()).collect()
}

fn uniforms(random: &mut Random, count: usize) -> Vec<f64> {
    (0..count).map(|_| random.random()).collect()
}

/// Rows of probabilities, with this share of zeros outside the first column.
fn rows(random: &mut Random, count: usize, length: usize, zeros: f64) -> Vec<f64> {
    let mut all = Vec::new();
    for _ in 0..count {
        let weight = |column| if column > 0 && random.random_bool(zeros) { 0.0 } else { 0.05 + random.random::<f64>() };
        let weights: Vec<_> = (0..length).map(weight).collect();
        all.extend(weights.iter().map(|weight| weight / weights.iter().sum::<f64>()));
    }
    all
}

/// Each child with its parent, parents first. A tenth of the nodes are roots.
fn forest(random: &mut Random, nodes: usize, is_shuffled: bool) -> Vec<(usize, usize)> {
    let mut names: Vec<_> = (0..nodes).collect();
    if is_shuffled {
        names.shuffle(random);
    }
    let pair = |child| random.random_bool(0.9).then(|| (names[child], names[random.random_range(0..child)]));
    (1..nodes).filter_map(pair).collect()
}

#[track_caller]
fn assert_marginals(found: ArrayView2<'_, f64>, expected: &[Vec<f64>]) {
    assert_near(found.as_slice().unwrap(), &expected.concat(), 1e-10);
}

/// What is known of the hidden states themselves.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Told {
    Nothing,
    Seen,
    Set,
    Weighed,
}

/// A random model and case for `Kin` or `Driven`.
struct Trial {
    k: usize,
    start: Vec<f64>,
    moves: Vec<f64>,
    emissions: Vec<f64>,
    symbols: Vec<Option<usize>>,
    told: Told,
    states: Vec<Option<usize>>,
    weights: Array2<f64>,
    /// For each node, which table leads to it.
    kinds: Vec<usize>,
}

impl Trial {
    fn new(random: &mut Random, k: usize, nodes: usize, told: Told, zeros: f64) -> Self {
        // The first state is always possible.
        let state = |random: &mut Random| if zeros > 0.0 { 0 } else { random.random_range(0..k) };
        Self {
            k,
            start: rows(random, 1, k, zeros),
            moves: rows(random, 2 * k, k, zeros),
            emissions: rows(random, k, SYMBOLS, 0.0),
            symbols: (0..nodes).map(|_| random.random_bool(0.8).then(|| random.random_range(0..SYMBOLS))).collect(),
            told,
            states: (0..nodes).map(|_| random.random_bool(0.2).then(|| state(random))).collect(),
            weights: Array2::from_shape_fn((nodes, k), |_| random.random()),
            kinds: (0..nodes).map(|_| random.random_range(0..2)).collect(),
        }
    }

    fn is_set(&self, node: usize) -> bool {
        self.told == Told::Set && self.states[node].is_some()
    }

    fn tables(&self, pairs: &[(usize, usize)]) -> Tables {
        let k = self.k;
        let mut is_root = vec![true; self.symbols.len()];
        pairs.iter().for_each(|&(child, _)| is_root[child] = false);
        let weight = |node: usize, state: usize| {
            let of_start = if is_root[node] && !self.is_set(node) { self.start[state] } else { 1.0 };
            let of_symbol = self.symbols[node].map_or(1.0, |symbol| self.emissions[state * SYMBOLS + symbol]);
            let of_state = match (self.told, self.states[node]) {
                (Told::Seen | Told::Set, Some(known)) => f64::from(known == state),
                (Told::Weighed, _) => self.weights[[node, state]],
                _ => 1.0,
            };
            (of_start * of_symbol * of_state).ln()
        };
        let edge = |&(child, parent): &(usize, usize)| {
            let moves = &self.moves[self.kinds[child] * k * k..];
            let ln = ln_table(k, k, |from, to| if self.is_set(child) { 0.0 } else { moves[from * k + to].ln() });
            Edge { parent, child, ln }
        };
        Tables { ln_nodes: ln_table(is_root.len(), k, weight), edges: pairs.iter().map(edge).collect() }
    }

    fn counts_of_moves(&self, pairs: &[(usize, usize)], solution: &Solution) -> Vec<f64> {
        let mut counts = vec![0.0; self.moves.len()];
        for (&(child, _), joint) in pairs.iter().zip(&solution.pairs).filter(|((child, _), _)| !self.is_set(*child)) {
            let of_kind = &mut counts[self.kinds[child] * self.k * self.k..];
            of_kind.iter_mut().zip(joint).for_each(|(count, p)| *count += p);
        }
        counts
    }

    /// For each node, the probability of each symbol.
    fn marginals_of_symbols(&self, solution: &Solution) -> Vec<Vec<f64>> {
        ln_table(self.symbols.len(), SYMBOLS, |node, symbol| match self.symbols[node] {
            Some(seen) => f64::from(seen == symbol),
            None => (0..self.k).map(|w| solution.marginals[node][w] * self.emissions[w * SYMBOLS + symbol]).sum(),
        })
    }
}

/// Checks every exact query of a `Trial`, and with few nodes the draws too.
macro_rules! check_trial {
    ($trial:ident, $pairs:expr, $model:ident, $seen:expr) => {{
        let seen = $seen.y(&$trial.symbols);
        let seen = match $trial.told {
            Told::Nothing => seen,
            Told::Seen => seen.w(&$trial.states),
            Told::Set => seen.w(Do(&$trial.states)),
            Told::Weighed => seen.w(Likelihood(&$trial.weights)),
        };
        let tables = $trial.tables($pairs);
        let solution = tables.solve();
        assert_close($model.ln_evidence(&seen).unwrap(), solution.ln_total);
        let belief = $model.marginals(&seen).unwrap();
        assert_marginals(belief.w(), &solution.marginals);
        assert_marginals(belief.y(), &$trial.marginals_of_symbols(&solution));
        let best = $model.map_over(["w"], &seen).unwrap();
        assert_all_close(&[best.ln_score, tables.ln_score(&best.state.w.unwrap().to_vec())], &[solution.ln_best; 2]);
        let counts = $model.statistics(&seen).unwrap();
        assert_near(counts.w.values(), &$trial.counts_of_moves($pairs, &solution), 1e-8);

        if $trial.k <= 3 && $trial.symbols.len() == 4 {
            let all = tables.joint_states();
            let mut draws = vec![0; all.len()];
            let random = &mut seeded(1);
            for _ in 0..1000 {
                let drawn = $model.sample(&seen, random).unwrap().w.to_vec();
                draws[all.iter().position(|states| *states == drawn).unwrap()] += 1;
            }
            let probabilities = all.iter().map(|states| (tables.ln_score(states) - solution.ln_total).exp());
            assert!(fits(&draws, &probabilities.collect::<Vec<_>>()));
        }
    }};
}

fn trials() -> impl Iterator<Item = (Random, Trial)> {
    let sizes = [
        (1, 9),
        (2, 1),
        (2, 2),
        (2, 4),
        (3, 4),
        (3, 1300),
        (4, 60),
        (5, 1100),
        (8, 200),
        (13, 1200),
        (26, 40),
        (66, 12),
    ];
    let kinds = [Told::Nothing, Told::Seen, Told::Set, Told::Weighed].map(|told| [(told, 0.0), (told, 0.8)]);
    let all = sizes.into_iter().flat_map(move |size| kinds.into_iter().flatten().map(move |kind| (size, kind)));
    all.zip(0..).map(|(((k, nodes), (told, zeros)), seed)| {
        let mut random = seeded(seed);
        let trial = Trial::new(&mut random, k, nodes, told, zeros);
        (random, trial)
    })
}

#[test]
fn a_forest_of_arrows_is_exact_in_any_order() {
    for (mut random, trial) in trials() {
        let k = trial.k;
        let params = KinParams {
            w_root: Table::new(&[k], trial.start.clone()).unwrap(),
            w: Table::new(&[2, k, k], trial.moves.clone()).unwrap(),
            y: Table::new(&[k, SYMBOLS], trial.emissions.clone()).unwrap(),
        };
        let model = Kin::from_params(KinSizes { k }, params).unwrap();
        let is_shuffled = random.random_bool(0.6);
        let pairs = forest(&mut random, trial.symbols.len(), is_shuffled);
        let mut listed = pairs.clone();
        if is_shuffled {
            listed.shuffle(&mut random);
        }
        let kinds: Vec<_> = listed.iter().map(|&(child, _)| trial.kinds[child]).collect();
        check_trial!(trial, &pairs, model, Kin::evidence(&kinds, &listed));
    }
}

#[test]
fn a_chain_whose_matrix_an_input_chooses_is_exact() {
    for (_, trial) in trials() {
        let k = trial.k;
        let params = DrivenParams {
            w_0: Table::new(&[2, k], trial.start.repeat(2)).unwrap(),
            w: Table::new(&[2, k, k], trial.moves.clone()).unwrap(),
            y: Table::new(&[k, SYMBOLS], trial.emissions.clone()).unwrap(),
        };
        let model = Driven::from_params(DrivenSizes { k }, params).unwrap();
        let pairs: Vec<_> = (1..trial.symbols.len()).map(|step| (step, step - 1)).collect();
        check_trial!(trial, &pairs, model, Driven::evidence(&trial.kinds));
    }
}

#[test]
fn cliques_along_edges_may_have_either_end_first_and_tables_of_their_own() {
    const BIAS: [[f64; 3]; 3] = [[0.0, 1.0, 2.0], [0.5, 0.0, 0.0], [0.0, 3.0, 0.25]];
    for (nodes, scale) in [(3, 1.0), (700, 1.0), (700, 900.0)] {
        let random = &mut seeded(nodes as u64);
        let pairs = forest(random, nodes, true);
        let listed: Vec<_> =
            pairs.iter().map(|&(a, b)| if random.random_bool(0.5) { (a, b) } else { (b, a) }).collect();
        let [leans, pulls] = [nodes, pairs.len()].map(|count| uniforms(random, count));
        let pulls: Vec<_> = pulls.iter().map(|pull| scale * pull).collect();
        let edge = |number: usize| {
            let (child, parent) = pairs[number];
            let ln = ln_table(3, 3, |above, below| {
                let (a, b) = if listed[number].0 == parent { (above, below) } else { (below, above) };
                -pulls[number] * (a as f64 - 2.0 * b as f64).abs() - BIAS[b][a]
            });
            Edge { parent, child, ln }
        };
        let ln_nodes = ln_table(nodes, 3, |node, state| -leans[node] * state as f64);
        let solution = Tables { ln_nodes, edges: (0..pairs.len()).map(edge).collect() }.solve();

        let (model, seen) = (Springs::new(), Springs::evidence(&leans, &pulls, &listed));
        let plan = model.query_plan(Question::Marginals, &seen).unwrap().parts.remove(0);
        assert_eq!((plan.schedule, plan.kernels), (Schedule::Forest, vec![Kernel::SumProduct]));
        assert_close(model.ln_partition(&seen).unwrap(), solution.ln_total);
        assert_marginals(model.marginals(&seen).unwrap().w(), &solution.marginals);
        assert_close(model.map(&seen).unwrap().ln_score, solution.ln_best);
        let of_edge = |number: usize| solution.pairs[number][if listed[number].0 == pairs[number].1 { 3 } else { 1 }];
        assert_close(model.statistics(&seen).unwrap().bias[(0, 1)], (0..pairs.len()).map(of_edge).sum());
    }
}

fn chain_edges(length: usize, ln: impl Fn(usize) -> Vec<Vec<f64>>) -> Vec<Edge> {
    (1..length).map(|step| Edge { parent: step - 1, child: step, ln: ln(step) }).collect()
}

#[test]
fn a_chain_may_compute_each_matrix() {
    // Where a state is sure to stay, some transitions are impossible.
    for (length, sure) in [(3, 2.0), (2500, 2.0), (2500, 0.2)] {
        let random = &mut seeded(2);
        let stays: Vec<_> = uniforms(random, length).iter().map(|&u| if u > sure { 1.0 } else { u }).collect();
        let count =
            |step| random.random_bool(0.9).then(|| if step % 97 == 96 { 150 } else { random.random_range(0..12) });
        let counts: Vec<Option<u32>> = (0..length).map(count).collect();
        let ln_node = |step: usize, state: usize| {
            let rate: f64 = [1.0, 4.0, 9.0][state];
            let ln_poisson = |count: u32| f64::from(count) * rate.ln() - rate - libm::lgamma(f64::from(count + 1));
            counts[step].map_or(0.0, ln_poisson) + if step == 0 { f64::ln([0.2, 0.3, 0.5][state]) } else { 0.0 }
        };
        let edges = chain_edges(length, |step| ln_table(3, 3, |from, to| drift(stays[step], from, to).ln()));
        let tables = Tables { ln_nodes: ln_table(length, 3, ln_node), edges };
        let solution = tables.solve();

        let (model, seen) = (Drifting::new(), Drifting::evidence(&stays).count(&counts));
        let kernel = if length < 10 { Kernel::Step } else { Kernel::ForwardBackward };
        assert_eq!(model.query_plan(Question::Marginals, &seen).unwrap().parts[0].kernels, [kernel]);
        assert_close(model.ln_evidence(&seen).unwrap(), solution.ln_total);
        let belief = model.marginals(&seen).unwrap();
        assert_marginals(belief.w(), &solution.marginals);
        for step in (0..length).filter(|&step| counts[step].is_none()) {
            let [a, b, c] = solution.marginals[step][..] else { unreachable!() };
            assert_near(&[belief.count().mean[step]], &[a + 4.0 * b + 9.0 * c], 1e-9);
        }
        assert_close(
            tables.ln_score(&model.map_over(["w"], &seen).unwrap().state.w.unwrap().to_vec()),
            solution.ln_best,
        );
        assert!(tables.ln_score(&model.sample(&seen, random).unwrap().w.to_vec()).is_finite());
    }
    let refused = Drifting::new().marginals(&Drifting::evidence([0.5, 0.5, 0.5, 0.5, 1.5, 0.5]));
    assert_fails_with(refused, &["w[4]"]);
}

const MEANS: [[f64; 3]; 2] = [[0.0, 1.0, 2.0], [3.0, 1.0, -1.0]];

#[test]
fn a_softmax_steers_a_chain_whose_sensor_changes() {
    let (random, length) = (&mut seeded(3), 1500);
    let pushes = uniforms(random, length);
    let sensors: Vec<_> = (0..length).map(|_| random.random_range(0..2)).collect();
    let readings: Vec<_> = uniforms(random, length).iter().map(|&u| if u < 0.1 { f64::NAN } else { 3.0 * u }).collect();
    let ln_node = |step: usize, state: usize| {
        let ln_start = if step == 0 { f64::ln([0.2, 0.3, 0.5][state]) } else { 0.0 };
        ln_start + ln_normal(readings[step], MEANS[sensors[step]][state])
    };
    let ln_softmax = |step: usize, from: usize, to: usize| {
        let scores = [from as f64, 0.5 + pushes[step], -2.0 * pushes[step]];
        scores[to] - scores.iter().map(|score| score.exp()).sum::<f64>().ln()
    };
    let edges = chain_edges(length, |step| ln_table(3, 3, |from, to| ln_softmax(step, from, to)));
    let tables = Tables { ln_nodes: ln_table(length, 3, ln_node), edges };
    let solution = tables.solve();

    let (model, seen) = (Steered::new(), Steered::evidence(&pushes, &sensors).x(&readings));
    assert_close(model.ln_evidence(&seen).unwrap(), solution.ln_total);
    assert_marginals(model.marginals(&seen).unwrap().w(), &solution.marginals);
    let path = model.map(&seen).unwrap().state.w.to_vec();
    assert_close(tables.ln_score(&path), solution.ln_best);
    assert_close(model.ln_evidence(&seen.w(&path)).unwrap(), solution.ln_best);
}

#[test]
fn a_given_may_choose_a_density_in_its_fields() {
    let (random, length) = (&mut seeded(8), 2500);
    let sensors: Vec<_> = (0..length).map(|step| usize::from(step < 500 && random.random_bool(0.5))).collect();
    let readings: Vec<_> = uniforms(random, length).iter().map(|&u| if u < 0.1 { f64::NAN } else { 3.0 * u }).collect();
    let mut ln_nodes = ln_table(length, 3, |step, state| ln_normal(readings[step], MEANS[sensors[step]][state]));
    ln_nodes[0].iter_mut().zip([0.2, 0.3, 0.5]).for_each(|(ln, start)| *ln += f64::ln(start));
    let edges = chain_edges(length, |_| ln_table(3, 3, |from, to| drift(0.8, from, to).ln()));
    let solution = Tables { ln_nodes, edges }.solve();
    let belief = Sensed::new().marginals(&Sensed::evidence(&sensors).x(&readings)).unwrap();
    assert_marginals(belief.w(), &solution.marginals);
    assert_close(belief.ln_score(), solution.ln_total);
}

#[test]
fn a_chain_with_a_mixture_under_each_step_is_a_tree() {
    let length = 300;
    let readings = uniforms(&mut seeded(4), length);
    let mut ln_nodes = [ln_table(length, 2, |_, _| 0.0), ln_table(length, 3, |_, _| 0.0)].concat();
    ln_nodes[0] = vec![f64::ln(0.4), f64::ln(0.6)];
    let mut edges = chain_edges(length, |_| ln_table(2, 2, |from, to| f64::ln([[0.9, 0.1], [0.3, 0.7]][from][to])));
    for (step, &x) in readings.iter().enumerate() {
        let ln = ln_table(2, 3, |w, h| f64::ln([[0.5, 0.25, 0.25], [0.1, 0.2, 0.7]][w][h]) + ln_normal(x, MEANS[w][h]));
        edges.push(Edge { parent: step, child: length + step, ln });
    }
    let solution = Tables { ln_nodes, edges }.solve();

    let (model, seen) = (Layered::new(), Layered::evidence().x(&readings));
    assert_eq!(model.query_plan(Question::Map, &seen).unwrap().parts[0].kernels, [Kernel::MaxProduct]);
    assert_close(model.ln_evidence(&seen).unwrap(), solution.ln_total);
    let belief = model.marginals(&seen).unwrap();
    assert_marginals(belief.w(), &solution.marginals[..length]);
    assert_marginals(belief.h(), &solution.marginals[length..]);
    let best = model.map(&seen).unwrap();
    assert_all_close(&[best.ln_score, model.ln_score(&best.state).unwrap()], &[solution.ln_best; 2]);
    let of_steps = solution.pairs[length - 1..].iter();
    assert_close(model.statistics(&seen).unwrap().h[(1, 2)], of_steps.map(|joint| joint[5]).sum());
}

#[test]
fn a_table_of_a_discrete_given_is_shared_only_if_it_mentions_no_index() {
    let fast: Vec<_> = (0..200).map(|step| step % 3 == 0).collect();
    let belief = Switched::new().marginals(&Switched::evidence(&fast)).unwrap();
    let slow: [fn(usize) -> f64; 2] = [|_| 0.9, |step| 1.0 / (step + 1) as f64];
    for (found, slow) in [belief.w(), belief.v()].into_iter().zip(slow) {
        let mut ln_nodes = ln_table(fast.len(), 3, |_, _| 0.0);
        ln_nodes[0] = [0.2, 0.3, 0.5].map(f64::ln).to_vec();
        let stay = |step: usize| if fast[step] { 0.2 } else { slow(step) };
        let edges = chain_edges(fast.len(), |step| ln_table(3, 3, |from, to| drift(stay(step), from, to).ln()));
        assert_marginals(found, &Tables { ln_nodes, edges }.solve().marginals);
    }
}

/// The tables of `Repeated` and `Sites`, with these ln likelihoods.
fn inheritance(pairs: &[(usize, usize)], mut ln_nodes: Vec<Vec<f64>>) -> Tables {
    for (_, row) in ln_nodes.iter_mut().enumerate().filter(|(node, _)| pairs.iter().all(|pair| pair.0 != *node)) {
        *row = vec![row[0] + f64::ln(0.25), row[1] + f64::ln(0.75)];
    }
    let ln = ln_table(2, 2, |from, to| f64::ln([[0.9, 0.1], [0.2, 0.8]][from][to]));
    Tables { ln_nodes, edges: pairs.iter().map(|&(child, parent)| Edge { parent, child, ln: ln.clone() }).collect() }
}

#[test]
fn a_node_may_have_many_readings() {
    let (random, nodes) = (&mut seeded(5), 60);
    let pairs = forest(random, nodes, true);
    let readings = Array2::from_shape_fn((nodes, 5), |(node, j)| if node == j { f64::NAN } else { random.random() });
    let signs: Vec<_> = pairs.iter().map(|_| random.random_bool(0.5)).collect();
    let mut ln_nodes = ln_table(nodes, 2, |node, w| readings.row(node).mapv(|x| ln_normal(x, [-1.0, 1.0][w])).sum());
    for (&(_, parent), &sign) in pairs.iter().zip(&signs) {
        (0..2).for_each(|w| ln_nodes[parent][w] += f64::ln([[0.7, 0.3], [0.4, 0.6]][w][usize::from(sign)]));
    }
    let solution = inheritance(&pairs, ln_nodes).solve();

    let (model, seen) = (Repeated::new(), Repeated::evidence(&pairs).x(&readings).y(&signs));
    assert_eq!(model.query_plan(Question::Marginals, &seen).unwrap().parts[0].schedule, Schedule::Forest);
    assert_close(model.ln_evidence(&seen).unwrap(), solution.ln_total);
    let belief = model.marginals(&seen).unwrap();
    assert_marginals(belief.w(), &solution.marginals);
    assert_close(belief.x().mean[[3, 3]], 2.0 * solution.marginals[3][1] - 1.0);
    let of_signs =
        pairs.iter().zip(&signs).map(|(&(_, parent), &sign)| f64::from(sign) * solution.marginals[parent][1]);
    assert_close(model.statistics(&seen).unwrap().y[(1, true)], of_signs.sum());
}

#[test]
fn each_site_of_a_sequence_may_have_a_tree() {
    let (random, nodes) = (&mut seeded(6), 20);
    let pairs = forest(random, nodes, true);
    let states = Array2::from_shape_fn((nodes, 7), |_| random.random_bool(0.4).then(|| random.random_range(0..2)));
    let seen = Sites::evidence(&pairs).w(&states);
    assert_eq!(Sites::new().query_plan(Question::Marginals, &seen).unwrap().parts[0].schedule, Schedule::Forest);
    let of_site = |site: usize| {
        let ln_nodes = ln_table(nodes, 2, |node, w| f64::from(states[[node, site]].is_none_or(|seen| seen == w)).ln());
        inheritance(&pairs, ln_nodes).solve().ln_total
    };
    assert_close(Sites::new().ln_evidence(&seen).unwrap(), (0..7).map(of_site).sum());
}

#[test]
fn hubs_and_paths_along_edges_are_exact() {
    const NODES: usize = 3000;
    let random = &mut seeded(7);
    let readings: Vec<_> = uniforms(random, NODES).iter().map(|u| 4.0 * u - 2.0).collect();
    let hubs: Vec<_> = (1..NODES).map(|child| (child, random.random_range(0..child.min(4)))).collect();
    let path: Vec<_> = (1..NODES).map(|child| (child, child - 1)).collect();
    for (pairs, kernel) in [(hubs, Kernel::SumProduct), (path, Kernel::ForwardBackward)] {
        let mut tables = inheritance(&pairs, ln_table(NODES, 2, |node, w| ln_normal(readings[node], [-1.0, 1.0][w])));
        tables.edges.iter_mut().for_each(|edge| edge.ln[1] = vec![f64::ln(0.1), f64::ln(0.9)]);
        let solution = tables.solve();
        let (model, seen) = (Noisy::new(), Noisy::evidence(&pairs).x(&readings));
        assert_eq!(model.query_plan(Question::Marginals, &seen).unwrap().parts[0].kernels, [kernel]);
        let belief = model.marginals(&seen).unwrap();
        assert_marginals(belief.w(), &solution.marginals);
        assert_all_close(
            &[belief.ln_score(), model.map(&seen).unwrap().ln_score],
            &[solution.ln_total, solution.ln_best],
        );
    }
}

/// The first half of the readings make one state e^100,000 times as likely, and the second half take that back.
#[test]
fn evidence_that_a_float_cannot_hold_is_taken_back_in_a_hub_and_down_a_path() {
    const NODES: usize = 100_001;
    let reading = |node: usize| if node == 0 { 0.0 } else { f64::from(node <= NODES / 2) * 2.0 - 1.0 };
    let readings: Vec<_> = (0..NODES).map(reading).collect();
    let hub: Vec<_> = (1..NODES).map(|child| (child, 0)).collect();
    let path: Vec<_> = (1..NODES).map(|child| (child, child - 1)).collect();
    let ln_evidence: f64 = ln_normal(0.0, 1.0) + (NODES / 2) as f64 * (ln_normal(1.0, 1.0) + ln_normal(-1.0, 1.0));
    for pairs in [&hub, &path] {
        let seen = Copies::evidence(pairs).x(&readings);
        let belief = Copies::new().marginals(&seen).unwrap();
        assert_near(&[belief.w()[[0, 1]], belief.w()[[NODES - 1, 1]]], &[0.75; 2], 1e-6);
        assert_close(belief.ln_score(), ln_evidence);
        assert!(Copies::new().map(&seen).unwrap().state.w.iter().all(|&state| state == 1));
    }
    let belief = Noisy::new().marginals(&Noisy::evidence(&hub).x(&readings)).unwrap();
    assert_near(&[belief.w()[[0, 1]]], &[0.75], 1e-6);
}

#[test]
fn pairs_that_are_no_forest_of_arrows_are_refused_or_left_to_elimination() {
    let ask = |pairs: &[(usize, usize)]| Noisy::new().marginals(&Noisy::evidence(pairs).x([0.0; 4]));
    assert_fails_with(ask(&[(1, 0), (1, 2)]), &["two distributions"]);
    assert_fails_with(ask(&[(1, 0), (2, 1), (0, 2)]), &["directed cycle"]);
    assert_fails_with(ask(&[(1, 0), (0, 1)]), &["directed cycle"]);
    assert_fails_with(ask(&[(2, 2)]), &["directed cycle"]);
    assert_fails_with(ask(&[(4, 0)]), &["has the pair (4, 0)"]);
    let contradiction = Copies::evidence([(1, 0), (2, 0)]).w([None, Some(0), Some(1)]);
    assert_eq!(Copies::new().ln_evidence(&contradiction), Ok(f64::NEG_INFINITY));
    assert_fails_with(Copies::new().map(&contradiction), &["`w[2] = 1` cannot hold given `w[1] = 0`"]);

    for pairs in [[(0, 1), (1, 2), (2, 0)], [(0, 1), (1, 0), (2, 3)], [(0, 1), (2, 2), (2, 3)]] {
        let seen = Springs::evidence([0.0; 4], [1.0; 3], pairs);
        assert_eq!(
            Springs::new().query_plan(Question::Marginals, &seen).unwrap().parts[0].schedule,
            Schedule::Unrolled
        );
    }
}
