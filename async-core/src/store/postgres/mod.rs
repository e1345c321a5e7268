//! PostgreSQL. `jobs` has the rows and their queries, and `migrations` their table; the
//! other files only connect.

mod connection;
mod host;
mod jobs;
mod migrations;
mod settings;
mod tls;
mod url;

pub(super) use self::jobs::Postgres;
