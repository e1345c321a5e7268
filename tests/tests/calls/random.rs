//! Random mixes of delays, keys, order, retries, a rate, cancels and a shutdown.
//!
//! `CALL_SEEDS=5000 cargo test --test calls random` tries more seeds than the usual few.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use async_core::{App, Executor, Outcome, Submit, TestApp};
use fastrand::Rng;
use tests::{PATIENCE, Reports, eventually};

use crate::pace::assert_rate;
use crate::rig::Kind;
use crate::work::*;

/// What the tasks of `work` allow.
const ATTEMPTS: u32 = 3;
const RATE: (u32, Duration) = (4, Duration::from_millis(2));

/// One call. Times are in steps of the run's unit.
#[derive(Clone, Copy, Debug)]
struct Plan {
    kind: Kind,
    delay: u32,
    by_date: bool,
    order: Option<u64>,
    key: Option<u8>,
    /// `None` if it is not retried.
    backoff: Option<u32>,
    failures: u32,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Call(Plan),
    /// The call with this index, through its handle.
    Cancel(usize),
    CancelKey(u8),
    Advance(u32),
}

fn steps(random: &mut Rng) -> Vec<Step> {
    let mut calls = 0;
    let step = |_| match random.u8(..10) {
        0 if calls > 0 => Step::Cancel(random.usize(..calls)),
        1 => Step::CancelKey(random.u8(..3)),
        2 | 3 => Step::Advance(random.u32(..5)),
        _ => {
            calls += 1;
            Step::Call(Plan {
                kind: [Kind::Plain, Kind::Async][random.usize(..2)],
                delay: random.u32(..8).saturating_sub(3),
                by_date: random.bool(),
                order: Some(random.u64(..5)).filter(|&key| key < 3),
                key: Some(random.u8(..9)).filter(|&key| key < 3),
                backoff: Some(random.u32(..6)).filter(|&backoff| backoff < 4),
                failures: random.u32(..6).saturating_sub(2),
            })
        }
    };
    (0..40).map(step).collect()
}

/// What should happen, if attempts take no time.
#[derive(Default)]
struct Model {
    now: u32,
    calls: Vec<Modelled>,
}

struct Modelled {
    plan: Plan,
    due: u32,
    /// The time of each attempt, and the step that led to it.
    starts: Vec<(u32, usize)>,
    outcome: Option<Outcome>,
}

impl Model {
    fn unfinished(&mut self) -> impl Iterator<Item = &mut Modelled> {
        self.calls.iter_mut().filter(|call| call.outcome.is_none())
    }

    fn with_key(&mut self, key: u8) -> Option<&mut Modelled> {
        self.unfinished().find(|call| call.plan.key == Some(key))
    }

    fn take(&mut self, index: usize, step: Step) {
        match step {
            Step::Call(plan) => {
                let is_duplicate = plan.key.and_then(|key| self.with_key(key)).is_some();
                self.calls.push(Modelled {
                    plan,
                    due: self.now + plan.delay,
                    starts: Vec::new(),
                    outcome: is_duplicate.then_some(Outcome::Duplicate),
                });
            }
            Step::Cancel(call) => _ = self.calls[call].outcome.get_or_insert(Outcome::Cancelled),
            Step::CancelKey(key) => {
                if let Some(call) = self.with_key(key) {
                    call.outcome = Some(Outcome::Cancelled);
                }
            }
            Step::Advance(span) => {
                for _ in 0..span {
                    self.now += 1;
                    self.run(index);
                }
            }
        }
        self.run(index);
    }

    /// Makes every attempt that is due and has its turn.
    fn run(&mut self, step: usize) {
        let (now, mut taken) = (self.now, Vec::new());
        for call in self.unfinished() {
            let plan = call.plan;
            let has_turn = plan.order.is_none_or(|key| !taken.contains(&key));
            while has_turn && call.due <= now && call.outcome.is_none() {
                call.starts.push((now, step));
                let attempt = call.starts.len() as u32;
                match plan.backoff.filter(|_| attempt < ATTEMPTS) {
                    _ if attempt > plan.failures => call.outcome = Some(Outcome::Succeeded),
                    Some(backoff) => call.due = now + backoff,
                    None => call.outcome = Some(Outcome::Failed),
                }
            }
            taken.extend(plan.order.filter(|_| call.outcome.is_none()));
        }
    }

    fn count(&self, outcome: Outcome) -> u64 {
        self.calls
            .iter()
            .filter(|call| call.outcome == Some(outcome))
            .count() as u64
    }

    /// The attempts that were to be followed by another.
    fn retries(&self) -> u64 {
        let has_run_out =
            |call: &Modelled| matches!(call.outcome, Some(Outcome::Succeeded | Outcome::Failed));
        self.calls
            .iter()
            .map(|call| call.starts.len() as u64 - u64::from(has_run_out(call)))
            .sum()
    }
}

/// The real thing.
struct Run {
    app: TestApp,
    pool: Executor,
    journal: Journal,
    reports: Reports,
    unit: Duration,
    is_paced: bool,
    began: Instant,
    /// Whether each order key has an attempt running.
    busy: Arc<[AtomicBool; 3]>,
    /// Each with the time that it is first due.
    calls: Vec<(Plan, Duration, Handle)>,
    now: Duration,
}

/// Marks an order key as busy.
struct Turn(Arc<[AtomicBool; 3]>, usize);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0[self.1].store(false, SeqCst);
    }
}

impl Run {
    fn start(random: &mut Rng, unit: Duration, pool_keys: &str, shutdown: &str) -> Self {
        let (reports, is_paced, slots) = (Reports::default(), random.u8(..3) == 0, random.u8(1..4));
        let mut config =
            format!("[shutdown]\n{shutdown}\n[executors.pool]\ncore_size = {slots}\n{pool_keys}");
        if is_paced {
            config += &format!("\nrate_limit = '{}/{:?}'", RATE.0, RATE.1);
        }
        let app = App::builder()
            .config_str(config)
            .on_failure(reports.handler());
        let app = app.start_test().unwrap();
        Self {
            pool: app.executor("pool"),
            journal: Journal::of(&app),
            app,
            reports,
            unit,
            is_paced,
            began: Instant::now(),
            busy: Arc::default(),
            calls: Vec::new(),
            now: Duration::ZERO,
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Call(plan) => {
                let (due, handle) = (self.now + plan.delay * self.unit, self.call(plan));
                self.calls.push((plan, due, handle.cancel_on_drop()));
            }
            Step::Cancel(call) => self.calls[call].2.cancel(),
            Step::CancelKey(key) => _ = self.app.task(key.to_string()).cancel_blocking(),
            Step::Advance(span) => {
                self.now += span * self.unit;
                self.app.advance_blocking(span * self.unit);
            }
        }
    }

    fn call(&self, plan: Plan) -> Handle {
        let mut work = self
            .journal
            .work(self.calls.len() as u64)
            .failing(plan.failures);
        work = work.pausing(plan.backoff.unwrap_or(0) * self.unit);
        if let Some(key) = plan.order {
            let busy = Arc::clone(&self.busy);
            work = work.key(key).doing(move || {
                assert!(
                    !busy[key as usize].swap(true, SeqCst),
                    "two calls have one turn"
                );
                let turn = Turn(Arc::clone(&busy), key as usize);
                async move {
                    std::thread::yield_now();
                    drop(turn);
                }
            });
        }
        let task = match (plan.order, plan.backoff) {
            (None, None) => once,
            (Some(_), None) => ordered,
            (None, Some(_)) => retried,
            (Some(_), Some(_)) => ordered_retried,
        };
        let submit = match (plan.delay * self.unit, plan.by_date) {
            (Duration::ZERO, true) if plan.key.is_none() => return task(plan.kind, work),
            (delay, true) => Submit::at(self.app.now() + delay),
            (delay, false) => Submit::after(delay),
        };
        let submit = plan
            .key
            .iter()
            .fold(submit, |submit, key| submit.key(key.to_string()));
        submit.call(|| task(plan.kind, work))
    }

    /// Shuts down, and checks what holds however the threads have raced. Gives the outcomes.
    fn finish(self) -> Vec<Outcome> {
        _ = self.app.shutdown_blocking();
        let starts = self.journal.starts();
        let outcomes = (0..).zip(self.calls).map(|(id, (plan, due, mut handle))| {
            let own = Vec::from_iter(starts.iter().filter(|start| start.id == id));
            assert!(
                own.iter()
                    .map(|start| start.attempt)
                    .eq(1..=own.len() as u32)
            );
            assert!(
                own.iter().all(|start| start.at >= due),
                "call {id} is early"
            );
            let pause = plan.backoff.unwrap_or(0) * self.unit;
            let has_paused =
                |it: &[&Start]| (it[1].at - it[0].at).max(it[1].real - it[0].real) >= pause;
            assert!(own.windows(2).all(has_paused), "call {id} is retried early");
            let most = if plan.backoff.is_some() { ATTEMPTS } else { 1 };
            let (outcome, attempts) = match handle.wait_timeout(PATIENCE).expect("a handle hangs") {
                Ok(Ok(attempt)) => (Outcome::Succeeded, attempt..=plan.failures + 1),
                Ok(Err(fault)) => (Outcome::Failed, fault.attempt..=fault.attempt),
                Err(error) => (error.kind().into(), 0..=most),
            };
            assert!(
                attempts.contains(&(own.len() as u32)),
                "call {id}: {outcome:?} after {own:?}"
            );
            assert!(
                outcome != Outcome::Failed
                    || plan.failures as usize >= own.len() && plan.failures > 0
            );
            (plan.order, outcome)
        });
        let (orders, outcomes): (Vec<_>, Vec<_>) = outcomes.unzip();
        let mut latest = HashMap::new();
        for Start { id, .. } in &starts {
            let before = orders[*id as usize].and_then(|key| latest.insert(key, id));
            assert!(before <= Some(id), "call {id} starts after {before:?}");
        }
        if self.is_paced {
            assert_rate(&starts, self.began, RATE.0, RATE.1);
        }
        eventually("the work is dropped", || {
            let stats = self.pool.stats();
            (
                stats.running,
                stats.queued,
                stats.pending,
                self.journal.alive(),
            ) == (0, 0, 0, 0)
        });
        for outcome in Outcome::ALL {
            let count = outcomes.iter().filter(|&&it| it == outcome).count();
            assert_eq!(
                self.pool.stats().count(outcome),
                count as u64,
                "{outcome:?}"
            );
        }
        assert_eq!(self.reports.all(), []);
        outcomes
    }
}

fn for_each_seed(test: fn(&mut Rng)) {
    for seed in 0..std::env::var("CALL_SEEDS").map_or(40, |count| count.parse().unwrap()) {
        let passed = std::panic::catch_unwind(|| test(&mut Rng::with_seed(seed)));
        assert!(passed.is_ok(), "seed {seed} fails");
    }
}

/// Each step is taken once the one before has had its effects, so the model tells every start.
#[test]
fn each_attempt_starts_when_the_model_says() {
    for_each_seed(|random| {
        let mut run = Run::start(random, HOUR, "wait_for_tasks_on_shutdown = false", "");
        let (mut model, mut taken_at) = (Model::default(), Vec::new());
        for (index, step) in steps(random).into_iter().enumerate() {
            taken_at.push(Instant::now());
            run.take(step);
            model.take(index, step);
            let pending = model.unfinished().count();
            let has_ended = Vec::from_iter(model.calls.iter().map(|it| it.outcome.is_some()));
            let counts = Outcome::ALL.map(|it| model.count(it));
            let expected = (counts, model.retries(), has_ended);
            let seen = || {
                let stats = run.pool.stats();
                let has_ended = Vec::from_iter(run.calls.iter().map(|it| it.2.is_done()));
                (
                    Outcome::ALL.map(|it| stats.count(it)),
                    stats.retries,
                    has_ended,
                )
            };
            if let Step::Advance(_) = step {
                assert_eq!(seen(), expected, "step {index}");
            }
            eventually(&format!("step {index} leads to {expected:?}"), || {
                seen() == expected && run.pool.stats().pending == pending
            });
        }
        let (journal, is_paced) = (run.journal.starts(), run.is_paced);
        let expected = model
            .calls
            .iter()
            .map(|call| call.outcome.unwrap_or(Outcome::Cancelled));
        assert_eq!(run.finish(), Vec::from_iter(expected));
        let modelled =
            |start: &Start| model.calls[start.id as usize].starts[start.attempt as usize - 1];
        assert_eq!(
            journal.len(),
            model
                .calls
                .iter()
                .map(|call| call.starts.len())
                .sum::<usize>()
        );
        for start in &journal {
            assert_eq!(start.at, modelled(start).0 * HOUR, "{start:?}");
        }
        for (step, &since) in taken_at.iter().enumerate().filter(|_| is_paced) {
            let later = journal.iter().filter(|start| modelled(start).1 >= step);
            assert_rate(&Vec::from_iter(later.copied()), since, RATE.0, RATE.1);
        }
    });
}

/// The steps race the workers and the timer, on a pool that is often full.
#[test]
fn the_promises_hold_whatever_races() {
    for_each_seed(|random| {
        let policies = ["wait", "abort", "caller_runs", "discard", "discard_oldest"];
        let policy = random.choice(policies).unwrap();
        // Only `advance` frees a place behind a delayed call, so its thread must not wait for one.
        let capacity = match policy {
            "wait" | "caller_runs" => 40,
            _ => random.u8(..6),
        };
        let keys = format!(
            "rejection = '{policy}'\nqueue_capacity = {capacity}\nwait_for_tasks_on_shutdown = {}\n{}",
            random.u8(..4) > 0,
            ["queue_timeout = '1ms'", "", ""][random.usize(..3)],
        );
        let shutdown = ["timeout = '0s'", "timeout = '2ms'", "", ""][random.usize(..4)];
        let mut run = Run::start(random, MILLI, &keys, shutdown);
        steps(random).into_iter().for_each(|step| run.take(step));
        run.finish();
    });
}
