gpm::model! {
    struct Model {
        a, b, c: bool;
        clique(a, b);
        b <- c;
    }
}

fn main() {}
