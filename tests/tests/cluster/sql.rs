//! A test's own way into a SQL store. The durable calls' tests use this file too.

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Row, SqliteConnection};
use tests::{PATIENCE, Process, eventually};

use crate::servers::{Kind, Server, output};

/// Gives the first column of the first row, as text.
#[track_caller]
pub(crate) fn run(server: &Server, statement: &str) -> String {
    if server.kind != Kind::Sqlite {
        return output(server.client().arg(statement));
    }
    File::open(server).run(statement)
}

/// A connection to a SQLite store, so that the default tests need no `sqlite3`.
struct File(Option<SqliteConnection>);

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(future)
}

impl File {
    fn open(server: &Server) -> Self {
        let options: SqliteConnectOptions = server.url().parse().unwrap();
        let options = options.create_if_missing(true).busy_timeout(PATIENCE);
        Self(Some(block_on(options.connect()).unwrap()))
    }

    #[track_caller]
    fn run(&mut self, statement: &str) -> String {
        let sql = sqlx::raw_sql(AssertSqlSafe(statement));
        let rows = block_on(sql.fetch_all(self.0.as_mut().unwrap())).expect(statement);
        let text = rows
            .first()
            .map(|row| row.get_unchecked::<Option<String>, _>(0));
        text.flatten().unwrap_or_default()
    }
}

impl Drop for File {
    fn drop(&mut self) {
        _ = block_on(self.0.take().unwrap().close());
    }
}

/// SQLite's write lock, held until this is dropped.
pub(crate) struct Lock(#[expect(dead_code, reason = "closing it lets go")] File);

impl Lock {
    pub(crate) fn take(server: &Server) -> Self {
        let mut file = File::open(server);
        file.run("BEGIN IMMEDIATE");
        Self(file)
    }
}

/// Stops a process, at a moment when it does not hold SQLite's lock, which nobody could take from it.
pub(crate) fn freeze(server: &Server, process: &mut Process) {
    let _lock = (server.kind == Kind::Sqlite).then(|| Lock::take(server));
    process.signal("STOP");
    let stat = format!("/proc/{}/stat", process.child().id());
    eventually("it stops", || {
        std::fs::read_to_string(&stat).unwrap().contains(") T ")
    });
}
