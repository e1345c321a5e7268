//! One call that this process has claimed: its one attempt here, and what the store is told of that.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tracing::Span;

use super::rules::{self, Start};
use crate::durable::invoke::{Attempt, Erased, Failed, Returned, invoke};
use crate::durable::plan::Function;
use crate::durable::receipt::Receipt;
use crate::executor::{CallRef, Executors, NewCall, Placement, RunOptions, WhenFull};
use crate::log;
use crate::store::calls::{Ack, Claimed, End, Next, Progress};
use crate::sync::Mutex;
use crate::task::{Ending, Failure, Observer, Outcome, TaskError, TaskErrorKind};

pub(super) trait Acks: Send + Sync {
    /// Called once for each claim.
    fn acknowledge(&self, claim: Arc<Claim>, ack: Ack);
}

pub(in crate::durable) struct Claim {
    this: Weak<Self>,
    acks: Arc<dyn Acks>,
    /// The number that its row has while it is ours.
    pub(super) number: i64,
    pub(in crate::durable) call: Claimed,
    pub(super) function: Function,
    /// The index of its executor.
    pub(super) pool: usize,
    pub(super) origin: Origin,
    pub(super) since: Instant,
    pub(super) state: Mutex<State>,
}

/// Why it was claimed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Queue,
    Alone,
    Wanted,
}

pub(super) struct State {
    /// Counted from before the request, so it never comes after the store's.
    pub(super) lease_ends: Instant,
    pub(super) started: Option<Instant>,
    pub(super) progress: Progress,
    pub(super) is_progress_stored: bool,
    pub(super) is_acknowledged: bool,
    /// Until it has ended.
    run: Option<CallRef>,
    result: Option<Result<Option<String>, String>>,
    /// For the store, once the body has ended too.
    next: Option<(Next, Option<String>)>,
    /// `advance` waits until this is dropped.
    followed: Option<oneshot::Sender<()>>,
}

impl Claim {
    pub(super) fn new(
        acks: Arc<dyn Acks>,
        (number, lease_ends): (i64, Instant),
        call: Claimed,
        (function, pool, origin): (Function, usize, Origin),
    ) -> Arc<Self> {
        let state = State {
            lease_ends,
            started: None,
            progress: None,
            is_progress_stored: true,
            is_acknowledged: false,
            run: None,
            result: None,
            next: None,
            followed: None,
        };
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            acks,
            number,
            call,
            function,
            pool,
            origin,
            since: Instant::now(),
            state: Mutex::new(state),
        })
    }

    pub(in crate::durable) fn id(&self) -> i64 {
        self.call.at.id
    }

    /// Whether this is the receipt's call, or has the turn in its line.
    pub(super) fn is_next_for(&self, receipt: &Receipt) -> bool {
        receipt.id() == Some(self.id()) || receipt.line.is_some() && receipt.line == self.call.line
    }

    /// Queues its attempt, past any capacity, since the consumer claims only what there is room for.
    pub(super) fn launch(
        self: &Arc<Self>,
        executors: &Executors,
        placement: &Placement,
        is_followed: bool,
    ) {
        let task = self.function.task;
        let timeout = match rules::start(&self.call, placement.timeout) {
            Start::Attempt { timeout } => timeout,
            Start::GiveBack => return self.acknowledge(Next::GiveBack, None),
            Start::Forget => return self.acknowledge(Next::Forget, None),
            Start::Dead(error) => {
                let error = error.after(self.call.errors.last());
                self.acknowledge(dead(error.kind().into()), Some(error.cause()));
                let args = self.call.summary.clone();
                return placement.report(Failure::without_value(
                    task.name(),
                    placement.executor.name(),
                    args,
                    error,
                ));
            }
        };
        let this = Arc::clone(self);
        let call = match self.function.invoker.is_async {
            true => {
                NewCall::asynchronous(Erased, move || Arc::clone(&this).attempt(), Failed::retry)
            }
            false => {
                let attempt = move || match this.begin() {
                    Some(Attempt::Over(returned)) => this.keep(returned),
                    _ => Ok(()),
                };
                NewCall::blocking(Erased, attempt, Failed::retry)
            }
        };
        let options = RunOptions {
            name: Arc::clone(task.name()),
            timeout,
            retry: placement.retry.clone().map(Box::new),
            first_attempt: self.call.attempts.saturating_add(1),
            span: Span::none(),
            observer: self.clone(),
        };
        let run = placement.executor.clone().prepare_run(call, options);
        let mut state = self.state.lock();
        state.run = Some(run.clone());
        if is_followed {
            let (followed, ended) = oneshot::channel();
            state.followed = Some(followed);
            run.follow(executors.virtual_time(), ended);
        }
        drop(state);
        run.submit(WhenFull::Queue);
    }

    async fn attempt(self: Arc<Self>) -> Result<(), Failed> {
        match self.begin() {
            Some(Attempt::Future(body)) => self.keep(body.await),
            Some(Attempt::Over(returned)) => self.keep(returned),
            None => Ok(()),
        }
    }

    /// `None` if the lease has ended, as it may have while the process was frozen.
    fn begin(&self) -> Option<Attempt> {
        let state = self.state.lock();
        let is_ours = state.started.is_some_and(|it| it < state.lease_ends);
        drop(state);
        if !is_ours {
            self.give_back();
            return None;
        }
        let Function { task, invoker } = self.function;
        Some(invoke(task, invoker, self.call.arguments.as_deref()?))
    }

    fn keep(&self, returned: Returned) -> Result<(), Failed> {
        returned.map(|result| self.state.lock().result = Some(result))
    }

    pub(in crate::durable) fn run(&self) -> Option<CallRef> {
        self.state.lock().run.clone()
    }

    /// Whether it has started, and how far it has come.
    pub(in crate::durable) fn status(&self) -> (bool, Progress) {
        let state = self.state.lock();
        (state.started.is_some(), state.progress)
    }

    /// Its user has cancelled it.
    pub(in crate::durable) fn cancel(&self) {
        (self.run())
            .inspect(|run| run.cancel(TaskError::from(TaskErrorKind::Cancelled).expected()));
    }

    /// Stops it, for some process to claim again. That spends no attempt.
    pub(super) fn give_back(&self) {
        (self.run()).inspect(|run| run.cancel(TaskErrorKind::Cancelled.into()));
    }

    pub(super) fn give_back_unstarted(&self) {
        (self.run()).inspect(|run| run.cancel_unstarted(TaskErrorKind::Cancelled.into()));
    }

    fn succeeded(&self) -> (Next, Option<String>) {
        let (result, error) = match self.state.lock().result.take() {
            Some(Err(reason)) => (None, Some(format!("its result cannot be stored: {reason}"))),
            result => (result.and_then(Result::ok).flatten(), None),
        };
        if let Some(error) = &error {
            log::error!(
                "task `{}` succeeded, but {}",
                self.function.task.name(),
                log::one_line(error)
            );
        }
        let (is_kept, outcome) = (result.is_some() || self.call.has_key, Outcome::Succeeded);
        (
            if is_kept {
                Next::End(End { outcome, result })
            } else {
                Next::Forget
            },
            error,
        )
    }

    fn acknowledge(&self, next: Next, error: Option<String>) {
        let mut state = self.state.lock();
        let Some(this) = self.this.upgrade().filter(|_| !state.is_acknowledged) else {
            return;
        };
        state.is_acknowledged = true;
        let is_spent = state.started.is_some() && !matches!(next, Next::GiveBack);
        let errors = &self.call.errors;
        let ack = Ack {
            id: self.id(),
            claim: self.number,
            line: self.call.line.clone(),
            attempts: self.call.attempts.saturating_add(is_spent.into()),
            errors: error.map_or_else(|| errors.clone(), |error| errors.and(&error)),
            progress: state.progress,
            next,
        };
        drop(state);
        self.acks.acknowledge(this, ack);
    }
}

fn dead(outcome: Outcome) -> Next {
    let result = None;
    Next::End(End { outcome, result })
}

impl Observer for Claim {
    fn started(&self, _attempt: u32) {
        self.state.lock().started = Some(Instant::now());
    }

    fn progress(&self, done: u64, total: u64) {
        let mut state = self.state.lock();
        (state.progress, state.is_progress_stored) = (Some((done, total)), false);
    }

    fn args(&self) -> &str {
        self.call.summary.as_deref().unwrap_or_default()
    }

    fn takes_retry(&self, after: Duration, timeout: Option<Duration>, error: &str) -> bool {
        let ran = (self.state.lock().started).map_or(Duration::ZERO, |it| it.elapsed());
        // The claim after that finds its time spent.
        let after = timeout.map_or(after, |left| after.min(left));
        self.acknowledge(Next::Retry { after, ran }, Some(error.into()));
        true
    }

    fn outlasts(&self, error: &TaskError) -> bool {
        !error.is_expected() && !rules::ends(error.kind(), self.state.lock().started.is_some())
    }

    fn resolved(&self, ending: &Ending) {
        let has_started = self.state.lock().started.is_some();
        let (next, error) = match ending {
            Ending::Succeeded => self.succeeded(),
            Ending::NoValue(error) if !rules::ends(error.kind(), has_started) => {
                (Next::GiveBack, None)
            }
            _ => (dead(ending.outcome()), ending.cause()),
        };
        // A `fn` may run on, and keeps its turn and its claim until then. A dead letter need not wait.
        if matches!(next, Next::GiveBack) || self.call.line.is_some() {
            self.state.lock().next = Some((next, error));
        } else {
            self.acknowledge(next, error);
        }
    }

    fn ended(&self) {
        let mut state = self.state.lock();
        let (next, _run, _followed) = (state.next.take(), state.run.take(), state.followed.take());
        drop(state);
        if let Some((next, error)) = next {
            self.acknowledge(next, error);
        }
    }
}
