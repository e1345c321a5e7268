//! A request waits 5 s for its result. Work of 3 s gives the real answer. Work of 6 s is too late:
//! the client gets the fallback, and the work still finishes.
//!
//! `cargo run --example web_deferred`

use std::time::{Duration, Instant};

use async_core::web::{self, Completer, Deferred};
use async_core::{App, async_task};
use axum::{Router, extract::Path, routing::get};
use tokio::net::TcpListener;

async fn quote(Path(seconds): Path<u64>) -> web::Result<&'static str> {
    let (deferred, completer) = Deferred::new(Duration::from_secs(5));
    work(seconds, completer);
    deferred
        .fallback(|| "the fallback")
        .on_completion(move |ending| println!("the wait for {seconds} s of work ended: {ending:?}"))
        .await
}

#[async_task]
fn work(seconds: u64, completer: Completer<&'static str>) {
    std::thread::sleep(Duration::from_secs(seconds));
    if let Err(late) = completer.complete("the real answer") {
        println!("{seconds} s of work finished, but {late}");
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = App::builder().config_str("").start()?;
    let routes = Router::new().route("/quote/{seconds}", get(quote));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, routes).into_future());

    let client = reqwest::Client::builder().no_proxy().build()?;
    for path in ["/quote/3", "/quote/6"] {
        let began = Instant::now();
        let response = client.get(format!("http://{address}{path}")).send().await?;
        let body = response.text().await?;
        println!("{:.1} s: {path} -> {body}", began.elapsed().as_secs_f32());
    }
    Ok(app.shutdown().await?) // waits for the late work
}
