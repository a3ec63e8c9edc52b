//! A solver allocates nothing once it has answered each kind of query.

use gpm::prelude::*;
use gpm::rand::SeedableRng;
use gpm::{Model, Solver};

model! {
    struct Mixed {
        a, b: 0..3;
        c, d: bool;
        clique(a, b) = |a, b| (1 + a * b) as f64;
        c <- a = [0.1, 0.5, 0.9];
        d <- b, c = |b, c| if c { 0.9 } else { b as f64 / 4.0 };
    }
}

fn allocations_after_warming_up<M: Model>(mut solver: Solver<M>, cases: &[M::Evidence]) -> u64 {
    let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(0);
    let mut ask_everything = || {
        for seen in cases {
            solver.marginals(seen).unwrap();
            solver.map(seen).unwrap();
            solver.map_over(["a", "c"], seen).unwrap();
            solver.ln_evidence(seen).unwrap();
            let draw = solver.sample(seen, &mut random).unwrap();
            solver.ln_prob(&draw).unwrap();
        }
    };
    assert!(allocation_counter::measure(&mut ask_everything).count_total > 0);
    allocation_counter::measure(ask_everything).count_total
}

#[test]
fn repeated_queries_allocate_nothing() {
    let nothing = Mixed::evidence;
    let cases =
        [nothing(), nothing().d(true), nothing().a(1).d(Likelihood([0.2, 0.7])), nothing().c(Do(true)).d(false)];
    assert_eq!(allocations_after_warming_up(Mixed::new().solver().unwrap(), &cases), 0);
    assert_eq!(allocations_after_warming_up(Network::from(Mixed::new()).solver().unwrap(), &cases.map(Into::into)), 0);
}

model! {
    struct Drift {
        plate t {
            fast[t]: bool;
            count[t]: u32;
            level[t], y[t]: f64;
            fast[0] = 0.5;
            fast[t] <- fast[t - 1] = [0.1, 0.8];
            count[t] <- fast[t] = Poisson { rate: [1, 4] };
            level[0] = Normal { mean: 0, cov: 1 };
            level[t] <- level[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
            y[t] <- level[t] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }
}

#[test]
fn a_smoother_grows_linearly_and_a_filter_not_at_all() {
    let model = Drift::new();
    let smooth = |steps: usize| {
        let seen = Drift::evidence().count(vec![2; steps]).y(vec![0.5; steps]);
        allocation_counter::measure(|| _ = model.marginals(&seen).unwrap()).bytes_max
    };
    assert!(smooth(30_000) < 11 * smooth(3000));
    let filter = |steps: usize| {
        let mut filter = model.filter();
        let step = |_| _ = filter.step(&Drift::step().count(2).y(0.5)).unwrap();
        allocation_counter::measure(|| (0..steps).for_each(step)).bytes_max
    };
    assert!(filter(50) >= filter(500));
}

model! {
    struct Scan {
        plate z, r, c {
            given x[z, r, c]: [f64; 3];
            y[z, r, c]: bool;
            clique(y[z, r, c], x[z, r, c]) = LogLinear { weights: [[0, 0, 0], [1, 0.5, -0.5]] };
            clique(y[z, r, c], y[z + 1, r, c]) as smooth = Potts { weight: 0.1 };
            clique(y[z, r, c], y[z, r + 1, c]) as smooth;
            clique(y[z, r, c], y[z, r, c + 1]) as smooth;
        }
    }
}

#[test]
fn a_cut_takes_a_fixed_number_of_bytes_for_each_site() {
    for (depth, side, most) in [(1, 512, 140), (16, 128, 160)] {
        let peak = allocation_counter::measure(|| {
            let level = |(z, r, c, own)| ((z * 5 + r * 3 + c * 2 + own) as f64 / 20.0).sin();
            let seen = Scan::evidence(ndarray::Array4::from_shape_fn((depth, side, side, 3), level));
            assert!(Scan::new().map(&seen).unwrap().ln_score > 0.0);
        });
        assert!(peak.bytes_max < (most * depth * side * side) as u64, "{}", peak.bytes_max);
    }
}

model! {
    struct Tracker {
        plate t {
            w[t]: [f64; 4];
            x[t]: [f64; 2];
            w[0] = Normal { mean: 0, cov: 1 };
            w[t] <- w[t - 1] = Normal { mean: 0, weights: [[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1]], cov: 0.1 };
            x[t] <- w[t] = Normal { mean: 0, weights: [[1, 0, 0, 0], [0, 1, 0, 0]], cov: 0.3 };
        }
    }

    struct Driven {
        plate t {
            given push[t]: f64;
            on[t]: bool;
            x[t]: f64;
            on[0] = 0.5;
            on[t] <- on[t - 1] = |was| if was { 0.9 } else { push[t] };
            x[t] <- on[t] = Normal { mean: [0, 2], cov: 1 };
        }
    }

    struct Uneven {
        plate t {
            given dt[t]: f64;
            w[t]: [f64; 2];
            x[t]: f64;
            w[0] = Normal { mean: 0, cov: 1 };
            w[t] <- w[t - 1] = Normal { mean: 0, weights: [[1.0, dt[t]], [0.0, 1.0]], cov: 0.1 * dt[t] };
            x[t] <- w[t] = Normal { mean: 0, weights: [1, 0], cov: 0.3 };
        }
    }

    struct Blend {
        part: 0..3;
        x: [f64; 2];
        part = [0.3, 0.3, 0.4];
        x <- part = Normal { mean: [[-1, 0], [0, 1], [1, 0]], cov: 1 };
    }
}

/// Of a hundred calls, after the first few.
fn allocations_of(mut call: impl FnMut(f64)) -> u64 {
    let mut run = |calls: u32| (0..calls).for_each(|at| call(f64::from(at % 7) / 7.0));
    run(10);
    allocation_counter::measure(|| run(100)).count_total
}

#[test]
fn a_filters_step_allocates_nothing_with_its_evidence_and_its_answer() {
    let mut tracker = Tracker::new().filter();
    let track = |x: f64| {
        let fix = [x, if x < 0.3 { f64::NAN } else { -x }];
        assert!(tracker.predict(&Tracker::step()).unwrap().x().cov[[0, 0]] > 0.0);
        assert!(tracker.step(&Tracker::step().x(fix)).unwrap().w().cov[[0, 0]] > 0.0);
    };
    assert_eq!(allocations_of(track), 0);
    let mut uneven = Uneven::new().filter();
    assert_eq!(allocations_of(|x| assert!(uneven.step(&Uneven::step(x).x(x)).unwrap().w().cov[[0, 0]] > 0.0)), 0);
    let mut mixed = Drift::new().filter();
    assert_eq!(allocations_of(|y| assert!(mixed.step(&Drift::step().count(2).y(y)).unwrap().fast()[true] > 0.0)), 0);
    let mut driven = Driven::new().filter();
    assert_eq!(allocations_of(|x| assert!(driven.step(&Driven::step(x).x(x)).unwrap().on()[true] > 0.0)), 0);
}

#[test]
fn a_row_and_the_query_of_a_short_sequence_allocate_nothing() {
    let blend = Blend::new();
    assert_eq!(
        allocations_of(|x| assert!(blend.marginals(&Blend::evidence().x([x, 1.0])).unwrap().part()[0] > 0.0)),
        0
    );
    let mut solver = Drift::new().solver().unwrap();
    let seen = Drift::evidence().count([2; 8]).y([0.5; 8]);
    assert_eq!(allocations_of(|_| assert!(solver.marginals(&seen).unwrap().fast()[[3, 1]] > 0.0)), 0);
}
