//! Carries out the `rejection` policy for a call that has found its executor full.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::Gate;
use super::policy::{self, Caller, Overflow};
use crate::executor::hooks::RejectedCall;
use crate::executor::pool::{Batch, Limits, Refusal};
use crate::executor::settings::Rejection;
use crate::executor::shared::Stage;
use crate::executor::worker::{Role, Worker};
use crate::task::{
    Call, Host, Nested, RunOn, State, TaskError, TaskErrorKind, block_on, block_until,
};

/// The most calls that are held past a full queue.
const MOST_HELD: u64 = 1_000_000;
/// A pool in which no task has ended for this long may be waiting for the callers that it blocks.
const STALL: Duration = Duration::from_secs(1);
/// The calls that are held after one `STALL`. Each further one doubles them, so a deadlock ends soon,
/// and tasks that are only slow still hold their callers back.
const HELD_AT_FIRST: u64 = 32;

/// The caller keeps the app busy, so a drain waits for the call.
#[cold]
pub(super) fn handle(gate: &Gate, call: Arc<dyn Call>) {
    let policy = announce(gate, &*call);
    let nested = Nested::enter();
    let kind = call.header().status().kind();
    // Its caller would start it out of turn.
    let settings = &gate.pool().settings;
    let is_paced =
        call.order_key().is_some() || settings.get().rate_limit.is_some() || settings.is_paused();
    match policy::overflow(policy, kind, caller(gate), nested.is_some() && !is_paced) {
        Overflow::Block => block_on(enqueue_in_turn(gate, &call)),
        Overflow::BlockUnlessStalled => block_unless_stalled(gate, &call),
        Overflow::Hold if hold(gate, &call, MOST_HELD) => {}
        Overflow::Hold => {
            let reason = format!(
                "executor `{}` is full, and holds {MOST_HELD} more calls",
                gate.name()
            );
            refuse(
                gate,
                &*call,
                TaskError::new(TaskErrorKind::Rejected, reason),
            );
        }
        Overflow::RunOnCaller => run_here(gate, call),
        Overflow::Refuse => refuse(gate, &*call, full(gate)),
        Overflow::Discard => refuse(gate, &*call, full(gate).expected()),
        Overflow::DiscardOldest => replace_oldest(gate, call),
    }
}

/// For a job's run, which no policy may block, run or replace.
pub(super) fn skip(gate: &Gate, call: &dyn Call) {
    announce(gate, call);
    refuse(gate, call, full(gate).expected());
}

fn announce(gate: &Gate, call: &dyn Call) -> Rejection {
    let pool = gate.pool();
    let policy = pool.settings.get().rejection;
    pool.counters.count_found_full();
    pool.shared.hooks.rejected(&RejectedCall {
        task: call.header().name(),
        executor: &pool.name,
        policy,
    });
    policy
}

fn caller(gate: &Gate) -> Caller {
    let flavor = || {
        Handle::try_current()
            .ok()
            .map(|runtime| runtime.runtime_flavor())
    };
    match Worker::current_with_slot() {
        Some(worker) if worker.is_thread() && !worker.is_of(&gate.workers) => Caller::Thread,
        Some(_) => Caller::MustNotBlock,
        None if tokio::task::try_id().is_some() => Caller::MustNotBlock,
        None if flavor() == Some(RuntimeFlavor::CurrentThread) => Caller::MustNotBlock,
        None if std::thread::current().name() == Some("main") => Caller::Main,
        None => Caller::Thread,
    }
}

/// Gives `false` if `bound` calls are in flight.
fn try_enqueue(gate: &Gate, call: &Arc<dyn Call>, bound: u64) -> bool {
    match gate.enqueue(Arc::clone(call), bound, Stage::Closed) {
        Ok(()) => {}
        Err((_, Refusal::Full)) => return false,
        Err((call, Refusal::TooLate)) => gate.turn_away(&*call),
    }
    true
}

async fn enqueue_in_turn(gate: &Gate, call: &Arc<dyn Call>) {
    if gate.pool().settings.get().queue_timeout.is_some() {
        // So that its time in the queue counts from when it gets there.
        call.update(&|it| (it.state() == State::Queued).then(|| it.to(State::New, 0)));
    }
    let _turn = gate.blocked.line.lock().await;
    let is_enqueued = || try_enqueue(gate, call, gate.bound());
    gate.pool().room.until(is_enqueued).await;
}

fn block_unless_stalled(gate: &Gate, call: &Arc<dyn Call>) {
    let mut enqueued = pin!(enqueue_in_turn(gate, call));
    let mut limit = Duration::ZERO;
    while block_until(&mut enqueued, Some(limit)).is_none() {
        let pool = gate.pool();
        // With no task running, it waits for a time, though a test's thread may have to move the clock.
        let waits_for_time =
            pool.slots.taken() == 0 && (!gate.is_virtual || pool.time_to_wait().is_some());
        if waits_for_time || !limit.is_zero() && gate.workers.has_independent_thread() {
            gate.blocked.forget_stall();
        }
        let stalled = gate.blocked.stalled_for(pool.in_flight.released());
        let stalls = stalled.div_duration_f64(STALL) as u32;
        if let Some(further) = stalls.checked_sub(1)
            && hold(
                gate,
                call,
                HELD_AT_FIRST.saturating_mul(2u64.saturating_pow(further)),
            )
        {
            return;
        }
        limit = STALL;
    }
}

/// Gives `false` if `most` calls are held already.
fn hold(gate: &Gate, call: &Arc<dyn Call>, most: u64) -> bool {
    let pool = gate.pool();
    let is_held = try_enqueue(gate, call, pool.limits().bound_past(most.min(MOST_HELD)));
    if is_held {
        pool.warnings.holding(&pool.name, call.header().name());
    }
    is_held
}

fn run_here(gate: &Gate, call: Arc<dyn Call>) {
    let _scope = gate.pool().shared.enter();
    let worker = Worker::register(&gate.workers, Role::Caller(Worker::current()));
    let _entered = worker.enter();
    worker.set_batch(Some(Batch::new(vec![Arc::clone(&call)])));
    gate.in_runtime(&mut || call.run(&call, gate, RunOn::Caller));
}

fn replace_oldest(gate: &Gate, call: Arc<dyn Call>) {
    let pool = gate.pool();
    loop {
        let limits = pool.limits();
        let Some(oldest) = oldest_waiting(gate, limits).or_else(|| next_in_line(gate, &*call))
        else {
            if !try_enqueue(gate, &call, gate.bound()) {
                refuse(gate, &*call, full(gate).expected());
            }
            return;
        };
        if let Some(status) = oldest.abort(gate, full(gate).expected(), |it| {
            matches!(it, State::Queued | State::InLine)
        }) {
            warn(gate);
            // One for one and past the bound, so that a pool that was shrunk keeps what it took.
            try_enqueue(gate, &call, u64::MAX);
            return gate.forget(&*oldest, status);
        }
        if try_enqueue(gate, &call, gate.bound()) {
            return;
        }
    }
}

/// Spares a job's run, and the calls that waking workers are about to start.
fn oldest_waiting(gate: &Gate, limits: Limits) -> Option<Arc<dyn Call>> {
    let (spared, (_, in_line)) = (Cell::new(false), gate.pending());
    let oldest_past = |free_slots: u64| {
        gate.pool().queue.oldest(|call, before, behind| {
            let is_passing =
                (before as u64) < free_slots && (behind + in_line) as u64 >= limits.capacity;
            spared.set(spared.get() || is_passing);
            !is_passing && call.header().run().is_none()
        })
    };
    let oldest = oldest_past(limits.max);
    if !spared.get() {
        return oldest;
    }
    // Stale entries may have swollen `behind`, so the slots are worth counting.
    oldest_past(
        limits
            .max
            .saturating_sub(gate.workers.started(|_| true).len() as u64),
    )
}

/// With none queued, the oldest call that waits for the same turn as `call`.
fn next_in_line(gate: &Gate, call: &dyn Call) -> Option<Arc<dyn Call>> {
    let is_waiting =
        |it: &&Arc<dyn Call>| it.header().state() == State::InLine && it.header().run().is_none();
    gate.waiting
        .lock()
        .lines
        .of(call)?
        .behind()
        .find(is_waiting)
        .cloned()
}

fn full(gate: &Gate) -> TaskError {
    TaskError::new(
        TaskErrorKind::Rejected,
        format!("executor `{}` is full", gate.name()),
    )
}

fn refuse(gate: &Gate, call: &dyn Call, error: TaskError) {
    warn(gate);
    call.abort(gate, error, |_| true);
}

fn warn(gate: &Gate) {
    let pool = gate.pool();
    (pool.warnings).rejecting(&pool.name, || (pool.settings.get(), pool.limits().max));
}
