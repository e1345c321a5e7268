//! The names of our tables and their keys.

use async_calendar::job::RetryKey;

use super::tree::{join, same_name, spelled};

const JOINTS: [char; 3] = ['_', '-', '.'];

/// One of our top-level tables.
pub(super) struct Schema {
    pub(super) name: &'static str,
    /// Whether the keys sit one level down, as in `[executors.NAME]`.
    pub(super) named: bool,
    pub(super) keys: &'static [&'static str],
}

pub(super) const EXECUTORS: Schema = Schema {
    name: "executors",
    named: true,
    keys: &[
        "core_size",
        "max_size",
        "growth",
        "queue_capacity",
        "keep_alive",
        "allow_core_thread_timeout",
        "thread_name_prefix",
        "stack_size",
        "async_threads",
        "runtime",
        "rejection",
        "rate_limit",
        "queue_timeout",
        "wait_for_tasks_on_shutdown",
    ],
};
pub(super) const JOBS: Schema = Schema {
    name: "jobs",
    named: true,
    keys: &[
        "enabled",
        "cron",
        "zone",
        "fixed_rate",
        "fixed_delay",
        "initial_delay",
        "executor",
        "timeout",
        "retry",
        "overlap",
        "misfire",
        "jitter",
        "cluster",
    ],
};
pub(super) const SCHEDULER: Schema = Schema {
    name: "scheduler",
    named: false,
    keys: &[
        "enabled", "zone", "executor", "timeout", "retry", "overlap", "misfire", "jitter",
    ],
};
pub(super) const SHUTDOWN: Schema = Schema {
    name: "shutdown",
    named: false,
    keys: &["timeout"],
};
pub(super) const RELOAD: Schema = Schema {
    name: "reload",
    named: false,
    keys: &["watch"],
};
pub(super) const CLUSTER: Schema = Schema {
    name: "cluster",
    named: false,
    keys: &["url", "namespace", "lease"],
};
#[cfg(feature = "durable")]
pub(super) const DURABLE: Schema = Schema {
    name: "durable",
    named: false,
    keys: &["url", "namespace", "lease", "consume"],
};
/// Not among [`TABLES`], since the application may have a part of it.
pub(super) const TASKS: Schema = Schema {
    name: "tasks",
    named: true,
    keys: &["executor", "timeout", "retry"],
};
/// Not a top-level table: the value of a `retry`.
pub(super) const RETRY: Schema = Schema {
    name: "retry",
    named: false,
    keys: &RetryKey::NAMES,
};

pub(super) const TABLES: [&Schema; 6 + cfg!(feature = "durable") as usize] = [
    &EXECUTORS,
    &JOBS,
    &SCHEDULER,
    &SHUTDOWN,
    &RELOAD,
    &CLUSTER,
    #[cfg(feature = "durable")]
    &DURABLE,
];

impl Schema {
    /// The key that `written` spells.
    pub(super) fn key(&self, written: &str) -> Option<&'static str> {
        spelled(written, self.keys)
    }

    /// Splits `mail_core_size` into a name and one of the keys.
    pub(super) fn split_key<'a>(&self, written: &'a str) -> Option<(&'a str, &'static str)> {
        // No key has more than five words.
        let mut joints = written.rmatch_indices(JOINTS).take(5);
        joints.find_map(|(at, _)| Some((&written[..at], self.key(&written[at + 1..])?)))
    }

    /// `[shutdown]` or `[executors.NAME]`.
    pub(super) fn header(&self) -> String {
        self.header_of("NAME")
    }

    pub(super) fn header_of(&self, entry: &str) -> String {
        match self.named {
            true => format!("[{}]", join(self.name, entry)),
            false => format!("[{}]", self.name),
        }
    }
}

/// The table of ours that `written` spells.
pub(super) fn table(written: &str) -> Option<&'static Schema> {
    TABLES
        .into_iter()
        .find(|table| same_name(table.name, written))
}

/// Splits a whole path written as one name, `executors_mail_core_size`, into table, name and key.
pub(super) fn run_together(written: &str) -> Option<(&'static Schema, &str, &'static str)> {
    let (first, rest) = written.split_once(JOINTS)?;
    let table = table(first)?;
    if !table.named {
        return Some((table, "", table.key(rest)?));
    }
    let (name, key) = table.split_key(rest)?;
    Some((table, name, key))
}
