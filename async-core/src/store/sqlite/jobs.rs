//! The jobs' rows in SQLite. An exchange reads them, lets [`memory::apply`] decide, and writes those
//! that nobody has written meanwhile. So one that only reads never takes the file's lock.

use std::collections::HashSet;

use chrono::Utc;
use serde_json::{Value, json};
use sqlx::SqliteConnection;

use super::{Migration, Sqlite};
use crate::store::sql::{Parameter, Row, Statement};
use crate::store::{Ask, Exchange, Fault, Reply, Server, Stored, Write, memory, wire};

const MIGRATIONS: &[Migration] = &[Migration {
    sql: include_str!("jobs.sql"),
    makes: "async_core_jobs",
}];

/// What follows `format`, in the order of `wire`.
const COLUMNS: &str = "revision lease_until forgotten tick delay_from replica run held wanted \
    schedules since until attempt attempt_tick attempt_missed described_run paused resumed \
    succeeded claim history";

pub(in crate::store) struct Jobs {
    sqlite: Sqlite,
    reader: Option<SqliteConnection>,
    namespace: String,
}

impl Jobs {
    pub(in crate::store) fn new(url: &str, namespace: &str) -> Result<Self, Fault> {
        Ok(Self {
            sqlite: Sqlite::file(url, MIGRATIONS)?,
            reader: None,
            namespace: namespace.into(),
        })
    }
}

impl Server for Jobs {
    fn exchange<'a>(&'a mut self, asks: &'a [Ask]) -> Exchange<'a> {
        Box::pin(async move {
            let select = select(&self.namespace, asks);
            let rows = self.sqlite.read(&mut self.reader, &select).await?;
            let found = decode(asks, rows, &HashSet::new())?;
            let Some(upsert) = upsert(&self.namespace, asks, &found) else {
                return Ok(found);
            };
            let mut results = self.sqlite.write(&[upsert, select]).await?.into_iter();
            let mut next = || results.next().unwrap_or_default();
            let written = next().into_iter().map(|mut row| row.text()).collect();
            decode(asks, next(), &written)
        })
    }
}

/// `text` has the namespace as `$1`, and `items` as `$2`.
fn statement<'a>(text: String, namespace: &'a str, items: Vec<Value>) -> Statement<'a> {
    let items = Value::from(items).to_string();
    let parameters = vec![
        Parameter::Text(namespace.into()),
        Parameter::Text(items.into()),
    ];
    Statement { text, parameters }
}

fn each_column(spell: impl Fn(usize, &str) -> String) -> String {
    let columns = COLUMNS.split(' ').enumerate();
    Vec::from_iter(columns.map(|(place, name)| spell(place, name))).join(", ")
}

/// Gives a row for each ask, in order.
fn select<'a>(namespace: &'a str, asks: &[Ask]) -> Statement<'a> {
    let fields = each_column(|_, name| format!("CAST({name} AS text)"));
    let text = format!(
        "SELECT CAST(format AS text), {fields} FROM json_each($2)
         LEFT JOIN async_core_jobs ON namespace = $1 AND job = value ORDER BY key"
    );
    statement(
        text,
        namespace,
        asks.iter().map(|ask| json!(*ask.job)).collect(),
    )
}

/// Makes the writes that are allowed after what was `found`, and gives their jobs.
fn upsert<'a>(namespace: &'a str, asks: &[Ask], found: &Reply) -> Option<Statement<'a>> {
    let changes = asks.iter().zip(&found.answers).filter_map(|(ask, answer)| {
        let write = ask.write.as_ref()?;
        let stored = memory::apply(write, answer.stored.as_ref(), found.now)?;
        let fields = fields(ask, &stored, write.has_new_runs);
        Some(json!({ "job": *ask.job, "replaces": write.revision, "fields": fields }))
    });
    let changes = Vec::from_iter(changes);
    let names = each_column(|_, name| name.into());
    let values = each_column(|place, _| format!("value ->> '$.fields[{place}]'"));
    let updates = each_column(|_, name| match name {
        "history" => "coalesce(excluded.history, history)".into(),
        _ => format!("excluded.{name}"),
    });
    // Unless it is materialized, `value` is printed and parsed again for each field.
    let text = format!(
        "WITH changes AS MATERIALIZED (SELECT jsonb(value) AS value FROM json_each($2))
         INSERT INTO async_core_jobs (namespace, job, format, {names})
         SELECT $1, value ->> 'job', {format}, {values} FROM changes
         WHERE value ->> 'replaces' = coalesce(
             (SELECT revision FROM async_core_jobs WHERE namespace = $1 AND job = value ->> 'job'), 0
         )
         ON CONFLICT DO UPDATE SET ({names}) = ({updates}) RETURNING job",
        format = wire::OLDEST_READER,
    );
    (!changes.is_empty()).then(|| statement(text, namespace, changes))
}

/// The values of [`COLUMNS`].
fn fields(ask: &Ask, stored: &Stored, has_new_runs: bool) -> Vec<Option<String>> {
    let write = Some(Write {
        has_new_runs,
        ..stored.rewrite()
    });
    let [revision, _, lease_until, _, row @ ..] = wire::encode(&Ask {
        job: ask.job.clone(),
        write,
    });
    [revision, lease_until].into_iter().chain(row).collect()
}

fn decode(asks: &[Ask], rows: Vec<Row>, written: &HashSet<String>) -> Result<Reply, Fault> {
    let found = asks.iter().zip(rows).map(|(ask, mut row)| {
        let fields = (0..=COLUMNS.split(' ').count()).map(|_| row.optional_text());
        (written.contains(&*ask.job), fields.collect())
    });
    // The file's processes share a machine, and so its clock.
    wire::decode(asks, Utc::now().timestamp_micros(), found.collect())
}
