//! How a thread waits: a short spin while that costs less than sleeping, then a park.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use crossbeam_utils::Backoff;
use tokio::runtime::Handle;
use tokio::task::coop::{has_budget_remaining, poll_proceed, unconstrained};

use crate::sync::{MODEL, Mutex, thread};

/// About the least CPU that it takes to put a thread to sleep and wake it.
const SLEEP: Duration = Duration::from_micros(3);
/// The CPU that spinning may lose for each call, on average.
const LOSS: Duration = Duration::from_nanos(200);
/// The most that a thread may save up.
const MOST_CREDIT: Duration = Duration::from_micros(200);
/// The other side may be waiting for this very core.
const YIELD_AFTER: Duration = Duration::from_micros(1);

/// What a thread spins for.
#[derive(Clone, Copy)]
pub(crate) enum Spin {
    /// A worker, for the next call.
    ForCall,
    /// A caller, for its result.
    ForResult,
}

/// A spin costs the time that it takes, and earns a [`SLEEP`] if it succeeds. Each call adds a
/// [`LOSS`]. A thread that has run out of credit saves up before it tries again.
#[derive(Clone, Copy)]
struct Account {
    credit: Duration,
    is_saving: bool,
}

thread_local! {
    static ACCOUNTS: [Cell<Account>; 2] =
        const { [Cell::new(Account::new(Spin::ForCall)), Cell::new(Account::new(Spin::ForResult))] };
}

impl Spin {
    /// The longest spin, and the credit for a new try.
    const fn limits(self) -> (Duration, Duration) {
        match self {
            // Within a burst, it rides out a caller's page fault.
            Self::ForCall => (Duration::from_micros(20), SLEEP),
            // It outlasts a worker's waking until that worker tries too, or the two would never
            // get in step.
            Self::ForResult => (Duration::from_micros(50), MOST_CREDIT),
        }
    }

    /// Spins until `attempt` gives a value, if that has paid lately. The thread has seen to this
    /// many `calls` since it last asked.
    pub(crate) fn until<T>(self, calls: u32, attempt: impl FnMut() -> Option<T>) -> Option<T> {
        self.until_if(calls, || true, attempt)
    }

    fn until_if<T>(
        self,
        calls: u32,
        may: impl FnOnce() -> bool,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        if MODEL {
            return attempt();
        }
        let mut account = ACCOUNTS.with(|all| all[self as usize].get());
        let mut value = None;
        if let Some(limit) = account.allowance(self, calls) {
            let (began, backoff) = (Instant::now(), Backoff::new());
            let mut spent = if may() { Duration::ZERO } else { Duration::MAX };
            while spent < limit {
                match spent < YIELD_AFTER {
                    true => backoff.spin(),
                    false => std::thread::yield_now(),
                }
                value = attempt();
                if value.is_some() {
                    break;
                }
                spent = began.elapsed();
            }
            // Time beyond the limit went to another thread.
            account.settle(spent.min(limit), value.is_some());
        }
        ACCOUNTS.with(|all| all[self as usize].set(account));
        value
    }
}

impl Account {
    const fn new(spin: Spin) -> Self {
        Self {
            credit: spin.limits().1,
            is_saving: false,
        }
    }

    /// How long this wait may spin.
    fn allowance(&mut self, spin: Spin, calls: u32) -> Option<Duration> {
        let (longest, enough) = spin.limits();
        self.credit = (self.credit + LOSS * calls).min(MOST_CREDIT);
        self.is_saving &= self.credit < enough;
        (!self.is_saving).then(|| self.credit.min(longest))
    }

    fn settle(&mut self, spent: Duration, succeeded: bool) {
        let earned = if succeeded { SLEEP } else { Duration::ZERO };
        self.credit = (self.credit + earned).saturating_sub(spent);
        self.is_saving = self.credit.is_zero();
    }
}

/// Spins in a poll, but only on a runtime that has no other task to hold up.
pub(super) fn spin_in_poll(context: &mut Context<'_>, is_done: impl Fn() -> bool) -> bool {
    let is_alone = || {
        let own = usize::from(tokio::task::try_id().is_some());
        Handle::try_current().is_ok_and(|runtime| runtime.metrics().num_alive_tasks() == own)
    };
    // A task whose calls are always done must still yield now and then.
    let Some(Poll::Ready(turn)) = (!MODEL && has_budget_remaining()).then(|| poll_proceed(context))
    else {
        return false;
    };
    (Spin::ForResult.until_if(1, is_alone, || is_done().then(|| turn.made_progress()))).is_some()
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of `waits` that a spin ends, and the CPU that spinning loses on each.
    fn replay(spin: Spin, waits: &[Duration]) -> (f64, Duration) {
        const COUNT: u32 = 1_000_000;
        let mut account = Account {
            credit: Duration::ZERO,
            ..Account::new(spin)
        };
        let (mut ended, mut spent) = (0, Duration::ZERO);
        for &wait in waits.iter().cycle().take(COUNT as usize) {
            if let Some(limit) = account.allowance(spin, 1) {
                account.settle(wait.min(limit), wait <= limit);
                (ended, spent) = (ended + u32::from(wait <= limit), spent + wait.min(limit));
            }
        }
        (
            f64::from(ended) / f64::from(COUNT),
            spent.saturating_sub(SLEEP * ended) / COUNT,
        )
    }

    #[test]
    fn spinning_goes_on_only_while_it_costs_less_than_sleeping() {
        let micros = Duration::from_micros;
        for spin in [Spin::ForCall, Spin::ForResult] {
            assert!(replay(spin, &[micros(1)]).0 > 0.99);
            for long in [4, 10, 40, 100, 100_000].map(micros) {
                for waits in [&[long][..], &[long, micros(1)], &[long, long, micros(0)]] {
                    assert!(replay(spin, waits).1 <= LOSS, "{waits:?}");
                }
            }
        }
    }
}
