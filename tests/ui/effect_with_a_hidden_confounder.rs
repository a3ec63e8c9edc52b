gpm::model! {
    struct Trial {
        frail, drug, well: bool;
        drug <- frail;
        well <- drug, frail;
        assert identifiable(well | do(drug), hidden(frail));
        assert !identifiable(well | do(drug));
    }
}

fn main() {}
