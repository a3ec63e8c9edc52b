//! Generated code in a crate with strict lints, and with the prelude's names taken.

#![forbid(unsafe_code)]
#![deny(missing_docs, missing_debug_implementations, unused, clippy::pedantic)]

/// Models among names that shadow the prelude's.
pub mod models {
    macro_rules! shadow {
        ($($name:ident)*) => { $(#[doc = "Not the prelude's."] #[derive(Debug)] pub struct $name;)* };
    }
    shadow!(Result Option Ok Err Some None Vec Box String Default From Into Iterator Send Sync Sized Error Model);

    /// The user's own enum.
    #[derive(Clone, Copy, Debug, gpm::Domain)]
    pub enum Season {
        /// Cold.
        Winter,
        /// Warm.
        Summer,
    }

    const LEAK: f64 = 0.01;

    gpm::model! {
        pub struct Pump from "fixtures/pump.bif";

        pub struct Clinic {
            given season: Season;
            is_old, flu, cold, fever: bool;
            to_ward: enum Ward { General, Isolation };
            a, b: 0..3;
            is_old = [0.123_456_789, _];
            flu <- season = { Winter => 0.2, Summer => 0.2 };
            cold <- a = { 0 => [LEAK, _], 1..=2 => true };
            fever <- flu, cold = NoisyOr { leak: LEAK, flu: 0.8, cold: 0.3 };
            to_ward <- flu, is_old = |flu, old| if flu && old { Ward::Isolation } else { Ward::General };
            clique(a, b) = energy |a, b| if a == b { 0.0 } else { 1.0 };
        }

        pub struct Unknown {
            x, y: bool;
            y <- x;
        }

        pub struct Signs {
            size k, d;
            plate t {
                given gap[t]: f64;
                w[t]: 0..k;
                x[t]: [f64; d];
                level[t]: f64;
                count[t]: u32;
                w[t] <- w[t - 1];
                x[t] <- w[t] ~ StudentT { dof: 4 };
                level[t] <- level[t - 1] = Normal { mean: 0, weights: 1, cov: gap[t] };
                count[t] <- w[t];
            }
            edges link: (from, to) in t { clique(mark[from], mark[to]); }
            plate t { mark[t]: Season; }
        }

        pub struct Tied {
            size d;
            param rate: Positive;
            param centre: [f64; d];
            param pair: [f64; 2];
            param spread: Covariance<d>;
            plate t {
                given gap[t]: f64;
                x[t]: [f64; d];
                y[t]: f64;
                x[t] = Normal { mean: centre, cov: spread * gap[t] };
                y[..2] = Normal { mean: _, cov: rate };
                y[t] <- y[t - 2..t] ~ Normal { weights: pair };
            }
        }

        pub struct Orchard from "fixtures/orchard.xdsl";

        pub struct Trader {
            given price: f64;
            is_up, b, c, d, e, f, g: bool;
            plate t in 2 { tip[t]: Season; tip[t] = Winter; }
            decision into_stock: 0..3;
            decision to_sell: Season;
            is_up = 0.5; b = 0.5; c = 0.5; d = 0.5; e = 0.5; f = 0.5; g = 0.5;
            into_stock <- is_up, b, c, d, e, f, g, tip[0], tip[1], price;
            to_sell <- into_stock;
            utility(is_up, to_sell) = { (true, Summer) => price, _ => 1 / 3 };
        }

        struct Unused {
            x: enum Coin { Heads, Tails };
            x = [0.5, 0.5];
        }
    }
}

#[test]
fn the_models_answer() {
    use models::{Clinic, Pump, Season};
    assert!(Clinic::new().map(&Clinic::evidence(Season::Winter).flu(true)).unwrap().state.fever);
    assert!(!Pump::new().map(&Pump::evidence()).unwrap().state.Powered);
}
