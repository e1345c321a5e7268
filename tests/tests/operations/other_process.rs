//! One address that leads to several processes.

use async_core::Trigger;
use serde_json::json;

use crate::browser::{Browser, ENTER, part};
use crate::rig::{Server, app_with};

#[test]
fn a_control_that_is_meant_for_another_process_does_nothing() {
    let other = Server::of(&app_with("")).get("api/process").json()["id"].take();
    let app = app_with("");
    let job = app.schedule("default", Trigger::never(), || ()).unwrap();
    let server = Server::of(&app);
    let own = server.get("api/process").json()["id"].take();
    let status = |route: &str, process| {
        let body = json!({"name": "default", "process": process});
        server.post(&format!("api/{route}"), body).status
    };
    let routes = [
        "jobs/run",
        "jobs/resume",
        "jobs/pause",
        "executors/resize",
        "executors/resume",
        "executors/pause",
    ];
    assert_eq!(routes.map(|route| status(route, &other)), [409; 6]);
    app.idle_blocking();
    assert!(!app.executor("default").is_paused());
    assert_eq!((job.status().paused, job.status().runs), (false, 0));
    assert_eq!(
        routes.map(|route| status(route, &own)),
        [202, 204, 204, 204, 204, 204]
    );
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn the_page_acts_only_on_the_replica_that_it_showed() {
    let (other, shown) = (app_with(""), app_with(""));
    shown.executor("default").pause();
    let server = Server::of(&shown);
    let browser = Browser::on(&server);
    browser.click(&part("default", "resize"));
    let _server = server.restart_with(&other);
    browser.sees("#notice", "Another replica has answered");
    assert!(!browser.text("#notice").contains("No longer paused"));

    let before = other.executor("default").settings().queue_capacity;
    browser.fill("[name=queue_capacity]", &format!("7{ENTER}"));
    browser.sees("#resize-error", "another process got the request");
    assert_eq!(other.executor("default").settings().queue_capacity, before);
}
