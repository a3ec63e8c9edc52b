gpm::model! {
    struct Model from "bad_imported_file.bif";
}

fn main() {
    let _ = Model::new();
}
