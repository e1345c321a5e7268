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
