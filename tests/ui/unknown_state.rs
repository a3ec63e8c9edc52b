gpm::model! {
    struct Model {
        sky: enum Sky { Clear, Cloudy };
        n: 0..2;
        rain: bool;
        rain <- sky, n = { (Claer, _) => 0.1, (_, 2) => 0.2, _ => 0.5 };
        sky <- n = { 0 => Cloudy, 1 => Clody };
    }
}

fn main() {}
