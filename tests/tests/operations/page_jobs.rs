//! The page's jobs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_core::{Job, TestApp, Trigger};

use crate::browser::{Browser, ENTER, part};
use crate::rig::{Held, Server, app_with};

/// A job that has failed, and will succeed.
fn failed_once(app: &TestApp, name: &str) -> Job {
    let has_run = Arc::new(AtomicBool::new(false));
    let cause = format!("{} the root cause", "a wrapper: ".repeat(500));
    let body = move || {
        has_run
            .swap(true, SeqCst)
            .then_some(())
            .ok_or(cause.clone())
    };
    let job = app.schedule(name, Trigger::cron("@daily"), body).unwrap();
    job.run_now().wait().unwrap().unwrap_err();
    job
}

fn healthy(app: &TestApp, count: usize) {
    for number in 0..count {
        (app.schedule(format!("job-{number:03}"), Trigger::cron("@daily"), || ())).unwrap();
    }
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_run_waits_then_runs_apart_from_the_last_and_joins_the_history() {
    let app = app_with("executors.one.core_size = 1");
    let (server, held, slot) = (Server::of(&app), Held::default(), Held::default());
    let job = app.schedule("sync", Trigger::never().executor("one"), held.work());
    app.executor("one").spawn_blocking(slot.work());
    let (job, browser) = (job.unwrap(), Browser::on(&server));
    browser.sees(&part("sync", "when"), "Not run yet");

    browser.click(&part("sync", "run"));
    browser.sees(&part("sync", "going"), "Waiting for a slot on one");
    assert_eq!(browser.text(&part("sync", "when")), "");
    slot.0.open();
    held.0.admit(1);
    browser.sees(&part("sync", "outcome"), "succeeded");
    let last = browser.text(&part("sync", "when"));
    let (_, last_time) = last.split_once('(').unwrap();

    app.set_wall_clock("2025-06-15T12:00:00Z".parse().unwrap());
    drop(job.run_now());
    browser.sees(&part("sync", "activity"), "Running");
    browser.sees(&part("sync", "current"), "(2025-06-1");
    browser.sees(&part("sync", "when"), last_time);

    browser.click(&part("sync", "history"));
    browser.sees("#runs tr:nth-child(1)", "Running");
    browser.sees("#runs tr:nth-child(2)", "succeeded");
    held.0.open();
    browser.sees("#runs tr:nth-child(1)", "succeeded");
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_double_click_is_one_action_and_its_row_stays_with_the_result() {
    let app = app_with("");
    let jobs = ["first", "second"].map(|name| failed_once(&app, name));
    let server = Server::of(&app);
    let browser = Browser::on(&server);
    browser.sees(&part("first", "error"), "the root cause");
    browser.click("#failing");

    browser.double_click(&part("first", "run"));
    browser.sees(&part("first", "outcome"), "succeeded");
    browser.sees("#job-counts", "1 failing");
    browser.sees("#jobs tr", "first");
    assert_eq!(
        browser.eval("document.activeElement.ariaLabel"),
        "Run now: first"
    );

    browser.double_click(&part("second", "pause"));
    let top = "Math.round(document.activeElement.getBoundingClientRect().top)";
    browser.sees(&part("second", "pause"), "Resume");
    let aimed_at = browser.eval(top);
    // It sorts before both, and its report lengthens the page above them.
    failed_once(&app, "another");
    browser.sees("#jobs tr:last-child", "another");
    assert_eq!(browser.eval(top), aimed_at);
    browser.press(&part("second", "run"), &ENTER.repeat(2));
    browser.sees(&part("second", "outcome"), "succeeded");
    app.idle_blocking();
    let states = jobs.map(|job| (job.status().runs, job.status().paused));
    assert_eq!(states, [(2, false), (2, true)]);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn among_many_jobs_what_is_wrong_comes_first_and_a_reload_keeps_the_view() {
    let app = app_with("");
    healthy(&app, 300);
    failed_once(&app, "zebra");
    app.job("job-250").pause();
    let server = Server::of(&app);
    let browser = Browser::on(&server);
    browser.sees("#findings", "1 failing job");
    browser.sees("#findings", "1 paused job");
    browser.sees("#jobs tr:nth-child(1)", "zebra");
    browser.sees("#jobs tr:nth-child(2)", "job-250");
    let is_on_screen = |selector: &str| {
        format!(
            "(({{ top }}) => top >= 0 && top < 400)(document.querySelector('{selector}').getBoundingClientRect())"
        )
    };
    browser.awaits(&is_on_screen("#failures"));

    browser.fill("#search", "job-1");
    browser.sees("#range", "1–25 of 100");
    browser.click("#next");
    browser.sees("#jobs tr", "job-125");
    browser.awaits(&is_on_screen("#jobs tr"));
    browser.reload();
    browser.sees("#range", "26–50 of 100");
    assert_eq!(
        browser.eval("document.getElementById('search').value"),
        "job-1"
    );

    browser.click(&part("paused", "go"));
    browser.awaits("document.querySelectorAll('#jobs tr').length === 1");
    browser.sees("#jobs tr", "job-250");
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn each_schedule_has_its_zone_and_names_and_toasts_fit_the_screen() {
    const NAME: &str = "reconcile_subscription_invoices";
    let app = app_with("");
    let nine = || Trigger::cron("0 0 9 * * *");
    let trigger = (nine().zone("Asia/Tokyo")).and(nine().zone("Europe/Paris"));
    app.schedule(NAME, trigger.and(nine().zone("local")), || ())
        .unwrap();
    let endless = "x".repeat(5000);
    app.schedule(&endless, Trigger::never(), || ()).unwrap();
    let server = Server::of(&app);
    let browser = Browser::on(&server);
    for zone in ["in Asia/Tokyo", "in Europe/Paris"] {
        browser.sees(&part(NAME, "schedule"), zone);
    }
    let schedules = browser.text(&part(NAME, "schedule"));
    assert!(schedules.matches(" in ").count() == 3 && !schedules.contains("local"));

    // Each word is a text node, which has one box unless it is broken.
    let is_whole = format!(
        "[...document.querySelector({:?}).childNodes].every((word) => {{
            const range = new Range();
            range.selectNodeContents(word);
            return range.getClientRects().length <= 1;
        }})",
        part(NAME, "name")
    );
    for width in [1280, 1090, 880, 360] {
        browser.set_screen(width, 640);
        assert_eq!(browser.eval(&is_whole), true, "at {width} px");
        assert_eq!(
            browser.eval("document.body.scrollWidth <= innerWidth"),
            true
        );
    }
    browser.click("#jobs tr:last-child [data-part=pause]");
    browser.sees("#toast", "Paused xxx");
    assert_eq!(
        browser.eval("document.getElementById('toast').offsetHeight < 120"),
        true
    );
}
