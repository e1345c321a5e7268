//! The durable functions. They differ in their options, and do as their `Act` says.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::ensure;
use async_core::{Inject, async_task, attempt, listener, progress};
use serde::{Deserialize, Serialize};
use tests::shop::{Act, Event, Ledger};
use tokio::runtime::Handle;
use tokio::time::sleep;

use crate::orders::Orders;

/// The name of the process that ran the call.
pub(crate) type Done = anyhow::Result<String>;

static STARTS: AtomicUsize = AtomicUsize::new(0);
const POLL: Duration = Duration::from_millis(10);

/// Notes an attempt's start, and its end, also when it is dropped at an await.
struct Attempt<'a> {
    id: u64,
    ledger: &'a Ledger,
    end: Event,
}

impl<'a> Attempt<'a> {
    fn start(id: u64, ledger: &'a Ledger) -> Self {
        ledger.note(id, Event::Started(attempt()));
        STARTS.fetch_add(1, SeqCst);
        let end = Event::Stopped;
        Self { id, ledger, end }
    }

    fn succeed(mut self) -> Done {
        self.end = Event::Succeeded;
        Ok(self.ledger.process().into())
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.ledger.note(self.id, self.end.clone());
    }
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(POLL).await;
    }
}

async fn perform(id: u64, act: Act, ledger: &Ledger, orders: Option<&Orders>) -> Done {
    let this = Attempt::start(id, ledger);
    match act {
        Act::Return | Act::Carry(_) => {}
        Act::Sleep(millis) => sleep(Duration::from_millis(millis)).await,
        Act::Hold => {
            progress(1, 2);
            until(|| ledger.is_gate_open()).await;
            progress(2, 2);
        }
        Act::HoldAndFailIn(process) => {
            until(|| ledger.is_gate_open()).await;
            ensure!(process != ledger.process(), "it is in {process}");
        }
        Act::Fail(text) => ensure!(ledger.is_gate_open(), text),
        Act::FailOnce => ensure!(attempt() > 1, "it is the first attempt"),
        Act::Abort(starts) => {
            // Once it runs alone, no other call will start.
            _ = tokio::time::timeout(20 * POLL, until(|| STARTS.load(SeqCst) >= starts)).await;
            std::process::abort();
        }
        Act::ReadOrder => {
            let count = orders
                .expect("this function has no database")
                .count(id)
                .await;
            ledger.note(id, Event::Saw(format!("{count} order")));
        }
    }
    this.succeed()
}

#[async_task(durable)]
pub(crate) async fn plain(
    id: u64,
    act: Act,
    #[inject] ledger: Inject<Ledger>,
    #[inject] orders: Inject<Orders>,
) -> Done {
    perform(id, act, &ledger, Some(&orders)).await
}

#[async_task(durable)]
pub(crate) fn blocking(id: u64, act: Act, #[inject] ledger: Inject<Ledger>) -> Done {
    Handle::current().block_on(perform(id, act, &ledger, None))
}

#[async_task(durable)]
pub(crate) async fn hogging(id: u64, act: Act, #[inject] ledger: Inject<Ledger>) -> Done {
    let this = Attempt::start(id, &ledger);
    while matches!(act, Act::Hold) && !ledger.is_gate_open() {
        std::thread::sleep(POLL);
    }
    this.succeed()
}

#[async_task(durable, executor = "mail")]
pub(crate) async fn mail(id: u64, act: Act, #[inject] ledger: Inject<Ledger>) -> Done {
    perform(id, act, &ledger, None).await
}

#[async_task(durable, retry(attempts = 3, backoff = "300ms", multiplier = 2))]
pub(crate) async fn retried(id: u64, act: Act, #[inject] ledger: Inject<Ledger>) -> Done {
    perform(id, act, &ledger, None).await
}

#[async_task(durable, ordered_by = account, retry(attempts = 3, backoff = "20ms"))]
pub(crate) async fn ordered(
    account: String,
    id: u64,
    act: Act,
    #[inject] ledger: Inject<Ledger>,
) -> Done {
    ledger.note(id, Event::Saw(account));
    perform(id, act, &ledger, None).await
}

type Values = (String, (u64, u128, i128), Option<f64>);

#[async_task(durable)]
pub(crate) async fn echo(text: String, integers: (u64, u128, i128), float: Option<f64>) -> Values {
    (text, integers, float)
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Placed(pub(crate) u64);

#[listener(durable)]
fn pack(order: Placed, ledger: Inject<Ledger>) {
    ledger.note(order.0, Event::Saw("pack".into()));
}

#[listener(durable)]
async fn thank(order: Placed, ledger: Inject<Ledger>) {
    ledger.note(order.0, Event::Saw("thank".into()));
}

// `shop_next` has the next release of these three.

#[async_task(durable)]
pub(crate) fn greet(id: u64, #[inject] ledger: Inject<Ledger>) -> Done {
    Attempt::start(id, &ledger).succeed()
}

#[async_task(durable)]
pub(crate) fn resize(id: u64, #[inject] ledger: Inject<Ledger>) -> Done {
    Attempt::start(id, &ledger).succeed()
}

#[async_task(durable)]
pub(crate) fn bill(id: u64, #[inject] ledger: Inject<Ledger>) -> Done {
    Attempt::start(id, &ledger).succeed()
}
