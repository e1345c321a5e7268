//! Tells whether a returned value is an `Err`, and how to show it.
//!
//! Generated code calls `(&&&&&Probe::<R>::new()).verdict()`. Method lookup strips one `&` at a time,
//! so it finds the most specific impl whose bounds hold, under any alias of `Result`.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::marker::PhantomData;
use std::sync::{PoisonError, RwLock};

use super::causes;
use super::error::TaskError;

/// Reads a returned `R`.
pub trait Verdict<R>: Copy + Send + Sync + 'static {
    /// Whether the value is an `Err`.
    fn is_err(_value: &R) -> bool {
        false
    }

    /// The error's text.
    fn text(_value: &R) -> Option<String> {
        None
    }

    /// The error, for a `when` to look at.
    fn error(_value: &R) -> Option<&dyn Any> {
        None
    }

    /// The type of that error.
    fn error_type() -> Option<TypeId> {
        None
    }

    /// The error itself, of a value that is one.
    fn into_error(_value: R) -> Box<dyn Any + Send> {
        Box::new(())
    }
}

/// Stands for the type `R` in method lookup.
#[derive(Debug)]
pub struct Probe<R>(PhantomData<fn() -> R>);

impl<R> Probe<R> {
    /// The probe for `R`.
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

/// The verdict on a type that is not a `Result`.
#[derive(Clone, Copy, Debug)]
pub struct NeverFails;

impl<R> Verdict<R> for NeverFails {}

/// Chosen when nothing else applies.
pub trait ViaNeverFails {
    /// The verdict.
    fn verdict(&self) -> NeverFails {
        NeverFails
    }
}

impl<R> ViaNeverFails for Probe<R> {}

macro_rules! fallible {
    ($verdict:ident, $via:ident, $probe:ty, $bound:path, |$error:pat_param| $text:expr) => {
        /// The verdict on a `Result`.
        #[derive(Clone, Copy, Debug)]
        pub struct $verdict;

        impl<T: Send + 'static, E: $bound + Send + 'static> Verdict<Result<T, E>> for $verdict {
            fn is_err(value: &Result<T, E>) -> bool {
                value.is_err() || (is_task_error::<E>() && MaybeReceived::is_err(value))
            }

            fn text(value: &Result<T, E>) -> Option<String> {
                let Err($error) = value else {
                    return is_task_error::<E>().then(|| MaybeReceived::text(value))?;
                };
                // A faulty `Display` must not hide the failure.
                Some(crate::unwind::catch(|| $text).unwrap_or_else(|_| type_name::<E>().into()))
            }

            fn error(value: &Result<T, E>) -> Option<&dyn Any> {
                Some(value.as_ref().err()?)
            }

            fn error_type() -> Option<TypeId> {
                Some(TypeId::of::<E>())
            }

            fn into_error(value: Result<T, E>) -> Box<dyn Any + Send> {
                match value {
                    Err(error) => Box::new(error),
                    received => MaybeReceived::into_error(received),
                }
            }
        }

        /// Chosen for a `Result` whose error meets the bound.
        pub trait $via {
            /// The verdict.
            fn verdict(&self) -> $verdict {
                $verdict
            }
        }

        impl<T, E: $bound + Send> $via for $probe {}
    };
}

fallible!(ByError, ViaError, &&&&Probe<Result<T, E>>, Error, |error| {
    causes::text(error)
});
fallible!(
    ByDisplay,
    ViaDisplay,
    &&&Probe<Result<T, E>>,
    Display,
    |error| display(error)
);
fallible!(
    ByDebug,
    ViaDebug,
    &&Probe<Result<T, E>>,
    Debug,
    |error| format!("{error:?}")
);
fallible!(ByName, ViaName, &Probe<Result<T, E>>, Sized, |_| {
    type_name::<E>().to_owned()
});

/// The text of an error that is only known to be `Display`, with its sources where they are in reach.
fn display(error: &(impl Display + Any)) -> String {
    let any: &dyn Any = error;
    if let Some(boxed) = any.downcast_ref::<Box<dyn Error + Send + Sync>>() {
        causes::text(&**boxed)
    } else if let Some(error) = any.downcast_ref::<std::io::Error>() {
        causes::text(error)
    } else {
        // The alternate form makes `anyhow` show the whole chain.
        format!("{error:#}")
    }
}

fn is_task_error<E: 'static>() -> bool {
    TypeId::of::<E>() == TypeId::of::<TaskError>()
}

/// The verdict on what a handle gave, where `V` is that on the function's own result.
#[derive(Clone, Copy, Debug)]
pub struct Received<V>(pub V);

impl<R, V: Verdict<R>> Verdict<Result<R, TaskError>> for Received<V> {
    fn is_err(value: &Result<R, TaskError>) -> bool {
        value.as_ref().map_or(true, V::is_err)
    }

    fn text(value: &Result<R, TaskError>) -> Option<String> {
        (value.as_ref()).map_or_else(|error| Some(error.to_string()), V::text)
    }

    fn error(value: &Result<R, TaskError>) -> Option<&dyn Any> {
        V::error(value.as_ref().ok()?)
    }

    fn error_type() -> Option<TypeId> {
        V::error_type()
    }

    fn into_error(value: Result<R, TaskError>) -> Box<dyn Any + Send> {
        value.map_or_else(|error| Box::new(error) as _, V::into_error)
    }
}

/// The verdict on a value whose type is a parameter. It cannot see an `Err`, unless a handle gave
/// it, as in `spawn(task())`: each handle that gives a failure notes how to read its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MaybeReceived;

#[derive(Clone, Copy)]
struct Reader {
    is_err: fn(&dyn Any) -> bool,
    text: fn(&dyn Any) -> Option<String>,
    into_error: fn(Box<dyn Any + Send>) -> Box<dyn Any + Send>,
}

static READERS: RwLock<BTreeMap<TypeId, Reader>> = RwLock::new(BTreeMap::new());

fn reader<R: 'static>() -> Option<Reader> {
    // A `TaskError` has a `Drop`, so most values are spared the lock.
    let readers = std::mem::needs_drop::<R>().then(|| READERS.read())?;
    let readers = readers.unwrap_or_else(PoisonError::into_inner);
    readers.get(&TypeId::of::<R>()).copied()
}

/// The text of the failure in `value`, if a handle gave it.
pub(crate) fn received_error<R: 'static>(value: &R) -> Option<String> {
    (reader::<R>()?.text)(value)
}

#[cold]
pub(super) fn note_received<R: 'static, V: Verdict<R>>() {
    let id = TypeId::of::<Result<R, TaskError>>();
    // A mock, or a generic function, has the same types and sees no `Err` in them.
    let is_blind = TypeId::of::<V>() == TypeId::of::<NeverFails>()
        || TypeId::of::<V>() == TypeId::of::<MaybeReceived>();
    let new = Reader {
        is_err: |value| value.downcast_ref().is_some_and(Received::<V>::is_err),
        text: |value| Received::<V>::text(value.downcast_ref()?),
        into_error: |value| {
            value
                .downcast()
                .map_or_else(|value| value, |it| Received::<V>::into_error(*it))
        },
    };
    let mut readers = READERS.write().unwrap_or_else(PoisonError::into_inner);
    if !(is_blind && readers.contains_key(&id)) {
        readers.insert(id, new);
    }
}

impl<R: Send + 'static> Verdict<R> for MaybeReceived {
    fn is_err(value: &R) -> bool {
        reader::<R>().is_some_and(|reader| (reader.is_err)(value))
    }

    fn text(value: &R) -> Option<String> {
        received_error(value)
    }

    fn into_error(value: R) -> Box<dyn Any + Send> {
        match reader::<R>() {
            Some(reader) => (reader.into_error)(Box::new(value)),
            None => Box::new(value),
        }
    }
}
