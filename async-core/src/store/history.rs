//! A job's recent runs, as a process or a store keeps them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::log::shorten;
use crate::task::{Ending, Outcome};
use crate::time::{Nanos, from_date, nanos};

const KEPT: usize = 20;
const LONGEST_ERROR: usize = 500;

/// One run of a job, with all its attempts on one replica. From [`Job::history`](crate::Job::history).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JobRun {
    /// As [`Tick::scheduled_at`](crate::Tick::scheduled_at).
    pub tick: DateTime<Utc>,
    /// `None` if it ended before it started.
    pub started_at: Option<DateTime<Utc>>,
    /// How long after it was due it started. Jitter is not lateness.
    pub lateness: Option<Duration>,
    /// From its start to its outcome. `None` while it runs, or if its replica died.
    pub duration: Option<Duration>,
    /// Its latest attempt, from 1.
    pub attempt: u32,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
    /// Why it did not succeed. A text of over 500 bytes loses its middle.
    pub error: Option<String>,
    /// Who ran it, if the job has `cluster`.
    pub replica: Option<String>,
    /// The random number of its claim, if it has one.
    pub(crate) claim: i64,
}

impl JobRun {
    /// A first attempt that has not started.
    pub(crate) fn of(tick: DateTime<Utc>) -> Self {
        Self {
            tick,
            started_at: None,
            lateness: None,
            duration: None,
            attempt: 1,
            outcome: None,
            error: None,
            replica: None,
            claim: 0,
        }
    }

    pub(crate) fn ended(self, ending: &Ending) -> Self {
        Self {
            outcome: Some(ending.outcome()),
            error: ending.cause().map(|cause| shorten(&cause, LONGEST_ERROR)),
            ..self
        }
    }

    /// When it ended, as nearly as is known.
    pub(crate) fn end(&self) -> Nanos {
        from_date(self.started_at.unwrap_or(self.tick)) + self.duration.map_or(0, nanos)
    }
}

/// The latest to end comes first. Clones share the runs until one is changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Runs(Option<Arc<VecDeque<Arc<JobRun>>>>);

impl Runs {
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &JobRun> {
        self.shared().map(|run| &**run)
    }

    fn shared(&self) -> impl DoubleEndedIterator<Item = &Arc<JobRun>> {
        self.0.iter().flat_map(|runs| runs.iter())
    }

    pub(crate) fn latest(&self) -> Option<&JobRun> {
        self.iter().next()
    }

    /// Adds a run that has just ended.
    pub(crate) fn push(&mut self, run: JobRun) {
        let runs = Arc::make_mut(self.0.get_or_insert_default());
        runs.truncate(KEPT - 1);
        if runs.len() == runs.capacity() {
            runs.reserve_exact(runs.len().clamp(1, KEPT - runs.len()));
        }
        runs.push_front(Arc::new(run));
    }

    /// Adds a claimed run that may have ended a while ago. It replaces any other word on its claim:
    /// the same from a write whose reply was lost, or another replica's that it was cut short.
    pub(crate) fn merge(&mut self, run: Arc<JobRun>) {
        let runs = Arc::make_mut(self.0.get_or_insert_default());
        runs.retain(|other| other.claim != run.claim);
        let end = run.end();
        let place = runs.iter().take_while(|it| it.end() > end).count();
        runs.insert(place, run);
        runs.truncate(KEPT);
    }

    /// These, with each of `later` merged in.
    pub(crate) fn with(&self, later: &Self) -> Self {
        let mut all = self.clone();
        later
            .shared()
            .rev()
            .for_each(|run| all.merge(Arc::clone(run)));
        all
    }

    /// The first of [`with`](Self::with), without making the rest.
    pub(crate) fn latest_with<'a>(&'a self, later: &'a Self) -> Option<&'a JobRun> {
        let heads = self.latest().into_iter().chain(later.latest());
        heads.max_by_key(|run| run.end())
    }
}

impl FromIterator<JobRun> for Runs {
    fn from_iter<I: IntoIterator<Item = JobRun>>(runs: I) -> Self {
        let runs = VecDeque::from_iter(runs.into_iter().map(Arc::new));
        Self((!runs.is_empty()).then(|| Arc::new(runs)))
    }
}
