//! Answers by going through every joint state of a few hidden variables.

pub struct AllStates {
    pub total: f64,
    /// For each variable and state.
    pub marginals: Vec<Vec<f64>>,
    pub best: Vec<usize>,
    pub best_weight: f64,
}

/// The variables have these numbers of states, and each joint state has a `weight`.
pub fn all_states(cards: &[usize], weight: impl Fn(&[usize]) -> f64) -> AllStates {
    let marginals = cards.iter().map(|&card| vec![0.0; card]).collect();
    let mut found = AllStates { total: 0.0, marginals, best: Vec::new(), best_weight: 0.0 };
    for mut number in 0..cards.iter().product() {
        let mut states = Vec::new();
        for card in cards {
            states.push(number % card);
            number /= card;
        }
        let weight = weight(&states);
        found.total += weight;
        found.marginals.iter_mut().zip(&states).for_each(|(marginal, &state)| marginal[state] += weight);
        if weight > found.best_weight {
            found.best_weight = weight;
            found.best = states;
        }
    }
    found.marginals.iter_mut().flatten().for_each(|weight| *weight /= found.total);
    found
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-9 * expected.abs().max(1.0), "found {found}, expected {expected}");
}

/// `found` has the states of each variable in turn.
#[track_caller]
pub fn assert_marginals<'a>(found: impl IntoIterator<Item = &'a f64>, expected: &[Vec<f64>]) {
    let found: Vec<_> = found.into_iter().collect();
    assert_eq!(found.len(), expected.iter().flatten().count());
    found.into_iter().zip(expected.iter().flatten()).for_each(|(&found, &expected)| assert_near(found, expected));
}
