//! Files, profiles and variables, in real processes.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::assert_mentions;

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// A working directory with some files in it.
struct Folder(TempDir);

impl Folder {
    fn with(files: Pairs<'_>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    /// What `show_config` prints: its output if it succeeds, else its error.
    fn run(
        &self,
        variables: &[(&str, impl AsRef<OsStr>)],
        args: &[&str],
    ) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_show_config"));
        command.current_dir(self.0.path()).args(args).env_clear();
        let output = command
            .envs(variables.iter().map(|(name, value)| (name, value)))
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim_end().to_owned();
        if output.status.success() {
            Ok(text(output.stdout))
        } else {
            Err(text(output.stderr))
        }
    }

    /// The settings of one executor in a started app.
    #[track_caller]
    fn executor(&self, variables: Pairs<'_>, args: &[&str], name: &str) -> String {
        let output = self.run(variables, args).unwrap();
        let line = output
            .lines()
            .find(|line| line.starts_with(&format!("{name}: ")));
        line.unwrap_or_else(|| panic!("no {name} in:\n{output}"))
            .to_owned()
    }

    /// The error of a start that has exactly one problem.
    #[track_caller]
    fn refusal(&self, variables: Pairs<'_>) -> String {
        let error = self.run(variables, &[]).unwrap_err();
        assert_mentions(&error, &["has 1 problem"]);
        error
    }
}

#[test]
fn the_named_file_wins_over_the_variable_and_that_over_app_toml() {
    let folder = Folder::with(&[
        ("app.toml", "executors.default.core_size = 1"),
        ("conf/other.toml", "executors.default.core_size = 2"),
        ("named.toml", "executors.default.core_size = 3"),
    ]);
    let other = &[("APP_CONFIG", "conf/other.toml")][..];
    for (variables, args, size) in [
        (&[][..], &[][..], 1),
        (&[("APP_CONFIG", ""), ("APP_PROFILE", "")], &[], 1),
        (other, &[], 2),
        (other, &["loaded"], 2),
        (other, &["named.toml"], 3),
        (other, &["text", "executors.default.core_size = 4"], 4),
        (
            &[("APP__EXECUTORS__DEFAULT__CORE_SIZE", "5")],
            &["text", "executors.default.core_size = 4"],
            5,
        ),
    ] {
        assert_mentions(
            &folder.executor(variables, args, "default"),
            &[&format!("core_size: {size},")],
        );
    }
    assert_mentions(
        &Folder::with(&[]).executor(&[], &[], "default"),
        &["core_size: 8,"],
    );
}

#[test]
fn profiles_and_variables_merge_across_spellings() {
    let folder = Folder::with(&[
        (
            "conf/app.toml",
            "[executors.my-pool]\ncore-size = 1\nqueue-capacity = 1\nkeep-alive = '1s'\nrejection = 'abort'",
        ),
        (
            "conf/app-prod.toml",
            "[executors.my_pool]\ncoreSize = 2\nqueueCapacity = 2\nkeepAlive = '2s'",
        ),
        (
            "conf/app-eu.toml",
            "[executors.myPool]\ncore_size = 3\nqueue_capacity = 3",
        ),
    ]);
    let variables = [
        ("APP_CONFIG", "conf/app.toml"),
        ("APP_PROFILE", "prod, eu"),
        ("APP__EXECUTORS__MY_POOL__CORE_SIZE", "4"),
    ];
    assert_mentions(
        &folder.executor(&variables, &[], "my-pool"),
        &[
            "core_size: 4,",
            "queue_capacity: 3,",
            "keep_alive: 2s,",
            "rejection: Abort",
        ],
    );
}

#[test]
fn a_profile_is_named_after_its_file_or_after_app_toml() {
    let folder = Folder::with(&[
        ("shop.toml", ""),
        ("shop-a.toml", "n = 1"),
        ("app-a.toml", "n = 2"),
        ("app-b.toml", "n = 3"),
    ]);
    for (file, profile, n) in [
        ("shop.toml", "a", "1"),
        ("shop.toml", "b", "3"),
        ("", "a", "2"),
    ] {
        let variables = [("APP_CONFIG", file), ("APP_PROFILE", profile)];
        assert_eq!(folder.run(&variables, &["get", "number", "n"]).unwrap(), n);
    }
}

#[test]
fn a_variable_reaches_a_job() {
    let folder = Folder::with(&[(
        "app.toml",
        "[jobs.'Report::send_all']\nenabled = true\nretry = { attempts = 2, backoff = '5s' }",
    )]);
    for (variable, value, key, expected) in [
        ("REPORT__SEND_ALL__ENABLED", "false", "enabled", "false"),
        ("REPORT_SEND_ALL__ENABLED", "false", "enabled", "false"),
        (
            "REPORT__SEND_ALL__RETRY__ATTEMPTS",
            "7",
            "retry.attempts",
            "7",
        ),
        (
            "REPORT__SEND_ALL__RETRY",
            "{ attempts = 7 }",
            "retry.attempts",
            "7",
        ),
        (
            "REPORT__SEND_ALL__RETRY",
            "{ attempts = 7 }",
            "retry.backoff",
            "5s",
        ),
    ] {
        let key = format!("jobs.Report::send_all.{key}");
        let read = folder.run(
            &[(&format!("APP__JOBS__{variable}"), value)],
            &["get", "text", &key],
        );
        assert_eq!(read.unwrap(), format!("{expected:?}"), "{variable}");
    }
}

#[test]
fn the_type_asked_for_decides_what_a_variable_is() {
    let folder = Folder::with(&[(
        "app.toml",
        "[db]\nmax-conn = 1\npassword = 'x'\nports = [1]\n[[replicas]]\nport = 1\nhost = 'a'",
    )]);
    for (variable, value, kind, key, expected) in [
        ("DB__MAX_CONN", "5", "number", "db.max-conn", "5"),
        ("DB__PIN", "007", "text", "db.pin", "\"007\""),
        ("DB__PIN", "007", "number", "db.pin", "7"),
        ("NEW__TLS", "TRUE", "flag", "new.tls", "true"),
        ("NEW__TLS", "true", "text", "new.tls", "\"true\""),
        ("DB__PORTS", "2, 3", "list", "db.ports", "[2, 3]"),
        ("DB__PORTS", "", "list", "db.ports", "[]"),
        ("NEW__PORTS", "[2, 3]", "list", "new.ports", "[2, 3]"),
        ("REPLICAS__0__PORT", "2", "number", "replicas.0.port", "2"),
        ("REPLICAS__0__PORT", "2", "text", "replicas.0.host", "\"a\""),
        (
            "DB__PASSWORD",
            "1234",
            "any",
            "db.password",
            "Text(\"1234\")",
        ),
        ("DB__PIN", "007", "any", "db.pin", "Text(\"007\")"),
        ("DB__PIN", "7", "any", "db.pin", "Number(7)"),
        ("DB__PIN", "0.5", "any", "db.pin", "Float(0.5)"),
        ("DB__PIN", "true", "any", "db.pin", "Flag(true)"),
    ] {
        let read = folder.run(&[(&format!("APP__{variable}"), value)], &["get", kind, key]);
        assert_eq!(read.unwrap(), expected, "{variable}={value}");
    }

    let error = folder
        .run(
            &[("APP__DB__MAX_CONN", "hunter2")],
            &["get", "number", "db.max_conn"],
        )
        .unwrap_err();
    assert_mentions(
        &error,
        &[
            "variable APP__DB__MAX_CONN",
            "`db.max_conn`",
            "expected u32",
        ],
    );
    assert!(!error.contains("hunter2"), "{error}");
}

#[test]
fn a_mistake_in_a_variable_names_it() {
    let folder = Folder::with(&[(
        "app.toml",
        "ports = [1]\nname = 'x'\n[executors.mail]\ncore_size = 4",
    )]);
    for (name, value, cause) in [
        ("APP_CONFIG", "gone.toml", "gone.toml does not exist"),
        ("APP_PROFILE", "prod", "app-prod.toml does not exist"),
        ("APP_PROFILE", "conf/prod", "is a path"),
        ("APP__EXECUTORS__MAIL__CORE_SIZE", "many", "whole number"),
        ("APP__EXECUTORS__MAIL__MAX_SIZE", "2", "`core_size`"),
        ("APP__EXECUTORS__MAIL__KEEP_ALIVE", "60", "no unit"),
        (
            "APP__EXECUTORS__MAIL__CORE_SISE",
            "1",
            "did you mean `core_size`",
        ),
        ("APP__EXECUTORS__MAIL", "1", "name one of its keys"),
        ("APP__EXECUTORS__CORE_SIZE", "1", "name the executor"),
        ("APP__EXECUTORS__MAIL_CORE_SIZE", "1", "[executors.mail]"),
        ("APP__EXECUTOR__MAIL__CORE_SIZE", "1", "[executors.mail]"),
        ("APP__EXECUTORS_MAIL_CORE_SIZE", "1", "[executors.mail]"),
        (
            "APP_EXECUTORS_MAIL_CORE_SIZE",
            "1",
            "APP__EXECUTORS__MAIL__CORE_SIZE",
        ),
        ("APP_SHUTDOWN__TIMEOUT", "1s", "APP__SHUTDOWN__TIMEOUT"),
        ("APP__SHUTDOWN____TIMEOUT", "1s", "empty part"),
        ("APP__PORTS__1", "2", "length is 1"),
        ("APP__NAME__FIRST", "a", "single value"),
    ] {
        assert_mentions(
            &folder.refusal(&[(name, value)]),
            &[&format!("variable {name}:"), cause],
        );
    }

    let twice = [
        ("APP__EXECUTORS__MAIL__CORE_SIZE", "1"),
        ("APP__EXECUTORS__MAIL__CORESIZE", "2"),
    ];
    assert_mentions(&folder.refusal(&twice), &[twice[0].0, twice[1].0]);
    assert!(
        folder
            .run(
                &[
                    ("APP_NAME", "shop"),
                    ("APP_CLUSTER_URL", "x"),
                    ("APP_DB__URL", "x")
                ],
                &[]
            )
            .is_ok()
    );
}

#[cfg(unix)]
#[test]
fn only_our_variables_must_be_utf8() {
    let value = <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff");
    let folder = Folder::with(&[]);
    assert!(folder.run(&[("OTHER", value)], &[]).is_ok());
    assert_mentions(
        &folder.run(&[("APP__NAME", value)], &[]).unwrap_err(),
        &["APP__NAME", "UTF-8"],
    );
}

#[test]
fn a_problem_is_placed_in_the_layer_that_set_the_value() {
    let folder = Folder::with(&[
        ("app.toml", "[shutdown]\ntimeout = '1s'"),
        ("app-prod.toml", "\n\nshutdown.timeout = 60"),
    ]);
    assert_mentions(
        &folder.refusal(&[("APP_PROFILE", "prod")]),
        &["app-prod.toml:3"],
    );
}

#[test]
fn a_broken_layer_does_not_make_its_keys_missing() {
    let folder = Folder::with(&[
        ("app.toml", "[cluster]\nnamespace = 'shop'"),
        ("app-prod.toml", "cluster.url = memory:"),
    ]);
    assert_mentions(
        &folder.refusal(&[("APP_PROFILE", "prod")]),
        &["app-prod.toml:1"],
    );
}

#[test]
fn a_list_in_a_variable_may_start_with_an_ipv6_address() {
    let folder = Folder::with(&[("app.toml", "hosts = []")]);
    let hosts = [("APP__HOSTS", "[::1]:80, [::2]:80")];
    let first = folder.run(&hosts, &["get", "text", "hosts.0"]);
    assert_eq!(first.unwrap(), r#""[::1]:80""#);
}

#[test]
fn numbered_variables_make_an_array_unless_one_is_left_out() {
    let ports = Vec::from_iter((0..12).map(|n| (format!("APP__PORTS__{n}"), n.to_string())));
    let ports = Vec::from_iter(ports.iter().map(|(name, value)| (name.as_str(), value)));
    let get = |variables| Folder::with(&[]).run(variables, &["get", "list", "ports"]);
    assert_eq!(get(&ports).unwrap(), format!("{:?}", Vec::from_iter(0..12)));
    assert_mentions(
        &get(&ports[1..]).unwrap_err(),
        &["APP__PORTS__1", "sequence"],
    );
}
