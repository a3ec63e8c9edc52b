gpm::model! {
    struct Model {
        param p: Probability;
        a: bool;
        b, c: 0..3;
        a = p;
        b = [_, _, 0];
        c = [0.5, _, 0];
    }
}

fn main() {
    let _ = Model::new();
}
