gpm::model! {
    struct Model {
        rain, wet: bool;
        wet <- rain = { true => 0.9, false => 0.1 };
    }
}

fn main() {
    let _ = Model::new();
}
