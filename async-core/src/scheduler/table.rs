//! The jobs of one app, under one lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::agenda::{Agenda, Change};
use super::body::Body;
use super::cluster::{self, Cluster};
use super::plan::{Function, NO_RETRY_LOOP};
use super::record::{Record, State};
use super::wanted::{Setup, Wanted};
use super::{ScheduleError, ScheduleErrorKind as Kind, Shared};
use crate::config::SchedulerSettings;
use crate::executor::Executor;
use crate::sync::Mutex;
use crate::time::{Nanos, Now};

pub(super) struct Table {
    pub(super) agenda: Agenda<Arc<Record>>,
    pub(super) names: HashMap<Arc<str>, Arc<Record>>,
    pub(super) defaults: SchedulerSettings,
    pub(super) stopped: bool,
    pub(super) timer: Option<JoinHandle<()>>,
    /// When the timer will wake by itself, while it sleeps.
    pub(super) asleep_until: Option<Nanos>,
}

impl Table {
    /// Whether `record` is still a job here. Its key may since have gone to another.
    pub(super) fn holds(&self, record: &Record) -> bool {
        (self.agenda.get(record.key)).is_some_and(|held| std::ptr::eq(&**held, record))
    }
}

/// A job's new settings, once nothing can stand in their way.
pub(super) struct Accepted {
    pub(super) wanted: Wanted,
    pub(super) setup: Setup,
    pub(super) executor: Executor,
}

impl Shared {
    /// Fills in the defaults, and finds what the job needs in order to fire.
    pub(super) fn accept(
        self: &Arc<Self>,
        table: &mut Table,
        name: &str,
        function: Option<&Function>,
        wanted: Wanted,
    ) -> Result<Accepted, ScheduleError> {
        let invalid =
            |reason: &dyn std::fmt::Display| ScheduleError::new(Kind::Invalid, name, reason);
        if table.stopped {
            return Err(ScheduleError::new(
                Kind::Stopped,
                name,
                "the app is stopping",
            ));
        }
        let setup = wanted.setup(&table.defaults);
        let executor = self.executors.get(&setup.executor).ok_or_else(|| {
            let name = &setup.executor;
            invalid(&format_args!(
                "there is no executor `{name}`; add an [executors.{name}] table"
            ))
        })?;
        if wanted.options.retry.is_some() && !function.is_none_or(Function::can_retry) {
            return Err(invalid(&NO_RETRY_LOOP));
        }
        if setup.cluster {
            if self.cluster.is_none() {
                let fix = cluster::NO_TABLE;
                return Err(invalid(&format_args!("no store is configured; {fix}")));
            }
            cluster::fault_in_name(name).map_or(Ok(()), |fault| Err(invalid(&fault)))?;
        }
        if !setup.schedules.is_empty() {
            if let Some(missing) = function.and_then(|function| function.missing.first()) {
                return Err(invalid(missing));
            }
            self.ensure_timer(table).map_err(|error| {
                ScheduleError::new(
                    Kind::NoThread,
                    name,
                    format_args!("the timer did not start: {error}"),
                )
            })?;
        }
        Ok(Accepted {
            wanted,
            setup,
            executor,
        })
    }

    pub(super) fn insert(
        self: &Arc<Self>,
        table: &mut Table,
        name: Arc<str>,
        function: Option<Function>,
        body: Option<Body>,
        Accepted {
            wanted,
            setup,
            executor,
        }: Accepted,
    ) -> Arc<Record> {
        let schedules = setup.local_schedules();
        let shared_setup = setup.cluster.then(|| setup.clone());
        let configured = function.is_some().then(|| wanted.clone());
        let record = Arc::new(Record {
            shared: self.clone(),
            name: name.clone(),
            key: table.agenda.next_key(),
            function,
            state: Mutex::new(State {
                configured,
                ..State::new(body, wanted, setup, executor)
            }),
        });
        let now = self.clock().now();
        table.agenda.insert(record.clone(), schedules, now);
        table.names.insert(name, record.clone());
        if let Some((cluster, setup)) = self.cluster.as_ref().zip(shared_setup) {
            cluster.enrol(&record, &setup, None);
        }
        self.rouse(table, now);
        record
    }

    pub(super) fn replace(
        &self,
        table: &mut Table,
        record: &Arc<Record>,
        new: Accepted,
        change: Change,
    ) {
        let setup = new.setup.clone();
        let mut state = record.state.lock();
        if setup.local_schedules() != state.setup.local_schedules() {
            state.withdraw_queued_tick();
        }
        (state.wanted, state.setup, state.executor) = (new.wanted, new.setup, new.executor);
        let running = state.running > 0;
        state.holds_delay |= running;
        drop(state);
        match self.cluster.as_deref() {
            Some(cluster) if setup.cluster => cluster.enrol(record, &setup, Some(change)),
            Some(cluster) => cluster.withdraw(record),
            None => {}
        }
        let (schedules, now) = (setup.local_schedules(), self.clock().now());
        table
            .agenda
            .replace(record.key, schedules, change, running, now);
        self.rouse(table, now);
    }

    /// The job's next fires, soonest first.
    pub(super) fn upcoming(
        &self,
        table: &mut Table,
        record: &Record,
        count: usize,
        now: Now,
    ) -> Vec<Nanos> {
        match self.cluster_of(record) {
            Some(cluster) => cluster.upcoming(record, count),
            None => table.agenda.upcoming(record.key, count, now),
        }
    }

    /// `None` unless it is a cluster job.
    pub(super) fn cluster_of(&self, record: &Record) -> Option<&Cluster> {
        (self.cluster.as_deref()).filter(|_| record.state.lock().setup.cluster)
    }

    /// Gives the job's closure and its queued run, for the caller to drop outside the lock.
    #[must_use]
    pub(super) fn remove(&self, table: &mut Table, record: &Record) -> Option<impl Sized + use<>> {
        table.holds(record).then(|| {
            table.agenda.remove(record.key);
            table.names.remove(&record.name);
            self.cluster.iter().for_each(|it| it.withdraw(record));
            let mut state = record.state.lock();
            state.removed = true;
            (state.body.take(), state.queued.take())
        })
    }
}
