//! What a start refuses. None of these apps gets as far as connecting.

use async_core::{App, Trigger};

/// This program has a cluster job, in `virtual_clock`.
fn refusal(config: &str) -> String {
    App::builder()
        .config_str(config)
        .start()
        .unwrap_err()
        .to_string()
}

#[test]
fn a_cluster_job_needs_the_table() {
    let error = refusal("");
    assert!(
        error.contains("job `nightly` has `cluster`, but no store"),
        "{error}"
    );
    assert!(error.contains("add a [cluster] table"), "{error}");
}

#[test]
fn a_bad_url_is_explained_without_its_password() {
    let built = |is_built, then, feature| if is_built { then } else { feature };
    let postgres = |then| built(cfg!(feature = "postgres"), then, "`postgres` feature");
    let redis = |then| built(cfg!(feature = "redis"), then, "`redis` feature");
    for (url, expected) in [
        (
            "mysql://u:hunter2@db.invalid",
            "must begin with postgres://",
        ),
        ("hunter2", "must begin with postgres://"),
        ("memory:hunter2", "must begin with postgres://"),
        (
            "postgres://u:x@hunter2@db.invalid",
            postgres("percent-encoded"),
        ),
        (
            "postgres://u:hunter2@db.invalid:port",
            postgres("not a valid"),
        ),
        ("postgres://db.invalid?hunter2=1", postgres("not supported")),
        ("postgres://u:hunter2@/shop", postgres("names no host")),
        (
            "postgres://u:hunter2@db.invalid?sslmode=on",
            postgres("`sslmode` must be"),
        ),
        (
            "postgres://db.invalid?sslmode=require&sslrootcert=/no/file",
            postgres("/no/file"),
        ),
        ("redis://:hunter2@db.invalid/first", redis("not a valid")),
        ("sqlite::memory:", "must name a file"),
    ] {
        let error = refusal(&format!("[cluster]\nnamespace = 'a'\nurl = '{url}'"));
        assert!(
            error.contains("1 problem") && error.contains(expected),
            "{url}: {error}"
        );
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn values_that_no_store_can_keep_are_refused() {
    let error = refusal("[cluster]\nurl = 'memory:'\nnamespace = \"a\\u0000\"\nlease = '1ms'");
    assert!(
        error.contains("no NUL") && error.contains("between 100ms and 24h"),
        "{error}"
    );

    let app = App::builder().start_test().unwrap();
    let error = app.schedule("n".repeat(513), Trigger::never().cluster(), || {});
    assert!(error.unwrap_err().to_string().contains("at most 512 bytes"));
}
