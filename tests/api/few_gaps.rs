//! Rows with few gaps, on a network that is slow to solve whole, against sums over the gaps.

use gpm::rand::RngExt;
use gpm::{Evidence, Network, State};

use crate::enumeration::name;
use crate::support::{assert_close, seeded};

const VARIABLES: usize = 90;

/// Each variable has up to three earlier parents, anywhere.
fn tangle() -> Network {
    let mut random = seeded(1);
    let mut builder = Network::builder();
    for child in 0..VARIABLES {
        let mut parents: Vec<_> = (0..child.min(3)).map(|_| name(random.random_range(0..child))).collect();
        parents.sort();
        parents.dedup();
        let row = |_| {
            let [a, b] = [(); 2].map(|()| random.random_range(0.05..0.45));
            [a, b, 1.0 - a - b]
        };
        let rows: Vec<_> = (0..3_usize.pow(parents.len() as u32)).flat_map(row).collect();
        builder.numbered(&name(child), 3).table(
            &name(child),
            &parents.iter().map(String::as_str).collect::<Vec<_>>(),
            rows,
        );
    }
    builder.build().unwrap()
}

/// A row, and each way to fill its gaps with the probability of that.
fn row_with_gaps(network: &Network, gaps: &[usize]) -> (Evidence, Vec<(State, f64)>) {
    let names: Vec<_> = (0..VARIABLES).map(name).collect();
    let filling = |code: usize| {
        let state = |variable| {
            gaps.iter().position(|&gap| gap == variable).map_or(variable * variable, |at| code / 3_usize.pow(at as u32))
        };
        let state = network
            .state((0..VARIABLES).map(|variable| (&*names[variable], ["0", "1", "2"][state(variable) % 3])))
            .unwrap();
        let probability = network.ln_score(&state).unwrap().exp();
        (state, probability)
    };
    let fillings: Vec<_> = (0..3_usize.pow(gaps.len() as u32)).map(filling).collect();
    let mut seen = Evidence::from(&fillings[0].0);
    gaps.iter().for_each(|&gap| seen.set(&names[gap], None).unwrap());
    (seen, fillings)
}

#[test]
fn likelihoods_counts_and_draws_are_those_of_enumeration() {
    let network = tangle();
    assert!(network.structure().cost().multiplications > 1e6);
    for gaps in [&[][..], &[0, 1, 2], &[3, 40, 41, 88, 89]] {
        let (seen, fillings) = row_with_gaps(&network, gaps);
        let total: f64 = fillings.iter().map(|filling| filling.1).sum();
        assert_close(network.ln_evidence(&seen).unwrap(), total.ln());

        let posterior: Vec<_> = fillings.into_iter().map(|(state, probability)| (state, probability / total)).collect();
        let learner =
            || network.learner().prior(gpm::Prior::Constant(1.0)).start(network.params()).plain_em().max_iterations(1);
        let [stepped, counted] =
            [learner().fit(std::slice::from_ref(&seen)).unwrap().model, learner().fit(&posterior).unwrap().model];
        for (state, _) in posterior.iter() {
            assert_close(stepped.ln_score(state).unwrap(), counted.ln_score(state).unwrap());
        }

        let mut random = seeded(2);
        let mut solver = network.solver().unwrap();
        let draws: Vec<_> = (0..2000).map(|_| solver.sample(&seen, &mut random).unwrap()).collect();
        for (state, probability) in &posterior {
            let share = draws.iter().filter(|&draw| draw == state).count() as f64 / 2000.0;
            assert!(
                (share - probability).abs() <= 1e-3 + 5.0 * (probability / 2000.0).sqrt(),
                "{share} for {probability}"
            );
        }
    }
}
