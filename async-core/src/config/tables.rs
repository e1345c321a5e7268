//! Says how each key of our tables is read.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Config;
use super::problem::{Problem, Problems};
use super::scalar::{
    Parsed, above_zero, bytes, count, duration, flag, job_duration, name, parsed, policy, switch,
};
use super::schema::{CLUSTER, EXECUTORS, JOBS, RELOAD, RETRY, SCHEDULER, SHUTDOWN, Schema};
use super::section::{Section, as_table};
use super::settings::{
    ClusterSettings, JobSettings, ReloadSettings, SchedulerSettings, Secret, Settings,
    ShutdownSettings,
};
use super::tree::join;
use crate::executor::ExecutorConfig;
use crate::task::Retry;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
// As in the attributes' `retry(..)`.
const DEFAULT_ATTEMPTS: u32 = 3;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);

pub(super) fn read(config: &Config, problems: &mut Problems) -> Settings {
    Settings {
        executors: named(config, &EXECUTORS, problems, executor),
        jobs: named(config, &JOBS, problems, job),
        scheduler: single(config, &SCHEDULER, problems)
            .map(|mut table| scheduler(&mut table))
            .unwrap_or_default(),
        shutdown: ShutdownSettings {
            timeout: single(config, &SHUTDOWN, problems)
                .and_then(|mut table| table.get("timeout", duration)),
        },
        reload: ReloadSettings {
            watch: single(config, &RELOAD, problems)
                .and_then(|mut table| table.get("watch", flag))
                .unwrap_or(false),
        },
        cluster: single(config, &CLUSTER, problems).and_then(cluster),
    }
}

fn single<'a>(
    config: &'a Config,
    schema: &'static Schema,
    problems: &'a mut Problems,
) -> Option<Section<'a>> {
    let node = config.root().child(schema.name)?;
    Section::open(config, schema, schema.name.to_owned(), node, problems)
}

/// Reads every `[table.NAME]`.
fn named<T>(
    config: &Config,
    schema: &'static Schema,
    problems: &mut Problems,
    read: fn(Section<'_>) -> T,
) -> BTreeMap<String, T> {
    let node = config.root().child(schema.name);
    let table = node.and_then(|node| as_table(node, schema.name, schema, problems));
    let (loose, entries): (Vec<_>, Vec<_>) = (table.iter().flat_map(|table| table.entries()))
        .partition(|(_, node)| node.text().is_some_and(|it| !it.trim().starts_with('{')));
    // However many keys follow it, the header without a name is one mistake.
    if let Some((written, node)) = loose.into_iter().min_by_key(|(_, node)| &node.place) {
        let fix = match (schema.split_key(written), schema.name) {
            (Some((entry, key)), _) => format!("set `{key}` in {}", schema.header_of(entry)),
            (None, "jobs") => {
                "name the job, as in [jobs.report], or use [scheduler] for all".into()
            }
            (None, _) => "name the executor, as in [executors.default]".into(),
        };
        let message = format!(
            "`{}` is straight under [{}]",
            join("", written),
            schema.name
        );
        problems.push(Problem::at(&node.place, message).fix(fix));
    }
    let read = |(name, node): (&str, _)| {
        let section = Section::open(config, schema, join(schema.name, name), node, problems)?;
        Some((name.to_owned(), read(section)))
    };
    entries.into_iter().filter_map(read).collect()
}

fn executor(mut table: Section<'_>) -> ExecutorConfig {
    let mut executor = ExecutorConfig {
        core_size: table.get("core_size", count),
        max_size: table.get("max_size", count),
        growth: table.get("growth", parsed),
        queue_capacity: table.get("queue_capacity", count),
        keep_alive: table.get("keep_alive", duration),
        allow_core_thread_timeout: table.get("allow_core_thread_timeout", flag),
        thread_name_prefix: table.get("thread_name_prefix", |text| Ok(text.to_owned())),
        stack_size: table.get("stack_size", bytes),
        async_threads: table.get("async_threads", count),
        runtime: table.get("runtime", parsed),
        rejection: table.get("rejection", policy),
        wait_for_tasks_on_shutdown: table.get("wait_for_tasks_on_shutdown", flag),
    };
    // These keys are judged against each other, so a mistake in one would be reported twice.
    let sizes = ["core_size", "max_size", "queue_capacity", "growth"];
    if sizes.into_iter().any(|key| table.is_lost(key)) {
        (executor.core_size, executor.max_size) = (None, None);
    }
    executor
}

fn job(mut table: Section<'_>) -> JobSettings {
    JobSettings {
        common: scheduler(&mut table),
        cron: table.get("cron", |text| switch(text, parsed)),
        fixed_rate: table.get("fixed_rate", |text| switch(text, period)),
        fixed_delay: table.get("fixed_delay", |text| switch(text, period)),
        initial_delay: table.get("initial_delay", job_duration),
        cluster: table.get("cluster", flag),
    }
}

/// The keys that `[scheduler]` and `[jobs.NAME]` share.
fn scheduler(table: &mut Section<'_>) -> SchedulerSettings {
    SchedulerSettings {
        enabled: table.get("enabled", flag),
        zone: table.get("zone", parsed),
        executor: table.get("executor", name),
        timeout: table.get("timeout", period),
        retry: table.section("retry", &RETRY).map(retry),
        overlap: table.get("overlap", parsed),
        misfire: table.get("misfire", parsed),
        jitter: table.get("jitter", job_duration),
    }
}

fn period(text: &str) -> Parsed<Duration> {
    job_duration(text).and_then(above_zero)
}

fn retry(mut table: Section<'_>) -> Retry {
    let attempts = table.get("attempts", |text| match count(text)? {
        0 => Err("it counts the first try too, so write 1 for no retries".into()),
        attempts => Ok(attempts),
    });
    let backoff = table.get("backoff", job_duration);
    Retry::new(
        attempts.unwrap_or(DEFAULT_ATTEMPTS),
        backoff.unwrap_or(DEFAULT_BACKOFF),
    )
}

fn cluster(mut table: Section<'_>) -> Option<ClusterSettings> {
    let url = table.secret("url");
    if url.is_none() {
        let fix = r#"add url = "postgres://…" or "redis://…", or "memory:" for a single process"#;
        table.lacks("url", fix);
    }
    let namespace = table.get("namespace", name);
    if namespace.is_none() {
        let fix = r#"add namespace = "NAME", which keeps this application apart from others"#;
        table.lacks("namespace", fix);
    }
    let lease = table.get("lease", |text| duration(text).and_then(above_zero));
    Some(ClusterSettings {
        url: Secret(url?),
        namespace: namespace?,
        lease: lease.unwrap_or(DEFAULT_LEASE),
    })
}
