gpm::model! {
    struct Model {
        given dose: 0..3;
        age: bool;
        dose <- age;
    }
}

fn main() {}
