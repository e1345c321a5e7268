//! Which tokio runtime a task gets.

use std::time::Duration;

use async_core::{App, TaskErrorKind};
use tests::{Gate, thread_name};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Handle, Runtime};

use crate::rig::{Kind, Rig, error, value};

for_every_kind!(
    sockets_and_timers_work_without_a_runtime_of_the_callers,
    a_blocked_executor_delays_no_other,
);

fn sockets_and_timers_work_without_a_runtime_of_the_callers(kind: Kind) {
    let _rig = Rig::new("");
    let exchange = kind.call(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut client = TcpStream::connect(listener.local_addr()?).await?;
        let (mut server, _) = listener.accept().await?;
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(1)).await;
            server.write_u8(7).await
        });
        client.read_u8().await
    });
    assert_eq!(value(exchange).unwrap(), 7);
}

fn a_blocked_executor_delays_no_other(kind: Kind) {
    let rig = Rig::new("");
    let (other, gate) = (rig.app.executor("default"), rig.gate.clone());
    for _ in 0..8 {
        let gate = gate.clone();
        other.spawn(async move { gate.pass_blocking() });
    }
    gate.await_arrivals(1);
    value(kind.call(async { tokio::time::sleep(Duration::from_millis(1)).await }));
}

#[test]
fn a_fn_can_block_on_its_executors_runtime() {
    let rig = Rig::new("");
    let handle = rig.pool.spawn_blocking(|| {
        let spawned = tokio::spawn(async { thread_name() });
        Handle::current().block_on(spawned).unwrap()
    });
    assert!(value(handle).starts_with("pool-"));
}

#[test]
fn a_fn_runs_while_its_executors_async_threads_are_blocked() {
    let rig = Rig::new("async_threads = 1");
    let gate = rig.gate.clone();
    Kind::Async.call(async move { gate.pass_blocking() });
    rig.gate.await_arrivals(1);
    Kind::Async.call(async {});
    assert_eq!(value(Kind::Plain.call(async { 7 })), 7);
}

#[test]
fn a_shutdown_that_gives_up_cancels_a_call_that_waits_for_a_blocked_runtime() {
    let config = "executors.pool.async_threads = 1\nshutdown.timeout = '1ms'";
    let app = App::builder().config_str(config).on_failure(|_| {});
    let (app, gate) = (app.start_test().unwrap(), Gate::default());
    let stuck = gate.clone();
    Kind::Async.call(async move { stuck.pass_blocking() });
    gate.await_arrivals(1);
    let waiting = Kind::Async.call(async {});
    // The thread that comes for this call finds the other first, and hands it to the runtime.
    value(Kind::Plain.call(async {}));
    let message = app.shutdown_blocking().unwrap_err().to_string();
    let resolved = waiting.is_done();
    gate.open();
    assert!(resolved && message.contains("1 queued"), "{message}");
    assert_eq!(error(waiting), TaskErrorKind::Cancelled);
}

#[test]
fn calls_made_one_after_another_do_not_starve_the_runtime() {
    let rig = Rig::new("async_threads = 1");
    for _ in 0..50 {
        // Spawned by a call, so that it waits behind the worker that is running.
        let other = value(rig.pool.spawn(async { [tokio::spawn(async {})] }));
        let calls = (0..).take_while(|_| !other[0].is_finished());
        let calls = calls.map(|_| value(rig.pool.spawn(async {}))).count();
        assert!(calls < 300, "it waited for {calls} calls");
    }
}

async fn runtime_of_a_call() -> tokio::runtime::Id {
    let call = Kind::Async.call(async { Handle::current().id() });
    call.await.unwrap()
}

#[tokio::test]
async fn an_executor_has_its_own_runtime_by_default() {
    let _rig = Rig::new("");
    assert_ne!(runtime_of_a_call().await, Handle::current().id());
}

async fn shares_the_current_runtime() {
    let rig = Rig::new("runtime = 'shared', core_size = 1");
    assert_eq!(runtime_of_a_call().await, Handle::current().id());
    let nested = Kind::Async.call(runtime_of_a_call()).await.unwrap();
    assert_eq!(nested, Handle::current().id());
    let plain = Kind::Plain.call(async { thread_name() }).await.unwrap();
    assert!(plain.starts_with("pool-"), "{plain}");
    assert_eq!(rig.pool.stats().async_threads, 0);
    rig.app.shutdown().await.unwrap();
}

#[tokio::test]
async fn shared_uses_a_current_thread_runtime() {
    shares_the_current_runtime().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn shared_uses_a_multi_thread_runtime() {
    shares_the_current_runtime().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn shared_keeps_to_the_slots() {
    let rig = Rig::new("runtime = 'shared', core_size = 3");
    rig.hold(Kind::Mixed, 10);
    rig.await_load(3, 7);
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 10);
}

#[test]
fn shared_needs_a_runtime_at_start_up() {
    let builder = App::builder().config_str("[executors.pool]\nruntime = 'shared'");
    let message = builder.start_test().unwrap_err().to_string();
    assert!(message.contains("inside a tokio runtime"), "{message}");
}

#[test]
fn every_handle_resolves_when_a_shared_runtime_stops() {
    let runtime = Runtime::new().unwrap();
    let rig = runtime.block_on(async { Rig::new("runtime = 'shared', core_size = 1") });
    let running = rig.occupy(Kind::Async, 1).remove(0);
    let queued = Kind::Async.call(async {});
    drop(runtime);
    assert_eq!(error(running), TaskErrorKind::Cancelled);
    assert_eq!(error(queued), TaskErrorKind::NotRunning);
    assert_eq!(error(Kind::Async.call(async {})), TaskErrorKind::NotRunning);
}
