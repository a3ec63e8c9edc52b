gpm::model! {
    struct Model {
        rain: bool;
    }
}

fn main() {
    let _ = Model::evidence().rain(gpm::Likelihood([0.1, 0.2, 0.7]));
}
