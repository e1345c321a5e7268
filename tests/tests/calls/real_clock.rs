//! Delays, and their drain, in an app that serves the whole process.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_core::{App, FailureKind, Submit};
use chrono::Utc;
use tests::Reports;

use crate::drain::until_drain;
use crate::rig::{Kind, MOMENT, value};
use crate::work::*;

/// Only one such app runs at a time.
fn with_app(test: impl FnOnce(App, Journal, Reports)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let reports = Reports::default();
    let builder =
        App::builder().config_str("executors.pool.core_size = 1\njobs.stacked.enabled = false");
    let builder = builder
        .manage(crate::jobs::Script::default())
        .on_failure(reports.handler());
    let app = builder.start().unwrap();
    let journal = Journal::of(&app);
    test(app, journal, reports);
}

#[test]
fn a_delayed_call_never_starts_early() {
    with_app(|_app, _, _| {
        let now = || async { (Instant::now(), Utc::now()) };
        let _distant = Submit::after(HOUR)
            .call(|| Kind::Plain.call(now()))
            .cancel_on_drop();
        // More than are moved on at once, and each sooner than the one before.
        let delays = (0..600).rev().map(|step| Duration::from_micros(100 * step));
        let calls = Vec::from_iter(delays.map(|delay| {
            let (instant, date) = (Instant::now() + delay, Utc::now() + delay);
            let after = Submit::after(delay).call(|| Kind::Mixed.call(now()));
            (
                instant,
                after,
                date,
                Submit::at(date).call(|| Kind::Mixed.call(now())),
            )
        }));
        for (instant, after, date, at) in calls {
            assert!(value(after).0 >= instant && value(at).1 >= date);
        }
    });
}

#[test]
fn a_task_may_wait_for_a_delayed_call_on_its_one_slot() {
    with_app(|_app, journal, _| {
        for kind in [Kind::Plain, Kind::Async] {
            let work = journal.work(1).failing(1).pausing(MILLI);
            let delayed = move || Submit::after(MOMENT).call(|| ordered_retried(kind, work));
            assert_eq!(value(kind.call(async { delayed().await })).unwrap(), Ok(2));
        }
    });
}

#[test]
fn the_drain_waits_only_for_delays_that_end_within_ten_seconds() {
    with_app(|app, journal, reports| {
        let kind = Kind::Mixed;
        Submit::after(4 * MOMENT).call(|| ordered(kind, journal.work(1)));
        ordered(kind, journal.work(2));
        Submit::after(HOUR).call(|| ordered(kind, journal.work(3)));
        Submit::after(MOMENT).call(|| ordered(kind, journal.work(4)));
        ordered(kind, journal.work(5));
        Submit::at(Utc::now() + 4 * MOMENT).call(|| once(kind, journal.work(6)));
        Submit::at(Utc::now() + HOUR).call(|| once(kind, journal.work(7)));
        let (soon, distant) = (journal.work(8), journal.work(9));
        kind.call(async move {
            until_drain().await;
            Submit::after(MOMENT).call(|| once(kind, soon));
            Submit::after(Duration::from_secs(11)).call(|| once(kind, distant));
        });
        app.shutdown_blocking().unwrap();
        let mut ran = journal.ids();
        ran.sort_unstable();
        assert_eq!(ran, [1, 2, 6, 8]);
        assert_eq!(reports.kinds(), [FailureKind::Cancelled; 5]);
        assert_says(&reports.all()[0].cause, "not due within 10 s");
    });
}
