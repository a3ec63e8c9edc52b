gpm::model! {
    struct Tables {
        a, b, c: 0..4;
        a = [0.7, 0.6, _, _];
        b = [2 * _, _, 0, 0];
        clique(c) ~ LogLinear(|c| [c as f64, _]);
    }

    struct Fields {
        plate t {
            given dt[t]: f64;
            w[t]: bool;
            x[t], y[t]: [f64; 2];
            x[t] ~ Normal { cov: [[1, _], [0, 1]] };
            y[t] ~ Normal { mean: [dt[t], _] };
            clique(w[t], w[t + 1]) ~ TruncatedLinear { cap: _ };
        }
    }
}

fn main() {}
