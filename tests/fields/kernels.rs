//! Each fast kernel against enumeration or its slow twin, and on any number of threads.

use gpm::prelude::*;
use ndarray::{Array2, Array3};
use rand::RngExt;

use crate::enumeration::{Depth, DepthSizes, Energies, contrast, depth, volume};
use crate::support::{Random, assert_all_close, assert_close, assert_near, on_one_and_three_threads, seeded};

model! {
    struct Chain {
        plate n { given x[n]: f64; y[n]: 0..3; clique(y[n], x[n]) as word; }
        edges arc: (a, b) in n { clique(y[a], y[b]) as pair ~ LogLinear(|a, c| [f64::from(a == c), a as f64 * x[b]]); }
    }

    struct Mesh {
        plate n { given pull[n]: f64; up[n]: bool; clique(up[n]) = energy |up| if up { -pull[n] } else { 0.0 }; }
        edges link: (a, b) in n { clique(up[b], up[a]) = energy [[0.3, 0.9], [0.5, 0.1]]; }
    }
}

/// The pairs of a grid, with those to the right and those downwards in turn.
fn grid_pairs(rows: usize, columns: usize) -> Vec<[usize; 2]> {
    let pairs = (0..rows * columns).flat_map(|site| [[site, site + 1], [site + columns, site]]);
    pairs.filter(|&[a, b]| if a < b { b % columns > 0 } else { a < rows * columns }).collect()
}

/// Makes each table a constant plus a weight times the truncated distance.
fn smoothed(mut all: Energies, cap: f64, random: &mut Random) -> Energies {
    for (_, table) in &mut all.edges {
        let weight = f64::from(random.random_range(0..64)) / 64.0;
        for (at, energy) in table.iter_mut().enumerate() {
            *energy = weight * cap.min((at / all.k).abs_diff(at % all.k) as f64) - 0.25;
        }
    }
    all
}

/// Rows of one to five vectors, and caps within the window and beyond it.
#[test]
fn messages_over_distances_are_exact_without_loops() {
    for (k, cap) in [3, 8, 11, 16, 19].into_iter().flat_map(|k| [1.0, 2.5, 9.0, 12.0].map(|cap| (k, cap))) {
        let random = &mut seeded(k as u64);
        let all = smoothed(Energies::on([[0, 1], [2, 1]], 3, k, random), cap, random);
        let (model, seen) = all.web();
        let minimum = all.minimum();
        let bound = model.map_with(Trws::default().tolerance(0.0), &seen).unwrap().quality;
        assert_all_close(&[bound.energy, bound.lower_bound], &[minimum; 2]);
        for damping in [0.0, 0.3] {
            let settled = LoopyBp::default().damping(damping).tolerance(1e-13);
            assert_close(-model.map_with(settled, &seen).unwrap().answer.ln_score, minimum);
            let belief = model.marginals_with(settled, &seen).unwrap();
            assert_near(belief.y().as_slice().unwrap(), &all.marginals(), 1e-10);
            assert_near(&[belief.quality.bethe_ln_z.unwrap()], &[all.joint().1], 1e-10);
        }
    }
}

/// A damping that rounds to nothing sends every message in every pass.
#[test]
fn undamped_passes_skip_only_messages_that_are_never_read() {
    let (model, seen, _) = depth([5, 6], 5, &mut seeded(1));
    for passes in 1..5 {
        let [skipping, sending] = [0.0, 1e-300].map(|damping| {
            let settings = LoopyBp::default().damping(damping).tolerance(0.0).max_iterations(passes);
            let belief = model.marginals_with(settings, &seen).unwrap();
            (belief.y().to_owned(), model.map_with(settings, &seen).unwrap().answer.state)
        });
        assert_eq!(skipping, sending);
    }
}

#[test]
fn a_grid_given_as_pairs_equals_enumeration() {
    for random in &mut (0..10).map(seeded).collect::<Vec<_>>() {
        let mut all = Energies::on(grid_pairs(2, 6), 12, 2, random);
        all.edges.iter_mut().for_each(|(_, table)| table[1] = table[1].max(table[0] + table[3] - table[2]));
        let (model, seen) = all.web();
        let best = model.map(&seen).unwrap();
        assert_all_close(&[-best.ln_score, all.of(&best.state.y.to_vec())], &[all.minimum(); 2]);

        // One table for all pairs, of which the last joins a site to itself in the second round.
        for pairs in [grid_pairs(2, 6), [grid_pairs(2, 6), vec![[3, 3]]].concat()] {
            let pulls: Vec<_> = (0..12).map(|_| random.random_range(-1.0..1.0)).collect();
            let costs = pulls.iter().flat_map(|pull| [0.0, -pull]).collect();
            let edges = pairs.iter().map(|&[a, b]| ([b, a], vec![0.3, 0.9, 0.5, 0.1])).collect();
            let all = Energies { k: 2, costs, edges, known: vec![None; 12] };
            let pairs: Vec<_> = pairs.iter().map(|&[a, b]| (a, b)).collect();
            assert_close(-Mesh::new().map(&Mesh::evidence(pulls, pairs)).unwrap().ln_score, all.minimum());
        }
    }
}

/// Two chains whose pairs come in turn are sorted into runs. Messages are exact on them.
#[test]
fn pairs_that_are_sorted_keep_their_own_statistics() {
    let pairs: Vec<_> = (0..9).flat_map(|at| [(at + 11, at + 10), (at, at + 1)]).collect();
    let x: Vec<_> = (0..20).map(|at| f64::from(at * at).sin()).collect();
    let data = [Chain::evidence(x, pairs).y((0..20).map(|at| at * at / 7 % 3).collect::<Vec<usize>>())];
    let exact = Chain::learner().max_iterations(3).fit(&data).unwrap();
    let loopy = Chain::learner().method(LoopyBp::default().tolerance(1e-13)).max_iterations(3).fit(&data).unwrap();
    assert_near(&[loopy.ln_likelihood], &[exact.ln_likelihood], 1e-8);
}

/// Weak costs make long paths through many roots. One huge cost between two further sites hands the same cut to push-relabel.
#[test]
fn augmenting_paths_equal_push_relabel() {
    const SIDE: usize = 40;
    for seed in 0..6 {
        let random = &mut seeded(seed);
        let mut pairs = grid_pairs(SIDE, SIDE);
        if seed % 2 == 1 {
            pairs.extend((0..20).map(|at| [at, random.random_range(20..SIDE * SIDE)]));
        }
        let mut all = smoothed(Energies::on(pairs, SIDE * SIDE + 2, 2, random), 1.0, random);
        for (site, costs) in all.costs.chunks_mut(2).enumerate() {
            let wave = ((site / SIDE) as f64 / 4.0).sin() * ((site % SIDE) as f64 / 3.0).cos();
            costs.copy_from_slice(&[0.0, 0.2 * wave + 0.05 * costs[1]]);
        }
        all.costs[2 * SIDE * SIDE..].fill(0.0);
        all.known.iter_mut().skip(50).for_each(|known| *known = None);
        let (model, seen) = all.web();
        let by_paths = model.map(&seen).unwrap();
        all.edges.push(([SIDE * SIDE, SIDE * SIDE + 1], vec![0.0, 1e6, 1e6, 0.0]));
        let by_pushes = model.map(&all.web().1).unwrap();
        assert_close(by_paths.ln_score, by_pushes.ln_score);
    }
}

/// A third label that is never taken keeps the odds out.
#[test]
fn odds_in_several_bands_equal_messages_of_energies() {
    let pulls = Array2::from_shape_fn((110, 91), |(r, c)| ((r * r + 3 * c) as f64).sin());
    let beliefs = |k: usize| {
        let cost = Array3::from_shape_fn((110, 91, k), |(r, c, y)| [0.0, pulls[[r, c]], f64::INFINITY][y]);
        let settled = LoopyBp::default().damping(0.0).tolerance(1e-13);
        Depth::new(DepthSizes { k }).unwrap().marginals_with(settled, &Depth::evidence(cost)).unwrap()
    };
    let [odds, energies] = [2, 3].map(beliefs);
    let ones =
        [&odds, &energies].map(|belief| belief.y().index_axis(ndarray::Axis(2), 1).iter().copied().collect::<Vec<_>>());
    assert_all_close(&ones[0], &ones[1]);
    assert_close(odds.quality.bethe_ln_z.unwrap(), energies.quality.bethe_ln_z.unwrap());
}

/// One thread takes the sites in plain order, and three take them in tiles.
#[test]
fn messages_have_the_same_bits_on_any_number_of_threads() {
    macro_rules! check {
        ($case:expr) => {
            let (model, seen, _) = $case;
            let [one, three] = on_one_and_three_threads(|| {
                let passes = LoopyBp::default().max_iterations(2);
                let belief = model.marginals_with(passes, &seen).unwrap();
                let best = model.map_with(passes, &seen).unwrap();
                let bounded = model.map_with(Trws::default().max_iterations(1), &seen).unwrap();
                (belief.y().to_owned(), belief.quality, best, bounded)
            });
            assert!(one == three);
        };
    }
    let random = &mut seeded(2);
    check!(depth([131, 129], 5, random));
    check!(contrast([185, 181], 2, random));
    check!(volume([9, 43, 44], 5, random));
}
