//! The hidden part of an error: its chain of causes, to search and to log.

use std::any::Any;
use std::error::Error;
use std::io;

use axum::BoxError;

use crate::TaskErrorKind;

/// Ends the walk along a chain of causes that loops.
const LONGEST_CHAIN: usize = 64;

pub(super) enum Cause {
    Boxed(BoxError),
    /// Kept whole, because boxing it would hide its outermost error from downcasts.
    Anyhow(anyhow::Error),
}

impl Cause {
    pub(super) fn new(error: impl Into<BoxError> + 'static) -> Self {
        let mut error = Some(error);
        let any: &mut dyn Any = &mut error;
        match any.downcast_mut().and_then(Option::take) {
            Some(error) => Self::Anyhow(error),
            None => Self::Boxed(error.expect("only the other arm takes it").into()),
        }
    }

    pub(super) fn outermost(&self) -> &(dyn Error + 'static) {
        match self {
            Self::Boxed(error) => &**error,
            Self::Anyhow(error) => &**error,
        }
    }

    pub(super) fn find<E: Error + Send + Sync + 'static>(&self) -> Option<&E> {
        let context = match self {
            Self::Anyhow(error) => error.downcast_ref(),
            Self::Boxed(_) => None,
        };
        context.or_else(|| chain(self.outermost()).find_map(|error| error.downcast_ref()))
    }
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        // The `source` of an `io::Error` skips the error that it wraps.
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => error.source(),
        }
    })
    .take(LONGEST_CHAIN)
}

/// Every message in the chain, outermost first, but for those that a wrapper has quoted.
pub(super) fn text(error: &(dyn Error + 'static)) -> String {
    let join = |text: String, next: String| match text.ends_with(&format!(": {next}")) {
        false if text != next => format!("{text}: {next}"),
        _ => text,
    };
    // A `TaskError` has its kind in the middle of its own message.
    let links = chain(error).enumerate();
    let links = links.filter(|(depth, error)| *depth == 0 || !error.is::<TaskErrorKind>());
    crate::unwind::catch(|| links.map(|(_, error)| error.to_string()).reduce(join))
        .unwrap_or_else(|panic| Some(format!("an error whose `Display` panicked: {panic}")))
        .unwrap_or_default()
}
