gpm::model! {
    struct Model {
        a, b: bool;
        clique(a) as bias = [1, 2];
        clique(b) as bias = [2, 1];
    }
}

fn main() {}
