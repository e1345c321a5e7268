//! How the servers spell a row: as texts in a fixed order, with times in microseconds since the
//! Unix epoch. An attempt's tick is in nanoseconds, so that a repeat gets the very same, as are
//! the times of runs.
//!
//! Each format only adds fields. A replica of an older one goes on using the row and leaves them as
//! they are, so `described_run` and `claim` say which run they were written with.

use std::str::FromStr;

use super::format::{Answer, Ask, Attempt, InForce, Lease, Log, Reply, Row, Stored, Write};
use super::history::JobRun;
use crate::store::Fault;
use crate::task::Outcome;
use crate::time::{Nanos, duration, from_date, nanos, to_date};

pub(super) const FORMAT: i32 = 3;
/// A new row's `format`. A higher one would make replicas of format 1 give up the whole namespace,
/// and cancel their runs, in the middle of a rolling upgrade.
pub(super) const OLDEST_READER: i32 = 1;
pub(super) const WRITE_VALUES: usize = 23;
const MISSING: &str = "a job's entry in the store lacks a field";

type Text = Option<String>;

/// Rounds up, so that a stored tick is never before the one that was claimed.
fn micros(time: Nanos) -> Text {
    text((time + 999).div_euclid(1000).clamp(0, i64::MAX.into()))
}

fn text(value: impl ToString) -> Text {
    Some(value.to_string())
}

/// The conditions and the lease, then the row. A read has no values.
pub(super) fn encode(ask: &Ask) -> [Text; WRITE_VALUES] {
    let Some(write) = &ask.write else {
        return Default::default();
    };
    let (Lease::For(lease) | Lease::Until(lease)) = write.lease;
    let row = &write.row;
    [
        text(write.revision),
        micros(write.not_before),
        micros(lease),
        text(u8::from(matches!(write.lease, Lease::For(_)))),
        micros(write.forgotten),
        micros(row.tick),
        row.delay_from.and_then(micros),
        row.replica.clone(),
        text(row.run),
        text(u8::from(row.held)),
        text(u8::from(row.wanted)),
        row.in_force.schedules.as_ref().and_then(text),
        micros(row.in_force.since),
        row.in_force.until.and_then(micros),
        row.attempt.and_then(|it| text(it.number)),
        row.attempt.and_then(|it| text(it.tick)),
        row.attempt.and_then(|it| text(it.missed)),
        text(row.run),
        row.log.paused.and_then(micros),
        row.log.resumed.and_then(micros),
        row.log.succeeded.and_then(micros),
        row.claim.as_deref().and_then(|claim| json([claim])),
        write
            .has_new_runs
            .then(|| json(row.log.runs.iter()))
            .flatten(),
    ]
}

/// A run in JSON: its claim, tick, start, lateness, duration, attempt, outcome, error and replica.
type Spelt<T> = (
    i64,
    Nanos,
    Span,
    Span,
    Span,
    u32,
    Option<T>,
    Option<T>,
    Option<T>,
);
type Span = Option<Nanos>;

fn json<'a>(runs: impl IntoIterator<Item = &'a JobRun>) -> Text {
    let spell = |run: &'a JobRun| -> Spelt<&'a str> {
        (
            run.claim,
            from_date(run.tick),
            run.started_at.map(from_date),
            run.lateness.map(nanos),
            run.duration.map(nanos),
            run.attempt,
            run.outcome.map(Outcome::as_str),
            run.error.as_deref(),
            run.replica.as_deref(),
        )
    };
    serde_json::to_string(&Vec::from_iter(runs.into_iter().map(spell))).ok()
}

/// Runs that cannot be read are left out, since they are no reason to hold a job up.
fn runs(json: Text) -> impl Iterator<Item = JobRun> {
    let spelt: Option<Vec<Spelt<String>>> = json.and_then(|it| serde_json::from_str(&it).ok());
    spelt.into_iter().flatten().map(
        |(claim, tick, start, lateness, span, attempt, outcome, error, replica)| JobRun {
            tick: to_date(tick),
            started_at: start.map(to_date),
            lateness: lateness.map(duration),
            duration: span.map(duration),
            attempt,
            outcome: (Outcome::ALL.into_iter()).find(|it| Some(it.as_str()) == outcome.as_deref()),
            error,
            replica,
            claim,
        },
    )
}

/// For each job: whether it was written, what the store stamps, and unless it was written, the row.
pub(super) fn decode(
    asks: &[Ask],
    now: i64,
    found: Vec<(bool, Vec<Text>)>,
) -> Result<Reply, Fault> {
    let answers = asks.iter().zip(found).map(|(ask, (written, fields))| {
        let write = ask.write.as_ref().filter(|_| written);
        let stored = stored(Fields(fields.into_iter()), write)?;
        Ok(Answer { written, stored })
    });
    Ok(Reply {
        now: Nanos::from(now) * 1000,
        answers: answers.collect::<Result<_, Fault>>()?,
    })
}

fn stored(mut fields: Fields, write: Option<&Write>) -> Result<Option<Stored>, Fault> {
    let Some(format) = fields.next()? else {
        return Ok(None);
    };
    check_format(format)?;
    let revision = fields.next()?.ok_or(MISSING)?;
    let lease_until = fields.time()?.ok_or(MISSING)?;
    let (forgotten, row) = match write {
        Some(write) => (write.forgotten, write.row.clone()),
        None => (fields.time()?.unwrap_or_default(), row(fields)?),
    };
    Ok(Some(Stored {
        revision,
        lease_until,
        forgotten,
        row,
    }))
}

fn row(mut fields: Fields) -> Result<Row, Fault> {
    let mut row = Row {
        tick: fields.time()?.ok_or(MISSING)?,
        delay_from: fields.time()?,
        replica: fields.next()?,
        run: fields.next()?.ok_or(MISSING)?,
        held: fields.next()? == Some(1),
        wanted: fields.next()? == Some(1),
        ..Row::default()
    };
    let in_force = InForce {
        schedules: fields.next::<String>()?.map(Into::into),
        since: fields.time()?.unwrap_or_default(),
        until: fields.time()?,
    };
    let attempt = match (fields.next()?, fields.next()?, fields.next()?) {
        (Some(number), Some(tick), Some(missed)) => Some(Attempt {
            number,
            tick,
            missed,
        }),
        _ => None,
    };
    if fields.next()? == Some(row.run) {
        (row.in_force, row.attempt) = (in_force, attempt);
    } else if row.replica.is_none() {
        // Until its first run, a row of format 1 has the job's first start as its tick.
        row.in_force.since = row.tick;
    }
    let (paused, resumed, succeeded) = (fields.time()?, fields.time()?, fields.time()?);
    row.claim = runs(fields.next()?)
        .find(|it| it.claim == row.run)
        .map(Into::into);
    row.log = Log {
        paused,
        resumed,
        succeeded,
        runs: runs(fields.next()?).collect(),
    };
    Ok(row)
}

struct Fields(std::vec::IntoIter<Text>);

impl Fields {
    /// Redis has the empty text for "none".
    fn next<T: FromStr>(&mut self) -> Result<Option<T>, Fault> {
        let text = self.0.next().flatten().filter(|text| !text.is_empty());
        let unreadable = |text| format!("a job's entry in the store has {text:?} for a number");
        let value = text.map(|text| text.parse().map_err(|_| unreadable(text)));
        Ok(value.transpose()?)
    }

    fn time(&mut self) -> Result<Option<Nanos>, Fault> {
        Ok(self.next::<i64>()?.map(|it| Nanos::from(it) * 1000))
    }
}

pub(super) fn check_format(found: i32) -> Result<(), Fault> {
    if found <= FORMAT {
        return Ok(());
    }
    Err(Fault::from(format!(
        "the namespace has storage format {found}, and this build knows only format {FORMAT}; \
         upgrade async-core, or choose another `namespace`"
    )))
}
