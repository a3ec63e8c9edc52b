gpm::model! {
    struct Model {
        rain, sprinkler, wet: bool;
        wet <- rain;
        wet <- sprinkler;
    }
}

fn main() {}
