//! Jobs, as a user declares and controls them.
//!
//! Annotated jobs are known to the whole program, so each test here runs a test app that names its
//! own. The real clock is tested in a process of its own.

mod components;
mod configuration;
mod control;
mod futures;
mod handles;
mod history;
mod local_time;
mod one_shots;
mod options;
mod overlap;
mod real_clock;
mod rescheduling;
mod schedules;
mod stacking;
mod visibility;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_core::{App, AppBuilder, Job, TestApp, Tick};
use chrono::{DateTime, Utc};
use tests::{Gate, Reports};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// What the jobs of one test have noted. Clones share it.
#[derive(Clone, Debug, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn note(&self, text: impl ToString) {
        self.0.lock().unwrap().push(text.to_string());
    }

    /// Notes the tick's time of day in UTC, and `+n` if it stands in for others.
    fn tick(&self, tick: Tick) {
        match (tick.scheduled_at().time(), tick.missed()) {
            (time, 0) => self.note(time),
            (time, missed) => self.note(format!("{time}+{missed}")),
        }
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// What a test app manages, and what it reported.
#[derive(Clone, Default)]
struct Kit {
    log: Log,
    gate: Gate,
    reports: Reports,
}

impl Kit {
    fn builder(&self, jobs: &[&str]) -> AppBuilder {
        App::builder()
            .manage(self.log.clone())
            .manage(self.gate.clone())
            .on_failure(self.reports.handler())
            .only_jobs(jobs)
    }
}

fn start(jobs: &[&str], config: &str) -> (TestApp, Kit) {
    let kit = Kit::default();
    (
        kit.builder(jobs).config_str(config).start_test().unwrap(),
        kit,
    )
}

fn refusal(jobs: &[&str], config: &str) -> String {
    let builder = Kit::default().builder(jobs).config_str(config);
    builder.start_test().unwrap_err().to_string()
}

fn at(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

/// Runs, failures, skips and misses.
fn counts(job: &Job) -> [u64; 4] {
    let status = job.status();
    [status.runs, status.failures, status.skips, status.misses]
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
