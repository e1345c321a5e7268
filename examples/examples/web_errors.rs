//! One layer answers every error: with a page for a browser, and with JSON for a script.
//!
//! `cargo run --example web_errors`; add `-- --serve` to keep the server up for your own browser.

use std::fmt;
use std::time::Duration;

use async_core::web::{self, ErrorLayer, Success};
use async_core::{App, async_task};
use axum::{Router, extract::Path, http::StatusCode, routing::get};
use tokio::net::TcpListener;

#[derive(Debug)]
struct NoSuchOrder(u32);

impl fmt::Display for NoSuchOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "There is no order {}.", self.0)
    }
}

impl std::error::Error for NoSuchOrder {}

#[async_task]
fn order(Path(number): Path<u32>) -> web::Result<Success<&'static str>> {
    match number {
        1 => Ok(Success::new("two pencils")),
        2 => Err(std::io::Error::other("the database refused user `shop`"))?, // for the log only
        _ => Err(NoSuchOrder(number))?,
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = App::builder().config_str("").start()?;
    let errors =
        ErrorLayer::new().map(|error: &NoSuchOrder| (StatusCode::NOT_FOUND, error.to_string()));
    let bounded = |number| web::within(Duration::from_secs(30), order(number));
    let routes = Router::new()
        .route("/orders/{number}", get(bounded))
        .layer(errors);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, routes).into_future());

    let client = reqwest::Client::builder().no_proxy().build()?;
    let browser = ("Accept", "text/html,*/*;q=0.8");
    let script = ("X-Requested-With", "XMLHttpRequest");
    for (number, (name, value)) in [(2, browser), (2, script), (3, script), (1, script)] {
        println!("\nGET /orders/{number} with {name}: {value}");
        let request = client.get(format!("http://{address}/orders/{number}"));
        let response = request.header(name, value).send().await?;
        println!("{}\n{}", response.status(), response.text().await?);
    }

    if std::env::args().any(|argument| argument == "--serve") {
        println!("\nOpen http://{address}/orders/2, and stop with Ctrl-C.");
        app.stopping().await;
    }
    Ok(app.shutdown().await?)
}
