//! The page's cards, and what it says of the process.

use std::time::Duration;

use async_core::{ExecutorConfig, Growth, Trigger, async_task};
use futures_util::FutureExt;
use tests::{Gate, eventually};

use crate::browser::{Browser, ENTER, part};
use crate::rig::{Held, Server, TOKEN, app_with};

#[async_task]
fn export(gate: Gate) {
    gate.pass_blocking();
}

#[async_task]
fn ping() {}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn it_shows_what_fills_a_pool_and_pauses_it() {
    let app = app_with("executors.default.core_size = 2");
    let (server, held) = (Server::of(&app), Held::default());
    (0..7).for_each(|_| drop(export(held.0.clone())));
    drop(ping());
    let browser = Browser::on(&server);
    browser.sees(&part("default", "busiest"), "export\n2 running · 5 queued");
    browser.sees("#functions tr", "export");
    browser.sees(&part("default/ping", "queued"), "1");

    browser.double_click(&part("default", "pause"));
    browser.sees("#findings", "Executor default: paused · 6 queued");
    held.0.open();
    browser.sees(&part("default/export", "ended"), "2 succeeded");
    browser.press(&part("default", "pause"), ENTER);
    browser.sees(&part("default/export", "ended"), "7 succeeded");
    browser.sees("#all-well", "Nothing needs attention");
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_resize_sends_only_what_was_edited_and_says_what_comes_of_it() {
    let app = app_with("executors.default.core_size = 2");
    let (server, held, pool) = (Server::of(&app), Held::default(), app.executor("default"));
    (0..4).for_each(|_| drop(export(held.0.clone())));
    let browser = Browser::on(&server);
    browser.sees(&part("default", "size"), "core 2 · does not grow");

    browser.click(&part("default", "resize"));
    for bad in ["1e30", "99999999999", "0", "2.5", "e", ""] {
        browser.eval("document.getElementById('resize-error').textContent = ''");
        browser.fill("[name=max_size]", &format!("{bad}{ENTER}"));
        browser.sees(
            "#resize-error",
            "Max size must be a whole number from 1 to 1,000,000.",
        );
    }
    browser.fill("[name=max_size]", &format!("4{ENTER}"));
    browser.sees("#resize-error", "Max size (4) would never take effect");
    browser.press("[name=growth]", "ea");
    browser.press("[name=max_size]", ENTER);
    browser.sees("#toast", "core 2, grows to 4 before calls queue");
    browser.sees(&part("default", "running"), "4");

    browser.press(&part("default", "resize"), ENTER);
    pool.reconfigure(ExecutorConfig::new().max_size(9)).unwrap();
    browser.fill("[name=queue_capacity]", &format!("50{ENTER}"));
    eventually("it is resized", || pool.settings().queue_capacity == 50);
    assert_eq!(
        (pool.settings().max_size, pool.settings().growth),
        (9, Growth::Eager)
    );
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn it_tells_of_a_stalled_pool_a_drain_and_a_restart() {
    let app = app_with("executors.default.core_size = 1");
    let (server, held) = (Server::of(&app), Held::default());
    (0..2).for_each(|_| drop(export(held.0.clone())));
    let hourly = || Trigger::fixed_delay(Duration::from_secs(3600));
    app.schedule("sweep", hourly(), || ()).unwrap().pause();
    let browser = Browser::on(&server);
    browser.sees("#findings", "Executor default: no progress for");

    let mut drain = Box::pin(app.shutdown());
    assert!(drain.as_mut().now_or_never().is_none());
    browser.sees("#link", "Shutting down");
    browser.sees("#findings", "The app is shutting down");
    let next = app_with("");
    next.schedule("sweep", hourly(), || ()).unwrap();
    let _server = server.restart_with(&next);
    browser.sees("#notice", "The service restarted at");
    browser.sees("#notice", "No longer paused: sweep.");
    browser.sees("#link", "Live");
    drop(held);
    futures_executor::block_on(drain).unwrap();
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_pasted_link_is_taken_for_its_token() {
    let app = app_with("");
    let server = Server::of(&app);
    let browser = Browser::open(&server.url(""));
    browser.fill(
        "#token",
        &format!(" {}#token={TOKEN}{ENTER}", server.url("")),
    );
    browser.sees("#link", "Live");
}
