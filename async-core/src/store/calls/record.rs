//! How times, errors, progress and outcomes are spelt in a row.

use std::time::Duration;

use crate::log::shorten;
use crate::store::sql::Row;
use crate::task::Outcome;

pub(crate) type Micros = i64;

/// Done, and total. Each keeps its bits in a signed column.
pub(crate) type Progress = Option<(u64, u64)>;

/// Rounds up, so that nothing is early, and stops at about 100,000 years, so that no sum overflows.
pub(super) fn micros(span: Duration) -> Micros {
    span.as_nanos()
        .div_ceil(1000)
        .min(3_000_000_000_000_000_000) as Micros
}

pub(super) fn progress(row: &mut Row) -> Progress {
    let (done, total) = (row.optional_int(), row.optional_int());
    Some((done? as u64, total? as u64))
}

pub(super) fn outcome(row: &mut Row) -> Option<Outcome> {
    let name = row.optional_text()?;
    let known = Outcome::ALL.into_iter().find(|it| it.as_str() == name);
    Some(known.unwrap_or(Outcome::Failed))
}

/// A call's latest errors, oldest first, as a JSON array.
#[derive(Clone, Debug, Default)]
pub(crate) struct Errors(pub(super) Option<String>);

impl Errors {
    const MOST: usize = 25;
    const LONGEST: usize = 4096;

    pub(crate) fn all(&self) -> Vec<String> {
        let all = self.0.as_deref().map(serde_json::from_str);
        all.and_then(Result::ok).unwrap_or_default()
    }

    pub(crate) fn last(&self) -> Option<String> {
        self.all().pop()
    }

    pub(crate) fn and(&self, error: &str) -> Self {
        let mut all = self.all();
        all.push(shorten(error, Self::LONGEST));
        Self(serde_json::to_string(&all[all.len().saturating_sub(Self::MOST)..]).ok())
    }
}
