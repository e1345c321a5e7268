//! What the layer and a waiting `Deferred` allocate.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use allocation_counter::measure;
use async_core::web::{Deferred, ErrorLayer};
use axum::{Router, routing::get};
use tokio::io::AsyncReadExt;
use tokio::runtime::{Builder, Runtime};

use crate::server::Server;

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn allocations_per_request(routes: Router) -> u64 {
    const REQUESTS: u64 = 100;

    let runtime = runtime();
    let server = runtime.block_on(Server::start(routes));
    let request = async || {
        let mut client = server.open("/").await;
        let mut reply = Vec::with_capacity(512);
        client.read_to_end(&mut reply).await.unwrap();
        assert!(reply.ends_with(b"fine"));
    };
    let used = measure(|| (0..REQUESTS).for_each(|_| runtime.block_on(request())));
    used.count_total / REQUESTS
}

#[test]
fn the_layer_adds_three_allocations_to_those_of_any_layer() {
    let routes = || Router::new().route("/", get(async || "fine"));
    let plain = allocations_per_request(routes().layer(()));
    let layered = allocations_per_request(routes().layer(ErrorLayer::new()));
    assert!(layered <= plain + 3, "{plain} became {layered}");
}

#[test]
fn a_waiting_deferred_takes_under_400_bytes() {
    const WAITING: usize = 10_000;

    let runtime = runtime();
    let _timers = runtime.enter();
    let mut waiting = Vec::new();
    let used = measure(|| {
        waiting.reserve_exact(WAITING);
        for _ in 0..WAITING {
            let (mut deferred, completer) = Deferred::<String>::new(Duration::from_secs(3600));
            let polled = Pin::new(&mut deferred).poll(&mut Context::from_waker(Waker::noop()));
            assert!(polled.is_pending());
            waiting.push((deferred, completer));
        }
    });
    let each = used.bytes_current / WAITING as i64;
    assert!(each < 400, "{each} bytes");
}
