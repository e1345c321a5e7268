//! An app with one executor, `pool`, and ways to fill and watch it.

use std::cell::Cell;
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_core::{App, AppBuilder, Executor, TaskErrorKind, TaskHandle, TestApp, async_task};
use futures_util::future::BoxFuture;
use tests::{Gate, PATIENCE, Reports, eventually};

/// Runs each named function, which takes a [`Kind`], as one test for each kind.
macro_rules! for_every_kind {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::rig::Kind;

            #[test]
            fn plain() {
                super::$test(Kind::Plain);
            }

            #[test]
            fn asynchronous() {
                super::$test(Kind::Async);
            }

            #[test]
            fn mixed() {
                super::$test(Kind::Mixed);
            }
        }
    )*};
}

/// Long enough for something that must not happen to show itself, usually. No test fails if not.
pub(crate) const MOMENT: Duration = Duration::from_millis(50);

/// Boxed, so that the functions below are compiled once for each result, and may recurse.
struct Body<R>(BoxFuture<'static, R>);

#[async_task(executor = "pool")]
fn plain<R>(body: Body<R>) -> R {
    futures_executor::block_on(tokio::task::coop::unconstrained(body.0))
}

#[async_task(executor = "pool")]
async fn asynchronous<R>(body: Body<R>) -> R {
    body.0.await
}

/// The kind of function that a test calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Plain,
    Async,
    /// Each in turn.
    Mixed,
}

impl Kind {
    /// Whether the next call is to an `async fn`.
    pub(crate) fn next_is_async(self) -> bool {
        thread_local!(static TURN: Cell<bool> = const { Cell::new(false) });
        match self {
            Self::Plain => false,
            Self::Async => true,
            Self::Mixed => !TURN.replace(!TURN.get()),
        }
    }

    /// Calls an annotated function on `pool`. A plain one blocks where `body` awaits.
    pub(crate) fn call<R: Send + 'static>(
        self,
        body: impl Future<Output = R> + Send + 'static,
    ) -> TaskHandle<R> {
        if self.next_is_async() {
            asynchronous(Body(Box::pin(body)))
        } else {
            plain(Body(Box::pin(body)))
        }
    }

    /// A call that waits at `gate`.
    pub(crate) fn hold(self, gate: &Gate) -> TaskHandle<()> {
        let gate = gate.clone();
        self.call(async move { gate.pass().await })
    }
}

pub(crate) struct Rig {
    // First, so that a failed test lets its tasks go before the app drains.
    _opener: Opener,
    pub(crate) app: TestApp,
    pub(crate) pool: Executor,
    pub(crate) gate: Gate,
    pub(crate) reports: Reports,
}

struct Opener(Gate);

impl Drop for Opener {
    fn drop(&mut self) {
        self.0.open();
    }
}

impl Rig {
    /// `keys` are those of `[executors.pool]`, with commas between them.
    pub(crate) fn new(keys: &str) -> Self {
        Self::on(App::builder(), keys)
    }

    pub(crate) fn on(builder: AppBuilder, keys: &str) -> Self {
        let (gate, reports) = (Gate::default(), Reports::default());
        let app = builder
            .config_str(format!("[executors]\npool = {{ {keys} }}"))
            .on_failure(reports.handler())
            .start_test()
            .unwrap();
        Self {
            _opener: Opener(gate.clone()),
            pool: app.executor("pool"),
            app,
            gate,
            reports,
        }
    }

    /// Makes `count` calls that wait at the gate.
    pub(crate) fn hold(&self, kind: Kind, count: usize) -> Vec<TaskHandle<()>> {
        (0..count).map(|_| kind.hold(&self.gate)).collect()
    }

    /// Takes `count` slots until the gate opens.
    pub(crate) fn occupy(&self, kind: Kind, count: usize) -> Vec<TaskHandle<()>> {
        let before = self.gate.arrived();
        let handles = self.hold(kind, count);
        self.gate.await_arrivals(before + count);
        handles
    }

    /// Waits until exactly this many calls are running and queued.
    #[track_caller]
    pub(crate) fn await_load(&self, running: usize, queued: usize) {
        eventually(&format!("{running} run and {queued} are queued"), || {
            let stats = self.pool.stats();
            (stats.running, stats.queued) == (running, queued)
        });
    }

    /// Opens the gate, and waits for every call and report.
    pub(crate) fn finish(&self) {
        self.gate.open();
        self.await_load(0, 0);
        self.app.idle_blocking();
    }
}

/// The call's value. Fails rather than hangs.
#[track_caller]
pub(crate) fn value<R>(mut handle: TaskHandle<R>) -> R {
    let result = handle.wait_timeout(PATIENCE);
    result.expect("the handle never resolved").unwrap()
}

/// Why the call gave no value. Fails rather than hangs.
#[track_caller]
pub(crate) fn error<R: Debug>(mut handle: TaskHandle<R>) -> TaskErrorKind {
    let result = handle.wait_timeout(PATIENCE);
    let result = result.expect("the handle never resolved");
    result.unwrap_err().kind()
}

/// What happened, in order. Clones share one list.
#[derive(Clone, Debug)]
pub(crate) struct Events<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Events<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + 'static> Events<T> {
    pub(crate) fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    /// A body that records `event`.
    pub(crate) fn note(&self, event: T) -> impl Future<Output = ()> + Send + use<T> {
        let events = self.clone();
        async move { events.push(event) }
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// Measures how many tasks work at once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gauge {
    now: Arc<AtomicUsize>,
    most: Arc<AtomicUsize>,
}

impl Gauge {
    /// Works for long enough to overlap with others.
    pub(crate) async fn work(self) {
        self.most
            .fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::time::sleep(Duration::from_millis(1)).await;
        self.now.fetch_sub(1, SeqCst);
    }

    pub(crate) fn most(&self) -> usize {
        self.most.load(SeqCst)
    }
}
