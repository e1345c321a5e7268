//! The dashboards of two replicas.

use serde_json::{Value, json};

use crate::fleet::{Fleet, Replica};
use crate::servers::{Kind, Server};

struct Dashboard(String);

impl Dashboard {
    fn of(replica: &mut Replica) -> Self {
        Self(replica.ask("serve"))
    }

    /// GETs `route`, or POSTs `body` to it.
    fn ask(&self, route: &str, body: Option<Value>) -> (u16, Value) {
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
    let shown = || second.ask("api/job?name=job", None).1;
    assert_eq!(replicas[1].ask("run_now"), "Ok(Ok(()))");
    assert_eq!((order("run").0, order("pause").0), (202, 204));
    fleet.await_that("the other's run and pause", || {
        shown()["paused"] == true && shown()["history"][1]["outcome"] == "succeeded"
    });

    server.crash();
    fleet.await_that("the outage", || first.ask("health", None).0 == 503);
    assert_eq!(first.ask("health", None).1["problems"][0]["kind"], "store");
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
