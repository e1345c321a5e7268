//! Calls and deferred results behind axum handlers.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_core::web::{self, Deferred, ErrorLayer};
use axum::Router;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, get};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::entry::DEFAULT_SLOTS;
use crate::http::{BODY, Server};
use crate::jobs::{Job, busy, tiny};
use crate::pools::{async_fn, plain_fn, start_app};
use crate::races::micros;
use crate::system;
use crate::workload::{Contestant, Figures, Group, Metric, OURS, Workload};

const WAITING: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn group() -> Group {
    Group {
        title: "Web",
        about: "axum on loopback. In `requests`, 64 connections call a handler that awaits a tiny call; ours is \
            behind `ErrorLayer`. In `deferred`, 10,000 requests wait and then one thread completes them; the \
            memory is the server's, with hyper's buffers, and the time runs until each client has its answer. \
            In `wrk`, 64 connections call a handler that awaits a call of 3 µs, `steady` ones every 10 ms.",
        workloads: [requests(), deferred()]
            .into_iter()
            .chain(
                [("steady", 10), ("saturated", 0)]
                    .map(under_wrk)
                    .into_iter()
                    .flatten(),
            )
            .collect(),
    }
}

fn requests() -> Workload {
    let ours = get(async || web::Result::<_>::Ok(plain_fn(tiny).await.map(|_| BODY)?));
    let by_hand = get(async || {
        let result = spawn_blocking(tiny).await;
        result
            .map(|_| BODY)
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    });
    let handlers = [
        (OURS, ours.clone().layer(ErrorLayer::new())),
        ("without the layer", ours),
        ("spawn_blocking", by_hand),
    ];
    let contestants = handlers.map(|(name, handler)| {
        Contestant::new(name, move || {
            let _app = start_app(DEFAULT_SLOTS)?;
            let server = Server::start(Router::new().route("/", handler.clone()))?;
            server.load(64, Duration::from_millis(50))?;
            Ok(vec![server.load(64, Duration::from_millis(300))? / 1000.0])
        })
    });
    Workload::new("web/requests", &[Metric::rate("thousand/s")], contestants)
}

fn under_wrk((load, pause): (&str, u32)) -> [Workload; 2] {
    const JOB: Job = busy::<3>;
    static PERMITS: Semaphore = Semaphore::const_new(DEFAULT_SLOTS);
    async fn limited() -> u64 {
        let _permit = PERMITS.acquire().await;
        JOB()
    }
    fn answer<E>(result: Result<u64, E>) -> Result<&'static str, StatusCode> {
        result
            .map(|_| BODY)
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    }
    let contestant = |(name, handler): (&str, MethodRouter)| {
        Contestant::new(name, move || {
            let _app = start_app(DEFAULT_SLOTS)?;
            let server = Server::start(Router::new().route("/", handler.clone()))?;
            server.load(64, Duration::from_millis(50))?;
            let before = system::cpu_time(std::process::id())?;
            let [requests, p99] = server.wrk(64, pause)?;
            let cpu = system::cpu_time(std::process::id())? - before;
            Ok(vec![micros(cpu) / requests, p99, requests / 1000.0])
        })
    };
    let plain = [
        (OURS, get(async || answer(plain_fn(JOB).await))),
        (
            "spawn_blocking",
            get(async || answer(spawn_blocking(JOB).await)),
        ),
    ];
    let asynchronous = [
        (OURS, get(async || answer(async_fn(JOB).await))),
        (
            "spawn + Semaphore",
            get(async || answer(tokio::spawn(limited()).await)),
        ),
    ];
    let metrics = [
        Metric::cost("µs of CPU"),
        Metric::cost("µs, p99"),
        Metric::rate("thousand/s"),
    ];
    [("fn", plain), ("async", asynchronous)].map(|(kind, handlers)| {
        Workload::new(
            format!("web/wrk/{load}/{kind}"),
            &metrics,
            handlers.map(contestant),
        )
        .slow()
    })
}

fn deferred() -> Workload {
    let ours = |count| {
        let pair = || Deferred::new(PATIENCE);
        long_polls(count, pair, |completer| _ = completer.complete(BODY))
    };
    let by_hand = || {
        let pair = || {
            let (sender, receiver) = tokio::sync::oneshot::channel();
            let answer = async {
                let result = tokio::time::timeout(PATIENCE, receiver).await;
                result
                    .ok()
                    .and_then(Result::ok)
                    .ok_or(StatusCode::SERVICE_UNAVAILABLE)
            };
            (answer, sender)
        };
        long_polls(WAITING, pair, |sender| _ = sender.send(BODY))
    };
    let contestants = [
        Contestant::new(OURS, move || ours(WAITING)),
        Contestant::new("at size 1000", move || ours(1000))
            .target(0.5)
            .target(0.5),
        Contestant::new("oneshot + timeout", by_hand),
    ];
    let metrics = ["KiB a request", "µs a request"].map(Metric::cost);
    Workload::new(format!("web/deferred/{WAITING}"), &metrics, contestants)
        .isolated()
        .slow()
}

/// `pair` gives what a handler awaits, and what `complete` ends that wait with.
fn long_polls<A, C>(count: usize, pair: fn() -> (A, C), complete: fn(C)) -> Result<Figures>
where
    A: Future<Output: axum::response::IntoResponse> + Send + 'static,
    C: Send + 'static,
{
    let (sender, arrivals) = mpsc::channel();
    let handler = move || {
        let (answer, completer) = pair();
        _ = sender.send(completer);
        answer
    };
    let server = Server::start(Router::new().route("/", get(handler)))?;
    let before = system::resident_bytes()?;
    let mut crowd = server.crowd(count)?;
    let completers = (0..count)
        .map(|_| arrivals.recv_timeout(PATIENCE))
        .collect::<Result<Vec<_>, _>>()?;
    let kibibytes = (system::resident_bytes()? - before) / 1024.0;
    let began = Instant::now();
    completers.into_iter().for_each(complete);
    crowd.await_answers()?;
    Ok([kibibytes, micros(began.elapsed())]
        .map(|total| total / count as f64)
        .into())
}
