//! What a consumer writes, in one transaction: acknowledgements, renewals and claims.
//!
//! Each claim puts a number of its own in its rows, and only who names that may change them. So a
//! result from a lost lease is refused.

use std::time::Duration;

use super::link::{Database, Link};
use super::record::{Errors, Micros, Progress, micros};
use super::{CALLS, ENDED, READY, lines};
use crate::store::Fault;
use crate::store::sql::{Column, Row, Sql, Step};
use crate::task::Outcome;

/// A claim gives back arguments up to this long. Its reply must fit a socket's buffer, or a client that
/// freezes would keep the transaction open.
const LONGEST_INLINE: usize = 256;

/// A place in a function's ready calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cursor {
    pub(crate) run_at: Micros,
    pub(crate) id: i64,
}

/// Which calls to claim, of those that are ready and due.
#[derive(Debug)]
pub(crate) enum Pick {
    First {
        function: &'static str,
        is_alone: bool,
        /// Spares the search the index entries of calls that have gone, which last until a vacuum.
        from: Cursor,
        most: usize,
    },
    These(Vec<i64>),
    /// The function's calls that have the turn in these lines.
    Turns(&'static str, Vec<String>),
}

#[derive(Debug, Default)]
pub(crate) struct Claimed {
    pub(crate) at: Cursor,
    /// The attempts that have failed.
    pub(crate) attempts: u32,
    pub(crate) crashes: u32,
    /// Since its first attempt began.
    pub(crate) spent: Duration,
    /// Its handle has resolved, and only the row is left.
    pub(crate) is_cancelled: bool,
    /// This and the rest are `None` until they have been [fetched](fetch).
    pub(crate) arguments: Option<String>,
    pub(crate) summary: Option<String>,
    pub(crate) has_key: bool,
    pub(crate) line: Option<String>,
    pub(crate) errors: Errors,
}

/// What has become of a call that was claimed.
#[derive(Debug)]
pub(crate) struct Ack {
    pub(crate) id: i64,
    pub(crate) claim: i64,
    pub(crate) line: Option<String>,
    pub(crate) attempts: u32,
    pub(crate) errors: Errors,
    pub(crate) progress: Progress,
    pub(crate) next: Next,
}

#[derive(Debug)]
pub(crate) enum Next {
    /// It is ready again, as it was.
    GiveBack,
    /// An attempt that `ran` this long has failed.
    Retry {
        after: Duration,
        ran: Duration,
    },
    /// It has ended, and nothing of it is kept.
    Forget,
    End(End),
}

#[derive(Debug)]
pub(crate) struct End {
    /// Anything but success makes a dead letter.
    pub(crate) outcome: Outcome,
    pub(crate) result: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub(crate) acks: Vec<Ack>,
    /// Ids with their claims, as in `progress`.
    pub(crate) renew: Vec<(i64, i64)>,
    pub(crate) progress: Vec<(i64, i64, (u64, u64))>,
    /// Makes calls whose leases have ended ready again: to run alone, if they have had this many crashes.
    pub(crate) recover: Option<u32>,
    pub(crate) has_arrivals: bool,
    pub(crate) picks: Vec<Pick>,
}

#[derive(Debug)]
pub(crate) struct Exchanged {
    /// The calls that are still ours, and whether each has been cancelled.
    pub(crate) renewed: Vec<(i64, bool)>,
    /// The functions that have calls which became ready.
    pub(crate) ready: Vec<String>,
    pub(crate) has_arrivals: bool,
    /// For each pick, oldest first.
    pub(crate) claimed: Vec<Vec<Claimed>>,
}

/// `claim` is the number for the calls that it picks.
pub(crate) async fn exchange(
    link: &mut Link,
    batch: &Batch,
    claim: i64,
    lease: Duration,
) -> Result<Exchanged, Fault> {
    let mut sql = link.sql().await?;
    let database = &link.database;
    let left = Vec::from_iter(batch.acks.iter().filter_map(|ack| ack.line.as_deref()));
    let has_lines = batch.has_arrivals || !left.is_empty();
    if has_lines {
        lines::lock(database, &mut sql);
    }
    acknowledge(&mut sql, &batch.acks);
    note_progress(&mut sql, &batch.progress);
    let renewed = (!batch.renew.is_empty()).then(|| renew(&mut sql, &batch.renew, lease));
    if let Some(alone_after) = batch.recover {
        recover(database, &mut sql, alone_after);
    }
    let passed = has_lines.then(|| lines::pass_turns(database, &mut sql, &left));
    let picks = (batch.picks.iter()).map(|it| pick(database, &mut sql, it, claim, lease));
    let picks = Vec::from_iter(picks);

    let mut results = link.write(sql).await?;
    let passed = results.of(passed);
    Ok(Exchanged {
        has_arrivals: passed.len() >= lines::MOST_ARRIVALS,
        ready: passed.filter_map(|mut row| row.optional_text()).collect(),
        renewed: results.of(renewed).map(id_and_cancelled).collect(),
        claimed: picks
            .into_iter()
            .map(|step| claimed(results.of(step)))
            .collect(),
    })
}

/// The condition for rows that are still ours. A call is held under one claim at a time.
fn still_ours(sql: &mut Sql<'_>, held: impl Iterator<Item = (i64, i64)>) -> String {
    let (ids, mut claims): (Vec<_>, Vec<_>) = held.unzip();
    claims.sort_unstable();
    claims.dedup();
    format!("id {} AND claim {}", sql.among(ids), sql.among(claims))
}

fn acknowledge<'a>(sql: &mut Sql<'a>, acks: &'a [Ack]) {
    let calls = sql.table(CALLS);
    let again = Vec::from_iter(acks.iter().filter_map(|ack| match ack.next {
        Next::GiveBack => Some((ack, None)),
        Next::Retry { after, ran } => Some((ack, Some((after, ran)))),
        _ => None,
    }));
    if !again.is_empty() {
        let now = sql.now();
        let given = sql.given([
            ("id", Column::ints(&again, |it| it.0.id)),
            ("claim", Column::ints(&again, |it| it.0.claim)),
            (
                "attempts",
                Column::ints(&again, |it| i64::from(it.0.attempts)),
            ),
            (
                "errors",
                Column::texts(&again, |it| it.0.errors.0.as_deref()),
            ),
            ("line", Column::texts(&again, |it| it.0.line.as_deref())),
            (
                "pause",
                Column::ints(&again, |it| it.1.map(|it| micros(it.0))),
            ),
            (
                "ran",
                Column::ints(&again, |it| it.1.map(|it| micros(it.1))),
            ),
        ]);
        // A failed attempt has shown that the call does not kill its process. A cancelled call is deleted
        // below, unless its line was never fetched: then the next claim passes its turn on.
        sql.push(format!(
            "UPDATE {calls} AS calls SET claim = NULL, lease_until = NULL, done = NULL, total = NULL,
                 attempts = given.attempts, errors = coalesce(given.errors, calls.errors),
                 run_at = coalesce({now} + pause, run_at), started_at = coalesce(started_at, {now} - ran),
                 crashes = CASE WHEN pause IS NULL THEN crashes ELSE 0 END, alone = alone AND pause IS NULL
             FROM {given} WHERE calls.id = given.id AND calls.claim = given.claim
                 AND (NOT cancelled OR given.line IS NULL AND calls.line IS NOT NULL)"
        ));
    }
    let kept = Vec::from_iter(acks.iter().filter_map(|ack| match &ack.next {
        Next::End(end) => Some((ack, end)),
        _ => None,
    }));
    if !kept.is_empty() {
        let (ended, now) = (sql.table(ENDED), sql.now());
        let locking = sql.locking("FOR UPDATE OF calls");
        let given = sql.given([
            ("id", Column::ints(&kept, |it| it.0.id)),
            ("claim", Column::ints(&kept, |it| it.0.claim)),
            (
                "attempts",
                Column::ints(&kept, |it| i64::from(it.0.attempts)),
            ),
            (
                "errors",
                Column::texts(&kept, |it| it.0.errors.0.as_deref()),
            ),
            (
                "done",
                Column::ints(&kept, |it| it.0.progress.map(|it| it.0 as i64)),
            ),
            (
                "total",
                Column::ints(&kept, |it| it.0.progress.map(|it| it.1 as i64)),
            ),
            ("outcome", Column::texts(&kept, |it| it.1.outcome.as_str())),
            (
                "dead",
                Column::ints(&kept, |it| i64::from(it.1.outcome != Outcome::Succeeded)),
            ),
            ("result", Column::texts(&kept, |it| it.1.result.as_deref())),
        ]);
        sql.push(format!(
            "INSERT INTO {ended} (id, namespace, function, arguments, summary, key, part, line, ended_at,
                 outcome, dead, result, attempts, done, total, errors)
             SELECT calls.id, namespace, function, CASE WHEN dead = 1 THEN arguments END, summary, key, part,
                 line, {now}, outcome, dead = 1, result, given.attempts, given.done, given.total, given.errors
             FROM {given} CROSS JOIN {calls} AS calls
             WHERE calls.id = given.id AND calls.claim = given.claim AND NOT cancelled {locking}"
        ));
    }
    if !acks.is_empty() {
        let ours = still_ours(sql, acks.iter().map(|ack| (ack.id, ack.claim)));
        sql.push(format!("DELETE FROM {calls} WHERE {ours}"));
    }
}

fn note_progress(sql: &mut Sql<'_>, progress: &[(i64, i64, (u64, u64))]) {
    if progress.is_empty() {
        return;
    }
    let calls = sql.table(CALLS);
    let given = sql.given([
        ("id", Column::ints(progress, |it| it.0)),
        ("claim", Column::ints(progress, |it| it.1)),
        ("done", Column::ints(progress, |it| it.2.0 as i64)),
        ("total", Column::ints(progress, |it| it.2.1 as i64)),
    ]);
    sql.push(format!(
        "UPDATE {calls} AS calls SET done = given.done, total = given.total
         FROM {given} WHERE calls.id = given.id AND calls.claim = given.claim"
    ));
}

fn renew(sql: &mut Sql<'_>, held: &[(i64, i64)], lease: Duration) -> Step {
    let (calls, now, lease) = (sql.table(CALLS), sql.now(), sql.int(micros(lease)));
    let ours = still_ours(sql, held.iter().copied());
    sql.push(format!(
        "UPDATE {calls} SET lease_until = {now} + {lease} WHERE {ours} RETURNING id, cancelled"
    ))
}

/// As a renewal answers, without a write.
pub(crate) async fn standing(
    link: &mut Link,
    held: &[(i64, i64)],
) -> Result<Vec<(i64, bool)>, Fault> {
    let mut sql = link.sql().await?;
    let (calls, ours) = (sql.table(CALLS), still_ours(&mut sql, held.iter().copied()));
    sql.push(format!("SELECT id, cancelled FROM {calls} WHERE {ours}"));
    Ok(link.read(sql).await?.map(id_and_cancelled).collect())
}

fn id_and_cancelled(mut row: Row) -> (i64, bool) {
    (row.int(), row.flag())
}

fn recover(database: &Database, sql: &mut Sql<'_>, alone_after: u32) {
    let (calls, namespace, now) = (sql.table(CALLS), database.namespace(sql), sql.now());
    let expired = sql.among_those(&format!(
        "SELECT id FROM {calls} WHERE namespace = {namespace} AND lease_until <= {now}
         ORDER BY lease_until LIMIT 10000 {}",
        sql.locking("FOR UPDATE SKIP LOCKED")
    ));
    sql.push(format!(
        "UPDATE {calls} SET claim = NULL, lease_until = NULL, done = NULL, total = NULL,
             crashes = crashes + 1, alone = crashes + 1 >= {alone_after}
         WHERE id {expired}"
    ));
}

fn pick<'a>(
    database: &Database,
    sql: &mut Sql<'a>,
    pick: &'a Pick,
    claim: i64,
    lease: Duration,
) -> Step {
    let (calls, now) = (sql.table(CALLS), sql.now());
    let (condition, order) = match pick {
        &Pick::First {
            function,
            is_alone,
            from,
            most,
        } => {
            let (namespace, function) = (database.namespace(sql), sql.text(function));
            let (run_at, id, most) = (sql.int(from.run_at), sql.int(from.id), sql.int(most as i64));
            let condition = format!(
                "namespace = {namespace} AND function = {function} AND alone = {is_alone} AND {READY}
                 AND (run_at, id) >= ({run_at}, {id})"
            );
            (condition, format!("ORDER BY run_at, id LIMIT {most}"))
        }
        // These two are not spelt as `READY`, so that they are found by their lines and their ids.
        Pick::Turns(function, lines) => {
            let (namespace, function) = (database.namespace(sql), sql.text(*function));
            let given = sql.given([("line", Column::texts(lines, String::as_str))]);
            let among = sql.among_those(&format!("SELECT line FROM {given}"));
            let condition = format!(
                "namespace = {namespace} AND line {among} AND turn = 2 AND function = {function} AND lease_until IS NULL"
            );
            (condition, String::new())
        }
        Pick::These(ids) => {
            let among = sql.among(ids.iter().copied());
            let condition =
                format!("id {among} AND lease_until IS NULL AND (line IS NULL OR turn = 2)");
            (condition, String::new())
        }
    };
    let locking = sql.locking("FOR UPDATE SKIP LOCKED");
    // That spares PostgreSQL a search of the primary key for each row.
    let place = if sql.is_sqlite() { "id" } else { "ctid" };
    let picked = sql.among_those(&format!(
        "SELECT {place} FROM {calls} WHERE {condition} AND run_at <= {now} {order} {locking}"
    ));
    let (claim, lease) = (sql.int(claim), sql.int(micros(lease)));
    sql.push(format!(
        "UPDATE {calls} SET claim = {claim}, lease_until = {now} + {lease} WHERE {place} {picked}
         RETURNING run_at, id, attempts, crashes, {now} - started_at, cancelled, key IS NOT NULL,
             CASE WHEN octet_length(arguments) <= {LONGEST_INLINE}
                 AND coalesce(summary, line, errors) IS NULL THEN arguments END"
    ))
}

fn claimed(rows: impl Iterator<Item = Row>) -> Vec<Claimed> {
    let mut calls = Vec::from_iter(rows.map(|mut row| Claimed {
        at: Cursor {
            run_at: row.int(),
            id: row.int(),
        },
        attempts: row.count(),
        crashes: row.count(),
        spent: Duration::from_micros(row.int().max(0) as u64),
        is_cancelled: row.flag(),
        has_key: row.flag(),
        arguments: row.optional_text(),
        ..Claimed::default()
    }));
    calls.sort_unstable_by_key(|call| call.at);
    calls
}

/// Reads what the claim has left out. A call that has gone meanwhile stays without arguments.
pub(crate) async fn fetch(link: &mut Link, claimed: &mut [Vec<Claimed>]) -> Result<(), Fault> {
    let lacking = claimed
        .iter_mut()
        .flatten()
        .filter(|it| it.arguments.is_none());
    let mut lacking = std::collections::BTreeMap::from_iter(lacking.map(|it| (it.at.id, it)));
    if lacking.is_empty() {
        return Ok(());
    }
    let mut sql = link.sql().await?;
    let (calls, among) = (sql.table(CALLS), sql.among(lacking.keys().copied()));
    sql.push(format!(
        "SELECT id, arguments, summary, line, errors FROM {calls} WHERE id {among}"
    ));
    for mut row in link.read(sql).await? {
        if let Some(call) = lacking.get_mut(&row.int()) {
            call.arguments = Some(row.text());
            (call.summary, call.line) = (row.optional_text(), row.optional_text());
            call.errors = Errors(row.optional_text());
        }
    }
    Ok(())
}
