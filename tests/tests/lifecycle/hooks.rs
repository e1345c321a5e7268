//! Shutdown hooks, and the dropping of managed values.

use std::time::Duration;

use async_core::{App, FailureKind, Inject, TaskErrorKind};
use tokio::net::{TcpListener, TcpStream};

use crate::{Events, answer, builder, on_drop, outcome};

#[test]
fn an_async_hook_has_managed_values_timers_sockets_and_tasks() {
    let events = Events::default();
    let (builder, reports) = builder("");
    let app = builder
        .manage(events.clone())
        .manage("closed")
        .on_shutdown(async |events: Inject<Events>, word: Inject<&'static str>| {
            tokio::time::sleep(Duration::from_millis(1)).await;
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            TcpStream::connect(listener.local_addr()?).await?;
            assert_eq!(tokio::spawn(async { answer().await }).await??, 42);
            events.note(**word);
            anyhow::Ok(())
        })
        .start_test()
        .unwrap();
    app.shutdown_blocking().unwrap();
    assert_eq!(reports.all(), []);
    assert_eq!(events.all(), ["closed"]);
}

#[test]
fn a_call_that_a_hook_detaches_ends_before_the_values_drop() {
    let events = Events::default();
    let (called, dropped) = (events.noting("call"), events.noting("value"));
    let app = App::builder()
        .manage(on_drop(dropped))
        .on_shutdown(|| answer().on_complete(|result| result.map(|_| called()).unwrap()))
        .start_test()
        .unwrap();
    app.shutdown_blocking().unwrap();
    assert_eq!(events.all(), ["call", "value"]);
}

#[test]
fn a_value_drops_inside_a_runtime_and_after_the_last_call() {
    let events = Events::default();
    let dropped = events.noting("value");
    let value = on_drop(|| {
        tokio::runtime::Handle::current().block_on(tokio::time::sleep(Duration::from_millis(1)));
        assert_eq!(outcome(answer()), Err(TaskErrorKind::NotRunning));
        dropped();
    });
    drop(App::builder().manage(value).start_test().unwrap());
    assert_eq!(events.all(), ["value"]);
}

#[test]
fn a_hook_that_fails_is_reported_and_the_rest_go_on() {
    let events = Events::default();
    let (builder, reports) = builder("");
    let app = builder
        .manage(on_drop(events.noting("value")))
        .manage(on_drop(|| panic!("in a value's drop")))
        .on_shutdown(|| Err::<(), _>("disk full"))
        .on_shutdown(|| panic!("plain"))
        .on_shutdown(|| async { todo!() })
        .on_shutdown(async |_: Inject<u8>| unreachable!())
        .on_shutdown(events.noting("hook"))
        .manage(0_u8)
        .start_test()
        .unwrap();
    app.shutdown_blocking().unwrap();

    assert_eq!(events.all(), ["hook", "value"]);
    let (kinds, first) = (reports.kinds(), &reports.all()[0]);
    assert_eq!((kinds[0], &*first.cause), (FailureKind::Error, "disk full"));
    assert!(first.task.contains("hooks.rs:"), "{first:?}");
    assert_eq!(kinds[1..], [FailureKind::Panicked; 3]);
}

#[test]
fn an_error_that_cannot_be_shown_does_not_break_the_drain() {
    #[derive(Debug)]
    struct Unprintable;
    impl std::error::Error for Unprintable {}
    impl std::fmt::Display for Unprintable {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            panic!("in Display")
        }
    }

    let events = Events::default();
    let app = App::builder()
        .on_shutdown(|| Err::<(), _>(Unprintable))
        .on_shutdown(events.noting("hook"))
        .start_test();
    drop(app.unwrap());
    assert_eq!(events.all(), ["hook"]);
}

#[test]
fn a_hook_that_needs_a_missing_value_fails_the_start_and_no_hook_runs() {
    let events = Events::default();
    let error = App::builder()
        .manage(on_drop(events.noting("value")))
        .on_shutdown(events.noting("hook"))
        .on_shutdown(|_: Inject<String>| {})
        .start_test()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("String") && error.contains(".manage("),
        "{error}"
    );
    assert_eq!(events.all(), ["value"]);
}
