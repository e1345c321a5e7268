//! Walks a table or an array for serde, keeping track of each value's path.

use serde::de::{DeserializeSeed, MapAccess, SeqAccess};

use super::{Names, Result, feed};
use crate::config::ConfigError;
use crate::config::tree::{Kind, Node, Value, join, spelled};

/// A key or keyword as the Rust type spells it.
pub(super) fn respell(written: &str, names: Names) -> &str {
    if names.contains(&written) {
        written
    } else {
        spelled(written, names).unwrap_or(written)
    }
}

pub(super) struct Entries<'a, I> {
    pub(super) rest: I,
    pub(super) value: Option<(&'a Node, String)>,
    pub(super) path: &'a str,
    pub(super) names: Names,
}

impl<'a, 'de, I: Iterator<Item = (&'a str, &'a Node)>> MapAccess<'de> for Entries<'a, I> {
    type Error = ConfigError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some((key, node)) = self.rest.next() else {
            return Ok(None);
        };
        let (_, path) = self.value.insert((node, join(self.path, key)));
        let value = Value::Scalar(Kind::String, respell(key, self.names).to_owned());
        feed(
            seed,
            &Node {
                place: node.place.clone(),
                value,
            },
            path,
        )
        .map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (node, path) = self
            .value
            .take()
            .ok_or_else(|| ConfigError::new("a value was asked for before its key"))?;
        feed(seed, node, &path)
    }
}

pub(super) struct Items<'a, I> {
    pub(super) rest: I,
    pub(super) path: &'a str,
}

impl<'a, 'de, I: Iterator<Item = (usize, &'a Node)>> SeqAccess<'de> for Items<'a, I> {
    type Error = ConfigError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let item = self.rest.next();
        item.map(|(index, node)| feed(seed, node, &join(self.path, &index.to_string())))
            .transpose()
    }
}
