//! A hundred tests, each with an app and a config of its own, do not meet.

use std::sync::Barrier;
use std::thread;

use async_core::{FailureKind, async_task};
use tests::thread_name;

use crate::builder;

#[async_task(executor = "numbered")]
async fn outer() -> [String; 2] {
    [thread_name(), inner().await.unwrap()]
}

#[async_task]
fn inner() -> String {
    thread_name()
}

#[async_task(args(number))]
fn fail(number: usize) -> Result<(), usize> {
    Err(number)
}

/// Calls `meet` once the app is running, and again before it stops.
async fn scenario(number: usize, meet: impl Fn()) {
    let size = 1 + number % 4;
    let (builder, reports) = builder(&format!(
        "[executors.numbered]\ncore_size = {size}\nthread_name_prefix = 'a{number}-'\n\
         [executors.default]\ncore_size = 1\nthread_name_prefix = 'b{number}-'"
    ));
    let app = builder.manage(number).start_test().unwrap();
    meet();
    fail(number);
    let names = futures_util::future::join_all((0..size).map(|_| outer())).await;
    app.idle().await;
    meet();

    for [outer, inner] in names.into_iter().map(Result::unwrap) {
        assert!(outer.starts_with(&format!("a{number}-")), "{outer}");
        assert!(inner.starts_with(&format!("b{number}-")), "{inner}");
    }
    assert_eq!(**app.get::<usize>(), number);
    assert_eq!(app.executor("numbered").stats().succeeded, size as u64);
    assert_eq!(reports.kinds(), [FailureKind::Error]);
    assert_eq!(reports.all()[0].args, format!("number = {number}"));
    app.shutdown().await.unwrap();
}

/// The harness runs only as many tests at once as there are cores.
#[test]
fn many_apps_at_the_same_moment() {
    // Each app opens about twenty descriptors, and 1024 is a common limit.
    const APPS: usize = 25;

    let barrier = Barrier::new(APPS);
    thread::scope(|scope| {
        for number in 0..APPS {
            let meet = || _ = barrier.wait();
            scope.spawn(move || futures_executor::block_on(scenario(number, meet)));
        }
    });
}

macro_rules! hundred_tests {
    ($digits:tt) => { hundred_tests!($digits $digits); };
    ([$($group:ident $tens:literal)*] $digits:tt) => {
        $(mod $group { hundred_tests!($tens => $digits); })*
    };
    ($tens:literal => [$($test:ident $units:literal)*]) => {
        $(#[tokio::test]
        async fn $test() {
            super::scenario(10 * $tens + $units, || ()).await;
        })*
    };
}

hundred_tests!([n0 0 n1 1 n2 2 n3 3 n4 4 n5 5 n6 6 n7 7 n8 8 n9 9]);
