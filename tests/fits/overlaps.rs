//! The free parameters of overlapping cliques, against the rank of their features over all joint states.

use gpm::Model;
use gpm::prelude::*;

model! {
    struct Plain { a: 0..3; b, c: bool; clique(a, b); clique(b, c); }
    struct Open { size k; a: 0..k; b, c: bool; clique(a, b); clique(b, c); }

    struct Mirrored { a, b: 0..3; clique(a, b) as bond; clique(b, a) as bond; }
    struct Ring { a, b, c: 0..3; clique(a, b) as bond; clique(b, c) as bond; clique(c, a) as bond; }
    struct OpenRing { size k; a, b, c: 0..k; clique(a, b) as bond; clique(b, c) as bond; clique(c, a) as bond; }

    struct TiedFirst { a, b, c: 0..3; clique(a, b) as bond; clique(b, c) as bond; clique(b); clique(c); }
    struct TiedLast { a, b, c: 0..3; clique(b); clique(c); clique(a, b) as bond; clique(b, c) as bond; }

    struct Flat { a, b, c: 0..3; clique(a, b) as bond; clique(b, c) as bond; clique(a) as bias; clique(b) as bias; clique(c) as bias; }
    struct Plated { plate t in 0..3 { y[t]: 0..3; clique(y[t], y[t + 1]); clique(y[t]); } }
    struct Pair { plate t in 0..2 { y[t]: 0..3; clique(y[t], y[t + 1]); clique(y[t]); } }
}

/// Of variables with these numbers of states. Each table has a list of the scopes that it is used over.
fn by_rank(cards: &[usize], tables: &[&[&[usize]]]) -> usize {
    let joint_states: usize = cards.iter().product();
    let state = |joint: usize, variable: usize| joint / cards[..variable].iter().product::<usize>() % cards[variable];
    let entry = |joint: usize, scope: &[usize]| scope.iter().fold(0, |entry, &at| entry * cards[at] + state(joint, at));
    // The constant comes first, since Z absorbs it.
    let mut features = vec![vec![1.0; joint_states]];
    for uses in tables {
        for wanted in 0..uses[0].iter().map(|&variable| cards[variable]).product() {
            let count = |joint| uses.iter().filter(|scope| entry(joint, scope) == wanted).count() as f64;
            features.push((0..joint_states).map(count).collect());
        }
    }
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for mut feature in features {
        for earlier in &basis {
            let share = dot(&feature, earlier) / dot(earlier, earlier);
            feature.iter_mut().zip(earlier).for_each(|(entry, earlier)| *entry -= share * earlier);
        }
        if dot(&feature, &feature) > 1e-12 {
            basis.push(feature);
        }
    }
    basis.len() - 1
}

#[test]
fn a_size_does_not_change_the_count() {
    let expected = by_rank(&[3, 2, 2], &[&[&[0, 1]], &[&[1, 2]]]);
    let plain = Plain::learner().l2(1.0).fit(&[Plain::evidence().a(2).b(true).c(false)]).unwrap();
    let open = Open::learner(OpenSizes { k: 3 }).l2(1.0).fit(&[Open::evidence().a(2).b(true).c(false)]).unwrap();
    assert_eq!(
        [7, Plain::structure().size().free_parameters, plain.free_parameters, open.free_parameters],
        [expected; 4]
    );
    assert_eq!(open.model.network().structure().size().free_parameters, expected);

    let expected = by_rank(&[3; 3], &[&[&[0, 1], &[1, 2], &[2, 0]]]);
    let open = OpenRing::learner(OpenRingSizes { k: 3 }).l2(1.0).fit(&[OpenRing::evidence().a(0).b(1).c(1)]).unwrap();
    assert_eq!([Ring::structure().size().free_parameters, open.free_parameters], [expected; 2]);
}

#[test]
fn tied_cliques_count_for_their_rank_in_any_order() {
    assert_eq!(Mirrored::structure().size().free_parameters, by_rank(&[3; 2], &[&[&[0, 1], &[1, 0]]]));
    let counts = [TiedFirst::structure().size(), TiedLast::structure().size()].map(|size| size.free_parameters);
    assert_eq!(counts, [by_rank(&[3; 3], &[&[&[0, 1], &[1, 2]], &[&[1]], &[&[2]]]); 2]);
}

#[test]
fn a_plate_counts_as_its_unrolled_form() {
    let counts = [Flat::structure().size(), Plated::structure().size()].map(|size| size.free_parameters);
    assert_eq!(counts, [by_rank(&[3; 3], &[&[&[0, 1], &[1, 2]], &[&[0], &[1], &[2]]]); 2]);
    assert_eq!(Pair::structure().size().free_parameters, by_rank(&[3; 2], &[&[&[0, 1]], &[&[0], &[1]]]));
}
