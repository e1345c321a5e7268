//! Reads the keys of one of our tables, turning each mistake into one problem.

use async_calendar::Template;

use super::scalar::Parsed;
use super::schema::Schema;
use super::tree::{Kind, Node, Value, join};
use super::{Config, Problem, Problems, advice, variables};

pub(super) struct Section<'a> {
    config: &'a Config,
    schema: &'static Schema,
    path: String,
    node: Node,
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
        for (key, value) in node.entries().filter(|(key, _)| schema.key(key).is_none()) {
            let nested_name = schema.name == "jobs"
                && advice::meant(schema, key).is_none()
                && value.table().is_some();
            let fix = if nested_name {
                "put a job's name in quotes if it holds `::` or a dot: [jobs.\"Type::method\"]"
                    .to_owned()
            } else {
                advice::for_key(schema, key, value)
            };
            problems.push(
                Problem::at(
                    &value.place,
                    format!("unknown key `{}` in [{path}]", join("", key)),
                )
                .fix(fix),
            );
        }
        Some(Self {
            config,
            schema,
            path,
            node,
            problems,
        })
    }

    /// The table under `key`.
    pub(super) fn section(&mut self, key: &str, schema: &'static Schema) -> Option<Section<'_>> {
        Section::open(
            self.config,
            schema,
            join(&self.path, key),
            self.node.child(key)?,
            self.problems,
        )
    }

    /// The value of `key`, with its placeholders filled in. A bad one is a problem, and `None`.
    pub(super) fn get<T>(&mut self, key: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Option<T> {
        let config = self.config;
        self.read(key, |text| {
            if !text.contains("${") {
                return parse(text).map(Some);
            }
            let Some(filled) = fill(config, text)? else {
                return Ok(None);
            };
            // The parser's message would quote a value of the application's.
            parse(&filled)
                .map(Some)
                .map_err(|_| format!("{text:?} does not give a value that this key takes"))
        })
    }

    /// A URL that no message may show, with its placeholders filled in.
    pub(super) fn secret(&mut self, key: &str) -> Option<String> {
        let config = self.config;
        self.read(key, |text| match text.trim() {
            "" => Err("it is empty".into()),
            text if text.contains("${") => fill(config, text).map_err(|_| {
                "a placeholder in it is malformed, or names a key that is not set; \
                 if the `${` is part of a password, write `%24%7B`"
                    .into()
            }),
            text => Ok(Some(text.to_owned())),
        })
    }

    fn read<T>(&mut self, key: &str, parse: impl FnOnce(&str) -> Parsed<Option<T>>) -> Option<T> {
        debug_assert!(self.schema.keys.contains(&key));
        let node = self.node.child(key)?;
        let text = node
            .text()
            .ok_or_else(|| format!("it takes a single value, not {}", node.sort()));
        text.and_then(parse).unwrap_or_else(|cause| {
            self.problems.push(Problem::at(
                &node.place,
                format!("bad `{}`: {cause}", join(&self.path, key)),
            ));
            None
        })
    }

    /// Whether `key` is here, perhaps misspelt, or could be in a layer that was not read.
    pub(super) fn may_have(&self, key: &str) -> bool {
        !self.config.is_whole()
            || self
                .node
                .entries()
                .any(|(written, _)| advice::meant(self.schema, written) == Some(key))
    }

    /// Reports a missing `key`, unless another problem already accounts for it.
    pub(super) fn require(&mut self, key: &str, fix: &str) {
        if !self.may_have(key) {
            self.problems.push(
                Problem::at(&self.node.place, format!("[{}] needs `{key}`", self.path)).fix(fix),
            );
        }
    }
}

/// `None` if a key is missing that an unread layer may hold.
fn fill(config: &Config, text: &str) -> Parsed<Option<String>> {
    let template = Template::parse(text).map_err(|error| error.to_string())?;
    match template.resolve(|key| config.text(key).map(|(text, _)| text)) {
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
    let table = match &node.value {
        Value::Table(_) => Some(node.clone()),
        Value::Scalar(Kind::Untyped, text) => variables::inline_table(text, &node.place),
        _ => None,
    };
    if table.is_none() {
        let fix = match node.value {
            _ if schema.name == "retry" => {
                "write retry = { attempts = 3, backoff = \"1s\" }".to_owned()
            }
            Value::Array(_) => format!("write {}, in single brackets", schema.header()),
            _ => format!(
                "write {} with keys such as `{}` below it",
                schema.header(),
                schema.keys[0]
            ),
        };
        problems.push(
            Problem::at(
                &node.place,
                format!("`{path}` must be a table, not {}", node.sort()),
            )
            .fix(fix),
        );
    }
    table
}
