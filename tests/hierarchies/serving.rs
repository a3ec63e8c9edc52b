//! A model takes the methods that serve it. `tests/ui/` has those that it refuses.

use gpm::{Gibbs, LoopyBp, MarginalMethod, Variational, model};

use crate::support::assert_near;

model! {
    struct Lawn { rain, wet: bool; rain = 0.2; wet = if rain { 0.9 } else { 0.1 }; }

    struct Counts {
        lambda, p, q: f64;
        lambda = Gamma { shape: 2, rate: 1 };
        p = Beta { a: 1, b: 1 };
        q = Beta { a: 1, b: 1 };
        plate i {
            given exposure[i]: f64;
            given is_treated[i]: bool;
            events[i]: u32;
            is_cured[i]: bool;
            events[i] = Poisson { rate: lambda * exposure[i] };
            is_cured[i] <- is_treated[i] = { true => p, false => q };
        }
    }
}

fn chance_of_rain(method: impl MarginalMethod) -> f64 {
    Lawn::new().marginals_with(method, &Lawn::evidence().wet(true)).unwrap().rain()[true]
}

#[test]
fn code_may_be_generic_over_the_methods_of_a_network() {
    let found = [chance_of_rain(LoopyBp::default()), chance_of_rain(Variational::default())];
    assert_near(&found, &[0.18 / 0.26; 2], 1e-9);
    assert_near(&[chance_of_rain(Gibbs::default())], &[0.18 / 0.26], 0.05);
}

#[test]
fn rows_and_scaled_rates_are_conjugate() {
    let seen = Counts::evidence([1.0, 2.0, 4.0], [true, true, false]).events([3, 0, 5]).is_cured([true, true, false]);
    let belief = Counts::new().marginals_with(Variational::default(), &seen).unwrap();
    assert_near(&[belief.lambda().mean, belief.p().mean, belief.q().mean], &[10.0 / 8.0, 0.75, 1.0 / 3.0], 1e-9);
}
