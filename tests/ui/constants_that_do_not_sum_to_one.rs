const HALF: f64 = 0.5;

gpm::model! {
    struct Model {
        a: 0..2;
        a = [HALF, HALF / 2.0];
    }
}

fn main() {}
