//! Keeps the process's recorder up to date.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use metrics::Recorder;

use super::series::{self, Snapshot};
use crate::executor::Executors;
use crate::sync::Mutex;
use crate::unwind::contain;
use crate::{Job, Scheduler};

const PERIOD: Duration = Duration::from_secs(1);
/// A round is followed by a rest this many times as long, so that very many jobs cost little.
const REST: u32 = 50;
/// Jobs between two turns of the service runtime's timers.
const BATCH: usize = 32;

/// Publishes on the service runtime, and a last time when it is dropped.
pub(crate) struct Publisher(Arc<Sources>);

struct Sources {
    executors: Arc<Executors>,
    scheduler: Scheduler,
    sent: Mutex<Sent>,
}

/// What the recorder has been told, by name.
#[derive(Default)]
struct Sent {
    is_described: bool,
    executors: HashMap<String, Snapshot>,
    jobs: HashMap<String, Snapshot>,
    /// Nothing may follow the final values.
    is_final: bool,
}

impl Publisher {
    pub(crate) fn start(executors: Arc<Executors>, scheduler: Scheduler) -> Self {
        let sources = Arc::new(Sources {
            executors,
            scheduler,
            sent: Mutex::default(),
        });
        let service = sources.executors.service();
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
    let mut rest = PERIOD / 10;
    loop {
        tokio::time::sleep(rest).await;
        let Some(sources) = sources.upgrade() else {
            return;
        };
        if metrics::with_recorder(is_placeholder) {
            rest = PERIOD;
            continue;
        }
        let began = Instant::now();
        sources.publish(|sent, recorder| sent.overview(&sources, recorder));
        for jobs in sources.scheduler.jobs().chunks(BATCH) {
            tokio::task::yield_now().await;
            sources.publish(|sent, recorder| sent.jobs(jobs, recorder));
        }
        rest = (began.elapsed() * REST).clamp(PERIOD, 15 * PERIOD);
    }
}

/// Whether no recorder is installed, which `metrics` has no call for. Its placeholder is a static
/// without a size. A user's recorder is boxed, so if it has no size its address is its alignment.
fn is_placeholder(recorder: &dyn Recorder) -> bool {
    size_of_val(recorder) == 0 && std::ptr::from_ref(recorder).addr() != align_of_val(recorder)
}

impl Sources {
    fn publish(&self, step: impl FnOnce(&mut Sent, &dyn Recorder)) {
        let publish = |recorder: &dyn Recorder| {
            let mut sent = self.sent.lock();
            if sent.is_final || is_placeholder(recorder) {
                return;
            }
            if !std::mem::replace(&mut sent.is_described, true) {
                series::describe(recorder);
            }
            step(&mut sent, recorder);
        };
        contain("the metrics recorder", || metrics::with_recorder(publish));
    }
}

impl Sent {
    /// The executors, and the jobs that have gone.
    fn overview(&mut self, sources: &Sources, recorder: &dyn Recorder) {
        for executor in sources.executors.iter() {
            let snapshot = series::of_executor(executor.name(), executor);
            send(&mut self.executors, executor.name(), snapshot, recorder);
        }
        let is_gone = |name: &String, _: &mut Snapshot| sources.scheduler.try_job(name).is_none();
        (self.jobs.extract_if(is_gone)).for_each(|(_, last)| last.retire(recorder));
    }

    fn jobs(&mut self, jobs: &[Job], recorder: &dyn Recorder) {
        for job in jobs {
            let snapshot = series::of_job(job.name(), &job.status());
            send(&mut self.jobs, job.name(), snapshot, recorder);
        }
    }
}

fn send(sent: &mut HashMap<String, Snapshot>, name: &str, new: Snapshot, recorder: &dyn Recorder) {
    new.record(recorder, sent.get(name));
    sent.insert(name.to_owned(), new);
}

#[cfg(test)]
mod tests {
    use metrics::{NoopRecorder, with_recorder};

    use super::*;

    #[test]
    fn an_installed_recorder_is_no_placeholder_even_without_a_size() {
        assert!(with_recorder(is_placeholder));
        metrics::set_global_recorder(NoopRecorder).unwrap();
        assert!(!with_recorder(is_placeholder));
    }
}
