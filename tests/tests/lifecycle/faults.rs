//! Things go wrong, and the app lives on.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use async_core::{ExecutorConfig, FailureKind, TaskErrorKind, TestApp, async_task};
use tests::Gate;

use crate::{answer, answer_async, builder, held, held_async, on_drop, outcome};

/// With one slot, a slot that a fault leaks would hang every later call.
const ONE_SLOT: &str = "[executors.default]\ncore_size = 1\n";
/// More than any address space holds.
const IMPOSSIBLE_STACK: usize = usize::MAX / 4;

#[track_caller]
fn assert_healthy(app: TestApp) {
    app.idle_blocking();
    assert_eq!(outcome(answer()), Ok(42));
    assert_eq!(outcome(answer_async()), Ok(42));
    app.shutdown_blocking().unwrap();
}

#[test]
fn a_refused_thread_rejects_the_call_and_harms_no_other_executor() {
    let (builder, reports) = builder("");
    let refused = ExecutorConfig::new().stack_size(IMPOSSIBLE_STACK);
    let app = builder.executor("refused", refused).start_test().unwrap();
    let executor = app.executor("refused");

    let error = executor.spawn_blocking(|| ()).wait().unwrap_err();
    assert_eq!(error.kind(), TaskErrorKind::Rejected);
    assert!(
        error.to_string().contains("could not start a thread"),
        "{error}"
    );
    executor.spawn(async {});
    let from_async_code = app.executor("default").spawn(async move {
        let refused = executor.spawn(async {}).await;
        refused.map_err(|error| error.kind())
    });
    assert_eq!(outcome(from_async_code), Ok(Err(TaskErrorKind::Rejected)));

    assert_healthy(app);
    assert_eq!(reports.kinds(), [FailureKind::Rejected]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_refused_thread_leaves_the_running_tasks_and_the_slots_alone() {
    // The shared runtime has its threads already, so only a `fn` needs a new one.
    let config = ExecutorConfig::new()
        .core_size(2)
        .runtime(async_core::RuntimeMode::Shared)
        .stack_size(IMPOSSIBLE_STACK);
    let app = builder("")
        .0
        .executor("default", config)
        .start_test()
        .unwrap();
    let gate = Gate::default();
    let running = held_async(gate.clone());
    gate.await_arrivals(1);
    let refused = [(); 10].map(|()| answer());
    gate.open();
    assert_eq!(outcome(running), Ok(()));
    assert_eq!(refused.map(outcome), [Err(TaskErrorKind::Rejected); 10]);

    app.idle().await;
    let gate = Gate::default();
    let both = [(); 2].map(|()| held_async(gate.clone()));
    gate.await_arrivals(2);
    gate.open();
    assert_eq!(both.map(outcome), [Ok(()); 2]);
    app.shutdown().await.unwrap();
}

#[test]
fn a_shared_runtime_that_stops_first_leaves_no_handle_hanging() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (builder, _) = builder(&format!("{ONE_SLOT}runtime = 'shared'"));
    let app = runtime.block_on(async { builder.start_test().unwrap() });
    let gate = Gate::default();
    let running = held_async(gate.clone());
    gate.await_arrivals(1);
    let queued = answer_async();
    drop(runtime);

    assert_eq!(outcome(running), Err(TaskErrorKind::Cancelled));
    assert_eq!(outcome(queued), Err(TaskErrorKind::NotRunning));
    assert_eq!(outcome(answer_async()), Err(TaskErrorKind::NotRunning));
    app.shutdown_blocking().unwrap();
}

#[test]
fn a_panic_in_a_task_its_callback_or_the_failure_handler() {
    let (builder, reports) = builder(ONE_SLOT);
    let app = builder
        .on_failure(|_| panic!("handler"))
        .start_test()
        .unwrap();
    let (executor, gate) = (app.executor("default"), Gate::default());
    held(gate.clone()).on_complete(|_| panic!("callback"));
    executor.spawn_blocking(|| panic!("plain"));
    executor.spawn(async { panic!("async") });
    executor.spawn_blocking(|| std::panic::panic_any(on_drop(|| panic!("payload"))));
    gate.open();

    assert_healthy(app);
    assert_eq!(reports.kinds(), [FailureKind::Panicked; 3]);
}

#[test]
fn a_panic_in_the_drop_of_an_argument_a_result_or_an_error() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("bomb");
        }
    }

    #[async_task]
    fn give(fail: bool) -> Result<Bomb, Bomb> {
        if fail { Err(Bomb) } else { Ok(Bomb) }
    }

    #[async_task]
    async fn take(_: Bomb, gate: Gate) {
        gate.pass().await;
    }

    let (builder, reports) = builder(ONE_SLOT);
    let app = builder.start_test().unwrap();
    let gate = Gate::default();
    let running = take(Bomb, gate.clone());
    gate.await_arrivals(1);
    take(Bomb, gate.clone()).cancel();
    give(false);
    give(true);
    running.cancel();
    app.idle_blocking();
    gate.open();
    assert_eq!(outcome(take(Bomb, gate)), Err(TaskErrorKind::Panicked));

    assert_healthy(app);
    assert_eq!(reports.kinds(), [FailureKind::Error]);
}

#[test]
fn a_panic_in_a_decorator() {
    const CAPTURING: u32 = 1;
    const BEFORE: u32 = 2;
    const AFTER: u32 = 3;

    let fault = Arc::new(AtomicU32::new(0));
    let chosen = Arc::clone(&fault);
    let decorator = move || {
        let fault = chosen.load(SeqCst);
        assert_ne!(fault, CAPTURING);
        move |task: &mut dyn FnMut()| {
            assert_ne!(fault, BEFORE);
            task();
            assert_ne!(fault, AFTER);
        }
    };
    let app = builder(ONE_SLOT)
        .0
        .decorator(decorator)
        .start_test()
        .unwrap();
    let panicked = Err(TaskErrorKind::Panicked);
    for (place, expected) in [(CAPTURING, panicked), (BEFORE, panicked), (AFTER, Ok(42))] {
        fault.store(place, SeqCst);
        assert_eq!([answer(), answer_async()].map(outcome), [expected; 2]);
    }
    fault.store(0, SeqCst);
    assert_healthy(app);
}

#[test]
fn a_panic_in_the_rejection_hook() {
    let (builder, _) = builder(&format!(
        "{ONE_SLOT}queue_capacity = 0\nrejection = 'abort'"
    ));
    let called = Arc::new(AtomicBool::new(false));
    let noted = Arc::clone(&called);
    let app = builder
        .on_rejected(|_| panic!("hook"))
        .on_rejected(move |_| noted.store(true, SeqCst))
        .start_test()
        .unwrap();
    let gate = Gate::default();
    held(gate.clone());
    assert_eq!(outcome(answer()), Err(TaskErrorKind::Rejected));
    assert!(called.load(SeqCst));
    gate.open();
    assert_healthy(app);
}

#[async_task(executor = "left")]
fn ping(depth: u32, gate: Gate) {
    gate.pass_blocking();
    for _ in 0..depth {
        pong(depth - 1, gate.clone());
    }
}

#[async_task(executor = "right")]
fn pong(depth: u32, gate: Gate) {
    gate.pass_blocking();
    for _ in 0..depth {
        ping(depth - 1, gate.clone());
    }
}

#[test]
fn two_full_pools_that_call_each_other_lose_nothing() {
    let small = || ExecutorConfig::new().core_size(1).queue_capacity(1);
    let (builder, reports) = builder("");
    let builder = builder.executor("left", small()).executor("right", small());
    let app = builder.start_test().unwrap();
    let gate = Gate::default();
    for depth in [2, 1] {
        ping(depth, gate.clone());
        pong(depth, gate.clone());
    }
    gate.await_arrivals(2);
    gate.open();

    let executors = ["left", "right"].map(|name| app.executor(name));
    app.shutdown_blocking().unwrap();
    for stats in executors.map(|executor| executor.stats()) {
        assert_eq!(stats.succeeded, (1 + 2 + 2) + (1 + 1));
        assert!(stats.found_full > 0);
    }
    assert_eq!(reports.all(), []);
}
