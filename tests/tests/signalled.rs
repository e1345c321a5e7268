//! The accounting stress, with a real signal that races with the callers and with the program's own
//! shutdown. It is a suite of its own because its app serves the whole process.
//!
//! Each round is a process of its own: this test again, told its seed. The signal may end it, so the
//! books are audited in the drain's last step, when a managed value drops.

#![cfg(unix)]

#[path = "lifecycle/accounting/books.rs"]
mod books;
#[path = "lifecycle/accounting/calls.rs"]
mod calls;

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use async_core::{App, Executor};
use fastrand::Rng;
use tests::{PATIENCE, Process};

use books::{Books, OUTCOMES};
use calls::Kept;

const SEED: &str = "SIGNALLED_SEED";
const CALLERS: usize = 4;
const CALLS: usize = 2000;
const POLICIES: [&str; 5] = ["wait", "abort", "caller_runs", "discard", "discard_oldest"];
const CUT_OFF: &str = "[shutdown]\ntimeout = '1ms'";

/// What `main` does while the signal comes.
#[derive(Clone, Copy, PartialEq)]
enum Main {
    Hangs,
    Runs,
    ShutsDown,
}

/// Any 30 seeds in a row combine each policy with each `main`, cut off and not.
fn plan(seed: usize) -> (&'static str, Main, bool) {
    let main = [Main::Hangs, Main::Runs, Main::ShutsDown][seed % 3];
    (POLICIES[seed % 5], main, seed % 2 == 1)
}

#[test]
fn a_signal_at_any_moment_loses_no_call_and_is_not_lost() {
    if let Ok(seed) = std::env::var(SEED) {
        return round(seed.parse().unwrap());
    }
    let calls = std::env::var("ACCOUNTING_CALLS").map_or(60_000, |it| it.parse().unwrap());
    for seed in 0..calls / CALLS {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let name = thread::current().name().unwrap().to_owned();
        command.args(["--exact", &name, "--nocapture"]);
        let mut process = Process::spawn(command.env(SEED, seed.to_string()));
        process.await_line("ready");
        process.signal("TERM");
        let (status, output) = process.finish();
        assert!(
            output.contains("the books balance"),
            "seed {seed}: {output}"
        );
        let ended_well = match plan(seed).1 {
            Main::Runs => status.success(),
            Main::Hangs | Main::ShutsDown => status.signal() == Some(15),
        };
        assert!(ended_well, "seed {seed}: {status}\n{output}");
    }
}

fn round(seed: usize) {
    let mut rng = Rng::with_seed(seed as u64);
    let (policy, main, is_cut_off) = plan(seed);
    let queue = rng.choice([0, 8, 1000]).unwrap();
    let pool = format!("core_size = 2\nqueue_capacity = {queue}\nrejection = '{policy}'");
    let shutdown = if is_cut_off { CUT_OFF } else { "" };
    let config = format!("[executors.default]\n{pool}\n[executors.timed]\n{pool}\n{shutdown}");
    let books = Arc::new(Books::new(2 * CALLS));
    let handler = Arc::clone(&books);
    let audit = Arc::new(OnceLock::new());
    let app = App::builder()
        .config_str(config)
        .on_failure(move |failure| handler.note_report(failure))
        .manage_arc(Arc::clone(&audit))
        .start()
        .unwrap();
    if main == Main::Runs {
        drop(app.stopping());
    }

    let (nearly_done, _progress) = mpsc::channel();
    let callers = [(); CALLERS].map(|()| {
        let (books, rng, nearly_done) = (Arc::clone(&books), rng.fork(), nearly_done.clone());
        thread::spawn(move || calls::make(&books, rng, CALLS / CALLERS, &nearly_done))
    });
    _ = audit.set(Audit {
        books,
        callers: callers.into(),
        executors: app.executors(),
        discards: policy.starts_with("discard"),
        may_cancel: is_cut_off,
    });
    drop(audit);
    println!("ready");
    // About as long as the signal takes to come.
    thread::sleep(Duration::from_micros(rng.u64(..5000)));
    match main {
        Main::Runs => return assert!(app.run_blocking().is_ok() || is_cut_off),
        Main::ShutsDown => _ = app.shutdown_blocking(),
        Main::Hangs => {}
    }
    thread::sleep(PATIENCE);
}

struct Audit {
    books: Arc<Books>,
    callers: Vec<JoinHandle<Vec<Kept>>>,
    executors: Vec<Executor>,
    discards: bool,
    may_cancel: bool,
}

impl Drop for Audit {
    fn drop(&mut self) {
        for caller in self.callers.drain(..) {
            caller.join().unwrap().into_iter().for_each(Kept::settle);
        }
        let began = Instant::now();
        loop {
            let count = |outcome| {
                self.executors
                    .iter()
                    .map(move |it| it.stats().count(outcome))
            };
            let counted = OUTCOMES.map(|outcome| count(outcome).sum());
            match self.books.audit(counted, self.discards, self.may_cancel) {
                Ok(()) => return println!("the books balance"),
                // Only a drain that gave up may leave tasks behind, to end in their own time.
                Err(fault) => assert!(self.may_cancel && began.elapsed() < PATIENCE, "{fault}"),
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}
