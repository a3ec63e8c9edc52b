//! Each model twice: as it is, and with a variable in another place, which keeps it from having a plan of one step.

use gpm::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Domain)]
pub enum Gear {
    Low,
    Middle,
    High,
}

const AXES: usize = 3;
const SYMBOLS: usize = 40;

macro_rules! twins {
    (chains { $($chain:ident { $($step:tt)* })* } rows { $($row:ident { $($body:tt)* })* }) => {
        model! {
            $(pub struct $chain { plate t { $($step)* } })*
            $(pub struct $row { $($body)* })*
        }

        pub mod general {
            use super::*;

            model! {
                $(pub struct $chain { spare: bool; spare = 0.5; plate t { $($step)* } })*
                $(pub struct $row { plate i in 1 { spare[i]: bool; spare[i] = 0.5; } $($body)* })*
            }
        }
    };
}

twins! {
    chains {
        Regimes {
            w[t]: Gear;
            x[t]: f64;
            n[t]: u32;
            symbol[t]: 0..SYMBOLS;
            w[0] = [0.3, 0.7, 0];
            w[t] <- w[t - 1] = [[0.8, 0.2, 0], [0, 0.7, 0.3], [0.1, 0.3, 0.6]];
            x[t] <- w[t] = Normal { mean: [-1, 0, 4], cov: [1, 0.2, 3] };
            n[t] <- w[t] = Poisson { rate: [0.5, 3, 30] };
            symbol[t] <- w[t] = |w| std::array::from_fn(|symbol| if symbol % 2 == w as usize % 2 { 0.05 } else { 0.0 });
        }
        Coupled {
            given day[t]: 0..3;
            era[t]: 0..2;
            busy[t], flag[t]: bool;
            x[t]: [f64; 2];
            era[0] = [0.5, 0.5];
            era[1] <- era[0] = [[0.7, 0.3], [0, 1]];
            era[t] <- era[t - 1], day[t - 1], era[t - 2] = |a, day, b| { let p = (1 + a + day + 3 * b) as f64 / 9.0; [p, 1.0 - p] };
            clique(busy[t], busy[t - 1]) = [[2, 1], [0.5, 3]];
            clique(busy[t], day[t]) = energy [[0, 1, 3], [2, -1, 0]];
            flag[t] <- busy[t], flag[t - 1] = NoisyOr { leak: 0.1, busy: 0.6, flag: 0.3 };
            flag[0] = 0.2;
            x[t] <- busy[t], day[t], era[t - 1] = |busy, day, era| DiagonalNormal::new([f64::from(busy), (day + era) as f64], [1.0, 2.0]);
            x[0] = Normal { mean: 0, cov: [[1, 0.5], [0.5, 1]] };
        }
        Driven {
            given heat[t]: f64;
            on[t]: bool;
            mode[t]: 0..3;
            y[t]: f64;
            on[0] = 0.5;
            on[t] <- on[t - 1] = |on| 1.0 / (1.0 + (f64::from(!on) - heat[t]).exp());
            mode[t] <- on[t], heat[t] = |on| Softmax::new([[0.0], [1.0], [-2.0]], [0.0, f64::from(on), 0.5]);
            y[t] <- mode[t], heat[t] = Normal { mean: [0, 1, 2], weights: 0.5, cov: 1.0 + t as f64 };
        }
        Tracker {
            w[t]: [f64; 4];
            x[t]: [f64; 2];
            w[0] = Normal { mean: 0, cov: 100 };
            w[t] <- w[t - 1] = Normal { mean: 0, weights: [[1, 0, 0.5, 0], [0, 1, 0, 0.5], [0, 0, 1, 0], [0, 0, 0, 1]], cov: 0.02 };
            x[t] <- w[t] = Normal { mean: 0, weights: [[1, 0, 0, 0], [0, 1, 0, 0]], cov: 0.3 };
        }
        Probe {
            given dt[t], push[t]: f64;
            given is_foggy[t]: bool;
            w[t]: [f64; 2];
            x[t]: [f64; AXES];
            w[0] = Normal { mean: [5, -1], cov: [[2, 1], [1, 3]] };
            w[t] <- w[t - 1], push[t - 1] = Normal { mean: 0, weights: [[0.9, dt[t], 0.0], [0.0, 0.8, 1.0]], cov: [[0.25, 0.5], [0.5, 1.5]] };
            x[t] <- w[t], is_foggy[t] = {
                false => Normal { mean: 0, weights: [[1, 0], [0, 1], [1, 1]], cov: [[1, 0.3, -0.2], [0.3, 2, 0.4], [-0.2, 0.4, 1]] },
                true => Normal { mean: 1, weights: [[1, 0], [0, 0], [2, 1]], cov: 9 },
            };
        }
        Seasons {
            level[t], slope[t], season[t], y[t], echo[t]: f64;
            level[0] = Normal { mean: 0, cov: 10 };
            slope[0] = Normal { mean: 0, cov: 1 };
            season[0..3] = Normal { mean: 0, cov: 4 };
            slope[t] <- slope[t - 1] = Normal { mean: 0, weights: 1, cov: 0.01 };
            level[t] <- level[t - 1], slope[t] = Normal { mean: 0, weights: [1, 1], cov: 0.1 };
            season[t] <- season[t - 3..t] = Normal { mean: 0, weights: [-1, -1, -1], cov: 0.05 };
            y[t] <- level[t], season[t] = Normal { mean: 0, weights: [1, 1], cov: 0.5 };
            echo[0] = Normal { mean: 0, cov: 1 };
            echo[t] <- level[t - 1] = Normal { mean: 1, weights: 0.5, cov: 2 };
        }
        Factors {
            kind[t]: 0..2;
            z[t]: f64;
            x[t]: [f64; AXES];
            kind[0] = [0.5, 0.5];
            kind[t] <- kind[t - 1] = [[0.9, 0.1], [0.2, 0.8]];
            z[t] <- kind[t] = Normal { mean: [0, 2], cov: [1, 0.5] };
            x[t] <- z[t], kind[t] = |kind| DiagonalNormal::new([0.0; AXES], 0.4).with_weights([[1.0], [kind as f64], [-0.5]]);
        }
        Autoregression {
            fast[t]: bool;
            y[t]: f64;
            given y[0..2];
            fast[0] = 0.5;
            fast[t] <- fast[t - 1] = [0.1, 0.8];
            y[t] <- y[t - 2], fast[t] = Normal { mean: [0, 1], weights: 0.7, cov: [1, 4] };
        }
    }
    rows {
        Blend {
            h: Gear;
            x: [f64; AXES];
            n: u32;
            h = [0.3, 0.3, 0.4];
            x <- h = |h| Normal::new([h as usize as f64, 0.0, 1.0], [[1.0, 0.5, 0.0], [0.5, 2.0, -0.3], [0.0, -0.3, 0.5]]);
            n <- h = Poisson { rate: [1, 2, 9] };
        }
        Plant {
            given load: f64;
            a, b, c, d, e: bool;
            z, x, y: f64;
            a = 0.3;
            b <- a = [0.2, 1.0];
            c <- a, b = [[0.1, 0.5], [0.6, 0.9]];
            d <- a, b, c = |a, b, c| 0.1 + 0.2 * f64::from(a) + 0.3 * f64::from(b != c);
            e <- a, b, c, d = NoisyOr { leak: 0.1, a: 0.2, b: 0.3, c: 0.4, d: 0.5 };
            z <- b, load = Normal { mean: [0, 3], weights: 1, cov: [1, 2] };
            x <- z, d = Normal { mean: [0, -1], weights: 2, cov: 0.5 };
            y <- z, x = Normal { mean: load * load, weights: [1, -1], cov: 1 };
        }
    }
}
