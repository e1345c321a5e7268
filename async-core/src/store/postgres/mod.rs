//! PostgreSQL. `jobs` has the cluster's rows and their queries, `statements` runs those of durable
//! calls, and `migrations` has the tables. The other files only connect.

mod connection;
mod host;
mod jobs;
mod migrations;
mod settings;
#[cfg(feature = "durable")]
mod statements;
mod tls;
mod url;

pub(super) use self::jobs::Postgres;
#[cfg(feature = "durable")]
pub(super) use self::{
    connection::Database,
    statements::{Client, query},
};
