#[derive(Clone, Copy, gpm::Domain)]
enum Sky {
    Clear,
    Cloudy,
    Storm,
}

gpm::model! {
    struct Model {
        sky: Sky;
        rain, wind: bool;
        n: 0..2;
        rain <- sky, n = { (Clear, _) => 0.1, (Cloudy, 0 | 1) => 0.5 };
        wind <- sky = { _ => 0.1, Storm => 0.9 };
    }
}

fn main() {}
