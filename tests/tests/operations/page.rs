//! The dashboard's page, in a real browser.

use async_core::dashboard::Dashboard;
use async_core::{App, Trigger};

use crate::browser::{Browser, ENTER, part};
use crate::rig::{Held, Server, TOKEN, with_waiting_calls};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>down</b>";

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn an_operator_watches_and_controls_the_app() {
    let builder = App::builder().config_str("executors.default.core_size = 1");
    let app = builder.on_failure(|_| ()).start_test().unwrap();
    let job = (app.schedule(MARKUP, Trigger::cron("@daily"), || Err::<(), _>(MARKUP))).unwrap();
    let (server, held) = (Server::of(&app), Held::default());
    let page = format!("{}/ops", server.origin);
    let browser = Browser::open(&format!("{page}#token={TOKEN}"));
    browser.sees("#process", &format!("pid {}", std::process::id()));
    assert_eq!(browser.eval("location.href"), page);

    browser.sees(&part("default", "running"), "0");
    for gate in vec![held.0.clone(); 4] {
        app.executor("default")
            .spawn_blocking(move || gate.pass_blocking());
    }
    browser.sees(&part("default", "queued"), "3");

    browser.press(&part(MARKUP, "pause"), ENTER);
    browser.sees(&part(MARKUP, "state"), "Paused");
    assert!(job.status().paused);
    assert_eq!(browser.eval("document.activeElement.innerText"), "Resume");
    browser.click(&part(MARKUP, "run"));
    for shown in [&part(MARKUP, "name"), &part(MARKUP, "error"), "#failures"] {
        browser.sees(shown, MARKUP);
    }
    assert_eq!(browser.eval("document.images.length"), 0);

    browser.click(&part("default", "resize"));
    browser.fill("[name=core_size]", "3");
    held.0.admit(1);
    browser.sees(&part("default", "queued"), "2");
    assert_eq!(browser.eval("document.activeElement.value"), "3");
    browser.fill("[name=max_size]", &format!("2{ENTER}"));
    browser.sees("#resize-error", "is below Core size");
    browser.fill("[name=max_size]", &format!("3{ENTER}"));
    browser.sees(&part("default", "running"), "3");
    assert_eq!(app.executor("default").settings().core_size, 3);

    // The tab has kept the token, and the page works with a final slash too.
    browser.go(&format!("{page}/"));
    browser.sees("#link", "Live");
    drop(server);
    browser.sees("#lost", "Lost the server");
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_reader_signs_in_and_finds_one_job_of_ten_thousand() {
    let app = App::builder().start_test().unwrap();
    for number in 0..10_000 {
        (app.schedule(format!("job-{number:04}"), Trigger::cron("@daily"), || ())).unwrap();
    }
    let server = Server::new(
        Dashboard::with_token(&app, TOKEN)
            .unwrap()
            .name("shop")
            .at("/"),
    );
    let browser = Browser::open(&format!("{}/#token=stale", server.origin));
    browser.sees("#sign-in", "refused that token");
    browser.fill("#token", &format!("{TOKEN}{ENTER}"));
    browser.sees("h1", "shop");
    browser.press("#next", ENTER);
    browser.sees("#range", "26–50 of 10,000");
    browser.fill("#search", "9876");
    browser.sees("#jobs tr", "job-9876");
    assert_eq!(browser.eval("document.activeElement.value"), "9876");
    let visible = "[...document.querySelectorAll('.control')].some((it) => it.checkVisibility())";
    assert_eq!(browser.eval(visible), false);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_card_shows_pending_calls_retries_and_duplicates() {
    let app = with_waiting_calls();
    let server = Server::of(&app);
    let browser = Browser::open(&format!("{}/ops#token={TOKEN}", server.origin));
    browser.sees(
        &part("default", "calls"),
        "1 pending · 2 retries · 3 duplicates",
    );
}
