//! The jobs of one app, under one lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::agenda::{Agenda, Change};
use super::body::Body;
use super::clock::Nanos;
use super::plan::{Function, NO_RETRY_LOOP};
use super::record::{Record, State};
use super::wanted::{Setup, Wanted};
use super::{ScheduleError, ScheduleErrorKind as Kind, Shared};
use crate::config::SchedulerSettings;
use crate::executor::Executor;
use crate::sync::Mutex;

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
        let schedules = setup.schedules.clone();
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
        let now = self.clock.now();
        table.agenda.insert(record.clone(), schedules, now);
        table.names.insert(name, record.clone());
        self.rouse(table, now);
        record
    }

    pub(super) fn replace(
        &self,
        table: &mut Table,
        record: &Record,
        new: Accepted,
        change: Change,
    ) {
        let schedules = new.setup.schedules.clone();
        let mut state = record.state.lock();
        if schedules != state.setup.schedules {
            state.withdraw_queued_tick();
        }
        (state.wanted, state.setup, state.executor) = (new.wanted, new.setup, new.executor);
        let running = state.running > 0;
        state.holds_delay |= running;
        drop(state);
        let now = self.clock.now();
        table
            .agenda
            .replace(record.key, schedules, change, running, now);
        self.rouse(table, now);
    }

    /// Gives the job's closure and its queued run, for the caller to drop outside the lock.
    #[must_use]
    pub(super) fn remove(&self, table: &mut Table, record: &Record) -> Option<impl Sized + use<>> {
        table.holds(record).then(|| {
            table.agenda.remove(record.key);
            table.names.remove(&record.name);
            let mut state = record.state.lock();
            state.removed = true;
            (state.body.take(), state.queued.take())
        })
    }
}
