//! What only some calls carry: a span, a decoration, argument text, a job's settings.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use tracing::Span;

use super::{Outcome, Retry, TaskError};
use crate::sync::Mutex;

/// The text of the arguments that `args(..)` chose.
#[derive(Debug)]
pub struct Args(Option<Box<str>>);

impl Args {
    /// No arguments were chosen.
    #[inline]
    pub const fn none() -> Self {
        Self(None)
    }

    /// Formats the arguments now, because the task will consume them.
    pub fn new(args: &[(&str, &dyn Debug)]) -> Self {
        let pairs: Vec<_> = args
            .iter()
            .map(|(name, value)| format!("{name} = {value:?}"))
            .collect();
        Self(Some(pairs.join(", ").into()))
    }
}

/// Wraps each stretch of a task's code: the whole of a `fn`, or one poll of an `async fn`.
pub(crate) type Decoration = Box<dyn FnMut(&mut dyn FnMut()) + Send>;

/// Follows a job's run.
pub(crate) trait Observer: Send + Sync {
    /// Called on the worker, before each attempt. They count from 1.
    fn started(&self, attempt: u32);

    /// Called once, as soon as the outcome is fixed. After a timeout or a cancel, a `fn` may run on.
    fn resolved(&self, ending: &Ending);

    /// Called once, after [`resolved`](Self::resolved), when the body has really ended or will
    /// never start.
    fn ended(&self);
}

/// How a job's run ended.
#[derive(Clone)]
pub(crate) enum Ending {
    Succeeded,
    /// It returned an `Err` with this text.
    Failed(String),
    NoValue(TaskError),
}

impl Ending {
    pub(crate) fn outcome(&self) -> Outcome {
        match self {
            Self::Succeeded => Outcome::Succeeded,
            Self::Failed(_) => Outcome::Failed,
            Self::NoValue(error) => error.kind().into(),
        }
    }

    pub(crate) fn cause(&self) -> Option<String> {
        match self {
            Self::Succeeded => None,
            Self::Failed(text) => Some(text.clone()),
            Self::NoValue(error) => Some(error.cause()),
        }
    }
}

/// A job's settings, which override the function's.
pub(crate) struct Steering {
    pub(crate) name: Arc<str>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<Retry>,
    pub(crate) first_attempt: u32,
    pub(crate) observer: Arc<dyn Observer>,
}

/// The caller's context. The run takes it, so that a handle that is kept holds no span open.
pub(super) struct Ambient {
    pub(super) span: Span,
    pub(super) decoration: Option<Decoration>,
}

pub(crate) struct Extras {
    pub(super) ambient: Mutex<Option<Ambient>>,
    pub(super) args: Option<Box<str>>,
    pub(super) steering: std::sync::OnceLock<Steering>,
    /// Counts the outcome and the end of the body, so that the second tells the observer.
    pub(super) steps: std::sync::atomic::AtomicU8,
}

impl Extras {
    /// Captures the current span too. Gives `None`, and allocates nothing, if there is nothing to carry.
    #[inline]
    pub(crate) fn capture(
        args: Args,
        decoration: Option<Decoration>,
        is_run: bool,
    ) -> Option<Box<Self>> {
        let span = Span::current();
        if span.is_none() && decoration.is_none() && args.0.is_none() && !is_run {
            return None;
        }
        let ambient = Mutex::new(Some(Ambient { span, decoration }));
        Some(Box::new(Self {
            ambient,
            args: args.0,
            steering: Default::default(),
            steps: Default::default(),
        }))
    }
}
