//! Gives the tree to serde. The type that is asked for decides how a value's text is read.

use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{
    DeserializeOwned, Deserializer, Error as _, Expected, IntoDeserializer, MapAccess, Unexpected,
    Visitor,
};
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::DeValue;

use super::error::ConfigError;
use super::scalar;
use super::tree::{Kind, Node, Value, join, spelled};
use super::variables::{self, expand};

type Result<T> = std::result::Result<T, ConfigError>;
type Names = &'static [&'static str];

pub(super) fn get<T: DeserializeOwned>(root: &Node, path: &str) -> Result<T> {
    let Some(mut node) = root.find(path) else {
        // An `Option` reads the unit as `None`; types that need a value refuse it.
        return T::deserialize(().into_deserializer())
            .map_err(|_: ConfigError| ConfigError::missing(root, path));
    };
    serde_path_to_error::deserialize(Reader(node.clone())).map_err(|error| {
        let mut path = path.to_owned();
        for segment in error.path() {
            let key = match segment {
                Segment::Seq { index } => index.to_string(),
                Segment::Map { key } | Segment::Enum { variant: key } => key.clone(),
                Segment::Unknown => break,
            };
            // What the tree lacks is part of a value, which must not be shown.
            let Some(child) = node.child(&key) else { break };
            (node, path) = (child, join(&path, &key));
        }
        error.into_inner().at(path, node)
    })
}

struct Reader(Node);

impl Reader {
    fn parse<T: FromStr>(&self) -> Option<T> {
        self.0.text()?.trim().parse().ok()
    }

    fn entries<'de>(&self, names: Names) -> impl MapAccess<'de, Error = ConfigError> {
        MapDeserializer::new(self.0.entries().map(move |(key, node)| {
            let key = Node::scalar(Kind::String, respell(key, names), &node.place);
            (Self(key), Self(node.clone()))
        }))
    }

    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.parse(), self.parse(), self.parse(), self.parse()) {
            (Some(number), ..) => visitor.visit_i64(number),
            (_, Some(number), ..) => visitor.visit_u64(number),
            (.., Some(number), _) => visitor.visit_i128(number),
            (.., Some(number)) => visitor.visit_u128(number),
            _ => Err(self.refusal(&visitor)),
        }
    }

    fn refusal(&self, expected: &dyn Expected) -> ConfigError {
        ConfigError::new(format!("expected {expected}, found {}", self.0.sort()))
    }
}

/// A key or keyword as the Rust type spells it.
fn respell(written: &str, names: Names) -> &str {
    let other = spelled(written, names).filter(|_| !names.contains(&written));
    other.unwrap_or(written)
}

/// The type of a variable's text, for a reader that takes any. Only text that is exactly how the
/// value prints has one, so `007` and `1.10` stay strings.
fn guess(text: &str) -> Kind {
    if matches!(text, "true" | "false") {
        Kind::Boolean
    } else if text.parse().is_ok_and(|it: i64| it.to_string() == text) {
        Kind::Integer
    } else if text.contains('.') && text.parse().is_ok_and(|it: f64| format!("{it:?}") == text) {
        Kind::Float
    } else {
        Kind::String
    }
}

/// Defines `deserialize_*` methods that all hand over to one other.
macro_rules! forward {
    ($target:ident: $($method:ident $(($($unused:ty),+))?)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($(_: $unused,)+)? visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl IntoDeserializer<'_, ConfigError> for Reader {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Reader {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        if let Value::Scalar(kind @ Kind::Untyped, text) = &mut self.0.value {
            *kind = guess(text);
        }
        match self.0.value {
            Value::Scalar(Kind::Integer, _) => self.integer(visitor),
            Value::Scalar(Kind::Float, _) => self.deserialize_f64(visitor),
            Value::Scalar(Kind::Boolean, _) => self.deserialize_bool(visitor),
            Value::Scalar(_, text) => visitor.visit_str(&text),
            Value::Array(items) => {
                SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor)
            }
            Value::Table(_) => visitor.visit_map(self.entries(&[])),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let flag = self.0.text().and_then(|text| scalar::flag(text).ok());
        let flag = flag.ok_or_else(|| self.refusal(&visitor))?;
        visitor.visit_bool(flag)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let number = self.parse().ok_or_else(|| self.refusal(&visitor))?;
        visitor.visit_f64(number)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.text() {
            Some(text) => visitor.visit_str(text),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let node = variables::numbered(&self.0).unwrap_or(self.0);
        Self(expand(node, variables::list)).deserialize_any(visitor)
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
        let this = Self(expand(self.0, variables::inline_table));
        match &this.0.value {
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
                let time = Spanned::new(0..0, time).into_deserializer();
                let read = time.deserialize_struct(name, fields, visitor);
                read.map_err(|error| ConfigError::custom(error.message()))
            }
            _ => this.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value> {
        match self.0.text() {
            Some(text) => visitor.visit_enum(respell(text, variants).into_deserializer()),
            None if self.0.entries().count() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(variants)))
            }
            None => Err(self.refusal(&visitor)),
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward!(integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    forward!(integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    forward!(deserialize_f64: deserialize_f32);
    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    forward!(deserialize_str: deserialize_bytes deserialize_byte_buf);
    forward!(deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&str, usize));
    forward!(deserialize_unit: deserialize_ignored_any deserialize_unit_struct(&str));
}
