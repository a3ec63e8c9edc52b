gpm::model! {
    struct NoStart {
        plate t {
            h[t], v[t]: f64;
            on[t]: bool;
            h[t] = Normal { mean: 0.9 * h[t - 1], cov: 1 };
            v[t] = Normal { mean: 0, cov: v[t - 1].exp() };
            on[t] = if on[t - 1] { 0.9 } else { 0.1 };
        }
    }

    struct Cycle {
        a, b: f64;
        a = Normal { mean: b, cov: 1 };
        b = Normal { mean: 0, cov: a.exp() };
    }

    struct Unlisted {
        a, b, c, d: bool;
        clique(a, b) = |a, b| if a == b && c { 2 } else { 1 };
        d <- a = NoisyOr { leak: if c { 0.1 } else { 0.2 }, a: 0.5 };
        utility(a) = |a| if a && b { 1 } else { 0 };
    }

    struct Weights {
        mu: f64;
        plate i {
            given x[i], floor[i]: f64;
            y[i], z[i]: f64;
            y[i] <- mu = Normal { mean: mu, weights: 2, cov: 1 };
            z[i] <- x[i] ~ Normal { mean: mu * floor[i] };
        }
    }
}

fn main() {}
