use gpm::{Ep, Gibbs, Variational};

gpm::model! {
    struct Wells {
        w: [f64; 2];
        w = Normal { mean: 0, cov: 6.25 };
        plate i { given x[i]: [f64; 2]; switched[i]: bool; switched[i] = Logistic { score: dot(w, x[i]) }; }
    }

    struct Coin { bias: f64; bias = Beta { a: 2, b: 3 }; plate i { flip[i]: bool; flip[i] = bias; } }

    struct Volatile { h, y: f64; h = Normal { mean: 0, cov: 1 }; y = Normal { mean: 0, cov: h.exp() }; }
}

fn main() {
    let _ = Wells::new().marginals_with(Variational::default(), &Wells::evidence([[1.0, 2.0]]));
    let _ = Coin::new().map_with(Ep::default(), &Coin::evidence());
    let _ = Volatile::new().marginals_with(Variational::default(), &Volatile::evidence());
    let _ = Volatile::new().marginals_with(Ep::default(), &Volatile::evidence());
    let _ = Volatile::new().marginals_with(Gibbs::default(), &Volatile::evidence());
}
