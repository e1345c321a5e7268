//! The watcher's HTTP server. The handlers are in `routes.rs`.

mod feed;
mod routes;

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_core::dashboard::Dashboard;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::state::Watcher;
pub(crate) use feed::Feed;

/// How long requests in flight have to finish, so that a stalled client cannot hold up Ctrl-C.
const GRACE: Duration = Duration::from_secs(3);

/// Listens on this machine only, and takes a free port if `port` is busy.
pub(crate) async fn listen(port: u16) -> anyhow::Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let bound = match bind(port).await {
        Err(error) if error.kind() == ErrorKind::AddrInUse => bind(0).await,
        result => result,
    };
    bound.with_context(|| {
        format!("cannot listen on port {port}; set another as `port` in [watcher]")
    })
}

/// Serves until `stop` resolves, and then lets the requests in flight finish.
pub(crate) async fn serve(
    listener: TcpListener,
    watcher: Arc<Watcher>,
    dashboard: Dashboard,
    stop: impl Future,
) {
    let (running, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, routes::all(Arc::clone(&watcher), dashboard))
        .with_graceful_shutdown(async { _ = stopped.await });
    let server = tokio::spawn(server.into_future());

    stop.await;
    drop(running);
    watcher.feed().close(); // or the server would wait for each long poll
    _ = tokio::time::timeout(GRACE, server).await;
}
