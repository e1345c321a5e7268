//! One mistake gives one problem, with its line and its fix.

use crate::{assert_mentions, assert_one_problem, problems};

#[test]
fn bad_keys_and_values_of_an_executor() {
    for (line, parts) in [
        ("core_sise = 4", &["did you mean `core_size`"][..]),
        ("colour = 4", &["the keys are core_size"]),
        ("corePoolSize = 4", &["`core_size`"]),
        ("max-pool-size = 4", &["`max_size`"]),
        ("keepAliveSeconds = 60", &["`keep_alive`", "\"60s\""]),
        ("awaitTerminationSeconds = 60", &["`timeout` in [shutdown]"]),
        ("pool.core-size = 4", &["drop `pool`"]),
        ("cron = '@daily'", &["[jobs.NAME]"]),
        ("keep_alive = 60", &["no unit", "\"60s\"", "\"60ms\""]),
        ("keep_alive = '60'", &["no unit"]),
        (
            "core_size = 'many'",
            &["executors.mail.core_size", "whole number"],
        ),
        ("core_size = [4]", &["not an array"]),
        ("queue_capacity = -1", &["negative"]),
        ("rejection = 'caller_run'", &["caller_runs"]),
        ("stack_size = '8 parsecs'", &["\"8MB\""]),
        ("wait_for_tasks_on_shutdown = 'maybe'", &["true"]),
        ("core_size = '${pool.size}'", &["pool.size"]),
        ("core_size = '#{cpus * 2}'", &["${table.key}"]),
        ("core_size = '${random.int(4)}'", &["no random values"]),
        ("keep_alive = '${idle:60}'", &["no unit"]),
        ("core_size = 0", &["core_size"]),
        ("max_size = 20", &["queue_capacity", "growth"]),
    ] {
        assert_one_problem(&format!("[executors.mail]\n{line}"), 2, parts);
    }
}

#[test]
fn a_bad_value_does_not_also_break_the_rules_between_keys() {
    assert_one_problem(
        "[executors.mail]\ncore_size = 0\nmax_size = 'x'",
        3,
        &["whole number"],
    );
    assert_one_problem(
        "[executors.mail]\nmax_size = 20\nqueue_capacity = 'lots'",
        3,
        &["whole number"],
    );
    assert_one_problem(
        "[executors.mail]\nmax_size = 20\nqueue_capacty = 5",
        3,
        &["`queue_capacity`"],
    );
    assert_one_problem(
        "[executors.mail]\nmax_size = 4\ncorePoolSize = 4",
        3,
        &["`core_size`"],
    );
}

#[test]
fn bad_keys_and_values_of_the_other_tables() {
    for (text, line, parts) in [
        (
            "[scheduler]\nzone = 'Asia/Shangai'",
            2,
            &["Asia/Shanghai"][..],
        ),
        ("[scheduler]\npool_size = 4", 2, &["[executors.scheduler]"]),
        ("[scheduler]\nretry = 3", 2, &["attempts = 3"]),
        ("[scheduler]\nretry = { attempts = 0 }", 2, &["write 1"]),
        (
            "[scheduler]\nretry = { maxAttempts = 2 }",
            2,
            &["`attempts`"],
        ),
        (
            "[scheduler]\nretry = { maxRetries = 2 }",
            2,
            &["counts the first try"],
        ),
        ("[scheduler]\ntimeout = 0", 2, &["longer than zero"]),
        ("[shutdown]\ntimeout = 60", 2, &["no unit"]),
        ("[reload]\nwach = true", 2, &["`watch`"]),
        ("[cluster]\nurl = 'memory:'", 1, &["needs `namespace`"]),
        ("[cluster]\nnamespace = 'shop'", 1, &["needs `url`"]),
        (
            "[cluster]\nurl = 'memory:'\nnamspace = 'shop'",
            3,
            &["did you mean `namespace`"],
        ),
        ("shutdown = '60s'", 1, &["must be a table"]),
        ("[[executors]]\nname = 'mail'", 1, &["single brackets"]),
    ] {
        assert_one_problem(text, line, parts);
    }
}

#[test]
fn two_spellings_in_one_file() {
    assert_one_problem(
        "[executors.mail]\ncore_size = 4\ncoreSize = 5",
        3,
        &["core_size", "coreSize", "config_str:2"],
    );
    assert_one_problem(
        "[executors.my-pool]\n[executors.my_pool]",
        2,
        &["my-pool", "my_pool"],
    );
}

#[test]
fn settings_outside_their_table() {
    for (text, line, fix) in [
        (
            "[executor.mail]\ncore_size = 4\nmax_size = 4",
            1,
            "[executors.mail]",
        ),
        ("[executer.mail]\ncore_size = 4", 1, "[executors.mail]"),
        ("[job.x]\ncron = '@daily'", 1, "[jobs.x]"),
        ("[jbos.x]\ncron = '@daily'", 1, "[jobs.x]"),
        ("[shutdwn]\ntimeout = '5s'", 1, "[shutdown]"),
        ("[shutdwn]", 1, "[shutdown]"),
        ("[preload]\nwatch = true", 1, "[reload]"),
        ("[job.cleanup]", 1, "[jobs.cleanup]"),
        ("[schedule]\nzone = 'UTC'", 1, "[scheduler]"),
        ("[scheduling]\nenabled = false", 1, "[scheduler]"),
        ("core_size = 4", 1, "[executors.NAME]"),
        ("corePoolSize = 4", 1, "`core_size`"),
        ("shutdown_timeout = '5s'", 1, "`timeout` in [shutdown]"),
        ("'executors.mail.core_size' = 4", 1, "[executors.mail]"),
        (
            "[executors]\ncore_size = 4\nmax_size = 4",
            2,
            "[executors.default]",
        ),
        ("[jobs]\nenabled = false", 2, "[scheduler]"),
        (
            "[spring.task.execution.pool]\ncore-size = 4\nmax-size = 4",
            1,
            "[executors.default] with `core_size`, `max_size`",
        ),
        (
            "[spring.task.scheduling]\npool.size = 4",
            1,
            "[executors.scheduler] with `core_size`",
        ),
        (
            "spring.lifecycle.timeout-per-shutdown-phase = '30s'",
            1,
            "[shutdown]",
        ),
    ] {
        assert_one_problem(text, line, &[fix]);
    }
}

#[test]
fn the_applications_own_tables_are_no_mistake() {
    for text in [
        "[database]\nurl = 'x'\ntimeout = 5\nmax_size = 4",
        "[server]\nport = 80\nkeep_alive = 60",
        "[logs]\nenabled = true",
        "[logs.audit]\nenabled = true",
        "[jwt]\ntimeout = 5",
        "[jwt.access]\ntimeout = 5",
        "[schedule_export]\nenabled = true",
        "[schedule]\nreport = '@daily'\nzone = 'UTC'",
        "[job]\ncron = '@daily'",
        "[schedule]",
        "[mobs.orc]\nenabled = true",
        "pool_size = 4\ntime_zone = 'UTC'\nthreads = 2\ndelay = 1",
        "[preload]\nfonts = true",
        "[relay]\nhost = 'x'",
        "[reward]\npoints = 1",
        "[upload]\nwatch = true",
        "[customer]\nurl = 'x'",
        "[clusters.eu]\nurl = 'x'",
        "[exporters.otlp]\nurl = 'x'",
        "[spring.datasource]\nurl = 'x'",
        "name = 'shop'\ntimeout = 5\nurl = 'x'\nenabled = true",
        "[users]\nAlice = 1\nalice = 2",
    ] {
        assert_eq!(problems(text), [], "{text}");
    }
}

#[test]
fn all_problems_come_at_once_in_the_order_of_the_file() {
    let text = "[shutdown]\ntimout = '5s'\n[executors.mail]\nkeep_alive = 60\ncorePoolSize = 2\n[relaod]\nwatch = true";
    let places: Vec<_> = problems(text)
        .iter()
        .filter_map(|problem| problem.place())
        .collect();
    assert_eq!(
        places,
        [2, 4, 5, 6].map(|line| format!("config_str:{line}"))
    );
}

#[test]
fn no_secret_is_shown() {
    for text in [
        "[database]\npassword = 'hunter2",
        "[database]\npassword = hunter2",
        "[database]\npassword = \"hunter2\\q\"",
        "[cluster]\nurl = ['postgres://u:hunter2@db']\nnamespace = 'a'",
        "[cluster]\nurl = '${hunter2'\nnamespace = 'a'",
        "[cluster]\nuri = 'postgres://u:hunter2@db'\nnamespace = 'a'",
        "[cluster]\nurl = 'postgres://u:a${hunter2}@db'\nnamespace = 'a'",
        "cluster = 'postgres://u:hunter2@db'",
        "[clustr]\nurl = 'postgres://u:hunter2@db'",
        "[database]\npassword = 'hunter2'\n[shutdown]\ntimeout = '${database.password}'",
    ] {
        let shown = format!("{:?}", problems(text));
        assert_mentions(&shown, &["config_str"]);
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}
