//! Asks after single calls, cancels them, and forgets those that ended long ago.

use std::time::Duration;

use super::link::Link;
use super::record::{Errors, Progress, micros, outcome, progress};
use super::{CALLS, ENDED, READY, lines};
use crate::store::Fault;
use crate::store::sql::Column;
use crate::task::Outcome;

/// A call that has a key.
#[derive(Debug)]
pub(crate) struct Found {
    pub(crate) id: i64,
    pub(crate) line: Option<String>,
    pub(crate) is_claimed: bool,
    /// Whether it only waits to be claimed.
    pub(crate) is_due: bool,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) attempts: u32,
    pub(crate) progress: Progress,
    pub(crate) errors: Errors,
}

/// The unfinished calls that have `key`, and then the latest that had it.
pub(crate) async fn find(link: &mut Link, key: &str) -> Result<Vec<Found>, Fault> {
    let mut sql = link.sql().await?;
    let (calls, ended, now) = (sql.table(CALLS), sql.table(ENDED), sql.now());
    let (namespace, key) = (link.database.namespace(&mut sql), sql.text(key));
    sql.push(format!(
        "SELECT id, line, claim IS NOT NULL, {READY} AND run_at <= {now}, NULL, attempts, done, total, errors
         FROM {calls} WHERE namespace = {namespace} AND key = {key}
         UNION ALL SELECT * FROM (
             SELECT id, line, false AS claimed, false AS due, outcome, attempts, done, total, errors
             FROM {ended} WHERE namespace = {namespace} AND key = {key} ORDER BY id DESC LIMIT 1
         ) AS latest"
    ));
    let mut found = Vec::from_iter(link.read(sql).await?.map(|mut row| Found {
        id: row.int(),
        line: row.optional_text(),
        is_claimed: row.flag(),
        is_due: row.flag(),
        outcome: outcome(&mut row),
        attempts: row.count(),
        progress: progress(&mut row),
        errors: Errors(row.optional_text()),
    }));
    found.sort_by_key(|it| (it.outcome.is_some(), it.id));
    Ok(found)
}

/// How a call ended.
#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) id: i64,
    pub(crate) outcome: Outcome,
    pub(crate) result: Option<String>,
    pub(crate) errors: Errors,
}

/// Those of the calls that have ended. One that has left no row succeeded.
pub(crate) async fn ended_among(link: &mut Link, ids: &[i64]) -> Result<Vec<Ended>, Fault> {
    let mut sql = link.sql().await?;
    let (calls, ended) = (sql.table(CALLS), sql.table(ENDED));
    let given = sql.given([("id", Column::ints(ids, |it| *it))]);
    sql.push(format!(
        "SELECT given.id, outcome, result, errors FROM {given} LEFT JOIN {ended} AS ended ON ended.id = given.id
         WHERE outcome IS NOT NULL OR (SELECT 1 FROM {calls} AS calls WHERE calls.id = given.id) IS NULL"
    ));
    let rows = link.read(sql).await?.map(|mut row| Ended {
        id: row.int(),
        outcome: outcome(&mut row).unwrap_or(Outcome::Succeeded),
        result: row.optional_text(),
        errors: Errors(row.optional_text()),
    });
    Ok(rows.collect())
}

/// Ends the calls, each given with its line, and says whether any was unfinished. One that is claimed
/// keeps its row, and so its turn, until its consumer has stopped it.
pub(crate) async fn cancel(
    link: &mut Link,
    these: &[(i64, Option<String>)],
) -> Result<bool, Fault> {
    let mut sql = link.sql().await?;
    let (calls, ended) = (sql.table(CALLS), sql.table(ENDED));
    let ids = || these.iter().map(|it| it.0);
    let left = Vec::from_iter(these.iter().filter_map(|it| it.1.as_deref()));
    if !left.is_empty() {
        lines::lock(&link.database, &mut sql);
    }
    let (now, among, locking) = (sql.now(), sql.among(ids()), sql.locking("FOR UPDATE"));
    let outcome = sql.text(Outcome::Cancelled.as_str());
    let cancelled = sql.push(format!(
        "INSERT INTO {ended} (id, namespace, function, key, part, ended_at, outcome, dead, attempts, done, total, errors)
         SELECT id, namespace, function, key, part, {now}, {outcome}, false,
             attempts + CASE WHEN claim IS NULL THEN 0 ELSE 1 END, done, total, errors
         FROM {calls} WHERE id {among} AND NOT cancelled {locking} RETURNING id"
    ));
    let among = sql.among(ids());
    sql.push(format!(
        "DELETE FROM {calls} WHERE id {among} AND lease_until IS NULL"
    ));
    let among = sql.among(ids());
    sql.push(format!(
        "UPDATE {calls} SET cancelled = true, key = NULL WHERE id {among}"
    ));
    if !left.is_empty() {
        lines::pass_turns(&link.database, &mut sql, &left);
    }
    Ok(link.write(sql).await?.of(cancelled).len() > 0)
}

/// Ends the backoff that follows a call's attempt with this number, unless it is over.
pub(crate) async fn hasten(link: &mut Link, id: i64, attempts: u32) -> Result<(), Fault> {
    let mut sql = link.sql().await?;
    let (calls, now) = (sql.table(CALLS), sql.now());
    let (id, attempts) = (sql.int(id), sql.int(attempts.into()));
    sql.push(format!(
        "UPDATE {calls} SET run_at = {now} WHERE id = {id} AND attempts = {attempts} AND run_at > {now}"
    ));
    link.write(sql).await.map(drop)
}

/// Forgets some calls that ended over `kept` ago, but no dead letter, and none of the last `keys` that
/// have a key. Says whether there may be more.
pub(crate) async fn prune(link: &mut Link, kept: Duration, keys: usize) -> Result<bool, Fault> {
    const MOST: usize = 2000;
    let mut sql = link.sql().await?;
    let ended = sql.table(ENDED);
    let steps = [false, true].map(|is_keyless| {
        let (namespace, now) = (link.database.namespace(&mut sql), sql.now());
        let these = format!(
            "FROM {ended} WHERE namespace = {namespace} AND NOT dead AND (key IS NULL) = {}",
            format_args!("({} = 1)", sql.int(is_keyless.into()))
        );
        let mut before = format!("ended_at < {now} - {}", micros(kept));
        if !is_keyless {
            before += &format!(
                " AND ended_at < (SELECT ended_at {these} ORDER BY ended_at DESC LIMIT 1 OFFSET {keys})"
            );
        }
        let old = sql.among_those(&format!(
            "SELECT id {these} AND {before} ORDER BY ended_at LIMIT {MOST} {}",
            sql.locking("FOR UPDATE SKIP LOCKED")
        ));
        sql.push(format!("DELETE FROM {ended} WHERE id {old} RETURNING 1"))
    });
    let mut results = link.write(sql).await?;
    Ok(steps.into_iter().any(|step| results.of(step).len() == MOST))
}
