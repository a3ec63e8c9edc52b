//! Diagrams whose policies depend on each other.

use gpm::Error;
use gpm::prelude::*;
use gpm::rand::rngs::Xoshiro256PlusPlus;
use gpm::rand::{RngExt, SeedableRng};

use crate::oracle::assert_close;

/// A machine is tested and perhaps serviced each month, by someone who keeps no notes.
#[derive(Clone, Copy)]
struct Upkeep {
    /// That a sound and a worn machine fail the test.
    alarms: [f64; 2],
    /// That it is worn next month, by its state and by whether it is serviced.
    wear: [[f64; 2]; 2],
    service_cost: f64,
    wear_cost: f64,
}

impl Upkeep {
    fn random(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut between = |low: f64, high: f64| random.random_range(low..high);
        Self {
            alarms: [between(0.05, 0.4), between(0.6, 0.95)],
            wear: [[between(0.1, 0.4), between(0.0, 0.1)], [between(0.8, 1.0), between(0.1, 0.6)]],
            service_cost: between(0.5, 2.0),
            wear_cost: between(1.0, 4.0),
        }
    }

    fn network(&self) -> Network {
        let rows = |chances: &[f64]| chances.iter().flat_map(|&chance| [1.0 - chance, chance]).collect::<Vec<_>>();
        let mut builder = Network::builder();
        builder.plate("t").boolean("worn[t]").boolean("alarm[t]").decision("service[t]", ["false", "true"]);
        builder.table("worn[0]", &[], [0.7, 0.3]);
        builder.table("worn[t]", &["worn[t - 1]", "service[t - 1]"], rows(self.wear.as_flattened()));
        builder.table("alarm[t]", &["worn[t]"], rows(&self.alarms));
        builder.sees("service[t]", &["alarm[t]"]);
        builder.utility("labour", &["service[t]"], [0.0, -self.service_cost]);
        builder.utility("scrap", &["worn[t]"], [0.0, -self.wear_cost]);
        builder.build().unwrap()
    }

    /// A month's utility and the next chance of wear, if the machine is serviced so after no alarm and after one.
    fn month(&self, worn: f64, policy: [bool; 2]) -> (f64, f64) {
        let (mut utility, mut next) = (-self.wear_cost * worn, 0.0);
        for (state, chance) in [1.0 - worn, worn].into_iter().enumerate() {
            for (services, share) in policy.into_iter().zip([1.0 - self.alarms[state], self.alarms[state]]) {
                utility -= chance * share * self.service_cost * f64::from(services);
                next += chance * share * self.wear[state][usize::from(services)];
            }
        }
        (utility, next)
    }

    /// Follows every strategy forwards, but drops one that has earned less than another and left more wear. The best value
    /// of the months to come is convex in the chance of wear, and a worn machine is never worth more than a sound one.
    fn best(&self, months: usize) -> f64 {
        let mut front = vec![(0.0, 0.3)];
        for _ in 0..months {
            let policies = [[false, false], [false, true], [true, false], [true, true]];
            let steps =
                front.iter().flat_map(|&(earned, worn)| policies.map(|policy| (earned, self.month(worn, policy))));
            let mut next: Vec<(f64, f64)> = steps.map(|(earned, (utility, worn))| (earned + utility, worn)).collect();
            next.sort_by(|a, b| a.1.total_cmp(&b.1));
            front.clear();
            for (earned, worn) in next {
                if front.last().is_none_or(|&(most, _)| earned > most) {
                    front.push((earned, worn));
                }
            }
        }
        front.into_iter().map(|(earned, _)| earned).fold(f64::MIN, f64::max)
    }
}

fn months(network: &Network, count: usize) -> gpm::Evidence {
    network.evidence([]).unwrap().with("alarm", vec![None::<&str>; count]).unwrap()
}

#[test]
fn a_long_chain_without_memory_reaches_the_best_of_all_strategies() {
    for seed in 0..12 {
        let upkeep = Upkeep::random(seed);
        let network = upkeep.network();
        for count in [1, 2, 6, 10, 16] {
            let plan = network.decide(&months(&network, count)).unwrap();
            assert_close(plan.expected_utility, upkeep.best(count));
        }
    }
}

#[test]
fn the_model_that_follows_a_plated_strategy_can_be_saved() {
    let network = Upkeep::random(0).network();
    let followed = network.decide(&months(&network, 4)).unwrap().network().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("followed.json");
    followed.save(&path).unwrap();
    let loaded = Network::load(&path).unwrap();
    let beliefs = [followed, loaded].map(|network| network.marginals(&months(&network, 4)).unwrap().to_string());
    assert_eq!(beliefs[0], beliefs[1]);
}

#[test]
fn a_chain_that_is_far_too_long_is_refused() {
    let network = Upkeep::random(0).network();
    let error = network.decide(&months(&network, 1500)).unwrap_err();
    assert!(error.to_string().contains("in more rows than can be searched"), "{error}");
}

model! {
    /// Two drivers meet, and must swerve the same way. Each is a little better off on the left if the other swerves at
    /// random, but both gain most on the right.
    struct Meeting {
        decision a, b: enum Side { Left, Middle, Right };
        utility(a, b) = { (Left, Left) => 5, (Right, Right) => 9, (Right, _) | (_, Right) => -20, _ => 0 };
    }

    /// A scout who knows can only wave one of two flags at a captain who acts.
    struct Signal {
        enemy: 0..3;
        decision flag: bool;
        decision guard: 0..3;
        enemy = [0.2, 0.5, 0.3];
        flag <- enemy;
        guard <- flag;
        utility(enemy, guard) = |enemy, guard| if enemy == guard { 10 } else { 0 };
    }

    /// The second never sees `open`, unless the first slips.
    struct Slip {
        hint: bool;
        decision first: enum First { Stay, Go };
        decision second: 0..3;
        decision partner: bool;
        open: bool;
        hint = 0.5;
        first <- hint;
        open <- first = { Stay => false, Go => 0.5 };
        second <- open;
        utility(first) = { Stay => 0, Go => -100 };
        utility(hint, second, partner) = |hint, second, partner| f64::from(second == 1 && partner) + f64::from(hint) * f64::from(second == 0);
        utility(open, second) = { (true, 2) => 7, _ => 0 };
    }
}

#[test]
fn one_policy_at_a_time_is_not_enough() {
    let plan = Meeting::new().decide(&Meeting::evidence()).unwrap();
    assert_eq!((plan.expected_utility, plan.a(), plan.b()), (9.0, Side::Right, Side::Right));
}

#[test]
fn a_decision_may_serve_only_as_a_signal() {
    let plan = Signal::new().decide(&Signal::evidence()).unwrap();
    assert_close(plan.expected_utility, 8.0);
    assert_eq!([1, 2].map(|enemy| plan.guard(plan.flag(enemy))), [1, 2]);
}

#[test]
fn a_row_that_only_a_slip_reaches_has_its_best_action() {
    let plan = Slip::new().decide(&Slip::evidence()).unwrap();
    assert_close(plan.expected_utility, 1.0);
    assert_eq!((plan.second(false), plan.second(true)), (1, 2));
}

#[test]
fn a_search_that_cannot_finish_says_so() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut builder = Network::builder();
    for player in ["a", "b", "c"] {
        let card = format!("card_{player}");
        builder.numbered(&card, 12).table(&card, &[], [1.0 / 12.0; 12]);
        builder.decision(player, ["x", "y", "z"]).sees(player, &[&card]);
    }
    let values: Vec<f64> = (0..36 * 36 * 36).map(|_| random.random()).collect();
    builder.utility("pot", &["card_a", "a", "card_b", "b", "card_c", "c"], values);
    let network = builder.build().unwrap().with_memory_budget(16 << 20);
    let error = network.decide(&network.evidence([]).unwrap()).unwrap_err();
    assert!(matches!(error, Error::TooLarge { .. }) && error.to_string().contains("depend on each other"), "{error}");
}
