//! Whose turn it is. Of the calls in a line, one has `turn = 2`; those that wait have 1, and those
//! that have just arrived 0. So a claim never reads past calls that wait, however many they are.
//!
//! Turns only change under one lock, and an arrival stays one until a holder of the lock has seen it.
//! So a call that is committed while the one before it ends cannot be overlooked.

use super::link::Database;
use super::{ARRIVALS, CALLS};
use crate::store::sql::{Column, Sql, Step};

/// The most arrivals that one statement takes in.
pub(super) const MOST_ARRIVALS: usize = 2000;

/// Comes first in a transaction that will call [`pass_turns`].
pub(super) fn lock(database: &Database, sql: &mut Sql<'_>) {
    if !sql.is_sqlite() {
        // The first key is "asyl" in ASCII.
        let namespace = database.namespace(sql);
        sql.push(format!(
            "SELECT 1 FROM pg_advisory_xact_lock(1634957676, hashtext({namespace}))"
        ));
    }
}

/// Gives the turn to the first call of each line that has no holder, among the lines that calls have
/// `left` or have arrived in. That call goes to the back of its queue. Each row that it changes gives
/// its function if it has the turn now.
pub(super) fn pass_turns<'a>(database: &Database, sql: &mut Sql<'a>, left: &[&'a str]) -> Step {
    let (calls, namespace, now) = (sql.table(CALLS), database.namespace(sql), sql.now());
    let given = sql.given([("line", Column::texts(left, |it| *it))]);
    let changed = sql.among_those("SELECT id FROM arrived UNION ALL SELECT id FROM heads");
    sql.push(format!(
        "WITH arrived AS MATERIALIZED (
             SELECT id, line FROM {calls} WHERE namespace = {namespace} AND {ARRIVALS} LIMIT {MOST_ARRIVALS}
         ), heads AS MATERIALIZED (
             SELECT (
                 SELECT id FROM {calls} WHERE namespace = {namespace} AND line = touched.line
                 ORDER BY turn DESC, id LIMIT 1
             ) AS id
             FROM (SELECT line FROM arrived UNION SELECT line FROM {given}) AS touched
         )
         UPDATE {calls} SET
             turn = CASE WHEN id IN (SELECT id FROM heads) THEN 2 ELSE 1 END,
             run_at = CASE WHEN run_at > {now} THEN run_at ELSE {now} END
         WHERE id {changed} AND turn < 2
         RETURNING CASE WHEN turn = 2 THEN function END"
    ))
}
