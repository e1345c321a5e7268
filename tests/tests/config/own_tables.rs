//! `Config::get`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use async_core::Config;
use serde::Deserialize;

use crate::assert_mentions;

#[derive(Debug, Deserialize, PartialEq)]
enum Mode {
    ReadOnly,
    Sharded { shards: u8 },
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Database {
    password: String,
    max_connections: u16,
    timeout: Duration,
    mode: Mode,
    replicas: Vec<SocketAddr>,
    ratio: Option<f64>,
}

fn config(text: &str) -> Config {
    text.parse().unwrap()
}

#[test]
fn a_table_becomes_the_applications_type() {
    let config = config(
        "[database]\npassword = 1234\nmax-connections = '8'\ntimeout = '1m 30s'\nmode = 'read-only'\nreplicas = ['127.0.0.1:5433']",
    );
    let expected = Database {
        password: "1234".into(),
        max_connections: 8,
        timeout: Duration::from_secs(90),
        mode: Mode::ReadOnly,
        replicas: vec![([127, 0, 0, 1], 5433).into()],
        ratio: None,
    };
    assert_eq!(config.get::<Database>("database").unwrap(), expected);
}

#[test]
fn single_values_maps_and_variants() {
    let config = config(
        "version = 1.10\nborn = 1979-05-27\nmode.sharded.shards = 4\npair = [1, 'a']\n\
         [users]\nAlice = 1\nalice = 2\n[codes]\n404 = 'gone'\n[hosts.'example.com']\nport = 80",
    );
    assert_eq!(config.get::<String>("version").unwrap(), "1.10");
    assert_eq!(config.get::<f32>("version").unwrap(), 1.1);
    assert_eq!(config.get::<String>("born").unwrap(), "1979-05-27");
    assert_eq!(
        config.get::<Mode>("mode").unwrap(),
        Mode::Sharded { shards: 4 }
    );
    assert_eq!(config.get::<(u8, char)>("pair").unwrap(), (1, 'a'));
    assert_eq!(config.get::<u8>("pair.0").unwrap(), 1);
    assert!(config.get::<(u8,)>("pair").is_err());
    let users = BTreeMap::from([("Alice".to_owned(), 1), ("alice".to_owned(), 2)]);
    assert_eq!(config.get::<BTreeMap<String, u8>>("users").unwrap(), users);
    assert_eq!(
        config.get::<BTreeMap<u16, String>>("codes").unwrap()[&404],
        "gone"
    );
    assert_eq!(config.get::<u16>("hosts.example.com.port").unwrap(), 80);
    assert_eq!(config.get::<u16>("hosts.\"example.com\".port").unwrap(), 80);
}

#[test]
fn a_missing_key_is_none_or_an_error() {
    let config = config("[server]\nport = 80");
    assert_eq!(config.get::<Option<u16>>("server.backlog").unwrap(), None);
    let error = config.get::<u16>("server.prot").unwrap_err();
    assert!(error.is_missing());
    assert_mentions(
        &error.to_string(),
        &["`server.prot`", "did you mean `port`"],
    );
    assert_mentions(
        &config
            .get::<String>("database.url")
            .unwrap_err()
            .to_string(),
        &["APP__DATABASE__URL"],
    );
}

#[test]
fn an_error_names_the_key_and_its_line_but_not_the_value() {
    for (line, key, cause) in [
        (
            "max_connections = 'hunter2'",
            "database.max_connections",
            "expected u16",
        ),
        (
            "max_connections = 99992",
            "database.max_connections",
            "out of range",
        ),
        ("mode = 'hunter2'", "database.mode", "ReadOnly"),
        ("timeout = 99992", "database.timeout", "unit"),
        (
            "replicas = ['hunter2']",
            "database.replicas.0",
            "socket address",
        ),
        (
            "replicas = 'hunter2'",
            "database.replicas",
            "found a string",
        ),
        (
            "pasword = 'hunter2'",
            "database.pasword",
            "did you mean `password`",
        ),
    ] {
        let config = config(&format!("[database]\n{line}"));
        let error = config.get::<Database>("database").unwrap_err();
        assert_eq!(error.key(), key);
        let shown = format!("{error} {error:?} {config:?}");
        assert_mentions(&shown, &["config_str:2", key, cause]);
        assert!(
            !shown.contains("hunter2") && !shown.contains("99992"),
            "{shown}"
        );
    }
    let error = config("\n[database]")
        .get::<Database>("database")
        .unwrap_err();
    assert_mentions(
        &error.to_string(),
        &["config_str:2", "`password` is missing"],
    );
}

#[test]
fn a_value_quoted_by_the_types_own_message_is_masked() {
    #[derive(Debug, Deserialize)]
    #[serde(try_from = "String")]
    struct Token;

    impl TryFrom<String> for Token {
        type Error = String;

        fn try_from(text: String) -> Result<Self, String> {
            Err(format!("{text:?} is not a token"))
        }
    }

    let error = config("token = 'hunter\"2'")
        .get::<Token>("token")
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "config_str:1: cannot read `token`: \"***\" is not a token"
    );
}
