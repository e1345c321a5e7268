//! Threads run, remove and reschedule jobs while the app shuts down. Every run is accounted for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use async_core::{App, FailureKind, Job, Overlap, Scheduler, TaskErrorKind, Trigger};
use fastrand::Rng;
use tests::{PATIENCE, Reports, eventually};

const NAMES: [(&str, Overlap); 3] = [
    ("queue", Overlap::Queue),
    ("skip", Overlap::Skip),
    ("allow", Overlap::Allow),
];

#[derive(Default)]
struct Books {
    /// The bodies that are running under each name.
    inside: [AtomicU64; 3],
    overlaps: AtomicU64,
    bodies: AtomicU64,
    steps: AtomicU64,
    has_stopped: AtomicBool,
}

#[test]
fn every_run_ends_once_and_none_overlaps() {
    let first = super::variable("ACCOUNTING_SEED", 0);
    (first..first + super::calls_wanted().div_ceil(2000)).for_each(round);
}

fn round(seed: u64) {
    let (mut rng, books, reports) = (
        Rng::with_seed(seed),
        Arc::<Books>::default(),
        Reports::default(),
    );
    let app = App::builder()
        .config_str(format!(
            "[executors.scheduler]\ncore_size = {}\nqueue_capacity = 2\nwait_for_tasks_on_shutdown = {}",
            rng.usize(1..=4),
            rng.bool()
        ))
        .on_failure(reports.handler())
        .start_test()
        .unwrap();
    let threads = [(); 4].map(|()| {
        let (scheduler, books, rng) = (app.scheduler(), Arc::clone(&books), rng.fork());
        thread::spawn(move || meddle(&scheduler, &books, rng))
    });
    let steps = rng.u64(100..1500);
    eventually("the threads are under way", || {
        app.advance_blocking(Duration::from_secs(1));
        books.steps.load(SeqCst) > steps
    });
    // The threads go on until it has returned, so they must not be able to prolong it.
    super::shut_down(app, &mut rng).unwrap();
    let bodies = books.bodies.load(SeqCst);
    books.has_stopped.store(true, SeqCst);

    let jobs = Vec::from_iter(threads.into_iter().flat_map(|it| it.join().unwrap()));
    let statuses = Vec::from_iter(jobs.iter().map(Job::status));
    assert!(
        statuses.iter().all(|it| it.running == 0 && !it.queued),
        "seed {seed}: {statuses:#?}"
    );
    let runs: u64 = statuses.iter().map(|status| status.runs).sum();
    assert_eq!(
        (runs, books.bodies.load(SeqCst)),
        (bodies, bodies),
        "seed {seed}"
    );
    assert_eq!(books.overlaps.load(SeqCst), 0, "seed {seed}");
    let is_expected = |kind| matches!(kind, FailureKind::NotRunning | FailureKind::Cancelled);
    assert!(
        reports.kinds().into_iter().all(is_expected),
        "seed {seed}: {:?}",
        reports.all()
    );
}

/// Gives the jobs that it has added.
fn meddle(scheduler: &Scheduler, books: &Arc<Books>, mut rng: Rng) -> Vec<Job> {
    let (mut added, mut handles) = (Vec::new(), Vec::new());
    let mut last: [Option<Job>; 3] = Default::default();
    while !books.has_stopped.load(SeqCst) {
        books.steps.fetch_add(1, SeqCst);
        let index = rng.usize(..NAMES.len());
        let (name, overlap) = NAMES[index];
        let trigger = [Trigger::fixed_rate, Trigger::fixed_delay, Trigger::once][rng.usize(..3)];
        let trigger = trigger(Duration::from_millis(rng.u64(300..900))).overlap(overlap);
        last[index] = scheduler.try_job(name).or(last[index].take());
        match (&last[index], rng.u8(..12)) {
            (None, _) | (_, 0 | 1) => {
                let books = Arc::clone(books);
                added.extend(scheduler.schedule(name, trigger, move || body(&books, index)));
            }
            (Some(job), 2) => job.remove(),
            (Some(job), 3) => _ = job.reschedule(trigger),
            (Some(job), 4) => job.pause(),
            (Some(job), 5) => job.resume(),
            (Some(job), 6) => job.run_now().cancel(),
            (Some(job), _) => handles.push(job.run_now()),
        }
        thread::yield_now();
    }
    for mut handle in handles {
        let result = handle.wait_timeout(PATIENCE).expect("a handle resolves");
        assert_ne!(
            result.err().map(|it| it.kind()),
            Some(TaskErrorKind::Panicked)
        );
    }
    added
}

fn body(books: &Books, index: usize) {
    books.bodies.fetch_add(1, SeqCst);
    if books.inside[index].fetch_add(1, SeqCst) > 0 && NAMES[index].1 != Overlap::Allow {
        books.overlaps.fetch_add(1, SeqCst);
    }
    thread::yield_now();
    books.inside[index].fetch_sub(1, SeqCst);
}
