gpm::model! {
    struct Model {
        rain, wet, rain: bool;
        sky: enum Sky { Clear, Clear };
        wet <- rain, rain;
    }
}

fn main() {}
