gpm::model! {
    struct Course {
        plate t {
            frail[t], drug[t], well[t]: bool;
            drug[t] <- frail[t - 2];
            well[t] <- drug[t], frail[t - 2];
        }
        assert identifiable(well[t] | do(drug[t]), hidden(frail));
        assert !identifiable(well[t] | do(drug[t]), hidden(frail));
    }
}

fn main() {}
