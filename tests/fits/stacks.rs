//! Many rows or short sequences are learned from side by side. What that finds is what a query for each case does.

use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::{Experience, FirstSteps};

use crate::support::{Random, assert_fails_with, assert_near, seeded};

model! {
    struct Chain { plate t { w[t]: 0..2; y[t]: 0..3; x[t]: f64; w[t] <- w[t - 1]; y[t] <- w[t]; x[t] <- w[t]; } }

    /// Its hidden states make no tree.
    struct Coupled { plate t { a[t], b[t]: 0..2; y[t]: 0..3; a[t] <- a[t - 1]; b[t] <- b[t - 1]; y[t] <- a[t], b[t]; } }

    struct Mixture { h: 0..2; y: 0..3; x: f64; count: u32; y <- h; x <- h; count <- h; }

    struct Triangle { a, b, c: 0..2; x: f64; b <- a; c <- a, b; x <- c; }

    struct Analysers { h: 0..2; z: f64; x: [f64; 2]; z = Normal { mean: 0, cov: 1 }; x <- h, z; }
}

const SYMBOLS: [[f64; 3]; 2] = [[0.5, 0.3, 0.2], [0.1, 0.3, 0.6]];

fn normals() -> Vec<Normal> {
    vec![Normal::new(0.0, 1.0), Normal::new(2.0, 0.5)]
}

fn chain() -> Chain {
    let w = [[0.8, 0.2], [0.3, 0.7]].into();
    Chain::from_params(ChainParams { w_0: [0.4, 0.6].into(), w, y: SYMBOLS.into(), x: normals() }).unwrap()
}

fn some(random: &mut Random, share: f64, states: usize) -> Option<usize> {
    random.random_bool(share).then(|| random.random_range(0..states))
}

/// Of several lengths, with weights, labels, interventions and likelihoods.
fn sequences(count: usize) -> Vec<(ChainEvidence, f64)> {
    let random = &mut seeded(0);
    let sequence = |number: usize| {
        let length = [1, 4, 7, 4, 300][if number % 50 == 49 { 4 } else { number % 4 }];
        let symbols: Vec<_> = (0..length).map(|_| random.random_range(0..3)).collect();
        let seen =
            Chain::evidence().y(symbols).x((0..length).map(|_| 3.0 * random.random::<f64>()).collect::<Vec<_>>());
        let states: Vec<_> = (0..length).map(|_| some(random, 0.3, 2)).collect();
        let seen = match number % 7 {
            0 => seen.w(states),
            1 => seen.w(Do(states)),
            2 => seen.w(Likelihood(vec![[0.3, random.random()]; length])),
            _ => seen,
        };
        (seen, if number.is_multiple_of(5) { 0.0 } else { 2.0 * random.random::<f64>() })
    };
    (0..count).map(sequence).collect()
}

/// Σ weight · numbers, over some cases.
fn weighted_sum<E>(data: &[(E, f64)], numbers: impl Fn(&E) -> Vec<f64>) -> Vec<f64> {
    let mut sums = Vec::new();
    for (seen, weight) in data {
        let numbers = numbers(seen);
        sums.resize(numbers.len(), 0.0);
        sums.iter_mut().zip(numbers).for_each(|(sum, number)| *sum += weight * number);
    }
    sums
}

fn normalised(counts: &[f64], length: usize) -> Vec<f64> {
    counts.chunks(length).flat_map(|row| row.iter().map(|count| count / row.iter().sum::<f64>())).collect()
}

/// One step of plain EM from a model's values. Its first ln likelihood must be that of the cases one by one.
macro_rules! step {
    ($name:ident, $model:expr, $data:expr) => {{
        let learner = $name::learner().start($model.params()).plain_em().first_steps(FirstSteps::MaximumLikelihood);
        let fit = learner.max_iterations(1).fit($data).unwrap();
        assert_near(&fit.trace[..1], &weighted_sum($data, |seen| vec![$model.ln_evidence(seen).unwrap()]), 1e-7);
        fit.model.params()
    }};
}

#[test]
fn short_sequences_side_by_side_count_as_they_do_alone() {
    let (model, data) = (chain(), sequences(2000));
    let params = step!(Chain, model, &data);
    let counts = weighted_sum(&data, |seen| {
        let counts = model.statistics(seen).unwrap();
        [counts.w_0.values(), counts.w.values(), counts.y.values()].concat()
    });
    assert_near(&[params.w_0.values(), params.w.values()].concat(), &normalised(&counts[..6], 2), 1e-11);
    assert_near(params.y.values(), &normalised(&counts[6..], 3), 1e-11);
    let sums = weighted_sum(&data, |seen| {
        let belief = model.marginals(seen).unwrap();
        vec![belief.w().column(1).dot(&belief.x().mean), belief.w().column(1).sum()]
    });
    assert_near(&[params.x[1].mean[0]], &[sums[0] / sums[1]], 1e-11);
}

#[test]
fn sequences_that_are_no_trees_are_taken_one_by_one() {
    let moves = || [[0.8, 0.2], [0.3, 0.7]].into();
    let y = [SYMBOLS, [SYMBOLS[1], [0.3, 0.3, 0.4]]].into();
    let params = CoupledParams { a_0: [0.4, 0.6].into(), a: moves(), b_0: [0.5, 0.5].into(), b: moves(), y };
    let (model, random) = (Coupled::from_params(params).unwrap(), &mut seeded(1));
    let sequence = |_| (Coupled::evidence().y([(); 4].map(|()| some(random, 0.9, 3))), random.random::<f64>());
    let data: Vec<_> = (0..100).map(sequence).collect();
    let counts = weighted_sum(&data, |seen| model.statistics(seen).unwrap().a.values().to_vec());
    assert_near(step!(Coupled, model, &data).a.values(), &normalised(&counts, 2), 1e-11);
}

#[test]
fn each_row_of_a_stack_has_its_own_weight() {
    let count = vec![Poisson { rate: 2.0 }, Poisson { rate: 5.0 }];
    let model = Mixture::from_params(MixtureParams { h: [0.4, 0.6].into(), y: SYMBOLS.into(), x: normals(), count });
    let (model, random) = (model.unwrap(), &mut seeded(2));
    for rows in [10, 9000] {
        let row = |_| {
            let seen = Mixture::evidence().h(some(random, 0.1, 2)).y(some(random, 0.8, 3));
            (seen.x(3.0 * random.random::<f64>()).count(random.random_range(0..9_u32)), random.random::<f64>())
        };
        let data: Vec<_> = (0..rows).map(row).collect();
        let sums = weighted_sum(&data, |seen| {
            let belief = model.marginals(seen).unwrap();
            [1.0, belief.x().mean, belief.count().mean]
                .map(|value| value * belief.h()[1])
                .into_iter()
                .chain([1.0])
                .collect()
        });
        let params = step!(Mixture, model, &data);
        let expected = [sums[0] / sums[3], sums[1] / sums[0], sums[2] / sums[0]];
        assert_near(&[params.h[1], params.x[1].mean[0], params.count[1].rate], &expected, 1e-11);
    }
}

#[test]
fn weighted_rows_may_hide_several_states_or_reals() {
    let random = &mut seeded(3);
    let c = [[[0.9, 0.1], [0.5, 0.5]], [[0.3, 0.7], [0.2, 0.8]]].into();
    let params = TriangleParams { a: [0.4, 0.6].into(), b: [[0.8, 0.2], [0.3, 0.7]].into(), c, x: normals() };
    let model = Triangle::from_params(params).unwrap();
    let row =
        |_| (Triangle::evidence().a(some(random, 0.5, 2)).x(3.0 * random.random::<f64>()), random.random::<f64>());
    let data: Vec<_> = (0..200).map(row).collect();
    let counts = weighted_sum(&data, |seen| model.statistics(seen).unwrap().c.values().to_vec());
    assert_near(step!(Triangle, model, &data).c.values(), &normalised(&counts, 2), 1e-11);

    let x = [0.0, 1.0].map(|mean| Normal::new([mean, 0.0], 1.0).with_weights([[1.0], [mean]])).to_vec();
    let model = Analysers::from_params(AnalysersParams { h: [0.4, 0.6].into(), z: Normal::new(0.0, 1.0), x }).unwrap();
    let row = |number| (Analysers::evidence().x([random.random::<f64>(), random.random()]), f64::from(1 + number % 3));
    let data: Vec<_> = (0..100).map(row).collect();
    let repeated: Vec<_> = data.iter().flat_map(|(seen, weight)| vec![(seen.clone(), 1.0); *weight as usize]).collect();
    let [weighted, plain] = [&data, &repeated].map(|data| step!(Analysers, model, data).x.remove(1));
    assert_near(weighted.cov.as_slice().unwrap(), plain.cov.as_slice().unwrap(), 1e-11);
}

#[test]
fn a_bad_case_in_a_stack_is_named_by_its_number() {
    let mut data = sequences(600);
    data[401].0 = Chain::evidence().y([0, 1, 7, 0]).x([0.0; 4]);
    let message = |data: &[(ChainEvidence, f64)]| {
        let mut start = chain().params();
        start.w_0 = [1.0, 0.0].into();
        Chain::learner().start(start).max_iterations(1).fit(data).map(drop)
    };
    assert_fails_with(message(&data), &["401", "y[2]"]);

    let mut data = vec![(Chain::evidence().w([Some(0), None]).y([0, 1]), 1.0); 100];
    data[77].0 = Chain::evidence().w([Some(1), None]).y([0, 1]);
    assert_fails_with(message(&data), &["77"]);
}

#[test]
fn an_experience_of_stacks_is_saved_and_read_again_as_its_cases() {
    let data = sequences(1000);
    let learner = || Chain::learner().start(chain().params()).plain_em().max_iterations(1);
    let fit = learner().fit(&data).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fit.experience.save(folder.path().join("cases.json")).unwrap();
    let loaded = Experience::load(&fit.model, folder.path().join("cases.json")).unwrap();
    for experience in [&fit.experience, &loaded] {
        assert_near(&learner().fit(experience).unwrap().trace, &fit.trace, 1e-8);
    }
}

#[test]
fn many_rows_take_little_more_than_their_numbers() {
    model! { struct Blend { h: 0..2; x: f64; x <- h; } }
    const ROWS: usize = 500_000;
    let random = &mut seeded(4);
    let row = |number| Blend::evidence().x(random.random::<f64>() + if number % 4 == 0 { 5.0 } else { 0.0 });
    let data: Vec<_> = (0..ROWS).map(row).collect();
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    one_thread.install(|| {
        let memory = allocation_counter::measure(|| {
            let shares = Blend::learner().restarts(1).max_iterations(2).fit(&data).unwrap().model.params().h;
            assert_near(&[shares[0].min(shares[1])], &[0.25], 1e-9);
        });
        assert!(memory.bytes_max < 40 * ROWS as u64, "{memory:?}");
    });
}
