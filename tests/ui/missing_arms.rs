gpm::model! {
    struct Model {
        sky: enum Sky { Clear, Cloudy, Storm };
        windy, rain: bool;
        rain <- sky, windy = { (Clear, _) => 0.1, (Cloudy, true) => 0.5 };
    }
}

fn main() {}
