//! A connection to PostgreSQL's primary. Each request is a transaction of its own, and nothing is
//! kept on the session, so a pooler may give each to another backend.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join3;
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::host::Session;
use super::settings::Settings;
use crate::store::Fault;
use crate::store::race::first_success;
use crate::task::causes;

const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// Overrides the session defaults that would fail a sound request, or lose one that has succeeded.
/// The caller has a time limit of its own. The server's is for a client that freezes before its
/// `COMMIT` has gone out, and would keep its locks.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL statement_timeout = 0; \
    SET LOCAL lock_timeout = 0; \
    SET LOCAL idle_in_transaction_session_timeout = '5s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

struct Database {
    settings: Settings,
    begin: String,
    /// The place of the host to try first.
    first: AtomicUsize,
}

/// Connects when it is first asked, and again after a connection was not put back.
pub(super) struct Connector {
    database: Arc<Database>,
    idle: Option<Connection>,
}

impl Connector {
    /// It connects to nothing, and no error quotes the url.
    pub(super) fn new(url: &str) -> Result<Self, String> {
        let defaults = std::env::home_dir().map(|home| home.join(".postgresql"));
        let settings =
            Settings::new(url, defaults.as_deref()).map_err(|error| error.to_string())?;
        let begin = match &settings.schema {
            Some(schema) => format!("{BEGIN}; SET LOCAL search_path = {schema}"),
            None => BEGIN.into(),
        };
        let first = AtomicUsize::new(0);
        let database = Arc::new(Database {
            settings,
            begin,
            first,
        });
        Ok(Self {
            database,
            idle: None,
        })
    }

    pub(super) async fn take(&mut self) -> Result<Connection, Fault> {
        if let Some(connection) = self.idle.take().filter(|it| !it.session.client.is_closed()) {
            return Ok(connection);
        }
        let database = &self.database;
        let Settings { hosts, tls, schema } = &database.settings;
        let first = database.first.load(Relaxed);
        let attempt = async |turn: usize| {
            let place = (first + turn) % hosts.len();
            let host = &hosts[place];
            let session = host.connect(tls).await;
            Ok(Connection {
                session: session.map_err(|error| format!("{host}: {error}"))?,
                database: Arc::clone(database),
                place,
                is_new: true,
                is_busy: false,
            })
        };
        let mut connection = first_success((0..hosts.len()).map(attempt)).await?;
        if let Some(schema) = schema {
            connection.make_schema(schema).await?;
        }
        Ok(connection)
    }

    /// Only for a connection whose requests have succeeded.
    pub(super) fn put_back(&mut self, mut connection: Connection) {
        connection.is_new = false;
        self.idle = Some(connection);
    }
}

pub(super) struct Connection {
    session: Session,
    database: Arc<Database>,
    /// Its host's.
    place: usize,
    is_new: bool,
    is_busy: bool,
}

impl Connection {
    /// Whether it has never been put back.
    pub(super) fn is_new(&self) -> bool {
        self.is_new
    }

    pub(super) async fn query(
        &mut self,
        statement: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Row>, Fault> {
        self.is_busy = true;
        let rows = self
            .transact(self.session.client.query_typed(statement, parameters))
            .await;
        self.is_busy = false;
        rows
    }

    pub(super) async fn query_one(
        &mut self,
        statement: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Row, Fault> {
        let mut rows = self.query(statement, parameters).await?;
        Ok(rows.pop().ok_or("the reply is empty")?)
    }

    /// The statements share one transaction, and must not begin or end one themselves.
    pub(super) async fn batch_execute(&mut self, statements: &str) -> Result<(), Fault> {
        self.is_busy = true;
        let done = self
            .transact(self.session.client.batch_execute(statements))
            .await;
        self.is_busy = false;
        done
    }

    /// One round trip: the client sends each part when it is first polled, which is in order. After
    /// an error, `COMMIT` rolls back.
    async fn transact<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Fault> {
        let [begin, commit] =
            [&*self.database.begin, "COMMIT"].map(|sql| self.session.client.batch_execute(sql));
        let (begun, reply, committed) = join3(begin, request, commit).await;
        let reply = begun.and(reply)?;
        committed?;
        Ok(reply)
    }

    async fn make_schema(&mut self, schema: &str) -> Result<(), Fault> {
        // Asked first, because a role may use a schema that it has no right to make.
        if self
            .query_one("SELECT current_schema() IS NULL", &[])
            .await?
            .try_get(0)?
        {
            // `IF NOT EXISTS` alone fails when two run it at once. The key is "asyncsch" in ASCII.
            let create = format!(
                "SELECT pg_advisory_xact_lock(7022089759022605160); CREATE SCHEMA IF NOT EXISTS {schema}"
            );
            self.batch_execute(&create).await.map_err(|error| {
                format!(
                    "schema {schema} is missing or not granted, and cannot be made: {}",
                    causes::text(&*error)
                )
            })?;
        }
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.is_busy {
            return;
        }
        // A host may go on accepting connections, and yet answer no request.
        self.database.first.store(self.place + 1, Relaxed);
        // A backend that waits for a lock does not notice that its client has gone, so each retry
        // would take up one more of the server's connections.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let token = self.session.client.cancel_token();
            let tls = self.database.settings.tls.connector.clone();
            runtime.spawn(async move {
                _ = tokio::time::timeout(CANCEL_TIMEOUT, token.cancel_query(tls)).await;
            });
        }
    }
}
