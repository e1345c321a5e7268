//! One replica of an app with cluster jobs: `replica NAME JOURNAL WORK [MORE_JOBS..]`.
//!
//! Every replica appends to the same journal, which puts their runs in order whatever their clocks
//! say. A run takes WORK milliseconds, or with `held` lasts until `JOURNAL.open` exists. It fails
//! instead if it can remove `JOURNAL.fail`. Commands come on standard input.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_core::dashboard::Dashboard;
use async_core::{App, Failure, Inject, JobRun, Outcome, Scheduler, Tick, Trigger, scheduled};

struct Replica {
    name: String,
    journal: File,
    gate: PathBuf,
    fault: PathBuf,
    work: Option<Duration>,
}

impl Replica {
    fn note(&self, text: &str) {
        let line = format!("{} {text}\n", self.name);
        (&self.journal).write_all(line.as_bytes()).unwrap();
    }

    fn note_tick(&self, what: &str, tick: Tick) {
        let (at, token) = (tick.scheduled_at().timestamp_micros(), tick.fencing_token());
        self.note(&format!("{what} {at} {} {}", tick.missed(), token.unwrap()));
    }
}

/// Notes how a run ended, also when it is dropped at an await.
struct Ending<'a>(&'a Replica, &'static str);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.note(self.1);
    }
}

#[scheduled(name = "job", cron = "-", cluster)]
async fn job(replica: Inject<Replica>, tick: Tick) -> anyhow::Result<()> {
    replica.note_tick("start", tick);
    let mut ending = Ending(&replica, "cancelled");
    if std::fs::remove_file(&replica.fault).is_ok() {
        ending.1 = "end";
        anyhow::bail!("it was told to fail");
    }
    match replica.work {
        Some(Duration::ZERO) => {}
        Some(work) => tokio::time::sleep(work).await,
        None => {
            while !replica.gate.exists() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
    }
    ending.1 = "end";
    Ok(())
}

#[scheduled(fixed_rate = "50ms")]
fn local() {}

fn describe(run: &JobRun) -> String {
    let (tick, attempt) = (run.tick.timestamp_micros(), run.attempt);
    let outcome = run.outcome.map_or("running", Outcome::as_str);
    let [replica, error] = [&run.replica, &run.error].map(|it| it.clone().unwrap_or_default());
    format!("{tick} {outcome} {attempt} {replica} {error}")
}

fn obey(scheduler: &Scheduler, command: &str) -> String {
    let job = scheduler.job("job");
    let status = job.status();
    match command {
        "run_now" => format!("{:?}", job.run_now().wait().map_err(|error| error.kind())),
        "run_now_in_callback" => {
            let (tell, told) = std::sync::mpsc::channel();
            let scheduler = scheduler.clone();
            (job.run_now()).on_complete(move |_| _ = tell.send(obey(&scheduler, "run_now")));
            told.recv().unwrap()
        }
        "pause" => format!("{:?}", job.pause()),
        "resume" => format!("{:?}", job.resume()),
        "paused" => status.paused.to_string(),
        "last_outcome" => format!("{:?}", status.last_outcome),
        "last_success" => format!("{:?}", status.last_success),
        "current_run" => status.current_run.iter().map(describe).collect(),
        "history" => Vec::from_iter(job.history().iter().map(describe)).join(" | "),
        "remove" => format!("{:?}", job.remove()),
        "last_error" => status.last_error.unwrap_or_default(),
        "last_replica" => status.last_replica.unwrap_or_default(),
        "failures" => status.failures.to_string(),
        "clock" => scheduler.now().timestamp_micros().to_string(),
        "local_runs" => scheduler.job("local").status().runs.to_string(),
        _ => panic!("unknown command {command:?}"),
    }
}

/// Gives the address.
fn serve(routes: axum::Router) -> String {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = (runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))).unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || runtime.block_on(axum::serve(listener, routes).into_future()));
    address.to_string()
}

fn main() -> anyhow::Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [name, journal, work, more_jobs @ ..] = &arguments[..] else {
        anyhow::bail!("usage: replica NAME JOURNAL WORK [MORE_JOBS..]");
    };
    let replica = Arc::new(Replica {
        name: name.clone(),
        journal: File::options().append(true).open(journal)?,
        gate: format!("{journal}.open").into(),
        fault: format!("{journal}.fail").into(),
        work: work.parse().ok().map(Duration::from_millis),
    });
    let (reporter, last) = (Arc::clone(&replica), Arc::clone(&replica));
    let app = App::builder()
        .manage_arc(Arc::clone(&replica))
        .on_failure(move |failure: &Failure| reporter.note(&format!("failure {failure}")))
        .start()?;
    for (number, name) in more_jobs.iter().enumerate() {
        let replica = Arc::clone(&replica);
        let trigger = Trigger::cron("* * * * * *").cluster();
        app.schedule(name, trigger, async move |tick: Tick| {
            replica.note_tick(&format!("more {number}"), tick);
        })?;
    }
    let (stopping, scheduler) = (app.stopping(), app.scheduler().clone());
    let commands = scheduler.clone();
    let routes = Dashboard::guarded_by_application(&app)
        .controls(true)
        .router();
    let (executor, gate) = (
        app.executor(&scheduler.job("job").status().executor),
        replica.gate.clone(),
    );
    std::thread::spawn(move || {
        for command in std::io::stdin().lines().map_while(Result::ok) {
            if command == "serve" {
                println!("serve: {}", serve(routes.clone()));
                continue;
            }
            if command == "take_a_slot" {
                let gate = gate.clone();
                executor.spawn_blocking(move || {
                    println!("take_a_slot: taken");
                    while !gate.exists() {
                        std::thread::sleep(Duration::from_millis(10));
                    }
                });
                continue;
            }
            let scheduler = commands.clone();
            std::thread::spawn(move || println!("{command}: {}", obey(&scheduler, &command)));
        }
    });
    let job = scheduler.job("job");
    println!("ready");
    futures_executor::block_on(stopping);
    last.note("stopping");
    app.shutdown_blocking()?;
    last.note(&format!(
        "unrun {}",
        job.status().skips + job.status().misses
    ));
    Ok(())
}
