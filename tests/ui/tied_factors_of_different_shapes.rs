gpm::model! {
    struct Model {
        a, b: bool;
        c: 0..3;
        clique(a, b) as smooth;
        clique(b, c) as smooth;
    }
}

fn main() {}
