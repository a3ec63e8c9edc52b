gpm::model! {
    struct Model {
        a, b, c, d: bool;
        c <- a, b = |a| a;
        d <- a, b = |b, a| a && !b;
    }
}

fn main() {}
