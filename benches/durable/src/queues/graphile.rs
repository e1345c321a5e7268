//! graphile_worker, as its guide advises: a local queue and batched completions for a backlog, and the
//! defaults for calls that come now and then.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext,
    WorkerOptions, WorkerUtils,
};

use crate::database::{Database, Transaction};
use crate::plan::{Trial, Workload};
use crate::work::Work;

const ONLY_POSTGRES: &str = "graphile_worker has no SQLite store";

impl TaskHandler for Work {
    const IDENTIFIER: &'static str = "work";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        Work::run(self);
    }
}

pub(super) struct Graphile {
    worker: Arc<Worker>,
    utils: WorkerUtils,
}

impl Graphile {
    pub(super) async fn open(trial: &Trial, database: &Database) -> Result<Self> {
        let Database::Postgres(pool) = database else {
            bail!(ONLY_POSTGRES);
        };
        let mut options = WorkerOptions::default()
            .pg_pool(pool.clone())
            .listen_os_shutdown_signals(false)
            .define_job::<Work>();
        if matches!(trial.workload, Workload::Drain) {
            options = options
                .concurrency(trial.tuning.slots)
                .local_queue(LocalQueueConfig::default().with_size(trial.tuning.batch))
                .complete_job_batch_delay(Duration::from_millis(5));
        }
        let worker = Arc::new(options.init().await?);
        let utils = worker.create_utils();
        Ok(Self { worker, utils })
    }

    pub(super) async fn consume(&mut self, _: &Trial) -> Result<()> {
        let worker = Arc::clone(&self.worker);
        tokio::spawn(async move { worker.run().await.expect("graphile's worker ended") });
        Ok(())
    }

    pub(super) async fn store(&self, work: Work) -> Result<()> {
        self.utils.add_job(work, JobSpec::default()).await?;
        Ok(())
    }

    pub(super) async fn store_in(&self, transaction: &mut Transaction, work: Work) -> Result<()> {
        let Transaction::Postgres(transaction) = transaction else {
            bail!(ONLY_POSTGRES);
        };
        let mut utils = self.utils.clone().with_executor(transaction);
        utils.add_job(work, JobSpec::default()).await?;
        Ok(())
    }

    pub(super) async fn store_all(&self, all: Vec<Work>) -> Result<()> {
        let spec = JobSpec::default();
        let jobs = Vec::from_iter(all.into_iter().map(|work| (work, &spec)));
        self.utils.add_jobs(&jobs).await?;
        Ok(())
    }

    pub(super) fn unfinished(&self) -> &'static str {
        "graphile_worker._private_jobs"
    }
}
