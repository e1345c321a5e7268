//! Finds the example programs.

use std::path::Path;
use std::process::Command;
use std::sync::Once;

/// A command that runs `examples/examples/NAME.rs`.
///
/// Cargo tells a test where its package's binaries are, but not its examples, and builds those only
/// for a test run without filters. So this builds them, which costs nothing when they are fresh.
pub fn example(name: &str) -> Command {
    static BUILT: Once = Once::new();

    let test = std::env::current_exe().unwrap();
    let profile = test.ancestors().nth(2).expect("tests are in PROFILE/deps");
    BUILT.call_once(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
        cargo
            .args(["build", "--quiet", "--examples"])
            .args(profile.ends_with("release").then_some("--release"));
        // Build scripts that watch these would take the test's package for a change.
        let of_package =
            |key: &String| key.starts_with("CARGO_PKG_") || key.starts_with("CARGO_MANIFEST_");
        std::env::vars()
            .map(|(key, _)| key)
            .filter(of_package)
            .for_each(|key| _ = cargo.env_remove(key));
        assert!(
            cargo.status().unwrap().success(),
            "the examples do not build"
        );
    });
    Command::new(profile.join("examples").join(name))
}
