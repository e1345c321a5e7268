//! The environment, and its `APP__TABLE__KEY` layer.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::file;
use super::problem::{Place, Problem, Problems};
use super::schema::{self, JOBS, RETRY, TASKS};
use super::tree::{Kind, MAX_DEPTH, Node, Table, Value, fold, same_name};
use crate::registry::TaskFn;

/// Where variables come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Environment {
    Process,
    /// No variables, as in a test app.
    None,
}

/// The variables whose names start with `APP_`.
#[derive(PartialEq)]
pub(super) struct Variables(BTreeMap<String, OsString>);

impl Variables {
    pub(super) fn of(environment: Environment) -> Self {
        Self(match environment {
            Environment::None => BTreeMap::new(),
            Environment::Process => std::env::vars_os()
                .map(|(name, value)| (name.to_string_lossy().into_owned(), value))
                .filter(|(name, _)| name.starts_with("APP_"))
                .collect(),
        })
    }

    /// An empty variable counts as unset, which is how container files pass on a missing one.
    pub(super) fn get(&self, name: &str) -> Option<&OsString> {
        self.0.get(name).filter(|value| !value.is_empty())
    }

    /// Sets the key that each `APP__` variable names.
    pub(super) fn lay_over(&self, root: &mut Node, problems: &mut Problems) {
        let mut seen = BTreeMap::new();
        for (name, value) in &self.0 {
            let place = Place::Variable(name.as_str().into());
            let Some(rest) = name.strip_prefix("APP__") else {
                if let Some(meant) = missing_underscores(name) {
                    let message = "the parts of a setting's name are joined by two underscores";
                    problems.push(Problem::at(&place, message).fix(format!("name it {meant}")));
                }
                continue;
            };
            let result = path(rest).and_then(|path| {
                let folded: Vec<_> = path.iter().map(|key| fold(key)).collect();
                if let Some(other) = seen.insert(folded, name) {
                    return Err(format!(
                        "{other} is another spelling of the same key; keep one of the two"
                    ));
                }
                let text = value.to_str().ok_or("the value is not UTF-8 text")?;
                set(root, &path, text, &place)
            });
            if let Err(message) = result {
                problems.push(Problem::at(&place, message));
            }
        }
    }
}

/// The keys in a variable's name, after `APP__`.
fn path(name: &str) -> Result<Vec<String>, String> {
    let mut path: Vec<_> = name.split("__").map(str::to_lowercase).collect();
    if path.iter().any(String::is_empty) {
        return Err("the name has an empty part; write it as APP__TABLE__KEY".into());
    }
    if path.len() > MAX_DEPTH {
        return Err(format!(
            "the name has more parts than the limit of {MAX_DEPTH}"
        ));
    }
    // In APP__JOBS__REPORT__SEND__CRON, all between the table and the key is the job `Report::send`.
    if let [table, _, .., parent, key] = &path[..] {
        let in_retry =
            same_name(parent, "retry") && (JOBS.key(key).is_none() || RETRY.key(key).is_some());
        let end = path.len() - if in_retry { 2 } else { 1 };
        let name = path[1..end].join("::");
        if same_name(table, JOBS.name)
            || (same_name(table, TASKS.name) && !TaskFn::named(&name).is_empty())
        {
            path.splice(1..end, [name]);
        }
    }
    Ok(path)
}

fn set(node: &mut Node, path: &[String], text: &str, place: &Place) -> Result<(), String> {
    let Some((key, rest)) = path.split_first() else {
        return replace(node, text, place);
    };
    let below = &node.place;
    match &mut node.value {
        Value::Table(table) => {
            if table.spellings(key).next().is_none() {
                // What the files lack is added empty, and then set like the rest.
                let mut child = Node::scalar(Kind::Untyped, "", place);
                if !rest.is_empty() {
                    child.value = Value::Table(Table::default());
                }
                table.insert(key, child);
            }
            let child = table.get_mut(key).ok_or_else(|| {
                format!("`{key}` could mean any of several keys that differ only in spelling; rename one")
            })?;
            set(child, rest, text, place)
        }
        Value::Array(items) => match key.parse::<usize>() {
            Ok(index) if index < items.len() => set(&mut items[index], rest, text, place),
            _ => Err(format!(
                "`{key}` is not an index of the array at {below}, whose length is {}; count from 0, or set the whole array",
                items.len()
            )),
        },
        Value::Scalar(..) => Err(format!(
            "`{key}` cannot be set inside the single value from {below}"
        )),
    }
}

fn replace(node: &mut Node, text: &str, place: &Place) -> Result<(), String> {
    let refusal = |fix| {
        format!(
            "the value cannot replace {} ({}); {fix}",
            node.sort(),
            node.place
        )
    };
    let upper = match &node.value {
        // A string stays one, also for a reader that takes whatever type it finds.
        Value::Scalar(Kind::String, _) => Ok(Node::scalar(Kind::String, text, place)),
        Value::Scalar(..) => Ok(Node::scalar(Kind::Untyped, text, place)),
        Value::Array(_) => list(text, place).ok_or(r#"write a,b or ["a", "b"]"#),
        Value::Table(_) => {
            inline_table(text, place).ok_or("name one of its keys after two more underscores")
        }
    };
    let upper = upper.map_err(refusal)?;
    node.overlay(upper);
    Ok(())
}

/// What `parse` makes of `node`, if that is a variable's text; otherwise `node`.
pub(super) fn expand(node: Node, parse: fn(&str, &Place) -> Option<Node>) -> Node {
    match &node.value {
        Value::Scalar(Kind::Untyped, text) => parse(text, &node.place).unwrap_or(node),
        _ => node,
    }
}

/// A variable's text as an array: TOML's own form, or items between commas.
pub(super) fn list(text: &str, place: &Place) -> Option<Node> {
    // `[::1]:80` is an item.
    if text.trim_start().starts_with('[') && text.trim_end().ends_with(']') {
        return file::inline(text, place);
    }
    let items = text.split(',').map(str::trim).filter(|it| !it.is_empty());
    let items = items.map(|item| Node::scalar(Kind::Untyped, item, place));
    let (place, value) = (place.clone(), Value::Array(items.collect()));
    Some(Node { place, value })
}

/// The array that `APP__HOSTS__0`, `APP__HOSTS__1` and so on make, where no file has one.
pub(super) fn numbered(node: &Node) -> Option<Node> {
    let Place::Variable(_) = node.place else {
        return None;
    };
    let indices = 0..node.table()?.iter().count();
    let items = indices.map(|index| node.child(&index.to_string()).cloned());
    Some(Node {
        place: node.place.clone(),
        value: Value::Array(items.collect::<Option<_>>()?),
    })
}

/// A variable's text as a table: `{ attempts = 3 }`.
pub(super) fn inline_table(text: &str, place: &Place) -> Option<Node> {
    file::inline(text, place).filter(|node| node.table().is_some())
}

/// The name meant by one such as `APP_EXECUTORS_MAIL_CORE_SIZE`, which would be ignored.
///
/// `APP_SHUTDOWN_TIMEOUT` and its like may well be the application's own, so they are left alone.
fn missing_underscores(name: &str) -> Option<String> {
    let rest = name.strip_prefix("APP_")?;
    if let Some((table, _)) = rest.split_once("__") {
        return schema::table(table).map(|_| format!("APP__{rest}"));
    }
    let (table, executor, key) = schema::run_together(rest)?;
    (table.name == "executors").then(|| format!("APP__EXECUTORS__{executor}__{key}").to_uppercase())
}
