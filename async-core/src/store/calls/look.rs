//! The one query of a process that has nothing to do.

use super::claims::Cursor;
use super::link::Link;
use super::record::Micros;
use super::{ARRIVALS, CALLS, READY};
use crate::store::Fault;

#[derive(Debug, Default)]
pub(crate) struct Look {
    pub(crate) now: Micros,
    /// When the first lease ends.
    pub(crate) lease_until: Option<Micros>,
    /// Whether a call is yet to be given its place in a line.
    pub(crate) has_arrivals: bool,
    /// The first ready call of each function, among those that are to run alone and among the rest.
    pub(crate) heads: Vec<(String, bool, Cursor)>,
}

/// It steps through the index from function to function, so a backlog does not slow it down.
pub(crate) async fn look(link: &mut Link) -> Result<Look, Fault> {
    let mut sql = link.sql().await?;
    let (calls, namespace, now) = (
        sql.table(CALLS),
        link.database.namespace(&mut sql),
        sql.now(),
    );
    let ours = format!("FROM {calls} WHERE namespace = {namespace}");
    sql.push(format!(
        "WITH RECURSIVE names(name) AS (
             SELECT (SELECT function {ours} AND {READY} ORDER BY function LIMIT 1)
             UNION ALL
             SELECT (SELECT function {ours} AND {READY} AND function > name ORDER BY function LIMIT 1)
             FROM names WHERE name IS NOT NULL
         ), heads AS MATERIALIZED (
             SELECT name, is_alone, (
                 SELECT id {ours} AND {READY} AND function = name AND alone = is_alone
                 ORDER BY run_at, id LIMIT 1
             ) AS head
             FROM names, (SELECT false AS is_alone UNION ALL SELECT true) AS kinds
         )
         SELECT {now},
             (SELECT lease_until {ours} AND lease_until IS NOT NULL ORDER BY lease_until LIMIT 1),
             (SELECT 1 {ours} AND {ARRIVALS} LIMIT 1),
             name, is_alone, (SELECT run_at FROM {calls} WHERE id = head), head
         FROM heads"
    ));
    let mut look = Look::default();
    for mut row in link.read(sql).await? {
        (look.now, look.lease_until, look.has_arrivals) =
            (row.int(), row.optional_int(), row.flag());
        let (function, is_alone, run_at) = (row.text(), row.flag(), row.int());
        let head = row.optional_int().map(|id| Cursor { run_at, id });
        look.heads
            .extend(head.map(|head| (function, is_alone, head)));
    }
    Ok(look)
}
