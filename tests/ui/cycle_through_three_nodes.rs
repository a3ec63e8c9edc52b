gpm::model! {
    struct Model {
        cloudy, rain, wet: bool;
        rain <- cloudy;
        wet <- rain;
        cloudy <- wet;
    }
}

fn main() {
    let _ = Model::new().marginals(&Model::evidence().wet(true)).unwrap().rain()[true];
}
