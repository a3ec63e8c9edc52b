//! Cuts, moves and messages against enumeration.

use gpm::prelude::*;
use ndarray::Array3;
use rand::RngExt;

use crate::enumeration::{Depth, DepthSizes, Energies, depth, on_grids, random_pairs, random_tree};
use crate::support::{assert_all_close, assert_close, assert_fails_with, assert_near, seeded};

fn flat<T: Copy, D: ndarray::Dimension>(array: &ndarray::ArrayRef<T, D>) -> Vec<T> {
    array.iter().copied().collect()
}

#[test]
fn cuts_equal_enumeration_on_grids() {
    on_grids!(30, 2, 12, |model, seen, all| {
        let (best, minimum) = (model.map(&seen).unwrap(), all.minimum());
        assert_all_close(&[-best.ln_score, all.of(&flat(&best.state.y))], &[minimum; 2]);
        assert_close(-model.map_with(Expansion::default(), &seen).unwrap().answer.ln_score, minimum);
    });
}

#[test]
fn cuts_equal_enumeration_on_any_graph_with_forbidden_pairs() {
    let mut impossible = 0;
    for random in &mut (0..200).map(seeded).collect::<Vec<_>>() {
        let mut all = Energies::on(random_pairs(9, random), 9, 2, random);
        for (_, table) in &mut all.edges {
            table[1] = table[1].max(table[0] + table[3] - table[2]);
            table[random.random_range(1..3)] += if random.random_ratio(1, 4) { f64::INFINITY } else { 0.0 };
        }
        let ((model, seen), minimum) = (all.web(), all.minimum());
        if minimum == f64::INFINITY {
            impossible += 1;
            assert!(matches!(model.map(&seen), Err(gpm::Error::ImpossibleEvidence { .. })));
        } else {
            assert_close(all.of(&flat(&model.map(&seen).unwrap().state.y)), minimum);
            assert_close(-model.map_with(Expansion::default(), &seen).unwrap().answer.ln_score, minimum);
        }
    }
    assert!((1..50).contains(&impossible));
}

#[test]
fn a_cut_equals_elimination_on_a_long_strip() {
    for seed in 0..5 {
        // A third label that is never chosen keeps the cut out.
        let (model, seen, all) = depth([200, 5], 2, &mut seeded(seed));
        let cost =
            Array3::from_shape_fn((200, 5, 3), |(r, c, y)| if y < 2 { all.costs[10 * r + 2 * c + y] } else { 99.0 });
        let three = Depth::evidence(cost).y(ndarray::Array2::from_shape_vec((200, 5), all.known).unwrap());
        assert_close(
            model.map(&seen).unwrap().ln_score,
            Depth::new(DepthSizes { k: 3 }).unwrap().map(&three).unwrap().ln_score,
        );
    }
}

#[test]
fn narrow_grids_are_exact() {
    on_grids!(6, 3, 8, |model, seen, all| {
        let belief = model.marginals(&seen).unwrap();
        assert_all_close(&flat(&belief.y()), &all.marginals());
        assert_all_close(&[belief.ln_score(), -model.map(&seen).unwrap().ln_score], &[all.joint().1, all.minimum()]);
    });
}

#[test]
fn no_move_improves_on_expansion_and_no_state_on_the_bound() {
    on_grids!(12, 4, 6, |model, seen, all| {
        let found = model.map_with(Expansion::default(), &seen).unwrap();
        let (labels, energy) = (flat(&found.answer.state.y), -found.answer.ln_score);
        assert_close(all.of(&labels), energy);
        for (label, movers) in (0..4).flat_map(|label| (0..64).map(move |movers| (label, movers))) {
            let moved: Vec<_> =
                labels.iter().zip(0..).map(|(&own, site)| if movers >> site & 1 == 1 { label } else { own }).collect();
            assert!(found.quality.converged && all.of(&moved) > energy - 1e-12);
        }
        let (found, minimum) = (model.map_with(Trws::default(), &seen).unwrap(), all.minimum());
        assert_all_close(&[found.quality.energy, -found.answer.ln_score], &[all.of(&flat(&found.answer.state.y)); 2]);
        assert!((minimum - 0.2..minimum + 1e-12).contains(&found.quality.lower_bound));
    });
}

#[test]
fn the_bound_holds_for_any_tables() {
    for random in &mut (0..100).map(seeded).collect::<Vec<_>>() {
        let all = Energies::on(random_pairs(6, random), 6, 3, random);
        let ((model, seen), minimum) = (all.web(), all.minimum());
        let found = model.map_with(Trws::default(), &seen).unwrap();
        assert_close(found.quality.energy, all.of(&flat(&found.answer.state.y)));
        assert!(found.quality.lower_bound <= minimum + 1e-12);
    }
}

#[test]
fn messages_are_exact_without_loops() {
    let settled = LoopyBp::default().tolerance(1e-13);
    macro_rules! check {
        ($model:ident, $seen:ident, $all:ident) => {
            let belief = $model.marginals_with(settled, &$seen).unwrap();
            assert_near(&flat(&belief.y()), &$all.marginals(), 1e-10);
            assert_near(&[belief.quality.bethe_ln_z.unwrap()], &[$all.joint().1], 1e-10);
            assert_close(-$model.map_with(settled, &$seen).unwrap().answer.ln_score, $all.minimum());
            assert_close(
                $model.map_with(Trws::default().tolerance(0.0), &$seen).unwrap().quality.energy,
                $all.minimum(),
            );
        };
    }
    for (seed, k) in (0..20).zip([2, 3, 7, 9].into_iter().cycle()) {
        let (random, sites) = (&mut seeded(seed), if k < 4 { 7 } else { 4 });
        let all = Energies::on(random_tree(sites, random), sites, k, random);
        let (model, seen) = all.web();
        check!(model, seen, all);
        let (model, seen, all) = depth([1, sites], k, random);
        check!(model, seen, all);
        let (model, seen, all) = crate::enumeration::contrast([sites, 1], k, random);
        check!(model, seen, all);
    }
}

#[test]
fn energies_that_no_cut_can_solve() {
    for (ends, expected) in [([0, 1], [0, 1]), ([1, 0], [1, 0])] {
        let all =
            Energies { k: 2, costs: vec![0.0; 4], edges: vec![(ends, vec![3.0, 0.0, 1.0, 3.0])], known: vec![None; 2] };
        let (model, seen) = all.web();
        let best = model.map(&seen).unwrap();
        assert_eq!((flat(&best.state.y), best.ln_score), (expected.to_vec(), 0.0));
        assert_fails_with(model.map_with(Expansion::default(), &seen), &["`y[0]`", "`y[1]`", "not a metric", "Trws"]);
    }
    let squares = (0..9_usize).map(|at| (at / 3).abs_diff(at % 3).pow(2) as f64).collect();
    let mut all = Energies { k: 3, costs: vec![0.0; 6], edges: vec![([0, 1], squares)], known: vec![None; 2] };
    let (model, seen) = all.web();
    assert_fails_with(model.map_with(Expansion::default(), &seen), &["not a metric", "(0, 2)"]);
    all.edges[0].0 = [0, 2];
    assert_fails_with(model.map(&all.web().1), &["`link`", "2"]);
}

#[test]
fn a_wide_grid_is_refused_with_the_methods_that_serve() {
    let (model, cost) = (Depth::new(DepthSizes { k: 3 }).unwrap(), Array3::<f64>::zeros((100, 100, 3)));
    let scribble = ndarray::Array2::from_shape_fn((100, 100), |(r, c)| (r == 7 && c < 20).then_some(1));
    for seen in [Depth::evidence(&cost), Depth::evidence(&cost).y(scribble)] {
        assert_fails_with(model.map(&seen), &["Expansion", "Trws"]);
        assert_fails_with(model.marginals(&seen), &["LoopyBp", "Gibbs"]);
    }
    let tight = model.with_memory_budget(1 << 19);
    assert_fails_with(tight.map_with(Trws::default(), &Depth::evidence(&cost)), &["budget"]);
}

#[test]
fn costs_that_are_no_numbers() {
    let (model, mut cost) = (Depth::new(DepthSizes { k: 2 }).unwrap(), Array3::zeros((3, 3, 2)));
    for bad in [f64::NAN, f64::NEG_INFINITY] {
        cost[[1, 2, 0]] = bad;
        assert_fails_with(model.map(&Depth::evidence(&cost)), &["[1, 2]"]);
        assert_fails_with(model.map_with(Trws::default(), &Depth::evidence(&cost)), &["[1, 2]"]);
    }
    cost[[1, 2, 0]] = f64::INFINITY;
    assert_eq!(model.map(&Depth::evidence(&cost)).unwrap().state.y, ndarray::Array2::<usize>::ones((3, 3)));
    let nothing = Depth::evidence(Array3::<f64>::zeros((0, 3, 2)));
    assert_eq!(model.map_with(Expansion::default(), &nothing).unwrap().answer.state.y.dim(), (0, 3));
    assert_eq!(model.marginals_with(LoopyBp::default(), &nothing).unwrap().y().dim(), (0, 3, 2));
}

model! {
    /// Each clique joins its fixed site to itself once: at the first step at which it exists, or at a later one.
    struct Anchored {
        plate t {
            given cost[t]: [f64; 2];
            y[t]: 0..2;
            clique(y[t]) = energy |y| cost[t][y];
            clique(y[0], y[t - 1]) = energy [[0, 0.3], [0.2, 0.1]];
            clique(y[t - 3], y[2]) = energy [[0.15, 0.1], [0.25, 0]];
        }
    }
}

#[test]
fn a_fixed_index_may_meet_a_running_one_anywhere() {
    const SITES: usize = 12;
    for seed in 0..10 {
        let mut all = Energies::on([], SITES, 2, &mut seeded(seed));
        all.edges.extend((0..SITES - 1).map(|site| ([0, site], vec![0.0, 0.3, 0.2, 0.1])));
        all.edges.extend((0..SITES - 3).map(|site| ([site, 2], vec![0.15, 0.1, 0.25, 0.0])));
        let costs = ndarray::Array2::from_shape_vec((SITES, 2), all.costs.clone()).unwrap();
        let seen = Anchored::evidence(costs).y(&all.known);

        let model = Anchored::new();
        let exact = model.map(&seen).unwrap();
        let by_moves = model.map_with(Expansion::default(), &seen).unwrap().answer;
        let by_messages = model.map_with(Trws::default(), &seen).unwrap().answer;
        for best in [exact, by_moves, by_messages] {
            assert_all_close(&[-best.ln_score, all.of(&flat(&best.state.y))], &[all.minimum(); 2]);
        }
        let belief = model.marginals_with(LoopyBp::default(), &seen).unwrap();
        assert_near(&flat(&belief.y()), &all.marginals(), 0.01);
    }
}
