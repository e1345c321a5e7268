//! Files that cannot be read, and files that are not TOML.

use std::fs::{self, File};
use std::path::Path;

use async_core::{App, Config};

use crate::{assert_mentions, assert_one_problem, problems};

const MIB: usize = 1 << 20;

fn refusal(path: &Path) -> String {
    let error = App::builder()
        .config_file(path)
        .start_test()
        .expect_err("the file is refused");
    assert_eq!(error.problems().len(), 1, "{error}");
    assert_eq!(format!("{error:?}"), error.to_string());
    error.to_string()
}

#[test]
fn a_named_file_must_be_there_and_be_utf8() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    assert_mentions(&refusal(&path), &["app.toml does not exist"]);
    assert_mentions(&refusal(folder.path()), &["cannot read"]);

    // A Chinese comment in GBK.
    fs::write(&path, b"[shutdown]\n# \xd6\xd0\xce\xc4\n").unwrap();
    assert_mentions(&refusal(&path), &["app.toml:2", "UTF-8"]);
}

#[test]
fn a_file_may_hold_one_mebibyte() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    fs::write(&path, "#".repeat(MIB)).unwrap();
    assert!(App::builder().config_file(&path).start_test().is_ok());
    fs::write(&path, "#".repeat(MIB + 1)).unwrap();
    assert_mentions(&refusal(&path), &["1 MiB"]);
}

#[cfg(unix)]
#[test]
fn a_huge_file_is_refused_without_being_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    // Sparse: it takes no disk, and would not fit in memory.
    File::create(&path).unwrap().set_len(1 << 38).unwrap();
    assert_mentions(&refusal(&path), &["1 MiB"]);
}

#[test]
fn nesting_has_a_limit() {
    let nested = |levels| format!("{} = 1", vec!["a"; levels].join(".")).parse::<Config>();
    assert!(nested(64).is_ok());
    assert_mentions(&nested(65).unwrap_err().to_string(), &["64 levels"]);
}

#[test]
fn a_syntax_error_gives_its_line_and_likely_cause() {
    for (line, cause) in [
        ("keep_alive = 60s", "in quotes"),
        ("rejection = abort", "in quotes"),
        ("rejection = “abort”", "curly quotes"),
        ("core_size ＝ 4", "full-width"),
        ("core_size\u{a0}= 4", "no-break"),
        ("core_size: 4", "key = value"),
        ("```toml", "code fence"),
        ("# old Mac\rcore_size = 4", "LF or CRLF"),
        ("; a comment", "`#`"),
        ("[jobs.Report::send]", "[jobs.\"Type::method\"]"),
        ("path = \"C:\\Users\"", "single quotes"),
        ("[executors.mail]", "only once"),
        ("[shutdown", "]"),
        ("name = \"open", "TOML"),
        ("core_size", "TOML"),
    ] {
        assert_one_problem(
            &format!("[executors.mail]\n{line}\nmax_size = 4\n[server]\nport = 80\n"),
            2,
            &[cause],
        );
    }
}

#[test]
fn an_open_bracket_or_string_is_one_problem() {
    for broken in [
        "hosts = ['a', 'b'",
        "hosts = [\n'a'\n'b',\n]",
        "tls = { on = true",
        "motd = \"\"\"hello",
    ] {
        let found = problems(&format!(
            "[server]\n{broken}\nport = 80\n[shutdown]\ntimeout = '5s'\n"
        ));
        assert_eq!(found.len(), 1, "{found:#?}");
    }
}

#[test]
fn separate_syntax_errors_are_all_listed() {
    assert_eq!(
        problems("[executors.mail]\nkeep_alive = 60s\ncore_size = 4\nrejection = abort\n").len(),
        2
    );
}
