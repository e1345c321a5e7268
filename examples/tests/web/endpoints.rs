//! The watcher's endpoints, on a real folder.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;
use tests::{PATIENCE, Process, eventually};

/// SHA-256("abc"), from the standard's examples.
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

struct Server {
    process: Process,
    address: SocketAddr,
}

impl Server {
    fn on(folder: &Path) -> Self {
        Self::at(folder, 0)
    }

    fn at(folder: &Path, port: u16) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_watcher"));
        command
            .arg(folder)
            .env("APP__JOBS__SCAN__FIXED_DELAY", "20ms");
        let mut process = Process::spawn(command.env("APP__WATCHER__PORT", port.to_string()));
        let line = process.await_line("listening on http://127.0.0.1:");
        let address = line.rsplit("//").next().unwrap().parse().unwrap();
        Self { process, address }
    }

    /// Sends `path` byte for byte; an HTTP client would resolve its dots first.
    fn send_to(&self, host: &str, path: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers = format!("host: {host}\r\naccept: application/json\r\nconnection: close");
        write!(socket, "GET {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        socket
    }

    fn send(&self, path: &str) -> TcpStream {
        self.send_to(&self.address.to_string(), path)
    }

    fn get(&self, path: &str) -> (u16, Value) {
        reply(self.send(path))
    }

    fn await_waiting(&self, count: usize) {
        let text = format!("; {count} requests wait");
        eventually(&text, || read(self.send("/")).contains(&text));
    }
}

fn read(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

fn reply(socket: TcpStream) -> (u16, Value) {
    let text = read(socket);
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    (status, serde_json::from_str(body).expect(&text))
}

#[test]
fn only_watched_files_have_a_digest() {
    let root = tempdir().unwrap();
    let at = |name| root.path().join(name);
    for folder in ["in/sub", "in/target", "in/.git"] {
        fs::create_dir_all(at(folder)).unwrap();
    }
    for file in [
        "secret",
        "in/sub/é b",
        "in/sub/x.log",
        "in/target/a",
        "in/.git/config",
    ] {
        fs::write(at(file), "abc").unwrap();
    }
    fs::write(at("in/.gitignore"), "/target\n*.log").unwrap();
    symlink(at("secret"), at("in/link")).unwrap();
    symlink(root.path(), at("in/up")).unwrap();
    let server = Server::on(&at("in"));

    let data = json!({"path": "sub/é b", "sha256": ABC});
    let found = json!({"success": true, "data": data, "msg": "ok"});
    assert_eq!(server.get("/digest/sub/%C3%A9%20b"), (200, found));

    let absolute = at("secret").display().to_string();
    let outside = [
        "../secret",
        "%2E%2E%2Fsecret",
        "sub/../../secret",
        &absolute,
        "link",
        "up/secret",
    ];
    let ignored = ["sub/x.log", "target/a", ".git/config"];
    for path in outside
        .iter()
        .chain(&ignored)
        .chain(&["sub", ".", "missing", "%00"])
    {
        let (status, body) = server.get(&format!("/digest/{path}"));
        assert_eq!((status, &body["data"]), (404, &Value::Null), "{path}");
    }
}

#[test]
fn a_long_poll_gets_the_next_change_or_one_that_it_missed() {
    let (folder, aside) = (tempdir().unwrap(), tempdir().unwrap());
    let server = Server::on(folder.path());
    let polls = [(); 2].map(|()| server.send("/changes/next?seconds=300"));
    server.await_waiting(2);
    fs::write(aside.path().join("a"), "abc").unwrap();
    fs::rename(aside.path().join("a"), folder.path().join("a")).unwrap();

    let new = json!({"number": 1, "kind": "new", "path": "a", "sha256": ABC});
    for poll in polls {
        assert_eq!(reply(poll).1["data"], new);
    }
    assert_eq!(server.get("/changes/next?after=0").1["data"], new);
    fs::remove_file(folder.path().join("a")).unwrap();
    assert_eq!(
        server.get("/changes/next?after=1&seconds=300").1["data"]["kind"],
        "removed"
    );
}

#[test]
fn a_long_poll_that_times_out_or_loses_its_client_is_forgotten() {
    let folder = tempdir().unwrap();
    let server = Server::on(folder.path());
    let nothing = json!({"success": true, "data": null, "msg": "no change"});
    assert_eq!(server.get("/changes/next?seconds=1"), (200, nothing));
    assert_eq!(server.get("/changes/next?seconds=301").0, 400);

    let poll = server.send("/changes/next?seconds=300");
    server.await_waiting(1);
    drop(poll);
    server.await_waiting(0);
}

#[test]
fn ctrl_c_ends_a_long_poll_and_does_not_wait_for_a_stalled_client() {
    let folder = tempdir().unwrap();
    let server = Server::on(folder.path());
    let mut stalled = TcpStream::connect(server.address).unwrap();
    stalled.write_all(b"GET / HTTP/1.1\r\nhost:").unwrap();
    let poll = server.send("/changes/next?seconds=300");
    server.await_waiting(1);

    server.process.signal("INT");
    assert_eq!(reply(poll).1["msg"], "the watcher is stopping");
    let (status, output) = server.process.finish();
    assert!(status.success() && !output.contains("ERROR"), "{output}");
}

#[test]
fn it_takes_a_free_port_when_its_own_is_busy_and_answers_to_local_names_only() {
    let (folder, busy) = (
        tempdir().unwrap(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let port = busy.local_addr().unwrap().port();
    let server = Server::at(folder.path(), port);
    assert_ne!(server.address.port(), port);
    assert_eq!(reply(server.send_to("localhost", "/nowhere")).0, 404);
    assert_eq!(reply(server.send_to("localhost.example", "/")).0, 403);
}
