//! What to write in place of a key that we do not know, Spring's names included.

use async_calendar::words;

use super::schema::{EXECUTORS, SCHEDULER, Schema, TABLES};
use super::tree::{Node, same_name, spelled};

/// Names from Spring, the JDK and ShedLock, each list with the table it may turn up in and our key.
const RENAMED: &[(&[&str], &str, &str)] = &[
    (
        &[
            "corePoolSize",
            "poolSize",
            "size",
            "threads",
            "concurrencyLimit",
        ],
        "executors",
        "core_size",
    ),
    (
        &["maxPoolSize", "maximumPoolSize", "maxThreads"],
        "executors",
        "max_size",
    ),
    (
        &["queueSize", "workQueue", "capacity"],
        "executors",
        "queue_capacity",
    ),
    (
        &["keepAliveSeconds", "keepAliveTime"],
        "executors",
        "keep_alive",
    ),
    (
        &[
            "rejectedExecutionHandler",
            "rejectionPolicy",
            "rejectedPolicy",
        ],
        "executors",
        "rejection",
    ),
    (
        &["waitForTasksToCompleteOnShutdown", "awaitTermination"],
        "executors",
        "wait_for_tasks_on_shutdown",
    ),
    (
        &["threadPrefix", "namePrefix", "prefix"],
        "executors",
        "thread_name_prefix",
    ),
    (&["fixedRateString"], "jobs", "fixed_rate"),
    (&["fixedDelayString"], "jobs", "fixed_delay"),
    (&["initialDelayString"], "jobs", "initial_delay"),
    (&["scheduler"], "jobs", "executor"),
    (&["timeZone"], "jobs", "zone"),
    (&["timeZone"], "scheduler", "zone"),
    (&["maxAttempts"], "retry", "attempts"),
    (&["delay"], "retry", "backoff"),
    (&["lockAtMostFor"], "cluster", "lease"),
];

/// Spring's names for `[shutdown] timeout`.
const SHUTDOWN_TIMEOUT: &[&str] = &[
    "awaitTerminationSeconds",
    "awaitTerminationMillis",
    "awaitTerminationPeriod",
    "timeoutPerShutdownPhase",
];

/// Spring's settings that need more than a new name.
const EXPLAINED: &[(&str, &str)] = &[
    (
        "timeUnit",
        "give each duration its unit instead, as in \"30s\"",
    ),
    (
        "maxRetries",
        "write `attempts`, which counts the first try too",
    ),
    (
        "prestartAllCoreThreads",
        "remove it: threads start on demand",
    ),
    (
        "acceptTasksAfterContextClose",
        "remove it: while the app drains, it accepts the calls of its own tasks",
    ),
];

/// Our key for one that Spring names differently.
pub(super) fn renamed(table: &Schema, written: &str) -> Option<&'static str> {
    let row = RENAMED
        .iter()
        .find(|(names, home, _)| *home == table.name && spelled(written, names).is_some());
    row.map(|(.., ours)| *ours)
}

/// The key of `table` that `written` spells, stands for or misspells.
pub(super) fn meant(table: &Schema, written: &str) -> Option<&'static str> {
    table
        .key(written)
        .or_else(|| renamed(table, written))
        .or_else(|| words::closest(written, table.keys.iter().copied()))
}

/// The fix for `written`, which is not a key of `table`.
pub(super) fn for_key(table: &Schema, written: &str, node: &Node) -> String {
    if let Some(ours) = renamed(table, written) {
        let unit = if ours == "keep_alive" {
            ", and takes a unit: keep_alive = \"60s\""
        } else {
            ""
        };
        return format!("here it is called `{ours}`{unit}");
    }
    if spelled(written, SHUTDOWN_TIMEOUT).is_some() {
        return "here it is `timeout` in [shutdown], and takes a unit: timeout = \"60s\"".into();
    }
    if let Some((_, fix)) = EXPLAINED.iter().find(|(name, _)| same_name(name, written)) {
        return (*fix).into();
    }
    if same_name(written, "pool") && node.table().is_some() && table.name == EXECUTORS.name {
        return "drop `pool`: its keys go straight in the executor's table".into();
    }
    let of_pools = EXECUTORS
        .key(written)
        .or_else(|| renamed(&EXECUTORS, written));
    if table.name == SCHEDULER.name && (of_pools.is_some() || same_name(written, "pool")) {
        return format!(
            "jobs run on an executor: set `{}` in [executors.scheduler]",
            of_pools.unwrap_or("core_size")
        );
    }
    let homes: Vec<_> = TABLES
        .iter()
        .filter(|home| home.key(written).is_some())
        .map(|home| home.header())
        .collect();
    match meant(table, written) {
        _ if !homes.is_empty() => format!("it belongs in {}", homes.join(" or ")),
        Some(key) => format!("did you mean `{key}`?"),
        None => format!("the keys are {}", table.keys.join(", ")),
    }
}

/// How to write one of Spring Boot's `spring.task` tables for our executor `name`.
pub(super) fn for_spring_table(node: &Node, name: &str) -> String {
    let mut ours = Vec::new();
    let groups = node.entries().flat_map(|(_, group)| group.entries());
    let mut timeout = "";
    for (key, _) in node.entries().chain(groups) {
        if let Some(key) = EXECUTORS.key(key).or_else(|| renamed(&EXECUTORS, key)) {
            ours.push(format!("`{key}`"));
        } else if spelled(key, SHUTDOWN_TIMEOUT).is_some() {
            timeout = ", and `timeout` in [shutdown]";
        }
    }
    let keys = if ours.is_empty() {
        String::new()
    } else {
        format!(" with {}", ours.join(", "))
    };
    format!("write [executors.{name}]{keys}{timeout}")
}
