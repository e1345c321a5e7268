//! The configuration as a tree in which every value knows its place.
//!
//! Nothing here is `Debug`: any value may be a secret.

use std::collections::BTreeMap;

pub(super) use async_calendar::words::fold_name as fold;
pub(crate) use async_calendar::words::same_name;

use super::problem::{Place, Problem, Problems};

/// The deepest nesting of tables and arrays, which bounds every recursion over the tree.
pub(super) const MAX_DEPTH: usize = 64;

/// The member of `names` that `written` spells.
pub(super) fn spelled<'a>(written: &str, names: &[&'a str]) -> Option<&'a str> {
    let folded = fold(written);
    names.iter().copied().find(|name| fold(name) == folded)
}

/// The path of `key` inside `table`, as TOML writes it.
pub(super) fn join(table: &str, key: &str) -> String {
    let bare = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let dot = if table.is_empty() { "" } else { "." };
    if !key.is_empty() && key.chars().all(bare) {
        format!("{table}{dot}{key}")
    } else {
        format!("{table}{dot}{key:?}")
    }
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) place: Place,
    pub(super) value: Value,
}

#[derive(Clone)]
pub(super) enum Value {
    /// Kept as text, so that the reader's type decides what `"8"` and `007` mean.
    Scalar(Kind, String),
    Array(Vec<Node>),
    Table(Table),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    String,
    Integer,
    Float,
    Boolean,
    Datetime,
    /// A variable's text.
    Untyped,
}

impl Node {
    pub(super) fn scalar(kind: Kind, text: &str, place: &Place) -> Self {
        let (place, value) = (place.clone(), Value::Scalar(kind, text.to_owned()));
        Self { place, value }
    }

    /// Tables merge, and any other value is replaced.
    pub(super) fn overlay(&mut self, Self { place, value }: Self) {
        match (&mut self.value, value) {
            (Value::Table(lower), Value::Table(upper)) => lower.overlay(upper),
            (_, value) => *self = Self { place, value },
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(_, text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn table(&self) -> Option<&Table> {
        match &self.value {
            Value::Table(table) => Some(table),
            _ => None,
        }
    }

    /// The entries of a table; nothing for any other value.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.table().into_iter().flat_map(Table::iter)
    }

    /// A table's key in any spelling, or an array's index.
    pub(super) fn child(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Table(table) => table.get(key),
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            Value::Scalar(..) => None,
        }
    }

    /// Follows `a.b.c`. A key that itself holds dots is found with or without quotes.
    pub(super) fn find(&self, path: &str) -> Option<&Node> {
        if path.is_empty() {
            return Some(self);
        }
        if let Some((key, rest)) = path.strip_prefix('"').and_then(|path| path.split_once('"')) {
            return self
                .child(key)?
                .find(rest.strip_prefix('.').unwrap_or(rest));
        }
        path.match_indices('.')
            .find_map(|(dot, _)| self.child(&path[..dot])?.find(&path[dot + 1..]))
            .or_else(|| self.child(path))
    }

    /// What sort of value this is, for a message that must not show the value.
    pub(super) fn sort(&self) -> &'static str {
        match self.value {
            Value::Scalar(Kind::String | Kind::Untyped, _) => "a string",
            Value::Scalar(Kind::Integer, _) => "an integer",
            Value::Scalar(Kind::Float, _) => "a float",
            Value::Scalar(Kind::Boolean, _) => "a boolean",
            Value::Scalar(Kind::Datetime, _) => "a date or time",
            Value::Array(_) => "an array",
            Value::Table(_) => "a table",
        }
    }
}

/// Keys are filed under their fold, and then as written: the application's own maps may hold both
/// `Alice` and `alice`.
#[derive(Clone, Default)]
pub(super) struct Table(BTreeMap<(String, String), Node>);

impl Table {
    pub(super) fn insert(&mut self, key: &str, node: Node) {
        self.0.insert((fold(key), key.to_owned()), node);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.0.iter().map(|((_, key), node)| (key.as_str(), node))
    }

    /// The spellings of `key` that this table holds.
    pub(super) fn spellings(&self, key: &str) -> impl Iterator<Item = &str> {
        let folded = fold(key);
        self.0
            .range((folded.clone(), String::new())..)
            .take_while(move |((other, _), _)| *other == folded)
            .map(|((_, written), _)| written.as_str())
    }

    /// The entry that `key` means: the one written the same, else its only other spelling.
    fn locate(&self, key: &str) -> Option<(String, String)> {
        let exact = (fold(key), key.to_owned());
        if self.0.contains_key(&exact) {
            return Some(exact);
        }
        let mut spellings = self.spellings(key);
        let only = spellings.next()?;
        spellings
            .next()
            .is_none()
            .then(|| (exact.0, only.to_owned()))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Node> {
        self.0.get(&self.locate(key)?)
    }

    pub(super) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let found = self.locate(key)?;
        self.0.get_mut(&found)
    }

    /// Refuses a second spelling of the `chosen` keys or of any below them, as neither is the obvious
    /// winner, and leaves one.
    pub(super) fn unify(
        self,
        path: &str,
        chosen: &dyn Fn(&str) -> bool,
        problems: &mut Problems,
    ) -> Self {
        let mut entries = Vec::from_iter(self.0);
        entries.sort_by(|(_, a), (_, b)| a.place.cmp(&b.place));
        let mut unified = Self::default();
        for ((_, key), mut node) in entries {
            let (path, is_chosen) = (join(path, &key), chosen(&key));
            if is_chosen && let Value::Table(inner) = node.value {
                node.value = Value::Table(inner.unify(&path, &|_| true, problems));
            }
            let Some(first) = unified.locate(&key).filter(|_| is_chosen) else {
                unified.insert(&key, node);
                continue;
            };
            let (name, place) = (&first.1, &unified.0[&first].place);
            let message =
                format!("`{path}` is another spelling of `{name}`, which is set at {place}");
            problems.push(Problem::at(&node.place, message).fix("keep one of the two"));
            unified.0.entry(first).and_modify(|it| it.overlay(node));
        }
        unified
    }

    /// Lays a later file over this one.
    pub(super) fn overlay(&mut self, upper: Table) {
        // Where the upper layer tells two spellings apart, only an exact match is the same key.
        let alone: Vec<bool> = upper
            .iter()
            .map(|(key, _)| upper.spellings(key).nth(1).is_none())
            .collect();
        for ((id, node), alone) in upper.0.into_iter().zip(alone) {
            let lower = if alone {
                self.get_mut(&id.1)
            } else {
                self.0.get_mut(&id)
            };
            match lower {
                Some(lower) => lower.overlay(node),
                None => drop(self.0.insert(id, node)),
            }
        }
    }
}
