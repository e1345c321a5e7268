//! Many threads call, cancel, detach, panic and time out while the app shuts down. The books must balance.
//!
//! `ACCOUNTING_CALLS` sets the number of calls, and `ACCOUNTING_SEED` the first round's seed.

mod books;
mod calls;
mod jobs;
#[cfg(unix)]
mod signals;
mod tiny;

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use async_core::{App, Outcome, Rejection};
use fastrand::Rng;
use tests::PATIENCE;

use books::{Books, OUTCOMES};
#[cfg(unix)]
use signals::shut_down;

#[cfg(not(unix))]
fn shut_down(app: async_core::TestApp, _: &mut Rng) -> Result<(), async_core::ShutdownError> {
    app.shutdown_blocking()
}

const CALLERS: usize = 4;
const CALLS_PER_ROUND: usize = 2000;
const POLICIES: [Rejection; 5] = [
    Rejection::Wait,
    Rejection::Abort,
    Rejection::CallerRuns,
    Rejection::Discard,
    Rejection::DiscardOldest,
];

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Drain,
    CancelQueued,
    CutOff,
}

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn calls_wanted() -> u64 {
    variable("ACCOUNTING_CALLS", 60_000)
}

#[test]
fn every_call_has_one_outcome_and_every_unreceived_failure_one_report() {
    let wanted = calls_wanted();
    let mut totals = [0; OUTCOMES.len()];
    let mut seed = variable("ACCOUNTING_SEED", 0);
    while totals.iter().sum::<u64>() < wanted {
        let counts = round(seed);
        (0..totals.len()).for_each(|index| totals[index] += counts[index]);
        seed += 1;
    }
    let figures: Vec<(Outcome, u64)> = OUTCOMES.into_iter().zip(totals).collect();
    println!("{} calls: {figures:?}", totals.iter().sum::<u64>());
    assert!(!totals.contains(&0), "an outcome is untested: {figures:?}");
}

/// Runs one app. Any fifteen seeds in a row pair each policy with each ending.
fn round(seed: u64) -> [u64; OUTCOMES.len()] {
    let mut rng = Rng::with_seed(seed);
    let policy = POLICIES[seed as usize % POLICIES.len()];
    let ending = [Ending::Drain, Ending::CancelQueued, Ending::CutOff][seed as usize % 3];
    let config = config(&mut rng, policy, ending);
    let books = Arc::new(Books::new(2 * CALLS_PER_ROUND));
    let handler = Arc::clone(&books);
    let app = App::builder()
        .config_str(&config)
        .on_failure(move |failure| handler.note_report(failure))
        .start_test()
        .unwrap();
    let executors = app.executors();

    let (nearly_done, time_to_stop) = mpsc::channel();
    let callers = [(); CALLERS].map(|()| {
        let (books, rng, nearly_done) = (Arc::clone(&books), rng.fork(), nearly_done.clone());
        let work =
            app.scope(
                async move { calls::make(&books, rng, CALLS_PER_ROUND / CALLERS, &nearly_done) },
            );
        thread::spawn(|| futures_executor::block_on(work))
    });
    for _ in 0..rng.usize(1..=CALLERS) {
        let stalled = |_| panic!("the callers hang with seed {seed}:\n{config}");
        time_to_stop.recv_timeout(PATIENCE).unwrap_or_else(stalled);
    }
    let stopped = shut_down(app, &mut rng);
    for caller in callers {
        caller
            .join()
            .unwrap()
            .into_iter()
            .for_each(calls::Kept::settle);
    }

    // Only a drain that gave up may leave tasks behind, to end in their own time.
    let deadline = Instant::now() + stopped.as_ref().map_or(PATIENCE, |()| Duration::ZERO);
    assert!(stopped.is_ok() || ending == Ending::CutOff, "{stopped:?}");
    let discards = matches!(policy, Rejection::Discard | Rejection::DiscardOldest);
    let may_cancel = stopped.is_err() || ending == Ending::CancelQueued;
    loop {
        let count = |outcome| executors.iter().map(|it| it.stats().count(outcome)).sum();
        let counted = OUTCOMES.map(count);
        match books.audit(counted, discards, may_cancel) {
            Ok(()) => return counted,
            Err(fault) => assert!(Instant::now() < deadline, "seed {seed}: {fault}\n{config}"),
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn config(rng: &mut Rng, policy: Rejection, ending: Ending) -> String {
    let mut executor = |name| {
        let core = rng.usize(1..=4);
        format!(
            "[executors.{name}]\ncore_size = {core}\nmax_size = {}\nqueue_capacity = {}\n\
             keep_alive = '{}'\nrejection = '{policy}'\nwait_for_tasks_on_shutdown = {}\n",
            core + rng.usize(0..=2),
            rng.choice([0, 1, 8, 64]).unwrap(),
            rng.choice(["1ms", "60s"]).unwrap(),
            ending != Ending::CancelQueued,
        )
    };
    let shutdown = match ending {
        Ending::CutOff => "[shutdown]\ntimeout = '1ms'",
        _ => "",
    };
    executor("default") + &executor("timed") + shutdown
}
