//! Arguments and results as JSON. What is written reads back the same, or is refused. No message
//! quotes a value, since messages reach the log.

use std::any::type_name;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::lossless;
use crate::task::verdict::Probe;

/// In bytes of JSON: for a call's arguments together, and for its result.
const LARGEST: usize = 1 << 20;

/// A type that a durable call can take or give.
#[diagnostic::on_unimplemented(
    message = "a durable call cannot store a `{Self}`",
    label = "not `Serialize + DeserializeOwned`",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]` to the type",
    note = "a pool or a client is no argument: give it to `.manage(..)`, and take it as `#[inject] name: Inject<T>`"
)]
pub trait Storable: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Storable for T {}

/// Stops a huge value as soon as it is too large.
struct Bounded<'a>(&'a mut Vec<u8>);

impl io::Write for Bounded<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > LARGEST {
            return Err(io::Error::other(
                "it makes more than 1 MiB of JSON, which is the limit; store it elsewhere, and pass its id",
            ));
        }
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn append(json: &mut Vec<u8>, value: &impl Serialize) -> Result<(), String> {
    serde_json::to_writer(Bounded(json), value).map_err(|error| error.to_string())
}

pub(super) fn append_checked<T: Storable>(json: &mut Vec<u8>, value: &T) -> Result<(), String> {
    let start = json.len();
    append(json, value)?;
    lossless::check(value).map_err(|error| error.to_string())?;
    read::<T>(&json[start..]).map(drop)
}

pub(super) fn into_text(json: Vec<u8>) -> String {
    String::from_utf8(json).expect("JSON is UTF-8")
}

fn read<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| {
        let text = error.to_string();
        // Only these are sure to quote nothing but the type.
        let is_safe = error.is_syntax() || text.starts_with("missing field");
        let cause = if is_safe {
            format!(": {text}")
        } else {
            String::new()
        };
        format!("it cannot be read as a `{}`{cause}", type_name::<T>())
    })
}

/// A stored call's arguments, by the names of their parameters.
#[derive(Debug)]
pub struct Arguments<'a>(BTreeMap<Cow<'a, str>, &'a RawValue>);

impl<'a> Arguments<'a> {
    pub(super) fn parse(json: &'a str) -> Result<Self, String> {
        let parsed = serde_json::from_str(json).map(Self);
        parsed.map_err(|_| "its arguments are not a JSON object".into())
    }

    /// One that is missing is `null`, so that a new `Option` parameter reads old calls.
    fn take<T: Storable>(&self, name: &str) -> Result<T, String> {
        let read = match self.0.get(name) {
            Some(json) => read(json.get().as_bytes()),
            None => {
                read(b"null").map_err(|_| "it is missing; make a new parameter an `Option`".into())
            }
        };
        read.map_err(|reason| format!("argument `{name}`: {reason}"))
    }
}

/// A parameter. For a `T` that cannot be stored, which the function itself reports, method lookup falls
/// through to `Plain`.
#[derive(Debug)]
pub struct Parameter<T>(Plain<T>);

impl<T> Parameter<T> {
    /// The parameter of type `T`.
    pub const NEW: Self = Self(Plain(PhantomData));
}

impl<T: Storable> Parameter<T> {
    /// Reads its argument.
    pub fn take(&self, arguments: &Arguments<'_>, name: &str) -> Result<T, String> {
        arguments.take(name)
    }
}

impl<T> Deref for Parameter<T> {
    type Target = Plain<T>;

    fn deref(&self) -> &Plain<T> {
        &self.0
    }
}

/// The value of a durable function's `ordered_by`.
#[diagnostic::on_unimplemented(
    message = "durable calls cannot be ordered by a `{Self}`",
    label = "not `Serialize`",
    note = "order by an id, or add `#[derive(serde::Serialize)]` to the type"
)]
pub trait OrderKey: Serialize {}

#[diagnostic::do_not_recommend]
impl<T: Serialize> OrderKey for T {}

/// Writes and reads what a function returns when it succeeds. A `()` is not written at all.
#[derive(Debug)]
pub struct Codec<R> {
    pub(super) write: fn(&R) -> Result<Option<String>, String>,
    pub(super) read: fn(Option<&str>) -> Result<R, String>,
}

fn write_result<T: Storable + 'static>(value: &T) -> Result<Option<String>, String> {
    let mut json = Vec::new();
    let is_written = !is_unit::<T>();
    is_written
        .then(|| append_checked(&mut json, value))
        .transpose()?;
    Ok(is_written.then(|| into_text(json)))
}

fn read_result<T: Storable + 'static>(json: Option<&str>) -> Result<T, String> {
    let json = if is_unit::<T>() { Some("null") } else { json };
    read(
        json.ok_or("it could not be stored, or is no longer kept")?
            .as_bytes(),
    )
}

fn is_unit<T: 'static>() -> bool {
    std::any::TypeId::of::<T>() == std::any::TypeId::of::<()>()
}

/// For an `R` that is no `Result`, method lookup falls through to `Plain`.
#[derive(Debug)]
pub struct Coded<R>(Plain<R>);

#[derive(Debug)]
pub struct Plain<R>(PhantomData<R>);

impl<R> Coded<R> {
    /// The result that `_probe` stands for.
    pub fn of(_probe: &Probe<R>) -> Self {
        Self(Plain(PhantomData))
    }
}

impl<T, E> Coded<Result<T, E>> {
    /// An `Err` is kept as its text.
    pub fn codec(&self) -> Codec<Result<T, E>>
    where
        T: Storable + 'static,
    {
        Codec {
            write: |result| result.as_ref().map_or(Ok(None), write_result),
            read: |json| read_result(json).map(Ok),
        }
    }
}

impl<R> Plain<R> {
    pub fn take(&self, _: &Arguments<'_>, _: &str) -> Result<R, String> {
        unreachable!("a function with such a parameter does not compile")
    }

    pub fn codec(&self) -> Codec<R>
    where
        R: Storable + 'static,
    {
        Codec {
            write: write_result,
            read: read_result,
        }
    }
}

impl<R> Deref for Coded<R> {
    type Target = Plain<R>;

    fn deref(&self) -> &Plain<R> {
        &self.0
    }
}
