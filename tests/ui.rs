//! Each mistake is a compile error on the guilty token. `TRYBUILD=overwrite` rewrites the expected messages.

#[test]
fn mistakes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
