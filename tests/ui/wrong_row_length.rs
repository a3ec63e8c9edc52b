gpm::model! {
    struct Model {
        a: bool;
        b, c: 0..3;
        b = [0.5, 0.5];
        c <- a = [[1, 0, 0], [1, 0, 0], [1, 0, 0]];
    }
}

fn main() {}
