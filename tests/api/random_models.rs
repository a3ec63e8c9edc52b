//! Every exact query against enumeration.

use gpm::rand::RngExt;
use gpm::rand::seq::{IteratorRandom, SliceRandom};
use gpm::{Error, Network, Solver};

use crate::enumeration::{Known, Spec, name};
use crate::support::{Random, assert_all_close, assert_close, fits, on_one_and_three_threads, seeded};

fn with_zeros(random: &mut Random) -> f64 {
    if random.random_bool(0.15) { 0.0 } else { random.random_range(0.01..5.0) }
}

fn small_cards(random: &mut Random) -> Vec<usize> {
    (0..random.random_range(2..8)).map(|_| [1, 2, 2, 2, 3, 3, 4][random.random_range(0..7)]).collect()
}

/// Returns whether the evidence was possible.
fn check_queries(spec: &Spec, solver: &mut Solver<Network>, knowledge: &[Known], random: &mut Random) -> bool {
    let (seen, listing) = (Spec::evidence(solver.model(), knowledge), spec.enumerate(knowledge));
    let all: Vec<_> = (0..spec.cards.len()).collect();
    let count = random.random_range(0..4);
    let mut some = all.iter().copied().sample(random, count);
    some.shuffle(random);
    let names = || some.iter().copied().map(name);

    match spec.ln_partition(knowledge) {
        f64::NEG_INFINITY => assert!(matches!(solver.ln_evidence(&seen), Err(Error::ImpossibleEvidence { .. }))),
        ln_partition => {
            assert_close(solver.ln_partition(&seen).unwrap(), ln_partition);
            assert_close(solver.ln_evidence(&seen).unwrap(), listing.ln_total - ln_partition);
        }
    }
    if listing.ln_total == f64::NEG_INFINITY {
        let errors = [
            solver.marginals(&seen).err(),
            solver.map(&seen).err(),
            solver.joint(names(), &seen).err(),
            solver.map_over(names(), &seen).err(),
            solver.sample(&seen, random).err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Some(Error::ImpossibleEvidence { .. }))), "{errors:?}");
        return false;
    }

    let belief = solver.marginals(&seen).unwrap();
    assert_close(belief.ln_score(), listing.ln_total);
    all.iter()
        .for_each(|&variable| assert_all_close(belief.get(&name(variable)).unwrap(), &listing.posterior(&[variable])));
    assert_all_close(solver.joint(names(), &seen).unwrap().values(), &listing.posterior(&some));

    let best = solver.map(&seen).unwrap();
    let states = spec.states_of(&best.state);
    assert_close(best.ln_score, listing.ln_best(&all));
    assert_close(spec.ln_weight(knowledge, &states), best.ln_score);
    let mut givens = vec![Known::Nothing; all.len()];
    givens[..spec.givens].clone_from_slice(&knowledge[..spec.givens]);
    assert_close(solver.ln_score(&best.state).unwrap(), spec.ln_weight(&givens, &states));
    assert_close(solver.ln_prob(&best.state).unwrap(), spec.ln_weight(&givens, &states) - spec.ln_partition(&givens));

    let best = solver.map_over(names(), &seen).unwrap();
    assert_eq!(best.state.iter().count(), some.len());
    assert_close(best.ln_score, listing.ln_best(&some));
    assert_close(
        listing.posterior(&some)[spec.index(&some, &spec.states_of(&best.state))].ln() + listing.ln_total,
        best.ln_score,
    );

    assert!(spec.ln_weight(knowledge, &spec.states_of(&solver.sample(&seen, random).unwrap())).is_finite());
    true
}

/// Returns how many of the `3 * models` cases were possible.
fn check_models(models: u64, make: impl Fn(&mut Random) -> Spec) -> usize {
    let check = |seed| {
        let random = &mut seeded(seed);
        let spec = make(random);
        let mut solver = spec.network().solver().unwrap();
        let mut check_case =
            |intervenes| check_queries(&spec, &mut solver, &spec.random_knowledge(random, intervenes), random);
        [false, true, false].into_iter().filter(|&intervenes| check_case(intervenes)).count()
    };
    (0..models).map(check).sum()
}

#[test]
fn small_models_with_zeros_agree_with_enumeration() {
    let possible = check_models(300, |random| {
        let cards = small_cards(random);
        Spec::random(random, cards, 4, with_zeros)
    });
    assert!((500..880).contains(&possible), "both outcomes should be common, not {possible} of 900");
}

#[test]
fn tables_large_enough_for_the_vector_kernels_agree_with_enumeration() {
    let shapes = [&[2; 13][..], &[3; 8], &[7, 5, 21, 3, 4], &[37, 2, 19, 6], &[4, 40, 41]];
    let possible = check_models(20, |random| {
        let cards = shapes[random.random_range(0..shapes.len())];
        Spec::random(random, cards.to_vec(), cards.len().min(10), with_zeros)
    });
    assert!(possible > 30);
}

/// Many entries are zero and the others take three values, so a circuit drops most products and shares others.
#[test]
fn sparse_tables_with_equal_entries_agree_with_enumeration() {
    let sparse = |random: &mut Random| [0.0, 0.0, 1.0, 1.0, 0.25, 0.5][random.random_range(0..6)];
    let possible = check_models(150, |random| {
        let cards = if random.random_bool(0.9) { small_cards(random) } else { vec![9, 5, 7, 3, 4] };
        Spec::random(random, cards, 4, sparse)
    });
    assert!(possible > 150, "only {possible} of 450");
}

/// Networks that differ only in their values share their idle buffers.
#[test]
fn new_values_with_other_zeros_agree_with_enumeration() {
    let random = &mut seeded(1);
    let mut spec = Spec::random(random, vec![3; 6], 4, with_zeros);
    let first = spec.network();
    for _ in 0..20 {
        for table in &mut spec.tables {
            let card = spec.cards[*table.scope.last().unwrap()];
            for row in table.values.chunks_mut(card) {
                row.copy_from_slice(&[[0.0, 0.5, 0.5], [0.2, 0.3, 0.5]][random.random_range(0..2)]);
                row.shuffle(random);
            }
        }
        let mut solver = first.with_params(&spec.network().params()).unwrap().solver().unwrap();
        check_queries(&spec, &mut solver, &spec.random_knowledge(random, false), random);
    }
}

#[test]
fn runs_of_every_length_agree_with_enumeration() {
    for length in 2..36 {
        let random = &mut seeded(length as u64);
        let spec =
            Spec::random(random, vec![3, length, 4, 5, length % 7 + 1], 5, |random| random.random_range(0.05..1.0));
        let mut solver = spec.network().solver().unwrap();
        check_queries(&spec, &mut solver, &spec.random_knowledge(random, true), random);
    }
}

/// The model is large enough for a plan to be made for each pattern.
#[test]
fn a_plan_for_the_evidence_gives_the_sums_whatever_came_before() {
    const N: usize = 70;
    let random = &mut seeded(0);
    let weights: Vec<_> = (0..N.pow(3)).map(|_| with_zeros(random)).collect();
    let network = Network::builder()
        .numbered("a", N)
        .numbered("b", N)
        .numbered("c", N)
        .clique(&["a", "b", "c"], &weights)
        .build()
        .unwrap();
    let mut solver = network.solver().unwrap();
    for (variable, stride, state) in [("a", N * N, 3), ("b", N, 5), ("a", N * N, 9), ("a", N * N, 3)] {
        let mut sums = [0.0; N];
        weights
            .iter()
            .enumerate()
            .filter(|(at, _)| at / stride % N == state)
            .for_each(|(at, weight)| sums[at % N] += weight);
        let (total, seen) = (sums.iter().sum::<f64>(), network.evidence([(variable, &*state.to_string())]).unwrap());
        let belief = solver.marginals(&seen).unwrap();
        assert_close(belief.ln_score(), total.ln());
        assert_all_close(belief.get("c").unwrap(), &sums.map(|sum| sum / total));
        assert_eq!(belief, network.with_memory_budget(1 << 30).marginals(&seen).unwrap());
    }
}

#[test]
fn a_long_batch_is_the_same_on_any_number_of_threads() {
    let random = &mut seeded(4);
    let spec = Spec::random(random, vec![3; 7], 4, with_zeros);
    let network = spec.network();
    let cases: Vec<_> =
        (0..1003).map(|case| Spec::evidence(&network, &spec.random_knowledge(random, case % 50 == 0))).collect();
    let [one, three] = on_one_and_three_threads(|| {
        let mut solver = network.solver().unwrap();
        (solver.marginals_many(&cases), solver.map_many(&cases), solver.ln_evidence_many(&cases))
    });
    assert!(one == three && one.0.iter().filter(|belief| belief.is_ok()).count() > 100);
}

#[test]
fn weights_across_hundreds_of_orders_of_magnitude_agree_with_enumeration() {
    for decades in [60.0, 280.0] {
        let possible = check_models(60, |random| {
            let cards = small_cards(random);
            Spec::random(random, cards, 4, |random| {
                with_zeros(random) * 10_f64.powf(-random.random_range(0.0..decades))
            })
        });
        assert!(possible > 100);
    }
}

#[test]
fn many_cases_in_one_call_give_what_each_gives_alone() {
    for seed in 0..60 {
        let random = &mut seeded(seed);
        let cards = small_cards(random);
        let spec = Spec::random(random, cards, 4, with_zeros);
        let network = spec.network();
        let cases: Vec<_> =
            (0..11).map(|case| Spec::evidence(&network, &spec.random_knowledge(random, case % 3 == 0))).collect();
        let mut solver = network.solver().unwrap();
        assert_eq!(solver.marginals_many(&cases), cases.iter().map(|seen| network.marginals(seen)).collect::<Vec<_>>());
        assert_eq!(solver.map_many(&cases), cases.iter().map(|seen| network.map(seen)).collect::<Vec<_>>());
        for (seen, batched) in cases.iter().zip(solver.ln_evidence_many(&cases)) {
            match network.ln_evidence(seen) {
                Ok(alone) => assert_close(batched.unwrap(), alone),
                alone => assert_eq!(batched, alone),
            }
        }
    }
}

#[test]
fn draws_follow_the_posterior() {
    for seed in 0..24 {
        let random = &mut seeded(seed);
        let spec = Spec::random(random, vec![2, 3, 2, 2, 3], 3, |random| random.random_range(0.05..1.0));
        let mut knowledge = spec.random_knowledge(random, seed % 2 == 0);
        if seed % 3 == 0 {
            knowledge[spec.givens..].fill(Known::Nothing);
        }
        let mut solver = spec.network().solver().unwrap();
        let (seen, all) = (Spec::evidence(solver.model(), &knowledge), [0, 1, 2, 3, 4]);
        let mut counts = vec![0; 72];
        (0..6000).for_each(|_| counts[spec.index(&all, &spec.states_of(&solver.sample(&seen, random).unwrap()))] += 1);
        assert!(fits(&counts, &spec.enumerate(&knowledge).posterior(&all)), "seed {seed}");
    }
}
