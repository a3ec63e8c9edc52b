gpm::model! {
    struct Model {
        rain, wet: bool;
        wet <- rian = { true => 0.9, false => 0.1 };
        assert independent(wet, snow);
    }
}

fn main() {}
