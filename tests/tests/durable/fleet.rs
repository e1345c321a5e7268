//! Processes that share a store, and the ledger of what they stored and ran.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tests::shop::{ANSWER, Call, Entry, Event, Ledger, READY, Refusal, Request, Status};
use tests::{PATIENCE, Process};

use crate::servers::{Kind, PASSWORD, Server};
use crate::sql;

/// For tests that wait for a lease to run out. A busy machine may cost a healthy process so short a
/// lease, so they do not count on a call running only once.
pub(crate) const SHORT_LEASE: &str = "lease = '1s'";
/// A process that stores calls and runs none.
pub(crate) const WEB: &str = "consume = false";

pub(crate) struct Fleet {
    pub(crate) server: Server,
    pub(crate) url: String,
    pub(crate) ledger: Ledger,
    folder: TempDir,
}

impl Fleet {
    pub(crate) fn new(kind: Kind) -> Self {
        Self::on(Server::start(kind))
    }

    pub(crate) fn on(server: Server) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            url: server.url(),
            server,
            ledger: Ledger::open(folder.path(), "test"),
            folder,
        }
    }

    /// `settings` are the rest of `[durable]`, and any tables after it.
    pub(crate) fn command(&self, program: &[&str], name: &str, settings: &str) -> Command {
        let (url, config) = (&self.url, format!("{name}.toml"));
        let text = format!(
            "[orders]\nurl = '{url}'\n[executors.mail]\ncore_size = 1\n[durable]\nurl = '{url}'\n{settings}"
        );
        fs::write(self.folder.path().join(&config), text).unwrap();
        let mut command = Command::new(program[0]);
        command.args(&program[1..]).arg(name);
        // No variable of the user's, such as one for the url, may reach it.
        command.env_clear().env("PATH", "/usr/bin:/bin");
        command.env("APP_CONFIG", config);
        command.env("HOME", self.folder.path());
        command.current_dir(&self.folder);
        command
    }

    pub(crate) fn start(&self, name: &str, settings: &str) -> Shop {
        Shop::start(&mut self.command(&[SHOP], name, settings))
    }

    /// Starts them all at once, named `0`, `1` and so on.
    pub(crate) fn start_many(&self, count: usize, settings: &str) -> Vec<Shop> {
        let command = |number: usize| self.command(&[SHOP], &number.to_string(), settings);
        let processes = Vec::from_iter((0..count).map(|it| Process::spawn(&mut command(it))));
        processes.into_iter().map(Shop::once_ready).collect()
    }

    /// Gives the first column of the first row, as text.
    #[track_caller]
    pub(crate) fn sql(&self, statement: &str) -> String {
        sql::run(&self.server, statement)
    }

    pub(crate) fn unfinished(&self) -> usize {
        let count = self.sql("SELECT count(*) FROM async_core_calls");
        count.parse().unwrap()
    }

    #[track_caller]
    pub(crate) fn await_that(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let began = Instant::now();
        while !holds() {
            if began.elapsed() > PATIENCE {
                let entries = self.ledger.entries();
                let tail = entries[entries.len().saturating_sub(30)..].iter();
                let tail = String::from_iter(tail.map(|entry| format!("\n{entry:?}")));
                panic!("gave up waiting until {what}:{tail}");
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// The entries with that event.
    pub(crate) fn all(&self, event: &Event) -> Vec<Entry> {
        let entries = self.ledger.entries().into_iter();
        entries.filter(|entry| entry.event == *event).collect()
    }

    /// The calls that have that event.
    pub(crate) fn calls(&self, event: &Event) -> BTreeSet<u64> {
        self.all(event).iter().map(|entry| entry.call).collect()
    }

    /// The starts of all attempts, in order.
    pub(crate) fn starts(&self) -> Vec<Entry> {
        let entries = self.ledger.entries().into_iter();
        let is_start = |entry: &Entry| matches!(entry.event, Event::Started(_));
        entries.filter(is_start).collect()
    }

    #[track_caller]
    pub(crate) fn await_starts(&self, count: usize) -> Vec<Entry> {
        self.await_that(&format!("{count} start"), || self.starts().len() >= count);
        self.starts()
    }

    #[track_caller]
    pub(crate) fn await_event(&self, call: u64, event: &Event) -> Entry {
        let find = || self.all(event).into_iter().find(|entry| entry.call == call);
        self.await_that(&format!("{call} has {event:?}"), || find().is_some());
        find().unwrap()
    }

    /// What the failure handlers were told.
    pub(crate) fn failures(&self) -> Vec<String> {
        let text = |entry: Entry| match entry.event {
            Event::Failure(text) => Some(text),
            _ => None,
        };
        self.ledger.entries().into_iter().filter_map(text).collect()
    }

    /// Waits until calls are stored and run, from now on.
    #[track_caller]
    pub(crate) fn await_traffic(&self, calls: usize) {
        let old = self.calls(&Event::Stored);
        self.await_that(&format!("{calls} new calls have run"), || {
            let new = &self.calls(&Event::Stored) - &old;
            (&new & &self.calls(&Event::Succeeded)).len() >= calls
        });
    }

    #[track_caller]
    pub(crate) fn await_empty(&self) {
        self.await_that("the store is empty", || self.unfinished() == 0);
    }

    /// Waits for the store to empty. Then each call that a caller saw stored has succeeded.
    #[track_caller]
    pub(crate) fn assert_none_lost(&self) {
        self.await_empty();
        let stored = self.calls(&Event::Stored);
        let lost = &stored - &self.calls(&Event::Succeeded);
        assert!(!stored.is_empty(), "nothing was stored");
        assert!(lost.is_empty(), "lost {lost:?}: {:?}", self.failures());
        let dead = self.sql("SELECT count(*) FROM async_core_ended WHERE dead");
        assert_eq!(dead, "0", "{:?}", self.failures());
    }

    #[track_caller]
    pub(crate) fn assert_each_ran_once(&self) {
        self.assert_none_lost();
        let mut starts = BTreeMap::<_, Vec<_>>::new();
        for start in self.starts() {
            starts.entry(start.call).or_default().push(start);
        }
        starts.retain(|_, starts| starts.len() > 1);
        assert!(starts.is_empty(), "{starts:?}");
    }
}

pub(crate) const SHOP: &str = env!("CARGO_BIN_EXE_shop");
pub(crate) const SHOP_NEXT: &str = env!("CARGO_BIN_EXE_shop_next");

/// One process. Dropping it is a `kill -9`.
pub(crate) struct Shop(Option<Process>);

impl Shop {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self::once_ready(Process::spawn(command))
    }

    fn once_ready(mut process: Process) -> Self {
        process.await_line(READY);
        Self(Some(process))
    }

    pub(crate) fn process(&mut self) -> &mut Process {
        self.0.as_mut().unwrap()
    }

    pub(crate) fn signal(&mut self, name: &str) {
        self.process().signal(name);
    }

    pub(crate) fn tell(&mut self, request: &Request) {
        let line = serde_json::to_string(request).unwrap() + "\n";
        let input = self.process().child().stdin.as_mut().unwrap();
        input.write_all(line.as_bytes()).unwrap();
    }

    #[track_caller]
    pub(crate) fn answer<T: DeserializeOwned>(&mut self) -> Result<T, Refusal> {
        let line = self.process().await_line(ANSWER);
        serde_json::from_str(line.split_once(ANSWER).unwrap().1).expect(&line)
    }

    #[track_caller]
    pub(crate) fn try_ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T, Refusal> {
        self.tell(&request);
        self.answer()
    }

    #[track_caller]
    pub(crate) fn ask<T: DeserializeOwned>(&mut self, request: Request) -> T {
        self.try_ask(request).unwrap()
    }

    /// For a request that gives nothing.
    #[track_caller]
    pub(crate) fn order(&mut self, request: Request) {
        self.ask::<serde::de::IgnoredAny>(request);
    }

    #[track_caller]
    pub(crate) fn try_store(&mut self, call: Call) -> Result<(), Refusal> {
        self.try_ask(Request::Store(vec![call]))
    }

    #[track_caller]
    pub(crate) fn store(&mut self, calls: impl IntoIterator<Item = Call>) {
        self.order(Request::Store(calls.into_iter().collect()));
    }

    /// Gives the process in which the call succeeded.
    #[track_caller]
    pub(crate) fn result(&mut self, call: u64) -> Result<String, Refusal> {
        self.try_ask(Request::Await(call))
    }

    #[track_caller]
    pub(crate) fn status(&mut self, key: &str) -> Status {
        let status: Option<_> = self.ask(Request::Status(key.into()));
        status.expect("the key is known")
    }

    #[track_caller]
    pub(crate) fn dead_letters(&mut self) -> Vec<String> {
        self.ask(Request::Dead)
    }

    /// Waits for a process that has been signalled. Gives whether it succeeded, and its output.
    #[track_caller]
    pub(crate) fn finish(mut self) -> (bool, String) {
        let (status, output) = self.0.take().unwrap().finish();
        assert!(!output.contains(PASSWORD), "{output}");
        (status.success(), output)
    }

    /// Shuts it down, and gives its output.
    #[track_caller]
    pub(crate) fn stop(mut self) -> String {
        self.signal("TERM");
        let (is_clean, output) = self.finish();
        assert!(is_clean, "{output}");
        output
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        if let Some(process) = self.0.as_mut().filter(|_| std::thread::panicking()) {
            let lines = process.lines().iter().rev().take(15).rev();
            eprintln!("The end of a process's output:");
            lines.for_each(|line| eprintln!("  {line:.400}"));
        }
    }
}

/// Has each store calls until [`end_streams`], with numbers that do not meet.
pub(crate) fn start_streams(shops: &mut [Shop]) {
    for (shop, number) in shops.iter_mut().zip(1..) {
        shop.order(Request::Stream(number * STREAM));
    }
}

pub(crate) fn end_streams(shops: &mut [Shop]) {
    (shops.iter_mut()).for_each(|shop| shop.order(Request::EndStream));
}

/// More than one stream ever stores.
pub(crate) const STREAM: u64 = 1_000_000;

/// In microseconds since the epoch, as the ledger has it.
pub(crate) fn now() -> i64 {
    chrono::Utc::now().timestamp_micros()
}
