//! Gives the tree to serde. The type that is asked for decides how a value's text is read.

mod access;

use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::value::MapAccessDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Unexpected,
    Visitor,
};
use toml::Spanned;
use toml::de::DeValue;

use self::access::{Entries, Items, respell};
use super::tree::{Kind, Node, Value};
use super::{ConfigError, Place, scalar, variables};

type Result<T> = std::result::Result<T, ConfigError>;
type Names = &'static [&'static str];

pub(super) fn get<T: DeserializeOwned>(root: &Node, path: &str) -> Result<T> {
    match root.find(path) {
        Some(node) => feed(PhantomData, node, path),
        // An `Option` reads the unit as `None`; types that need a value refuse it.
        None => T::deserialize(().into_deserializer())
            .map_err(|_: ConfigError| ConfigError::missing(root, path)),
    }
}

/// Every value is read through here, which gives an error its key and place.
fn feed<'de, S: DeserializeSeed<'de>>(seed: S, node: &Node, path: &str) -> Result<S::Value> {
    seed.deserialize(Reader { node, path })
        .map_err(|error| error.at(path, node))
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    path: &'a str,
}

impl<'a> Reader<'a> {
    /// The array or table that `parse` makes of a variable's text.
    fn expand(self, parse: fn(&str, &Place) -> Option<Node>) -> Option<Node> {
        match &self.node.value {
            Value::Scalar(Kind::Untyped, text) => parse(text, &self.node.place),
            _ => None,
        }
    }

    fn parse<T: FromStr>(self) -> Option<T> {
        self.node.text()?.trim().parse().ok()
    }

    fn entries(self, names: Names) -> Entries<'a, impl Iterator<Item = (&'a str, &'a Node)>> {
        Entries {
            rest: self.node.entries(),
            value: None,
            path: self.path,
            names,
        }
    }

    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.parse(), self.parse(), self.parse(), self.parse()) {
            (Some(number), ..) => visitor.visit_i64(number),
            (_, Some(number), ..) => visitor.visit_u64(number),
            (.., Some(number), _) => visitor.visit_i128(number),
            (.., Some(number)) => visitor.visit_u128(number),
            _ => self.refuse(visitor),
        }
    }

    fn refuse<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let expected: &dyn serde::de::Expected = &visitor;
        Err(ConfigError::new(format!(
            "expected {expected}, found {}",
            self.node.sort()
        )))
    }
}

/// The type of a variable's text, for a reader that takes any. Only text that is exactly how the
/// value prints has one, so `007` and `1.10` stay strings.
fn guess(text: &str) -> Kind {
    fn prints_as<T: FromStr + ToString>(text: &str) -> bool {
        text.parse::<T>()
            .is_ok_and(|value| value.to_string() == text)
    }
    if prints_as::<bool>(text) {
        Kind::Boolean
    } else if prints_as::<i64>(text) {
        Kind::Integer
    } else if text.contains('.')
        && text
            .parse::<f64>()
            .is_ok_and(|number| format!("{number:?}") == text)
    {
        Kind::Float
    } else {
        Kind::String
    }
}

/// Defines `deserialize_*` methods that all hand over to one other.
macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.node.value {
            Value::Scalar(kind, text) => match if *kind == Kind::Untyped {
                guess(text)
            } else {
                *kind
            } {
                Kind::Integer => self.integer(visitor),
                Kind::Float => self.deserialize_f64(visitor),
                Kind::Boolean => self.deserialize_bool(visitor),
                Kind::String | Kind::Datetime | Kind::Untyped => visitor.visit_str(text),
            },
            Value::Array(items) => {
                let mut rest = Items {
                    rest: items.iter().enumerate(),
                    path: self.path,
                };
                let value = visitor.visit_seq(&mut rest)?;
                match rest.rest.next() {
                    Some((taken, _)) => Err(ConfigError::new(format!(
                        "expected {taken} items, found {}",
                        items.len()
                    ))),
                    None => Ok(value),
                }
            }
            Value::Table(_) => visitor.visit_map(self.entries(&[])),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.node.text().map(scalar::flag) {
            Some(Ok(flag)) => visitor.visit_bool(flag),
            _ => self.refuse(visitor),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.parse() {
            Some(number) => visitor.visit_f64(number),
            None => self.refuse(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.node.text() {
            Some(text) => visitor.visit_str(text),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let list = self
            .expand(variables::list)
            .or_else(|| variables::numbered(self.node));
        Reader {
            node: list.as_ref().unwrap_or(self.node),
            ..self
        }
        .deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value> {
        let table = self.expand(variables::inline_table);
        let this = Reader {
            node: table.as_ref().unwrap_or(self.node),
            ..self
        };
        match &this.node.value {
            Value::Table(_) => visitor.visit_map(this.entries(fields)),
            // `std::time::Duration`, written as our own durations are.
            Value::Scalar(_, text) if (name, fields) == ("Duration", &["secs", "nanos"]) => {
                let expected = "a duration with its unit, such as \"30s\"";
                let duration = scalar::duration(text)
                    .map_err(|_| ConfigError::invalid_value(Unexpected::Str(text), &expected))?;
                let parts = vec![duration.as_secs(), duration.subsec_nanos().into()];
                parts.into_deserializer().deserialize_any(visitor)
            }
            // The `toml` crate's own `Datetime`.
            Value::Scalar(Kind::Datetime, text) => {
                let time = DeValue::Datetime(text.parse().map_err(ConfigError::custom)?);
                let read = Spanned::new(0..0, time)
                    .into_deserializer()
                    .deserialize_struct(name, fields, visitor);
                read.map_err(|error| ConfigError::custom(error.message()))
            }
            _ => this.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value> {
        match self.node.text() {
            Some(text) => visitor.visit_enum(respell(text, variants).into_deserializer()),
            None if self.node.entries().count() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(variants)))
            }
            None => self.refuse(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    forward!(integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    forward!(integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    forward!(deserialize_f64: deserialize_f32);
    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    forward!(deserialize_str: deserialize_bytes deserialize_byte_buf);
    forward!(deserialize_ignored_any: deserialize_unit);
}
