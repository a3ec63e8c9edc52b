gpm::model! {
    struct Model {
        given g: bool;
        a, b, c, d: bool;
        clique(g, a, b);
        c <- b;
        d <- c, g;
        assert independent(a, d);
        assert blanket(b) == {c};
        assert independent(g, a);
    }
}

fn main() {}
