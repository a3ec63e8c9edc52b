//! A user's own family may be named like a built-in one, and its fields may mention random variables.

use gpm::model;

use crate::support::assert_close;

/// Declares a family that is uniform from `low` to `low + width`.
macro_rules! uniform {
    ($name:ident) => {
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name {
            low: f64,
            width: f64,
        }

        impl gpm::Family for $name {
            type Value = f64;
            const NAME: &'static str = stringify!($name);
            const FIELDS: &'static [(&'static str, f64)] = &[("low", 0.0), ("width", 1.0)];

            fn from_numbers(numbers: &[f64]) -> Self {
                Self { low: numbers[0], width: numbers[1] }
            }

            fn numbers(&self) -> Vec<f64> {
                vec![self.low, self.width]
            }

            fn check(&self) -> Result<(), String> {
                if self.width > 0.0 { Ok(()) } else { Err("`width` must be positive".to_owned()) }
            }

            fn ln_density(&self, value: f64) -> f64 {
                if (0.0..self.width).contains(&(value - self.low)) { -self.width.ln() } else { f64::NEG_INFINITY }
            }

            fn sample(&self, random: &mut dyn gpm::rand::Rng) -> f64 {
                self.low + self.width * f64::from(random.next_u32()) / 2.0_f64.powi(32)
            }

            fn mean_and_variance(&self) -> (f64, f64) {
                (self.low + self.width / 2.0, self.width.powi(2) / 12.0)
            }
        }
    };
}

uniform!(Gamma);
uniform!(Betas);

mod my {
    uniform!(Flat);
}

model! {
    struct Namesakes {
        z: bool;
        mu, a, b, c, d, e, f: f64;
        z = 0.25;
        mu = Normal { mean: 0, cov: 1 };
        a = self::Gamma { low: 1, width: 2 };
        b <- z = my::Flat { low: { true => 4, false => 0 }, width: [2, 6] };
        c ~ self::Gamma = self::Gamma { low: 2 * mu + 1, width: 4 };
        d <- z = { true => my::Flat { low: mu, width: 2 }, false => my::Flat { low: 0, width: 2 } };
        e = Betas { low: 0, width: 8 };
        f = gpm::Gamma { shape: 6, rate: 2 };
    }
}

#[test]
fn a_path_names_the_users_own_family() {
    let belief = Namesakes::new().marginals(&Namesakes::evidence().mu(3.0)).unwrap();
    assert_close(belief.a().mean, 2.0);
    assert_close(belief.b().mean, 0.25 * 7.0 + 0.75);
    assert_close(belief.c().mean, 9.0);
    assert_close(belief.d().mean, 0.25 * 4.0 + 0.75);
    assert_close(belief.e().mean, 4.0);
    assert_close(belief.f().mean, 3.0);
}
