//! Spring's `@Async` and `@Scheduled`, for Rust. One attribute runs a function on a named pool or on
//! a schedule, `app.toml` sizes the pools, and a shutdown finishes the work that was accepted.
//!
//! ```no_run
//! use async_core::{App, async_task, scheduled};
//!
//! #[async_task(executor = "mail")] // a plain `fn` works too, and may block
//! async fn send(address: String) -> anyhow::Result<()> {
//!     println!("mail to {address}");
//!     Ok(())
//! }
//!
//! #[scheduled(cron = "0 0 9 * * MON-FRI")]
//! fn remind() {
//!     send("ada@example.com".into()); // returns at once; await its handle for the result
//! }
//!
//! #[tokio::main]
//! async fn main() -> anyhow::Result<()> {
//!     let app = App::builder().start()?; // reads app.toml
//!     Ok(app.run().await?) // until SIGINT or SIGTERM, then drains
//! }
//! ```
//!
//! Its `app.toml`:
//!
//! ```toml
//! [executors.mail]
//! core_size = 10
//! ```
//!
//! | To | See |
//! |---|---|
//! | Run a function on a pool | [`#[async_task]`](async_task), [`TaskHandle`], [`Executor`] |
//! | React to an event | [`#[listener]`](listener), [`publish`] |
//! | Run it on a schedule | [`#[scheduled]`](scheduled), [`Cron`], [`Job`] |
//! | Configure, start and stop | [`AppBuilder`], [`App`], [`Config`] |
//! | Hear of failures | [`AppBuilder::on_failure`] |
//! | Test, on a virtual clock | [`TestApp`] |
//!
//! | Feature, off by default | Adds |
//! |---|---|
//! | `web` | Tasks as axum handlers, and long polls |
//! | `metrics` | Figures of pools and jobs, through the `metrics` crate |
//! | `dashboard` | A page and an API to watch and tune them |
//! | `durable` | Calls that survive a crash, in SQLite |
//! | `postgres`, `redis` | Jobs that run once across all replicas; durable calls in PostgreSQL |

mod app;
mod config;
#[cfg(feature = "dashboard")]
pub mod dashboard;
#[cfg(feature = "durable")]
mod durable;
mod events;
mod executor;
mod health;
mod inject;
mod log;
#[cfg(feature = "metrics")]
mod metrics;
mod never;
mod registry;
mod scheduler;
mod store;
mod submit;
mod sync;
mod task;
mod tasks;
mod time;
mod unwind;
#[cfg(feature = "web")]
pub mod web;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use app::{
    App, AppBuilder, Entered, ReloadError, Reloaded, Reloader, ShutdownError, ShutdownHook, TestApp,
};
pub use async_calendar::{Cron, Misfire, Overlap, ParseError, Zone, parse_duration};
/// Makes a function run on a named pool. A call submits at once and gives a [`TaskHandle`].
///
/// ```standalone_crate
/// use async_core::{App, async_task};
///
/// #[async_task(executor = "mail", timeout = "5s", retry(attempts = 3, backoff = "1s"))]
/// async fn send_welcome(address: String) -> std::io::Result<usize> {
///     Ok(address.len())
/// }
///
/// let app = App::builder().config_str("[executors.mail]\ncore_size = 4").start()?;
/// let sent = send_welcome("ada@example.com".into()); // already running
/// assert_eq!(sent.wait()??, 15);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `executor = "name"` | Defaults to `default`. It may hold `${table.key}` or `${table.key:default}`, filled in from the configuration. |
/// | `timeout = "5s"` | Counted from the task's start; covers all attempts. |
/// | `retry(attempts = 3, backoff = "1s")` | Tries again after a returned `Err`. Arguments must be `Clone`. |
/// | `ordered_by = account` | Calls on one executor with equal keys run one at a time, in call order. The key is any expression over the arguments that is `Hash + Eq + Clone`. |
/// | `args(a, b)` | Puts these arguments' `Debug` text in failure reports. |
/// | `durable` | Its calls are stored, and run at least once: see [`TaskHandle::stored`]. It needs the feature `durable`. |
/// | `name = "…"`, `aliases("…")` | What a durable function's calls are stored as, and what they were before a rename. |
/// | `skip` | Exempts one method from the attribute on its `impl` block. |
/// | `crate = "…"` | For a renamed dependency. |
///
/// | In `retry(..)` | Default | Meaning |
/// |---|---|---|
/// | `attempts` | 3 | Includes the first. |
/// | `backoff` | `"1s"` | The first pause, during which the call holds no slot. |
/// | `multiplier` | 1 | Each pause is this many times the one before. |
/// | `max_backoff` | none | The longest pause. |
/// | `jitter` | none | A random extra pause, up to this long. |
/// | `attempt_timeout` | none | An attempt that takes longer is cancelled and retried. |
/// | `when` | any `Err` | A `fn(&E)` that gives a `bool` or a [`Retry`]. |
///
/// `[tasks.NAME]` overrides `executor`, `timeout` and `retry`. The app fills a parameter
/// `#[inject] db: Inject<Db>`, and callers leave it out.
///
/// It goes on a `fn` or an `async fn`, on a method, or on an inherent `impl` block, where it applies
/// to each method that has a receiver and is not private. `&self` is read as `self: &Arc<Self>`.
pub use async_macros::async_task;
/// Lets the methods of an `impl` block be [`#[scheduled]`](scheduled) or a
/// [`#[listener]`](listener). They run on the instance that the app manages.
///
/// ```standalone_crate
/// use async_core::{App, component, scheduled};
///
/// struct Cache;
///
/// #[component]
/// impl Cache {
///     #[scheduled(fixed_delay = "30s")]
///     fn evict(&self) {}
/// }
///
/// let app = App::builder().manage(Cache).only_jobs(["Cache::evict"]).start_test()?;
/// assert_eq!(app.job("Cache::evict").status().schedule, "30s after each run");
/// # Ok::<(), async_core::StartError>(())
/// ```
pub use async_macros::component;
/// Makes a function a task that [`publish`] calls for each event of its parameter's type.
///
/// ```standalone_crate
/// use async_core::{Inject, listener};
///
/// #[derive(Clone)]
/// struct OrderPlaced {
///     account: u64,
/// }
///
/// struct Db;
///
/// #[listener(executor = "ledger", ordered_by = event.account, retry(attempts = 5))]
/// async fn book(event: OrderPlaced, db: Inject<Db>) -> anyhow::Result<()> {
///     Ok(())
/// }
/// ```
///
/// It takes the options of [`#[async_task]`](async_task). Its other parameters are [`Inject<T>`].
/// A method needs [`#[component]`](component) on its block. A test app has only the listeners in
/// [`only_listeners`](AppBuilder::only_listeners).
pub use async_macros::listener;
/// Runs a function on a schedule, from the app's start until it stops. The function stays callable.
///
/// ```standalone_crate
/// use async_core::{Inject, Tick, scheduled};
///
/// struct Db;
///
/// #[scheduled(cron = "0 0 9 * * MON-FRI", zone = "Asia/Shanghai")]
/// async fn daily_report(db: Inject<Db>, tick: Tick) -> anyhow::Result<()> {
///     println!("report for {}", tick.local().date_naive());
///     Ok(())
/// }
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `cron = "…"`, `zone = "…"` | A [`Cron`] expression. The zone, which is also that of [`Tick::local`], defaults to `[scheduler] zone`, then to the machine's. |
/// | `fixed_rate = "5s"` | From start to start, beginning at start-up. |
/// | `fixed_delay = "5s"` | From the end of one run to the next start, beginning at start-up. |
/// | `initial_delay = "5s"` | Before the first run. Alone, the job runs once. |
/// | `overlap = "…"` | An [`Overlap`] rule: `queue` (the default), `skip` or `allow`. |
/// | `misfire = "…"` | A [`Misfire`] rule: `once` (the default) or `skip`. |
/// | `jitter = "5s"` | A random extra delay, up to this long. |
/// | `cluster` | Once across all replicas that share the store in `[cluster]`. It needs `name`. |
/// | `name = "…"` | Defaults to `function` or `Type::method`. |
/// | `executor`, `timeout`, `retry(..)` | As for [`#[async_task]`](async_task). If the function has that too, they go there. |
/// | `crate = "…"` | For a renamed dependency. |
///
/// A string may hold `${table.key}` or `${table.key:default}`, and `"-"` disables a schedule.
/// `[jobs.NAME]` overrides the options. Repeat the attribute to give one job several schedules.
///
/// Parameters are [`Inject<T>`] or [`Tick`]. A method needs [`#[component]`](component) on its block.
pub use async_macros::scheduled;
pub use config::{Config, ConfigError, Problem, StartError};
pub use events::publish;
pub use executor::{
    Executor, ExecutorConfig, ExecutorSettings, ExecutorStats, FunctionStats, Growth, Percentiles,
    RateLimit, ReconfigureError, RejectedCall, Rejection, RuntimeMode, TaskState, TaskStatus,
    attempt, is_cancelled, is_shutting_down, progress,
};
pub use health::{Health, HealthProblem, HealthProblemKind};
pub use inject::Inject;
pub use scheduler::{
    Job, JobError, JobFn, JobOutput, JobStatus, ScheduleError, ScheduleErrorKind, ScheduleStatus,
    Scheduler, Tick, Trigger,
};
pub use store::JobRun;
pub use submit::Submit;
pub use task::{
    Failure, FailureKind, OrTimeout, Outcome, Retry, RetryPolicy, TaskError, TaskErrorKind,
    TaskHandle,
};
pub use tasks::{Task, Tasks};
#[cfg(feature = "durable")]
pub use {
    durable::{DeadLetter, DeadLetters},
    store::calls::Connection,
};
