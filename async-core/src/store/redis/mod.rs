//! Redis and Valkey. `jobs` has the rows and their script; the other files only connect.

mod connection;
mod jobs;

pub(super) use self::jobs::Redis;
