//! SIGTERM in a real server.

use std::io::Write;
use std::process::Command;

use tests::Process;

use crate::server::Server;

/// Starts `src/bin/web_server.rs`.
pub(crate) fn start(command: &mut Command) -> (Process, Server) {
    let mut process = Process::spawn(command);
    let line = process.await_line("listening on ");
    let address = line.rsplit(' ').next().unwrap().parse().unwrap();
    (process, Server(address))
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn sigterm_lets_requests_in_flight_finish_with_the_calls_they_make() {
    let (mut process, server) = start(&mut Command::new(env!("CARGO_BIN_EXE_web_server")));
    let [task, plain, deferred] =
        ["/task", "/plain", "/deferred"].map(|path| tokio::spawn(server.get(path)));
    let gone = server.open("/task").await;
    for _ in 0..4 {
        process.await_line("held");
    }
    drop(gone);

    process.signal("TERM");
    process.await_line("stopping");
    writeln!(process.child().stdin.as_ref().unwrap(), "go on").unwrap();

    for request in [task, plain, deferred] {
        assert_eq!(request.await.unwrap().summary(), (200, "finished"));
    }
    let (status, output) = process.finish();
    assert!(status.success(), "{output}");
    assert_eq!(output.matches("made its call").count(), 4, "{output}");
}
