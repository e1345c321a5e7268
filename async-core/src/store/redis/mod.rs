//! Redis and Valkey. `jobs` has the rows and their script, and `instance` asks whether they may have
//! lost writes; the other files only connect.

mod connection;
mod instance;
mod jobs;

pub(super) use self::jobs::Redis;
