//! A handler that blocks for 5 s runs on a pool, so requests overlap and the server stays responsive.
//!
//! `cargo run --example web_callable`

use std::time::{Duration, Instant};

use async_core::{App, async_task, web};
use axum::{Router, extract::Path, routing::get};
use tokio::net::TcpListener;

#[async_task(executor = "web")]
fn report(Path(name): Path<String>) -> String {
    let thread = std::thread::current();
    let thread = thread.name().unwrap_or_default();
    println!("report {name} starts on {thread}");
    std::thread::sleep(Duration::from_secs(5));
    format!("report {name}, made on {thread}")
}

// The server has a single thread, which a blocking handler would otherwise stall.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let app = App::builder()
        .config_str("[executors.web]\ncore_size = 4")
        .start()?;
    // The limit covers the wait for a slot too. Past it, the client gets a 503.
    let bounded = |name| web::within(Duration::from_secs(30), report(name));
    let routes = Router::new()
        .route("/report/{name}", get(bounded))
        .route("/ping", get(async || "pong"));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, routes).into_future());

    let client = reqwest::Client::builder().no_proxy().build()?;
    let began = Instant::now();
    let request = async |path: &str| {
        let response = client.get(format!("http://{address}{path}")).send().await?;
        let body = response.text().await?;
        println!("{:.1} s: {path} -> {body}", began.elapsed().as_secs_f32());
        anyhow::Ok(())
    };
    tokio::try_join!(request("/report/a"), request("/report/b"), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        request("/ping").await
    })?;
    Ok(app.shutdown().await?)
}
