//! Jobs in a library crate reach the program.

use std::path::Path;
use std::process::Command;

use tests::Process;

fn jobs_register(profile: &str, folder: &str) {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let fixture = package.join("fixtures/library-jobs");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("library-jobs");
    // Our own versions are downloaded already.
    static LOCKED: std::sync::Once = std::sync::Once::new();
    LOCKED.call_once(|| {
        std::fs::copy(package.join("../Cargo.lock"), fixture.join("Cargo.lock")).unwrap();
    });
    let build = Command::new(env!("CARGO"))
        .args(["build", "--offline", "--profile", profile, "--target-dir"])
        .arg(&target)
        .current_dir(&fixture)
        .output()
        .unwrap();
    let messages = String::from_utf8_lossy(&build.stderr);
    assert!(build.status.success(), "{messages}");

    let run = |program| {
        let mut command = Command::new(target.join(folder).join(program));
        Process::spawn(command.current_dir(&fixture)).finish()
    };
    let (status, output) = run("named");
    assert!(
        status.success() && output.contains("nightly ran"),
        "{output}"
    );
    let (status, output) = run("unnamed");
    assert!(!status.success(), "{output}");
    for text in ["app.toml:1", "nightly", "use that_crate as _;"] {
        assert!(output.contains(text), "{output}");
    }
}

#[test]
fn in_debug() {
    jobs_register("dev", "debug");
}

#[test]
#[ignore = "builds every dependency in release, with LTO"]
fn in_release_with_lto() {
    jobs_register("release", "release");
}
