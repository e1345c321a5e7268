//! The hidden part of an error: its chain of causes, to search and to log.

use std::any::Any;
use std::error::Error;

use axum::BoxError;

use crate::task::causes::chain;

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
