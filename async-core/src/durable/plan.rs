//! Checks `[durable]` and the durable functions at start-up.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use async_calendar::words::{closest, same_name};

use super::invoke::Invoker;
use crate::config::{Config, Consume, Place, Problem, Problems, Settings};
use crate::inject::Values;
use crate::registry::TaskFn;
use crate::store::calls::Database;
use crate::store::{fault_in_lease, fault_in_name};
use crate::task::short_name;

/// Nothing can take a call from a test app, so its leases need not follow the virtual clock.
const NO_END: Duration = Duration::from_secs(1000 * 365 * 24 * 3600);

/// A durable function.
#[derive(Clone, Copy)]
pub(super) struct Function {
    pub(super) task: &'static TaskFn,
    pub(super) invoker: &'static Invoker,
}

pub(crate) struct Plan {
    pub(super) database: Database,
    pub(super) lease: Duration,
    pub(super) consume: Consume,
    /// By each name that their calls may be stored under.
    pub(super) functions: BTreeMap<&'static str, Function>,
    /// Of `url`.
    pub(super) place: Option<Place>,
}

impl Plan {
    /// `None` for an app with neither durable functions nor the table. A test app has a store in
    /// memory, whatever the table says.
    pub(crate) fn check(
        config: &Config,
        settings: &Settings,
        values: &Values,
        executors: &[&str],
        is_test: bool,
        problems: &mut Problems,
    ) -> Option<Self> {
        let functions = functions(values, is_test, problems);
        let (table, place) = (settings.durable.as_ref(), config.place(&["durable", "url"]));
        let consume = table.map_or(Consume::All, |table| table.consume.clone());
        if is_test {
            return (!functions.is_empty()).then(|| Self {
                database: Database::in_memory(),
                lease: NO_END,
                consume,
                functions,
                place: None,
            });
        }
        let Some(table) = table else {
            let first = functions.values().next()?;
            if config.is_whole() && config.place(&["durable"]).is_none() {
                let fix = r#"add a [durable] table with url = "sqlite:calls.db", or "postgres://…" for several machines"#;
                let message = "it is durable, but nothing says where its calls are kept";
                problems.push(Problem::at(&Place::task(first.task), message).fix(fix));
            }
            return None;
        };
        let mut refuse = |key, reason: &str| {
            let message = format!("`{key}` in [durable] cannot be used: {reason}");
            problems.push(Problem::new(config.place(&["durable", key]), message));
        };
        fault_in_name(&table.namespace).inspect(|fault| refuse("namespace", fault));
        fault_in_lease(table.lease).inspect(|fault| refuse("lease", fault));
        if let Consume::Only(names) = &consume {
            for name in names
                .iter()
                .filter(|name| !executors.iter().any(|it| same_name(it, name)))
            {
                let meant = closest(name, executors.iter().copied());
                let fix = meant
                    .map(|it| format!("; did you mean `{it}`?"))
                    .unwrap_or_default();
                refuse("consume", &format!("there is no executor `{name}`{fix}"));
            }
        }
        let database = Database::open(table.url.expose(), &table.namespace);
        Some(Self {
            database: database
                .map_err(|fault| refuse("url", &fault.to_string()))
                .ok()?,
            lease: table.lease,
            consume,
            functions,
            place,
        })
    }
}

fn functions(
    values: &Values,
    may_lack: bool,
    problems: &mut Problems,
) -> BTreeMap<&'static str, Function> {
    let name = |it: &Invoker| match (it.name, it.owner) {
        (Some(name), _) => name.into(),
        (None, Some(owner)) => short_name(&format!("{}::{}", owner(), it.function)),
        (None, None) => it.function.into(),
    };
    let invokers = BTreeMap::from_iter(inventory::iter::<Invoker>().map(|it| (name(it), it)));
    let mut tasks = Vec::from_iter(TaskFn::all().filter(|task| task.is_durable));
    tasks.sort_by_key(|task| (task.file(), task.line()));
    let mut functions = BTreeMap::new();
    for task in tasks {
        let mut refuse = |message: String| problems.push(Problem::at(&Place::task(task), message));
        let Some(&invoker) = invokers.get(&**task.name()) else {
            refuse(
                r#"its calls have no name to be stored under; give it one with `name = "…"`"#
                    .into(),
            );
            continue;
        };
        for missing in invoker.needs.iter().filter_map(|need| need(values).err()) {
            if !may_lack {
                refuse(format!(
                    "a durable method runs on the managed instance, and {missing}"
                ));
            }
        }
        for name in std::iter::once(&**task.name()).chain(invoker.aliases.iter().copied()) {
            match (fault_in_name(name), functions.entry(name)) {
                (Some(fault), _) => refuse(fault),
                (None, Entry::Vacant(entry)) => _ = entry.insert(Function { task, invoker }),
                (None, Entry::Occupied(other)) if other.get().task.id() == task.id() => {}
                (None, Entry::Occupied(other)) => {
                    let other = other.get().task;
                    let (file, line) = (other.file(), other.line());
                    refuse(format!(
                        "its calls would be stored as `{name}`, as are those of the function at {file}:{line}; \
                         give one of them another with `name = \"…\"`"
                    ));
                    break;
                }
            }
        }
    }
    functions
}
