//! Max-margin training, against the quadratic program that lists every labelling.

use gpm::prelude::*;
use gpm::rand::RngExt;
use ndarray::Array2;

use crate::support::{Random, assert_fails_with, assert_near, on_one_and_three_threads, seeded};

model! {
    struct Chain { plate t { given x[t]: [f64; 2]; y[t]: 0..3; clique(y[t], x[t]) as data; clique(y[t], y[t + 1]) as link; } }

    struct Grid {
        plate r, c {
            given x[r, c]: f64;
            y[r, c]: bool;
            clique(y[r, c], x[r, c]) as data;
            clique(y[r, c], y[r + 1, c]) as down ~ Potts;
            clique(y[r, c], y[r, c + 1]) as across ~ Potts { scale: (-(x[r, c] - x[r, c + 1]).abs()).exp() };
        }
    }

    struct Tree {
        plate n { given x[n]: Sparse<4>; y[n]: bool; clique(y[n], x[n]) as data; }
        edges limb: (child, parent) in n { clique(y[child], y[parent]) as smooth ~ Potts; }
    }

    struct Flat {
        given g: bool;
        a, b, c: bool;
        clique(g, a) as first;
        clique(a, b, c) as triple;
        clique(c) = energy [0, 0.4];
    }

    struct Noisy {
        plate t { y[t]: bool; x[t]: f64; x[t] <- y[t]; clique(y[t], y[t + 1]) as smooth ~ Potts; }
    }

    struct Repelling {
        plate r, c { y[r, c]: bool; clique(y[r, c], y[r + 1, c]) as down; clique(y[r, c], y[r, c + 1]) as across; }
    }

    struct Coin { heads: bool; }
    struct Spring { x, y: f64; clique(x, y) ~ Quadratic; }
    struct Strict { a, b: bool; clique(a, b) = [[1, 0], [1, 1]]; clique(a); }
}

/// The constraint of one labelling: slack ≥ `loss` + `slopes` · w.
struct Rival {
    loss: f64,
    slopes: Vec<f64>,
}

/// min l2 |w|² + Σ slack, with the rivals of each case.
struct Program {
    cases: Vec<Vec<Rival>>,
    l2: f64,
    /// The weights that are never negative.
    bounded: Vec<usize>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Every labelling of a case. `score` gives what does not depend on the weights, and then the features.
fn rivals(truth: &[usize], costs: &[f64], score: impl Fn(&[usize]) -> (f64, Vec<f64>)) -> Vec<Rival> {
    let states = costs.len();
    let (true_constant, true_features) = score(truth);
    let rival = |number: usize| {
        let labels: Vec<_> = (0..truth.len()).map(|at| number / states.pow(at as u32) % states).collect();
        let wrong = labels.iter().zip(truth).filter(|(label, truth)| label != truth);
        let loss: f64 = wrong.map(|(_, &truth)| costs[truth]).sum();
        let (constant, features) = score(&labels);
        let slopes = features.iter().zip(&true_features).map(|(rival, truth)| rival - truth).collect();
        Rival { loss: loss + constant - true_constant, slopes }
    };
    (0..states.pow(truth.len() as u32)).map(rival).collect()
}

impl Rival {
    fn at(&self, weights: &[f64]) -> f64 {
        self.loss + dot(&self.slopes, weights)
    }
}

impl Program {
    fn objective(&self, weights: &[f64]) -> f64 {
        let slack = |rivals: &Vec<Rival>| rivals.iter().map(|rival| rival.at(weights)).fold(0.0, f64::max);
        self.l2 * dot(weights, weights) + self.cases.iter().map(slack).sum::<f64>()
    }

    /// The minimum, by sequential minimal optimisation of the dual until that meets the primal.
    fn minimum(&self) -> f64 {
        let mut weights = vec![0.0; self.cases[0][0].slopes.len()];
        let mut multipliers = vec![0.0; weights.len()];
        let is_truth = |rival: &Rival| rival.loss == 0.0 && rival.slopes.iter().all(|&slope| slope == 0.0);
        let mut shares: Vec<Vec<f64>> = self.cases.iter().map(|rivals| vec![0.0; rivals.len()]).collect();
        for (rivals, shares) in self.cases.iter().zip(&mut shares) {
            shares[rivals.iter().position(is_truth).unwrap()] = 1.0;
        }
        for _ in 0..100_000 {
            let mut dual = 0.0;
            for (rivals, shares) in self.cases.iter().zip(&mut shares) {
                let heights: Vec<_> = rivals.iter().map(|rival| rival.at(&weights)).collect();
                let by_height = |a: &usize, b: &usize| heights[*a].total_cmp(&heights[*b]);
                let highest = (0..rivals.len()).max_by(by_height).unwrap();
                let lowest = (0..rivals.len()).filter(|&at| shares[at] > 0.0).min_by(by_height).unwrap();
                let change: Vec<_> =
                    rivals[highest].slopes.iter().zip(&rivals[lowest].slopes).map(|(a, b)| a - b).collect();
                let unlimited =
                    2.0 * self.l2 * (heights[highest] - heights[lowest]) / dot(&change, &change).max(1e-300);
                let amount = unlimited.min(shares[lowest]);
                shares[highest] += amount;
                shares[lowest] -= amount;
                weights
                    .iter_mut()
                    .zip(change)
                    .for_each(|(weight, change)| *weight -= amount * change / (2.0 * self.l2));
                dual += rivals.iter().zip(&*shares).map(|(rival, share)| share * rival.loss).sum::<f64>();
            }
            for &at in &self.bounded {
                let unbounded = weights[at] - multipliers[at];
                multipliers[at] = f64::max(-unbounded, 0.0);
                weights[at] = unbounded.max(0.0);
            }
            dual -= self.l2 * dot(&weights, &weights);
            if self.objective(&weights) - dual < 1e-8 * dual {
                return dual;
            }
        }
        panic!("the reference did not converge");
    }

    /// The fit must have had the tolerance 1e-6.
    #[track_caller]
    fn assert_is_solved_by<M>(&self, fit: &gpm::Fit<M>, weights: &[f64]) {
        let objective = self.objective(weights);
        let minimum = self.minimum();
        assert!(fit.converged && objective - minimum <= 1.01e-6 * objective, "{fit}: {objective}, not {minimum}");
        assert_near(&[-fit.trace.last().unwrap()], &[objective], 1e-9 * objective);
    }
}

fn sentence(length: usize, random: &mut Random) -> (Vec<[f64; 2]>, Vec<usize>) {
    let first = random.random_range(0..3);
    let y: Vec<usize> = (0..length).map(|t| (first + t / 2) % 3).collect();
    (y.iter().map(|&y| [1.0, y as f64 + random.random_range(-1.0..1.0)]).collect(), y)
}

fn sentences(count: usize) -> Vec<ChainEvidence> {
    let random = &mut seeded(3);
    (0..count).map(|_| sentence(6, random)).map(|(x, y)| Chain::evidence(x).y(y)).collect()
}

#[test]
fn a_chain_reaches_the_minimum_with_weighted_classes() {
    let random = &mut seeded(1);
    let data: Vec<_> = (0..30).map(|number| sentence(1 + number % 4, random)).collect();
    let costs = [1.0, 3.0, 0.5];
    let rivals_of = |(x, y): &(Vec<[f64; 2]>, Vec<usize>)| {
        rivals(y, &costs, |labels| {
            let mut features = vec![0.0; 15];
            for (t, &label) in labels.iter().enumerate() {
                features[2 * label] -= x[t][0];
                features[2 * label + 1] -= x[t][1];
            }
            labels.windows(2).for_each(|pair| features[6 + 3 * pair[0] + pair[1]] += 1.0);
            (0.0, features)
        })
    };
    let program = Program { cases: data.iter().map(rivals_of).collect(), l2: 0.3, bounded: Vec::new() };

    let cases: Vec<_> = data.iter().map(|(x, y)| Chain::evidence(x).y(y)).collect();
    let method = MaxMargin::default().class_weights("y", costs);
    let fit = Chain::learner().method(method).l2(0.3).tolerance(1e-6).fit(&cases).unwrap();
    let ChainParams { data, link } = fit.model.params();
    let weights: Vec<_> = data.values().iter().copied().chain(link.values().iter().map(|p| p.ln())).collect();
    program.assert_is_solved_by(&fit, &weights);
}

/// Stripes one pixel high, so that the edges down would rather repel.
fn stripes(rows: usize, columns: usize, random: &mut Random) -> (Array2<f64>, Array2<bool>) {
    let first = random.random_range(0..2);
    let y = Array2::from_shape_fn((rows, columns), |(r, _)| r % 2 == first);
    (y.mapv(|y| f64::from(y) - 0.5 + random.random_range(-0.9..0.9)), y)
}

#[test]
fn a_grid_reaches_the_minimum_with_no_negative_smoothing() {
    let random = &mut seeded(2);
    let data: Vec<_> = (0..8).map(|_| stripes(2, 4, random)).collect();
    let rivals_of = |(x, y): &(Array2<f64>, Array2<bool>)| {
        let truth: Vec<_> = y.iter().map(|&y| usize::from(y)).collect();
        rivals(&truth, &[1.0, 1.0], |labels| {
            let mut features = vec![0.0; 4];
            for ((r, c), input) in x.indexed_iter() {
                let label = labels[4 * r + c];
                features[label] -= input;
                if r == 0 && label != labels[4 + c] {
                    features[2] -= 1.0;
                }
                if c < 3 && label != labels[4 * r + c + 1] {
                    features[3] -= (-(input - x[[r, c + 1]]).abs()).exp();
                }
            }
            (0.0, features)
        })
    };
    let program = Program { cases: data.iter().map(rivals_of).collect(), l2: 0.5, bounded: vec![2, 3] };

    let cases: Vec<_> = data.iter().map(|(x, y)| Grid::evidence(x).y(y)).collect();
    let fit = Grid::learner().method(MaxMargin::default()).tolerance(1e-6).fit(&cases).unwrap();
    let GridParams { data, down, across } = fit.model.params();
    program.assert_is_solved_by(&fit, &[data[(false, 0)], data[(true, 0)], down.weight, across.weight]);
    assert!(down.weight == 0.0 && across.weight > 0.1, "{down:?}, {across:?}");
}

#[test]
fn a_grid_too_wide_for_z_is_learned_by_cuts() {
    let random = &mut seeded(4);
    let (x, y) = stripes(40, 40, random);
    let cases = [Grid::evidence(&x).y(&y)];
    assert_fails_with(Grid::fit(&cases), &["`MaxMargin`"]);
    let fit = Grid::learner().method(MaxMargin::default()).fit(&cases).unwrap();

    let (x, y) = stripes(40, 40, random);
    let found = fit.model.map(&Grid::evidence(&x)).unwrap().state.y;
    let errors = found.iter().zip(&y).filter(|(found, truth)| found != truth).count();
    let errors_by_sign = x.iter().zip(&y).filter(|&(&x, &truth)| (x > 0.0) != truth).count();
    assert!(fit.converged && 10 * errors < errors_by_sign, "{fit}: {errors} and {errors_by_sign}");
}

/// Each node has one of four words. Its parent is the node at half its number.
fn check_trees(agreement: f64) -> f64 {
    let random = &mut seeded(7);
    let limbs = [(1, 0), (2, 1), (3, 1), (4, 2)];
    let mut cases = Vec::new();
    let mut program = Program { cases: Vec::new(), l2: 0.5, bounded: vec![8] };
    for _ in 0..30 {
        let mut y = [random.random(); 5];
        limbs.iter().for_each(|&(child, parent)| y[child] = y[parent] == random.random_bool(agreement));
        let words = y.map(|y| usize::from(y) + random.random_range(0..3));
        cases.push(Tree::evidence(words.map(|word| Sparse::from_iter([(word, 1.5)])), limbs).y(y));
        program.cases.push(rivals(&y.map(usize::from), &[1.0, 2.0], |labels| {
            let mut features = vec![0.0; 9];
            labels.iter().zip(words).for_each(|(label, word)| features[4 * label + word] -= 1.5);
            features[8] = -(limbs.iter().filter(|&&(child, parent)| labels[child] != labels[parent]).count() as f64);
            (0.0, features)
        }));
    }
    let method = MaxMargin::default().class_weights("y", [1.0, 2.0]);
    let fit = Tree::learner().method(method).tolerance(1e-6).fit(&cases).unwrap();
    let TreeParams { data, smooth } = fit.model.params();
    program.assert_is_solved_by(&fit, &[data.values(), &[smooth.weight]].concat());
    smooth.weight
}

#[test]
fn trees_with_sparse_inputs_reach_the_minimum_on_and_off_the_bound() {
    assert!(check_trees(0.9) > 0.1);
    assert_eq!(check_trees(0.1), 0.0);
}

#[test]
fn a_weight_counts_as_repeats_and_a_label_that_is_set_or_absent_as_nothing() {
    let objective = |cases: &[(ChainEvidence, f64)]| {
        let fit = Chain::learner().method(MaxMargin::default()).tolerance(1e-8).fit(cases).unwrap();
        assert!(fit.converged, "{fit}");
        *fit.trace.last().unwrap()
    };
    let weighted: Vec<_> = sentences(4).into_iter().map(|case| (case, 2.0)).collect();
    let mut repeated: Vec<_> = [sentences(4), sentences(4)].concat().into_iter().map(|case| (case, 1.0)).collect();
    repeated.push((Chain::evidence([[1.0, 0.5]; 2]).y(Do([2, 0])), 1.0));
    repeated.push((Chain::evidence(Vec::<[f64; 2]>::new()).y(Vec::<usize>::new()), 1.0));
    assert_near(&[objective(&repeated)], &[objective(&weighted)], 1e-6);
}

#[test]
fn a_network_without_plates_reaches_the_minimum_beside_a_written_clique() {
    let random = &mut seeded(5);
    let mut row = |_| {
        let g: bool = random.random();
        let a = g ^ random.random_bool(0.1);
        [g, a, a ^ random.random_bool(0.1), !a]
    };
    let data: Vec<_> = (0..40).map(&mut row).collect();
    let rivals_of = |row: &[bool; 4]| {
        let [g, truth @ ..] = row.map(usize::from);
        rivals(&truth, &[1.0, 1.0], |labels| {
            let mut features = vec![0.0; 12];
            features[2 * g + labels[0]] = 1.0;
            features[4 + 4 * labels[0] + 2 * labels[1] + labels[2]] = 1.0;
            (-0.4 * labels[2] as f64, features)
        })
    };
    let program = Program { cases: data.iter().map(rivals_of).collect(), l2: 0.5, bounded: Vec::new() };

    let cases: Vec<_> = data.iter().map(|&[g, a, b, c]| Flat::evidence(g).a(a).b(b).c(c)).collect();
    let fit = Flat::learner().method(MaxMargin::default()).tolerance(1e-6).fit(&cases).unwrap();
    let FlatParams { first, triple, .. } = fit.model.params();
    let potentials = first.values().iter().chain(triple.values());
    program.assert_is_solved_by(&fit, &potentials.map(|p| p.ln()).collect::<Vec<_>>());
}

#[test]
fn conditionals_are_counted_first_and_then_weigh_in_the_margins() {
    let random = &mut seeded(6);
    let mut case = |_| {
        let first: bool = random.random();
        let y: Vec<_> = (0..6).map(|t| first ^ (t >= 3)).collect();
        (y.iter().map(|&y| f64::from(y) + random.random_range(-1.0..1.0)).collect(), y)
    };
    let data: Vec<(Vec<f64>, Vec<bool>)> = (0..10).map(&mut case).collect();
    let cases: Vec<_> = data.iter().map(|(x, y)| Noisy::evidence().x(x).y(y)).collect();
    let fit = Noisy::learner().method(MaxMargin::default()).tolerance(1e-6).fit(&cases).unwrap();
    let NoisyParams { x: normals, smooth } = fit.model.params();
    assert_eq!(normals, Noisy::fit(&cases).unwrap().model.params().x);

    let rivals_of = |(x, y): &(Vec<f64>, Vec<bool>)| {
        let truth: Vec<_> = y.iter().map(|&y| usize::from(y)).collect();
        rivals(&truth, &[1.0, 1.0], |labels| {
            let ln_density = |(x, &label): (&f64, &usize)| {
                let normal = &normals[label];
                -0.5 * ((x - normal.mean[0]).powi(2) / normal.cov[[0, 0]] + normal.cov[[0, 0]].ln())
            };
            let changes = labels.windows(2).filter(|pair| pair[0] != pair[1]).count();
            (x.iter().zip(labels).map(ln_density).sum(), vec![-(changes as f64)])
        })
    };
    let program = Program { cases: data.iter().map(rivals_of).collect(), l2: 0.5, bounded: vec![0] };
    program.assert_is_solved_by(&fit, &[smooth.weight]);
}

#[test]
fn margins_do_not_depend_on_threads_and_a_short_run_has_not_converged() {
    let cases = sentences(50);
    let [one, three] = on_one_and_three_threads(|| Chain::learner().method(MaxMargin::default()).fit(&cases).unwrap());
    assert!(one.converged && one.model.params() == three.model.params());
    let short = Chain::learner().method(MaxMargin::default()).max_iterations(2).fit(&cases).unwrap();
    assert!(!short.converged && short.iterations == 2);
}

#[test]
fn margins_that_cannot_apply_are_refused() {
    let cases = sentences(3);
    let with = |method: MaxMargin| Chain::learner().method(method);
    let weighing = |name: &str, weights: &[f64]| with(MaxMargin::default().class_weights(name, weights.to_vec()));
    assert_fails_with(weighing("z", &[1.0; 3]).fit(&cases), &["`z`"]);
    assert_fails_with(weighing("x", &[1.0; 3]).fit(&cases), &["`x`", "label"]);
    assert_fails_with(weighing("y", &[1.0; 2]).fit(&cases), &["3 states"]);
    for bad in [-1.0, f64::NAN, 1e3] {
        assert_fails_with(weighing("y", &[1.0, 1.0, bad]).fit(&cases), &["from 0 to 100"]);
    }
    let plain = || with(MaxMargin::default());
    assert_fails_with(plain().l1(1.0).fit(&cases), &["`l1`"]);
    assert_fails_with(plain().l2_for("link", 0.0).fit(&cases), &["`l2`", "`link`"]);
    assert_fails_with(plain().fit(&[Chain::evidence([[1.0, 0.0]; 2]).y([Some(1), None])]), &["`y` has gaps"]);
    let huge = [Chain::evidence([[1.0, 1e150], [1.0, -1e150]]).y([0, 1])];
    assert_fails_with(plain().l2(1e-20).fit(&huge), &["scale the inputs"]);
    assert_fails_with(plain().gradient(&cases), &["no gradient"]);

    let margins = MaxMargin::default;
    assert_fails_with(Coin::learner().method(margins()).fit(&[Coin::evidence().heads(true)]), &["cliques"]);
    assert_fails_with(Spring::learner().method(margins()).fit(&[Spring::evidence().x(1.0).y(2.0)]), &["discrete"]);
    let rows = [Strict::evidence().a(true).b(true), Strict::evidence().a(false).b(true)];
    assert_eq!(Strict::learner().method(margins()).fit(&rows).unwrap_err().row(), Some(1));
    let striped = [Repelling::evidence().y(stripes(40, 40, &mut seeded(0)).1)];
    assert_fails_with(Repelling::learner().method(margins()).fit(&striped), &["`MaxMargin` needs an exact `map`"]);
}
