//! Lists dead letters, and retries or deletes them.

use std::collections::HashSet;
use std::sync::Arc;

use super::link::{Database, Link};
use super::record::{Errors, Micros, outcome};
use super::{CALLS, ENDED};
use crate::store::Fault;
use crate::store::sql::Sql;
use crate::task::Outcome;

/// The most that one transaction changes.
const BATCH: usize = 2000;

/// The dead letters that meet all of these.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub(crate) id: Option<i64>,
    pub(crate) key: Option<Arc<str>>,
    pub(crate) function: Option<String>,
    /// Part of one of their errors, in any case.
    pub(crate) error: Option<String>,
    /// Their ids are lower.
    pub(crate) before: Option<i64>,
    pub(crate) ended_by: Option<Micros>,
    /// Their ids are higher. It makes the order oldest first.
    pub(crate) after: Option<i64>,
}

impl Selection {
    /// From `FROM` on.
    fn clauses<'a>(&'a self, database: &Database, sql: &mut Sql<'a>, most: usize) -> String {
        let (ended, namespace) = (sql.table(ENDED), database.namespace(sql));
        let conditions = [
            self.id.map(|it| format!("AND id = {}", sql.int(it))),
            self.before.map(|it| format!("AND id < {}", sql.int(it))),
            self.after.map(|it| format!("AND id > {}", sql.int(it))),
            self.ended_by
                .map(|it| format!("AND ended_at <= {}", sql.int(it))),
            (self.key.as_deref()).map(|it| format!("AND key = {}", sql.text(it))),
            (self.function.as_deref()).map(|it| format!("AND function = {}", sql.text(it))),
            (self.error.as_deref()).map(|it| has_error(sql, it)),
        ];
        let conditions = Vec::from_iter(conditions.into_iter().flatten()).join(" ");
        let (most, order) = (sql.int(most as i64), self.after.map_or("DESC", |_| "ASC"));
        format!(
            "FROM {ended} AS ended WHERE namespace = {namespace} AND dead {conditions} ORDER BY id {order} LIMIT {most}"
        )
    }
}

fn has_error(sql: &mut Sql<'_>, part: &str) -> String {
    // The errors are a JSON array. Only a row whose text has the part, as JSON spells it, is parsed.
    let quoted = serde_json::Value::from(part).to_string();
    let quoted = sql.text(quoted[1..quoted.len() - 1].to_owned());
    // PostgreSQL cannot parse a NUL. Escaped backslashes go first, since `u0000` may follow one.
    let errors = [(r"\\", r"\u005c"), (r"\u0000", r"\ufffd")]
        .into_iter()
        .fold("errors".to_owned(), |text, (from, to)| {
            format!("replace({text}, {}, {})", sql.text(from), sql.text(to))
        });
    let part = sql.text(part.replace('\0', "\u{fffd}"));
    let (find, each) = match sql.is_sqlite() {
        true => ("instr", format!("json_each({errors})")),
        false => (
            "strpos",
            format!("json_array_elements_text({errors}::json)"),
        ),
    };
    format!(
        "AND {find}(lower(errors), lower({quoted})) > 0
         AND EXISTS (SELECT 1 FROM {each} AS error WHERE {find}(lower(error.value), lower({part})) > 0)"
    )
}

#[derive(Debug)]
pub(crate) struct Dead {
    pub(crate) id: i64,
    pub(crate) function: String,
    pub(crate) key: Option<String>,
    pub(crate) arguments: String,
    pub(crate) summary: String,
    pub(crate) outcome: Outcome,
    pub(crate) attempts: u32,
    pub(crate) errors: Errors,
    pub(crate) ended_at: Micros,
    pub(crate) listed_at: Micros,
}

pub(crate) async fn dead_letters(
    link: &mut Link,
    selection: &Selection,
    most: usize,
) -> Result<Vec<Dead>, Fault> {
    let mut sql = link.sql().await?;
    let now = sql.now();
    let clauses = selection.clauses(&link.database, &mut sql, most);
    sql.push(format!("SELECT id, function, key, arguments, summary, outcome, attempts, errors, ended_at, {now} {clauses}"));
    let rows = link.read(sql).await?.map(|mut row| Dead {
        id: row.int(),
        function: row.text(),
        key: row.optional_text(),
        arguments: row.text(),
        summary: row.text(),
        outcome: outcome(&mut row).unwrap_or(Outcome::Failed),
        attempts: row.count(),
        errors: Errors(row.optional_text()),
        ended_at: row.int(),
        listed_at: row.int(),
    });
    Ok(rows.collect())
}

/// Deletes a batch of them, or `retries` those whose key no unfinished call has. Gives how many, and
/// leaves in `rest` those that are still to do.
pub(crate) async fn change_dead(
    link: &mut Link,
    rest: &mut Option<Selection>,
    retries: bool,
) -> Result<u64, Fault> {
    let Some(mut selection) = rest.take() else {
        return Ok(0);
    };
    // Oldest first, so that a line keeps its order; and none that has died again meanwhile.
    if selection.after.is_none() {
        let Some(latest) = dead_letters(link, &selection, 1).await?.pop() else {
            return Ok(0);
        };
        (selection.after, selection.before) = (Some(i64::MIN), Some(latest.id + 1));
    }
    let mut sql = link.sql().await?;
    let (calls, ended) = (sql.table(CALLS), sql.table(ENDED));
    let clauses = selection.clauses(&link.database, &mut sql, BATCH);
    sql.push(format!(
        "SELECT id, key, part, (
             SELECT 1 FROM {calls} AS calls
             WHERE calls.namespace = ended.namespace AND calls.key = ended.key AND calls.part = ended.part
         ) {clauses}"
    ));
    let rows = link.read(sql).await?;
    let (is_last, mut after, mut keys) = (rows.len() < BATCH, None, HashSet::new());
    let ids = Vec::from_iter(rows.filter_map(|mut row| {
        let (id, key, part, is_taken) = (row.int(), row.optional_text(), row.int(), row.flag());
        after = Some(id);
        (!retries || !is_taken && key.is_none_or(|key| keys.insert((key, part)))).then_some(id)
    }));
    *rest = (!is_last).then_some(Selection { after, ..selection });
    if ids.is_empty() {
        return Ok(0);
    }

    let mut sql = link.sql().await?;
    if retries {
        let (now, among, locking) = (
            sql.now(),
            sql.among(ids.iter().copied()),
            sql.locking("FOR UPDATE"),
        );
        sql.push(format!(
            "INSERT INTO {calls} (namespace, function, arguments, summary, key, part, line, errors, made_at, run_at)
             SELECT namespace, function, arguments, summary, key, part, line, errors, {now}, {now}
             FROM {ended} WHERE id {among} AND dead IS TRUE ORDER BY id {locking}"
        ));
    }
    // The row stays a while, since a handle would take its absence for success.
    let (now, among) = (sql.now(), sql.among(ids));
    let changed = sql.push(format!(
        "UPDATE {ended} SET dead = false, arguments = NULL, summary = NULL, key = NULL, line = NULL, ended_at = {now}
         WHERE id {among} AND dead IS TRUE RETURNING 1"
    ));
    Ok(link.write(sql).await?.of(changed).len() as u64)
}
