//! The dashboards of two replicas.

use serde_json::{Value, json};

use crate::browser::{Browser, part};
use crate::fleet::{Fleet, Replica};
use crate::servers::{Kind, Server};

/// A job that is always due, on an executor that one task fills.
pub(crate) const ON_ONE_SLOT: &str =
    "fixed_rate = '100ms'\nexecutor = 'one'\n[executors.one]\ncore_size = 1";

pub(crate) struct Dashboard(String);

impl Dashboard {
    pub(crate) fn of(replica: &mut Replica) -> Self {
        Self(replica.ask("serve"))
    }

    pub(crate) fn job(&self) -> Value {
        self.ask("api/job?name=job", None).1
    }

    /// GETs `route`, or POSTs `body` to it.
    pub(crate) fn ask(&self, route: &str, body: Option<Value>) -> (u16, Value) {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let url = format!("http://{}/{route}", self.0);
        let request = body.map_or(client.get(&url), |body| client.post(&url).json(&body));
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let reply = request.send().await.unwrap();
            (
                reply.status().as_u16(),
                reply.json().await.unwrap_or_default(),
            )
        })
    }
}

pub(crate) fn dashboards_agree_on_a_job_and_tell_of_an_outage(kind: Kind) {
    let mut server = Server::durable(kind);
    let mut fleet = Fleet::new(&server, "cron = '@yearly'", 0);
    // Nothing but the dashboard makes a replica look at the store this soon.
    fleet.lease = std::time::Duration::from_secs(3600);
    let mut replicas = [fleet.start(0), fleet.start(1)];
    let [first, second] = replicas.each_mut().map(Dashboard::of);
    let order = |verb| first.ask(&format!("api/jobs/{verb}"), Some(json!({"name": "job"})));
    let shown = || second.job();
    assert_eq!(replicas[1].ask("run_now"), "Ok(Ok(()))");
    assert_eq!((order("run").0, order("pause").0), (202, 204));
    fleet.await_that("the other's run and pause", || {
        shown()["paused"] == true && shown()["history"][1]["outcome"] == "succeeded"
    });

    server.crash();
    fleet.await_that("the outage", || first.ask("health", None).0 == 503);
    assert_eq!(first.ask("health", None).1["problems"][0]["kind"], "store");
    fleet.await_that("its report", || {
        first.job()["last_outcome"] == "not_running"
    });
    assert_eq!(first.job()["last_failure"], Value::Null);
    let (status, answer) = order("resume");
    assert!(
        status == 503 && answer.to_string().contains("other replicas"),
        "{answer}"
    );

    server.revive();
    fleet.await_that("its end", || first.ask("health", None).0 == 200);
    fleet.await_that("the resume", || shown()["paused"] == false);
    fleet.await_that("the last run's outcome", || {
        replicas[0].ask("last_outcome") == "Some(Succeeded)"
    });
}

#[test]
fn a_job_that_is_not_shown_is_counted_as_the_store_has_it() {
    let server = Server::start(Kind::Sqlite);
    let mut fleet = Fleet::new(&server, "cron = '@yearly'", 0);
    fleet.lease = std::time::Duration::from_secs(3600);
    let mut replicas = [fleet.start(0), fleet.start(1)];
    let [first, second] = replicas.each_mut().map(Dashboard::of);
    assert_eq!(second.job()["paused"], false);
    assert_eq!(
        first.ask("api/jobs/pause", Some(json!({"name": "job"}))).0,
        204
    );
    fleet.await_that("the count", || {
        second.ask("api/jobs?paused=true", None).1["matching"] == 1
    });
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_run_that_waits_on_one_replica_shows_as_claimed_on_another() {
    let server = Server::start(Kind::Sqlite);
    let mut fleet = Fleet::new(&server, ON_ONE_SLOT, 0);
    fleet.lease = std::time::Duration::from_secs(3600);
    let mut holder = fleet.start(0);
    holder.ask("take_a_slot");
    let own = Dashboard::of(&mut holder);
    fleet.await_that("the claim", || own.job()["waiting"] == 1);
    let mut other = fleet.start(1);
    let browser = Browser::open(&format!("http://{}/", Dashboard::of(&mut other).0));
    browser.sees(&part("job", "going"), "Claimed by replica");

    browser.click(&part("job", "run"));
    browser.sees(&part("job", "going"), "another waits here");
    assert_eq!(browser.text(&part("job", "activity")), "Claimed");
    browser.click(&part("job", "history"));
    browser.sees("#runs tr", "Claimed");
}
