//! A file-integrity watcher: `cargo run -- [--for 10s] [FOLDER]`.
//!
//! Start with `tasks.rs`, which has the annotated functions. Their pools are in `examples/app.toml`.
//! `web/routes.rs` has the HTTP endpoints.

mod files;
mod options;
mod state;
mod tasks;
mod web;

use std::io::{IsTerminal, stdout};
use std::sync::Arc;
use std::time::Duration;

use async_core::dashboard::Dashboard;
use async_core::{App, Config};
use tracing::info;

use options::Options;
use state::Watcher;

/// A program of your own would use `Config::load()`, which reads `./app.toml`.
const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/app.toml");

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::from_command_line();
    tracing_subscriber::fmt()
        .with_thread_names(true)
        .with_target(false)
        .with_ansi(stdout().is_terminal())
        .log_internal_errors(false) // such as a pipe that `head` has closed
        .init();

    let config = Config::load_file(std::env::var_os("APP_CONFIG").unwrap_or(CONFIG.into()))?;
    let lines_per_scan = config.get("watcher.lines_per_scan")?;
    let watcher = Arc::new(Watcher::new(options.folder.clone(), lines_per_scan));
    let listener = web::listen(config.get("watcher.port")?).await?;
    let app = App::builder()
        .config(config)
        .manage_arc(Arc::clone(&watcher)) // jobs take it as `Inject<Watcher>`
        .on_failure({
            let watcher = Arc::clone(&watcher);
            move |failure| tasks::failed(&watcher, failure)
        })
        .on_shutdown(tasks::summary)
        .start()?; // the jobs run from here on

    let stopping = app.stopping();
    info!("watching {:?}; Ctrl-C stops", options.folder);
    let (address, token) = (listener.local_addr()?, fresh_token()?);
    let dashboard = Dashboard::with_token(&app, &token)?.controls(true);
    info!("listening on http://{address}");
    // A browser keeps what follows `#` to itself, so the token reaches no server's log.
    info!("dashboard: http://{address}/dashboard#token={token}");
    let stop = async {
        _ = tokio::time::timeout(options.duration.unwrap_or(Duration::MAX), stopping).await;
        info!("stopping, once the files and requests in hand are done");
    };
    web::serve(listener, watcher, dashboard, stop).await;
    Ok(app.shutdown().await?)
}

fn fresh_token() -> anyhow::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
