//! `#[inject]` parameters.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_core::{
    App, Inject, Scheduler, TaskErrorKind, TaskHandle, Tasks, TestApp, Tick, async_task, component,
    scheduled,
};

#[derive(Debug, Default)]
struct Db(AtomicU32);

impl Db {
    fn add(&self, n: u32) -> u32 {
        self.0.fetch_add(n, SeqCst) + n
    }
}

fn start() -> TestApp {
    App::builder().manage(Db::default()).start_test().unwrap()
}

#[async_task]
fn add(
    n: u32,
    #[inject] db: Inject<Db>,
    #[cfg(false)]
    #[inject]
    gone: Inject<Gone>,
) -> u32 {
    db.add(n)
}

#[async_task]
#[tracing_attributes::instrument]
async fn add_async(#[inject] db: Inject<Db>, n: u32) -> u32 {
    tokio::task::yield_now().await;
    db.add(n)
}

#[test]
fn callers_leave_it_out_and_each_app_gives_its_own() {
    for _ in 0..2 {
        let _app = start();
        assert_eq!(add(2).wait().unwrap(), 2);
        assert_eq!(add_async(3).wait().unwrap(), 5);
    }
}

#[test]
fn each_attempt_gets_the_value() {
    #[async_task(retry(attempts = 3, backoff = 0))]
    async fn flaky(#[inject] db: Inject<Db>) -> Result<u32, u32> {
        Some(db.add(1)).filter(|&n| n == 3).ok_or(0)
    }

    let _app = start();
    assert_eq!(flaky().wait().unwrap(), Ok(3));
}

#[test]
fn methods_blocks_traits_and_generics_take_it() {
    trait Count {
        fn count(self: Arc<Self>, n: u32) -> TaskHandle<u32>;
    }

    struct Service<Store>(Store);

    #[async_task]
    impl<Store: Copy + Send + Sync + 'static> Service<Store> {
        pub(crate) fn both(&self, #[inject] store: Inject<Store>) -> [Store; 2] {
            [self.0, **store]
        }
    }

    impl<Store: Send + Sync + 'static> Count for Service<Store> {
        #[async_task]
        async fn count(
            self: Arc<Self>,
            n: u32,
            #[inject] db: Inject<Db>,
            #[inject(generic)] _: Inject<Store>,
        ) -> u32 {
            db.add(n)
        }
    }

    #[async_task]
    fn copy<Value: Copy>(
        n: impl Into<u32>,
        #[inject] value: Inject<Value>,
        #[inject] db: Inject<Db>,
    ) -> Value {
        db.add(n.into());
        **value
    }

    let _app = App::builder()
        .manage(Db::default())
        .manage('m')
        .start_test()
        .unwrap();
    let service = Arc::new(Service('s'));
    assert_eq!(service.both().wait().unwrap(), ['s', 'm']);
    assert_eq!(copy::<char>(1_u8).wait().unwrap(), 'm');
    assert_eq!((service as Arc<dyn Count>).count(2).wait().unwrap(), 3);
    let error = copy::<u8>(1_u8).wait().unwrap_err().to_string();
    assert!(error.contains("the app manages no `u8`"), "{error}");
}

#[test]
fn a_test_app_fails_only_the_call_that_lacks_a_value() {
    #[async_task]
    fn plain() {}

    let _app = crate::start();
    let error = add(1).wait().unwrap_err();
    assert_eq!(error.kind(), TaskErrorKind::NotRunning);
    assert!(
        error
            .to_string()
            .contains("manages no `forms::injection::Db`"),
        "{error}"
    );
    plain().wait().unwrap();
}

#[scheduled(initial_delay = "1s")]
#[async_task]
fn job_first(#[inject] db: Inject<Db>, _: Tick) {
    db.add(1);
}

#[async_task]
#[scheduled(initial_delay = "1s")]
async fn task_first(#[inject] db: Inject<Db>) {
    db.add(10);
}

#[scheduled(initial_delay = "1s")]
fn job_alone(#[inject] db: Inject<Db>) {
    db.add(100);
}

struct Sweeper;

#[component]
#[async_task]
impl Sweeper {
    #[scheduled(initial_delay = "1s")]
    pub(crate) fn sweep(&self, #[inject] db: Inject<Db>) {
        db.add(1000);
    }
}

#[test]
fn it_stacks_with_a_schedule_in_any_order() {
    let jobs = ["job_first", "task_first", "job_alone", "Sweeper::sweep"];
    let builder = App::builder().manage(Db::default()).manage(Sweeper);
    let app = builder.only_jobs(jobs).start_test().unwrap();
    app.advance_blocking(Duration::from_secs(1));
    assert_eq!(add(0).wait().unwrap(), 1111);
}

#[async_task]
fn job_names(
    #[inject] scheduler: Inject<Scheduler>,
    #[inject] _tasks: Inject<Tasks>,
) -> Vec<String> {
    Vec::from_iter(scheduler.jobs().iter().map(|job| job.name().to_owned()))
}

#[scheduled(initial_delay = "1s")]
fn pauses_itself(scheduler: Inject<Scheduler>, _tasks: Inject<Tasks>) {
    scheduler.job("pauses_itself").pause();
}

#[test]
fn the_scheduler_and_the_tasks_need_no_managing_and_keep_nothing_alive() {
    let seen = Arc::new(Mutex::new(None));
    let (in_hook, db) = (Arc::clone(&seen), Arc::new(Db::default()));
    let app = (App::builder()
        .only_jobs(["pauses_itself"])
        .manage_arc(Arc::clone(&db)))
    .on_shutdown(move |scheduler: Inject<Scheduler>, _: Inject<Tasks>| {
        *in_hook.lock().unwrap() = Some(scheduler.job("pauses_itself").status().paused);
    })
    .start_test()
    .unwrap();
    assert_eq!(job_names().wait().unwrap(), ["pauses_itself"]);
    assert_eq!(add(1).wait().unwrap(), 1);
    app.advance_blocking(Duration::from_secs(1));
    let scheduler = Arc::downgrade(&app.get::<Scheduler>());
    app.shutdown_blocking().unwrap();
    assert_eq!(*seen.lock().unwrap(), Some(true));
    assert_eq!(Arc::strong_count(&db), 1);
    tests::eventually("the app's own values are dropped", || {
        scheduler.strong_count() == 0
    });
}

#[test]
fn a_scheduler_that_is_managed_goes_first() {
    let other = App::builder()
        .only_jobs(["pauses_itself"])
        .start_test()
        .unwrap();
    let _app = App::builder()
        .manage(other.scheduler())
        .start_test()
        .unwrap();
    assert_eq!(job_names().wait().unwrap(), ["pauses_itself"]);
}
