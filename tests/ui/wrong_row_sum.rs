gpm::model! {
    struct Model {
        a, b, c: 0..3;
        d: bool;
        a = [0.5, 0.4, 0];
        b = [0.7, 0.6, _];
        c = [0.3333, 0.3333, 0.3333];
        d = 1.5;
    }
}

fn main() {}
