//! PostgreSQL. `jobs` has the rows and their queries; the other files only connect.

mod connection;
mod host;
mod jobs;
mod settings;
mod tls;
mod url;

pub(super) use self::jobs::Postgres;
