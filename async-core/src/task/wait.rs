//! How a thread waits: a short spin while calls are frequent, then a park.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use crossbeam_utils::Backoff;
use tokio::task::coop::{has_budget_remaining, poll_proceed, unconstrained};

use crate::sync::{MODEL, Mutex, thread};

/// Decides whether spinning pays: only while one wait follows closely on another.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spinner {
    last_wait: Option<Instant>,
}

impl Spinner {
    /// Longer than the kernel takes to wake a thread, or two parked sides would never get in step.
    const SPIN: Duration = Duration::from_micros(50);
    /// Waits that begin further apart than this are sparse, and park at once.
    const FREQUENT: Duration = Duration::from_micros(200);

    /// Spins until `attempt` gives a value, if that is likely to be soon.
    pub(crate) fn spin<T>(&mut self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        if MODEL {
            return attempt();
        }
        let began = Instant::now();
        let last_wait = self.last_wait.replace(began)?;
        if began.duration_since(last_wait) > Self::FREQUENT {
            return None;
        }
        let backoff = Backoff::new();
        loop {
            backoff.snooze();
            if let Some(value) = attempt() {
                return Some(value);
            }
            if backoff.is_completed() && began.elapsed() > Self::SPIN {
                return None;
            }
        }
    }
}

/// Spins for a moment in a poll, which saves parking and waking the caller's runtime when the call
/// is tiny. Each miss doubles the number of polls that go without.
pub(super) fn spin_in_poll(context: &mut Context<'_>, is_done: impl Fn() -> bool) -> bool {
    const LIMIT: Duration = Duration::from_micros(2);
    const MOST_SKIPPED: u16 = 16;
    thread_local! {
        /// Polls still to skip, and how many the next miss will cost.
        static PENALTY: Cell<(u16, u16)> = const { Cell::new((0, 1)) };
    }

    let (skip, next) = PENALTY.get();
    if skip > 0 || MODEL {
        PENALTY.set((skip.saturating_sub(1), next));
        return false;
    }
    // A task whose calls are always done must still yield now and then.
    let Some(Poll::Ready(turn)) = has_budget_remaining().then(|| poll_proceed(context)) else {
        return false;
    };
    let began = Instant::now();
    while !is_done() {
        if began.elapsed() > LIMIT {
            PENALTY.set((next, (next * 2).min(MOST_SKIPPED)));
            return false;
        }
        std::hint::spin_loop();
    }
    turn.made_progress();
    PENALTY.set((0, 1));
    true
}

/// Blocks the thread until `future` is done. Works inside a runtime too.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    block_until(future, None).expect("a wait without a limit ends with a value")
}

/// As [`block_on`], but gives up after `limit`.
pub(crate) fn block_until<F: Future>(future: F, limit: Option<Duration>) -> Option<F::Output> {
    let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // A task's spent budget would make tokio's primitives wait for a yield that never comes.
    let mut future = pin!(unconstrained(future));
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            None => thread::park(),
            Some(Duration::ZERO) => return None,
            Some(left) => thread::park_timeout(left),
        }
    }
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A waker that runs `action` when it is first woken.
pub(crate) fn waker_fn(action: impl FnOnce() + Send + 'static) -> Waker {
    struct Once<F>(Mutex<Option<F>>);

    impl<F: FnOnce() + Send> Wake for Once<F> {
        fn wake(self: Arc<Self>) {
            let action = self.0.lock().take();
            if let Some(action) = action {
                action();
            }
        }
    }

    Arc::new(Once(Mutex::new(Some(action)))).into()
}
