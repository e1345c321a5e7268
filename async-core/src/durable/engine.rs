//! An app's durable calls: starts and stops the parts, and answers for single calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::consumer::{Consumer, Inbox, Outlets};
use super::context::Context;
use super::outbox::Outbox;
use super::plan::{Function, Plan};
use super::receipt::Receipt;
use super::results::Results;
#[cfg(feature = "metrics")]
use super::survey::Surveyor;
use crate::config::Problem;
use crate::executor::{ENDED_KEPT, Executors, TaskState, TaskStatus};
use crate::inject::Values;
use crate::log;
use crate::store::Fault;
use crate::store::calls::{self, Commits, Database, Ending, NewCall};
use crate::sync::Mutex;
use crate::task::{Outcome, TaskError, block_on, block_until, causes};
use crate::time::{CatchUp, Nanos};

/// How long a result stays for a handle in another process, which asks about once a second.
const KEPT: Duration = Duration::from_secs(60);
const PRUNE_EVERY: Duration = Duration::from_secs(15);
/// For the last acknowledgements, at the end of the drain.
const LAST_WORDS: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Engine(pub(super) Arc<Parts>);

pub(super) struct Parts {
    pub(super) context: Arc<Context>,
    pub(super) functions: BTreeMap<&'static str, Function>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) results: Arc<Results>,
    pub(super) has_kept_rows: Arc<Notify>,
    /// In a test app, the calls of `call_in`, until the test waits.
    pub(super) uncommitted: Mutex<Vec<(Arc<Receipt>, NewCall, Ending)>>,
    pub(super) commits: Commits,
    is_followed: Arc<AtomicBool>,
    #[cfg(feature = "metrics")]
    surveyor: Arc<Surveyor>,
    /// The consumer before it begins, and then its task.
    consumer: Mutex<(Option<Consumer>, Option<JoinHandle<()>>)>,
}

impl Engine {
    /// It stores calls from now on, and claims none yet. A file is opened at once, so that its tables
    /// are there before the application's transactions lock it, and a wrong path stops the start.
    pub(crate) fn open(plan: Plan, executors: &Arc<Executors>) -> Result<Self, Problem> {
        let context = Arc::new(Context::new(
            Arc::clone(executors),
            plan.database,
            plan.lease,
        ));
        if context.database.is_embedded() && !context.is_test() {
            let mut link = context.link(None);
            let opened = executors
                .service()
                .spawn(async move { link.sql().await.map(drop) });
            if let Ok(Err(fault)) = block_on(opened)
                && Database::is_unusable(&fault)
            {
                let message = format!(
                    "`url` in [durable] cannot be used: {}",
                    causes::text(&*fault)
                );
                let fix =
                    "name a SQLite database, or a new file in a folder that exists and is writable";
                return Err(Problem::new(plan.place, message).fix(fix));
            }
        }
        let inbox = Arc::new(Inbox::new(Arc::clone(&context)));
        let outlets = Outlets {
            results: Arc::new(Results::new(Arc::clone(&context))),
            has_kept_rows: Arc::default(),
            is_followed: Arc::default(),
        };
        let (shared, functions) = (Arc::clone(&context), plan.functions.clone());
        let consumer = Consumer::new(
            shared,
            Arc::clone(&inbox),
            outlets.clone(),
            functions,
            plan.consume,
        );
        let parts = Arc::new(Parts {
            outbox: Arc::new(Outbox::new(Arc::clone(&context))),
            #[cfg(feature = "metrics")]
            surveyor: Surveyor::new(Arc::clone(&context), plan.functions.clone()),
            functions: plan.functions,
            results: outlets.results,
            has_kept_rows: outlets.has_kept_rows,
            is_followed: outlets.is_followed,
            uncommitted: Mutex::default(),
            commits: Commits::default(),
            consumer: Mutex::new((Some(consumer), None)),
            context,
            inbox,
        });
        let [storing, asking, pruning] = [(); 3].map(|()| Arc::clone(&parts));
        let service = executors.service();
        service.spawn(async move { storing.outbox.run(&storing.results, &storing.inbox).await });
        service.spawn(async move {
            let held = || asking.inbox.claims().iter().map(|it| it.id()).collect();
            asking.results.run(held).await;
        });
        service.spawn(async move { prune(&pruning).await });
        Ok(Self(parts))
    }

    pub(super) fn among(values: &Values) -> Option<Self> {
        values.get::<Self>().ok().map(|engine| (**engine).clone())
    }

    /// Begins to claim calls.
    pub(crate) fn begin(&self) {
        let (new, task) = &mut *self.0.consumer.lock();
        *task = new
            .take()
            .map(|it| self.0.context.executors.service().spawn(it.run()));
    }

    /// The app has moved on to another stage of its shutdown.
    pub(crate) fn note_stage(&self) {
        self.0.inbox.note_change();
        self.0.results.review();
    }

    /// Tells the store of the last results, once nothing more can start.
    pub(crate) fn finish(&self) {
        let (parts, consumer) = (Arc::clone(&self.0), self.0.consumer.lock().1.take());
        parts.inbox.finish();
        let finished = self.0.context.executors.service().spawn(async move {
            if let Some(consumer) = consumer {
                _ = consumer.await;
            }
            parts.results.finish().await;
        });
        block_until(finished, Some(LAST_WORDS));
        let left = self.0.inbox.forget_claims();
        if left > 0 {
            log::warn!(
                "{left} durable calls could not be ended or given back; they run again when their leases end"
            );
        }
        self.0.outbox.close();
        self.0.results.close();
    }

    /// Why the store cannot be used now.
    pub(crate) fn outage(&self) -> Option<String> {
        self.0.context.outage()
    }

    #[cfg(feature = "metrics")]
    pub(crate) fn surveyor(&self) -> &Arc<Surveyor> {
        &self.0.surveyor
    }

    /// Some of the calls that are claimed, by any process.
    #[cfg(feature = "dashboard")]
    pub(crate) async fn leased(
        &self,
        most: usize,
    ) -> Result<Vec<calls::survey::Leased>, TaskError> {
        let leased = self.query(|parts| async move {
            calls::survey::leased(&mut *parts.context.queries.lock().await, most).await
        });
        let mut leased = leased.await?;
        for call in &mut leased {
            // The store hears of progress only now and then.
            let own = self
                .0
                .inbox
                .claim(call.id)
                .and_then(|claim| claim.status().1);
            call.progress = own.or(call.progress);
        }
        Ok(leased)
    }

    /// Runs `query` once the calls that have been made so far are stored.
    pub(super) fn query<T: Send + 'static, F, Q>(
        &self,
        query: Q,
    ) -> impl Future<Output = Result<T, TaskError>> + use<T, F, Q>
    where
        Q: FnOnce(Arc<Parts>) -> F,
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let (flushed, query) = (self.0.outbox.flushed(), query(Arc::clone(&self.0)));
        self.0.context.spawn(async {
            flushed.await;
            query.await
        })
    }

    pub(crate) async fn status(&self, key: Arc<str>) -> Result<Option<TaskStatus>, TaskError> {
        self.commit_for_test();
        self.stored_status(key).await
    }

    pub(super) async fn stored_status(
        &self,
        key: Arc<str>,
    ) -> Result<Option<TaskStatus>, TaskError> {
        let found = self.query(|parts| async move {
            calls::find(&mut *parts.context.queries.lock().await, &key).await
        });
        let Some(call) = found.await?.into_iter().next() else {
            return Ok(None);
        };
        let claim = self.0.inbox.claim(call.id).filter(|_| call.is_claimed);
        let (has_started, progress) =
            claim.map_or((call.is_claimed, call.progress), |it| it.status());
        let state = match call.outcome {
            Some(outcome) => TaskState::Ended(outcome),
            None if has_started => TaskState::Running,
            None if call.is_claimed || call.is_due => TaskState::Queued,
            None => TaskState::Pending,
        };
        let last_error = match call.outcome {
            Some(Outcome::Cancelled) => Some(
                TaskError::from(crate::TaskErrorKind::Cancelled)
                    .after(call.errors.last())
                    .cause(),
            ),
            _ => call.errors.last(),
        };
        Ok(Some(TaskStatus {
            state,
            attempts: call.attempts.saturating_add(has_started.into()),
            progress,
            last_error,
        }))
    }

    /// Says whether an unfinished call had the key.
    pub(crate) async fn cancel(&self, key: Arc<str>) -> Result<bool, TaskError> {
        self.commit_for_test();
        let cancelled = self.query(|parts| async move {
            let found = calls::find(&mut *parts.context.queries.lock().await, &key).await?;
            let unfinished = found.into_iter().filter(|it| it.outcome.is_none());
            parts
                .cancel(&Vec::from_iter(unfinished.map(|it| (it.id, it.line))))
                .await
        });
        cancelled.await
    }

    /// In a test app, stores the calls of `call_in`, whose transactions have committed.
    pub(crate) fn commit_for_test(&self) {
        let ended = Vec::from_iter(
            self.0
                .uncommitted
                .lock()
                .extract_if(.., |it| it.2.get().is_some()),
        );
        let committed = ended.into_iter().filter(|it| it.2.get() == Some(&true));
        let calls = Vec::from_iter(committed.map(|(receipt, row, _)| (receipt, row)));
        if !calls.is_empty() {
            self.0.outbox.push(calls);
        }
    }

    /// For one `advance` of a test app's clock.
    pub(crate) fn follow(&self) -> Follower<'_> {
        self.commit_for_test();
        Follower {
            parts: &self.0,
            steps: None,
        }
    }
}

impl Parts {
    /// Takes each call's id and line.
    pub(super) async fn cancel(&self, these: &[(i64, Option<String>)]) -> Result<bool, Fault> {
        if these.is_empty() {
            return Ok(false);
        }
        let was_any = calls::cancel(&mut *self.context.queries.lock().await, these).await?;
        let ids = || these.iter().map(|it| it.0);
        (ids().filter_map(|id| self.inbox.claim(id))).for_each(|claim| claim.cancel());
        self.results.hurry(ids());
        self.has_kept_rows.notify_one();
        self.inbox.note_change();
        Ok(was_any)
    }
}

/// Only a process that has written such rows prunes, so an idle one makes no query for it.
async fn prune(parts: &Parts) {
    let rounds = KEPT.div_duration_f64(PRUNE_EVERY) as u32 + 2;
    loop {
        parts.has_kept_rows.notified().await;
        for _ in 0..rounds {
            loop {
                match calls::prune(&mut *parts.context.queries.lock().await, KEPT, ENDED_KEPT).await
                {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(fault) => parts.context.note_failure(&fault),
                }
                break;
            }
            sleep(PRUNE_EVERY).await;
        }
    }
}

/// Has `advance` wait for the durable calls that it starts.
pub(crate) struct Follower<'a> {
    parts: &'a Parts,
    steps: Option<u64>,
}

impl CatchUp for Follower<'_> {
    async fn catch_up(&mut self) -> Nanos {
        let executors = &self.parts.context.executors;
        if executors.is_draining() {
            return Nanos::MAX;
        }
        self.parts.outbox.flushed().await;
        let rest = self.parts.inbox.catch_up().await;
        self.parts.is_followed.store(true, SeqCst);
        match rest {
            // What it has started must end first.
            Some(rest) if self.steps.replace(rest.steps) != Some(rest.steps) => {
                executors.timer().clock().now().mono
            }
            rest => rest.and_then(|it| it.due).unwrap_or(Nanos::MAX),
        }
    }
}

impl Drop for Follower<'_> {
    fn drop(&mut self) {
        self.parts.is_followed.store(false, SeqCst);
    }
}
