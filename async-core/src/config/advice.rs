//! What to write in place of a key that we do not know, Spring's names included.

use async_calendar::words::{closest, same_name};

use super::schema::{EXECUTORS, RETRY, SCHEDULER, Schema, TABLES};

/// Names from Spring and ShedLock, and our keys for them.
const RENAMED: &[(&str, &str)] = &[
    ("corePoolSize", "core_size"),
    ("poolSize", "core_size"),
    ("concurrencyLimit", "core_size"),
    ("maxPoolSize", "max_size"),
    ("maximumPoolSize", "max_size"),
    ("keepAliveSeconds", "keep_alive"),
    ("rejectedExecutionHandler", "rejection"),
    (
        "waitForTasksToCompleteOnShutdown",
        "wait_for_tasks_on_shutdown",
    ),
    ("fixedRateString", "fixed_rate"),
    ("fixedDelayString", "fixed_delay"),
    ("initialDelayString", "initial_delay"),
    ("timeZone", "zone"),
    ("maxAttempts", "attempts"),
    ("delay", "backoff"),
    ("maxDelay", "max_backoff"),
    ("lockAtMostFor", "lease"),
];

/// Spring's settings that need more than a new name.
const EXPLAINED: &[(&str, &str)] = &[
    ("keepAliveSeconds", r#"write `keep_alive`, as in "60s""#),
    ("awaitTerminationSeconds", "set `timeout` in [shutdown]"),
    ("timeUnit", r#"give each duration its unit, as in "30s""#),
    ("maxRetries", "write `attempts`, which counts the first try"),
    ("when", WHEN),
    ("predicate", WHEN),
    ("includes", WHEN),
    ("excludes", WHEN),
    ("pool", "drop `pool`: its keys go in [executors.NAME]"),
];

const WHEN: &str = "code picks the errors to retry: put `when = ..` in the attribute's `retry(..)`";

fn look_up(rows: &[(&str, &'static str)], written: &str) -> Option<&'static str> {
    let row = rows.iter().find(|(name, _)| same_name(name, written));
    row.map(|&(_, answer)| answer)
}

/// The key of `table` that `written` spells, under our name or Spring's.
pub(super) fn known(table: &Schema, written: &str) -> Option<&'static str> {
    table.key(look_up(RENAMED, written).unwrap_or(written))
}

/// The key of `table` that `written` stands for or misspells.
pub(super) fn meant(table: &Schema, written: &str) -> Option<&'static str> {
    known(table, written).or_else(|| closest(written, table.keys.iter().copied()))
}

/// The fix for `written`, which is not a key of `table`.
pub(super) fn for_key(table: &Schema, written: &str) -> String {
    let homes = TABLES.iter().filter(|home| home.key(written).is_some());
    let homes = Vec::from_iter(homes.map(|home| home.header()));
    let of_pools = known(&EXECUTORS, written).filter(|_| table.name == SCHEDULER.name);
    if let Some(key) = of_pools {
        format!("jobs run on an executor: set `{key}` in [executors.scheduler]")
    } else if let Some(fix) = look_up(EXPLAINED, written) {
        fix.into()
    } else if let Some(key) = known(table, written) {
        format!("here it is called `{key}`")
    } else if table.key("retry").and(RETRY.key(written)).is_some() {
        format!("it belongs inside `retry = {{ {written} = .. }}`")
    } else if !homes.is_empty() {
        format!("it belongs in {}", homes.join(" or "))
    } else if let Some(key) = meant(table, written) {
        format!("did you mean `{key}`?")
    } else {
        format!("the keys are {}", table.keys.join(", "))
    }
}
