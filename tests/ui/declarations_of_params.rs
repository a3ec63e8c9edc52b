gpm::model! {
    struct Types {
        param count: u32;
        param spread: Covariance;
        x: f64;
        x = Normal { mean: count, cov: spread };
    }

    struct Names {
        size d;
        param d, x, t, q, q, x_0: f64;
        plate t {
            x[t]: f64;
            x[t] <- x[t - 1] ~ Normal { mean: q + x_0 };
        }
    }

    struct Unused {
        param p, b: Probability;
        a, c: bool;
        a = p;
        c <- a = |b| b;
    }

    struct InAPlate {
        plate t {
            param q: Positive;
            x[t]: f64;
            x[t] ~ Normal { cov: q };
        }
    }

    struct Unfinished {
        param q;
        param r: Positive = 1.0;
        x: f64;
    }

    struct Shapes {
        param centre: [f64; 3];
        param spread: Covariance<2>;
        x, y: [f64; 2];
        x = Normal { mean: centre, cov: spread };
        y ~ DiagonalNormal { cov: spread };
    }
}

fn main() {}
