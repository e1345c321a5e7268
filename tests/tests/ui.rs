//! Every compile error, word for word. `TRYBUILD=overwrite` renews the snapshots.

#[test]
fn mistakes_say_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/*.rs");
}
