gpm::__private::embedded::model! {
    struct Drift {
        plate t { h[t]: f64; h[0] = Normal { mean: 0, cov: 1 }; h[t] = Normal { mean: h[t - 1], cov: 1 }; }
    }

    struct Precise {
        plate t { y[t]: f64; y[t] = Normal { mean: 0, precision: 4 }; }
    }
}

fn main() {}
