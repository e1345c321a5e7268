//! Nothing that a program does with calls overflows a stack.

use std::hint::black_box;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

use async_core::{App, Executor, TaskHandle, async_task};
use tests::{PATIENCE, eventually};
use tracing::{Span, info_span};
use tracing_subscriber::registry::{LookupSpan, Registry};

use crate::log::Log;
use crate::rig::{Kind, Rig, value};

const FULL: &str = "core_size = 1, queue_capacity = 0, rejection = 'abort'";

fn call_until_accepted(pool: Executor, accepted: Sender<()>) {
    pool.clone()
        .spawn(async {})
        .on_complete(move |result| match result {
            Ok(()) => accepted.send(()).unwrap(),
            Err(_) => call_until_accepted(pool, accepted),
        });
}

#[test]
fn a_callback_may_call_again_and_again_on_a_full_pool() {
    let rig = Rig::new(FULL);
    rig.occupy(Kind::Plain, 1);
    let (accepted, done) = mpsc::channel();
    call_until_accepted(rig.pool.clone(), accepted);
    eventually("many are refused", || rig.pool.stats().rejected > 20_000);
    rig.gate.open();
    done.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn so_may_a_failure_handler() {
    let (pool, (accepted, done)) = (Arc::new(OnceLock::<Executor>::new()), mpsc::channel());
    let known = Arc::clone(&pool);
    let handler = move |_: &_| call_until_accepted(known.get().unwrap().clone(), accepted.clone());
    let rig = Rig::on(App::builder().on_failure(handler), FULL);
    pool.set(rig.pool.clone()).unwrap();
    rig.occupy(Kind::Plain, 1);
    Kind::Plain.call(async {});
    eventually("many are refused", || rig.pool.stats().rejected > 20_000);
    rig.gate.open();
    done.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_chain_of_callbacks_on_mocks_ends() {
    fn count_down(left: u32, done: Sender<()>) {
        TaskHandle::ready(()).on_complete(move |_| match left {
            0 => done.send(()).unwrap(),
            _ => count_down(left - 1, done),
        });
    }
    let (sender, done) = mpsc::channel();
    count_down(20_000, sender);
    done.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_chain_of_queued_calls_that_each_cancel_the_next_ends() {
    let rig = Rig::new("core_size = 1");
    rig.occupy(Kind::Plain, 1);
    let link = |next: TaskHandle<()>, _| Kind::Mixed.call(async { drop(next) }).cancel_on_drop();
    drop((0..20_000).fold(TaskHandle::ready(()), link));
    eventually("all are cancelled", || rig.pool.stats().cancelled == 20_000);
}

#[test]
fn a_task_that_its_caller_runs_may_call_itself() {
    #[async_task(executor = "pool")]
    fn count_down(left: u32) {
        if left > 0 {
            count_down(left - 1);
        }
    }
    let rig = Rig::new("core_size = 1, queue_capacity = 0, rejection = 'caller_runs'");
    count_down(20_000);
    rig.app.idle_blocking();
    assert_eq!(rig.pool.stats().succeeded, 20_001);
}

/// The names of the current span and its ancestors.
fn open_spans() -> Vec<&'static str> {
    let names = Span::current().with_subscriber(|(id, dispatch)| {
        let registry = dispatch.downcast_ref::<Registry>().unwrap();
        registry
            .span(id)
            .unwrap()
            .scope()
            .map(|span| span.name())
            .collect()
    });
    names.unwrap()
}

#[async_task(executor = "pool")]
#[tracing_attributes::instrument(skip_all)]
fn poll_plain(left: u32, last: Sender<Vec<&'static str>>) {
    match left {
        0 => last.send(open_spans()).unwrap(),
        _ => _ = poll_async(left - 1, last),
    }
}

#[tracing_attributes::instrument(skip_all)]
#[async_task(executor = "pool")]
async fn poll_async(left: u32, last: Sender<Vec<&'static str>>) {
    poll_plain(left, last);
}

#[test]
fn tasks_that_each_call_the_next_keep_few_spans_open_and_the_first_callers() {
    Log::about("");
    let rig = Rig::new("");
    let (last, spans) = mpsc::channel();
    info_span!("request").in_scope(|| poll_plain(3000, last));
    let spans = spans.recv_timeout(PATIENCE).unwrap();
    rig.finish();
    assert!(spans.len() <= 33, "{} spans", spans.len());
    assert_eq!(
        (spans[0], spans[spans.len() - 1]),
        ("poll_plain", "request")
    );
}

const LARGE: usize = 192 * 1024;

async fn with_large_locals() -> Result<usize, String> {
    let buffer = [1_u8; LARGE];
    tokio::task::yield_now().await;
    Ok(black_box(&buffer).len())
}

#[test]
fn large_locals_and_arguments_fit() {
    #[async_task(executor = "pool")]
    async fn locals() -> usize {
        let buffer = [1_u8; LARGE];
        tokio::task::yield_now().await;
        black_box(&buffer).len()
    }

    #[async_task(executor = "pool", timeout = "1m", retry(attempts = 2))]
    async fn retried() -> Result<usize, String> {
        with_large_locals().await
    }

    #[async_task(executor = "pool")]
    fn argument(buffer: [u8; LARGE]) -> usize {
        buffer.len()
    }

    let rig = Rig::new("");
    assert_eq!(value(locals()), LARGE);
    assert_eq!(value(retried()), Ok(LARGE));
    assert_eq!(value(argument([0; LARGE])), LARGE);
    assert_eq!(value(rig.pool.try_spawn(with_large_locals())), Ok(LARGE));
    let job = rig
        .app
        .schedule("large", async_core::Trigger::never(), with_large_locals);
    value(job.unwrap().run_now()).unwrap();
}
