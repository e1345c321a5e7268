//! Keeps the process's recorder up to date.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use metrics::{Label, Recorder};

use super::series::{self, Snapshot};
use crate::executor::Executors;
use crate::sync::Mutex;
use crate::unwind::contain;
use crate::{Executor, Health, Job, Scheduler, Tasks};

const PERIOD: Duration = Duration::from_secs(1);
/// Jobs between two turns of the service runtime's timers.
const BATCH: usize = 32;
/// At least this long passes between two counts of the durable calls.
#[cfg(feature = "durable")]
const BETWEEN_COUNTS: Duration = Duration::from_secs(15);

/// Publishes on the service runtime, and a last time when it is dropped.
pub(crate) struct Publisher(Arc<Sources>);

struct Sources {
    executors: Vec<Executor>,
    scheduler: Scheduler,
    health: Health,
    #[cfg(feature = "durable")]
    tasks: Tasks,
    sent: Mutex<Sent>,
}

type BySubject = HashMap<Vec<Label>, Snapshot>;

/// What the recorder has been told, by subject.
#[derive(Default)]
struct Sent {
    to: Option<Identity>,
    lasting: BySubject,
    jobs: BySubject,
    #[cfg(feature = "durable")]
    durable: BySubject,
    /// Nothing may follow the final values.
    is_final: bool,
}

impl Publisher {
    pub(crate) fn start(executors: &Arc<Executors>, scheduler: Scheduler, tasks: Tasks) -> Self {
        let sources = Arc::new(Sources {
            executors: executors.iter().cloned().collect(),
            health: Health::new(Arc::clone(executors), scheduler.clone(), tasks.clone()),
            #[cfg(feature = "durable")]
            tasks,
            scheduler,
            sent: Mutex::default(),
        });
        let service = executors.service();
        service.spawn(keep_publishing(Arc::downgrade(&sources)));
        Self(sources)
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.0.publish(|sent, recorder| {
            sent.overview(&self.0, recorder);
            sent.jobs(&self.0.scheduler.jobs(), recorder);
            sent.is_final = true;
        });
    }
}

async fn keep_publishing(sources: Weak<Sources>) {
    tokio::time::sleep(PERIOD / 10).await;
    let mut due = Instant::now();
    while let Some(sources) = sources.upgrade() {
        let (began, recorder) = (Instant::now(), metrics::with_recorder(Identity::of));
        if began >= due || sources.sent.lock().to != Some(recorder) {
            sources.publish(|sent, recorder| sent.overview(&sources, recorder));
            for jobs in sources.scheduler.jobs().chunks(BATCH) {
                tokio::task::yield_now().await;
                sources.publish(|sent, recorder| sent.jobs(jobs, recorder));
            }
            due = began + recorder.rest_after(began.elapsed());
        }
        drop(sources);
        tokio::time::sleep(PERIOD).await;
    }
}

/// Tells one recorder from the next. `metrics` does not say whether one is installed: until then it
/// lends out one that ignores everything, which is published to like any other.
#[derive(Clone, Copy, PartialEq)]
struct Identity {
    address: usize,
    size: usize,
}

impl Identity {
    fn of(recorder: &dyn Recorder) -> Self {
        Self {
            address: std::ptr::from_ref(recorder).addr(),
            size: size_of_val(recorder),
        }
    }

    /// Keeps the cost of very many jobs to 2% of a core, or to 0.1% if the recorder has no fields
    /// and so is most likely that stand-in.
    fn rest_after(self, round: Duration) -> Duration {
        match self.size {
            0 => round * 1000,
            _ => (round * 50).min(14 * PERIOD),
        }
    }
}

impl Sources {
    fn publish(&self, step: impl FnOnce(&mut Sent, &dyn Recorder)) {
        let publish = |recorder: &dyn Recorder| {
            let (mut sent, to) = (self.sent.lock(), Some(Identity::of(recorder)));
            if sent.is_final {
                return;
            }
            if sent.to != to {
                *sent = Sent {
                    to,
                    ..Sent::default()
                };
                series::describe(recorder);
            }
            step(&mut sent, recorder);
        };
        contain("the metrics recorder", || metrics::with_recorder(publish));
    }
}

impl Sent {
    /// All but the jobs that are there.
    fn overview(&mut self, sources: &Sources, recorder: &dyn Recorder) {
        let executors =
            (sources.executors.iter()).flat_map(|it| series::of_executor(it, str::to_owned));
        for snapshot in executors.chain([series::of_health(&sources.health)]) {
            send(&mut self.lasting, snapshot, recorder);
        }
        let exists = |name: &Label| sources.scheduler.try_job(name.value()).is_some();
        let gone = self
            .jobs
            .extract_if(|subject, _| !subject.iter().all(exists));
        gone.for_each(|(_, last)| last.retire(recorder));
        #[cfg(feature = "durable")]
        self.durable(&sources.tasks, recorder);
    }

    #[cfg(feature = "durable")]
    fn durable(&mut self, tasks: &Tasks, recorder: &dyn Recorder) {
        // The store is not troubled for what is most likely the stand-in.
        let engine = (tasks.durable.as_ref()).filter(|_| Identity::of(recorder).size > 0);
        let Some(survey) = engine.and_then(|it| it.surveyor().latest(BETWEEN_COUNTS)) else {
            return;
        };
        let mut gone = std::mem::take(&mut self.durable);
        for snapshot in series::of_durable(&survey, str::to_owned) {
            gone.remove(&snapshot.subject);
            send(&mut self.durable, snapshot, recorder);
        }
        gone.values().for_each(|last| last.retire(recorder));
    }

    fn jobs(&mut self, jobs: &[Job], recorder: &dyn Recorder) {
        for job in jobs {
            send(
                &mut self.jobs,
                series::of_job(&job.status(), str::to_owned),
                recorder,
            );
        }
    }
}

fn send(sent: &mut BySubject, new: Snapshot, recorder: &dyn Recorder) {
    new.record(recorder, sent.get(&new.subject));
    sent.insert(new.subject.clone(), new);
}

#[cfg(test)]
mod tests {
    use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};

    use super::*;
    use crate::App;

    thread_local!(static COUNTED: Arc<metrics::atomics::AtomicU64> = Arc::default());

    /// Like the stand-in, a static without fields. It adds up all the counters.
    struct Adder;

    impl Recorder for Adder {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
            Counter::from_arc(COUNTED.with(Arc::clone))
        }
        fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
            Gauge::noop()
        }
        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
            Histogram::noop()
        }
    }

    #[test]
    fn a_late_recorder_without_fields_gets_each_count_once() {
        static ADDER: Adder = Adder;
        let app = App::builder().start_test().unwrap();
        app.executor("default")
            .spawn_blocking(|| ())
            .wait()
            .unwrap();
        app.idle_blocking();
        let sources = Sources {
            executors: app.executors(),
            scheduler: app.scheduler(),
            health: app.health(),
            #[cfg(feature = "durable")]
            tasks: app.tasks(),
            sent: Mutex::default(),
        };
        let publish = || sources.publish(|sent, recorder| sent.overview(&sources, recorder));
        publish();
        for _ in 0..2 {
            metrics::with_local_recorder(&ADDER, publish);
        }
        assert_eq!(
            COUNTED.with(|it| it.load(std::sync::atomic::Ordering::SeqCst)),
            2,
            "once for the executor, and once for the function"
        );
    }
}
