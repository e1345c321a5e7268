//! `Deferred`: each ending, and the race between them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use async_core::web::{self, Completer, Deferred, Ending};
use async_core::{App, TaskError, TaskErrorKind};
use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::server::{Reply, Server, capture_log, logged_once};

const FOREVER: Duration = Duration::MAX;

/// A server whose path `/N` waits for N microseconds and `/` for ever, and the test's ends of it.
struct Desk {
    server: Server,
    completers: UnboundedReceiver<Completer<&'static str>>,
    endings: UnboundedReceiver<Ending>,
}

impl Desk {
    async fn new(
        fallback: Option<impl Fn() -> &'static str + Clone + Send + Sync + 'static>,
    ) -> Self {
        let ((to_test, completers), (ended, endings)) = (unbounded_channel(), unbounded_channel());
        let handler = get(move |limit: Option<Path<u64>>| {
            let limit = limit.map_or(FOREVER, |limit| Duration::from_micros(limit.0));
            let (deferred, completer) = Deferred::new(limit);
            to_test.send(completer).unwrap();
            let deferred = deferred.on_completion(move |ending| ended.send(ending).unwrap());
            fallback.into_iter().fold(deferred, Deferred::fallback)
        });
        let routes = Router::new()
            .route("/", handler.clone())
            .route("/{limit}", handler);
        Self {
            server: Server::layered(routes).await,
            completers,
            endings,
        }
    }

    async fn plain() -> Self {
        Self::new(None::<fn() -> &'static str>).await
    }

    /// Makes a request, and gives its completer to `act` on another thread.
    async fn ask<R: Send + 'static>(
        &mut self,
        path: &str,
        act: impl FnOnce(Completer<&'static str>) -> R + Send + 'static,
    ) -> (Reply, R, Ending) {
        let (reply, acted) = tokio::join!(self.server.get(path), async {
            let completer = self.completers.recv().await.unwrap();
            tokio::task::spawn_blocking(|| act(completer))
                .await
                .unwrap()
        });
        let ending = self.endings.try_recv().expect("the hook has run");
        assert!(self.endings.is_empty(), "the hook ran twice");
        (reply, acted, ending)
    }
}

#[tokio::test]
async fn the_first_result_wins_and_the_fallback_is_not_computed() {
    let mut desk = Desk::new(Some(|| unreachable!())).await;
    let twice = |it: Completer<_>| (it.clone().complete("first"), it.complete("second"));
    let (reply, (first, second), ending) = desk.ask("/", twice).await;
    assert_eq!(
        (reply.summary(), first, ending),
        ((200, "first"), Ok(()), Ending::Completed)
    );
    let late = second.unwrap_err();
    assert_eq!(
        (late.ending(), late.into_value()),
        (Ending::Completed, "second")
    );
}

#[tokio::test]
async fn an_error_keeps_its_status() {
    let rejected = |it: Completer<_>| it.fail(TaskError::from(TaskErrorKind::Rejected));
    let (reply, failed, ending) = Desk::plain().await.ask("/", rejected).await;
    assert_eq!(
        (reply.status, failed, ending),
        (503, Ok(()), Ending::Failed)
    );
    assert!(reply.log_line().ends_with("the task was rejected"));
}

#[tokio::test]
async fn a_timeout_is_a_503_and_a_late_error_is_logged() {
    let (reply, completer, ending) = Desk::plain().await.ask("/5000", |it| it).await;
    assert_eq!((reply.status, reply.header("retry-after")), (503, None));
    assert!(reply.log_line().ends_with("no result within 5ms"));
    assert_eq!((ending, completer.is_waiting()), (Ending::TimedOut, false));

    assert_eq!(
        completer.fail("a tardy fault").unwrap_err().ending(),
        Ending::TimedOut
    );
    assert!(logged_once("a tardy fault").contains("after it timed out"));
}

#[tokio::test]
async fn dropping_the_last_completer_ends_the_request_without_the_fallback() {
    let mut desk = Desk::new(Some(|| "fallback")).await;
    let (reply, was_waiting, ending) = desk
        .ask("/", |completer| {
            drop(completer.clone());
            completer.is_waiting()
        })
        .await;
    assert_eq!(
        (reply.status, was_waiting, ending),
        (500, true, Ending::Abandoned)
    );
    assert!(reply.log_line().ends_with("dropped without a result"));
}

#[tokio::test]
async fn a_completer_dropped_by_a_stopping_app_invites_a_retry() {
    let app = App::builder().start_test().unwrap();
    let _entered = app.enter();
    let (deferred, completer) = Deferred::<()>::new(FOREVER);
    app.shutdown().await.unwrap();
    drop(completer);
    assert_eq!(deferred.await.unwrap_err().status(), 503);
}

#[tokio::test]
async fn a_disconnect_runs_the_hook_and_tells_the_completer() {
    let mut desk = Desk::plain().await;
    let client = desk.server.open("/").await;
    let completer = desk.completers.recv().await.unwrap();
    let (ended, ()) = tokio::join!(completer.ended(), async { drop(client) });
    assert_eq!(ended, Ending::Disconnected);
    assert_eq!(
        completer.complete("late").unwrap_err().ending(),
        Ending::Disconnected
    );
    drop(completer);
    assert_eq!(desk.endings.try_recv(), Ok(Ending::Disconnected));
    assert!(desk.endings.is_empty());
}

#[test]
fn an_error_that_won_but_was_never_sent_is_logged() {
    capture_log();
    let (deferred, completer) = Deferred::<()>::new(FOREVER);
    completer.fail("an unsent fault").unwrap();
    drop(deferred);
    assert!(logged_once("an unsent fault").contains("after its client had gone"));
}

#[tokio::test]
async fn client_completer_hook_and_fallback_agree_on_who_won_the_race() {
    let computed = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&computed);
    let mut desk = Desk::new(Some(move || {
        counter.fetch_add(1, SeqCst);
        "fallback"
    }))
    .await;

    // The limit follows the point at which the two are level, however loaded the machine is.
    let (mut limit, mut wins, mut timeouts) = (0, 0, 0);
    while wins < 100 || timeouts < 100 {
        let (reply, sent, ending) = desk
            .ask(&format!("/{limit}"), |it| it.complete("real"))
            .await;
        match sent.map_err(|late| late.ending()) {
            Ok(()) => {
                assert_eq!(
                    (reply.summary(), ending),
                    ((200, "real"), Ending::Completed)
                );
                (limit, wins) = (limit * 3 / 4, wins + 1);
            }
            Err(winner) => {
                assert_eq!(
                    (reply.summary(), ending),
                    ((200, "fallback"), Ending::TimedOut)
                );
                assert_eq!(winner, Ending::TimedOut);
                (limit, timeouts) = (limit * 4 / 3 + 10, timeouts + 1);
            }
        }
        assert_eq!(computed.load(SeqCst), timeouts);
    }
}

#[tokio::test(start_paused = true)]
async fn the_limit_runs_from_creation_and_a_result_in_time_outlasts_it() {
    let limit = Duration::from_secs(5);
    let [(prompt, early), (tardy, late)] = [(); 2].map(|()| Deferred::new(limit));
    tokio::time::advance(limit - Duration::from_millis(1)).await;
    assert_eq!(early.complete(1), Ok(()));
    tokio::time::advance(Duration::from_millis(1)).await;
    assert_eq!(late.complete(1).unwrap_err().ending(), Ending::TimedOut);
    assert_eq!(prompt.fallback(|| 0).await.unwrap(), 1);
    assert_eq!(tardy.fallback(|| 0).await.unwrap(), 0);
}

#[tokio::test]
async fn a_fallback_or_hook_that_panics_leaves_a_safe_response() {
    let (ended, mut endings) = unbounded_channel();
    let handler = async move || -> web::Result<()> {
        let (deferred, _completer) = Deferred::new(Duration::ZERO);
        deferred
            .fallback(|| panic!("faulty fallback"))
            .on_completion(|_| panic!("faulty hook"))
            .on_completion(move |ending| ended.send(ending).unwrap())
            .await
    };
    let reply = Server::start(Router::new().route("/", get(handler)))
        .await
        .get("/")
        .await;
    assert_eq!(
        (reply.status, endings.try_recv()),
        (500, Ok(Ending::TimedOut))
    );
    assert!(reply.log_line().ends_with("panicked: faulty fallback"));
    logged_once("a completion hook panicked: faulty hook");
}

#[tokio::test]
async fn ten_thousand_wait_on_one_thread_and_each_gets_its_own_value() {
    let (waits, completers): (Vec<_>, Vec<_>) = (0..10_000)
        .map(|_| Deferred::new(Duration::from_secs(3600)))
        .map(|(deferred, completer)| (tokio::spawn(deferred), completer))
        .unzip();
    tokio::task::yield_now().await;
    let complete = |(n, it): (usize, Completer<usize>)| it.complete(n).unwrap();
    std::thread::spawn(move || completers.into_iter().enumerate().for_each(complete));
    for (n, wait) in waits.into_iter().enumerate() {
        assert_eq!(wait.await.unwrap().unwrap(), n);
    }
}
