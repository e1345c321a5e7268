//! A connection to PostgreSQL's primary. Each request is a transaction of its own, and nothing is
//! kept on the session, so a pooler may give each to another backend.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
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

pub(in crate::store) struct Database {
    settings: Settings,
    begin: String,
    /// The place of the host to try first.
    first: AtomicUsize,
}

impl Database {
    /// It connects to nothing, and no error quotes the url.
    pub(in crate::store) fn new(url: &str) -> Result<Arc<Self>, Fault> {
        let defaults = std::env::home_dir().map(|home| home.join(".postgresql"));
        let settings = Settings::new(url, defaults.as_deref())?;
        let begin = match &settings.schema {
            Some(schema) => format!("{BEGIN}; SET LOCAL search_path = {schema}"),
            None => BEGIN.into(),
        };
        Ok(Arc::new(Self {
            settings,
            begin,
            first: AtomicUsize::new(0),
        }))
    }

    pub(super) async fn connect(self: &Arc<Self>) -> Result<Connection, Fault> {
        let Settings {
            hosts, tls, schema, ..
        } = &self.settings;
        let first = self.first.load(Relaxed);
        let attempt = async |turn: usize| {
            let place = (first + turn) % hosts.len();
            let host = &hosts[place];
            let session = host.connect(tls).await;
            Ok(Connection {
                session: session.map_err(|error| format!("{host}: {error}"))?,
                database: Arc::clone(self),
                place,
                is_busy: AtomicBool::new(false),
            })
        };
        let connection = first_success((0..hosts.len()).map(attempt)).await?;
        if let Some(schema) = schema {
            connection.make_schema(schema).await?;
        }
        Ok(connection)
    }
}

pub(super) struct Connection {
    session: Session,
    database: Arc<Database>,
    /// Its host's.
    place: usize,
    /// Still set after a request that was given up.
    is_busy: AtomicBool,
}

impl Connection {
    pub(super) fn is_open(&self) -> bool {
        !self.session.client.is_closed()
    }

    pub(super) async fn query(
        &self,
        sql: &str,
        values: &Parameters<'_>,
    ) -> Result<Vec<Row>, Fault> {
        let request = self.session.client.query_typed(sql, values);
        self.transact(request).await
    }

    pub(super) async fn query_one(&self, sql: &str, values: &Parameters<'_>) -> Result<Row, Fault> {
        let mut rows = self.query(sql, values).await?;
        Ok(rows.pop().ok_or("the reply is empty")?)
    }

    /// The statements share one transaction, and must not begin or end one themselves.
    pub(super) async fn batch_execute(&self, sql: &str) -> Result<(), Fault> {
        self.transact(self.session.client.batch_execute(sql)).await
    }

    async fn transact<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Fault> {
        self.transact_after("", request).await
    }

    /// One round trip: the client sends each part when it is first polled, which is in order. After
    /// an error, `COMMIT` rolls back. `settings` are statements for this transaction alone.
    pub(super) async fn transact_after<T>(
        &self,
        settings: &str,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Fault> {
        let begin = format!("{}; {settings}", self.database.begin);
        let [begin, commit] = [&*begin, "COMMIT"].map(|sql| self.client().batch_execute(sql));
        self.request(async {
            let (begun, reply, committed) = join3(begin, request, commit).await;
            let reply = begun.and(reply)?;
            committed.map(|()| reply)
        })
        .await
    }

    pub(super) async fn request<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Fault> {
        self.is_busy.store(true, Relaxed);
        let reply = request.await;
        self.is_busy.store(false, Relaxed);
        Ok(reply?)
    }

    pub(super) fn client(&self) -> &tokio_postgres::Client {
        &self.session.client
    }

    /// Gives `hear` the payload of each notification on `channel`. A pooler would lose them, and give
    /// the backend that listens to its other clients, so behind one this does nothing.
    #[cfg(feature = "durable")]
    pub(super) async fn listen(&self, channel: &str, hear: super::host::Hear) -> Result<(), Fault> {
        if !self.database.settings.is_pooled && self.session.hear.set(hear).is_ok() {
            self.batch_execute(&format!("LISTEN {channel}")).await?;
        }
        Ok(())
    }

    async fn make_schema(&self, schema: &str) -> Result<(), Fault> {
        // Asked first, because a role may use a schema that it has no right to make.
        let is_missing = self.query_one("SELECT current_schema() IS NULL", &[]);
        if is_missing.await?.try_get(0)? {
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
        if !*self.is_busy.get_mut() {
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
