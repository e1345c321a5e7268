//! A durable listener's call is stored when its event is published.

use async_core::{Inject, Submit, TaskErrorKind, TestApp, component, listener, publish};
use serde::{Deserialize, Serialize};
use tests::Reports;

use crate::{Log, SECOND, builder, log, start_with};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Paid(pub(crate) f64);

#[listener(durable)]
fn book(event: Paid, log: Inject<Log>) {
    log.add(format!("book {}", event.0));
}

#[listener]
fn count(event: Paid, log: Inject<Log>) {
    log.add(format!("count {}", event.0));
}

struct Shipping;

#[component]
impl Shipping {
    #[listener(durable)]
    async fn ship(&self, log: Inject<Log>, event: Paid) {
        log.add(format!("ship {}", event.0));
    }
}

pub(crate) fn start() -> (TestApp, Reports) {
    start_with(
        builder("")
            .manage(Shipping)
            .only_listeners(["book", "count", "Shipping::ship"]),
    )
}

pub(crate) fn sorted_log(app: &TestApp) -> Vec<String> {
    let mut log = log(app);
    log.sort();
    log
}

#[test]
fn the_handle_is_stored_and_resolves_with_all_listeners() {
    let (app, _) = start();
    let event = publish(Paid(1.0));
    event.stored_blocking().unwrap();
    event.wait().unwrap();
    assert_eq!(sorted_log(&app), ["book 1", "count 1", "ship 1"]);
}

#[test]
fn a_delay_and_a_key_hold_for_each_listener() {
    let (app, reports) = start();
    let later = |key, amount| {
        Submit::after(SECOND)
            .key(key)
            .call(|| publish(Paid(amount)))
    };
    later("a", 1.0).stored_blocking().unwrap();
    assert_eq!(
        later("a", 2.0).stored_blocking().unwrap_err().kind(),
        TaskErrorKind::Duplicate
    );
    later("b", 3.0);
    assert!(app.task("b").cancel_blocking().unwrap());
    app.idle_blocking();
    assert_eq!(log(&app), [""; 0]);
    app.advance_blocking(SECOND);
    app.idle_blocking();
    assert_eq!(sorted_log(&app), ["book 1", "count 1", "ship 1"]);
    assert_eq!(reports.all(), []);
}

#[test]
fn an_event_that_cannot_be_stored_is_an_error_or_a_report() {
    let (app, reports) = start();
    assert!(publish(Paid(f64::NAN)).stored_blocking().is_err());
    assert_eq!(reports.all(), []);
    publish(Paid(f64::NAN)).wait().unwrap();
    app.idle_blocking();
    assert_eq!(reports.all().len(), 2);
}

#[listener(durable)]
fn refuse(event: Paid) -> Result<(), String> {
    Err(format!("not {}", event.0))
}

#[test]
fn an_event_keeps_its_key_until_every_listener_has_ended() {
    let (app, _) = start_with(builder("").only_listeners(["book", "refuse"]));
    let keyed = || {
        Submit::now()
            .key("k")
            .call(|| publish(Paid(1.0)))
            .stored_blocking()
    };
    keyed().unwrap();
    app.idle_blocking();
    assert_eq!(keyed().unwrap_err().kind(), TaskErrorKind::Duplicate);
    app.idle_blocking();
    assert_eq!(log(&app), ["book 1"]);
}
