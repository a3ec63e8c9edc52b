gpm::model! {
    struct Model {
        flu, cold, fever, cough: bool;
        age: 0..3;
        fever <- flu, cold = NoisyOr { leak: 0.01, flu: 1.8 };
        cough <- flu, age ~ NoisyOr { flue: 0.5 };
        flu <- cold ~ NoisyOR;
    }
}

fn main() {}
