//! Finds settings that were meant for us but sit outside our tables, where they would be ignored.
//!
//! The rest of the file is the application's, so each rule here asks for good evidence.

use async_calendar::words;

use super::schema::{self, EXECUTORS, JOBS, Schema, TABLES};
use super::tree::{Node, Value, fold, join, same_name, spelled};
use super::{Problem, Problems, advice};

/// Keys of ours, and of Spring's, that an application may well use for something else.
const COMMON_KEYS: &[&str] = &[
    "enabled",
    "zone",
    "timeZone",
    "executor",
    "scheduler",
    "timeout",
    "retry",
    "jitter",
    "overlap",
    "cluster",
    "runtime",
    "url",
    "growth",
    "size",
    "poolSize",
    "threads",
    "maxThreads",
    "concurrencyLimit",
    "capacity",
    "queueSize",
    "workQueue",
    "prefix",
    "namePrefix",
];

/// Words that are near one of our tables and yet no typing slip.
const ORDINARY_WORDS: &[&str] = &[
    "schedule",
    "schedules",
    "scheduled",
    "clusters",
    "clutter",
    "preload",
];

pub(super) fn check(root: &Node, problems: &mut Problems) {
    for (name, node) in root
        .entries()
        .filter(|(name, _)| schema::table(name).is_none())
    {
        let problem = match node.value {
            Value::Scalar(..) => loose_key(name, node),
            _ => near_miss(name, node),
        };
        if let Some(problem) = problem {
            problems.push(problem);
        }
    }
    for (table, executor) in [("execution", "default"), ("scheduling", "scheduler")] {
        let path = format!("spring.task.{table}");
        if let Some(node) = root.find(&path) {
            let problem = Problem::at(
                &node.place,
                format!("[{path}] is Spring's table, and is not read"),
            );
            problems.push(problem.fix(advice::for_spring_table(node, executor)));
        }
    }
    let path = "spring.lifecycle.timeout-per-shutdown-phase";
    if let Some(node) = root.find(path) {
        let problem = Problem::at(
            &node.place,
            format!("`{path}` is Spring's key, and is not read"),
        );
        problems.push(problem.fix("write `timeout` in [shutdown]"));
    }
}

/// One of our keys at the top level.
fn loose_key(name: &str, node: &Node) -> Option<Problem> {
    let (key, header) = match schema::run_together(name) {
        Some((table, "", key)) => (key, table.header()),
        Some((table, entry, key)) => (key, format!("[{}]", join(table.name, entry))),
        None if spelled(name, COMMON_KEYS).is_some() => return None,
        None => [&EXECUTORS, &JOBS].into_iter().find_map(|table| {
            let key = table.key(name).or_else(|| advice::renamed(table, name))?;
            Some((key, table.header()))
        })?,
    };
    let problem = Problem::at(
        &node.place,
        format!("`{}` has no effect at the top level", join("", name)),
    );
    Some(problem.fix(format!(
        "set `{key}` in {header}; if the key is the application's own, move it into a table"
    )))
}

/// The table of ours that a top-level table was meant to be.
pub(super) fn intended(name: &str, node: &Node) -> Option<&'static Schema> {
    let ours = schema::table(words::closest(name, TABLES.iter().map(|table| table.name))?)?;
    (is_slip(name, ours, node) || holds_our_keys(name, ours, node)).then_some(ours)
}

fn near_miss(name: &str, node: &Node) -> Option<Problem> {
    let ours = intended(name, node)?;
    let entry = node
        .entries()
        .find(|(_, entry)| ours.named && entry.table().is_some());
    let (written, meant) = match entry {
        Some((entry, _)) => (
            join(&join("", name), entry),
            format!("[{}]", join(ours.name, entry)),
        ),
        None => (join("", name), ours.header()),
    };
    let problem = Problem::at(&node.place, format!("unknown table [{written}]"));
    Some(problem.fix(format!(
        "did you mean {meant}? If the table is the application's own, give it a name less like that"
    )))
}

/// Whether the name alone gives the mistake away.
fn is_slip(name: &str, ours: &Schema, node: &Node) -> bool {
    if same_name(name, "job") {
        return node.entries().any(|(_, entry)| entry.table().is_some());
    }
    ours.name != JOBS.name
        && one_edit_apart(&fold(name), ours.name)
        && spelled(name, ORDINARY_WORDS).is_none()
}

/// `[relay]` and `[record]` are two from `[reload]`.
fn one_edit_apart(a: &str, b: &str) -> bool {
    words::edits(a, b) <= 1
}

/// Whether the table holds keys, and only such as `ours` would take.
fn holds_our_keys(name: &str, ours: &Schema, node: &Node) -> bool {
    let keys: Vec<_> = if ours.named {
        node.entries()
            .flat_map(|(_, entry)| entry.entries())
            .collect()
    } else {
        node.entries().collect()
    };
    // `[mobs.orc] enabled = true` is one letter from a job, and `[upload]` two from `[reload]`.
    let folded = fold(name);
    let distinctive = keys
        .iter()
        .any(|(key, _)| spelled(key, COMMON_KEYS).is_none());
    let telling =
        folded.starts_with(&ours.name[..1]) || (distinctive && one_edit_apart(&folded, ours.name));
    telling && !keys.is_empty() && keys.iter().all(|(key, _)| ours.key(key).is_some())
}
