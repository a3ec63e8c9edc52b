gpm::model! {
    struct Model {
        a, b, c, d: bool;
        c <- a, b;
        d <- c;
        assert independent(a, b | d);
        assert !independent(a, d | c);
        assert blanket(a) == {c, d};
    }
}

fn main() {}
