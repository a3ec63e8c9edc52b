//! Indices that are variables, as the macro reads them.

use gpm::{Normal, model};

const PRICE_GROUPS: usize = 2;

model! {
    struct Counties {
        plate j in 3 { level[j]: f64; level[j] = Normal { mean: 0, cov: 4 }; }
        plate i { given county[i]: 0..3; y[i]: f64; y[i] <- level[county[i]] = Normal { mean: 0, weights: 1, cov: 1 }; }
    }

    struct Raters {
        size items, raters;
        plate r in raters { given is_strict[r]: bool; }
        plate i in items { truth[i]: bool; truth[i] = 0.5; }
        plate n {
            given item[n]: 0..items;
            given rater[n]: 0..raters;
            label[n]: bool;
            label[n] <- is_strict[rater[n]], truth[item[n]] = { (true, true) => 0.6, (false, true) => 0.9, _ => 0.2 };
        }
    }

    struct Prices {
        plate g in PRICE_GROUPS { given price[g]: f64; }
        plate k in 3 { given group[k]: 0..PRICE_GROUPS; }
        plate i { given kind[i]: 0..3; paid[i]: f64; paid[i] = Normal { mean: price[group[kind[i]]], cov: 1 }; }
    }
}

#[test]
fn an_index_gives_each_group_its_own_observations() {
    let seen = Counties::evidence([0, 2, 2]).y([1.0, 3.0, 6.0]);
    let belief = Counties::new().marginals(&seen).unwrap();
    let expected = [1.0 / (1.0 + 0.25), 0.0, 9.0 / (2.0 + 0.25)];
    for (found, expected) in belief.level().mean.iter().zip(expected) {
        assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
    }
}

#[test]
fn an_index_adds_no_parameters() {
    let _: Normal = Counties::new().params().y;
    let raters = Raters::new(RatersSizes { items: 50, raters: 7 }).unwrap();
    assert_eq!(raters.params().label[(false, true, true)], 0.9);
}

#[test]
fn indices_nest_and_reach_into_givens() {
    let seen = Prices::evidence([10.0, 20.0], [1, 0, 1], [0, 1, 2, 1]);
    let belief = Prices::new().marginals(&seen).unwrap();
    assert_eq!(belief.paid().mean.to_vec(), [20.0, 10.0, 20.0, 10.0]);
}
