//! The numbered steps that make and change the tables.
//!
//! The catalog says which have been taken, so a role needs no rights on a table of versions, and
//! an owner can run the files by hand. A step is never edited once released.

use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::connection::Connection;
use crate::store::Fault;
use crate::task::causes;

pub(super) struct Step {
    sql: &'static str,
    /// A table and a column that the step leaves behind.
    makes: (&'static str, &'static str),
}

pub(super) const JOBS: &[Step] = &[
    Step {
        sql: include_str!("0001_jobs.sql"),
        makes: ("async_core_jobs", "job"),
    },
    Step {
        sql: include_str!("0002_schedules_and_attempts.sql"),
        makes: ("async_core_jobs", "described_run"),
    },
    Step {
        sql: include_str!("0003_pauses_and_history.sql"),
        makes: ("async_core_jobs", "history"),
    },
];

#[cfg(feature = "durable")]
pub(super) const CALLS: &[Step] = &[Step {
    sql: include_str!("0101_calls.sql"),
    makes: ("async_core_durable", "format"),
}];

/// `IF NOT EXISTS` alone fails when two run it at once, hence the lock, whose key is "asyncore" in
/// ASCII. While a step waits for a table, say behind a backup, every renewal waits behind the step,
/// hence the limit. Both end with the transaction.
const PRELUDE: &str = "SELECT pg_advisory_xact_lock(7022089629570265701); \
    SELECT set_config('lock_timeout', '250ms', true);";

/// Takes the steps that are missing, all or none. A role that only uses the tables needs `rights`.
pub(super) async fn apply(
    connection: &Connection,
    steps: &[Step],
    rights: &str,
) -> Result<(), Fault> {
    let exists = "SELECT FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2";
    let (mut sql, mut guarded) = (String::new(), String::new());
    for step in steps {
        let (table, column) = &step.makes;
        let parameters = [(table as _, Type::TEXT), (column as _, Type::TEXT)];
        if connection.query(exists, &parameters).await?.is_empty() {
            sql += step.sql;
            // Another process may take the step while this one waits for the lock.
            guarded += &format!(
                "DO $step$ BEGIN IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('{table}') \
                 AND attname = '{column}') THEN {} END IF; END $step$;",
                step.sql
            );
        }
    }
    if sql.is_empty() {
        return Ok(());
    }
    let done = connection
        .batch_execute(&format!("{PRELUDE} {guarded}"))
        .await;
    done.map_err(|error| {
        let code = error.downcast_ref().and_then(tokio_postgres::Error::code);
        if code != Some(&SqlState::INSUFFICIENT_PRIVILEGE) {
            return error;
        }
        let reason = causes::text(&*error);
        let sql = Vec::from_iter(sql.split_whitespace()).join(" ");
        Fault::from(format!(
            "this role may not make or change the tables ({reason}); it needs only {rights} on \
             them, once their owner has run: {sql}"
        ))
    })
}
