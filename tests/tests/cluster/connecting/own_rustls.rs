//! An application's own rustls is as it would be without async-core, and the stores' TLS works
//! whatever that is. Features unify in a build, so each case is a build of `tests/own_rustls`.

use std::path::Path;

use super::*;
use crate::servers::Kind;

#[test]
#[ignore = "builds a crate three times, and needs Debian's postgresql, redis-server and openssl"]
fn tls_works_beside_any_provider_or_none() {
    let [postgres, redis] = [Kind::Postgres, Kind::Redis].map(Server::prepare);
    self_signed(&postgres, "alone", "db.test");
    self_signed(&redis, "alone", "db.test");
    let postgres = serve_postgres(postgres, "alone", "hostssl all all all scram-sha-256", &[]);
    let redis = serve_redis(redis, "alone");
    let urls = [
        postgres.url(),
        redis.url().replace("redis:", "rediss:") + "#insecure",
    ];

    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("own_rustls");
    // So that it has the workspace's versions.
    fs::copy(
        tests.join("../Cargo.lock"),
        tests.join("own_rustls/Cargo.lock"),
    )
    .unwrap();
    for (provider, uses) in [
        ("", &["none"][..]),
        ("ring", &["enabled", "installed"]),
        ("aws_lc_rs", &["enabled", "installed"]),
    ] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(tests.join("own_rustls"));
        cargo.args(["build", "--features", provider, "--target-dir"]);
        output(cargo.arg(&target));
        for (url, how) in urls
            .iter()
            .flat_map(|url| uses.iter().map(move |how| (url, how)))
        {
            let mut application = Command::new(target.join("debug/own-rustls"));
            application.env_clear().env("HOME", postgres.path(""));
            assert_eq!(
                output(application.args([url, *how])),
                "ran",
                "{provider}, {how}"
            );
        }
    }
}
