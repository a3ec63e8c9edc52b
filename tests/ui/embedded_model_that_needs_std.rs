gpm::__private::embedded::model! {
    struct Unwritten { a, b: bool; a = 0.5; b <- a; }

    struct Resizable { size k; plate t { w[t]: 0..k; w[t] <- w[t - 1]; } }

    struct Tied { param p: Probability; a: bool; b: 0..3; a = p; b = [_, _, 0]; }
}

fn main() {}
