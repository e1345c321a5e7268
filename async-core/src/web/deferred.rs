//! A response that someone else supplies later.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Instant, Sleep};

use super::advice::guarded;
use super::completer::log_unsent;
use super::error::Answer;
use super::race::{Ending, Race};
use super::{Completer, Error, Result};

type Hook = Box<dyn FnOnce(Ending) + Send>;

/// A response that any thread or task supplies later: Spring's `DeferredResult`.
///
/// A handler awaits it, or returns it from a plain `fn`. It holds no thread while it waits. It gives
/// the first of: a [`Completer`]'s result; at the time limit, the fallback or else a 503; an error
/// when every completer has been dropped.
///
/// ```
/// use std::time::Duration;
/// use async_core::web::Deferred;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> async_core::web::Result<()> {
/// let (quote, completer) = Deferred::new(Duration::from_secs(60));
/// std::thread::spawn(move || completer.complete("fresh"));
/// assert_eq!(quote.fallback(|| "cached").await?, "fresh");
/// # Ok(())
/// # }
/// ```
///
/// # Panics
///
/// If it has to wait outside a tokio runtime with timers, or is polled after it has given its result.
#[must_use = "await it or return it from the handler; dropping it counts as a disconnect"]
pub struct Deferred<T> {
    race: Arc<Race<T>>,
    limit: Duration,
    timer: Option<Pin<Box<Sleep>>>,
    fallback: Option<Box<dyn FnOnce() -> T + Send>>,
    hooks: Vec<Hook>,
    has_ended: bool,
}

impl<T> Deferred<T> {
    /// Makes both ends. The time `limit` runs from now; `Duration::MAX` means none.
    pub fn new(limit: Duration) -> (Self, Completer<T>) {
        let race = Arc::new(Race::new(Instant::now().checked_add(limit)));
        let completer = Completer::new(&race);
        let deferred = Self {
            race,
            limit,
            timer: None,
            fallback: None,
            hooks: Vec::new(),
            has_ended: false,
        };
        (deferred, completer)
    }

    /// Sets the answer for a timeout. It is computed only then, on the request's task, so it should
    /// not block.
    pub fn fallback(mut self, fallback: impl FnOnce() -> T + Send + 'static) -> Self {
        self.fallback = Some(Box::new(fallback));
        self
    }

    /// Adds a hook that runs exactly once, on the request's task, however the wait ends.
    pub fn on_completion(mut self, hook: impl FnOnce(Ending) + Send + 'static) -> Self {
        self.hooks.push(Box::new(hook));
        self
    }

    fn poll_race(&mut self, context: &mut Context<'_>) -> Poll<(Ending, Option<Result<T>>)> {
        let outcome = self.race.poll(context.waker());
        let (Poll::Pending, Some(deadline)) = (&outcome, self.race.deadline) else {
            return outcome;
        };
        let start = || Box::pin(tokio::time::sleep_until(deadline));
        ready!(self.timer.get_or_insert_with(start).as_mut().poll(context));
        Poll::Ready(self.race.close(Ending::TimedOut))
    }

    fn without_result(&mut self, ending: Ending) -> Result<T> {
        match (ending, self.fallback.take()) {
            (Ending::TimedOut, Some(fallback)) => crate::unwind::catch(fallback)
                .map_err(|panic| format!("the fallback of a `Deferred` panicked: {panic}").into()),
            (Ending::TimedOut, None) => Err(Error::answered(Answer::TimedOut).caused_by(format!(
                "a `Deferred` had no result within {:?}",
                self.limit
            ))),
            _ => Err(Error::answered(Answer::to_lost_work())
                .caused_by("the `Completer` of a `Deferred` was dropped without a result")),
        }
    }

    fn end(&mut self, ending: Ending) {
        self.has_ended = true;
        self.timer = None;
        for hook in self.hooks.drain(..) {
            guarded("a completion hook", || {
                hook(ending);
                Ok(())
            });
        }
    }
}

impl<T> Future for Deferred<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        assert!(
            !self.has_ended,
            "this `Deferred` has already given its result"
        );
        let (ending, result) = ready!(self.poll_race(context));
        let result = result.unwrap_or_else(|| self.without_result(ending));
        self.end(ending);
        Poll::Ready(result)
    }
}

#[diagnostic::do_not_recommend]
impl<T> crate::__private::UnderWay for Deferred<T> {}

impl<T> Drop for Deferred<T> {
    fn drop(&mut self) {
        if self.has_ended {
            return;
        }
        if let (_, Some(Err(error))) = self.race.close(Ending::Disconnected) {
            log_unsent(Ending::Disconnected, &error);
        }
        self.end(Ending::Disconnected);
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deferred")
            .field("limit", &self.limit)
            .field("ending", &self.race.ending())
            .finish_non_exhaustive()
    }
}
