//! The database that a url names, and one connection to it, which is opened when it is needed.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sqlx::SqliteConnection;

use crate::store::Fault;
#[cfg(feature = "postgres")]
use crate::store::postgres;
use crate::store::sql::{Dialect, Listener, Results, Row, Sql};
use crate::store::sqlite::{self, Sqlite};
use crate::time::Timer;

const FORMAT: i64 = 1;

pub(crate) struct Database {
    kind: Kind,
    namespace: String,
    /// What the first connection found.
    pub(super) found: OnceLock<(Dialect, String)>,
}

enum Kind {
    Sqlite(Arc<Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(Arc<postgres::Database>),
}

impl Database {
    /// It connects to nothing, and no error quotes the url.
    pub(crate) fn open(url: &str, namespace: &str) -> Result<Self, Fault> {
        let kind = match url.split_once(':').map_or("", |(scheme, _)| scheme) {
            "sqlite" => Kind::Sqlite(Arc::new(Sqlite::file(url, sqlite::CALLS)?)),
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => Kind::Postgres(postgres::Database::new(url)?),
            #[cfg(not(feature = "postgres"))]
            "postgres" | "postgresql" => return Err(crate::store::lacks_feature("postgres")),
            _ => {
                return Err(
                    "it must begin with sqlite: or postgres://, as in \"sqlite:calls.db\"".into(),
                );
            }
        };
        Ok(Self::new(kind, namespace))
    }

    pub(crate) fn in_memory() -> Self {
        Self::new(
            Kind::Sqlite(Arc::new(Sqlite::in_memory(sqlite::CALLS))),
            "default",
        )
    }

    fn new(kind: Kind, namespace: &str) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            found: OnceLock::new(),
        }
    }

    /// Whether one writer shuts out all others, the application's own included.
    pub(crate) fn is_embedded(&self) -> bool {
        matches!(self.kind, Kind::Sqlite(_))
    }

    /// Whether waiting cannot help.
    pub(crate) fn is_unusable(fault: &Fault) -> bool {
        Sqlite::is_unusable(fault)
    }

    pub(crate) fn has_connected(&self) -> bool {
        self.found.get().is_some()
    }

    pub(super) fn namespace(&self, sql: &mut Sql<'_>) -> String {
        sql.text(self.namespace.clone())
    }
}

/// Tells this database from every other, and from a copy of it beside it.
pub(super) fn identity(sql: &Sql<'_>) -> String {
    let place = match sql.is_sqlite() {
        true => "(SELECT file FROM pragma_database_list WHERE name = 'main')",
        false => "current_database()",
    };
    format!(
        "(SELECT id || {place} FROM {})",
        sql.table("async_core_durable")
    )
}

enum Session {
    Sqlite(Arc<Sqlite>, Option<SqliteConnection>),
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Client>),
}

/// If a request fails or is dropped, its writes may have been made or not, and the next request has a
/// new connection.
pub(crate) struct Link {
    pub(super) database: Arc<Database>,
    timer: Arc<Timer>,
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    options: (Duration, Option<Listener>),
    session: Option<Session>,
}

impl Link {
    /// A server must answer within `limit`. It tells `listener` of new calls, if it can.
    pub(crate) fn new(
        database: &Arc<Database>,
        timer: &Arc<Timer>,
        limit: Duration,
        listener: Option<Listener>,
    ) -> Self {
        Self {
            database: Arc::clone(database),
            timer: Arc::clone(timer),
            options: (limit, listener),
            session: None,
        }
    }

    /// Connects, and makes the tables, unless that has been done.
    pub(crate) async fn sql<'a>(&mut self) -> Result<Sql<'a>, Fault> {
        if let Some(dialect) = self.dialect() {
            return Ok(Sql::new(dialect));
        }
        self.session = Some(match &self.database.kind {
            Kind::Sqlite(sqlite) => Session::Sqlite(Arc::clone(sqlite), None),
            #[cfg(feature = "postgres")]
            Kind::Postgres(database) => {
                let (limit, listener) = &self.options;
                let client = postgres::Client::connect(database, listener.as_ref(), *limit);
                Session::Postgres(Box::new(client.await?))
            }
        });
        let dialect = self.dialect().ok_or("the connection has closed")?;
        let mut sql = Sql::new(dialect.clone());
        let (identity, about) = (identity(&sql), sql.table("async_core_durable"));
        sql.push(format!("SELECT format, {identity} FROM {about}"));
        let mut row = self.read(sql).await?.next().unwrap_or(Row::new(Vec::new()));
        let format = row.int();
        if format != FORMAT {
            self.session = None;
            return Err(Fault::from(format!(
                "its tables have durable format {format}, and this build knows only format {FORMAT}; upgrade async-core"
            )));
        }
        self.database
            .found
            .get_or_init(|| (dialect.clone(), row.text()));
        Ok(Sql::new(dialect))
    }

    fn dialect(&self) -> Option<Dialect> {
        match self.session.as_ref()? {
            Session::Sqlite(..) => Some(Dialect::Sqlite(Arc::clone(&self.timer))),
            #[cfg(feature = "postgres")]
            Session::Postgres(client) => client.is_open().then(|| client.dialect.clone()),
        }
    }

    /// Runs one query, which sees one moment.
    pub(super) async fn read(&mut self, sql: Sql<'_>) -> Result<std::vec::IntoIter<Row>, Fault> {
        let mut session = self.session.take().ok_or("the connection has closed")?;
        let rows = match &mut session {
            Session::Sqlite(sqlite, reader) => sqlite.read(reader, &sql.statements[0]).await?,
            #[cfg(feature = "postgres")]
            Session::Postgres(client) => client.read(&sql.statements[0]).await?,
        };
        self.session = Some(session);
        Ok(rows.into_iter())
    }

    /// As [`write`](Self::write), for statements that search no table and see to `synchronous_commit`.
    pub(super) async fn append(&mut self, sql: Sql<'_>) -> Result<Results, Fault> {
        match &self.session {
            #[cfg(feature = "postgres")]
            Some(Session::Postgres(client))
                if client.has_sound_defaults && sql.statements.len() == 1 =>
            {
                Ok(Results(vec![self.read(sql).await?.collect()]))
            }
            _ => self.write(sql).await,
        }
    }

    /// Runs the statements in one transaction. Each sees what others had committed when it began.
    pub(super) async fn write(&mut self, sql: Sql<'_>) -> Result<Results, Fault> {
        let mut session = self.session.take().ok_or("the connection has closed")?;
        let results = match &mut session {
            Session::Sqlite(sqlite, _) => sqlite.write(&sql.statements).await?,
            #[cfg(feature = "postgres")]
            Session::Postgres(client) => client.write(&sql.statements).await?,
        };
        self.session = Some(session);
        Ok(Results(results))
    }
}
