gpm::model! {
    struct Model {
        rain, wet: bool;
        wet <- rain = { _ => 0.1, true => 0.9 };
    }
}

fn main() {}
