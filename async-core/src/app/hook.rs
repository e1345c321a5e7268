//! The shapes that a shutdown hook may have.

use std::error::Error;
use std::panic::Location;

use crate::config::{Place, Problem};
use crate::executor::Executors;
use crate::inject::{Missing, Need, Values};
use crate::never::Never;
use crate::task::verdict::received_error;
use crate::unwind::catch;
use crate::{Failure, FailureKind, Inject};

type Returned = Result<(), Box<dyn Error + Send + Sync>>;
type Action = Box<dyn FnOnce() -> Returned + Send>;

/// A hook that has its values, and blocks until it is done.
pub(super) struct Hook {
    pub(super) name: String,
    action: Action,
}

impl Hook {
    /// Gives an `Err` or a panic to the failure handler.
    pub(super) fn run(self, executors: &Executors) {
        let (kind, cause) = match catch(self.action) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => (FailureKind::Error, error),
            Err(panic) => (
                FailureKind::Panicked,
                format!("it panicked: {panic}").into(),
            ),
        };
        executors.report(Failure::new(&self.name, "shutdown", kind, cause));
    }
}

type Bind = Box<dyn FnOnce(&Values) -> Result<Action, Missing> + Send>;

/// It is checked before the app's own values exist, and bound when they do.
pub(super) struct Unbound {
    at: &'static Location<'static>,
    check: Need,
    bind: Bind,
}

impl Unbound {
    #[track_caller]
    pub(super) fn new<Shape, H: ShutdownHook<Shape>>(hook: H) -> Self {
        Self {
            at: Location::caller(),
            check: H::check,
            bind: Box::new(|values| hook.bind(values)),
        }
    }

    pub(super) fn problem(&self, values: &Values) -> Option<Problem> {
        let place = Place::function("on_shutdown", self.at.file(), self.at.line());
        Some(Problem::at(&place, (self.check)(values).err()?.to_string()))
    }

    /// `None` only if it has a problem.
    pub(super) fn bind(self, values: &Values) -> Option<Hook> {
        Some(Hook {
            name: format!("on_shutdown at {}:{}", self.at.file(), self.at.line()),
            action: (self.bind)(values).ok()?,
        })
    }
}

/// A closure for [`on_shutdown`](crate::AppBuilder::on_shutdown): plain or async, with up to four
/// `Inject<T>` parameters, giving `()` or a `Result`.
#[diagnostic::on_unimplemented(
    message = "this is not a shutdown hook",
    note = "write `|| {{ … }}` or `async |db: Inject<Db>| {{ … }}`, giving `()` or a `Result`"
)]
pub trait ShutdownHook<Shape>: Send + 'static {
    #[doc(hidden)]
    fn check(values: &Values) -> Result<(), Missing>;

    #[doc(hidden)]
    fn bind(self, values: &Values) -> Result<Action, Missing>;
}

macro_rules! hook_taking {
    ($($value:ident: $type:ident),*) => {
        impl<F, R, Kind, $($type),*> ShutdownHook<(Kind, $(Inject<$type>,)*)> for F
        where
            F: FnOnce($(Inject<$type>),*) -> R + Send + 'static,
            R: Completion<Kind>,
            $($type: ?Sized + Send + Sync + 'static,)*
        {
            fn check(_values: &Values) -> Result<(), Missing> {
                $(_values.check::<$type>()?;)*
                Ok(())
            }

            fn bind(self, _values: &Values) -> Result<Action, Missing> {
                $(let $value = _values.get::<$type>()?;)*
                Ok(Box::new(move || self($($value),*).complete()))
            }
        }
    };
}

hook_taking!();
hook_taking!(a: A);
hook_taking!(a: A, b: B);
hook_taking!(a: A, b: B, c: C);
hook_taking!(a: A, b: B, c: C, d: D);

/// What a hook may return. `Kind` only keeps the impls apart.
pub trait Completion<Kind> {
    fn complete(self) -> Returned;
}

impl Completion<()> for () {
    fn complete(self) -> Returned {
        Ok(())
    }
}

impl<T: 'static, E: Into<Box<dyn Error + Send + Sync>> + 'static> Completion<()> for Result<T, E> {
    fn complete(self) -> Returned {
        match (received_error(&self), self) {
            (_, Err(error)) => Err(error.into()),
            (Some(text), Ok(_)) => Err(text.into()),
            (None, Ok(_)) => Ok(()),
        }
    }
}

impl<F: Future<Output: Completion<Kind>>, Kind> Completion<(Kind,)> for F {
    fn complete(self) -> Returned {
        crate::task::block_on(self).complete()
    }
}

/// For a hook that ends in a panic or in `process::exit`.
impl Completion<[(); 0]> for Never {
    fn complete(self) -> Returned {
        self
    }
}
