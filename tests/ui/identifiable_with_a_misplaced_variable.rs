gpm::model! {
    struct Ward {
        given age: bool;
        ann, bob, drug, well: bool;
        clique(ann, bob);
        well <- drug, ann, age;
        assert identifiable(well | do(drug), hidden(drug));
        assert identifiable(well | do(drug), hidden(age));
        assert identifiable(well | do(ann));
        assert identifiable(well | do(durg));
    }

    struct Unset {
        drug, well: bool;
        well <- drug;
        assert identifiable(well | drug);
    }
}

fn main() {}
