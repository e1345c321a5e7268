//! Debian's PostgreSQL, PgBouncer and Redis, each in a temporary folder and on a loopback address
//! of its own. The durable calls' tests and the benchmarks use this file too.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub(crate) const PASSWORD: &str = "hunter2";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Memory,
    /// A file in the folder.
    Sqlite,
    Postgres,
    /// PostgreSQL behind a pooler in transaction mode.
    PgBouncer,
    Redis,
}

/// Stops when dropped.
pub(crate) struct Server {
    pub(crate) kind: Kind,
    /// Where clients connect.
    pub(crate) address: SocketAddr,
    /// The database's own address, which differs behind a pooler.
    direct: SocketAddr,
    options: Vec<String>,
    /// The user and group to run as. PostgreSQL refuses root.
    owner: Option<(u32, u32)>,
    database: Option<Child>,
    pooler: Option<Child>,
    folder: TempDir,
}

impl Server {
    /// Keeps every write when it is killed, without waiting for the disk.
    pub(crate) fn start(kind: Kind) -> Self {
        Self::prepare(kind).with(match kind {
            Kind::Redis => &["--appendonly", "yes", "--appendfsync", "no"],
            _ => &["-c", "fsync=off"],
        })
    }

    /// Syncs every write, as the manual advises.
    pub(crate) fn durable(kind: Kind) -> Self {
        Self::prepare(kind).with(match kind {
            Kind::Redis => &["--appendonly", "yes", "--appendfsync", "always"],
            _ => &[],
        })
    }

    /// Makes the folder, and starts nothing.
    pub(crate) fn prepare(kind: Kind) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let id = |flag| {
            output(Command::new("id").args([flag, "postgres"]))
                .parse()
                .unwrap()
        };
        let is_postgres = matches!(kind, Kind::Postgres | Kind::PgBouncer);
        let owner = (is_root && is_postgres).then(|| (id("-u"), id("-g")));
        chown(&folder, owner.map(|it| it.0), owner.map(|it| it.1)).unwrap();
        let direct = free_address();
        let address = if kind == Kind::PgBouncer {
            free_address()
        } else {
            direct
        };
        let (options, database, pooler) = (Vec::new(), None, None);
        let server = Self {
            kind,
            address,
            direct,
            options,
            owner,
            database,
            pooler,
            folder,
        };
        if is_postgres {
            fs::write(server.path("password"), PASSWORD).unwrap();
            let options =
                "-D data -U app -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
            output(
                server
                    .command(postgres_program("initdb"))
                    .args(options.split(' ')),
            );
        }
        server
    }

    /// Starts it, with more arguments for the database.
    pub(crate) fn with(mut self, options: &[&str]) -> Self {
        self.options = options.iter().map(ToString::to_string).collect();
        self.revive();
        if self.kind == Kind::PgBouncer {
            self.start_pooler();
        }
        self
    }

    pub(crate) fn url(&self) -> String {
        self.url_at(self.address)
    }

    pub(crate) fn url_at(&self, address: SocketAddr) -> String {
        match self.kind {
            Kind::Memory => "memory:".into(),
            Kind::Sqlite => format!("sqlite:{}", self.path("store.db").display()),
            Kind::Redis => format!("redis://:{PASSWORD}@{address}"),
            _ => format!("postgres://app:{PASSWORD}@{address}/postgres"),
        }
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// Runs in the server's folder, as its user.
    pub(crate) fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        command.current_dir(&self.folder).stdin(Stdio::null());
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }

    /// The server's own client, ready for one SQL statement or the words of one Redis command.
    pub(crate) fn client(&self) -> Command {
        let (host, port) = (self.direct.ip().to_string(), self.direct.port().to_string());
        if self.kind == Kind::Redis {
            let mut client = self.command("redis-cli");
            client
                .args(["-h", &host, "-p", &port])
                .env("REDISCLI_AUTH", PASSWORD);
            return client;
        }
        let mut client = self.command(postgres_program("psql"));
        client.args([&self.url_at(self.direct), "-XAtc"]);
        client
    }

    /// Ends the database without letting it save anything.
    pub(crate) fn crash(&mut self) {
        // PostgreSQL's other processes would outlive a KILL.
        let is_redis = self.kind == Kind::Redis;
        self.end_with(if is_redis { "KILL" } else { "QUIT" });
    }

    /// Signals the database, and waits for its end.
    pub(crate) fn end_with(&mut self, signal: &str) {
        if let Some(mut database) = self.database.take() {
            let kill = format!("kill -s {signal} {}", database.id());
            _ = Command::new("sh").args(["-c", &kill]).status();
            _ = database.wait();
        }
    }

    pub(crate) fn revive(&mut self) {
        let (host, port) = (self.direct.ip().to_string(), self.direct.port().to_string());
        let (mut command, ready) = match self.kind {
            Kind::Memory | Kind::Sqlite => return,
            Kind::Redis => {
                let mut command = self.command("redis-server");
                command.args(["--bind", &host, "--port", &port, "--save", ""]);
                command.args(["--requirepass", PASSWORD]);
                (command, "Ready to accept connections")
            }
            _ => {
                let mut command = self.command(postgres_program("postgres"));
                command.args(["-D", "data", "-h", &host, "-p", &port, "-k", ""]);
                // A standby goes on with "read-only connections".
                (command, "ready to accept")
            }
        };
        self.database = Some(self.spawn(command.args(&self.options), "database.log"));
        self.wait("database.log", |log| log.contains(ready));
    }

    fn start_pooler(&mut self) {
        let (from, to) = (self.address, self.direct);
        // Round robin, and a reset after each transaction, so that anything left on a session is lost.
        let settings = format!(
            "[databases]\npostgres = host={} port={}\n[pgbouncer]\nlisten_addr = {}\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n\
             server_round_robin = 1\nserver_reset_query_always = 1\nserver_login_retry = 1\n",
            to.ip(),
            to.port(),
            from.ip(),
            from.port(),
        );
        fs::write(self.path("pooler.ini"), settings).unwrap();
        fs::write(self.path("users"), format!("\"app\" \"{PASSWORD}\"\n")).unwrap();
        let mut command = self.command("/usr/sbin/pgbouncer");
        self.pooler = Some(self.spawn(command.arg("pooler.ini"), "pooler.log"));
        self.wait("pooler.log", |_| TcpStream::connect(from).is_ok());
    }

    fn spawn(&self, command: &mut Command, log: &str) -> Child {
        let log = File::create(self.path(log)).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        (command.spawn()).unwrap_or_else(|error| panic!("{command:?}: {error}"))
    }

    fn wait(&self, log: &str, is_ready: impl Fn(&str) -> bool) {
        let began = Instant::now();
        loop {
            let text = fs::read_to_string(self.path(log)).unwrap_or_default();
            if is_ready(&text) {
                return;
            }
            assert!(
                began.elapsed().as_secs() < 60,
                "the server did not start:\n{text}"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(pooler) = &mut self.pooler {
            _ = pooler.kill();
            _ = pooler.wait();
        }
        self.crash();
    }
}

/// All of 127/8 is loopback. With a host number to itself, a server that restarts finds its port
/// free, and its clients can reach no other.
pub(crate) fn free_address() -> SocketAddr {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let serial = NEXT.fetch_add(1, Ordering::Relaxed) % 254 + 1;
    let host = Ipv4Addr::from(127 << 24 | (std::process::id() % 0xFE00 + 0x100) << 8 | serial);
    TcpListener::bind((host, 0)).unwrap().local_addr().unwrap()
}

#[track_caller]
pub(crate) fn output(command: &mut Command) -> String {
    let done = (command.output()).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "{command:?}: {errors}");
    String::from_utf8_lossy(&done.stdout).trim().to_owned()
}

fn postgres_program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("Debian's postgresql is installed");
    let programs = versions.map(|version| version.unwrap().path().join("bin").join(name));
    programs.filter(|program| program.exists()).max().unwrap()
}
