//! Chains, trees, grids and conditional random fields, against the same models written out element by element.

use gpm::prelude::*;
use gpm::{Evidence, Model, Table};

use crate::checks::{Twins, check_all, untyped};
use crate::oracle::{Form, Known, Oracle, joint_states};
use crate::support::{assert_close, assert_fails_with, assert_near, seeded};

const START: [f64; 3] = [0.6, 0.4, 0.0];
const MOVES: [f64; 9] = [0.5, 0.5, 0.0, 0.0, 0.7, 0.3, 0.25, 0.25, 0.5];
const SYMBOLS: [f64; 6] = [0.9, 0.1, 0.5, 0.5, 0.0, 1.0];

fn hidden_markov_model() -> Network {
    let mut builder = Network::builder();
    builder.plate("t").numbered("w[t]", 3).numbered("x[t]", 2);
    builder.table("w[0]", &[], START).table("w[t]", &["w[t - 1]"], MOVES).table("x[t]", &["w[t]"], SYMBOLS);
    builder.build().unwrap()
}

fn chain_oracle(states: [Known; 4], symbols: [Known; 4]) -> Oracle {
    let mut oracle = Oracle::default();
    let start = oracle.slot("w_0", Form::Conditional(3), &START);
    let moves = oracle.slot("w", Form::Conditional(3), &MOVES);
    let emits = oracle.slot("x", Form::Conditional(2), &SYMBOLS);
    for (t, (state, symbol)) in states.into_iter().zip(symbols).enumerate() {
        let w = oracle.variable(format!("w[{t}]"), 3, state);
        let x = oracle.variable(format!("x[{t}]"), 2, symbol);
        if t == 0 {
            oracle.factor(start, &[w])
        } else {
            oracle.factor(moves, &[w - 2, w])
        }
        oracle.factor(emits, &[w, x]);
    }
    oracle
}

#[test]
fn a_chain_with_zeros_gaps_and_known_states() {
    use Known::{Nothing, Seen, Set};
    let network = hidden_markov_model();
    let symbols = network.evidence([]).unwrap().with("x", [Some("0"), None, Some("1"), Some("1")]).unwrap();
    let last = [None, None, None, Some("1")];
    for (seen, known) in [
        (symbols.clone(), Nothing),
        (symbols.clone().with("w", last).unwrap(), Seen(1)),
        (symbols.clone().with("w", Do(last)).unwrap(), Set(1)),
    ] {
        let oracle = chain_oracle([Nothing, Nothing, Nothing, known], [Seen(0), Nothing, Seen(1), Seen(1)]);
        let twins = Twins { network: &network, seen: &seen, oracle: &oracle };
        for target in [2, 3, 4] {
            check_all(&twins, target);
            twins.check_impact(target);
        }
    }
}

model! {
    struct Tree {
        plate n {
            w[n]: bool;
            w[n] = 0.3;
        }
        edges limb: (child, parent) in n {
            w[child] <- w[parent] = [0.0, 0.8];
        }
    }

    struct Grid {
        plate r, c {
            given x[r, c]: f64;
            y[r, c]: bool;
            clique(y[r, c], x[r, c]) as data = LogLinear { weights: [0, -1] };
            clique(y[r, c], y[r + 1, c]) as smooth = Potts { weight: 0.5 };
            clique(y[r, c], y[r, c + 1]) as smooth;
        }
    }

    struct Tagger {
        plate t {
            given words[t]: Sparse<4>;
            tag[t]: 0..3;
            clique(tag[t], words[t]) as emit;
            clique(tag[t - 1], tag[t]) as follow = energy [[0, 0.5, f64::INFINITY], [1, 0, -0.5], [0.2, 0.2, 0]];
        }
    }
}

#[test]
fn a_tree_with_soft_evidence() {
    let (tree, pairs) = (Tree::new(), [(1, 0), (2, 0), (4, 2), (3, 2)]);
    let weights = [[0.9, 1.0], [0.2, 0.7], [1.0, 0.5], [0.1, 0.3], [0.6, 0.2]];
    let mut oracle = Oracle::default();
    (0..5).for_each(|n| _ = oracle.variable(format!("w[{n}]"), 2, Known::Weighed(weights[n].to_vec())));
    let root = oracle.slot("w_root", Form::Conditional(2), &[0.7, 0.3]);
    let limb = oracle.slot("w", Form::Conditional(2), &[1.0, 0.0, 0.2, 0.8]);
    oracle.factor(root, &[0]);
    pairs.iter().for_each(|&(child, parent)| oracle.factor(limb, &[parent, child]));

    let seen = untyped(&tree, &Tree::evidence(pairs).w(Likelihood(weights)));
    let twins = Twins { network: tree.network(), seen: &seen, oracle: &oracle };
    check_all(&twins, 2);
    twins.check_impact(2);
}

fn grid_oracle(image: &ndarray::Array2<f64>) -> Oracle {
    let mut oracle = Oracle::default();
    let data = oracle.slot("data", Form::Weights, &[0.0, -1.0]);
    let smooth = oracle.slot("smooth", Form::Weights, &[0.5]);
    for ((r, c), &x) in image.indexed_iter() {
        let y = oracle.variable(format!("y[{r}, {c}]"), 2, Known::Nothing);
        oracle.factor(data, &[y]);
        oracle.factors.last_mut().unwrap().features = vec![vec![x, 0.0], vec![0.0, x]];
        for neighbour in [(r > 0).then(|| y - image.ncols()), (c > 0).then(|| y - 1)].into_iter().flatten() {
            oracle.factor(smooth, &[neighbour, y]);
            oracle.factors.last_mut().unwrap().features = [0.0, 1.0, 1.0, 0.0].map(|differs| vec![differs]).to_vec();
        }
    }
    oracle
}

#[test]
fn a_grid_with_inputs() {
    let image = ndarray::array![[1.0, -0.4, 0.0], [0.3, 0.4, -2.0], [0.7, 0.7, -0.1]];
    let grid = Grid::new();
    let seen = untyped(&grid, &Grid::evidence(&image));
    check_all(&Twins { network: grid.network(), seen: &seen, oracle: &grid_oracle(&image) }, 4);
}

/// Every label is so clear that the runners-up flip the one or two that are least so.
#[test]
fn a_grid_that_only_a_cut_reaches_has_runners_up() {
    let mut image = ndarray::Array2::from_elem((12, 12), 9.0);
    image[[3, 4]] = 0.5;
    image[[9, 9]] = 0.7;
    let grid = Grid::new().with_memory_budget(1 << 20);
    let seen = Grid::evidence(&image).y(ndarray::Array2::from_shape_fn((12, 12), |at| (at == (0, 0)).then_some(true)));
    assert!(matches!(grid.marginals(&seen), Err(gpm::Error::Intractable { .. })));

    let ranking = grid.best_states(&seen).unwrap().top(4).unwrap();
    let losses: Vec<_> = ranking.states.iter().map(|ranked| ranking.states[0].ln_score - ranked.ln_score).collect();
    assert_near(&losses, &[0.0, 2.5, 2.7, 5.2], 1e-9);
    assert_eq!(ranking.states[3].differences, ["y[3, 4] = false", "y[9, 9] = false"]);
    assert_eq!(ranking.states[0].probability, None);
}

#[test]
fn a_tagger_with_sparse_inputs() {
    let weights = [0.3, -1.0, 0.0, 0.4, 0.0, 0.8, -0.2, 0.1, -0.6, 0.0, 0.9, -0.3];
    let follow = [0.0, 0.5, f64::INFINITY, 1.0, 0.0, -0.5, 0.2, 0.2, 0.0];
    let sentence = [vec![(0, 1.0)], vec![(1, 1.0), (2, 0.5)], vec![], vec![(0, 2.0)]];
    let params = TaggerParams {
        emit: Table::new(&[3, 4], weights.to_vec()).unwrap(),
        follow: Table::new(&[3, 3], follow.to_vec()).unwrap(),
    };
    let tagger = Tagger::from_params(params).unwrap();

    // A network lists these weights input by input.
    let mut oracle = Oracle::default();
    let by_input: Vec<_> = joint_states(&[4, 3]).iter().map(|at| weights[4 * at[1] + at[0]]).collect();
    let emit = oracle.slot("emit", Form::Weights, &by_input);
    let follow = oracle.slot("follow", Form::Energy, &follow);
    for (t, words) in sentence.iter().enumerate() {
        oracle.variable(format!("tag[{t}]"), 3, Known::Nothing);
        oracle.factor(emit, &[t]);
        let mut features = vec![vec![0.0; 12]; 3];
        (0..3).for_each(|tag| words.iter().for_each(|&(word, x)| features[tag][3 * word + tag] = x));
        oracle.factors.last_mut().unwrap().features = features;
        if t > 0 {
            oracle.factor(follow, &[t - 1, t]);
        }
    }
    let words: Vec<_> = sentence.into_iter().map(Sparse::from_iter).collect();
    let seen = Tagger::evidence(&words);
    check_all(&Twins { network: tagger.network(), seen: &untyped(&tagger, &seen), oracle: &oracle }, 2);

    let found = tagger.sensitivity(TaggerVariable::tag.at([2]), 1, &seen).unwrap();
    assert_fails_with(tagger.impact("words[0]", &seen), &["`words` is a sparse input"]);
    assert_eq!(found.entry("emit", 5).unwrap().name, "weight of input 1 in emit(tag[t] = 2)");
}

fn long_evidence(network: &Network, steps: usize) -> (Vec<String>, Evidence) {
    let blank = network.evidence([]).unwrap().with_shape(steps);
    let draw = network.sample(&blank, &mut seeded(1)).unwrap();
    let symbols: Vec<_> = (0..steps).map(|t| draw.get(&format!("x[{t}]")).unwrap().to_string()).collect();
    let seen = blank.with("x", symbols.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    (symbols, seen)
}

#[test]
fn a_long_chain_neither_underflows_nor_repeats_a_path() {
    let network = hidden_markov_model();
    let (_, seen) = long_evidence(&network, 5000);
    let ranking = network.best_states(&seen).unwrap().top(30).unwrap();
    assert_close(ranking.states[0].ln_score, network.map(&seen).unwrap().ln_score);
    for (rank, ranked) in ranking.states.iter().enumerate() {
        assert_close(network.ln_score(&ranked.state).unwrap(), ranked.ln_score);
        assert!(ranking.states[..rank].iter().all(|earlier| earlier.differences != ranked.differences));
    }

    let found = network.sensitivity("w[2500]", 1, &seen).unwrap();
    for entry in found.entries().filter(|entry| (0.1..0.9).contains(&entry.value)).step_by(3) {
        let [below, above] = [-1e-5, 1e-5].map(|step| found.posterior_at(&entry, entry.value + step).unwrap());
        assert_near(&[entry.derivative.unwrap()], &[(above - below) / 2e-5], 1e-7);
    }
}

#[test]
fn many_findings_taken_back_in_one_pass_agree_with_queries() {
    let network = hidden_markov_model();
    let (symbols, seen) = long_evidence(&network, 120);
    let states: Vec<_> = (0..120).map(|t| (t == 57).then_some("1")).collect();
    let impact = network.impact("w[60]", &seen.with("w", states.clone()).unwrap()).unwrap();
    assert_eq!(impact.findings.len(), 121);
    for (t, symbol) in symbols.iter().enumerate() {
        let row = impact.findings.iter().find(|row| row.finding == format!("x[{t}] = {symbol}")).unwrap();
        let keeping = |is_alone: bool| {
            let kept: Vec<_> = (0..120).map(|at| ((at == t) == is_alone).then_some(&*symbols[at])).collect();
            let seen = network.evidence([]).unwrap().with("x", kept).unwrap();
            let seen = if is_alone { seen } else { seen.with("w", states.clone()).unwrap() };
            network.marginals(&seen).unwrap().get("w[60]").unwrap().to_vec()
        };
        assert_near(row.without.as_ref().unwrap(), &keeping(false), 1e-12);
        assert_near(row.alone.as_ref().unwrap(), &keeping(true), 1e-12);
    }
}
