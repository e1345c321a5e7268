//! What an operator asks of all the calls at once.

use super::link::Link;
use super::record::Micros;
#[cfg(feature = "dashboard")]
use super::record::{Progress, progress};
use super::{CALLS, ENDED};
use crate::store::Fault;

/// How far a stored call has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    /// It waits for a time or for its turn.
    Pending,
    /// It is due, and has no live lease.
    Queued,
    /// A process has claimed it, and runs it or is about to.
    Running,
    Dead,
}

impl Standing {
    pub(crate) const ALL: [Self; 4] = [Self::Pending, Self::Queued, Self::Running, Self::Dead];

    pub(crate) const fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Dead => "dead",
        }
    }
}

/// The calls of one function that have one standing.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) function: String,
    pub(crate) standing: Standing,
    pub(crate) count: u64,
    /// Since the oldest was made if it is pending, since it ended if it is dead, and else since it was due.
    pub(crate) age: Micros,
}

/// It reads every unfinished call, and the index of the dead ones.
pub(crate) async fn groups(link: &mut Link) -> Result<Vec<Group>, Fault> {
    let mut sql = link.sql().await?;
    let (calls, ended) = (sql.table(CALLS), sql.table(ENDED));
    let (namespace, now) = (link.database.namespace(&mut sql), sql.now());
    let [pending, queued, running, dead] = Standing::ALL.map(|it| it as u8);
    sql.push(format!(
        "SELECT function, standing, count(*), {now} - min(CASE standing WHEN {pending} THEN made_at ELSE run_at END)
         FROM (
             SELECT function, made_at, run_at, CAST(CASE
                 WHEN lease_until > {now} THEN {running}
                 WHEN run_at <= {now} AND (line IS NULL OR turn = 2) THEN {queued}
                 ELSE {pending}
             END AS bigint) AS standing
             FROM {calls} WHERE namespace = {namespace} AND NOT cancelled
         ) AS calls GROUP BY function, standing
         UNION ALL
         SELECT function, {dead}, count(*), {now} - min(ended_at)
         FROM {ended} WHERE namespace = {namespace} AND dead GROUP BY function"
    ));
    let groups = link.read(sql).await?.map(|mut row| Group {
        function: row.text(),
        standing: Standing::ALL[row.int() as usize],
        count: row.int() as u64,
        age: row.int().max(0),
    });
    Ok(groups.collect())
}

/// A call that some process has a live lease on.
#[cfg(feature = "dashboard")]
#[derive(Debug)]
pub(crate) struct Leased {
    pub(crate) id: i64,
    pub(crate) function: String,
    pub(crate) key: Option<String>,
    /// The arguments chosen with `args(..)`.
    pub(crate) summary: String,
    /// From 1.
    pub(crate) attempt: u32,
    pub(crate) progress: Progress,
}

/// Those that have told of their progress come first, and then those that were due first.
#[cfg(feature = "dashboard")]
pub(crate) async fn leased(link: &mut Link, most: usize) -> Result<Vec<Leased>, Fault> {
    let mut sql = link.sql().await?;
    let (calls, namespace, now) = (
        sql.table(CALLS),
        link.database.namespace(&mut sql),
        sql.now(),
    );
    sql.push(format!(
        "SELECT id, function, key, summary, attempts + 1, done, total FROM {calls}
         WHERE namespace = {namespace} AND lease_until IS NOT NULL AND lease_until > {now} AND NOT cancelled
         ORDER BY done IS NULL, run_at, id LIMIT {most}"
    ));
    let leased = link.read(sql).await?.map(|mut row| Leased {
        id: row.int(),
        function: row.text(),
        key: row.optional_text(),
        summary: row.text(),
        attempt: row.count(),
        progress: progress(&mut row),
    });
    Ok(leased.collect())
}
