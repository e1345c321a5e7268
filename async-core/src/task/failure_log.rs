//! Logs the failures that no handler takes, and sums up those that keep coming.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::failure::{Failure, FailureKind};
use super::wait::waker_fn;
use crate::log::{self, one_line};
use crate::time::{Alarm, Timer};

const PERIOD: Duration = Duration::from_secs(10);
/// In one period, this many failures of one task and kind get a line each.
const MOST_LINES: u64 = 10;
/// Jobs may have any number of names. Those past this many count as one.
const MOST_TASKS: usize = 100;

#[derive(Default)]
pub(crate) struct FailureLog(Mutex<Option<Period>>);

struct Period {
    began: Instant,
    /// How many there were, and the latest that got no line.
    failures: HashMap<(String, FailureKind), (u64, String)>,
    summary: Option<Alarm>,
}

impl FailureLog {
    /// Without a `timer`, a period is summed up at the first failure after it.
    pub(crate) fn write(self: &Arc<Self>, failure: &Failure, timer: Option<&Arc<Timer>>) {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let over = current.take_if(|period| period.began.elapsed() >= PERIOD);
        let period = current.get_or_insert_with(|| Period {
            began: Instant::now(),
            failures: HashMap::new(),
            summary: None,
        });
        let mut key = (failure.task().to_owned(), failure.kind());
        if period.failures.len() >= MOST_TASKS && !period.failures.contains_key(&key) {
            key.0.clear();
        }
        let (count, latest) = period.failures.entry(key).or_default();
        *count += 1;
        let gets_line = *count <= MOST_LINES;
        if !gets_line {
            *latest = failure.to_string();
            if period.summary.is_none() {
                let (log, left) = (
                    Arc::clone(self),
                    PERIOD.saturating_sub(period.began.elapsed()),
                );
                period.summary = timer.map(|timer| timer.set(left, waker_fn(move || log.sum_up())));
            }
        }
        drop(current);
        over.into_iter().for_each(Period::sum_up);
        if gets_line {
            log::error!("{}", one_line(failure));
        }
    }

    /// Ends the period.
    pub(crate) fn sum_up(&self) {
        let over = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        over.into_iter().for_each(Period::sum_up);
    }
}

impl Period {
    fn sum_up(self) {
        for (count, latest) in self.failures.into_values().filter(|it| it.0 > MOST_LINES) {
            let (more, latest) = (count - MOST_LINES, one_line(&latest));
            log::error!("{more} more failures like this one: {latest}");
        }
    }
}
