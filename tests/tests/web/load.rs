//! A saturated pool under `wrk`.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Instant;

use crate::shutdown::start;

/// Counts each status, since `wrk` itself only tells success from failure.
const SCRIPT: &str = r#"
local threads = {}
function setup(thread) table.insert(threads, thread) end
statuses = {}
function response(status) statuses[status] = (statuses[status] or 0) + 1 end
function done()
  for status, count in pairs(threads[1]:get("statuses")) do print("status " .. status .. " " .. count) end
end
"#;

fn resident_kib(process: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    size.unwrap().trim_end_matches("kB").trim().parse().unwrap()
}

#[tokio::test]
#[ignore = "needs wrk and Linux"]
async fn under_overload_every_request_gets_200_or_503_and_memory_stays_flat() {
    let mut program = Command::new(env!("CARGO_BIN_EXE_web_server"));
    let (mut process, server) = start(&mut program);
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, SCRIPT).unwrap();
    let wrk = |duration| {
        let mut wrk = tokio::process::Command::new("wrk");
        wrk.args([
            "-t1",
            "-c64",
            "--timeout",
            "60s",
            "--latency",
            "-d",
            duration,
            "-s",
        ]);
        wrk.arg(script.path())
            .arg(format!("http://{}/busy", server.0));
        wrk.output()
    };

    assert!(wrk("2s").await.expect("wrk is installed").status.success());
    let before = resident_kib(process.child().id());
    let load = tokio::spawn(wrk("5s"));
    let mut pings = Vec::new();
    while !load.is_finished() {
        let began = Instant::now();
        assert_eq!(server.get("/ping").await.summary(), (200, "pong"));
        pings.push(began.elapsed());
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    let after = resident_kib(process.child().id());
    let report = String::from_utf8(load.await.unwrap().unwrap().stdout).unwrap();

    pings.sort();
    let [median, p99] = [50, 99].map(|rank| pings[pings.len() * rank / 100]);
    println!(
        "{report}/ping: median {median:?}, p99 {p99:?}\nresident: {before} KiB, then {after} KiB"
    );
    let counts = report
        .lines()
        .filter_map(|line| line.strip_prefix("status ")?.split_once(' '));
    let counts: BTreeMap<_, _> = counts.collect();
    assert_eq!(counts.into_keys().collect::<Vec<_>>(), ["200", "503"]);
    assert!(!report.contains("Socket errors"));
    assert!(after < before + 2048, "{before} KiB grew to {after} KiB");
}
