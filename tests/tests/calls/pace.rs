//! `rate_limit` and `queue_timeout`.

use std::time::{Duration, Instant};

use async_core::{App, ExecutorConfig, FailureKind, Submit, TaskErrorKind, TaskState};

use crate::rig::{Kind, MOMENT, error, value};
use crate::work::*;

for_every_kind!(
    every_attempt_counts_toward_the_rate,
    a_quiet_spell_saves_up_no_starts,
    a_call_that_waits_for_the_rate_is_pending_and_holds_no_slot,
    a_new_rate_applies_to_the_calls_that_wait,
    a_call_that_was_queued_too_long_never_starts,
    the_queue_timeout_includes_waiting_for_the_rate,
    the_queue_timeout_leaves_out_a_turn_a_delay_and_a_backoff,
    a_call_that_times_out_in_the_queue_passes_its_turn_on,
    a_queue_timeout_can_be_set_live,
);

/// None of `starts` could be counted before `since`, and a task notes each only after it is counted.
#[track_caller]
pub(crate) fn assert_rate(starts: &[Start], since: Instant, most: u32, window: Duration) {
    let mut times = Vec::from_iter(starts.iter().map(|start| start.real));
    times.sort();
    for (before, time) in (0..).zip(times) {
        assert!(
            time - since >= before / most * window,
            "start {before} is early"
        );
    }
}

fn every_attempt_counts_toward_the_rate(kind: Kind) {
    let ((rig, journal), since) = (rig("rate_limit = '3/20ms'"), Instant::now());
    for id in 0..4 {
        let work = journal
            .work(id)
            .key(id % 2)
            .failing(2)
            .pausing(Duration::ZERO);
        retried(kind, work.clone());
        ordered_retried(kind, work);
    }
    rig.app.idle_blocking();
    assert_eq!(journal.starts().len(), 24);
    assert_rate(&journal.starts(), since, 3, 20 * MILLI);
}

fn a_quiet_spell_saves_up_no_starts(kind: Kind) {
    let (rig, journal) = rig("rate_limit = '2/10ms'");
    value(once(kind, journal.work(0))).unwrap();
    std::thread::sleep(MOMENT);
    let since = Instant::now();
    (1..9).for_each(|id| drop(once(kind, journal.work(id))));
    rig.app.idle_blocking();
    assert_rate(&journal.starts()[1..], since, 2, 10 * MILLI);
}

fn a_call_that_waits_for_the_rate_is_pending_and_holds_no_slot(kind: Kind) {
    let (rig, journal) = rig("core_size = 1, rate_limit = '2/h'");
    let call = |id: u64| {
        Submit::now()
            .key(id.to_string())
            .call(|| once(kind, journal.work(id)))
    };
    let _calls = [1, 2, 3, 4].map(|id| call(id).cancel_on_drop());
    await_load(&rig, (0, 0, 2));
    // It stays in real time.
    rig.app.advance_blocking(9 * HOUR);
    std::thread::sleep(MOMENT);
    assert_eq!(journal.ids(), [1, 2]);
    assert_eq!(status(&rig.app, "3").state, TaskState::Pending);
}

fn a_new_rate_applies_to_the_calls_that_wait(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let set = |rate: &str| {
        let config = ExecutorConfig::new().rate_limit(rate.parse().unwrap());
        rig.pool.reconfigure(config).unwrap();
    };
    set("1/h");
    let _calls = [1, 2, 3, 4, 5].map(|id| once(kind, journal.work(id)).cancel_on_drop());
    await_load(&rig, (0, 0, 4));
    set("3/h");
    await_load(&rig, (0, 0, 2));
    set("1/ms");
    rig.app.idle_blocking();
    assert_eq!(journal.ids(), [1, 2, 3, 4, 5]);
}

/// Sets a `queue_timeout` that any call which has to wait runs into.
fn shorten(rig: &crate::rig::Rig) {
    let config = ExecutorConfig::new().queue_timeout(20 * MILLI);
    rig.pool.reconfigure(config).unwrap();
}

fn a_call_that_was_queued_too_long_never_starts(kind: Kind) {
    let (rig, journal) = rig("core_size = 1, queue_timeout = '1h'");
    let running = rig.occupy(kind, 1);
    shorten(&rig);
    let since = Instant::now();
    once(kind, journal.work(1));
    let error = task_error(retried(kind, journal.work(2)));
    assert!(error.kind() == TaskErrorKind::TimedOut && since.elapsed() >= 20 * MILLI);
    assert_says(error, "queue_timeout");
    await_load(&rig, (1, 0, 0));
    rig.finish();
    running.into_iter().for_each(value);
    assert_eq!((journal.ids(), journal.alive()), (vec![], 0));
    assert_eq!(rig.reports.kinds(), [FailureKind::TimedOut]);
    assert_eq!(rig.pool.stats().timed_out, 2);
}

fn the_queue_timeout_includes_waiting_for_the_rate(kind: Kind) {
    let (rig, journal) = rig("rate_limit = '1/h'");
    value(once(kind, journal.work(1))).unwrap();
    shorten(&rig);
    assert_eq!(error(once(kind, journal.work(2))), TaskErrorKind::TimedOut);
    rig.finish();
}

fn the_queue_timeout_leaves_out_a_turn_a_delay_and_a_backoff(kind: Kind) {
    let (rig, journal) = rig("queue_timeout = '2s'");
    let calls = [
        ordered_retried(kind, journal.work(1).failing(1)),
        ordered(kind, journal.work(2)),
        Submit::after(HOUR).call(|| once(kind, journal.work(3))),
    ];
    std::thread::sleep(2000 * MILLI + MOMENT);
    rig.app.advance_blocking(HOUR);
    assert_eq!(calls.map(value), [Ok(2), Ok(1), Ok(1)]);
}

fn a_call_that_times_out_in_the_queue_passes_its_turn_on(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let _running = rig.occupy(kind, 1);
    shorten(&rig);
    let calls = [1, 2, 3].map(|id| ordered(kind, journal.work(id)));
    assert_eq!(calls.map(error), [TaskErrorKind::TimedOut; 3]);
    await_load(&rig, (1, 0, 0));
}

fn a_queue_timeout_can_be_set_live(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let _running = rig.occupy(kind, 1);
    // So many that not all are timed for the statistics.
    let earlier = Vec::from_iter((0..300).map(|id| once(kind, journal.work(id))));
    shorten(&rig);
    assert_eq!(error(once(kind, journal.work(0))), TaskErrorKind::TimedOut);
    rig.finish();
    assert!(earlier.iter().all(|call| call.is_done()));
}

#[test]
fn a_pace_that_cannot_work_stops_start_up() {
    for (line, fix) in [
        ("rate_limit = '0/s'", "leave it out"),
        ("rate_limit = '5/0s'", "100/s"),
        ("rate_limit = 100", "100/s"),
        ("queue_timeout = '0s'", "leave it out"),
    ] {
        let builder = App::builder().config_str(format!("[executors.pool]\n{line}"));
        let error = builder.start_test().unwrap_err();
        assert_says(&error, fix);
        assert_says(&error, ":2");
    }
}
