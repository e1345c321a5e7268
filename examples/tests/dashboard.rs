//! The link that the watcher prints.

use std::process::Command;

use serde_json::Value;
use tests::Process;

#[tokio::test]
async fn the_printed_link_has_a_fresh_token_that_opens_the_dashboard() {
    let folder = tempfile::tempdir().unwrap();
    let start = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_watcher"));
        let mut process = Process::spawn(command.arg(folder.path()).env("APP__WATCHER__PORT", "0"));
        let line = process.await_line("dashboard: http://127.0.0.1:");
        (line.rsplit(' ').next().unwrap().to_owned(), process)
    };
    let [(link, _running), (other_link, _)] = [start(), start()];
    let (page, token) = link.split_once("#token=").unwrap();
    let (_, other_token) = other_link.split_once("#token=").unwrap();

    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(client.get(page).send().await.unwrap().status(), 200);
    let jobs = |token| {
        client
            .get(format!("{page}/api/jobs"))
            .bearer_auth(token)
            .send()
    };
    assert_eq!(jobs(other_token).await.unwrap().status(), 401);
    let listed: Value = jobs(token).await.unwrap().json().await.unwrap();
    assert_eq!(listed["jobs"][0]["name"], "scan");
}
