//! The `retry` option.

use std::time::{Duration, Instant};

use async_core::{TaskErrorKind, TaskHandle, async_task};
use tests::eventually;

use crate::rig::{Events, Kind, Rig, error, value};

type Attempted = Result<usize, String>;

/// Records its attempts, and decides how each ends.
#[derive(Clone)]
struct Script {
    attempts: Events<Instant>,
    ending: fn(usize) -> Attempted,
}

impl Script {
    fn new(ending: fn(usize) -> Attempted) -> Self {
        let attempts = Events::default();
        Self { attempts, ending }
    }

    fn failing() -> Self {
        Self::new(|attempt| Err(format!("attempt {attempt}")))
    }

    fn attempt(self) -> Attempted {
        self.attempts.push(Instant::now());
        (self.ending)(self.made())
    }

    fn made(&self) -> usize {
        self.attempts.all().len()
    }
}

/// Defines a function that plays a script in a `fn` or an `async fn` with these options.
macro_rules! player {
    ($name:ident: $($option:tt)*) => {
        fn $name(kind: Kind, script: &Script) -> TaskHandle<Attempted> {
            #[async_task(executor = "pool", $($option)*)]
            fn plain(script: Script) -> Attempted {
                script.attempt()
            }

            #[async_task(executor = "pool", $($option)*)]
            async fn asynchronous(script: Script) -> Attempted {
                script.attempt()
            }

            if kind.next_is_async() { asynchronous(script.clone()) } else { plain(script.clone()) }
        }
    };
}

player!(thrice: retry(attempts = 3, backoff = "20ms"));
player!(hourly: retry(attempts = 3, backoff = "1h"));
player!(limited: retry(attempts = 100000, backoff = "5ms"), timeout = "100ms");

for_every_kind!(
    the_first_success_ends_the_attempts,
    the_last_error_is_the_only_one_reported,
    a_panic_is_not_retried,
    a_call_holds_no_slot_between_attempts,
    a_task_may_wait_for_a_call_that_is_retried_on_its_one_slot,
    a_cancel_cuts_the_backoff_short,
    the_timeout_covers_all_attempts,
);

fn the_first_success_ends_the_attempts(kind: Kind) {
    let rig = Rig::new("");
    let script = Script::new(|attempt| (attempt > 1).then_some(attempt).ok_or_else(String::new));
    assert_eq!(value(thrice(kind, &script)), Ok(2));
    let stats = rig.pool.stats();
    assert_eq!((script.made(), stats.succeeded, stats.failed), (2, 1, 0));
}

fn the_last_error_is_the_only_one_reported(kind: Kind) {
    let rig = Rig::new("");
    let script = Script::failing();
    thrice(kind, &script);
    rig.finish();
    let causes = Vec::from_iter(rig.reports.all().into_iter().map(|report| report.cause));
    assert_eq!(causes, ["attempt 3"]);
    for pair in script.attempts.all().windows(2) {
        assert!(pair[1] - pair[0] >= Duration::from_millis(20));
    }
}

fn a_panic_is_not_retried(kind: Kind) {
    let _rig = Rig::new("");
    let script = Script::new(|_| panic!("on purpose"));
    assert_eq!(error(thrice(kind, &script)), TaskErrorKind::Panicked);
    assert_eq!(script.made(), 1);
}

fn a_call_holds_no_slot_between_attempts(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 0, rejection = 'abort'");
    let script = Script::failing();
    let _retried = hourly(kind, &script).cancel_on_drop();
    eventually("an attempt is made", || script.made() == 1);
    rig.await_load(0, 0);
    assert_eq!(rig.pool.stats().pending, 1);
    assert_eq!(value(kind.call(async move { script.made() })), 1);
}

fn a_task_may_wait_for_a_call_that_is_retried_on_its_one_slot(kind: Kind) {
    let _rig = Rig::new("core_size = 1");
    let parent = kind.call(async move { thrice(kind, &Script::failing()).await.unwrap() });
    assert_eq!(value(parent), Err("attempt 3".into()));
}

fn a_cancel_cuts_the_backoff_short(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    let script = Script::failing();
    let handle = hourly(kind, &script);
    eventually("an attempt is made", || script.made() == 1);
    handle.cancel();
    drop(handle);
    rig.finish();
    assert_eq!((script.made(), rig.reports.all()), (1, vec![]));
}

fn the_timeout_covers_all_attempts(kind: Kind) {
    let rig = Rig::new("");
    let handle = limited(kind, &Script::failing());
    assert_eq!(error(handle), TaskErrorKind::TimedOut);
    rig.finish();
    assert_eq!(rig.reports.all(), []);
}
