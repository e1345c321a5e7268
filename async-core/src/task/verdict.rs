//! Tells whether a returned value is an `Err`, and how to show it.
//!
//! Generated code calls `(&&&&Probe::<R>::new()).verdict()`. Method lookup strips one `&` at a time,
//! so it finds the most specific impl whose bounds hold, under any alias of `Result`.

use std::any::{Any, type_name};
use std::fmt::{Debug, Display};
use std::marker::PhantomData;

/// A returned error and its text.
#[derive(Debug)]
pub struct Cause {
    pub(crate) text: String,
    pub(crate) error: Box<dyn Any + Send>,
}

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

    /// The error itself.
    fn into_error(_value: R) -> Option<Box<dyn Any + Send>> {
        None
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

        impl<T, E: $bound + Send + 'static> Verdict<Result<T, E>> for $verdict {
            fn is_err(value: &Result<T, E>) -> bool {
                value.is_err()
            }

            fn text(value: &Result<T, E>) -> Option<String> {
                let $error = value.as_ref().err()?;
                // A faulty `Display` must not hide the failure.
                Some(crate::unwind::catch(|| $text).unwrap_or_else(|_| type_name::<E>().into()))
            }

            fn into_error(value: Result<T, E>) -> Option<Box<dyn Any + Send>> {
                Some(Box::new(value.err()?))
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

// The alternate form makes `anyhow` show the whole chain of causes.
fallible!(
    ByDisplay,
    ViaDisplay,
    &&&Probe<Result<T, E>>,
    Display,
    |error| format!("{error:#}")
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
