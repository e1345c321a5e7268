//! Turns one TOML document into a tree.

use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::problem::{Place, Problem};
use super::syntax;
use super::tree::{Kind, MAX_DEPTH, Node, Table, Value};

/// The most bytes that one file may hold.
pub(super) const MAX_SIZE: usize = 1 << 20;

/// The place of each byte offset.
type Places<'a> = &'a dyn Fn(usize) -> Place;

/// Parses a document that messages call `name`.
pub(super) fn parse(name: &str, bytes: &[u8]) -> Result<Table, Vec<Problem>> {
    if bytes.len() > MAX_SIZE {
        let problem = Problem::at(
            &Place::file(name),
            "the file is larger than the limit of 1 MiB",
        );
        let fix = "check that this is the right file, and keep bulk data in another";
        return Err(vec![problem.fix(fix)]);
    }
    let name = Arc::<str>::from(name);
    let breaks = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at] == b'\n'));
    let places = |offset| Place::File {
        name: Arc::clone(&name),
        line: Some(1 + breaks.partition_point(|&at| at < offset)),
    };
    let text = str::from_utf8(bytes).map_err(|error| {
        let problem = Problem::at(&places(error.valid_up_to()), "the file is not UTF-8 text");
        vec![problem.fix("save it again with the encoding UTF-8")]
    })?;
    let (root, errors) = DeTable::parse_recoverable(text);
    if !errors.is_empty() {
        return Err(syntax::explain(text, &errors, &places));
    }
    table(root.into_inner(), &places, 0).map_err(|problem| vec![problem])
}

/// Parses the array or inline table in a variable, all of which has the one `place`.
pub(super) fn inline(text: &str, place: &Place) -> Option<Node> {
    let value = DeValue::parse(text.trim()).ok()?;
    node(value.into_inner(), 0, &|_| place.clone(), 0).ok()
}

fn table(source: DeTable<'_>, places: Places<'_>, depth: usize) -> Result<Table, Problem> {
    let mut table = Table::default();
    for (key, value) in source {
        let node = node(value.into_inner(), key.span().start, places, depth + 1)?;
        table.insert(key.get_ref(), node);
    }
    Ok(table)
}

fn node(source: DeValue<'_>, at: usize, places: Places<'_>, depth: usize) -> Result<Node, Problem> {
    let place = places(at);
    if depth > MAX_DEPTH {
        let message = format!("values are nested deeper than the limit of {MAX_DEPTH} levels");
        return Err(Problem::at(&place, message));
    }
    let value = match source {
        DeValue::String(text) => Value::Scalar(Kind::String, text.into_owned()),
        DeValue::Integer(number) => {
            let decimal = i128::from_str_radix(number.as_str(), number.radix());
            let text = decimal.map_or_else(|_| number.to_string(), |it| it.to_string());
            Value::Scalar(Kind::Integer, text)
        }
        DeValue::Float(number) => Value::Scalar(Kind::Float, number.to_string()),
        DeValue::Boolean(flag) => Value::Scalar(Kind::Boolean, flag.to_string()),
        DeValue::Datetime(time) => Value::Scalar(Kind::Datetime, time.to_string()),
        DeValue::Table(inner) => Value::Table(table(inner, places, depth)?),
        DeValue::Array(items) => {
            let items = items.into_iter().map(|it| (it.span(), it.into_inner()));
            let nodes = items.map(|(span, item)| node(item, span.start, places, depth + 1));
            Value::Array(nodes.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { place, value })
}
