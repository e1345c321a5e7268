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
/// The most CPU that a wait may lose to spinning, on average.
const LOSS: Duration = Duration::from_nanos(200);
/// The most that a thread may save up.
const MOST_CREDIT: Duration = Duration::from_micros(200);

/// What a thread spins for.
#[derive(Clone, Copy)]
pub(crate) enum Spin {
    /// A worker, for the next call.
    ForCall,
    /// A caller, for its result.
    ForResult,
}

/// A spin costs the time that it takes, and earns a [`SLEEP`] if it succeeds. A thread that is out of
/// credit skips enough spins to keep within [`LOSS`], and then gets a little to try again with.
#[derive(Clone, Copy)]
struct Account {
    credit: Duration,
    skips: u32,
}

thread_local! {
    static ACCOUNTS: [Cell<Account>; 2] =
        const { [const { Cell::new(Account { credit: Duration::ZERO, skips: 0 }) }; 2] };
}

impl Spin {
    /// The longest spin, and the credit for a new try.
    fn limits(self) -> (Duration, Duration) {
        match self {
            Self::ForCall => (SLEEP, SLEEP),
            // It outlasts a worker's waking until that worker tries too, or the two would never
            // get in step.
            Self::ForResult => (MOST_CREDIT / 4, MOST_CREDIT),
        }
    }

    /// Spins until `attempt` gives a value, if that has paid lately.
    pub(crate) fn until<T>(self, attempt: impl FnMut() -> Option<T>) -> Option<T> {
        self.until_if(|| true, attempt)
    }

    fn until_if<T>(
        self,
        may: impl FnOnce() -> bool,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        if MODEL {
            return attempt();
        }
        let mut account = ACCOUNTS.with(|all| all[self as usize].get());
        let mut value = None;
        if let Some(limit) = account.allowance(self) {
            let (began, backoff, may) = (Instant::now(), Backoff::new(), may());
            let mut spent = if may { Duration::ZERO } else { Duration::MAX };
            while spent < limit {
                backoff.snooze();
                value = attempt();
                if value.is_some() {
                    break;
                }
                spent = began.elapsed();
            }
            account.settle(self, spent, value.is_some());
        }
        ACCOUNTS.with(|all| all[self as usize].set(account));
        value
    }
}

impl Account {
    /// How long this wait may spin.
    fn allowance(&mut self, spin: Spin) -> Option<Duration> {
        let (longest, fresh) = spin.limits();
        if self.skips > 0 {
            self.skips -= 1;
            return None;
        }
        if self.credit.is_zero() {
            self.credit = fresh;
        }
        Some(self.credit.min(longest))
    }

    fn settle(&mut self, spin: Spin, spent: Duration, succeeded: bool) {
        let earned = if succeeded { SLEEP } else { Duration::ZERO };
        self.credit = (self.credit + earned)
            .saturating_sub(spent)
            .min(MOST_CREDIT);
        if self.credit.is_zero() {
            self.skips = spin.limits().1.div_duration_f32(LOSS) as u32;
        }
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
    (Spin::ForResult.until_if(is_alone, || is_done().then(|| turn.made_progress()))).is_some()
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
            skips: 0,
        };
        let (mut ended, mut spent) = (0, Duration::ZERO);
        for &wait in waits.iter().cycle().take(COUNT as usize) {
            if let Some(limit) = account.allowance(spin) {
                account.settle(spin, wait.min(limit), wait <= limit);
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
            assert_eq!(replay(spin, &[micros(1)]), (1.0, Duration::ZERO));
            for long in [4, 10, 40, 100, 100_000].map(micros) {
                for waits in [&[long][..], &[long, micros(1)], &[long, long, micros(0)]] {
                    assert!(replay(spin, waits).1 <= LOSS, "{waits:?}");
                }
            }
        }
    }
}
