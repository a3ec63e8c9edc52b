gpm::model! {
    struct Chain {
        plate t {
            x[t], y[t]: f64;
            x[3..3] ~ Normal;
            x[t - 2..t] ~ Normal;
            x[1..3] <- y[0..3];
            x[t] <- y[0..t];
            x[t] <- y[t - 2000..t];
        }
    }

    struct Overlap {
        plate t {
            x[t]: f64;
            x[0..3] ~ Normal;
            x[2] ~ Normal;
        }
    }

    struct Grid {
        plate r, c {
            y[r, c]: bool;
            y[0..2, 0..2] = 0.5;
        }
    }
}

fn main() {}
