//! Random models and worlds, against enumeration of the noise.
//!
//! Each variable has a noise of three states, and a value for each of those in each row. The network is told only how often
//! each value comes, so whatever it answers must hold however the noise is arranged.

use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::{Error, Evidence, Obstacle};

use crate::support::{Random, assert_close, seeded};
use crate::tables::{Tables, joint_states, name, names};

const WORLDS: [&str; 3] = ["actual", "second", "third"];

struct Equations {
    tables: Tables,
    /// By variable, row and noise.
    values: Vec<Vec<[usize; 3]>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    None,
    Set(usize),
    AsIn(usize),
}

impl Equations {
    /// Roots are always left to chance, and each other row with this probability.
    fn random(chance: f64, random: &mut Random) -> Self {
        let cards = vec![2, 2, 2, 3, 2, 2];
        let parents = (0..6).map(|child| (0..child).filter(|_| random.random_bool(0.45)).collect()).collect();
        let tables = Tables::with_random_rows(cards, parents, Vec::new(), random);
        let mut row = |variable: usize| match tables.parents[variable].is_empty() || random.random_bool(chance) {
            true => [(); 3].map(|()| random.random_range(0..tables.cards[variable])),
            false => [random.random_range(0..tables.cards[variable]); 3],
        };
        let values = (0..6).map(|variable| tables.rows[variable].iter().map(|_| row(variable)).collect()).collect();
        Self { tables, values }
    }

    fn network(&self) -> Network {
        let mut builder = Network::builder();
        for (variable, &card) in self.tables.cards.iter().enumerate() {
            let share = |row: &[usize; 3], state| row.iter().filter(|&&value| value == state).count() as f64 / 3.0;
            let rows: Vec<_> =
                self.values[variable].iter().flat_map(|row| (0..card).map(|state| share(row, state))).collect();
            let parents = names(&self.tables.parents[variable]);
            builder.numbered(&name(variable), card);
            builder.table(&name(variable), &parents.iter().map(String::as_str).collect::<Vec<_>>(), rows);
        }
        builder.build().unwrap()
    }

    /// The states of every world, for each noise.
    fn histories(&self, changes: &[Vec<Change>]) -> Vec<Vec<Vec<usize>>> {
        let history = |noise: Vec<usize>| {
            let mut worlds: Vec<Vec<usize>> = Vec::new();
            for changes in changes {
                let mut states = Vec::new();
                for (variable, &change) in changes.iter().enumerate() {
                    states.push(match change {
                        Change::None => {
                            self.values[variable][self.tables.row_number(variable, &states)][noise[variable]]
                        }
                        Change::Set(state) => state,
                        Change::AsIn(world) => worlds[world][variable],
                    });
                }
                worlds.push(states);
            }
            worlds
        };
        joint_states(&[3; 6]).into_iter().map(history).collect()
    }
}

fn with(evidence: Evidence, variable: usize, state: usize) -> Evidence {
    evidence.with(&name(variable), &*state.to_string()).unwrap()
}

/// Gives how many questions were answered and how many refused.
fn compare(chance: f64, seed: u64) -> [usize; 2] {
    let random = &mut seeded(seed);
    let mut counts = [0; 2];
    for _ in 0..250 {
        let equations = Equations::random(chance, random);
        let network = equations.network();
        let nothing = || network.evidence([]).unwrap();
        let mut changes = vec![vec![Change::None; 6]; 3];
        for changes in &mut changes[1..] {
            changes[random.random_range(0..4)] = Change::Set(random.random_range(0..2));
        }
        let mediator = random.random_range(2..5);
        if random.random_bool(0.5) {
            changes[2][mediator] = Change::AsIn(random.random_range(0..2));
        }
        let mut histories = equations.histories(&changes);
        let truth = histories[random.random_range(0..histories.len())].clone();

        let mut seen = [(); 3].map(|()| nothing());
        for (world, variable) in joint_states(&[3, 6]).iter().map(|pair| (pair[0], pair[1])) {
            if let Change::Set(state) = changes[world][variable] {
                seen[world].set(&name(variable), Do(&*state.to_string())).unwrap();
            } else if random.random_bool(if world == 0 { 0.35 } else { 0.05 }) {
                seen[world] = with(seen[world].clone(), variable, truth[world][variable]);
                histories.retain(|history| history[world][variable] == truth[world][variable]);
            }
        }
        let mut worlds = network.worlds(&seen[0]).world(WORLDS[1], &seen[1]).world(WORLDS[2], &seen[2]);
        if let Change::AsIn(source) = changes[2][mediator] {
            worlds = worlds.as_in(WORLDS[source], name(mediator));
        }
        let share = |event: &[(usize, usize, usize)]| {
            let holds = |history: &&Vec<Vec<usize>>| {
                event.iter().all(|&(world, variable, state)| history[world][variable] == state)
            };
            histories.iter().filter(holds).count() as f64 / histories.len() as f64
        };
        let mut check = |found: Result<f64, Error>, expected: f64| match found {
            Err(Error::NotIdentifiable { obstacle: Obstacle::Mechanism, .. }) => counts[1] += 1,
            found => {
                assert_close(found.unwrap(), expected);
                counts[0] += 1;
            }
        };

        let [a, b] = [(); 2].map(|()| random.random_range(2..6));
        check(worlds.marginals("third").map(|belief| belief.get(&name(a)).unwrap()[1]), share(&[(2, a, 1)]));
        let joint = worlds.joint([("second", name(a)), ("third", name(b))]);
        check(joint.map(|joint| joint.get(&["1", "0"]).unwrap()), share(&[(1, a, 1), (2, b, 0)]));
        let events = [("actual", &with(nothing(), a, 0)), ("third", &with(nothing(), b, 1))];
        check(worlds.probability(events), share(&[(0, a, 0), (2, b, 1)]));
    }
    counts
}

#[test]
fn a_model_of_functions_answers_every_question() {
    assert_eq!(compare(0.0, 1), [750, 0]);
}

#[test]
fn what_a_model_with_chance_answers_holds_however_its_noise_is_arranged() {
    for (chance, seed) in [(0.4, 2), (0.9, 3)] {
        let [answered, refused] = compare(chance, seed);
        assert!(answered > 100 && refused > 20, "{answered} {refused}");
    }
}
