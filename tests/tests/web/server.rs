//! A server on the test's own thread, its client, and the log.

use std::net::SocketAddr;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use std::{io, mem};

use async_core::web::ErrorLayer;
use axum::Router;
use axum::http::HeaderMap;
use serde_json::Value;
use tests::PATIENCE;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

pub(crate) const XHR: (&str, &str) = ("x-requested-with", "XMLHttpRequest");
pub(crate) const BROWSER: (&str, &str) = (
    "accept",
    "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
);

#[derive(Clone, Copy)]
pub(crate) struct Server(pub(crate) SocketAddr);

impl Server {
    /// Serves `routes` under the default layer.
    pub(crate) async fn layered(routes: Router) -> Self {
        Self::start(routes.layer(ErrorLayer::new())).await
    }

    pub(crate) async fn start(routes: Router) -> Self {
        capture_log();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self(address)
    }

    pub(crate) async fn get(self, path: &str) -> Reply {
        self.get_with(path, &[]).await
    }

    pub(crate) async fn get_with(self, path: &str, headers: &[(&str, &str)]) -> Reply {
        let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE);
        let mut request = client
            .build()
            .unwrap()
            .get(format!("http://{}{path}", self.0));
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        let mut response = request.send().await.unwrap();
        Reply {
            status: response.status().as_u16(),
            headers: mem::take(response.headers_mut()),
            body: response.text().await.unwrap(),
        }
    }

    /// Sends `path` byte for byte. Dropping the socket disconnects.
    pub(crate) async fn open(self, path: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.0).await.unwrap();
        let request = format!("GET {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        socket
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), Some("application/json"));
        serde_json::from_str(&self.body).unwrap()
    }

    pub(crate) fn summary(&self) -> (u16, &str) {
        (self.status, &self.body)
    }

    /// The one log line that has this error's id.
    #[track_caller]
    pub(crate) fn log_line(&self) -> String {
        logged_once(self.header("x-error-id").expect("the error has an id"))
    }
}

/// All tests share it, so each looks for words of its own.
static LOG: LazyLock<Mutex<Vec<u8>>> = LazyLock::new(|| {
    let log = tracing_subscriber::fmt().with_ansi(false).without_time();
    log.with_writer(|| LogWriter).init();
    Mutex::default()
});

pub(crate) fn capture_log() {
    LazyLock::force(&LOG);
}

struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::Write::write(&mut *LOG.lock().unwrap(), bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn logged(text: &str) -> Vec<String> {
    let log = String::from_utf8(LOG.lock().unwrap().clone()).unwrap();
    let lines = log.lines().filter(|line| line.contains(text));
    lines.map(|line| line.trim().to_owned()).collect()
}

#[track_caller]
pub(crate) fn logged_once(text: &str) -> String {
    let mut lines = logged(text);
    assert_eq!(lines.len(), 1, "lines with {text:?}: {lines:#?}");
    lines.remove(0)
}

/// As [`tests::eventually`], but lets the server on this thread run.
pub(crate) async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let holds = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    let waited = tokio::time::timeout(PATIENCE, holds).await;
    assert!(waited.is_ok(), "gave up waiting until {what}");
}
