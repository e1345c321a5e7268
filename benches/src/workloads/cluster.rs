//! Cluster jobs: how many claims a store grants, and how late it makes a run.

#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../../../tests/tests/cluster/servers.rs"]
mod servers;

use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_core::{App, Tick, Trigger};
use chrono::Utc;

use self::servers::{Kind, Server};
use crate::workload::{Contestant, Group, Metric, Unavailable, Workload, quantile};

const WARM_UP: Duration = Duration::from_secs(1);
const RECORDED: Duration = Duration::from_secs(2);

const STORES: [(&str, Kind, bool); 3] = [
    ("memory", Kind::Memory, true),
    ("postgres", Kind::Postgres, cfg!(feature = "postgres")),
    ("redis", Kind::Redis, cfg!(feature = "redis")),
];

pub(super) fn group() -> Group {
    Group {
        title: "Cluster jobs",
        about: "One replica, and a server on the same machine that syncs every write to disk. In `claims` \
            the jobs are always due, and each claim is followed by its release. In `late` they all fire \
            each second; what the store adds is the difference from `no cluster`. The servers need \
            `--features postgres,redis`.",
        workloads: [claims(10), claims(1000), late(10), late(1000)]
            .map(|workload| workload.isolated().slow())
            .into(),
    }
}

fn claims(jobs: usize) -> Workload {
    let contestants = on_each_store(move |store| {
        let runs = lateness(
            store,
            jobs,
            Trigger::fixed_rate(Duration::from_micros(10)).cluster(),
        )?;
        Ok(vec![runs.len() as f64 / RECORDED.as_secs_f64()])
    });
    let metrics = [Metric::rate("claims/s")];
    Workload::new(format!("cluster/claims/{jobs}"), &metrics, contestants)
}

fn late(jobs: usize) -> Workload {
    let each_second = || Trigger::cron("* * * * * *");
    let measure = move |store, trigger| {
        let mut late = lateness(store, jobs, trigger)?;
        Ok(vec![quantile(&mut late, 0.5), quantile(&mut late, 0.99)])
    };
    let plain = Contestant::new("no cluster", move || measure(Kind::Memory, each_second()));
    let shared = on_each_store(move |store| measure(store, each_second().cluster()));
    let metrics = [Metric::cost("ms late, p50"), Metric::cost("ms late, p99")];
    let contestants = [plain].into_iter().chain(shared);
    Workload::new(format!("cluster/late/{jobs}"), &metrics, contestants)
}

fn on_each_store(trial: impl Fn(Kind) -> Result<Vec<f64>> + Copy + 'static) -> [Contestant; 3] {
    STORES.map(|(name, store, is_built)| {
        let mut contestant = Contestant::new(name, move || {
            ensure!(is_built, Unavailable(format!("needs --features {name}")));
            trial(store)
        });
        // A child process could only fail, which would end the whole run.
        contestant.remote = !is_built;
        contestant
    })
}

/// How late each run started, in milliseconds.
fn lateness(store: Kind, jobs: usize, trigger: Trigger) -> Result<Vec<f64>> {
    let server = Server::durable(store);
    let config = format!("[cluster]\nurl = '{}'\nnamespace = 'bench'", server.url());
    let app = App::builder().config_str(config).start()?;
    let late = Arc::new(Mutex::new(Vec::new()));
    for job in 0..jobs {
        let late = Arc::clone(&late);
        app.schedule(job.to_string(), trigger.clone(), async move |tick: Tick| {
            let millis = (Utc::now() - tick.scheduled_at()).as_seconds_f64() * 1e3;
            late.lock().unwrap().push(millis);
        })?;
    }
    sleep(WARM_UP);
    late.lock().unwrap().clear();
    sleep(RECORDED);
    let late = std::mem::take(&mut *late.lock().unwrap());
    ensure!(!late.is_empty(), "no job ran");
    Ok(late)
}
