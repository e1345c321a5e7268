//! A loopback server and its clients.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::entry::DEFAULT_SLOTS;
use crate::options::CLIENTS;
use crate::pools::tokio_runtime;
use crate::workload::{Unavailable, parse_figures};

/// What every handler answers.
pub(crate) const BODY: &str = "done";

/// Serves on 127.0.0.1 until it is dropped.
pub(crate) struct Server {
    port: u16,
    _runtime: Runtime,
}

impl Server {
    pub(crate) fn start(router: Router) -> Result<Self> {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        let runtime = tokio_runtime(DEFAULT_SLOTS)?;
        let port = runtime.block_on(async {
            let socket = TcpSocket::new_v4()?;
            socket.bind(loopback(0))?;
            let listener = socket.listen(4096)?;
            let port = listener.local_addr()?.port();
            tokio::spawn(axum::serve(listener, router).into_future());
            anyhow::Ok(port)
        })?;
        Ok(Self {
            port,
            _runtime: runtime,
        })
    }

    /// Keeps `connections` busy with `GET /` for `time`, and gives the requests a second.
    pub(crate) fn load(&self, connections: usize, time: Duration) -> Result<f64> {
        let (port, began) = (self.port, Instant::now());
        let client = || async move {
            let mut stream = TcpStream::connect(loopback(port)).await?;
            let mut requests = 0.0;
            while began.elapsed() < time {
                send(&mut stream).await?;
                receive(&mut stream).await?;
                requests += 1.0;
            }
            anyhow::Ok(requests)
        };
        let counts = tokio_runtime(1)?.block_on(async {
            let clients: JoinSet<_> = (0..connections).map(|_| client()).collect();
            clients.join_all().await
        });
        Ok(counts.into_iter().sum::<Result<f64>>()? / began.elapsed().as_secs_f64())
    }

    /// Has `wrk` send `GET /` for a second on `connections`, each of which pauses this many
    /// milliseconds between requests. Gives the count of requests, and their p99 in microseconds.
    pub(crate) fn wrk(&self, connections: usize, pause: u32) -> Result<[f64; 2]> {
        const REPORT: &str = "function done(all, latency) print(all.requests, latency:percentile(99), all.errors.status) end";
        let mut script = tempfile::NamedTempFile::new()?;
        writeln!(script, "{REPORT}")?;
        if pause > 0 {
            writeln!(script, "function delay() return {pause} end")?;
        }
        let output = Command::new("wrk")
            .args(["-t1", "-d1s", &format!("-c{connections}"), "-s"])
            .arg(script.path())
            .arg(format!("http://{}/", loopback(self.port)))
            .output()
            .map_err(|error| Unavailable(format!("needs wrk: {error}")))?;
        let report = str::from_utf8(&output.stdout)?.lines().last();
        match parse_figures(report.context("wrk printed nothing")?)?[..] {
            [requests, p99, 0.0] => Ok([requests, p99]),
            _ => bail!("requests failed: {}", output.stdout.escape_ascii()),
        }
    }

    /// Sends `GET /` on each of `count` connections, from a process with its own memory and file limit.
    pub(crate) fn crowd(&self, count: usize) -> Result<Crowd> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args([CLIENTS, &format!("{}x{count}", self.port)]);
        let mut process = command.stdout(Stdio::piped()).spawn()?;
        let progress = BufReader::new(process.stdout.take().context("it is piped")?).lines();
        let mut crowd = Crowd { process, progress };
        crowd.next_stage()?;
        Ok(crowd)
    }
}

/// Clients that have sent their requests.
pub(crate) struct Crowd {
    process: Child,
    progress: std::io::Lines<BufReader<std::process::ChildStdout>>,
}

impl Crowd {
    /// Blocks until each has its answer.
    pub(crate) fn await_answers(&mut self) -> Result<()> {
        self.next_stage()
    }

    fn next_stage(&mut self) -> Result<()> {
        self.progress.next().context("the clients failed")??;
        Ok(())
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The child's side of a [`Crowd`].
pub(crate) fn be_crowd(orders: &str) -> Result<()> {
    let (port, count) = orders.split_once('x').context("expected PORTxCOUNT")?;
    tokio_runtime(1)?.block_on(async {
        let mut streams = Vec::new();
        for _ in 0..count.parse::<usize>()? {
            let mut stream = TcpStream::connect(loopback(port.parse()?)).await?;
            send(&mut stream).await?;
            streams.push(stream);
        }
        println!("sent");
        for stream in &mut streams {
            receive(stream).await?;
        }
        println!("answered");
        Ok(())
    })
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

async fn send(stream: &mut TcpStream) -> Result<()> {
    Ok(stream
        .write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .await?)
}

async fn receive(stream: &mut TcpStream) -> Result<()> {
    const OK: &[u8] = b"HTTP/1.1 200";
    let mut response = Vec::with_capacity(256);
    while !response.ends_with(BODY.as_bytes()) {
        ensure!(
            stream.read_buf(&mut response).await? > 0,
            "the server hung up"
        );
        let is_ok = response.iter().zip(OK).all(|(got, wanted)| got == wanted);
        ensure!(is_ok, "the server answered {}", response.escape_ascii());
    }
    Ok(())
}
