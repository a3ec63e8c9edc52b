#[derive(Clone, Copy, gpm::Domain)]
enum Sky {
    Clear,
    Cloudy,
    Storm,
}

gpm::model! {
    struct Model {
        sky: Sky;
        rain: bool;
        rain <- sky = { Claer => 0.1, _ => 0.5 };
    }
}

fn main() {}
