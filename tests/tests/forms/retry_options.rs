//! The options of `retry`, wherever they are written.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_core::{
    App, Inject, Retry, RetryPolicy, ScheduleErrorKind, Trigger, async_task, attempt, component,
    progress, scheduled,
};

use crate::start;

/// The number of the attempt that failed.
type Failed = Result<(), u32>;

fn before_third(attempt: &u32) -> bool {
    *attempt < 3
}

#[test]
fn when_is_a_function_or_a_closure() {
    #[async_task(retry(attempts = 9, backoff = 0, when = before_third))]
    fn named() -> Failed {
        Err(attempt())
    }

    #[async_task(retry(backoff = "1h", when = |n| if n.is_power_of_two() { Retry::After(Duration::ZERO) } else { Retry::No }, attempts = 9))]
    async fn closure() -> Failed {
        Err(attempt())
    }

    fn is_short<E: Debug>(error: &E) -> bool {
        format!("{error:?}").len() < 3
    }

    #[async_task(retry(attempts = 9, backoff = 0, when = is_short))]
    async fn generic<E: Debug + From<u32>>() -> Result<(), E> {
        Err((attempt() * 50).into())
    }

    let _app = start();
    assert_eq!(named().wait().unwrap(), Err(3));
    assert_eq!(closure().wait().unwrap(), Err(3));
    assert_eq!(generic::<u64>().wait().unwrap(), Err(100));
}

#[test]
fn a_blocks_when_applies_to_the_methods_that_it_fits() {
    struct Client;

    #[async_task(retry(attempts = 9, backoff = 0, when = Self::is_transient))]
    impl Client {
        fn is_transient(attempt: &u32) -> bool {
            *attempt < 2
        }

        pub(crate) fn get(&self) -> Failed {
            Err(attempt())
        }

        pub(crate) fn size(&self) -> u32 {
            attempt()
        }
    }

    let (_app, client) = (start(), Arc::new(Client));
    assert_eq!(client.get().wait().unwrap(), Err(2));
    assert_eq!(client.size().wait().unwrap(), 1);
}

#[test]
fn an_attempt_timeout_retries_a_function_that_returns_nothing() {
    #[async_task(retry(
        attempts = 1000,
        backoff = 0,
        multiplier = 1.5,
        max_backoff = "1s",
        jitter = "1ms",
        attempt_timeout = "20ms"
    ))]
    async fn hangs_once() {
        if attempt() == 1 {
            std::future::pending::<()>().await;
        }
    }

    let _app = start();
    hangs_once().wait().unwrap();
}

#[derive(Default)]
struct Poller(Mutex<Vec<i64>>);

#[component]
impl Poller {
    fn is_transient(attempt: &u32) -> bool {
        *attempt < 4
    }

    #[scheduled(initial_delay = "1h", retry(attempts = 9, backoff = "${poll.backoff:1m}", multiplier = 3, max_backoff = "5m", when = Self::is_transient))]
    fn poll(&self, scheduler: Inject<async_core::Scheduler>) -> Failed {
        self.0
            .lock()
            .unwrap()
            .push(scheduler.now().timestamp() % 3600 / 60);
        progress(attempt().into(), 10);
        Err(attempt())
    }
}

/// The minute of each attempt.
fn polls(config: &str) -> Vec<i64> {
    let builder = App::builder()
        .manage(Poller::default())
        .only_jobs(["Poller::poll"]);
    let app = builder.config_str(config).start_test().unwrap();
    assert_eq!(app.job("Poller::poll").status().progress, None);
    app.advance_blocking(Duration::from_secs(2 * 3600));
    assert_eq!(app.job("Poller::poll").status().progress, Some((4, 10)));
    app.get::<Poller>().0.lock().unwrap().clone()
}

#[test]
fn a_job_takes_every_option_and_its_table_keeps_the_when() {
    assert_eq!(polls(""), [0, 1, 4, 9]);
    let table =
        "[jobs.'Poller::poll']\nretry = { attempts = 20, backoff = '2m', multiplier = 2.0 }";
    assert_eq!(polls(table), [0, 2, 6, 14]);
}

#[test]
fn bad_values_stop_start_up_with_their_place() {
    for (config, place, message) in [
        (
            "poll.backoff = '1h'",
            "`Poller::poll` at",
            "`max_backoff` is below `backoff`, which is 1h",
        ),
        (
            "[scheduler.retry]\nmultiplier = 0.5",
            "config_str:2",
            "`multiplier` must be a number from 1 up",
        ),
        (
            "[scheduler.retry]\nmultiplier = nan",
            "config_str:2",
            "`multiplier` must be a number from 1 up",
        ),
        (
            "[scheduler.retry]\nbackoff = '1m'\nmax_backoff = '1s'",
            "config_str:3",
            "raise it, or lower `backoff`",
        ),
        (
            "[tasks.poll_once.retry]\nattempt_timeout = 0",
            "config_str:2",
            "must be longer than zero",
        ),
        (
            "[scheduler.retry]\nmaxDelay = '1m'",
            "config_str:2",
            "here it is called `max_backoff`",
        ),
        (
            "[scheduler.retry]\nincludes = 'Io'",
            "config_str:2",
            "`when = ..`",
        ),
        (
            "[scheduler.retry]\nwhen = 'f'",
            "config_str:2",
            "`when = ..`",
        ),
    ] {
        let builder = App::builder()
            .manage(Poller::default())
            .only_jobs(["Poller::poll"]);
        let error = builder.config_str(config).start_test().unwrap_err();
        let [problem] = error.problems() else {
            panic!("{error}")
        };
        let text = problem.to_string();
        assert!(text.starts_with(place) && text.contains(message), "{text}");
    }
}

#[async_task(retry)]
#[expect(dead_code, reason = "it is only configured")]
fn poll_once() -> Failed {
    Ok(())
}

#[test]
fn a_trigger_takes_a_policy() {
    let app = start();
    let policy = RetryPolicy::new().attempts(9).backoff(Duration::ZERO);
    let with = |policy| Trigger::never().retry_policy(policy);
    let fails = || Failed::Err(attempt());
    let job = app
        .schedule("job", with(policy.clone().when(before_third)), fails)
        .unwrap();
    let last_attempt = || job.run_now().wait().unwrap().unwrap_err().to_string();
    assert_eq!(last_attempt(), "3");
    job.reschedule(Trigger::never()).unwrap();
    assert_eq!(last_attempt(), "3");
    job.reschedule(Trigger::never().retry(5, Duration::ZERO))
        .unwrap();
    assert_eq!(last_attempt(), "5");

    for (bad, message) in [
        (policy.clone().multiplier(0.0), "`multiplier`"),
        (
            policy
                .clone()
                .backoff(Duration::from_secs(2))
                .max_backoff(Duration::from_secs(1)),
            "`max_backoff`",
        ),
        (policy.when(|_: &String| true), "not this work's error type"),
    ] {
        let scheduled = app.schedule("bad", with(bad.clone()), fails).unwrap_err();
        for error in [scheduled, job.reschedule(with(bad)).unwrap_err()] {
            assert_eq!(error.kind(), ScheduleErrorKind::Invalid);
            assert!(error.to_string().contains(message), "{error}");
        }
    }
}
