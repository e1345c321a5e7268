//! Reads the keys of one of our tables, turning each mistake into one problem.

use async_calendar::Template;

use super::problem::{Problem, Problems};
use super::scalar::Parsed;
use super::schema::Schema;
use super::tree::{Node, Value, join};
use super::{Config, advice, variables};

pub(super) struct Section<'a> {
    config: &'a Config,
    schema: &'static Schema,
    path: String,
    node: Node,
    /// The keys that were misspelt, or had a bad value.
    faulty: Vec<&'static str>,
    problems: &'a mut Problems,
}

impl<'a> Section<'a> {
    /// Checks that `node` is a table and reports the keys that `schema` lacks.
    pub(super) fn open(
        config: &'a Config,
        schema: &'static Schema,
        path: String,
        node: &Node,
        problems: &'a mut Problems,
    ) -> Option<Self> {
        let node = as_table(node, &path, schema, problems)?;
        let mut faulty = Vec::new();
        for (key, value) in node.entries().filter(|(key, _)| schema.key(key).is_none()) {
            faulty.extend(advice::meant(schema, key));
            let message = format!("unknown key `{}` in [{path}]", join("", key));
            problems.push(Problem::at(&value.place, message).fix(advice::for_key(schema, key)));
        }
        Some(Self {
            config,
            schema,
            path,
            node,
            faulty,
            problems,
        })
    }

    /// The keys that the table may have.
    pub(super) fn keys(&self) -> &'static [&'static str] {
        self.schema.keys
    }

    /// The table under `key`.
    pub(super) fn section(&mut self, key: &str, schema: &'static Schema) -> Option<Section<'_>> {
        let node = self.node.child(key).filter(|it| it.text() != Some(""))?;
        let path = join(&self.path, key);
        Section::open(self.config, schema, path, node, self.problems)
    }

    /// The value of `key`, with its placeholders filled in. A bad one is a problem, and `None`. A
    /// blank one counts as unset, unless the key takes it.
    pub(super) fn get<T>(&mut self, key: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Option<T> {
        let config = self.config;
        self.read(key, |text| {
            let Some(filled) = fill(config, text)? else {
                return Ok(None);
            };
            match parse(&filled) {
                Ok(value) => Ok(Some(value)),
                Err(_) if filled.trim().is_empty() => Ok(None),
                Err(cause) => match Template::parse(text).map(|it| it.with_defaults()) {
                    Ok(written) if written == Some(filled) => Err(cause),
                    // The parser's message would quote a value of the application's.
                    Ok(_) => Err(format!(
                        "{text:?} does not give a value that this key takes"
                    )),
                    Err(error) => Err(error.to_string()),
                },
            }
        })
    }

    /// As [`get`](Self::get), but an array is read as its items between commas, and an empty one as `false`.
    #[cfg(feature = "durable")]
    pub(super) fn get_list<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Parsed<T>,
    ) -> Option<T> {
        let mut node = self.node.child(key)?.clone();
        if node
            .text()
            .is_some_and(|text| text.trim_start().starts_with('['))
        {
            node = variables::expand(node, variables::list);
        }
        if let Value::Array(items) = &node.value
            && let Some(items) = items.iter().map(Node::text).collect::<Option<Vec<_>>>()
            && let Value::Table(table) = &mut self.node.value
        {
            let text = if items.is_empty() {
                "false".into()
            } else {
                items.join(",")
            };
            *table.get_mut(key)? = Node::scalar(super::tree::Kind::String, &text, &node.place);
        }
        self.get(key, parse)
    }

    /// A URL that no message may show, with its placeholders filled in.
    pub(super) fn secret(&mut self, key: &str) -> Option<String> {
        const CAUSE: &str = "a placeholder in it is malformed, or names a key that is not set; \
                             if the `${` is part of a password, write `%24%7B`";
        let config = self.config;
        let url = self.read(key, |it| fill(config, it.trim()).map_err(|_| CAUSE.into()));
        url.filter(|url| !url.is_empty())
    }

    fn read<T>(&mut self, key: &str, parse: impl FnOnce(&str) -> Parsed<Option<T>>) -> Option<T> {
        debug_assert!(self.schema.keys.contains(&key));
        let node = self.node.child(key)?;
        let not_single = || format!("it takes a single value, not {}", node.sort());
        let read = node.text().ok_or_else(not_single).and_then(parse);
        read.unwrap_or_else(|cause| {
            self.faulty.extend(self.schema.key(key));
            let message = format!("bad `{}`: {cause}", join(&self.path, key));
            self.problems.push(Problem::at(&node.place, message));
            None
        })
    }

    /// Whether a problem that has been reported may be why `key` gave no value.
    pub(super) fn is_lost(&self, key: &str) -> bool {
        !self.config.is_whole() || self.faulty.contains(&key)
    }

    /// Reports that `key` gave no value, unless another problem already accounts for it.
    pub(super) fn lacks(&mut self, key: &str, fix: &str) {
        if !self.is_lost(key) {
            let problem = Problem::at(&self.node.place, format!("[{}] needs `{key}`", self.path));
            self.problems.push(problem.fix(fix));
        }
    }
}

/// `None` if a key is missing that an unread layer may hold.
fn fill(config: &Config, text: &str) -> Parsed<Option<String>> {
    match config.fill(text) {
        Ok(filled) => Ok(Some(filled)),
        Err(_) if !config.is_whole() => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

/// `node` if it is a table, or the inline table in a variable. Anything else is a problem.
pub(super) fn as_table(
    node: &Node,
    path: &str,
    schema: &Schema,
    problems: &mut Problems,
) -> Option<Node> {
    let node = variables::expand(node.clone(), variables::inline_table);
    let fix = match node.value {
        Value::Table(_) => return Some(node),
        _ if schema.name == "retry" => r#"write retry = { attempts = 3, backoff = "1s" }"#.into(),
        _ => format!(
            "write {}, in single brackets, with its keys below",
            schema.header()
        ),
    };
    let message = format!("`{path}` must be a table, not {}", node.sort());
    problems.push(Problem::at(&node.place, message).fix(fix));
    None
}
