//! Hidden states under normal readings: a filter, short sequences, single rows and a tree.

use std::hint::black_box;

use gpm::prelude::*;

use crate::loops::{Markov, combine};
use crate::{STEPS, compare, noise};

/// The steps of a short sequence.
const SHORT: usize = 10;

/// States that tend to stay, with means one apart.
const fn sticky<const K: usize>() -> Markov<K> {
    let mut markov = Markov { start: [1.0 / K as f64; K], transition: [[0.25 / K as f64; K]; K], means: [0.0; K] };
    let mut state = 0;
    while state < K {
        markov.transition[state][state] += 0.75;
        markov.means[state] = state as f64 - (K / 2) as f64;
        state += 1;
    }
    markov
}

/// The same cases for each number of states.
macro_rules! cases {
    ($module:ident, $states:literal) => {
        mod $module {
            use super::*;

            const PEER: Markov<$states> = sticky();

            model! {
                struct Chain {
                    plate t {
                        w[t]: 0..$states;
                        x[t]: f64;
                        w[0] = PEER.start;
                        w[t] <- w[t - 1] = PEER.transition;
                        x[t] <- w[t] = Normal { mean: PEER.means, cov: 1 };
                    }
                }

                struct Mixture {
                    w: 0..$states;
                    x: f64;
                    w = PEER.start;
                    x <- w = Normal { mean: PEER.means, cov: 1 };
                }

                struct Tree {
                    plate n {
                        w[n]: 0..$states;
                        x[n]: f64;
                        w[n] = PEER.start;
                        x[n] <- w[n] = Normal { mean: PEER.means, cov: 1 };
                    }
                    edges branch: (child, parent) in n {
                        w[child] <- w[parent] = PEER.transition;
                    }
                }
            }

            pub fn run(x: &[f64]) {
                let name = |case: &str| format!("{case}/{}", $states);
                let (chain, series) = (Chain::new(), &x[..STEPS]);
                let gapped: Vec<_> = series.iter().map(|&x| if x.abs() < 0.4 { f64::NAN } else { x }).collect();
                for (case, series) in [("hmm_step", series), ("hmm_step_with_gaps", &gapped)] {
                    let filter = || {
                        let mut filter = chain.filter();
                        series.iter().fold(0.0, |_, &x| filter.step(&Chain::step().x(x)).unwrap().w()[0])
                    };
                    let step = |belief, &x: &f64| {
                        let predicted = PEER.to_child(belief);
                        black_box(if x.is_nan() { predicted } else { combine(predicted, PEER.likelihood(x)) })
                    };
                    compare(&name(case), STEPS, filter, || series.iter().fold(PEER.start, step)[0]);
                }

                let mut solver = chain.solver().unwrap();
                compare(
                    &name("short_sequence"),
                    STEPS / SHORT,
                    || {
                        series
                            .chunks(SHORT)
                            .map(|x| solver.marginals(&Chain::evidence().x(x)).unwrap().w()[[4, 0]])
                            .sum()
                    },
                    || series.chunks(SHORT).map(|x| black_box(PEER.marginals(x, |t| t - 1))[4][0]).sum(),
                );

                let mut solver = Mixture::new().solver().unwrap();
                compare(
                    &name("mixture_row"),
                    STEPS,
                    || series.iter().map(|&x| solver.marginals(&Mixture::evidence().x(x)).unwrap().w()[0]).sum(),
                    || series.iter().map(|&x| black_box(combine(PEER.start, PEER.likelihood(x)))[0]).sum(),
                );

                let parent_of = |node: usize| (node - 1) / 3;
                let (tree, branches) = (Tree::new(), Vec::from_iter((1..x.len()).map(|node| (node, parent_of(node)))));
                compare(
                    &name("tree_node"),
                    x.len(),
                    || tree.marginals(&Tree::evidence(&branches).x(x)).unwrap().w()[[100, 0]],
                    || black_box(PEER.marginals(x, parent_of))[100][0],
                );
            }
        }
    };
}

cases!(three, 3);
cases!(eight, 8);

pub fn run() {
    let x: Vec<_> = noise(2, 5 * STEPS).iter().map(|noise| 2.0 * noise).collect();
    three::run(&x);
    eight::run(&x);
}
