//! Replicas as processes, and the journal that they share.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tests::{PATIENCE, Process};

use crate::servers::{Kind, PASSWORD, Server, output};

/// Long enough that a busy machine does not cost a healthy holder its lease.
pub(crate) const LEASE: Duration = Duration::from_secs(2);
pub(crate) const HELD: &str = "held";

pub(crate) struct Fleet {
    pub(crate) url: String,
    pub(crate) namespace: &'static str,
    pub(crate) program: &'static str,
    /// The keys of `[jobs.job]`.
    pub(crate) job: &'static str,
    pub(crate) lease: Duration,
    work: String,
    size: usize,
    folder: TempDir,
}

/// A run, as the journal has it. Times are in microseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub(crate) replica: usize,
    pub(crate) tick: i64,
    pub(crate) missed: i64,
    pub(crate) token: u64,
}

impl Fleet {
    pub(crate) fn new(server: &Server, job: &'static str, work: impl ToString) -> Self {
        let fleet = Self {
            url: server.url(),
            namespace: "shop",
            program: "worker",
            job,
            lease: LEASE,
            work: work.to_string(),
            size: if server.kind == Kind::Memory { 1 } else { 3 },
            folder: tempfile::tempdir().unwrap(),
        };
        fs::write(fleet.folder.path().join("journal"), "").unwrap();
        fleet
    }

    pub(crate) fn command(&self, number: usize) -> Command {
        let Self {
            url,
            namespace,
            job,
            lease,
            ..
        } = self;
        let config = format!("config-{number}.toml");
        let text = format!(
            "[cluster]\nurl = '{url}'\nnamespace = {namespace:?}\nlease = '{lease:?}'\n[jobs.job]\n{job}"
        );
        fs::write(self.folder.path().join(&config), text).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_replica"));
        // No variable of the user's, such as one for the url, may reach it.
        command
            .env_clear()
            .env("APP_CONFIG", config)
            .env("HOME", self.folder.path());
        command.arg0(self.program).current_dir(&self.folder);
        command.args([&number.to_string(), "journal", &self.work]);
        command
    }

    pub(crate) fn start(&self, number: usize) -> Replica {
        Replica::spawn(&mut self.command(number))
    }

    /// Starts them all at once: three, or one on `memory:`.
    pub(crate) fn start_all(&self) -> Vec<Replica> {
        self.start_all_with(|_, _| {})
    }

    pub(crate) fn start_all_with(&self, adjust: impl Fn(usize, &mut Command)) -> Vec<Replica> {
        let spawn = |number| {
            let mut command = self.command(number);
            adjust(number, &mut command);
            Process::spawn(&mut command)
        };
        let processes = Vec::from_iter((0..self.size).map(spawn));
        processes.into_iter().map(Replica::once_ready).collect()
    }

    /// Lets held runs end, from now on.
    pub(crate) fn open_gate(&self) {
        fs::write(self.folder.path().join("journal.open"), "").unwrap();
    }

    /// Makes the next attempt return an `Err`.
    pub(crate) fn fail_once(&self) {
        fs::write(self.folder.path().join("journal.fail"), "").unwrap();
    }

    /// Each whole line, as its replica and the rest.
    pub(crate) fn journal(&self) -> Vec<(usize, String)> {
        let text = fs::read_to_string(self.folder.path().join("journal")).unwrap();
        assert!(!text.contains(PASSWORD), "{text}");
        let lines = text
            .split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n'));
        let entries = lines.filter_map(|line| line.split_once(' '));
        entries
            .map(|(replica, rest)| (replica.parse().unwrap(), rest.into()))
            .collect()
    }

    /// The replicas of the lines that contain `text`.
    pub(crate) fn who(&self, text: &str) -> Vec<usize> {
        let lines = self.journal().into_iter();
        lines
            .filter(|line| line.1.contains(text))
            .map(|line| line.0)
            .collect()
    }

    pub(crate) fn starts(&self) -> Vec<Start> {
        let start = |(replica, line): (usize, String)| {
            let mut numbers = line.strip_prefix("start ")?.split(' ');
            let mut next = || numbers.next().unwrap().parse::<i64>().unwrap();
            Some(Start {
                replica,
                tick: next(),
                missed: next(),
                token: next() as u64,
            })
        };
        self.journal().into_iter().filter_map(start).collect()
    }

    #[track_caller]
    pub(crate) fn await_that(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let began = Instant::now();
        while !holds() {
            if began.elapsed() > PATIENCE {
                let journal = self.journal();
                let tail = &journal[journal.len().saturating_sub(20)..];
                panic!("gave up waiting for {what}: {tail:#?}");
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    pub(crate) fn await_starts(&self, count: usize) -> Vec<Start> {
        self.await_that(&format!("{count} starts"), || self.starts().len() >= count);
        self.starts()
    }

    /// Gives the replica of the first line that contains `text`.
    #[track_caller]
    pub(crate) fn await_line(&self, text: &str) -> usize {
        self.await_that(text, || !self.who(text).is_empty());
        self.who(text)[0]
    }

    /// Ticks and tokens only rise, so none has come twice.
    #[track_caller]
    pub(crate) fn assert_in_order(&self) {
        for pair in self.starts().windows(2) {
            assert!(
                pair[0].tick < pair[1].tick && pair[0].token < pair[1].token,
                "{pair:?}"
            );
        }
    }

    #[track_caller]
    pub(crate) fn assert_no_overlap(&self) {
        let (journal, mut running) = (self.journal(), false);
        for (place, (_, line)) in journal.iter().enumerate() {
            if line.starts_with("start ") {
                assert!(!running, "{:#?}", &journal[place.saturating_sub(5)..=place]);
                running = true;
            }
            running &= line != "end" && line != "cancelled";
        }
    }
}

pub(crate) struct Replica(pub(crate) Process);

impl Replica {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        Self::once_ready(Process::spawn(command))
    }

    fn once_ready(mut process: Process) -> Self {
        process.await_line("ready");
        Self(process)
    }

    pub(crate) fn tell(&mut self, command: &str) {
        writeln!(self.0.child().stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    pub(crate) fn answer(&mut self, command: &str) -> String {
        let label = format!("{command}: ");
        self.0
            .await_line(&label)
            .split_once(&label)
            .unwrap()
            .1
            .into()
    }

    pub(crate) fn ask(&mut self, command: &str) -> String {
        self.tell(command);
        self.answer(command)
    }

    /// Waits for a replica that has been signalled.
    #[track_caller]
    pub(crate) fn finish(self) {
        let (status, output) = self.0.finish();
        assert!(status.success() && !output.contains(PASSWORD), "{output}");
    }
}

#[track_caller]
pub(crate) fn stop(replicas: impl IntoIterator<Item = Replica>) {
    let replicas = Vec::from_iter(replicas);
    replicas.iter().for_each(|replica| replica.0.signal("TERM"));
    replicas.into_iter().for_each(Replica::finish);
}

/// Moves the wall clock that `command` sees. The `faketime` program would stand between the test
/// and the replica's signals, so only its library is used.
pub(crate) fn skew(command: &mut Command, seconds: i32) {
    let library =
        output(Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]));
    command
        .env("LD_PRELOAD", library)
        .env("FAKETIME", format!("{seconds:+}"));
    command
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
}

/// The true time, which is the servers', in microseconds.
pub(crate) fn now() -> i64 {
    chrono::Utc::now().timestamp_micros()
}
