gpm::model! {
    struct Lengths {
        param k: f64;
        param centre: [f64; k];
        w: 0..k;
        x: f64;
        x ~ Normal { mean: k + centre[0] };
        plate i in k {}
    }

    struct Parent {
        param drift: f64;
        x: f64;
        x <- drift ~ Normal { mean: drift };
    }

    struct Cliques {
        param beta: Positive;
        a, b, c, d: 0..3;
        clique(a, b) ~ Potts { scale: beta };
        clique(b, c) ~ TruncatedLinear { cap: beta };
        clique(c, d) ~ LogLinear(|c, d| [beta * f64::from(c == d)]);
    }
}

fn main() {}
