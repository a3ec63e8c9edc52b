#[derive(Clone, Copy, gpm::Domain)]
enum Sky {
    Clear,
    Cloudy,
    Storm,
}

gpm::model! {
    struct Model {
        sky: Sky;
        rain, a: bool;
        b: Sky;
        sky = [0.5, 0.5];
        rain <- sky = [0.1, 0.2];
        clique(a) as bias;
        clique(b) as bias;
    }
}

fn main() {}
