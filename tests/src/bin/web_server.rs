//! A server for the tests of SIGTERM and of overload. A line on stdin lets held requests go on.

use std::time::Duration;

use async_core::web::{self, Deferred, ErrorLayer};
use async_core::{App, async_task};
use axum::extract::State;
use axum::{Router, routing::get};
use tests::Gate;

const CONFIG: &str = r#"
[executors.small]
core_size = 4
queue_capacity = 8
rejection = "abort"
"#;

#[async_task(executor = "small")]
fn busy() -> &'static str {
    std::thread::sleep(Duration::from_millis(5));
    "done"
}

#[async_task]
fn finish() -> &'static str {
    println!("a request made its call");
    "finished"
}

async fn plain(State(gate): State<Gate>) -> web::Result<&'static str> {
    println!("held");
    gate.pass().await;
    Ok(finish().await?)
}

#[async_task]
async fn task(gate: State<Gate>) -> web::Result<&'static str> {
    plain(gate).await
}

fn deferred(gate: State<Gate>) -> Deferred<web::Result<&'static str>> {
    let (deferred, completer) = Deferred::new(Duration::MAX);
    task(gate).on_complete(move |result| completer.complete(result.unwrap()).unwrap());
    deferred
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // Each refusal is formatted as in production, but the test is spared the lines.
    tracing_subscriber::fmt().with_writer(std::io::sink).init();
    let app = App::builder().config_str(CONFIG).start()?;
    let gate = Gate::default();
    let routes = Router::new()
        .route("/ping", get(async || "pong"))
        .route("/busy", get(busy))
        .route("/plain", get(plain))
        .route("/task", get(task))
        .route("/deferred", get(deferred))
        .layer(ErrorLayer::new())
        .with_state(gate.clone());
    std::thread::spawn(move || {
        _ = std::io::stdin().lines().next();
        gate.open();
    });

    let stopping = app.stopping();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, routes)
        .with_graceful_shutdown(async {
            stopping.await;
            println!("stopping");
        })
        .await?;
    Ok(app.shutdown().await?)
}
