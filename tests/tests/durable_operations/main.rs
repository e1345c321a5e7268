//! Durable calls in the dashboard, the metrics and the health check. They are a program apart from
//! `operations`, since one durable function gives every app of a program a store.

mod api;
#[expect(dead_code, reason = "`operations` uses more of it")]
#[path = "../operations/browser.rs"]
mod browser;
mod page;
#[cfg(all(feature = "postgres", target_os = "linux"))]
mod postgres;
#[expect(dead_code, reason = "`operations` uses more of it")]
#[path = "../operations/rig.rs"]
mod rig;
#[cfg(all(feature = "postgres", target_os = "linux"))]
#[expect(dead_code, reason = "the cluster's tests use more of it")]
#[path = "../cluster/servers.rs"]
mod servers;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_core::{App, AppBuilder, Inject, async_task};
use tests::Gate;

const CARD: &str = "4111-secret";

/// Whether the calls to `charge` succeed.
#[derive(Default)]
struct Bank(AtomicBool);

#[async_task(durable, args(order), retry(attempts = 2, backoff = 0))]
fn charge(order: u64, card: String, #[inject] bank: Inject<Bank>) -> Result<(), String> {
    match (bank.0.load(SeqCst) && card == CARD, order % 2) {
        (true, _) => Ok(()),
        (_, 0) => Err("the bank said \"Declined\"".into()),
        _ => Err("<b>timeout</b>".into()),
    }
}

#[async_task(durable, args(month))]
fn export(month: u8, #[inject] gate: Inject<Gate>) -> u8 {
    async_core::progress(3, 4);
    gate.pass_blocking();
    month
}

#[async_task(durable, retry(attempts = 2, backoff = 0))]
fn fail_with(error: String) -> Result<(), String> {
    Err(error)
}

fn builder(gate: &Gate) -> AppBuilder {
    let builder = App::builder().manage(Bank::default()).manage(gate.clone());
    builder.on_failure(|_| ())
}

/// Makes dead letters of the orders from 1 to `count`.
fn fail_to_charge(count: u64) {
    for order in 1..=count {
        charge(order, CARD.into()).wait().unwrap_err();
    }
}

fn open_bank(app: &App) {
    app.get::<Bank>().0.store(true, SeqCst);
}
