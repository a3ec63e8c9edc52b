//! Each kernel of Gibbs sweeps draws from the joint that enumeration gives.

use gpm::prelude::*;
use ndarray::Array2;

use crate::enumeration::{Energies, on_grids};
use crate::support::{assert_near, fits, on_one_and_three_threads, seeded};

const DRAWS: usize = 6000;

fn sweeps() -> Gibbs {
    Gibbs::default().without_blocks().thin(6)
}

fn check(all: &Energies, draws: impl Iterator<Item = Vec<usize>>) {
    let joint = all.joint().0;
    let mut counts = vec![0; joint.len()];
    draws.take(DRAWS).for_each(|labels| counts[labels.iter().fold(0, |number, label| number * all.k + label)] += 1);
    assert!(fits(&counts, &joint));
}

#[test]
fn small_grids() {
    for k in [2, 3] {
        on_grids!(3, k, 6, |model, seen, all| {
            check(&all, sweeps().chain(&model, &seen).unwrap().map(|state| state.y.into_iter().collect()));
        });
    }
}

#[test]
fn two_layers() {
    for k in [2, 3] {
        let all = Energies::on((0..6).map(|at| [at / 2, 3 + at % 2]), 5, k, &mut seeded(1));
        let (model, seen) = all.web();
        check(&all, sweeps().chain(&model, &seen).unwrap().map(|state| state.y.to_vec()));
    }
}

model! {
    struct Ribbon {
        plate r, c {
            given pull[r, c]: f64;
            up[r, c]: bool;
            clique(up[r, c]) = energy |up| if up { -pull[r, c] } else { 0.0 };
            clique(up[r, c], up[r + 1, c]) = energy [[0.3, -0.4], [0.5, 0.1]];
            clique(up[r, c], up[r, c + 1]) = Potts { weight: 0.7 };
        }
    }

    struct Weave {
        plate r, c {
            given pull[r, c]: f64;
            up[r, c]: bool;
            clique(up[r, c]) = energy |up| if up { -pull[r, c] } else { 0.0 };
            clique(up[r, c], up[r - 1, c]) = Potts { weight: 0.5 };
            clique(up[r, c], up[r, c + 1]) = energy [[0.3, -0.1], [0.0, 0.1]];
            clique(up[r, c], up[r + 1, c + 1]) as diagonal = Potts { weight: 0.2 };
            clique(up[r, c], up[r + 1, c - 1]) as diagonal;
        }
    }
}

/// Long enough for whole vectors, with few distinct fields and with many.
#[test]
fn long_rows_have_the_marginals_of_elimination() {
    for period in [1, 1000] {
        let pull = Array2::from_shape_fn((4, 301), |(r, c)| ((r * 301 + c) % period) as f64).mapv(f64::cos);
        let (model, seen) = (Ribbon::new(), Ribbon::evidence(pull));
        let draws = sweeps().chain(&model, &seen).unwrap().take(2500);
        let mean = draws.fold(Array2::zeros((4, 301)), |sum, state| sum + state.up.mapv(f64::from) / 2500.0);
        let errors = mean - model.marginals(&seen).unwrap().up().index_axis(ndarray::Axis(2), 1);
        // One estimate has a standard error of at most 0.01.
        assert_near(errors.as_slice().unwrap(), &[0.0; 4 * 301], 0.05);
        assert_near(&[errors.mean().unwrap()], &[0.0], 0.002);
    }
}

/// Eight neighbours take four colours, and three couplings make many codes.
#[test]
fn diagonal_neighbours_have_the_marginals_of_elimination() {
    let pull = Array2::from_shape_fn((3, 151), |(r, c)| ((r * 151 + c) as f64).cos());
    let seen = Weave::evidence(pull).up(Array2::from_shape_fn((3, 151), |(r, c)| (c == 40 * r).then_some(r == 1)));
    let draws = sweeps().chain(&Weave::new(), &seen).unwrap().take(2500);
    let mean = draws.fold(Array2::zeros((3, 151)), |sum, state| sum + state.up.mapv(f64::from) / 2500.0);
    let errors = mean - Weave::new().marginals(&seen).unwrap().up().index_axis(ndarray::Axis(2), 1);
    assert_near(errors.as_slice().unwrap(), &[0.0; 3 * 151], 0.05);
    assert_near(&[errors.mean().unwrap()], &[0.0], 0.003);
}

/// A chance of 2e-6 is below the step of a random byte.
#[test]
fn rare_states_keep_their_chance() {
    let seen = Ribbon::evidence(Array2::from_elem((1, 100_000), 1.4 + 2e-6_f64.ln()));
    let draws = sweeps().burn_in(20).thin(1).chain(&Ribbon::new(), &seen).unwrap().take(250);
    let count: usize = draws.map(|state| state.up.as_slice().unwrap().iter().filter(|&&up| up).count()).sum();
    assert!((25..80).contains(&count), "{count}, where about 50 are expected");
}

#[test]
fn a_large_grid_has_the_same_draws_on_any_number_of_threads() {
    let seen = Ribbon::evidence(Array2::from_elem((301, 301), 0.1));
    let [one, three] =
        on_one_and_three_threads(|| sweeps().burn_in(0).chain(&Ribbon::new(), &seen).unwrap().nth(1).unwrap().up);
    assert!(one == three && one.iter().any(|&up| up) && !one.iter().all(|&up| up));
}
