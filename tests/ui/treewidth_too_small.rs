gpm::model! {
    struct Cycle {
        a, b, c, d: bool;
        clique(a, b); clique(b, c); clique(c, d); clique(d, a);
        assert treewidth <= 1;
    }

    // A grid of five by five, whose treewidth is 5.
    struct Grid {
        a0, a1, a2, a3, a4, b0, b1, b2, b3, b4, c0, c1, c2, c3, c4, d0, d1, d2, d3, d4, e0, e1, e2, e3, e4: bool;
        clique(a0, a1); clique(a1, a2); clique(a2, a3); clique(a3, a4);
        clique(b0, b1); clique(b1, b2); clique(b2, b3); clique(b3, b4);
        clique(c0, c1); clique(c1, c2); clique(c2, c3); clique(c3, c4);
        clique(d0, d1); clique(d1, d2); clique(d2, d3); clique(d3, d4);
        clique(e0, e1); clique(e1, e2); clique(e2, e3); clique(e3, e4);
        clique(a0, b0); clique(a1, b1); clique(a2, b2); clique(a3, b3); clique(a4, b4);
        clique(b0, c0); clique(b1, c1); clique(b2, c2); clique(b3, c3); clique(b4, c4);
        clique(c0, d0); clique(c1, d1); clique(c2, d2); clique(c3, d3); clique(c4, d4);
        clique(d0, e0); clique(d1, e1); clique(d2, e2); clique(d3, e3); clique(d4, e4);
        assert treewidth <= 4;
    }
}

fn main() {}
