//! PostgreSQL. `jobs` has the rows and their queries; the other files only connect.

mod connection;
mod jobs;
mod tls;
mod url;

pub(super) use self::jobs::Postgres;
