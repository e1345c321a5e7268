//! What the rest of the crate sees: typed settings, places and a second reading.

use std::fs;
use std::time::Duration;

use super::schema::TABLES;
use async_calendar::job::{Options, Switch};

use super::*;

fn settings(text: &str) -> Settings {
    let mut problems = Problems::default();
    let settings = text.parse::<Config>().unwrap().settings(&mut problems);
    StartError::check(problems).unwrap();
    settings
}

#[test]
fn every_key_of_the_schema_is_read() {
    for table in TABLES {
        for key in table.keys {
            let header = table.header();
            let mut problems = Problems::default();
            format!("{header}\n{key} = [[]]")
                .parse::<Config>()
                .unwrap()
                .settings(&mut problems);
            let error = StartError::check(problems).unwrap_err().to_string();
            assert!(
                error.contains(&format!(".{key}`")),
                "{header} {key}: {error}"
            );
        }
    }
}

#[test]
fn a_file_as_people_save_it_equals_the_clean_one() {
    let clean = settings(
        "[executors.mail]\ncore_size = 8\nqueue_capacity = 2147483647\nkeep_alive = '1m'\nstack_size = 8388608\n\
         rejection = 'caller_runs'\nallow_core_thread_timeout = true\n[shutdown]\ntimeout = '90s'",
    );
    assert_eq!(clean.executors["mail"].queue_capacity, Some(2_147_483_647));
    for policy in [
        "caller-runs",
        "CallerRuns",
        "CALLER_RUNS",
        "CallerRunsPolicy",
        "ThreadPoolExecutor.CallerRunsPolicy",
    ] {
        let saved = format!(
            "\u{feff}# 邮件线程池\r\nShutdown = {{ timeout = 'PT1M30S' }}\r\n[executors]\r\nmail.coreSize = '8' # 核心\r\n\
             mail.queue-capacity = '2147483647'\r\nmail.KEEP_ALIVE = '60 s'\r\nmail.stack_size = '8MB'\r\n\
             mail.rejection = '{policy}'\r\nmail.allowCoreThreadTimeOut = 'True'\r\n"
        );
        assert_eq!(settings(&saved), clean, "{policy}");
    }
}

#[test]
fn a_job_takes_milliseconds_a_retry_and_a_dash() {
    let settings = settings(
        "[jobs.'Report::send']\ncron = '-'\nfixed_rate = 1500\nretry = { attempts = 3, backoff = '2s' }",
    );
    let expected = Options {
        cron: Some(Switch::Off),
        fixed_rate: Some(Switch::On(Duration::from_millis(1500))),
        retry: Some(async_calendar::job::Retry {
            attempts: 3,
            backoff: Duration::from_secs(2),
            ..async_calendar::job::Retry::DEFAULT
        }),
        ..Options::default()
    };
    assert_eq!(settings.jobs["Report::send"].options, expected);
}

#[test]
fn the_cluster_has_a_default_lease_and_a_hidden_url() {
    let settings = settings(
        "[cluster]\nurl = '${database.url}'\nnamespace = 'shop'\n[database]\nurl = 'postgres://u:hunter2@db'",
    );
    let cluster = settings.cluster.as_ref().unwrap();
    assert_eq!(cluster.url.expose(), "postgres://u:hunter2@db");
    assert_eq!(cluster.lease, Duration::from_secs(30));
    assert!(!format!("{settings:?}").contains("hunter2"));
}

#[test]
fn a_placeholder_may_stand_anywhere_in_the_clusters_url() {
    let settings = settings(
        "redis.host = 'cache'\n[cluster]\nurl = 'redis://${redis.host}:${redis.port:6379}'\nnamespace = 'shop'",
    );
    assert_eq!(settings.cluster.unwrap().url.expose(), "redis://cache:6379");
}

#[test]
fn keys_know_their_lines() {
    let config: Config = "\n[executors.my-pool]\n\ncoreSize = 0x10".parse().unwrap();
    assert_eq!(
        config.place(&["executors", "my_pool"]).unwrap().to_string(),
        "config_str:2"
    );
    let (text, place) = config.text("executors.my_pool.core_size").unwrap();
    assert_eq!(
        (text.as_str(), place.to_string().as_str()),
        ("16", "config_str:4")
    );
    assert!(config.text("executors").is_none());
}

#[test]
fn a_second_reading_sees_changes_and_refuses_a_file_that_is_gone_or_empty() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    fs::write(&path, "port = 1").unwrap();
    let config = Config::checked(&Source::File(path.clone()), Environment::None).unwrap();
    assert_eq!(config.files(), std::slice::from_ref(&path));
    let reread = || {
        let mut problems = Problems::default();
        let config = config.merge_later(config.snapshot().retake(), &mut problems);
        StartError::check(problems).map(|()| config.get::<u16>("port").unwrap())
    };

    fs::write(&path, "port = 2").unwrap();
    assert_eq!(reread().unwrap(), 2);
    fs::write(&path, "").unwrap();
    assert!(reread().unwrap_err().to_string().contains("is now empty"));
    fs::remove_file(&path).unwrap();
    assert!(reread().unwrap_err().to_string().contains("does not exist"));
}

#[test]
fn a_date_can_be_read_as_the_toml_crates_type() {
    let config: Config = "born = 1979-05-27".parse().unwrap();
    let born: toml::value::Datetime = config.get("born").unwrap();
    assert_eq!(born.to_string(), "1979-05-27");
}
