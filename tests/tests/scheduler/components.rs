//! Scheduled methods, and managed values.

use async_core::{Inject, async_task, component, scheduled};
use tests::thread_name;

use crate::*;

struct Cache(Log);

#[component]
impl Cache {
    #[scheduled(initial_delay = "1s")]
    fn by_reference(&self) {
        self.0.note("by_reference");
    }

    #[scheduled(initial_delay = "2s")]
    #[scheduled(initial_delay = "3s")]
    async fn by_arc_reference(self: &Arc<Self>, tick: Tick) {
        self.0.tick(tick);
    }

    #[async_core::scheduled(initial_delay = "4s")]
    async fn by_arc(self: Arc<Self>, same: Inject<Self>) {
        self.0.note(Arc::ptr_eq(&self, &same));
    }

    #[scheduled(initial_delay = "5s")]
    fn associated(log: Inject<Log>) {
        log.note("associated");
    }

    #[cfg(any())]
    #[scheduled(initial_delay = "1s")]
    fn compiled_out(&self) {}
}

trait Sweep {
    fn sweep(&self);
}

#[component]
impl Sweep for Cache {
    #[scheduled(initial_delay = "6s")]
    fn sweep(&self) {
        self.0.note("sweep");
    }
}

#[tokio::test]
async fn methods_run_on_the_managed_instance() {
    let kit = Kit::default();
    let methods = [
        "by_reference",
        "by_arc_reference",
        "by_arc",
        "associated",
        "sweep",
    ];
    let builder = kit
        .builder(&[])
        .only_jobs(methods.map(|method| format!("Cache::{method}")));
    let app = builder.manage(Cache(kit.log.clone())).start_test().unwrap();
    app.advance(MINUTE).await;
    assert_eq!(
        kit.log.take(),
        [
            "by_reference",
            "00:00:02",
            "00:00:03",
            "true",
            "associated",
            "sweep"
        ]
    );
}

#[component]
#[async_task(executor = "outer")]
impl Cache {
    #[scheduled(initial_delay = "1s")]
    pub(crate) async fn component_first(&self) {
        self.0.note(thread_name());
    }
}

#[async_task(executor = "inner")]
#[component]
impl Cache {
    #[scheduled(initial_delay = "2s")]
    pub(crate) fn task_first(&self) {
        self.0.note(thread_name());
    }

    #[async_task(executor = "own")]
    #[scheduled(initial_delay = "3s")]
    pub(crate) async fn own_task(&self) {
        self.0.note(thread_name());
    }

    #[scheduled(initial_delay = "4s")]
    fn private(&self) {
        self.0.note(thread_name());
    }
}

#[tokio::test]
async fn a_component_combines_with_a_block_of_tasks_in_either_order() {
    let kit = Kit::default();
    let jobs = [
        "Cache::component_first",
        "Cache::task_first",
        "Cache::own_task",
        "Cache::private",
    ];
    let app = kit
        .builder(&jobs)
        .manage(Cache(kit.log.clone()))
        .start_test()
        .unwrap();
    app.advance(MINUTE).await;
    let threads = kit.log.take();
    let pools = Vec::from_iter(threads.iter().flat_map(|name| name.split('-').next()));
    assert_eq!(pools, ["outer", "inner", "own", "scheduler"]);
}

trait Mailer: Send + Sync {}

#[scheduled(cron = "${mail.cron:@daily}")]
fn digest(_: Inject<dyn Mailer>, _cache: Inject<Cache>) {}

#[test]
fn every_missing_value_stops_start_up() {
    let error = refusal(&["digest", "Cache::sweep"], "");
    assert_mentions(
        &error,
        &[
            "3 problems",
            "job `digest`",
            "Mailer`",
            "job `Cache::sweep`",
            "components.rs:",
            ".manage(",
        ],
    );
}

#[tokio::test]
async fn a_disabled_job_needs_no_value_until_it_is_asked_to_run() {
    for config in [
        "mail.cron = '-'",
        "jobs.digest.enabled = false",
        "scheduler.enabled = false",
    ] {
        let (app, kit) = start(&["digest"], config);
        let error = app.job("digest").run_now().await.unwrap_err();
        assert_mentions(&error.to_string(), &["digest", "Mailer"]);
        assert_eq!(kit.reports.all().len(), 1);
    }
}

struct Noisy(Log, &'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        self.0.note(self.1);
    }
}

#[scheduled(cron = "@daily")]
fn holder(_: Inject<Noisy>) {}

#[test]
fn jobs_let_go_before_the_managed_values_drop_even_if_a_handle_is_kept() {
    let kit = Kit::default();
    let builder = kit
        .builder(&["holder"])
        .manage(Noisy(kit.log.clone(), "value"));
    let app = builder.start_test().unwrap();
    let captured = Noisy(kit.log.clone(), "closure");
    let kept = app.schedule("closure", async_core::Trigger::never(), move || {
        _ = &captured
    });
    let kept = (kept.unwrap(), app.job("holder"));
    app.shutdown_blocking().unwrap();
    assert_eq!(kit.log.take(), ["closure", "value"]);
    assert!(!kept.1.status().enabled);
}
