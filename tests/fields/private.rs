//! Variables that touch only one site are eliminated, and still get the answers of enumeration.

use gpm::prelude::*;
use gpm::{Declined, Question, Schedule};
use ndarray::{Array2, Array3};
use rand::RngExt;

use crate::support::{Random, assert_all_close, assert_close, assert_fails_with, assert_near, fits, seeded};

const PARTS: [[f64; 3]; 2] = [[0.5, 0.5, 0.0], [0.2, 0.3, 0.5]];
const SHADES: [[f64; 2]; 3] = [[0.9, 0.1], [0.4, 0.6], [0.3, 0.7]];
const MOODS: [f64; 3] = [0.2, 0.5, 0.3];

fn mean(label: bool, part: usize, shade: usize) -> f64 {
    0.8 * f64::from(label) + 0.7 * part as f64 - 1.1 * shade as f64
}

model! {
    /// Two private variables in one factor, and one that touches nothing.
    struct Cutout {
        mood: 0..3;
        clique(mood) = energy |mood| -MOODS[mood].ln();
        plate r, c {
            label[r, c]: bool;
            part[r, c]: 0..3;
            shade[r, c]: 0..2;
            colour[r, c]: f64;
            clique(label[r, c], label[r + 1, c]) as smooth = Potts { weight: 0.6 };
            clique(label[r, c], label[r, c + 1]) as smooth;
            part[r, c] <- label[r, c] = |label| PARTS[usize::from(label)];
            shade[r, c] <- part[r, c] = |part| SHADES[part];
            colour[r, c] <- shade[r, c], label[r, c], part[r, c]
                = Normal { mean: |shade, label, part| mean(label, part, shade), cov: 1 };
        }
    }

    /// Private variables in a further plate, and on the edges.
    struct Rumour {
        plate n { y[n]: 0..2; z[n]: 0..3; clique(z[n], y[n]) = energy |z, y| ((3 * y + z) as f64).sin(); }
        plate n, j { m[n, j]: 0..2; m[n, j] <- z[n] = |z| SHADES[z]; }
        edges link: (a, b) in n {
            heard[link]: 0..3;
            heard[link] <- y[b] = |y| PARTS[y];
            clique(y[a], y[b]) = Potts { weight: 0.9 };
        }
    }

    struct Patches {
        plate r, c {
            label[r, c]: bool;
            part[r, c]: 0..2;
            colour[r, c]: f64;
            clique(label[r, c], label[r + 1, c]) as smooth = Potts { weight: 1 };
            clique(label[r, c], label[r, c + 1]) as smooth;
            part[r, c] <- label[r, c];
            colour[r, c] <- label[r, c], part[r, c] ~ Normal;
        }
    }

    /// `line` touches two sites.
    struct Lines {
        plate r, c {
            y[r, c]: bool;
            line[r, c]: bool;
            clique(y[r, c], y[r, c + 1], line[r, c]) = energy |a, b, line| if line { 0.5 } else { f64::from(a != b) };
        }
    }
}

/// The weight of every joint state of some elements.
struct Enumeration {
    cards: Vec<usize>,
    weighted: Vec<(Vec<usize>, f64)>,
}

impl Enumeration {
    fn new(cards: Vec<usize>, weight: impl Fn(&[usize]) -> f64) -> Self {
        let weighted = |number: usize| {
            let digit = |rest: &mut usize, card: &usize| Some(std::mem::replace(rest, *rest / card) % card);
            let states: Vec<_> = cards.iter().scan(number, digit).collect();
            let weight = weight(&states);
            (states, weight)
        };
        Self { weighted: (0..cards.iter().product()).map(weighted).collect(), cards }
    }

    fn total(&self) -> f64 {
        self.weighted.iter().map(|(_, weight)| weight).sum()
    }

    /// The best states of the first elements, with the others summed out, and their ln weight.
    fn best(&self, count: usize) -> (Vec<usize>, f64) {
        let mut sums = std::collections::BTreeMap::new();
        self.weighted.iter().for_each(|(states, weight)| *sums.entry(&states[..count]).or_insert(0.0) += weight);
        let (states, weight) = sums.into_iter().max_by(|a, b| f64::total_cmp(&a.1, &b.1)).unwrap();
        (states.to_vec(), weight.ln())
    }

    fn marginals(&self) -> Vec<f64> {
        let total = self.total();
        let mut marginals: Vec<_> = self.cards.iter().map(|&card| vec![0.0; card]).collect();
        for (states, weight) in &self.weighted {
            marginals.iter_mut().zip(states).for_each(|(marginal, &state)| marginal[state] += weight / total);
        }
        marginals.concat()
    }
}

/// The elements are the labels, the parts, the shades and the mood. One part is seen, and one colour is not.
fn cutout([rows, columns]: [usize; 2], random: &mut Random) -> (CutoutEvidence, Enumeration) {
    let n = rows * columns;
    let [seen, unseen] = [(); 2].map(|()| random.random_range(0..n));
    let seen_part = random.random_range(0..3_usize);
    let colours: Vec<_> =
        (0..n).map(|at| if at == unseen { f64::NAN } else { random.random_range(-2.0..3.0) }).collect();
    let soft = Array3::from_shape_fn((rows, columns, 2), |_| random.random_range(0.1..1.0));
    let weight = |states: &[usize]| {
        let mut weight = MOODS[states[3 * n]] * f64::from(states[n + seen] == seen_part);
        for at in 0..n {
            let [label, part, shade] = [states[at], states[n + at], states[2 * n + at]];
            weight *= PARTS[label][part] * SHADES[part][shade] * soft[[at / columns, at % columns, shade]];
            if at != unseen {
                weight *= (-0.5 * (colours[at] - mean(label == 1, part, shade)).powi(2)).exp();
                weight /= std::f64::consts::TAU.sqrt();
            }
            let differs_above = at >= columns && states[at - columns] != label;
            let differs_left = at % columns > 0 && states[at - 1] != label;
            weight *= (-0.6 * (f64::from(differs_above) + f64::from(differs_left))).exp();
        }
        weight
    };
    let all = Enumeration::new([vec![2; n], vec![3; n], vec![2; n], vec![3]].concat(), weight);
    let parts = Array2::from_shape_fn((rows, columns), |(r, c)| (r * columns + c == seen).then_some(seen_part));
    let colours = Array2::from_shape_vec((rows, columns), colours).unwrap();
    (Cutout::evidence().colour(colours).part(parts).shade(Likelihood(soft)), all)
}

fn states_of(state: &CutoutState) -> Vec<usize> {
    let labels = state.label.iter().map(|&label| usize::from(label));
    labels.chain(state.part.iter().chain(&state.shade).copied()).chain([state.mood]).collect()
}

#[test]
fn a_cut_finds_the_best_labels_with_the_parts_maximised_or_summed() {
    let model = Cutout::new();
    for seed in 0..6 {
        let (seen, all) = cutout([2, 2], &mut seeded(seed));
        let plan = model.query_plan(Question::Map, &seen).unwrap();
        assert!(plan.parts.iter().any(|part| part.schedule == Schedule::MinCut), "{plan}");

        let (states, ln_weight) = all.best(13);
        let found = [
            model.map(&seen).unwrap(),
            model.map_with(Expansion::default(), &seen).unwrap().answer,
            model.map_with(Trws::default().tolerance(0.0), &seen).unwrap().answer,
        ];
        for best in found {
            assert_eq!(states_of(&best.state), states);
            assert_close(best.ln_score, ln_weight);
        }

        let (labels, ln_weight) = all.best(4);
        let best = model.map_over(["label"], &seen).unwrap();
        assert!(best.state.label.unwrap().iter().map(|&label| usize::from(label)).eq(labels));
        assert_close(best.ln_score, ln_weight);

        let (states, ln_weight) = all.best(8);
        let best = model.map_over(["label", "part"], &seen).unwrap();
        assert!(best.state.part.unwrap().iter().eq(&states[4..]));
        assert_close(best.ln_score, ln_weight);
    }
}

#[test]
fn messages_give_the_private_variables_their_marginals() {
    for seed in 0..6 {
        let (seen, all) = cutout([1, 3], &mut seeded(seed));
        let belief = Cutout::new().marginals_with(LoopyBp::default().tolerance(1e-14), &seen).unwrap();
        let found =
            [belief.label(), belief.part(), belief.shade()].map(|array| array.iter().copied().collect::<Vec<_>>());
        assert_all_close(&[found.concat(), MOODS.to_vec()].concat(), &all.marginals());
        assert_close(belief.answer.mood()[1], MOODS[1]);
        assert_close(belief.quality.bethe_ln_z.unwrap(), all.total().ln());
        let best = Cutout::new().map_with(LoopyBp::default(), &seen).unwrap().answer;
        assert_eq!(states_of(&best.state), all.best(10).0);
    }
}

#[test]
fn sweeps_draw_the_private_variables_with_their_sites() {
    let (seen, all) = cutout([2, 2], &mut seeded(1));
    // The joint of the first pixel's three variables and the last pixel's part.
    let cell = |states: &[usize]| ((states[0] * 3 + states[4]) * 2 + states[8]) * 3 + states[7];
    let mut joint = [0.0; 36];
    let total = all.total();
    all.weighted.iter().for_each(|(states, weight)| joint[cell(states)] += weight / total);
    let mut counts = [0; 36];
    let draws = Gibbs::default().thin(4).chain(&Cutout::new(), &seen).unwrap();
    draws.take(6000).for_each(|state| counts[cell(&states_of(&state))] += 1);
    assert!(fits(&counts, &joint));
}

#[test]
fn further_plates_and_edges_have_private_variables_too() {
    let pairs = [(0, 1), (2, 1)];
    for random in &mut (0..4).map(seeded).collect::<Vec<_>>() {
        let soft = Array3::from_shape_fn((3, 2, 2), |_| random.random_range(0.1..1.0));
        let heard = Array2::from_shape_fn((2, 3), |_| random.random_range(0.1..1.0));
        let weight = |states: &[usize]| {
            let (y, z, m, h) = (&states[..3], &states[3..6], &states[6..12], &states[12..]);
            let sites = (0..3).map(|n| (-((3 * y[n] + z[n]) as f64).sin()).exp());
            let leaves = (0..6).map(|at| SHADES[z[at / 2]][m[at]] * soft[[at / 2, at % 2, m[at]]]);
            let edges = pairs.iter().enumerate().map(|(link, &(a, b))| {
                PARTS[y[b]][h[link]] * heard[[link, h[link]]] * (-0.9 * f64::from(y[a] != y[b])).exp()
            });
            sites.chain(leaves).chain(edges).product()
        };
        let all = Enumeration::new([vec![2; 3], vec![3; 3], vec![2; 6], vec![3; 2]].concat(), weight);
        let seen = Rumour::evidence(pairs).m(Likelihood(&soft)).heard(Likelihood(&heard));

        assert_eq!(Rumour::new().query_plan(Question::Map, &seen).unwrap().parts[0].schedule, Schedule::Forest);
        let (states, ln_weight) = all.best(14);
        let by_cuts = Rumour::new().map_with(Expansion::default(), &seen).unwrap().answer;
        for best in [Rumour::new().map(&seen).unwrap(), by_cuts] {
            assert!(best.state.y.iter().chain(&best.state.z).chain(&best.state.m).chain(&best.state.heard).eq(&states));
            assert_close(best.ln_score, ln_weight);
        }

        let belief = Rumour::new().marginals_with(LoopyBp::default().tolerance(1e-14), &seen).unwrap();
        let found = belief.y().into_iter().chain(belief.z()).chain(belief.m()).chain(belief.heard());
        assert_all_close(&found.copied().collect::<Vec<_>>(), &all.marginals());

        // With `y` known, no sites are joined, and `m` is private to `z`.
        let given = Enumeration::new(all.cards.clone(), |states| weight(states) * f64::from(states[..3] == [1, 0, 1]));
        let seen = seen.y([1, 0, 1]);
        let plan = Rumour::new().query_plan(Question::Marginals, &seen).unwrap();
        assert_eq!(plan.parts[0].schedule, Schedule::Independent);
        let belief = Rumour::new().marginals(&seen).unwrap();
        let found = belief.y().into_iter().chain(belief.z()).chain(belief.m()).chain(belief.heard());
        assert_all_close(&found.copied().collect::<Vec<_>>(), &given.marginals());
        assert_close(belief.ln_score(), given.total().ln());
    }
}

fn patches() -> PatchesParams {
    let normals = [[0.0, 6.0], [3.0, 9.0]].map(|means| means.map(|mean| gpm::Normal::new(mean, 1.0)));
    PatchesParams {
        part: [[0.5, 0.5], [0.7, 0.3]].into(),
        colour: normals.concat(),
        smooth: gpm::Potts { weight: 1.0 },
    }
}

/// Messages are exact on one row, where the default method eliminates element by element.
#[test]
fn the_learner_has_the_statistics_of_elimination() {
    let colours = Array2::from_shape_fn((1, 40), |(_, c)| 4.5 + 5.0 * ((c * c) as f64).sin());
    let data = [Patches::evidence().colour(colours)];
    let exact = Patches::learner().start(patches()).max_iterations(2).fit(&data).unwrap();
    let settled = LoopyBp::default().tolerance(1e-13);
    let loopy = Patches::learner().start(patches()).method(settled).max_iterations(2).fit(&data).unwrap();
    assert_near(loopy.model.params().part.values(), exact.model.params().part.values(), 1e-9);
    assert_near(&[loopy.ln_likelihood], &[exact.ln_likelihood], 1e-8);
}

#[test]
fn a_wide_grid_is_cut_and_its_mistakes_are_named() {
    let model = Patches::from_params(patches()).unwrap();
    let image = Array2::from_shape_fn((60, 60), |(r, c)| [[0.0, 6.0], [3.0, 9.0]][r / 30][c % 2]);
    let seen = Patches::evidence().colour(&image);
    let best = model.map(&seen).unwrap().state;
    assert!(best.label.indexed_iter().all(|((r, _), &label)| label == (r >= 30)));
    assert!(best.part.indexed_iter().all(|((_, c), &part)| part == c % 2));
    assert_fails_with(model.marginals(&seen), &["LoopyBp"]);
    assert_fails_with(model.with_memory_budget(1 << 16).map(&seen), &["budget"]);

    // No part 2 goes with `false`.
    let parts = Array2::from_shape_fn((60, 60), |at| (at == (5, 7)).then_some(2));
    let labels = Array2::from_shape_fn((60, 60), |at| (at == (5, 7)).then_some(false));
    let seen = Cutout::evidence().colour(&image).part(parts).label(labels);
    assert!(matches!(Cutout::new().map(&seen), Err(gpm::Error::ImpossibleEvidence { .. })));
}

#[test]
fn a_variable_between_two_sites_is_not_private() {
    let plan = Lines::new().query_plan(Question::Map, &Lines::evidence().shape([2, 3])).unwrap();
    assert!(plan.parts[0].declined.contains(&(Schedule::MinCut, Declined::NotPairwise)));
}
