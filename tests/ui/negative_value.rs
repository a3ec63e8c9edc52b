gpm::model! {
    struct Model {
        a, b, c: bool;
        a = [-0.5, 1.5];
        clique(b, c) = |b, c| f64::from(b == c);
        clique(b) = [1, -2];
    }
}

fn main() {}
