//! What being watched costs the calls.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_core::TaskHandle;
use async_core::dashboard::Dashboard;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;

use crate::entry::DEFAULT_SLOTS;
use crate::jobs::Job;
use crate::pools::{Ours, async_fn, plain_fn, start_app, tokio_runtime};
use crate::races::{Burst, Race, Style};
use crate::workload::{Contestant, Figures, Group, Metric, OURS, Workload};

type Function = fn(Job) -> TaskHandle<u64>;

const ROUTES: [&str; 5] = [
    "api/process",
    "api/executors",
    "api/jobs",
    "api/failures",
    "metrics",
];
const POLL: Duration = Duration::from_millis(100);
/// Long enough for the metrics to be published twice.
const TIME: Duration = Duration::from_millis(1200);

pub(super) fn group() -> Group {
    let workload = |(name, function): (&str, Function)| {
        let contestants = [
            Contestant::new(OURS, move || watched(function)),
            Contestant::new("unwatched", move || {
                let _app = start_app(DEFAULT_SLOTS)?;
                bursts(Ours {
                    function,
                    _app,
                    runtime: None,
                })
            })
            .target(0.8),
        ];
        // A process takes only one recorder.
        Workload::new(name, &[Metric::rate("M/s")], contestants).isolated()
    };
    let functions: [(_, Function); 2] = [("dashboard/fn", plain_fn), ("dashboard/async", async_fn)];
    Group {
        title: "Tiny calls a second, with metrics and the dashboard",
        about: "`collected/1x8` over and over. Ours has a Prometheus recorder, and a client in the same \
            process that fetches every route of the dashboard ten times as often as the page does.",
        workloads: functions.map(workload).into(),
    }
}

fn watched(function: Function) -> Result<Figures> {
    let recorder = PrometheusBuilder::new().install_recorder()?;
    let app = start_app(DEFAULT_SLOTS)?;
    let router = Dashboard::guarded_by_application(&app).router();
    let runtime = tokio_runtime(1)?;
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let address = listener.local_addr()?;
    runtime.spawn(axum::serve(listener, router).into_future());
    let client = reqwest::Client::builder().no_proxy().build()?;
    let poller = runtime.spawn(async move {
        loop {
            for route in ROUTES {
                let response = client.get(format!("http://{address}/{route}")).send().await;
                let response = response.and_then(reqwest::Response::error_for_status);
                response.expect(route).bytes().await.expect(route);
            }
            tokio::time::sleep(POLL).await;
        }
    });
    let figures = bursts(Ours {
        runtime: None,
        function,
        _app: app,
    })?;
    ensure!(!poller.is_finished(), "the dashboard stopped answering");
    ensure!(!recorder.render().is_empty(), "no metrics were published");
    Ok(figures)
}

/// The mean rate, since a median would leave out the bursts that met a poll.
fn bursts(pool: Ours<Function>) -> Result<Figures> {
    let (pool, began, mut times) = (Arc::new(pool), Instant::now(), Vec::new());
    let burst = Burst {
        callers: 1,
        style: Style::Collected,
    };
    while began.elapsed() < TIME {
        times.push(burst.run(&pool)?[0].recip());
    }
    Ok(vec![times.len() as f64 / times.iter().sum::<f64>()])
}
