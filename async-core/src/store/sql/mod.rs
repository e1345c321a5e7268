//! What PostgreSQL and SQLite have in common: statements that run together in a transaction.
//! The queries of durable calls are written once, on this.

mod row;
mod statement;

pub(in crate::store) use self::row::{Results, Row, Value};
pub(in crate::store) use self::statement::{Column, Step};
pub(crate) use self::statement::{Dialect, Parameter, Sql, Statement};

use std::sync::Arc;

/// Hears the name of a function that may have new calls.
pub(crate) type Listener = Arc<dyn Fn(&str) + Send + Sync>;

/// A statement has given up waiting for another transaction.
#[derive(Debug)]
pub(crate) struct Locked;

impl std::fmt::Display for Locked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a transaction that is still open has written its key, or has locked the table")
    }
}

impl std::error::Error for Locked {}
