gpm::model! {
    struct Supports {
        x, rate, y, z, w: f64;
        share: [f64; 2];
        a, b: bool;
        c, d: 0..3;
        x = Normal { mean: 0, cov: 1 };
        rate = Gamma { shape: 1, rate: 1 };
        share = Dirichlet { alpha: 1 };
        a = x;
        b <- a = { true => rate, false => 0.5 };
        c = share;
        d = rate;
        y = Normal { mean: 0, precision: x };
        z = Normal { mean: 0, cov: 1, precision: 1 };
        w = Normal { mean: 0, precision: 0 };
    }
}

fn main() {}
