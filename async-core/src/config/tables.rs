//! Says how each key of our tables is read.

use std::collections::BTreeMap;
use std::time::Duration;

use async_calendar::job::{Key, Options, Retry, RetryKey};

use super::Config;
use super::problem::{Problem, Problems};
use super::scalar::{above_zero, bytes, count, duration, flag, name, parsed, policy};
use super::schema::{CLUSTER, EXECUTORS, JOBS, RELOAD, RETRY, SCHEDULER, SHUTDOWN, Schema, TASKS};
use super::section::{Section, as_table};
use super::settings::{ClusterSettings, JobSettings, Secret, Settings};
use super::tasks;
use super::tree::join;
use crate::executor::ExecutorConfig;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);

pub(super) fn read(config: &Config, problems: &mut Problems) -> Settings {
    Settings {
        executors: named(config, &EXECUTORS, problems, executor),
        tasks: tasks::read(config.root(), problems, |path, node, problems| {
            Section::open(config, &TASKS, path, node, problems).map(task)
        }),
        jobs: named(config, &JOBS, problems, job),
        scheduler: single(config, &SCHEDULER, problems)
            .map(job)
            .unwrap_or_default(),
        shutdown_timeout: single(config, &SHUTDOWN, problems)
            .and_then(|mut table| table.get("timeout", duration)),
        watch: single(config, &RELOAD, problems)
            .and_then(|mut table| table.get("watch", flag))
            .unwrap_or(false),
        cluster: single(config, &CLUSTER, problems).and_then(cluster),
        #[cfg(feature = "durable")]
        durable: single(config, &super::schema::DURABLE, problems).and_then(durable),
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
        rate_limit: table.get("rate_limit", parsed).map(Some),
        queue_timeout: table.get("queue_timeout", duration).map(Some),
        wait_for_tasks_on_shutdown: table.get("wait_for_tasks_on_shutdown", flag),
    };
    // These keys are judged against each other, so a mistake in one would be reported twice.
    let sizes = ["core_size", "max_size", "queue_capacity", "growth"];
    if sizes.into_iter().any(|key| table.is_lost(key)) {
        (executor.core_size, executor.max_size) = (None, None);
    }
    executor
}

fn task(mut table: Section<'_>) -> Options {
    let mut options = Options::default();
    set(&mut table, Key::Executor, &mut options);
    // As in the attribute, milliseconds in text have lost their unit.
    table.get("timeout", |text| {
        duration(text)?;
        options
            .set(Key::Timeout, text)
            .map_err(|error| error.to_string())
    });
    options.retry = retry(&mut table);
    options
}

/// Reads the keys of `[scheduler]` or of `[jobs.NAME]`.
fn job(mut table: Section<'_>) -> JobSettings {
    let mut options = Options::default();
    for key in table.keys().iter().filter_map(|key| Key::named(key)) {
        set(&mut table, key, &mut options);
    }
    options.retry = retry(&mut table);
    let enabled = table.get("enabled", flag);
    JobSettings { enabled, options }
}

fn retry(table: &mut Section<'_>) -> Option<Retry> {
    let (mut table, mut options) = (table.section("retry", &RETRY)?, Options::default());
    for key in RetryKey::ALL {
        set(&mut table, Key::Retry(key), &mut options);
    }
    let mut retry = options.retry.unwrap_or(Retry::DEFAULT);
    if let Err(error) = retry.check() {
        // So that no other check reports it again.
        retry.max_backoff = None;
        if !table.is_lost("backoff") {
            table.get::<()>("max_backoff", |_| Err(error.to_string()));
        }
    }
    Some(retry)
}

fn set(table: &mut Section<'_>, key: Key, options: &mut Options) {
    table.get(key.name(), |text| match key {
        Key::Cluster => flag(text).map(|cluster| options.cluster = Some(cluster)),
        _ => options.set(key, text).map_err(|error| error.to_string()),
    });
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

#[cfg(feature = "durable")]
fn durable(mut table: Section<'_>) -> Option<super::DurableSettings> {
    use super::Consume;

    let url = table.secret("url");
    if url.is_none() {
        let fix = r#"add url = "sqlite:calls.db", or "postgres://…" for several machines"#;
        table.lacks("url", fix);
    }
    let namespace = table.get("namespace", name);
    let lease = table.get("lease", |text| duration(text).and_then(above_zero));
    // A placeholder or a variable has the list between commas.
    let consume = table.get_list("consume", |text| match flag(text) {
        Ok(true) => Ok(Consume::All),
        Ok(false) => Ok(Consume::Only(Vec::new())),
        Err(_) => text
            .split(',')
            .map(name)
            .collect::<Result<_, _>>()
            .map(Consume::Only),
    });
    Some(super::DurableSettings {
        url: Secret(url?),
        namespace: namespace.unwrap_or_else(|| "default".into()),
        lease: lease.unwrap_or(DEFAULT_LEASE),
        consume: consume.unwrap_or(Consume::All),
    })
}
