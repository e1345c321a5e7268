//! The `wait` policy with each kind of caller, and `ready()`.

use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use async_core::{TaskErrorKind, async_task};
use futures_util::FutureExt;
use tests::{Gate, PATIENCE, eventually};
use tokio::runtime::{Builder, Runtime};

use crate::rig::{Events, Gauge, Kind, MOMENT, Rig, error, value};

const ONE_PLACE: &str = "core_size = 1, queue_capacity = 0";

/// Where a call is made from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Caller {
    Thread,
    MultiThreadMain,
    CurrentThreadMain,
    TokioTask,
    TokioBlockingThread,
    OtherExecutorsFn,
    OtherExecutorsAsyncFn,
}

impl Caller {
    pub(crate) const ALL: [Self; 7] = [
        Self::Thread,
        Self::MultiThreadMain,
        Self::CurrentThreadMain,
        Self::TokioTask,
        Self::TokioBlockingThread,
        Self::OtherExecutorsFn,
        Self::OtherExecutorsAsyncFn,
    ];

    /// Runs `code` as this kind of caller.
    pub(crate) fn run<R: Send + 'static>(
        self,
        rig: &Rig,
        code: impl FnOnce() -> R + Send + 'static,
    ) -> R {
        let code = rig.app.scope(async { code() });
        let code = || code.now_or_never().unwrap();
        let multi_thread = || Runtime::new().unwrap();
        let other = rig.app.executor("default");
        match self {
            Self::Thread => code(),
            Self::MultiThreadMain => multi_thread().block_on(async { code() }),
            Self::CurrentThreadMain => {
                let runtime = Builder::new_current_thread().build().unwrap();
                runtime.block_on(async { code() })
            }
            Self::TokioTask => {
                multi_thread().block_on(async { tokio::spawn(async { code() }).await.unwrap() })
            }
            Self::TokioBlockingThread => {
                multi_thread().block_on(async { tokio::task::spawn_blocking(code).await.unwrap() })
            }
            Self::OtherExecutorsFn => value(other.spawn_blocking(code)),
            Self::OtherExecutorsAsyncFn => value(other.spawn(async { code() })),
        }
    }
}

for_every_kind!(
    a_thread_blocks_until_there_is_room,
    a_caller_that_cannot_block_has_its_calls_held,
    an_executors_own_task_has_its_calls_held,
    another_executors_fn_is_held_after_a_second,
    blocked_threads_lose_no_call,
    ready_resolves_when_there_is_room,
    ready_keeps_a_tokio_task_within_the_capacity,
    ready_lets_a_task_feed_its_own_single_slot,
    tasks_that_all_wait_for_room_keep_to_the_slots,
    ready_does_not_wait_for_a_borrower_while_slots_are_free,
);

fn blocks_until_there_is_room(kind: Kind, keys: &str) {
    for caller in [Caller::Thread, Caller::MultiThreadMain] {
        let rig = Rig::new(keys);
        rig.occupy(kind, 1);
        thread::scope(|scope| {
            let calling = scope.spawn(|| caller.run(&rig, move || kind.call(async { 7 })));
            eventually("the pool is found full", || {
                rig.pool.stats().found_full == 1
            });
            sleep(MOMENT);
            let blocked = !calling.is_finished();
            rig.gate.open();
            assert!(blocked, "{caller:?}");
            assert_eq!(value(calling.join().unwrap()), 7);
        });
    }
}

fn a_thread_blocks_until_there_is_room(kind: Kind) {
    blocks_until_there_is_room(kind, ONE_PLACE);
}

#[test]
fn caller_runs_treats_an_async_fn_as_wait_does() {
    let keys = format!("{ONE_PLACE}, rejection = 'caller_runs'");
    blocks_until_there_is_room(Kind::Async, &keys);
    holds_calls(Kind::Async, &keys);
}

fn holds_calls(kind: Kind, keys: &str) {
    for caller in [
        Caller::CurrentThreadMain,
        Caller::TokioTask,
        Caller::TokioBlockingThread,
        Caller::OtherExecutorsAsyncFn,
    ] {
        let rig = Rig::new(keys);
        let ran = Events::default();
        rig.occupy(kind, 1);
        let notes = Vec::from_iter((0..50).map(|number| ran.note(number)));
        caller.run(&rig, move || {
            notes.into_iter().for_each(|note| _ = kind.call(note));
        });
        rig.await_load(1, 50);
        rig.finish();
        assert_eq!(ran.all(), Vec::from_iter(0..50), "{caller:?}");
    }
}

fn a_caller_that_cannot_block_has_its_calls_held(kind: Kind) {
    holds_calls(kind, ONE_PLACE);
}

fn an_executors_own_task_has_its_calls_held(kind: Kind) {
    let _rig = Rig::new(ONE_PLACE);
    let calls = move || Vec::from_iter((0..50).map(|number| kind.call(async move { number })));
    let handles = value(kind.call(async move { calls() }));
    assert!(handles.into_iter().map(value).eq(0..50));
}

fn another_executors_fn_is_held_after_a_second(kind: Kind) {
    let rig = Rig::new(ONE_PLACE);
    rig.occupy(kind, 1);
    let began = Instant::now();
    // A second for each call would outlast the test's patience.
    Caller::OtherExecutorsFn.run(&rig, move || {
        (0..100).for_each(|_| _ = kind.call(async {}));
    });
    assert!(began.elapsed() >= Duration::from_millis(990));
    rig.await_load(1, 100);
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 101);
}

fn blocked_threads_lose_no_call(kind: Kind) {
    let rig = Rig::new("core_size = 2, queue_capacity = 1");
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let _app = rig.app.enter();
                (0..250).for_each(|_| _ = kind.call(async {}));
            });
        }
    });
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 2000);
}

fn ready_resolves_when_there_is_room(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 1");
    rig.occupy(kind, 1);
    assert!(rig.pool.ready().now_or_never().is_some());
    rig.hold(kind, 1);
    let (pool, (sender, resolved)) = (rig.pool.clone(), mpsc::channel());
    thread::spawn(move || {
        pool.ready_blocking();
        sender.send(())
    });
    assert!(resolved.recv_timeout(MOMENT).is_err());
    rig.gate.admit(1);
    assert!(resolved.recv_timeout(PATIENCE).is_ok());
}

/// Makes 500 calls, each once there is room.
fn paced(rig: &Rig, kind: Kind) -> impl Future<Output = ()> + use<> {
    let pool = rig.pool.clone();
    async move {
        for _ in 0..500 {
            pool.ready().await;
            kind.call(async {});
        }
    }
}

fn ready_keeps_a_tokio_task_within_the_capacity(kind: Kind) {
    let rig = Rig::new("core_size = 2, queue_capacity = 3");
    value(rig.app.executor("default").spawn(paced(&rig, kind)));
    rig.finish();
    let stats = rig.pool.stats();
    assert_eq!((stats.succeeded, stats.found_full), (500, 0));
}

fn ready_lets_a_task_feed_its_own_single_slot(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 3");
    value(kind.call(paced(&rig, kind)));
    rig.finish();
    let stats = rig.pool.stats();
    assert_eq!((stats.succeeded, stats.found_full), (501, 0));
}

fn tasks_that_all_wait_for_room_keep_to_the_slots(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 200");
    let gauge = Gauge::default();
    for _ in 0..=200 {
        let (gate, pool, gauge) = (rig.gate.clone(), rig.pool.clone(), gauge.clone());
        kind.call(async move {
            gate.pass().await;
            pool.ready().await;
            gauge.work().await;
        });
    }
    rig.finish();
    let stats = rig.pool.stats();
    assert_eq!((stats.succeeded, gauge.most()), (201, 1));
    assert!(stats.threads < 100, "{} threads", stats.threads);
}

fn ready_does_not_wait_for_a_borrower_while_slots_are_free(kind: Kind) {
    let rig = Rig::new("core_size = 2, queue_capacity = 1");
    rig.occupy(kind, 1);
    let (pool, inner) = (rig.pool.clone(), Gate::default());
    let gate = inner.clone();
    let producer = kind.call(async move {
        kind.hold(&gate);
        pool.ready().await;
        gate.open();
    });
    inner.await_arrivals(1);
    rig.gate.open();
    value(producer);
}

#[test]
fn an_async_fn_that_blocks_for_room_finishes_on_one_thread() {
    let rig = Rig::new("core_size = 1, queue_capacity = 1, async_threads = 1");
    let pool = rig.pool.clone();
    value(Kind::Async.call(async move {
        Kind::Async.call(async {});
        pool.ready_blocking();
    }));
}

#[async_task(executor = "pool")]
fn echo(number: u32) -> u32 {
    number
}

#[test]
fn a_million_calls_are_held_and_one_more_is_rejected() {
    let rig = Rig::new("core_size = 1, queue_capacity = 2");
    rig.hold(Kind::Plain, 3);
    let (last, one_more) = Caller::TokioTask.run(&rig, || {
        (1..1_000_000).for_each(|number| _ = echo(number));
        (echo(1_000_000), echo(1_000_001))
    });
    assert_eq!(error(one_more), TaskErrorKind::Rejected);
    assert_eq!(rig.pool.stats().rejected, 1);
    rig.gate.open();
    assert_eq!(last.wait().unwrap(), 1_000_000);
    assert_eq!(rig.pool.stats().succeeded, 1_000_003);
}
