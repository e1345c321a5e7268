//! Tasks that wait for each other in a circle, which passes through a key's line.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_core::{App, Submit, TaskError, TaskErrorKind, TaskHandle, async_task};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::rig::{Events, Kind, MOMENT, Rig, value};
use crate::work::*;

for_every_kind!(
    a_wait_for_ones_own_key_through_other_tasks_is_an_error,
    so_is_one_that_the_task_with_the_key_begins_last,
    so_is_one_through_a_call_that_its_caller_runs,
    of_two_keys_that_wait_for_each_other_one_call_is_rejected,
    a_long_wait_in_line_that_is_no_circle_goes_on,
    a_wait_that_was_given_up_closes_no_circle,
    nor_does_a_handle_that_was_polled_and_is_only_kept,
);

type Outcome = Result<Attempted, TaskError>;

/// Awaits what `last` calls, through `depth` tasks.
fn through(
    kind: Kind,
    depth: u32,
    last: impl FnOnce() -> Handle + Send + 'static,
) -> BoxFuture<'static, Outcome> {
    async move {
        match depth {
            0 => last().await,
            _ => kind.call(through(kind, depth - 1, last)).await?,
        }
    }
    .boxed()
}

/// Work that awaits what `step` gives, and notes how that ended.
fn noting<F>(
    work: Work,
    outcomes: &Events<Outcome>,
    step: impl Fn() -> F + Send + Sync + 'static,
) -> Work
where
    F: Future<Output = Outcome> + Send + 'static,
{
    let outcomes = outcomes.clone();
    work.doing(move || {
        let outcomes = outcomes.clone();
        step().map(move |outcome| outcomes.push(outcome))
    })
}

/// Then leaves time for the waits to be searched.
fn await_one_in_line(rig: &Rig) {
    tests::eventually("a call is in line", || rig.pool.stats().pending == 1);
    std::thread::sleep(2 * MOMENT);
}

#[track_caller]
fn assert_one_rejected(outcomes: &Events<Outcome>) {
    let errors = Vec::from_iter(outcomes.all().into_iter().filter_map(Result::err));
    let [error] = &errors[..] else {
        panic!("the errors are {errors:?}")
    };
    assert_eq!(error.kind(), TaskErrorKind::Rejected);
    assert_says(
        error,
        "through other tasks, but has the same `ordered_by` key",
    );
}

fn a_wait_for_ones_own_key_through_other_tasks_is_an_error(kind: Kind) {
    for (slots, depth, delay) in [(1, 1, Duration::ZERO), (8, 5, Duration::ZERO), (2, 2, HOUR)] {
        let (rig, journal) = rig(&format!("core_size = {slots}"));
        let (outcomes, later) = (Events::default(), journal.work(2));
        let first = noting(journal.work(1), &outcomes, move || {
            let later = later.clone();
            through(kind, depth, move || {
                Submit::after(delay).call(|| ordered(kind, later))
            })
        });
        assert_eq!(value(ordered(kind, first)), Ok(1));
        assert_one_rejected(&outcomes);
        assert_eq!(value(ordered(kind, journal.work(3))), Ok(1));
        rig.app.idle_blocking();
        assert_eq!((journal.ids(), rig.pool.stats().pending), (vec![1, 3], 0));
    }
}

fn so_is_one_that_the_task_with_the_key_begins_last(kind: Kind) {
    let (rig, journal) = rig("core_size = 8");
    let (outcomes, passed) = (
        Events::default(),
        Arc::new(Mutex::new(None::<TaskHandle<Outcome>>)),
    );
    let (gate, taken) = (rig.gate.clone(), Arc::clone(&passed));
    let first = noting(journal.work(1), &outcomes, move || {
        let (gate, taken) = (gate.clone(), Arc::clone(&taken));
        async move {
            gate.pass().await;
            let other = taken.lock().unwrap().take().unwrap();
            other.await?
        }
    });
    let (first, later) = (ordered(kind, first), journal.work(2));
    *passed.lock().unwrap() = Some(kind.call(through(kind, 2, move || ordered(kind, later))));
    await_one_in_line(&rig);
    rig.gate.open();
    assert_eq!(value(first), Ok(1));
    assert_one_rejected(&outcomes);
}

fn so_is_one_through_a_call_that_its_caller_runs(kind: Kind) {
    let config = "[executors]\npool = { core_size = 4 }\n\
                  full = { core_size = 1, queue_capacity = 0, rejection = 'caller_runs' }";
    let app = App::builder().config_str(config).start_test().unwrap();
    let (journal, outcomes) = (Journal::of(&app), Events::default());
    let _holder = app
        .executor("full")
        .spawn(std::future::pending::<()>())
        .cancel_on_drop();
    let (later, full) = (journal.work(2), app.executor("full"));
    let first = noting(journal.work(1), &outcomes, move || {
        let other = through(kind, 0, {
            let later = later.clone();
            move || ordered(kind, later)
        });
        full.spawn_blocking(move || kind.call(other).wait()?)
            .map(Result::flatten)
    });
    assert_eq!(value(ordered(kind, first)), Ok(1));
    assert_one_rejected(&outcomes);
}

fn of_two_keys_that_wait_for_each_other_one_call_is_rejected(kind: Kind) {
    let ((rig, journal), outcomes) = (rig("core_size = 4"), Events::default());
    let calls = [(1, 2), (2, 1)].map(|(own, other)| {
        let (gate, later) = (rig.gate.clone(), journal.work(10 + own).key(other));
        let first = noting(journal.work(own).key(own), &outcomes, move || {
            let (gate, later) = (gate.clone(), later.clone());
            async move {
                gate.pass().await;
                ordered(kind, later).await
            }
        });
        ordered(kind, first)
    });
    rig.gate.await_arrivals(2);
    rig.gate.open();
    assert_eq!(calls.map(value), [Ok(1), Ok(1)]);
    assert_one_rejected(&outcomes);
}

fn a_long_wait_in_line_that_is_no_circle_goes_on(kind: Kind) {
    let (rig, journal) = rig("core_size = 8");
    let (gate, later) = (rig.gate.clone(), journal.work(2));
    ordered(kind, journal.work(1).doing(move || kind.hold(&gate)));
    let waiter = kind.call(through(kind, 2, move || ordered(kind, later)));
    await_one_in_line(&rig);
    rig.gate.open();
    assert_eq!(value(waiter).unwrap(), Ok(1));
}

fn a_wait_that_was_given_up_closes_no_circle(kind: Kind) {
    poll_once_and_go_on(kind, false);
}

fn nor_does_a_handle_that_was_polled_and_is_only_kept(kind: Kind) {
    poll_once_and_go_on(kind, true);
}

fn poll_once_and_go_on(kind: Kind, keeps_handle: bool) {
    let (rig, journal) = rig("core_size = 4");
    let (gate, begin, later) = (rig.gate.clone(), tests::Gate::default(), journal.work(2));
    let first = journal.work(1).doing(move || {
        let (gate, begin, later) = (gate.clone(), begin.clone(), later.clone());
        let begun = begin.clone();
        let mut other = kind.call(async move {
            begun.pass().await;
            ordered(kind, later).await
        });
        async move {
            assert!((&mut other).now_or_never().is_none());
            let _kept = keeps_handle.then_some(other);
            begin.open();
            gate.pass().await;
        }
    });
    ordered(kind, first);
    await_one_in_line(&rig);
    await_one_in_line(&rig);
    rig.finish();
    assert_eq!(journal.ids(), [1, 2]);
}

#[test]
fn a_circle_may_pass_through_another_executor() {
    #[async_task(ordered_by = account)]
    async fn post(account: u64, audit: Option<async_core::Executor>) -> Result<(), TaskError> {
        match audit {
            Some(audit) => {
                audit
                    .spawn_blocking(move || post(account, None).wait())
                    .await??
            }
            None => Ok(()),
        }
    }

    let app = App::builder()
        .config_str("[executors.audit]")
        .start_test()
        .unwrap();
    let error = value(post(7, Some(app.executor("audit")))).unwrap_err();
    assert_says(error, "task `post` waits for it through other tasks");
}
