//! Turns one TOML file into a tree.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::tree::{Kind, MAX_DEPTH, Node, Table, Value};
use super::{Place, Problem, Problems, syntax};

/// The most bytes that one file may hold.
const MAX_SIZE: usize = 1 << 20;

/// Reads and parses the file at `path`. `None` comes with a problem.
pub(super) fn read(path: &Path, problems: &mut Problems) -> Option<Table> {
    let name = path.display().to_string();
    match contents(path) {
        Ok(bytes) => parse(&name, &bytes, problems),
        Err(error) => {
            let place = Place::File {
                name: name.into(),
                line: None,
            };
            problems.push(Problem::at(
                &place,
                format!("cannot read the file: {error}"),
            ));
            None
        }
    }
}

/// Stops one byte past the limit, which is enough to refuse the file.
fn contents(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_SIZE as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Parses a document that messages call `name`. `None` comes with a problem.
pub(super) fn parse(name: &str, bytes: &[u8], problems: &mut Problems) -> Option<Table> {
    let parsed = document(name.into(), bytes);
    parsed
        .map_err(|found| found.into_iter().for_each(|problem| problems.push(problem)))
        .ok()
}

fn document(name: Arc<str>, bytes: &[u8]) -> Result<Table, Vec<Problem>> {
    if bytes.len() > MAX_SIZE {
        let problem = Problem::at(
            &Place::File { name, line: None },
            "the file is larger than the limit of 1 MiB",
        );
        return Err(vec![problem.fix(
            "check that this is the right file, and keep bulk data in another",
        )]);
    }
    let lines = Lines::new(name, bytes);
    let text = str::from_utf8(bytes).map_err(|error| {
        let problem = Problem::at(
            &lines.place(error.valid_up_to()),
            "the file is not UTF-8 text",
        );
        vec![problem.fix("save it again with the encoding UTF-8")]
    })?;
    let (root, errors) = DeTable::parse_recoverable(text);
    if !errors.is_empty() {
        return Err(syntax::explain(text, &lines, &errors));
    }
    table(root.into_inner(), &|offset| lines.place(offset), 0).map_err(|problem| vec![problem])
}

/// Parses the array or inline table in a variable, all of which has the one `place`.
pub(super) fn inline(text: &str, place: &Place) -> Option<Node> {
    let value = DeValue::parse(text.trim()).ok()?;
    node(value, place.clone(), &|_| place.clone(), 0).ok()
}

fn table(
    source: DeTable<'_>,
    places: &dyn Fn(usize) -> Place,
    depth: usize,
) -> Result<Table, Problem> {
    let mut table = Table::default();
    for (key, value) in source {
        table.insert(
            key.get_ref(),
            node(value, places(key.span().start), places, depth + 1)?,
        );
    }
    Ok(table)
}

fn node(
    source: Spanned<DeValue<'_>>,
    place: Place,
    places: &dyn Fn(usize) -> Place,
    depth: usize,
) -> Result<Node, Problem> {
    if depth > MAX_DEPTH {
        return Err(Problem::at(
            &place,
            format!("values are nested deeper than the limit of {MAX_DEPTH} levels"),
        ));
    }
    let value = match source.into_inner() {
        DeValue::String(text) => Value::Scalar(Kind::String, text.into_owned()),
        DeValue::Integer(number) => {
            let decimal = i128::from_str_radix(number.as_str(), number.radix());
            Value::Scalar(
                Kind::Integer,
                decimal.map_or_else(|_| number.to_string(), |n| n.to_string()),
            )
        }
        DeValue::Float(number) => Value::Scalar(Kind::Float, number.to_string()),
        DeValue::Boolean(flag) => Value::Scalar(Kind::Boolean, flag.to_string()),
        DeValue::Datetime(time) => Value::Scalar(Kind::Datetime, time.to_string()),
        DeValue::Table(inner) => Value::Table(table(inner, places, depth)?),
        DeValue::Array(items) => {
            let item = |item: Spanned<DeValue<'_>>| {
                let place = places(item.span().start);
                node(item, place, places, depth + 1)
            };
            Value::Array(items.into_iter().map(item).collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { place, value })
}

/// Finds the line of a byte offset.
pub(super) struct Lines {
    name: Arc<str>,
    starts: Vec<usize>,
}

impl Lines {
    fn new(name: Arc<str>, bytes: &[u8]) -> Self {
        let breaks = bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n');
        let starts = [0]
            .into_iter()
            .chain(breaks.map(|(at, _)| at + 1))
            .collect();
        Self { name, starts }
    }

    fn number(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset)
    }

    /// The offset at which the line that holds `offset` starts.
    pub(super) fn start(&self, offset: usize) -> usize {
        self.starts[self.number(offset) - 1]
    }

    pub(super) fn place(&self, offset: usize) -> Place {
        Place::File {
            name: self.name.clone(),
            line: Some(self.number(offset)),
        }
    }
}
