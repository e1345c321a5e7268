//! Finds settings that were meant for us but sit outside our tables, where they would be ignored.
//!
//! The rest of the file is the application's, so each rule here asks for good evidence.

use async_calendar::words::{closest, edits, fold};

use super::advice;
use super::problem::{Problem, Problems};
use super::schema::{self, EXECUTORS, JOBS, Schema, TABLES};
use super::tree::{Node, join, spelled};

/// Keys of ours, and of Spring's, that an application may well use for something else.
const COMMON_KEYS: &[&str] = &[
    "enabled",
    "zone",
    "timeZone",
    "executor",
    "timeout",
    "retry",
    "jitter",
    "overlap",
    "runtime",
    "growth",
    "poolSize",
    "concurrencyLimit",
];

/// Words that are one edit from one of our tables and yet no typing slip.
const ORDINARY_WORDS: &[&str] = &[
    "schedule",
    "schedules",
    "scheduled",
    "clusters",
    "clutter",
    "preload",
];

/// Spring Boot's settings, and where they go here.
const SPRING: [(&str, &str); 3] = [
    ("spring.task.execution", "[executors.default]"),
    ("spring.task.scheduling", "[executors.scheduler]"),
    ("spring.lifecycle.timeout-per-shutdown-phase", "[shutdown]"),
];

pub(super) fn check(root: &Node, problems: &mut Problems) {
    let others = root.entries().filter(|it| schema::table(it.0).is_none());
    problems.extend(others.filter_map(|(name, node)| match node.text() {
        Some(_) => loose_key(name, node),
        None => near_miss(name, node),
    }));
    problems.extend(SPRING.into_iter().filter_map(|(path, home)| {
        let message = format!("`{path}` is Spring's, and is not read");
        let node = root.find(path)?;
        let fix = match executor_keys("", node).join(", ") {
            keys if keys.is_empty() => format!("set it in {home}"),
            keys => format!("write {home} with {keys}"),
        };
        Some(Problem::at(&node.place, message).fix(fix))
    }));
}

/// Our names for the keys in one of Spring's tables, where `pool.size` is `poolSize`.
fn executor_keys(group: &str, node: &Node) -> Vec<String> {
    let known = |name: &str| advice::known(&EXECUTORS, name);
    let keys = |(name, child)| match known(name).or(known(&format!("{group}-{name}"))) {
        Some(key) => vec![format!("`{key}`")],
        None => executor_keys(name, child),
    };
    node.entries().flat_map(keys).collect()
}

/// One of our keys at the top level.
fn loose_key(name: &str, node: &Node) -> Option<Problem> {
    let (table, entry, key) = schema::run_together(name).or_else(|| {
        let in_table = |table| Some((table, "NAME", advice::known(table, name)?));
        let found = in_table(&EXECUTORS).or_else(|| in_table(&JOBS));
        found.filter(|_| spelled(name, COMMON_KEYS).is_none())
    })?;
    let message = format!("`{}` has no effect at the top level", join("", name));
    Some(Problem::at(&node.place, message).fix(format!(
        "set `{key}` in {}; if the key is the application's own, move it into a table",
        table.header_of(entry)
    )))
}

/// A table whose name is close to one of ours: a slip, or another word over nothing but our keys.
fn near_miss(name: &str, node: &Node) -> Option<Problem> {
    let ours = schema::table(closest(name, TABLES.iter().map(|table| table.name))?)?;
    let entry = node.entries().find(|(_, entry)| entry.table().is_some());
    let (word, is_ordinary) = (fold(name), spelled(name, ORDINARY_WORDS).is_some());
    let is_slip = match ours.name {
        // Many words are one edit from so short a name.
        "jobs" => word == "job" && entry.is_some(),
        ours => edits(&word, ours) <= 1 && !is_ordinary,
    };
    let resembles = is_ordinary || word.starts_with(&ours.name[..1]);
    (is_slip || (resembles && holds_only_keys_of(ours, node))).then(|| {
        let meant = ours.header_of(entry.map_or("NAME", |(entry, _)| entry));
        Problem::at(&node.place, format!("unknown table [{}]", join("", name))).fix(format!(
            "did you mean {meant}? If the table is the application's own, give it a name less like that"
        ))
    })
}

fn holds_only_keys_of(ours: &Schema, node: &Node) -> bool {
    let keys: Vec<_> = match ours.named {
        true => node.entries().flat_map(|(_, it)| it.entries()).collect(),
        false => node.entries().collect(),
    };
    !keys.is_empty() && keys.iter().all(|(key, _)| ours.key(key).is_some())
}
