gpm::model! {
    struct Trial {
        dose: enum Dose { Low = "small", High = "small" };
        phase: enum Phase { First = 1, Second = 2 };
    }
}

fn main() {}
