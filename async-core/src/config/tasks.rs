//! Finds the function that each `[tasks.NAME]` is for.
//!
//! An application may have a `[tasks]` table of its own. So a table in it is ours only if it is named
//! after a task, or holds nothing but our keys.

use std::collections::BTreeMap;

use async_calendar::job::Options;
use async_calendar::words::closest;

use super::advice;
use super::problem::{Problem, Problems};
use super::schema::TASKS;
use super::settings::TaskSettings;
use super::tree::{Node, join};
use crate::registry::{TaskFn, TaskId};

/// `options` reads the table that has this path.
pub(super) fn read(
    root: &Node,
    problems: &mut Problems,
    options: impl Fn(String, &Node, &mut Problems) -> Option<Options>,
) -> BTreeMap<TaskId, TaskSettings> {
    let entries = |table| root.child(table).into_iter().flat_map(Node::entries);
    let names_task = |name| !TaskFn::named(name).is_empty();
    for (name, node) in
        entries("task").filter(|(name, node)| names_task(name) && has_only_our_keys(node))
    {
        let problem = Problem::at(
            &node.place,
            format!("unknown table [{}]", join("task", name)),
        );
        problems.push(problem.fix(format!("did you mean {}?", TASKS.header_of(name))));
    }

    let mut tasks = BTreeMap::<_, TaskSettings>::new();
    for (name, node) in entries(TASKS.name) {
        let is_table = node
            .text()
            .map_or(node.table().is_some(), |it| it.trim().starts_with('{'));
        if !(is_table && names_task(name) || has_only_our_keys(node)) {
            continue;
        }
        let header = TASKS.header_of(name);
        let Some(options) = options(join(TASKS.name, name), node, problems) else {
            continue;
        };
        let (place, message, fix) = match TaskFn::named(name) {
            [] => (
                node,
                format!("{header} configures a task that does not exist"),
                unknown_fix(name),
            ),
            [task] if options.retry.is_some() && task.retry_policy().is_none() => (
                node.child("retry").unwrap_or(node),
                format!(
                    "task `{}` is given `retry`, but its attribute has none, so it cannot be retried",
                    task.name()
                ),
                format!(
                    "add `retry(..)` to the attribute at {}:{}",
                    task.file(),
                    task.line()
                ),
            ),
            [task] => {
                let name = name.to_owned();
                let Some(other) = tasks.insert(task.id(), TaskSettings { name, options }) else {
                    continue;
                };
                let message = format!(
                    "{header} and {} configure one task",
                    TASKS.header_of(&other.name)
                );
                (node, message, "keep one of the two".to_owned())
            }
            several => {
                let mut paths =
                    Vec::from_iter(several.iter().map(|task| TASKS.header_of(task.path())));
                paths.sort_unstable();
                (
                    node,
                    format!("{header} could mean any of {} tasks", paths.len()),
                    format!("write {}", paths.join(" or ")),
                )
            }
        };
        problems.push(Problem::at(&place.place, message).fix(fix));
    }
    tasks
}

/// Misspelt ones count, and so do those of `[tasks.Type.method]`.
fn has_only_our_keys(node: &Node) -> bool {
    let is_ours = |(key, value)| advice::meant(&TASKS, key).is_some() || has_only_our_keys(value);
    node.entries().next().is_some() && node.entries().all(is_ours)
}

fn unknown_fix(name: &str) -> String {
    let names = || TaskFn::all().map(|task| &**task.name());
    let is_owner_or_method = |known: &&str| known.split("::").any(|part| part == name);
    match names().find(is_owner_or_method).or_else(|| closest(name, names())) {
        Some(meant) => format!("did you mean {}?", TASKS.header_of(meant)),
        None => "name it `function` or \"Type::method\"; if the table is the application's own, move it out of [tasks]".into(),
    }
}
