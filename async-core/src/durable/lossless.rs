//! Finds what JSON would turn into `null`, and so give back as something else.

use serde::ser::{self, Error as _, Serialize};
use serde_json::Error;

const NOT_FINITE: &str = "it holds NaN or an infinity, which JSON cannot";
const SOME_NULL: &str = "it holds a `Some` of a null, which JSON would give back as `None`";

pub(super) fn check(value: &impl Serialize) -> Result<(), Error> {
    value.serialize(Check).map(drop)
}

/// Gives whether a value is written as `null`.
struct Check;

macro_rules! gives {
    ($output:ty = $value:expr; $($method:ident($($parameter:ty),*))*) => {
        $(fn $method(self $(, _: $parameter)*) -> Result<$output, Error> {
            Ok($value)
        })*
    };
}

type Name = &'static str;

impl ser::Serializer for Check {
    type Ok = bool;
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    gives! { bool = true; serialize_none() serialize_unit() serialize_unit_struct(Name) }
    gives! {
        bool = false;
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_unit_variant(Name, u32, Name)
    }
    gives! {
        Self = Self;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
    }

    fn serialize_f32(self, number: f32) -> Result<bool, Error> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<bool, Error> {
        (number.is_finite().then_some(false)).ok_or_else(|| Error::custom(NOT_FINITE))
    }

    fn serialize_some<T: ?Sized + Serialize>(self, value: &T) -> Result<bool, Error> {
        ((!value.serialize(self)?).then_some(false)).ok_or_else(|| Error::custom(SOME_NULL))
    }

    fn serialize_newtype_struct<T: ?Sized + Serialize>(
        self,
        _: Name,
        value: &T,
    ) -> Result<bool, Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: ?Sized + Serialize>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Result<bool, Error> {
        value.serialize(self).map(|_| false)
    }
}

macro_rules! compound {
    ($($trait:ident: $($method:ident($($name:ty)?))*;)*) => {
        $(impl ser::$trait for Check {
            type Ok = bool;
            type Error = Error;

            $(fn $method<T: ?Sized + Serialize>(&mut self, $(_: $name,)? value: &T) -> Result<(), Error> {
                check(&value)
            })*

            gives! { bool = false; end() }
        })*
    };
}

compound! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(Name);
    SerializeStructVariant: serialize_field(Name);
}
