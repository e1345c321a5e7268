//! A config file to rewrite, and a server to ask.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use async_core::dashboard::Dashboard;
use async_core::{App, Submit, TestApp, async_task};
use axum::Router;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;
use tests::{Gate, Process};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

pub(crate) const TOKEN: &str = "0123456789abcdef";

/// Opens its gate even if the test fails, since the app waits for its tasks.
#[derive(Default)]
pub(crate) struct Held(pub(crate) Gate);

impl Held {
    /// A body that waits at the gate.
    pub(crate) fn work(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.0.clone();
        move || gate.pass_blocking()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.open();
    }
}

/// An app with `config`, which keeps its failures out of the log.
pub(crate) fn app_with(config: &str) -> TestApp {
    let builder = App::builder().config_str(config).on_failure(|_| ());
    builder.start_test().unwrap()
}

/// A folder with an `app.toml`.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn with(config: &str) -> Self {
        let folder = Self::empty();
        folder.save(config);
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn save(&self, config: &str) {
        fs::write(self.path("app.toml"), config).unwrap();
    }

    pub(crate) fn start(&self, jobs: &[&str]) -> TestApp {
        let builder = App::builder().config_file(self.path("app.toml"));
        builder.only_jobs(jobs).start_test().unwrap()
    }

    /// Runs the program `operations` here, until it is ready.
    pub(crate) fn run(&self, variables: &[(&str, &str)]) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_operations"));
        command.current_dir(self.0.path());
        let mut process = Process::spawn(command.envs(variables.iter().copied()));
        process.await_line("ready");
        process
    }
}

/// A blocking HTTP client.
pub(crate) struct Http {
    pub(crate) client: Client,
    runtime: Runtime,
}

impl Http {
    pub(crate) fn new() -> Self {
        let mut runtime = Builder::new_multi_thread();
        Self {
            client: Client::builder().no_proxy().build().unwrap(),
            runtime: runtime.worker_threads(1).enable_all().build().unwrap(),
        }
    }

    pub(crate) fn send(&self, request: RequestBuilder) -> Reply {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            Reply {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                text: response.text().await.unwrap(),
            }
        })
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: reqwest::header::HeaderMap,
    pub(crate) text: String,
}

impl Reply {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

/// Serves on loopback until it is dropped.
pub(crate) struct Server {
    pub(crate) origin: String,
    pub(crate) http: Http,
}

impl Server {
    pub(crate) fn new(router: Router) -> Self {
        Self::at("127.0.0.1:0", router)
    }

    fn at(address: &str, router: Router) -> Self {
        let http = Http::new();
        let listener = (http.runtime.block_on(TcpListener::bind(address))).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        (http.runtime).spawn(axum::serve(listener, router).into_future());
        Self { origin, http }
    }

    /// The app's dashboard at `/ops`, with [`TOKEN`] and controls.
    pub(crate) fn of(app: &App) -> Self {
        Self::new(Self::routes(app))
    }

    /// Stops, and serves another app at the same address.
    pub(crate) fn restart_with(self, app: &App) -> Self {
        drop(self.http);
        Self::at(self.origin.trim_start_matches("http://"), Self::routes(app))
    }

    fn routes(app: &App) -> Router {
        let dashboard = Dashboard::with_token(app, TOKEN).unwrap();
        dashboard.controls(true).at("/ops")
    }

    pub(crate) fn url(&self, route: &str) -> String {
        format!("{}/ops/{route}", self.origin)
    }

    pub(crate) fn get(&self, route: &str) -> Reply {
        let request = self.http.client.get(self.url(route));
        self.http.send(request.bearer_auth(TOKEN))
    }

    pub(crate) fn post(&self, route: &str, body: Value) -> Reply {
        let request = self.http.client.post(self.url(route));
        self.http.send(request.bearer_auth(TOKEN).json(&body))
    }
}

/// An app whose executor `default` has had two retries and three duplicates, and has a pending call.
pub(crate) fn with_waiting_calls() -> TestApp {
    #[async_task(retry(attempts = 3, backoff = 0))]
    fn fail() -> Result<(), u8> {
        Err(0)
    }

    let app = App::builder().on_failure(|_| ()).start_test().unwrap();
    fail().wait().unwrap().unwrap_err();
    for _ in 0..4 {
        Submit::after(Duration::from_secs(60))
            .key("later")
            .call(fail);
    }
    app
}
