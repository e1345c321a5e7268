//! A test app serves its own test, and no other.

use std::sync::Barrier;
use std::thread;

use async_core::{App, TaskErrorKind, async_task};
use tests::thread_name;

use crate::rig::{Events, Kind, Rig, error, value};

for_every_kind!(
    parallel_apps_do_not_meet,
    another_thread_is_served_only_while_it_has_entered,
    an_inner_app_serves_until_it_is_dropped,
    idle_waits_for_the_calls_that_calls_make,
);

fn prefixed(prefix: &str) -> Rig {
    Rig::new(&format!("thread_name_prefix = '{prefix}'"))
}

/// The thread that a call made by a task lands on.
fn nested_thread(kind: Kind) -> String {
    value(kind.call(async move { kind.call(async { thread_name() }).await.unwrap() }))
}

fn parallel_apps_do_not_meet(kind: Kind) {
    let all_started = Barrier::new(3);
    thread::scope(|scope| {
        for prefix in ["a-", "b-", "c-"] {
            let all_started = &all_started;
            scope.spawn(move || {
                let rig = prefixed(prefix);
                all_started.wait();
                assert!((0..50).all(|_| nested_thread(kind).starts_with(prefix)));
                assert_eq!(rig.pool.stats().succeeded, 100);
            });
        }
    });
}

fn another_thread_is_served_only_while_it_has_entered(kind: Kind) {
    let rig = Rig::new("");
    thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(error(kind.call(async {})), TaskErrorKind::NotRunning);
            let entered = rig.app.enter();
            value(kind.call(async {}));
            drop(entered);
            assert_eq!(error(kind.call(async {})), TaskErrorKind::NotRunning);
        });
    });
}

fn an_inner_app_serves_until_it_is_dropped(kind: Kind) {
    let outer = prefixed("outer-");
    let inner = prefixed("inner-");
    assert!(nested_thread(kind).starts_with("inner-"));
    drop(inner);
    assert!(nested_thread(kind).starts_with("outer-"));
    drop(outer);
    assert_eq!(error(kind.call(async {})), TaskErrorKind::NotRunning);
}

fn idle_waits_for_the_calls_that_calls_make(kind: Kind) {
    let rig = Rig::new("");
    let ran = Events::default();
    for round in 0..300 {
        let (other, note) = (rig.app.executor("default"), ran.note(round));
        kind.call(async move { _ = other.spawn_blocking(move || _ = kind.call(note)) });
        futures_executor::block_on(rig.app.idle());
        assert_eq!(ran.all().last(), Some(&round));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn scope_carries_the_app_into_a_spawned_task() {
    let rig = Rig::new("");
    let call = || async {
        tokio::task::yield_now().await;
        Kind::Async.call(async {}).await.map_err(|it| it.kind())
    };
    assert_eq!(tokio::spawn(rig.app.scope(call())).await.unwrap(), Ok(()));
    let unscoped = tokio::spawn(call()).await.unwrap();
    assert_eq!(unscoped, Err(TaskErrorKind::NotRunning));
}

#[test]
fn what_a_task_spawns_on_its_runtime_is_served() {
    let _rig = Rig::new("");
    let spawned = Kind::Async.call(async {
        let from_task = tokio::spawn(async { Kind::Plain.call(async { 3 }).await });
        let from_thread = tokio::task::spawn_blocking(|| Kind::Plain.call(async { 4 }).wait());
        from_task.await.unwrap().unwrap() + from_thread.await.unwrap().unwrap()
    });
    assert_eq!(value(spawned), 7);
}

#[test]
fn an_unconfigured_executor_gets_the_defaults() {
    #[async_task(executor = "unheard_of")]
    fn whereabouts() -> String {
        thread_name()
    }

    let app = App::builder().start_test().unwrap();
    assert_eq!(value(whereabouts()), "unheard_of-1");
    assert_eq!(app.executor("unheard_of").settings().core_size, 8);
}

#[async_task(executor = "billing::export")]
fn export() -> String {
    thread_name()
}

#[test]
fn a_function_is_bound_to_the_executor_that_start_up_accepted_for_it() {
    let config = "[executors.billing_export]";
    let _app = App::builder().config_str(config).start_test().unwrap();
    assert_eq!(value(export()), "billing_export-1");
}
