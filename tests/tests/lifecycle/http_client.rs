//! One pooled HTTP client, shared by the main runtime and two executors.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use async_core::{Inject, async_task};
use axum::extract::{ConnectInfo, Path};
use axum::{Router, routing};
use tests::Gate;
use tokio::net::TcpListener;

use crate::{Events, builder};

const CALLS: usize = 100;

#[derive(Clone)]
struct Api {
    client: reqwest::Client,
    address: SocketAddr,
}

impl Api {
    async fn echo(&self, word: &str) -> reqwest::Result<()> {
        let request = self.client.get(format!("http://{}/{word}", self.address));
        assert_eq!(request.send().await?.text().await?, word);
        Ok(())
    }
}

#[async_task(executor = "left")]
async fn from_async(api: Api, word: String) -> reqwest::Result<()> {
    api.echo(&word).await
}

#[async_task(executor = "right")]
fn from_plain(api: Api, word: String) -> reqwest::Result<()> {
    tokio::runtime::Handle::current().block_on(api.echo(&word))
}

/// Echoes each path, holds those that begin with `held` at `gate`, and notes each connection.
async fn serve(gate: Gate, peers: Arc<Mutex<HashSet<SocketAddr>>>) -> Api {
    let echo = move |ConnectInfo(peer), Path(word): Path<String>| async move {
        peers.lock().unwrap().insert(peer);
        if word.starts_with("held") {
            gate.pass().await;
        }
        word
    };
    let router = Router::new().route("/{word}", routing::get(echo));
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, service).into_future());
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    Api { client, address }
}

async fn works_through_saturation_and_shutdown(runtime: &str) {
    let (gate, events, peers) = (Gate::default(), Events::default(), Arc::default());
    let api = serve(gate.clone(), Arc::clone(&peers)).await;
    let keys = format!(
        "core_size = 4\nqueue_capacity = {}\nruntime = '{runtime}'",
        CALLS - 4
    );
    let (builder, reports) = builder(&format!(
        "[executors.left]\n{keys}\n[executors.right]\n{keys}"
    ));
    let hook_ran = events.noting("hook");
    let app = builder
        .manage(api.clone())
        .on_shutdown(async |api: Inject<Api>| api.echo("hook").await.map(|()| hook_ran()))
        .start_test()
        .unwrap();
    let executors = ["left", "right"].map(|name| app.executor(name));

    api.echo("before").await.unwrap();
    for number in 0..CALLS {
        from_async(api.clone(), format!("held-async-{number}"));
        from_plain(api.clone(), format!("held-plain-{number}"));
    }
    gate.await_arrivals(8);
    gate.admit(40);
    gate.await_arrivals(48);
    api.echo("saturated").await.unwrap();

    let meanwhile = async {
        api.echo("draining").await.unwrap();
        gate.open();
    };
    tokio::join!(biased; app.shutdown(), meanwhile).0.unwrap();
    for _ in 0..20 {
        api.echo("after").await.unwrap();
    }

    assert_eq!(reports.all(), []);
    assert_eq!(events.all(), ["hook"]);
    assert_eq!(executors.map(|it| it.stats().succeeded), [CALLS as u64; 2]);
    assert!(
        peers.lock().unwrap().len() < CALLS,
        "connections are reused"
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_their_own_runtimes() {
    works_through_saturation_and_shutdown("own").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_the_shared_runtime() {
    works_through_saturation_and_shutdown("shared").await;
}
